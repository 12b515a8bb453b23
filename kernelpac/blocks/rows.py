"""A lazy view of rows, read one block at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from kernelpac.blocks import on_dask
from kernelpac.blocks.progress import track
from kernelpac.blocks.threads import map_in_threads

MEBIBYTE = 2**20
DEFAULT_WORKING_MEMORY = 1024
# Larger blocks only fall out of the processor's cache.
_LARGEST_BLOCK_BYTES = 32 * MEBIBYTE
# A block's function holds a few temporaries as large as its result.
_TEMPORARIES = 8
# The rest is left for the blocks of passes that run while a cache is held.
_CACHE_SHARE = 0.7


@dataclass(frozen=True)
class Rows:
    """Some rows of an array, a memory map, a Dask array or a DataFrame, seen through row-wise functions.

    Nothing is read until a pass runs. Blocks depend on the number of rows and on
    ``working_memory`` (MiB) alone, so every kind of source gives the same sums.
    """

    source: Any
    working_memory: float = DEFAULT_WORKING_MEMORY
    index: np.ndarray | None = None
    steps: tuple[Callable[[Any], Any], ...] = ()
    # The most numbers that one row becomes on its way through `steps`.
    width: int = 1

    def __len__(self) -> int:
        if self.index is not None:
            return len(self.index)
        return int(self.source.shape[0]) if hasattr(self.source, "shape") else len(self.source)

    def __getitem__(self, positions: np.ndarray) -> Rows:
        """The rows at these integer positions, in this order."""
        return replace(self, index=positions if self.index is None else self.index[positions])

    def through(self, step: Callable[[Any], Any], width: int = 1) -> Rows:
        """The same rows after a row-wise function that needs ``width`` numbers a row."""
        return replace(self, steps=(*self.steps, step), width=max(self.width, width))

    def sample(self, size: int, rng: np.random.Generator) -> Rows:
        """At most ``size`` of the rows, drawn without replacement."""
        if len(self) <= size:
            return self
        return self[np.sort(rng.choice(len(self), size, replace=False))]

    def raw(self) -> Any:
        """All the rows before any step, in the source's own type. For small views only."""
        return replace(self, steps=()).collect() if self._on_dask else self._fetch(0, len(self))

    def collect(self, label: str | None = None) -> np.ndarray:
        """All the rows as one array. For small views, or few numbers a row."""
        result, start = None, 0
        for block in self.each(np.asarray, label=label):
            if result is None:
                result = np.empty((len(self), *block.shape[1:]), block.dtype)
            result[start : start + len(block)] = block
            start += len(block)
        return np.empty(0) if result is None else result

    def cached(self, row_bytes: int, label: str | None = None) -> Rows:
        """The same rows, kept once computed if they fit in ``working_memory``; on Dask, by the workers."""
        if len(self) * row_bytes > _CACHE_SHARE * self.working_memory * MEBIBYTE:
            return self
        if not self._on_dask:
            return Rows(self.collect(label), self.working_memory)
        example, size = self[np.arange(1)].collect(), self.block_rows()
        lengths = [min(size, len(self) - start) for start in range(0, len(self), size)]
        new_size = Rows(example, self.working_memory).block_rows()
        kept = on_dask.kept(self._tasks(np.asarray, (), size), lengths, example, new_size)
        return Rows(kept, self.working_memory)

    def sum(
        self,
        function: Callable[..., tuple[Any, ...]],
        *aligned: np.ndarray,
        block_rows: int | None = None,
        label: str | None = None,
    ) -> tuple[Any, ...]:
        """Add up, term by term, the tuples ``function(block, *aligned_blocks)``."""
        size = block_rows or self.block_rows()
        if self._on_dask:
            totals = on_dask.running_totals(self._tasks(function, aligned, size), _add)
        else:
            totals = accumulate(self.each(function, *aligned, block_rows=size), _add)
        last = deque(track(totals, label, -(-len(self) // size)), maxlen=1)
        return last[0] if last else ()

    def each(
        self,
        function: Callable[..., Any],
        *aligned: np.ndarray,
        block_rows: int | None = None,
        label: str | None = None,
    ) -> Iterator[Any]:
        """Yield ``function(block, *aligned_blocks)`` for each block, in order."""
        size = block_rows or self.block_rows()
        starts = range(0, len(self), size)
        if self._on_dask:
            yield from track(on_dask.results(self._tasks(function, aligned, size)), label, len(starts))
            return

        def job(start: int) -> Any:
            block = self._fetch(start, start + size)
            return _run_block(function, self.steps, block, *(a[start : start + size] for a in aligned))

        side_by_side = int(self.working_memory * MEBIBYTE / (_TEMPORARIES / 2 * self._block_bytes()))
        yield from track(map_in_threads(job, starts, side_by_side), label, len(starts))

    def block_rows(self) -> int:
        """Rows in a block: always even, so that no pair of neighbours is cut."""
        columns = int(np.prod(getattr(self.source, "shape", (0, 1))[1:]))
        return 2 * max(1, int(self._block_bytes() / (16 * max(self.width, columns))))

    def square_block_rows(self) -> int:
        """Rows in a block whose function forms a float64 matrix of all its pairs."""
        return max(2, int(np.sqrt(self._block_bytes() / 8)))

    def _block_bytes(self) -> float:
        return min(_LARGEST_BLOCK_BYTES, self.working_memory * MEBIBYTE / _TEMPORARIES)

    @property
    def _on_dask(self) -> bool:
        return on_dask.is_dask_array(self.source) and len(self) > 0

    def _tasks(self, function: Callable[..., Any], aligned: tuple[np.ndarray, ...], size: int) -> list[Any]:
        blocks = on_dask.in_blocks(self.source, self.index, size)
        return on_dask.block_tasks(blocks, partial(_run_block, function, self.steps), aligned)

    def _fetch(self, start: int, stop: int) -> Any:
        where = slice(start, stop) if self.index is None else self.index[start:stop]
        return getattr(self.source, "iloc", self.source)[where]


def _add(total: tuple[Any, ...], terms: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(total, terms, strict=True)) if total else terms


def _run_block(
    function: Callable[..., Any], steps: tuple[Callable[[Any], Any], ...], block: Any, *aligned: np.ndarray
) -> Any:
    """Take one block through the steps and then through ``function``."""
    for step in steps:
        block = step(block)
    return function(block, *aligned)
