"""Limits on the average second moment of rows in time order, which need no independence.

The argument is in docs/covariance-mathematics.md.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.covariance.robust import psi, weighted_gram
from kernelpac.core.covariance.sandwich import Plan, in_original_units
from kernelpac.core.kernels.projection import Projection

# Unless a kurtosis is given, expected fourth moments are assumed to be at most this many times the sample's.
FOURTH_MOMENT_MARGIN = 3
# Multiples of the rate that would suit the pilot. The period may be far wilder, or far calmer.
_RATES = 2.2 ** np.array([-9, -7, -5.5, -4, -3, -2, -1, 0, 1, 2.5, 4.5, 7])


@dataclass(frozen=True)
class Deltas:
    """What the lower matrices, the upper ones and the limit on the trace may each use in all."""

    lower: float
    upper: float
    trace: float


def period_matrices(
    pilot: np.ndarray, period: Rows, kurtosis: float | None, deltas: Deltas
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Matrices below and above the period's average second moment, one of each for every rate that gives one.

    Both sets of rows are already centred.
    """
    n, d = len(period), pilot.shape[1]
    values, axes = np.linalg.eigh(pilot.T @ pilot / len(pilot))
    values = np.maximum(values, 0) if values[-1] > 1e-280 else np.ones(d)
    # A short pilot cannot be trusted to say which directions will stay small, so it whitens only a little.
    plan = Plan(np.zeros(d), axes, np.sqrt(values + values[-1]), 0, 0)
    low_cost, high_cost = (math.log(d * len(_RATES) / delta) / n for delta in (deltas.lower, deltas.upper))
    rates = _RATES * math.sqrt(2 * low_cost / (np.sum(values / plan.spreads**2) + 1))

    whitened = period.through(Projection(plan.center, axes / plan.spreads))
    sums = whitened.sum(partial(_sums, rates), label="Certifying")
    below, above, second, fourth = (total / n for total in sums)
    identity = np.eye(d)
    lows = [(gram - low_cost * identity) / rate for gram, rate in zip(below, rates, strict=True)]
    highs = [(gram + high_cost * identity) / rate for gram, rate in zip(above, rates, strict=True)]
    if kurtosis is None:
        # The last term stands for directions that so many rows have not shown.
        assumed = FOURTH_MOMENT_MARGIN * (fourth + np.trace(fourth) / n * identity)
        highs = [high + rate * assumed / 2 for high, rate in zip(highs, rates, strict=True)]
    else:
        trace = _most_trace(float(second), kurtosis, rates, math.log(len(rates) / deltas.trace) / n)
        rooms = 1 - rates * kurtosis * trace / 2
        highs = [high / room for high, room in zip(highs, rooms, strict=True) if room > 0]
    lows, highs = ([in_original_units(matrix, plan) for matrix in side] for side in (lows, highs))
    return [m for m in lows if np.isfinite(m).all()], [m for m in highs if np.isfinite(m).all()]


def _sums(rates: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    sizes = np.einsum("ij,ij->i", z, z)
    below, above = (
        np.array([weighted_gram(z, soften(rate * sizes) / np.maximum(sizes, 1e-300))[0] for rate in rates])
        for soften in (np.log1p, psi)
    )
    return below, above, float(sizes.sum()), weighted_gram(z, sizes)[0]


def _most_trace(observed: float, kurtosis: float, rates: np.ndarray, cost: float) -> float:
    """An upper limit on the period's mean of E[‖z‖² | the past], from the mean of ‖z‖²."""
    used = -kurtosis * np.expm1(-(rates * observed + cost))
    return float(np.min(-np.log1p(-used[used < 1]) / (rates[used < 1] * kurtosis), initial=np.inf))
