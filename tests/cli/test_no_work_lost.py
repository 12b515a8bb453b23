"""Odd file names, files that cannot be replaced, and runs that meet in one folder."""

import errno
import gc
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac.blocks import spill
from kernelpac.jobs.results.result import Result


def visible(folder):
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_names_that_are_not_utf8(run, make_bars, tmp_path):
    try:
        data = make_bars(tmp_path / "d\udce4ta", 12, seed=1, names=("gr\udcfcn", "down"))
    except (OSError, UnicodeError):
        pytest.skip("this disk takes only Unicode names")
    for file in list(data.glob("*/*.png")):
        file.rename(file.with_name(f"\udcff{file.name}"))
    (data / "down" / "\udce9.png").write_bytes(b"no picture")
    run("train", data, "-o", "t", "--features", "pixels")
    run("predict", "t", data, "-o", "p")
    assert "gr\\udcfcn/\\udcff0.png" in set(pd.read_csv("p/predictions.csv")["item"])
    run("predict", "t", data / "down" / "\udcff0.png", "-o", "one")
    for _ in range(2):
        run("cluster", data, "-o", "c", "--features", "pixels", "--export", "copy", "--force")
    assert len(list(Path("c/clusters").glob("*/\udcff*"))) == 24
    for folder in "tpc":
        json.dumps(json.loads(Path(folder, "result.json").read_bytes()), ensure_ascii=False).encode()
    asked = []

    def ask(items):
        asked.append((data / items[0]).read_bytes())
        return [items[0][:2]]

    for _ in range(2):
        kernelpac.label(data, ask, budget=4, features="pixels", output="l").save()
    assert len(set(asked)) == len(asked) >= 4
    assert not list(Path("l").glob("labels-before*"))


@pytest.mark.parametrize("held", ["report.html", "result.json", "predictions.csv", "skipped.csv"])
def test_a_file_that_cannot_be_replaced(run, trained, bars, tmp_path, monkeypatch, held):
    shutil.copytree(bars / "down", "mixed")
    Path("mixed/bad.png").write_bytes(b"no picture")
    run("predict", trained, "mixed", "-o", "out")
    before, replace = visible("out"), os.replace

    def as_on_windows(*paths):
        if tmp_path / "out" / held in [Path(path).absolute() for path in paths]:
            raise PermissionError(errno.EACCES, "In use", str(paths[0]))
        replace(*paths)

    monkeypatch.setattr(os, "replace", as_on_windows)
    error = run("predict", trained, bars, "-o", "out", "--force", code=2).err
    assert held in error
    assert "out-2" in error
    assert visible("out") == before
    assert sorted(visible("out-2")) == ["counts.csv", "predictions.csv", "report.html", "result.json"]
    assert len(pd.read_csv("out-2/predictions.csv")) == 50
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.mark.parametrize("moment", ["working", "writing"])
def test_two_runs_into_one_new_folder(run, trained, bars, monkeypatch, moment):
    other = kernelpac.predict(trained, bars / "down")
    owner, name = (kernelpac, "predict") if moment == "working" else (Result, "to_html")
    original = getattr(owner, name)

    def overtaken(*arguments, **options):
        monkeypatch.setattr(owner, name, original)
        other.save("out")
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, overtaken)
    assert "out-2" in run("predict", trained, bars, "-o", "out", code=2).err
    assert [len(pd.read_csv(f"{folder}/predictions.csv")) for folder in ("out", "out-2")] == [25, 50]


def test_saving_an_older_result_loses_no_later_answer(blobs, tmp_path):
    X, y = blobs
    older = kernelpac.label(X, lambda items: [y[items[0]]], budget=2, output=tmp_path)
    kernelpac.label(X, lambda items: [y[items[0]]], budget=6, output=tmp_path)
    later = (tmp_path / "labels.csv").read_bytes()
    older.save()
    assert (tmp_path / "labels-before-1.csv").read_bytes() == later


def test_a_map_for_workers_is_an_ordinary_file_until_it_is_dropped(tmp_path, monkeypatch):
    # On Windows, nobody else can open the files that these two make.
    monkeypatch.delattr(tempfile, "NamedTemporaryFile")
    monkeypatch.delattr(tempfile, "TemporaryFile")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(spill, "MOST_BYTES_IN_MEMORY", 10)
    monkeypatch.setattr(spill, "is_connected", lambda: True)
    rows = spill.stack_blocks([np.eye(3), np.eye(3)], 6)
    assert Path(rows.filename).read_bytes() == np.eye(3).tobytes() * 2
    del rows
    gc.collect()
    assert not list(tmp_path.iterdir())
