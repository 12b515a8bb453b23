"""Points that stand for rows without being rows: each mixes a row with two of its near neighbours.

A model keeps these as landmarks and references, so that no row can be read off its file.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kernelpac.core.kernels.metric import MOST_COLUMNS

# Partners come from this many nearest rows that are not copies. Farther ones would blur the data's shape.
_PARTNERS_FROM = 7
# So many neighbours are searched that copies do not fill them all.
_SEARCHED = 32
# A neighbour this much nearer than the farthest one searched is a copy, and mixing with it would hide little.
_COPY = 0.1
# A neighbour this much farther than usual, and than the nearest, lies across a gap.
_GAP = 3.0
# The range of a row's own weight: about half, so that the mixture is near it and clearly not it.
_OWN_WEIGHT = (0.4, 0.55)
# The range of the first partner's share of the remainder, so that neither partner's weight vanishes.
_FIRST_PARTNERS_SHARE = (0.3, 0.7)
# A row repeated this often is a common value and nobody's own...
_COMMON_COUNT = 20
# ...if it is also this share of the rows.
_COMMON_SHARE = 0.05
# Distances computed at once: 4 MiB, which stay in a processor's cache.
_MOST_PAIRS = 2**19
# Coordinates are clipped here, so that fill values can still be squared.
_FARTHEST = 1e100


@dataclass(frozen=True)
class Mixing:
    """For each anchor, two partners' numbers, (m, 2), and the weights of itself and of those, (m, 3)."""

    partners: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, anchors: np.ndarray, pool: np.ndarray, apart: float = 1.0) -> Self:
        """Partners among the rows of ``pool``.

        An anchor stays as it is if the nearest row is beyond ``apart`` times the farthest one searched.
        """
        kept, counts = _distinct(pool)
        numbers, squared = _neighbours(anchors, pool[kept])
        # Counted as at distance 0, these come first and are passed over like any other copy.
        marked = np.where(_are_copies_in_every_column(anchors, pool[kept], numbers), 0, squared)
        order = np.argsort(marked, axis=1, kind="stable")
        mixing = cls.among(np.take_along_axis(kept[numbers], order, 1), np.take_along_axis(marked, order, 1))
        common = is_common(counts[numbers[:, 0]], len(pool))
        isolated = squared[:, 0] > apart**2 * squared[:, -1]
        mixing.weights[common | isolated] = [1, 0, 0]
        return mixing

    @classmethod
    def among(cls, numbers: np.ndarray, squared: np.ndarray) -> Self:
        """Partners among each anchor's neighbours, given with their squared distances, nearest first."""
        m, k = numbers.shape
        row_numbers = np.arange(m)
        rng = np.random.default_rng(0)
        # By the usual reach, the rows of a small, far cluster are neither copies nor anyone else's partners.
        usual = np.median(squared[:, -1])
        is_copy = squared <= _COPY**2 * np.minimum(squared[:, -1:], usual)
        n_copies = np.minimum(is_copy.sum(axis=1), k - 1)
        to_nearest = squared[row_numbers, n_copies]
        n_before_gap = (squared <= _GAP**2 * np.maximum(to_nearest, usual)[:, None]).sum(axis=1)
        n_choices = np.minimum(np.clip(n_before_gap - n_copies, 2, _PARTNERS_FROM), k - n_copies)
        # Two different choices, where there are two.
        one = (rng.random(m) * n_choices).astype(np.intp)
        other = (one + 1 + (rng.random(m) * (n_choices - 1)).astype(np.intp)) % n_choices
        places = n_copies[:, None] + np.column_stack([one, other])
        # Whoever knew the weights could solve for the rows, so they follow distances that no file holds.
        ratio = to_nearest / np.maximum(squared.mean(axis=1), 1e-300)
        waves = np.cos(2 * np.pi * rng.random((2, m)) + np.outer([23, 37], ratio))
        own = np.interp(waves[0], (-1, 1), _OWN_WEIGHT)
        share = np.interp(waves[1], (-1, 1), _FIRST_PARTNERS_SHARE)
        weights = np.column_stack([own, (1 - own) * share, (1 - own) * (1 - share)])
        return cls(numbers[row_numbers[:, None], places], weights)

    def __call__(self, anchors: np.ndarray, pool: np.ndarray) -> np.ndarray:
        mixed = self.weights[:, :1] * anchors
        for partners, weights in zip(self.partners.T, self.weights.T[1:], strict=True):
            mixed += weights[:, None] * pool[partners]
        return np.asarray(mixed)


def mixtures(anchors: np.ndarray, pool: np.ndarray, apart: float = 1.0) -> np.ndarray:
    """Each anchor mixed with two of its neighbours in ``pool``; see `Mixing.of`."""
    return Mixing.of(anchors, pool, apart)(anchors, pool)


def is_common(counts: np.ndarray, n_rows: int) -> np.ndarray:
    """Whether values that occur so often among ``n_rows`` are nobody's own, and so need no mixing."""
    return np.asarray(counts >= max(_COMMON_COUNT, _COMMON_SHARE * n_rows))


def _are_copies_in_every_column(anchors: np.ndarray, pool: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Which of each anchor's neighbours are copies of it once all columns are on one scale.

    A learned metric shrinks most columns, so that other rows come as near as copies do. But it can be undone.
    """
    if pool.shape[1] > MOST_COLUMNS:
        return np.zeros(numbers.shape, bool)
    pool = np.clip(pool.astype(np.float64), -_FARTHEST, _FARTHEST)
    anchors = np.clip(anchors.astype(np.float64), -_FARTHEST, _FARTHEST)
    spreads = np.abs(pool - pool.mean(axis=0)).mean(axis=0)
    spreads[spreads == 0] = np.inf
    squared = np.column_stack([np.square((pool[at] - anchors) / spreads).sum(axis=1) for at in numbers.T])
    farthest = squared.max(axis=1, keepdims=True)
    return np.asarray(squared <= _COPY**2 * np.minimum(farthest, np.median(farthest)))


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position of the first of each set of equal rows, in order, and the sets' sizes."""
    keys = np.ascontiguousarray(rows).view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    order = np.argsort(firsts)
    return firsts[order], counts[order]


def _neighbours(anchors: np.ndarray, pool: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `nearest`, by a partition, which is quicker for this many neighbours."""
    centre = np.median(pool[:: len(pool) // 100 + 1].astype(np.float64).clip(-_FARTHEST, _FARTHEST), axis=0)
    anchors = np.clip(anchors - centre, -_FARTHEST, _FARTHEST)
    pool = np.clip(pool - centre, -_FARTHEST, _FARTHEST)
    k = min(_SEARCHED, len(pool))
    lengths = np.einsum("ij,ij->i", pool, pool)
    numbers = []
    squared = []
    for part in np.array_split(anchors, len(anchors) * len(pool) // _MOST_PAIRS + 1):
        distances = (-2 * part) @ pool.T
        distances += lengths
        closest = np.argpartition(distances, k - 1, axis=1)[:, :k]
        least = np.take_along_axis(distances, closest, axis=1) + np.einsum("ij,ij->i", part, part)[:, None]
        order = np.argsort(least, axis=1)
        numbers.append(np.take_along_axis(closest, order, axis=1))
        squared.append(np.take_along_axis(least, order, axis=1))
    return np.concatenate(numbers), np.maximum(np.concatenate(squared), 0)
