"""Notice a column that alone gives the target away, as one derived from the target does."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from kernelpac.datasets.tables.opening import names_in_words
from kernelpac.notices import AssumptionWarning, warn

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 200, 2**21
# Of how much any two rows differ in their target, the most that neighbours in such a column may.
_ALIKE_IN_CLASS, _ALIKE_IN_RANK = 0.05, 0.005
# With fewer changes of the target to explain, a column could do so by chance.
_FEWEST_CHANGES = 15
_ROWS_PER_LEVEL = 10


def note_giveaways(rows: pd.DataFrame, y: np.ndarray, *, classes: bool) -> None:
    """Name the columns of ``rows`` that each tell ``y`` all but exactly."""
    size = np.clip(_MOST_CELLS // max(1, rows.shape[1]), _FEWEST_ROWS, _MOST_ROWS)
    # The random order breaks ties, which a file sorted by its target would otherwise break in its favour.
    chosen = np.random.default_rng(0).permutation(len(rows))[:size]
    telling = _tell_the_target(_sortable(rows.iloc[chosen]), y[chosen], classes)
    # If every column does so, or most of many, the task is merely easy.
    if not telling.any() or telling.all() or telling.sum() > max(2, len(telling) / 2):
        return
    names = list(rows.columns[telling])
    subject = (
        f"Column {names[0]!r} alone gives"
        if len(names) == 1
        else f"Columns {names_in_words(names)} each give"
    )
    warn(
        AssumptionWarning(
            f"{subject} the target away. The certificate holds only for new rows with such a column too.",
            "If it is made from the target, or is not known in time, leave it out with {ignore:COLUMN}.",
        )
    )


def _sortable(rows: pd.DataFrame) -> np.ndarray:
    """A row of numbers for each column. Text is coded, and gaps are one value above all others."""
    numeric = np.array([dtype.kind in "biuf" for dtype in rows.dtypes.tolist()], bool)
    values = np.empty(rows.shape[::-1])
    values[numeric] = rows.iloc[:, numeric].to_numpy(np.float64, na_value=np.nan).T
    for at in np.flatnonzero(~numeric).tolist():
        values[at] = pd.factorize(rows.iloc[:, at])[0]
    return np.where(np.isnan(values), np.inf, values)


def _tell_the_target(values: np.ndarray, y: np.ndarray, classes: bool) -> np.ndarray:
    """For each column, whether rows that are neighbours in it have all but the same target."""
    codes, distinct = pd.factorize(y)
    order = np.argsort(values, axis=1, kind="stable")
    ordered = np.take_along_axis(values, order, axis=1)
    tied = ordered[:, 1:] == ordered[:, :-1]
    # In a column of levels, the target is free to change from one level to the next.
    has_levels = (~tied).sum(axis=1) * _ROWS_PER_LEVEL <= len(y)
    repeated = np.pad(tied, ((0, 0), (1, 0))) | np.pad(tied, ((0, 0), (0, 1)))
    compared = ~(has_levels[:, None] & ~tied & repeated[:, 1:] & repeated[:, :-1])
    pairs = compared.sum(axis=1)
    changes = pairs * (1 - np.sum(np.square(np.bincount(codes) / len(y))))
    if not classes:
        ranks = rankdata(y)
        found = (np.square(np.diff(ranks[order], axis=1)) * compared).sum(axis=1)
        return np.asarray((changes >= _FEWEST_CHANGES) & (found < _ALIKE_IN_RANK * 2 * ranks.var() * pairs))
    # Even a perfect measurement passes once from each class to the next.
    found = ((np.diff(codes[order], axis=1) != 0) & compared).sum(axis=1) - ~has_levels * (len(distinct) - 1)
    return np.asarray(
        (changes >= max(_FEWEST_CHANGES, 3 * len(distinct))) & (found < _ALIKE_IN_CLASS * changes)
    )
