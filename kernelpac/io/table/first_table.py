"""Where the first table of a file ends, if another table or a footer follows it."""

import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile, tee
from typing import Self

from kernelpac.io.table.cells import as_texts, has_number, is_missing, is_word, shown
from kernelpac.io.table.header import above_numbers, is_date_or_time
from kernelpac.io.table.text import text_rows
from kernelpac.notices import InputError, ReadingWarning

Line = tuple[int, list[str]]
_ROWS_ABOVE, _ROWS_BELOW, _FEWEST_ROWS = 20, 50, 3
_EDGE_BYTES = 2**16
_REMARK = re.compile(r"[#*©(]|(sources?|notes?|copyright|quelle|fuente)\b", re.IGNORECASE)


def first_table_text(data: bytes, delimiter: str, notices: list[ReadingWarning]) -> bytes:
    """Delimited text without what follows its first table."""
    # A row that cannot be split is reported when the table is read.
    with suppress(InputError):
        # Near the top, a title that has no blank line above it is looked for too.
        last_line = max(_last_possible_break(data, delimiter), data.count(b"\n", 0, _EDGE_BYTES))
        if end := _end_of_first_table(text_rows(data, delimiter), last_line, notices):
            return data[: sum(map(len, islice(io.BytesIO(data), end - 1)))]
    return data


def first_table_rows(rows: list[Line], notices: list[ReadingWarning]) -> list[Line]:
    """The rows of a sheet without what follows its first table."""
    end = _end_of_first_table(iter(rows), rows[-1][0], notices) if rows else None
    return rows if end is None else [(line, row) for line, row in rows if line < end]


@dataclass(frozen=True)
class _Table:
    """What the last rows before a break show of their table."""

    length: int
    width: int
    numeric: list[int]
    starts_with_text: bool

    @classmethod
    def ending_in(cls, rows: list[list[str]]) -> Self | None:
        """None if the rows are too few or too uneven to be a table, as titles are."""
        run = list(takewhile(lambda row: len(row) == len(rows[-1]) and _filled(row) > 1, reversed(rows)))
        if len(run) < _FEWEST_ROWS:
            return None
        # The highest row may be the header, and the lowest may hold totals.
        columns = [[cell for cell in cells if not is_missing(cell)] for cells in zip(*run[:-1], strict=True)]
        numeric = [at for at, cells in enumerate(columns) if 2 * sum(map(has_number, cells)) > len(cells)]
        first = next(filter(None, columns), [""])[-1]
        return cls(len(run[0]), max(map(_width, run)), numeric, is_word(first) and not is_date_or_time(first))

    def cannot_hold(self, row: list[str]) -> bool:
        """Whether the row is words that would be out of place among the table's rows."""
        first = next(filter(None, row))
        if not is_word(first) or is_date_or_time(first):
            return False
        in_numeric = [row[at] for at in self.numeric if at < len(row)]
        if has_number(*in_numeric):
            return _filled(row) <= 2 < self.width and (first.endswith(":") or not self.starts_with_text)
        return _width(row) == 1 or len(row) != self.length or any(map(is_word, in_numeric))


def _end_of_first_table(rows: Iterator[Line], last_line: int, notices: list[ReadingWarning]) -> int | None:
    """The line on which something else begins. No break lies below ``last_line``."""
    top: list[list[str]] = []
    above: deque[list[str]] = deque(maxlen=_ROWS_ABOVE)
    previous, since_blank = 0, 0
    while previous < last_line and (following := next(rows, None)):
        line, row = following
        # A cell in quotes may span lines.
        blank = line > previous + 1 and bool(above) and line > previous + 1 + "".join(above[-1]).count("\n")
        # In a file with a blank line after every row, those lines part nothing.
        may_break = len(above) >= _FEWEST_ROWS and (_is_lone(row) or (blank and since_blank > 1))
        if may_break and (as_texts(row) in top or not _is_like(row, above[-1])):
            rows, further = _peeked(rows)
            below = [as_texts(cells) for _, cells in [following, *further]]
            if what := _what_begins(top, list(map(as_texts, above)), below, blank):
                notices.append(_notice(what, line, below[0], 1 + sum(1 for _ in rows)))
                return line
        if len(top) < _ROWS_BELOW:
            top.append(as_texts(row))
        above.append(row)
        previous, since_blank = line, 1 if blank else since_blank + 1
    return None


