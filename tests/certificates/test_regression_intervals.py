"""Prediction intervals and the log target, against a population whose truth is known exactly."""

import numpy as np
import pandas as pd
import pytest
from coverage_check import assert_covers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import kernelpac
from kernelpac import GibbsRegressor, SparseAdditiveRegressor
from kernelpac.certificates.regression import calibrated_intervals_certificate
from kernelpac.certificates.split import Budget, Split
from kernelpac.notices import InputError, ScarceDataWarning

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

_rng = np.random.default_rng(0)
X = _rng.uniform(-1, 1, (6000, 3))
SPREAD = 0.2 * np.exp(1.5 * X[:, 1])
Y = 2 * X[:, 0] + SPREAD * _rng.normal(size=6000)
POPULATIONS = {
    "plain": (X[:2000], Y[:2000]),
    "ties": (np.sign(X[:2000, :1]), 0.1 * (1 + np.abs(Y[:2000]).round().clip(0, 2))),
    "a poor model": (X[:2000], 5 * np.sin(9 * X[:2000, 0]) + _rng.standard_t(2, 2000)),
}
LINEAR = GibbsRegressor(kernel="linear", coverage=0.9, random_state=0)
KERNEL = GibbsRegressor(n_basis=30, gamma=0.2, coverage=0.9, random_state=0)
ADDITIVE = SparseAdditiveRegressor(n_chains=1, n_draws=20, coverage=0.9, random_state=0)


def held(model, rows, y):
    lower, upper = model.predict_interval(rows).T
    return (lower <= y) & (y <= upper)


@pytest.mark.parametrize(
    ("population", "copies", "scale"),
    [("plain", 1, "linear"), ("plain", 6, "linear"), ("ties", 1, "log"), ("a poor model", 1, "linear")],
)
def test_both_claims_hold_together(population, copies, scale):
    (rows, y), rng, misses = POPULATIONS[population], np.random.default_rng(1), 0
    groups = np.repeat(np.arange(90), copies)
    for seed in range(60):
        chosen = rng.integers(len(y), size=90)[groups]
        model = clone(LINEAR).set_params(coverage=0.7, confidence=0.8, target_scale=scale, random_state=seed)
        model.set_params(assume_independent=True)  # The source repeats its rows, which would pass for copies.
        found = model.fit(rows[chosen], y[chosen], groups if copies > 1 else None).certificate_
        assert (found.n, found.interval_coverage) == (45, 0.7)
        risk = np.minimum((y - model.predict(rows)) ** 2, found.clip).mean()
        misses += risk > found.bound or held(model, rows, y).mean() < 0.7
    assert_covers(misses, 60, 0.2)


def test_the_intervals_use_their_half_of_delta_and_little_less():
    rng, split, zeros = np.random.default_rng(0), Split.counting_all(200, None), np.zeros(200)
    # Uniform stretches make the true coverage equal to the stretch that is chosen.
    chosen = [
        calibrated_intervals_certificate(zeros, zeros, 1.0, rng.random(200), 0.8, split, Budget(0.8))[1]
        for _ in range(400)
    ]
    misses = np.sum(np.array(chosen) < 0.8)
    assert_covers(misses, 400, 0.1)
    assert misses > 20


@pytest.mark.parametrize("template", [KERNEL, ADDITIVE], ids=["kernel", "additive"])
def test_widths_follow_the_noise_and_are_near_the_true_quantiles(template):
    model = clone(template).fit(X[:3000], Y[:3000])
    inside, widths = held(model, X[3000:], Y[3000:]), np.diff(model.predict_interval(X[3000:]))[:, 0]
    assert 0.89 < inside.mean() < 0.94
    assert inside[X[3000:, 1] > 0.6].mean() > 0.85
    assert np.abs(np.log(widths / (2 * 1.645 * SPREAD[3000:]))).mean() < 0.17


def test_skewed_errors_give_lopsided_intervals():
    y = X[:, 0] + np.random.default_rng(0).exponential(size=6000)
    model = clone(LINEAR).fit(X, y)
    below, above = np.abs(model.predict_interval(X[:50]) - model.predict(X[:50])[:, None]).T
    assert (above > 1.2 * below).all()
    centred = 2 * np.quantile(np.abs(y - model.predict(X)), held(model, X, y).mean())
    assert (above + below < 0.95 * centred).all()


