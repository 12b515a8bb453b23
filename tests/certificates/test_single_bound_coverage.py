"""Each bound by itself, in many small runs where only its confidence term keeps it true."""

import numpy as np
import pytest
from coverage_check import assert_covers_with_power, without_confidence_terms

import kernelpac as kp
from kernelpac.blocks import Rows
from kernelpac.certificates.claims import Claim
from kernelpac.certificates.classification import FRESH, holdout_certificate
from kernelpac.certificates.clusters.stability import stability_certificate
from kernelpac.certificates.decisions.given_scores import certified_threshold
from kernelpac.certificates.regression import calibrated_intervals_certificate
from kernelpac.certificates.split import Budget, Split, split_rows
from kernelpac.certificates.verdict import limits_on_claim
from kernelpac.core.betting import betting_upper
from kernelpac.core.binomial import binomial_upper, mean_upper
from kernelpac.core.classification.margin_bounds import pac_bayes_kl
from kernelpac.core.covariance import directional
from kernelpac.core.covariance.least import Offsets, least_within
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import CosineKernel
from kernelpac.core.spectra.eigenvalue_limits import energy_limits
from kernelpac.core.spectra.residuals import measure_residuals

RUNS, DELTA = 300, 0.1
CONFIDENCE = 1 - DELTA


def check(missed, runs=RUNS):
    assert_covers_with_power(lambda seed: missed(np.random.default_rng(seed)), runs, DELTA)


def test_a_check_without_power_is_refused_and_the_bounds_are_put_back():
    with pytest.raises(AssertionError, match="no confidence term"):
        check(lambda rng: binomial_upper(rng.binomial(100, 0.3), 100, DELTA) < 0.1)
    limits = [binomial_upper, lambda count, n, delta: mean_upper(count / n, n, delta)]
    with without_confidence_terms():
        assert [limit(30, 100, DELTA) for limit in limits] == pytest.approx([0.3, 0.3], abs=1e-4)
    assert min(limit(30, 100, DELTA) for limit in limits) > 0.36


LIMITS_ON_A_RATE = {
    "binomial": lambda wrong: binomial_upper(wrong.sum(), len(wrong), DELTA),
    "chernoff": lambda wrong: mean_upper(wrong.mean(), len(wrong), DELTA),
    "pac-bayes": lambda wrong: pac_bayes_kl(wrong.mean(), 0, len(wrong), DELTA),
    "stability": lambda wrong: stability_certificate(wrong, Budget(CONFIDENCE)).bound,
}


@pytest.mark.parametrize("name", LIMITS_ON_A_RATE)
def test_limits_on_a_rate(name):
    check(lambda rng: LIMITS_ON_A_RATE[name](rng.random(101) < 0.3) < 0.3)


def test_the_betting_bound():
    check(lambda rng: betting_upper(rng.beta(0.5, 4.5, 40), DELTA) < 0.1)


def test_the_holdout_bound_on_groups_of_unequal_size():
    def missed(rng):
        groups = np.repeat(np.arange(200), np.where(rng.random(200) < 0.15, 2, 1))
        # The second row of a pair is wrong, so a new group's mean error is 0.075.
        wrong, split = np.diff(groups, prepend=-1) == 0, split_rows(len(groups), 100, rng, groups)
        return holdout_certificate(wrong[split.counted], split, Budget(CONFIDENCE), FRESH).bound < 0.075

    check(missed)


@pytest.mark.parametrize("bound", [kp.catoni_bound, kp.catoni_kl_bound])
def test_catonis_bounds_where_the_margins_leave_no_slack(bound):
    # A row is an error with a margin of −2, or right with one of 2. The noise moves neither across 1.
    def missed(rng):
        margins = np.where(rng.random(2001) < 0.3, -2.0, 2.0)
        return bound(margins, 4, beta=16, confidence=CONFIDENCE) < 0.3

    check(missed)


