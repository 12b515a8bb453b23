"""Recognise an item by its content, so that a label follows a new name and ends with a new content."""

import hashlib
import os
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kernelpac.aliases import FilePath
from kernelpac.datasets.dataset import Dataset
from kernelpac.images.inputs import as_images

# A letter and 44 bits: short enough for a cell, and a changed item all but surely gets another.
LENGTH = 12

# The first letter of a row's digest. That of a file, of pixels, or of a row in an earlier release is x.
_ROW_LETTER = "r"
# Single precision holds every whole number up to this one. Larger ones may be codes, and stay exact.
_LARGEST_SINGLE = 2**24


def item_digests(data: Dataset, columns: Sequence[str] | None = None) -> list[str]:
    """A short digest of each item's file or pixels, or of its row's cells in these ``columns``."""
    if data.table is None:
        items = data.rows if data.images is None else as_images(data.images)
        return [_as_cell(_sha256(item)) for item in items]
    cells = all_columns(data)
    names = sorted(own_columns(data) if columns is None else columns)
    hashes = pd.DataFrame({name: _cell_hashes(cells[name]) for name in names})
    return [_as_cell(value, _ROW_LETTER) for value in _row_hashes(hashes)]


def typed_row_digests(table: pd.DataFrame) -> list[str]:
    """The digests in files of earlier releases, which depend on the columns' types and order."""
    return [_as_cell(value) for value in _row_hashes(table)]


def own_columns(data: Dataset) -> list[str]:
    """The names of a table's features. Other data has none."""
    return [] if data.table is None else list(map(str, data.table))


def all_columns(data: Dataset) -> dict[str, pd.Series]:
    """A table's columns by name, whether or not they are features this time."""
    tables = [table for table in (data.other_columns, data.table) if isinstance(table, pd.DataFrame)]
    return {str(name): cells.reset_index(drop=True) for table in tables for name, cells in table.items()}


def _row_hashes(table: pd.DataFrame) -> list[str]:
    return [f"{value:016x}" for value in pd.util.hash_pandas_object(table, index=False).tolist()]


def _cell_hashes(cells: pd.Series) -> np.ndarray:
    """The same for 3, 3.0 and "3", and for a number in single and in double precision."""
    if pd.api.types.is_numeric_dtype(cells):
        return _number_hashes(cells)
    texts = cells.astype(str).where(cells.notna(), "").str.strip()
    numbers = pd.to_numeric(texts.str.lower().replace({"true": "1", "false": "0"}), errors="coerce")
    is_text = numbers.isna() & (texts != "")
    return np.where(is_text, pd.util.hash_array(texts.to_numpy(object)), _number_hashes(numbers))


def _number_hashes(cells: pd.Series) -> np.ndarray:
    numbers = cells.to_numpy(float, na_value=np.nan)
    single = np.clip(numbers, -_LARGEST_SINGLE, _LARGEST_SINGLE).astype(np.float32)
    # Adding zero takes the sign off -0.0.
    rounded = np.where(np.abs(numbers) > _LARGEST_SINGLE, np.round(numbers), single) + 0.0
    return np.asarray(pd.util.hash_array(np.where(np.isnan(rounded), np.nan, rounded)))


def _sha256(item: FilePath | ArrayLike) -> str:
    if isinstance(item, str | os.PathLike):
        with open(item, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return hashlib.sha256(np.ascontiguousarray(item).tobytes()).hexdigest()


def _as_cell(hex_digest: str, letter: str = "x") -> str:
    # The letter keeps a spreadsheet from taking it for a number.
    return f"{letter}{hex_digest}"[:LENGTH]


def present_names(
    old_names: list[str], old_digests: list[str], names: list[str], digests: list[str]
) -> list[str | None]:
    """What each earlier item is called among ``names``, or None if it is gone.

    For an earlier item without a digest, the name decides.
    """
    digest_of = dict(zip(names, digests, strict=True))
    present: list[str | None] = [
        name if name in digest_of and digest in ("", digest_of[name]) else None
        for name, digest in zip(old_names, old_digests, strict=True)
    ]
    # The others may have been renamed. Of several items with one content, the first is taken first.
    taken = set(present)
    unclaimed: dict[str, list[str]] = {}
    for name in reversed(names):
        if name not in taken:
            unclaimed.setdefault(digest_of[name], []).append(name)
    for line, digest in enumerate(old_digests):
        if present[line] is None and digest and unclaimed.get(digest):
            present[line] = unclaimed[digest].pop()
    return present
