"""Find the dates of a table's rows, and put the rows in their order."""

import re
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.certificates.draws import Timeline
from kernelpac.columns.kinds import are_unix_times, as_levels, is_date, is_identifier
from kernelpac.columns.measurements import surely_measurements
from kernelpac.columns.times import date_seconds, duration_seconds, turns

_BIRTH = re.compile(r"birth|born|\bdob\b", re.IGNORECASE)
_SURELY_TIME = re.compile(r"(?i:(^|[\W_])(date|datetime|timestamp)($|[\W_]))|[a-z](Date|Timestamp)$")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CALENDAR = re.compile(
    r"year|yr|quarter|season|month|mnth|mo|week|wk|day|weekday|weekend|dayof(week|year)|weekofyear|do[wy]|hour|hr"
)
_MAYBE_TIME = re.compile(
    rf"{_CALENDAR.pattern}|t|time|period|epoch|frame|(time)?step|ts|elapsed|seconds?|minute|cycle|tick|"
    r"created|updated|at|when|dt"
)
_COUNTER = re.compile(r"id|index|row|unnamed|seq|sequence")
# From the coarsest. With the year, each further one places a row more finely.
_DATE_PARTS = ("year|yr", "month|mnth|mo", "week|wk", "day", "hour|hr")
# A year with its week or quarter, either way round.
_PERIOD = re.compile(r"(?i)(?:FY)?(\d{4})[-_ /]?[WQM](\d\d?)|[WQ](\d\d?)[-_ /](\d{4})")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?")
_NUMBERED = re.compile(r"(?i)(?:week|wk|day|month|period)[-_ ]?(\d+)")
FEWEST_DATES = 8
_MOST_TIMELINES, _MOST_PANEL_COLUMNS = 3, 30
_REMEDY = "If the rows are independent all the same, use {ordered=False}."


def timelines(table: pd.DataFrame | None) -> list[Timeline]:
    """The orders in time that a table's columns give, the surest first."""
    if table is None:
        return []
    table = _with_numbers(table)
    found, counters, sure = [], [], surely_measurements(list(table), table.iloc[:500])
    for at, name in enumerate(table):
        is_named = _is_called(name, _MAYBE_TIME)
        if _BIRTH.search(name) or (sure[at] and not is_named and not _SURELY_TIME.search(name)):
            continue
        if (column := table.iloc[:, at]).dtype.kind == "m":
            continue
        is_number = column.dtype.kind in "iuf"
        if holds_dates(name, column) or (is_number and _SURELY_TIME.search(name)):
            found.append(_line(name, column, is_certain=True))
        elif (is_number and is_named) or _written_as(column, _CLOCK):
            found.append(
                _line(name, column, is_certain=_counts_time(name, column) or _paces_a_panel(table, at))
            )
        elif is_number and _is_called(name, _COUNTER) and is_identifier(name, column):
            # A shuffled export keeps its old order in its row numbers.
            is_shuffled = not (column.is_monotonic_increasing or column.is_monotonic_decreasing)
            counters.append(_line(name, column, is_certain=False) if is_shuffled else None)
    if not any(line and line.is_certain and not is_calendar(line.column) for line in found):
        found.insert(0, _from_parts(table))
    lines = [line for line in found + counters if line is not None]
    return sorted(lines, key=lambda line: (not line.is_certain, line.steps.max() + 1 < FEWEST_DATES))[
        :_MOST_TIMELINES
    ]


def words_of(name: str) -> list[str]:
    """The words of a column's name, in lower case."""
    return [word.lower() for word in _WORD.findall(name)]


def is_calendar(name: str) -> bool:
    """Whether a column is called after a part of a date, as ``order_month`` is."""
    return _is_called(name, _CALENDAR)


def holds_dates(name: str, column: pd.Series) -> bool:
    """Whether a column surely holds dates, be they weeks, quarters or seconds since 1970."""
    if is_date(name, column) or _written_as(column, _PERIOD, _NUMBERED):
        return True
    if column.dtype.kind not in "iuf" or not _is_called(name, _MAYBE_TIME) or column.isna().all():
        return False
    return are_unix_times(column)


def _with_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """The table with times and row numbers as numbers, which a table of answers keeps as text."""
    table = table.copy(deep=False)
    for at, (name, dtype) in enumerate(table.dtypes.items()):
        if dtype.kind == "O" and (_is_called(name, _MAYBE_TIME) or _is_called(name, _COUNTER)):
            numbers = pd.to_numeric(table.iloc[:, at].astype(str), errors="coerce")
            if numbers.notna().mean() > 0.9 and not is_date(name, table.iloc[:, at]):
                table.isetitem(at, numbers)
    return table


