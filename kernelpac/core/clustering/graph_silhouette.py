"""How well labels fit rows, by a measure that does not ask clusters to be round."""

import math

import numpy as np
from scipy.sparse.csgraph import shortest_path
from sklearn.metrics import silhouette_score
from sklearn.neighbors import kneighbors_graph

# Rows that no path joins count as this many times the longest path apart.
_UNJOINED_DISTANCE = 2


def graph_silhouette(rows: np.ndarray, labels: np.ndarray) -> float:
    """The mean silhouette, with distances counted in steps along the rows' neighbour graph.

    It is 0 for one cluster, and for as many clusters as rows.
    """
    if not 1 < len(np.unique(labels)) < len(rows):
        return 0.0
    # Copies are one point, or they would fill each other's lists of neighbours.
    points, point_of_row = np.unique(rows, axis=0, return_inverse=True)
    if len(points) == 1:
        return 0.0
    # About log n neighbours keep a cluster in one piece, and seldom reach across a gap.
    graph = kneighbors_graph(points, int(math.log2(len(points))))
    steps = shortest_path(graph, directed=False, unweighted=True)
    is_joined = np.isfinite(steps)
    steps[~is_joined] = _UNJOINED_DISTANCE * steps[is_joined].max()
    return float(silhouette_score(steps[np.ix_(point_of_row, point_of_row)], labels, metric="precomputed"))
