"""Points that stand for rows without being rows: each mixes a row with two of its near neighbours.

A model keeps these as landmarks and references, so that no row can be read off its file.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

# Partners come from the nearest few that are not copies, found among so many that copies do not fill them.
_PARTNERS_FROM, _SEARCHED = 7, 32
# A neighbour this much nearer than the farthest one searched is a copy, and mixing with it would hide little.
_COPY = 0.1
# A neighbour this much farther than usual, and than the nearest, lies across a gap.
_GAP = 3.0
_OWN_WEIGHT, _FIRST_PARTNERS_SHARE = (0.4, 0.55), (0.3, 0.7)
# A row repeated this often, and in this share of the rows, is a common value and nobody's own.
_COMMON_COUNT, _COMMON_SHARE = 20, 0.05
_MOST_PAIRS = 2**19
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
        mixing = cls.among(kept[numbers], squared)
        common = counts[numbers[:, 0]] >= max(_COMMON_COUNT, _COMMON_SHARE * len(pool))
        mixing.weights[common | (squared[:, 0] > apart**2 * squared[:, -1])] = 1, 0, 0
        return mixing

    @classmethod
    def among(cls, numbers: np.ndarray, squared: np.ndarray) -> Self:
        """Partners among each anchor's neighbours, given with their squared distances, nearest first."""
        m, k = numbers.shape
        every, rng = np.arange(m), np.random.default_rng(0)
        # By the usual reach, the rows of a small, far cluster are neither copies nor anyone else's partners.
        usual = np.median(squared[:, -1])
        first = np.minimum((squared <= _COPY**2 * np.minimum(squared[:, -1:], usual)).sum(axis=1), k - 1)
        near = (squared <= _GAP**2 * np.maximum(squared[every, first], usual)[:, None]).sum(axis=1)
        choices = np.minimum(np.clip(near - first, 2, _PARTNERS_FROM), k - first)
        one = (rng.random(m) * choices).astype(np.intp)
        other = (one + 1 + (rng.random(m) * (choices - 1)).astype(np.intp)) % choices
        places = first[:, None] + np.column_stack([one, other])
        # Whoever knew the weights could solve for the rows, so they follow distances that no file holds.
        ratio = squared[every, first] / np.maximum(squared.mean(axis=1), 1e-300)
        waves = np.cos(2 * np.pi * rng.random((2, m)) + np.outer([23, 37], ratio))
        own = np.interp(waves[0], (-1, 1), _OWN_WEIGHT)
        share = np.interp(waves[1], (-1, 1), _FIRST_PARTNERS_SHARE)
        weights = np.column_stack([own, (1 - own) * share, (1 - own) * (1 - share)])
        return cls(numbers[every[:, None], places], weights)

    def __call__(self, anchors: np.ndarray, pool: np.ndarray) -> np.ndarray:
        mixed = self.weights[:, :1] * anchors
        for partners, weights in zip(self.partners.T, self.weights.T[1:], strict=True):
            mixed += weights[:, None] * pool[partners]
        return np.asarray(mixed)


def mixtures(anchors: np.ndarray, pool: np.ndarray, apart: float = 1.0) -> np.ndarray:
    """Each anchor mixed with two of its neighbours in ``pool``; see `Mixing.of`."""
    return Mixing.of(anchors, pool, apart)(anchors, pool)


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position of the first of each set of equal rows, in order, and the sets' sizes."""
    keys = np.ascontiguousarray(rows).view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    order = np.argsort(firsts)
    return firsts[order], counts[order]


def _neighbours(anchors: np.ndarray, pool: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `nearest`, by a partition, which is quicker for this many neighbours."""
    centre = np.median(pool[:: len(pool) // 100 + 1].astype(np.float64).clip(-_FARTHEST, _FARTHEST), axis=0)
    anchors, pool = (np.clip(rows - centre, -_FARTHEST, _FARTHEST) for rows in (anchors, pool))
    k, lengths = min(_SEARCHED, len(pool)), np.einsum("ij,ij->i", pool, pool)
    numbers, squared = [], []
    for part in np.array_split(anchors, len(anchors) * len(pool) // _MOST_PAIRS + 1):
        distances = (-2 * part) @ pool.T
        distances += lengths
        found = np.argpartition(distances, k - 1, axis=1)[:, :k]
        least = np.take_along_axis(distances, found, axis=1) + np.einsum("ij,ij->i", part, part)[:, None]
        order = np.argsort(least, axis=1)
        numbers.append(np.take_along_axis(found, order, axis=1))
        squared.append(np.take_along_axis(least, order, axis=1))
    return np.concatenate(numbers), np.maximum(np.concatenate(squared), 0)
