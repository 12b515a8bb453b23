"""The part of a report that ranks a table's columns, and shows the effects of the first few."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

# The page ranks this many columns, and columns.csv has them all.
_MOST_RANKED = 10


class ColumnEffect(NamedTuple):
    """The mean prediction, or the mean probability of ``class_name``, at some values of a column."""

    name: str
    # What the values are, such as "Commonest levels".
    heading: str
    values: list[str]
    means: np.ndarray
    class_name: str | None


@dataclass(frozen=True)
class ColumnFindings:
    """``table`` is the content of columns.csv. ``effects`` takes time, so it waits for the report."""

    table: pd.DataFrame
    effects: Callable[[], list[ColumnEffect]]


def columns_section(
    findings: ColumnFindings | None, *, with_effects: bool = True
) -> dict[str, object] | None:
    """What columns.html shows. None if the data is no table, or no column moves the predictions."""
    if findings is None or not findings.table["importance"].any():
        return None
    effects = findings.effects() if with_effects else []
    means = [float(mean) for effect in effects for mean in effect.means]
    return {
        "ranked": findings.table.head(_MOST_RANKED).to_numpy().tolist(),
        "n_columns": len(findings.table),
        "effects": effects,
        # One scale for all, so that effects can be compared by eye.
        "low": min(means, default=0.0),
        "span": max(means, default=0.0) - min(means, default=0.0),
    }
