"""What a check looks at."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan
from kernelpac.columns.frames import as_pandas, is_frame
from kernelpac.columns.kinds import kind_of
from kernelpac.columns.measurements import scaled_and_missing, surely_measurements, varying_number_columns
from kernelpac.core.digests import row_digests

_ROWS_FOR_SCALES = 2000


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows as the checks see them. Nothing here reaches a model, so it may depend on every row.

    Attributes
    ----------
    numbers : Rows
        Coordinates between which distances mean something. There may be no column.
    values : Rows
        What must be equal for two rows to be equal.
    plan : DrawPlan
        The draws so far.
    y : ndarray or None
        Codes of classes, or floats for a numeric target.
    table : DataFrame or None
        All the columns, if they have names.
    """

    numbers: Rows
    values: Rows
    plan: DrawPlan
    y: np.ndarray | None = None
    table: pd.DataFrame | None = None

    @classmethod
    def of(cls, rows: Rows, plan: DrawPlan, y: Any = None, X: Any = None) -> Self:
        """The sample of numeric ``rows``; or of ``X``, the rows as they were given, if that is a table."""
        if y is not None and (y := np.ravel(y)).dtype.kind != "f":
            y = pd.factorize(y)[0]
        if not is_frame(X):
            return cls(rows, rows, plan, y)
        table = as_pandas(X).rename(columns=str).reset_index(drop=True)
        names, few = list(table), table.iloc[:: 1 + len(table) // _ROWS_FOR_SCALES]
        sure = surely_measurements(names, few)
        kinds = np.array(
            ["number" if sure[at] else _kind(names[at], few.iloc[:, at]) for at in range(len(names))]
        )
        scales = [
            column
            for column, _ in varying_number_columns(names, few, np.flatnonzero(kinds == "number").tolist())
        ]
        numbers = Rows(table, rows.working_memory).through(partial(_scaled, scales)).cached(16 * len(scales))
        used = np.isin(kinds, ["number", "category", "constant"])
        return cls(numbers, Rows(table.iloc[:, used], rows.working_memory), plan, y, table)

    def __len__(self) -> int:
        return self.plan.n_rows

    def take(self, rows: np.ndarray) -> Self:
        """Some of the rows."""
        if len(rows) == len(self):
            return self
        return replace(
            self,
            numbers=self.numbers[rows],
            values=self.values[rows],
            plan=self.plan.take(rows),
            y=None if self.y is None else self.y[rows],
            table=None if self.table is None else self.table.iloc[rows],
        )

    def digests(self) -> np.ndarray:
        """A number for each row, which equal rows share."""
        return self.values.through(row_digests).collect()


def _kind(name: str, column: pd.Series) -> str:
    try:
        return kind_of(name, column)
    except (TypeError, ValueError):  # A user's own preprocessor may take what we cannot, such as lists.
        return "unknown"


def _scaled(scales: list[Any], block: pd.DataFrame) -> np.ndarray:
    numbers = block.iloc[:, [column.position for column in scales]]
    if any(dtype.kind not in "biuf" for dtype in numbers.dtypes.tolist()):
        numbers = numbers.apply(pd.to_numeric, errors="coerce")
    own = [replace(column, position=at) for at, column in enumerate(scales)]
    return scaled_and_missing(own, numbers.replace([np.inf, -np.inf], np.nan))[0]
