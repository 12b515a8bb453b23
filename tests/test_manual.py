"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kernelpac.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    blocks = re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )
    commands = [line for kind, text in blocks if kind == "sh" for line in text.splitlines()]
    return [text for kind, text in blocks if kind == "python"], [
        c for c in commands if c.startswith("kernelpac ")
    ]


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """The files that the examples name: a part of the sample images, and a small table."""
    for folder in (ROOT / "data" / "fashion-mnist").iterdir():
        for name in ("photos", "data/fashion-mnist"):
            (tmp_path / name / folder.name).mkdir(parents=True)
            for image in sorted(folder.iterdir())[:20]:
                shutil.copy(image, tmp_path / name / folder.name)
    age = np.random.default_rng(0).uniform(20, 80, 200)
    pd.DataFrame({"age": age, "outcome": age > 50}).to_csv(tmp_path / "patients.csv", index=False)
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("readers_folder")
@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_the_examples_run(page, request):
    code, commands = examples(page)
    if any("pretrained" in text for text in code + commands):
        request.getfixturevalue("dinov2")
    if any("import dask" in text for text in code):
        pytest.importorskip("dask")
    namespace = {}
    for text in code:
        exec(compile(text, str(page), "exec"), namespace)
    for command in commands:
        assert main([*shlex.split(command, comments=True)[1:], "--quiet"]) == 0, command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