@pytest.mark.parametrize("scale", ["linear", "log"])
@pytest.mark.parametrize("unit", [0.1, 1e9 / 7])
def test_a_target_that_ties_with_an_end_is_inside(scale, unit):
    rows, y = np.zeros((400, 1)), unit * np.resize([1.0, 3.0], 400)
    model = clone(LINEAR).set_params(target_scale=scale).fit(rows, y)
    assert held(model, rows, y).all()
    assert np.diff(model.predict_interval(rows[:1])).item() < 2.3 * unit


@pytest.mark.parametrize("template", [KERNEL, ADDITIVE], ids=["kernel", "additive"])
@pytest.mark.parametrize("groups", [None, np.arange(600) // 3], ids=["rows", "groups"])
def test_counted_rows_set_the_stretch_alone(template, groups):
    y = np.exp(Y[:600])
    first = clone(template).set_params(target_scale="log").fit(X[:600], y, groups)
    y[first.counted_rows_] *= 5
    second = clone(first).fit(X[:600], y, groups)
    reaches = [np.log(m.predict_interval(X[:50]) / m.predict(X[:50])[:, None]) for m in (first, second)]
    assert second.clip_ == first.clip_
    assert_allclose(reaches[1] / reaches[0], second.interval_stretch_ / first.interval_stretch_, rtol=1e-4)
    assert second.interval_stretch_ > 2 * first.interval_stretch_


def test_delta_is_halved_only_for_intervals():
    both = clone(LINEAR).fit(X[:300], Y[:300]).certificate_
    # Each fit first pays 0.001 for its checks.
    alone = clone(LINEAR).set_params(coverage=None, confidence=1 - 0.049 / 2 - 0.001).fit(X[:300], Y[:300])
    assert alone.certificate_.bound == pytest.approx(both.bound)
    assert alone.certificate_.interval_coverage is None
    with pytest.raises(InputError, match="no intervals"):
        alone.predict_interval(X)


@pytest.mark.parametrize("n", [1, 10, 40, 70])
@pytest.mark.parametrize("template", [LINEAR, ADDITIVE], ids=["linear", "additive"])
def test_too_few_rows_say_how_many_would_do(template, n):
    with pytest.warns(ScarceDataWarning, match="about 72 in all would do"):
        model = clone(template).fit(X[:n], Y[:n])
    assert model.certificate_.interval_coverage < 0.9
    assert "about 72 in all would do" in str(model.certificate_)
    assert held(model, X, Y).mean() >= model.certificate_.interval_coverage
    assert clone(template).fit(X[:72], Y[:72]).certificate_.interval_coverage == 0.9


@pytest.mark.parametrize("template", [LINEAR, ADDITIVE], ids=["linear", "additive"])
def test_a_log_target_is_answered_and_certified_in_its_own_units(template, tmp_path):
    price = pd.Series(1000 * np.exp(Y), name="price")
    model = clone(template).set_params(target_scale="log").fit(X[:600], price[:600])
    predicted, intervals = model.predict(X), model.predict_interval(X)
    assert np.median(predicted / (1000 * np.exp(2 * X[:, 0]))) == pytest.approx(1, abs=0.1)
    assert (intervals[:, 0] < predicted).all()
    assert (model.predict_interval(30 * X) > 0).all()
    assert model.predict(30 * X).max() < 5 * price.max()
    assert_allclose(model.predict_draws(X[:5], 2000, 0).std(axis=1), model.predict_std(X[:5]), rtol=0.15)

    losses = np.minimum((price - predicted) ** 2, model.clip_)
    fresh = model.certify(X[600:], price[600:])
    assert model.certificate_.observed == pytest.approx(losses[model.counted_rows_].mean())
    assert fresh.observed == pytest.approx(losses[600:].mean())
    assert 0 < held(model, X[600:], price[600:]).mean() - fresh.interval_coverage < 0.015
    assert " in price, and its intervals hold at least" in str(fresh)
    assert model.certify(X[:600], price[:600]).vacuous

    kernelpac.save(model, tmp_path / "model.kpac")
    assert_array_equal(kernelpac.load(tmp_path / "model.kpac").predict_interval(X), intervals)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target_scale": "log"}, "must be positive"),
        ({"target_scale": "sqrt"}, "target_scale"),
        ({"coverage": 90}, "such as 0.9"),
        ({"certificate": None}, "held-out rows"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        clone(LINEAR).set_params(**settings).fit(X[:50], Y[:50])
