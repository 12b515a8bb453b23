"""Choose the number of clusters on a neighbour graph. It is a heuristic, and only pilot rows inform it."""

from dataclasses import dataclass

import numpy as np

from kernelpac.blocks import Rows, track
from kernelpac.core.clustering.graph_embedding import GraphSpectrum, neighbor_graph
from kernelpac.core.clustering.partition import best_rotation, labels_and_leads
from kernelpac.core.clustering.touching_classes import distinctness_by_count
from kernelpac.core.clustering.views import Views

# Each candidate costs a rotation. More are found only as separate pieces of the graph.
MOST_CLUSTERS = 20
# Enough rows to rotate on, and to compare with Gaussian clouds, at a small cost.
_SAMPLE = 1500
# A small class must still show among so many rows.
_SAMPLE_FOR_DISTINCTNESS = 2500
# Without any cluster, successive eigenvalues differ by a factor of 4 on a line, and less elsewhere.
_SHARP_JUMP = 5.5
# A smaller jump is sharp too if the clusters leak little, which slices of a line do not.
_FAIR_JUMP = 3.0
# Jumps count up to this, or separate pieces, whose jump is infinite, would always win.
_LARGEST_JUMP = 10.0
# A jump that is not sharp is mostly chance, and counts only up to this.
_SOFT_JUMP = 1.5
# The jump's power in a score: small, so that modularity leads and the jump decides close calls.
_JUMP_POWER = 0.22
# Modularity barely falls as clusters are cut further, so each one that leaks has this small price.
_PRICE_OF_CLUSTER = 0.99
# A few rows are a cluster only if they are more than this many...
_FEWEST_CUT_OFF = 6
# ...and under this share of their links' weight leads to other rows.
_NO_LEAKAGE = 1e-3
# A cluster that does leak must hold one row in this many.
_ROWS_FOR_ONE_MEMBER = 200
# Eigenvalues must be under this share of those of Gaussian clouds: a margin for chance and for skewed data.
_BELOW_GAUSSIAN = 0.6
# Smaller graphs vary too much to be compared.
_FEWEST_TO_COMPARE = 60
# The comparison sums this many eigenvalues beyond the clusters' own, where finer classes would show.
_FURTHER_EIGENVALUES = 8


@dataclass(frozen=True)
class _Candidate:
    labels: np.ndarray
    score: float
    sharp: bool


