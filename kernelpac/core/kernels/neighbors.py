"""Nearest neighbours among fixed points: exact for few, and by overlapping cells for many.

scikit-learn's exact search took most of the time of clustering 70,000 rows. An approximate
search is still a fixed function of a row, which is all that a certificate needs.
"""

from dataclasses import dataclass

import numpy as np

_EXACT_UP_TO = 5000
_POINTS_PER_CELL = 250
# Each point is listed in this many of its nearest cells, and a query searches only its own.
_SPILL = 8
_LLOYD_STEPS = 4
_MOST_PAIRS = 2**19
# Squared distances this close, relative to the squared lengths behind them, differ by rounding alone.
_TIE = 3e-14


@dataclass(frozen=True, eq=False)
class NeighborIndex:
    """Centred points, and for each cell the numbers of those to search."""

    points: np.ndarray
    centres: np.ndarray
    members: np.ndarray
    # Cell c lists members[starts[c] : starts[c + 1]].
    starts: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, rng: np.random.Generator) -> "NeighborIndex":
        """Index ``points``, which should be centred, to protect distances from rounding."""
        if len(points) <= _EXACT_UP_TO:
            return cls(points, points[:1], np.arange(len(points)), np.array([0, len(points)]))
        n_cells = len(points) // _POINTS_PER_CELL
        sample = points[rng.permutation(len(points))[: 50 * n_cells]]
        centres = sample[:n_cells].copy()
        for _ in range(_LLOYD_STEPS):
            cells = nearest(sample, centres, 1)[0][:, 0]
            for cell in np.unique(cells):
                centres[cell] = sample[cells == cell].mean(axis=0)
        listed = nearest(points, centres, _SPILL)[0].ravel()
        order = np.argsort(listed, kind="stable")
        return cls(points, centres, order // _SPILL, np.searchsorted(listed[order], np.arange(n_cells + 1)))

    def query(self, block: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Numbers and squared distances of each row's k nearest points, nearest first."""
        numbers, squared = np.empty((len(block), k), np.intp), np.empty((len(block), k))
        cells = nearest(block, self.centres, 1)[0][:, 0]
        for cell in np.unique(cells):
            members = self.members[self.starts[cell] : self.starts[cell + 1]]
            if len(members) < k:
                members = np.arange(len(self.points))
            here = np.flatnonzero(cells == cell)
            found, squared[here] = nearest(block[here], self.points[members], k)
            numbers[here] = members[found]
        return numbers, squared


def nearest(queries: np.ndarray, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Numbers and squared distances of the k nearest ``points`` to each query, found exactly.

    A tie for the last place goes to the earliest points. Left to rounding, it would depend on the batch.
    """
    numbers, values = np.empty((len(queries), k), np.intp), np.empty((len(queries), k))
    lengths, step = np.einsum("ij,ij->i", points, points), max(1, _MOST_PAIRS // len(points))
    query_lengths = np.einsum("ij,ij->i", queries, queries)
    for start in range(0, len(queries), step):
        part = slice(start, start + step)
        distances = (-2 * queries[part]) @ points.T
        distances += lengths
        found, least = _take_smallest(distances, k)
        tolerance = _TIE * (query_lengths[part] + lengths[found[:, -1]])
        tied = np.flatnonzero(distances.min(axis=1) <= least[:, -1] + tolerance)
        if len(tied):
            distances[tied[:, None], found[tied]] = least[tied]
            again, last, slack = distances[tied], least[tied, -1:], tolerance[tied, None]
            np.copyto(again, last, where=(again >= last - slack) & (again <= last + slack))
            found[tied], least[tied] = _take_smallest(again, k)
        numbers[part], values[part] = found, least
    return numbers, np.maximum(values + query_lengths[:, None], 0)


def _take_smallest(distances: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions and values of each row's k smallest entries, which are overwritten with infinity."""
    numbers, values = np.empty((len(distances), k), np.intp), np.empty((len(distances), k))
    every = np.arange(len(distances))
    # For so few neighbours, repeated argmin is quicker than a partition, and breaks ties by order.
    for rank in range(k):
        numbers[:, rank] = found = distances.argmin(axis=1)
        values[:, rank] = distances[every, found]
        distances[every, found] = np.inf
    return numbers, values
