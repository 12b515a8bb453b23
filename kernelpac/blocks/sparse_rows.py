"""A sparse matrix that reads as an array, so that only the rows in use are ever dense."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class DenseOnDemand:
    """A source for `Rows`. Its blocks are exactly those of the dense array, and so is every result."""

    matrix: sparse.csr_array | sparse.csr_matrix
    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        n_rows, n_columns = self.matrix.shape
        return n_rows, n_columns

    @property
    def dtype(self) -> np.dtype:
        """The type of the values."""
        return np.dtype(self.matrix.dtype)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return np.asarray(self.matrix[rows].toarray())
