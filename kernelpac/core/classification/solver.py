"""Minimise ‖θ‖²/2 plus a weighted sum of row losses, over θ in a basis.

L-BFGS runs under the preconditioner of Falkon (Rudi, Carratino and Rosasco, 2017), which
takes the landmarks as a sample of the rows. No matrix larger than rows × basis is formed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
from scipy import linalg, optimize

from kernelpac.blocks import Rows, stage
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.core.classification.tangents import Tangents
from kernelpac.core.kernels.bases import Basis, gram_of
from kernelpac.core.thin_algebra import Triangle, thin_product, transposed_product

# (scores, *aligned) → (total loss, its gradient in the scores)
Loss = Callable[..., tuple[float, np.ndarray]]

# Small problems gain nothing from float32.
_FLOAT32_FROM = 1000
# Added to the diagonal of the landmarks' kernel matrix, so that rounding cannot break its factorisation.
_JITTER = {np.dtype(np.float32): 1e-3, np.dtype(np.float64): 1e-6}
# A preconditioner is reused within this factor of its curvature: a few more steps cost less than a new one.
_REUSE_FACTOR = 3


@dataclass(frozen=True)
class Solution:
    """Coefficients, with what is known of their distance from the optimum."""

    coefficients: np.ndarray
    squared_norm: float
    objective: float
    # For a convex loss, no θ has a smaller objective than this.
    dual: float
    n_iter: int

    @property
    def gap(self) -> float:
        """The duality gap, relative to the objective."""
        return max(0.0, 1 - self.dual / self.objective) if self.objective > 0 else 0.0


class Solver:
    """The factorisations for one basis, kept across related problems. A ``rough`` one takes float32."""

    def __init__(self, basis: Basis, *, rough: bool = False) -> None:
        self.basis = basis
        in_float32 = rough or len(basis) >= _FLOAT32_FROM
        self.dtype: np.dtype[np.floating] = np.dtype(np.float32 if in_float32 else np.float64)
        # With w = root @ coefficients, ‖θ‖ = ‖w‖ up to the jitter.
        self._root = Triangle(basis.factor(_JITTER[self.dtype], self.dtype))
        # An estimate of E[z zᵀ] for the orthonormal features z; only its upper triangle is read.
        self._covariance: np.ndarray | None = None
        # The last preconditioner, and the curvature that it was made for.
        self._preconditioner: Triangle | None = None
        self._preconditioned_curvature = 0.0

    @classmethod
    def measured(cls, basis: Basis, rows: Rows) -> "Solver":
        """A solver for mixed landmarks, which lie closer together than rows and so stand for them poorly."""
        solver = cls(basis)
        solver.condition_on(rows, rows_per_vector=2)
        return solver

    def design(self, rows: Rows) -> Rows:
        """The rows' inner products with the basis, kept in memory if they fit."""
        if self._covariance is None:
            if self.basis.landmarks is None:
                # Fourier features have no landmarks to stand for the rows.
                self.condition_on(rows, rows_per_vector=2)
            else:
                lauum = linalg.get_lapack_funcs("lauum", (self._root.upper,))
                self._covariance = lauum(self._root.upper)[0] / len(self.basis)
        return self._lazy_design(rows).cached(len(self.basis) * self.dtype.itemsize)

    def overwritten(self, design: Rows, kept: np.ndarray, added: Rows) -> Rows | None:
        """The ``kept`` rows of a design, by rising position, and then those of ``added``, in its memory.

        None if it is not in this process's memory. It must have room for them.
        """
        values = design.source
        if design.steps or not isinstance(values, np.ndarray):
            return None
        step = design.block_rows()
        filled = 0
        # Rows only move towards the start, so none is overwritten before it is read.
        moved = (values[kept[start : start + step]] for start in range(0, len(kept), step))
        for block in chain(moved, self._lazy_design(added).each(np.asarray)):
            values[filled : filled + len(block)] = block
            filled += len(block)
        return Rows(values[:filled], design.working_memory)

    def condition_on(self, rows: Rows, rows_per_vector: int) -> None:
        """Build the preconditioner from evenly spaced rows: dearer than from landmarks, and closer."""
        spacing = max(1, len(rows) // (rows_per_vector * len(self.basis)))
        sample = rows[np.arange(0, len(rows), spacing)]
        features = self._lazy_design(sample)
        if self.basis.landmarks is not None:
            features = features.through(partial(_orthonormal, self._root))
        # Free the old matrices before the new one is summed.
        self._covariance = None
        self._preconditioner = None
        (total,) = features.sum(gram_of, block_rows=len(self.basis))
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
    ) -> Solution:
        """Descend from ``start`` until the relative duality gap is at most ``tol``.

        ``curvature`` is a guess at the loss's second derivative summed over the rows; it
        affects speed alone. Only a convex loss may give ``most_curvature``, the most it is near ``start``:
        it sets the first step, and earlier steps then help to bound the gap.
        """
        preconditioner = self._preconditioner_for(curvature)
        best = Solution(start, squared_norm=0.0, objective=np.inf, dual=0.0, n_iter=0)
        tangents = None if most_curvature is None else Tangents(start.size, self.dtype)
        origin = self._root.upper @ start.astype(self.dtype)
        step_scale = 1.0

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
            if best.gap <= tol:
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

    def _lazy_design(self, rows: Rows) -> Rows:
        return rows.through(partial(self.basis.design, dtype=self.dtype), len(self.basis))

    def _preconditioner_for(self, curvature: float) -> Triangle:
        """Upper triangular R with RᵀR near the Hessian."""
        if self._preconditioner is not None:
            change = curvature / self._preconditioned_curvature
            if 1 / _REUSE_FACTOR < change < _REUSE_FACTOR:
                return self._preconditioner
        assert self._covariance is not None, "design() comes first"
        hessian = self._covariance * self.dtype.type(curvature)
        # The second term outweighs the rounding of a large Hessian.
        ridge = 1 + 10 * np.finfo(self.dtype).eps * np.trace(hessian)
        hessian[np.diag_indices(len(hessian))] += ridge
        self._preconditioner = Triangle(linalg.cholesky(hessian, overwrite_a=True, check_finite=False))
        self._preconditioned_curvature = curvature
        return self._preconditioner


def _loss_and_pull(
    loss: Loss, coefficients: np.ndarray, block: np.ndarray, *aligned: np.ndarray
) -> tuple[float, np.ndarray]:
    """A block's total loss, and its gradient in the coefficients."""
    total, slope = loss(thin_product(block, coefficients), *aligned)
    return total, transposed_product(block, slope.astype(block.dtype, copy=False))


def _orthonormal(root: Triangle, block: np.ndarray) -> np.ndarray:
    return root.solve(block.T, transposed=True).T


def _square(values: np.ndarray) -> float:
    return float(np.square(values).sum(dtype=np.float64))
