"""Limits on the eigenvalues of a normalised kernel's operator, from directions fixed on pilot rows.

Each limit rests on one scalar inequality, for one unknown but fixed eigenvector, so no
dimension enters. The argument is in docs/mathematics.md, under "Kernel spectra".
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from kernelpac.blocks import Rows
from kernelpac.core.covariance.robust import weighted_gram
from kernelpac.core.spectra.centring import Centre, least_variance
from kernelpac.core.spectra.residuals import ROUNDING, Residuals

# An upper limit takes log(1 − ‖z‖²), so its weights stay below 1.
_MOST_UPPER_WEIGHT = 0.9
# The confidence terms that are tried, as shares of the energy: from very many rows to hardly any.
_SLACKS = np.geomspace(1e-3, 1, 22)
# Weights are planned on this many pilot rows. Any weights are valid, so more would only cost time.
_PLANNING_ROWS = 2000
# The shares of the residual's room that are tried for the excess. The coupling gets the remainder.
_EXCESS_SHARES = (0.1, 0.4)
# The search for the residual's room starts below any that matters, and ends when it could gain less than
# this share of the limit. That takes a handful of steps. Every room is valid.
_LEAST_ROOM = 1e-7
_BALANCED = 1e-6
_MAX_BALANCING_STEPS = 20
# The share of a centred lower limit's δ that goes to the mean, whose error enters only as a square.
_MEAN_SHARE = 0.1


@dataclass(frozen=True)
class _Bet:
    """The diagonal of W², fixed on the pilot, for the directions ``first`` onward and for the residual."""

    first: int
    weights: np.ndarray
    # Zero for a lower limit, which does not look at the residual.
    residual_weight: float = 0.0
    # What was subtracted from the scores.
    origin: np.ndarray | None = None

    def excess(self, scores: np.ndarray) -> np.ndarray:
        """a or b: how far each row's factor, log(1 + ‖z‖²)/‖z‖² or −log(1 − ‖z‖²)/‖z‖², is from 1."""
        squares = scores**2
        size = squares[:, self.first : self.first + len(self.weights)] @ self.weights + 1e-300
        if not self.residual_weight:
            return np.asarray(np.maximum(1 - np.log1p(size) / size, 0))
        explained = squares.sum(axis=1)
        if self.origin is not None:
            explained += 2 * (scores @ self.origin) + self.origin @ self.origin
        size += self.residual_weight * np.maximum(1 - explained, 0)
        return np.asarray(np.maximum(-np.log1p(-size) / size - 1, 0))


@dataclass(frozen=True)
class EnergyLimits:
    """For each k from 0: limits on the energy within directions 0 to k, and outside directions 0 to k − 1."""

    least_within: np.ndarray
    most_outside: np.ndarray
    # mean f fᵀ on the counted rows.
    gram: np.ndarray


def energy_limits(
    pilot_scores: Rows,
    scores: Rows,
    residuals: Residuals,
    count: int,
    delta: float | np.ndarray,
    rng: np.random.Generator,
    ranks: Sequence[int] | None = None,
    centre: Centre | None = None,
) -> EnergyLimits:
    """Limits that bracket the first ``count`` eigenvalues; each single limit uses ``delta``.

    That may be an array of shape (2, count), with one for each lower limit and for each upper one.
    The scores are coordinates along the same orthonormal directions, on pilot and on counted rows.
    If ``ranks`` are given, the limits at all others stay 0 and 1.
    With a ``centre`` the limits are on variances, and ``residuals`` must have been measured about it.
    """
    lower_deltas, upper_deltas = np.broadcast_to(delta, (2, count))
    energy_share = 1.0 if centre is None else 1 - _MEAN_SHARE
    lower_costs = [_cost(energy_share * one, len(scores)) for one in lower_deltas]
    upper_costs = [_cost(one, len(scores)) for one in upper_deltas]
    if centre is not None:
        pilot_scores = pilot_scores.through(centre.subtracted_from)
        scores = scores.through(centre.subtracted_from)
    pilot = pilot_scores.sample(_PLANNING_ROWS, rng).collect()
    width = pilot.shape[1]
    ranks = range(count) if ranks is None else ranks
    lower_bets = [_plan_lower(pilot, k, lower_costs[k]) for k in ranks if k < width]
    upper_bets = [_plan_upper(pilot, k, upper_costs[k], centre) for k in ranks if k <= width]
    mean, gram, excesses, peaks = _summarise(scores, lower_bets + upper_bets)

    lower = np.zeros(count)
    upper = np.ones(count)
    for at, bet in enumerate(lower_bets):
        k = len(bet.weights) - 1
        matrix = gram[: k + 1, : k + 1] - excesses[at] - np.diag(lower_costs[k] / bet.weights)
        if centre is None:
            lower[k] = max(0.0, float(np.linalg.eigvalsh(matrix)[0]) - ROUNDING)
        else:
            two_sided_cost = _cost(_MEAN_SHARE * lower_deltas[k] / 2, len(scores))
            lower[k] = least_variance(matrix, mean[: k + 1], two_sided_cost)
    for at, bet in enumerate(upper_bets, len(lower_bets)):
        k = bet.first
        upper[k] = _upper_limit(gram, excesses[at], peaks[at], bet, residuals, upper_costs[k])
    return EnergyLimits(lower, upper, gram)


