"""Upper limits on the covariance of capped rows, with no assumption on the tails.

The arguments are in docs/covariance-mathematics.md.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from kernelpac.blocks import Rows
from kernelpac.core.covariance.cap import (
    TANGENT_SHARE,
    Cap,
    cap_factor,
    tangent_terms,
    upper_mean,
    upper_weight,
)
from kernelpac.core.covariance.cap_planning import SPARE_AXES, UpperCosts
from kernelpac.core.covariance.directional import LARGEST_GRAM, ROUNDING, batches
from kernelpac.core.covariance.robust import weighted_gram

# Beyond this many multiplications, eigenvalues share one pass. So many rows have weights near 1 anyway.
_MOST_WORK = 2e9


@dataclass(frozen=True)
class UpperLimits:
    """All in the cap's units. ``factors`` are the rows' f, which is below 1 for those that are moved.

    Entry k of ``outside`` is a matrix M on the axes after the first k, such that one fixed u among them has a
    variance of at most uᵀMu. ``eigenvalues`` take the u of most variance, so only one of the two may be used.
    With many columns there are no such matrices.
    """

    eigenvalues: np.ndarray
    outside: list[np.ndarray]
    total: float
    matrix: np.ndarray | None
    columns: np.ndarray | None
    factors: np.ndarray


def upper_limits(rows: Rows, cap: Cap, costs: UpperCosts, matrix_cost: float | None) -> UpperLimits:
    """What each form of a cap from `planned_cap` gives, on independent rows that it has not seen."""
    n = len(rows)
    d, n_axes = cap.axes.shape
    n_forms = cap.weights.shape[1]
    # The first form is for the total, and the last may be for the matrix.
    count = n_forms - 1 if matrix_cost is None else n_forms - 2
    is_narrow = n_axes == d <= min(n, LARGEST_GRAM)
    shares_one_gram = is_narrow and n * d * d * count > _MOST_WORK
    gram_forms: list[int | None]
    if shares_one_gram:
        gram_forms = [None]
    elif is_narrow:
        gram_forms = list(range(1, n_forms))
    else:
        gram_forms = list(range(count + 1, n_forms))

    sizes, column_means, grams = _summarise(rows, cap, gram_forms)
    factors = cap_factor(sizes.max(axis=1))
    sizes *= factors[:, None]

    outside = []
    if is_narrow:
        for k in range(count):
            gram = grams[0] if shares_one_gram else grams[k]
            form = cap.weights[k:-1, k + 1]
            touch = TANGENT_SHARE * (gram[k, k] * form[0] + costs.direction)
            rounding = 1e-24 * gram.trace() * np.eye(d - k)
            outside.append(_upper_matrix(gram[k:, k:], form, costs.direction, touch) + rounding)
        eigenvalues = np.array([_top_eigenvalue(matrix) for matrix in outside])
    else:
        # Dividing W by the cost makes its inverse the confidence term, W⁻¹·log(1/δ′)/n.
        weights = cap.weights[:, 1 : count + 1] / costs.direction
        eigenvalues = _tops_in_batches(rows.through(cap.offsets), cap.axes, weights, sizes[:, 1:], factors)
    total = upper_mean(np.mean(sizes[:, 0] * upper_weight(sizes[:, 0])) + costs.total) / cap.weights[0, 0]
    matrix = None
    if matrix_cost is not None:
        form = cap.weights[:-1, -1]
        # A tangent at the least direction lowers the limit in all of them.
        touch = np.min(grams[-1].diagonal() * form) + matrix_cost
        matrix = cap.axes @ _upper_matrix(grams[-1], form, matrix_cost, touch) @ cap.axes.T
    columns = None
    if cap.column_rate:
        columns = upper_mean(column_means + costs.column) / cap.column_rate
    return UpperLimits(eigenvalues, outside, float(total), matrix, columns, np.sqrt(factors))


def _upper_matrix(gram: np.ndarray, form: np.ndarray, cost: float, touch: float) -> np.ndarray:
    """From mean[w(s)·yyᵀ] and the diagonal of W, by the tangent at ``touch``."""
    scale, cost = tangent_terms(touch, cost)
    return np.asarray(scale * (gram + np.diag(cost / form)))


def _summarise(rows: Rows, cap: Cap, forms: list[int | None]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows' sizes before capping; each column's mean −log(1 − Y); and mean[w(s)·yyᵀ] for each form.

    A form of None stands for the largest of all the forms.
    """
    d, n_axes = cap.axes.shape
    sizes = []
    means = np.zeros(len(forms) * n_axes**2 + d)
    for block_sizes, block_sums in rows.each(partial(_block_terms, cap, forms), label="Certifying"):
        sizes.append(block_sizes)
        means += block_sums / len(rows)
    return np.concatenate(sizes), means[:d], means[d:].reshape(len(forms), n_axes, n_axes)


def _block_terms(cap: Cap, forms: list[int | None], block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One block's part of `_summarise`: its sizes, and all its sums in one flat array."""
    offsets = cap.offsets(block)
    # Rows are rotated first, so that the rounding of large directions stays out of the small ones.
    scores = offsets @ cap.axes
    sizes = cap.sizes(offsets, scores)
    largest = sizes.max(axis=1)
    factors = cap_factor(largest)
    column_sums = np.zeros(offsets.shape[1])
    if cap.column_rate:
        column_sums = -np.log1p(-cap.column_rate * factors[:, None] * offsets**2).sum(axis=0)
    sums = [column_sums]
    for form in forms:
        form_sizes = largest if form is None else sizes[:, form]
        (gram,) = weighted_gram(scores, factors * upper_weight(factors * form_sizes))
        sums.append(gram.ravel())
    return sizes, np.concatenate(sums)


def _tops_in_batches(
    offsets: Rows, axes: np.ndarray, weights: np.ndarray, sizes: np.ndarray, factors: np.ndarray
) -> np.ndarray:
    """For each k, the top eigenvalue outside the first k axes of mean[w(s)·yyᵀ] + 1/weights."""
    n = len(offsets)
    count = weights.shape[1]
    tops = np.zeros(count)
    n_weighted = min(count + SPARE_AXES, axes.shape[1])
    for positions in batches(offsets, len(axes)):
        rows = _in_few_coordinates(offsets[positions].collect(), axes[:, :n_weighted])
        # The smallest weight outside these axes stands for all.
        least_weights = np.vstack([weights[:n_weighted], weights[n_weighted:].min(axis=0)])
        least_weights = least_weights[np.minimum(np.arange(rows.shape[1]), n_weighted)]
        # The largest eigenvalue of a sum is at most the sum of its terms' largest.
        for k in range(count):
            (gram,) = weighted_gram(rows, factors[positions] * upper_weight(sizes[positions, k]))
            confidence_term = len(positions) / n / least_weights[k:, k]
            matrix = gram[k:, k:] / n + np.diag(confidence_term)
            tops[k] += _top_eigenvalue(matrix) + ROUNDING * gram.trace() / n
    return tops


def _top_eigenvalue(matrix: np.ndarray) -> float:
    top = linalg.eigvalsh(matrix, subset_by_index=(len(matrix) - 1,) * 2)[0]
    return float(top * (1 + ROUNDING))


def _in_few_coordinates(batch: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Rows along the axes, and then in an orthonormal basis of what the batch has outside them."""
    scores = batch @ axes
    values, vectors = np.linalg.eigh(batch @ batch.T - scores @ scores.T)
    return np.hstack([scores, vectors * np.sqrt(np.maximum(values, 0))])
