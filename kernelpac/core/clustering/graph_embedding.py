"""A fixed map from rows to unit vectors, learned from the neighbour graph of pilot rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from kernelpac.blocks import Rows, stage
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.core.clustering.block_eigenvectors import leading_eigenvectors
from kernelpac.core.clustering.equal_rows import column_step, distinct_points, is_crowded, leaves_crowd
from kernelpac.core.clustering.partition import unit_rows
from kernelpac.core.clustering.views import Views, useful_views
from kernelpac.core.kernels.mixtures import Mixing, is_common
from kernelpac.core.kernels.neighbors import NeighborIndex, nearest
from kernelpac.core.kernels.projection import Projection

# Few links keep classes that touch apart; fewer would break the graph by chance.
_NEIGHBORS = 6
# Up to this many points a dense solver is as quick as Lanczos, and cannot miss an eigenvector.
_DENSE_UP_TO = 600
# Lanczos finds one vector at a time, so for more a block method is quicker.
_MOST_BY_LANCZOS = 64
# On a line or a surface few neighbours break the graph by chance, and Lanczos needs many steps.
_THIN_DIMENSION = 3.0
# Rows this much closer to each other than rows usually are count as one.
_NEAR_COPY = 1e-3
# A small piece is apart if the gap around it is this many times the distance between neighbours.
_APART = 3.0
# In many columns all distances are alike, and no gap is that wide. There it must exceed the median distance
# between neighbours by this many times as much as their ninth decile does.
_APART_IN_SPREADS = 4.0
# A gap is looked for only after this many neighbours, since the first few distances vary widely by chance.
_FEWEST_BEFORE_GAP = 4
# A jump in the eigenvalues by this factor marks a number of clusters.
_CLEAR_JUMP = 3.0
# The least weight of a link, which keeps the graph from breaking into needless pieces.
_FAINT_LINK = 1e-4
# Points sampled to measure a gap, and to estimate the dimension. Medians of so many are steady.
_POINTS_FOR_GAP = 100
_POINTS_FOR_DIMENSION = 300


@dataclass(frozen=True, eq=False)
class GraphEmbedding:
    """Sends a row to the mean of its nearest references' vectors, scaled to length 1.

    Each reference mixes a pilot row with two of its neighbours.
    """

    projection: Projection
    index: NeighborIndex
    vectors: np.ndarray
    n_neighbors: int

    def __call__(self, block: np.ndarray) -> np.ndarray:
        numbers, squared = self.index.query(self.projection(block), self.n_neighbors)
        return unit_rows(np.einsum("ij,ijk->ik", _closeness(squared), self.vectors[numbers]))

    def isolation(self, block: np.ndarray) -> np.ndarray:
        """Each row's distance to the furthest of its neighbours."""
        return np.asarray(np.sqrt(self.index.query(self.projection(block), self.n_neighbors)[1][:, -1]))


