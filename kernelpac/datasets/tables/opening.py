"""Open a table, from a file or from a data frame, as the request says."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.blocks import stage
from kernelpac.columns.frames import as_pandas, is_frame
from kernelpac.columns.gap_codes import CodesByColumn
from kernelpac.datasets.request import Column, Request
from kernelpac.io.table import TableFile, TableFrame, is_table_file, open_table
from kernelpac.io.table.missing import codes_by_column
from kernelpac.notices import InputError, ReadingWarning, warn

_MOST_NAMED = 20
OpenTable = TableFile | TableFrame


def is_table(given: Any) -> bool:
    """Whether ``given`` is a data frame, or the path of a table."""
    return is_table_file(given) if isinstance(given, str) else is_frame(given)


def open_any_table(given: Any, request: Request) -> OpenTable:
    """A file or a data frame whose columns are known, and whose cells are not yet parsed."""
    if not isinstance(given, str):
        frame = as_pandas(given).rename(columns=str).reset_index(drop=True)
        if not frame.size or frame.columns.has_duplicates:
            raise ValueError("A data frame needs rows, and columns that each have a name of their own.")
        return TableFrame(frame)
    stage("Reading the table")
    return open_table(
        given,
        sheet=request.sheet,
        header="auto" if request.header is None else request.header,
        decimal=request.decimal or "auto",
        delimiter=request.delimiter,
        encoding=request.encoding,
    )


def lines_of(table: OpenTable, n_rows: int) -> Sequence[int] | None:
    """The line of each row that was read. A data frame or a Parquet file has none."""
    return table.lines(n_rows) if isinstance(table, TableFile) else None


def gap_codes(table: OpenTable, request: Request) -> dict[str, list[str]]:
    """The request's codes for a gap, by column. An identifier or a group may well be called 9999."""
    spared = [name for name in (request.id, request.groups) if isinstance(name, Column)]
    return codes_by_column(request.missing, table.names, request.source, spared)


def read_columns(
    table: OpenTable,
    request: Request,
    as_text: Sequence[Column],
    decimals: Mapping[str, str] | None = None,
    known_codes: CodesByColumn | None = None,
) -> pd.DataFrame:
    """Parse the cells, and pass on what the reader guessed.

    The columns ``as_text``, and those that the request calls text or ignores, stay as they are written.
    Columns keep the marks in ``decimals``, unless a cell shows that the file is written in another way.
    Cells that hold the request's codes for a gap, or the ``known_codes`` of training, become gaps.
    """
    missing = gap_codes(table, request)
    for name, codes in (known_codes or {}).items():
        missing.setdefault(name, []).extend(codes)
    as_text = [*as_text, *request.text, *request.ignore]
    try:
        frame = table.read(as_text, decimals, missing)
    except InputError:
        if not decimals:
            raise
        frame = table.read(as_text, None, missing)
        warn(ReadingWarning(f"{request.source} has another decimal mark than the table of training."))
    # pandas copies attrs in every operation, so they are kept light.
    for notice in frame.attrs.pop("notices"):
        warn(notice.about(frame.attrs["source"]))
    return frame


def columns_by_name(table: pd.DataFrame, names: list[str]) -> dict[str, str]:
    """The table's column for each name that it has, exactly or in another letter case."""
    spare: dict[str, list[str]] = {}
    for column in table.columns.difference(names):
        spare.setdefault(column.casefold(), []).append(column)
    matches = {name: [name] if name in table else spare.get(name.casefold(), []) for name in names}
    return {name: columns[0] for name, columns in matches.items() if len(columns) == 1}


def is_headerless(table: pd.DataFrame) -> bool:
    """Whether the columns have only their numbers for names."""
    return list(table) == [str(at) for at in range(table.shape[1])]


def group_values(column: pd.Series, source: str) -> np.ndarray:
    """Each row's group. A gap is refused, since nothing says whether such rows belong together."""
    if (gaps := column.isna()).any():
        raise ValueError(
            f"{source} has no group in column {column.name!r} for {gaps.sum():,} of its rows, first in row "
            f"{gaps.idxmax()}. Fill them in, with a value of its own for a row that stands alone."
        )
    return np.array(column.astype(str).tolist())


def names_in_words(names: Sequence[str]) -> str:
    """Names for a message: all, or the first and the last of many."""
    return in_words([repr(name) for name in names])


def in_words(phrases: Sequence[str]) -> str:
    """Phrases for a message: all, or the first and the last of many."""
    if len(phrases) <= _MOST_NAMED:
        return ", ".join(phrases)
    return f"{', '.join([*phrases[: _MOST_NAMED - 3], '...', *phrases[-3:]])} ({len(phrases):,} in all)"