def clarity_by_count(spectrum: GraphSpectrum, views: Views, rng: np.random.Generator) -> dict[int, float]:
    """Each candidate's clarity, best first. One cluster scores 1, and only a clear answer scores more.

    A partition is scored by its modularity and by the jump in the Laplacian's eigenvalues after k.
    It is clear if that jump is sharp. Classes of images touch, and show no sharp jump; so a finer
    partition is clear too if the graph is far easier to cut than one of Gaussian clouds would be.
    Modularity hardly tells such partitions apart, so in wide rows they are ranked by their distinctness.
    """
    n_pieces = int(spectrum.pieces.max()) + 1
    most = min(MOST_CLUSTERS, len(spectrum.values), int(np.minimum(spectrum.counts, 4).sum()) // 4)
    counts = list(range(2, most + 1))
    if n_pieces > MOST_CLUSTERS:
        counts.append(n_pieces)
    candidates = {k: _candidate(spectrum, k, rng) for k in track(counts, "Counting clusters", len(counts))}

    finest = max((k for k in candidates if candidates[k].sharp), default=1)
    labels = candidates[finest].labels if finest > 1 else np.zeros(len(spectrum.kept), dtype=int)
    structured = not spectrum.graph.thin and _easier_to_cut_than_gaussians(spectrum, labels, rng)
    clarity = {1: 1.0}
    for k, candidate in candidates.items():
        clear = candidate.sharp or (structured and k > finest)
        clarity[k] = 1 + candidate.score if clear else candidate.score / 2
    best = max(clarity, key=clarity.__getitem__)
    if best > finest and views.suit_ridge(len(spectrum.kept), best):
        finer = {k: candidate.labels for k, candidate in candidates.items() if k > finest}
        for k, share in _relative_distinctness(spectrum, views, finer, rng).items():
            clarity[k] = 1 + share * candidates[best].score
    return dict(sorted(clarity.items(), key=lambda item: -item[1]))


def _relative_distinctness(
    spectrum: GraphSpectrum, views: Views, partitions: dict[int, np.ndarray], rng: np.random.Generator
) -> dict[int, float]:
    """Each partition's distinctness on a sample, as a share of the best. Empty if none is distinct."""
    sample = rng.permutation(len(spectrum.kept))[:_SAMPLE_FOR_DISTINCTNESS]
    points = spectrum.graph.index.points[spectrum.kept[sample]]
    scores = distinctness_by_count(
        points, views, {k: labels[sample] for k, labels in partitions.items()}, rng
    )
    highest = max(scores.values())
    return {k: score / highest for k, score in scores.items()} if highest else {}


def _candidate(spectrum: GraphSpectrum, k: int, rng: np.random.Generator) -> _Candidate:
    coordinates = spectrum.coordinates(k)
    rotation = best_rotation(coordinates[rng.permutation(len(coordinates))[:_SAMPLE]], rng, random_starts=1)
    labels = labels_and_leads(coordinates @ rotation)[0]
    edges = spectrum.adjacency.tocoo()
    edge_labels = labels[edges.row]
    # For each cluster, the weight of the links that stay inside it, and of all its links.
    inside = np.bincount(edge_labels, edges.data * (edge_labels == labels[edges.col]), k)
    volumes = np.bincount(edge_labels, edges.data, k) + 1e-300
    modularity = max(0.0, spectrum.modularity(labels))

    jump = spectrum.jump_after(k)
    next_value = np.append(spectrum.values, 1)[k]
    leakage = np.mean(1 - inside / volumes)
    sharp = jump >= _SHARP_JUMP or (jump >= _FAIR_JUMP and next_value >= 2 * leakage)

    sizes = np.bincount(labels, spectrum.counts, k)
    cut_off = (sizes > _FEWEST_CUT_OFF) & (inside > (1 - _NO_LEAKAGE) * volumes)
    least_size = max(spectrum.graph.n_neighbors + 1, sizes.sum() / _ROWS_FOR_ONE_MEMBER)
    all_sizeable = np.all(cut_off | (sizes >= least_size))

    counted_jump = float(min(jump, _LARGEST_JUMP if sharp else _SOFT_JUMP))
    n_leaking = min(k - int(cut_off.sum()), MOST_CLUSTERS)
    score = modularity * counted_jump**_JUMP_POWER * _PRICE_OF_CLUSTER**n_leaking
    return _Candidate(labels, score, bool(sharp and all_sizeable))


def _easier_to_cut_than_gaussians(
    spectrum: GraphSpectrum, labels: np.ndarray, rng: np.random.Generator
) -> bool:
    """Compare the graph of a sample with that of Gaussians fitted to each of its clusters."""
    chosen = rng.permutation(len(labels))[:_SAMPLE]
    points = spectrum.graph.index.points[spectrum.kept[chosen]]
    labels = labels[chosen]
    if len(points) < _FEWEST_TO_COMPARE:
        return False
    clouds = []
    for label in np.unique(labels):
        members = points[labels == label]
        center = members.mean(axis=0)
        # Random combinations of the members have their covariance, in any number of columns.
        coefficients = rng.standard_normal((len(members), len(members)))
        clouds.append(center + coefficients @ (members - center) / len(members) ** 0.5)
    count = len(clouds) + _FURTHER_EIGENVALUES

    def sum_of_eigenvalues(rows: np.ndarray) -> float:
        return float(neighbor_graph(Rows(rows), rng).spectrum(count, rng).values.sum())

    return sum_of_eigenvalues(points) < _BELOW_GAUSSIAN * sum_of_eigenvalues(np.vstack(clouds))
