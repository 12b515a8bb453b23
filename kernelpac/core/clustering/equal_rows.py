"""Equal rows in a neighbour graph: they are one point, which weighs as many as they are.

Twins cannot simply be each other's neighbours, or every table of coarse columns would fall apart into its
patterns. So a repeated row keeps its links to other points, except for those that cross a gap.
"""

import numpy as np

from kernelpac.blocks import Rows

# A point is crowded, and may be a cluster by itself, if it stands for more rows than this...
_FEWEST_IN_CROWD = 6
# ...and for this share of all the rows. Smaller sets are more often copies of one record.
_CROWD_SHARE = 0.01
# More crowded points than this are a table that was copied many times over, or one of coarse columns.
_MOST_CROWDS = 20
# Just over √2 steps, which a change of level or a step along two columns spans.
_GAP_IN_STEPS = 1.5
# So many rows show the values that a coarse column takes.
_ROWS_FOR_STEP = 1000


def distinct_points(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points without repeats, in their order, and how often each occurs."""
    # A matrix product may round equal rows differently, so compare them on a fine grid.
    step = 1e-7 * np.median(np.abs(points - np.median(points, axis=0)).max(axis=1))
    grid = np.round(points / max(step, 1e-13 * np.abs(points).max(), 1e-300)) + 0.0
    keys = np.ascontiguousarray(grid).view(np.dtype((np.void, 8 * grid.shape[1]))).ravel()
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    order = np.argsort(firsts)
    return points[firsts[order]], counts[order]


def is_crowded(counts: np.ndarray) -> np.ndarray:
    """A mask of the points that stand for enough rows to be a cluster."""
    is_large = (counts > _FEWEST_IN_CROWD) & (counts >= _CROWD_SHARE * counts.sum())
    return np.asarray(is_large & (is_large.sum() <= _MOST_CROWDS))


def column_step(rows: Rows) -> float:
    """The usual distance between a column's successive values: no unequal rows need lie closer."""
    sample = rows[np.arange(0, len(rows), 1 + len(rows) // _ROWS_FOR_STEP)].collect()
    gaps_by_column = (np.diff(np.unique(column.astype(np.float64))) for column in sample.T)
    steps = [np.median(gaps) for gaps in gaps_by_column if len(gaps)]
    return float(np.median(steps)) if steps else 0.0


def leaves_crowd(squared: np.ndarray, counts: np.ndarray, step: float) -> np.ndarray:
    """A mask of the links, given by their squared lengths, that lead from a crowded point across a gap."""
    reach = np.where(is_crowded(counts), 0, np.sqrt(squared[:, -1]))
    # Where most rows are in no crowd, the length of their links says what a gap is.
    spacing = max(step, float(np.median(np.repeat(reach, counts))))
    return np.asarray(is_crowded(counts)[:, None] & (squared > (_GAP_IN_STEPS * spacing) ** 2))
