import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import kernelpac
from kernelpac.core.kernels.normalised import LaplaceKernel
from kernelpac.learners.metric import learn_metric


def two_of_many(n, seed):
    X = np.random.default_rng(seed).normal(size=(n, 20))
    return X, np.abs(X[:, [3, 11]]).max(axis=1) < 1


def test_the_laplace_kernel_is_exact_for_equal_near_and_far_rows():
    rows = 1000 + np.random.default_rng(0).normal(size=(30, 4))
    others = np.vstack([rows, rows + 1e-7, np.full((1, 4), 1e20)])
    kernel = LaplaceKernel(0.7, np.zeros(4))
    assert_allclose(kernel(rows, others), np.exp(-0.7 * cdist(rows, others)), atol=1e-9)
    assert_array_equal(kernel(others, others).diagonal(), 1)


def test_idle_columns_are_weighed_down():
    X, y = two_of_many(500, 0)
    metric = learn_metric(X, y[:, None].astype(float), np.random.default_rng(0))
    weights = np.linalg.norm(metric.projection.axes, axis=1)
    assert weights[[3, 11]].min() > 5 * np.delete(weights, [3, 11]).max()


def test_labels_of_pure_noise_leave_the_plain_kernel():
    X, _ = two_of_many(300, 0)
    coins = [np.random.default_rng(seed).integers(2, size=(300, 1)).astype(float) for seed in range(1, 6)]
    assert sum(learn_metric(X, y, np.random.default_rng(0)).projection is None for y in coins) >= 4


def test_the_classifier_gains_unless_its_bandwidth_is_given_and_is_stored(tmp_path):
    X, y = two_of_many(500, 0)
    fresh, truth = two_of_many(1000, 1)
    model = kernelpac.MarginSVC(certificate=None, random_state=0).fit(X, y)
    plain = kernelpac.MarginSVC(gamma=[0.01, 0.05], certificate=None, random_state=0).fit(X, y)
    assert model.score(fresh, truth) > 0.93 > plain.score(fresh, truth) + 0.1
    assert isinstance(model.kernel_, LaplaceKernel)
    kernelpac.save(model, tmp_path / "model.kpac")
    assert_array_equal(kernelpac.load(tmp_path / "model.kpac").predict(fresh), model.predict(fresh))


@pytest.mark.parametrize("certificate", ["holdout", "margin", "prior"])
def test_no_counted_label_reaches_the_metric(certificate):
    X = np.random.default_rng(0).normal(size=(700, 8))
    y = X[:, 0] > 0

    def fit(labels):
        settings = {"certificate": certificate, "n_basis": 100, "assume_independent": True}
        return kernelpac.MarginSVC(random_state=0, **settings).fit(X, labels)

    model = fit(y)
    counted = np.isin(np.arange(len(y)), model.counted_rows_)
    other = fit(np.where(counted, X[:, 1] > 0, y))
    assert_array_equal(other.classifier_.space.projection.axes, model.classifier_.space.projection.axes)
