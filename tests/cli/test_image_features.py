"""--features and --model."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kernelpac
from kernelpac.images import pretrained
from kernelpac.images.survey import are_photos


@pytest.fixture
def photos(run):
    Path("photos").mkdir()
    for i, image in enumerate(np.random.default_rng(0).integers(0, 256, (6, 48, 64, 3), dtype=np.uint8)):
        Image.fromarray(image).save(f"photos/{i}.png")
    return "photos"


class MeanColour(pretrained.Embedder):
    keeps_proportions = True

    def embed(self, inputs):
        return [image.mean(axis=(1, 2)) for image in inputs]

    def prepared(self, image, size, color):
        return np.broadcast_to(np.atleast_3d(image).T, (3, *image.shape[1::-1])).astype(np.float32)


@pytest.fixture
def loads(monkeypatch, tmp_path):
    """The calls to load a pretrained model, for which a stand-in answers."""
    calls = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(pretrained, "is_installed", lambda: True)
    monkeypatch.setattr(
        pretrained, "load_embedder", lambda *a: calls.append(a) or MeanColour(None, "r1", 0, 1)
    )
    return calls


@pytest.mark.parametrize(
    ("shape", "channels", "expected"), [((64, 40), 3, True), ((32, 32), 3, False), ((200, 200), 1, False)]
)
def test_photos_are_large_and_in_colour(shape, channels, expected):
    images = np.random.default_rng(0).random((4, *shape, channels)) * np.ones(3)
    assert are_photos(images) is expected


def test_auto_embeds_photos_alone_and_pins_the_revision(run, photos, bars, loads):
    assert run("spectrum", bars, "-k", 2, "--json").result["features"] == "gradients"
    assert not loads
    assert run("cluster", photos, "-k", 2, "-o", "out", "--json").result["features"] == "pretrained"
    assert kernelpac.load("out/model.kpac")[0].revision_ == "r1"
    loads.clear()
    run("predict", "out", photos)
    assert set(loads) == {(pretrained.DEFAULT_MODEL, "r1")}


def test_a_model_folder_is_saved_by_its_whole_path(run, bars, loads):
    Path("weights").mkdir()
    run("spectrum", bars, "-k", 2, "--model", "weights", "-o", "out")
    assert kernelpac.load("out/model.kpac")[0].model == str(Path("weights").absolute())
    assert "uses none" in run("train", bars, "--model", "weights", "--features", "pixels", code=2).err


@pytest.mark.parametrize(("installed", "words"), [(False, ".[pretrained]"), (True, "needs a network")])
def test_only_auto_falls_back_to_gradients(run, photos, monkeypatch, installed, words):
    def fail(*_):
        raise ValueError("The model could not be loaded.")

    monkeypatch.setattr(pretrained, "is_installed", lambda: installed)
    monkeypatch.setattr(pretrained, "load_embedder", fail)
    done = run("spectrum", photos, "-k", 2, "--json")
    assert done.result["features"] == "gradients"
    assert words in done.err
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
