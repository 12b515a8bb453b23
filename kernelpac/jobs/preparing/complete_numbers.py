"""The numbers of a table as they stand, for a spectrum: nothing is scaled or imputed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.checks.sample import Sample
from kernelpac.checks.unnamed_groups import unnamed_groups
from kernelpac.columns.kinds import FEWEST_FOR_IDENTIFIER, is_date, is_identifier
from kernelpac.columns.measurements import surely_measurements
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.tables.opening import in_words
from kernelpac.jobs.preparing.standardizing import shared_pilot
from kernelpac.jobs.preparing.table_remarks import note_equal_rows, note_set_aside
from kernelpac.notices import InputError, ReadingWarning, warn

_JUDGED_ON_ALL_ROWS = (
    "A column of numbers with gaps was set aside as dates or identifiers by a look at all rows. Another "
    "sample from this source would get the same answer; to be sure, leave that column out beforehand."
)
# The smallest pilot that leaves rows to count.
_FEWEST_PILOT_ROWS = 7


def complete_numbers(data: Dataset, seed: int) -> tuple[Dataset, dict[str, Any]]:
    """The columns of numbers and the rows that have them all.

    Also returns what was left out, as facts for result.json.
    """
    table, source = data.rows, data.source
    doubtful = _doubtful(table)
    for name, column in doubtful.items():
        if column.dtype.kind == "f" and (infinite := np.isinf(column)).any():
            raise ValueError(
                f"Column {name!r} of {source} is infinite in row {infinite.idxmax()}. Correct the cell."
            )
    reasons = {name: why for name, column in doubtful.items() if (why := _unusable(name, column))}
    reasons |= dict.fromkeys(_group_column(data), "groups")
    _check_some_left(data, reasons)

    rows = table.drop(columns=list(reasons)).astype(np.float64)
    gaps = rows.isna()
    incomplete, by_column = (
        gaps.any(axis=1).to_numpy(),
        gaps.sum().sort_values(ascending=False, kind="stable"),
    )
    where = in_words([f"{name!r} ({count:,})" for name, count in by_column.items() if count])
    if np.sum(~incomplete) < 2:
        raise InputError(
            f"{source} has fewer than two complete rows, with gaps in {where}.",
            "Fill them in, or leave such columns out with {ignore}.",
        )
    guessed = any(_has_numbers_and_gaps(table[name]) for name in reasons)
    data = data.noting(Evidence(assumption=_JUDGED_ON_ALL_ROWS) if guessed else None)
    complete = replace(data, rows=rows).without(incomplete, "a missing value")
    pilot = complete.rows.iloc[shared_pilot(DrawPlan.of(complete.groups, len(complete)), seed)]
    fewest = _FEWEST_PILOT_ROWS if len(pilot) < len(complete) else FEWEST_FOR_IDENTIFIER
    for name, column in _doubtful(pilot[by_column.index[by_column == 0]]).items():
        if why := _date_or_identifier(name, column, fewest):
            reasons[name] = why
    reasons = {name: reasons[name] for name in table if name in reasons}
    _check_some_left(data, reasons)
    aside = table.loc[~incomplete, list(reasons)].reset_index(drop=True)
    data = replace(
        complete,
        rows=complete.rows.drop(columns=list(reasons), errors="ignore"),
        other_columns=pd.concat([aside, complete.other_columns], axis=1),
    )

    note_set_aside(reasons)
    if incomplete.any():
        count = f"{incomplete.sum():,} of {len(rows):,}"
        warn(ReadingWarning(f"Incomplete rows are dropped: {count}, for gaps in {where}."))
        data = data.noting(
            Evidence(scope=f"These are eigenvalues of the complete rows: {count} were dropped for gaps.")
        )
    facts = {
        "columns": list(data.rows),
        "set_aside": reasons,
        "n_equal_rows": note_equal_rows(data.rows, data),
    }
    return data, facts


def _group_column(data: Dataset) -> list[str]:
    """The column that names groups, if one does. Numbers or not, it is no measurement."""
    if data.groups is not None or data.assume_independent or data.rows.shape[1] < 2:
        return []
    found = unnamed_groups(Sample.of(Rows(data.rows), DrawPlan(n_rows=len(data)), X=data.rows))
    return [found.subject] if found is not None and found.subject else []


def _doubtful(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that may be something else than measurements."""
    return table.loc[:, ~surely_measurements(list(table), table)]


def _check_some_left(data: Dataset, reasons: dict[str, str]) -> None:
    if len(reasons) == data.rows.shape[1]:
        found = in_words([f"{name!r} ({why})" for name, why in reasons.items()])
        raise ValueError(
            f"{data.source} has no column of measurements, only {found}. Give a table of numbers."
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
