"""Where a table starts and ends, and whether its first row names the columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice, pairwise, zip_longest

from kernelpac.io.table.cells import has_number, is_missing, is_word, parse_number, shown
from kernelpac.notices import InputError, ReadingWarning

_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|average|mean", re.IGNORECASE)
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
        words, numbers = above_numbers(rows[start], rows[start + 1 :])
        if words and not numbers and _filled(rows[start]) >= max(2, len(used) - 1):
            return start
    lone = (is_lone(row) or (row[0].startswith("#") and len(row) != length) for row in candidates)
    return next((at for at, title in enumerate(lone) if not title), len(candidates))


def has_header(rows: list[list[str]], line: int, notices: list[ReadingWarning]) -> bool:
    """Whether the first of ``rows``, which is on ``line``, names the columns."""
    first, body = rows[0], [row for row in rows[1:] if row != rows[0]]
    words, numbers = above_numbers(first, body)
    if not body:
        found = not has_number(*first)
    elif numbers:
        # Years and wavelengths make headers of numbers.
        counts_up = [cell for cell in first if cell] == [str(at) for at in range(_filled(first))]
        axis = _is_axis(numbers) and 10 * sum(_is_axis(filter(has_number, row)) for row in body) < len(body)
        found = len(words) > len(numbers) or (axis and (bool(words) or counts_up))
        if not found and (words or axis):
            raise InputError(
                f"line {line} may be a header or data: it has {shown((words or numbers)[0])} above "
                f"a column of numbers, beside {shown(numbers[-1])}.",
                "Say which with {header=True} or {header=False}.",
            )
    elif words:
        return True
    else:
        # With no numbers to go by, a header is a row unlike those below it.
        columns = [column for column in zip_longest(first, *body, fillvalue="") if column[0]]
        alike = sum(top in rest or is_date_or_time(top) for top, *rest in columns)
        found = 2 * alike < len(columns)
    if not found:
        fact = "No header was found, so the columns are named 0, 1 and so on."
        notices.append(ReadingWarning(fact, f"If line {line} is one, use {{header=True}}."))
    elif body:
        fact = f"Line {line} is taken as the header."
        notices.append(ReadingWarning(fact, "If it is data, use {header=False}."))
    return found


def ends_in_totals(ends: list[list[str]], line: Callable[[], int], notices: list[ReadingWarning]) -> bool:
    """Whether the last row sums up the others, given each column's last two cells. Doubt gives a note."""
    label, *others = [last for _, last in ends if last] or [""]
    labelled = _TOTAL.fullmatch(label) and [label, label] not in ends
    if (
        labelled
        and not any(map(is_word, others))
        and any(is_word(above) and not last for above, last in ends)
    ):
        notices.append(ReadingWarning(f"Line {line()} ({shown(label)}) is skipped as a row of totals."))
        return True
    if labelled or (len(ends) > 2 and not others and is_word(label)):
        fact = f"Line {line()} ({shown(label)}) is read as data."
        notices.append(ReadingWarning(fact, "Delete it if it is a footer."))
    return False


def is_date_or_time(cell: str) -> bool:
    """Whether a stripped cell begins as dates and times do."""
    return bool(_DATE_OR_TIME.fullmatch(cell))


def _used(rows: list[list[str]]) -> list[int]:
    return sorted({at for row in rows for at, cell in enumerate(row) if cell})


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def above_numbers(first: list[str], body: list[list[str]]) -> tuple[list[str], list[str]]:
    """The words and the numbers that ``first`` has above columns of mostly numbers."""
    words, numbers = [], []
    columns = list(zip_longest(first, *body, fillvalue=""))
    # The two ends of a very wide table are evidence enough.
    for top, *rest in columns[:500] + columns[500:][-500:]:
        present = [cell for cell in rest if not is_missing(cell)][:20]
        if not is_missing(top) and present and 2 * sum(map(has_number, present)) >= len(present):
            if has_number(top):
                numbers.append(top)
            elif top not in rest or first in body:
                words.append(top)
    return words, numbers


def _is_axis(cells: Iterable[str]) -> bool:
    """Whether numbers run in order too regularly to be a row of data."""
    read = (parse_number(cell, ".") or parse_number(cell, ",") for cell in islice(cells, 50))
    values = [float(number[0]) for number in read if number]
    steps = [after - before for before, after in pairwise(values)]
    if not steps or not (min(steps) > 0 or max(steps) < 0):
        return False
    years = all(value.is_integer() and 1900 <= value <= 2100 for value in values)
    return years or len(values) >= 8 or (len(values) >= 3 and len(set(steps)) == 1)
