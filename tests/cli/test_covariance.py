"""spectrum with the linear kernel."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac.datasets import sources

SPREADS = np.array([10, 3, 1])


def returns(n):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(n, 3)) * SPREADS, columns=["=a", "<b>", "c"])


def test_a_table_is_taken_as_it_stands(run):
    numbers = returns(4000)
    numbers.loc[[5, 9], "c"] = np.nan
    numbers.loc[77, "c"] = 7
    days = pd.date_range("2001-01-01", periods=4000)
    extras = {"day": days, "packed": days.strftime("%Y%m%d"), "id": range(4000), "desk": ["x", None] * 2000}
    numbers.assign(**extras).to_csv("t.csv", index=False)
    result = run("spectrum", "t.csv", "--kurtosis-bound", 4, "-o", "out", "--json").result
    assert result["set_aside"] == {"day": "date", "packed": "date", "id": "identifier", "desk": "text"}
    assert (result["kernel"], result["n_samples"], result["n_skipped"]) == ("linear", 4000, 0)

    alone = kernelpac.RobustCovariance(kurtosis_bound=4, random_state=0).fit(numbers.dropna())
    assert result["certificate"]["upper"] == pytest.approx(alone.certificate_.upper)
    bands = pd.read_csv("out/spectrum.csv")
    assert pd.Series(SPREADS**2).between(bands["lower"], bands["upper"]).all()
    assert list(pd.read_csv("out/loadings.csv")["column"]) == ["'=a", "<b>", "c"]
    page = Path("out/report.html").read_text()
    assert "&lt;b&gt;" in page
    assert "Angle at most" in page
    assert page.split("Farthest out in")[1].split("line ")[1].startswith("79<")


def test_standardize_gives_the_correlation_matrix_whatever_the_seed():
    table = returns(900).assign(d=lambda t: t["c"] + t["<b>"] / 3)
    truth = [2, 1, 1, 0]
    first, second = (kernelpac.spectrum(table, standardize=True, seed=seed) for seed in (0, 1))
    assert first.table["estimate"].tolist() == second.table["estimate"].tolist()
    assert first.table["estimate"].tolist() == pytest.approx(np.linalg.eigvalsh(table.corr())[::-1], abs=0.01)
    assert pd.Series(truth).between(first.table["lower"], first.table["upper"]).all()
    assert "the correlation matrix" in str(first.certificate)


def test_every_derived_line_names_the_cap():
    result = kernelpac.spectrum(returns(4000), weights=[1, 1, 0])
    lines = [result.guarantee, *result.lines, *result.to_html().split("<p>")]
    for subject in ("% of the variance, with", "The largest angle", "The standard deviation of"):
        found = [line for line in lines if subject in line]
        assert found
        assert all("pulled in to a cap" in line for line in found)


def test_rows_with_a_few_gaps_get_scores_and_loadings_get_bands(run):
    rng = np.random.default_rng(0)
    whole = pd.DataFrame(
        rng.normal(size=(300, 1)) * [1, 1, 1, 1, 0] + 0.1 * rng.normal(size=(300, 5)), columns=[*"abcde"]
    )
    table = whole.copy()
    table.loc[3, "a"] = table.loc[8, ["b", "c"]] = table.loc[9, [*"abcd"]] = np.nan
    table.to_csv("t.csv", index=False)
    assert run("spectrum", "t.csv", "--shrinkage", "-o", "out", "--json").result["estimated_rank"] == 1
    scores, loadings = pd.read_csv("out/scores.csv"), pd.read_csv("out/loadings.csv")
    expected = kernelpac.load("out/model.kpac").transform(whole)[:, 0]
    assert scores["item"].tolist() == list(range(300))
    assert scores["component_1"].drop(9).tolist() == pytest.approx(np.delete(expected, 9), abs=0.25)
    assert np.isnan(scores["component_1"][9])
    assert (
        pd.Series([0.5, 0.5, 0.5, 0.5, 0])
        .between(loadings["component_1_lower"] - 0.005, loadings["component_1_upper"] + 0.005)
        .all()
    )
    widths = [(loadings[f"component_{k}_upper"] - loadings[f"component_{k}_lower"]).max() for k in (1, 3)]
    assert widths[0] < 0.04 < 0.5 < widths[1]


def test_too_few_rows_give_infinite_limits_in_every_file(run):
    np.save("x.npy", returns(25).to_numpy())
    result = run("spectrum", "x.npy", "--kurtosis-bound", 9, "-k", 5, "-o", "out", "--json").result
    assert result["certificate"]["upper"] == [None] * 3
    assert np.isposinf(pd.read_csv("out/spectrum.csv")["upper"]).all()
    assert "Nothing is certified" in Path("out/report.html").read_text()


def test_a_table_takes_the_gaussian_kernel_too(run):
    returns(60).to_csv("t.csv", index=False)
    result = run("spectrum", "t.csv", "--gamma", 0.5, "--standardize", "-k", 2, "--json").result
    assert (result["kernel"], result["gamma"], result["scaling"]["n_rows"]) == ("gaussian", 0.5, 20)


def test_grey_images_get_eigen_images_of_their_pixels(run, bars, monkeypatch):
    monkeypatch.setattr(sources, "chosen_features", lambda *given: kernelpac.ImageFeatures(given[-1], size=8))
    run("spectrum", bars, "--kernel", "linear", "-k", 2, "-o", "out")
    model, folder = kernelpac.load("out/model.kpac"), kernelpac.load_images(bars)
    assert model["spectrum"].components_.shape == (2, 64)
    side = model.transform(folder.images)[:, 0] > 0
    assert len(set(zip(side, folder.labels, strict=True))) == 2
    assert Path("out/report.html").read_text().count('alt="Component ') == 2


def test_the_report_lists_each_component_once():
    page = kernelpac.spectrum(returns(500)).to_html()
    assert page.count("<li>Component 1,") == page.count("<li>Component 2,") == 1
