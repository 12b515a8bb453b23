import numpy as np
import pytest
from known_truths import naive_gaussian
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import cosine_similarity, laplacian_kernel

from kernelpac.blocks import Rows
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import (
    CallableKernel,
    CosineKernel,
    FourierKernel,
    GaussianKernel,
    median_gamma,
)

X = np.random.default_rng(0).standard_normal((80, 3))
GAUSSIAN = GaussianKernel(0.4, np.zeros(3))
FOURIER = FourierKernel(GAUSSIAN, np.random.default_rng(1).standard_normal((3, 20)))
LARGEST = np.finfo(float).max


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-5)])
def test_gaussian_matches_the_naive_kernel(dtype, tolerance):
    matrix = GAUSSIAN(X, X[:30], dtype)
    assert matrix.dtype == dtype
    assert_allclose(matrix, naive_gaussian(X, X[:30], 0.4), atol=tolerance)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_timestamps_one_second_apart(dtype):
    times = 1.7e9 + np.arange(5.0)[:, None]
    assert_allclose(
        GaussianKernel(1.0, times[2])(times, times, dtype), naive_gaussian(times, times, 1), atol=1e-5
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("distance", [20, 200, 1e3, 1e9, 1e200, LARGEST])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-3)])
def test_a_far_cluster_keeps_its_own_geometry(distance, dtype, tolerance):
    rows = np.vstack([X, X[:10] + distance, X[:10] - distance])
    assert_allclose(GAUSSIAN(rows, rows, dtype), naive_gaussian(rows, rows, 0.4), atol=tolerance)
    assert_allclose(np.linalg.norm(FOURIER.features(rows, dtype), axis=1), 1, atol=tolerance)


def test_the_automatic_bandwidth_follows_units_and_ignores_far_points_and_copies():
    gamma = median_gamma(X)
    assert median_gamma(1e5 * X) == pytest.approx(gamma / 1e10)
    assert median_gamma(np.vstack([X, X])) == pytest.approx(gamma)
    assert median_gamma(np.vstack([X, [[1e12] * 3]])) == pytest.approx(gamma, rel=0.1)


@pytest.mark.parametrize("unit", [1e-160, 1e160])
def test_distances_that_cannot_be_squared_are_refused(unit):
    with pytest.raises(ValueError, match="rescale"):
        median_gamma(unit * X)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_cosine_is_normalised_at_any_scale_and_on_zero_rows(unit):
    rows = unit * np.vstack([X, np.zeros(3)])
    matrix = CosineKernel()(rows, rows)
    assert_allclose(matrix[:-1, :-1], cosine_similarity(X), atol=1e-12)
    assert_allclose(matrix[-1], np.eye(len(rows))[-1])


def test_fourier_features_approach_the_gaussian_kernel():
    kernel = FourierKernel(GAUSSIAN, np.random.default_rng(0).standard_normal((3, 10_000)))
    assert_allclose(kernel(X, X), naive_gaussian(X, X, 0.4), atol=0.04)


@pytest.mark.parametrize(
    "function", [lambda a, b: laplacian_kernel(a, b, gamma=1), lambda a, b: np.exp(-np.abs(a - b).sum())]
)
def test_callables_may_take_blocks_or_single_rows(function):
    assert_allclose(CallableKernel.checked(function, X[:20])(X, X[:7]), laplacian_kernel(X, X[:7], gamma=1))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a, b: a @ b.T, "normalised"),
        (lambda a, b: (naive_gaussian(a, b, 1) > 0.3).astype(float), "positive semi-definite"),
    ],
)
def test_callables_that_are_no_normalised_kernel_are_refused(function, message):
    with pytest.raises(ValueError, match=message):
        CallableKernel.checked(function, X)


@pytest.mark.parametrize("factor", [3, np.nan])
def test_a_callable_is_still_watched_on_rows_outside_the_sample(factor):
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    kernel = CallableKernel.checked(lambda a, b: a @ b.T, unit)
    with pytest.raises(ValueError, match="every row"):
        kernel(factor * unit[:1], unit)


@pytest.mark.parametrize("intercept", [0, 0.25])
def test_blocked_expansions_and_their_norms_match_the_naive_ones(intercept):
    def kernel(a, b):
        return (naive_gaussian(a, b, 0.4) + intercept) / (1 + intercept)

    basis, coefficients = Basis(GAUSSIAN, X[:20], intercept), np.random.default_rng(0).normal(size=(20, 3))
    assert_allclose(Expansion(basis, coefficients).of(Rows(X, 0.01)), kernel(X, X[:20]) @ coefficients)
    assert_allclose(basis.inner(coefficients), coefficients.T @ kernel(X[:20], X[:20]) @ coefficients)


def test_a_fourier_basis_with_an_intercept_is_still_normalised():
    design = Basis(FOURIER, None, 0.25).design(X)
    assert_allclose(design @ design.T, (FOURIER(X, X) + 0.25) / 1.25, atol=1e-12)


@pytest.mark.parametrize(("dtype", "jitter"), [(np.float64, 1e-6), (np.float32, 1e-3)])
def test_repeated_landmarks_can_be_factored(dtype, jitter):
    basis = Basis(GAUSSIAN, np.vstack([X, X]))
    root = basis.factor(jitter, dtype)
    assert_allclose(root.T @ root, basis.gram(), atol=2 * jitter)
