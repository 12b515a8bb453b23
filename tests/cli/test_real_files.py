"""Users' files as they come, and runs that end badly."""

import csv
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kernelpac import InputError
from kernelpac.cli.console import one_line

HOSTILE = ["=cmd|' x'!A1", "<img src=x onerror=a> $\\frac{$"]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def cells(path):
    with open(path, encoding="utf-8", newline="") as file:
        return {cell for row in csv.reader(file) for cell in row}


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.slow
def test_a_kill_while_writing_leaves_earlier_results_whole(run, blobs):
    np.save("x.npy", blobs[0])
    run("spectrum", "x.npy", "-o", "out")
    before = contents("out")
    script = (
        "import os, signal\n"
        "from kernelpac.cli import main\n"
        "from kernelpac.jobs.results import result\n"
        "result.json_text = lambda _: os.kill(os.getpid(), signal.SIGKILL)\n"
        "main.main('spectrum x.npy -k 1 -o out --force --quiet'.split())"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    assert contents("out") == before
    run("spectrum", "x.npy", "-k", 1, "-o", "out", "--force")
    assert contents("out")["spectrum.csv"] != before["spectrum.csv"]


@pytest.mark.parametrize("room", [100, 20_000])
def test_a_write_that_the_system_cuts_short_leaves_earlier_results_whole(run, blobs, room):
    resource = pytest.importorskip("resource")
    np.save("x.npy", blobs[0])
    run("spectrum", "x.npy", "-o", "out")
    before, limits = contents("out"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        said = run("spectrum", "x.npy", "-k", 2, "-o", "out", "--force", "--quiet", code=2).err
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "error: out: File too large" in said
    assert contents("out") == before
    assert not list(Path("out").glob("*.tmp"))


def test_exported_images_inside_the_data_are_not_read_back(run, make_bars, monkeypatch):
    monkeypatch.chdir(make_bars(Path("data"), 3, seed=1))
    for flags in (["--export", "copy"], ["--export", "link", "-o", "down/runs/first"], []):
        result = run("cluster", ".", "-k", 2, *flags, "--json").result
        assert (result["n_samples"], result["n_skipped"], result["n_copies"]) == (6, 0, 0)


def test_force_never_replaces_an_input(run, blobs):
    pd.DataFrame(blobs[0], columns=list("abc")).to_csv("clusters.csv", index=False)
    before = contents(".")
    assert "clusters.csv is an input" in run("cluster", "clusters.csv", "-o", ".", "--force", code=2).err
    assert contents(".") == before


@pytest.mark.parametrize("name", ["pima", "ring", "spambase"])
@pytest.mark.slow
def test_a_sample_table_gives_one_result_in_every_form(run, shared_data, name):
    table = pd.read_csv(shared_data / "tables" / f"{name}.csv", header=None, skipinitialspace=True)
    table = (
        table.sample(60, random_state=0)
        .add_prefix("größe ")
        .rename(columns={f"größe {table.shape[1] - 1}": "y"})
    )
    plain, european = table.to_csv(index=False), table.to_csv(index=False, sep=";", decimal=",")
    forms = {
        "plain.csv": plain.encode(),
        "european.csv": european.replace("\n", "\r\n").encode("cp1252"),
        "tabs.tsv": table.to_csv(index=False, sep="\t").encode("utf-16"),
        "titled.csv": ("Survey\n\n" + plain.replace(",", " , ")).replace("\n", "\r\r").encode("utf-8-sig"),
        "bare.csv": table.to_csv(index=False, header=False).encode(),
    }
    for file, content in forms.items():
        Path(file).write_bytes(content)
    pytest.importorskip("openpyxl")
    table.to_excel("book.xlsx", index=False)
    found = []
    for file in (*forms, "book.xlsx"):
        target = "last" if file == "bare.csv" else "Y"
        result = run("train", file, "--target", target, "--no-margin-bound", "--json").result
        found.append([result[key] for key in ("n_samples", "classes", "gamma", "C", "certificate")])
    assert found == found[:1] * 6


def test_hostile_names_of_files_stay_text(run, make_bars):
    make_bars(Path("data"), 12, seed=1, names=HOSTILE)
    Path("data", HOSTILE[0], "@cut.png").write_text("no image")
    Path("data", HOSTILE[0], "copy.png").write_bytes(Path("data", HOSTILE[0], "0.png").read_bytes())
    run("train", "data", "--no-margin-bound", "-o", "out/train")
    run("predict", "out/train", "data", "-o", "out/predict")
    run("cluster", "data", "-k", 2, "-o", "out/cluster")
    assert_inert(Path("out"), n_pages=3, n_tables=9)


def test_hostile_names_of_columns_and_levels_stay_text(run, blobs):
    X, y = blobs
    table = pd.DataFrame(X, columns=[*HOSTILE, "y"]).assign(
        **{"@kind": np.array(HOSTILE)[y], "sign": 2 * y - 1}
    )
    table.to_csv("t.csv", index=False)
    run("spectrum", "t.csv", "-o", "out/spectrum")
    run("cluster", "t.csv", "-k", 2, "--id", "@kind", "-o", "out/cluster")
    run("regress", "t.csv", "--target", HOSTILE[1], "--draws", 8, "-o", "out/regress")
    run("train", "t.csv", "--target", "sign", "--no-margin-bound", "-o", "signs")
    run("predict", "signs", "t.csv", "--id", "@kind", "-o", "out/predict")
    assert "-1" in cells("out/predict/predictions.csv")
    assert_inert(Path("out"), n_pages=4, n_tables=8)


def assert_inert(folder, n_pages, n_tables):
    pages = [page.read_text(encoding="utf-8") for page in folder.glob("*/report.html")]
    assert ["&lt;img src=x" in page and "<img src=x" not in page for page in pages] == [True] * n_pages
    tables = [cells(table) for table in folder.glob("*/*.csv")]
    assert [any(cell.startswith(("=", "@")) for cell in table) for table in tables] == [False] * n_tables


def test_the_librarys_remedies_become_flags(run):
    rng = np.random.default_rng(0)
    np.save("x.npy", np.repeat(rng.normal(size=(30, 6)), 3, axis=0) + rng.normal(0, 1e-3, (90, 6)))
    np.save("y.npy", np.repeat(np.arange(30) % 2, 3))
    said = run("regress", "x.npy", "--labels", "y.npy", "--draws", 8).err
    assert "use --assume-independent" in said
    assert "raise --draws" in said


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (InputError("Two arrays.", "Pick one with {key}."), "Two arrays. Pick one with --key."),
        (
            InputError("{k} or k=.", "Use {text:COLUMN}, {header=False} or {k=3}."),
            "{k} or k=. Use --text COLUMN, --no-header or -k 3.",
        ),
        (ValueError("two\n lines of \x1b[2J.png"), "two lines of \\x1b[2J.png"),
    ],
)
def test_messages_suit_a_terminal(text, expected):
    assert one_line(text) == expected
