"""A lazy view of rows, read one block at a time."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, groupby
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
# The share of working memory that a cache may take. Passes that run meanwhile need the rest.
_CACHE_SHARE = 0.7
# Scheduling a task costs about as much as running a block, so long passes put several blocks in each.
_MOST_BLOCKS_IN_TASK, _FEWEST_TASKS = 32, 32

_Combine = Callable[[Iterable[Any]], Any]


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
        if not self._fits(row_bytes):
            return self._with_source_on_workers() if self._on_dask else self
        if not self._on_dask:
            return Rows(self.collect(label), self.working_memory)
        example, size = self[np.arange(1)].collect(), self.block_rows()
        chunk = self._task_rows(size)
        lengths = [min(chunk, len(self) - start) for start in range(0, len(self), chunk)]
        new_size = Rows(example, self.working_memory).block_rows()
        tasks = self._tasks(np.asarray, (), size, _concatenation)
        return Rows(on_dask.results_as_array(tasks, lengths, example, new_size), self.working_memory)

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
            tasks = self._tasks(function, aligned, size, _total)
            return deque(track(on_dask.running_totals(tasks, _add), label, len(tasks)), maxlen=1)[0]
        # Adding task by task, as a cluster does, gives the same rounding.
        in_task = self._task_rows(size) // size
        blocks = enumerate(self.each(function, *aligned, block_rows=size, label=label))
        runs = groupby(blocks, lambda numbered: numbered[0] // in_task)
        return _total(_total(terms for _, terms in run) for _, run in runs)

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
            results = on_dask.results(self._tasks(function, aligned, size, list))
            yield from track(chain.from_iterable(results), label, len(starts))
            return

        def job(start: int) -> Any:
            block = self._fetch(start, start + size)
            return _run_block(function, self.steps, block, *(a[start : start + size] for a in aligned))

        side_by_side = int(self.working_memory * MEBIBYTE / (_TEMPORARIES / 2 * self._block_bytes()))
        yield from track(map_in_threads(job, starts, side_by_side), label, len(starts))

    def block_rows(self) -> int:
        """Rows in a block: always even, so that no pair of neighbours is cut."""
        return 2 * max(1, int(self._block_bytes() / (16 * max(self.width, self._columns))))

    def square_block_rows(self) -> int:
        """Rows in a block whose function forms a float64 matrix of all its pairs."""
        return max(2, int(np.sqrt(self._block_bytes() / 8)))

    def _block_bytes(self) -> float:
        return min(_LARGEST_BLOCK_BYTES, self.working_memory * MEBIBYTE / _TEMPORARIES)

    def _fits(self, row_bytes: int) -> bool:
        return len(self) * row_bytes <= _CACHE_SHARE * self.working_memory * MEBIBYTE

    def _with_source_on_workers(self) -> Rows:
        """Keep the rows before any step on the workers, if they fit, to spare each pass a shuffle."""
        if not self._fits(self._columns * self.source.dtype.itemsize):
            return self
        chunks = on_dask.in_chunks(self.source, self.index, self._task_rows(self.block_rows()))
        return replace(self, source=on_dask.persisted_array(chunks), index=None)

    def _task_rows(self, size: int) -> int:
        """Rows in a task of whole blocks. Before any step they take no more memory than a block may."""
        # A caller that sets its own size has slow blocks (images) or large results: one block to a task.
        if size != self.block_rows():
            return size
        fitting = int(self._block_bytes() / (16 * size * max(1, self._columns)))
        return size * max(1, min(_MOST_BLOCKS_IN_TASK, fitting, len(self) // (size * _FEWEST_TASKS)))

    @property
    def _columns(self) -> int:
        return int(math.prod(getattr(self.source, "shape", (0, 1))[1:]))

    @property
    def _on_dask(self) -> bool:
        return on_dask.is_dask_array(self.source) and len(self) > 0

    def _tasks(
        self, function: Callable[..., Any], aligned: tuple[np.ndarray, ...], size: int, combine: _Combine
    ) -> list[Any]:
        chunks = on_dask.in_chunks(self.source, self.index, self._task_rows(size))
        job = partial(_run_chunk, partial(_run_block, function, self.steps), size, combine)
        return on_dask.chunk_tasks(chunks, job, aligned)

    def _fetch(self, start: int, stop: int) -> Any:
        where = slice(start, stop) if self.index is None else self.index[start:stop]
        return getattr(self.source, "iloc", self.source)[where]


def _add(total: tuple[Any, ...], terms: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(total, terms, strict=True)) if total else terms


def _total(terms: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    return reduce(_add, terms, ())


def _concatenation(blocks: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate(list(blocks))


def _run_chunk(job: Callable[..., Any], size: int, combine: _Combine, *arrays: np.ndarray) -> Any:
    """Combine the results of ``job`` on each block of a task's rows and of the arrays aligned with them."""
    starts = range(0, len(arrays[0]), size)
    return combine(job(*(values[start : start + size] for values in arrays)) for start in starts)


def _run_block(
    function: Callable[..., Any], steps: tuple[Callable[[Any], Any], ...], block: Any, *aligned: np.ndarray
) -> Any:
    """Take one block through the steps and then through ``function``."""
    for step in steps:
        block = step(block)
    return function(block, *aligned)
