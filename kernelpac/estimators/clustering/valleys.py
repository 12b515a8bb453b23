"""Find the clusters that no valley or gap parts from a neighbour.

Every sample of a stretched cloud is cut in the same places, so refits cannot tell such a cut from a border.
Counted rows can: the partition was fixed without them, so they thin out at a border only if the law does.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import randomized_svd

from kernelpac.blocks import Rows

# So many rows of each side show a valley as well as more would.
_MOST_ROWS = 6000
# The principal axes are settled by this many rows.
_ROWS_FOR_AXES = 2000
# The spread is that of this share of the rows, so that stray values do not set it.
_BULK = 0.95
# A value is taken to lie at most this many spreads out. Otherwise a fill value would drag a mean.
_FARTHEST = 10.0
# Clusters differ along the leading axes, and the others would only blur who is whose neighbour.
_N_AXES = 64
# This share of the mean variance within clusters is added along every axis, so that noise is not magnified.
_SHRINKAGE = 0.3
_N_NEIGHBOURS = 10
# A cluster is compared with those to which it has most edges. Any other is farther away.
_RIVALS = 3
# A window's width, as a share of the distance between two clusters. Narrower ones would hold too few rows.
_WINDOW = 0.35
# A valley holds at most this share of the rows at the lower peak. The cut of a cloud holds 1 or more.
_VALLEY_DEPTH = 0.8
# With two clusters one valley decides, so it must be this many standard errors deep...
_ERRORS_FOR_ONE_BORDER = 2.5
# ...while with more, several would have to arise by chance together.
_ERRORS_FOR_SEVERAL_BORDERS = 1.0
# If clusters with this share of the rows lie apart, the data are no single cloud, and a weaker test will do.
_SHARE_THAT_REFUTES_ONE_CLOUD = 0.25
# A cut through the middle of a Gaussian explains this share of its variance, and no cut explains more...
_EXPLAINED_IN_GAUSSIAN = 2 / np.pi
# ...give or take this much over the root of the number of rows.
_DEVIATION_OF_EXPLAINED = 0.34
# One cut in twenty through a true cluster passes, and is left to the refits.
_ERRORS_FOR_TWO_BUMPS = 1.65
# Rows farther from the border, in distances between the two clusters, belong to others on the same line.
_REACH_OF_BUMPS = 2.5
# A gap is crossed by at most this share of the edges that cross the easiest cut of one Gaussian.
_GAP_EDGES = 0.5
# The Gaussian is drawn this often, since the edges that a cut crosses vary from draw to draw.
_GAUSSIAN_DRAWS = 3


def clusters_not_apart(
    rows: Rows, labels: np.ndarray, pilot: np.ndarray, counted: np.ndarray, rng: np.random.Generator
) -> tuple[int, ...]:
    """The clusters that run into a neighbour as the parts of one cloud would."""
    pilot = np.sort(rng.permutation(pilot)[:_MOST_ROWS])
    counted = np.sort(rng.permutation(counted)[:_MOST_ROWS])
    pilot_points, points = _along_principal_axes(rows[pilot], rows[counted], rng)
    centres, whitening = _centres_and_whitening(pilot_points, labels[pilot], labels.max() + 1)
    whitened = points @ whitening
    own_labels = labels[counted]

    doubtful = {}
    for pair in _neighbouring_pairs(points, own_labels):
        in_pair = np.isin(own_labels, pair)
        is_first = own_labels[in_pair] == pair[0]
        line = _Line.between(pair, centres, whitened, own_labels)
        if not line.has_valley(len(centres)) and not _has_gap(points[in_pair], is_first, rng):
            doubtful[pair] = line
    share_apart = 1 - np.isin(own_labels, list(doubtful)).mean()
    if share_apart >= _SHARE_THAT_REFUTES_ONE_CLOUD:
        doubtful = {pair: line for pair, line in doubtful.items() if not line.has_two_bumps()}
    return tuple(sorted({cluster for pair in doubtful for cluster in pair}))


@dataclass(frozen=True)
class _Line:
    """Where the rows near the line through two centres lie along it."""

    places: np.ndarray
    # Which of those rows belong to the two clusters.
    in_pair: np.ndarray
    # The median place of each cluster.
    peaks: np.ndarray

    @classmethod
    def between(
        cls, pair: tuple[int, int], centres: np.ndarray, points: np.ndarray, labels: np.ndarray
    ) -> Self:
        direction = centres[pair[1]] - centres[pair[0]]
        direction /= np.linalg.norm(direction) or 1.0
        places = points @ direction
        peaks = np.array([np.median(places[labels == cluster]) for cluster in pair])
        # Third clusters narrow the border, which would look like a valley. So every row is slid along the
        # line to the border, and counts only if it is then nearest to this pair.
        slid = points + np.outer(peaks.mean() - places, direction)
        nearest = (slid @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
        is_near = np.isin(nearest, pair)
        return cls(places[is_near], np.isin(labels[is_near], pair), peaks)

    def has_valley(self, n_clusters: int) -> bool:
        """Whether clearly fewer of the pair's rows lie midway than at either cluster."""
        places = self.places[self.in_pair]
        reach = _WINDOW * np.ptp(self.peaks) / 2
        at_border = np.count_nonzero(np.abs(places - self.peaks.mean()) < reach)
        at_peak = min(np.count_nonzero(np.abs(places - peak) < reach) for peak in self.peaks)
        n_errors = _ERRORS_FOR_ONE_BORDER if n_clusters == 2 else _ERRORS_FOR_SEVERAL_BORDERS
        beyond_chance = at_peak - at_border > n_errors * np.sqrt(at_peak + at_border)
        return bool(beyond_chance and at_border <= _VALLEY_DEPTH * at_peak)

    def has_two_bumps(self) -> bool:
        """Whether the border explains more of the rows' variance than the best cut of one Gaussian would.

        It needs fewer rows than a valley does, but a flat law passes too.
        """
        near = np.abs(self.places - self.peaks.mean()) < _REACH_OF_BUMPS * np.ptp(self.peaks)
        places = self.places[near]
        is_beyond = places > self.peaks.mean()
        if is_beyond.all() or not is_beyond.any():
            return False
        explained = np.corrcoef(places, is_beyond)[0, 1] ** 2
        error = _DEVIATION_OF_EXPLAINED / np.sqrt(len(places))
        return bool(explained > _EXPLAINED_IN_GAUSSIAN + _ERRORS_FOR_TWO_BUMPS * error)


