import numpy as np
import pytest
from coverage_check import assert_covers
from sklearn.datasets import load_digits, make_blobs, make_circles, make_moons

from kernelpac import EigenClustering

TRIANGLE = [[0, 0], [6, 0], [0, 6]]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda seed: make_blobs(300, centers=TRIANGLE, random_state=seed)[0], 3),
        (lambda seed: make_blobs(450, centers=[[0, 0], [6, 0], [40, 0]], random_state=seed)[0], 3),
        (lambda seed: make_moons(400, noise=0.08, random_state=seed)[0], 2),
        (lambda seed: make_circles(400, noise=0.05, factor=0.5, random_state=seed)[0], 2),
        (lambda seed: np.random.default_rng(seed).normal(size=(500, 2)), 1),
        (lambda seed: np.random.default_rng(seed).normal(size=(150, 10)), 1),
    ],
    ids=["blobs", "two near and one far", "moons", "rings", "flat cloud", "wide cloud"],
)
def test_the_number_of_clusters_is_found(make, expected, seed):
    model = EigenClustering(random_state=seed).fit(make(seed))
    assert model.n_clusters_ == next(iter(model.clarity_)) == expected
    assert ("no clear clusters" in str(model.certificate_)) == (expected == 1)


def test_classes_that_touch_are_not_taken_for_one_cloud():
    assert 7 <= EigenClustering(random_state=0).fit(load_digits().data).n_clusters_ <= 15


def test_more_separate_blobs_than_the_usual_limit_are_all_found():
    X, _ = make_blobs(750, centers=50 * np.eye(25), random_state=0)
    assert EigenClustering(random_state=0).fit(X).n_clusters_ == 25


def test_stability_is_tight_for_clear_blobs_and_large_for_an_arbitrary_cut():
    blobs = make_blobs(1000, centers=3 * np.array(TRIANGLE), random_state=0)[0]
    clear = EigenClustering(3, random_state=0).stability(blobs)
    assert (clear.n, clear.observed) == (200, 0)
    assert clear.bound == pytest.approx(1 - 0.05 ** (1 / 200))
    cloud = np.random.default_rng(0).normal(size=(1000, 8))
    assert EigenClustering(3, random_state=0).stability(cloud).bound > 0.2


def test_stability_covers_the_disagreement_on_the_whole_population(monkeypatch):
    population = np.random.default_rng(0).normal(size=(400, 2))
    fits, fit = [], EigenClustering.fit
    monkeypatch.setattr(EigenClustering, "fit", lambda self, X: fits.append(self) or fit(self, X))
    misses = 0
    for seed in range(25):
        X = population[np.random.default_rng(seed).integers(400, size=150)]
        found = EigenClustering(2, affinity="kernel", confidence=0.8, random_state=seed).stability(X)
        differ = np.mean(fits[-1].predict(population) != fits[-2].predict(population))
        misses += min(differ, 1 - differ) > found.bound
    assert_covers(misses, 25, 0.2)
