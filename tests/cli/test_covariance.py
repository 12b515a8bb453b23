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
    assert (result["kernel"], result["n_samples"], result["n_skipped"]) == ("linear", 3998, 2)

    alone = kernelpac.RobustCovariance(kurtosis_bound=4, random_state=0).fit(numbers.dropna())
    assert result["certificate"]["upper"] == pytest.approx(alone.certificate_.upper)
    bands = pd.read_csv("out/spectrum.csv")
    assert pd.Series(SPREADS**2).between(bands["lower"], bands["upper"]).all()
    assert list(pd.read_csv("out/loadings.csv")["column"]) == ["'=a", "<b>", "c"]
    page = Path("out/report.html").read_text()
    assert "&lt;b&gt;" in page
    assert "Angle at most" in page
    assert page.split("Farthest out in")[1].split("row ")[1].startswith("77<")


def test_scales_come_from_rows_that_the_fit_leaves_out(run, monkeypatch):
    fit, seen = kernelpac.RobustCovariance.fit, []
    monkeypatch.setattr(
        kernelpac.RobustCovariance,
        "fit",
        lambda model, X, groups: fit(model, seen.append(X) or X, groups=groups),
    )
    table = returns(900).sort_values("c", ignore_index=True)
    table.to_csv("t.csv", index=False)
    result = run("spectrum", "t.csv", "--standardize", "-o", "out", "--json").result
    model = kernelpac.load("out/model.kpac")
    kept = np.isin(model["scaling"].transform(table)[:, 2], seen[0][:, 2])
    assert (result["scaling"]["n_rows"], np.sum(~kept)) == (240, 240)
    assert np.array_equal(model["scaling"].transform(table[kept]), seen[0])
    assert result["scaling"]["scales"] == pytest.approx(table[~kept].std(ddof=0).to_numpy())
    assert model.transform(table).shape == (900, 3)
    assert "about the columns so scaled" in Path("out/report.html").read_text()


def test_too_few_rows_give_infinite_limits_in_every_file(run):
    np.save("x.npy", returns(25).to_numpy())
    result = run("spectrum", "x.npy", "-k", 5, "-o", "out", "--json").result
    assert result["certificate"]["upper"] == [None] * 3
    assert np.isposinf(pd.read_csv("out/spectrum.csv")["upper"]).all()
    assert "no upper limit" in Path("out/report.html").read_text()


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
