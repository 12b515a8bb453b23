"""Every script in demos/ runs and draws its figure."""

import runpy
import sys
from pathlib import Path

import pytest
from PIL import Image

DEMOS = Path(__file__).parents[2] / "demos"


@pytest.mark.parametrize("name", sorted({path.stem for path in DEMOS.glob("*.py")} - {"figure_file"}))
@pytest.mark.slow
def test_a_demo_draws_its_figure(name, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(DEMOS)
    monkeypatch.setattr(sys, "argv", [name, str(tmp_path)])
    runpy.run_path(str(DEMOS / f"{name}.py"))
    with Image.open(tmp_path / f"{name}.png") as figure:
        assert figure.convert("L").getextrema() == (0, 255)
    assert f"`{name}.py`" in (DEMOS / "README.md").read_text(encoding="utf-8")
