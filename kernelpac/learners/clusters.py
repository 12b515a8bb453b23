"""Learn one fixed partition: an embedding, a kernel's robust eigenvectors on it, and their rotation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.core.clustering.cluster_count import MOST_CLUSTERS, clarity_by_count
from kernelpac.core.clustering.equal_rows import distinct_points
from kernelpac.core.clustering.finalists import best_embedding
from kernelpac.core.clustering.graph_embedding import GraphEmbedding, neighbor_graph
from kernelpac.core.clustering.graph_partition import EXTRA_FUNCTIONS
from kernelpac.core.clustering.linear_embedding import LinearEmbedding
from kernelpac.core.clustering.partition import (
    best_rotation,
    covering_every_cluster,
    labels_and_leads,
    runners_up,
)
from kernelpac.core.clustering.views import useful_views
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import Kernel
from kernelpac.core.kernels.ridge import class_indicators
from kernelpac.core.spectra.eigenfunctions import robust_eigenfunctions, sample_eigenfunctions
from kernelpac.learners.kernels import Grid, KernelChoice, candidate_kernels, gamma_of
from kernelpac.learners.rows import as_rows
from kernelpac.notices import KernelpacWarning, ScarceDataWarning

Embedding = GraphEmbedding | LinearEmbedding

# Eigenvectors kept beyond the k-th. The certificate needs them to show that what it leaves out is small.
_EXTRA_DIRECTIONS = 30
# The embedding has a scale of its own: clusters sit on orthogonal unit vectors.
EMBEDDING_GAMMA = 2.0
# Embedded rows gather around k points, so fewer landmarks cover them than cover plain rows.
_LANDMARKS_ON_EMBEDDING = 300
_LANDMARKS_ON_ROWS = 600
# A k × k rotation is settled long before this, and each of its steps is a pass over these rows.
_ROTATION_ROWS = 10_000
# About how many numbers an embedding holds for each row while it works, which sizes the blocks.
_EMBEDDING_WORK_PER_ROW = 256


@dataclass(frozen=True, kw_only=True, eq=False)
class ClusterModel:
    """A partition of all possible rows. A row belongs to the cluster whose score is largest in size.

    Attributes
    ----------
    embedding : callable or None
        Maps a block of rows to the points on which the kernel acts. None if it acts on the rows.
    directions : Expansion
        Orthonormal functions of those points, the k robust eigenvectors first.
    rotation : ndarray of shape (k, k)
        Turns those k so that each points at one cluster, the largest first.
    scores : Expansion
        The k turned directions.
    clarity : dict
        If the learner chose k, each candidate's score, best first.
    findings : tuple of KernelpacWarning
    """

    embedding: Embedding | None
    directions: Expansion
    rotation: np.ndarray
    scores: Expansion
    clarity: dict[int, float]
    findings: tuple[KernelpacWarning, ...]

    @property
    def n_clusters(self) -> int:
        """How many clusters there are, which may be fewer than were asked for."""
        return len(self.rotation)

    @property
    def gamma(self) -> float | None:
        """The kernel's bandwidth, if it has one."""
        return gamma_of(self.directions.basis.kernel)

    def predict(self, rows: np.ndarray | Rows) -> np.ndarray:
        """The cluster of each row."""
        scores = self.scores.of(embedded(as_rows(rows), self.embedding))
        return labels_and_leads(scores)[0]


