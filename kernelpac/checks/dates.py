"""Find the dates of a table's rows, and put the rows in their order."""

from typing import Any

import numpy as np
import pandas as pd

from kernelpac.columns.kinds import as_levels, is_date
from kernelpac.columns.measurements import surely_measurements
from kernelpac.notices import muted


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