def _is_called(name: str, word: re.Pattern[str]) -> bool:
    return any(map(word.fullmatch, words_of(name)))


def _written_as(column: pd.Series, *forms: re.Pattern[str]) -> bool:
    cells = column.dropna().iloc[:200] if column.dtype.kind == "O" else ()
    return bool(len(cells)) and any(all(form.fullmatch(str(cell)) for cell in cells) for form in forms)


def _line(name: str, column: pd.Series, *, is_certain: bool) -> Timeline | None:
    if (times := as_times(column)).notna().mean() <= 0.5:
        return None
    finding = f"Rows that are near in {name!r} resemble each other"
    return Timeline(
        pd.factorize(times, sort=True)[0], _as_written(column), finding, _REMEDY, name, is_certain
    )


def _counts_time(name: str, column: pd.Series) -> bool:
    """Whether a column numbers the weeks or days. A day up to 31 may be that of the month."""
    words = [word for word in words_of(name) if word not in ("no", "nr", "num", "number", "index", "id")]
    return words in (["week"], ["wk"]) or (words == ["day"] and column.nunique() > 31)


def _paces_a_panel(table: pd.DataFrame, at: int) -> bool:
    """Whether some column's values each come once a step, as shops do by week. No duration does that."""
    steps = pd.factorize(table.iloc[:, at])[0] + 1
    if not FEWEST_DATES <= steps.max() <= len(table) / 2:
        return False
    others = [other for other, dtype in enumerate(table.dtypes) if dtype.kind in "Oiu" and other != at]
    for other in others[:_MOST_PANEL_COLUMNS]:
        codes = pd.factorize(table.iloc[:, other].astype(str))[0]
        fills_grid = (codes.max() + 1) * steps.max() <= 3 * len(table)
        if fills_grid and len(np.unique(codes * (steps.max() + 1) + steps)) >= 0.98 * len(table):
            return True
    return False


def _from_parts(table: pd.DataFrame) -> Timeline | None:
    """The order of dates that are spread over columns, such as a year, a month and a day."""
    numbers = [name for name, dtype in table.dtypes.items() if dtype.kind in "iuf"]
    parts = [
        next((name for name in numbers if re.fullmatch(part, name, re.IGNORECASE)), None)
        for part in _DATE_PARTS
    ]
    names = [name for name in parts if name is not None]
    if parts[0] is None or len(names) < 2:
        return None
    steps = table.groupby(names).ngroup().fillna(-1).to_numpy(np.intp)
    if np.mean(steps >= 0) <= 0.5:
        return None
    dates = np.array([*map("-".join, zip(*(as_levels(table[name]) for name in names), strict=True))], object)
    finding = f"Rows that are near in {' and '.join(map(repr, names))} resemble each other"
    return Timeline(steps, dates, finding, _REMEDY)


def as_times(column: pd.Series) -> pd.Series:
    """A column of dates as numbers that keep their order, with NaN for a gap."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "O" and (numbers := pd.to_numeric(column, errors="coerce")).notna().mean() > 0.5:
        return numbers
    if column.dtype.kind in "iuf":
        return column.astype(float)
    if _written_as(column, _PERIOD):
        year, part, early_part, late_year = column.astype(str).str.extract(_PERIOD).astype(float).T.to_numpy()
        return pd.Series(np.fmax(100 * year + part, 100 * late_year + early_part))
    if _written_as(column, _NUMBERED):
        return column.astype(str).str.extract(_NUMBERED)[0].astype(float)
    if _written_as(column, _CLOCK):
        clock = column.astype(str)
        return pd.Series(duration_seconds(clock.where(clock.str.count(":") == 2, clock + ":00")))
    return pd.Series(date_seconds(column))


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
    """A column of dates that mostly runs one way: its name, its text, and the rows oldest first."""
    # Looking at each of thousands of columns of measurements would be slow.
    for name, column in table.loc[:, ~surely_measurements(list(table), table)].items():
        if not is_date(name, column) or np.isnan(times := as_times(column).to_numpy(np.float64)).any():
            continue
        against, along = turns(times)
        # Dates that mostly repeat mark batches, and say little about the order within them.
        if 9 * against <= along and 2 * len(np.unique(times)) > len(times):
            rows = np.arange(len(table))[:: -1 if np.sum(np.diff(times) < 0) > against else 1]
            return name, _as_written(column), rows[np.argsort(times[rows], kind="stable")]
    return None


def _as_written(column: pd.Series) -> np.ndarray:
    return column.astype(str).to_numpy(object) if column.dtype.kind == "M" else as_levels(column)
