import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris, load_wine, make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import kernelpac
from kernelpac.core.clustering.relabelling import Relabeller
from kernelpac.learners.clusters import learn_clusters


def wide_classes(distance, sizes=(150,) * 4, width=100, seed=0):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(seed).normal(size=(len(y), width)) + distance * np.eye(len(sizes), width)[
        y
    ], y


def score(X, y, **settings):
    model = learn_clusters(X, np.random.default_rng(0), len(set(y)), **settings)
    return adjusted_rand_score(y, model.predict(X))


def in_a_row():
    y = np.arange(600) % 3
    X = np.random.default_rng(0).normal(size=(600, 60))
    X[:, 0] += 5 * y
    return X, y


SETS = {
    "iris": lambda: (scale(load_iris().data), load_iris().target),
    "unscaled wine": lambda: load_wine(return_X_y=True),
    "touching blobs": lambda: make_blobs(600, 20, centers=5, cluster_std=7, random_state=3),
    "wide": lambda: wide_classes(3.5),
    "wide and uneven": lambda: wide_classes(4.5, (300, 150, 60, 30)),
    "wide, in a row": in_a_row,
}


@pytest.mark.parametrize("name", SETS)
def test_it_is_not_behind_k_means(name):
    X, y = SETS[name]()
    k_means = KMeans(len(set(y)), n_init=10, random_state=0).fit_predict(X)
    assert score(X, y) >= adjusted_rand_score(y, k_means) - 0.03


def test_curved_clusters_are_found_where_k_means_fails():
    assert score(*make_circles(500, factor=0.5, noise=0.06, random_state=0)) > 0.98
    assert score(*load_digits(return_X_y=True)) > 0.85


def test_two_views_do_better_than_either():
    first, y = wide_classes(2.3, width=60, seed=1)
    second, _ = wide_classes(2.3, width=50, seed=2)
    both = score(np.hstack([first, 1000 * second]), y, view_starts=[60])
    assert both > max(score(first, y), score(second, y)) + 0.15


def test_a_view_that_shows_other_clusters_is_left_out():
    objects, y = wide_classes(5, width=60)
    backgrounds = np.random.default_rng(1).permutation(wide_classes(5, width=60, seed=2)[0])
    model = learn_clusters(np.hstack([objects, backgrounds]), np.random.default_rng(0), 4, view_starts=[60])
    assert adjusted_rand_score(y, model.predict(np.hstack([objects, 0 * backgrounds]))) > 0.95
    assert not model.embedding.neighbors.projection.axes[60:].any()


def test_merit_falls_if_two_classes_are_merged_and_a_third_is_split():
    X, y = wide_classes(5, width=20)
    wrong = np.where(y == 1, 0, y)
    wrong[(y == 2) & (X[:, 10] > 0)] = 1
    relabeller = Relabeller([X - X.mean(axis=0)])
    assert relabeller.merit(relabeller.relabelled(wrong, 4), 4) < relabeller.merit(y, 4) - 0.1


def test_relabelling_mends_scattered_mistakes():
    X, y = wide_classes(5, width=20)
    rng = np.random.default_rng(0)
    noisy = np.where(rng.random(len(y)) < 0.5, rng.integers(4, size=len(y)), y)
    assert np.mean(Relabeller([X]).relabelled(noisy, 4) == y) > 0.99


def test_far_clusters_do_not_blur_the_border_between_near_ones():
    X, _ = make_blobs(720, centers=100 * np.eye(6), random_state=0)
    assert np.bincount(learn_clusters(X, np.random.default_rng(0), 8).predict(X), minlength=8).min() > 20


@pytest.mark.parametrize("distance", [3.5, 12])
def test_the_embedding_is_one_storable_function(distance, tmp_path):
    X, y = wide_classes(distance)
    model = kernelpac.EigenClustering(4, assume_independent=True, random_state=0).fit(X)
    assert adjusted_rand_score(y, model.labels_) > 0.85
    assert_allclose(np.vstack([model.embedding_(row[None]) for row in X]), model.embedding_(X), atol=1e-9)
    kernelpac.save(model, tmp_path / "model.kpac")
    loaded = kernelpac.load(tmp_path / "model.kpac")
    assert_array_equal(loaded.predict(X), model.labels_)
    assert_allclose(loaded.isolation(X), model.isolation(X))


def test_margins_and_runners_up_rank_the_rows_that_the_embedding_puts_at_a_corner():
    X, y = wide_classes(4)
    model = kernelpac.EigenClustering(4, assume_independent=True, random_state=0).fit(X)
    cluster_of_class = model.predict(4 * np.eye(4, 100))
    # Ever further from class 0 towards class 2.
    steps = np.linspace(0.05, 0.4, 6)[:, None]
    margins, runner_up = model.margins(4 * ((1 - steps) * np.eye(4, 100)[0] + steps * np.eye(4, 100)[2]))
    assert np.all(np.diff(margins) < 0)
    assert np.all(runner_up[1:] == cluster_of_class[2])
    assert_allclose(model.margins(X)[0], model.margins_, atol=1e-6)
    is_right = model.labels_ == cluster_of_class[y]
    assert np.median(model.margins_[~is_right]) < np.quantile(model.margins_, 0.1)
