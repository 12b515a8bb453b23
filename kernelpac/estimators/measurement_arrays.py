"""Tell an array of measurements, each in a unit of its own, from one of pixels or embeddings."""

from typing import Literal

import numpy as np
import pandas as pd

from kernelpac.aliases import RowsLike
from kernelpac.blocks import Rows
from kernelpac.core.streams import stream
from kernelpac.estimators.table_features import TableFeatures

# Pictures have at least 8 × 8 pixels, and a narrower embedding loses nothing by being scaled.
_FEWEST_COLUMNS_OF_ONE_UNIT = 64
# Wider arrays are all but always pixels, spectra, counts or embeddings.
_MOST_MEASUREMENTS = 500
# Enough rows to show each column's range.
_ROWS_FOR_RANGES = 2000
# A picture's rim varies little, so this share of the columns may be as narrow as they like.
_NARROW_SHARE = 0.25
# The ranges of an embedding's columns, or of leading principal components, differ by less than this factor.
_MAX_RATIO_IN_ONE_UNIT = 30
# The checks copy a table's columns, so an array with more cells than this stays out of memory.
_MOST_CELLS_AS_FRAME = 2**24


def as_frame_if_narrow(X: RowsLike) -> RowsLike:
    """An array of measurements under `TableFeatures`' names for its columns, if one may hold groups."""
    if not isinstance(X, np.ndarray) or X.ndim != 2:
        return X
    if X.shape[1] >= _FEWEST_COLUMNS_OF_ONE_UNIT or X.size > _MOST_CELLS_AS_FRAME:
        return X
    # Only whole numbers can name groups.
    if X.dtype.kind == "f" and not (np.round(X) == X).all(axis=0).any():
        return X
    return pd.DataFrame(X, columns=[f"x{position}" for position in range(X.shape[1])], copy=False)


def preprocessor_for_width(width: int) -> TableFeatures | Literal["auto"] | None:
    """What an array of this many columns needs. With "auto", `preprocessor_for_values` decides."""
    if width < _FEWEST_COLUMNS_OF_ONE_UNIT:
        return TableFeatures()
    return "auto" if width <= _MOST_MEASUREMENTS else None


def preprocessor_for_values(pilot: Rows) -> TableFeatures | None:
    """A table's encoder if the columns differ in scale. It shapes the model, so the pilot decides."""
    sample = pilot.sample(_ROWS_FOR_RANGES, stream("ranges of columns")).collect()
    ranges = np.ptp(sample.astype(np.float64), axis=0)
    ranges = ranges[ranges > 0]
    if not len(ranges) or ranges.max() <= _MAX_RATIO_IN_ONE_UNIT * np.quantile(ranges, _NARROW_SHARE):
        return None
    return TableFeatures()
