"""The package's one thread pool: blocks or files run side by side, each on one BLAS thread.

Much of a block's time goes to exponentials and other single-threaded NumPy work, which
BLAS threads cannot share. NumPy and SciPy also ship a BLAS each, and their two pools
slow each other down when calls alternate, as they do in a solver.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

from kernelpac.blocks.progress import progress_to
from kernelpac.blocks.warning_filters import expect_races

Item = TypeVar("Item")
T = TypeVar("T")

_BLAS_VARIABLES = (
    "OMP_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
)


class _Limit:
    """BLAS limits are process-wide, so overlapping users share one, and the last restores it."""

    def __init__(self) -> None:
        pools = ThreadpoolController()
        self.blas = pools.select(user_api="blas")
        self.openmp = pools.select(user_api="openmp")
        self.lock = threading.Lock()
        self.n_users = 0
        # What BLAS was allowed before the first of them came, and how to allow it that again.
        self.threads_before = 1
        self.restore: Callable[[], None] = lambda: None

    def blas_threads(self) -> int:
        """What BLAS may use now. Apple's Accelerate shows no pool, so there the environment is asked."""
        counts = [pool.num_threads for pool in self.blas.lib_controllers]
        return min(counts) if counts else _usable_cores(*_BLAS_VARIABLES)


_first_use = threading.Lock()
_made_limit = cache(_Limit)
_in_worker = threading.local()


def _limit() -> _Limit:
    # `cache` alone lets two threads make one each, and the second would restore the first's limit of 1.
    with _first_use:
        return _made_limit()


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number that the user allows it."""
    limit = _limit()
    with limit.lock:
        if not limit.n_users:
            limit.threads_before = limit.blas_threads()
            limit.restore = limit.blas.limit(limits=1).restore_original_limits
        limit.n_users += 1
    try:
        yield limit.threads_before
    finally:
        with limit.lock:
            limit.n_users -= 1
            if not limit.n_users:
                limit.restore()


@contextmanager
def single_threaded_openmp() -> Iterator[None]:
    """For short loops of scikit-learn, whose threads wait for each other very long on a busy machine."""
    # Unlike BLAS, OpenMP keeps a limit for each calling thread.
    with _limit().openmp.limit(limits=1):
        yield


def allowed_threads() -> int:
    """Threads for work outside BLAS: the least of the cores, OMP_NUM_THREADS and threadpoolctl's limits."""
    limit = _limit()
    counts = [_usable_cores("OMP_NUM_THREADS"), *(pool.num_threads for pool in limit.openmp.lib_controllers)]
    with limit.lock:
        # While this package holds BLAS to one thread, the user's own limit is the one that it put aside.
        counts.append(limit.threads_before if limit.n_users else limit.blas_threads())
    return min(counts)


def _usable_cores(*variables: str) -> int:
    """The cores that this process may run on, or fewer if one of these environment variables says so."""
    counts = [len(os.sched_getaffinity(0))] if hasattr(os, "sched_getaffinity") else [os.cpu_count() or 1]
    for name in variables:
        # OpenMP takes a list, with a number for each level of nesting.
        outermost = os.environ.get(name, "").partition(",")[0].strip()
        if outermost.isdecimal() and int(outermost) > 0:
            counts.append(int(outermost))
    return min(counts)


def _mark_as_worker() -> None:
    _in_worker.flag = True


def map_in_threads(job: Callable[[Item], T], items: Sequence[Item], most: int, ahead: int = 0) -> Iterator[T]:
    """Yield ``job(item)`` in order, running at most ``most`` at a time. ``ahead`` more results may wait."""
    # A worker starts no threads of its own, since the others keep the cores busy.
    if min(len(items), most) < 2 or getattr(_in_worker, "flag", False):
        yield from map(job, items)
        return
    with single_threaded_blas() as threads:
        workers = min(threads, most)
        expect_races()
        pool = ThreadPoolExecutor(workers, initializer=_mark_as_worker)
        pending: deque[Future[T]] = deque()
        try:
            for item in items:
                # The copy takes a worker's notices to its call. Progress is the caller's to report.
                with progress_to(None):
                    pending.append(pool.submit(copy_context().run, job, item))
                if len(pending) > workers + ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            # Ctrl-C must not wait for the queue.
            pool.shutdown(cancel_futures=True)
