"""The sampler against exact enumeration, and the diagnostics against chains whose mixing is known."""

from itertools import product
from math import comb, factorial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from kernelpac.blocks import Rows
from kernelpac.core.regression import additive_sampler
from kernelpac.core.regression.additive_basis import design, learn_terms
from kernelpac.core.regression.additive_moments import Moments
from kernelpac.core.regression.additive_sampler import AdditivePrior, Chain, sample_additive
from kernelpac.core.regression.chain_diagnostics import mixing

WIDTHS = np.array([2, 2, 1, 2])
# The last block is a category: both its functions enter, or neither.
ORDERS = np.array([1, 2, 1, 2, 1, 0, 1])
OWNERS = np.repeat(np.arange(4), WIDTHS)


def problem(closeness=0.5, signal=0.45, n=40):
    """Blocks that are orthogonal within; the second is the first plus ``closeness`` times noise."""
    rng = np.random.default_rng(0)
    raw = rng.standard_normal((n, 7))
    raw[:, 2:4] = raw[:, :2] + closeness * raw[:, 2:4]
    raw -= raw.mean(axis=0)
    features = np.hstack([np.linalg.qr(raw[:, j == OWNERS])[0] for j in range(4)]) * n**0.5
    y = signal * (features[:, 0] + features[:, 1] / 2 + features[:, 5] / 2) + rng.standard_normal(n)
    return features, y - y.mean()


def enumerated(features, y, prior, noises):
    """The chance that each function is in the model, the mean coefficients and the mean noise."""
    normal = np.random.default_rng(1).standard_normal((40_000, 7))
    total, used, mean, mean_noise = 0.0, np.zeros(7), np.zeros(7), 0.0
    for sizes, noise in product(product(range(3), range(3), range(2), (0, 2)), noises):
        own = np.concatenate([np.flatnonzero(j == OWNERS)[:size] for j, size in enumerate(sizes)])
        d, part = len(own), features[:, own]
        weight = prior.alpha ** (sum(sizes) - (sizes[3] > 0)) / comb(4, np.count_nonzero(sizes))
        if len(noises) > 1:  # The grid is even in log σ².
            weight *= noise ** (-prior.noise_shape - (len(y) - 1) / 2) * np.exp(-prior.noise_scale / noise)
        precision = part.T @ part / noise + (0 if prior.radius else np.diag(prior.scales[own] ** -2))
        covariance = np.linalg.inv(precision)
        theta = covariance @ part.T @ y / noise
        weight *= np.exp((theta @ precision @ theta - y @ y / noise) / 2) * np.linalg.det(covariance) ** 0.5
        if prior.radius:
            draws = theta + normal[:, :d] @ np.linalg.cholesky(covariance).T
            inside = np.abs(draws).sum(axis=1) <= prior.radius
            weight *= inside.mean() * factorial(d) * (np.sqrt(2 * np.pi) / (2 * prior.radius)) ** d
            theta = draws[inside].sum(axis=0) / max(inside.sum(), 1)
        else:
            weight /= prior.scales[own].prod()
        total, mean_noise = total + weight, mean_noise + weight * noise
        used[own] += weight
        mean[own] += weight * theta
    return used / total, mean / total, mean_noise / total


def sampled(features, y, prior, n_draws):
    draws = sample_additive(Moments(Rows(features), y, WIDTHS), prior, 2, n_draws, np.random.default_rng(2))
    return draws.coefficients().toarray(), draws


GAUSSIAN = AdditivePrior(0.4, ORDERS, np.linspace(0.6, 0.3, 7), None, 2.0, 1.0)
NOISES = np.geomspace(0.2, 5, 40)


@pytest.mark.parametrize("moves", ["all", "sweeps", "exchanges", "all, with a shortlist of two"])
@pytest.mark.slow
def test_each_move_leaves_the_exact_posterior_in_place(moves, monkeypatch):
    if moves in ("sweeps", "exchanges"):
        monkeypatch.setattr(Chain, "exchange" if moves == "sweeps" else "sweep", lambda _: True)
    if "shortlist" in moves:
        monkeypatch.setattr(additive_sampler, "_SHORTLIST", 2)
    features, y = problem()
    used, mean, noise = enumerated(features, y, GAUSSIAN, NOISES)
    theta, draws = sampled(features, y, GAUSSIAN, 1200)
    assert ((used > 0.15) & (used < 0.85)).sum() >= 4
    assert_allclose((theta != 0).mean(axis=0), used, atol=0.06)
    assert_allclose(theta.mean(axis=0), mean, atol=0.035)
    assert draws.noise.mean() == pytest.approx(noise, rel=0.03)


