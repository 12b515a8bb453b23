"""A table whose columns have their types already: a data frame, or the content of a Parquet file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernelpac.columns.gap_codes import CodesByColumn, with_gaps
from kernelpac.columns.kinds import as_levels
from kernelpac.io.table.names import find_column
from kernelpac.io.table.values import Cells
from kernelpac.notices import InputError, ReadingWarning

# Beyond this, columns of one type are copied into one block. Apart, they would slow every later step.
MAX_SEPARATE_COLUMNS = 100
# A data frame's longer columns stay where they are: their cells cost more than their being apart.
_MAX_ROWS_TO_COPY = 2000
# No number begins with these letters, and pandas is slow to find that out. "inf" begins with the one left.
_WORD = "[a-hj-zA-HJ-Z]"


@dataclass(frozen=True)
class TableFrame:
    """A data frame that reads like a `TableFile`."""

    frame: pd.DataFrame
    source: str = "the data"
    notices: Sequence[ReadingWarning] = ()

    @property
    def names(self) -> list[str]:
        """The names of the columns."""
        return list(self.frame)

    def head(self, n: int) -> pd.DataFrame:
        """The first ``n`` rows, all as text."""
        if n:
            return TableFrame(self.frame.head(n), self.source).read(self.names)
        # The names alone, without the work for each of perhaps thousands of columns.
        header = pd.DataFrame(np.empty((0, self.frame.shape[1]), object), columns=self.frame.columns)
        header.attrs["source"] = self.source
        return header

    def read(
        self,
        text_columns: Iterable[str | int] = (),
        decimals: object = None,
        missing: CodesByColumn | None = None,
    ) -> pd.DataFrame:
        """The whole table, as from `TableFile.read`. Its numbers need no ``decimals``."""
        n_rows, n_columns = self.frame.shape
        is_wide = n_columns > MAX_SEPARATE_COLUMNS and n_rows <= _MAX_ROWS_TO_COPY
        table = with_gaps(self.frame, missing or {}).copy(deep=is_wide)
        table.attrs = {"source": self.source}
        wanted = [text_columns] if isinstance(text_columns, str) else text_columns
        as_text = {find_column(table, name) for name in wanted}
        for name, dtype in table.dtypes.items():
            if dtype.kind == "O" and name not in as_text and not isinstance(dtype, pd.CategoricalDtype):
                table[name] = self._as_a_file_reads(table[name])
        for name in as_text:
            if table[name].dtype != bool:
                # From the original, in which a gap has not turned long whole numbers into floats.
                text = pd.Series(as_levels(self.frame[name]))
                table[name] = text.mask((text == "") | table[name].isna())
        table.attrs.update(notes=list(map(str, self.notices)), notices=list(self.notices), decimals={})
        return table

    def _as_a_file_reads(self, column: pd.Series) -> pd.Series:
        """Numbers with a few other cells would pass for text. A blank is a gap, and "<10" is refused."""
        counts = column.dropna().astype(str).value_counts(sort=False)
        candidates = counts[~counts.index.str.match(_WORD)]
        n_numbers = candidates[pd.to_numeric(candidates.index, errors="coerce").notna()].sum()
        if n_numbers == counts.sum() or 2 * n_numbers <= counts.sum():
            return column
        try:
            values = Cells(str(column.name), as_levels(column), int, place="row").numbers(".", [])
        except InputError as error:
            raise error.about(self.source) from None
        return pd.Series(values, column.index) if values.dtype.kind == "f" else column
