"""--features and --model."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kernelpac
from kernelpac.datasets.images.feature_choice import are_photos
from kernelpac.estimators.feature_blend import FeatureBlend
from kernelpac.images.networks import embedders
from kernelpac.images.networks.files import DEFAULT_MODEL, ModelFiles


@pytest.fixture
def photos(run):
    Path("photos").mkdir()
    for i, image in enumerate(np.random.default_rng(0).integers(0, 256, (6, 48, 64, 3), dtype=np.uint8)):
        Image.fromarray(image).save(f"photos/{i}.png")
    return "photos"


class MeanColour(embedders.Embedder):
    def embed(self, inputs):
        return [image.mean(axis=(1, 2)) for image in inputs]

    def prepared(self, image, size, color):
        return np.broadcast_to(np.atleast_3d(image).T, (3, *image.shape[1::-1])).astype(np.float32)


@pytest.fixture
def loads(monkeypatch, tmp_path):
    """The calls to load a pretrained model, for which a stand-in answers."""
    calls = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    stand_in = MeanColour(ModelFiles("any", "r1"), 0, 1, None)
    monkeypatch.setattr(embedders, "load_embedder", lambda *a: calls.append(a[:2]) or stand_in)
    return calls


@pytest.mark.parametrize(
    ("shape", "channels", "margin", "expected"),
    [
        ((64, 40), 3, 0, True),
        ((32, 32), 3, 0, True),
        ((200, 200), 1, 0, True),
        ((48, 48), 1, 0, True),
        ((28, 28), 1, 0, False),
        ((32, 32), 1, 2, False),
        ((8, 8), 3, 0, False),
    ],
)
def test_small_drawings_are_no_photos(shape, channels, margin, expected):
    images = np.random.default_rng(0).random((4, *shape, channels)) * np.ones(3)
    assert are_photos(np.pad(images, [(0, 0), (margin, margin), (margin, margin), (0, 0)])) is expected


def test_a_blend_gives_each_view_its_share_whatever_its_scale():
    X = np.random.default_rng(0).normal(size=(400, 70)) * np.repeat([0.01, 5], [20, 50])
    variances = FeatureBlend([20], shares=[0.8, 0.2]).fit_transform(X).var(axis=0)
    assert variances[:20].sum() / variances.sum() == pytest.approx(0.8)


def test_training_remembers_the_features_that_the_labels_were_sorted_with(run, bars):
    items = [f"{name}/{at}.png" for name in ("across", "down") for at in range(25)]

    def trained_with(features, *options, code=0):
        lines = "".join(f"{item},{item[0]},cluster,{features}\n" for item in items)
        Path("labels.csv").write_text(f"item,label,origin,features\n{lines}")
        return run(
            "train", bars, "--labels", "labels.csv", "--no-margin-bound", "--json", *options, code=code
        )

    assert trained_with("pixels").result["features"] == "pixels"
    assert trained_with("pixels", "--features", "gradients").result["features"] == "gradients"
    assert "--features" in trained_with("gone.npy", code=2).err


def test_auto_embeds_photos_alone_and_pins_the_revision(run, photos, bars, loads):
    assert run("spectrum", bars, "-k", 2, "--json").result["features"] == "gradients"
    assert not loads
    assert run("cluster", photos, "-k", 2, "-o", "out", "--json").result["features"] == "combined"
    assert kernelpac.load("out/model.kpac")[0].revision_ == "r1"
    loads.clear()
    run("predict", "out", photos)
    assert set(loads) == {(DEFAULT_MODEL, "r1")}


def test_a_model_folder_is_saved_by_its_whole_path(run, bars, loads):
    Path("weights").mkdir()
    run("spectrum", bars, "-k", 2, "--model", "weights", "-o", "out")
    assert kernelpac.load("out/model.kpac")[0].model == str(Path("weights").absolute())
    assert "uses none" in run("train", bars, "--model", "weights", "--features", "pixels", code=2).err


def test_auto_refuses_photos_without_their_model_and_names_the_gradients(run, photos, monkeypatch):
    def fail(*_):
        raise ValueError("The model could not be loaded (the disk is full).")

    monkeypatch.setattr(embedders, "load_embedder", fail)
    done = run("spectrum", photos, "-k", 2, code=2)
    assert "--features gradients" in done.err
    assert "the disk is full" in done.err
    assert "could not be loaded" in run("spectrum", photos, "--features", "pretrained", code=2).err


def test_own_embeddings_follow_the_sorted_paths_through_every_command(run, make_bars):
    make_bars(Path("data/train"), 12, seed=0)
    make_bars(Path("data/test"), 5, seed=1)
    Path("data/train/across/00.png").write_bytes(Path("data/train/across/0.png").read_bytes()[:60])
    paths = kernelpac.load_images("data", labelled=False).paths
    down = np.array([path.parent.name == "down" for path in paths])
    vectors = np.random.default_rng(0).normal(size=(34, 2)) + 30 * down[:, None]
    for name, array in {"own": vectors, "short": vectors[1:], "narrow": vectors[:, :1]}.items():
        np.save(name, array)

    result = run("train", "data", "--features", "own.npy", "--no-margin-bound", "-o", "m", "--json").result
    assert (result["features"], result["n_skipped"], result["evaluation"]["error"]) == ("own.npy", 1, 0)
    assert run("certify", "m", "data", "--features", "own.npy", "--json").result["evaluation"]["error"] == 0
    run("predict", "m", "data", "--features", "own.npy", "-o", "p")
    table = kernelpac.load_table("p/predictions.csv")
    assert [item.split("/")[1] for item in table["item"]] == table["prediction"].tolist()
    assert '<img class="tile"' in Path("p/report.html").read_text(encoding="utf-8")

    assert "--features FILE.npy" in run("predict", "m", "data", code=2).err
    assert "narrow.npy holds rows of 1" in run("predict", "m", "data", "--features", "narrow.npy", code=2).err
    assert "33 rows, but data has 34" in run("cluster", "data", "--features", "short.npy", code=2).err
