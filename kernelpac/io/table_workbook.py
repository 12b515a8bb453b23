"""Rows of cells from a sheet of an xlsx workbook."""

import datetime
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from kernelpac.io.table_cells import STORED_POINT, Block

MAX_UNPACKED_BYTES = 2 * 2**30

_OPTION = "--sheet (sheet= in Python)"
_BLOCK_ROWS = 256
_ZERO_PADDED = re.compile("00+")
# XML parsers raise kinds of SyntaxError; openpyxl lets the rest through from malformed parts.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError)
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError)


def workbook_blocks(data: bytes, sheet: str | int | None, notes: list[str]) -> Iterator[Block]:
    """The rows of one sheet, as the text that a CSV file would hold."""
    _check_archive(data)
    book = _open(data, values=False)
    page = _choose(book, sheet, notes)
    rows, results, done = _rows(page), None, 0
    while block := _take(rows, _BLOCK_ROWS):
        formulas = [cell for row in block for cell in row if cell.data_type == "f"]
        if formulas and results is None:
            # openpyxl gives formulas or their results, and only the two together show a lost result.
            results = islice(_rows(_open(data, values=True)[page.title]), done, None)
        if results is not None:
            block = _take(results, _BLOCK_ROWS)
        for formula in formulas:
            result = block[formula.row - done - 1][formula.column - 1]
            if result.value is None and result.data_type == "n":
                raise ValueError(
                    f"cell {formula.coordinate} holds a formula whose result is not saved. "
                    "Open the workbook in a spreadsheet and save it again."
                )
        with _explained():
            texts = [_texts(row) for row in block]
        yield range(done + 1, done + len(block) + 1), texts
        done += len(block)


def _check_archive(data: bytes) -> None:
    with _explained(), zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
    if not any(re.fullmatch(r"xl/workbook\d*\.xml", member.filename) for member in members):
        raise ValueError(
            "it is a zip archive but no xlsx workbook. Unpack it, or save the table as xlsx or CSV."
        )
    # zipfile never yields more than a member declares.
    size = sum(member.file_size for member in members)
    if size > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"it would unpack to {size / 2**30:.1f} GiB, more than the limit of "
            f"{MAX_UNPACKED_BYTES / 2**30:g} GiB. Save the sheet as CSV."
        )


def _open(data: bytes, values: bool) -> Any:
    try:
        import openpyxl
    except ImportError:
        raise ValueError(
            'reading a workbook needs the xlsx extra. Run pip install ".[xlsx]" in kernelpac\'s folder, '
            "or save the sheet as CSV."
        ) from None
    with _explained():
        return openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=values, keep_links=False)


def _choose(book: Any, sheet: str | int | None, notes: list[str]) -> Any:
    pages = book.worksheets
    if sheet is None:
        sizes = {page: _size(page) for page in pages if page.sheet_state == "visible"}
        filled = [page for page, size in sizes.items() if size]
        if not filled:
            raise ValueError(f"its visible sheets are empty. Fill one, or name a hidden one with {_OPTION}.")
        # A cover sheet comes first, but holds little.
        chosen = next(page for page in filled if 4 * sizes[page] >= max(sizes.values()))
        if len(filled) > 1:
            others = ", ".join(repr(page.title) for page in filled if page is not chosen)
            notes.append(f"Sheet {chosen.title!r} is read, not {others}. Pick another with {_OPTION}.")
        return chosen
    named = [page for page in pages if page.title.strip().casefold() == str(sheet).strip().casefold()]
    if named and isinstance(sheet, str):
        return named[0]
    if str(sheet).isdecimal() and int(sheet) < len(pages):
        return pages[int(sheet)]
    titles = ", ".join(repr(page.title) for page in pages)
    raise ValueError(f"it has no sheet {sheet!r}. Pick one of {titles} with {_OPTION}.")


def _size(page: Any) -> int:
    """How many values the first rows hold."""
    return sum(cell.value is not None for row in _take(_rows(page), _BLOCK_ROWS) for cell in row)


def _rows(page: Any) -> Iterator[Any]:
    # Some programs declare a wrong extent, at which openpyxl would stop.
    page.reset_dimensions()
    return iter(page.iter_rows())


def _take(rows: Iterator[Any], count: int) -> list[Any]:
    with _explained():
        return list(islice(rows, count))


def _texts(row: Any) -> list[str]:
    texts = [_text(cell) for cell in row]
    while texts and not texts[-1]:
        texts.pop()
    return texts


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if isinstance(value, float):
        return repr(value).replace(".", STORED_POINT)
    if type(value) is int and _ZERO_PADDED.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value).strip().replace("\r\n", "\n")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        # openpyxl warns about styles and extensions that it would lose on saving.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except (*_DAMAGE, *_MALFORMED) as error:
        raise ValueError(
            f"it is damaged or cut short ({error}). Copy the file again, or save the sheet as CSV."
        ) from error
