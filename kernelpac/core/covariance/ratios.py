"""Limits on a correlation's eigenvalues, as on ratios uᵀGu/uᵀDu. See docs/covariance-mathematics.md."""

from functools import partial

import numpy as np
from scipy import linalg

from kernelpac.core.covariance.cap import LARGEST_SIZE, Cap, upper_mean
from kernelpac.core.covariance.directional import ROUNDING
from kernelpac.core.covariance.least import Offsets, least_eigenvalue

# The rates that are tried, as shares of the largest that the cap allows: from very many rows to few.
_RATE_SHARES = np.geomspace(1e-3, 1, 30)
# With variances further apart than this, a ratio's rounding could exceed the allowance for it.
_LARGEST_CONDITION = 1e4


def least_ratio(matrix: np.ndarray, axes: np.ndarray, variances: np.ndarray) -> float:
    """The least uᵀMu/uᵀDu within the first axes, which the ``matrix`` covers; D is at most ``variances``."""
    variances = np.maximum(variances, variances.max() / _LARGEST_CONDITION)
    return least_eigenvalue(_relative(matrix, axes[:, : len(matrix)], variances))


def largest_ratio(matrix: np.ndarray, axes: np.ndarray, variances: np.ndarray) -> float:
    """The largest within the last axes; D is at least ``variances``."""
    if variances.min() <= variances.max() / _LARGEST_CONDITION:
        return np.inf
    relative = _relative(matrix, axes[:, -len(matrix) :], variances)
    return float(np.linalg.eigvalsh(relative)[-1] * (1 + ROUNDING))


def first_eigenvalue_lower(pilot: np.ndarray, capped: Offsets, cap: Cap, along: float, cost: float) -> float:
    """N/(N/d + B), given that the ``capped`` rows' variance N along the first axis is at least ``along``."""
    axis = cap.axes[:, 0]
    largest = _largest_disagreement(cap)
    rates = _RATE_SHARES / largest
    planned = np.minimum(_disagreements(axis, pilot), LARGEST_SIZE * largest)
    forecasts = upper_mean(-np.log1p(-np.outer(rates, planned)).mean(axis=1) + cost) / rates
    rate = rates[forecasts.argmin()]
    (total,) = capped.rows.sum(partial(_log_losses, axis, rate), capped.factors)
    most = upper_mean(total / len(capped.rows) + cost) / rate
    return float(along / (along / len(axis) + most) * (1 - ROUNDING))


def _relative(matrix: np.ndarray, axes: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The ``matrix`` in coordinates in which D, within the ``axes``, is the identity."""
    root = np.linalg.cholesky((axes.T * variances) @ axes)
    half = linalg.solve_triangular(root, matrix, lower=True)
    return np.asarray(linalg.solve_triangular(root, half.T, lower=True))


def _disagreements(axis: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """B = Σuⱼ²yⱼ² − ⟨u, y⟩²/d: how far a row's terms uⱼyⱼ are from all being equal."""
    return np.asarray(np.maximum(offsets**2 @ axis**2 - (offsets @ axis) ** 2 / len(axis), 0))


def _largest_disagreement(cap: Cap) -> float:
    """At least B/s on every row, for one of the cap's forms s."""
    axis = cap.axes[:, 0]
    # The first form weighs all directions alike.
    largest = np.max(axis**2) / cap.weights[0, 0]
    last_form = cap.weights[:-1, -1]
    if len(last_form) == len(axis) and last_form.all():
        terms = axis[:, None] * cap.axes / np.sqrt(last_form)
        terms -= terms.mean(axis=0)
        largest = min(largest, np.linalg.eigvalsh(terms.T @ terms)[-1] + ROUNDING * largest)
    return float(largest)


def _log_losses(axis: np.ndarray, rate: float, offsets: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray]:
    return (-np.log1p(-rate * _disagreements(axis, offsets * factors[:, None])).sum(),)
