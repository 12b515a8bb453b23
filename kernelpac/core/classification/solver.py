"""Minimise ‖θ‖²/2 plus a weighted sum of row losses, over θ in a basis.

L-BFGS runs under the preconditioner of Falkon (Rudi, Carratino and Rosasco, 2017), which
takes the landmarks as a sample of the rows. No matrix larger than rows × basis is formed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from scipy import linalg, optimize, sparse

from kernelpac.blocks import Rows, stage
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.core.classification.tangents import Tangents
from kernelpac.core.classification.thin_algebra import LARGE_BLOCK, Triangle, thin_product
from kernelpac.core.kernels.bases import Basis, gram_of

# (scores, *aligned) → (total loss, its gradient in the scores)
Loss = Callable[..., tuple[float, np.ndarray]]

# Small problems gain nothing from float32.
_FLOAT32_FROM = 1000
_JITTER = {np.dtype(np.float32): 1e-3, np.dtype(np.float64): 1e-6}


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
        single = rough or len(basis) >= _FLOAT32_FROM
        self.dtype: np.dtype[Any] = np.dtype(np.float32 if single else np.float64)
        # With w = root @ coefficients, ‖θ‖ = ‖w‖ up to the jitter.
        self._root = Triangle(basis.factor(_JITTER[self.dtype], self.dtype))
        # An estimate of E[z zᵀ] for the orthonormal features z; only its upper triangle is read.
        self._covariance: np.ndarray | None = None
        self._conditioner: tuple[float, Triangle] | None = None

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
        if design.steps or not isinstance(values := design.source, np.ndarray):
            return None
        step, filled = design.block_rows(), 0
        # Rows only move towards the start, so none is overwritten before it is read.
        moved = (values[kept[at : at + step]] for at in range(0, len(kept), step))
        for block in chain(moved, self._lazy_design(added).each(np.asarray)):
            values[filled : filled + len(block)] = block
            filled += len(block)
        return Rows(values[:filled], design.working_memory)

    def condition_on(self, rows: Rows, rows_per_vector: int) -> None:
        """Build the preconditioner from evenly spaced rows: dearer than from landmarks, and closer."""
        sample = rows[np.arange(0, len(rows), max(1, len(rows) // (rows_per_vector * len(self.basis))))]
        features = self._lazy_design(sample)
        if self.basis.landmarks is not None:
            features = features.through(partial(_orthonormal, self._root))
        # Free the old matrices before the new one is summed.
        self._covariance = self._conditioner = None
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
        outer = self._conditioning(curvature)
        best = Solution(start, 0.0, np.inf, 0.0, 0)
        tangents = None if most_curvature is None else Tangents(start.size, self.dtype)
        origin, unit = self._root.upper @ start.astype(self.dtype), 1.0

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal best, unit
            w = origin + outer.solve(unit * flat.reshape(start.shape))
            coefficients = self._root.solve(w)
            total, pull = design.sum(partial(_loss_and_pull, loss, coefficients), *aligned)
            slope = self._root.solve(pull, transposed=True)
            value, gradient = total + _square(w) / 2, slope + w
            # The objective is 1-strongly convex in w, so half the squared gradient is a duality gap.
            dual = max(best.dual, value - _square(gradient) / 2)
            if tangents is not None:
                dual = max(dual, tangents.limit_with(w, total, slope))
            kept = (coefficients, _square(w), value)
            if value >= best.objective:
                kept = (best.coefficients, best.squared_norm, best.objective)
            best = Solution(*kept, dual, best.n_iter + 1)
            if label:
                stage(label, best.n_iter)
            gradient = outer.solve(gradient, transposed=True).astype(np.float64).ravel()
            if most_curvature is not None and best.n_iter == 1:
                # L-BFGS-B first tries a step of length 1, and would spend passes on finding the scale.
                # This one is cautious: a hinge lets an overshoot pass, and that takes many steps to undo.
                unit = curvature / most_curvature * float(np.linalg.norm(gradient))
            return value, unit * gradient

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

    def _conditioning(self, curvature: float) -> Triangle:
        """Upper triangular R with RᵀR near the Hessian. One within a factor of three is reused."""
        if self._conditioner is None or not 1 / 3 < curvature / self._conditioner[0] < 3:
            assert self._covariance is not None, "design() comes first"
            hessian = self._covariance * self.dtype.type(curvature)
            # The second term outweighs the rounding of a large Hessian.
            ridge = 1 + 10 * np.finfo(self.dtype).eps * np.trace(hessian)
            hessian[np.diag_indices(len(hessian))] += ridge
            self._conditioner = (
                curvature,
                Triangle(linalg.cholesky(hessian, overwrite_a=True, check_finite=False)),
            )
        return self._conditioner[1]


def _loss_and_pull(loss: Loss, coefficients: np.ndarray, block: np.ndarray, *aligned: Any) -> tuple[Any, ...]:
    total, slope = loss(thin_product(block, coefficients), *aligned)
    slope = slope.astype(block.dtype, copy=False).T
    # Near the optimum a row violates few margins, and a sparse product skips the others.
    if block.size > LARGE_BLOCK and np.count_nonzero(slope) < (2 + len(slope) / 50) * len(block):
        slope = sparse.csc_array(slope)
    return total, (slope @ block).T


def _orthonormal(root: Triangle, block: np.ndarray) -> np.ndarray:
    return root.solve(block.T, transposed=True).T


def _square(values: np.ndarray) -> float:
    return float(np.square(values).sum(dtype=np.float64))
