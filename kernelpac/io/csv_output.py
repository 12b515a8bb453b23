"""CSV files that are safe to open in a spreadsheet."""

import os
import re
from collections.abc import Iterable
from itertools import chain
from numbers import Number

from kernelpac.io.atomic import atomic_write

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
# A lone sign is a common class name, and no spreadsheet runs it.
_HARMLESS = re.compile(r"[+-](([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)?")
# Spreadsheets in many countries split on semicolons, which the csv module would leave unquoted.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write_csv(
    path: str | os.PathLike[str],
    header: Iterable[str],
    rows: Iterable[Iterable[object]],
    *,
    excel: bool = False,
) -> None:
    """Write a UTF-8 table atomically.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers, and
    text that spells one such as ``-1``, stay as they are. ``None`` is an empty cell.
    ``excel`` begins with a byte-order mark, by which Excel knows UTF-8. Some other programs trip over one.
    """
    with atomic_write(path, "w") as file:
        file.write("\ufeff" * excel)
        for row in chain([header], rows):
            # Readers drop an empty line, so a lone empty cell is quoted.
            file.write((",".join(map(_cell, row)) or '""') + "\n")


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    if not isinstance(value, Number) and _FORMULA.match(text) and not _HARMLESS.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
