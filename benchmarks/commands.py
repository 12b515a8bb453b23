"""Whole commands, from start to exit, beside the least that a script would do for the same job."""

import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from harness import print_table, run_parts
from PIL import Image

from kernelpac.images.networks.files import DEFAULT_MODEL

HEADER = ("command", "processor seconds", "the script's", "ratio")
READ_AND_FIT = """
import pandas, kernelpac
table = pandas.read_csv("wide.csv")
kernelpac.MarginSVC(random_state=0).fit(table.drop(columns="y").to_numpy(), table["y"].to_numpy())
"""
LOAD_NETWORK = f"""
from transformers import AutoModel
AutoModel.from_pretrained({DEFAULT_MODEL!r}, local_files_only=True)
"""


def _processor_seconds(folder: str, *arguments: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def _beside(script: str, folder: str, *commands: str) -> Iterator[tuple[Any, ...]]:
    theirs = _processor_seconds(folder, "-c", script)
    for command in commands:
        ours = _processor_seconds(folder, "-m", "kernelpac", *command.split())
        yield command.split()[0], ours, theirs, ours / theirs


def wide(_: Path) -> None:
    """A CSV file of 200 rows and 20,000 columns, beside read_csv and a MarginSVC fit"""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    X = rng.normal(size=(200, 20_000))
    X[:, ::10] += 0.3 * y[:, None]
    header = ",".join([*(f"gene{at}" for at in range(X.shape[1])), "y"])
    commands = [f"{name} wide.csv --target y" for name in ("train", "cluster")]
    commands += ["predict kernelpac-train wide.csv", "spectrum wide.csv --ignore y"]
    with TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "wide.csv"), np.column_stack([X, y]), "%.5g", ",", header=header, comments="")
        print_table(HEADER, _beside(READ_AND_FIT, folder, *commands))


def photo(_: Path) -> None:
    """One photo with a pretrained model, beside importing transformers and loading that model"""
    rng = np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        for at in range(8):
            path = Path(folder, "photos", "ab"[at % 2], f"{at}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rng.integers(256, size=(12, 16, 3), dtype=np.uint8)).resize((640, 480)).save(path)
        _processor_seconds(folder, "-m", "kernelpac", "train", "photos")
        print_table(HEADER, _beside(LOAD_NETWORK, folder, "predict kernelpac-train photos/a/0.jpg"))


if __name__ == "__main__":
    run_parts(__doc__, (wide, photo))
