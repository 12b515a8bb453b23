"""The sums through which an additive model's sampler sees the rows."""

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.blocks.rows import MEBIBYTE

# The sums may take this share of the working memory. Blocks of rows need the remainder.
_MEMORY_SHARE = 1 / 4
_FLOAT_BYTES = 8


class Moments:
    """Φᵀy (``projections``), yᵀy (``y_squared``) and ΦᵀΦ, for a centred design Φ.

    Its columns, the functions, come in blocks: one for each variable.
    Functions within a block must be orthogonal. If ΦᵀΦ is too large for the working memory,
    a block's rows of it are computed when the variable enters a model.
    """

    def __init__(self, design: Rows, y: np.ndarray, widths: np.ndarray) -> None:
        self.n = len(y)
        self.y_squared = float(y @ y)
        self.widths = widths
        self.starts = np.cumsum(widths) - widths
        n_functions = int(widths.sum())
        self._variable_of_function = np.repeat(np.arange(len(widths)), widths)
        self._place_in_block = np.arange(n_functions) - self.starts[self._variable_of_function]
        free_bytes = design.working_memory * MEBIBYTE * _MEMORY_SHARE
        self._gram: np.ndarray | None = None
        if _FLOAT_BYTES * n_functions**2 <= free_bytes:
            self._gram, self.projections = design.sum(_gram_and_projections, y, label="Summing rows")
            self.diagonal = np.diag(self._gram)
        else:
            self._design = design.cached(2 * _FLOAT_BYTES * n_functions)
            self.diagonal, self.projections = self._design.sum(_diagonal_and_projections, y)
        self._cached_rows: dict[int, np.ndarray] = {}
        # How many variables outside the model may keep their rows in the cache.
        self._spare_slots = int(free_bytes / (_FLOAT_BYTES * n_functions * widths.max()))

    def cross(self, variable: int) -> np.ndarray:
        """One variable's rows of ΦᵀΦ."""
        own = slice(self.starts[variable], self.starts[variable] + self.widths[variable])
        if self._gram is not None:
            return self._gram[own]
        if variable not in self._cached_rows:
            (self._cached_rows[variable],) = self._design.sum(lambda block: (block[:, own].T @ block,))
        return self._cached_rows[variable]

    def model(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The functions in the model that takes ``sizes[j]`` from each block, and their rows of ΦᵀΦ."""
        (functions,) = (self._place_in_block < sizes[self._variable_of_function]).nonzero()
        if self._gram is not None:
            return functions, self._gram[functions]
        active = np.flatnonzero(sizes).tolist()
        # The model's own rows always stay, or every step would be a pass over the data.
        if len(self._cached_rows) > len(active) + self._spare_slots + 1:
            self._cached_rows = {j: rows for j, rows in self._cached_rows.items() if sizes[j]}
        if not active:
            return functions, np.empty((0, len(self.projections)))
        return functions, np.concatenate([self.cross(j)[: sizes[j]] for j in active])


def _gram_and_projections(block: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return block.T @ block, y @ block


def _diagonal_and_projections(block: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (block * block).sum(axis=0), y @ block
