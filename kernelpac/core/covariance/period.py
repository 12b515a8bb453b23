"""Limits on the average moments of rows in time order, which need no independence.

The argument is in docs/covariance-mathematics.md. Rows here are offsets from a centre that earlier rows gave.
Unless their mean is known to be zero they get a last column of ones, so that a matrix holds their mean too.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.covariance.cap import LARGEST_SIZE, raised, shrinking, softened
from kernelpac.core.covariance.robust import psi, weighted_gram
from kernelpac.core.covariance.sandwich import Plan, in_original_units
from kernelpac.core.kernels.projection import Projection

# Multiples of the rate that would suit the pilot. The period may be far wilder, or far calmer.
_RATES = 2.2 ** np.array([-9, -7, -5.5, -4, -3, -2, -1, 0, 1, 2.5, 4.5, 7])
# Caps double in squared radius. Those within this many steps of the pilot's get half of δ.
_NEAR_STEPS = 2.5
_MOST_MOVED = 0.02


@dataclass(frozen=True)
class Deltas:
    """What each kind of limit may use in all."""

    lower: float
    upper: float
    # With a kurtosis, for a limit on the trace. With a cap, for the share of rows that it moves.
    other: float


@dataclass(frozen=True)
class PeriodLimits:
    """Matrices below and above the average second moments, and limits on the average squared length."""

    lows: list[np.ndarray]
    highs: list[np.ndarray]
    lengths: tuple[float, float] = (0.0, math.inf)
    # The cap's form is this times a row's squared length.
    rate: float = 0.0
    moved_share: float = 0.0


def capped_period(
    pilot: np.ndarray, period: Rows, axis: np.ndarray, deltas: Deltas, *, centered: bool
) -> PeriodLimits:
    """The limits for the cap that suits the direction ``axis``, which may have seen the period."""
    n, d = len(period), pilot.shape[1]
    width, plain_cost = d + (not centered), float(np.log(10 * d / deltas.upper)) / n
    lengths, along = period.through(partial(_lengths_and_scores, axis)).collect().T
    first_rate = math.sqrt(plain_cost) / (float(np.median(np.square(pilot).sum(axis=1))) or 1.0)
    step = _best_step(
        first_rate * lengths, first_rate * (along - along.mean() * (not centered)) ** 2, plain_cost
    )
    rate, share = first_rate * 2.0**-step, _share_of(step)
    kept = shrinking(rate * lengths)
    is_whole = kept == 1

    sizes, lows, highs = rate * lengths * kept, [], []

    def matrix(side: int, row_rate: float, ones: float, delta: float) -> np.ndarray:
        """A limit for which a row's size is ``row_rate`` times its squared length, plus ``ones``."""
        own = sizes * row_rate / rate + ones
        weights = raised(own) if side > 0 else is_whole * softened(own)
        (gram,) = period.sum(partial(_capped_gram, width), np.sqrt(kept), weights, label="Certifying")
        cost = math.log(width / (share * delta)) / n
        return np.asarray(gram / n + side * np.diag(cost / np.append(np.full(d, row_rate), ones)[:width]))

    # The ones get a small size, which suits a mean near the centre, and a larger one. A tenth of each side's
    # δ is left for the squared length.
    for size, part in [(0.0, 0.9)] if centered else [(0.4, 0.75), (2.0, 0.15)]:
        ones = min(size * math.sqrt(plain_cost), 0.4)
        highs.append(matrix(1, rate * (1 - ones / LARGEST_SIZE), ones, part * deltas.upper))
        ones = max(ones, 10 * size * plain_cost)
        lows += [matrix(-1, rate * times, ones, part * deltas.lower / 3) for times in (1, 3, 12)]
    least, most = (math.log(10 / (share * delta)) / n for delta in (deltas.lower, deltas.upper))
    total = np.mean(is_whole * np.log1p(sizes)) - least, np.mean(sizes * raised(sizes)) + most
    moved = (np.mean(~is_whole) + math.log(1 / (share * deltas.other)) / n) / -math.expm1(-1)
    return PeriodLimits(lows, highs, (max(total[0], 0) / rate, total[1] / rate), rate, min(float(moved), 1))