def _peeked(rows: Iterator[Line]) -> tuple[Iterator[Line], list[Line]]:
    """The rows as they were, and the first of them."""
    rows, ahead = tee(rows)
    return rows, list(islice(ahead, _ROWS_BELOW))


def _notice(what: str, line: int, row: list[str], count: int) -> ReadingWarning:
    return ReadingWarning(
        f"Only the table above line {line} is read. There {what} begins, {shown(next(filter(None, row)))}, "
        f"and {count:,} line{'s are' if count > 1 else ' is'} skipped.",
        "If they hold rows of the first table, delete the other lines among them." * (count > 1),
    )


def _what_begins(
    top: list[list[str]], above: list[list[str]], below: list[list[str]], blank: bool
) -> str | None:
    """What the rows ``below`` are, in words; None if they may belong to the table."""
    if (table := _Table.ending_in(above)) is None:
        return None
    header = next((row for row in top if _filled(row) >= max(2, table.width - 1)), [])
    if _starts_a_table(table, header, below, blank):
        return "another table"
    opening = " ".join(filter(None, below[0]))
    is_prose = " " in next(filter(None, below[0])) or ":" in opening
    is_remark = (is_prose and (blank or not table.starts_with_text)) or (
        _REMARK.match(opening) and (blank or is_prose)
    )
    if is_remark and len(below) <= _ROWS_BELOW and all(map(table.cannot_hold, below)):
        return "a footer"
    return None


def _starts_a_table(table: _Table, header: list[str], below: list[list[str]], blank: bool) -> bool:
    titles = list(takewhile(lambda row: _filled(row) == 1 and table.cannot_hold(row), below))
    for start in range(len(titles), len(below) - 1):
        first, body = below[start], below[start + 1 :]
        words, numbers = above_numbers(first, body)
        # Keys with their values, above a wider table, are a title.
        if _width(first) > table.width and (table.width == 2 or not table.numeric):
            return False
        if first == header and (words or not table.numeric or (start and any(map(is_word, first)))):
            return True
        other_width = _width(first) == _width(body[0]) != table.width
        if words and not numbers and _filled(first) > 1:
            # One word among numbers may be a slip in a row of data.
            return len(set(words)) > 1 or (blank and (start > 0 or other_width))
        if not table.numeric and blank and start and other_width and len(first) != table.length:
            return True
        if not table.cannot_hold(first):
            return False
    return False


def _last_possible_break(data: bytes, delimiter: str) -> int:
    """The last line if it is a lone remark, else the one below the last blank line, or 0 if there is none.

    Splitting rows in Python is slow, and this spares most files from it.
    """
    filler, tail = f'{delimiter} \t"'.encode(), data[-_EDGE_BYTES:]
    last = data.rfind(b"\n", 0, len(data) - len(tail) + len(tail.rstrip(filler + b"\n"))) + 1
    ending = data[last:].strip(filler + b"\n")
    if b" " not in ending or (delimiter.encode() in ending and (b'"' in ending or data[last] != ord('"'))):
        blanks = deque(re.finditer(b"\n[%s]*(?=\n)" % re.escape(filler), memoryview(data)[:last]), 1)
        last = blanks[0].end() + 1 if blanks else 0
    return last and data.count(b"\n", 0, last) + 1


def _is_like(row: list[str], other: list[str]) -> bool:
    """Whether a row is plainly one more like the ``other``."""
    row, other = as_texts(row), as_texts(other)
    is_full = _filled(row) > 2 or _filled(row) == _filled(other)
    return is_full and len(row) == len(other) and has_number(*row) == has_number(*other)


def _is_lone(row: list[str]) -> bool:
    return len(row) - row.count("") == 1 and " " in "".join(row).strip()


def _filled(row: Iterable[str]) -> int:
    return sum(map(bool, row))


def _width(row: list[str]) -> int:
    return next((at for at in range(len(row), 0, -1) if row[at - 1]), 0)
