"""Sorting embeddings by the names of classes, and what may be certified of it."""

import numpy as np
import pytest

from kernelpac.estimators.clustering import confirmed_partition
from kernelpac.estimators.clustering.names import cluster_names, clustering_by_names
from kernelpac.estimators.name_sorter import NameSorter

WIDTH = 40
NAMES = ["cat", "dog", "fox", "owl"]
VECTORS = dict(zip(NAMES, np.eye(WIDTH), strict=False))


def photos(sizes, own_cosine=0.1, noise=0.015, seed=0):
    """Two views. The second begins with each name's cosine, and the first shows the classes clearly."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    marks = np.eye(WIDTH)[classes]
    first = marks + rng.normal(0, 0.1, marks.shape)
    second = own_cosine * marks + rng.normal(0, noise, marks.shape)
    return np.hstack([first, second]), np.array(NAMES)[classes]


def sorter():
    return NameSorter(VECTORS, WIDTH, [WIDTH])


def names_given(fitted, rows):
    return np.array(fitted.column_names())[fitted.transform(rows).argmax(axis=1)]


def test_the_photos_correct_the_names_scores():
    rows, truth = photos([100] * 4, noise=0.04)
    fitted = sorter().fit(rows)
    by_names_alone = np.array(NAMES)[fitted.cosines(rows).argmax(axis=1)]
    assert np.mean(by_names_alone == truth) < 0.93
    assert np.mean(names_given(fitted, rows) == truth) > 0.98


def test_a_rare_name_keeps_its_photos_and_an_absent_one_gets_none():
    rows, truth = photos([300, 30, 12, 0])
    model = clustering_by_names(sorter(), 0.95, 0).fit(rows)
    assert cluster_names(model) == ["cat", "dog", "fox"]
    assert (np.array(cluster_names(model))[model.labels_] == truth).all()


@pytest.mark.parametrize("cosine_of_every_name", [0, 0.1])
def test_words_that_set_no_photos_apart_do_not_fit(cosine_of_every_name):
    rows, _ = photos([80] * 4, own_cosine=0, noise=0.01)
    rows[:, WIDTH : WIDTH + len(NAMES)] += cosine_of_every_name
    assert not sorter().fit(rows).names_fit_


def test_the_nearest_word_is_not_given_to_photos_that_it_does_not_describe():
    rows, truth = photos([80] * 4, noise=0.005)
    rows[truth == "owl", WIDTH + 3] -= 0.07
    fitted = sorter().fit(rows)
    assert fitted.names_fit_
    assert fitted.column_names() == ["cat", "dog", "fox", ""]


def test_an_absent_name_that_gathers_strays_is_unsure():
    rows, _ = photos([100, 100, 100, 0], noise=0.005)
    rows[:12, WIDTH + 3] = 0.14
    # In so many columns a fit can tell any few photos from the rest.
    wide = np.hstack([rows, np.random.default_rng(1).normal(0, 0.2, (len(rows), 600))])
    assert NameSorter(VECTORS, WIDTH).fit(wide).column_names() == ["cat", "dog", "fox", ""]


def test_true_classes_are_certified():
    rows, _ = photos([150] * 4)
    assert clustering_by_names(sorter(), 0.95, 0).fit(rows).certified_.mean() > 0.9


@pytest.mark.parametrize("seed", range(2))
def test_noise_is_not_certified_since_every_refit_sorts_anew(seed, monkeypatch):
    rows = np.random.default_rng(seed).normal(0, 0.002, (1000, 2 * WIDTH))
    two_names = NameSorter({name: VECTORS[name] for name in NAMES[:2]}, WIDTH, [WIDTH])
    assert not clustering_by_names(two_names, 0.95, seed).fit(rows).certified_.any()
    # The theorem alone passes a sharpened embedding.
    monkeypatch.setattr(confirmed_partition, "with_clusters_withheld", lambda fit, *_: fit.certificate)
    assert clustering_by_names(two_names, 0.95, seed).fit(rows).certified_.mean() > 0.5
