"""Bad input exits with 2 and one line, and leaves nothing behind."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def files(run, blobs, make_bars):
    X, y = blobs
    arrays = {"x": X, "y": y, "short": y[:5], "same": 0 * y, "real": X[:, 0], "text": X.astype(str)}
    arrays |= {"nan": np.where(np.arange(60)[:, None] == 7, np.nan, X), "first": np.zeros((4, 3, 9, 9))}
    for name, array in arrays.items():
        np.save(name, array)
    np.savez("two.npz", a=X, b=X)
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:200])
    Path("notes.txt").write_text("notes")
    Path("empty").mkdir()
    Path("broken/a").mkdir(parents=True)
    Path("broken/a/1.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(30))
    make_bars(Path("bars"), 2, seed=0)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train missing", "missing does not exist"),
        ("train empty", "empty holds no images"),
        ("cluster broken", "broken holds no readable images"),
        ("train bars/down", "bars/down has no class folders"),
        ("train bars --labels y.npy", "Leave --labels out"),
        ("train bars --key x", "--key has nothing to pick"),
        ("train bars -o bars/down", "holds the data"),
        ("train bars -o notes.txt/out", "notes.txt is not a folder"),
        ("train notes.txt", "notes.txt is not an array"),
        ("train x.npy", "--labels FILE"),
        ("train x.npy --labels missing", "missing is not a file"),
        ("train x.npy --labels short.npy", "short.npy has shape (5,)"),
        ("train x.npy --labels same.npy", "only one class"),
        ("train x.npy --labels real.npy", "real.npy holds fractions"),
        ("train x.npy --confidence 95", "such as 0.95"),
        ("cluster cut.npy", "cut.npy"),
        ("cluster nan.npy", "first in row 7"),
        ("cluster y.npy", "y.npy has shape (60,)"),
        ("cluster text.npy", "real numbers"),
        ("cluster first.npy", "first.npy: Images of shape (3, 9, 9)"),
        ("cluster two.npz", "--key"),
        ("cluster x.npy -k 61", "Lower -k"),
        ("cluster x.npy -k 0", "whole number from 1"),
        ("cluster x.npy --export copy", "no files to export"),
        ("spectrum x.npy -k 5000", "limit of 1000"),
        ("spectrum x.npy --gamma nan", "positive number"),
        ("predict missing.kpac x.npy", "missing.kpac does not exist"),
        ("predict notes.txt x.npy", "notes.txt"),
    ],
)
def test_refusal(run, command, words):
    before = sorted(os.listdir())
    done = run(*command.split(), "--quiet", code=2)
    (message,) = done.err.splitlines()
    assert words in message
    assert done.out == ""
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize("command", ["demo", "train", "predict", "certify", "cluster", "spectrum"])
def test_help_has_an_example(run, command):
    assert f"example:\n  kernelpac {command} " in run(command, "--help").out


def test_help_imports_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "kernelpac", "train", "--help"]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "kernelpac.cli.parser" in imports
    assert "numpy" not in imports