# BLAS threads gain little on these matrices, and slow down those of k-means. Long passes have their own.
@single_threaded_blas()
def learn_clusters(
    rows: np.ndarray | Rows,
    rng: np.random.Generator,
    n_clusters: int | None = None,
    *,
    view_starts: Sequence[int] = (),
    embed: bool = True,
    rotate: bool = True,
    kernel: KernelChoice = "gaussian",
    gamma: Grid = "auto",
    feature_map: str = "nystrom",
    n_basis: int | None = None,
) -> ClusterModel:
    """Partition ``rows`` into ``n_clusters``, or into as many as they clearly show.

    Without ``embed`` the kernel acts on the rows themselves. The other settings are `EigenClustering`'s.
    """
    rows = as_rows(rows)
    graph = _study_graph(rows, n_clusters, view_starts, embed, rng)
    points = embedded(rows, graph.embedding)
    is_embedded = graph.embedding is not None
    if is_embedded:
        points = points.cached(8 * graph.n_clusters, "Embedding rows")

    basis_size = n_basis or _usual_basis_size(graph.n_clusters, is_embedded)
    if is_embedded and isinstance(gamma, str):
        gamma = EMBEDDING_GAMMA
    n_frequencies = basis_size if feature_map == "fourier" else None
    kernels = candidate_kernels(points, kernel, gamma, rng, n_frequencies=n_frequencies)

    def basis_for(candidate: Kernel) -> Basis:
        if not is_embedded:
            return Basis.drawn(candidate, points, basis_size, rng)
        # An embedded row holds only its place among the clusters, so it may be a landmark as it is.
        basis = Basis.of_rows(candidate, points, basis_size, rng)
        if basis.landmarks is None or n_basis is not None:
            return basis
        # Most rows lie on a corner, and a landmark that repeats adds nothing to the span.
        landmarks = distinct_points(basis.landmarks)[0]
        landmarks = covering_every_cluster(landmarks, points.collect(), graph.n_clusters)
        return replace(basis, landmarks=landmarks)

    count = graph.n_clusters + _EXTRA_DIRECTIONS
    candidates = (sample_eigenfunctions(points, basis_for(candidate), count) for candidate in kernels)
    values, functions = max(candidates, key=lambda pair: _eigengap(pair[0], graph.n_clusters))
    k = min(graph.n_clusters, len(values))
    directions = _robust_directions(points, values, functions, k, is_embedded)
    rotation = _rotation_to_clusters(directions.first(k), points, rotate, rng)
    return ClusterModel(
        embedding=graph.embedding,
        directions=directions,
        rotation=rotation,
        scores=directions.first(k).combined(rotation),
        clarity=graph.clarity,
        findings=graph.findings + _missing_clusters(k, graph.n_clusters),
    )


def embedded(rows: Rows, embedding: Embedding | None) -> Rows:
    """The points on which the kernel acts, lazily."""
    if embedding is None:
        return rows
    return rows.through(embedding, _EMBEDDING_WORK_PER_ROW)


def isolation(rows: Rows, embedding: Embedding | None, scores: Expansion) -> np.ndarray:
    """How far each row is from those that the embedding and the scores were learned from."""
    if embedding is None:
        return np.asarray(1 - np.linalg.norm(scores.of(rows), axis=1))
    return rows.through(embedding.isolation, _EMBEDDING_WORK_PER_ROW).collect()


def margins_and_runners_up(
    points: Rows, scores: np.ndarray, embedding: Embedding | None, score_functions: Expansion
) -> tuple[np.ndarray, np.ndarray]:
    """By how much each row prefers its cluster to the next best, and which that is; −1 if there is no other.

    ``points`` are the embedded rows, which have these ``scores``. A softened embedding gives all clear
    rows nearly the same scores, so there its own logits decide.
    """
    labels, leads = labels_and_leads(scores)
    if not isinstance(embedding, LinearEmbedding) or embedding.sharpness is None or scores.shape[1] == 1:
        return leads, runners_up(scores)
    corners = np.abs(score_functions.of(Rows(np.eye(len(embedding.offsets))))).argmax(axis=0)
    logits = np.log(np.maximum(points.collect()[:, corners], np.finfo(float).tiny))
    # The scores break ties, as between clusters that got no neighbour's vote.
    preferences = logits + np.abs(scores)
    is_own = class_indicators(labels, scores.shape[1])
    others = np.where(is_own, -np.inf, preferences)
    return np.maximum(preferences[is_own] - others.max(axis=1), 0), others.argmax(axis=1)


