import numpy as np
import pandas as pd
import pytest
from sklearn.utils import estimator_checks

from kernelpac import MarginSVC, TableFeatures, load, save


@estimator_checks.parametrize_with_checks([TableFeatures()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_dataframe_column_names_consistency,
    ],
)
def test_names_and_output_checks(check):
    check("TableFeatures", TableFeatures())


def patients(n=400, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "patient_id": rng.permutation(n) + 7000,
            "seen": pd.date_range("2020-01-01", periods=n).strftime("%Y-%m-%d"),
            "site": "north",
            "income": rng.normal(300_000, 80_000, n),
            "marker": rng.uniform(size=n),
            "ward": rng.choice(["a", "b", None], n),
        }
    )
    table.loc[::10, "income"] = np.nan
    return table, table["marker"].to_numpy() > 0.5


def test_columns_are_set_aside_imputed_and_scaled():
    table, _ = patients()
    features = TableFeatures().fit(table)
    assert features.set_aside_ == {"patient_id": "identifier", "seen": "date", "site": "constant"}
    assert features.n_missing_["income"] == 40
    out = pd.DataFrame(features.transform(table), columns=features.get_feature_names_out())
    assert list(out) == ["income", "income missing", "marker", "ward missing", "ward=a", "ward=b"]
    np.testing.assert_allclose(out[["income", "marker"]].std(ddof=0), 1)
    np.testing.assert_array_equal(out["ward=a"], table["ward"] == "a")


def test_a_huge_column_does_not_drown_the_informative_one(tmp_path):
    table, y = patients()
    fresh, truth = patients(seed=1)
    model = MarginSVC(preprocessor=TableFeatures(), random_state=0).fit(table, y)
    assert model.score(fresh, truth) > 0.9
    save(model, tmp_path / "model.kpac")
    np.testing.assert_array_equal(
        load(tmp_path / "model.kpac").predict_proba(fresh), model.predict_proba(fresh)
    )


def test_scaling_inside_the_guarantee_never_sees_counted_rows():
    table, y = patients()
    # Named rows keep their sides when their cells are edited.
    names = np.arange(len(table))
    model = MarginSVC(preprocessor=TableFeatures(), random_state=0).fit(table, y, groups=names)
    changed = table.copy()
    changed.loc[model.counted_rows_, "marker"] *= 50
    other = MarginSVC(preprocessor=TableFeatures(), random_state=0).fit(changed, y, groups=names)
    np.testing.assert_array_equal(other.decision_function(table), model.decision_function(table))


def test_one_sentinel_does_not_flatten_a_column():
    values = np.random.default_rng(0).normal(size=(500, 1))
    values[0] = 999_999
    assert TableFeatures().fit_transform(values)[1:].std() > 0.3


def test_declared_categories_and_unseen_levels():
    features = TableFeatures(categorical=["code"]).fit(pd.DataFrame({"code": [2, 3, 3, 2]}))
    out = features.transform(pd.DataFrame({"code": [3.0, 7.0, np.nan]}))
    np.testing.assert_array_equal(out, [[0, 1], [0, 0], [0, 0]])


def test_aligned_matches_by_name_and_names_what_is_missing():
    table, _ = patients()
    features = TableFeatures().fit(table)
    shuffled = table[["ward", "marker", "income"]].assign(extra=1)
    np.testing.assert_array_equal(features.transform(features.aligned(shuffled)), features.transform(table))
    with pytest.raises(ValueError, match=r"'marker' \(is it 'markr'\?\)"):
        features.aligned(table.rename(columns={"marker": "markr"}))


def test_text_in_a_numeric_column_is_named():
    features = TableFeatures().fit(pd.DataFrame({"dose": [1.0, 2.0, 4.0]}))
    with pytest.raises(ValueError, match=r"'dose'.*'high'"):
        features.transform(pd.DataFrame({"dose": ["1", "high"]}))


@pytest.mark.parametrize("n", [26, 76, 301])
def test_columns_learned_together_get_what_numpy_gives_each(n):
    rng = np.random.default_rng(n)
    X = rng.standard_cauchy((n, 40))
    X[rng.random(X.shape) < np.linspace(0, 0.6, 40)] = np.nan
    model = TableFeatures().fit(X)
    expected = []
    for values in X.T:
        gaps = np.isnan(values)
        first, last = np.nanquantile(values, [0.02, 0.98], method="nearest")
        reach = 10 * (last - first)
        filled = np.clip(np.where(gaps, np.nanmedian(values), values), first - reach, last + reach)
        expected += [(filled - filled.mean()) / filled.std(), *[gaps] * int(gaps.any())]
    np.testing.assert_array_equal(model.transform(X), np.column_stack(expected))


def test_plain_numbers_are_not_looked_at_one_column_at_a_time(monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.poisson(30, (50, 300))).add_prefix("gene").assign(row=range(50), zero=0)
    looked_at = []
    monkeypatch.setattr("kernelpac.columns.kinds.is_date", lambda name, _: looked_at.append(name))
    assert TableFeatures().fit(table).set_aside_ == {"row": "identifier", "zero": "constant"}
    assert looked_at == ["row"]
