"""Nearest neighbours, for work in proportion to the number of points.

Those of a few probes are found exactly, in one pass over the rows. Those of every point are found by a forest
of random projection trees: the points are cut into leaves by random planes, several times over, and a point
is compared only with those that share a leaf with it. The closer two points are, the more rarely a plane
parts them. So a copy is all but sure to be found, and the neighbours that are missed are mostly far ones.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from kernelpac.blocks import Rows

# Ten times the most neighbours that are asked for, so that most of them lie in the point's own leaf.
_LEAF_SIZE = 1024
# With this many, a pair that one tree parts three times in five is still found 98 times in 100.
_TREES = 8
# Distances are first reduced to the minima of piles of this many, which is quicker than a selection on all.
_PILE_SIZE = 16
# A block's rows are sized to leave room for their distances to this many probes.
_MAX_PROBES = 256
# Keeps the squares of fill values, such as the largest float, finite.
_MAX_MAGNITUDE = 1e150


def nearest_neighbours(points: np.ndarray, k: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The distances and positions of about the ``k`` nearest others of each point, nearest first.

    The answer is exact where that costs no more.
    """
    n = len(points)
    everyone = np.arange(n)
    squared = np.full((n, k), np.inf)
    # Until a neighbour is found, a position beyond the last stands in for it.
    positions = np.full((n, k), n)
    if n <= _TREES * _LEAF_SIZE:
        for block in np.array_split(everyone, 1 + n**2 // _LEAF_SIZE**2):
            _offer(points, block, everyone, squared, positions)
    else:
        for _ in range(_TREES):
            for leaf in _leaves(points, everyone, rng):
                _offer(points, leaf, leaf, squared, positions)
    np.maximum(squared, 0, out=squared)
    order = np.argsort(squared, axis=1)
    return np.sqrt(np.take_along_axis(squared, order, 1)), np.take_along_axis(positions, order, 1)


def _leaves(points: np.ndarray, members: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The members in leaves of one size, cut across the lines between random pairs of them."""
    n_leaves = math.ceil(len(members) / _LEAF_SIZE)
    if n_leaves == 1:
        yield members
        return
    first, second = points[rng.choice(members, 2, replace=False)]
    ordered = members[np.argsort(points[members] @ (first - second))]
    for half in np.split(ordered, [len(members) * (n_leaves // 2) // n_leaves]):
        yield from _leaves(points, half, rng)


def _offer(
    points: np.ndarray,
    queries: np.ndarray,
    candidates: np.ndarray,
    squared: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Put any nearer candidates into the queries' lines of ``squared`` and ``positions``."""
    k = squared.shape[1]
    own = points[queries]
    others = points[candidates]
    known = positions[queries]
    # A line for each query: its known neighbours, the candidates, and a spare column for all other points.
    choices = np.empty((len(queries), k + len(candidates) + 1))
    choices[:, :k] = squared[queries]
    # Two extra columns make the whole square one matrix product.
    left = np.column_stack([-2 * own, np.einsum("ij,ij->i", own, own), np.ones(len(own))])
    right = np.column_stack([others, np.ones(len(others)), np.einsum("ij,ij->i", others, others)])
    np.matmul(left, right.T, out=choices[:, k:-1])

    # No point is its own neighbour, and none is listed twice.
    column_of = np.full(len(points) + 1, -1)
    column_of[candidates] = k + np.arange(len(candidates))
    lines = np.arange(len(queries))[:, None]
    choices[lines, column_of[np.column_stack([queries, known])]] = np.inf

    kept = np.argpartition(choices[:, :-1], k - 1, axis=1)[:, :k]
    squared[queries] = choices[lines, kept]
    positions[queries] = np.where(
        kept < k, known[lines, kept.clip(max=k - 1)], candidates[(kept - k).clip(0)]
    )


def nearest_to_probes(
    probes: np.ndarray, columns: np.ndarray, own_positions: np.ndarray, rows: Rows, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The distances, in ``columns``, and the positions of each probe's ``k`` nearest rows, nearest first.

    A probe is no neighbour of itself: ``own_positions`` has its position among the rows, or −1.
    """
    centre = np.median(probes[:, columns], axis=0)
    search = partial(_nearest_in_block, probes[:, columns] - centre, centre, columns, own_positions, k)
    squared = np.empty((len(probes), 0))
    positions = np.empty((len(probes), 0), np.intp)
    blocks = rows.through(np.asarray, _MAX_PROBES)
    for block_squared, block_positions in blocks.each(search, np.arange(len(rows))):
        squared = np.hstack([squared, block_squared])
        positions = np.hstack([positions, block_positions])
        nearest = np.argsort(squared, axis=1, kind="stable")[:, :k]
        squared = np.take_along_axis(squared, nearest, 1)
        positions = np.take_along_axis(positions, nearest, 1)
    return np.sqrt(np.maximum(squared, 0)), positions


def _nearest_in_block(
    probes: np.ndarray,
    centre: np.ndarray,
    columns: np.ndarray,
    own_positions: np.ndarray,
    k: int,
    block: np.ndarray,
    positions: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    points = block.take(columns, axis=1) - centre
    points.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE, out=points)
    squared = (-2 * probes) @ points.T
    squared += np.einsum("ij,ij->i", points, points)
    squared[own_positions[:, None] == positions] = np.inf
    kept = _smallest(squared, k)
    return np.take_along_axis(squared, kept, 1) + (probes * probes).sum(axis=1)[:, None], positions[kept]


def _smallest(values: np.ndarray, k: int) -> np.ndarray:
    """The positions of each row's ``k`` smallest values. They lie in the k piles with the smallest minima."""
    n = values.shape[1]
    n_piles = n // _PILE_SIZE
    # Piles save time only if most of them are ruled out.
    if n_piles < 4 * k:
        return np.argpartition(values, min(k, n) - 1, axis=1)[:, :k]
    minima = values[:, : n_piles * _PILE_SIZE].reshape(len(values), _PILE_SIZE, n_piles).min(axis=1)
    piles = np.argpartition(minima, k - 1, axis=1)[:, :k]
    in_no_pile = np.tile(np.arange(n_piles * _PILE_SIZE, n), (len(values), 1))
    candidates = np.hstack([*(piles + n_piles * layer for layer in range(_PILE_SIZE)), in_no_pile])
    best = np.argpartition(np.take_along_axis(values, candidates, 1), k - 1, axis=1)[:, :k]
    return np.take_along_axis(candidates, best, 1)
