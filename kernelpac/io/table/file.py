"""An open table: its layout from the first rows, and its body on request."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice, takewhile
from typing import Any, Self

import numpy as np
import pandas as pd

from kernelpac.columns.gap_codes import CodesByColumn, with_gaps
from kernelpac.io.table.body import Body, Columns
from kernelpac.io.table.cells import as_text, as_texts, has_number, is_missing, shown
from kernelpac.io.table.header import count_title_rows, ends_in_totals, has_header, usual_length
from kernelpac.io.table.header_lines import joined_header
from kernelpac.io.table.lists import are_surely_lists, choices
from kernelpac.io.table.names import column_position, distinct_names
from kernelpac.io.table.text import check_width
from kernelpac.io.table.values import Cells, borrowed_mark
from kernelpac.notices import InputError, ReadingWarning

Rows = Iterator[tuple[int, list[str]]]
_MOST_SEPARATE_COLUMNS = 100
# In cells that each follow a newline: a sign that they need more than pandas, such as 5% or 007 ...
_NOT_BARE = {mark: re.compile(rf"[^-+\deE\n{mark}]|\n[-+]?0\d|\d[-+]|\{mark}\d*\{mark}") for mark in ".,"}
# ... and a mark that cannot be a thousands separator.
_SURE = {m: re.compile(rf"\{m}(?!\d{{3}}\b)|\{m}(?:(?<!\d.)|(?<=\D0.)|(?<=\d{{4}}.))") for m in ".,"}


class _Decimals(dict[str, str]):
    def __deepcopy__(self, memo: object) -> Self:
        # pandas copies a frame's attrs whenever a column is taken, which would stall a wide table.
        return self


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Open each refusal with the name of the file."""
    try:
        yield
    except InputError as error:
        raise error.about(f"{source} cannot be read") from error


