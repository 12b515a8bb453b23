from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from known_truths import blobs
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits, make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import OneHotEncoder

import kernelpac
from kernelpac import EigenClustering

both_affinities = pytest.mark.parametrize("affinity", ["neighbors", "kernel"])
SEEDS = range(3)


def three_blobs(n, seed):
    return make_blobs(n, centers=[[0, 0], [5, 0], [0, 5]], cluster_std=0.6, random_state=seed)


def test_the_first_200_digits():
    X, y = load_digits(return_X_y=True)
    for seed in SEEDS:
        assert adjusted_rand_score(y[:200], EigenClustering(10, random_state=seed).fit_predict(X[:200])) > 0.7


@both_affinities
@pytest.mark.parametrize("distance", [30, 1e6])
def test_one_far_point_does_not_take_a_cluster(affinity, distance):
    for seed in SEEDS:
        X, y = three_blobs(90, seed)
        model = EigenClustering(3, affinity=affinity, random_state=seed).fit(np.vstack([X, [[distance] * 2]]))
        assert adjusted_rand_score(y, model.labels_[:-1]) == 1
        assert not model.certified_[-1]


@both_affinities
def test_repeated_points(affinity):
    for seed in SEEDS:
        X, y = three_blobs(30, seed)
        labels = EigenClustering(3, affinity=affinity, random_state=seed).fit_predict(
            np.repeat(X, 12, axis=0)
        )
        assert adjusted_rand_score(np.repeat(y, 12), labels) == 1


@both_affinities
@pytest.mark.parametrize("n_clusters", ["auto", 3])
def test_identical_rows_are_one_cluster(affinity, n_clusters):
    with pytest.warns(UserWarning, match="identical"):
        model = EigenClustering(n_clusters, affinity=affinity, random_state=0).fit(np.ones((12, 3)))
    assert model.n_clusters_ == 1
    assert_array_equal(model.labels_, 0)


@pytest.mark.parametrize("n_clusters", [3, 6, 8])
def test_a_disconnected_graph_gives_one_answer(n_clusters):
    X, y = make_blobs(720, centers=100 * np.eye(6), random_state=0)
    first, *others = (EigenClustering(n_clusters, random_state=0).fit_predict(X) for _ in range(4))
    for labels in others:
        assert_array_equal(labels, first)
    # Pieces are merged whole or split, but never mixed.
    assert len(set(zip(y, first, strict=True))) == max(6, n_clusters)


@pytest.mark.parametrize(
    ("X", "y"),
    [make_moons(500, noise=0.05, random_state=0), make_circles(500, noise=0.04, factor=0.5, random_state=0)],
    ids=["moons", "circles"],
)
def test_curved_clusters(X, y):
    assert adjusted_rand_score(y, EigenClustering(2, random_state=0).fit_predict(X)) > 0.98


@both_affinities
def test_new_rows_are_treated_as_the_fitted_ones_were(affinity):
    X, _ = blobs(3000, np.random.default_rng(0), spread=0.9)
    model = EigenClustering(3, affinity=affinity, n_basis=40, random_state=0, working_memory=8).fit(X)
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.labels_, np.abs(model.cluster_scores(X)).argmax(axis=1))
    assert_array_equal(model.is_certified(X), model.certified_)
    by_row = model.certificate_.required_leads(model.cluster_scores(X))
    assert_array_equal(model.certified_, model.leads_ > by_row)
    # As in a model file from before each row had a lead of its own.
    older = copy(model)
    older.certificate_ = replace(model.certificate_, lead_by_row=False)
    assert_array_equal(older.is_certified(X), model.leads_ > model.certificate_.required_lead)
    assert model.certified_[older.is_certified(X)].all()
    assert 0.5 < model.certified_.mean() < 1
    assert model.isolation(np.vstack([X, [[40, 40]]])).argmax() == len(X)


@both_affinities
def test_too_few_rows_certify_nothing_and_forecast_how_many_would(affinity):
    model = EigenClustering(3, affinity=affinity, n_basis=40, random_state=0, working_memory=8)
    certificate = model.fit(blobs(150, np.random.default_rng(0))[0]).certificate_
    assert (certificate.vacuous, certificate.n, model.certified_.any()) == (True, 0, False)
    assert_array_equal([certificate.share_lower, certificate.share_upper], [[0] * 3, [1] * 3])
    assert not model.fit(blobs(certificate.n_needed, np.random.default_rng(1))[0]).certificate_.vacuous


def test_small_clear_clusters_are_certified():
    X, y = three_blobs(330, 0)
    model = EigenClustering(3, random_state=0).fit(X)
    assert (model.certificate_.n, adjusted_rand_score(y, model.labels_)) == (165, 1)
    assert model.certified_.mean() > 0.95


@pytest.mark.slow
def test_digits_are_mostly_certified_and_reproduce():
    X, y = load_digits(return_X_y=True)
    model = EigenClustering(10, random_state=0).fit(X)
    reproducible = model.reproducible(X)
    assert model.certified_.mean() > 0.75
    assert (agreement := adjusted_rand_score(y, model.labels_)) > 0.8
    assert 0.7 <= reproducible.mean() < 1
    assert adjusted_rand_score(y[reproducible], model.labels_[reproducible]) > agreement


@pytest.mark.slow
def test_all_ten_digits_of_the_demo_are_certified():
    images = np.rint(load_digits().images * 255 / 16).astype(np.uint8)
    assert kernelpac.cluster(images, k=10).to_dict()["n_certified"] > 0.95 * len(images)


def test_a_preprocessor_that_needs_every_row_only_costs_the_certificate():
    X = np.column_stack([np.arange(240), np.arange(240) % 2])
    assert EigenClustering(2, preprocessor=OneHotEncoder(), random_state=0).fit(X).certificate_.n == 0


def test_setting_a_kernel_puts_it_on_the_rows():
    X, _ = three_blobs(60, 0)
    assert EigenClustering(3, random_state=0).fit(X).affinity_ == "neighbors"
    assert EigenClustering(3, gamma=0.2, random_state=0).fit(X).affinity_ == "kernel"


@pytest.mark.parametrize("view_starts", [[0], [2, 2], [3, 1], [1.5], 2, "12"])
def test_views_must_begin_at_rising_columns(view_starts):
    with pytest.raises(ValueError, match="view_starts"):
        EigenClustering(2, view_starts=view_starts).fit(np.eye(4))


def test_more_clusters_than_rows_are_refused():
    with pytest.raises(ValueError, match="n_clusters=5"):
        EigenClustering(5).fit(np.eye(4))
