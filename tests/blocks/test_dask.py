"""The four large-scale estimators give one result in memory, from disk and on a real cluster."""

import os
import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs

from kernelpac import EigenClustering, KernelSpectrum, MarginSVC, RobustCovariance
from kernelpac.blocks import Rows, progress_to

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

X, y = make_blobs(2600, 6, centers=3, cluster_std=3.0, random_state=0)
# So little memory that every pass has several blocks.
SMALL = {"random_state": 0, "working_memory": 4}
ESTIMATORS = {
    "holdout": MarginSVC(n_basis=60, **SMALL),
    "margin": MarginSVC(n_basis=60, gamma=0.01, certificate="margin", **SMALL),
    "spectrum": KernelSpectrum(3, n_basis=60, **SMALL),
    "clusters": EigenClustering(3, n_basis=60, **SMALL),
    "covariance": RobustCovariance(random_state=0, working_memory=0.2),
}


@pytest.fixture(scope="module")
def client():
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(processes=True, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def assert_same(model, expected):
    found, wanted = model.certificate_.to_dict(), expected.certificate_.to_dict()
    assert not wanted["vacuous"]
    for name, value in wanted.items():
        if name == "sentence":
            continue
        if np.asarray(value).dtype.kind == "U":
            assert name in ("assumptions", "kernel") or found[name] == value, name
        elif value is not None:
            assert found[name] == pytest.approx(value, rel=1e-7), name
    method = next(m for m in ("decision_function", "cluster_scores", "transform") if hasattr(model, m))
    assert_allclose(getattr(model, method)(X), getattr(expected, method)(X), atol=1e-7)
    assert_array_equal(getattr(model, "counted_rows_", 0), getattr(expected, "counted_rows_", 0))


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.slow
def test_a_cluster_gives_the_same_model_whatever_the_chunks(client, name):
    expected = clone(ESTIMATORS[name]).fit(X, y)
    for chunks in ((2600, 6), ((7, 1500, 1093), (4, 2))):
        with distributed.get_task_stream(client) as stream:
            model = clone(ESTIMATORS[name]).fit(da.from_array(X, chunks=chunks), y)
        assert any("_run" in str(task["key"]) for task in stream.data)
        assert_same(model, expected)


@pytest.mark.slow
def test_nan_on_the_cluster_is_named(client):
    with pytest.raises(ValueError, match="NaN"):
        RobustCovariance().fit(da.from_array(np.where(X > 15, np.nan, X), chunks=500))


@pytest.mark.slow
def test_a_worker_killed_part_way_changes_nothing(client):
    expected, killed = clone(ESTIMATORS["holdout"]).fit(X, y), []

    def kill_while_training(label, done, total):
        # By now the workers hold the cached kernel values, so one that dies takes some with it.
        if label == "Training" and done == 2 and not killed:
            holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
            killed.append(client.run(os.getpid)[holder])
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))

    with progress_to(kill_while_training):
        model = clone(ESTIMATORS["holdout"]).fit(da.from_array(X, chunks=700), y)
    assert killed
    assert_same(model, expected)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_memory_map_gives_the_same_model(tmp_path, name):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_same(clone(ESTIMATORS[name]).fit(mapped, y), clone(ESTIMATORS[name]).fit(X, y))


@pytest.mark.slow
def test_tasks_of_many_blocks_round_exactly_as_in_memory(client):
    data = np.random.default_rng(0).standard_normal((2001, 2), dtype=np.float32)
    chosen, weights = np.arange(2001)[::-1], np.linspace(0, 1, 2001, dtype=np.float32)

    def view(source):
        return Rows(source, working_memory=0.1)[chosen].through(lambda block: np.tile(block, 100), 200)

    def weighted(block, weights):
        return (weights @ block,)

    here, there = view(data), view(da.from_array(data, chunks=300))
    with distributed.get_task_stream(client) as stream:
        (total,) = there.sum(weighted, weights)
    assert 0 < sum("_run" in str(task["key"]) for task in stream.data) < len(here) / here.block_rows() / 4
    assert_array_equal(total, here.sum(weighted, weights)[0])
    assert_allclose(total, weights @ np.tile(data[chosen], 100), rtol=1e-4)
    assert list(there.each(len)) == list(here.each(len))
    # The first fits in memory after the step, and the second only before it.
    for row_bytes in (1, 800):
        assert_array_equal(there.cached(row_bytes).collect(), here.collect())
