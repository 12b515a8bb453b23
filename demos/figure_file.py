"""Where the demos put their figures: demos/output, or the folder given as the first argument."""

import sys
from pathlib import Path

from matplotlib.figure import Figure


def save(figure: Figure, name: str) -> None:
    """Write ``name``.png and say where it is."""
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output"
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.png", dpi=120)
    print(f"Figure: {folder / name}.png")
