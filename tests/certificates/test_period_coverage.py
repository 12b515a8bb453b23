"""Rows in time order: the limits cover the period's average, which these processes know exactly."""

import numpy as np
import pytest
from coverage_check import assert_covers_with_power

from kernelpac import RobustCovariance

pytestmark = pytest.mark.filterwarnings("ignore::kernelpac.KernelpacWarning")
VALUES = np.array([4.0, 1.0, 0.25])
N = 600


def series(kind, rng):
    """Rows, with each one's mean and variance factor given the past."""
    shocks = rng.standard_t(7, (N, 3)) * np.sqrt(5 / 7 * VALUES)
    rows, means, factors = np.zeros((N, 3)), np.zeros((N, 3)), np.ones(N)
    if kind == "jump":
        factors[N // 2 :] = 100
    for t in range(1, N):
        if kind == "garch":
            factors[t] = 0.05 + 0.1 * rows[t - 1, 0] ** 2 / VALUES[0] + 0.85 * factors[t - 1]
        if kind == "autoregressive":
            means[t] = 0.9 * rows[t - 1]
        rows[t] = means[t] + np.sqrt(factors[t]) * shocks[t]
    return rows, means, factors


def misses(model, means, factors):
    found = model.certificate_
    offsets = means[-found.n :] - model.location_
    truth = np.diag(VALUES) * factors[-found.n :].mean() + offsets.T @ offsets / found.n
    values = np.linalg.eigvalsh(truth)[::-1]
    shares = np.cumsum(values)[:2] / values.sum()
    assert np.isfinite(found.upper).all()
    return bool(
        np.linalg.eigvalsh(truth - found.lower_matrix)[0] < 0
        or np.linalg.eigvalsh(found.upper_matrix - truth)[0] < 0
        or np.any((values < found.lower) | (values > found.upper))
        or np.any((shares < found.explained_lower[:2]) | (shares > found.explained_upper[:2]))
    )


@pytest.mark.parametrize("kurtosis", ["auto", 12])
@pytest.mark.parametrize("kind", ["garch", "jump", "autoregressive"])
def test_the_periods_average_is_covered(kind, kurtosis):
    def missed(seed):
        rows, means, factors = series(kind, np.random.default_rng(seed))
        model = RobustCovariance(ordered=True, kurtosis_bound=kurtosis, confidence=0.9).fit(rows)
        return misses(model, means, factors)

    assert_covers_with_power(missed, 15, 0.1)


@pytest.mark.parametrize("kurtosis", ["auto", 3])
def test_the_limits_are_tight(kurtosis):
    rows = np.random.default_rng(0).normal(size=(8000, 3)) * np.sqrt(VALUES)
    found = RobustCovariance(ordered=True, kurtosis_bound=kurtosis).fit(rows).certificate_
    assert 0.87 < found.lower[0] / 4 < found.upper[0] / 4 < 1.2
    assert found.explained_upper[0] - found.explained_lower[0] < 0.15
    assert (found.ordered, found.n_above_rest, found.may_not_hold) == (True, 2, False)


def test_the_estimate_is_for_the_period_and_not_the_pilot():
    rows = np.random.default_rng(0).normal(size=(400, 2))
    rows[:80] *= 30
    model = RobustCovariance(ordered=True, assume_centered=True).fit(rows)
    assert model.eigenvalues_[0] < 1.5
    assert "from row 80 to row 399" in str(model.certificate_)
    assert "no forecast" in str(model.certificate_)
