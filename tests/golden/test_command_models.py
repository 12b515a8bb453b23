"""The model files of the released commands still answer as they did."""

import json
from contextlib import chdir

import pytest
from golden.make_command_golden import CASES, FOLDER, answers, write_data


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
    elif where == "regress.certify.bound":
        # The same losses now get the betting bound, which is never above the recorded Chernoff limit.
        assert 0.7 * recorded < found <= recorded, where
    elif isinstance(recorded, float):
        # Image features are float32, and their last bits differ between processors.
        assert found == pytest.approx(recorded, rel=1e-4, abs=1e-4), where
    else:
        assert found == recorded, where


@pytest.mark.parametrize("name", CASES)
def test_a_command_model_answers_as_when_it_was_saved(name, data_folder, tmp_path):
    recorded = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    with chdir(data_folder):
        found = answers(FOLDER / f"{name}.kpac", CASES[name][1:], tmp_path)
    assert_holds(json.loads(json.dumps(found)), recorded, name)
