"""Where a table starts, and whether its first row names the columns."""

import re
from collections import Counter
from itertools import pairwise, zip_longest

from kernelpac.io.table_cells import is_missing, is_number, is_word, read_number, shown

HEADER_OPTIONS = "--header or --no-header (header= in Python)"
_MOST_TITLE_ROWS = 50
_DATE_OR_TIME = re.compile(r"\d+[-/.:]\d+[-/.:T ]?.*")


def usual_length(rows: list[list[str]]) -> int:
    """The commonest number of cells in a row; in a tie, that of the earliest row that is no title."""
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    if not lengths or (2 * lengths.total() < len(rows) and len(rows[-1]) == 1):
        return 1
    return lengths.most_common(1)[0][0]


def count_title_rows(rows: list[list[str]]) -> int:
    """How many of the first rows, whose cells are stripped and not all empty, stand above the table."""
    length = usual_length(rows)
    # The lower half shows the table's columns without those that only a title fills.
    used = _used(rows[len(rows) // 2 :])
    if len(used) < 2:
        used = _used(rows)
    if length == 1 or used == [0]:
        return next((at for at, row in enumerate(rows) if not row[0].startswith("# ")), 0)

    def is_lone(row: list[str]) -> bool:
        cells = [cell for cell in row if cell]
        return len(cells) == 1 and is_word(cells[0]) and row.index(cells[0]) <= used[0]

    def is_odd(row: list[str]) -> bool:
        filled = _filled(row)
        sparse = filled < len(used) and filled <= max(2, len(used) // 2)
        return (sparse or len(row) != length or row[0].startswith("#")) and any(map(is_word, row))

    candidates = rows[: min(_MOST_TITLE_ROWS, len(rows) - 1)]
    odd = next((at for at, row in enumerate(candidates) if not is_odd(row)), len(candidates))
    # A row of several cells could be data, unless a header follows it.
    for start in range(odd, 0, -1):
        words, numbers = _above_numbers(rows[start], rows[start + 1 :])
        if words and not numbers and _filled(rows[start]) >= max(2, len(used) - 1):
            return start
    lone = (is_lone(row) or (row[0].startswith("#") and len(row) != length) for row in candidates)
    return next((at for at, title in enumerate(lone) if not title), len(candidates))


def has_header(rows: list[list[str]], line: int, notes: list[str]) -> bool:
    """Whether the first of ``rows``, which is on ``line``, names the columns."""
    first, body = rows[0], [row for row in rows[1:] if row != rows[0]]
    if not body:
        return not any(map(is_number, first))
    words, numbers = _above_numbers(first, body)
    assumed = f"Line {line} is taken as the header. If it is data, use --no-header (header=False in Python)."
    if numbers:
        # Years and wavelengths make headers of numbers.
        counts_up = [cell for cell in first if cell] == [str(at) for at in range(_filled(first))]
        others = sum(_is_axis([cell for cell in row if is_number(cell)]) for row in body)
        axis = _is_axis(numbers) and 10 * others < len(body)
        if len(words) > len(numbers) or (axis and (words or counts_up)):
            notes.append(assumed)
            return True
        if words or axis:
            raise ValueError(
                f"line {line} may be a header or data: it has {shown((words or numbers)[0])} above "
                f"a column of numbers, beside {shown(numbers[-1])}. Say which with {HEADER_OPTIONS}."
            )
        return False
    if words:
        return True
    # With no numbers to go by, a header is a row unlike those below it.
    columns = [column for column in zip_longest(first, *body, fillvalue="") if column[0]]
    alike = sum(top in rest or bool(_DATE_OR_TIME.fullmatch(top)) for top, *rest in columns)
    if 2 * alike >= len(columns):
        return False
    notes.append(assumed)
    return True


def _used(rows: list[list[str]]) -> list[int]:
    return sorted({at for row in rows for at, cell in enumerate(row) if cell})


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _above_numbers(first: list[str], body: list[list[str]]) -> tuple[list[str], list[str]]:
    """The words and the numbers that ``first`` has above columns of mostly numbers."""
    words, numbers = [], []
    for top, *rest in zip_longest(first, *body, fillvalue=""):
        present = [cell for cell in rest if not is_missing(cell)][:20]
        if not is_missing(top) and present and 2 * sum(map(is_number, present)) >= len(present):
            if is_number(top):
                numbers.append(top)
            elif top not in rest or first in body:
                words.append(top)
    return words, numbers


def _is_axis(cells: list[str]) -> bool:
    """Whether numbers run in order too regularly to be a row of data."""
    read = (read_number(cell, ".") or read_number(cell, ",") for cell in cells[:50])
    values = [float(number.spelling) for number in read if number]
    steps = [after - before for before, after in pairwise(values)]
    if not steps or not (min(steps) > 0 or max(steps) < 0):
        return False
    years = all(value.is_integer() and 1900 <= value <= 2100 for value in values)
    return years or len(values) >= 8 or (len(values) >= 3 and len(set(steps)) == 1)
