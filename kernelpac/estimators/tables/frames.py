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
    return pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns})
