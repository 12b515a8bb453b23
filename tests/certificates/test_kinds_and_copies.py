"""Classes that are made of several kinds hold no copies, and linking true copies takes linear work."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.datasets import load_digits

import kernelpac
from kernelpac.blocks import Rows
from kernelpac.checks import neighbours
from kernelpac.checks.near_duplicates import linked_copies, near_duplicates


@pytest.mark.parametrize("n", [150, 300, 600])
def test_digits_in_fewer_classes_are_no_copies(n):
    X, digit = load_digits(return_X_y=True)
    for seed in range(3):
        rows = np.random.default_rng(seed).permutation(len(X))[:n]
        for y in (digit % 2, digit // 5, digit.astype(float)):
            assert near_duplicates(Rows(X[rows]), y[rows]) is None


def test_odd_and_even_digits_get_a_bound_that_holds():
    X, digit = load_digits(return_X_y=True)
    rows, rest = np.split(np.random.default_rng(0).permutation(len(X)), [600])
    model = kernelpac.MarginSVC(random_state=0).fit(X[rows], digit[rows] % 2)
    assert 1 - model.score(X[rest], digit[rest] % 2) <= model.certificate_.bound < 0.1


@pytest.mark.parametrize(("n_originals", "n_versions"), [(40, 2), (16, 6), (20, 8), (50, 20)])
def test_loose_versions_of_a_few_originals_are_copies(n_originals, n_versions):
    rng = np.random.default_rng(0)
    original = np.arange(n_originals * n_versions) % n_originals
    X = rng.normal(size=(n_originals, 200))[original] + 1.3 * rng.normal(size=(len(original), 200))
    assert near_duplicates(Rows(X), original % 2) is not None


def test_linking_copies_takes_work_in_proportion_to_the_rows(monkeypatch):
    compared = []
    search = neighbours._offer

    def counting(points, asking, candidates, *lists):
        compared.append(len(asking) * len(candidates))
        return search(points, asking, candidates, *lists)

    monkeypatch.setattr(neighbours, "_offer", counting)
    monkeypatch.setattr(neighbours, "_LEAF_SIZE", 128)
    monkeypatch.setattr("kernelpac.checks.near_duplicates._MAX_COPIES", 12)
    rng = np.random.default_rng(0)
    work = []
    for n in (1500, 6000):
        compared.clear()
        X = np.tile(rng.normal(size=(n // 2, 30)), (2, 1)) + 0.05 * rng.normal(size=(n, 30))
        first, second = np.split(next(linked_copies(Rows(X))), 2)
        assert np.array_equal(first, second)
        assert len(set(first)) > 0.99 * len(first)
        work.append(sum(compared))
    assert work[1] <= 4.1 * work[0]


def test_the_neighbours_of_few_points_are_exact():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1500, 5))
    distances, positions = neighbours.nearest_neighbours(points, 10, rng)
    expected = KDTree(points).query(points, range(2, 12))
    assert np.allclose(distances, expected[0])
    assert np.array_equal(positions, expected[1])
