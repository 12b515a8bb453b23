"""The files that a run reads, and whether saving its results would touch one."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from kernelpac.datasets import labels_csv
from kernelpac.jobs.results.listing import MODEL_FILE
from kernelpac.options import FEATURE_KINDS, options_of

# As many as Linux follows. It also ends a loop of links.
_MAX_LINKS = 40

# A device and an inode: the same for every spelling of a path.
_Identity = tuple[int, int]


def inputs_of(command: str, arguments: Mapping[str, object]) -> list[str]:
    """The absolute paths in all the ``arguments`` of a job that can take a path."""
    options = options_of(command)
    paths = []
    for name, value in arguments.items():
        if name == "output" or name not in options or "path" not in options[name].kind.python:
            continue
        if not isinstance(value, str | os.PathLike) or (name == "features" and value in FEATURE_KINDS):
            continue
        # Earlier answers are there to be resumed, and may be replaced by more.
        if (command, name) == ("label", "labels") and _is_resumed(Path(os.path.realpath(value))):
            continue
        # Of a folder of results, only the model is read.
        if name in ("model", "start_from") and os.path.isfile(os.path.join(value, MODEL_FILE)):
            value = os.path.join(value, MODEL_FILE)
        # Not abspath, which would take link/.. for the folder that holds the link.
        paths.append(str(Path(value).absolute()))
    return paths


def first_input_among(folder: Path, names: Iterable[str], inputs: Sequence[str]) -> str | None:
    """An input that is one of these files of ``folder``, or is a sub-folder that holds one."""
    places = {place for name in names for place in (Path(name), *Path(name).parents[:-1])}
    touched = {_identity(folder / place) for place in places if os.path.lexists(folder / place)}
    if not touched:
        return None
    return next((path for path in inputs if not touched.isdisjoint(_identities_behind(path))), None)


def _is_resumed(file: Path) -> bool:
    return file.name == labels_csv.FILE_NAME and labels_csv.is_written_by_label(file)


def _identity(path: Path) -> _Identity:
    status = path.lstat()
    return status.st_dev, status.st_ino


def _identities_behind(input_path: str) -> Iterator[_Identity]:
    """The path itself, each link that it leads through, and the file at their end."""
    path = Path(input_path)
    with suppress(OSError, ValueError):
        for _ in range(_MAX_LINKS):
            yield _identity(path)
            if not path.is_symlink():
                return
            path = path.parent / path.readlink()
