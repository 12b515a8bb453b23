"""A folder of image files for each cluster."""

import shutil
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from kernelpac.blocks import track


def export_clusters(files: Sequence[Path], labels: Iterable[int], how: str, output: Path) -> None:
    """Put a ``"copy"`` of each file, or a symbolic ``"link"`` to it, in ``output/clusters/<label>``."""
    repeats: dict[tuple[int, str], count[int]] = {}
    for file, label in track(zip(files, labels, strict=True), "Exporting", len(files)):
        target = output / "clusters" / str(label) / file.name
        target.parent.mkdir(parents=True, exist_ok=True)
        # Files from different sub-folders often share a name.
        numbers = repeats.setdefault((label, file.name), count(2))
        while target.exists():
            target = target.with_name(f"{file.stem}-{next(numbers)}{file.suffix}")
        if how == "link":
            target.symlink_to(file)
        else:
            shutil.copyfile(file, target)
