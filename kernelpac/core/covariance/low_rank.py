"""A covariance of more columns than rows, held in memory that is linear in the columns."""

from dataclasses import dataclass

import numpy as np

from kernelpac.core.covariance.moments import RANK_TOLERANCE

# Up to this width a whole matrix is quick, however few the rows.
_MOST_COLUMNS_IN_FULL = 300
# Up to this ratio a whole matrix costs little more than the rows' span, and gives closer limits and angles.
_MOST_COLUMNS_A_ROW = 2


def is_wide(n_rows: int, n_columns: int) -> bool:
    """Whether a table's covariance is better held by its rows' span than as a matrix."""
    return n_columns > max(_MOST_COLUMNS_A_ROW * n_rows, _MOST_COLUMNS_IN_FULL)


@dataclass(frozen=True, eq=False)
class LowRankCovariance:
    """The covariance of the columns over ``scale`` is axes·diag(values)·axesᵀ + floor·I.

    The ``axes`` are orthonormal columns. The ``floor`` comes from shrinkage, and is otherwise 0.
    """

    scale: np.ndarray
    values: np.ndarray
    axes: np.ndarray
    floor: float

    @property
    def root(self) -> np.ndarray:
        """Rows whose Gram matrix is the covariance, but for the floor."""
        return np.asarray((self.axes * np.sqrt(self.values)).T * self.scale)

    @property
    def variances(self) -> np.ndarray:
        """The diagonal."""
        return np.asarray(np.sum(self.root**2, axis=0) + self.floor * self.scale**2)

    @property
    def rank(self) -> int:
        """The number of directions with any variance."""
        return len(self.scale) if self.floor else self.whitener().shape[1]

    def matrix(self) -> np.ndarray:
        """The whole matrix."""
        root = self.root
        matrix = root.T @ root
        np.fill_diagonal(matrix, self.variances)
        return np.asarray(matrix)

    def precision(self) -> np.ndarray:
        """The whole inverse; a generalised one without a floor."""
        return self.solve(np.eye(len(self.scale)))

    def solve(self, offsets: np.ndarray) -> np.ndarray:
        """Rows times the inverse."""
        if not self.floor:
            whitening = self.whitener()
            return np.asarray(offsets @ whitening @ whitening.T)
        scaled = offsets / self.scale
        along_axes = (scaled @ self.axes * (self.values / (self.values + self.floor))) @ self.axes.T
        return np.asarray((scaled - along_axes) / self.floor / self.scale)

    def whitener(self) -> np.ndarray:
        """As `whitener` gives for the whole matrix."""
        variances = self.variances
        units = np.sqrt(np.where(variances > 0, variances, np.inf))
        vectors, lengths, _ = np.linalg.svd((self.root / units).T, full_matrices=False)
        kept = lengths**2 > RANK_TOLERANCE * lengths[0] ** 2
        return np.asarray(vectors[:, kept] / lengths[kept] / units[:, None])
