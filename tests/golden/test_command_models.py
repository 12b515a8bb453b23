"""The model files of the released commands still answer as they did, and a page's labels still train."""

import json
from contextlib import chdir

import pytest
from golden.make_command_golden import CASES, answers, folder_of, write_data
from golden.releases import RELEASED_FORMATS
from golden.withdrawal import as_loaded

import kernelpac as kp
from kernelpac.checks.unnamed_groups import same_values

FILES = [(v, file.stem) for v in RELEASED_FORMATS for file in sorted(folder_of(v).glob("*.kpac"))]


@pytest.fixture(scope="module")
def data_folder(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("data")):
        write_data()
    return folder


def assert_holds(found, recorded, where):
    """Every recorded value is found again. New keys and columns may appear, and the wording may change."""
    if isinstance(recorded, dict):
        for key in recorded.keys() - {"sentence", "assumptions"}:
            assert_holds(found[key], recorded[key], f"{where}.{key}")
    elif isinstance(recorded, list):
        for i, pair in enumerate(zip(found, recorded, strict=True)):
            assert_holds(*pair, f"{where}[{i}]")
    elif where == "format-1/regress.certify.bound":
        # The same losses now get the betting bound, which is never above the recorded Chernoff limit.
        assert 0.7 * recorded < found <= recorded, where
    elif isinstance(recorded, float):
        # Image features are float32, and their last bits differ between processors.
        assert found == pytest.approx(recorded, rel=1e-4, abs=1e-4, nan_ok=True), where
    else:
        assert found == recorded, where


def test_every_command_has_a_file_of_the_last_released_format():
    assert {name for version, name in FILES if version == RELEASED_FORMATS[-1]} == set(CASES)


@pytest.mark.slow
@pytest.mark.parametrize(("version", "name"), FILES)
def test_a_command_model_answers_as_when_it_was_saved(version, name, data_folder, tmp_path):
    file = folder_of(version) / f"{name}.kpac"
    recorded = json.loads(file.with_suffix(".json").read_text(encoding="utf-8"))
    with chdir(data_folder):
        found = answers(file, CASES[name][1:], tmp_path)
    recorded["certificate"] = as_loaded(recorded["certificate"])
    if (
        version < 3
        and not recorded.get("certify", {}).get("scope", True)
        and "--ignore patient" in CASES[name][0]
    ):
        # The fresh rows repeat their patients, to whom the claim is now limited.
        recorded["certify"]["scope"] = [same_values(["patient"])]
    assert_holds(json.loads(json.dumps(found)), recorded, f"format-{version}/{name}")


# The releases of format 1 had no sorting page.
@pytest.mark.parametrize("version", RELEASED_FORMATS[1:])
def test_a_pages_labels_keep_their_names_moves_and_review(version, data_folder):
    result = kp.train(data_folder / "photos", labels=folder_of(version) / "labels.csv", features="gradients")
    labels = dict(zip(result.data.items, result.data.labels, strict=True))
    assert set(result.to_dict()["classes"]) == {'=level, "flat"', "debout é 猫"}
    # One level photo was moved to the other class, and one was discarded.
    assert [label for item, label in labels.items() if item.startswith("level")].count("debout é 猫") == 1
    assert len(labels) == 23
    # Of the six in the review, the one without an answer counts as a mistake.
    assert (result.certificate.n, result.certificate.observed) == (6, pytest.approx(1 / 6))
