"""From columns of text to columns of numbers, truth values or text."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.io.table_cells import (
    SEPARATOR,
    SPREADSHEET_ERRORS,
    STORED_POINT,
    Number,
    as_text,
    is_missing,
    is_number,
    read_number,
    shown,
)
from kernelpac.io.table_grid import Grid

_AS_TEXT = "--text COLUMN, or text_columns= in Python"
_TRUTH = {"true": True, "false": False}
_PADDED_WITH_ZEROS = re.compile(r"-?0\d")
_COMMON_GAPS = ("", "NA")
# For each decimal mark, what shows that it is not a thousands separator.
_SURELY_DECIMAL = {
    mark: re.compile(rf"\{mark}(?!\d{{3}}(?![\deE]))|\{mark}(?:(?<!\d.)|(?<=\D0.)|(?<=\d{{4}}.))")
    for mark in ".,"
}
_NONZERO_AS_ONE = bytes.maketrans(b"23456789", b"11111111")


@dataclass(frozen=True)
class _Cells:
    """A column as its distinct cells, in order of appearance, and each row's index into them."""

    name: str
    distinct: list[str]
    codes: np.ndarray
    lines: np.ndarray

    @classmethod
    def of(cls, name: str, column: str, lines: np.ndarray) -> "_Cells":
        codes, distinct = pd.factorize(np.array(column.split(SEPARATOR), dtype=object))
        return cls(name, [cell.strip() for cell in distinct], codes, lines)

    def cite(self, index: int) -> str:
        line = self.lines[np.argmax(self.codes == index)]
        return f"line {line} has {shown(self.distinct[index])} in column {self.name!r}"

    def text(self) -> Any:
        texts = [
            as_text(cell) if cell and cell not in SPREADSHEET_ERRORS else np.nan for cell in self.distinct
        ]
        return np.array(texts, dtype=object)[self.codes]


def typed_columns(
    grid: Grid, decimal: str, delimiter: str | None, text: Collection[int], notes: list[str]
) -> dict[str, Any]:
    """The values of each column. ``delimiter`` is ``None`` for a sheet; ``text`` holds positions."""
    values: dict[str, Any] = {}
    marks: set[str] = set()
    undecided: list[tuple[_Cells, int]] = []
    for at, (name, column) in enumerate(zip(grid.names, grid.columns, strict=True)):
        if at not in text and (plain := _plain_numbers(column, decimal)) is not None:
            values[name], mark = plain
            marks.add(mark)
            continue
        cells = _Cells.of(name, column, grid.lines)
        if at in text or not any(map(is_number, cells.distinct)):
            values[name] = cells.text() if at in text else _words(cells, notes)
            continue
        mark, doubt = (decimal, None) if decimal != "auto" else _own_mark(cells)
        if doubt is not None:
            undecided.append((cells, doubt))
            continue
        values[name] = _numbers(cells, mark or ".", notes)
        if values[name].dtype != object:
            marks.add(mark)
    for cells, doubt in undecided:
        mark = _borrowed_mark(cells.distinct[doubt], marks - {""}, delimiter)
        values[cells.name] = _numbers(cells, mark or ".", notes)
        if not mark and values[cells.name].dtype != object:
            raise ValueError(
                f"{cells.cite(doubt)}, where the mark may be a decimal mark or a thousands separator. "
                "Give the decimal mark with --decimal . or --decimal , (decimal= in Python)."
            )
    return {name: values[name] for name in grid.names}


def _plain_numbers(column: str, decimal: str) -> tuple[np.ndarray, str] | None:
    """The fast path: bare numbers and the mark that they show, or None at the slightest doubt."""
    mark = decimal if decimal != "auto" else "," if "," in column else "."
    text = f"{SEPARATOR}{column}{SEPARATOR}"
    shape = text.encode().translate(_NONZERO_AS_ONE, b" +-")
    letters = shape.translate(None, b"01\0" + mark.encode())
    if letters.translate(None, b"eENAan") or b"1" not in shape:
        return None
    signs = np.frombuffer(shape, np.uint8)
    starts = signs[:-1] == 0
    if (starts[:-1] & (signs[1:-1] == ord("0")) & (signs[2:] >> 1 == ord("0") >> 1)).any():
        return None
    has_mark = mark in column
    if has_mark and decimal == "auto" and not _SURELY_DECIMAL[mark].search(text):
        return None
    has_gaps = bool(letters.translate(None, b"eE")) or (starts & (signs[1:] == 0)).any()
    for gap in _COMMON_GAPS if has_gaps else ():
        # Twice, because neighbouring gaps share a separator.
        for _ in range(2):
            text = text.replace(f"{SEPARATOR}{gap}{SEPARATOR}", f"{SEPARATOR}nan{SEPARATOR}")
    whole = not (has_mark or has_gaps or letters)
    try:
        line = text[1:-1].replace(mark, ".").replace(SEPARATOR, ",")
        # Unlike pandas' default parser, NumPy's rounds correctly.
        values = np.loadtxt([line], np.int64 if whole else np.float64, delimiter=",", comments=None, ndmin=1)
    except ValueError:
        return None
    if not has_mark and (np.abs(values, dtype=np.float64) >= 2**53).any():
        return None
    return values, mark if has_mark else ""


