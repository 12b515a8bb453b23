"""Three ways to partition the pilot's points, and the choice among them, which needs no label.

k-means suits round clusters. Relabelling by ridge regression suits wide rows whose classes touch, as in
embeddings of photos. The neighbour graph suits curved clusters. Each replaces the one before only if the
weight of the graph's links between its clusters speaks for it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from kernelpac.blocks import stage
from kernelpac.core.clustering.graph_embedding import GraphSpectrum
from kernelpac.core.clustering.graph_partition import graph_partition, sample_to_fit
from kernelpac.core.clustering.linear_embedding import LinearEmbedding
from kernelpac.core.clustering.matching import renumbered
from kernelpac.core.clustering.partition import labels_and_leads, unit_rows
from kernelpac.core.clustering.relabelling import Relabeller
from kernelpac.core.clustering.starts import k_means, starts
from kernelpac.core.clustering.views import Views
from kernelpac.core.kernels.projection import Projection
from kernelpac.core.kernels.ridge import class_indicators

# As many starts as a careful user would give k-means.
_K_MEANS_STARTS = 10
# Smaller leads in merit over k-means' own start are as often for the worse.
_CLEAR_MERIT = 0.01
# With fewer rows than this, merits are noisier, and the lead must be larger in proportion.
_ROWS_FOR_STEADY_MERIT = 1500
# The neighbours' votes beside the ridge scores. They bend the borders to follow the data.
_WEIGHT_OF_VOTES = 0.35
# Hardly a label moves after so many rounds of votes.
_VOTING_ROUNDS = 8
# Ridge scores lose to k-means if they cut this many times as much, as for clusters in a row.
_WORST_RIDGE_CUT = 1.25
# The graph's partition is made to cut little, so another must cut this many times as much to lose to it.
_CUT_TO_BEAT_RIDGE = 1.4
# In few columns, a graph has more chance gaps to cut along.
_CUT_TO_BEAT_K_MEANS = 2.5
# Off a line or a surface, a mild gap is often one column's heap of equal values, so other clusters need more.
_CUT_TO_OVERTURN_K_MEANS = 10.0
# Partitions that agree on this share of the points have the same clusters, and differ only in their borders.
_AGREEMENT_ON_CLUSTERS = 0.85
# The weights of a smaller cluster would be an outlier's own, and give that row away in a model file.
_FEWEST_IN_LINEAR_CLUSTER = 3
# A partition that cuts less of the graph than this leaves nothing to improve.
_CLEAN_CUT = 1e-3
# A cluster under this share of the mean size is cheap to cut off, and must lie apart to count.
_SMALL_SHARE = 0.2
# On a line or a surface, a sparse fringe breaks off by chance at larger sizes too...
_SMALL_SHARE_IF_THIN = 0.5
# ...but seldom with such a jump in the graph's eigenvalues.
_JUMP_BEYOND_CHANCE = 10.0
# In the least clear cluster a typical row leads by this many logits, so only doubtful rows lie off a corner.
_TYPICAL_LOGITS = 7.0


@dataclass(frozen=True, eq=False)
class _Finalist:
    """The ``scores`` of the graph's kept points, and the parts of a `LinearEmbedding` that gives such."""

    scores: np.ndarray
    projection: Projection
    weights: np.ndarray
    offsets: np.ndarray
    by_direction: bool = False
    weight_of_votes: float = 0.0

    @property
    def labels(self) -> np.ndarray:
        return np.asarray(self.scores.argmax(axis=1))


def best_embedding(
    spectrum: GraphSpectrum, views: Views, k: int, rng: np.random.Generator
) -> LinearEmbedding:
    """The map to the corners of k clusters."""
    winner = _winner(spectrum, views, k, rng)
    labels, leads = labels_and_leads(winner.scores - winner.scores.min(axis=1, keepdims=True))
    least_typical_lead = min(np.median(leads[labels == label]) for label in np.unique(labels))
    return LinearEmbedding(
        projection=winner.projection,
        weights=winner.weights,
        offsets=winner.offsets,
        neighbors=spectrum.extended(class_indicators(winner.labels, k).astype(float), rng),
        by_direction=winner.by_direction,
        weight_of_votes=winner.weight_of_votes,
        sharpness=_TYPICAL_LOGITS / (float(least_typical_lead) or 1.0),
    )


def _winner(spectrum: GraphSpectrum, views: Views, k: int, rng: np.random.Generator) -> _Finalist:
    by_graph = _by_graph(spectrum, k, rng)
    is_sound = _small_clusters_lie_apart(spectrum, by_graph.labels, k, rng)
    # A partition that has cut off a fringe wins no comparison of cuts.
    graph_cut = spectrum.share_cut(by_graph.labels) if is_sound else np.inf
    if graph_cut < _CLEAN_CUT or len(spectrum.kept) <= k:
        return by_graph

    stage("Trying other starts")
    sample = sample_to_fit(spectrum, k, rng)
    by_k_means = _by_k_means(spectrum, views, k, sample, rng)
    if views.suit_ridge(len(sample), k) and not spectrum.graph.thin:
        by_ridge, like_graph = _by_ridge(spectrum, views, k, sample, by_k_means, by_graph, rng)
        if _ridge_beats_k_means(spectrum, by_ridge, by_k_means, rng):
            # The graph is needed only where linear scores cannot even follow its own borders.
            linear_cut = min(spectrum.share_cut(by_ridge.labels), spectrum.share_cut(like_graph.labels))
            if _CUT_TO_BEAT_RIDGE * graph_cut < linear_cut:
                return by_graph
            return _with_votes(by_ridge, spectrum.adjacency)
    return by_graph if _graph_beats_k_means(spectrum, by_graph, graph_cut, by_k_means) else by_k_means


