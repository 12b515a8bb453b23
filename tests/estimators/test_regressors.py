"""GibbsRegressor and SparseAdditiveRegressor as their users meet them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from kernelpac import GibbsRegressor, SparseAdditiveRegressor, TableFeatures, load, save

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SHORT = SparseAdditiveRegressor(n_chains=1, n_draws=60, certificate=None, random_state=0)
CHECKED = [
    GibbsRegressor(n_basis=30),
    GibbsRegressor(kernel="linear"),
    SparseAdditiveRegressor(n_chains=1, n_draws=8),
]


def truth(X):
    return -np.sin(2 * X[:, 0]) + X[:, 1] ** 3 + X[:, 2] + np.exp(-X[:, 3]) - np.e / 2


def paper(n, p):
    rng = np.random.default_rng(100)
    X = rng.uniform(-1, 1, (n, p))
    return X, truth(X) + rng.normal(0, 0.1**0.5, n), rng.uniform(-1, 1, (500, p))


def short(**settings):
    return clone(SHORT).set_params(**settings)


@pytest.fixture(scope="module")
def houses():
    rng, n = np.random.default_rng(0), 500
    table = pd.DataFrame(
        {
            "id": np.arange(n),
            "area": rng.uniform(5e5, 9e5, n),
            "town": rng.choice(["a", "b", "c"], n),
            "rooms": rng.integers(2, 4, n),
            "sold": pd.date_range("2020-01-01", periods=n),
            "junk": rng.lognormal(size=n),
            "country": "x",
        }
    )
    y = 10 * ((table.area - 7e5) / 2e5) ** 2 + table.town.map({"a": -4, "b": 0, "c": 4}) + 3 * table.rooms
    table.loc[::10, "area"] = np.nan
    y[::10] += 20
    y += rng.standard_normal(n)
    return table, y, short(certificate="auto").fit(table, y)


@pytest.mark.filterwarnings("ignore::UserWarning")
@estimator_checks.parametrize_with_checks(CHECKED)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", CHECKED, ids=str)
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("shape", [(60, 4), (15, 40)], ids=["tall", "wide"])
def test_the_linear_posterior_is_the_gibbs_density(shape):
    X, y, fresh = paper(*shape)
    model = GibbsRegressor(kernel="linear", temperature=0.01, certificate=None, working_memory=0.02).fit(X, y)
    rows, new = (np.column_stack([np.ones(len(a)), (a - X.mean(axis=0)) / X.std(axis=0)]) for a in (X, fresh))
    prior = np.diag([0] + [1 / (model.regressor_.posterior.prior_variance * y.var())] * shape[1])
    covariance = np.linalg.inv(2 * 100 * rows.T @ rows / len(y) + prior)
    assert_allclose(model.predict(fresh), new @ covariance @ (2 * 100 * y @ rows / len(y)), atol=1e-8)
    assert_allclose(model.predict_std(fresh) ** 2, np.sum(new @ covariance * new, axis=1))
    assert_allclose(model.predict(fresh), fresh @ model.coef_ + model.intercept_, atol=1e-8)


@pytest.mark.parametrize("feature_map", ["nystrom", "fourier"])
def test_kernel_regression_finds_the_function_and_the_noise(feature_map):
    X, y, fresh = paper(500, 4)
    model = GibbsRegressor(feature_map=feature_map, n_basis=150, certificate=None, random_state=0).fit(X, y)
    assert np.mean((model.predict(fresh) - truth(fresh)) ** 2) < 0.04
    assert model.noise_std_ == pytest.approx(0.1**0.5, rel=0.15)
    assert model.predict_std(fresh + 100).min() > 3 * model.predict_std(fresh).mean()


@pytest.mark.parametrize("template", [*CHECKED[:2], SHORT], ids=str)
def test_draws_spread_units_and_model_files(template, tmp_path):
    X, y, fresh = paper(100, 4)
    fresh = np.vstack([fresh[:9], np.full(4, 30)])
    model = clone(template).set_params(certificate="auto", random_state=0).fit(X, y)
    draws, spread = model.predict_draws(fresh, 4000, random_state=0), model.predict_std(fresh)
    assert (np.abs(draws.mean(axis=1) - model.predict(fresh)) < 0.1 * spread).all()
    assert_allclose(draws.std(axis=1), spread, rtol=0.08)

    rescaled = clone(model).fit(1024 * X, y / 4096)
    assert_allclose(4096 * rescaled.predict(1024 * fresh), model.predict(fresh), atol=1e-5)

    save(model, tmp_path / "model.kpac")
    loaded = load(tmp_path / "model.kpac")
    assert loaded.certificate_ == model.certificate_
    assert_array_equal(loaded.predict(fresh), model.predict(fresh))
    assert_array_equal(loaded.predict_draws(fresh, 4000, random_state=0), draws)


@pytest.mark.parametrize("prior", ["gaussian", "uniform"])
def test_four_columns_are_found_among_more_columns_than_rows(prior):
    X, y, fresh = paper(200, 250)
    model = short(prior=prior).fit(X, y)
    assert model.selected_columns_ == ["x0", "x1", "x2", "x3"]
    assert np.mean((model.predict(fresh) - truth(fresh)) ** 2) < 0.04
    assert model.noise_std_ == pytest.approx(0.1**0.5, rel=0.2)
    assert model.certificate_ is None


def test_noise_selects_nothing_and_default_chains_converge():
    X, y, _ = paper(200, 10)
    model = SparseAdditiveRegressor(random_state=0).fit(X, y - truth(X))
    assert model.selected_columns_ == []
    assert model.converged_


def test_fast_waves_long_tails_and_exact_fits():
    X, y, fresh = paper(300, 4)
    noise = y - truth(X)
    waves = short().fit(X, np.sin(2 * np.pi * X[:, 0]) + noise)
    assert np.mean((waves.predict(fresh) - np.sin(2 * np.pi * fresh[:, 0])) ** 2) < 0.03
    tail = short().fit(np.exp(3 * X), X[:, 0] + noise)
    assert np.mean((tail.predict(np.exp(3 * fresh)) - fresh[:, 0]) ** 2) < 0.02
    assert short().fit(X[:, [0, 0, 1]], X[:, 0]).score(X[:, [0, 0, 1]], X[:, 0]) > 0.9999
    assert_allclose(short().fit(X, np.full(300, 7.0)).predict(fresh), 7, atol=1e-3)


def test_a_raw_table_is_reported_by_its_own_names_and_units(houses):
    table, _, model = houses
    assert model.selected_columns_ == ["area", "town", "rooms"]
    assert model.set_aside_ == {"id": "identifier", "sold": "date", "country": "constant"}
    assert_array_equal(model.inclusion_probabilities_.round(), [0, 1, 1, 1, 0, 0, 0])
    area, town = model.effect("area"), model.effect(2)
    assert area.values[[0, -1]] == pytest.approx([5e5, 9e5], rel=0.03)
    assert np.std(area.mean - 10 * ((area.values - 7e5) / 2e5) ** 2) < 0.6
    assert ((area.lower < area.mean) & (area.mean < area.upper)).all()
    assert area.missing[1] > area.upper.max()
    assert town.values.tolist() == ["a", "b", "c"]
    assert np.diff(town.mean) == pytest.approx([4, 4], abs=1)
    moved = table.iloc[[1, 1]].assign(area=area.values[[10, 50]])
    assert np.diff(model.predict(moved))[0] == pytest.approx(area.mean[50] - area.mean[10])
    for column, cause in (("id", "set aside"), ("aera", "not the name"), (7, "not the name")):
        with pytest.raises(ValueError, match=cause):
            model.effect(column)


def test_weekdays_and_many_levels_have_effects():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(700, size=800), unit="D")
    shops = rng.integers(50, size=800)
    worth = rng.normal(0, 5, 50)
    table = pd.DataFrame({"day": days, "shop": [f"shop {number}" for number in shops]})
    model = short().fit(table, 10 * (days.day_of_week == 5) + worth[shops] + rng.normal(size=800))
    day = model.effect("day")
    assert day.values[day.mean.argmax()] == "Sat"
    shop = model.effect("shop")
    truth = [worth[int(name.split()[1])] for name in shop.values]
    assert np.corrcoef(shop.mean, truth)[0, 1] > 0.9


def test_unseen_values_take_the_nearest_end_and_unseen_levels_add_nothing(houses):
    table, y, model = houses
    row = table.iloc[[1, 1]]
    assert np.ptp(model.predict(row.assign(rooms=[3, 40], area=[1e6, 1e12]))) < 1e-9
    assert np.diff(model.predict(row.assign(town=["new", "c"])))[0] == pytest.approx(
        model.effect("town").mean[2]
    )
    declared = short(categorical=["rooms"]).fit(table, y)
    rooms = declared.effect("rooms")
    assert rooms.values.tolist() == ["2", "3"]
    assert np.diff(declared.predict(row.assign(rooms=[40, 3])))[0] == pytest.approx(rooms.mean[1])


def test_preprocessors_keep_the_names_and_a_table_model_survives_saving(houses, tmp_path):
    table, y, model = houses
    assert short(preprocessor=TableFeatures()).fit(table, y).selected_columns_ == model.selected_columns_
    scaled = short(preprocessor=StandardScaler()).fit(
        table[["junk", "rooms"]], 3 * table.rooms + np.cos(table.id)
    )
    assert scaled.selected_columns_ == ["rooms"]
    save(model, tmp_path / "model.kpac")
    loaded = load(tmp_path / "model.kpac")
    assert_array_equal(loaded.predict(table), model.predict(table))
    assert_array_equal(loaded.effect("area").lower, model.effect("area").lower)


@pytest.mark.parametrize(
    ("settings", "advice"),
    [({"n_draws": 10}, "raise n_draws"), ({"prior": "uniform", "radius": 0.3}, "raise radius")],
)
def test_poor_mixing_is_reported(settings, advice):
    with pytest.warns(ConvergenceWarning, match=advice):
        assert not short(**settings).fit(*paper(200, 4)[:2]).converged_


def test_copies_in_groups_are_not_mistaken_for_an_absence_of_noise():
    X, y, _ = paper(150, 4)
    groups = np.repeat(np.arange(150), 3)
    model = GibbsRegressor(random_state=0).fit(X[groups], y[groups], groups)
    assert model.noise_std_ == pytest.approx(0.1**0.5, rel=0.4)
    assert model.certificate_.clipped_share < 0.05


def test_copies_stay_on_one_side_of_the_split():
    X, y, _ = paper(100, 4)
    with pytest.warns(UserWarning, match="Each set of copies counts as one draw"):
        model = GibbsRegressor(kernel="linear", random_state=0).fit(np.tile(X, (2, 1)), np.tile(y, 2))
    assert np.count_nonzero(np.bincount(model.counted_rows_ % 100) == 2) == model.certificate_.n
    assert len(model.counted_rows_) == 2 * model.certificate_.n > 0


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (GibbsRegressor(kernel="poly"), [1, 2], "'linear'"),
        (GibbsRegressor(temperature=0), [1, 2], "temperature"),
        (GibbsRegressor(clip=np.inf), [1, 2], "clip"),
        (GibbsRegressor(), ["cat", "dog"], "MarginSVC"),
        (GibbsRegressor(), [1, 1e200], "too large"),
        (SHORT, [1, np.nan], "NaN"),
        (SHORT, [1, 2, 3], "2 rows"),
        (short(alpha=0.5), [1, 2], "alpha"),
        (short(prior="flat"), [1, 2], "prior"),
        (short(categorical=["colour"]), [1, 2], "colour"),
    ],
)
def test_bad_input_names_its_cause(model, y, cause):
    with pytest.raises(ValueError, match=cause):
        clone(model).fit([[0.0], [1.0]], y)
