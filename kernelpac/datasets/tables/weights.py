"""Named combinations of a table's columns, such as portfolios."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from os import PathLike, fspath
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.columns.kinds import as_levels
from kernelpac.datasets.request import Request, name_of
from kernelpac.datasets.tables.opening import is_table, names_in_words, open_any_table, read_columns
from kernelpac.io.table import TableFile
from kernelpac.io.table.cells import has_number
from kernelpac.notices import InputError, caught

_FORMS = "Give {weights} a table: the data's column names, then a column of numbers for each combination."
_UNNAMED = re.compile(r"|Unnamed: 0")
_YEAR = re.compile(r"(19|20)\d\d")
_EVERY_ROW = 10**9

# A combination's name, and its pairs of a column's name and a weight.
Combination = tuple[str, Iterable[tuple[Any, Any]]]


@dataclass(frozen=True)
class _Columns:
    """The data's ``names``, as the weights from ``where`` call them."""

    names: list[str]
    where: str

    def place(self, key: object) -> int | None:
        if str(key) in self.names:
            return self.names.index(str(key))
        alike = [at for at, name in enumerate(self.names) if name.casefold() == str(key).casefold()]
        return alike[0] if len(alike) == 1 else None

    def has(self, key: object) -> bool:
        return self.place(key) is not None

    def places(self, keys: Iterable[object]) -> list[int]:
        keys = list(keys)
        found = [self.place(key) for key in keys]
        if unknown := [str(key) for key, place in zip(keys, found, strict=True) if place is None]:
            raise InputError(
                f"{self.where} names {names_in_words(unknown)}, which the spectrum has no column of.", _FORMS
            )
        if len(set(found)) < len(found):
            raise ValueError(f"{self.where} names a column twice. Keep one weight for each.")
        return [place for place in found if place is not None]

    def no_number(self, key: object, combination: str, cell: Any) -> InputError:
        gap = np.ndim(cell) == 0 and (pd.isna(cell) or cell == "")
        fault = "is empty, or an error such as #REF!" if gap else f"is {str(cell)!r}, which is no weight"
        return InputError(
            f"In {self.where}, the cell for {str(key)!r} in {combination!r} {fault}.",
            "Give {weights} a number there, or 0 to leave that column out.",
        )


def read_weights(given: Any, columns: list[str]) -> pd.DataFrame:
    """A row for each of ``columns``, and a column for each combination. What is not named weighs 0."""
    given = fspath(given) if isinstance(given, PathLike) else given
    known = _Columns(columns, name_of(given, "the weights"))
    if not (combinations := _combinations(given, known)):
        raise InputError(f"{known.where} has no weights.", _FORMS)
    weights = np.zeros((len(columns), len(combinations)))
    for at, (name, entries) in enumerate(combinations):
        pairs = list(entries)
        for place, (key, weight) in zip(known.places(key for key, _ in pairs), pairs, strict=True):
            if not isinstance(weight, Real | np.bool_) or not np.isfinite(float(weight)):
                raise known.no_number(key, name, weight)
            weights[place, at] = weight
        if not weights[:, at].any():
            raise InputError(f"In {known.where}, every weight of {name!r} is 0.", _FORMS)
    return pd.DataFrame(weights, columns=[name for name, _ in combinations])


def _combinations(given: Any, known: _Columns) -> list[Combination]:
    if isinstance(given, Mapping) and all(isinstance(each, Mapping | pd.Series) for each in given.values()):
        return [(str(name), each.items()) for name, each in given.items()]
    if isinstance(given, Mapping | pd.Series):
        return [(str(getattr(given, "name", None) or "weights"), given.items())]
    if isinstance(given, pd.DataFrame):
        lone_column = given.shape[1] == 1 and not known.has(given.columns[0])
        if given.index.dtype.kind not in "iu" or lone_column:
            given = given.set_axis(given.index.map(str)).reset_index(names="Unnamed: 0")
    if is_table(given):
        return _of_table(given, known)
    if isinstance(given, str) or np.shape(given) != (len(known.names),):
        raise InputError(f"{known.where} is no table, and no list of {len(known.names):,} numbers.", _FORMS)
    return [("weights", zip(known.names, given, strict=True))]


def _of_table(given: Any, known: _Columns) -> list[Combination]:
    """The data's names show which way the table runs and whether it has a header, so neither is guessed."""
    with caught():
        opened = open_any_table(given, Request(given, header=False))
    cells = [list(as_levels(column)) for _, column in opened.head(_EVERY_ROW).items()]
    if not (is_file := isinstance(opened, TableFile)):
        cells = [[name, *column] for name, column in zip(opened.names, cells, strict=True)]
    grid, header = np.array(cells, object).T, True
    if across := _runs_across(grid, known):
        title = _title_column(grid, known)
        rows, columns = range(1, len(grid)), [at for at in range(grid.shape[1]) if at != title]
        keys, written = grid[0, columns], grid[1:, columns]
        names = [f"combination {at}" if title is None else grid[at, title] for at in rows]
    else:
        header = not is_file or _is_header(grid[0], known)
        columns, keys, written = (
            list(range(1, grid.shape[1])),
            grid[int(header) :, 0],
            grid[int(header) :, 1:].T,
        )
        names = [grid[0, at] if header else f"combination {at}" for at in columns]
    known.places(keys)
    for (row, at), cell in np.ndenumerate(written):
        if not has_number(cell):
            raise known.no_number(keys[at], names[row], cell)

    request = Request(given, header=header)
    opened = open_any_table(given, request)
    as_text = [name for at, name in enumerate(opened.names) if at not in columns]
    values = read_columns(opened, request, as_text).drop(columns=as_text).to_numpy(object)
    if (values := values if across else values.T).shape != written.shape:
        raise InputError(f"{known.where} has lines or columns that are no weights.", _FORMS)
    return [(name, zip(keys, row, strict=True)) for name, row in zip(names, values, strict=True)]


def _runs_across(grid: np.ndarray, known: _Columns) -> bool:
    """Whether the data's columns head the table, so that each of its rows is a combination."""
    title = _title_column(grid, known)
    above = [known.has(cell) for at, cell in enumerate(grid[0]) if at != title]
    beside = [known.has(cell) for cell in grid[1:, 0]]
    if above and all(above) and any(beside) and (all(beside) or title == 0) and grid.shape[1] > 1:
        raise InputError(
            f"{known.where} has the data's column names in its first row and in its first column.",
            "Give the combinations in {weights} names of their own.",
        )
    return bool(beside and above) and (all(above) or (not all(beside) and sum(above) > sum(beside)))


def _title_column(grid: np.ndarray, known: _Columns) -> int | None:
    """The column that could name the rows: no column of the data, and unnamed or with words in it."""
    for at, (top, *below) in enumerate(grid.T):
        has_words = any(cell and not has_number(cell) for cell in below)
        if not known.has(top) and (has_words or (at == 0 and _UNNAMED.fullmatch(top))):
            return at
    return None


def _is_header(row: np.ndarray, known: _Columns) -> bool:
    """A first line of numbers is data, even after a misspelt name."""
    names = [cell for cell in row[1:] if _YEAR.fullmatch(cell) or (cell and not has_number(cell))]
    return not row[0] or (bool(names) and not known.has(row[0]))
