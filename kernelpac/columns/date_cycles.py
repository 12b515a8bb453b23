"""A date's place in the week, the day and the year. Its position in time is never a feature."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from kernelpac.columns.kinds import as_levels
from kernelpac.columns.outcomes import SIGNIFICANCE, unexplained
from kernelpac.notices import muted

# Each cycle's length in days, and the names of its evenly spaced knots.
_CYCLES = {
    "weekday": (7, ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")),
    "hour": (1, tuple(f"{hour:02}:00" for hour in range(0, 24, 2))),
    "season": (365, ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")),
}
# A place in a cycle that has not come round about twice is a position in time.
_MIN_TURNS = 1.9
# A cubic follows a slow drift, and cannot follow two turns of a cycle.
_TREND_DEGREE = 3
_TIME_ZONE = re.compile(r"(:\d\d(?:\.\d+)?)\s*(?:Z|UTC|[-+]\d\d(?::?\d\d)?)$")
# Such as 31/01/2024 or 01.02.24.
_DAY_FIRST = re.compile(r"(1[3-9]|2\d|3[01])[-/]\d\d?[-/]|\d\d?\.\d\d?\.")
# For dates that are numbers: the range that tells their form, their origin, and the seconds in their unit.
_NUMBERED_DATES = (
    (1e4, 6e4, "1899-12-30", 86_400),
    *((8e8 * scale, 2.2e9 * scale, "1970-01-01", 1 / scale) for scale in (1, 1e3, 1e6, 1e9)),
)


@dataclass(frozen=True, eq=False)
class DateColumn:
    """For each cycle, a weight of 1 that the two knots around the date share. A gap is spread over all."""

    name: str
    position: int
    cycles: tuple[str, ...]
    day_first: bool

    @property
    def suffixes(self) -> list[str]:
        return [f" {cycle}={knot}" for cycle in self.cycles for knot in _CYCLES[cycle][1]]

    def encode(self, column: pd.Series) -> np.ndarray:
        times = _local_times(column, self.day_first)
        return np.hstack([_on_knots(times, cycle) for cycle in self.cycles])

    def examples(self) -> tuple[list[str], np.ndarray]:
        """Each knot, and its encoding with the other cycles unknown."""
        knots = [knot for cycle in self.cycles for knot in _CYCLES[cycle][1]]
        sizes = np.array([len(_CYCLES[cycle][1]) for cycle in self.cycles])
        cycle_of = np.repeat(np.arange(len(sizes)), sizes)
        return knots, np.where(cycle_of[:, None] == cycle_of, np.eye(len(knots)), 1 / sizes[cycle_of])


def learn_date_column(
    name: str, position: int, column: pd.Series, residuals: np.ndarray
) -> DateColumn | None:
    """The cycles that bear on the ``residuals``, which other columns leave of the targets; or None."""
    day_first = column.dtype.kind == "O" and any(map(_DAY_FIRST.match, pd.unique(as_levels(column))))
    # Rows of one time share its accidents, so they are one observation. Gaps drop out.
    by_time = pd.DataFrame(residuals).groupby(_local_times(column, day_first).to_numpy()).mean()
    if len(by_time) < 2:
        return None
    times = by_time.index.to_series()
    days = ((times - times.min()) / pd.Timedelta(days=1)).to_numpy()
    # A trend must not pass for a season, nor hide a weekday.
    design = np.polynomial.legendre.legvander(2 * days / days.max() - 1, _TREND_DEGREE)
    cycles = []
    for cycle, (length, knots) in _CYCLES.items():
        if days.max() < _MIN_TURNS * length or len(days) < _MIN_TURNS * len(knots):
            continue
        wider = np.hstack([design, _on_knots(times, cycle)])
        if _p_value(by_time.to_numpy(), design, wider) < SIGNIFICANCE:
            cycles.append(cycle)
            design = wider
    return DateColumn(name, position, tuple(cycles), day_first) if cycles else None


def _p_value(targets: np.ndarray, design: np.ndarray, wider: np.ndarray) -> float:
    """The F-test of the ``wider`` design, for the output where it gains most."""
    rank = np.linalg.matrix_rank(wider)
    n_fitted = rank - np.linalg.matrix_rank(design)
    n_free = len(targets) - rank
    if not n_fitted or not n_free:
        return 1.0
    before = unexplained(targets, design)
    after = unexplained(targets, wider)
    noise = np.maximum(after.var(axis=0), np.finfo(np.float64).eps)
    ratio = np.maximum(before.var(axis=0) - noise, 0) / n_fitted / (noise / n_free)
    return float(fdtrc(n_fitted, n_free, ratio.max()) * len(ratio))


def _on_knots(times: pd.Series, cycle: str) -> np.ndarray:
    n_knots = len(_CYCLES[cycle][1])
    if cycle == "weekday":
        place = times.dt.day_of_week
    elif cycle == "hour":
        place = (times.dt.hour + times.dt.minute / 60) * n_knots / 24
    else:
        # A month's knot is at its middle.
        place = times.dt.month - 1.5 + times.dt.day / times.dt.days_in_month
    ahead = (place.to_numpy(np.float64, na_value=np.nan)[:, None] - np.arange(n_knots)) % n_knots
    distance = np.minimum(ahead, n_knots - ahead)
    return np.where(np.isnan(distance), 1 / n_knots, np.maximum(1 - distance, 0))


def _local_times(column: pd.Series, day_first: bool) -> pd.Series:
    """The time on the local clock, or NaT. No cell's reading depends on another's."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind == "M":
        return column.dt.tz_localize(None)
    codes, distinct = pd.factorize(as_levels(column))
    cells = pd.Series([_TIME_ZONE.sub(r"\1", cell) for cell in distinct], dtype=object)
    # A month such as 202401 stands for its first day.
    cells = cells.str.replace(r"^(\d{6})$", r"\g<1>01", regex=True)
    numbers = pd.to_numeric(cells, errors="coerce").astype(np.float64)
    # A year alone has no weekday, and pandas would read "now" and "10:30" by today's date.
    is_dated = cells.str.contains(r"^\d{8}$|^\d{8}[T ]|\d{4}.*\D|\D.*\d{4}|\d[-/.]\w+[-/.]\d")
    is_dated &= numbers.isna() | cells.str.fullmatch(r"\d{8}")
    times = _parsed(cells.where(is_dated), "ISO8601", day_first=False)
    is_unread = is_dated & times.isna()
    starts_with_year = cells.str.match(r"\d{4}")
    times = times.fillna(_parsed(cells.where(is_unread & starts_with_year), "mixed", day_first=False))
    times = times.fillna(_parsed(cells.where(is_unread & ~starts_with_year), "mixed", day_first=day_first))
    for low, high, origin, unit in _NUMBERED_DATES:
        seconds = (numbers.where(numbers.between(low, high)) * unit).round()
        if seconds.notna().any():
            times = times.fillna((pd.Timestamp(origin) + pd.to_timedelta(seconds, unit="s")).dt.as_unit("s"))
    return times.iloc[codes].reset_index(drop=True)


def _parsed(cells: pd.Series, form: str, *, day_first: bool) -> pd.Series:
    with muted(UserWarning):
        times = pd.to_datetime(cells, format=form, dayfirst=day_first, errors="coerce", utc=True)
    return times.dt.tz_localize(None).dt.as_unit("s")
