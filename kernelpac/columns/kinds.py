"""What one column of a table is, and how it becomes numbers."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernelpac.columns.times import duration_seconds, holds_durations, spells_dates

# A category gets an indicator for at most this many levels, so that one column cannot swamp a table.
MOST_LEVELS = 100
# Among fewer rows, any column may be all distinct by chance.
FEWEST_FOR_IDENTIFIER = 10
# An identifier is distinct in this share of its rows, which allows for a few repeated records.
_MIN_DISTINCT_SHARE = 0.9
# A counter starts near 1. Fitting may see only a sample of the rows, so it can start later and skip numbers.
_MAX_COUNTER_START = 100
_MAX_MEAN_COUNTER_STEP = 30
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key)$|^(id[\W_]|index$|row$|unnamed))|[a-z]I[dD]$")

_DATE_NAME = re.compile(r"date|datum|datetime|timestamp|yyyy.*", re.IGNORECASE)
# Such as 202401 or 20240131.
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?")
# Fewer distinct numbers may have that form by chance.
_MIN_PACKED_DATES = 5
# So many settle it, and matching all would be slow in a long column.
_MAX_PACKED_DATES = 200
# Under such a name, numbers of the right size are a spreadsheet's days since 1900, or seconds since 1970.
_DATE_WORD = re.compile(
    r"(?i:(^|[\W_])(?<!to[\W_])(date|datum|datetime|timestamp)($|[\W_])|^(day|week|month|quarter|period)$)"
    r"|[a-z](?<!To)(Date|Timestamp)$"
)
# The years 1927 to 2064.
_SERIAL_DAYS = (1e4, 6e4)
# The years 1995 to 2039.
_UNIX_TIMES = (8e8, 2.2e9)

# So many cells nearly always show that a column holds text.
_FIRST_CELLS = 20

_TRUTH_AS_NUMBER = {"true": "1", "false": "0"}
_WHOLE_WITH_DECIMALS = re.compile(r"(-?\d+)\.0+")


@dataclass(frozen=True, eq=False)
class NumberColumn:
    """Clipped far outside its bulk, imputed by its median and standardised.

    Cells with a ``unit`` are converted to it first. With a ``knee``, x then becomes arcsinh(x / knee),
    which is a logarithm but for values near 0, and the other fields are on that scale.
    """

    name: str
    position: int
    low: float
    high: float
    median: float
    mean: float
    spread: float
    flags_missing: bool
    knee: float = 0.0
    unit: str = ""
    decimal: str = "."

    @property
    def suffixes(self) -> list[str]:
        return ["", " missing"] if self.flags_missing else [""]

    def decode(self, scaled: np.ndarray) -> np.ndarray:
        """Encoded values in the column's own units."""
        values = self.mean + self.spread * scaled
        return self.knee * np.sinh(values) if self.knee else values


@dataclass(frozen=True, eq=False)
class CategoryColumn:
    """One indicator for each common level. A missing value is a level; an unseen one is all zeros."""

    name: str
    position: int
    levels: tuple[str, ...]

    @classmethod
    def of(cls, name: str, position: int, column: pd.Series) -> "CategoryColumn":
        """Learn the commonest levels. One that a single row has may name it, and teaches nothing."""
        codes, levels = pd.factorize(as_levels(column), sort=True)
        counts = np.bincount(codes)
        if len(column) >= FEWEST_FOR_IDENTIFIER:
            shared = (counts > 1) | (levels == "")
            levels = levels[shared]
            counts = counts[shared]
        commonest = levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]
        return cls(name, position, tuple(sorted(commonest)) or ("",))

    @property
    def suffixes(self) -> list[str]:
        return [f"={level}" if level else " missing" for level in self.levels]

    def codes(self, column: pd.Series) -> np.ndarray:
        """Each cell's place among the levels, or −1."""
        codes, levels = _factorized(column, self.levels)
        places = {level: place for place, level in enumerate(self.levels)}
        return np.asarray(np.array([places.get(level, -1) for level in levels])[codes])

    def encode(self, column: pd.Series) -> np.ndarray:
        return np.asarray(self.codes(column)[:, None] == np.arange(len(self.levels)), dtype=np.float64)

    def examples(self) -> tuple[list[str], np.ndarray]:
        """The levels, and the encoding of each."""
        return list(self.levels), np.eye(len(self.levels))


def kind_of(name: str, column: pd.Series, declared: bool = False, named: bool = True) -> str:
    """Either "number" or "category", or why the column is set aside. Numbers may yet prove constant.

    ``declared`` says that the user made it a category. Unless it is ``named``, numbers are no identifier.
    """
    is_numeric = not declared and holds_numbers(column)
    # Reading the numbers also refuses infinity.
    if pd.isna(as_numbers(name, column) if is_numeric else column).all():
        return "empty"
    if not declared and is_date(name, column):
        return "date"
    if not declared and (named or not is_numeric) and is_identifier(name, column):
        return "identifier"
    if is_numeric:
        return "number"
    return "constant" if len(pd.unique(as_levels(column))) == 1 else "category"


def holds_numbers(column: pd.Series) -> bool:
    """Whether every value present is a number or a duration, and the column is not declared categorical."""
    if holds_durations(column):
        return True
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "M":
        return False
    if column.dtype.kind in "biuf":
        return True
    present = column.dropna()
    # Text mostly shows in its first cells, and failing to read it as numbers is slow.
    return not any(
        any(map(_level, cells[pd.to_numeric(cells, errors="coerce").isna()]))
        for cells in (present.iloc[:_FIRST_CELLS], present)
    )


