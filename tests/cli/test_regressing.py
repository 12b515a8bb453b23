"""kernelpac regress, and its model in predict and certify."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import kernelpac
from kernelpac.blocks import Rows
from kernelpac.cli.main import main
from kernelpac.core.regression.linear_baseline import linear_predictions


def houses(n, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(-2, 2, (n, 3)).round(4), columns=["age", "noise", "more noise"])
    table["zone"] = rng.choice(["07", "<b>$x$", "=1+1"], n)
    table["street"] = [f"s{i // 2}" for i in range(n)]
    table["price"] = (table["age"] ** 2 + 3 * (table["zone"] == "07") + rng.normal(0, 0.2, n)).round(4)
    return table


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regress")
    houses(160, seed=0).to_csv(folder / "houses.csv", index=False)
    flags = ["--target", "Price", "--groups", "street", "--draws", "60", "-o", str(folder / "out"), "--quiet"]
    assert main(["regress", str(folder / "houses.csv"), *flags]) == 0
    return folder / "out"


def test_the_report_has_the_certificate_the_columns_and_their_effects(fitted):
    model, page = kernelpac.load(fitted / "model.kpac"), (fitted / "report.html").read_text(encoding="utf-8")
    assert model.selected_columns_ == ["age", "zone"]
    assert model.certificate_.grouped
    assert page.split("<h1")[1].startswith(' class="finding">Predictions of price are typically off by')
    assert ' class="certificate">With 95% confidence' in page
    assert 'alt="The effect of age, with its credible band"' in page
    assert "&lt;b&gt;$x$" in page
    assert "<b>$x$" not in page


def test_the_held_out_error_is_the_certificates_and_beats_a_line_on_a_curve(fitted):
    result = pd.read_json(fitted / "result.json", typ="series")
    errors = result["held_out"]
    assert errors["model"] == pytest.approx(result["certificate"]["observed_unclipped"])
    assert 10 * errors["model"] < errors["linear"] < errors["mean"]


@pytest.mark.parametrize("width", [3, 40])
def test_the_plain_fit_is_least_squares(width):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, width)), rng.normal(5, size=30)
    expected = LinearRegression().fit(X[:20], y[:20]).predict(X[20:])
    np.testing.assert_allclose(linear_predictions(Rows(X), y, np.arange(20), np.arange(20, 30)), expected)


def test_predict_matches_columns_by_name_and_keeps_codes_as_text(run, fitted):
    new = houses(30, seed=1).assign(zone="07")
    new.iloc[:, ::-1].drop(columns="price").to_csv("new.csv", index=False)
    run("predict", fitted, "new.csv", "-o", "out")
    expected = kernelpac.load(fitted / "model.kpac").predict(new.iloc[:, :4])
    np.testing.assert_allclose(pd.read_csv("out/predictions.csv")["prediction"], expected)


def test_certify_remembers_target_and_groups_and_knows_the_training_rows(run, fitted):
    fresh = houses(40, seed=2)
    fresh.to_csv("fresh.csv", index=False)
    expected = kernelpac.load(fitted / "model.kpac").certify(
        fresh.iloc[:, :4], fresh["price"], fresh["street"]
    )
    assert run("certify", fitted, "fresh.csv", "--json").result["certificate"] == expected.to_dict()
    assert "About 100%" in run("certify", fitted, fitted.parent / "houses.csv").err


@pytest.mark.parametrize("slope", [0, 5])
def test_an_array_is_fitted_without_a_certificate(run, blobs, slope):
    np.save("x.npy", X := blobs[0] % 1)
    np.save("y.npy", slope * X[:, 1])
    flags = ("--labels", "y.npy", "--certificate", "none", "--draws", 20, "-o", "m", "--json")
    result = run("regress", "x.npy", *flags).result
    assert (result["certificate"], result["held_out"]) == (None, None)
    assert result["selected_columns"] == ["x1"] * bool(slope)
    highest = run("predict", "m", "x.npy", "--json").result["highest"]
    assert highest == pytest.approx(slope * X[:, 1].max(), abs=0.1)


def test_what_cannot_be_regressed_is_refused(run, fitted, bars):
    table = fitted.parent / "houses.csv"
    assert "Name the one to predict" in run("regress", table, code=2).err
    assert "holds text" in run("regress", table, "--target", "zone", code=2).err
    assert "holds images" in run("regress", bars, code=2).err
    assert not list(Path().iterdir())


def test_the_kernel_regressor_takes_a_table_with_intervals_and_a_log_target(run):
    table, fresh = (houses(200, seed).eval("price = exp(price)").drop(columns="street") for seed in (0, 1))
    table.to_csv("houses.csv", index=False)
    fresh.to_csv("fresh.csv", index=False)
    flags = ("--target", "price", "--regressor", "kernel", "--log-target", "--coverage", 0.8)
    result = run("regress", "houses.csv", *flags, "-o", "m", "--json").result
    assert result["certificate"]["interval_coverage"] == 0.8
    assert sum(band["n"] for band in result["by_prediction"]) == result["held_out"]["n"]
    assert result["held_out"]["model"] < result["held_out"]["linear"]
    assert "Weakest point" in Path("m/report.html").read_text(encoding="utf-8")
    run("predict", "m", "fresh.csv", "-o", "p")
    answers = pd.read_csv("p/predictions.csv")
    assert fresh["price"].between(answers["lower"], answers["upper"]).mean() > 0.8
    assert run("certify", "m", "fresh.csv", "--json").result["certificate"]["interval_coverage"] > 0.7


def test_options_that_cannot_work_are_refused(run, fitted):
    start = ("regress", fitted.parent / "houses.csv", "--target", "price")
    assert "must be positive" in run(*start, "--log-target", code=2).err
    assert "--draws" in run(*start, "--regressor", "kernel", "--draws", 20, code=2).err
    assert "--certificate none" in run(*start, "--coverage", 0.9, "--certificate", "none", code=2).err
