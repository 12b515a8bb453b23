"""Limits on a covariance's eigenvalues with no dimension in them, from directions fixed on pilot rows.

Each rests on one scalar inequality. The argument is in docs/covariance-mathematics.md.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import linalg

from kernelpac.blocks import Rows
from kernelpac.blocks.rows import MEBIBYTE
from kernelpac.core.binomial import bernoulli_kl
from kernelpac.core.covariance.robust import weighted_gram
from kernelpac.core.covariance.sandwich import pair_differences

_SLACKS = np.geomspace(2e-3, 1, 24)
# The largest matrix whose eigenvalues are taken. With more rows and more columns, rows go in batches.
_LARGEST_GRAM = 2500
_ROUNDING = 1e-11
# Of an upper limit's δ, the part that pays for the sample mean.
_FOR_MEAN = 0.3


def sure_share(kurtosis: float, n: int, delta: float, *, centered: bool) -> float:
    """The share of a true variance that the sample's reaches, except with probability ``delta``."""
    if centered:
        return _share_of_mean(kurtosis, n, delta)
    by_pairs = _share_of_mean((kurtosis + 3) / 2, n // 2, delta)
    lost_to_mean = math.sqrt((3 + kurtosis / n) / (_FOR_MEAN * delta)) / n
    return max(by_pairs, _share_of_mean(kurtosis, n, (1 - _FOR_MEAN) * delta) - lost_to_mean)


def largest_outside(rows: Rows, axes: np.ndarray, *, centered: bool) -> tuple[np.ndarray, float]:
    """For each k, at least the largest sample variance outside the first k ``axes``; and the total."""
    n, (width, count) = len(rows), axes.shape
    origin = np.zeros(width) if centered else rows[np.arange(1)].collect()[0].astype(np.float64)
    if not centered:
        origin = origin + rows.sum(lambda block: ((block - origin).sum(axis=0),))[0] / n
    rows = rows.through(partial(_less, origin))
    tops, total = np.zeros(count), 0.0
    for trace, deflated in _deflated_grams(rows, axes):
        # The largest eigenvalue of a sum is at most the sum of its terms' largest.
        tops += [linalg.eigvalsh(gram, subset_by_index=(len(gram) - 1,) * 2)[0] for gram in deflated]
        total += trace
    return (np.maximum(tops, 0) + _ROUNDING * total) / (n - (not centered)), total / (n - (not centered))


def least_within(
    pilot: np.ndarray, scores: Rows, delta: float, rng: np.random.Generator, *, centered: bool
) -> np.ndarray:
    """For each k, a lower limit on the least variance within the first k columns of ``scores``.

    ``pilot`` holds the same columns, centred, on pilot rows. Each limit uses ``delta``.
    """
    n = len(scores)
    if not centered:
        scores, n = scores[rng.permutation(n)[: n - n % 2]].through(pair_differences), n // 2
    cost = math.log(1 / delta) / n
    bets = [_planned_weights(pilot[:, : k + 1], cost) for k in range(pilot.shape[1])]
    grams = scores.sum(partial(_softened_grams, bets), label="Certifying")
    matrices = (gram / n - np.diag(cost / weights) for gram, weights in zip(grams, bets, strict=True))
    return np.array(
        [max(0.0, (v := np.linalg.eigvalsh(m))[0] - _ROUNDING * np.abs(v).max()) for m in matrices]
    )


def least_total(
    pilot: np.ndarray, rows: Rows, delta: float, rng: np.random.Generator, *, centered: bool
) -> float:
    """A lower limit on the total variance. ``pilot`` holds pilot rows' distances from their centre."""
    if not centered:
        rows = rows[rng.permutation(len(rows))[: len(rows) - len(rows) % 2]].through(pair_differences)
    lengths = np.concatenate(list(rows.each(partial(np.linalg.norm, axis=1))))
    return float(
        least_within(pilot[:, None], Rows(lengths[:, None].astype(np.float64)), delta, rng, centered=True)[0]
    )


def _share_of_mean(kurtosis: float, n: int, delta: float) -> float:
    """For Y ≥ 0 with E Y² ≤ κ(E Y)², the worst law is a coin that shows κ·E Y with probability 1/κ."""
    return kurtosis * _lowest_rate(1 / kurtosis, math.log(1 / delta) / n)


def _lowest_rate(chance: float, cost: float) -> float:
    """The least q with kl(q‖chance) ≤ ``cost``, never rounded up."""
    low, high = 0.0, chance
    for _ in range(45):
        middle = (low + high) / 2
        low, high = (low, middle) if bernoulli_kl(middle, chance) <= cost else (middle, high)
    return low


def _less(origin: np.ndarray, block: np.ndarray) -> np.ndarray:
    return np.asarray(block - origin)


def _deflated_grams(rows: Rows, axes: np.ndarray) -> Iterator[tuple[float, Iterator[np.ndarray]]]:
    """For each batch of rows, its sum of squares and its Gram matrices less the first 0, 1, … axes."""
    width = len(axes)
    if width <= min(len(rows), _LARGEST_GRAM):
        (gram,) = rows.sum(lambda block: (block.T @ block,), label="Certifying")
        yield float(np.trace(gram)), _without_columns(gram, axes)
        return
    size = int(np.clip(rows.working_memory * MEBIBYTE / (16 * width), 200, _LARGEST_GRAM))
    for positions in np.array_split(np.arange(len(rows)), math.ceil(len(rows) / size)):
        batch = rows[positions].collect()
        gram, scores = batch @ batch.T, batch @ axes
        yield float(np.trace(gram)), (gram - scores[:, :k] @ scores[:, :k].T for k in range(axes.shape[1]))


def _without_columns(gram: np.ndarray, axes: np.ndarray) -> Iterator[np.ndarray]:
    for axis in axes.T:
        yield gram
        gram = gram - np.outer(axis, axis @ gram)
        gram -= np.outer(gram @ axis, axis)


def _planned_weights(pilot: np.ndarray, cost: float) -> np.ndarray:
    """A weight for each direction. Those with variance to spare get little, which keeps ‖z‖ small."""
    squares = pilot**2
    energy = squares.mean(axis=0)
    # A pilot without spread has no scale to offer, and any positive one is valid.
    energy = np.maximum(energy, 1e-13 * energy.max()) if energy.max() > 1e-280 else np.ones(len(energy))
    weakest = int(energy.argmin())
    options = cost / (_SLACKS[:, None] * energy[weakest] + (energy - energy[weakest]) / 2)
    kept = _softening(squares @ options.T).T @ squares[:, weakest] / len(pilot)
    return np.asarray(options[np.argmax(kept - cost / options[:, weakest])])


def _softening(sizes: np.ndarray) -> np.ndarray:
    return np.asarray(np.log1p(sizes + 1e-300) / (sizes + 1e-300))


def _softened_grams(bets: list[np.ndarray], scores: np.ndarray) -> tuple[np.ndarray, ...]:
    parts = ((scores[:, : len(weights)], weights) for weights in bets)
    return tuple(weighted_gram(part, _softening(part**2 @ weights))[0] for part, weights in parts)
