"""Data frames of any library, as pandas'."""

from typing import Any

import pandas as pd

_EXACT_DIGITS = 15


def is_frame(X: Any) -> bool:
    """Whether ``X`` is a table with named columns, such as a pandas or polars ``DataFrame``."""
    return hasattr(X, "columns") and hasattr(X, "shape")


def as_pandas(frame: Any) -> pd.DataFrame:
    """The frame as pandas', with no column backed by Arrow, whose gaps and text follow other rules."""
    if isinstance(frame, pd.DataFrame):
        return _without_arrow(frame)
    if _is_arrow_table(frame):
        columns = zip(frame.column_names, frame.columns, strict=True)
        return pd.DataFrame({name: _from_arrow(name, column) for name, column in columns})
    # polars' own way would need pyarrow.
    return pd.DataFrame({name: _values(frame[name]) for name in frame.columns})


def pandas_if_frame(X: Any) -> Any:
    """A frame with named columns as pandas', and anything else as it is."""
    if isinstance(X, pd.DataFrame) or _is_arrow_table(X):
        return as_pandas(X)
    return as_pandas(X) if is_frame(X) and all(isinstance(name, str) for name in X.columns) else X


def holds_single_values(arrow_type: Any) -> bool:
    """Whether a column of this Arrow type has no lists, records or bytes."""
    stored = getattr(arrow_type, "storage_type", arrow_type)
    return not stored.num_fields and ("binary" not in str(stored) or "uuid" in str(arrow_type))


def _is_arrow_table(X: Any) -> bool:
    return is_frame(X) and hasattr(X, "column_names")


def _without_arrow(frame: pd.DataFrame) -> pd.DataFrame:
    backed = [at for at, dtype in enumerate(frame.dtypes.tolist()) if isinstance(dtype, pd.ArrowDtype)]
    if not backed:
        return frame
    import pyarrow

    frame = frame.copy(deep=False)
    for at in backed:
        values = _from_arrow(frame.columns[at], pyarrow.array(frame.iloc[:, at].array))
        frame.isetitem(at, values.set_axis(frame.index))
    return frame


def _from_arrow(name: Any, column: Any) -> pd.Series:
    """An Arrow column with the type that it would have if read from a CSV file, or as categories."""
    import pyarrow

    if not holds_single_values(column.type):
        raise ValueError(f"Column {name!r} holds {column.type}, not one value a row. Drop the column.")
    if pyarrow.types.is_decimal(column.type):
        # Text keeps every digit of a long key, and gives the nearest float of any other number.
        text = column.cast(pyarrow.string()).to_pandas()
        is_long_key = not column.type.scale and text.str.len().max() > _EXACT_DIGITS
        return text if is_long_key else text.astype(float)
    values = column.to_pandas()
    if pyarrow.types.is_integer(column.type) and _has_rounded(values):
        return column.cast(pyarrow.string()).to_pandas()
    return values.astype("boolean") if column.type == pyarrow.bool_() and column.null_count else values


def _values(column: Any) -> Any:
    """Declared categories stay categories, even if they look like numbers."""
    values = column.to_numpy()
    if str(column.dtype).startswith(("Int", "UInt")) and _has_rounded(values):
        return column.cast(str).to_numpy()
    return pd.Categorical(values) if str(column.dtype).startswith(("Categorical", "Enum")) else values


def _has_rounded(whole_numbers: Any) -> bool:
    """Whether a gap has made floats of whole numbers that are too long for them."""
    return whole_numbers.dtype.kind == "f" and bool((abs(whole_numbers) >= 2**53).any())


def index_columns(X: Any) -> pd.DataFrame | None:
    """The levels of a pandas index that hold dates or have a name, as columns."""
    if not isinstance(X, pd.DataFrame):
        return None
    levels = (X.index.get_level_values(at) for at in range(X.index.nlevels))
    kept = (level for level in levels if level.name or isinstance(level, pd.DatetimeIndex | pd.PeriodIndex))
    return pd.DataFrame({str(level.name or "date"): level.array for level in kept}, index=range(len(X)))
