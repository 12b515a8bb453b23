"""How many factors the columns share, by parallel analysis. It is an estimate, and is not certified."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from kernelpac.blocks import Rows
from kernelpac.blocks.threads import allowed_threads, map_in_threads

# Independent columns beat all of these one time in twenty.
_N_SHUFFLES = 19
# Each shuffle costs the table's cells times its shorter side, so a larger table is sampled.
_MOST_ON_SHORT_SIDE = 400
_MOST_ON_LONG_SIDE = 5000
_MOST_CELLS = 1_000_000
# In a tiny table a shuffle may have the very same eigenvalue, but for rounding.
_ROUNDING = 1e-9
# The seed is fixed, so that a table always gets the same count.
_SEED = 0x72616E6B


def count_shared_factors(rows: Rows) -> int:
    """How many eigenvalues in a row beat those of tables whose columns were shuffled separately (Horn, 1965).

    The rows must be independent, and may have gaps. Only ranks count, so units and far rows do not.
    """
    rng = np.random.default_rng(_SEED)
    columns = _normal_scores(_sampled_columns(rows, rng))
    if len(columns) < 2:
        return 0
    observed = _eigenvalues(np.nan_to_num(columns))
    shuffles = map_in_threads(
        lambda own_rng: _eigenvalues(_shuffled(columns, own_rng)), rng.spawn(_N_SHUFFLES), allowed_threads()
    )
    by_chance = np.max(list(shuffles), axis=0)
    stands_out = observed > by_chance + _ROUNDING
    return int(np.append(stands_out, False).argmin())


def _sampled_columns(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """The table's transpose, or that of a random part of it."""
    d = rows[np.arange(1)].collect().shape[1]
    short_side = min(len(rows), d, _MOST_ON_SHORT_SIDE)
    long_side = min(_MOST_ON_LONG_SIDE, _MOST_CELLS // short_side)
    n_rows, n_columns = (long_side, short_side) if len(rows) >= d else (short_side, long_side)
    chosen = np.sort(rng.permutation(d)[:n_columns])
    sample = rows.sample(n_rows, rng).through(lambda block: block[:, chosen]).collect()
    return np.ascontiguousarray(sample.T, dtype=np.float64)


def _normal_scores(columns: np.ndarray) -> np.ndarray:
    """The columns that vary, as Gaussian quantiles with mean 0 and length 1. Ties share a score."""
    columns = columns[np.fmax.reduce(columns, axis=1) > np.fmin.reduce(columns, axis=1)]
    if not len(columns):
        return columns
    is_gap = np.isnan(columns)
    ranks = rankdata(np.where(is_gap, np.inf, columns), axis=1)
    ranks[is_gap] = np.nan
    scores = ndtri(ranks / (np.sum(~is_gap, axis=1, keepdims=True) + 1))
    scores -= np.nanmean(scores, axis=1, keepdims=True)
    return np.asarray(scores / np.sqrt(np.nansum(scores**2, axis=1, keepdims=True)))


def _shuffled(columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each column in an order of its own. Gaps stay in place, as zeros: sharing those is no factor."""
    shuffled = rng.permuted(columns, axis=1)
    is_known = ~np.isnan(columns)
    if is_known.all():
        return shuffled
    in_place = np.zeros_like(columns)
    in_place[is_known] = shuffled[~np.isnan(shuffled)]
    return in_place


def _eigenvalues(columns: np.ndarray) -> np.ndarray:
    """Those of the correlation, descending, from the smaller of the two Gram matrices."""
    is_wide = len(columns) > columns.shape[1]
    return np.linalg.eigvalsh(columns.T @ columns if is_wide else columns @ columns.T)[::-1]