def _along_principal_axes(
    pilot: Rows, counted: Rows, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Both sides' coordinates along the pilot's leading axes, in units of its spread."""
    sample = pilot.sample(_ROWS_FOR_AXES, rng).collect().astype(np.float64)
    centre = np.quantile(sample, 0.5, axis=0, method="lower")
    distances = np.abs(sample / 2 - centre / 2).max(axis=1)
    # Halves, since the difference of two fill values could overflow.
    half_spread = np.quantile(distances, _BULK, method="lower") or distances.max() or 1.0

    def tamed(block: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.asarray(np.clip((block / 2 - centre / 2) / half_spread, -_FARTHEST, _FARTHEST))

    axes = np.eye(min(len(centre), _N_AXES))
    if len(centre) > _N_AXES:
        offsets = tamed(sample) - tamed(sample).mean(axis=0)
        axes = randomized_svd(offsets, _N_AXES, n_iter=2, random_state=int(rng.integers(2**31)))[2].T

    def coordinates(block: np.ndarray) -> np.ndarray:
        return np.asarray(tamed(block) @ axes)

    return pilot.through(coordinates).collect(), counted.through(coordinates).collect()


def _centres_and_whitening(points: np.ndarray, labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The clusters' means after a map that makes them about round, and that map."""
    centres = np.zeros((k, points.shape[1]))
    np.add.at(centres, labels, points)
    centres /= np.maximum(np.bincount(labels, minlength=k), 1)[:, None]
    offsets = points - centres[labels]
    variances, axes = linalg.eigh(offsets.T @ offsets / len(points))
    # Clusters that are single points have no variance at all.
    floor = max(_SHRINKAGE * variances.mean(), np.finfo(float).eps)
    whitening = axes / np.sqrt(np.maximum(variances, 0) + floor)
    return centres @ whitening, whitening


def _neighbours(points: np.ndarray) -> np.ndarray:
    search = NearestNeighbors(n_neighbors=min(_N_NEIGHBOURS, len(points) - 1))
    return np.asarray(search.fit(points).kneighbors(return_distance=False))


def _neighbouring_pairs(points: np.ndarray, labels: np.ndarray) -> list[tuple[int, int]]:
    """Each cluster with its rivals. One that no edge leaves has none, since it lies apart."""
    k = labels.max() + 1
    edges = np.zeros((k, k), dtype=int)
    np.add.at(edges, (labels[:, None], labels[_neighbours(points)]), 1)
    edges = edges + edges.T
    np.fill_diagonal(edges, 0)
    pairs = {
        (min(cluster, rival), max(cluster, rival))
        for cluster in range(k)
        for rival in np.argsort(-edges[cluster], kind="stable")[:_RIVALS].tolist()
        if edges[cluster, rival]
    }
    return sorted(pairs)


def _has_gap(points: np.ndarray, is_first: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether far fewer edges join two clusters than would in one Gaussian. It serves curved borders."""
    if points.shape[1] == 1:
        # On a line no border is curved, and so few edges cross one that chance would decide.
        return False
    # Descending, so that the Gaussian is cut across its longest axis.
    deviations = linalg.svdvals(points - points.mean(axis=0))
    in_gaussian = []
    for _ in range(_GAUSSIAN_DRAWS):
        cloud = rng.normal(size=(len(points), len(deviations))) * deviations
        ranks = cloud[:, 0].argsort().argsort()
        in_gaussian.append(_cut_edges(cloud, ranks < is_first.sum()))
    expected = float(np.mean(in_gaussian))
    # Edges come in bunches, a row's worth at a time, so their count varies more than that of single events.
    by_chance = np.sqrt(_N_NEIGHBOURS * max(expected, _N_NEIGHBOURS))
    return bool(_cut_edges(points, is_first) <= _GAP_EDGES * expected - by_chance)


def _cut_edges(points: np.ndarray, sides: np.ndarray) -> int:
    return int(np.count_nonzero(sides[_neighbours(points)] != sides[:, None]))
