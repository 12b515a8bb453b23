"""train, predict and certify."""

import gzip
import json
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelpac
from kernelpac.jobs import companion

QUICK = ("--no-margin-bound", "--json")


def test_train_writes_a_model_that_works_from_python(trained, bars):
    names = {path.name for path in trained.iterdir()}
    assert names >= {"report.html", "result.json", "model.kpac", ".kernelpac-output"}
    result = json.loads((trained / "result.json").read_text())
    model, folder = kernelpac.load(trained / "model.kpac"), kernelpac.load_images(bars)
    assert (result["n_samples"], result["n_skipped"]) == (50, 0)
    assert result["certificate"] == model[-1].certificate_.to_dict()
    assert result["companion_certificate"]["method"] == "margin"
    assert result["evaluation"]["n"] == result["certificate"]["n"] == 25
    assert (model.predict(folder.images) == folder.labels).all()


def test_predict_names_each_file_and_lists_the_unreadable(run, trained, make_bars):
    make_bars(Path("new"), 3, seed=1)
    Path("new/down/cut.png").write_bytes(Path("new/down/0.png").read_bytes()[:60])
    assert "read 6, skipped 1" in run("predict", trained / "model.kpac", "new").out
    table = pd.read_csv("kernelpac-predict/predictions.csv")
    assert list(table) == ["item", "prediction", "probability", "unfamiliar", "runner_up"]
    assert list(table["item"]) == [f"{name}/{i}.png" for name in ("across", "down") for i in range(3)]
    assert list(table["prediction"]) == ["across"] * 3 + ["down"] * 3
    assert list(pd.read_csv("kernelpac-predict/skipped.csv")["item"]) == ["down/cut.png"]


def test_predict_takes_one_image(run, trained, bars):
    assert run("predict", trained, bars / "down" / "0.png", "--json").result["counts"] == {"down": 1}


def test_certify_gives_the_exact_binomial_bound_at_the_confidence_asked(run, trained, make_bars):
    before = (trained / "model.kpac").read_bytes()
    fresh = make_bars(Path("fresh"), 10, seed=2)
    result = run("certify", trained / "model.kpac", fresh, "--confidence", 0.99, "--json").result
    assert result["certificate"]["bound"] == pytest.approx(1 - 0.01 ** (1 / 20))
    assert result["notices"] == []
    assert (trained / "model.kpac").read_bytes() == before


def test_certifying_on_the_training_data_is_noticed_everywhere(run, trained, bars):
    done = run("certify", trained / "model.kpac", bars, "--json", "--quiet")
    (notice,) = done.result["notices"]
    assert "About 100%" in notice
    assert done.err == f"notice: {notice}\n"
    assert "About 100%" in Path("kernelpac-certify/report.html").read_text()


def test_a_class_that_the_model_lacks_counts_as_errors(run, trained, make_bars):
    fresh = make_bars(Path("fresh"), 5, seed=2, names=("across", "other"))
    result = run("certify", trained / "model.kpac", fresh, "--json").result
    assert result["certificate"]["observed"] == pytest.approx(0.5)
    assert "'other'" in result["notices"][0]


def test_train_and_test_folders_are_fitted_and_reported_apart(run, make_bars):
    make_bars(Path("data/train"), 12, seed=3)
    make_bars(Path("data/test"), 4, seed=4)
    Path("data/test/down/notes.txt").write_text("not an image")
    result = run("train", "data", "--certificate", "none", *QUICK).result
    assert (result["n_samples"], result["classes"], result["certificate"]) == (24, ["across", "down"], None)
    assert (result["evaluation"]["rows"], result["test_certificate"]["n"]) == ("test", 8)
    assert list(pd.read_csv("kernelpac-train/skipped.csv")["item"]) == ["test/down/notes.txt"]
    assert run("certify", "kernelpac-train", "data", "--json").result["certificate"]["n"] == 8


