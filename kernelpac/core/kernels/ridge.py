"""Kernel ridge regression: its fit, its scores for rows left out, and taking more rows without a refit.

Targets have a column for each output. To classify, regress on `class_indicators`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from kernelpac.core.downhill import downhill

# Relative to the mean diagonal. Repeated landmarks would otherwise make the normal equations singular.
_JITTER = 1e-9
# The kernel is as good as 0 here, and much smaller values would be slow subnormal numbers in float32.
_MAX_SQUARED_DISTANCE = 60
# Stands for the distance to the nearest learned point while there is none.
_FAR_AWAY = 1e9


def class_indicators(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """A row for each code, true in the column of its class."""
    return np.asarray(codes[:, None] == np.arange(n_classes))


def leave_one_out_scores(kernel_matrix: np.ndarray, targets: np.ndarray, ridge: float) -> np.ndarray:
    """For each row, the scores of the fit on all the others. Single precision is enough to rank them."""
    regularised = kernel_matrix + ridge * np.eye(len(targets))
    inverse = linalg.inv(regularised.astype(np.float32))
    return np.asarray(targets - _held_out_residuals(inverse, targets, inverse.diagonal()))


def leave_one_out_errors(features: np.ndarray, targets: np.ndarray, ridges: Sequence[float]) -> np.ndarray:
    """The mean squared leave-one-out error for each ridge, where the kernel is given by its ``features``.

    One eigendecomposition serves all the ridges.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(features.T @ features)
    rotated = features @ eigenvectors
    squared = rotated**2
    moments = rotated.T @ targets
    errors = []
    for ridge in ridges:
        leverage = (squared @ (1 / (eigenvalues + ridge)))[:, None]
        fitted = rotated @ (moments / (eigenvalues + ridge)[:, None])
        errors.append(np.mean(((fitted - targets) / (1 - leverage)) ** 2))
    return np.array(errors)


class NormalEquations(NamedTuple):
    """XᵀX and XᵀY for a design X and targets Y. Both are sums over rows, so blocks and folds add up."""

    gram: np.ndarray
    moments: np.ndarray


def normal_equations(design: np.ndarray, targets: np.ndarray) -> NormalEquations:
    """The terms that these rows add."""
    return NormalEquations(design.T @ design, design.T @ targets)


def fit_without_each_fold(
    folds: Sequence[NormalEquations], penalty: np.ndarray, ridges: Sequence[float]
) -> list[np.ndarray]:
    """For each fold, the coefficients fitted on the others.

    The ``ridges`` are tried in turn, for as long as they predict the folds better.
    """
    gram = np.sum([fold.gram for fold in folds], axis=0)
    gram += _JITTER * np.mean(np.diag(gram)) * np.eye(len(gram))
    moments = np.sum([fold.moments for fold in folds], axis=0)

    def fits_with(ridge: float) -> list[np.ndarray]:
        regularised = gram + ridge * penalty
        return [_solved(regularised - fold.gram, moments - fold.moments) for fold in folds]

    def held_out_error(fits: list[np.ndarray]) -> float:
        """The squared error on the folds, up to a constant."""
        pairs = zip(fits, folds, strict=True)
        return float(sum(np.vdot(fit, fold.gram @ fit - 2 * fold.moments) for fit, fold in pairs))

    return downhill(ridges, fits_with, held_out_error)


