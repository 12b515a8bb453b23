"""One set of refits serves the certified labels, the reproducible ones and the stability bound."""

import numpy as np
import pytest
from coverage_check import assert_covers
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import kernelpac
from kernelpac import EigenClustering
from kernelpac.estimators.clustering import eigen_clustering, withholding
from kernelpac.learners.clusters import learn_clusters


@pytest.fixture
def fits(monkeypatch):
    """The rows and the result of every call to the learner."""
    calls = []

    def recording(rows, *arguments, **settings):
        calls.append((rows.collect(), learn_clusters(rows, *arguments, **settings)))
        return calls[-1][1]

    monkeypatch.setattr(eigen_clustering, "learn_clusters", recording)
    return calls


def blobs(n, distance=10, width=12):
    return make_blobs(n, centers=distance * np.eye(3, width), random_state=0)[0]


def positions_in(X, rows):
    return set(np.flatnonzero(np.isin(X[:, 0], rows[:, 0])))


def test_the_learner_needs_only_rows_and_a_generator():
    X = blobs(150)
    model = learn_clusters(X, np.random.default_rng(0))
    assert np.bincount(model.predict(X)).tolist() == [50, 50, 50]
    assert model.findings == ()


def test_the_learner_returns_its_findings_and_warns_of_none(recwarn):
    model = learn_clusters(np.ones((30, 2)), np.random.default_rng(0), 3)
    assert "Only 1 of the 3 clusters" in str(model.findings[0])
    assert not recwarn


@pytest.mark.parametrize("width", [12, 3])
@pytest.mark.parametrize("k", [3, "auto"])
def test_a_job_on_600_rows_makes_one_set_of_refits(fits, width, k):
    found = kernelpac.cluster(blobs(600, width=width), k=k, stability=True).to_dict()
    assert found["n_certified"] == found["n_reproducible"] == 600
    assert found["stability"]["observed"] == 0
    # The pilot, the pair, and the two other refits. They all agree, so the counted rows need no refit.
    n_pilot = 400 if k == 3 else 300
    assert [len(rows) for rows, _ in fits] == [n_pilot, 240, 240, 300, 300]


def test_every_refit_fits_the_preprocessor_anew(fits):
    EigenClustering(3, preprocessor=StandardScaler(), random_state=0).fit(blobs(600))
    assert len(fits) == 5
    assert all(np.abs(rows.mean(axis=0)).max() < 1e-6 for rows, _ in fits)


def test_a_preprocessor_that_learns_nothing_is_not_run_again():
    sizes = []

    def recording(rows):
        sizes.append(len(rows))
        return rows

    EigenClustering(3, preprocessor=FunctionTransformer(recording), random_state=0).fit(blobs(2000))
    assert 2000 <= sum(sizes) < 4000


def test_one_refit_shares_no_row_with_the_model_and_two_share_none_with_each_other(fits, monkeypatch):
    X = blobs(600)
    # With no overlap good enough and all misses but the last forgiven, every refit is needed.
    monkeypatch.setattr(withholding, "OVERLAP_OF_CLUSTER", 2)
    monkeypatch.setattr(withholding, "MISSES_FORGIVEN", 4)
    EigenClustering(3, random_state=0).fit(X)
    pilot, first, second, _, _, unseen, *_ = (positions_in(X, rows) for rows, _ in fits)
    assert not pilot & unseen
    assert not first & second


def test_refits_keep_groups_whole(fits):
    X = blobs(60)
    groups = np.repeat(np.arange(20), 3)
    model = EigenClustering(3, random_state=0).fit(X, groups=groups)
    fits.clear()
    model.reproducible(X, groups)
    sizes = [sorted(np.bincount(groups[list(positions_in(X, rows))], minlength=20)) for rows, _ in fits]
    assert sizes == [[0] * 12 + [3] * 8] * 2 + [[0] * 10 + [3] * 10] * 2


def test_the_methods_of_a_loaded_model_agree_with_the_job(tmp_path):
    X = blobs(300, distance=3)
    result = kernelpac.cluster(X, k=3, seed=4)
    kernelpac.save(EigenClustering(3, random_state=4).fit(X), tmp_path / "model.kpac")
    loaded = kernelpac.load(tmp_path / "model.kpac")
    assert 0.5 < result.table["reproducible"].mean() < 1
    assert_array_equal(loaded.reproducible(X), result.table["reproducible"])
    assert loaded.stability(X).bound == result.to_dict()["stability"]["bound"] < 1


@pytest.mark.parametrize("k", [3, "auto"])
def test_the_pair_owes_nothing_to_the_rows_that_stability_counts(fits, k):
    X = blobs(300)
    EigenClustering(k, preprocessor=FunctionTransformer(), random_state=0).stability(X)
    seen = set().union(*(positions_in(X, rows) for rows, _ in fits))
    counted = sorted(set(range(300)) - seen)
    changed = X.copy()
    changed[counted] += 100

    def pair_of(rows):
        fits.clear()
        model = EigenClustering(k, preprocessor=StandardScaler(), assume_independent=True, random_state=0)
        refits, _ = model.fit_with_refits(rows)
        assert refits.stability(0.95, None).n == len(counted) == 60
        # A stand-in for one of the pair has as many rows, but is told the number of clusters.
        pair = [fit for fit in fits if len(fit[0]) == 120 and bool(fit[1].clarity) == (k == "auto")]
        return [(rows, model.scores.coefficients) for rows, model in pair[:2]]

    for before, after in zip(pair_of(X), pair_of(changed), strict=True):
        assert_array_equal(before[0], after[0])
        assert_array_equal(before[1], after[1])


def test_a_preprocessor_that_needs_every_row_only_costs_the_stability_bound():
    X = np.column_stack([np.arange(60), np.arange(60) % 2, np.arange(60) % 2])
    model = EigenClustering(2, preprocessor=OneHotEncoder(), assume_independent=True, random_state=0).fit(X)
    assert model.reproducible(X).all()
    with pytest.raises(ValueError, match="unknown categories"):
        model.stability(X)


def test_stability_covers_the_disagreement_on_the_whole_population(fits):
    population = np.random.default_rng(0).normal(size=(400, 2))
    misses = 0
    for seed in range(25):
        X = population[np.random.default_rng(seed).integers(400, size=150)]
        # The population repeats its rows, which would pass for copies.
        settings = {"affinity": "kernel", "assume_independent": True, "confidence": 0.8}
        found = EigenClustering(2, random_state=seed, **settings).stability(X)
        first, second = (model.predict(population) for _, model in fits[-2:])
        differ = np.mean(first != second)
        misses += min(differ, 1 - differ) > found.bound
    assert_covers(misses, 25, 0.2)
