"""spectrum on dated rows, and limits for named combinations."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelpac

DAYS = pd.date_range("2020-01-01", periods=900)


@pytest.fixture
def returns(run):
    rng = np.random.default_rng(0)
    values = 0.01 * (rng.normal(size=(900, 1)) + 0.4 * rng.normal(size=(900, 3)))
    values[500] = -0.08
    return pd.DataFrame(values.round(6), columns=["A", "B", "<c>"], index=DAYS)


def test_dates_in_order_choose_the_period_however_they_are_written(run, returns):
    returns.rename_axis("Date").to_csv("iso.csv")
    result = run("spectrum", "iso.csv", "-o", "out", "--json").result
    found = result["certificate"]
    assert (found["ordered"], found["period"], result["n_above_rest"]) == (
        True,
        ["2020-01-21", "2022-06-18"],
        1,
    )
    assert "'Date' are in order" in result["notices"][0]
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "one component stands above the rest" in page
    assert f"{DAYS[500].date()}</td><td>yes" in page
    scores = pd.read_csv("out/scores.csv")
    assert str(DAYS[500].date()) in scores.query("capped")["date"].tolist()
    pd.testing.assert_frame_equal(kernelpac.predict("out", returns).table, scores, check_dtype=False)

    returns.set_axis(DAYS.strftime("%d/%m/%Y"))[::-1].rename_axis("day").to_csv("newest-first.csv")
    forms = [
        kernelpac.spectrum("newest-first.csv"),
        kernelpac.spectrum("iso.csv", id="date"),
        kernelpac.spectrum(returns),
    ]
    assert all(form.certificate.upper == pytest.approx(found["upper"]) for form in forms)
    assert forms[0].certificate.period == ("21/01/2020", "18/06/2022")
    assert not run("spectrum", "iso.csv", "--no-ordered", "--json").result["certificate"]["ordered"]
    jumbled = returns.set_axis(DAYS[np.random.default_rng(0).permutation(900)])
    assert not kernelpac.spectrum(jumbled).certificate.ordered
    assert kernelpac.spectrum(returns, standardize=True).certificate.period[0] == "2020-01-21"


def test_prices_are_noticed_whether_or_not_they_are_taken_as_a_series(returns):
    prices = kernelpac.spectrum(np.exp(returns.cumsum()), ordered=False)
    assert any("look like prices" in str(notice) for notice in prices.notices)
    assert "declared not to be a series" in str(prices.certificate)
    undated = kernelpac.spectrum(np.exp(returns.cumsum()).to_numpy())
    assert undated.certificate.ordered
    assert any("look like prices" in str(notice) for notice in undated.notices)
    assert not any("prices" in str(notice) for notice in kernelpac.spectrum(returns).notices)


def test_weights_give_limits_on_standard_deviations(run, returns):
    returns.to_csv("r.csv", index=False)
    Path("long.csv").write_text("stock,pair\nb,50%\nA,50%\n")
    Path("wide.csv").write_text("name,B,A\npair,0.5,0.5\n")
    (row,) = run("spectrum", "r.csv", "--weights", "long.csv", "-o", "out", "--json").result["combinations"]
    assert row["lower"] < 0.01 * np.sqrt(1.08) < row["upper"] < 2 * row["estimate"]
    assert list(pd.read_csv("out/combinations.csv")["combination"]) == ["pair"]
    for weights in ("wide.csv", {"A": 0.5, "B": 0.5}, {"pair": {"A": 0.5, "B": 0.5}}, [0.5, 0.5, 0]):
        (same,) = kernelpac.spectrum("r.csv", weights=weights).to_dict()["combinations"]
        assert same["upper"] == pytest.approx(row["upper"])
    (scaled,) = kernelpac.spectrum("r.csv", weights="long.csv", standardize=True).to_dict()["combinations"]
    assert scaled["estimate"] == pytest.approx(row["estimate"], rel=0.1)
    with pytest.raises(ValueError, match="names 'D'"):
        kernelpac.spectrum("r.csv", weights={"D": 1})
