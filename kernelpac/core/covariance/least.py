"""Lower limits on variances, with no dimension in them and no assumption on the tails.

Each rests on one scalar inequality. The argument is in docs/covariance-mathematics.md.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.covariance.cap import TANGENT_SHARE, lower_weight, tangent_terms
from kernelpac.core.covariance.directional import ROUNDING
from kernelpac.core.covariance.robust import weighted_gram

# The confidence terms that are tried, as shares of the variance: from very many rows to hardly any.
_SLACKS = np.geomspace(2e-3, 1, 24)
# One weight for one column is planned on this many rows. More would cost time in every column.
_COLUMN_PLANNING_ROWS = 500
# The constant's weight must exceed the cost. With this multiple, enough is left once far rows weigh less.
_CONSTANT_MARGIN = 1.5
# How far a robust centre may lie from the mean of skewed rows, as a share of their variance.
_CENTRE_BIAS = 0.02


@dataclass(frozen=True)
class Offsets:
    """Independent rows about a fixed point, which is their mean if ``centered``.

    Each row is multiplied by its entry of ``factors``, a fixed function of it. A factor of 0 leaves it out.
    """

    rows: Rows
    factors: np.ndarray
    centered: bool


def matrices_within(pilot: np.ndarray, scores: Offsets, cost: float) -> list[np.ndarray]:
    """For each k, a matrix M such that one fixed u in the first k columns has a variance of at least uᵀMu.

    ``pilot`` holds the same columns on pilot rows. ``cost`` is log(1/δ)/n for each k.
    """
    forms = []
    for k in range(1, pilot.shape[1] + 1):
        constant = 0.0 if scores.centered else _constant_weight(cost, k / len(pilot))
        forms.append(np.append(constant, _planned_weights(pilot[:, :k], cost)))
    grams = scores.rows.sum(partial(_lower_grams, forms), scores.factors, label="Certifying")
    return [
        _lower_matrix(gram / len(scores.rows), form, cost) for gram, form in zip(grams, forms, strict=True)
    ]


def least_within(pilot: np.ndarray, scores: Offsets, cost: float) -> np.ndarray:
    """For each k, a lower limit on the least variance within the first k columns of ``scores``."""
    return np.array([least_eigenvalue(matrix) for matrix in matrices_within(pilot, scores, cost)])


def least_eigenvalue(matrix: np.ndarray) -> float:
    """Less its rounding, and at least 0."""
    values = np.linalg.eigvalsh(matrix)
    return max(0.0, float(values[0] - ROUNDING * np.abs(values).max()))


def least_of_columns(pilot: np.ndarray, offsets: Offsets, cost: float) -> np.ndarray:
    """A lower limit on the variance of each column alone."""
    constant = 0.0 if offsets.centered else _constant_weight(cost, 1 / len(pilot))
    rates = np.concatenate(
        [_planned_weights(column[:_COLUMN_PLANNING_ROWS, None], cost) for column in pilot.T]
    )
    sums = offsets.rows.sum(partial(_column_sums, constant, rates), offsets.factors)
    grams = np.transpose(sums).reshape(-1, 2, 2) / len(offsets.rows)
    forms = np.column_stack([np.full(len(rates), constant), rates])
    limits = [_lower_matrix(gram, form, cost)[0, 0] for gram, form in zip(grams, forms, strict=True)]
    return np.maximum(limits, 0)


def _constant_weight(cost: float, centre_error: float) -> float:
    """W's entry for the constant. More lowers every row's weight, and less magnifies the centre's error."""
    return float(_CONSTANT_MARGIN * cost + np.sqrt(2 * cost * (centre_error + _CENTRE_BIAS)))


def _lower_matrix(gram: np.ndarray, form: np.ndarray, cost: float) -> np.ndarray:
    """From mean[aaᵀ·log(1 + s)/s] for a = (1, f). A ``form`` that starts with 0 has a known mean."""
    weakest = 1 + int(form[1:].argmax())
    touch = TANGENT_SHARE * max(gram[weakest, weakest] * form[weakest] - cost, 0)
    # A tangent adds to the constant's cost too, and may take no more than half of what that leaves.
    room = gram[0, 0] * form[0] - cost if form[0] else np.inf
    if room <= 0:
        return np.zeros_like(gram[1:, 1:])
    scale, cost = tangent_terms(-min(touch, np.sqrt(room)), cost)
    matrix = gram[1:, 1:] * (1 - ROUNDING) - np.diag(cost / form[1:])
    if form[0]:
        matrix -= np.outer(gram[0, 1:], gram[0, 1:]) / (gram[0, 0] - cost / form[0])
    return np.asarray(scale * matrix)


def _planned_weights(pilot: np.ndarray, cost: float) -> np.ndarray:
    """The diagonal of W. Directions with variance to spare get little weight, which keeps s = fᵀWf small."""
    squares = pilot**2
    energy = squares.mean(axis=0)
    # A pilot without spread has no scale to offer, and any positive one is valid.
    energy = np.maximum(energy, 1e-13 * energy.max()) if energy.max() > 1e-280 else np.ones(len(energy))
    weakest = int(energy.argmin())
    candidates = cost / (_SLACKS[:, None] * energy[weakest] + (energy - energy[weakest]) / 2)
    weighted_energy = lower_weight(squares @ candidates.T).T @ squares[:, weakest] / len(pilot)
    rates = candidates[:, weakest]
    return np.asarray(candidates[np.argmax(np.expm1(rates * weighted_energy - cost) / rates)])


def _lower_grams(forms: list[np.ndarray], scores: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, ...]:
    """Σ aaᵀ·log(1 + s)/s for each form, over the constant and the columns that it weighs."""
    # Stored by column, so that the first few are one piece of memory.
    rows = np.vstack([factors > 0, scores.T * factors]).T
    squares = rows**2
    grams = []
    for weights in forms:
        k = len(weights)
        grams.append(weighted_gram(rows[:, :k], lower_weight(squares[:, :k] @ weights))[0])
    return tuple(grams)


def _column_sums(
    constant: float, rates: np.ndarray, offsets: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The four entries of that sum for each column alone."""
    offsets = offsets * factors[:, None]
    weights = lower_weight(rates * offsets**2 + constant)
    weighted = weights * offsets
    first_moments = weighted.sum(axis=0)
    return (factors > 0) @ weights, first_moments, first_moments, np.einsum("ij,ij->j", weighted, offsets)
