"""Upper limits on a covariance's eigenvalues from a kurtosis bound, with no dimension in them.

Each rests on one scalar inequality. The argument is in docs/covariance-mathematics.md.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from kernelpac.blocks import Rows
from kernelpac.blocks.rows import MEBIBYTE
from kernelpac.core.binomial import bernoulli_kl

# The largest matrix whose eigenvalues are taken. With more rows and more columns, rows go in batches.
LARGEST_GRAM = 2500
# The share of a matrix's size by which a limit is widened, well above float64's error in an eigenvalue.
ROUNDING = 1e-11
# Of an upper limit's δ, the part that pays for the sample mean.
_MEAN_SHARE = 0.3
# Smaller batches would loosen the limit much, whatever memory they saved.
_MIN_BATCH_ROWS = 200
# Each halves the bracket, which ends about 1e-14 as wide as it began.
_BISECTION_STEPS = 45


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
        usable_pairs = pairs[usable[pairs].all(axis=1)]
        return cls(rows[usable_pairs.ravel()].through(_pair_differences), len(pairs))


def sure_share(kurtosis: float, n: int, delta: float, *, centered: bool) -> float:
    """ρ, the share of a true variance that the sample's reaches, except with probability ``delta``."""
    if centered:
        return _share_of_mean(kurtosis, n, delta)
    by_pairs = _share_of_mean((kurtosis + 3) / 2, n // 2, delta)
    lost_to_mean = math.sqrt((3 + kurtosis / n) / (_MEAN_SHARE * delta)) / n
    return max(by_pairs, _share_of_mean(kurtosis, n, (1 - _MEAN_SHARE) * delta) - lost_to_mean)


def largest_outside(rows: Rows, axes: np.ndarray, *, centered: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each k, at least the largest sample variance outside the first k ``axes``; and each column's."""
    n = len(rows)
    width, count = axes.shape
    origin = np.zeros(width)
    if not centered:
        # Summing about a row keeps the digits of columns whose mean is far larger than their spread.
        first_row = rows[np.arange(1)].collect()[0].astype(np.float64)
        origin = first_row + rows.sum(lambda block: ((block - first_row).sum(axis=0),))[0] / n
    offsets = rows.through(partial(_minus, origin))
    (squares,) = offsets.sum(lambda block: (np.einsum("ij,ij->j", block, block),))
    tops = np.zeros(count)
    for deflated in _deflated_grams(offsets, axes):
        # The largest eigenvalue of a sum is at most the sum of its terms' largest.
        tops += [linalg.eigvalsh(gram, subset_by_index=(len(gram) - 1,) * 2)[0] for gram in deflated]
    degrees_of_freedom = n if centered else n - 1
    return (np.maximum(tops, 0) + ROUNDING * squares.sum()) / degrees_of_freedom, squares / degrees_of_freedom


def batches(rows: Rows, width: int) -> list[np.ndarray]:
    """Positions of rows, in batches whose matrix of all pairs is small enough."""
    size = int(np.clip(rows.working_memory * MEBIBYTE / (16 * width), _MIN_BATCH_ROWS, LARGEST_GRAM))
    return np.array_split(np.arange(len(rows)), math.ceil(len(rows) / size))


def _pair_differences(block: np.ndarray) -> np.ndarray:
    """(x − x′)/√2 for neighbouring rows: draws with mean zero and the rows' covariance."""
    return np.asarray(np.subtract(block[1::2], block[:-1:2], dtype=np.float64) / math.sqrt(2))


def _share_of_mean(kurtosis: float, n: int, delta: float) -> float:
    """For Y ≥ 0 with E Y² ≤ κ(E Y)², the worst law is a coin that shows κ·E Y with probability 1/κ."""
    return kurtosis * _lowest_rate(1 / kurtosis, math.log(1 / delta) / n)


def _lowest_rate(chance: float, cost: float) -> float:
    """The least q with kl(q‖chance) ≤ ``cost``, never rounded up."""
    low = 0.0
    high = chance
    for _ in range(_BISECTION_STEPS):
        middle = (low + high) / 2
        if bernoulli_kl(middle, chance) <= cost:
            high = middle
        else:
            low = middle
    return low


def _minus(origin: np.ndarray, block: np.ndarray) -> np.ndarray:
    return np.asarray(block - origin)


def _deflated_grams(rows: Rows, axes: np.ndarray) -> Iterator[Iterator[np.ndarray]]:
    """For each batch of rows, its Gram matrices less the first 0, 1, … axes."""
    if len(axes) <= min(len(rows), LARGEST_GRAM):
        yield _without_columns(rows.sum(lambda block: (block.T @ block,), label="Certifying")[0], axes)
        return
    for positions in batches(rows, len(axes)):
        batch = rows[positions].collect()
        gram = batch @ batch.T
        scores = batch @ axes
        yield (gram - scores[:, :k] @ scores[:, :k].T for k in range(axes.shape[1]))


def _without_columns(gram: np.ndarray, axes: np.ndarray) -> Iterator[np.ndarray]:
    for axis in axes.T:
        yield gram
        gram = gram - np.outer(axis, axis @ gram)
        gram -= np.outer(gram @ axis, axis)
