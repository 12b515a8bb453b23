"""The rows below the header, parsed by pandas, and the checks of what pandas would let pass."""

import csv
import io
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.notices import muted

Columns = dict[int, np.ndarray]

_LONG_LINE = 10_000


@dataclass
class Body:
    """Delimited text in UTF-8, whose rows begin after ``skipped`` lines. ``n_rows`` can cut it short."""

    data: bytes
    delimiter: str
    skipped: int = 0
    n_rows: int | None = None

    def __post_init__(self) -> None:
        self._start = sum(map(len, islice(io.BytesIO(self.data), self.skipped)))

    @classmethod
    def of(cls, rows: Iterable[list[str]]) -> "Body":
        """Rows from a sheet or from an untidy file, in a form that pandas cannot mistake."""
        text = io.StringIO()
        csv.writer(text, delimiter="\t", quoting=csv.QUOTE_ALL).writerows(rows)
        return cls(text.getvalue().encode(), "\t")

    def parse(self, text: Collection[int], **options: Any) -> Columns:
        """The columns by position: those in ``text`` as they are written, the others as pandas types them."""
        stream = io.BytesIO(self.data)
        stream.seek(self._start)
        options |= {"sep": self.delimiter, "nrows": self.n_rows}
        if b"\n" in self.data[self._start : self._start + _LONG_LINE]:
            options["dtype"] = dict.fromkeys(text, object)
        else:
            # In a wide table, pandas' work for each column and each chunk outweighs that for the cells.
            options |= {"converters": dict.fromkeys(text, str), "low_memory": False}
        with muted(pd.errors.DtypeWarning):
            frame = pd.read_csv(stream, header=None, skipinitialspace=True, keep_default_na=False, **options)
        return {at: column.to_numpy() for at, column in frame.items()}

    def is_tidy(self, columns: Columns, text: Collection[int]) -> bool:
        """Whether pandas met no short row, no row of empty cells and no quote left open."""
        n_rows = len(columns[0])
        blank = np.arange(n_rows)
        for at in sorted(columns, key=text.__contains__):
            cells = columns[at][blank]
            blank = blank[[not cell.strip() for cell in cells] if at in text else pd.isna(cells)]
        codes = np.frombuffer(self.data, np.uint8, offset=self._start)
        if b'"' in self.data and _count(codes, "\n") > n_rows:
            # Rows may span lines, so every second quote has to close a cell.
            quotes = np.flatnonzero(codes[:-1] == ord('"'))
            if not np.isin(codes[quotes[1::2] + 1], list(f'"\n{self.delimiter}'.encode())).all():
                return False
        spare = _count(codes, self.delimiter) - n_rows * (len(columns) - 1)
        quoted = ("".join(columns[at].tolist()).count(self.delimiter) for at in text)
        return not len(blank) and spare == (sum(quoted) if b'"' in self.data else 0)

    def has_lost_zeros(self, texts: Iterable[np.ndarray], mark: str) -> bool:
        """Whether digits such as 007 stand anywhere but in the columns ``texts``."""
        # The search needs two bytes before the first cell, and a header provides them without a copy.
        padded = memoryview(self.data)[self._start - 2 :] if self._start > 1 else b"\n\n" + self.data
        found = _leading_zeros(padded, mark)
        joined = ("\n".join(["\n", *column.tolist()]).encode() for column in texts)
        return found > 0 and found != sum(_leading_zeros(column, mark) for column in joined)


def _count(codes: np.ndarray, character: str) -> int:
    return sum(
        int(np.count_nonzero(codes[at : at + 2**18] == ord(character))) for at in range(0, len(codes), 2**18)
    )


def _leading_zeros(data: bytes | memoryview, mark: str) -> int:
    """How many runs of digits start like 007, other than fractions and exponents."""
    count = 0
    for start in range(0, len(data), 2**18):
        codes = np.frombuffer(data[start : start + 2**18 + 3], np.uint8)
        digit = codes - ord("0") < 10
        at = np.flatnonzero((codes[2:-1] == ord("0")) & digit[3:] & ~digit[1:-2] & (codes[1:-2] != ord(mark)))
        signed = (codes[at + 1] == ord("-")) | (codes[at + 1] == ord("+"))
        count += int(np.count_nonzero(codes[at + 1 - signed] | 0x20 != ord("e")))
    return count