def _ridge_beats_k_means(
    spectrum: GraphSpectrum, by_ridge: _Finalist, by_k_means: _Finalist, rng: np.random.Generator
) -> bool:
    if _WORST_RIDGE_CUT * spectrum.share_cut(by_k_means.labels) < spectrum.share_cut(by_ridge.labels):
        # k-means cuts little when it spends a cluster on a few outliers, which is no merit.
        k = len(by_k_means.offsets)
        if _small_clusters_lie_apart(spectrum, by_k_means.labels, k, rng):
            return False
    return _fills_all(by_ridge, spectrum)


def _graph_beats_k_means(
    spectrum: GraphSpectrum, by_graph: _Finalist, graph_cut: float, by_k_means: _Finalist
) -> bool:
    if not _fills_all(by_k_means, spectrum):
        return True
    agreement = np.mean(renumbered(by_graph.labels, by_k_means.labels) == by_k_means.labels)
    is_plausible = spectrum.graph.thin or agreement >= _AGREEMENT_ON_CLUSTERS
    cut_to_beat = _CUT_TO_BEAT_K_MEANS if is_plausible else _CUT_TO_OVERTURN_K_MEANS
    return cut_to_beat * graph_cut < spectrum.share_cut(by_k_means.labels)


def _by_graph(spectrum: GraphSpectrum, k: int, rng: np.random.Generator) -> _Finalist:
    """Spectral clusters. A new row takes the votes of its neighbours, so the linear part is empty."""
    center = spectrum.graph.projection.center
    return _Finalist(
        scores=class_indicators(graph_partition(spectrum, k, rng), k).astype(float),
        projection=Projection(center, np.zeros((len(center), 0))),
        weights=np.zeros((0, k)),
        offsets=np.zeros(k),
        weight_of_votes=1.0,
    )


def _by_k_means(
    spectrum: GraphSpectrum, views: Views, k: int, sample: np.ndarray, rng: np.random.Generator
) -> _Finalist:
    """The nearest centre, which has the largest x·c − ‖c‖²/2."""
    points = spectrum.graph.index.points[spectrum.kept] / views.whitening
    centres = k_means(points[sample], k, _K_MEANS_STARTS, rng, spectrum.counts[sample]).cluster_centers_
    offsets = -np.square(centres).sum(axis=1) / 2
    projection = Projection(views.projection.center, views.projection.axes / views.whitening)
    return _Finalist(points @ centres.T + offsets, projection, centres.T, offsets)


def _by_ridge(
    spectrum: GraphSpectrum,
    views: Views,
    k: int,
    sample: np.ndarray,
    by_k_means: _Finalist,
    by_graph: _Finalist,
    rng: np.random.Generator,
) -> tuple[_Finalist, _Finalist]:
    """The start with the most merit once relabelled, and the graph's partition once relabelled."""
    projection, parts = views.ridge_inputs(spectrum.graph.index.points[spectrum.kept], k)
    sampled = [part[sample] for part in parts]
    relabeller = Relabeller(sampled)

    def finalist(labels: np.ndarray) -> _Finalist:
        weights, offsets = relabeller.weights_and_offsets(labels, k)
        scores = np.hstack(parts) @ weights + offsets
        return _Finalist(scores, projection, weights, offsets, by_direction=True)

    from_k_means = relabeller.relabelled(by_k_means.labels[sample], k)
    from_graph = relabeller.relabelled(by_graph.labels[sample], k)
    others = [relabeller.relabelled(labels, k) for labels in starts(sampled, k, relabeller, rng)]
    best = max(from_graph, *others, key=lambda labels: relabeller.merit(labels, k))
    clear_lead = _CLEAR_MERIT * max(1, _ROWS_FOR_STEADY_MERIT / len(sample)) ** 0.5
    if relabeller.merit(best, k) <= relabeller.merit(from_k_means, k) + clear_lead:
        best = from_k_means
    return finalist(best), finalist(from_graph)


def _with_votes(finalist: _Finalist, adjacency: sparse.csr_array) -> _Finalist:
    scores = finalist.scores
    for _ in range(_VOTING_ROUNDS):
        votes = adjacency @ class_indicators(scores.argmax(axis=1), scores.shape[1]).astype(float)
        scores = finalist.scores + _WEIGHT_OF_VOTES * unit_rows(votes)
    return replace(finalist, scores=scores, weight_of_votes=_WEIGHT_OF_VOTES)


def _fills_all(finalist: _Finalist, spectrum: GraphSpectrum) -> bool:
    sizes = np.bincount(finalist.labels, spectrum.counts, len(finalist.offsets))
    return bool(sizes.min() >= _FEWEST_IN_LINEAR_CLUSTER)


def _small_clusters_lie_apart(
    spectrum: GraphSpectrum, labels: np.ndarray, k: int, rng: np.random.Generator
) -> bool:
    sizes = np.bincount(labels, spectrum.counts, k)
    positions = np.arange(len(spectrum.graph))
    may_be_fringe = spectrum.graph.thin and spectrum.jump_after(k) < _JUMP_BEYOND_CHANCE
    small_share = _SMALL_SHARE_IF_THIN if may_be_fringe else _SMALL_SHARE
    for small in np.flatnonzero(sizes < small_share * sizes.mean()):
        members = np.isin(positions, spectrum.kept[labels == small])
        if not members.any() or not spectrum.graph.is_apart(members, rng):
            return False
    return True