@pytest.mark.parametrize("bound", [kp.catoni_bound, kp.catoni_hinge_bound, kp.catoni_kl_bound])
def test_catonis_bounds_on_a_direction_that_separates_pure_noise(bound):
    def missed(rng):
        signed = rng.standard_normal((20, 200))
        unit = signed / np.linalg.norm(signed, axis=1, keepdims=True)
        theta = np.linalg.lstsq(unit, np.full(20, 2.0), rcond=None)[0]
        return bound(unit @ theta, theta @ theta, beta=2, confidence=CONFIDENCE) < 0.5

    check(missed, 60)


def test_the_gibbs_certificate_on_an_overfitted_posterior():
    def missed(rng):
        return kp.gibbs_certificate(rng.random((100, 30)) < 0.3, 1000, confidence=CONFIDENCE).bound < 0.3

    check(missed)


@pytest.mark.parametrize(
    "lemma", [kp.randomised_risk_lemma, kp.empirical_risk_lemma, kp.posterior_risk_lemma]
)
def test_the_risk_lemmas_on_one_predictor_near_the_truth(lemma):
    constants, offset = kp.OracleConstants(n=400, sigma=0.5, moment_scale=0.5, sup_norm=1), 0.005
    setting = (0, constants.largest_inverse_temperature / 4, constants, DELTA)

    def missed(rng):
        true, empirical = offset**2, offset**2 - 2 * offset * rng.normal(0, 0.5, 400).mean()
        if lemma is kp.empirical_risk_lemma:
            return empirical > lemma(true, *setting)
        return true > lemma(empirical, *setting)

    check(missed)


def test_the_coverage_of_intervals():
    split, zeros = Split.counting_all(200, None), np.zeros(200)

    def missed(rng):
        # Uniform stretches make the true coverage equal to the stretch that is chosen.
        setting = (rng.random(200), 0.8, split, Budget(CONFIDENCE))
        return calibrated_intervals_certificate(zeros, zeros, 1.0, *setting)[1] < 0.8

    check(missed)


def test_the_error_above_a_threshold():
    def missed(rng):
        # Above a score of t, the error is 0.2·(1 − t).
        scores = rng.random(2000)
        wrong = rng.random(2000) < 0.4 * (1 - scores)
        threshold, _ = certified_threshold(
            wrong, scores, Split.counting_all(2000, None), 0.1, Budget(CONFIDENCE), rng
        )
        return threshold is not None and threshold < 0.5

    check(missed, 150)


@pytest.mark.parametrize("side", ["lower", "upper"])
@pytest.mark.parametrize("kind", ["rate", "mean"])
def test_the_limits_behind_a_verdict(kind, side):
    def missed(rng):
        draws = rng.random(151)
        values, largest = (draws < 0.2, None) if kind == "rate" else (3 * draws**2, 3.0)
        claim = Claim("", "", 1.0, lambda _: values, largest=largest)
        lower, upper = limits_on_claim(claim, None, Split.counting_all(151, None), DELTA)
        truth = 0.2 if kind == "rate" else 1.0
        return lower > truth if side == "lower" else upper < truth

    check(missed)


@pytest.mark.parametrize("side", ["lower", "upper"])
def test_one_limit_on_a_kernels_eigenvalue(side):
    directions = Expansion(Basis(CosineKernel(), np.eye(2)), np.eye(2))

    def missed(rng):
        pilot, counted = (Rows(np.eye(2)[rng.choice(2, n, p=[0.7, 0.3])]) for n in (60, 201))
        residuals = measure_residuals(counted, directions, rng)
        limits = energy_limits(directions.on(pilot), directions.on(counted), residuals, 1, DELTA, rng)
        return limits.least_within[0] > 0.7 if side == "lower" else limits.most_outside[0] < 0.7

    check(missed, 100)


@pytest.mark.parametrize("centered", [True, False])
def test_the_lower_limit_on_a_variance(centered):
    def missed(rng):
        pilot, counted = rng.standard_normal((50, 1)), Rows(rng.standard_normal((200, 1)))
        offsets = Offsets(counted, np.ones(200), centered)
        # The logarithm is the module's own, which the test of power replaces.
        return least_within(pilot, offsets, directional.math.log(1 / DELTA) / 200)[0] > 1

    check(missed)
