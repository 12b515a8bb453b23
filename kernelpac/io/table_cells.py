"""What the text of one cell spells: a number, a missing value or a word."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

MAX_COLUMNS = 100_000

# Readers hand over rows in blocks: the line on which each row starts, and the rows.
Block = tuple[Sequence[int], list[list[str]]]
# A column is held as one string, a tenth of the size of a list of them. No cell contains this.
SEPARATOR = "\0"
# The point of a number that a workbook stores as a number, which no decimal mark may reinterpret.
STORED_POINT = "\x01"

SPREADSHEET_ERRORS = frozenset(
    ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV", "#WERT!"]
)
_MISSING = frozenset(
    ["", "na", "n/a", "n.a.", "n.a", "<na>", "#na", "nan", "-nan", "null", "(null)", "none", "nil", "\\n"]
    + ["missing", "nd", "n.d.", "n/d", "?", ".", "..", "...", "-", "--", "---", "–", "—"]
    + [error.lower() for error in SPREADSHEET_ERRORS]
)


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = (
        rf"[1-9]\d{{0,2}}(?P<gap>[{other} '’\u00a0\u202f\u2009])\d{{3}}(?:(?P=gap)\d{{3}})*"
        r"|[1-9]\d?(?:,\d\d)+,\d{3}(?!,)"  # lakhs and crores
    )
    space, point = r"[ \u00a0\u202f]*", f"[{mark}{STORED_POINT}]"
    return re.compile(
        rf"(?P<open>\()?(?P<sign>[-+−–]?)(?:(?P<before>[$€£¥₹]){space}(?P<late_sign>[-−]?))?"
        rf"(?={point}?\d)(?P<whole>\d*|{grouped})(?P<fraction>{point}\d*)?(?:[eE](?P<power>[-+]?\d{{1,3}}))?"
        rf"(?:{space}(?P<after>[%$€£¥₹]))?(?(open)\))",
        re.ASCII,
    )


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE | re.ASCII)
_NOT_DIGIT = re.compile(r"\D")


class Number(NamedTuple):
    """A number as Python spells it, and the percent or currency sign it came with."""

    spelling: str
    unit: str


def read_number(cell: str, mark: str) -> Number | None:
    """The number in a stripped cell whose decimal mark is ``mark``, if there is one."""
    match = _NUMBER[mark].fullmatch(cell)
    if match is None:
        return Number(cell.lower(), "") if _INFINITY.fullmatch(cell) else None
    bracket, sign, before, late_sign, whole, _, fraction, power, after = match.groups("")
    spelling = whole if whole.isdigit() else _NOT_DIGIT.sub("", whole)
    if bracket or late_sign or sign not in ("", "+"):
        spelling = f"-{spelling}"
    if fraction:
        spelling += f".{fraction[1:]}"
    if power or after == "%":
        # Moving the exponent gives exactly the float 0.012 for 1.2%; dividing by 100 may not.
        spelling += f"e{int(power or 0) - 2 * (after == '%')}"
    return Number(spelling, before + after)


def is_number(cell: str) -> bool:
    """Whether a stripped cell is a number with either decimal mark."""
    return any(pattern.fullmatch(cell) for pattern in (*_NUMBER.values(), _INFINITY))


def is_missing(cell: str) -> bool:
    """Whether a stripped cell stands for a missing number."""
    return cell.lower() in _MISSING


def is_word(cell: str) -> bool:
    """Whether a stripped cell could not stand in a column of numbers."""
    return not is_missing(cell) and not is_number(cell)


def as_text(cell: str) -> str:
    """The cell without padding, and with accents spelled one way."""
    return unicodedata.normalize("NFC", cell.strip().replace(STORED_POINT, "."))


def shown(cell: str) -> str:
    """The cell in quotes, short enough for a message."""
    text = as_text(cell)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def check_width(columns: int) -> None:
    """Refuse a row past the limit on columns."""
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"it has {columns:,} columns, more than the limit of {MAX_COLUMNS:,}. "
            "Put one item on each row, or save the numbers as a .npy array."
        )
