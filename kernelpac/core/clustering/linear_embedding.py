"""A fixed map from rows to unit vectors that point at their clusters."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from kernelpac.core.clustering.graph_embedding import GraphEmbedding
from kernelpac.core.clustering.partition import unit_rows
from kernelpac.core.kernels.projection import Projection


@dataclass(frozen=True, eq=False)
class LinearEmbedding:
    """Sends a row to its softened scores, one for each cluster, scaled to length 1.

    A score is a linear function of the row, plus the votes of its neighbours among the pilot rows.

    Attributes
    ----------
    projection, weights, offsets
        The linear function.
    neighbors : GraphEmbedding
        Gives the votes, and says how isolated a row is.
    by_direction : bool
        Whether a projected row is scaled to length 1 before it is weighed.
    weight_of_votes : float
    sharpness : float or None
        The softmax's factor. Files up to format 3 have none, and set negative scores to 0 instead.
    """

    projection: Projection
    weights: np.ndarray
    offsets: np.ndarray
    neighbors: GraphEmbedding
    by_direction: bool = True
    weight_of_votes: float = 0.0
    sharpness: float | None = None

    def __call__(self, block: np.ndarray) -> np.ndarray:
        points = self.projection(block)
        scores = (unit_rows(points) if self.by_direction else points) @ self.weights + self.offsets
        if self.weight_of_votes:
            scores += self.weight_of_votes * self.neighbors(block)
        if self.sharpness is None:
            return unit_rows(np.maximum(scores, 0))
        return unit_rows(softmax(self.sharpness * scores, axis=1))

    def isolation(self, block: np.ndarray) -> np.ndarray:
        """Each row's distance to the furthest of its neighbours."""
        return self.neighbors.isolation(block)
