"""Products and triangular solves with few columns, for which BLAS would spend most of its time repacking."""

from functools import cached_property

import numpy as np
from scipy import linalg

LARGE_BLOCK = 2**18
_SMALL_BLOCK = 2**16
_THIN_ROWS, _THIN_COLUMNS = 12, 16
_STRIP, _LARGE_TRIANGLE = 16 * _THIN_ROWS, 1500


def thin_product(block: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """block @ coefficients, a few rows at a time: BLAS then reads the block in place."""
    whole = len(block) - len(block) % _THIN_ROWS
    if block.size <= _SMALL_BLOCK or coefficients.shape[1] > _THIN_COLUMNS:
        return np.asarray(block @ coefficients)
    stacked = block[:whole].reshape(-1, _THIN_ROWS, block.shape[1]) @ np.ascontiguousarray(coefficients)
    return np.vstack([stacked.reshape(whole, coefficients.shape[1]), block[whole:] @ coefficients])


class Triangle:
    """An upper triangular matrix in Fortran order, to solve with many times."""

    def __init__(self, upper: np.ndarray) -> None:
        self.upper = upper

    @cached_property
    def _strips(self) -> list[np.ndarray]:
        """Each strip's rows to the right of its diagonal block, in C order."""
        starts = range(0, len(self.upper), _STRIP)
        return [np.ascontiguousarray(self.upper[at : at + _STRIP, at + _STRIP :]) for at in starts]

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
            rest = x[strip] - thin_product(beside, x[known])
            x[strip] = trsm(1.0, self.upper[strip, strip], rest, trans_a=transposed)
        return x
