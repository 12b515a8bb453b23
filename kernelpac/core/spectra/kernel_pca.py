"""The principal components of a kernel's embeddings, as functions that hold no row."""

import numpy as np
from scipy import linalg

from kernelpac.blocks import Rows
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import GaussianKernel, LaplaceKernel
from kernelpac.core.spectra.eigenfunctions import sample_eigenfunctions

# Below this, an eigenvalue of the centred kernel matrix over n is rounding.
_NEGLIGIBLE_EIGENVALUE = 1e-13
# Added to the landmarks' Gram matrix. A larger one would blur the small components.
_JITTER = 1e-7
# Mixtures lie closer together than the rows, so the points scattered around them spread this much further.
_SCATTER_SPREAD = 1.3
# Coordinates are clipped here, so that fill values can still be added up.
_FARTHEST = 1e100


def principal_functions(
    rows: Rows, basis: Basis, count: int, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, Expansion]:
    """Up to ``count`` eigenvalues of the rows' centred operator, descending, and their eigenfunctions.

    ``basis`` was drawn from the rows, with room for ``size`` landmarks.
    """
    if basis.landmarks is None or len(rows) > size:
        return sample_eigenfunctions(rows, basis, count, center=True)
    # The mixtures of a small set span its rows poorly. So solve it exactly, and then imitate the answer.
    points = rows.collect()
    values, exact = _exact_components(Basis(basis.kernel, points), count)
    # Other kernels may be defined only near the rows, and the cosine's span is complete already.
    if isinstance(basis.kernel, GaussianKernel | LaplaceKernel):
        scattered = _scattered_around(basis.landmarks, size - len(basis), rng)
        basis = Basis(basis.kernel, np.vstack([basis.landmarks, scattered]))
    return values, _imitation(exact, basis, points)


def _exact_components(basis: Basis, count: int) -> tuple[np.ndarray, Expansion]:
    """Kernel PCA of the basis' own landmarks."""
    n = len(basis)
    matrix = basis.gram()
    matrix -= matrix.mean(axis=0)
    matrix -= matrix.mean(axis=1, keepdims=True)
    values, vectors = linalg.eigh(matrix / n, subset_by_index=(max(0, n - count), n - 1))
    # LAPACK's search for a subset may return too few where eigenvalues tie, as when all rows lie far apart.
    if len(values) < min(n, count):
        values, vectors = linalg.eigh(matrix / n)
    kept = np.flatnonzero(values > _NEGLIGIBLE_EIGENVALUE)[::-1][:count]
    return values[kept], Expansion(basis, vectors[:, kept] / np.sqrt(n * values[kept]))


def _scattered_around(landmarks: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Normal draws in the shape of the landmarks. They tell nothing of the rows that those do not."""
    landmarks = np.clip(landmarks.astype(np.float64), -_FARTHEST, _FARTHEST)
    mean = landmarks.mean(axis=0)
    weights = rng.normal(scale=_SCATTER_SPREAD / len(landmarks) ** 0.5, size=(count, len(landmarks)))
    return np.asarray(mean + weights @ (landmarks - mean))


def _imitation(functions: Expansion, basis: Basis, points: np.ndarray) -> Expansion:
    """The g in the basis' span with the least ‖g − f‖² + Σ (g(x) − f(x))² over ``points``, for each f."""
    assert basis.landmarks is not None
    root = basis.factor(_JITTER)
    features = linalg.solve_triangular(root, basis.design(points).T, trans="T")
    projection = linalg.solve_triangular(root, functions(basis.landmarks), trans="T")
    errors = functions(points) - features.T @ projection
    correction = features @ np.linalg.solve(features.T @ features + np.eye(len(points)), errors)
    return Expansion(basis, linalg.solve_triangular(root, projection + correction))
