"""The output folder and the terminal."""

import errno
import os
import sys
from pathlib import Path

import pytest

from kernelpac.blocks import stage
from kernelpac.cli.console import on_terminal


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def test_default_folders_are_numbered(run, trained, bars):
    for _ in range(2):
        run("predict", trained, bars / "down")
    assert sorted(os.listdir()) == ["kernelpac-predict", "kernelpac-predict-2"]


def test_an_occupied_folder_is_refused_before_the_data_is_read(run, trained):
    assert "--force" in run("train", "missing", "-o", trained, code=2).err


def test_force_keeps_the_model_that_it_reads(run, trained, bars):
    Path("out").mkdir()
    for file in trained.iterdir():
        Path("out", file.name).write_bytes(file.read_bytes())
    run("predict", "out/model.kpac", bars, "-o", "out", "--force")
    assert Path("out/model.kpac").read_bytes() == (trained / "model.kpac").read_bytes()
    assert Path("out/predictions.csv").is_file()


def test_results_inside_the_data_are_not_read_back(run, trained, make_bars):
    data = make_bars(Path("data"), 2, seed=1)
    for _ in range(2):
        result = run("predict", trained, data, "-o", "data/out", "--force", "--json").result
        assert (result["n_samples"], result["n_skipped"]) == (4, 0)


def test_a_folder_of_the_users_own_files_is_not_marked_as_results(run, trained, make_bars):
    data = make_bars(Path("data"), 2, seed=1)
    run("predict", trained, data, "-o", ".")
    assert Path("predictions.csv").is_file()
    assert not Path(".kernelpac-output").exists()


@pytest.mark.parametrize(
    ("failure", "code", "words"),
    [(KeyboardInterrupt(), 130, "interrupted"), (OSError(errno.ENOSPC, "Disk full"), 2, "Free some space")],
)
@pytest.mark.parametrize("folder", ["old", "new"])
def test_a_failed_write_changes_nothing(run, trained, bars, monkeypatch, failure, code, words, folder):
    def fail(*_):
        raise failure

    run("predict", trained, bars / "down", "-o", "old")
    before = contents(".")
    monkeypatch.setattr("kernelpac.jobs.results.result.json_text", fail)
    assert words in run("predict", trained, bars / "across", "-o", folder, "--force", code=code).err
    assert contents(".") == before


def test_progress_goes_to_standard_error_unless_quiet(run, trained, bars):
    loud, quiet = run("predict", trained, bars), run("predict", trained, bars, "--quiet")
    assert "Reading images" in loud.err
    assert "Reading images" not in loud.out
    assert quiet.err == ""
    assert "With 95% confidence" in quiet.out


def test_a_terminal_gets_bars(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with on_terminal(quiet=False):
        stage("Reading", 0, 4)
        stage("Solving")
    drawn = capsys.readouterr().err
    assert "Reading:   0%|" in drawn
    assert "Solving... " in drawn
