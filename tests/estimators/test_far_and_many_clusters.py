import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import laplacian
from sklearn.metrics import adjusted_rand_score

import kernelpac
from kernelpac import EigenClustering
from kernelpac.blocks import Rows
from kernelpac.certificates.clusters import bounds
from kernelpac.core.clustering import graph_embedding, partition
from kernelpac.estimators.clustering import confirmed_partition


def far_blobs(sizes, n_columns, distance, seed):
    rng, y = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    plane = np.linalg.qr(rng.normal(size=(n_columns, 2)))[0].T
    centres = distance * np.array([divmod(blob, 2) for blob in range(len(sizes))]) @ plane
    return centres[y] + rng.normal(size=(len(y), n_columns)), y


@pytest.mark.parametrize(
    ("sizes", "n_columns", "distance"),
    [
        ([4500, 400, 80, 20], 20, 12),
        ([2000, 15, 12, 10], 2, 25),
        ([2000, 40, 9], 100, 20),
        ([1900, 100, 30, 9], 400, 25),
    ],
)
def test_small_far_blobs_are_found_in_any_width(sizes, n_columns, distance):
    X, y = far_blobs(sizes, n_columns, distance, seed=n_columns)
    assert adjusted_rand_score(y, EigenClustering(len(sizes), random_state=0).fit_predict(X)) == 1


def test_the_job_finds_a_small_far_blob():
    X, y = far_blobs([1800, 60, 8], 20, 12, seed=1)
    assert adjusted_rand_score(y, kernelpac.cluster(X, k=3).table["cluster"]) == 1


def test_a_tight_clump_at_an_ordinary_distance_is_no_cluster():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 60))
    X[:8] = 1.2 * X[0] + 0.05 * rng.normal(size=(8, 60))
    graph = graph_embedding.neighbor_graph(Rows(X), rng)
    assert not graph.is_apart(np.arange(2000) < 8, rng)


@pytest.mark.parametrize("n_columns", [1, 2, 20])
def test_many_functions_are_the_smoothest_and_need_no_lanczos(n_columns, monkeypatch):
    monkeypatch.delattr(graph_embedding, "eigsh")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, n_columns)) + 50 * (np.arange(800) % 2)[:, None]
    spectrum = graph_embedding.neighbor_graph(Rows(X), rng).spectrum(80, rng)
    exact = np.linalg.eigvalsh(laplacian(spectrum.adjacency.toarray(), normed=True))[:80]
    assert_allclose(spectrum.values, exact, atol=1e-3)
    assert_allclose(spectrum.vectors.T @ spectrum.vectors, np.eye(80), atol=1e-5)


def test_many_clusters_get_few_rotation_steps(monkeypatch):
    calls, polar, rng = [], partition.linalg.polar, np.random.default_rng(0)
    monkeypatch.setattr(partition.linalg, "polar", lambda matrix: calls.append(1) or polar(matrix))
    rotation = partition.best_rotation(rng.normal(size=(1000, 150)), rng)
    assert len(calls) <= 11
    assert_allclose(rotation.T @ rotation, np.eye(150), atol=1e-10)


def test_limits_at_few_ranks_give_the_same_angle_and_are_never_tighter(monkeypatch):
    X = far_blobs([200] * 22, 2, 40, seed=0)[0]
    monkeypatch.setattr(confirmed_partition, "with_clusters_withheld", lambda found, *_: found.certificate)
    few = EigenClustering(22, random_state=0).fit(X).certificate_
    monkeypatch.setattr(bounds, "EVERY_RANK_UP_TO", 22)
    every = EigenClustering(22, random_state=0).fit(X).certificate_
    assert few.sin_angle == every.sin_angle < 1
    assert (few.lower <= every.lower).all()
    assert (few.upper >= every.upper).all()
    assert (few.lower < every.lower).any()


def test_too_many_clusters_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="At most 500 clusters can be asked for, not 501"):
        kernelpac.cluster(rng.normal(size=(600, 3)), k=501)
    with pytest.raises(ValueError, match="At most 500 clusters"):
        kernelpac.segment(rng.integers(256, size=(40, 40, 3), dtype=np.uint8), k=501)
