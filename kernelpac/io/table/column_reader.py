"""The columns of a text file or a sheet as numbers, truth values or text.

pandas parses the *plain* columns, whose first rows hold only numbers such as -1.5e3, because it is fast.
All other columns, and plain ones that it may have misread, are read as text and typed by `Cells`.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from itertools import chain

import numpy as np
import pandas as pd

from kernelpac.columns.gap_codes import CodesByColumn
from kernelpac.io.table.body import Body, Columns
from kernelpac.io.table.cells import FLOAT_INTEGER_LIMIT, as_text, has_number, is_missing
from kernelpac.io.table.header import ends_in_totals
from kernelpac.io.table.layout import Layout
from kernelpac.io.table.lists import are_surely_lists, choices
from kernelpac.io.table.values import Cells, borrowed_mark
from kernelpac.notices import InputError, ReadingWarning

# Both patterns search cells that each follow a newline, and there is one for each decimal mark.
# A cell that needs more than pandas, such as 5%, 007, 2020-01 or 1.2.3.
_NOT_PLAIN = {mark: re.compile(rf"[^-+\deE\n{mark}]|\n[-+]?0\d|\d[-+]|\{mark}\d*\{mark}") for mark in ".,"}
# A mark that cannot be a thousands separator, as in 1.25, .125, 0.125 or 1000.125.
_SURE_MARK = {
    mark: re.compile(rf"\{mark}(?!\d{{3}}\b)|\{mark}(?:(?<!\d.)|(?<=\D0.)|(?<=\d{{4}}.))") for mark in ".,"
}


class ColumnReader:
    """One reading of a table's body. Columns go by their position in a row.

    Attributes
    ----------
    marks : dict
        Each column's decimal mark, or "" if none is known. `read` adds those that it finds.
    """

    def __init__(
        self,
        layout: Layout,
        marks: dict[int, str],
        user_mark: str | None,
        text_columns: Collection[int],
        missing: CodesByColumn,
        notices: list[ReadingWarning],
    ) -> None:
        self.marks = dict(marks)
        self._layout = layout
        self._delimiter = layout.content.delimiter
        self._user_mark = user_mark
        self._text_columns = text_columns
        self._missing = missing
        self._notices = notices
        # Only a mark that the user gave, or that a model learned, says that 1,2 is a number.
        self._may_be_lists = {at for at, mark in marks.items() if not mark or user_mark == "."}
        self._values: Columns = {}
        # Columns such as 1,2 and 1,234 wait for the decimal marks of the others.
        self._list_like: dict[int, Cells] = {}
        self._ambiguous: dict[int, tuple[Cells, int]] = {}

    def read(self) -> Columns:
        """The typed columns."""
        gaps = {"", "NA", *filter(is_missing, set(map(str.strip, chain(*self._layout.sample))))}
        samples = self._column_samples(gaps)
        mark = self._mark_for_pandas(samples)
        plain = self._plain_columns(samples, mark)
        body, parsed = self._parse(plain, gaps, mark)

        with_sure_mark = {at for at in plain if _SURE_MARK[mark].search(samples[at])}
        plain = _reread_misread(body, parsed, plain, with_sure_mark, mark)
        self.marks.update(dict.fromkeys(plain & with_sure_mark, mark))
        self._values = {at: parsed[at] for at in plain}
        for at in sorted(self._layout.names.keys() - plain):
            self._type_column(at, parsed[at])

        self._settle_list_like()
        self._settle_assumed_fractions(body, plain, mark)
        shown_marks = self._shown_marks()
        self._settle_ambiguous(shown_marks)
        if len(shown_marks) == 1:
            self.marks = {at: own or min(shown_marks) for at, own in self.marks.items()}
        return self._values

    def _column_samples(self, gaps: set[str]) -> dict[int, str]:
        """The first values of each column that is no list of choices, each after a newline."""
        samples = {}
        # The last row is left out: it may hold totals.
        for at, cells in enumerate(zip(*self._layout.sample[:-1], strict=True)):
            sample = "\n".join(["", *set(map(str.strip, cells)) - gaps])
            is_list_like = "," in sample and at in self._may_be_lists and choices(sample.split("\n"))
            if not is_list_like:
                samples[at] = sample
        return samples

    def _mark_for_pandas(self, samples: dict[int, str]) -> str:
        if self._delimiter == "," or self._user_mark == ".":
            return "."
        for sample in samples.values():
            if _SURE_MARK[","].search(sample) and not _NOT_PLAIN[","].search(sample):
                return ","
        return "."

    def _plain_columns(self, samples: dict[int, str], mark: str) -> set[int]:
        return {
            at
            for at, own_mark in self.marks.items()
            if at not in self._text_columns
            and own_mark in ("", mark)
            and samples.get(at)
            and not _NOT_PLAIN[mark].search(samples[at])
        }

    def _parse(self, plain: set[int], gaps: set[str], mark: str) -> tuple[Body, Columns]:
        """The body without a last row of totals, and its columns, which are text unless ``plain``."""
        layout = self._layout
        text = set(range(layout.length)) - plain
        columns: Columns = {}
        if self._delimiter and self._delimiter.isascii():
            body = Body(layout.content.text, self._delimiter, layout.line_of(0) - 1)
            with suppress(pd.errors.ParserError):
                columns = body.parse(text, plain, gaps, decimal=mark)
        if len(columns) != layout.length or not body.is_tidy(columns, text):
            body = Body.of(layout.rows())
            columns = body.parse(text, plain, gaps, decimal=mark)
        last_row = len(columns[0]) - 1
        ends = [_last_two_cells(column) for column in columns.values()]
        if last_row and ends_in_totals(ends, lambda: layout.line_of(last_row), self._notices):
            body.n_rows = last_row
            columns = body.parse(text, plain, gaps, decimal=mark)
        return body, columns

    def _type_column(self, at: int, texts: np.ndarray) -> None:
        name = self._layout.names[at]
        cells = Cells(name, texts, self._layout.line_of, self._missing.get(name, ()))
        if at in self._text_columns:
            self._values[at] = cells.text()
        elif not has_number(*cells.distinct):
            self._values[at] = cells.words(self._notices)
        elif at in self._may_be_lists and choices(cells.distinct):
            self._list_like[at] = cells
        else:
            self._type_numbers(at, cells)

    def _type_numbers(self, at: int, cells: Cells) -> None:
        if not self.marks[at]:
            self.marks[at], ambiguous_cell = cells.own_mark()
            if ambiguous_cell is not None:
                self._ambiguous[at] = (cells, ambiguous_cell)
                return
        self._values[at] = cells.numbers(self.marks[at] or ".", self._notices)

    def _shown_marks(self) -> set[str]:
        """The decimal marks of the columns of numbers that are typed so far."""
        return {self.marks[at] for at, values in self._values.items() if values.dtype.kind in "if"} - {""}

    def _settle_list_like(self) -> None:
        """Cells such as 1,2 are lists of choices in a file of decimal points, and else mostly numbers."""
        shown_marks = self._shown_marks()
        shows_points = shown_marks == {"."} or (not shown_marks and self._delimiter == ",")
        for at, cells in self._list_like.items():
            if self._user_mark == "." or shows_points or are_surely_lists(choices(cells.distinct)):
                self._values[at] = cells.text()
                example = ["," in cell for cell in cells.distinct].index(True)
                fact = f"A column is read as text, because {cells.cite(example)}, like a list of choices."
                self._notices.append(ReadingWarning(fact, "If it holds numbers, use {decimal=,}."))
            else:
                self._type_numbers(at, cells)

    def _settle_assumed_fractions(self, body: Body, plain: set[int], mark: str) -> None:
        """pandas has taken 1.234 for a fraction, which the other columns may contradict."""
        assumed = {at for at in plain if not self.marks[at] and self._values[at].dtype.kind == "f"}
        if self._ambiguous or borrowed_mark(mark, self._shown_marks(), self._delimiter) != mark:
            for at, texts in sorted(body.texts(assumed).items()):
                self._type_column(at, texts)
        else:
            self.marks.update({at: mark for at in assumed if _has_fractions(self._values[at])})

    def _settle_ambiguous(self, shown_marks: set[str]) -> None:
        """Cells such as 1,234 take the mark of the other columns, or are refused."""
        for at, (cells, example) in sorted(self._ambiguous.items()):
            self.marks[at] = borrowed_mark(cells.distinct[example], shown_marks, self._delimiter)
            self._values[at] = cells.numbers(self.marks[at] or ".", self._notices)
            if not self.marks[at] and self._values[at].dtype != object:
                raise InputError(
                    f"{cells.cite(example)}, where the mark may be a decimal mark or a thousands separator.",
                    "Give the decimal mark with {decimal=.} or {decimal=,}.",
                )


def _reread_misread(
    body: Body, parsed: Columns, plain: set[int], with_sure_mark: set[int], mark: str
) -> set[int]:
    """Replace in ``parsed``, by its text, each plain column that pandas may have misread. Returns the others.

    Below the first rows there may be a word, or whole numbers that are too long or are codes like 007.
    """
    inexact = {at for at in plain if not _is_exact(parsed[at], at in with_sure_mark)}
    parsed.update(body.texts(inexact))
    plain = plain - inexact
    may_be_codes = plain - with_sure_mark
    if may_be_codes and body.has_lost_zeros((parsed[at] for at in parsed.keys() - plain), mark):
        parsed.update(body.texts(may_be_codes))
        plain = plain - may_be_codes
    return plain


def _is_exact(column: np.ndarray, has_fractions: bool) -> bool:
    """Whether pandas has found numbers, and rounded no whole one."""
    if column.dtype.kind == "f":
        return has_fractions or not (np.abs(column) >= FLOAT_INTEGER_LIMIT).any()
    return column.dtype.kind == "i"


def _has_fractions(column: np.ndarray) -> bool:
    fractions, _ = np.modf(column[~np.isnan(column)])
    return bool(fractions.any())


def _last_two_cells(column: np.ndarray) -> list[str]:
    return ["" if pd.isna(cell) else as_text(str(cell)) for cell in column[-2:]]