def _own_mark(cells: _Cells) -> tuple[str, int | None]:
    """The decimal mark that a column shows, or else the index of a cell that needs one."""
    votes, doubt = {".": 0, ",": 0}, None
    for index, cell in enumerate(cells.distinct):
        if "." in cell or "," in cell:
            fitting = [mark for mark in votes if read_number(cell, mark)]
            if len(fitting) == 1:
                votes[fitting[0]] += 1
            elif fitting and doubt is None:
                doubt = index
    return (max(votes, key=votes.__getitem__), None) if any(votes.values()) else ("", doubt)


def _borrowed_mark(cell: str, marks: set[str], delimiter: str | None) -> str:
    """The decimal mark for a cell like 1,234, from the marks of the other columns; "" if unknown."""
    # Among comma-separated values, 1,2 may be a list, and must not turn 1.234 into 1234.
    if len(marks) == 1 and not (marks == {","} and "." in cell and delimiter == ","):
        return next(iter(marks))
    # Semicolons are the custom where 1.234 is a thousand.
    return "." if not marks and "." in cell and delimiter != ";" else ""


def _words(cells: _Cells, notes: list[str]) -> Any:
    lowered = [cell.lower() for cell in cells.distinct]
    spellings = set(lowered) - {""}
    if spellings & _TRUTH.keys() and all(cell in _TRUTH or is_missing(cell) for cell in spellings):
        truth = pd.array([_TRUTH.get(cell) for cell in lowered], dtype="boolean")[cells.codes]
        return truth if truth.isna().any() else truth.to_numpy(dtype=bool)
    if len(spellings) <= 1 and all(map(is_missing, spellings)):
        if spellings:
            notes.append(f"Column {cells.name!r} has only {shown(max(cells.distinct))}, so it is empty.")
        return np.full(len(cells.codes), np.nan)
    return cells.text()


def _numbers(cells: _Cells, mark: str, notes: list[str]) -> np.ndarray:
    """A column in which some cells are numbers: numbers if it is all of them, else text or an error."""
    read = [read_number(cell, mark) for cell in cells.distinct]
    numbers = {index: number for index, number in enumerate(read) if number}
    words = [at for at, cell in enumerate(cells.distinct) if not read[at] and not is_missing(cell)]
    spellings = [number.spelling for number in numbers.values()]
    whole = all(spelling.lstrip("-").isdigit() for spelling in spellings)
    if whole and any(map(_PADDED_WITH_ZEROS.match, spellings)):
        return cells.text()
    if words:
        _check_words(cells, list(numbers), words, whole, mark, notes)
        return cells.text()
    _check_units(cells, numbers)
    if whole:
        complete = len(numbers) == len(read)
        if any(len(s) > 20 or abs(int(s)) >= (2**63 if complete else 2**53) for s in spellings):
            return cells.text()
        if complete:
            return np.array([int(spelling) for spelling in spellings], dtype=np.int64)[cells.codes]
    return np.array([float(number.spelling) if number else np.nan for number in read])[cells.codes]


def _check_words(
    cells: _Cells, numbers: list[int], words: list[int], whole: bool, mark: str, notes: list[str]
) -> None:
    """Refuse strays among numbers, but let codes such as A17 and levels such as 3+ be text."""
    counts = np.bincount(cells.codes)
    share = counts[words].sum() / counts[words + numbers].sum()
    levels = len(numbers) <= 12 and counts[words].min() >= 3 and share >= 0.05
    codes = len(words) > 5 and share > 0.1
    other_mark = all(is_number(cells.distinct[index]) for index in words)
    if other_mark:
        raise ValueError(
            f"{cells.cite(words[0])}, which is no number when the decimal mark is {mark!r}. Use one mark "
            f"throughout, give it with --decimal (decimal= in Python), "
            f"or read the column as text ({_AS_TEXT})."
        )
    if share < 0.5 and not (whole and (levels or codes)):
        raise ValueError(
            f"{cells.cite(words[0])}, which otherwise holds numbers. Correct the cell or leave it empty, "
            f"or read the column as text ({_AS_TEXT})."
        )
    if share <= 0.5 or len(numbers) > len(words):
        notes.append(f"A column with numbers is read as text, because {cells.cite(words[0])}.")


def _check_units(cells: _Cells, numbers: dict[int, Number]) -> None:
    first: dict[str, int] = {}
    for index, number in numbers.items():
        # Zero is the same in every unit, and a stored number has its unit in the cell's format.
        if number.unit or (float(number.spelling) and STORED_POINT not in cells.distinct[index]):
            first.setdefault(number.unit, index)
    if "%" not in first:
        first.pop("", None)
    if len(first) > 1:
        one, other, *_ = first.values()
        raise ValueError(
            f"{cells.cite(other)}, in another unit than {shown(cells.distinct[one])}. "
            "Write the whole column in one unit."
        )
