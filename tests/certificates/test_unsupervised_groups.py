"""With groups, spectra and clusters are about a random row of a new group."""

import numpy as np
import pytest
from coverage_check import assert_covers

import kernelpac as kp
from kernelpac.certificates.base import INDEPENDENT_GROUPS, INDEPENDENT_ROWS
from kernelpac.certificates.grouped_rows import equal_rows_of_each_group

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RUNS, DELTA = 8, 0.05


def two_kinds(n_groups, rng):
    """Half the groups lie at (3, 0) and have eight rows; the others lie at (0, 1) and have two."""
    large = rng.random(n_groups) < 0.5
    groups = rng.permutation(np.repeat(np.arange(n_groups), np.where(large, 8, 2)))
    return np.where(large[groups, None], [3.0, 0.0], [0.0, 1.0]), groups


# Each has its estimator, the limits on one quantity, and that quantity for a row of a new group.
CASES = {
    "covariance": (
        lambda seed: kp.RobustCovariance(kurtosis_bound=2, assume_centered=True, random_state=seed),
        lambda model: model.certificate_.energy_interval([0, 1]),
        0.5,
    ),
    "spectrum": (
        lambda seed: kp.KernelSpectrum(2, kernel="cosine", n_basis=20, random_state=seed),
        lambda model: (model.certificate_.lower[0], model.certificate_.upper[0]),
        0.5,
    ),
    "clusters": (
        lambda seed: kp.EigenClustering(2, kernel="cosine", n_basis=20, random_state=seed),
        lambda model: (model.certificate_.share_lower[0], model.certificate_.share_upper[0]),
        0.5,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_limits_cover_with_groups_and_miss_without(name):
    make, limits, truth = CASES[name]
    misses = 0
    for seed in range(RUNS):
        X, groups = two_kinds(900, np.random.default_rng(seed))
        model = make(seed).fit(X, groups=groups)
        lower, upper = limits(model)
        misses += not lower <= truth <= upper
        assert upper - lower < 0.5
    assert_covers(misses, RUNS, DELTA)
    found = model.certificate_
    assert found.grouped
    assert found.n < 900
    assert "a random row of a new group" in str(found)
    assert INDEPENDENT_GROUPS in found.assumptions
    assert INDEPENDENT_ROWS not in found.assumptions
    # Among rows the rarer kind has a kurtosis of 5, and a smaller bound would be refused.
    ungrouped = make(0).set_params(**({"kurtosis_bound": 6} if name == "covariance" else {}))
    lower, upper = limits(ungrouped.fit(X))
    assert not lower <= truth <= upper


@pytest.mark.parametrize("name", CASES)
def test_large_groups_that_begin_early_in_a_shuffled_file_are_no_series(name):
    X, groups = two_kinds(900, np.random.default_rng(1))
    checked, told = (CASES[name][0](0).set_params(assume_independent=told) for told in (False, True))
    assert checked.fit(X, groups=groups).certificate_.n == told.fit(X, groups=groups).certificate_.n


def test_estimates_weigh_groups_equally():
    X, groups = two_kinds(900, np.random.default_rng(0))
    model = CASES["covariance"][0](0).fit(X, groups=groups)
    assert np.diag(model.covariance_) == pytest.approx([4.5, 0.5], rel=0.12)
    assert len(model.weights_) == len(X)
    assert CASES["spectrum"][0](0).fit(X, groups=groups).eigenvalues_ == pytest.approx([0.5, 0.5], abs=0.06)


def test_the_counted_row_of_a_group_is_uniform():
    groups = np.repeat(np.arange(3000), 3)
    chosen = equal_rows_of_each_group(np.arange(9000), groups, np.random.default_rng(0))
    assert groups[chosen].tolist() == list(range(3000))
    assert np.bincount(chosen % 3) == pytest.approx([1000] * 3, abs=90)


def test_stability_counts_groups():
    X, groups = two_kinds(100, np.random.default_rng(0))
    found = CASES["clusters"][0](0).stability(X, groups)
    assert (found.n, found.observed) == (20, 0)
    assert "20 further groups" in str(found)
    with pytest.raises(ValueError, match="at least 10 groups"):
        CASES["clusters"][0](0).stability(X, groups % 5)
