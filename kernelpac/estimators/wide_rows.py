"""Sparse rows that are too wide for a fit to hold a sample of them as an array."""

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

from kernelpac.aliases import Estimator, RowsLike
from kernelpac.blocks.rows import MEBIBYTE

# A fit holds about this many rows as one array: its tuning sample, or its landmarks and their neighbours.
USUAL_ROWS_HELD = 3000
# The usual size for texts, as in latent semantic analysis. More directions cost time and gain little.
_DIRECTIONS = 300


def is_too_wide(X: RowsLike, working_memory: float, n_held: int = USUAL_ROWS_HELD) -> bool:
    """Whether ``X`` is sparse, and so many of its rows would not fit in ``working_memory`` when dense."""
    if not sparse.issparse(X) or X.ndim != 2 or X.shape[1] <= _DIRECTIONS:
        return False
    return _mebibytes_held(X, n_held) > working_memory


def main_directions() -> TruncatedSVD:
    """An unfitted step that narrows sparse rows without making them dense."""
    return TruncatedSVD(_DIRECTIONS, random_state=0)


def refuse_if_too_wide(estimator: Estimator, X: RowsLike, n_held: int) -> None:
    """Say how to go on, before a fit runs out of memory."""
    if not is_too_wide(X, estimator.working_memory, n_held):
        return
    reduction = f"Reduce the columns first, as TruncatedSVD({_DIRECTIONS}) does"
    if hasattr(estimator, "preprocessor"):
        reduction = f"Give preprocessor=TruncatedSVD({_DIRECTIONS}), which is fitted inside the guarantee"
    raise ValueError(
        f"X is too wide to use as it is: the fit makes up to {n_held:,} of its sparse rows dense, and with "
        f"{X.shape[1]:,} columns they take {_mebibytes_held(X, n_held):,.0f} MiB, more than working_memory. "
        f"{reduction}. Or raise working_memory, and expect a slow fit that takes several times that much."
    )


def _mebibytes_held(X: RowsLike, n_held: int) -> float:
    n_rows, width = X.shape
    return float(min(n_rows, n_held) * width * np.dtype(np.float64).itemsize / MEBIBYTE)