def as_numbers(name: str, column: pd.Series) -> np.ndarray:
    """The column as floats, with NaN where a value is missing. Durations are in seconds."""
    if column.dtype.kind == "m":
        return duration_seconds(column)
    values = pd.to_numeric(column, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    is_text = np.isnan(values) & column.notna().to_numpy()
    if is_text.any():
        values[is_text] = duration_seconds(column[is_text])
        is_text &= np.isnan(values) & (as_levels(column) != "")
    if is_text.any():
        raise ValueError(f"Column {name!r} holds numbers, but {column[is_text].iloc[0]!r} is not one.")
    if np.isinf(values).any():
        raise ValueError(f"Column {name!r} contains infinity; leave such cells empty to have them imputed.")
    return np.asarray(values)


def as_levels(column: pd.Series, known: Collection[str] = ()) -> np.ndarray:
    """The column as text, "" where missing. 2 and 2.0 are one level, since a gap turns integers to floats.

    A value that a model has ``known`` in another spelling, such as 1 for True, takes that spelling.
    """
    codes, levels = _factorized(column, known)
    return np.asarray(np.array(levels, dtype=object)[codes])


def _factorized(column: pd.Series, known: Collection[str]) -> tuple[np.ndarray, list[str]]:
    """Each cell's place in a list of levels, which may repeat. A gap's is −1, the last."""
    codes, values = pd.factorize(column)
    levels = [*map(_level, values), ""]
    return codes, _spelled_as_known(levels, set(known)) if known else levels


def is_date(name: str, column: pd.Series) -> bool:
    """Whether the column holds dates, as such, as text or as numbers like 20240131 and 45322."""
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if column.dtype.kind in "bm" or column.isna().all():
        return False
    if column.dtype.kind not in "iuf":
        return spells_dates(column)
    values = [_level(value) for value in column.dropna().unique()[:_MAX_PACKED_DATES]]
    packed = len(values) >= _MIN_PACKED_DATES and all(map(_PACKED_DATE.fullmatch, values))
    if packed or _DATE_NAME.fullmatch(name):
        return True
    return bool(_DATE_WORD.search(name)) and (_within(column, *_SERIAL_DAYS) or are_unix_times(column))


def are_unix_times(column: pd.Series) -> bool:
    """Whether numbers have the size of recent times, in seconds since 1970 or in their fractions."""
    return any(_within(column, _UNIX_TIMES[0] * unit, _UNIX_TIMES[1] * unit) for unit in (1, 1e3, 1e6, 1e9))


def is_identifier(name: str, column: pd.Series, fewest: int = FEWEST_FOR_IDENTIFIER) -> bool:
    """Whether the column names rows: distinct text, or distinct whole numbers called an id or counting up."""
    present = column.dropna()
    if len(present) < fewest or present.nunique() < _MIN_DISTINCT_SHARE * len(present):
        return False
    if not holds_numbers(column):
        return True
    values = as_numbers(name, present)
    if (values != np.round(values)).any():
        return False

    rises = (np.diff(values) > 0).all()
    is_small = values[0] <= _MAX_COUNTER_START and values[-1] <= _MAX_MEAN_COUNTER_STEP * len(values)
    is_counter = rises and is_small
    return bool(is_named_like_identifier(name) or is_counter)


def is_named_like_identifier(name: str) -> bool:
    """Whether the name is such as ``id``, ``order_key`` or ``customerID``."""
    return bool(_IDENTIFIER_NAME.search(name))


def may_be_date_or_identifier(names: Sequence[str], values: np.ndarray) -> np.ndarray:
    """A quick screen of columns of numbers, the rows of ``values``, for `is_date` and `is_identifier`."""
    missing = np.isnan(values)
    first = values[np.arange(len(values)), missing.argmin(axis=1)]
    packed = (first == np.round(first)) & (first >= 1900_01) & (first <= 2099_12_31)
    has_date_name = [bool(_DATE_NAME.fullmatch(name) or _DATE_WORD.search(name)) for name in names]
    suspect = packed | np.array(has_date_name, bool)
    rises = np.asarray(~(values[:, 1:] <= values[:, :-1]).any(axis=1))
    is_whole = (missing | (values == np.round(values))).all(axis=1)
    for at in np.flatnonzero(is_whole).tolist():
        suspect[at] |= rises[at] or bool(_IDENTIFIER_NAME.search(names[at]))
    return np.asarray(suspect)


def _within(column: pd.Series, low: float, high: float) -> bool:
    return low < float(column.min()) and float(column.max()) < high


def _spelled_as_known(levels: list[str], known: set[str]) -> list[str]:
    spellings: dict[str, list[str]] = {}
    for level in known:
        spellings.setdefault(_value_of(level), []).append(level)
    # Where training had a value in two spellings, nothing says which of them a third one means.
    only_spelling = {value: forms[0] for value, forms in spellings.items() if len(forms) == 1}
    return [level if level in known else only_spelling.get(_value_of(level), level) for level in levels]


def _value_of(level: str) -> str:
    """What True, "TRUE", 1 and "1.0" share."""
    whole = _WHOLE_WITH_DECIMALS.fullmatch(level)
    return whole[1] if whole else _TRUTH_AS_NUMBER.get(level.lower(), level)


def _level(value: object) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()
