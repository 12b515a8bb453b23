"""GibbsRegressor learns which columns matter from the pilot alone, and still knows its errors."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from kernelpac import GibbsRegressor, load, save
from kernelpac.core.kernels.normalised import LaplaceKernel
from kernelpac.core.kernels.projection import Projection
from kernelpac.learners.metric import LearnedMetric
from kernelpac.learners.regression import kernel_search

_rng = np.random.default_rng(0)
X = _rng.uniform(-1, 1, (2500, 15))
Y = np.sin(3 * X[:, 0]) * X[:, 1] + 0.1 * _rng.normal(size=2500)


def fresh_error(model):
    return np.mean((model.predict(X[500:]) - Y[500:]) ** 2)


@pytest.fixture(scope="module")
def model():
    return GibbsRegressor(n_basis=100, coverage=0.9, random_state=0).fit(X[:500], Y[:500])


def test_idle_columns_cost_little_and_both_claims_hold(model):
    as_given = clone(model).set_params(gamma=[0.01, 0.05, 0.2, 1.0]).fit(X[:500], Y[:500])
    assert as_given.regressor_.posterior.features.projection is None
    assert fresh_error(model) < 0.3 * fresh_error(as_given)
    assert fresh_error(model) < model.certificate_.bound
    lower, upper = model.predict_interval(X).T
    assert 0.9 <= np.mean((lower <= Y) & (upper >= Y)) < 0.98


def test_counted_rows_do_not_shape_the_metric(model):
    y = Y[:500].copy()
    y[model.counted_rows_] = X[model.counted_rows_, 5]
    assert_array_equal(clone(model).fit(X[:500], y).predict(X), model.predict(X))


def test_a_mistyped_row_gets_no_absurd_prediction():
    y = X[:200, 0] + X[:200, 1]
    wide = GibbsRegressor(gamma=0.001, certificate=None, random_state=0).fit(X[:200, :2], y)
    assert y.max() <= wide.predict([[10, 10]])[0] < 1.5 * y.max()


def test_the_metric_is_stored(model, tmp_path):
    save(model, tmp_path / "model.kpac")
    assert_array_equal(load(tmp_path / "model.kpac").predict_interval(X), model.predict_interval(X))


@pytest.mark.parametrize("gamma", ["auto", 0.3])
def test_the_laplace_kernel_can_be_named(gamma):
    model = GibbsRegressor(kernel="laplace", gamma=gamma, random_state=0).fit(X[:500, :3], Y[:500])
    assert isinstance(model.regressor_.posterior.features.basis.kernel, LaplaceKernel)
    assert model.score(X[500:, :3], Y[500:]) > 0.8


def test_a_metric_that_overfits_does_not_shrink_the_expected_error(monkeypatch):
    def least_squares_direction(sample, targets, rng, kernel):
        direction = np.linalg.lstsq(sample, targets - targets.mean())[0]
        return LearnedMetric(Projection(np.zeros(sample.shape[1]), direction))

    monkeypatch.setattr(kernel_search, "learn_metric", least_squares_direction)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2400, 150))
    y = rows[:, 0] + 0.3 * rng.normal(size=2400)
    model = GibbsRegressor(n_basis=30, certificate=None, random_state=0).fit(rows[:400], y[:400])
    assert model.regressor_.posterior.features.projection is not None
    error = np.mean((model.predict(rows[400:]) - y[400:]) ** 2)
    assert model.regressor_.expected_squared_error == pytest.approx(error, rel=0.3)
