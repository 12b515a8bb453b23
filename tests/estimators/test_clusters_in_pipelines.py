"""EigenClustering as a step of a pipeline, and as the subject of a search."""

import numpy as np
import pytest
from known_truths import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_circles, make_moons
from sklearn.model_selection import GridSearchCV

from kernelpac import EigenClustering
from kernelpac.core.clustering.graph_silhouette import graph_silhouette

X, Y = blobs(240, np.random.default_rng(0))


def test_a_rows_largest_feature_is_its_cluster():
    model = EigenClustering(random_state=0).set_output(transform="pandas")
    features = model.fit_transform(X)
    assert list(features.columns) == ["eigenclustering0", "eigenclustering1", "eigenclustering2"]
    assert_array_equal(features.to_numpy().argmax(axis=1), model.labels_)


@pytest.mark.filterwarnings("ignore::kernelpac.notices.KernelpacWarning")
@pytest.mark.parametrize(
    ("rows", "count"), [(X, 3), (make_moons(400, noise=0.05, random_state=0)[0], 2)], ids=["blobs", "moons"]
)
def test_a_search_finds_the_number_of_clusters(rows, count):
    search = GridSearchCV(EigenClustering(n_basis=30, random_state=0), {"n_clusters": [1, 2, 3, 5]}, cv=2)
    assert search.set_params(refit=False).fit(rows).best_params_ == {"n_clusters": count}
    assert search.cv_results_["mean_test_score"][0] == 0


@pytest.mark.parametrize("copies", [1, 10])
def test_rings_score_above_a_straight_cut(copies):
    rows, rings = make_circles(150, factor=0.4, noise=0.04, random_state=0)
    rows, rings = np.tile(rows, (copies, 1)), np.tile(rings, copies)
    assert graph_silhouette(rows, rings) > graph_silhouette(rows, rows[:, 0] > 0) + 0.3


def test_sparse_rows_and_familiar_names_give_the_same_features():
    model = EigenClustering(3, kernel="rbf", gamma="scale", n_basis=30, random_state=0)
    features = model.fit_transform(sparse.csr_array(X))
    score = model.score(sparse.csr_array(X))
    assert_allclose(features, model.fit_transform(X), atol=1e-8)
    assert score == pytest.approx(model.score(X))


def test_rbf_is_only_another_name_for_the_default():
    assert EigenClustering(3, kernel="rbf", n_basis=30, random_state=0).fit(X).affinity_ == "neighbors"
