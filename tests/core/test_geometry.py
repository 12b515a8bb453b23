import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from kernelpac.blocks import Rows
from kernelpac.checks.near_duplicates import near_duplicates
from kernelpac.core.clustering.partition import best_rotation, labels_and_leads
from kernelpac.core.kernels.neighbors import NeighborIndex
from kernelpac.core.kernels.projection import principal_axes


@pytest.mark.parametrize(("n", "recall"), [(500, 1), (8000, 0.95)])
def test_neighbours_against_brute_force(n, recall):
    rng = np.random.default_rng(0)
    points, queries = rng.standard_normal((n, 5)), rng.standard_normal((200, 5))
    numbers, squared = NeighborIndex.of(points, rng).query(queries, 5)
    distances = cdist(queries, points, "sqeuclidean")
    assert_allclose(squared, np.take_along_axis(distances, numbers, axis=1))
    assert np.mean(numbers == distances.argsort(axis=1)[:, :5]) >= recall


def test_a_rotation_undoes_the_mixing_of_eigenvectors():
    rng = np.random.default_rng(0)
    labels = rng.integers(5, size=400)
    scores = (np.eye(5)[labels] + 0.05 * rng.normal(size=(400, 5))) @ np.linalg.qr(rng.normal(size=(5, 5)))[0]
    rotation = best_rotation(scores, rng)
    assert_allclose(rotation.T @ rotation, np.eye(5), atol=1e-12)
    assert adjusted_rand_score(labels, labels_and_leads(scores @ rotation)[0]) == 1


def test_labels_and_leads_go_by_absolute_scores():
    labels, leads = labels_and_leads(np.array([[0.1, -0.9, 0.5], [0.3, 0.3, 0]]))
    assert_array_equal(labels, [1, 0])
    assert_allclose(leads, [0.4, 0])


@pytest.mark.parametrize("columns", [20, 2000])
def test_principal_axes_keep_the_distances_of_low_rank_rows(columns):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 4)) @ rng.standard_normal((4, columns)) + 1e6
    projection, kept = principal_axes(Rows(X), 4, rng)
    assert kept[-1] == pytest.approx(1)
    assert_allclose(cdist(projection(X), projection(X)), cdist(X, X), atol=1e-5)


@pytest.mark.parametrize("dimension", [1, 2, 5, 50])
def test_independent_rows_are_not_taken_for_copies(dimension):
    rng = np.random.default_rng(0)
    assert near_duplicates(Rows(rng.standard_normal((2000, dimension)))) is None


@pytest.mark.parametrize("memory", [0.1, 1024])
def test_copies_are_found_in_blocks_of_any_size(memory):
    rng = np.random.default_rng(0)
    groups = np.arange(600) // 2
    rows = Rows(rng.standard_normal((300, 5))[groups] + 1e-3 * rng.standard_normal((600, 5)), memory)
    found = near_duplicates(rows)
    assert found.share > 0.9
    assert groups[found.row] == groups[found.original]
