"""Where the items of a collection lie, and which of them stand for many others."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.clustering.graph_embedding import neighbor_graph
from kernelpac.core.clustering.partition import best_rotation, labels_and_leads, unit_rows
from kernelpac.core.kernels.neighbors import NeighborIndex
from kernelpac.core.kernels.normalised import MEDIAN_SAMPLE, median_gamma
from kernelpac.core.kernels.projection import principal_axes

# A medoid of each is asked about first. More would meet more rare classes, and delay the learning.
N_CLUSTERS = 20
# Every answer costs a pass over so many numbers for each item.
_MAX_COMPONENTS = 256
# With more components than this the rows are taken for embeddings, which gain from some whitening.
_WHITEN_ABOVE = 32
# Components are scaled by this power of their variance. Full whitening, −1/2, would blow up the noise.
_WHITENING_POWER = -0.125
# A linear fit gains from stronger whitening than a kernel does,
_LINEAR_WHITENING_POWER = -0.25
# and from fewer components, since more would let it repeat any guesses.
_MAX_LINEAR_COMPONENTS = 160
# With fewer, as in tables and tiny pictures, a linear fit saves no answers.
_MIN_LINEAR_COMPONENTS = 100
# As a share of the first component's. It caps the scaling of the faintest.
_MIN_RELATIVE_VARIANCE = 1e-4
# A mean over more neighbours is smoother, and blurs small classes.
_N_NEIGHBOURS = 10
# The clusters' coordinates carry the first answers far. They weigh little, since classes may cut across them.
_CLUSTER_WEIGHT = 0.7
# Without those coordinates the points lie closer together, and this spreads them again.
_SCALE_WITHOUT_CLUSTERS = np.float32(1.1)
# The graph and the rotation are fitted on samples, to keep the first question from waiting.
_MAX_GRAPH_ROWS = 10_000
_MAX_ROTATION_ROWS = 3000
# The numbers that a row takes while it is placed among the clusters, which sets the size of a block.
_EXTENSION_WIDTH = 256
# Wild rows are pulled in to this, or float32 would lose the differences between the others.
_MAX_COORDINATE = 100


@dataclass(frozen=True, eq=False)
class Geometry:
    """The items as points, scaled so that the kernel is exp(−‖a − b‖²).

    Attributes
    ----------
    points : ndarray
        Their last ``n_cluster_coordinates`` columns place them among the clusters.
    neighbours, neighbour_distances : ndarray
        Each item's nearest items, and its squared distances to them.
    medoids : ndarray
        One item of each cluster.
    linear_inputs : ndarray or None
        For embeddings, whose classes are parted by planes, the rows for a linear fit.
    """

    points: np.ndarray
    neighbours: np.ndarray
    neighbour_distances: np.ndarray
    medoids: np.ndarray
    n_cluster_coordinates: int
    linear_inputs: np.ndarray | None

    @classmethod
    def of(cls, rows: Rows, rng: np.random.Generator) -> Self:
        """Each row's principal components, their mean over its neighbours, and its place among clusters."""
        components, linear_inputs = _principal_components(rows, rng)
        components = _scaled(components, rng)
        n_neighbours = min(_N_NEIGHBOURS, len(components))
        neighbours = NeighborIndex.of(components, rng).query(components, n_neighbours)[0]
        neighbour_means = sum(components[column] for column in neighbours.T) / neighbours.shape[1]
        cluster_coordinates, clusters = _clusters(rows, rng)
        points = np.hstack([components, neighbour_means, _CLUSTER_WEIGHT * cluster_coordinates])
        points = _scaled(points, rng).astype(np.float32)
        distances = np.column_stack([_squared_norms(points - points[column]) for column in neighbours.T])
        medoids = _medoids(points, clusters)
        return cls(points, neighbours, distances, medoids, cluster_coordinates.shape[1], linear_inputs)

    @property
    def without_clusters(self) -> np.ndarray:
        """The points for when there are many answers, which know better than the clusters."""
        return self.points[:, : -self.n_cluster_coordinates] * _SCALE_WITHOUT_CLUSTERS

    def coverage_gains(self, squared_distances_to_answers: np.ndarray) -> np.ndarray:
        """How much nearer to an answer each item would bring itself and its neighbours."""
        gains = squared_distances_to_answers[self.neighbours] - self.neighbour_distances
        return np.asarray(np.maximum(gains, 0).sum(axis=1))


def _squared_norms(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("ij,ij->i", vectors, vectors))


def _principal_components(rows: Rows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray | None]:
    """Those for the kernel; and if the rows are embeddings, those for a linear fit."""
    projection, cumulative_variance = principal_axes(rows, _MAX_COMPONENTS, rng)
    components = rows.through(projection).collect()
    if len(cumulative_variance) <= _WHITEN_ABOVE or not cumulative_variance[0] > 0:
        return components, None
    relative_variances = np.diff(cumulative_variance, prepend=0) / cumulative_variance[0]
    variances = np.maximum(relative_variances, _MIN_RELATIVE_VARIANCE)
    for_kernel = unit_rows(components * variances**_WHITENING_POWER)
    if len(variances) < _MIN_LINEAR_COMPONENTS:
        return for_kernel, None
    linear_inputs = (components * variances**_LINEAR_WHITENING_POWER)[:, :_MAX_LINEAR_COMPONENTS]
    return for_kernel, unit_rows(linear_inputs)


def _scaled(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Centred, with a median squared distance of 1."""
    sample = points[rng.permutation(len(points))[:MEDIAN_SAMPLE]]
    factor = np.sqrt(median_gamma(sample) / 2)
    centred = points - np.median(points, axis=0)
    return np.asarray(np.clip(centred * factor, -_MAX_COORDINATE, _MAX_COORDINATE))


def _clusters(rows: Rows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A unit vector for each row from the neighbour graph, and the cluster that it points at."""
    spectrum = neighbor_graph(rows.sample(_MAX_GRAPH_ROWS, rng), rng).spectrum(N_CLUSTERS, rng)
    embedding = spectrum.extended(spectrum.coordinates(len(spectrum.values)), rng)
    coordinates = rows.through(embedding, _EXTENSION_WIDTH).collect()
    sample = coordinates[rng.permutation(len(coordinates))[:_MAX_ROTATION_ROWS]]
    clusters, _ = labels_and_leads(coordinates @ best_rotation(sample, rng))
    return coordinates, clusters


def _medoids(points: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The item nearest to each cluster's mean, ordered so that the first few already cover the most."""
    memberships = [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]
    sizes = [len(members) for members in memberships]
    medoids = np.array([members[_nearest_to_mean(points[members])] for members in memberships])
    # To the nearest medoid chosen so far. At first all are equally far, so the largest cluster leads.
    distances = np.full(len(medoids), 1e9)
    order: list[int] = []
    for _ in medoids:
        gains = distances * sizes
        gains[order] = -1
        chosen = int(gains.argmax())
        order.append(chosen)
        distances = np.minimum(distances, _squared_norms(points[medoids] - points[medoids[chosen]]))
    return np.asarray(medoids[order])


def _nearest_to_mean(points: np.ndarray) -> int:
    return int(_squared_norms(points - points.mean(axis=0)).argmin())
