"""Limits on the average moments of rows in time order, which need no independence.

The argument is in docs/covariance-mathematics.md. Rows here are offsets from a centre that earlier rows gave.
Unless their mean is known to be zero they get a last column of ones, so that a matrix holds their mean too.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.covariance.cap import LARGEST_SIZE, cap_factor, lower_weight, upper_weight
from kernelpac.core.covariance.robust import psi, weighted_gram
from kernelpac.core.covariance.sandwich import Plan, in_original_units
from kernelpac.core.kernels.projection import Projection

# Multiples of the rate that would suit the pilot. The period may be far wilder, or far calmer.
_RATES = 2.2 ** np.array([-9, -7, -5.5, -4, -3, -2, -1, 0, 1, 2.5, 4.5, 7])
# Caps double in squared radius. Those within this many steps of the pilot's get half of δ.
_NEAR_STEPS = 2.5
# The tightest cap that is considered moves this share of the period's rows.
_MAX_MOVED_SHARE = 0.02
# From that one, this many wider caps are tried. The last has 180 times its radius.
_N_CAPS = 16
# The sizes of the constant t, in units of the root of the cost, each with its share of a side's δ.
# The small one suits a mean near the centre. A tenth of each side's δ is left for the squared length.
_CONSTANTS = ((0.4, 0.75), (2.0, 0.15))
_NO_CONSTANT = ((0.0, 0.9),)
# The constant takes at most half of the size that the cap allows.
_MAX_CONSTANT_SIZE = 0.4
# A lower limit has no cap to keep to, so it tries these multiples of the cap's rate.
_LOWER_RATE_MULTIPLES = (1, 3, 12)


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
    pilot: np.ndarray, period: Rows, axis: np.ndarray, deltas: Deltas, *, centered: bool, n_omitted: int = 0
) -> PeriodLimits:
    """The limits for the cap that suits the direction ``axis``, which may have seen the period.

    ``n_omitted`` more columns, in which every row is zero, are paid for but not computed.
    """
    n = len(period)
    d = pilot.shape[1]
    width = d if centered else d + 1
    # Only the choice of the cap and the constant rests on this.
    planning_cost = float(np.log(10 * (d + n_omitted) / deltas.upper)) / n
    lengths, scores = period.through(partial(_lengths_and_scores, axis)).collect().T
    if not centered:
        scores = scores - scores.mean()
    pilot_length = float(np.median(np.square(pilot).sum(axis=1))) or 1.0
    pilot_rate = math.sqrt(planning_cost) / pilot_length
    step = _best_step(pilot_rate * lengths, pilot_rate * scores**2, planning_cost)
    rate = pilot_rate * 2.0**-step
    cap_share = _delta_share_of_cap(step)
    factors = cap_factor(rate * lengths)
    is_unmoved = factors == 1
    sizes = rate * lengths * factors

    def matrix(side: int, row_rate: float, constant_size: float, delta: float) -> np.ndarray:
        """A limit from below (−1) or above (+1), with sizes ``row_rate``·‖z − c‖² + ``constant_size``."""
        row_sizes = sizes * row_rate / rate + constant_size
        weights = upper_weight(row_sizes) if side > 0 else is_unmoved * lower_weight(row_sizes)
        (gram,) = period.sum(partial(_capped_gram, width), np.sqrt(factors), weights, label="Certifying")
        cost = math.log((width + n_omitted) / (cap_share * delta)) / n
        form = np.append(np.full(d, row_rate), constant_size)[:width]
        return np.asarray(gram / n + side * np.diag(cost / form))

    lows = []
    highs = []
    for relative_size, share in _NO_CONSTANT if centered else _CONSTANTS:
        upper_constant = min(relative_size * math.sqrt(planning_cost), _MAX_CONSTANT_SIZE)
        upper_rate = rate * (1 - upper_constant / LARGEST_SIZE)
        highs.append(matrix(1, upper_rate, upper_constant, share * deltas.upper))
        lower_constant = max(upper_constant, 10 * relative_size * planning_cost)
        lower_delta = share * deltas.lower / len(_LOWER_RATE_MULTIPLES)
        for multiple in _LOWER_RATE_MULTIPLES:
            lows.append(matrix(-1, rate * multiple, lower_constant, lower_delta))

    # The squared length gets the tenth of each side's δ that is left.
    least_size = np.mean(is_unmoved * np.log1p(sizes)) - math.log(10 / (cap_share * deltas.lower)) / n
    most_size = np.mean(sizes * upper_weight(sizes)) + math.log(10 / (cap_share * deltas.upper)) / n
    # (1 − 1/e)·p̄ ≤ the observed share + log(1/δ′)/n.
    moved_share = (np.mean(~is_unmoved) + math.log(1 / (cap_share * deltas.other)) / n) / -math.expm1(-1)
    return PeriodLimits(
        lows,
        highs,
        lengths=(max(least_size, 0) / rate, most_size / rate),
        rate=rate,
        moved_share=min(float(moved_share), 1),
    )


def period_with_kurtosis(
    pilot: np.ndarray, period: Rows, kurtosis: float, deltas: Deltas, *, centered: bool, n_omitted: int = 0
) -> PeriodLimits:
    """One matrix below and one above for every rate that gives one. ``kurtosis`` is about the mean."""
    d = pilot.shape[1]
    values, axes = np.linalg.eigh(pilot.T @ pilot / len(pilot))
    values = np.maximum(values, 0) if values[-1] > 1e-280 else np.ones(d)
    # A short pilot cannot be trusted to say which directions will stay small, so it whitens only a little.
    spreads = np.sqrt(values + values[-1])
    n = len(period)
    trace = float(np.sum(values / spreads**2))
    if not centered:
        # About a centre that is not the mean, kurtosis can grow by 2.
        axes = np.pad(axes, (0, 1))
        spreads = np.append(spreads, 3)
        kurtosis = kurtosis + 2
        axes[d, d] = 1
        period = period.through(_with_ones)
    plan = Plan(np.zeros(len(axes)), axes, spreads, 0, 0)
    low_cost = math.log((len(axes) + n_omitted) * len(_RATES) / deltas.lower) / n
    high_cost = math.log((len(axes) + n_omitted) * len(_RATES) / deltas.upper) / n
    rates = _RATES * math.sqrt(2 * low_cost / (trace + 1))

    whitened = period.through(Projection(plan.center, axes / spreads))
    sums = whitened.sum(partial(_influence_sums, rates), label="Certifying")
    lower_grams, upper_grams, mean_size = (total / n for total in sums)
    trace_limit = _trace_limit(float(mean_size), kurtosis, rates, math.log(len(rates) / deltas.other) / n)
    # For each rate, 1 − λκ′T/2. Only those that leave it positive give an upper limit.
    rooms = 1 - rates * kurtosis * trace_limit / 2
    identity = np.eye(len(axes))
    lows = []
    highs = []
    for rate, room, lower_gram, upper_gram in zip(rates, rooms, lower_grams, upper_grams, strict=True):
        lows.append(in_original_units((lower_gram - low_cost * identity) / rate, plan))
        if room > 0:
            highs.append(in_original_units((upper_gram + high_cost * identity) / (rate * room), plan))
    return PeriodLimits(
        lows=[matrix for matrix in lows if np.isfinite(matrix).all()],
        highs=[matrix for matrix in highs if np.isfinite(matrix).all()],
    )


def about_the_mean(moments: np.ndarray) -> np.ndarray | None:
    """The covariance that goes with moments of rows and ones: their Schur complement, which keeps order."""
    if moments[-1, -1] <= 0:
        return None
    return np.asarray(moments[:-1, :-1] - np.outer(moments[-1, :-1], moments[-1, :-1] / moments[-1, -1]))


def farthest_mean(low: np.ndarray, high: np.ndarray) -> float:
    """The most that the mean's length can be, if the moments of rows and ones lie between these."""
    radius = (high - low) / 2
    uncertainty = math.sqrt(max(np.linalg.eigvalsh(radius[:-1, :-1])[-1], 0)) * math.sqrt(
        max(radius[-1, -1], 0)
    )
    return float(np.linalg.norm((high + low)[-1, :-1] / 2)) + uncertainty


