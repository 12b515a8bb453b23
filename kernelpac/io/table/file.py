"""An open table: its layout from the first rows, and its body on request."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd

from kernelpac.columns.gap_codes import CodesByColumn, with_gaps
from kernelpac.io.table.column_reader import ColumnReader
from kernelpac.io.table.frame import MAX_SEPARATE_COLUMNS
from kernelpac.io.table.layout import Layout, Lines
from kernelpac.io.table.names import column_position
from kernelpac.io.table.values import Cells
from kernelpac.notices import InputError, ReadingWarning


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
        content: Lines,
        header: bool | None,
        decimal: str | None,
        notices: list[ReadingWarning],
    ) -> None:
        self._source = source
        self._decimal = decimal
        self._notices = notices
        self._layout = Layout(content, header, notices)
        self.names = list(self._layout.names.values())

    def head(self, n: int) -> pd.DataFrame:
        """The first rows, all as text.

        Parameters
        ----------
        n : int
            How many rows to take, at most.
        """
        layout = self._layout
        with naming(self._source):
            rows = np.array(list(islice(layout.rows(), n)), object).reshape(-1, layout.length)
        cells = Cells("", rows[:, list(layout.names)].ravel(), layout.line_of).text()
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
        decimals = decimals or {}
        missing = missing or {}
        names = self._layout.names
        positions = list(names)
        notices = list(self._notices)
        marks = {at: self._decimal or decimals.get(name, "") for at, name in names.items()}
        with naming(self._source):
            text = {positions[column_position(self.names, name, "it")] for name in wanted}
            reader = ColumnReader(self._layout, marks, self._decimal, text, missing, notices)
            values = reader.read()
        is_wide = len(names) > MAX_SEPARATE_COLUMNS
        frame = pd.DataFrame({name: values[at] for at, name in names.items()}, copy=is_wide)
        used_marks = _Decimals(
            {names[at]: mark for at, mark in reader.marks.items() if mark and values[at].dtype.kind in "if"}
        )
        frame.attrs.update(
            source=self._source, notes=list(map(str, notices)), notices=notices, decimals=used_marks
        )
        return with_gaps(frame, missing)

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
        text = self._layout.content.text
        first_line = self._layout.line_of(0)
        last_line = text.count(b"\n") + (0 if text.endswith(b"\n") else 1)
        if text and last_line - first_line + 1 == n_rows:
            return range(first_line, last_line + 1)
        lines = self._layout.all_lines()
        # A last row of totals is not read.
        return lines[:n_rows] if len(lines) - n_rows in (0, 1) else None
