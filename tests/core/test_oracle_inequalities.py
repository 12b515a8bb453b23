"""The finite Gibbs posterior, and the talk's inequalities in simulation."""

from itertools import product

import numpy as np
import pytest
from coverage_check import assert_covers
from numpy.testing import assert_allclose
from scipy.special import logsumexp, rel_entr

import kernelpac as kp

CONSTANTS = kp.OracleConstants(n=4000, sigma=0.5, moment_scale=0.5, sup_norm=1)
LAMBDA = CONSTANTS.largest_inverse_temperature / 2
BOUNDS = [kp.randomised_risk_lemma, kp.empirical_risk_lemma, kp.posterior_risk_lemma, kp.oracle_inequality]


def test_the_posterior_attains_the_variational_formula_and_nothing_beats_it():
    rng = np.random.default_rng(0)
    losses, prior = rng.random((30, 6)), rng.dirichlet(np.ones(6))
    risks, found = losses.mean(axis=0), kp.gibbs_posterior(losses, 25, 7 * prior)
    least = -logsumexp(-25 * risks, b=prior) / 25
    assert found.divergence == pytest.approx(rel_entr(found.weights, prior).sum())
    assert found.risk + found.divergence / 25 == pytest.approx(least)
    others = rng.dirichlet(1 + 200 * found.weights, 1000)
    assert (others @ risks + rel_entr(others, prior).sum(axis=1) / 25 > least).all()


def test_extreme_temperatures_and_a_predictor_that_the_prior_excludes():
    assert_allclose(kp.gibbs_posterior([0, 1, 1, 2], 0, [0, 1, 3, 4]).weights, [0, 1 / 8, 3 / 8, 1 / 2])
    cold = kp.gibbs_posterior([0, 1, 1, 2], 1e300, [0, 1, 3, 4])
    assert_allclose(cold.weights, [0, 1 / 4, 3 / 4, 0])
    assert cold.divergence == pytest.approx(np.log(2))


def test_the_kl_certificate_covers_an_overfitted_posterior_and_is_not_loose():
    rng, risks = np.random.default_rng(0), np.linspace(0.3, 0.35, 300)
    found = [kp.gibbs_certificate(rng.random((200, 300)) < risks, 2000, confidence=0.9) for _ in range(150)]
    true, bound, observed = np.transpose([(c.weights @ risks, c.bound, c.observed) for c in found])
    assert (observed < true).mean() > 0.9
    assert_covers((bound < true).sum(), 150, 0.1)
    assert np.mean(bound - true) < 0.1
    assert "drawn from the posterior" in found[0].to_dict()["sentence"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[0.1, 1.2]], 1), r"\[0, 1\]"),
        (([[0.1, np.nan]], 1), "NaN"),
        (([0.1, 0.2], 1), "each row"),
        (([[0.1, 0.2]], -1), "inverse_temperature"),
        (([[0.1, 0.2]], 1, [1, -1]), "prior"),
    ],
)
def test_bad_losses_and_priors_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        kp.gibbs_certificate(*arguments)


def test_the_constants_by_hand():
    # w = 8·2·3 = 48 and 4(σ² + C²) = 20, so a = 200/(880 − 480) = 1/2 at λ = 10.
    setting = (10, kp.OracleConstants(n=880, sigma=1, moment_scale=3, sup_norm=2))
    assert [bound(1, 2, *setting, np.exp(-3)) for bound in BOUNDS[:3]] == pytest.approx([3, 2, 3])
    assert kp.oracle_inequality(1, 2, *setting, 2 * np.exp(-3)) == pytest.approx(5)
    divergence = 5 * np.log(4 * 880) + np.log(6) + np.log(1.5)
    expected = kp.oracle_inequality((1 + 2 / 880) ** 2 + (2 / 880) ** 2, divergence, *setting)
    assert kp.additive_oracle_inequality(1, [2, 0, 3, 0], *setting) == pytest.approx(expected)


@pytest.mark.parametrize("bound", [*BOUNDS, kp.additive_oracle_inequality])
@pytest.mark.parametrize("value", [0, -1, np.nan, 2 * LAMBDA, 4000])
def test_a_temperature_out_of_range_is_refused(bound, value):
    with pytest.raises(ValueError, match="inverse_temperature must lie"):
        bound(0.1, [1] if bound is kp.additive_oracle_inequality else 1, value, CONSTANTS)


def excesses(candidates, truth, features, rng):
    """Empirical excess risks of linear candidates on a fresh sample."""
    noise, gaps = rng.normal(0, 0.5, len(features)), candidates - truth
    return (((gaps @ (features.T @ features)) * gaps).sum(axis=1) - 2 * gaps @ (noise @ features)) / len(
        noise
    )


def test_the_lemmas_and_the_general_theorem_hold_in_simulation():
    rng, slopes, runs, delta = np.random.default_rng(0), np.linspace(-1, 1, 41), 200, 0.1
    excess, setting = (slopes - 0.3) ** 2 / 3, (LAMBDA, CONSTANTS, delta)
    best = kp.gibbs_posterior(excess, LAMBDA * (1 + CONSTANTS.slack(LAMBDA)) / 2)
    oracle = kp.oracle_inequality(best.risk, best.divergence, *setting)
    misses = np.zeros(5)
    for _ in range(runs):
        empirical = excesses(slopes[:, None], 0.3, rng.uniform(-1, 1, (4000, 1)), rng)
        rho = kp.gibbs_posterior(empirical, LAMBDA)
        one, true = rng.choice(41, p=rho.weights), rho.weights @ excess
        misses += [
            excess[one] > kp.randomised_risk_lemma(empirical[one], np.log(41 * rho.weights[one]), *setting),
            rho.risk > kp.empirical_risk_lemma(true, rho.divergence, *setting),
            true > kp.posterior_risk_lemma(rho.risk, rho.divergence, *setting),
            excess[one] > oracle,
            (rho.weights @ slopes - 0.3) ** 2 / 3 > oracle,
        ]
    for count in misses:
        assert_covers(count, runs, delta)
    # A posterior that had learned nothing would break the bound.
    assert oracle < excess.mean()


def test_the_additive_theorem_holds_in_simulation():
    # Two variables with one function each, sin(πx), of mean square 1/2. A grid stands for the ball.
    rng, truth, grid = np.random.default_rng(0), np.array([0.8, 0]), np.linspace(-1, 1, 80)
    square = np.array([point for point in product(grid, grid) if np.abs(point).sum() <= 1])
    models = [np.zeros((1, 2)), np.outer(grid, [1, 0]), np.outer(grid, [0, 1]), square]
    masses = [1, 1 / 8, 1 / 8, 1 / 16]
    prior = np.concatenate([np.full(len(m), mass / len(m)) for m, mass in zip(models, masses, strict=True)])
    candidates = np.vstack(models)
    excess = ((candidates - truth) ** 2).sum(axis=1) / 2
    bound = kp.additive_oracle_inequality(0, [1, 0], LAMBDA, CONSTANTS, 0.1)
    misses = np.zeros(2)
    for _ in range(100):
        empirical = excesses(candidates, truth, np.sin(np.pi * rng.uniform(-1, 1, (4000, 2))), rng)
        weights = kp.gibbs_posterior(empirical, LAMBDA, prior).weights
        misses += (
            np.array([rng.choice(excess, p=weights), np.sum((weights @ candidates - truth) ** 2) / 2]) > bound
        )
    for count in misses:
        assert_covers(count, 100, 0.1)
    assert bound < truth @ truth / 2
