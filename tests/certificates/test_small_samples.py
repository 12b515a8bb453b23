"""A covariance's certificate on a few hundred rows: when it says nothing, and how much it says."""

from dataclasses import replace

import numpy as np
import pytest
from coverage_check import assert_covers_with_power

from kernelpac import RobustCovariance
from kernelpac.blocks import Rows
from kernelpac.certificates.spectra.limits import Limits
from kernelpac.core.covariance import directional
from kernelpac.core.covariance.cap import Cap, tangent_terms
from kernelpac.core.covariance.least import Offsets, least_within
from kernelpac.core.covariance.ratios import first_eigenvalue_lower

CAP_FOR_SIGNS = Cap(np.zeros(2), np.ones(2), np.array([[1, 1], [1, -1]]) / 2**0.5, np.full((3, 1), 0.3))


def one_factor(n, d, seed=0, loading=0.75):
    rng = np.random.default_rng(seed)
    return loading * rng.normal(size=(n, 1)) + (1 - loading**2) ** 0.5 * rng.normal(size=(n, d))


@pytest.mark.parametrize(
    ("lower", "upper", "informative", "words"),
    [
        ([1, 0, 0, 0], [4, 2, 4 / 3, 1], [0, 0, 0, 0], "too few"),
        ([1, 0, 0, 0], [3.9, 2, 4 / 3, 0.5], [0, 0, 0, 1], "too few"),
        ([2, 0, 0, 0], [4, 2, 1, 0.7], [1, 0, 1, 1], "the largest eigenvalue"),
        ([1, 0.25, 0, 0], [3.75, 2, 4 / 3, 1], [0, 1, 0, 0], "eigenvalue 2 of"),
    ],
)
def test_limits_that_hold_for_any_columns_are_vacuous(lower, upper, informative, words):
    found = RobustCovariance(standardize=True, random_state=0).fit(one_factor(60, 4)).certificate_
    found = replace(found, lower=np.array(lower), upper=np.array(upper), upper_capped=None, n_needed=500)
    assert list(found.informative) == informative
    assert found.vacuous == (words == "too few")
    assert words in str(found)


def test_a_vacuous_correlation_asks_for_more_rows():
    found = RobustCovariance(standardize=True, random_state=0).fit(one_factor(30, 4)).certificate_
    assert found.vacuous
    assert f"roughly {found.n_needed:,} rows" in str(found)


@pytest.mark.parametrize(("n", "d", "least", "most"), [(300, 4, 0.6, 1.4), (1000, 10, 0.75, 1.55)])
def test_a_few_hundred_rows_bracket_a_correlation(n, d, least, most):
    model = RobustCovariance(standardize=True, random_state=0).fit(one_factor(n, d))
    first = model.eigenvalues_[0]
    assert least < model.certificate_.lower[0] / first < model.certificate_.upper[0] / first < most


@pytest.mark.parametrize("side", ["lower", "upper"])
def test_each_side_covers_a_correlation(side):
    # Bounded rows leave the inequalities little slack.
    source = np.sign(one_factor(2000, 2, loading=0.6)) * [1, 100] + 5

    def missed(seed):
        X = np.random.default_rng(seed).choice(source, 400)
        settings = {"assume_independent": True, "confidence": 0.95, "random_state": seed}
        model = RobustCovariance(standardize=True, **settings).fit(X)
        truth = np.linalg.eigvalsh(np.corrcoef(model.capped(source).T))[::-1]
        found = model.certificate_
        # Limits that cross the estimate are withdrawn, which would hide a false one.
        if side == "lower":
            return np.any(found.lower > truth) or not found.lower.all()
        return np.any(found.upper_capped < truth)

    assert_covers_with_power(missed, 40, 0.05)


def test_the_lower_limit_covers_about_a_wrong_centre():
    def missed(seed):
        rng = np.random.default_rng(seed)
        offsets = Offsets(Rows(rng.choice([-0.5, 1.5], (300, 1))), np.ones(300), centered=False)
        # The logarithm is one that the test of power replaces.
        return least_within(rng.normal(size=(50, 1)), offsets, directional.math.log(20) / 300)[0] > 0.99

    assert_covers_with_power(missed, 40, 0.05)


@pytest.mark.parametrize("touch", [0.1, 0.7])
def test_a_tangent_is_never_tighter_than_the_exact_limit(touch):
    means = np.linspace(0, 2, 201)
    scale, cost = tangent_terms(touch, 0.05)
    assert np.min(scale * (means + cost) - (1 - np.exp(-means - 0.05))) == pytest.approx(0, abs=1e-12)
    scale, cost = tangent_terms(-touch, 0.05)
    assert np.max(scale * (means - cost) - (np.exp(means - 0.05) - 1)) == pytest.approx(0, abs=1e-12)


def test_the_first_eigenvalue_covers_given_its_true_variance():
    """Two signs that agree in four rows of five have the first eigenvalue 1.6."""

    def missed(seed):
        rng = np.random.default_rng(seed)
        rows = rng.choice([[1.0, 1], [-1, -1], [1, -1], [-1, 1]], 2100, p=[0.4, 0.4, 0.1, 0.1])
        capped = Offsets(Rows(rows[100:]), np.ones(2000), centered=True)
        cost = directional.math.log(20) / 2000
        return first_eigenvalue_lower(rows[:100], capped, CAP_FOR_SIGNS, 1.6, cost) > 1.6

    assert_covers_with_power(missed, 40, 0.05)


def test_signs_that_all_agree_leave_room_for_some_that_do_not():
    rows = np.repeat([[1.0, 1], [-1, -1]], 50, axis=0)
    capped = Offsets(Rows(rows), np.ones(100), centered=True)
    # If this share of the source agrees, all 100 rows do with probability 0.05.
    first = 2 * 0.05 ** (1 / 100)
    assert first_eigenvalue_lower(rows, capped, CAP_FOR_SIGNS, first, np.log(20) / 100) < first - 1e-9


def test_the_trace_carries_limits_between_eigenvalues():
    limits = Limits.unknown(3)
    limits.trace_lower = limits.trace_upper = 3.0
    limits.add_lower(np.array([1, 0.4, 0.2]))
    limits.add_upper(np.array([3, 0.6, 0.5]))
    limits.add_what_the_trace_implies()
    assert limits.lower == pytest.approx([1.9, 0.4, 0.2])
    assert limits.upper == pytest.approx([2.4, 0.6, 0.5])