@dataclass(frozen=True)
class _GraphStudy:
    """What the neighbour graph settles."""

    n_clusters: int
    embedding: Embedding | None
    clarity: dict[int, float]
    findings: tuple[KernelpacWarning, ...] = ()


def _study_graph(
    rows: Rows, n_clusters: int | None, view_starts: Sequence[int], embed: bool, rng: np.random.Generator
) -> _GraphStudy:
    """Settle the number of clusters, and learn the embedding if one is wanted."""
    if n_clusters is not None and not embed:
        return _GraphStudy(n_clusters, None, {})
    views = useful_views(rows, view_starts, n_clusters, rng)
    graph = neighbor_graph(rows, rng, views)
    clarity: dict[int, float] = {}
    findings: tuple[KernelpacWarning, ...] = ()
    if n_clusters is None:
        spectrum = graph.spectrum(MOST_CLUSTERS + max(EXTRA_FUNCTIONS), rng)
        clarity = clarity_by_count(spectrum, views, rng)
        n_clusters = next(iter(clarity))
        if len(graph) == 1 and len(rows) > 1:
            findings = (ScarceDataWarning("The rows are identical, so they form one cluster."),)
    else:
        spectrum = graph.spectrum(n_clusters + max(EXTRA_FUNCTIONS), rng, n_clusters)
    # An embedding for one cluster is a constant, and there would be nothing to certify.
    if n_clusters == 1 or not embed:
        return _GraphStudy(n_clusters, None, clarity, findings)
    embedding = best_embedding(spectrum, views, n_clusters, rng)
    return _GraphStudy(n_clusters, embedding, clarity, findings)


def _usual_basis_size(n_clusters: int, is_embedded: bool) -> int:
    if is_embedded:
        return max(_LANDMARKS_ON_EMBEDDING, 2 * n_clusters)
    return max(_LANDMARKS_ON_ROWS, 4 * n_clusters)


def _robust_directions(
    points: Rows, values: np.ndarray, functions: Expansion, k: int, is_embedded: bool
) -> Expansion:
    """The sample's eigenfunctions, with the first k estimated robustly."""
    if not is_embedded:
        return robust_eigenfunctions(points, values, functions, k)[1]
    # On an embedding the later ones live on a few doubtful rows. Mixed in, they would only add noise.
    leading = robust_eigenfunctions(points, values[:k], functions.first(k), k)[1]
    return replace(functions, coefficients=np.hstack([leading.coefficients, functions.coefficients[:, k:]]))


def _eigengap(values: np.ndarray, k: int) -> float:
    """The k-th eigenvalue less the next. Missing ones are zero."""
    padded = np.pad(values, (0, k + 1))
    return float(padded[k - 1] - padded[k])


def _rotation_to_clusters(
    leading: Expansion, points: Rows, rotate: bool, rng: np.random.Generator
) -> np.ndarray:
    scores = leading.of(points.sample(_ROTATION_ROWS, rng))
    k = scores.shape[1]
    rotation = best_rotation(scores, rng) if rotate else np.eye(k)
    labels = labels_and_leads(scores @ rotation)[0]
    # Largest first, and equal sizes in order of appearance, so that rounding cannot renumber them.
    is_member = labels[:, None] == np.arange(k)
    order = np.lexsort((is_member.argmax(axis=0), -is_member.sum(axis=0)))
    return np.asarray(rotation[:, order])


def _missing_clusters(n_formed: int, n_wanted: int) -> tuple[KernelpacWarning, ...]:
    if n_formed == n_wanted:
        return ()
    fact = (
        f"Only {n_formed} of the {n_wanted} clusters can be formed: as the model sees them, "
        "the rows are identical or nearly so."
    )
    return (ScarceDataWarning(fact, "If they do differ, raise {n_basis}."),)
