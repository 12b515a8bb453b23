"""The numbers of a table as they stand, for a spectrum: nothing is scaled or imputed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.tables.opening import in_words
from kernelpac.datasets.tables.remarks import note_equal_rows, note_set_aside
from kernelpac.estimators.tables.columns import is_date, is_identifier
from kernelpac.notices import InputError, ReadingWarning, warn


def complete_numbers(data: Dataset) -> tuple[Dataset, dict[str, Any]]:
    """The columns of numbers and the rows that have them all, and what was left out, for result.json."""
    table, source = data.rows, data.source
    for name, column in table.items():
        if column.dtype.kind == "f" and (infinite := np.isinf(column)).any():
            raise ValueError(
                f"Column {name!r} of {source} is infinite in row {infinite.idxmax()}. Correct the cell."
            )
    reasons = {name: why for name, column in table.items() if (why := _unusable(name, column))}
    if len(reasons) == table.shape[1]:
        found = in_words([f"{name!r} ({why})" for name, why in reasons.items()])
        raise ValueError(f"{source} has no column of measurements, only {found}. Give a table of numbers.")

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
    note_set_aside(reasons)
    if incomplete.any():
        count = f"{incomplete.sum():,} of {len(rows):,}"
        warn(ReadingWarning(f"Incomplete rows are dropped: {count}, for gaps in {where}."))
    data = replace(data, rows=rows).without(incomplete, "a missing value")
    return data, {
        "columns": list(rows),
        "set_aside": reasons,
        "n_equal_rows": note_equal_rows(data.rows, data),
    }


def _unusable(name: str, column: pd.Series) -> str | None:
    if column.isna().all():
        return "empty"
    if is_date(name, column):
        return "date"
    if is_identifier(name, column):
        return "identifier"
    return None if column.dtype.kind in "biuf" else "text"
