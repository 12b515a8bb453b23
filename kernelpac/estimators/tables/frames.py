"""Data frames of any library, as pandas'."""

from typing import Any

import pandas as pd


def is_frame(X: Any) -> bool:
    """Whether ``X`` is a table with named columns, such as a pandas or polars ``DataFrame``."""
    return hasattr(X, "columns") and hasattr(X, "shape")


def as_pandas(frame: Any) -> pd.DataFrame:
    """The frame itself if it is pandas', or else its columns in one. polars' own way would need pyarrow."""
    if isinstance(frame, pd.DataFrame):
        return frame
    return pd.DataFrame({name: _values(frame[name]) for name in frame.columns})


def pandas_if_frame(X: Any) -> Any:
    """A frame with named columns as pandas', and anything else as it is."""
    if isinstance(X, pd.DataFrame):
        return X
    return as_pandas(X) if is_frame(X) and all(isinstance(name, str) for name in X.columns) else X


def _values(column: Any) -> Any:
    """Declared categories stay categories, even if they look like numbers."""
    values = column.to_numpy()
    return pd.Categorical(values) if str(column.dtype).startswith(("Categorical", "Enum")) else values
