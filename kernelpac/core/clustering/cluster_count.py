"""Choose the number of clusters on a neighbour graph. It is a heuristic, and only pilot rows inform it."""

from dataclasses import dataclass

import numpy as np

from kernelpac.blocks import Rows, track
from kernelpac.core.clustering.graph_embedding import GraphSpectrum, neighbor_graph
from kernelpac.core.clustering.partition import best_rotation, labels_and_leads

MOST_CLUSTERS = 20
_SAMPLE = 1500
# Without any cluster, successive eigenvalues differ by a factor of 4 on a line, and less elsewhere.
_SHARP_JUMP, _FAIR_JUMP, _LARGEST_JUMP = 5.5, 3.0, 10.0
_SOFT_JUMP = 1.5
_FEWEST_CUT_OFF, _NO_LEAKAGE = 6, 1e-3
_BELOW_GAUSSIAN = 0.6


@dataclass(frozen=True)
class _Candidate:
    labels: np.ndarray
    score: float
    sharp: bool


def clarity_by_count(spectrum: GraphSpectrum, rng: np.random.Generator) -> dict[int, float]:
    """Each candidate's clarity, best first. One cluster scores 1, and only a clear answer scores more.

    A partition is scored by its modularity and by the jump in the Laplacian's eigenvalues after k.
    It is clear if that jump is sharp. Classes of images touch, and show no sharp jump; so a finer
    partition is clear too if the graph is far easier to cut than one of Gaussian clouds would be.
    """
    n_pieces = int(spectrum.pieces.max()) + 1
    counts = list(range(2, min(MOST_CLUSTERS + 1, len(spectrum.values), len(spectrum.kept) // 4 + 1)))
    counts += [n_pieces] if n_pieces > MOST_CLUSTERS else []
    found = {k: _candidate(spectrum, k, rng) for k in track(counts, "Counting clusters", len(counts))}

    finest = max((k for k in found if found[k].sharp), default=1)
    labels = found[finest].labels if finest > 1 else np.zeros(len(spectrum.kept), dtype=int)
    structured = not spectrum.graph.thin and _easier_to_cut_than_gaussians(spectrum, labels, rng)
    clarity = {1: 1.0}
    for k, candidate in found.items():
        clear = candidate.sharp or (structured and k > finest)
        clarity[k] = 1 + candidate.score if clear else candidate.score / 2
    return dict(sorted(clarity.items(), key=lambda item: -item[1]))


def _candidate(spectrum: GraphSpectrum, k: int, rng: np.random.Generator) -> _Candidate:
    coordinates = spectrum.coordinates(k)
    rotation = best_rotation(coordinates[rng.permutation(len(coordinates))[:_SAMPLE]], rng, random_starts=1)
    labels = labels_and_leads(coordinates @ rotation)[0]
    edges = spectrum.adjacency.tocoo()
    own = labels[edges.row]
    inside = np.bincount(own, edges.data * (own == labels[edges.col]), k)
    volumes = np.bincount(own, edges.data, k) + 1e-300
    modularity = max(0.0, float(inside.sum() / volumes.sum() - np.sum((volumes / volumes.sum()) ** 2)))

    last, following = np.append(spectrum.values, 1)[k - 1 : k + 1] + 1e-10
    jump, leakage = following / last, np.mean(1 - inside / volumes)
    sharp = jump >= _SHARP_JUMP or (jump >= _FAIR_JUMP and following >= 2 * leakage)
    sizes = np.bincount(labels, minlength=k)
    # A few rows are a cluster only if next to nothing links them to the others.
    cut_off = (sizes > _FEWEST_CUT_OFF) & (inside > (1 - _NO_LEAKAGE) * volumes)
    sizeable = np.all(cut_off | (sizes >= max(spectrum.graph.n_neighbors + 1, len(labels) / 200)))
    # Modularity barely falls as clusters are cut further, so each one that leaks has a small price.
    score = modularity * float(min(jump, _LARGEST_JUMP if sharp else _SOFT_JUMP)) ** 0.22
    return _Candidate(
        labels, score * 0.99 ** min(k - int(cut_off.sum()), MOST_CLUSTERS), bool(sharp and sizeable)
    )


def _easier_to_cut_than_gaussians(
    spectrum: GraphSpectrum, labels: np.ndarray, rng: np.random.Generator
) -> bool:
    """Compare the graph of a sample with that of Gaussians fitted to each of its clusters."""
    chosen = rng.permutation(len(labels))[:_SAMPLE]
    points, labels = spectrum.graph.index.points[spectrum.kept[chosen]], labels[chosen]
    if len(points) < 60:
        return False
    clouds = []
    for label in np.unique(labels):
        members = points[labels == label]
        center = members.mean(axis=0)
        clouds.append(
            center + rng.standard_normal((len(members),) * 2) @ (members - center) / len(members) ** 0.5
        )
    count = len(clouds) + 8
    real, gaussian = (
        neighbor_graph(Rows(rows), rng).spectrum(count, rng).values.sum()
        for rows in (points, np.vstack(clouds))
    )
    return bool(real < _BELOW_GAUSSIAN * gaussian)
