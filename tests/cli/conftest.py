"""Small data sets on disk, and the command line run in this process."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from kernelpac.cli.main import main


def write_bars(folder, per_class, seed, names=("across", "down")):
    """Noisy pictures of a horizontal or a vertical bar, a sub-folder for each."""
    rng = np.random.default_rng(seed)
    for turned, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        for i in range(per_class):
            image = rng.integers(0, 60, (16, 16), dtype=np.uint8)
            image[6:10] += 180
            Image.fromarray(image.T if turned else image).save(folder / name / f"{i}.png")
    return folder


@pytest.fixture
def make_bars():
    return write_bars


@pytest.fixture(scope="session")
def bars(tmp_path_factory):
    return write_bars(tmp_path_factory.mktemp("bars"), 25, seed=0)


@pytest.fixture(scope="session")
def trained(bars, tmp_path_factory):
    """The results of training on the bars."""
    output = tmp_path_factory.mktemp("trained")
    assert main(["train", str(bars), "-o", str(output), "--quiet"]) == 0
    return output


@pytest.fixture
def blobs():
    labels = np.arange(60) % 2
    return np.random.default_rng(0).normal(size=(60, 3)) + 12 * labels[:, None], labels


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in an empty working folder, and check its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        capsys.readouterr()
        try:
            returned = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            returned = stop.code
        out, err = capsys.readouterr()
        assert returned == code, err
        result = json.loads(out, parse_constant=pytest.fail) if "--json" in arguments and not code else None
        return SimpleNamespace(out=out, err=err, result=result)

    return run
