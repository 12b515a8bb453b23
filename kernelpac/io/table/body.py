"""The rows below the header, parsed by pandas, and the checks of what pandas would let pass."""

import csv
import io
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from kernelpac.notices import muted

Columns = dict[int, np.ndarray]

# A first line of more bytes than this belongs to a wide table, which pandas parses faster in another way.
_LONG_LINE = 10_000
# Bytes are searched in chunks of this size, so that the temporary masks stay in the processor's cache.
_CHUNK_BYTES = 2**18
# Before 3.1, pandas may miss a float's last bit unless asked not to. From 3.1 on, asking is deprecated.
_PANDAS_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS_VERSION < (3, 1) else {}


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

    def parse(
        self, text: Collection[int], typed: Collection[int], gaps: set[str], **options: object
    ) -> Columns:
        """The columns by position: ``text`` ones as they are written, and ``typed`` ones by pandas.

        In the latter, the cells ``gaps`` are missing.
        """
        stream = io.BytesIO(self.data)
        stream.seek(self._start)
        options |= {"sep": self.delimiter, "nrows": self.n_rows, **_EXACT_FLOATS}
        written: dict[int, list[str]] = {}
        if b"\n" in self.data[self._start : self._start + _LONG_LINE]:
            options["dtype"] = dict.fromkeys(text, object)
            options["na_values"] = dict.fromkeys(typed, gaps) if text else gaps
        else:
            # In a wide table, pandas' work for each column and each chunk outweighs that for the cells.
            # So all columns share their gaps, and text is taken aside before pandas looks for those.
            written = {at: [] for at in text}
            converters = {at: cells.append for at, cells in written.items()}
            options |= {"converters": converters, "na_values": gaps, "low_memory": False}
        with muted(pd.errors.DtypeWarning):
            frame = pd.read_csv(stream, header=None, skipinitialspace=True, keep_default_na=False, **options)
        return {
            at: np.array(written[at], object) if at in written else column.to_numpy()
            for at, column in frame.items()
        }

    def texts(self, positions: Collection[int]) -> Columns:
        """Just these columns, as they are written."""
        return self.parse(positions, (), set(), usecols=sorted(positions)) if positions else {}

    def is_tidy(self, columns: Columns, text: Collection[int]) -> bool:
        """Whether pandas met no short row, no row of empty cells and no quote left open."""
        n_rows = len(columns[0])
        codes = np.frombuffer(self.data, np.uint8, offset=self._start)
        has_quotes = b'"' in self.data
        if has_quotes and _count(codes, "\n") > n_rows and not self._quotes_close_cells(codes):
            return False
        # pandas pads a short row in silence, so the delimiters are counted.
        expected = n_rows * (len(columns) - 1)
        if has_quotes:
            expected += sum("".join(columns[at].tolist()).count(self.delimiter) for at in text)
        return _count(codes, self.delimiter) == expected and not _has_blank_row(columns, text)

    def _quotes_close_cells(self, codes: np.ndarray) -> bool:
        """Where rows may span lines, every second quote has to close a cell."""
        quotes = np.flatnonzero(codes[:-1] == ord('"'))
        after_closing = codes[quotes[1::2] + 1]
        return bool(np.isin(after_closing, list(f'"\n{self.delimiter}'.encode())).all())

    def has_lost_zeros(self, texts: Iterable[np.ndarray], mark: str) -> bool:
        """Whether digits such as 007 stand anywhere but in the columns ``texts``."""
        # The search needs two bytes before the first cell, and a header provides them without a copy.
        padded = memoryview(self.data)[self._start - 2 :] if self._start > 1 else b"\n\n" + self.data
        n_padded = _count_leading_zeros(padded, mark)
        if not n_padded:
            return False
        joined = ("\n".join(["\n", *column.tolist()]).encode() for column in texts)
        return n_padded != sum(_count_leading_zeros(column, mark) for column in joined)


def _has_blank_row(columns: Columns, text: Collection[int]) -> bool:
    candidates = np.arange(len(columns[0]))
    # Columns of numbers come first, since they rule rows out faster.
    for at in sorted(columns, key=lambda at: at in text):
        cells = columns[at][candidates]
        if at in text and all(map(str.strip, cells.tolist())):
            return False
        is_blank = [not cell.strip() for cell in cells] if at in text else pd.isna(cells)
        candidates = candidates[is_blank]
        if not len(candidates):
            return False
    return True


def _count(codes: np.ndarray, character: str) -> int:
    chunks = (codes[start : start + _CHUNK_BYTES] for start in range(0, len(codes), _CHUNK_BYTES))
    return sum(int(np.count_nonzero(chunk == ord(character))) for chunk in chunks)


def _count_leading_zeros(data: bytes | memoryview, mark: str) -> int:
    """How many runs of digits start like 007, other than fractions and exponents."""
    count = 0
    for start in range(0, len(data), _CHUNK_BYTES):
        # A zero is judged by the two bytes before it and the one after it, so chunks overlap by three.
        codes = np.frombuffer(data[start : start + _CHUNK_BYTES + 3], np.uint8)
        is_digit = codes - ord("0") < 10
        is_zero_before_digit = (codes[2:-1] == ord("0")) & is_digit[3:]
        starts_a_run = ~is_digit[1:-2] & (codes[1:-2] != ord(mark))
        before = np.flatnonzero(is_zero_before_digit & starts_a_run) + 1
        is_signed = (codes[before] == ord("-")) | (codes[before] == ord("+"))
        before_sign = codes[before - is_signed]
        is_exponent = (before_sign == ord("e")) | (before_sign == ord("E"))
        count += int(np.count_nonzero(~is_exponent))
    return count
