"""Many columns of numbers at once, since pandas' work for each column would stall a wide table."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np
import pandas as pd

from kernelpac.columns.kinds import NumberColumn, as_numbers, may_be_date_or_identifier
from kernelpac.columns.quantities import in_unit

# Columns are taken so many cells at a time, which are 16 MB for each copy that a step makes.
_CELLS_AT_ONCE = 2**21
# A column's bulk lies between these quantiles, which a few wild cells cannot move.
_BULK_QUANTILES = (0.02, 0.98)
# Values are clipped this many widths of the bulk outside it: past ordinary tails, and short of most codes.
_REACH_IN_BULKS = 10
# Values that differ by less than this share of their size are equal but for the rounding of a long sum.
_ROUNDING = 1e-13
# The same for values that are held in single precision.
_SINGLE_ROUNDING = 5e-7
# Amounts are skewed if their bulk reaches so many times as far above its median as below; exponentials, 5.
_MIN_SKEW = 6
# Amounts have at most so many negative values for each positive one. Changes and returns have more.
_MAX_NEGATIVE_SHARE = 0.25
# Fewer distinct sizes are counts or grades, and show no tail.
_MIN_AMOUNTS = 30
# The logarithm gives way to a straight line below this quantile of the sizes, so that 0 has a place.
_KNEE_QUANTILE = 0.05


def number_matrix(names: Sequence[str], table: pd.DataFrame) -> np.ndarray:
    """`as_numbers` of each column of ``table``, as the rows of one array."""
    plain = _is_plain(table)
    values = np.zeros(table.shape[::-1])
    values[plain] = table.iloc[:, plain].to_numpy(dtype=np.float64).T
    for at in np.flatnonzero(~plain | np.isinf(values).any(axis=1)).tolist():
        values[at] = as_numbers(names[at], table.iloc[:, at])
    return values


def surely_measurements(names: Sequence[str], table: pd.DataFrame) -> np.ndarray:
    """Which columns hold finite numbers and cannot be dates or identifiers. The others need a closer look."""
    sure = np.zeros(len(names), bool)
    for chunk in _chunks(np.flatnonzero(_is_plain(table)), len(table)):
        values = table.iloc[:, chunk].to_numpy(dtype=np.float64).T
        usable = np.isfinite(values).any(axis=1) & ~np.isinf(values).any(axis=1)
        chunk = chunk[usable]
        values = values[usable]
        sure[chunk] = ~may_be_date_or_identifier([names[at] for at in chunk], values)
    return sure


def varying_number_columns(
    names: Sequence[str], table: pd.DataFrame, positions: Sequence[int]
) -> Iterator[tuple[NumberColumn, int]]:
    """Learn the columns at ``positions`` that are not constant, and count their gaps. None may be empty."""
    for chunk in _chunks(np.array(positions, dtype=int), len(table)):
        values = number_matrix([names[at] for at in chunk], table.iloc[:, chunk])
        rounding = _rounding(values, table.dtypes.iloc[chunk].tolist())
        gaps = np.isnan(values).sum(axis=1)
        varies = (gaps > 0) | (np.ptp(values, axis=1) > rounding)
        chunk = chunk[varies]
        gaps = gaps[varies]
        scales = _scales(values[varies], gaps, rounding[varies])
        for at, scale, n_gaps in zip(chunk.tolist(), scales, gaps.tolist(), strict=True):
            low, high, median, mean, spread = scale
            yield NumberColumn(names[at], at, low, high, median, mean, spread, n_gaps > 0), n_gaps


def number_column(name: str, position: int, values: np.ndarray) -> NumberColumn:
    """Learn the scale of one column of ``values``, which has NaN for a gap and is not empty."""
    gaps = np.isnan(values).sum(keepdims=True)
    low, high, median, mean, spread = _scales(values[None], gaps, np.zeros(1))[0]
    return NumberColumn(name, position, low, high, median, mean, spread, bool(gaps[0]))


def knee_of(values: np.ndarray) -> float:
    """For skewed amounts a small size, as a power of two so that it is no row's own. Otherwise 0."""
    sizes = values[values > 0]
    if len(np.unique(sizes)) < _MIN_AMOUNTS or (values < 0).sum() > _MAX_NEGATIVE_SHARE * len(sizes):
        return 0.0
    knee, median, low, high = np.quantile(sizes, [_KNEE_QUANTILE, 0.5, *_BULK_QUANTILES], method="lower")
    if high - median <= _MIN_SKEW * (median - low):
        return 0.0
    return float(2 ** np.floor(np.log2(knee)))


