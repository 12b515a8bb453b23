"""The exact search for neighbours, whose first guess is in single precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from kernelpac.core.kernels.neighbors import nearest


def assert_exact(queries, points, k=5):
    distances = cdist(queries, points, "sqeuclidean")
    expected = np.argsort(distances, axis=1, kind="stable")[:, :k]
    numbers, squared = nearest(queries, points, k)
    assert_array_equal(np.sort(numbers), np.sort(expected))
    assert_allclose(squared, np.take_along_axis(distances, expected, axis=1), rtol=1e-4)


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
@pytest.mark.parametrize("width", [2, 70])
def test_neighbours_are_exact_at_any_scale(scale, width):
    rows = scale * np.random.default_rng(0).normal(size=(1200, width))
    assert_exact(rows[:200], rows[200:])


def test_points_too_close_for_single_precision_are_told_apart():
    rng = np.random.default_rng(0)
    rows = rng.choice([-1, 1], (1200, 1)) + 1e-4 * rng.normal(size=(1200, 10))
    assert_exact(rows[:200], rows[200:])


def test_a_far_point_hides_no_neighbour():
    rows = np.random.default_rng(0).normal(size=(1200, 10))
    rows[-1] *= 1e25
    assert_exact(rows[:200], rows[200:])


def test_a_tie_goes_to_the_earliest_points():
    rows = np.random.default_rng(0).integers(4, size=(1200, 5)).astype(float)
    assert_exact(rows[:200], rows[200:])
