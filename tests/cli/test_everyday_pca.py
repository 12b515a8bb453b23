"""The spectrum job as an analyst uses it: what it says, what it draws, and the scores of new rows."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import KernelPCA

import kernelpac
from kernelpac.blocks import Rows
from kernelpac.core.covariance.resampling import resampled_bands
from kernelpac.reports.spectrum_plots import score_plot


@pytest.fixture(scope="module")
def birds():
    rng = np.random.default_rng(0)
    kind = rng.integers(2, size=300)
    size = 3 * kind + rng.normal(size=300)
    table = pd.DataFrame(np.outer(size, [1, 1, -1, 0]) + 0.5 * rng.normal(size=(300, 4)))
    table.columns = ["wing", "<mass>", "speed", "noise"]
    return table.assign(nest=rng.choice(["x", "y", "z"], 300), kind=np.array(["<b>small", "large"])[kind])


@pytest.fixture(scope="module")
def of_birds(birds):
    return kernelpac.spectrum(birds)


def test_the_headline_says_which_columns_the_variance_is_of(birds, of_birds):
    assert of_birds.finding.endswith("variance of 4 of the 6 columns: wing, <mass>, speed and noise.")
    wider = birds.assign(a=birds["wing"] ** 2, b=birds["noise"] ** 2)
    assert kernelpac.spectrum(wider).finding.endswith("6 of the 8 columns: all but nest and kind.")
    assert kernelpac.spectrum(birds.iloc[:, :4].assign(id=range(300))).finding.endswith("of the variance.")


def test_the_summary_names_the_columns_behind_a_component_and_ends_with_the_next_step(of_birds):
    first = of_birds.lines[0]
    assert re.fullmatch(r"Component 1, about [\d.]+%: high .*, with low .*", first)
    assert [name in first for name in ("wing", "<mass>", "speed", "noise")] == [True, True, True, False]
    assert of_birds.summary().splitlines()[-1].startswith("Next: ")


def test_the_score_plot_is_coloured_by_the_text_that_parts_the_rows(of_birds):
    page = of_birds.to_html()
    assert "Coloured by <b>kind</b>" in page
    assert "&lt;b&gt;small" in page
    assert "<mass>" not in page
    dots = pd.DataFrame(
        re.findall(r'<circle cx="([\d.]+)" [^>]*fill="(#\w+)"', page), columns=["x", "colour"]
    )
    assert len(dots) == 300
    assert np.ptp(dots["x"].astype(float).groupby(dots["colour"]).mean()) > 100
    assert "&lt;mass&gt;</text>" in page.split("Loadings as arrows")[1]


def test_a_score_plot_of_many_rows_and_columns_shows_few():
    rng = np.random.default_rng(0)
    names = [f"c{at}" for at in range(3000)]
    plot = score_plot(
        rng.normal(size=(100_000, 2)), None, components=rng.normal(size=(2, 3000)), columns=names
    )
    assert (len(plot["dots"]), len(plot["arrows"])) == (1500, 8)


def test_a_vacuous_certificate_is_drawn_as_an_estimate_with_resampled_bands(birds, of_birds):
    result = kernelpac.spectrum(birds[:25], standardize=True)
    assert result.certificate.vacuous
    assert result.guarantee.startswith("Nothing is certified")
    assert "% confidence" not in result.summary()
    page = result.to_html()
    assert '<h1 class="finding">By an estimate' in page
    assert "resampled bands" in page.split("Scree plot")[1]
    assert '<rect class="certified' not in page
    assert '<rect class="certified' in of_birds.to_html()
    table = result.table
    assert list(table)[:4] == ["lower", "estimate", "upper", "upper_capped"]
    assert table["vacuous"].all()
    assert table["estimate"].between(table["resampled_lower"], table["resampled_upper"], "neither").all()


@pytest.mark.parametrize("standardized", [False, True])
def test_resampled_bands_are_as_wide_as_new_samples_vary(standardized):
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(300, 400, 1)) + 0.7 * rng.normal(size=(300, 400, 3))
    samples -= samples.mean(axis=1, keepdims=True)
    if standardized:
        samples /= samples.std(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(samples.swapaxes(1, 2) @ samples / 400)
    first = (values[0, -1:], vectors[0].T[-1:])
    bands = resampled_bands(
        Rows(samples[0]), np.ones(400), np.arange(400), *first, 0.95, rng, standardized=standardized
    )
    assert np.ptp(bands.eigenvalues) == pytest.approx(3.92 * values[:, -1].std(), rel=0.3)
    assert np.ptp(bands.loadings[:, 0, 0]) == pytest.approx(3.92 * np.abs(vectors[:, 0, -1]).std(), rel=0.3)


@pytest.mark.parametrize("options", [{}, {"kernel": "gaussian"}, {"center": True, "standardize": True}])
def test_predict_gives_the_columns_and_the_values_of_scores_csv(run, birds, options):
    table = birds.copy()
    table.loc[3, "wing"] = table.loc[4, ["wing", "<mass>", "speed"]] = np.nan
    table.to_csv("birds.csv", index=False)
    kernelpac.spectrum("birds.csv", k=2, **options).save("model")
    table.iloc[:10, ::-1].to_csv("new.csv", index=False)
    assert "Next: " in run("predict", "model", "new.csv", "-o", "out").out
    scores = pd.read_csv("out/scores.csv")
    pd.testing.assert_frame_equal(scores, pd.read_csv("model/scores.csv")[:10], atol=1e-4)
    assert scores["gaps"].tolist()[2:5] == [0, 1, 3]
    assert np.isnan(scores["component_1"][4])
    one = kernelpac.predict("model", table.iloc[0].to_dict())
    assert one.table["component_2"][0] == pytest.approx(scores["component_2"][0], abs=1e-4)
    assert "1 of 1" in one.to_html()


def test_predict_scores_an_array(birds):
    rows = birds.iloc[:, :4].to_numpy(copy=True)
    fitted = kernelpac.spectrum(rows, k=2)
    expected = fitted.model.transform(rows[:5])[:, 0]
    rows[1, 0] = np.nan
    scores = kernelpac.predict(fitted, rows[:5]).table
    assert scores["component_1"].tolist() == pytest.approx(expected, abs=0.8)
    assert scores["gaps"].tolist() == [0, 1, 0, 0, 0]


@pytest.mark.parametrize("share_empty", [0.12, 0.35])
def test_a_survey_with_scattered_gaps_gives_its_three_factors(share_empty):
    rng = np.random.default_rng(0)
    opinions = 0.75 * np.repeat(rng.normal(size=(600, 3)), 8, axis=1) + 0.66 * rng.normal(size=(600, 24))
    answers = pd.DataFrame(np.digitize(opinions, [-1.3, -0.5, 0.5, 1.3]) + 1).add_prefix("q")
    result = kernelpac.spectrum(answers.mask(rng.random(answers.shape) < share_empty))
    facts = result.to_dict()
    assert (facts["n_samples"], facts["n_skipped"], len(facts["columns"])) == (600, 0, 24)
    assert "share 3 factors" in result.finding
    named = sorted([int(number) for number in re.findall(r"q(\d+)", line)] for line in result.lines[:3])
    assert named == np.arange(24).reshape(3, 8).tolist()
    assert facts["eigenvalues"][:3] == pytest.approx(np.linalg.eigvalsh(answers.cov())[:-4:-1], rel=0.1)
    assert "resampled bands" in result.to_html()


def test_center_gives_kernel_pca(birds):
    scores = kernelpac.spectrum(birds[:100], k=2, center=True, gamma=0.05).tables["scores.csv"]
    expected = KernelPCA(1, kernel="rbf", gamma=0.05).fit_transform(birds.iloc[:100, :4])[:, 0]
    assert scores["component_1"].abs().tolist() == pytest.approx(np.abs(expected), abs=0.01)