def numbers_of(columns: Sequence[NumberColumn], table: pd.DataFrame) -> np.ndarray:
    """These columns of ``table`` in their own units, with NaN for a gap."""
    cells = table.iloc[:, [column.position for column in columns]]
    for at, column in enumerate(columns):
        if column.unit:
            cells = cells.copy(deep=False)
            cells.isetitem(at, in_unit(column.name, cells.iloc[:, at], column.unit, column.decimal))
    return number_matrix([column.name for column in columns], cells).T


def scaled_and_missing(columns: Sequence[NumberColumn], table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The encoded values of these columns of ``table``, and where they had gaps."""
    values = numbers_of(columns, table)
    low, high, median, mean, spread, knee = (
        np.fromiter(map(attrgetter(field), columns), np.float64)
        for field in ("low", "high", "median", "mean", "spread", "knee")
    )
    is_skewed = knee > 0
    values[:, is_skewed] = np.arcsinh(values[:, is_skewed] / knee[is_skewed])
    missing = np.isnan(values)
    clipped = np.clip(np.where(missing, median, values), low, high)
    return (clipped - mean) / spread, missing


def _rounding(values: np.ndarray, dtypes: list[object]) -> np.ndarray:
    """How far apart each row of ``values`` may be and yet be constant. Whole numbers are exact."""
    is_single = [str(dtype).lower() == "float32" for dtype in dtypes]
    present = np.where(np.isnan(values), 0, values)
    # The size of the fractions alone, which a code such as 1e20 does not raise.
    size = np.where(present == np.round(present), 0, np.abs(present)).max(axis=1)
    return np.asarray(np.where(is_single, _SINGLE_ROUNDING, _ROUNDING) * size)


def _scales(values: np.ndarray, gaps: np.ndarray, rounding: np.ndarray) -> list[list[float]]:
    """The low, high, median, mean and spread of each row of ``values``."""
    # Sorting puts the gaps last.
    ordered = np.sort(values, axis=1)
    columns = np.arange(len(values))
    last_present = values.shape[1] - gaps - 1
    bulk_low, bulk_high = (
        ordered[columns, np.round(last_present * share).astype(int)] for share in _BULK_QUANTILES
    )
    # One code such as 999999 must not squeeze all the real values into a point.
    reach = np.where(bulk_high - bulk_low > rounding, _REACH_IN_BULKS * (bulk_high - bulk_low), np.inf)
    low = bulk_low - reach
    high = bulk_high + reach
    median = (ordered[columns, last_present // 2] + ordered[columns, (last_present + 1) // 2]) / 2
    filled = np.clip(np.where(np.isnan(values), median[:, None], values), low[:, None], high[:, None])
    spread = np.where(np.ptp(filled, axis=1) > rounding, filled.std(axis=1), 1.0)
    return list(np.column_stack([low, high, median, filled.mean(axis=1), spread]).tolist())


def _is_plain(table: pd.DataFrame) -> np.ndarray:
    """Which columns are NumPy numbers or booleans, and so convert all at once."""
    return np.array([isinstance(d, np.dtype) and d.kind in "biuf" for d in table.dtypes.tolist()], dtype=bool)


def _chunks(positions: np.ndarray, n_rows: int) -> Iterator[np.ndarray]:
    size = max(1, _CELLS_AT_ONCE // max(1, n_rows))
    return (positions[start : start + size] for start in range(0, len(positions), size))
