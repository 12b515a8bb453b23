"""How much a fixed function relies on each column of a table, and in which direction.

A column is a block of adjacent encoded columns, so nothing is encoded twice. No label is read.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

# From encoded rows to outputs, (n,) or (n, n_outputs).
Predict: TypeAlias = Callable[[np.ndarray], np.ndarray]

# A round shuffles at most this many bundles of columns. In a narrower table, each column is its own bundle.
_MOST_BUNDLES = 100
# A round predicts about this many rows in all, which costs little beside a fit,
_ROUND_ROWS = 5000
# and about this many cells, since a wide row costs more.
_ROUND_CELLS = 3_000_000
# Fewer rows for a bundle would not tell a strong column from an idle one.
_FEWEST_ROWS = 16


def permutation_importance(predict: Predict, rows: np.ndarray, blocks: Sequence[np.ndarray]) -> np.ndarray:
    """For each block of columns, the root mean square distance that shuffling it moves the outputs.

    ``rows`` are in random order. Of many blocks, bundles are shuffled first, and only the stronger half is
    looked into. The blocks of a weaker bundle share its mean square equally.
    """
    importance = np.zeros(len(blocks))
    candidates = np.arange(len(blocks))
    while len(candidates):
        bundles = np.array_split(candidates, min(len(candidates), _MOST_BUNDLES))
        columns = [np.concatenate([blocks[block] for block in bundle]) for bundle in bundles]
        changes = _mean_square_changes(predict, rows, columns)
        for bundle, change in zip(bundles, changes, strict=True):
            importance[bundle] = np.sqrt(change / len(bundle))
        if len(bundles) == len(candidates):
            break
        stronger = np.argsort(-changes, kind="stable")[: len(bundles) // 2]
        candidates = np.sort(np.concatenate([bundles[at] for at in stronger]))
    return importance


def partial_dependence(
    predict: Predict, rows: np.ndarray, block: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """The mean outputs, (len(values), n_outputs), when every row has each of ``values`` in the block."""
    changed = np.tile(rows, (len(values), 1))
    changed[:, block] = np.repeat(values, len(rows), axis=0)
    return np.asarray(predict(changed).reshape(len(values), len(rows), -1).mean(axis=1))


def _mean_square_changes(predict: Predict, rows: np.ndarray, bundles: list[np.ndarray]) -> np.ndarray:
    affordable = min(_ROUND_ROWS, _ROUND_CELLS // rows.shape[1]) // len(bundles)
    rows = rows[: max(affordable, _FEWEST_ROWS)]
    # The order is random, so this is a shuffle, and one that leaves no row its own values.
    donors = np.roll(rows, 1, axis=0)
    # The last copy stays as it is.
    copies = np.tile(rows, (len(bundles) + 1, 1, 1))
    for copy, columns in zip(copies, bundles, strict=False):
        copy[:, columns] = donors[:, columns]
    outputs = predict(copies.reshape(-1, rows.shape[1])).reshape(len(copies), len(rows), -1)
    moves = outputs[:-1].astype(np.float64) - outputs[-1]
    return np.asarray((moves**2).sum(axis=2).mean(axis=1))
