import os
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from kernelpac.blocks import Rows, progress_to, stage, threads, track
from kernelpac.blocks.threads import allowed_threads, map_in_threads, single_threaded_blas

X = np.random.default_rng(0).standard_normal((1001, 5))
SMALL = 0.01


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def moments(block, weights):
    block = np.asarray(block)
    return weights @ block, block.T @ block


@pytest.mark.parametrize("memory", [1e-9, SMALL, 1024])
def test_sums_match_the_naive_ones(memory):
    weights = np.arange(len(X), dtype=float)
    for blocked, naive in zip(Rows(X, memory).sum(moments, weights), moments(X, weights), strict=True):
        assert_allclose(blocked, naive)


def test_every_kind_of_source_gives_the_same_sums(tmp_path):
    np.save(tmp_path / "x.npy", X)
    frame = pd.DataFrame(X, index=np.arange(len(X))[::-1])
    weights = np.ones(len(X))
    expected = Rows(X, SMALL).sum(moments, weights)[0]
    assert_array_equal(
        Rows(np.load(tmp_path / "x.npy", mmap_mode="r"), SMALL).sum(moments, weights)[0], expected
    )
    assert_allclose(Rows(frame, SMALL).sum(moments, weights)[0], expected)
    assert_array_equal(Rows(frame)[np.array([3, 0])].collect(), X[[3, 0]])


def test_selections_and_steps_compose_in_order():
    first, second = np.arange(1000, 0, -3), np.array([5, 0, 5, 200])
    rows = Rows(X, SMALL).through(np.exp)[first].through(np.negative)[second]
    assert_allclose(rows.collect(), -np.exp(X[first][second]))
    assert_array_equal(rows.raw(), X[first][second])


def test_blocks_respect_the_working_memory():
    sizes = list(Rows(X, 1).through(np.asarray, width=2000).each(len))
    assert sum(sizes) == len(X)
    assert max(sizes) * 2000 * 8 <= 2**20


def test_a_cache_is_kept_only_if_it_fits():
    seen = []

    def step(block):
        seen.append(len(block))
        return block

    for memory, passes in ((1, 1), (SMALL, 2)):
        seen.clear()
        rows = Rows(X, memory).through(step).cached(row_bytes=40)
        assert_array_equal(rows.collect(), rows.collect())
        assert sum(seen) == passes * len(X)


def test_a_sample_repeats_no_row():
    rng = np.random.default_rng(0)
    assert len(np.unique(Rows(X).sample(900, rng).collect(), axis=0)) == 900
    assert len(Rows(X).sample(5000, rng)) == len(X)


def test_threads_keep_the_order_and_restore_blas():
    with threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        results = list(map_in_threads(lambda i: (i, threading.get_ident()), range(50), most=2))
        assert blas_threads() == before
    assert [i for i, _ in results] == list(range(50))
    assert threading.get_ident() not in {thread for _, thread in results}


def test_a_failing_block_raises_and_restores_blas():
    with threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        with pytest.raises(ZeroDivisionError):
            list(map_in_threads(lambda i: 1 / (i - 7), range(20), most=2))
        assert blas_threads() == before


def test_nested_limits_are_lifted_by_the_last_user():
    with threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        with single_threaded_blas():
            with single_threaded_blas() as allowed:
                assert allowed == min(before)
            assert blas_threads() == {1}
        assert blas_threads() == before


@pytest.fixture
def six_cores_and_no_visible_blas(monkeypatch):
    limit = threads._Limit()
    limit.blas = limit.openmp = limit.blas.select(user_api="none")
    monkeypatch.setattr(threads, "_limit", lambda: limit)
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 6)
    for name in threads._BLAS_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.usefixtures("six_cores_and_no_visible_blas")
@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, 6),
        ({"OMP_NUM_THREADS": "3,2"}, 3),
        ({"OMP_NUM_THREADS": "4", "VECLIB_MAXIMUM_THREADS": "1"}, 1),
        ({"OPENBLAS_NUM_THREADS": "2"}, 2),
        ({"OMP_NUM_THREADS": "0", "MKL_NUM_THREADS": "many", "VECLIB_MAXIMUM_THREADS": "64"}, 6),
    ],
)
def test_without_a_visible_blas_the_usable_cores_work(monkeypatch, environment, expected):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert allowed_threads() == expected
    with single_threaded_blas() as allowed:
        assert allowed == allowed_threads() == expected
    # The barrier opens only if that many jobs run at once.
    barrier = threading.Barrier(expected, timeout=30)
    workers = map_in_threads(lambda _: (barrier.wait(), threading.get_ident())[1], range(2 * expected), 99)
    assert len(set(workers)) == expected


def test_progress_reaches_the_listener_only_inside_its_block():
    events = []
    with progress_to(lambda *event: events.append(event)):
        assert list(track("ab", "letters", 2)) == ["a", "b"]
        Rows(X, SMALL).collect()
    stage("late")
    assert events == [("letters", 0, 2), ("letters", 1, 2), ("letters", 2, 2)]