@dataclass(frozen=True)
class NeighborGraph:
    """The neighbour graph of the distinct pilot rows. A point's links weigh as many as its rows."""

    projection: Projection
    index: NeighborIndex
    adjacency: sparse.csr_array
    n_neighbors: int
    # Whether the points lie on a line or a surface, in whatever number of columns.
    thin: bool
    # How many equal rows each point stands for.
    counts: np.ndarray
    # Each point's partners among its neighbours. None for a graph of one point.
    mixing: Mixing | None = None

    def __len__(self) -> int:
        return len(self.index.points)

    def spectrum(self, count: int, rng: np.random.Generator, k: int = 0) -> "GraphSpectrum":
        """The ``count`` smoothest functions on the graph, leaving out pieces too small to be clusters.

        Small pieces that lie far apart do stay if they make up what the others clearly lack of k clusters.
        """
        pieces = connected_components(self.adjacency, directed=False)[1]
        sizes = np.bincount(pieces, self.counts)
        large = sizes >= min(sizes.max(), sizes.sum() / (20 * max(count, 10)))
        small = [piece for piece in np.argsort(-sizes) if not large[piece]][:k]
        apart = [piece for piece in small if self.is_apart(pieces == piece, rng)][: max(k - 1, 0)]
        spectrum = self._spectrum_of(pieces, large, max(count, k + 1) if apart else count, rng)
        values = np.append(spectrum.values, 1) + 1e-10
        if not apart or k >= len(values):
            return spectrum
        for n_missing in range(len(apart) + 1):
            n_in_large_pieces = k - n_missing
            if values[n_in_large_pieces] < _CLEAR_JUMP * values[n_in_large_pieces - 1]:
                continue
            if not n_missing:
                return spectrum
            large[apart[:n_missing]] = True
            return self._spectrum_of(pieces, large, count, rng)
        return spectrum

    def is_apart(self, inside: np.ndarray, rng: np.random.Generator) -> bool:
        """Whether a wide gap parts the points that ``inside`` marks from all the others."""
        points = self.index.points
        members = rng.permutation(points[inside])[:_POINTS_FOR_GAP]
        others = rng.permutation(points[~inside])[:_POINTS_FOR_GAP]
        gap = np.sqrt(nearest(members, points[~inside], 1)[1].min())
        usual, long = np.quantile(self._reach(others), (0.5, 0.9))
        if self.thin:
            # Here a sparse fringe can break off by chance, so the piece's own spacing counts too.
            return bool(gap > _APART * max(usual, np.median(self._reach(members))))
        return bool(gap > min(_APART * usual, usual + _APART_IN_SPREADS * (long - usual)))

    def _reach(self, points: np.ndarray) -> np.ndarray:
        """The distance from each of these points of the graph to the farthest of its neighbours."""
        return np.asarray(np.sqrt(self.index.query(points, self.n_neighbors + 1)[1][:, -1]))

    def _spectrum_of(
        self, pieces: np.ndarray, wanted: np.ndarray, count: int, rng: np.random.Generator
    ) -> "GraphSpectrum":
        kept = np.flatnonzero(wanted[pieces])
        pieces = np.unique(pieces[kept], return_inverse=True)[1]
        adjacency = self.adjacency[kept][:, kept]
        stage("Embedding the graph")
        with single_threaded_blas():
            values, vectors = _laplacian_eigenpairs(adjacency, pieces, min(count, len(kept)), self.thin, rng)
        return GraphSpectrum(self, kept, adjacency, pieces, values, vectors)


@dataclass(frozen=True)
class GraphSpectrum:
    """Eigenvalues of the normalised Laplacian, ascending, with eigenvectors on the ``kept`` points."""

    graph: NeighborGraph
    kept: np.ndarray
    adjacency: sparse.csr_array
    pieces: np.ndarray
    values: np.ndarray
    vectors: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        """How many equal rows each kept point stands for."""
        return np.asarray(self.graph.counts[self.kept])

    def jump_after(self, k: int) -> float:
        """The next eigenvalue over the k-th. Those that were not computed count as 1."""
        last_value, next_value = np.pad(self.values, (0, k + 1), constant_values=1)[k - 1 : k + 1] + 1e-10
        return float(next_value / last_value)

    def share_cut(self, labels: np.ndarray) -> float:
        """The share of the graph's weight on links between different clusters."""
        edges = self.adjacency.tocoo()
        return float(edges.data[labels[edges.row] != labels[edges.col]].sum() / edges.data.sum())

    def modularity(self, labels: np.ndarray) -> float:
        """The share of the weight inside clusters, less what random links would put there."""
        volumes = np.bincount(labels, self.adjacency.sum(axis=1)) / self.adjacency.sum()
        return 1 - self.share_cut(labels) - float(volumes @ volumes)

    def coordinates(self, k: int) -> np.ndarray:
        """A unit vector of k numbers for each kept point."""
        n_pieces = int(self.pieces.max()) + 1
        if n_pieces <= k:
            return unit_rows(self.vectors[:, :k] @ np.eye(min(k, len(self.values)), k))
        # The graph cannot say which of its pieces belong together, but their positions can.
        points = self.graph.index.points[self.kept]
        centres = np.array([points[self.pieces == piece].mean(axis=0) for piece in range(n_pieces)])
        return np.asarray(np.eye(k)[cut_tree(linkage(centres, "ward"), k).ravel()[self.pieces]])

    def extended(self, vectors: np.ndarray, rng: np.random.Generator) -> GraphEmbedding:
        """The map that carries these vectors of the kept points over to any row, and keeps no point."""
        graph = self.graph
        points = graph.index.points[self.kept]
        if graph.mixing is not None:
            # Pieces are kept whole, so a kept point's partners are kept too.
            partners = np.searchsorted(self.kept, graph.mixing.partners[self.kept])
            mixing = Mixing(partners, graph.mixing.weights[self.kept])
            mixing.weights[is_common(self.counts, graph.counts.sum())] = [1, 0, 0]
            points = mixing(points, points)
            vectors = mixing(vectors, vectors)
        n_neighbors = min(graph.n_neighbors, _NEIGHBORS)
        # A crowded point is all the neighbours that its own rows need.
        repeats = np.where(is_crowded(graph.counts)[self.kept], n_neighbors, 1)
        index = NeighborIndex.of(np.repeat(points, repeats, axis=0), rng)
        return GraphEmbedding(graph.projection, index, np.repeat(vectors, repeats, axis=0), n_neighbors)