def period_with_kurtosis(
    pilot: np.ndarray, period: Rows, kurtosis: float, deltas: Deltas, *, centered: bool
) -> PeriodLimits:
    """One matrix below and one above for every rate that gives one. ``kurtosis`` is about the mean."""
    d = pilot.shape[1]
    values, axes = np.linalg.eigh(pilot.T @ pilot / len(pilot))
    values = np.maximum(values, 0) if values[-1] > 1e-280 else np.ones(d)
    # A short pilot cannot be trusted to say which directions will stay small, so it whitens only a little.
    spreads = np.sqrt(values + values[-1])
    n, trace = len(period), float(np.sum(values / spreads**2))
    if not centered:
        # About a centre that is not the mean, kurtosis can grow by 2.
        axes, spreads, kurtosis = np.pad(axes, (0, 1)), np.append(spreads, 3), kurtosis + 2
        axes[d, d], period = 1, period.through(_with_ones)
    plan = Plan(np.zeros(len(axes)), axes, spreads, 0, 0)
    low_cost, high_cost = (
        math.log(len(axes) * len(_RATES) / delta) / n for delta in (deltas.lower, deltas.upper)
    )
    rates = _RATES * math.sqrt(2 * low_cost / (trace + 1))

    sums = period.through(Projection(plan.center, axes / spreads)).sum(
        partial(_sums, rates), label="Certifying"
    )
    below, above, second = (total / n for total in sums)
    trace = _most_trace(float(second), kurtosis, rates, math.log(len(rates) / deltas.other) / n)
    identity, rooms = np.eye(len(axes)), 1 - rates * kurtosis * trace / 2
    lows = [(gram - low_cost * identity) / rate for gram, rate in zip(below, rates, strict=True)]
    highs = [(above[at] + high_cost * identity) / (rates[at] * rooms[at]) for at in np.flatnonzero(rooms > 0)]
    lows, highs = ([in_original_units(matrix, plan) for matrix in side] for side in (lows, highs))
    return PeriodLimits([m for m in lows if np.isfinite(m).all()], [m for m in highs if np.isfinite(m).all()])


def about_the_mean(moments: np.ndarray) -> np.ndarray | None:
    """The covariance that goes with these moments of rows and ones. It keeps their order as matrices."""
    if moments[-1, -1] <= 0:
        return None
    return np.asarray(moments[:-1, :-1] - np.outer(moments[-1, :-1], moments[-1, :-1] / moments[-1, -1]))


def farthest_mean(low: np.ndarray, high: np.ndarray) -> float:
    """The most that the mean's length can be, if the moments of rows and ones lie between these."""
    radius = (high - low) / 2
    unknown = math.sqrt(max(np.linalg.eigvalsh(radius[:-1, :-1])[-1], 0)) * math.sqrt(max(radius[-1, -1], 0))
    return float(np.linalg.norm((high + low)[-1, :-1] / 2)) + unknown


def _share_of(step: int) -> float:
    """These add up to 1 over all whole numbers."""
    return math.tanh(math.pi * _NEAR_STEPS) / (math.pi * _NEAR_STEPS * (1 + (step / _NEAR_STEPS) ** 2))


def _best_step(sizes: np.ndarray, along: np.ndarray, cost: float) -> int:
    """How often to halve the sizes, for the least that the weights add to a limit and the cap takes away."""
    usual = float(np.quantile(sizes, 1 - _MOST_MOVED)) or float(sizes.max()) or 1.0
    first = int(np.ceil(np.log2(usual / LARGEST_SIZE)))

    def loss(step: int) -> float:
        kept = shrinking(sizes * 2.0**-step)
        changes = kept * (raised(sizes * 2.0**-step * kept) - 1) + (1 - kept)
        return float(np.mean(along * changes) + cost * 2.0**step)

    return min(range(first, first + 16), key=loss)


def _lengths_and_scores(axis: np.ndarray, block: np.ndarray) -> np.ndarray:
    return np.column_stack([np.einsum("ij,ij->i", block, block), block @ axis])


def _with_ones(block: np.ndarray) -> np.ndarray:
    return np.column_stack([block, np.ones(len(block))])


def _capped_gram(
    width: int, block: np.ndarray, factors: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray]:
    return weighted_gram(_with_ones(block * factors[:, None])[:, :width], weights)


def _sums(rates: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    sizes = np.einsum("ij,ij->i", z, z)
    below, above = (
        np.array([weighted_gram(z, soften(rate * sizes) / np.maximum(sizes, 1e-300))[0] for rate in rates])
        for soften in (np.log1p, psi)
    )
    return below, above, float(sizes.sum())


def _most_trace(observed: float, kurtosis: float, rates: np.ndarray, cost: float) -> float:
    """An upper limit on the period's mean of E[‖z‖² | the past], from the mean of ‖z‖²."""
    used = -kurtosis * np.expm1(-(rates * observed + cost))
    return float(np.min(-np.log1p(-used[used < 1]) / (rates[used < 1] * kurtosis), initial=np.inf))
