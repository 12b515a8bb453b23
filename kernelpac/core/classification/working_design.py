"""The design of a working set whose rows change from round to round."""

from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.classification.solver import Solver


class WorkingDesign:
    """Keeps as many rows' kernel values as fit in memory, for as long as those rows stay in the set."""

    def __init__(self, solver: Solver, rows: Rows, codes: np.ndarray) -> None:
        self._solver = solver
        self._rows = rows
        self._codes = codes
        room = rows.local_room(len(solver.basis) * solver.dtype.itemsize)
        # Memory is taken only as it is filled.
        self._values = np.empty((room, len(solver.basis)), solver.dtype)
        # The position of the row in each filled place.
        self._held = np.arange(0)

    def of(self, chosen: np.ndarray) -> tuple[np.ndarray, Rows]:
        """The ``chosen`` positions in some order, and their design, which is good until the next call."""
        values = self._values
        if not len(values):
            return chosen, self._solver.design(self._rows[chosen])
        kept = np.flatnonzero(np.isin(self._held, chosen))
        # Rows only move towards the start, so none is overwritten before it is read.
        for place in np.flatnonzero(kept != np.arange(len(kept))):
            values[place] = values[kept[place]]
        new = np.setdiff1d(chosen, self._held)
        # A block of one class needs fewer products for its gradient.
        new = new[np.argsort(self._codes[new], kind="stable")]
        order = np.concatenate([self._held[kept], new])
        self._held = order[: len(values)]
        design = self._solver.lazy_design(self._rows[order])
        places = np.arange(len(kept), len(self._held))
        list(design[places].each(partial(_write, values), places))
        every_place = Rows(np.arange(len(order)), self._rows.working_memory)
        return order, every_place.through(partial(_read_or_compute, values, design), design.width)


def _write(values: np.ndarray, block: np.ndarray, places: np.ndarray) -> None:
    values[places[0] : places[-1] + 1] = block


def _read_or_compute(values: np.ndarray, design: Rows, places: np.ndarray) -> np.ndarray:
    """The rows of ``design`` at consecutive ``places``. ``values`` holds its first rows."""
    if places[-1] < len(values):
        return values[places[0] : places[-1] + 1]
    (block,) = design[places].each(np.asarray, block_rows=len(places))
    return block
