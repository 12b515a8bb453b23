"""A label is certified only in a cluster that lies apart, and that fits on other rows find too."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs, make_circles, make_moons

import kernelpac
from kernelpac import EigenClustering
from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan
from kernelpac.estimators.clustering.valleys import clusters_not_apart
from kernelpac.estimators.clustering.withholding import found_by_refits


def passing_the_theorem(model, X):
    return model.leads_ > replace(model.certificate_, withheld=()).required_leads(model.cluster_scores(X))


@pytest.mark.slow
@pytest.mark.parametrize(("n", "width"), [(3000, 2), (3000, 20), (5000, 128), (3000, 500)])
def test_a_round_cloud_gets_hardly_any_certified_label(n, width):
    by_theorem = []
    for k in range(2, 6):
        X = np.random.default_rng(k).normal(size=(n, width))
        model = EigenClustering(k, random_state=0).fit(X)
        assert model.certified_.mean() <= 0.05
        assert_array_equal(model.is_certified(X), model.certified_)
        by_theorem.append(passing_the_theorem(model, X).mean())
        if by_theorem[-1] > 0.05:
            assert str(model.certificate_).startswith("No label is certified: ")
    assert max(by_theorem) > 0.05


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize(
    "deviations",
    [[1], [6, 1], [6, *[1] * 11], 1 / np.arange(1, 81)],
    ids=["line", "flat", "long", "decaying"],
)
def test_the_cuts_of_a_stretched_cloud_are_not_certified_though_they_repeat(deviations, k):
    X = np.random.default_rng(0).normal(size=(700, len(deviations))) * deviations
    model = EigenClustering(k, random_state=0).fit(X)
    assert not model.certified_.any()
    # The counted rows have gone back to the learner, and more rows would not help.
    assert (model.certificate_.n, model.certificate_.n_needed) == (0, None)
    assert "no gap between them" in str(model.certificate_)


@pytest.mark.parametrize(
    "X",
    [
        make_moons(500, noise=0.06, random_state=0)[0],
        make_circles(600, noise=0.04, factor=0.5, random_state=0)[0],
        make_blobs(900, centers=3.5 * np.eye(3, 8), random_state=0)[0],
    ],
    ids=["moons", "rings", "touching"],
)
def test_curved_and_touching_clusters_stay_certified(X):
    model = EigenClustering(2 if X.shape[1] == 2 else 3, random_state=0).fit(X)
    assert model.certified_.mean() > 0.9
    assert model.reproducible(X).mean() > 0.9


def test_beside_clear_clusters_two_bumps_without_a_deep_valley_lie_apart_and_the_halves_of_one_do_not():
    def share_apart(distance):
        found = []
        for seed in range(10):
            rng = np.random.default_rng(seed)
            X = make_blobs(
                800, centers=[[0, 30], [30, 30], [-distance / 2, 0], [distance / 2, 0]], random_state=seed
            )[0]
            labels = np.where(X[:, 1] > 15, X[:, 0] > 15, 2 + (X[:, 0] > 0))
            found.append(clusters_not_apart(Rows(X), labels, np.arange(400), np.arange(400, 800), rng) == ())
        return np.mean(found)

    assert share_apart(2.8) >= 0.9
    assert share_apart(0) <= 0.2


def test_a_tiny_cluster_costs_only_its_own_labels(tmp_path):
    X, y = make_blobs([500, 400, 300, 25], centers=20 * np.eye(4, 12), random_state=0)
    model = EigenClustering(4, random_state=0).fit(X)
    assert model.certificate_.left_out == model.certificate_.withheld == (3,)
    assert model.certified_[y < 3].mean() > 0.99
    assert not model.certified_[y == 3].any()
    assert "No label in cluster 3 is certified: too few rows" in str(model.certificate_)
    kernelpac.save(model, tmp_path / "model.kpac")
    assert str(kernelpac.load(tmp_path / "model.kpac").certificate_) == str(model.certificate_)


@pytest.mark.slow
def test_true_clusters_keep_their_labels_beside_one_that_is_cut_in_two(tmp_path):
    X, y = make_blobs(4500, centers=20 * np.eye(3, 12), random_state=0)
    model = EigenClustering(4, random_state=0).fit(X)
    whole = np.array([len(set(model.labels_[y == blob])) == 1 for blob in range(3)])[y]
    assert passing_the_theorem(model, X)[~whole].any()
    assert not model.certified_[~whole].any()
    kernelpac.save(model, tmp_path / "model.kpac")
    assert_array_equal(kernelpac.load(tmp_path / "model.kpac").is_certified(X), model.certified_)


def withheld_by(on_unseen_rows, on_parts=None):
    """Each refit is a function of the model's labels."""
    labels = np.repeat(np.arange(4), [900, 40, 30, 30])
    refits = SimpleNamespace(
        labels_from_unseen=lambda _, at: on_unseen_rows(labels[at]),
        labels_of_each=lambda at: [refit(labels[at]) for refit in on_parts or [on_unseen_rows] * 4],
    )
    found = found_by_refits(labels, np.ones(4, bool), np.arange(0, 1000, 2), refits, np.random.default_rng(0))
    return tuple(np.flatnonzero(~found))


def same(labels):
    return labels


def joining_two(labels):
    return np.minimum(labels, 2)


def test_only_the_clusters_that_a_refit_loses_are_withheld():
    assert withheld_by(lambda labels: 3 - labels) == ()
    assert withheld_by(joining_two) == (2, 3)
    # This one agrees about 90% of the rows.
    assert withheld_by(lambda labels: 0 * labels) == (0, 1, 2, 3)


def test_a_refit_that_could_change_nothing_is_not_made():
    def not_made(_):
        pytest.fail("The refit was made.")

    assert withheld_by(not_made, [same] * 4) == ()
    assert withheld_by(not_made, [joining_two] * 4) == (2, 3)


def test_one_refit_may_miss_a_cluster_and_two_may_not():
    assert withheld_by(joining_two, [same] * 4) == ()
    assert withheld_by(same, [same] * 3 + [joining_two]) == ()
    assert withheld_by(joining_two, [same] * 3 + [joining_two]) == (2, 3)


def test_finding_one_cluster_certifies_no_label_and_no_stability():
    result = kernelpac.cluster(np.random.default_rng(0).normal(size=(2600, 6)))
    found = result.to_dict()
    assert (found["n_clusters"], found["n_certified"], found["stability"]["vacuous"]) == (1, 0, True)
    assert "No label is certified" in result.summary()
    assert "disagree about" not in result.summary() + result.to_html()


def test_no_stability_figure_stands_beside_clusters_that_do_not_reproduce():
    result = kernelpac.cluster(np.random.default_rng(0).normal(size=(600, 12)), k=3)
    assert result.to_dict()["stability"]["vacuous"]
    assert "isagree about" not in result.summary() + result.to_html()


def test_beside_a_doubt_the_page_gives_the_certificate_and_no_stability(monkeypatch):
    monkeypatch.setattr(DrawPlan, "stated_in", lambda _, found: found.qualified(doubts=["rows look alike"]))
    result = kernelpac.cluster(make_blobs(330, centers=10 * np.eye(3), random_state=0)[0], k=3)
    assert result.to_dict()["stability"] is None
    assert "rows look alike" in result.to_html()
    assert "no accident" not in result.to_html()