def neighbor_graph(pilot: Rows, rng: np.random.Generator, views: Views | None = None) -> NeighborGraph:
    """Join each distinct row to its nearest, along the axes of the ``views``, or else of the whole rows."""
    projection = (views or useful_views(pilot, (), None, rng)).projection
    points, counts = distinct_points(_without_fill_values(pilot.through(projection).collect()))
    step = column_step(pilot) if is_crowded(counts).any() else 0.0
    return _graph_of_points(projection, points, counts, step, pilot.working_memory, rng)


def _graph_of_points(
    projection: Projection,
    points: np.ndarray,
    counts: np.ndarray,
    step: float,
    working_memory: float,
    rng: np.random.Generator,
) -> NeighborGraph:
    index = NeighborIndex.of(points, rng)
    n = len(points)
    if n == 1:
        return NeighborGraph(projection, index, sparse.csr_array(np.ones((1, 1))), 1, False, counts)

    probes = index.query(points[rng.permutation(n)[:_POINTS_FOR_DIMENSION]], min(n, 11))[1]
    thin = n > 20 and _dimension(probes) < _THIN_DIMENSION
    k = _links_of_each_point(points, thin)
    numbers, squared = _neighbors_of_each_point(index, k, working_memory)
    # Each end of an edge brings its own scale, so dense and sparse regions are treated alike.
    reach = np.sqrt(squared[:, -1]) + 1e-150
    spare = _spare_near_copies(points, numbers, reach)
    if spare.any():
        return _graph_of_points(projection, points[~spare], counts[~spare], step, working_memory, rng)
    weights = np.maximum(np.exp(-squared / (reach[:, None] * reach[numbers])), _FAINT_LINK)
    if thin:
        weights[_across_gaps(squared)] = 1e-5
        # In few dimensions distances measure density, and weakening sparse links deepens the valleys.
        weights *= np.clip(np.median(reach) / np.maximum(reach[:, None], reach[numbers]), 0.1, 1) ** 6
    adjacency = _adjacency(numbers, weights, counts, leaves_crowd(squared, counts, step))
    return NeighborGraph(projection, index, adjacency, k, thin, counts, Mixing.among(numbers, squared))


def _adjacency(
    numbers: np.ndarray, weights: np.ndarray, counts: np.ndarray, to_twin: np.ndarray
) -> sparse.csr_array:
    """The links of all the rows, summed by point. Those that ``to_twin`` marks go to an equal row instead."""
    n, k = numbers.shape
    outward = counts[:, None] * np.where(to_twin, _FAINT_LINK * weights, weights)
    directed = sparse.csr_array((outward.ravel(), numbers.ravel(), np.arange(n + 1) * k), shape=(n, n))
    among_twins = sparse.diags_array(counts * to_twin.sum(axis=1), dtype=np.float64)
    return sparse.csr_array((directed + directed.T) / 2 + among_twins)


