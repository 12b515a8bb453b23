"""Labels for a folder of images, from a table of paths and labels."""

import os
import posixpath
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kernelpac.datasets.dataset import Labels
from kernelpac.datasets.request import Request, name_of
from kernelpac.datasets.tables.opening import (
    group_values,
    is_table,
    names_in_words,
    open_any_table,
    read_columns,
)
from kernelpac.datasets.tables.targets import target_values
from kernelpac.estimators.tables.columns import as_levels
from kernelpac.images.sequence import Skipped
from kernelpac.io.image_folder import ImageFolder, load_images
from kernelpac.io.table import find_column
from kernelpac.notices import InputError, ReadingWarning, warn

_ABSENT, _SEVERAL = -1, -2
_PROBED_ROWS = 1000


class _Files:
    """Finds the image that a cell names: by its path in the folder, or by any ending that fits one file."""

    def __init__(self, folder: ImageFolder) -> None:
        self._root = f"/{_plain(folder.root.name)}/"
        paths = [_plain(file.relative_to(folder.root).as_posix()) for file in folder.paths]
        self._known: dict[str, int] = {}
        for at, path in enumerate(paths):
            parts = path.split("/")
            endings = ["/".join(parts[start:]) for start in range(len(parts))]
            for ending in {*endings, *(posixpath.splitext(ending)[0] for ending in endings)}:
                self._known[ending] = _SEVERAL if ending in self._known else at
        self._known.update((path, at) for at, path in enumerate(paths))

    def named_by(self, cells: pd.Series) -> np.ndarray:
        """Each cell's position among the images, or else `_ABSENT` or `_SEVERAL`."""
        return np.array([self._find(_plain(cell)) for cell in as_levels(cells)], dtype=np.intp)

    def _find(self, path: str) -> int:
        return self._known.get(path, self._known.get(f"/{path}".rpartition(self._root)[2], _ABSENT))


def labelled_by_table(
    request: Request, parts: Sequence[Path], need: Labels
) -> list[tuple[ImageFolder, np.ndarray | None]]:
    """For each of the folders ``parts`` of the data, its labelled images and their groups."""
    file = name_of(request.labels, "the table of labels")
    if not is_table(request.labels):
        absent = isinstance(request.labels, str) and not os.path.exists(file)
        raise InputError(
            f"{file} {'does not exist' if absent else 'is not a table'}.",
            "For a folder, give {labels} a CSV, TSV or xlsx table of paths and labels. "
            "Leave {labels} out if the sub-folders are the classes.",
        )
    # All of the data is searched, so that a name found in both train and test is seen to be ambiguous.
    whole = load_images(request.data, verify=False, labelled=False)
    files = _Files(whole)
    table, paths, target = _read_labels(request, file, files, need)
    labels, missing = target_values(table[target], file, need)
    table = table[~missing]
    groups = None if request.groups is None else group_values(table[find_column(table, request.groups)], file)
    row_of = _row_of_each_image(file, request.source, table[paths], files, len(whole), labels[~missing])

    found = []
    for part in parts:
        root = whole.root / part.relative_to(request.data)
        within = np.array([path.is_relative_to(root) for path in whole.paths])
        kept = np.flatnonzero(within & (row_of >= 0))
        if not len(kept):
            raise ValueError(f"{file} labels no image of {part}. Add them, or give a folder that it labels.")
        skipped = [entry for entry in whole.skipped if entry.path.is_relative_to(root)]
        skipped = [entry for entry in skipped if entry.path.resolve() != Path(file).resolve()]
        skipped += [
            Skipped(whole.paths[at], f"no label in {file}") for at in np.flatnonzero(within & (row_of < 0))
        ]
        folder = ImageFolder(root, whole.images[kept], labels[~missing][row_of[kept]], skipped)
        found.append((folder, None if groups is None else groups[row_of[kept]]))
    return found


def _read_labels(request: Request, file: str, files: _Files, need: Labels) -> tuple[pd.DataFrame, str, str]:
    """The table, its column of paths and its column of labels."""
    opened = open_any_table(request.labels, request)
    names_an_image = files.named_by(pd.Series([name for name in opened.names if "." in name])) >= 0
    if request.header is None and names_an_image.any():
        opened = open_any_table(request.labels, replace(request, header=False))
    table = opened.head(_PROBED_ROWS)
    roles = [
        find_column(table, name)
        for name in (request.target, request.groups, *request.ignore)
        if name is not None
    ]
    spare = [name for name in table if name not in roles]
    candidates = spare if request.id is None else [find_column(table, request.id)]
    # A column of labels such as 0 and 1 may name files too, but only a few.
    fits = {name: table[name][files.named_by(table[name]) != _ABSENT].nunique() for name in candidates}
    if not any(fits.values()):
        raise ValueError(
            f"{file} names no image of {request.data}. Give it a column of paths inside that folder."
        )
    paths = max(fits, key=fits.__getitem__)
    spare = [name for name in spare if name != paths]
    if request.target is None and len(spare) != 1:
        raise InputError(
            f"{file} has the columns {names_in_words(list(table))}.",
            "Name the column of labels with {target}.",
        )
    target = spare[0] if request.target is None else find_column(table, request.target)
    as_text = [name for name in table if name != target or need != "numeric"]
    return read_columns(opened, request, as_text), paths, target


def _row_of_each_image(
    file: str, folder: str, cells: pd.Series, files: _Files, n_images: int, labels: np.ndarray
) -> np.ndarray:
    """For each image, a row that names it, or −1."""
    images = files.named_by(cells)
    if (images == _SEVERAL).any():
        raise ValueError(
            f"{file} names {cells[images == _SEVERAL].iloc[0]!r}, which fits several images of "
            f"{folder}. Give whole paths inside that folder."
        )
    if (absent := images == _ABSENT).any():
        warn(
            ReadingWarning(
                f"Rows of {file} that name no readable image of {folder} are not used: "
                f"{absent.sum():,}, the first for {cells[absent].iloc[0]!r}."
            )
        )
    rows = np.flatnonzero(~absent)
    row_of = np.full(n_images, -1)
    row_of[images[rows]] = rows
    if len(clashes := rows[labels[rows] != labels[row_of[images[rows]]]]):
        raise ValueError(f"{file} gives {cells.iloc[clashes[0]]!r} several labels. Keep one.")
    return row_of


def _plain(path: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))
