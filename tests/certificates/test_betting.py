"""The bounds for groups and other losses in [0, 1]: coverage, and tightness."""

import numpy as np
import pytest
from coverage_check import assert_covers

from kernelpac import MarginSVC
from kernelpac.certificates.classification import FRESH, holdout_certificate
from kernelpac.certificates.split import Budget, split_rows
from kernelpac.core.betting import betting_upper
from kernelpac.core.binomial import binomial_upper, mean_upper

# What a fit has left of δ = 0.05 after paying for its checks.
FIT_DELTA = 0.049
LOSSES = {
    "coin": (0.2, lambda rng, n: 1.0 * (rng.random(n) < 0.2)),
    "skewed": (0.1, lambda rng, n: rng.beta(0.5, 4.5, n)),
    "rare and large": (0.145, lambda rng, n: np.where(rng.random(n) < 0.05, 1, 0.1)),
}


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("n", [5, 40])
def test_the_betting_bound_covers_and_is_never_above_chernoffs(name, n):
    (truth, draw), rng = LOSSES[name], np.random.default_rng(0)
    samples = [draw(rng, n) for _ in range(300)]
    bounds = np.array([betting_upper(losses, 0.2) for losses in samples])
    assert_covers(np.sum(bounds < truth), 300, 0.2)
    assert all(bounds <= [mean_upper(losses.mean(), n, 0.2) + 1e-9 for losses in samples])


def test_the_betting_bound_follows_the_variance():
    rng = np.random.default_rng(0)
    squares = [np.minimum(rng.standard_normal(770) ** 2 / 16, 1) for _ in range(30)]
    assert np.mean([16 * betting_upper(losses, 0.05) for losses in squares]) < 1.17
    assert np.mean([betting_upper(rng.binomial(10, 0.1, 100) / 10, 0.05) for _ in range(30)]) < 0.135


def test_the_betting_bound_at_its_edges():
    assert betting_upper(np.zeros(30), 0.05) == pytest.approx(1 - 0.05 ** (1 / 30))
    assert betting_upper(np.ones(30), 0.05) == betting_upper(np.zeros(0), 0.05) == 1
    assert betting_upper(np.array([0.5]), 0.05) == pytest.approx(0.975)


def test_one_row_of_each_group_covers_when_the_errors_lie_in_the_larger_groups():
    rng, misses, exact = np.random.default_rng(0), 0, 0
    for _ in range(400):
        groups = np.repeat(np.arange(200), np.where(rng.random(200) < 0.15, 2, 1))
        # The second row of a pair is wrong, so a new group's mean error is 0.075.
        wrong = np.diff(groups, prepend=-1) == 0
        split = split_rows(len(groups), 100, rng, groups)
        misses += holdout_certificate(wrong[split.counted], split, Budget(0.8), FRESH).bound < 0.075
        exact += split.one_row_each
    assert_covers(misses, 400, 0.2)
    assert exact > 300


def test_one_duplicate_does_not_widen_a_classifiers_bound():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    y = X[:, 0] + 0.5 * rng.normal(size=400) > 0
    rows = np.append(np.arange(400), 0)
    found = MarginSVC(random_state=0).fit(X[rows], y[rows], groups=rows).certificate_
    assert found.bound == pytest.approx(binomial_upper(round(found.observed * found.n), found.n, FIT_DELTA))
