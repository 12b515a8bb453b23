"""Decoding obeys the limits that the user sets on threads."""

import os
import threading

import numpy as np
import pytest
from PIL import Image
from threadpoolctl import threadpool_limits

from kernelpac import ImageFeatures


@pytest.fixture
def decoding_threads(tmp_path, monkeypatch):
    """Lifts every limit to four threads, and gives a function that says which threads decode."""
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (90, 90, 3), np.uint8)).save(tmp_path / "a.png")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def used():
        threads = set()
        files = [tmp_path / "a.png"] * 12
        ImageFeatures().transform_skipping(
            files, on_decode=lambda *_: threads.add(threading.current_thread())
        )
        return threads

    with threadpool_limits(4):
        yield used


@pytest.mark.parametrize(("value", "most"), [("1", 0), ("1,4", 0), ("2", 2), ("", 4), ("0", 4), ("many", 4)])
def test_omp_num_threads(decoding_threads, monkeypatch, value, most):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    extra = decoding_threads() - {threading.current_thread()}
    assert min(most, 1) <= len(extra) <= most


@pytest.mark.parametrize("user_api", [None, "blas", "openmp"])
def test_threadpoolctl_limits(decoding_threads, user_api):
    with threadpool_limits(1, user_api):
        assert decoding_threads() == {threading.current_thread()}
