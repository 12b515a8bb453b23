"""Products and triangular solves with few columns, for which BLAS would spend most of its time repacking."""

from functools import cached_property

import numpy as np
from scipy import linalg, sparse

# Above this many entries, a block is worth the cost of `transposed_product`.
LARGE_BLOCK = 2**18
# Up to this many entries a block stays in the cache, and repacking it costs little.
_SMALL_BLOCK = 2**16
# BLAS multiplies so few rows at a time without repacking them.
_THIN_ROWS = 12
# With more columns than this, the repacking pays for itself.
_THIN_COLUMNS = 16
# Up to this many columns, it is quicker to take each as a vector, against rows that are still in the cache.
_VECTOR_COLUMNS = 6
# So many rows stay there, and leave few partial sums to add.
_SUMMED_ROWS = 48
# A sparse product is the quicker up to about this many weights in a row.
_SPARSE_PER_ROW = 2.8
# A triangle is solved in strips of this many rows, a whole number of thin products.
_STRIP = 16 * _THIN_ROWS
# Below this order, one call to BLAS is quicker than the loop over strips.
_LARGE_TRIANGLE = 1500


def thin_product(block: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """block @ coefficients, a few rows at a time: BLAS then reads the block in place."""
    n_columns = coefficients.shape[1]
    if block.size <= _SMALL_BLOCK or n_columns > _THIN_COLUMNS:
        return np.asarray(block @ coefficients)
    n_stacked = len(block) - len(block) % _THIN_ROWS
    stack = block[:n_stacked].reshape(-1, _THIN_ROWS, block.shape[1])
    if n_columns <= _VECTOR_COLUMNS:
        vectors = np.ascontiguousarray(coefficients.T)[:, :, None]
        stacked = (stack[:, None] @ vectors)[..., 0].transpose(0, 2, 1)
    else:
        stacked = stack @ np.ascontiguousarray(coefficients)
    return np.vstack([stacked.reshape(n_stacked, n_columns), block[n_stacked:] @ coefficients])


def transposed_product(block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """block.T @ weights, for weights that may be mostly zero."""
    n_columns = weights.shape[1]
    if n_columns <= _VECTOR_COLUMNS:
        n_stacked = len(block) - len(block) % _SUMMED_ROWS
        stack = block[:n_stacked].reshape(-1, 1, _SUMMED_ROWS, block.shape[1])
        vectors = weights[:n_stacked].reshape(-1, _SUMMED_ROWS, 1, n_columns).transpose(0, 3, 2, 1).copy()
        stacked = (vectors @ stack).sum(axis=0)[:, 0]
        return np.asarray(stacked + weights[n_stacked:].T @ block[n_stacked:]).T
    if np.count_nonzero(weights) > (_SPARSE_PER_ROW + n_columns / 50) * len(block):
        return np.asarray(weights.T @ block).T
    at_rows, at_columns = np.nonzero(weights)
    starts = np.searchsorted(at_rows, np.arange(len(block) + 1))
    transposed = sparse.csc_array((weights[at_rows, at_columns], at_columns, starts), weights.T.shape)
    return np.asarray(transposed @ block).T


class Triangle:
    """An upper triangular matrix in Fortran order, to solve with many times."""

    def __init__(self, upper: np.ndarray) -> None:
        self.upper = upper

    @cached_property
    def _strips(self) -> list[np.ndarray]:
        """Each strip's rows to the right of its diagonal block, in C order."""
        starts = range(0, len(self.upper), _STRIP)
        return [
            np.ascontiguousarray(self.upper[start : start + _STRIP, start + _STRIP :]) for start in starts
        ]

    def solve(self, right: np.ndarray, transposed: bool = False) -> np.ndarray:
        """x such that U x = right, or Uᵀ x = right."""
        trsm = linalg.get_blas_funcs("trsm", (self.upper,))
        if len(right) < _LARGE_TRIANGLE or right.shape[1] > _THIN_COLUMNS:
            return np.asarray(trsm(1.0, self.upper, right, trans_a=transposed))
        # Substitute a strip at a time, so that nearly all the work is thin products.
        x = np.array(right, self.upper.dtype, order="C")
        starts = range(0, len(x), _STRIP)
        for start in starts if transposed else reversed(starts):
            strip = slice(start, start + _STRIP)
            known = slice(0, start) if transposed else slice(start + _STRIP, None)
            beside = self.upper.T[strip, known] if transposed else self._strips[start // _STRIP]
            unsolved = x[strip] - thin_product(beside, x[known])
            x[strip] = trsm(1.0, self.upper[strip, strip], unsolved, trans_a=transposed)
        return x
