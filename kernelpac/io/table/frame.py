"""A table whose columns have their types already: a data frame, or the content of a Parquet file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from kernelpac.columns.gap_codes import CodesByColumn, with_gaps
from kernelpac.columns.kinds import as_levels
from kernelpac.io.table.names import find_column
from kernelpac.io.table.values import Cells
from kernelpac.notices import InputError, ReadingWarning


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
        return TableFrame(self.frame.head(n), self.source).read(self.names)

    def read(
        self,
        text_columns: Iterable[str | int] = (),
        decimals: object = None,
        missing: CodesByColumn | None = None,
    ) -> pd.DataFrame:
        """The whole table, as from `TableFile.read`. Its numbers need no ``decimals``."""
        table = with_gaps(self.frame, missing or {}).copy(deep=False)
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
        is_number = pd.to_numeric(column.dropna().astype(str), errors="coerce").notna()
        if is_number.all() or is_number.mean() <= 0.5:
            return column
        try:
            values = Cells(str(column.name), as_levels(column), int, place="row").numbers(".", [])
        except InputError as error:
            raise error.about(self.source) from None
        return pd.Series(values, column.index) if values.dtype.kind == "f" else column
