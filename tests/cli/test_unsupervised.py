"""cluster, spectrum and demo."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import kernelpac
from kernelpac.jobs import demo


@pytest.mark.parametrize("how", ["copy", "link"])
def test_cluster_finds_the_classes_and_exports_every_file(run, bars, how):
    result = run("cluster", bars, "-k", 2, "--export", how, "-o", "out", "--json").result
    assert (result["accuracy"], result["nmi"], result["sizes"]) == (1, pytest.approx(1), [25, 25])
    table = pd.read_csv("out/clusters.csv")
    assert list(table) == ["item", "cluster", "certified", "reproducible", "typicality", "runner_up"]
    for item, label in zip(table["item"], table["cluster"], strict=True):
        exported = Path("out/clusters", str(label), Path(item).name)
        assert exported.read_bytes() == (bars / item).read_bytes()
        assert exported.is_symlink() == (how == "link")


def test_export_keeps_files_of_one_name_and_force_spares_the_users_own(run, make_bars):
    data = make_bars(Path("data"), 6, seed=0)
    run("cluster", data, "-k", 1, "--export", "copy", "-o", "out")
    assert len(list(Path("out/clusters/0").iterdir())) == 12
    Path("out/clusters/0/mine.txt").write_text("mine")
    run("cluster", data, "-k", 1, "-o", "out", "--force")
    assert [path.name for path in Path("out/clusters/0").iterdir()] == ["mine.txt"]


def test_images_outside_the_class_folders_are_clustered_too(run, make_bars):
    data = make_bars(Path("data"), 6, seed=0)
    (data / "down" / "0.png").rename(data / "loose.png")
    result = run("cluster", data, "-k", 2, "--json").result
    assert (result["n_samples"], result["n_skipped"], result["accuracy"]) == (12, 0, None)


def test_saved_clusters_label_rows_as_the_fit_did(run, blobs):
    np.save("x.npy", blobs[0])
    run("cluster", "x.npy", "-k", 2)
    run("predict", "kernelpac-cluster/model.kpac", "x.npy")
    predictions = pd.read_csv("kernelpac-predict/predictions.csv")
    assert list(predictions) == ["item", "prediction", "certified"]
    assert list(predictions["prediction"]) == list(pd.read_csv("kernelpac-cluster/clusters.csv")["cluster"])
    assert "only a classifier" in run("certify", "kernelpac-cluster", "x.npy", code=2).err


def test_when_one_cluster_wins_the_runner_up_is_shown_too(run, blobs, monkeypatch):
    monkeypatch.setattr("kernelpac.learners.clusters.clarity_by_count", lambda *_: {1: 1.0, 2: 0.9, 3: 0.5})
    np.save("x.npy", blobs[0])
    assert "No clear clusters" in run("cluster", "x.npy").out
    assert "The best other answer: 2 clusters" in Path("kernelpac-cluster/report.html").read_text()


def test_spectrum_writes_its_bands_and_predict_repeats_its_scores(run, bars):
    result = run("spectrum", bars, "--kernel", "gaussian", "-k", 3, "--gamma", 0.5, "--json").result
    table = pd.read_csv("kernelpac-spectrum/spectrum.csv")
    assert list(table) == ["lower", "estimate", "upper", "resampled_lower", "resampled_upper", "vacuous"]
    assert list(table["upper"]) == pytest.approx(result["certificate"]["upper"], rel=1e-12)
    assert table["estimate"].between(table["lower"], table["upper"]).all()
    assert (result["gamma"], len(table)) == (0.5, 3)
    run("predict", "kernelpac-spectrum", bars, "-o", "new")
    scores = pd.read_csv("kernelpac-spectrum/scores.csv")
    pd.testing.assert_frame_equal(pd.read_csv("new/scores.csv"), scores, atol=1e-4)


@pytest.mark.parametrize("command", ["cluster", "spectrum"])
@pytest.mark.parametrize("shape", [(2, 1), (30, 4), (30, 8, 8)])
def test_identical_items_get_an_answer(run, command, shape):
    np.save("x.npy", np.ones(shape))
    assert run(command, "x.npy", "--json").result["n_samples"] == shape[0]


def test_demo_runs_three_jobs_and_shows_both_bounds(run, monkeypatch):
    digits = load_digits()
    few = SimpleNamespace(images=digits.images[:100], target=digits.target[:100])
    monkeypatch.setattr(demo, "load_digits", lambda: few)
    out = run("demo").out
    assert "held-out rows" in out
    assert "Catoni's margin bound" in out
    for report in ("report.html", "cluster/report.html", "spectrum/report.html"):
        assert str(Path("kernelpac-demo", report)) in out
        assert Path("kernelpac-demo", report).is_file()


def test_stability_is_a_statement_of_its_own(run, blobs):
    np.save("x.npy", blobs[0])
    said = run("cluster", "x.npy", "-k", 2, "--stability", "-o", "out").out
    # No disagreement among 12 rows: 1 − 0.049^(1/12), rounded up.
    sentence = "two fits on disjoint rows disagree about at most 22.3% of new points"
    assert f"Stability, separately: With 95% confidence, {sentence}" in said
    assert sentence in Path("out/report.html").read_text(encoding="utf-8")
    assert sentence in run("cluster", "x.npy", "-k", 2, "--json").result["stability"]["sentence"]


def test_a_cloud_cut_in_three_is_said_first_not_to_reproduce():
    result = kernelpac.cluster(np.random.default_rng(0).normal(size=(600, 12)), k=3)
    assert result.table["reproducible"].mean() <= 0.1
    assert result.summary().split("\n\n")[1].startswith("These clusters do not reproduce")
    assert '<h1 class="finding">These clusters do not reproduce' in result.to_html()
    assert (result.table["runner_up"] != result.table["cluster"]).all()


@pytest.mark.parametrize(("n", "k"), [(2, 2), (3, 3), (5, 2), (12, 9)])
def test_tiny_sets_get_labels_without_a_stability_bound(n, k):
    result = kernelpac.cluster(np.random.default_rng(0).normal(size=(n, 3)), k=k)
    assert (len(result.table), result.to_dict()["stability"]) == (n, None)
    assert "No label is certified" in result.to_html()
