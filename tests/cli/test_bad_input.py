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
    Path("notes.doc").write_text("notes")
    lines = [f"{X[i, 0]},{'ab'[y[i]]},{'' if i == 7 else 'pqr'[i % 3]}," for i in range(60)]
    Path("table.csv").write_text("\n".join(["size,kind,who,blank", *lines]))
    Path("stray.csv").write_text("a,b\n1.5,2\n2.5,1\n5O,7\n3.5,4\n")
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
        ("train notes.txt", "notes.txt cannot be read"),
        ("train notes.doc", "notes.doc is not a table, an array or a readable image"),
        ("train bars --groups who", "Use --group-by-folder"),
        ("train bars --group-by-folder", "no sub-folders below its class folders"),
        ("train bars --target y", "--target does not apply"),
        ("train bars --labels table.csv", "table.csv names no image of bars"),
        ("train x.npy --labels y.npy --group-by-folder", "x.npy is not a folder"),
        ("train x.npy --labels y.npy --groups short.npy", "Give one group"),
        (
            "train table.csv",
            "has the columns 'size', 'kind', 'who', 'blank'. Name the one to predict with --target",
        ),
        ("train table.csv --target knid", "Did you mean 'kind'?"),
        ("train table.csv --target size", "measurements or names, not classes"),
        ("train table.csv --target blank", "'blank' of table.csv is empty"),
        ("train table.csv --target kind --groups kind", "is the target"),
        (
            "train table.csv --target kind --groups who",
            "no group in column 'who' for 1 of its rows, first in row 7",
        ),
        ("train table.csv --labels y.npy", "with --target"),
        ("cluster table.csv --sheet 2", "not a workbook"),
        ("cluster table.csv --encoding latin-99", "--encoding"),
        ("cluster stray.csv", "line 4 has '5O' in column 'a', which otherwise holds numbers"),
        ("cluster stray.csv", "--text COLUMN"),
        ("spectrum table.csv --ignore size", "no column of measurements"),
        ("spectrum stray.csv --ignore a --standardize --gamma 1", "too few to spare"),
        ("spectrum x.npy --kernel linear --gamma 2", "--center belong to --kernel gaussian"),
        ("spectrum x.npy --kurtosis-bound 0", "3 for a Gaussian"),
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


@pytest.mark.parametrize("command", ["demo", "train", "predict", "certify", "cluster", "spectrum", "regress"])
def test_help_has_an_example(run, command):
    assert f"example:\n  kernelpac {command} " in run(command, "--help").out


def test_help_imports_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "kernelpac", "train", "--help"]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "kernelpac.cli.parser" in imports
    assert "numpy" not in imports
