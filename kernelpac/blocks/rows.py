"""A lazy view of rows, read one block at a time."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, groupby
from typing import TypeAlias

import numpy as np

from kernelpac.aliases import RowsLike
from kernelpac.blocks import on_dask
from kernelpac.blocks.on_dask import BlockResult, Task, Terms
from kernelpac.blocks.progress import track
from kernelpac.blocks.threads import map_in_threads

MEBIBYTE = 2**20
# In MiB. It is scikit-learn's default too.
DEFAULT_WORKING_MEMORY = 1024
# Larger blocks only fall out of the processor's cache.
_LARGEST_BLOCK_BYTES = 32 * MEBIBYTE
# A block's function holds a few temporaries as large as its result.
_TEMPORARIES = 8
# The share of working memory that a cache may take. Passes that run meanwhile need the rest.
_CACHE_SHARE = 0.7
# Scheduling a task costs about as much as running a block, so long passes put several blocks in each.
_MAX_BLOCKS_PER_TASK = 32
# But a cluster needs enough tasks to keep its workers busy.
_MIN_TASKS = 32
_FLOAT64_BYTES = 8

# A function of a block of rows that treats each row by itself.
Step: TypeAlias = Callable[[RowsLike], RowsLike]
# Makes one result of those of a task's blocks.
_Combine: TypeAlias = Callable[[Iterable[BlockResult]], BlockResult]


@dataclass(frozen=True)
class Rows:
    """Some rows of an array, a memory map, a Dask array or a DataFrame, seen through row-wise functions.

    Nothing is read until a pass runs. Blocks depend on the number of rows and on
    ``working_memory`` (MiB) alone, so every kind of source gives the same sums.
    """

    source: RowsLike
    working_memory: float = DEFAULT_WORKING_MEMORY
    index: np.ndarray | None = None
    steps: tuple[Step, ...] = ()
    # The most numbers that one row becomes on its way through `steps`.
    width: int = 1

    def __len__(self) -> int:
        if self.index is not None:
            return len(self.index)
        return int(self.source.shape[0]) if hasattr(self.source, "shape") else len(self.source)

    def __getitem__(self, positions: np.ndarray) -> Rows:
        """The rows at these integer positions, in this order."""
        return replace(self, index=positions if self.index is None else self.index[positions])

    def through(self, step: Step, width: int = 1) -> Rows:
        """The same rows after a row-wise function that needs ``width`` numbers a row."""
        return replace(self, steps=(*self.steps, step), width=max(self.width, width))

    def sample(self, size: int, rng: np.random.Generator) -> Rows:
        """At most ``size`` of the rows, drawn without replacement."""
        if len(self) <= size:
            return self
        return self[np.sort(rng.choice(len(self), size, replace=False))]

    def raw(self) -> RowsLike:
        """All the rows before any step, in the source's own type. For small views only."""
        return replace(self, steps=()).collect() if self._on_dask else self._fetch(0, len(self))

    def collect(self, label: str | None = None) -> np.ndarray:
        """All the rows as one array. For small views, or few numbers a row."""
        result = None
        start = 0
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
        example = self[np.arange(1)].collect()
        size = self.block_rows()
        task_rows = self._task_rows(size)
        lengths = [min(task_rows, len(self) - start) for start in range(0, len(self), task_rows)]
        cached_size = Rows(example, self.working_memory).block_rows()
        tasks = self._tasks(np.asarray, (), size, _concatenation)
        return Rows(on_dask.results_as_array(tasks, lengths, example, cached_size), self.working_memory)

    def local_room(self, row_bytes: int) -> int:
        """How many of the rows this process may keep at that size: none if they are on Dask."""
        return 0 if self._on_dask else min(len(self), self._n_cacheable(row_bytes))

    def sum(
        self,
        function: Callable[..., Terms],
        *aligned: np.ndarray,
        block_rows: int | None = None,
        label: str | None = None,
    ) -> Terms:
        """Add up, term by term, the tuples ``function(block, *aligned_blocks)``."""
        size = block_rows or self.block_rows()
        if self._on_dask:
            tasks = self._tasks(function, aligned, size, _total)
            totals = track(on_dask.running_totals(tasks, _add), label, len(tasks))
            return deque(totals, maxlen=1).pop()
        # Adding task by task, as a cluster does, gives the same rounding.
        blocks_per_task = self._task_rows(size) // size
        numbered_terms = enumerate(self.each(function, *aligned, block_rows=size, label=label))
        by_task = groupby(numbered_terms, lambda numbered: numbered[0] // blocks_per_task)
        return _total(_total(terms for _, terms in task) for _, task in by_task)

    def each(
        self,
        function: Callable[..., BlockResult],
        *aligned: np.ndarray,
        block_rows: int | None = None,
        label: str | None = None,
    ) -> Iterator[BlockResult]:
        """Yield ``function(block, *aligned_blocks)`` for each block, in order."""
        size = block_rows or self.block_rows()
        starts = range(0, len(self), size)
        if self._on_dask:
            results = on_dask.results(self._tasks(function, aligned, size, list))
            yield from track(chain.from_iterable(results), label, len(starts))
            return

        def job(start: int) -> BlockResult:
            block = self._fetch(start, start + size)
            aligned_blocks = (values[start : start + size] for values in aligned)
            return _run_block(function, self.steps, block, *aligned_blocks)

        # Blocks do not all peak at once, so each is given room for half of its temporaries.
        max_at_once = int(self.working_memory * MEBIBYTE / (_TEMPORARIES / 2 * self._block_bytes()))
        yield from track(map_in_threads(job, starts, max_at_once), label, len(starts))

    def block_rows(self) -> int:
        """Rows in a block: always even, so that no pair of neighbours is cut."""
        pair_bytes = 2 * _FLOAT64_BYTES * max(self.width, self._columns)
        return 2 * max(1, int(self._block_bytes() / pair_bytes))

    def square_block_rows(self) -> int:
        """Rows in a block whose function forms a float64 matrix of all its pairs."""
        return max(2, int(np.sqrt(self._block_bytes() / _FLOAT64_BYTES)))

    def _block_bytes(self) -> float:
        return min(_LARGEST_BLOCK_BYTES, self.working_memory * MEBIBYTE / _TEMPORARIES)

    def _fits(self, row_bytes: int) -> bool:
        return len(self) <= self._n_cacheable(row_bytes)

    def _n_cacheable(self, row_bytes: int) -> int:
        return int(_CACHE_SHARE * self.working_memory * MEBIBYTE / max(1, row_bytes))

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
        # Room for the rows and for one copy of them.
        bytes_per_block = 2 * _FLOAT64_BYTES * size * max(1, self._columns)
        n_that_fit = int(self._block_bytes() / bytes_per_block)
        n_for_enough_tasks = len(self) // (size * _MIN_TASKS)
        return size * max(1, min(_MAX_BLOCKS_PER_TASK, n_that_fit, n_for_enough_tasks))

    @property
    def _columns(self) -> int:
        if not hasattr(self.source, "shape"):
            return 1
        return int(math.prod(self.source.shape[1:]))

    @property
    def _on_dask(self) -> bool:
        return on_dask.is_dask_array(self.source) and len(self) > 0

    def _tasks(
        self,
        function: Callable[..., BlockResult],
        aligned: tuple[np.ndarray, ...],
        size: int,
        combine: _Combine,
    ) -> list[Task]:
        chunks = on_dask.in_chunks(self.source, self.index, self._task_rows(size))
        job = partial(_run_chunk, partial(_run_block, function, self.steps), size, combine)
        return on_dask.chunk_tasks(chunks, job, aligned)

    def _fetch(self, start: int, stop: int) -> RowsLike:
        where = slice(start, stop) if self.index is None else self.index[start:stop]
        by_position = self.source.iloc if hasattr(self.source, "iloc") else self.source
        return by_position[where]


def _add(total: Terms, terms: Terms) -> Terms:
    if not total:
        return terms
    return tuple(so_far + term for so_far, term in zip(total, terms, strict=True))


def _total(terms: Iterable[Terms]) -> Terms:
    return reduce(_add, terms, ())


def _concatenation(blocks: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate(list(blocks))


def _run_chunk(
    job: Callable[..., BlockResult], size: int, combine: _Combine, *arrays: np.ndarray
) -> BlockResult:
    """Combine the results of ``job`` on each block of a task's rows and of the arrays aligned with them."""
    starts = range(0, len(arrays[0]), size)
    return combine(job(*(values[start : start + size] for values in arrays)) for start in starts)


def _run_block(
    function: Callable[..., BlockResult], steps: tuple[Step, ...], block: RowsLike, *aligned: np.ndarray
) -> BlockResult:
    """Take one block through the steps and then through ``function``."""
    for step in steps:
        block = step(block)
    return function(block, *aligned)
