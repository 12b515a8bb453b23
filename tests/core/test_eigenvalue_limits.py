import numpy as np
import pytest
from coverage_check import assert_covers
from known_truths import naive_gaussian
from numpy.testing import assert_allclose

from kernelpac.blocks import Rows
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import CosineKernel, GaussianKernel
from kernelpac.core.spectra import residuals
from kernelpac.core.spectra.eigenfunctions import robust_eigenfunctions, sample_eigenfunctions
from kernelpac.core.spectra.eigenvalue_limits import _balanced_limit, descending_limits, energy_limits
from kernelpac.core.spectra.residuals import largest_eigenvalue_bound, measure_residuals

X = np.random.default_rng(0).standard_normal((600, 2))
KERNEL = GaussianKernel(0.5, np.zeros(2))


def test_with_all_rows_as_landmarks_the_eigenvalues_are_exact():
    values, _ = sample_eigenfunctions(Rows(X[:150], 0.1), Basis(KERNEL, X[:150]), 8)
    assert_allclose(
        values, np.linalg.eigvalsh(naive_gaussian(X[:150], X[:150], 0.5) / 150)[:-9:-1], rtol=1e-5
    )


@pytest.mark.parametrize("landmarks", [X[:3], X[:200], np.repeat(X[:5], 20, axis=0), 1e-4 * X[:50]])
def test_directions_are_orthonormal_in_the_full_space(landmarks):
    values, plain = sample_eigenfunctions(Rows(X), Basis(KERNEL, landmarks), 100)
    for functions in (plain, robust_eigenfunctions(Rows(X), values, plain, 2)[1]):
        inner = functions.coefficients.T @ naive_gaussian(landmarks, landmarks, 0.5) @ functions.coefficients
        assert_allclose(inner, np.eye(len(values)), atol=1e-7)


@pytest.mark.parametrize("size", [5, 300])
@pytest.mark.parametrize("shape", ["flat", "spike", "hidden", "zero"])
def test_the_bound_on_the_largest_eigenvalue_is_safe_and_close(size, shape):
    root = np.random.default_rng(0).standard_normal((size, size))
    matrix = {
        "flat": root @ root.T,
        "spike": np.outer(root[0], root[0]),
        "hidden": np.diag(np.linspace(1, 2, size)),
        "zero": np.zeros((size, size)),
    }[shape]
    if shape == "hidden":
        # Power iteration starts from other columns, and so never sees this block.
        matrix[1:4, 1:4] = 1.003
    exact = np.linalg.eigvalsh(matrix)[-1]
    assert exact * (1 - 1e-12) <= largest_eigenvalue_bound(matrix.copy()) <= 1.4 * exact


@pytest.mark.parametrize("decay", [0.5, 1, 2])
@pytest.mark.parametrize("n_steps", [0, 1, 3])
def test_any_span_gives_true_limits_on_the_largest_eigenvalue(decay, n_steps):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.standard_normal((60, 60)))[0]
    matrix = axes * np.arange(1.0, 61) ** -decay @ axes.T
    for _ in range(20):
        basis = np.linalg.qr(np.linalg.matrix_power(matrix, n_steps) @ rng.standard_normal((60, 4)))[0]
        least, most = residuals._limits_from_span(basis, matrix @ basis, np.linalg.norm(matrix))
        assert least <= 1 + 1e-12 <= most
        if decay == 2 and n_steps == 3:
            assert most < 1.01 * least


@pytest.mark.parametrize("size", [5, 300])
def test_a_nan_in_the_residual_is_never_dropped(size):
    matrix = np.eye(size)
    matrix[1, 1] = np.nan
    with pytest.raises(ValueError, match="not finite"):
        largest_eigenvalue_bound(matrix)


@pytest.mark.parametrize(("memory", "looseness"), [(1024, 1.4), (1, 2.5), (0.01, 10)])
@pytest.mark.parametrize("n_landmarks", [2, 15])
def test_residual_bounds_against_the_exact_matrices(memory, looseness, n_landmarks):
    _, directions = sample_eigenfunctions(Rows(X[:99]), Basis(KERNEL, X[:n_landmarks]), 10)
    rows = X[99:][np.argsort(X[99:, 0])]
    scores = directions(rows)
    residual = (naive_gaussian(rows, rows, 0.5) - scores @ scores.T) / len(rows)
    found = measure_residuals(Rows(rows, memory), directions, np.random.default_rng(0))
    norm, coupling = np.linalg.eigvalsh(residual)[-1], scores.T @ residual @ scores / len(rows)
    assert norm <= found.norm <= looseness * norm
    assert np.linalg.eigvalsh(found.coupling - coupling)[0] > -1e-12
    if memory == 1024:
        assert_allclose(found.coupling, coupling, atol=1e-12)


@pytest.mark.parametrize(
    ("chances", "tilt", "width"),
    [
        ([0.5, 0.3, 0.2], 0.0, 3),
        ([0.97, 0.02, 0.01], 0.0, 3),
        ([0.34, 0.33, 0.33], 0.7, 3),
        ([0.7, 0.2, 0.1], 0.7, 1),
        ([0.1, 0.1, 0.8], 0.3, 2),
    ],
)
def test_each_single_limit_keeps_its_own_delta(chances, tilt, width):
    # Rows on the axes have the most variance that unit vectors can, and the directions may be poor.
    axes = np.linalg.qr(np.eye(3) + tilt * np.random.default_rng(0).standard_normal((3, 3)))[0][:, :width]
    directions = Expansion(Basis(CosineKernel(), np.eye(3)), axes)
    operator = np.diag(chances)
    within = [np.linalg.eigvalsh(axes[:, : k + 1].T @ operator @ axes[:, : k + 1])[0] for k in range(width)]
    rests = [np.eye(3) - axes[:, :k] @ axes[:, :k].T for k in range(2)]
    outside = [np.linalg.eigvalsh(rest @ operator @ rest)[-1] for rest in rests]
    misses, runs, delta = np.zeros(min(width, 2) + 2), 80, 0.1
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        pilot, counted = (Rows(np.eye(3)[rng.choice(3, n, p=chances)]) for n in (60, 200))
        residuals = measure_residuals(counted, directions, rng)
        limits = energy_limits(directions.on(pilot), directions.on(counted), residuals, 2, delta, rng)
        misses += np.r_[limits.least_within[:width] > within[:2], limits.most_outside < outside]
    for count in misses:
        assert_covers(count, runs, delta)


def test_limits_are_tightened_by_order_and_trace():
    lower, upper = descending_limits(np.array([0.6, 0.1, 0.15]), np.array([2.0, 0.9, 0.9]))
    assert_allclose(lower, [0.6, 0.15, 0.15])
    assert_allclose(upper, [1, 0.4, 0.25])
    assert_allclose(descending_limits(np.zeros(3), np.array([1, 0.1, 0.3]))[1], [1, 0.1, 0.1])


@pytest.mark.parametrize("outside", [0.0, 0.05, 0.9])
@pytest.mark.parametrize("cross_size", [0, 1e-6, 1e-2])
def test_the_balanced_limit_is_that_of_the_best_room(outside, cross_size):
    first, second = np.random.default_rng(0).normal(size=(2, 6, 6))
    inside = first @ first.T / 100
    cross = second @ second.T * cross_size
    rooms = np.geomspace(1e-7, 10, 20_000)
    tops = np.linalg.eigvalsh(inside + cross / rooms[:, None, None])[:, -1]
    best = np.maximum(tops, outside + rooms).min()
    assert best * (1 - 1e-3) <= _balanced_limit(inside, cross, outside) <= best * (1 + 1e-6)
