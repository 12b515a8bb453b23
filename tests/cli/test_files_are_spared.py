"""No run replaces or removes an input or a user's own file, and no kill mixes two runs."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac.notices import InputError


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def visible(folder):
    return {name: content for name, content in contents(folder).items() if not name.startswith(".")}


def without_report(result):
    """A report is slow to draw."""
    return replace(result, report=lambda _: result.command)


@pytest.fixture
def table(blobs):
    return pd.DataFrame(blobs[0], columns=list("abc"))


@pytest.fixture
def spectrum(run, table):
    """Results in s/."""
    result = without_report(kernelpac.spectrum(table))
    result.save("s")
    return result


@pytest.mark.parametrize("flags", [[], ["--force"]])
def test_a_table_named_like_a_result_stays_and_the_work_is_not_lost(run, table, flags):
    table.to_csv("scores.csv", index=False)
    before = Path("scores.csv").read_bytes()
    said = run("spectrum", "scores.csv", "-o", ".", *flags, code=2).err
    assert "scores.csv is an input" in said
    assert "results are in kernelpac-spectrum" in said
    assert Path("scores.csv").read_bytes() == before
    assert sorted(os.listdir()) == ["kernelpac-spectrum", "scores.csv"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["cluster", "s/scores.csv"],
        ["cluster", "s/../s/scores.csv"],
        ["cluster", "link-to-link.csv"],
        ["cluster", "linked-folder/scores.csv"],
        ["cluster", "hard-link.csv"],
        ["train", "absent.npy", "--labels", "s/scores.csv"],
        ["train", "absent.npy", "--groups", "s/scores.csv"],
        ["train", "absent.npy", "--unlabelled", "s/scores.csv"],
        ["spectrum", "absent.csv", "--weights", "s/loadings.csv"],
        ["cluster", "absent", "--features", "link.npy"],
        ["predict", "link.csv", "absent.csv"],
    ],
    ids=" ".join,
)
@pytest.mark.usefixtures("spectrum")
def test_an_earlier_result_that_is_an_input_is_refused_before_the_work(run, arguments):
    for link, target in {
        "link.csv": "s/scores.csv",
        "link.npy": "s/scores.csv",
        "link-to-link.csv": "link.csv",
        "linked-folder": "s",
    }.items():
        os.symlink(target, link)
    os.link("s/scores.csv", "hard-link.csv")
    before = contents(".")
    assert "is an input" in run(*arguments, "-o", "s", "--force", code=2).err
    assert contents(".") == before


def test_saving_from_python_spares_the_weights(run, table):
    Path("combinations.csv").write_text("name,a,b,c\neven,1,1,1\n")
    result = kernelpac.spectrum(table, weights=Path("combinations.csv"))
    with pytest.raises(InputError, match=r"combinations\.csv is an input"):
        result.save(".", force=True)
    assert contents(".") == {"combinations.csv": b"name,a,b,c\neven,1,1,1\n"}


def test_exported_images_that_are_read_again_stay(run, bars, trained):
    without_report(kernelpac.cluster(bars, k=2, export="copy")).save("out")
    Path("chosen").mkdir()
    Path("chosen/a.png").symlink_to(next(Path("out/clusters/0").iterdir()).absolute())
    before = contents("out")
    for data in ("out/clusters/0", "chosen"):
        assert "is an input" in run("predict", trained, data, "-o", "out", "--force", code=2).err
    assert contents("out") == before


@pytest.mark.parametrize("force", [False, True])
def test_no_file_of_the_users_is_replaced_whichever_result_it_is_named_after(spectrum, force):
    names = [*visible("s")]
    assert {"scores.csv", "model.kpac", "report.html"} <= set(names)
    for name in names:
        folder = Path(f"mine-{name}")
        folder.mkdir()
        (folder / name).write_text("mine")
        with pytest.raises(InputError, match="no earlier result"):
            spectrum.save(folder, force=force)
        assert contents(folder) == {name: b"mine"}


@pytest.mark.usefixtures("spectrum")
def test_a_result_that_the_user_wrote_over_is_theirs(run):
    Path("s/scores.csv").write_text("mine")
    before = contents("s")
    assert "scores.csv was changed" in run("cluster", "absent.csv", "-o", "s", "--force", code=2).err
    assert contents("s") == before


@pytest.mark.parametrize("listing", ["current", "names alone, as earlier releases wrote"])
@pytest.mark.usefixtures("spectrum")
def test_force_replaces_results_beside_the_users_files(run, table, listing):
    if listing != "current":
        Path("s/.kernelpac-files").write_text(json.dumps([*visible("s")]))
    table.to_csv("s/predictions.csv", index=False)
    without_report(kernelpac.cluster("s/predictions.csv", k=2)).save("s", force=True)
    assert set(visible("s")) == {
        "clusters.csv",
        "model.kpac",
        "predictions.csv",
        "profiles.csv",
        "report.html",
        "result.json",
    }


def test_a_kill_at_any_step_leaves_one_runs_files_and_can_be_forced_over(run, bars, spectrum, monkeypatch):
    clusters = without_report(kernelpac.cluster(bars / "down", k=1, export="link"))
    clusters.export = replace(clusters.export, files=clusters.export.files[:2], labels=[0, 1])
    rename = os.replace
    moments = []

    def rename_after_a_snapshot(source, target):
        # What a kill would leave, since it runs no handler.
        moments.append(shutil.copytree("s", f"moment-{len(moments)}", symlinks=True))
        rename(source, target)

    for result in (clusters, spectrum):
        old = visible("s")
        first = len(moments)
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", rename_after_a_snapshot)
            result.save("s", force=True)
        new = visible("s")
        assert len(moments) - first > len(new)
        for moment in moments[first:]:
            left = visible(moment)
            assert left.items() <= old.items() or left.items() <= new.items()
            assert "model.kpac" in left
            assert "result.json" not in left or left in (old, new)
            spectrum.save(moment, force=True)
            assert visible(moment).keys() == {"model.kpac", "report.html", "result.json", *spectrum.tables}


@pytest.mark.parametrize("name", ["report.html", "result.json", "labels.csv", "skipped.csv"])
def test_label_asks_nothing_if_it_would_replace_a_users_file(run, make_bars, name):
    photos = make_bars(Path("photos"), 3, seed=0)
    (photos / "down/broken.png").write_bytes(b"no picture")
    Path("mine").mkdir()
    Path("mine", name).write_text("mine")
    with pytest.raises(InputError, match=name):
        kernelpac.label(photos, pytest.fail, output="mine")
    assert visible("mine") == {name: b"mine"}


@pytest.mark.usefixtures("spectrum")
def test_label_refuses_another_runs_folder(run):
    before = contents("s")
    assert "results of spectrum" in run("label", "absent", "-o", "s", "--no-browser", code=2).err
    assert contents("s") == before


def test_label_resumes_its_own_folder_but_not_for_another_collection(run, blobs, make_bars):
    X, y = blobs
    for labels in (None, None, "work/labels.csv"):
        result = kernelpac.label(X, lambda items: y[items], budget=2, labels=labels, output="work")
        result.save()
        Path("work/notes.txt").write_text("mine")
    assert result.to_dict()["n_answers"] == 6
    before = contents("work")
    for other in (np.random.default_rng(1).normal(size=X.shape), make_bars(Path("photos"), 3, seed=0)):
        with pytest.raises(ValueError, match="data that it was made for"):
            kernelpac.label(other, pytest.fail, output="work")
    with pytest.raises(InputError, match="is an input"):
        kernelpac.label("work/labels.csv", pytest.fail, output="work")
    assert contents("work") == before


def test_label_does_not_complete_a_folder_that_another_run_took_meanwhile(run, blobs, spectrum):
    result = kernelpac.label(blobs[0], lambda items: blobs[1][items], budget=2, output="work")
    spectrum.save("work")
    before = contents("work")
    with pytest.raises(InputError, match="results of spectrum"):
        result.save()
    assert contents("work") == before
