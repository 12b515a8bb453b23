"""Upper limits on the covariance of capped rows, with no assumption on the tails.

The arguments are in docs/covariance-mathematics.md.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from kernelpac.blocks import Rows
from kernelpac.core.covariance.cap import Cap, raised, shrinking
from kernelpac.core.covariance.cap_planning import SPARE_AXES, UpperCosts
from kernelpac.core.covariance.directional import LARGEST_GRAM, ROUNDING, batches
from kernelpac.core.covariance.robust import weighted_gram

# Beyond this many multiplications, eigenvalues share one pass. So many rows have weights near 1 anyway.
_MOST_WORK = 2e9


@dataclass(frozen=True)
class UpperLimits:
    """All in the cap's units. ``is_moved`` marks the rows that the cap moves."""

    eigenvalues: np.ndarray
    total: float
    matrix: np.ndarray | None
    columns: np.ndarray | None
    is_moved: np.ndarray


def upper_limits(rows: Rows, cap: Cap, costs: UpperCosts, matrix_cost: float | None) -> UpperLimits:
    """What each form of a cap from `planned_cap` gives, on independent rows that it has not seen."""
    (d, n_axes), n, n_forms = cap.axes.shape, len(rows), cap.weights.shape[1]
    count, is_narrow = n_forms - 1 - (matrix_cost is not None), n_axes == d <= min(n, LARGEST_GRAM)
    shared = is_narrow and n * d * d * count > _MOST_WORK
    wanted: list[int | None] = [None] if shared else [*range(1 if is_narrow else count + 1, n_forms)]
    parts, sums = [], np.zeros(len(wanted) * n_axes**2 + d)
    for block_sizes, block_sums in rows.each(partial(_one_block, cap, wanted), label="Certifying"):
        parts.append(block_sizes)
        sums += block_sums / n
    sizes, grams = np.concatenate(parts), sums[d:].reshape(len(wanted), n_axes, n_axes)
    kept = shrinking(sizes.max(axis=1))
    sizes *= kept[:, None]

    weights = cap.weights[:, 1 : count + 1] / costs.direction
    if is_narrow:
        tops = np.array([_top(grams[0 if shared else k], 1 / weights[k:-1, k]) for k in range(count)])
    else:
        tops = _tops_in_batches(rows.through(cap.offsets), cap.axes, weights, sizes[:, 1:], kept)
    total = (np.mean(sizes[:, 0] * raised(sizes[:, 0])) + costs.total) / cap.weights[0, 0]
    matrix = None
    if matrix_cost is not None:
        matrix = cap.axes @ (grams[-1] + np.diag(matrix_cost / cap.weights[:-1, -1])) @ cap.axes.T
    columns = (sums[:d] + costs.column) / cap.column_rate if cap.column_rate else None
    return UpperLimits(tops, float(total), matrix, columns, kept < 1)


def _one_block(cap: Cap, forms: list[int | None], block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows' sizes; and flat, each column's sum and a raised Gram matrix for each form, or the largest."""
    offsets = cap.offsets(block)
    # Rows are turned first, so that the rounding of large directions stays out of the small ones.
    sizes = cap.sizes(offsets, scores := offsets @ cap.axes)
    kept, columns = shrinking(largest := sizes.max(axis=1)), np.zeros(offsets.shape[1])
    if cap.column_rate:
        columns = -np.log1p(-cap.column_rate * kept[:, None] * offsets**2).sum(axis=0)
    weights = (kept * raised(kept * (largest if form is None else sizes[:, form])) for form in forms)
    return sizes, np.concatenate([columns, *(weighted_gram(scores, w)[0].ravel() for w in weights)])


def _tops_in_batches(
    offsets: Rows, axes: np.ndarray, weights: np.ndarray, sizes: np.ndarray, kept: np.ndarray
) -> np.ndarray:
    """For each k, the top eigenvalue outside the first k axes, of the raised sample matrix plus 1/weights."""
    n, count = len(offsets), weights.shape[1]
    tops, n_own = np.zeros(count), min(count + SPARE_AXES, axes.shape[1])
    for positions in batches(offsets, len(axes)):
        rows = _in_few_coordinates(offsets[positions].collect(), axes[:, :n_own])
        # The smallest weight outside these axes stands for all.
        least = np.vstack([weights[:n_own], weights[n_own:].min(axis=0)])
        least = least[np.minimum(np.arange(rows.shape[1]), n_own)]
        # The largest eigenvalue of a sum is at most the sum of its terms' largest.
        for k in range(count):
            (gram,) = weighted_gram(rows, kept[positions] * raised(sizes[positions, k]))
            tops[k] += _top(gram / n, len(positions) / n / least[k:, k]) + ROUNDING * gram.trace() / n
    return tops


def _top(gram: np.ndarray, added: np.ndarray) -> float:
    """The top eigenvalue of the last rows and columns of ``gram``, with a diagonal ``added``."""
    matrix = gram[-len(added) :, -len(added) :] + np.diag(added)
    top = linalg.eigvalsh(matrix, subset_by_index=(len(matrix) - 1,) * 2)[0]
    return float(top * (1 + ROUNDING) + 1e-24 * gram.trace())


def _in_few_coordinates(batch: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Rows along the axes, and then in an orthonormal basis of what the batch has outside them."""
    scores = batch @ axes
    values, vectors = np.linalg.eigh(batch @ batch.T - scores @ scores.T)
    return np.hstack([scores, vectors * np.sqrt(np.maximum(values, 0))])
