"""Tables from CSV, TSV and xlsx files."""

import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from kernelpac.io import table_cells
from kernelpac.io.table_bulk import read_in_bulk
from kernelpac.io.table_cells import is_missing
from kernelpac.io.table_encoding import decoded_lines
from kernelpac.io.table_grid import read_grid
from kernelpac.io.table_names import column_position, find_column
from kernelpac.io.table_text import text_blocks
from kernelpac.io.table_values import typed_columns
from kernelpac.io.table_workbook import workbook_blocks
from kernelpac.notices import ReadingWarning

__all__ = [
    "TableFile",
    "find_column",
    "is_missing",
    "is_table_file",
    "load_table",
    "open_table",
    "read_number",
]

# Formats that are not read are listed too, so that their users are told what to do.
_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_ZIP = b"PK\x03\x04"
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook. Save it as plain xlsx or as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"<?xml": "XML. Save the table as xlsx or CSV",
    b"<html": "a web page. Save the table as xlsx or CSV",
    b"<!doctype": "a web page. Save the table as xlsx or CSV",
}


def load_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    header: bool | Literal["auto"] = "auto",
    decimal: str = "auto",
    delimiter: str | None = None,
    encoding: str | None = None,
    text_columns: Iterable[str | int] = (),
) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx file, however it was saved. Content decides the format, not the name.

    Parameters
    ----------
    path : path-like
        The file.
    sheet : str or int, optional
        The name of a sheet, or its number from 0. By default, the first that is no cover sheet.
    header : "auto" or bool
        Whether the first row below any title names the columns. If not, they are "0", "1", ...
    decimal : "auto", "." or ","
        The decimal mark. The other one may separate thousands.
    delimiter : str, optional
        One character, "tab" or "space". Detected by default.
    encoding : str, optional
        By default UTF-8, UTF-16 or Windows-1252, detected.
    text_columns : iterable of str or int
        Columns to keep as text, named as for `find_column`.

    Returns
    -------
    DataFrame
        Columns of numbers, truth values or text; ``1.2%`` is 0.012. ``attrs["notes"]`` lists
        remarks for the user, such as a skipped title, and ``attrs["source"]`` is the path.

    Raises
    ------
    ValueError
        If the file is no table, is ambiguous, has uneven rows or a word among numbers, or is
        past a limit: 100,000 columns, or a workbook that unpacks to 2 GiB.
    OSError
        If the file cannot be opened.
    """
    if header not in ("auto", True, False):
        raise ValueError(f"header must be 'auto', True or False, not {header!r}.")
    if decimal not in ("auto", ".", ","):
        raise ValueError(f"decimal must be 'auto', '.' or ',', not {decimal!r}.")
    wanted = [text_columns] if isinstance(text_columns, str) else list(text_columns)

    def read(data: bytes) -> tuple[pd.DataFrame, str | None]:
        notes: list[str] = []
        if data.startswith(_ZIP):
            blocks, found = workbook_blocks(data, sheet, notes), None
        elif sheet is not None:
            raise ValueError(f"it is not a workbook, so there is no sheet {sheet!r}. Leave the sheet out.")
        else:
            blocks, found = text_blocks(decoded_lines(data, encoding, notes), delimiter, decimal)
        grid = read_grid(blocks, None if header == "auto" else bool(header), found is None, notes)
        text = {column_position(grid.names, name, "it") for name in wanted}
        frame = pd.DataFrame(typed_columns(grid, decimal, found, text, notes))
        frame.attrs.update(notes=notes, source=str(path))
        return frame, found

    data = Path(path).read_bytes()
    try:
        for start, kind in _FOREIGN.items():
            if data[:20].lstrip().lower().startswith(start):
                raise ValueError(f"it is {kind}.")
        plain = encoding is None and decimal != "," and not data.startswith(_ZIP)
        frame = read_in_bulk(data, read, wanted) if plain else None
        return read(data)[0] if frame is None else frame
    except ValueError as error:
        raise ValueError(f"{path} cannot be read: {error}") from error


def is_table_file(path: str | os.PathLike[str]) -> bool:
    """Whether ``path`` is a file for `load_table`, going by its suffix in any letter case."""
    path = Path(path)
    return path.is_file() and path.name.lower().removesuffix(".gz").endswith(_SUFFIXES)


def read_number(cell: str, mark: str) -> Decimal | None:
    """The number in a stripped cell whose decimal mark is ``mark``, if there is one."""
    number = table_cells.read_number(cell, mark)
    return None if number is None else Decimal(number.spelling)


class TableFile:
    """A table whose layout is known."""

    def __init__(self, path: str | os.PathLike[str], **options: Any) -> None:
        self._path, self._options = path, options
        data, found = Path(path).read_bytes(), options["header"]
        try:
            if data.startswith(_ZIP):
                blocks = workbook_blocks(data, options["sheet"], [])
            else:
                lines = decoded_lines(data, options["encoding"], [])
                blocks, _ = text_blocks(lines, options["delimiter"], options["decimal"])
            self.names = read_grid(
                blocks, None if found == "auto" else found, data.startswith(_ZIP), []
            ).names
        except ValueError:
            self.names = list(self.read())

    def head(self, n: int) -> pd.DataFrame:
        """The first ``n`` rows, as text."""
        return self.read(self.names).head(n)

    def read(
        self, text_columns: Iterable[str | int] = (), decimals: Mapping[str, str] | None = None
    ) -> pd.DataFrame:
        """The whole table."""
        frame = load_table(self._path, text_columns=text_columns, **self._options)
        frame.attrs.update(notices=[ReadingWarning(note) for note in frame.attrs["notes"]], decimals={})
        return frame


def open_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    header: bool | Literal["auto"] = "auto",
    decimal: str = "auto",
    delimiter: str | None = None,
    encoding: str | None = None,
) -> TableFile:
    """Work out the layout of a table. The arguments are those of `load_table`."""
    return TableFile(
        path, sheet=sheet, header=header, decimal=decimal, delimiter=delimiter, encoding=encoding
    )
