"""Limits on a covariance's eigenvalues with no dimension in them, from directions fixed on pilot rows.

Each rests on one scalar inequality. The argument is in docs/covariance-mathematics.md.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from kernelpac.blocks import Rows
from kernelpac.blocks.rows import MEBIBYTE
from kernelpac.core.binomial import bernoulli_kl
from kernelpac.core.covariance.cap import softened
from kernelpac.core.covariance.robust import weighted_gram

_SLACKS = np.geomspace(2e-3, 1, 24)
# The largest matrix whose eigenvalues are taken. With more rows and more columns, rows go in batches.
LARGEST_GRAM = 2500
ROUNDING = 1e-11
# Of an upper limit's δ, the part that pays for the sample mean.
_FOR_MEAN = 0.3


@dataclass(frozen=True)
class Draws:
    """``n`` independent draws whose second moment is at most the covariance. Any not in ``rows`` is 0."""

    rows: Rows
    n: int

    @classmethod
    def of(
        cls, rows: Rows, rng: np.random.Generator, usable: np.ndarray | None, *, centered: bool
    ) -> "Draws":
        """The rows or, if their mean is unknown, differences of pairs. One with an unusable row is 0."""
        usable = np.ones(len(rows), bool) if usable is None else usable
        if centered:
            return cls(rows[np.flatnonzero(usable)], len(rows))
        # Pairs must be random: neighbours in a sorted file are alike.
        pairs = rng.permutation(len(rows))[: len(rows) // 2 * 2].reshape(-1, 2)
        return cls(rows[pairs[usable[pairs].all(axis=1)].ravel()].through(_pair_differences), len(pairs))

    def through(self, step: Callable[[Any], Any]) -> "Draws":
        """The draws after a row-wise function that keeps zero at zero."""
        return replace(self, rows=self.rows.through(step))


def sure_share(kurtosis: float, n: int, delta: float, *, centered: bool) -> float:
    """The share of a true variance that the sample's reaches, except with probability ``delta``."""
    if centered:
        return _share_of_mean(kurtosis, n, delta)
    by_pairs = _share_of_mean((kurtosis + 3) / 2, n // 2, delta)
    lost_to_mean = math.sqrt((3 + kurtosis / n) / (_FOR_MEAN * delta)) / n
    return max(by_pairs, _share_of_mean(kurtosis, n, (1 - _FOR_MEAN) * delta) - lost_to_mean)


def largest_outside(rows: Rows, axes: np.ndarray, *, centered: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each k, at least the largest sample variance outside the first k ``axes``; and each column's."""
    n, (width, count) = len(rows), axes.shape
    origin = np.zeros(width) if centered else rows[np.arange(1)].collect()[0].astype(np.float64)
    if not centered:
        origin = origin + rows.sum(lambda block: ((block - origin).sum(axis=0),))[0] / n
    rows = rows.through(partial(_less, origin))
    tops, (squares,) = np.zeros(count), rows.sum(lambda block: (np.einsum("ij,ij->j", block, block),))
    for deflated in _deflated_grams(rows, axes):
        # The largest eigenvalue of a sum is at most the sum of its terms' largest.
        tops += [linalg.eigvalsh(gram, subset_by_index=(len(gram) - 1,) * 2)[0] for gram in deflated]
    return (np.maximum(tops, 0) + ROUNDING * squares.sum()) / (n - (not centered)), squares / (
        n - (not centered)
    )


def least_within(pilot: np.ndarray, scores: Draws, cost: float) -> np.ndarray:
    """For each k, a lower limit on the least variance within the first k columns of ``scores``.

    ``pilot`` holds the same columns, centred, on pilot rows. ``cost`` is log(1/δ)/n for each limit.
    """
    if not len(scores.rows):
        return np.zeros(pilot.shape[1])
    bets = [_planned_weights(pilot[:, : k + 1], cost) for k in range(pilot.shape[1])]
    grams = scores.rows.sum(partial(_softened_grams, bets), label="Certifying")
    matrices = (gram / scores.n - np.diag(cost / weights) for gram, weights in zip(grams, bets, strict=True))
    return np.array(
        [max(0.0, (v := np.linalg.eigvalsh(m))[0] - ROUNDING * np.abs(v).max()) for m in matrices]
    )


def least_of_columns(pilot: np.ndarray, draws: Draws, cost: float) -> np.ndarray:
    """The same for each column alone."""
    if not len(draws.rows):
        return np.zeros(pilot.shape[1])
    rates = np.concatenate([_planned_weights(column[:500, None], cost) for column in pilot.T])
    (sums,) = draws.rows.sum(lambda block: (np.log1p(rates * block**2).sum(axis=0),))
    return np.asarray(np.maximum(sums / draws.n - cost, 0) / rates)


def batches(rows: Rows, width: int) -> list[np.ndarray]:
    """Positions of rows, in batches whose matrix of all pairs is small enough."""
    size = int(np.clip(rows.working_memory * MEBIBYTE / (16 * width), 200, LARGEST_GRAM))
    return np.array_split(np.arange(len(rows)), math.ceil(len(rows) / size))


def _pair_differences(block: np.ndarray) -> np.ndarray:
    """(x − x′)/√2 for neighbouring rows: draws with mean zero and the rows' covariance."""
    return np.asarray(np.subtract(block[1::2], block[:-1:2], dtype=np.float64) / math.sqrt(2))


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


def _deflated_grams(rows: Rows, axes: np.ndarray) -> Iterator[Iterator[np.ndarray]]:
    """For each batch of rows, its Gram matrices less the first 0, 1, … axes."""
    if len(axes) <= min(len(rows), LARGEST_GRAM):
        yield _without_columns(rows.sum(lambda block: (block.T @ block,), label="Certifying")[0], axes)
        return
    for positions in batches(rows, len(axes)):
        batch = rows[positions].collect()
        gram, scores = batch @ batch.T, batch @ axes
        yield (gram - scores[:, :k] @ scores[:, :k].T for k in range(axes.shape[1]))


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
    kept = softened(squares @ options.T).T @ squares[:, weakest] / len(pilot)
    return np.asarray(options[np.argmax(kept - cost / options[:, weakest])])


def _softened_grams(bets: list[np.ndarray], scores: np.ndarray) -> tuple[np.ndarray, ...]:
    parts = ((scores[:, : len(weights)], weights) for weights in bets)
    return tuple(weighted_gram(part, softened(part**2 @ weights))[0] for part, weights in parts)
