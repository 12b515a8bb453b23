"""The rows of a sheet of an xlsx workbook. pandas' reader would hide lost formulas and codes like 007."""

import datetime
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

from kernelpac.io.table.cells import STORED_POINT
from kernelpac.notices import InputError, ReadingWarning

MAX_UNPACKED_BYTES = 2 * 2**30
# XML parsers raise kinds of SyntaxError; openpyxl lets the rest through from malformed parts.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError)
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError)


def sheet_rows(data: bytes, sheet: str | int | None, notices: list[ReadingWarning]) -> list[tuple[int, Any]]:
    """Each row that is not blank, after its number, as the text that a CSV file would hold."""
    try:
        # openpyxl warns about styles and extensions that it would lose on saving.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            page = _chosen(_open(data, results=False).worksheets, sheet, notices)
            rows = [[None if cell.data_type == "f" else _text(cell) for cell in row] for row in _rows(page)]
            # openpyxl gives formulas or their results, and only the two together show a lost result.
            if any(None in row for row in rows):
                for at, saved in enumerate(_rows(_open(data, results=True)[page.title])):
                    rows[at] = [_result(c) if t is None else t for t, c in zip(rows[at], saved, strict=True)]
    except InputError:
        raise
    except (*_DAMAGE, *_MALFORMED) as error:
        remedy = "Copy the file again, or save the sheet as CSV."
        raise InputError(f"it is damaged or cut short ({error}).", remedy) from error
    # A sheet may or may not store the empty cells that end a row.
    width = max((at + 1 for row in rows for at, cell in enumerate(row) if cell), default=0)
    return [(line, (row + [""] * width)[:width]) for line, row in enumerate(rows, 1) if any(row)]


def _open(data: bytes, results: bool) -> Any:
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    if not any(re.fullmatch(r"xl/workbook\d*\.xml", member.filename) for member in members):
        raise InputError("it is a zip archive but no xlsx workbook. Unpack it, or save the table as CSV.")
    # zipfile never yields more than a member declares.
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        fact = f"it would unpack to more than the limit of {MAX_UNPACKED_BYTES / 2**30:g} GiB."
        raise InputError(fact, "Save the sheet as CSV.")
    try:
        import openpyxl
    except ImportError:
        remedy = 'Run pip install ".[xlsx]" in kernelpac\'s folder, or save the sheet as CSV.'
        raise InputError("reading a workbook needs the xlsx extra.", remedy) from None
    return openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=results, keep_links=False)


def _chosen(pages: list[Any], sheet: str | int | None, notices: list[ReadingWarning]) -> Any:
    if sheet is not None:
        named = [page for page in pages if page.title.strip().casefold() == str(sheet).strip().casefold()]
        if named and isinstance(sheet, str):
            return named[0]
        if str(sheet).isdecimal() and int(sheet) < len(pages):
            return pages[int(sheet)]
        titles = ", ".join(repr(page.title) for page in pages)
        raise InputError(f"it has no sheet {sheet!r}. Its sheets are {titles}.", "Pick one with {sheet}.")
    visible = [page for page in pages if page.sheet_state == "visible"]
    sizes = {p: sum(cell.value is not None for row in islice(_rows(p), 256) for cell in row) for p in visible}
    if not any(sizes.values()):
        raise InputError("its visible sheets are empty.", "Fill one, or name a hidden one with {sheet}.")
    # A cover sheet comes first, but holds little.
    chosen = next(page for page in visible if 4 * sizes[page] >= max(sizes.values()))
    if others := ", ".join(repr(page.title) for page in visible if sizes[page] and page is not chosen):
        fact = f"Sheet {chosen.title!r} is read, not {others}."
        notices.append(ReadingWarning(fact, "Pick another with {sheet}."))
    return chosen


def _rows(page: Any) -> Iterator[Any]:
    # Some programs declare a wrong extent, at which openpyxl would stop.
    page.reset_dimensions()
    return page.iter_rows()


def _result(cell: Any) -> str:
    if cell.value is None and cell.data_type == "n":
        fact = f"cell {cell.coordinate} holds a formula whose result is not saved."
        raise InputError(fact, "Open the workbook in a spreadsheet and save it again.")
    return _text(cell)


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if isinstance(value, float):
        return repr(value).replace(".", STORED_POINT)
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value).strip().replace("\r\n", "\n")
