"""Minimise ‖θ‖²/2 plus a weighted sum of row losses, over θ in a basis.

L-BFGS runs under the preconditioner of Falkon (Rudi, Carratino and Rosasco, 2017), which
takes the landmarks as a sample of the rows. No matrix larger than rows × basis is formed.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg, optimize

from kernelpac.blocks import Rows, stage
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.core.classification.tangents import Tangents
from kernelpac.core.kernels.bases import Basis, gram_of
from kernelpac.core.thin_algebra import LARGE_BLOCK, Triangle, thin_product, transposed_product

# (scores, *aligned) → (total loss, its gradient in the scores). Only differences within a row may count.
Loss = Callable[..., tuple[float, np.ndarray]]

# Small problems gain nothing from float32.
_FLOAT32_FROM = 1000
# Added to the diagonal of the landmarks' kernel matrix, so that rounding cannot break its factorisation.
_JITTER = {np.dtype(np.float32): 1e-3, np.dtype(np.float64): 1e-6}
# A preconditioner is reused within this factor of its curvature: a few more steps cost less than a new one.
_REUSE_FACTOR = 3
# A diagonal ignores how the later features add up, so their curvature is taken to be this much larger.
_DIAGONAL_CAUTION = 3.0
# A single step may gain little by chance, so the gain of this many is judged.
_STEPS_TO_SETTLE = 4
# Smaller blocks would cost more to hand out than to multiply.
_FEWEST_SUMMED_ROWS = 500


@dataclass(frozen=True)
class Solution:
    """Coefficients, with what is known of their distance from the optimum."""

    coefficients: np.ndarray
    squared_norm: float
    objective: float
    # For a convex loss, no θ has a smaller objective than this.
    dual: float
    n_iter: int
    # Whether the solver stopped because the objective had all but ceased to fall.
    has_settled: bool = False

    def is_final(self, tol: float) -> bool:
        """Whether further steps are needless."""
        return self.has_settled or self.gap <= tol

    @property
    def gap(self) -> float:
        """The duality gap, relative to the objective."""
        return max(0.0, 1 - self.dual / self.objective) if self.objective > 0 else 0.0


@dataclass(frozen=True)
class _Preconditioner:
    """R with RᵀR near the Hessian: a triangle for the leading features, and a diagonal for any others."""

    leading: Triangle
    diagonal: np.ndarray
    curvature: float

    def solve(self, right: np.ndarray, transposed: bool = False) -> np.ndarray:
        """x such that R x = right, or Rᵀ x = right."""
        first, rest = np.split(right.astype(self.diagonal.dtype, copy=False), [len(self.leading.upper)])
        return np.vstack([self.leading.solve(first, transposed), rest / self.diagonal[:, None]])


class Solver:
    """The factorisations for one basis, kept across related problems. A ``rough`` one takes float32.

    Each orthonormal feature holds what the earlier landmarks missed. So if these come in random order, the
    ``n_leading`` first hold the steep directions, and the preconditioner may take the rest as uncorrelated.
    """

    def __init__(self, basis: Basis, *, rough: bool = False, n_leading: int | None = None) -> None:
        self.basis = basis
        in_float32 = rough or len(basis) >= _FLOAT32_FROM
        self.dtype: np.dtype[np.floating] = np.dtype(np.float32 if in_float32 else np.float64)
        # With w = root @ coefficients, ‖θ‖ = ‖w‖ up to the jitter.
        self._root = Triangle(basis.factor(_JITTER[self.dtype], self.dtype))
        self._n_leading = _leading_count(basis, n_leading)
        # An estimate of E[z zᵀ] for the leading orthonormal features z.
        self._covariance: np.ndarray | None = None
        self._preconditioner: _Preconditioner | None = None

    @classmethod
    def measured(cls, basis: Basis, rows: Rows, n_leading: int | None = None) -> "Solver":
        """A solver for mixed landmarks, which lie closer together than rows and so stand for them poorly."""
        solver = cls(basis)
        solver.condition_on(rows, rows_per_vector=2, n_leading=n_leading)
        return solver

    def design(self, rows: Rows) -> Rows:
        """The rows' inner products with the basis, kept in memory if they fit."""
        return self.lazy_design(rows).cached(len(self.basis) * self.dtype.itemsize)

    def lazy_design(self, rows: Rows) -> Rows:
        """The same, computed in each pass."""
        if self._covariance is None and self.basis.landmarks is None:
            # Fourier features have no landmarks to stand for the rows.
            self.condition_on(rows, rows_per_vector=2)
        return _design_of(rows, self.basis, self.dtype)

    def condition_on(self, rows: Rows, rows_per_vector: int, n_leading: int | None = None) -> None:
        """Build the preconditioner from evenly spaced rows: dearer than from landmarks, and closer."""
        self._n_leading = _leading_count(self.basis, n_leading)
        leading = slice(self._n_leading)
        basis = self.basis
        if basis.landmarks is not None:
            basis = replace(basis, landmarks=basis.landmarks[leading])
        spacing = max(1, len(rows) // (rows_per_vector * len(basis)))
        sample = rows[np.arange(0, len(rows), spacing)]
        features = _design_of(sample, basis, self.dtype)
        if basis.landmarks is not None:
            root = Triangle(np.asfortranarray(self._root.upper[leading, leading]))
            features = features.through(partial(_orthonormal, root))
        # Free the old matrices before the new one is summed.
        self._covariance = None
        self._preconditioner = None
        (total,) = features.sum(gram_of, block_rows=max(len(basis), _FEWEST_SUMMED_ROWS))
        self._covariance = np.asfortranarray(total / len(sample))

    def interpolating(self, values: np.ndarray) -> np.ndarray:
        """Coefficients of the shortest functions that nearly take these values at the landmarks."""
        return self._root.solve(self._root.solve(values.astype(self.dtype), transposed=True))

    def minimise(
        self,
        loss: Loss,
        design: Rows,
        aligned: tuple[np.ndarray, ...],
        start: np.ndarray,
        *,
        curvature: float,
        tol: float,
        max_iter: int,
        label: str | None = None,
        most_curvature: float | None = None,
        least_gain: float = 0.0,
    ) -> Solution:
        """Descend until the relative gap is at most ``tol``, or a few steps gain under ``least_gain``.

        ``curvature`` is a guess at the loss's second derivative summed over the rows; it
        affects speed alone. Only a convex loss may give ``most_curvature``, the most it is near ``start``:
        it sets the first step, and earlier steps then help to bound the gap.
        """
        preconditioner = self._preconditioner_for(curvature)
        best = Solution(start, squared_norm=0.0, objective=np.inf, dual=0.0, n_iter=0)
        tangents = None if most_curvature is None else Tangents(start.size, self.dtype)
        origin = self._root.upper @ start.astype(self.dtype)
        step_scale = 1.0
        recent = deque([np.inf], _STEPS_TO_SETTLE + 1)

        def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal best, step_scale
            w = origin + preconditioner.solve(step_scale * step.reshape(start.shape))
            coefficients = self._root.solve(w)
            total_loss, coefficient_slope = design.sum(partial(_loss_and_pull, loss, coefficients), *aligned)
            slope = self._root.solve(coefficient_slope, transposed=True)
            squared_norm = _square(w)
            value = total_loss + squared_norm / 2
            gradient = slope + w
            # The objective is 1-strongly convex in w, so half the squared gradient is a duality gap.
            dual = max(best.dual, value - _square(gradient) / 2)
            if tangents is not None:
                dual = max(dual, tangents.limit_with(w, total_loss, slope))
            if value >= best.objective:
                best = replace(best, dual=dual, n_iter=best.n_iter + 1)
            else:
                best = Solution(coefficients, squared_norm, value, dual, best.n_iter + 1)
            if label:
                stage(label, best.n_iter)
            gradient = preconditioner.solve(gradient, transposed=True).astype(np.float64).ravel()
            if most_curvature is not None and best.n_iter == 1:
                # L-BFGS-B first tries a step of length 1, and would spend passes on finding the scale.
                # This one is cautious: a hinge lets an overshoot pass, and that takes many steps to undo.
                step_scale = curvature / most_curvature * float(np.linalg.norm(gradient))
            return value, step_scale * gradient

        def stop_if_converged(_: np.ndarray) -> None:
            nonlocal best
            recent.append(best.objective)
            best = replace(best, has_settled=recent[0] - best.objective < least_gain * best.objective)
            if best.is_final(tol):
                raise StopIteration

        with single_threaded_blas():
            optimize.minimize(
                objective,
                np.zeros(start.size),
                jac=True,
                method="L-BFGS-B",
                callback=stop_if_converged,
                options={"maxiter": max_iter, "maxfun": 2 * max_iter, "ftol": 0, "gtol": 0},
            )
        return best

    @single_threaded_blas()
    def _preconditioner_for(self, curvature: float) -> _Preconditioner:
        last = self._preconditioner
        if last is not None and 1 / _REUSE_FACTOR < curvature / last.curvature < _REUSE_FACTOR:
            return last
        # The root's columns are the landmarks' features.
        leading, rest = np.split(self._root.upper, [self._n_leading])
        if self._covariance is None:
            self._covariance = (leading @ leading.T / len(self.basis)).T
        hessian = self._covariance * self.dtype.type(curvature)
        # The second term outweighs the rounding of a large Hessian.
        ridge = 1 + 10 * np.finfo(self.dtype).eps * np.trace(hessian)
        hessian[np.diag_indices(len(hessian))] += ridge
        upper = linalg.cholesky(hessian, overwrite_a=True, check_finite=False)
        variances = np.einsum("ij,ij->i", rest, rest) / len(self.basis)
        diagonal = np.sqrt(1 + _DIAGONAL_CAUTION * curvature * variances, dtype=self.dtype)
        self._preconditioner = _Preconditioner(Triangle(upper), diagonal, curvature)
        return self._preconditioner


def _leading_count(basis: Basis, wanted: int | None) -> int:
    # Fourier features are all alike, so none leads.
    return len(basis) if wanted is None or basis.landmarks is None else wanted


def _design_of(rows: Rows, basis: Basis, dtype: np.dtype) -> Rows:
    return rows.through(partial(basis.design, dtype=dtype), len(basis))


def _loss_and_pull(
    loss: Loss, coefficients: np.ndarray, block: np.ndarray, *aligned: np.ndarray
) -> tuple[float, np.ndarray]:
    """A block's total loss, and its gradient in the coefficients."""
    total, slope = loss(thin_product(block, coefficients), *aligned)
    slope = slope.astype(block.dtype, copy=False)
    if block.size <= LARGE_BLOCK:
        return total, (slope.T @ block).T
    # Each row's slopes add up to zero, so the class with the most of them follows from the others.
    busiest = np.count_nonzero(slope, axis=0).argmax()
    pull = transposed_product(block, np.delete(slope, busiest, axis=1))
    return total, np.insert(pull, busiest, -pull.sum(axis=1), axis=1)


def _orthonormal(root: Triangle, block: np.ndarray) -> np.ndarray:
    return root.solve(block.T, transposed=True).T


def _square(values: np.ndarray) -> float:
    return float(np.square(values).sum(dtype=np.float64))
