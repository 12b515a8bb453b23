"""Score each number of clusters on a neighbour graph."""

import numpy as np

from kernelpac.core.graph_embedding import GraphSpectrum
from kernelpac.core.partition import best_rotation, labels_and_leads

MOST_CLUSTERS = 20
_SAMPLE = 2000


def clarity_by_count(spectrum: GraphSpectrum, rng: np.random.Generator) -> dict[int, float]:
    """Each candidate k's clarity, best first. One cluster scores 1."""
    clarity = {1: 1.0}
    for k in range(2, min(MOST_CLUSTERS + 1, len(spectrum.values), len(spectrum.kept) // 4 + 1)):
        clarity[k] = float(spectrum.values[k] / (_leakage(spectrum, k, rng).mean() + 1 / len(spectrum.kept)))
    return dict(sorted(clarity.items(), key=lambda item: -item[1]))


def _leakage(spectrum: GraphSpectrum, k: int, rng: np.random.Generator) -> np.ndarray:
    """For each of k clusters, the share of its edge weight that leaves it."""
    coordinates = spectrum.coordinates(k)
    rotation = best_rotation(coordinates[rng.permutation(len(coordinates))[:_SAMPLE]], rng)
    labels = labels_and_leads(coordinates @ rotation)[0]
    edges = spectrum.adjacency.tocoo()
    own = labels[edges.row]
    inside = np.bincount(own, edges.data * (own == labels[edges.col]), k)
    return np.asarray(1 - inside / np.maximum(np.bincount(own, edges.data, k), 1e-300))
