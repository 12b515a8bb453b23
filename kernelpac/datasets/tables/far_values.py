"""Notice a repeated value that lies far from a column's others, but is not surely a code for a gap."""

import re
from collections.abc import Collection, Iterable
from itertools import chain, product

import numpy as np
import pandas as pd

from kernelpac.columns.gap_codes import spelled
from kernelpac.datasets.tables.opening import in_words
from kernelpac.datasets.tables.usual_codes import MOST_CODES, SCREENED_CELLS, number_blocks
from kernelpac.notices import ReadingWarning, warn

_MOST_NOTICES = 5
_MANY_VALUES = 20
# Runs of 9, 8 or 7, the ends of the integer types, and huge fill values.
_USUAL_CODE = re.compile(r"9+|9{2,}[5-8]|9[78]|8{2,}|7{2,}|3276[78]|6553[45]|255")
_HUGE = 1e9


def note_far_values(table: pd.DataFrame, target: pd.Series | None, kept: Collection[str]) -> None:
    """Name such values in a table's columns of numbers, and the option that makes them gaps."""
    blocks = chain(number_blocks(table), () if target is None else number_blocks(target.to_frame()))
    columns = (column for block in blocks for column in _tied_at_an_end(*block) if column[0] not in kept)
    for code, fact in _facts(columns):
        warn(ReadingWarning(fact, f"If it stands for a missing value, give {{missing={code}}}."))


def note_far_values_in_array(source: str, array: np.ndarray) -> None:
    """The same for the rows of an array, or for evenly spaced ones if they are many."""
    # Bytes are pixels or counts, and 255 is no code among them.
    if array.itemsize == 1 or array.size > SCREENED_CELLS * len(array) // 100:
        return
    sample = np.asarray(array[:: -(-array.size // SCREENED_CELLS)], float)
    for _, fact in _facts(
        _tied_at_an_end(pd.RangeIndex(sample.shape[1]), sample), counted=len(sample) == len(array)
    ):
        remedy = (
            "If it stands for a missing value, drop those rows, or give the data as a table with {missing}."
        )
        warn(ReadingWarning(fact, remedy).about(source))


def _tied_at_an_end(names: pd.Index, values: np.ndarray) -> Iterable[tuple[str, np.ndarray]]:
    """The columns whose least or greatest value repeats. The others are passed over at no cost each."""
    ends = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    tied = [(end != 0) & ((values == end).sum(axis=0) > 1) for end in ends]
    return ((names[at], values[:, at]) for at in np.flatnonzero(tied[0] | tied[1]).tolist())


def _facts(columns: Iterable[tuple[str, np.ndarray]], counted: bool = True) -> list[tuple[str, str]]:
    places: dict[float, list[str]] = {}
    for name, column in columns:
        values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
        for at in _far_positions(values, counts):
            places.setdefault(values[at], []).append(repr(name) + f" ({counts[at]:,} cells)" * counted)
    return [
        (
            spelled(value),
            f"{spelled(value)} is read as a number, but it repeats far from the other values of column"
            f"{'s' * (len(where) > 1)} {in_words(where)}.",
        )
        for value, where in sorted(places.items(), key=lambda place: -len(place[1]))[:_MOST_NOTICES]
    ]


def _far_positions(values: np.ndarray, counts: np.ndarray) -> list[int]:
    """Which of a column's distinct values, in rising order, look like codes."""
    n = len(values)
    # With no wide step and no lone sign, as in most columns of counts, nothing needs a closer look.
    if n < 3 or (values[0] > -9 and np.diff(values).max() < (values[-1] - values[0]) / 10):
        return []
    # Codes at one end would hide those at the other, so both ends are taken off together.
    lows, highs = (_candidates(values[::step], counts[::step]) for step in (1, -1))
    for low, high in sorted(product(range(lows + 1), range(highs + 1)), key=sum, reverse=True)[:-1]:
        rest, ends = slice(low, n - high), [*range(low), *range(n - high, n)]
        if n - low - high > 1 and all(
            _is_far(values[at], counts[at], values[rest], counts[rest]) for at in ends
        ):
            return ends
    return []


def _candidates(values: np.ndarray, counts: np.ndarray) -> int:
    """How many of the first values repeat, and so could be codes. Zero is never one."""
    could_be = [count > 1 and value != 0 for value, count in zip(values[:MOST_CODES], counts, strict=False)]
    return [*could_be, False].index(False)


def _is_far(value: float, count: int, rest: np.ndarray, counts: np.ndarray) -> bool:
    """Whether a value lies far from the ``rest``. A usual code need not lie as far as another value."""
    distance, whole_range = max(rest[0] - value, value - rest[-1]), rest[-1] - rest[0]
    if distance < whole_range / 2 and not value < 0 <= rest[0]:
        return False
    is_usual = _is_usual_code(value)
    # A column's few levels may be spaced in any way, and prices end in 9 as codes do.
    if len(rest) < _MANY_VALUES:
        if is_usual and not all(spelled(level).endswith("9") for level in rest):
            return bool(distance > (2 if value < 0 else 3) * whole_range)
        return bool(count > 2 and len(rest) > 3 and distance > 30 * whole_range)
    # Among amounts in the thousands, -99 is near, and yet no amount.
    if value <= -9 and rest[0] >= 0:
        return is_usual or bool(count > 2 and distance > 20 * np.median(np.diff(rest)))
    if is_usual:
        low, high = rest[np.searchsorted(np.cumsum(counts), np.array([0.01, 0.99]) * counts.sum())]
        return bool(distance > high - low)
    return bool(count > 2 and distance > 5 * whole_range)


def _is_usual_code(value: float) -> bool:
    digits = spelled(abs(value)).replace(".", "").rstrip("0")
    return abs(value) >= _HUGE or (
        abs(value) >= 9 and bool(_USUAL_CODE.fullmatch(digits)) and value % 10 != 0
    )
