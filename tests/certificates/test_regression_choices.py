"""What the pilot chooses for a regression: a floor, a ceiling, the intervals' shape, and the regressor."""

import numpy as np
import pandas as pd
import pytest
from coverage_check import assert_covers
from numpy.testing import assert_array_equal

import kernelpac
from kernelpac import GibbsRegressor, SparseAdditiveRegressor
from kernelpac.core.regression.error_scale import ErrorScale, constant_error_scale
from kernelpac.core.regression.interval_shape import least_stretches, narrowest_shape, within_range
from kernelpac.io.migrations import upgraded_state
from kernelpac.io.stored_fields import FIELDS_BY_ESTIMATOR

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def linear(seed=0, **settings):
    return GibbsRegressor(kernel="linear", random_state=seed, **({"coverage": 0.9} | settings))


def claims(rng, n):
    X = rng.normal(size=(n, 3))
    return X, (rng.random(n) < 1 / (1 + np.exp(2 - 1.5 * X[:, 0]))) * rng.gamma(3, 200, n)


@pytest.mark.parametrize(("end", "sign"), [(0, 1), (35.1, 1), (100, -1)])
def test_targets_that_pile_up_at_an_end_get_narrow_intervals_within_it(end, sign):
    for seed in range(2):
        X, y = claims(np.random.default_rng(seed), 4000)
        y = end + sign * y
        model = linear(seed).fit(X[:1200], y[:1200])
        intervals, truth = model.predict_interval(X[1200:]), y[1200:]
        covered = np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))
        assert covered > 0.89
        assert (sign * (intervals - end) >= 0).all()
        assert np.diff(intervals).mean() < 2 * np.quantile(np.abs(truth - model.predict(X[1200:])), covered)


def test_a_constant_width_replaces_a_scale_that_is_wider(monkeypatch):
    rng = np.random.default_rng(0)
    y, zeros, table = rng.normal(size=500), np.zeros(500), rng.normal(size=(500, 1))
    scaled, plain = constant_error_scale(y, 0.9), ErrorScale.reaches
    monkeypatch.setattr(
        ErrorScale, "reaches", lambda self, *rows: plain(self, *rows) * np.exp(table * (self is scaled))
    )
    assert narrowest_shape(scaled, table, zeros, zeros, y, (-np.inf, np.inf), 0.9)[0] is not scaled
    assert (
        narrowest_shape(scaled, table, zeros, zeros, y * np.exp(table[:, 0]), (-np.inf, np.inf), 0.9)[0]
        is scaled
    )


@pytest.mark.parametrize("ends", [(0, np.inf), (-1, 1), (1, 1)])
@pytest.mark.parametrize("stretch", [0, 0.4, 1.9, 2, 5])
def test_an_interval_holds_its_target_exactly_from_the_least_stretch(ends, stretch):
    rng = np.random.default_rng(0)
    y, centres, reaches = rng.integers(-3, 4, 2000), rng.normal(0, 2, 2000), rng.uniform(0.2, 2, (2000, 2))
    lower, upper = within_range(centres[:, None] + stretch * reaches * [-1, 1], ends, cut=stretch < 2).T
    assert_array_equal(
        (lower <= y) & (y <= upper), least_stretches(y - centres, reaches, y, ends, 2) <= stretch
    )


def test_a_false_floor_leaves_the_coverage_true():
    rng, misses, false_floors = np.random.default_rng(0), 0, 0
    X, y = claims(rng, 5000)
    y[rng.random(5000) < 0.04] = -40
    for seed in range(60):
        chosen = rng.integers(5000, size=60)
        model = linear(seed, confidence=0.8, assume_independent=True).fit(X[chosen], y[chosen])
        lower, upper = model.predict_interval(X).T
        assert np.isfinite(upper - lower).all()
        misses += np.mean((lower <= y) & (y <= upper)) < model.certificate_.interval_coverage
        false_floors += model.regressor_.target_range[0] == 0
    assert false_floors > 10
    assert_covers(misses, 60, 0.1)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "model",
    [linear(), SparseAdditiveRegressor(n_chains=1, n_draws=20, coverage=0.9, random_state=0)],
    ids=["linear", "additive"],
)
def test_predictions_stay_among_the_targets_and_are_the_ones_certified(model, sign):
    X = np.random.default_rng(0).uniform(1, 5, (1600, 3))
    y = sign * X.prod(axis=1) ** 2
    model.fit(X[:600], y[:600])
    predicted = model.predict(X)
    lower, upper = model.predict_interval(X).T
    assert (sign * predicted).min() >= (sign * y).min()
    assert ((lower <= predicted) & (predicted <= upper) & (lower < upper)).all()
    losses = np.minimum((y - predicted) ** 2, model.clip_)
    assert model.certificate_.observed == pytest.approx(losses[model.counted_rows_].mean())


def test_a_sound_line_extrapolates_as_far_as_zero():
    rng = np.random.default_rng(0)
    X = rng.uniform(10, 20, (200, 1))
    model = linear().fit(X, X[:, 0] + 0.1 * rng.normal(size=200))
    predicted = model.predict([[40], [5], [-5]])
    assert predicted[:2] == pytest.approx([40, 5], abs=0.3)
    assert predicted[2] == 0


def test_a_stored_model_gains_no_floor():
    X, y = claims(np.random.default_rng(0), 400)
    model = linear().fit(X, y)
    fields = FIELDS_BY_ESTIMATOR["GibbsRegressor"]
    older = fields.stored_values(model)
    del older["target_range_"], older["uncut_from_"], older["limits_"], older["prediction_range_"]
    vars(model).update(fields.attributes(upgraded_state("GibbsRegressor", older)))
    intervals = model.predict_interval(X)
    assert intervals.min() < 0
    assert model.predict(X).min() < 0
    assert (intervals[:, 0] < model.predict(X)).all()


def table(target, n=240):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["volts", "amps", "other"])
    return frame.assign(out=target(frame) + 0.1 * rng.normal(size=n), site=rng.choice(["north", "south"], n))


@pytest.mark.parametrize(
    ("target", "options", "used"),
    [
        (lambda f: f.volts * f.amps, {}, "kernel"),
        (lambda f: f.volts * f.amps, {"regressor": "additive"}, "additive"),
        (lambda f: f.volts + f.amps, {}, "additive"),
        (lambda f: 0, {}, "additive"),
    ],
    ids=["product", "named", "sum", "noise"],
)
def test_the_kernel_regressor_is_used_only_where_it_helps(target, options, used):
    result = kernelpac.regress(table(target), target="out", **options)
    assert result.details["regressor"] == used
    assert isinstance(result.model, GibbsRegressor if used == "kernel" else SparseAdditiveRegressor)
    assert any("kernel regressor" in line for line in result.lines) == (used == "kernel")


def test_counted_rows_do_not_choose_the_regressor():
    frame = table(lambda f: f.volts * f.amps)
    first = kernelpac.regress(frame, target="out")
    assert first.details["held_out"]["model"] < 0.2 * first.details["held_out"]["mean"]
    frame.loc[first.model.counted_rows_, "out"] = 5 * frame.other
    second = kernelpac.regress(frame, target="out")
    rows = frame.drop(columns="out")
    assert_array_equal(second.model.predict(rows), first.model.predict(rows))
