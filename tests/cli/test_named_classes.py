"""--classes, with a stand-in for the model that reads text."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import kernelpac
from kernelpac.certificates import draws
from kernelpac.datasets.request import Request
from kernelpac.images.networks import embedders
from kernelpac.images.networks.files import SIGLIP_MODEL, ModelFiles
from kernelpac.jobs.labelling.opening import open_session
from kernelpac.jobs.labelling.session import Settings
from kernelpac.jobs.preparing import class_names, view_choice

COLOURS = ["red", "green", "blue"]
NONSENSE = ["wug", "dax", "fep"]


class MeanColour(embedders.Embedder):
    def embed(self, inputs):
        return [image.mean(axis=(1, 2)) / 2000 for image in inputs]

    def prepared(self, image, size, color):
        return np.broadcast_to(np.atleast_3d(image).T, (3, *image.shape[1::-1])).astype(np.float32)


@pytest.fixture(autouse=True)
def _model_that_knows_three_colours(monkeypatch, tmp_path):
    def vectors(files, names):
        return np.array([[name == colour for colour in COLOURS] for name in names], float)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(
        embedders, "load_embedder", lambda name, *_: MeanColour(ModelFiles(name, "r1"), 0, 1, None)
    )
    monkeypatch.setattr(view_choice, "embed_class_names", vectors)
    for module in (view_choice, class_names):
        monkeypatch.setattr(module, "reads_text", lambda files: files.name == SIGLIP_MODEL)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colours")
    rng = np.random.default_rng(0)
    for number in range(75):
        image = rng.integers(0, 60, (32, 32, 3)) + rng.integers(0, 20, 3)
        image[..., number % 3] += 170
        Image.fromarray(image.astype(np.uint8)).save(folder / f"{COLOURS[number % 3]}-{number}.png")
    return folder


def colours_of(items):
    return [str(item).split("-")[0] for item in items]


def test_the_names_reach_every_result_and_the_saved_model(run, photos):
    result = run("cluster", photos, "--classes", "red, green,blue", "-o", "out", "--json").result
    table = pd.read_csv("out/clusters.csv")
    assert table.columns[-1] == "name"
    assert table["name"].tolist() == colours_of(table["item"])
    assert table["name"].tolist() == [result["names"][cluster] for cluster in table["cluster"]]
    page = Path("out/report.html").read_text()
    assert f"Cluster 0, {result['names'][0]}:" in page
    assert f'"clusterNames":["{result["names"][0]}"' in page.replace(" ", "")
    predicted = kernelpac.predict("out", photos)
    assert predicted.table["name"].tolist() == table["name"].tolist()
    predicted.save("predicted")
    assert (
        "green"
        in re.sub(r"green-\d+", "", Path("predicted/report.html").read_text()).partition("</style>")[2]
    )


def test_a_name_without_photos_gets_no_cluster(photos):
    result = kernelpac.cluster(photos, classes=[*COLOURS, "wug"])
    assert sorted(result.to_dict()["names"]) == sorted(COLOURS)
    assert any("No cluster is named 'wug'" in str(notice) for notice in result.notices)


def test_words_that_mean_nothing_change_no_cluster_and_name_none(photos):
    result = kernelpac.cluster(photos, classes=NONSENSE)
    assert result.table["cluster"].equals(kernelpac.cluster(photos, k=3).table["cluster"])
    assert set(result.table["name"]) == {""}
    assert any("have no name" in str(notice) for notice in result.notices)


@pytest.mark.parametrize("names", [COLOURS, NONSENSE])
def test_the_choice_whether_to_use_the_names_is_paid_for(photos, names, monkeypatch):
    n_options = set()
    budget = draws.budget_after_choices

    def recorded(confidence, **choices):
        n_options.add(choices["n_options"])
        return budget(confidence, **choices)

    monkeypatch.setattr(draws, "budget_after_choices", recorded)
    kernelpac.cluster(photos, classes=names)
    # The names, or the usual views with or without the dear one.
    assert n_options == {3}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"classes": COLOURS, "k": 2}, "3 names ask for 3 clusters"),
        ({"classes": ["red"]}, "at least two"),
        ({"classes": []}, "at least two"),
        ({"classes": ["red", "Red "]}, "named twice"),
        ({"classes": ["red", ""]}, "empty name"),
        ({"classes": ["red", "Left out"]}, "junk"),
        ({"classes": "red,green"}, "a list of names"),
        ({"classes": [1, 2]}, "a list of names"),
        ({"classes": COLOURS, "features": "gradients"}, "cannot read the names"),
        ({"classes": COLOURS, "features": "pretrained"}, "cannot read the names"),
    ],
)
def test_a_refusal_names_its_cause(photos, options, cause):
    with pytest.raises(ValueError, match=cause):
        kernelpac.cluster(photos, **options)


def test_rows_cannot_be_clustered_by_names(blobs):
    with pytest.raises(ValueError, match="only with images"):
        kernelpac.cluster(blobs[0], classes=COLOURS)


def test_label_guesses_from_the_names_before_any_answer_and_certifies_nothing_by_them(photos):
    result = kernelpac.label(photos, ask=colours_of, classes=COLOURS, budget=0)
    assert result.table["label"].tolist() == colours_of(result.table["item"])
    assert result.certificate.bound == 1


def test_the_audit_of_label_counts_wrong_guesses_from_names(photos):
    def swapped(items):
        return [{"red": "blue", "blue": "red"}.get(colour, colour) for colour in colours_of(items)]

    for budget in (6, None):
        result = kernelpac.label(photos, ask=swapped, classes=COLOURS, budget=budget)
        assert np.mean(result.table["label"] != swapped(result.table["item"])) <= result.certificate.bound
    assert result.certificate.bound <= 0.05


@pytest.mark.parametrize(("first", "second"), [(COLOURS, None), (None, COLOURS), (NONSENSE, COLOURS)])
def test_label_resumes_with_and_without_the_names(photos, tmp_path, first, second):
    begun = kernelpac.label(photos, ask=colours_of, classes=first, budget=5, output=tmp_path / "work")
    resumed = kernelpac.label(photos, ask=colours_of, classes=second, budget=3, output=tmp_path / "work")
    assert (begun.details["n_answers"], resumed.details["n_answers"]) == (5, 8)
    assert resumed.table["label"].tolist() == colours_of(resumed.table["item"])


def test_a_session_on_rows_opens_with_the_classes(blobs):
    session = open_session(
        Request(blobs[0], features="auto"), Settings(0.05, 0.95, 0, classes=["ill", "well"])
    )
    assert session.progress.names == ("ill", "well")
