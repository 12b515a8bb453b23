"""The sums through which an additive model's sampler sees the rows."""

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.blocks.rows import MEBIBYTE


class Moments:
    """Φᵀy, yᵀy and ΦᵀΦ for a centred design Φ whose columns come in blocks, one for each variable.

    Functions within a block must be orthogonal. If ΦᵀΦ is too large for the working memory,
    a block's rows of it are computed when the variable enters a model.
    """

    def __init__(self, design: Rows, y: np.ndarray, widths: np.ndarray) -> None:
        self.n, self.energy = len(y), float(y @ y)
        self.widths, self.starts = widths, np.cumsum(widths) - widths
        size, room = int(widths.sum()), design.working_memory * MEBIBYTE / 4
        self._gram: np.ndarray | None = None
        if 8 * size**2 <= room:
            self._gram, self.pull = design.sum(lambda b, t: (b.T @ b, t @ b), y, label="Summing rows")
            self.diagonal = np.diag(self._gram)
        else:
            self._design = design.cached(2 * 8 * size)
            self.diagonal, self.pull = self._design.sum(lambda b, t: ((b * b).sum(axis=0), t @ b), y)
        self._kept: dict[int, np.ndarray] = {}
        self._spare = int(room / (8 * size * widths.max()))

    def cross(self, variable: int) -> np.ndarray:
        """One variable's rows of ΦᵀΦ."""
        own = slice(self.starts[variable], self.starts[variable] + self.widths[variable])
        if self._gram is not None:
            return self._gram[own]
        if variable not in self._kept:
            self._kept[variable] = self._design.sum(lambda block: (block[:, own].T @ block,))[0]
        return self._kept[variable]

    def model(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The functions in the model that takes ``sizes[j]`` from each block, and their rows of ΦᵀΦ."""
        active = np.flatnonzero(sizes).tolist()
        # The model's own rows always stay, or every step would be a pass over the data.
        if len(self._kept) > len(active) + self._spare + 1:
            self._kept = {j: rows for j, rows in self._kept.items() if sizes[j]}
        if not active:
            return np.arange(0), np.empty((0, len(self.pull)))
        functions = np.concatenate([self.starts[j] + np.arange(sizes[j]) for j in active])
        return functions, np.concatenate([self.cross(j)[: sizes[j]] for j in active])
