"""Coordinates in the span of fewer rows than columns, in which a period's matrices are cheap.

Each of those matrices is a multiple of the identity outside the span, and no smaller within it. So one more
coordinate, in which every row is zero, stands for all the directions outside. The limits are those of the
whole matrices, only computed another way, so the span may depend on every row.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class RowSpan:
    """The ``basis`` has orthonormal columns, and then one of zeros."""

    basis: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> Self:
        """The span of these rows."""
        return cls(np.pad(np.linalg.qr(rows.T)[0], ((0, 0), (0, 1))))

    @property
    def n_omitted(self) -> int:
        """How many fewer coordinates than columns there are."""
        return int(self.basis.shape[0] - self.basis.shape[1])

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        """Rows of the span, in its coordinates."""
        return np.asarray(rows @ self.basis)

    def energy_along_signs(self, matrix: np.ndarray) -> float:
        """uᵀMu, for the whole M that ``matrix`` stands for and the signs u of its first eigenvector."""
        signs = np.sign(self.basis @ np.linalg.eigh(matrix)[1][:, -1])
        within = self.coordinates(signs)
        return float(within @ matrix @ within + matrix[-1, -1] * (signs @ signs - within @ within))
