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

_AXES, _WHITEN_ABOVE, _NEIGHBOURS, N_CLUSTERS = 256, 32, 10, 20
# The clusters' coordinates carry the first answers far. They weigh little, since classes may cut across them.
_CLUSTER_WEIGHT = 0.7


@dataclass(frozen=True, eq=False)
class Geometry:
    """``points`` are scaled so that the kernel is exp(−‖a − b‖²).

    ``medoids`` has one item of each cluster.
    """

    points: np.ndarray
    neighbours: np.ndarray
    neighbour_squares: np.ndarray
    medoids: np.ndarray
    n_places: int

    @classmethod
    def of(cls, rows: Rows, rng: np.random.Generator) -> Self:
        """Each row's principal components, their mean over its neighbours, and its place among clusters."""
        projection, kept = principal_axes(rows, _AXES, rng)
        own = rows.through(projection).collect()
        if len(kept) > _WHITEN_ABOVE and kept[0] > 0:
            own = unit_rows(own * np.maximum(np.diff(kept, prepend=0) / kept[0], 1e-4) ** -0.125)
        own = _scaled(own, rng)
        neighbours = NeighborIndex.of(own, rng).query(own, min(_NEIGHBOURS, len(own)))[0]
        nearby = sum(own[column] for column in neighbours.T) / neighbours.shape[1]
        places, clusters = _clusters(rows, rng)
        points = _scaled(np.hstack([own, nearby, _CLUSTER_WEIGHT * places]), rng).astype(np.float32)
        squares = np.column_stack([_squares(points - points[column]) for column in neighbours.T])
        return cls(points, neighbours, squares, _medoids(points, clusters), places.shape[1])

    @property
    def without_clusters(self) -> np.ndarray:
        """The points for when there are many answers, which know better than the clusters."""
        return self.points[:, : -self.n_places] * np.float32(1.1)

    def worst_covered(self, squares_to_answers: np.ndarray) -> np.ndarray:
        """How much nearer to an answer each item would bring itself and its neighbours."""
        return np.asarray(
            np.maximum(squares_to_answers[self.neighbours] - self.neighbour_squares, 0).sum(axis=1)
        )


def _squares(differences: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("ij,ij->i", differences, differences))


def _scaled(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Centred, with a median squared distance of 1.

    Wild rows are pulled in, or float32 would lose the others.
    """
    factor = np.sqrt(median_gamma(points[rng.permutation(len(points))[:MEDIAN_SAMPLE]]) / 2)
    return np.asarray(np.clip((points - np.median(points, axis=0)) * factor, -100, 100))


def _clusters(rows: Rows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A unit vector for each row from the neighbour graph, and the cluster that it points at."""
    spectrum = neighbor_graph(rows.sample(10_000, rng), rng).spectrum(N_CLUSTERS, rng)
    k = len(spectrum.values)
    places = rows.through(spectrum.extended(spectrum.coordinates(k), rng), 256).collect()
    rotation = best_rotation(places[rng.permutation(len(places))[:3000]], rng)
    return places, labels_and_leads(places @ rotation)[0]


def _medoids(points: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Ordered so that the first few already cover the most."""
    members = [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]
    medoids = np.array([at[_squares(points[at] - points[at].mean(axis=0)).argmin()] for at in members])
    needs, order = np.full(len(medoids), 1e9), list[int]()
    for _ in medoids:
        gains = needs * [len(at) for at in members]
        gains[order] = -1
        order.append(int(gains.argmax()))
        needs = np.minimum(needs, _squares(points[medoids] - points[medoids[order[-1]]]))
    return np.asarray(medoids[order])
