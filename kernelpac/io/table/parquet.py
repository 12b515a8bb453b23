"""A Parquet file as a data frame. pyarrow reads it."""

from typing import Any

import pandas as pd

from kernelpac.columns.frames import as_pandas, holds_single_values
from kernelpac.io.table.names import distinct_names
from kernelpac.io.table.text import check_width
from kernelpac.notices import InputError, ReadingWarning

MAX_UNPACKED_BYTES = 8 * 2**30


def parquet_frame(data: bytes, notices: list[ReadingWarning]) -> pd.DataFrame:
    """The columns of single values. An index that pandas saved comes first, if it has a name or dates."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        remedy = 'Run pip install ".[parquet]" in kernelpac\'s folder, or save the table as CSV.'
        raise InputError("reading a Parquet file needs the parquet extra.", remedy) from None
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        _check_size(file.metadata)
        table = file.read()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"it is damaged or cut short ({error}).", "Copy the file again.") from error
    kept = _data_columns(table, notices)
    if not kept or not table.num_rows:
        raise InputError("it has no rows of single values. Give a table with one item on each row.")
    names = distinct_names(list(kept.values()), notices)
    return as_pandas(table.select(list(kept)).rename_columns(names))


def _check_size(metadata: Any) -> None:
    check_width(metadata.num_columns)
    stored = sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups))
    # A run of equal values is stored once, so the cells are counted too.
    if max(stored, 8 * metadata.num_rows * metadata.num_columns) > MAX_UNPACKED_BYTES:
        fact = f"it would unpack to more than the limit of {MAX_UNPACKED_BYTES / 2**30:g} GiB."
        raise InputError(fact, "Save fewer rows or columns.")


def _data_columns(table: Any, notices: list[ReadingWarning]) -> dict[int, str]:
    """The names of the columns to read, by position."""
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    kept, nested = {}, []
    for at, field in sorted(enumerate(table.schema), key=lambda column: column[1].name not in index):
        if not holds_single_values(field.type):
            nested.append(repr(field.name))
        elif not field.name.startswith("__index_level_"):
            kept[at] = field.name
        elif str(field.type).startswith(("timestamp", "date")):
            kept[at] = "date"
    if nested:
        notices.append(
            ReadingWarning(f"Columns of lists, records or bytes are left out: {', '.join(nested)}.")
        )
    return kept
