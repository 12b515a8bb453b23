"""Nearest neighbours among fixed points: exact for few, and by overlapping cells for many.

scikit-learn's exact search took most of the time of clustering 70,000 rows. An approximate
search is still a fixed function of a row, which is all that a certificate needs.
"""

from dataclasses import dataclass

import numpy as np

from kernelpac.blocks.threads import map_in_threads

# Up to this many points, building cells would save little time.
_EXACT_UP_TO = 5000
# Smaller cells are quicker to search, and miss more neighbours.
_POINTS_PER_CELL = 250
# Each point is listed in this many of its nearest cells, and a query searches only its own.
_SPILL = 8
# The cells need only be roughly even, so k-means takes few steps, on a sample of each cell's points.
_LLOYD_STEPS = 4
_SAMPLE_PER_CELL = 50
# Distances computed at once: 4 MiB, which stay in a processor's cache.
_MOST_PAIRS = 2**19
# Squared distances this close, relative to the squared lengths behind them, differ by rounding alone.
_TIE = 3e-14
# With fewer points for each neighbour, checking a guess takes as long as it saves.
_POINTS_FOR_EACH_GUESS = 100
# Queries are clipped here, in lengths of the longest point, to fit single precision. None so far is sure.
_FARTHEST_GUESS = 1e15
# More than single precision can lose of numbers too small for it.
_UNDERFLOW = 1e-30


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
        sample = points[rng.permutation(len(points))[: _SAMPLE_PER_CELL * n_cells]]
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
        numbers = np.empty((len(block), k), np.intp)
        squared = np.empty((len(block), k))
        cells = nearest(block, self.centres, 1)[0][:, 0]
        for cell in np.unique(cells):
            members = self.members[self.starts[cell] : self.starts[cell + 1]]
            if len(members) < k:
                members = np.arange(len(self.points))
            here = np.flatnonzero(cells == cell)
            among_members, squared[here] = nearest(block[here], self.points[members], k)
            numbers[here] = members[among_members]
        return numbers, squared


def nearest(queries: np.ndarray, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Numbers and squared distances of the k nearest ``points`` to each query, found exactly.

    A tie for the last place goes to the earliest points. Left to rounding, it would depend on the batch.
    """
    if len(points) < _POINTS_FOR_EACH_GUESS * k or points.dtype != np.float64 or not len(queries):
        return _nearest_in_full(queries, points, k)
    numbers, squared, is_sure = _guess_nearest(queries, points, k)
    if not is_sure.all():
        numbers[~is_sure], squared[~is_sure] = _nearest_in_full(queries[~is_sure], points, k)
    return numbers, squared


def _guess_nearest(
    queries: np.ndarray, points: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Neighbours chosen in single precision, which is twice as quick, and for which queries they are right.

    The choice goes by lower bounds on the distances. It is right if the bound of every other point
    exceeds the true distances of the chosen.
    """
    lengths = np.einsum("ij,ij->i", points, points)
    query_lengths = np.einsum("ij,ij->i", queries, queries, dtype=np.float64)
    unit = np.sqrt(lengths.max()) or 1.0
    # Squared lengths shrink by more than the rounding of the product below can add.
    shrink = 1 - 2 * (points.shape[1] + 4) * float(np.finfo(np.float32).eps)
    # One more column adds each point's squared length within the product.
    left = np.ones((len(queries), points.shape[1] + 1), np.float32)
    left[:, :-1] = np.clip(queries / unit, -_FARTHEST_GUESS, _FARTHEST_GUESS)
    right = np.empty((len(points), points.shape[1] + 1), np.float32)
    np.multiply(points, -2 / unit, out=right[:, :-1])
    right[:, -1] = shrink * lengths / unit**2

    def guess(part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        bounds = left[part] @ right.T
        chosen = _take_smallest(bounds, k)[0]
        offsets = points[chosen] - queries[part, None]
        return chosen, np.einsum("ijk,ijk->ij", offsets, offsets), bounds.min(axis=1)

    parts = _parts(len(queries), max(len(points), k * points.shape[1]))
    guesses = map_in_threads(guess, parts, len(parts))
    numbers, squared, next_bounds = map(np.concatenate, zip(*guesses, strict=True))
    to_others = unit**2 * (next_bounds.astype(np.float64) - _UNDERFLOW) + shrink * query_lengths
    is_sure = squared.max(axis=1) < to_others
    order = np.lexsort((numbers, squared))
    return np.take_along_axis(numbers, order, axis=1), np.take_along_axis(squared, order, axis=1), is_sure


def _nearest_in_full(queries: np.ndarray, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """As `nearest`, with every distance in the precision of the points."""
    numbers = np.empty((len(queries), k), np.intp)
    values = np.empty((len(queries), k))
    lengths = np.einsum("ij,ij->i", points, points)
    query_lengths = np.einsum("ij,ij->i", queries, queries)
    for part in _parts(len(queries), len(points)):
        # A query's own squared length changes no order, so it is added at the end.
        distances = (-2 * queries[part]) @ points.T
        distances += lengths
        closest, least = _take_smallest(distances, k)
        tolerance = _TIE * (query_lengths[part] + lengths[closest[:, -1]])
        tied = np.flatnonzero(distances.min(axis=1) <= least[:, -1] + tolerance)
        if len(tied):
            # Put the taken distances back, make the near ties exact, and take again.
            distances[tied[:, None], closest[tied]] = least[tied]
            again = distances[tied]
            last = least[tied, -1:]
            slack = tolerance[tied, None]
            np.copyto(again, last, where=(again >= last - slack) & (again <= last + slack))
            closest[tied], least[tied] = _take_smallest(again, k)
        numbers[part] = closest
        values[part] = least
    return numbers, np.maximum(values + query_lengths[:, None], 0)


def _parts(n_queries: int, numbers_per_query: int) -> list[slice]:
    step = max(1, _MOST_PAIRS // numbers_per_query)
    return [slice(start, start + step) for start in range(0, n_queries, step)]


def _take_smallest(distances: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions and values of each row's k smallest entries, which are overwritten with infinity."""
    numbers = np.empty((len(distances), k), np.intp)
    values = np.empty((len(distances), k))
    row_numbers = np.arange(len(distances))
    # For so few neighbours, repeated argmin is quicker than a partition, and breaks ties by order.
    for rank in range(k):
        smallest = distances.argmin(axis=1)
        numbers[:, rank] = smallest
        values[:, rank] = distances[row_numbers, smallest]
        distances[row_numbers, smallest] = np.inf
    return numbers, values