def _solved(positive_definite: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    """The matrix is overwritten. Its transpose is itself, in the memory order that LAPACK takes."""
    factor = linalg.cho_factor(positive_definite.T, lower=True, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.cho_solve(factor, right_side, check_finite=False))


class IncrementalRidge:
    """A fit with the kernel exp(−‖a − b‖²) that learns one more of its ``points`` in one pass over them.

    With K + ridge = LLᵀ on the learned points, it keeps L⁻¹ and L⁻¹K, for at most ``capacity`` of them.
    Neither depends on the targets, which may change freely. Targets come in the order of ``learned``.

    Attributes
    ----------
    learned : ndarray
        The positions of the learned points, in the order in which they came.
    variances : ndarray
        Each point's posterior variance, if the fit is read as a Gaussian process.
    squared_distances : ndarray
        From each point to the nearest that was ever learned.
    """

    def __init__(self, points: np.ndarray, ridge: float, capacity: int) -> None:
        self.capacity = capacity
        self.learned = np.empty(0, int)
        self.variances = np.ones(len(points), np.float32)
        self.squared_distances = np.full(len(points), _FAR_AWAY, np.float32)
        self._points = points
        self._ridge = ridge
        self._squared_norms = np.einsum("ij,ij->i", points, points)
        self._inverse_factor = np.zeros((capacity, capacity), np.float32)
        self._whitened_kernel = np.zeros((capacity, len(points)), np.float32)

    def add(self, positions: np.ndarray) -> None:
        """Learn these points too, by one block step of the Cholesky factorisation."""
        start = len(self.learned)
        stop = start + len(positions)
        distances = self._squared_distances_from(positions)
        explained = self._whitened_kernel[:start, positions].T
        residual_kernel = np.exp(-distances) - explained @ self._whitened_kernel[:start]
        block = residual_kernel[:, positions] + self._ridge * np.eye(len(positions))
        inverse = linalg.inv(linalg.cholesky(block, lower=True)).astype(np.float32)

        self._inverse_factor[start:stop, :start] = -inverse @ explained @ self._inverse_factor[:start, :start]
        self._inverse_factor[start:stop, start:stop] = inverse
        self._whitened_kernel[start:stop] = inverse @ residual_kernel
        self.variances -= np.square(self._whitened_kernel[start:stop]).sum(axis=0)
        np.minimum(self.squared_distances, distances.min(axis=0), out=self.squared_distances)
        self.learned = np.concatenate([self.learned, positions])

    def keep_first(self, n_kept: int) -> None:
        """Forget the points that were learned after the first ``n_kept``."""
        forgotten = slice(n_kept, len(self.learned))
        self.variances += np.square(self._whitened_kernel[forgotten]).sum(axis=0)
        self._inverse_factor[forgotten] = 0
        self.learned = self.learned[:n_kept]

    def scores_added_since(self, start: int, targets: np.ndarray) -> np.ndarray:
        """What the learned points from number ``start`` on add to every point's scores. 0 gives the fit."""
        return np.asarray(self._whitened_kernel[start : len(self.learned)].T @ self.whitened(targets, start))

    def whitened(self, targets: np.ndarray, start: int = 0) -> np.ndarray:
        """L⁻¹ times the targets, from row ``start`` on: what is new in each, given those before it."""
        stop = len(self.learned)
        return np.asarray(self._inverse_factor[start:stop, :stop] @ targets)

    def leave_one_out_scores(self, targets: np.ndarray) -> np.ndarray:
        """For each learned point, the scores of the fit on all the others."""
        factor = self._inverse_factor[: len(self.learned), : len(self.learned)]
        diagonal = np.einsum("ij,ij->j", factor, factor)
        return np.asarray(targets - _held_out_residuals(factor.T, self.whitened(targets), diagonal))

    def one_step_ahead_scores(self, start: int, targets: np.ndarray) -> np.ndarray:
        """For the learned points from number ``start`` on, the scores of the fit on those before each."""
        stop = len(self.learned)
        rows = self._inverse_factor[start:stop, :stop]
        diagonal = self._inverse_factor.diagonal()[start:stop]
        return np.asarray(targets[start:] - _held_out_residuals(rows, targets, diagonal))

    def _squared_distances_from(self, positions: np.ndarray) -> np.ndarray:
        products = 2 * self._points[positions] @ self._points.T
        distances = self._squared_norms[positions, None] + self._squared_norms - products
        return np.asarray(np.clip(distances, 0, _MAX_SQUARED_DISTANCE, out=distances))


def _held_out_residuals(inverse: np.ndarray, targets: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """Each row's residual under a fit without it.

    Rows of (K + ridge)⁻¹ give the fit on all the other rows, and rows of L⁻¹ the fit on the earlier ones.
    """
    return np.asarray(inverse @ targets / diagonal[:, None])