class TableFile:
    """A table whose layout is known, as `open_table` returns it.

    Attributes
    ----------
    names : list of str
        The names of the columns.
    """

    def __init__(
        self,
        source: str,
        rows: Callable[[], Rows],
        text: tuple[bytes, str] | None,
        header: bool | None,
        decimal: str | None,
        notices: list[ReadingWarning],
    ) -> None:
        self._source, self._all_rows, self._decimal, self._notices = source, rows, decimal, notices
        self._data = text[0] if text else b""
        self._delimiter = text[1] if text else None
        first = list(islice(rest := rows(), 16))
        if not first:
            raise InputError("it is empty. Give a table with one item on each row.")
        check_width(widest := max(len(row) for _, row in first))
        first += islice(rest, max(0, min(100, 200_000 // widest) - 16))
        lines, head = [line for line, _ in first], [as_texts(row) for _, row in first]
        if start := count_title_rows(head):
            where = f"Line {lines[0]} is" if start == 1 else f"Lines {lines[0]} to {lines[start - 1]} are"
            notices.append(
                ReadingWarning(f"{where} skipped as a title: {shown(next(filter(None, head[0])))}.")
            )
        lines, head = lines[start:], head[start:]
        self._length = length = usual_length(head)
        self._used = min(length, max(_extent(row) for row in head if len(row) == length or row is head[0]))
        top, *_ = (self._fitted(line, row) for line, row in zip(lines[:2], head, strict=False))
        header = has_header(head, lines[0], notices) if header is None else header
        self._skipped = start + header
        further = 0
        if header:
            top, further = joined_header(top, list(takewhile(lambda row: len(row) == length, head[1:])))
        if further:
            fact = f"Lines {lines[0]} to {lines[further]} are the header, and are joined into names"
            notices.append(ReadingWarning(f"{fact} such as {shown(max(top, key=len))}."))
            self._skipped += further
        body = head[1 + further :]
        if header and len(body) > 1 and length > 1 and not any(cell.strip("-–—=") for cell in body[0]):
            notices.append(ReadingWarning(f"Line {lines[1 + further]} is skipped: it holds only dashes."))
            self._skipped += 1
        self._first = [self._fitted(line, row) for line, row in first[self._skipped :]]
        if not self._first:
            remedy = "Add rows, or use {header=False} if the line is data."
            raise InputError("it has a header but no rows.", remedy)
        self._lines, self._later_rows = [line for line, _ in first[self._skipped :]], rest
        # Without a header only the last empty columns go, since a column's position is its name.
        empty = [at for at in range(length) if not (header and top[at])]
        for _, row in self._rows():
            if not (empty := [at for at in empty if not row[at].strip()]) or not (
                header or length - 1 in empty
            ):
                break
        kept = sorted(set(range(length)).difference(empty))
        self._kept = kept if header else list(range(kept[-1] + 1))
        self.names = distinct_names([top[at] if header else str(at) for at in self._kept], notices)

    def head(self, n: int) -> pd.DataFrame:
        """The first rows, all as text.

        Parameters
        ----------
        n : int
            How many rows to take, at most.
        """
        with naming(self._source):
            rows = np.array([row for _, row in islice(self._rows(), n)], object).reshape(-1, self._length)
        cells = Cells("", rows[:, self._kept].ravel(), self._line_of).text()
        frame = pd.DataFrame(cells.reshape(-1, len(self.names)), columns=self.names)
        frame.attrs["source"] = self._source
        return frame

    def read(
        self,
        text_columns: Iterable[str | int] = (),
        decimals: Mapping[str, str] | None = None,
        missing: CodesByColumn | None = None,
    ) -> pd.DataFrame:
        """The whole table.

        Parameters
        ----------
        text_columns : iterable of str or int
            Columns to keep as text, named as for `find_column`.
        decimals : mapping, optional
            The decimal marks of columns, by name, which are then not guessed. A ``decimal`` given
            to `open_table` overrules them.
        missing : mapping, optional
            For columns, by name, the values that stand for a gap, as text.

        Returns
        -------
        DataFrame
            As from `load_table`. Its ``attrs`` also hold ``"notices"``, the notes as `ReadingWarning`,
            and ``"decimals"``, the mark of each column of numbers, unless nothing in the file shows one.
        """
        wanted = [text_columns] if isinstance(text_columns, str) else text_columns
        names, notices = dict(zip(self._kept, self.names, strict=True)), list(self._notices)
        marks = {at: self._decimal or (decimals or {}).get(name, "") for at, name in names.items()}
        with naming(self._source):
            text = {self._kept[column_position(self.names, name, "it")] for name in wanted}
            values = self._values(names, text, marks, missing or {}, notices)
        # A copy joins the columns of one type. Apart, they would slow every later step on a wide table.
        is_wide = len(names) > _MOST_SEPARATE_COLUMNS
        frame = pd.DataFrame({name: values[at] for at, name in names.items()}, copy=is_wide)
        used = _Decimals({names[at]: m for at, m in marks.items() if m and values[at].dtype.kind in "if"})
        frame.attrs.update(source=self._source, notes=list(map(str, notices)), notices=notices, decimals=used)
        return with_gaps(frame, missing or {})

    def lines(self, n_rows: int) -> Sequence[int] | None:
        """The line on which each row starts, counting from 1.

        Parameters
        ----------
        n_rows : int
            How many rows `read` gave.

        Returns
        -------
        sequence of int or None
            None if the lines cannot be known for sure.
        """
        first, last = self._lines[0], self._data.count(b"\n") + (not self._data.endswith(b"\n"))
        if self._data and last - first + 1 == n_rows:
            return range(first, last + 1)
        lines = [line for line, _ in islice(self._all_rows(), self._skipped, None)]
        # A last row of totals is not read.
        return lines[:n_rows] if len(lines) - n_rows in (0, 1) else None

    def _values(
        self,
        names: dict[int, str],
        text: set[int],
        marks: dict[int, str],
        missing: CodesByColumn,
        notices: list[ReadingWarning],
    ) -> Columns:
        """The typed columns by position. ``marks`` holds the fixed decimal marks, and gains the others."""
        # The first rows show which columns pandas can type. Their last is left out: it may hold totals.
        gaps = {"", "NA", *filter(is_missing, set(map(str.strip, chain(*self._first))))}
        columns = enumerate(zip(*self._first[:-1], strict=True))
        starts = {at: "\n".join(["", *set(map(str.strip, cells)) - gaps]) for at, cells in columns}
        # Only a mark that the user gave, or that a model learned, says that 1,2 is a number.
        may_list = {at for at in names if not marks[at] or self._decimal == "."}
        starts = {
            at: s for at, s in starts.items() if not ("," in s and at in may_list and choices(s.split("\n")))
        }
        commas = (_SURE[","].search(start) and not _NOT_BARE[","].search(start) for start in starts.values())
        mark = "," if self._delimiter != "," and self._decimal != "." and any(commas) else "."
        bare = {at for at in names.keys() - text if starts.get(at) and not _NOT_BARE[mark].search(starts[at])}
        bare = {at for at in bare if marks[at] in ("", mark)}
        body, raw = self._parsed(bare, gaps, mark, notices)

        def reread(doubtful: set[int]) -> None:
            bare.difference_update(doubtful)
            raw.update(body.parse(doubtful, usecols=sorted(doubtful)) if doubtful else {})

        def settle(at: int) -> None:
            cells = Cells(names[at], raw[at], self._line_of, missing.get(names[at], ()))
            if at in text or not has_number(*cells.distinct):
                values[at] = cells.text() if at in text else cells.words(notices)
            elif at in may_list and choices(cells.distinct):
                listed[at] = cells
            else:
                settle_numbers(at, cells)

        def settle_numbers(at: int, cells: Cells) -> None:
            marks[at], doubt = (marks[at], None) if marks[at] else cells.own_mark()
            if doubt is None:
                values[at] = cells.numbers(marks[at] or ".", notices)
            else:
                undecided[at] = cells, doubt

        def marks_shown() -> set[str]:
            return {marks[at] for at in values if values[at].dtype.kind in "if"} - {""}

        # Further down there may be a word, or whole numbers that are too long or are codes like 007.
        sure = {at for at in bare if _SURE[mark].search(starts[at])}
        reread({at for at in bare if not _is_exact(raw[at], at in sure)})
        if bare - sure and body.has_lost_zeros((raw[at] for at in raw.keys() - bare), mark):
            reread(bare - sure)
        marks.update(dict.fromkeys(bare & sure, mark))
        values = {at: raw[at] for at in bare}
        undecided: dict[int, tuple[Cells, int]] = {}
        listed: dict[int, Cells] = {}
        for at in sorted(names.keys() - bare):
            settle(at)
        others = marks_shown()
        has_points = self._decimal == "." or ("," not in others and (bool(others) or self._delimiter == ","))
        for at, cells in listed.items():
            if has_points or are_surely_lists(choices(cells.distinct)):
                values[at], first = cells.text(), ["," in cell for cell in cells.distinct].index(True)
                fact = f"A column is read as text, because {cells.cite(first)}, like a list of choices."
                notices.append(ReadingWarning(fact, "If it holds numbers, use {decimal=,}."))
            else:
                settle_numbers(at, cells)
        # pandas has taken 1.234 for a fraction, which the other columns may contradict.
        unsure = {at for at in bare if not marks[at] and raw[at].dtype.kind == "f"}
        if undecided or borrowed_mark(mark, marks_shown(), self._delimiter) != mark:
            reread(unsure)
            for at in sorted(unsure):
                settle(at)
        else:
            marks.update({at: mark for at in unsure if (np.modf(raw[at])[0] != 0)[raw[at] == raw[at]].any()})
        known = marks_shown()
        for at, (cells, doubt) in sorted(undecided.items()):
            marks[at] = borrowed_mark(cells.distinct[doubt], known, self._delimiter)
            values[at] = cells.numbers(marks[at] or ".", notices)
            if not marks[at] and values[at].dtype != object:
                raise InputError(
                    f"{cells.cite(doubt)}, where the mark may be a decimal mark or a thousands separator.",
                    "Give the decimal mark with {decimal=.} or {decimal=,}.",
                )
        marks.update({at: min(known) for at in names if not marks[at] and len(known) == 1})
        return values

    def _parsed(
        self, bare: set[int], gaps: set[str], mark: str, notices: list[ReadingWarning]
    ) -> tuple[Body, Columns]:
        """The body and its columns, which are text unless they are among the ``bare`` numbers."""
        text, columns = set(range(self._length)) - bare, {}
        options: dict[str, Any] = {"decimal": mark, "na_values": dict.fromkeys(bare, gaps) if text else gaps}
        if self._delimiter and self._delimiter.isascii():
            body = Body(self._data, self._delimiter, self._lines[0] - 1)
            with suppress(pd.errors.ParserError):
                columns = body.parse(text, **options)
        if len(columns) != self._length or not body.is_tidy(columns, text):
            body = Body.of(row for _, row in self._rows())
            columns = body.parse(text, **options)
        last = len(columns[0]) - 1
        ends = [[as_text(str(cell)) if cell == cell else "" for cell in c[-2:]] for c in columns.values()]
        if last and ends_in_totals(ends, lambda: self._line_of(last), notices):
            body.n_rows = last
            columns = body.parse(text, **options)
        return body, columns

    def _rows(self) -> Rows:
        return (
            (line, self._fitted(line, row)) for line, row in islice(self._all_rows(), self._skipped, None)
        )

    def _line_of(self, row: int) -> int:
        self._lines += (line for line, _ in islice(self._later_rows, max(0, row + 1 - len(self._lines))))
        return self._lines[row]

    def _fitted(self, line: int, row: list[str]) -> list[str]:
        """The row at the table's length, from which it may differ only in empty cells past the used ones."""
        if len(row) != self._length and not _extent(row) <= self._used <= len(row):
            raise InputError(
                f"line {line} has {len(row)} cell{'s' * (len(row) > 1)} where the table has {self._length}: "
                f"{shown(' | '.join(row))}.",
                "Complete or delete the line, put quotes around values that contain the delimiter, "
                "or name the right one with {delimiter}. Part a footer from the table by a blank line.",
            )
        return row[: self._length] + [""] * (self._length - len(row))


def _extent(row: list[str]) -> int:
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def _is_exact(column: np.ndarray, has_fractions: bool) -> bool:
    """Whether pandas has found numbers, and rounded no whole one."""
    kind = column.dtype.kind
    return kind == "i" or (kind == "f" and (has_fractions or not (np.abs(column) >= 2**53).any()))