def _delta_share_of_cap(step: int) -> float:
    """The share of δ for the cap ``step`` doublings from the pilot's. They add up to 1 over all integers."""
    return math.tanh(math.pi * _NEAR_STEPS) / (math.pi * _NEAR_STEPS * (1 + (step / _NEAR_STEPS) ** 2))


def _best_step(sizes: np.ndarray, squared_scores: np.ndarray, cost: float) -> int:
    """How often to halve the sizes, for the least that the weights add to a limit and the cap takes away."""
    far_size = float(np.quantile(sizes, 1 - _MAX_MOVED_SHARE)) or float(sizes.max()) or 1.0
    first = int(np.ceil(np.log2(far_size / LARGEST_SIZE)))

    def loss(step: int) -> float:
        factors = cap_factor(sizes * 2.0**-step)
        changes = factors * (upper_weight(sizes * 2.0**-step * factors) - 1) + (1 - factors)
        return float(np.mean(squared_scores * changes) + cost * 2.0**step)

    return min(range(first, first + _N_CAPS), key=loss)


def _lengths_and_scores(axis: np.ndarray, block: np.ndarray) -> np.ndarray:
    return np.column_stack([np.einsum("ij,ij->i", block, block), block @ axis])


def _with_ones(block: np.ndarray) -> np.ndarray:
    return np.column_stack([block, np.ones(len(block))])


def _capped_gram(
    width: int, block: np.ndarray, factors: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray]:
    return weighted_gram(_with_ones(block * factors[:, None])[:, :width], weights)


def _influence_sums(rates: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """For each rate, nλ·S(g) with g(a) = log(1 + a), and with g = ψ; and Σ‖z‖²."""
    sizes = np.einsum("ij,ij->i", z, z)
    divisors = np.maximum(sizes, 1e-300)
    lower_grams = [weighted_gram(z, np.log1p(rate * sizes) / divisors)[0] for rate in rates]
    upper_grams = [weighted_gram(z, psi(rate * sizes) / divisors)[0] for rate in rates]
    return np.array(lower_grams), np.array(upper_grams), float(sizes.sum())


def _trace_limit(observed: float, kurtosis: float, rates: np.ndarray, cost: float) -> float:
    """An upper limit on the period's mean of E[‖z‖² | the past], from the mean of ‖z‖²."""
    # Solve −log(1 − (1 − e^(−rκT))/κ) ≤ r·observed + cost for T. That limits 1 − e^(−rκT), if to below 1.
    limits = -kurtosis * np.expm1(-(rates * observed + cost))
    is_useful = limits < 1
    traces = -np.log1p(-limits[is_useful]) / (rates[is_useful] * kurtosis)
    return float(np.min(traces, initial=np.inf))
