"""What a job knows of its rows beside their values, for the checks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from kernelpac.certificates.draws import Items


@dataclass(frozen=True, kw_only=True, eq=False)
class RowContext:
    """None of this reaches a model. An estimator that is called directly has an empty one.

    Attributes
    ----------
    items : sequence or None
        What the user calls the rows. None stands for their numbers.
    other_columns : DataFrame or None
        Columns that are no features, and may yet hold groups or dates.
    pictures : structured ndarray or None
        A few bytes of each row's image, by which its copies are known.
    group_options : str
        The user's ways to name groups, for a remedy.
    holds_measurements : bool
        Whether an array's columns are read as those of a table.
    """

    items: Items | None = None
    other_columns: pd.DataFrame | None = None
    pictures: np.ndarray | None = None
    group_options: str = "{groups}"
    holds_measurements: bool = False

    def take(self, rows: np.ndarray) -> Self:
        """The context of some of the rows, which keep their names."""
        other_columns = self.other_columns
        if other_columns is not None:
            other_columns = other_columns.iloc[rows].reset_index(drop=True)
        return replace(
            self,
            items=rows if self.items is None else np.asarray(self.items, object)[rows],
            other_columns=other_columns,
            pictures=None if self.pictures is None else self.pictures[rows],
        )

    def without_column(self, name: str | int) -> Self:
        """The context, less one of its other columns."""
        if self.other_columns is None:
            return self
        return replace(self, other_columns=self.other_columns.drop(columns=name, errors="ignore"))

    def name(self, row: int) -> str:
        """A row in words."""
        item = self._items([row])[0]
        return item if isinstance(item, str) else f"row {item}"

    def examples(self, *rows: int) -> str:
        """One or two rows, for a notice."""
        items = self._items(rows)
        if isinstance(items[0], str):
            return " and ".join(map(repr, items))
        noun = "rows" if len(rows) > 1 else "row"
        return f"{noun} {' and '.join(map(str, items))} (counting from 0)"

    def _items(self, rows: Sequence[int]) -> list[str | int]:
        return [row if self.items is None else self.items[row] for row in rows]


NO_CONTEXT = RowContext()