@pytest.mark.slow
def test_the_uniform_prior_matches_enumeration_where_the_ball_binds():
    features, y = problem()
    prior = AdditivePrior(0.4, ORDERS, GAUSSIAN.scales, 0.9, 1e9, 1e9)
    used, mean, _ = enumerated(features, y, prior, [1.0])
    theta, draws = sampled(features, y, prior, 1500)
    assert draws.outside_ball > 0.15
    assert np.abs(theta).sum(axis=1).max() <= 0.9
    assert_allclose((theta != 0).mean(axis=0), used, atol=0.06)
    assert_allclose(theta.mean(axis=0), mean, atol=0.03)


@pytest.mark.slow
def test_exchanges_mix_between_twins_where_sweeps_stick(monkeypatch):
    features, y = problem(closeness=0.002, signal=3)
    prior = AdditivePrior(0.01, ORDERS, np.full(7, 30.0), None, 2.0, 1.0)
    used = enumerated(features, y, prior, NOISES)[0]
    assert 0.3 < used[0] < 0.7

    def first_twin():
        return sampled(features, y, prior, 600)[0][:, 0] != 0

    mixed = first_twin()
    assert mixed.mean() == pytest.approx(used[0], abs=0.12)
    monkeypatch.setattr(Chain, "exchange", lambda _: True)
    assert np.diff(mixed).sum() > 10 * np.diff(first_twin()).sum()


def test_sums_made_on_demand_equal_the_whole_gram_matrix():
    features, y = problem()
    whole, lazy = (Moments(Rows(features, memory), y, WIDTHS) for memory in (100, 1e-4))
    assert_allclose(lazy.diagonal, whole.diagonal)
    for sizes in ([2, 1, 1, 2], [0, 0, 1, 0], [1, 2, 0, 0]):
        functions, cross = lazy.model(np.array(sizes))
        assert_allclose(cross, features[:, functions].T @ features, atol=1e-10)


def test_a_columns_functions_are_centred_and_orthogonal_whatever_its_shape():
    rng = np.random.default_rng(0)
    columns = [rng.lognormal(0, 2, 300), rng.integers(2, 4, 300), rng.integers(3, size=300)]
    table = np.column_stack([*columns, np.eye(5)[rng.integers(5, size=300), :4]])
    terms = learn_terms(Rows(table, 0.05), [1, 1, 1, 4], [False, False, False, True], 9, rng)
    assert [len(term) for term in terms[1:]] == [1, 2, 3]
    for term in terms:
        values = design([term], table)
        gram = values.T @ values / 300
        assert_allclose(values.mean(axis=0), 0, atol=1e-8)
        assert_allclose(gram, np.diag(np.diag(gram)), atol=1e-6)


@pytest.mark.parametrize("rho", [0, 0.8])
def test_the_effective_size_of_an_autoregression(rho):
    r_hat, size = mixing(lfilter([1], [1, -rho], np.random.default_rng(0).standard_normal((4, 10_000))))
    assert r_hat < 1.01
    assert size == pytest.approx(40_000 * (1 - rho) / (1 + rho), rel=0.2)


def test_r_hat_sees_a_stray_chain_a_drift_and_frozen_chains():
    noise = np.random.default_rng(0).standard_normal((4, 500))
    apart = np.array([[0], [0], [0], [2]])
    for trace in (noise + apart, noise + np.linspace(0, 3, 500), 0 * noise + apart):
        r_hat, size = mixing(trace)
        assert r_hat > 1.1
        assert size < 100


def test_a_chain_that_differs_only_in_spread_raises_r_hat():
    trace = np.random.default_rng(0).standard_normal((4, 1000))
    assert mixing(trace)[0] < 1.01
    assert mixing(trace * [[1], [1], [1], [5]])[0] > 1.1
