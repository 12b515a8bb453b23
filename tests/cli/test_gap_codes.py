"""Values such as -999 that stand for a gap."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac.datasets.request import Request
from kernelpac.datasets.sources import read_dataset
from kernelpac.notices import caught

N = 200
rng = np.random.default_rng(0)
ORDINARY = {
    "returns": rng.normal(0, 4, N).round(2),
    "age": rng.integers(18, 100, N),
    "answer": rng.integers(1, 6, N),
    "income": rng.lognormal(10, 0.5, N).round(),
    "zero-inflated": np.where(rng.random(N) < 0.4, 0, rng.normal(1000, 10, N)),
    "claims": rng.negative_binomial(0.2, 0.05, N),
    "capped": np.minimum(rng.lognormal(3, 1, N), 99),
    "dose": rng.choice([0, 1, 10, 100, 1000], N),
    "price": rng.choice([9.99, 19.99, 29.99, 99.99], N),
    "flag": rng.choice([0, 999], N),
}


def notices_of_reading(data, **options):
    with caught((notices := []).append):
        read_dataset(Request(data, **options), labels="numeric" if "target" in options else "ignored")
    return list(map(str, notices))


def coded(column, *codes, dtype=float):
    values = ORDINARY[column].astype(dtype)
    values[: 9 * len(codes)] = np.repeat(codes, 9)
    return pd.DataFrame({"other": ORDINARY["returns"], "x": values})


def test_ordinary_ties_give_no_notice():
    assert notices_of_reading(pd.DataFrame(ORDINARY)) == []


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("column", "codes"),
    [
        ("returns", ["-99.99"]),
        ("returns", ["1e+20"]),
        ("returns", ["-999", "9999"]),
        ("age", ["998", "999"]),
        ("answer", ["99"]),
        ("income", ["-99"]),
    ],
)
def test_a_usual_code_far_from_its_column_is_a_gap(column, codes, dtype):
    table = coded(column, *map(float, codes), dtype=dtype)
    for options in ({}, {"target": "x"}):
        for code, notice in zip(codes, notices_of_reading(table, **options), strict=False):
            assert notice.startswith(f"{code} is read as a gap")
            assert "'x' (9 cells)" in notice
            assert "missing='none'" in notice
    truth = table["x"][9 * len(codes) :]
    assert read_dataset(Request(table), labels="ignored").rows["x"].dropna().equals(truth)
    assert np.array_equal(read_dataset(Request(table, target="x"), labels="numeric").labels, truth)
    apart = Request(table[["other"]], labels=table["x"].to_numpy())
    assert np.array_equal(read_dataset(apart, labels="numeric").labels, truth)
    for missing in (codes, "none", {"x": "none"}):
        assert notices_of_reading(table, missing=missing) == []
    assert read_dataset(Request(table, missing="none"), labels="ignored").rows.equals(table)


def test_real_values_that_look_like_codes_stay():
    rng = np.random.default_rng(2)
    pixels = pd.DataFrame(rng.integers(0, 256, (2000, 64))).add_prefix("p")
    pixels["p0"], pixels["p1"] = (rng.choice([0, 1, 2, top], 2000) for top in (99, 255))
    shop = pd.DataFrame(
        {
            "UnitPrice": np.r_[999, 999, 999, rng.uniform(5, 150, N - 3).round()],
            "a": rng.choice([9, 19, 49, 99, 999], N),
            "b": np.r_[999, 999, 999, rng.lognormal(5, 0.6, N - 3).clip(0, 900).round()],
            "frost": np.r_[-9, -9, rng.integers(-7, 30, N - 2)],
            **ORDINARY,
        }
    )
    for table in (pixels, shop):
        classes = rng.choice([1, 2, 99], len(table))
        data = read_dataset(Request(table.assign(y=classes), target="y"), labels="required")
        assert data.rows.equals(table)
        assert np.array_equal(data.labels, classes)


def test_another_far_value_is_named_with_the_option_that_settles_it():
    (notice,) = notices_of_reading(coded("returns", -345.6))
    assert "missing='-345.6'" in notice


def test_an_array_with_a_code_is_refused_unless_it_is_kept():
    array = coded("returns", -999).to_numpy()
    with pytest.raises(ValueError, match=r"-999.*column 1.*missing='none'"):
        kernelpac.spectrum(array)
    with pytest.raises(ValueError, match=r"-999.*the target"):
        kernelpac.regress(array[:, :1], labels=array[:, 1])
    assert kernelpac.spectrum(array, missing="none").data.rows.min() == -999


def test_a_spectrum_is_of_the_values_without_the_code(run):
    coded("returns", -999).drop(columns="other").to_csv("t.csv", index=False)
    assert "--missing none" in run("spectrum", "t.csv").err
    result = run("spectrum", "t.csv", "--json").result
    assert result["n_gaps"] == 9
    assert result["eigenvalues"][0] == pytest.approx(16, rel=0.3)
    assert run("spectrum", "t.csv", "--missing", "none", "--json").result["n_gaps"] == 0


def test_codes_may_be_words_or_belong_to_one_column(tmp_path):
    (path := tmp_path / "t.csv").write_text("a;b;c\n1,5;0;x\nunknown;7;unknown\n-9,90;3;-9,9\n0;2;y\n")
    with pytest.raises(ValueError, match=r"'unknown'.*--missing VALUE"):
        kernelpac.load_table(path)
    for missing in (["unknown", -9.9, "B=0"], {"a": ["unknown", "-9,9"], "b": 0, "c": ["unknown", -9.9]}):
        table = kernelpac.load_table(path, missing=missing).astype(object).where(pd.notna, None)
        assert table.to_dict("list") == {
            "a": [1.5, None, None, 0],
            "b": [None, 7, 3, 2],
            "c": ["x", None, None, "y"],
        }


def test_an_identifier_or_a_group_may_be_called_as_a_code():
    table = pd.DataFrame({"row": [999, 1], "site": [999, 2], "x": [999, 3]})
    data = read_dataset(Request(table, id="row", groups="site", missing=999), labels="ignored")
    assert (data.items[0], data.groups[0], data.rows["x"].isna().sum()) == ("999", "999", 1)


@pytest.mark.parametrize(
    ("job", "options"),
    [("train", {"no_margin_bound": True, "missing": {"y": -999}}), ("regress", {"draws": 8})],
)
def test_a_saved_model_remembers_the_codes(run, job, options):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(140, 2))
    gaps = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": (x.sum(axis=1) > 0) * 1})
    gaps = gaps.mask(rng.random(gaps.shape) < 0.15)
    codes = gaps.fillna(-999)
    codes[80:].rename(columns=str.upper).to_csv("new.csv", index=False)
    getattr(kernelpac, job)(codes[:80], target="y", **options).save("m")

    expected = kernelpac.predict("m", gaps[80:]).table
    pd.testing.assert_frame_equal(kernelpac.predict("m", "new.csv").table, expected)
    assert len({kernelpac.certify("m", data).certificate.bound for data in ("new.csv", gaps[80:])}) == 1
    direct = kernelpac.load(Path("m/model.kpac")).predict(codes.loc[80:, ["a", "b"]])
    assert direct.tolist() == pytest.approx(expected["prediction"].tolist())


def test_a_code_of_one_column_is_a_gap_beside_wider_values_too():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"calm": rng.normal(size=300), "wild": rng.uniform(-45, 90, 300)})
    table.loc[:9, "calm"] = table.loc[20:29, "wild"] = -99.99
    assert kernelpac.spectrum(table).to_dict()["n_gaps"] == 20