def _links_of_each_point(points: np.ndarray, thin: bool) -> int:
    n_points, n_columns = points.shape
    # Chance gaps break a thin graph more easily, and most easily of all on a single axis.
    n_links = int(np.clip(0.55 * np.sqrt(n_points), 7, 25)) if thin else _NEIGHBORS
    if n_columns == 1:
        n_links *= 3
    return max(1, min(n_links, n_points // 4))


def _neighbors_of_each_point(
    index: NeighborIndex, k: int, working_memory: float
) -> tuple[np.ndarray, np.ndarray]:
    """Numbers and squared distances of the k nearest other points."""
    rows = Rows(index.points, working_memory).through(np.asarray, 256)
    blocks = list(rows.each(lambda block: index.query(block, k + 1), label="Finding neighbours"))
    # A point's nearest is itself.
    numbers = np.concatenate([block[0] for block in blocks])[:, 1:]
    squared = np.concatenate([block[1] for block in blocks])[:, 1:]
    return numbers, squared


def _across_gaps(squared: np.ndarray) -> np.ndarray:
    """A mask of the links that leave a far clump only because it has fewer points than each has links."""
    before = np.maximum(squared[:, _FEWEST_BEFORE_GAP - 1 : -1], np.quantile(squared[:, -1], 0.9))
    across = np.zeros(squared.shape, dtype=bool)
    across[:, _FEWEST_BEFORE_GAP:] = squared[:, _FEWEST_BEFORE_GAP:] > _APART**2 * before
    return np.logical_or.accumulate(across, axis=1)


def _without_fill_values(points: np.ndarray) -> np.ndarray:
    """The points less a few that are absurdly far, beside which all other distances would round to zero."""
    size = np.abs(points - np.median(points, axis=0)).max(axis=1)
    far = size > 1e3 * np.median(size)
    return points[~far] if np.median(size) > 0 and far.mean() < 0.03 else points


def _spare_near_copies(points: np.ndarray, numbers: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """A mask of all but one point of each tiny clump among ordinary points, which would be a piece alone."""
    usual = np.quantile(reach, 0.9)
    clumped = np.flatnonzero(reach < _NEAR_COPY * usual)
    spare = np.zeros(len(points), dtype=bool)
    if not len(clumped):
        return spare
    k = numbers.shape[1]
    links = sparse.coo_array(
        (np.ones(len(clumped) * k), (np.repeat(clumped, k), numbers[clumped].ravel())),
        shape=(len(points),) * 2,
    )
    clumps = connected_components(links, directed=False)[1][clumped]
    _, first, clumps = np.unique(clumps, return_index=True, return_inverse=True)
    # A tight clump that lies far from the ordinary points is a cluster, and keeps its size.
    squared_gaps = nearest(points[clumped[first]], np.delete(points, clumped, axis=0), 1)[1][:, 0]
    spare[clumped] = (squared_gaps < (_APART * usual) ** 2)[clumps]
    spare[clumped[first]] = False
    return spare


def _dimension(squared: np.ndarray) -> float:
    """The Levina–Bickel estimate of intrinsic dimension, from distances to self and then neighbours."""
    ratios = np.log((squared[:, -1:] + 1e-300) / (squared[:, 1:-1] + 1e-300)) / 2
    return 1 / max(float(np.median(ratios.mean(axis=1))), 1e-9)


def _closeness(squared: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-2 * squared / (squared[:, -1:] + 1e-300)))


def _laplacian_eigenpairs(
    adjacency: sparse.csr_array, pieces: np.ndarray, count: int, thin: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The ``count`` smallest eigenvalues of the normalised Laplacian, with their eigenvectors."""
    n = len(pieces)
    root_degrees = np.sqrt(adjacency.sum(axis=1))
    walk = sparse.csr_array(adjacency / root_degrees[:, None] / root_degrees)
    # Each piece gives a known eigenvector with eigenvalue 0. Lanczos would miss some of such a tie.
    piece_vectors = root_degrees[:, None] * np.eye(int(pieces.max()) + 1)[pieces]
    piece_vectors /= np.linalg.norm(piece_vectors, axis=0)
    n_more = count - piece_vectors.shape[1]
    if n_more <= 0:
        return np.zeros(piece_vectors.shape[1]), piece_vectors

    def deflated(vector: np.ndarray) -> np.ndarray:
        return np.asarray(vector - piece_vectors @ (piece_vectors.T @ vector))

    if n <= max(_DENSE_UP_TO, 3 * count):
        vectors = linalg.eigh(
            walk.toarray() - 3 * piece_vectors @ piece_vectors.T, subset_by_index=(n - n_more, n - 1)
        )[1]
    elif n_more > _MOST_BY_LANCZOS:
        vectors = leading_eigenvectors(walk, piece_vectors, n_more, rng)
    else:
        lazy = sparse.eye_array(n) + walk
        apply = _solver((2 + 1e-6) * sparse.eye_array(n) - lazy) if thin else lazy.dot
        operator = LinearOperator((n, n), lambda vector: deflated(apply(vector)), dtype=np.float64)
        start = deflated(rng.standard_normal(n))
        vectors = eigsh(operator, n_more, which="LA", v0=start, ncv=min(n, 2 * n_more + 20), tol=1e-5)[1]
    values = np.maximum(1 - np.einsum("ij,ij->j", vectors, walk @ vectors), 0)
    order = np.argsort(values, kind="stable")
    return np.concatenate([np.zeros(piece_vectors.shape[1]), values[order]]), np.hstack(
        [piece_vectors, vectors[:, order]]
    )


def _solver(matrix: sparse.csr_array) -> Callable[[np.ndarray], np.ndarray]:
    """Solves with a positive definite matrix. That needs no pivoting, so its factors can stay sparser."""
    factors = splu(
        sparse.csc_array(matrix), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    solve: Callable[[np.ndarray], np.ndarray] = factors.solve
    return solve