@pytest.mark.parametrize("method", ["margin", "prior", "none"])
def test_rows_that_the_model_saw_give_no_class_bounds(run, blobs, method):
    np.savez("data.npz", x=blobs[0], y=blobs[1])
    result = run("train", "data.npz", "--certificate", method, *QUICK).result
    assert (result["evaluation"]["rows"], result["evaluation"]["class_bounds"]) == ("training", None)
    assert (result["certificate"] or {"method": "none"})["method"] == method
    assert "on 60 training rows" in Path("kernelpac-train/report.html").read_text()


def test_the_companion_sees_a_capped_sample(run, blobs, monkeypatch):
    monkeypatch.setattr(companion, "_ALWAYS_QUICK_ROWS", 0)
    monkeypatch.setattr(companion, "_MOST_ROWS", 30)
    np.savez("data.npz", x=blobs[0], y=blobs[1])
    assert 0 < run("train", "data.npz", "--json").result["companion_certificate"]["n"] < 30


def test_npz_parts_and_labels_are_found_by_name(run, blobs):
    X, y = blobs
    np.savez("data.npz", x_train=X[:40], y_train=y[:40], x_test=X[40:], y_test=y[40:])
    both = run("train", "data.npz", *QUICK).result
    assert (both["n_samples"], both["evaluation"]["n"], both["features"]) == (40, 20, None)
    assert "x_test" in run("predict", "kernelpac-train", "data.npz", code=2).err
    run("predict", "kernelpac-train", "data.npz", "--key", "x_test")
    table = pd.read_csv("kernelpac-predict/predictions.csv")
    assert (list(table["item"]), list(table["prediction"])) == (list(range(20)), list(y[40:]))


def test_a_model_from_idx_files_is_certified_on_folders_named_by_number(run, bars, make_bars):
    folder = kernelpac.load_images(bars)
    pixels = np.stack(list(folder.images)).tobytes()
    Path("images.gz").write_bytes(gzip.compress(struct.pack(">4I", 0x803, 50, 16, 16) + pixels))
    Path("labels").write_bytes(struct.pack(">2I", 0x801, 50) + bytes([3] * 25 + [7] * 25))
    result = run("train", "images.gz", "--labels", "labels", "--features", "pixels", *QUICK).result
    assert (result["classes"], result["features"]) == ([3, 7], "pixels")
    fresh = make_bars(Path("fresh"), 4, seed=5, names=("3", "7"))
    assert run("certify", "kernelpac-train", fresh, "--json").result["certificate"]["observed"] == 0


def test_models_saved_from_python_predict(run, blobs, bars):
    X, y = blobs
    kernelpac.save(
        make_pipeline(StandardScaler(), kernelpac.MarginSVC(random_state=0)).fit(X, y), "rows.kpac"
    )
    np.save("x.npy", X)
    assert run("predict", "rows.kpac", "x.npy", "--json").result["counts"] == {"0": 30, "1": 30}
    assert "rows of 3 numbers" in run("predict", "rows.kpac", bars, code=2).err

    folder = kernelpac.load_images(bars)
    model = kernelpac.MarginSVC(preprocessor=kernelpac.ImageFeatures(), random_state=0)
    kernelpac.save(model.fit(folder.images, folder.labels), "images.kpac")
    assert run("predict", "images.kpac", bars, "--json").result["counts"] == {"across": 25, "down": 25}


def test_library_warnings_become_plain_notices(run, blobs):
    np.savez("data.npz", x=blobs[0], y=np.append(blobs[1][1:], 9))
    done = run("train", "data.npz", "--quiet", *QUICK)
    assert any("Rare classes" in notice for notice in done.result["notices"])
    assert done.err.splitlines() == [f"notice: {notice}" for notice in done.result["notices"]]


def test_the_companion_takes_a_share_of_many_rows(run, monkeypatch):
    monkeypatch.setattr(companion, "_ALWAYS_QUICK_ROWS", 0)
    monkeypatch.setattr(companion, "_QUICK_SCORES", 20)
    y = np.arange(200) % 2
    np.savez("data.npz", x=np.random.default_rng(0).normal(size=(200, 2)) + 4 * y[:, None], y=y)
    assert 20 < run("train", "data.npz", "--json").result["companion_certificate"]["n"] < 40
