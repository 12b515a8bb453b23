"""Find the dates of a table's rows, and put the rows in their order."""

import re
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.certificates.draws import Timeline
from kernelpac.columns.kinds import as_levels, is_date
from kernelpac.columns.measurements import surely_measurements
from kernelpac.notices import muted

_BIRTH = re.compile(r"birth|born|\bdob\b", re.IGNORECASE)
_SURELY_TIME = re.compile(r"(?i:(^|[\W_])(date|datetime|timestamp)($|[\W_]))|[a-z](Date|Timestamp)$")
_MAYBE_TIME = re.compile(
    r"t|time|day|week|month|year|hour|period|epoch|frame|(time_?)?step|ts", re.IGNORECASE
)
_MOST_TIMELINES = 3


def timelines(table: pd.DataFrame | None) -> list[Timeline]:
    """The orders in time that a table's columns give, the surest first."""
    found = []
    sure: Any = [] if table is None else surely_measurements(list(table), table.iloc[:500])
    for at, name in enumerate(() if table is None else table):
        assert table is not None
        if _BIRTH.search(name) or (
            sure[at] and not _SURELY_TIME.search(name) and not _MAYBE_TIME.fullmatch(name)
        ):
            continue
        column = table.iloc[:, at]
        is_number = column.dtype.kind in "iuf"
        is_certain = is_date(name, column) or (is_number and bool(_SURELY_TIME.search(name)))
        if column.dtype.kind == "m" or not (is_certain or (is_number and _MAYBE_TIME.fullmatch(name))):
            continue
        if (times := as_times(column)).notna().mean() > 0.5:
            finding = f"Rows that are near in {name!r} resemble each other"
            remedy = "If the rows are independent all the same, use {ordered=False}."
            steps = pd.factorize(times, sort=True)[0]
            found.append(Timeline(steps, _as_written(column), finding, remedy, name, is_certain))
    return sorted(found, key=lambda line: not line.is_certain)[:_MOST_TIMELINES]


def as_times(column: pd.Series) -> pd.Series:
    """A column of dates as numbers that keep their order, with NaN for a gap."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "O" and (numbers := pd.to_numeric(column, errors="coerce")).notna().mean() > 0.5:
        return numbers
    if column.dtype.kind in "iuf":
        return column.astype(float)
    codes, distinct = pd.factorize(column)
    values = pd.Series(np.asarray(distinct, object))
    with muted(UserWarning):
        readings = [
            pd.to_datetime(values, dayfirst=first, errors="coerce", utc=True) for first in (False, True)
        ]
        # Of two readings of 01/02/2024, the wrong one fails on some dates, or jumps about.
        best = min(readings, key=lambda times: (times.isna().sum(), (times.diff() < pd.Timedelta(0)).sum()))
        best = best.fillna(pd.to_datetime(values[best.isna()], format="mixed", errors="coerce", utc=True))
    seconds = (best - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    return pd.Series(np.append(seconds, np.nan)[codes])


def with_index_as_column(data: Any) -> Any:
    """A frame whose index holds dates, with those as a column. Other data is returned as it is."""
    if isinstance(data, pd.DataFrame) and isinstance(data.index, pd.DatetimeIndex | pd.PeriodIndex):
        return (
            data
            if (data.index.name or "date") in data
            else data.rename_axis(data.index.name or "date").reset_index()
        )
    return data


def dates_in_order(table: pd.DataFrame) -> tuple[str, np.ndarray, np.ndarray] | None:
    """A column of dates that runs forward or backward: its name, its text, and the rows oldest first."""
    # Looking at each of thousands of columns of measurements would be slow.
    for name, column in table.loc[:, ~surely_measurements(list(table), table)].items():
        dated = column.dtype.kind != "f" and column.notna().all() and is_date(name, column)
        for times in _readings(column) if dated else ():
            backward = times.is_monotonic_decreasing
            # Dates that mostly repeat mark batches, and say little about the order within them.
            if (times.is_monotonic_increasing or backward) and 2 * times.nunique() > len(times):
                return name, _as_written(column), np.arange(len(table))[:: -1 if backward else 1]
    return None


def _readings(column: pd.Series) -> list[pd.Series]:
    """The ways to read the column. 01/02/2024 has two, and the wrong one does not stay in order for long."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.PeriodDtype):
        return [column]
    with muted(UserWarning):
        readings = [
            pd.to_datetime(column, dayfirst=first, errors="coerce", utc=True) for first in (False, True)
        ]
    return [times for times in readings if times.notna().all()]


def _as_written(column: pd.Series) -> np.ndarray:
    return column.astype(str).to_numpy(object) if column.dtype.kind == "M" else as_levels(column)