def descending_limits(lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tighten limits by what is always true: the eigenvalues descend and add up to at most 1."""
    lower = np.maximum.accumulate(lower[::-1])[::-1]
    upper = np.minimum(upper, (1 - np.cumsum(lower) + lower))
    upper = np.minimum.accumulate(np.minimum(upper, 1 / np.arange(1, len(upper) + 1)))
    return np.minimum(lower, upper), upper


def _cost(delta: float, n: int) -> float:
    return math.log(1 / delta) / n


def _summarise(scores: Rows, bets: list[_Bet]) -> tuple[np.ndarray, np.ndarray, list[np.ndarray], np.ndarray]:
    """mean f; mean f fᵀ; for each bet, the latter weighted by the excess; and each bet's largest excess."""
    totals: list[np.ndarray] = []
    peaks = np.zeros(len(bets))
    for terms, block_peaks in scores.each(partial(_block_terms, bets)):
        totals = [a + b for a, b in zip(totals, terms, strict=True)] if totals else terms
        peaks = np.maximum(peaks, block_peaks)
    mean, gram, *excesses = (total / len(scores) for total in totals)
    return mean, gram, excesses, peaks


def _block_terms(bets: list[_Bet], scores: np.ndarray) -> tuple[list[np.ndarray], list[float]]:
    terms = [scores.sum(axis=0), scores.T @ scores]
    peaks = []
    for bet in bets:
        excess = bet.excess(scores)
        terms += weighted_gram(scores[:, bet.first : bet.first + len(bet.weights)], excess)
        peaks.append(float(excess.max()))
    return terms, peaks


def _plan_lower(pilot: np.ndarray, k: int, cost: float) -> _Bet:
    """Weights on directions 0 to k. Those with energy to spare get little, which keeps ‖z‖ small."""
    energy = np.mean(pilot[:, : k + 1] ** 2, axis=0) + ROUNDING
    weakest = int(energy.argmin())
    spare = (energy - energy[weakest]) / 2
    bets = [_Bet(0, cost / (slack * energy[weakest] + spare)) for slack in _SLACKS]
    return min(bets, key=lambda bet: _forecast(bet, pilot, weakest, cost / bet.weights[weakest]))


def _plan_upper(pilot: np.ndarray, k: int, cost: float, centre: Centre | None) -> _Bet:
    """Weights on directions k onward and on the residual, smaller the further each is below the k-th."""
    origin = None if centre is None else centre.scores
    most_weight = _MOST_UPPER_WEIGHT / (1.0 if centre is None else centre.squared_radius)
    if k == pilot.shape[1]:
        return _Bet(k, np.empty(0), most_weight, origin)
    energy = np.mean(pilot[:, k:] ** 2, axis=0) + ROUNDING
    top = energy.max()
    spare = (top - energy) / 2
    residual_spare = (top - energy[-1]) / 3
    least = cost / most_weight
    penalties = least + _SLACKS * top
    bets = [
        _Bet(k, cost / (penalty + spare), cost / (penalty + residual_spare), origin) for penalty in penalties
    ]
    return min(bets, key=lambda bet: _forecast(bet, pilot, k, cost / bet.weights.max()))


def _forecast(bet: _Bet, pilot: np.ndarray, k: int, penalty: float) -> float:
    """How far the bet's limit on direction k will be from the truth, if counted rows are like the pilot."""
    return penalty + float(bet.excess(pilot) @ pilot[:, k] ** 2) / len(pilot)


def _upper_limit(
    gram: np.ndarray, excess: np.ndarray, peak: float, bet: _Bet, residuals: Residuals, cost: float
) -> float:
    """An upper limit on the greatest energy outside the first directions. ``peak`` is the largest b."""
    k = bet.first
    outside = residuals.norm + cost / bet.residual_weight
    if not len(bet.weights):
        return outside + peak * residuals.norm
    inside = gram[k:, k:] + excess + np.diag(cost / bet.weights)
    outside += peak * residuals.norm

    # Each cross term is split between the two blocks; any split is valid, so search for the best.
    crosses = [
        residuals.coupling[k:, k:] / (1 - share) + excess * (peak * residuals.norm / share)
        for share in _EXCESS_SHARES
    ]
    return ROUNDING + min(_balanced_limit(inside, cross, outside) for cross in crosses)


def _balanced_limit(inside: np.ndarray, cross: np.ndarray, outside: float) -> float:
    """The larger of λ_max(inside + cross/room) and outside + room, for a room at which they nearly meet."""
    room = _LEAST_ROOM
    for _ in range(_MAX_BALANCING_STEPS):
        top, vector = _top_eigenpair(inside + cross / room)
        limit = max(top, outside + room)
        if limit <= (outside + room) * (1 + _BALANCED):
            break
        # Where they would meet if this vector stayed on top. That is nearer to the best room, and below it.
        gap = vector @ inside @ vector - outside
        room = max(room, gap / 2 + math.sqrt(gap**2 / 4 + max(vector @ cross @ vector, 0)))
    return float(limit)


def _top_eigenpair(matrix: np.ndarray) -> tuple[float, np.ndarray]:
    values, vectors = linalg.eigh(matrix, subset_by_index=(len(matrix) - 1,) * 2)
    # LAPACK's search for a subset may return nothing where eigenvalues tie.
    if not len(values):
        values, vectors = linalg.eigh(matrix)
    return float(values[-1]), vectors[:, -1]
