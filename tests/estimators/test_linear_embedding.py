import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import kernelpac
from kernelpac.core.clustering.graph_embedding import GraphEmbedding
from kernelpac.core.clustering.linear_embedding import LinearEmbedding


def wide_classes(distance):
    y = np.arange(600) % 4
    return np.random.default_rng(0).normal(size=(600, 100)) + distance * np.eye(4, 100)[y], y


def test_wide_classes_that_touch_get_linear_scores_that_are_one_storable_function(tmp_path):
    X, y = wide_classes(3.5)
    model = kernelpac.EigenClustering(4, random_state=0).fit(X)
    assert isinstance(model.embedding_, LinearEmbedding)
    assert adjusted_rand_score(y, model.labels_) > 0.85
    assert_allclose(np.vstack([model.embedding_(row[None]) for row in X]), model.embedding_(X), atol=1e-9)
    kernelpac.save(model, tmp_path / "model.kpac")
    loaded = kernelpac.load(tmp_path / "model.kpac")
    assert_array_equal(loaded.predict(X), model.labels_)
    assert_allclose(loaded.isolation(X), model.isolation(X))


def test_clear_classes_keep_the_graph():
    model = kernelpac.EigenClustering(4, random_state=0).fit(wide_classes(12)[0])
    assert isinstance(model.embedding_, GraphEmbedding)
