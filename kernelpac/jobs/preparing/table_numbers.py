"""The numbers of a table as they stand, for a spectrum: nothing is scaled or imputed."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kernelpac.aliases import JsonDict
from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.checks.sample import Sample
from kernelpac.checks.unnamed_groups import unnamed_groups
from kernelpac.columns.kinds import FEWEST_FOR_IDENTIFIER, is_date, is_identifier
from kernelpac.columns.measurements import surely_measurements
from kernelpac.datasets.dataset import Dataset
from kernelpac.io.table.names import in_words
from kernelpac.jobs.preparing.standardizing import shared_pilot
from kernelpac.jobs.preparing.table_remarks import note_equal_rows, note_set_aside
from kernelpac.notices import InputError, ReadingWarning, warn

_JUDGED_ON_ALL_ROWS = (
    "A column of numbers with gaps was set aside as dates or identifiers by a look at all rows. Another "
    "sample from this source would get the same answer; to be sure, leave that column out beforehand."
)
# The smallest pilot that leaves rows to count.
_FEWEST_PILOT_ROWS = 7


def table_numbers(data: Dataset, seed: int) -> tuple[Dataset, JsonDict]:
    """The columns of measurements, with their gaps. Also what was left out, as facts for result.json."""
    table = data.rows
    reasons = _unusable_columns(data)
    _check_some_left(data, reasons)
    if any(_has_numbers_and_gaps(table[name]) for name in reasons):
        data = data.noting(Evidence(assumption=_JUDGED_ON_ALL_ROWS))
    numbers = table.drop(columns=list(reasons)).astype(np.float64)
    data = replace(data, rows=numbers)

    # Limits come from the complete rows, so the pilot is among them. Fewer than two give no limits.
    gaps = numbers.isna().to_numpy()
    complete = np.flatnonzero(~gaps.any(axis=1))
    judged = data.take(complete) if 2 <= len(complete) < len(data) else data
    reasons |= _judged_on_pilot(judged, numbers.columns[~gaps.any(axis=0)], seed)
    reasons = {name: reasons[name] for name in table if name in reasons}
    _check_some_left(replace(data, rows=table), reasons)
    data = replace(
        data,
        rows=numbers.drop(columns=list(reasons), errors="ignore"),
        other_columns=pd.concat([table[list(reasons)].reset_index(drop=True), data.other_columns], axis=1),
    )
    note_set_aside(reasons)
    n_equal_rows = note_equal_rows(data.rows.iloc[complete], data) if len(complete) else 0
    return data, {"columns": list(data.rows), "set_aside": reasons, "n_equal_rows": n_equal_rows}


def complete_rows(data: Dataset) -> Dataset:
    """A table of numbers without the rows that have gaps, for a kernel.

    Filling gaps would make the rows that share one look alike, and the kernel would find that as a pattern.
    """
    gaps = data.rows.isna()
    is_incomplete = gaps.any(axis=1).to_numpy()
    if not is_incomplete.any():
        return data
    gap_counts = gaps.sum().sort_values(ascending=False, kind="stable")
    gaps_in_words = in_words([f"{name!r} ({count:,})" for name, count in gap_counts.items() if count])
    remedy = "A kernel compares whole rows; {kernel=linear} uses every cell."
    if np.sum(~is_incomplete) < 2:
        raise InputError(
            f"{data.source} has fewer than two complete rows, with gaps in {gaps_in_words}.", remedy
        )
    count = f"{is_incomplete.sum():,} of {len(data):,}"
    warn(ReadingWarning(f"Incomplete rows are dropped: {count}, for gaps in {gaps_in_words}.", remedy))
    scope = f"These are eigenvalues of the complete rows: {count} were dropped for gaps."
    return data.without(is_incomplete, "a missing value").noting(Evidence(scope=scope))


def _unusable_columns(data: Dataset) -> dict[str, str]:
    """The columns that are set aside before the pilot is drawn, each with its reason."""
    reasons = {}
    for name, column in _doubtful(data.rows).items():
        if column.dtype.kind == "f" and np.isinf(column).any():
            row = np.isinf(column).idxmax()
            raise ValueError(f"Column {name!r} of {data.source} is infinite in row {row}. Correct the cell.")
        reason = _unusable(name, column)
        if reason is not None:
            reasons[name] = reason
    return reasons | dict.fromkeys(_group_column(data), "groups")


def _judged_on_pilot(complete: Dataset, names: pd.Index, seed: int) -> dict[str, str]:
    """Those of the named columns that the pilot shows to be dates or identifiers."""
    pilot = complete.rows.iloc[shared_pilot(DrawPlan.of(complete.groups, len(complete)), seed)]
    fewest = _FEWEST_PILOT_ROWS if len(pilot) < len(complete) else FEWEST_FOR_IDENTIFIER
    reasons = {}
    for name, column in _doubtful(pilot[names]).items():
        reason = _date_or_identifier(name, column, fewest)
        if reason is not None:
            reasons[name] = reason
    return reasons


def _group_column(data: Dataset) -> list[str]:
    """The column that names groups, if one does. Numbers or not, it is no measurement."""
    if data.groups is not None or data.assume_independent or data.rows.shape[1] < 2:
        return []
    evidence = unnamed_groups(Sample.of(Rows(data.rows), DrawPlan(n_rows=len(data)), X=data.rows))
    return [evidence.subject] if evidence is not None and evidence.subject else []


def _doubtful(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that may be something else than measurements."""
    return table.loc[:, ~surely_measurements(list(table), table)]


def _check_some_left(data: Dataset, reasons: dict[str, str]) -> None:
    if len(reasons) == data.rows.shape[1]:
        columns = in_words([f"{name!r} ({reason})" for name, reason in reasons.items()])
        raise ValueError(
            f"{data.source} has no column of measurements, only {columns}. Give a table of numbers."
        )


def _unusable(name: str, column: pd.Series) -> str | None:
    """Why a column is set aside before the pilot is drawn. The pilot judges the others without gaps."""
    if column.isna().all():
        return "empty"
    if column.dtype.kind not in "biuf":
        return _date_or_identifier(name, column) or "text"
    if _has_numbers_and_gaps(column):
        # Its gaps decide which rows are complete, and so which can be in the pilot.
        return _date_or_identifier(name, column)
    # A counter shows only in the whole column, and independent draws all but never rise throughout.
    rises = len(column) >= FEWEST_FOR_IDENTIFIER and column.is_monotonic_increasing and column.is_unique
    return _date_or_identifier(name, column) if rises else None


def _has_numbers_and_gaps(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf" and 0 < column.isna().sum() < len(column)


def _date_or_identifier(name: str, column: pd.Series, fewest: int = FEWEST_FOR_IDENTIFIER) -> str | None:
    if is_date(name, column):
        return "date"
    return "identifier" if is_identifier(name, column, fewest) else None
