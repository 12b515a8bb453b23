"""Columns of rounding or chance do not shape a table's clusters, and all others are left alone."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine, make_circles
from sklearn.metrics import adjusted_rand_score

import kernelpac as kp
from kernelpac.estimators.weighted_table_features import WeightedTableFeatures

N_ROWS = 400
KINDS = np.arange(N_ROWS) % 3


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def measured(rng):
    centres = np.array([[0, 0], [8, 1], [2, 9]])
    return pd.DataFrame(centres[KINDS] + rng.normal(size=(N_ROWS, 2)), columns=["mass", "span"])


def noise(rng, n_columns):
    return pd.DataFrame(rng.normal(size=(N_ROWS, n_columns))).add_prefix("noise")


def with_chance_levels(table, rng):
    return table.assign(
        shift=rng.choice(["day", "night"], N_ROWS),
        plant=rng.choice(list("abcdef"), N_ROWS),
        stars=rng.integers(1, 6, N_ROWS),
    )


@pytest.mark.parametrize(("size", "dtype"), [(1, float), (1e9, float), (1e-9, float), (100, np.float32)])
def test_a_total_that_varies_by_rounding_is_constant(size, dtype, rng):
    total = (size * rng.dirichlet(np.ones(7), N_ROWS)).astype(dtype).sum(axis=1)
    assert np.ptp(total) > 0
    assert kp.TableFeatures().fit(measured(rng).assign(total=total)).set_aside_ == {"total": "constant"}


@pytest.mark.parametrize("exception", [np.nan, 90])
def test_rounding_is_not_scaled_up_beside_a_few_exceptions(exception, rng):
    total = (100 * rng.dirichlet(np.ones(7), N_ROWS)).sum(axis=1)
    total[:3] = exception
    encoded = kp.TableFeatures().fit_transform(pd.DataFrame({"total": total}))
    assert np.ptp(encoded[3:], axis=0).max() < 1e-9
    assert np.abs(encoded[0] - encoded[3]).max() >= 1


@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-20), (52.5, 1e-8), (1e15, 1)])
def test_small_true_differences_are_scaled(offset, unit, rng):
    table = pd.DataFrame({"reading": offset + unit * rng.integers(0, 30, N_ROWS)})
    assert kp.TableFeatures().fit_transform(table).std() == pytest.approx(1, rel=0.01)


def test_chance_levels_are_left_out_and_the_kinds_are_found(rng, tmp_path):
    table = with_chance_levels(measured(rng), rng).sample(frac=1, random_state=0)
    model = kp.EigenClustering(3, preprocessor=WeightedTableFeatures(), random_state=0).fit(table)
    assert model.preprocessor_.idle_ == {"shift": 0, "plant": 0, "stars": 0}
    assert adjusted_rand_score(KINDS[table.index], model.labels_) > 0.98
    kp.save(model, tmp_path / "model.kpac")
    assert np.array_equal(kp.load(tmp_path / "model.kpac").predict(table), model.labels_)


def test_a_category_that_goes_with_the_kinds_stays(rng):
    grade = np.where(rng.random(N_ROWS) < 0.5, KINDS, rng.integers(0, 3, N_ROWS))
    table = with_chance_levels(measured(rng), rng).assign(grade=np.array(list("xyz"))[grade])
    encoded = WeightedTableFeatures().set_output(transform="pandas").fit_transform(table)
    assert encoded.columns.tolist() == ["mass", "span", "grade=x", "grade=y", "grade=z"]


def test_the_flag_of_chance_gaps_is_left_out(rng):
    table = measured(rng)
    table.loc[rng.random(N_ROWS) < 0.1, "mass"] = np.nan
    assert WeightedTableFeatures().fit(table).get_feature_names_out().tolist() == ["mass", "span"]


def test_idle_measurements_share_a_small_variance(rng):
    variances = WeightedTableFeatures().fit_transform(measured(rng).join(noise(rng, 20))).var(axis=0)
    assert variances[:2] == pytest.approx(1)
    assert variances[2:].sum() == pytest.approx(0.5)


def test_clusters_in_one_column_keep_their_weight_beside_correlated_noise(rng):
    table = noise(rng, 3).assign(axis=6 * KINDS + rng.normal(size=N_ROWS))
    table["noise1"] += table["noise0"]
    assert list(WeightedTableFeatures().fit(table).idle_) == ["noise2"]


def faint_factor_beside_a_strong_pair(rng):
    table = pd.DataFrame(0.4 * rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 40))).add_prefix("item")
    return table.assign(again=table["item0"] + rng.normal(size=2000))


def kinds_in_categories(rng):
    answers = np.where(rng.random((N_ROWS, 4)) < 0.8, KINDS[:, None], rng.integers(0, 3, (N_ROWS, 4)))
    return pd.DataFrame(np.array(list("xyz"))[answers]).add_prefix("answer")


ORDINARY = {
    "iris": lambda rng: load_iris(as_frame=True).data,
    "wine": lambda rng: load_wine(as_frame=True).data,
    "rings": lambda rng: make_circles(N_ROWS, noise=0.04, factor=0.5, random_state=0)[0],
    "categories": kinds_in_categories,
    "faint factor": faint_factor_beside_a_strong_pair,
    "nothing related": lambda rng: with_chance_levels(noise(rng, 3), rng),
    "few rows": lambda rng: with_chance_levels(measured(rng), rng)[:40],
    "all constant": lambda rng: pd.DataFrame({"one": np.ones(N_ROWS)}),
}


@pytest.mark.parametrize("make", ORDINARY.values(), ids=ORDINARY)
def test_other_tables_are_encoded_as_usual(make, rng):
    table = make(rng)
    encoded = WeightedTableFeatures().fit_transform(table)
    assert np.array_equal(encoded, kp.TableFeatures().fit_transform(table))
