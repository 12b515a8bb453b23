"""Find the usual codes for a gap, such as -999, where they lie too far from a column to be its values."""

import re
from collections.abc import Collection, Iterator
from itertools import product

import numpy as np
import pandas as pd

from kernelpac.certificates.draws import Evidence
from kernelpac.columns.gap_codes import spelled, with_gaps
from kernelpac.datasets.tables.opening import in_words
from kernelpac.notices import InputError, ReadingWarning, warn

FOUND_CODES = Evidence(
    assumption="Codes for a gap were recognised from all the rows. Another sample from this source would "
    "show the same ones; if not, name them."
)
SCREENED_CELLS = 2**22
# Surveys tell up to three kinds of gap apart, as 997, 998 and 999.
MOST_CODES = 3
# The greatest 8-bit and 16-bit numbers are not here, since a saturated pixel has them.
_USUAL = re.compile(r"-9|-?(9[7-9]|9{2,}[5-9]|8{2,}|7{2,})(\.9+)?|-3276[78]|-?214748364[78]")
_FILL_VALUE = 1e19
_MONEY = re.compile(r"price|cost|amount|(?<![a-z])fees?(?![a-z])|[$€£¥]", re.IGNORECASE)
_FEWEST_OTHER_CELLS = 20
_FEWEST_PIXELS = 16


def without_usual_codes(
    table: pd.DataFrame, kept: Collection[str]
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The table with gaps for such codes, except in the columns ``kept``, and each column's codes."""
    codes: dict[str, list[str]] = {}
    places: dict[str, list[str]] = {}
    for name, code, count in _found(table):
        if name not in kept:
            codes.setdefault(name, []).append(code)
            places.setdefault(code, []).append(f"{name!r} ({count:,} cell{'s' * (count > 1)})")
    for code, where in places.items():
        warn(
            ReadingWarning(
                f"{code} is read as a gap, since it is a usual code for one and lies far from the other "
                f"values of column{'s' * (len(where) > 1)} {in_words(where)}.",
                "If it is a real value, give {missing=none}.",
            )
        )
    return with_gaps(table, codes), codes


def refuse_usual_codes(what: str, array: np.ndarray) -> None:
    """An array cannot have gaps, so a code is refused as NaN is. Many rows are judged by a sample."""
    if array.itemsize == 1 or (array.size > SCREENED_CELLS * len(array) // 100 and array.ndim > 1):
        return
    sample = np.asarray(array[:: -(-array.size // SCREENED_CELLS)], float)
    for column, code, _ in _found(pd.DataFrame(sample)):
        where = f" of column {column}" * (array.ndim > 1)
        raise InputError(
            f"{code}, a usual code for a gap, lies far from the other values{where} in {what}.",
            "Drop those rows, or give the data as a table, which may have gaps. If it is a real value, give "
            "{missing=none}.",
        )


def number_blocks(table: pd.DataFrame) -> Iterator[tuple[pd.Index, np.ndarray]]:
    """The names and values of the columns of numbers, some at a time."""
    is_numeric = np.array([dtype.kind in "iuf" for dtype in table.dtypes.tolist()], bool)
    numbers = table if is_numeric.all() else table.loc[:, is_numeric]
    width = max(1, SCREENED_CELLS // max(1, len(table)))
    for at in range(0, numbers.shape[1], width):
        block = numbers.iloc[:, at : at + width]
        yield block.columns, block.to_numpy(float, na_value=np.nan)


def _found(table: pd.DataFrame) -> Iterator[tuple[str, str, int]]:
    """Each code with its column and its number of cells."""
    suspects, n_bytes = [], 0
    for names, block in number_blocks(table):
        least, greatest = np.fmin.reduce(block, axis=0), np.fmax.reduce(block, axis=0)
        n_bytes += np.sum((least >= 0) & (greatest == 255))
        for at in np.flatnonzero((least <= -9) | (greatest >= 77)).tolist():
            if _is_usual(least[at]) or _is_usual(greatest[at]):
                suspects.append(names[at])
    confirmed, unsure = set(), []
    for name in suspects:
        column = table[name].to_numpy(float, na_value=np.nan)
        values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
        found = _code_positions(values, counts, is_money=bool(_MONEY.search(str(name))))
        for at in found:
            # A pixel at a picture's edge is nearly always dark, and now and then 99.
            if not (n_bytes >= _FEWEST_PIXELS and 0 < values[at] < 255):
                confirmed.add(values[at])
                yield name, spelled(values[at]), int(counts[at])
        if not found and len(values) > _FEWEST_OTHER_CELLS and not _MONEY.search(str(name)):
            apart = [(end, abs(values[end] - values[beside])) for end, beside in ((0, 1), (-1, -2))]
            unsure += [(name, values[end], counts[end]) for end, gap in apart if gap > np.ptp(values) / 5]
    # A file uses one code throughout, so beside wider values it need only repeat and stand apart.
    yield from (
        (name, spelled(code), int(count)) for name, code, count in unsure if code in confirmed and count > 2
    )


def _code_positions(values: np.ndarray, counts: np.ndarray, *, is_money: bool) -> list[int]:
    """Which of a column's distinct values, in rising order, are codes."""
    n = len(values)
    lows, highs = ([*map(_is_usual, values[::step][:MOST_CODES]), False].index(False) for step in (1, -1))
    # Codes at one end would hide those at the other, so both ends are taken off together.
    for low, high in sorted(product(range(lows + 1), range(highs + 1)), key=sum, reverse=True)[:-1]:
        rest, ends = slice(low, n - high), [*range(low), *range(n - high, n)]
        if low + high < n and all(
            _is_far(values[at], counts[at], values[rest], counts[rest], is_money) for at in ends
        ):
            return ends
    return []


def _is_far(code: float, count: int, rest: np.ndarray, counts: np.ndarray, is_money: bool) -> bool:
    distance, spread = (rest[0] - code if code < 0 else code - rest[-1]), rest[-1] - rest[0]
    if abs(code) >= _FILL_VALUE:
        return bool(distance > 0.999 * abs(code))
    some = rest[:: -(-len(rest) // 100)]
    # Prices end in 9 as codes do, and so do their refunds.
    are_prices = is_money or np.mean([spelled(value).endswith("9") for value in some]) > 0.5
    if are_prices and (-code in rest if code < 0 else distance < 1000 * spread):
        return False
    # Among amounts in the thousands, -99 is near, and yet no amount.
    if code < 0 <= rest[0] and (code <= -999 or (count > 2 and counts.sum() >= _FEWEST_OTHER_CELLS)):
        return True
    if len(rest) < 2 or (counts.sum() < _FEWEST_OTHER_CELLS and distance < 30 * spread):
        return False
    # Long tails mostly point upward, and one cell may be an honest outlier.
    return bool(distance > (1 if code < 0 else 3) * (1 if count > 1 else 5) * spread)


def _is_usual(value: float) -> bool:
    return bool(np.isfinite(value) and (abs(value) >= _FILL_VALUE or _USUAL.fullmatch(spelled(value))))
