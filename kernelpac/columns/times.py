"""Dates and durations, written in any way that pandas parses, as seconds."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from kernelpac.notices import muted

# pandas takes nearly anything for a time, such as 1.2.3, 10-20 or P1M. These say what it may be shown.
DURATION = re.compile(r"(-?\d+ days?,? \+?|-)?\d+:[0-5]\d:[0-5]\d(\.\d+)?")
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_DATED = re.compile(
    r"(?!\d*[.,]?\d*$)(?=.*\d)"
    r"(.*(?<!\d)(1[5-9]|2[01]|99)\d\d(?!\d)|\d\d?([-/.])\d\d?\3\d\d\b|\d{8}[T ]\d"
    rf"|.*(?<![a-z])({_MONTH})(?![a-z]))",
    re.IGNORECASE,
)
_FULL_YEAR = re.compile(r"\d{4}")
# A spreadsheet's short forms, whose one number is a year or a day. 1904 has a 29 February.
_SHORT_FORMS = (("", "%b-%y"), ("1904 ", "%Y %b-%d"), ("1904 ", "%Y %d-%b"), ("", "%y-%b"))
_SHORT = re.compile(rf"({_MONTH})[-/ ']+(\d\d?)|(\d\d?)[-/ ]({_MONTH})", re.IGNORECASE)
_LOOKED_AT, _FEWEST_TICKS = 200, 10


def holds_durations(column: pd.Series) -> bool:
    """Whether a column is of timedeltas, or of text like 1:02:03 that does not run on as a clock does."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.kind == "m"
    present = column.dropna()
    if not len(present) or not all(DURATION.fullmatch(str(cell).strip()) for cell in present):
        return False
    against, along = turns(duration_seconds(present))
    return along < max(_FEWEST_TICKS, 9 * against)


def duration_seconds(column: pd.Series) -> np.ndarray:
    """Each cell's duration, with NaN where it spells none."""
    if column.dtype.kind != "m":
        cells = (str(cell).strip() for cell in column)
        column = pd.Series([cell if DURATION.fullmatch(cell) else None for cell in cells], dtype=object)
    return pd.to_timedelta(column, errors="coerce").dt.total_seconds().to_numpy(np.float64, na_value=np.nan)


def spells_dates(column: pd.Series) -> bool:
    """Whether the first cells of a column of text are dates, but for a few such as "n/a"."""
    cells = [str(cell).strip() for cell in column.dropna().iloc[:_LOOKED_AT]]
    dated = [cell for cell in cells if _DATED.match(cell)]
    if not dated or len(dated) < 0.9 * len(cells):
        return False
    return bool(np.isfinite(date_seconds(pd.Series(dated))).sum() >= 0.9 * len(cells))


def date_seconds(column: pd.Series) -> np.ndarray:
    """Each cell's seconds since 1970, with NaN where it is no date."""
    if column.dtype.kind == "M":
        return _since_1970(pd.to_datetime(column, utc=True))
    codes, distinct = pd.factorize(column)
    cells = pd.Series([str(cell).strip() for cell in distinct], dtype=object)
    best, fewest_faults = np.full(len(cells), np.nan), (len(cells), 0)
    with muted(UserWarning):
        # Of two readings of 01/02/2024, the wrong one fails on some dates, or jumps about.
        for seconds in map(_since_1970, _readings(cells)):
            if (faults := (int(np.isnan(seconds).sum()), turns(seconds)[0])) < fewest_faults:
                best, fewest_faults = seconds, faults
            if faults == (0, 0):
                break
        # A file may change its spelling on the way.
        if (left := np.isnan(best) & np.array([bool(_DATED.match(cell)) for cell in cells], bool)).any():
            best[left] = _since_1970(_with_a_year(_parsed(cells[left], "mixed")))
    return np.asarray(np.append(best, np.nan)[codes])


def turns(values: np.ndarray) -> tuple[int, int]:
    """How many steps go against the main direction of the values, and how many along it."""
    steps = np.diff(values[~np.isnan(values)])
    fewer, more = sorted((int(np.sum(steps < 0)), int(np.sum(steps > 0))))
    return fewer, more


def _readings(cells: pd.Series) -> Iterator[pd.Series]:
    short = [_SHORT.fullmatch(cell) for cell in cells]
    if 2 * sum(map(bool, short)) > len(cells):
        tidy = pd.Series(["-".join(part[:3] for part in s.groups() if part) if s else "" for s in short])
        readings = (_parsed(year + tidy, form) for year, form in _SHORT_FORMS)
    else:
        year_first = len(cells) and _FULL_YEAR.match(cells[0])
        orders = (False,) if year_first else (False, True)
        readings = (_with_a_year(_parsed(cells, None, dayfirst)) for dayfirst in orders)
    for times in readings:
        yield times
        if times.dt.year.max() - times.dt.year.min() > 50 and not any(map(_FULL_YEAR.search, cells)):
            # Years of two digits jump by a century somewhere. The widest hole among them shows where to cut.
            years = np.unique(times.dt.year.dropna())
            for last in years[np.argsort(-np.diff(years))[:1]]:
                yield times.mask(times.dt.year > last, times - pd.DateOffset(years=100))


def _parsed(cells: pd.Series, form: str | None, dayfirst: bool = False) -> pd.Series:
    return pd.to_datetime(cells, format=form, dayfirst=dayfirst, errors="coerce", utc=True)


def _with_a_year(times: pd.Series) -> pd.Series:
    """pandas puts a date without a year in the year 1."""
    return times.where(times.dt.year > 1)


def _since_1970(times: pd.Series) -> np.ndarray:
    # Nanoseconds would not reach the year 9999.
    return np.array((times - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds(), np.float64)
