"""Find the dates of a table's rows, and put the rows in their order."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.tables.columns import as_levels, is_date
from kernelpac.estimators.tables.measurements import surely_measurements


def with_index_as_column(data: Any) -> Any:
    """A frame whose index holds dates, with those as a column. Other data is returned as it is."""
    if isinstance(data, pd.DataFrame) and isinstance(data.index, pd.DatetimeIndex | pd.PeriodIndex):
        return (
            data
            if (data.index.name or "date") in data
            else data.rename_axis(data.index.name or "date").reset_index()
        )
    return data


def in_date_order(data: Dataset) -> tuple[Dataset, str | None]:
    """If a column of dates runs forward or backward, the rows oldest first, and that column's name.

    The result keeps the dates as they are written.
    """
    if data.layout is None:
        return data, None
    named = isinstance(data.items[0], str)
    for name, column in _date_columns(data, named):
        for times in _readings(column):
            backward = times.is_monotonic_decreasing
            # Dates that mostly repeat mark batches, and say little about the order within them.
            if (times.is_monotonic_increasing or backward) and 2 * times.nunique() > len(times):
                dated = replace(data, dates=_as_written(column))
                return dated.take(np.arange(len(data))[::-1]) if backward else dated, name
    return data, None


def _date_columns(data: Dataset, named: bool) -> list[tuple[str, pd.Series]]:
    # Looking at each of thousands of columns of measurements would be slow.
    doubtful = data.rows.loc[:, ~surely_measurements(list(data.rows), data.rows)]
    columns = [*doubtful.items(), *([("id", pd.Series(data.items))] if named else [])]
    return [(name, c) for name, c in columns if c.dtype.kind != "f" and c.notna().all() and is_date(name, c)]


def _readings(column: pd.Series) -> list[pd.Series]:
    """The ways to read the column. 01/02/2024 has two, and the wrong one does not stay in order for long."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.PeriodDtype):
        return [column]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        readings = [
            pd.to_datetime(column, dayfirst=first, errors="coerce", utc=True) for first in (False, True)
        ]
    return [times for times in readings if times.notna().all()]


def _as_written(column: pd.Series) -> np.ndarray:
    return column.astype(str).to_numpy(object) if column.dtype.kind == "M" else as_levels(column)
