"""Tables from CSV, TSV and xlsx files. pandas parses them; the rules about their layout are here."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Literal

import pandas as pd

from kernelpac.io.table.cells import is_missing, read_number
from kernelpac.io.table.file import TableFile, naming
from kernelpac.io.table.names import find_column
from kernelpac.io.table.text import as_utf8, delimited, text_rows
from kernelpac.io.table.workbook import sheet_rows
from kernelpac.notices import InputError, ReadingWarning, as_flag_and_keyword, spelled_both_ways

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
    with spelled_both_ways():
        table = open_table(
            path, sheet=sheet, header=header, decimal=decimal, delimiter=delimiter, encoding=encoding
        )
        frame = table.read(text_columns)
    # Plain values only, since pandas writes attrs as JSON to Parquet files.
    frame.attrs = {
        "notes": [n.text(as_flag_and_keyword) for n in frame.attrs["notices"]],
        "source": str(path),
    }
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
    """Work out the layout of a table, so that its names and first rows can be seen before it is read.

    Parameters
    ----------
    path, sheet, header, decimal, delimiter, encoding
        As for `load_table`.

    Returns
    -------
    TableFile
    """
    if header not in ("auto", True, False):
        raise InputError(f"header must be 'auto', True or False, not {header!r}.")
    if decimal not in ("auto", ".", ","):
        raise InputError(f"decimal must be 'auto', '.' or ',', not {decimal!r}.")
    data, notices = Path(path).read_bytes(), list[ReadingWarning]()
    given = None if header == "auto" else bool(header), None if decimal == "auto" else decimal
    with naming(str(path)):
        for start, kind in _FOREIGN.items():
            if data[:20].lstrip().lower().startswith(start):
                raise InputError(f"it is {kind}.")
        if data.startswith(b"PK\x03\x04"):
            return TableFile(str(path), sheet_rows(data, sheet, notices).__iter__, None, *given, notices)
        if sheet is not None:
            raise InputError(f"it is not a workbook, so there is no sheet {sheet!r}. Leave the sheet out.")
        text = delimited(as_utf8(data, encoding, notices), delimiter, decimal)
        return TableFile(str(path), partial(text_rows, *text), text, *given, notices)


def is_table_file(path: str | os.PathLike[str]) -> bool:
    """Whether ``path`` is a file for `load_table`, going by its suffix in any letter case."""
    path = Path(path)
    return path.is_file() and path.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
