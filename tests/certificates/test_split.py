import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare

from kernelpac.certificates.split import (
    Budget,
    Split,
    cluster_pilot_size,
    fewest_for_clusters,
    fewest_to_split,
    pilot_size,
    split_rows,
)

METHODS = ["holdout", "prior", "margin", "spectrum", "kernel clusters"]


@pytest.mark.parametrize("method", METHODS)
def test_both_sides_get_rows_once_there_are_enough(method):
    fewest = fewest_to_split(method)
    assert pilot_size(method, fewest - 1) == fewest - 1
    assert all(0 < pilot_size(method, n) < n for n in (fewest, 10 * fewest, 10**9))


@pytest.mark.parametrize("k", [None, 2, 10, 100])
def test_the_pilot_of_clusters_gets_all_of_a_tiny_set_and_at_least_half_of_others(k):
    fewest = fewest_for_clusters(k)
    assert cluster_pilot_size(fewest - 1, k) == fewest - 1
    assert all(n / 2 <= cluster_pilot_size(n, k) <= 0.75 * n for n in (fewest, 3000, 20_000))


def test_every_split_is_equally_likely():
    rng = np.random.default_rng(0)
    splits = [split_rows(5, 2, rng) for _ in range(2000)]
    assert all(sorted([*split.pilot, *split.counted]) == [0, 1, 2, 3, 4] for split in splits)
    counts = np.unique([split.pilot for split in splits], axis=0, return_counts=True)[1]
    assert len(counts) == 10
    assert chisquare(counts).pvalue > 0.001


def test_groups_stay_whole_and_weigh_the_same():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(30), np.arange(1, 31)))
    split = split_rows(len(groups), 12, rng, groups)
    assert not set(groups[split.pilot]) & set(groups[split.counted])
    assert split.n == 18
    assert_allclose(
        np.bincount(groups[split.counted], split.weights)[np.unique(groups[split.counted])], 1 / 18
    )


def test_a_subset_counts_only_the_groups_that_it_meets():
    split = Split.counting_all(5, np.array([0, 0, 1, 2, 2]))
    part = split.among(np.array([True, True, False, False, True]))
    assert part.n == 2
    assert_array_equal(part.weights, [0.25, 0.25, 0.5])
    assert split.among(np.zeros(5, bool)).n == 0


def test_a_budget_cannot_be_overspent():
    budget = Budget(0.9)
    assert budget.spend(0.5, among=5) == pytest.approx(0.01)
    assert budget.spend(0.5) == pytest.approx(0.05)
    with pytest.raises(RuntimeError, match="left"):
        budget.spend(0.001)
