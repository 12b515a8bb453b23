"""A few features of a row that are learned without labels, the smoothest first."""

from dataclasses import dataclass

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.core.clustering.graph_embedding import GraphEmbedding, neighbor_graph
from kernelpac.core.clustering.partition import unit_rows
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import MEDIAN_SAMPLE, GaussianKernel, Kernel, median_gamma
from kernelpac.core.spectra.eigenfunctions import sample_eigenfunctions

# How many leading features to keep. A fixed grid: a certificate pays for every point.
COUNTS = (2, 4, 8, 12, 16, 24, 32, 48, 64, 96)
_LANDMARKS, _PRINCIPAL_ROWS = 600, 6000
# Each further eigenvector of a large graph is slower to find than the last.
_MOST_GRAPH_FEATURES = 48
_JUDGED_ROWS = 800
_RIDGES = (1e-3, 1e-2, 0.1, 1.0)
# Learned features must lower the loss by more than a lucky pick among them would.
_CLEAR_GAIN = 0.97


@dataclass(frozen=True, eq=False)
class LearnedFeatures:
    """The first ``count`` values of ``source``, scaled to length 1, then the row times ``row_weight``."""

    source: Expansion | GraphEmbedding
    count: int
    row_weight: float = 0.0

    def __call__(self, block: np.ndarray) -> np.ndarray:
        return self.from_values(self.source(block), block)

    def from_values(self, values: np.ndarray, block: np.ndarray) -> np.ndarray:
        """The features of ``block``, given the source's values on it."""
        leading = unit_rows(values[:, : self.count])
        if not self.row_weight:
            return leading
        return np.hstack([leading, np.multiply(block, self.row_weight, dtype=np.float64)])

    def on(self, rows: Rows) -> Rows:
        """The rows' features, lazily."""
        return rows.through(self, _LANDMARKS)

    @property
    def gamma(self) -> float | None:
        """The bandwidth of the kernel whose principal components these are, if they are."""
        return (
            getattr(self.source.basis.kernel, "gamma", None) if isinstance(self.source, Expansion) else None
        )

    def __str__(self) -> str:
        kind = "kernel principal components" if isinstance(self.source, Expansion) else "graph eigenvectors"
        return f"{self.count} {kind}{' beside the columns' * bool(self.row_weight)}"


def principal_features(rows: Rows, kernel: Kernel, rng: np.random.Generator) -> LearnedFeatures:
    """The kernel's leading eigenfunctions, half whitened. The first is nearly constant: an intercept."""
    rows = rows.sample(_PRINCIPAL_ROWS, rng)
    values, functions = sample_eigenfunctions(rows, Basis.drawn(kernel, rows, _LANDMARKS, rng), COUNTS[-1])
    count = max(1, int(np.sum(values[: COUNTS[-1]] > 1e-8 * values[0])))
    scales = np.maximum(values[:count], 1e-12) ** -0.25
    return LearnedFeatures(functions.first(count).combined(np.diag(scales)), count)


def graph_features(rows: Rows, rng: np.random.Generator) -> LearnedFeatures:
    """The smoothest functions on the rows' neighbour graph, each weighted by how smooth it is."""
    spectrum = neighbor_graph(rows, rng).spectrum(_MOST_GRAPH_FEATURES, rng)
    roughness = spectrum.values + spectrum.values[:10].max() + 1e-12
    vectors = unit_rows(spectrum.vectors / np.sqrt(roughness))
    return LearnedFeatures(spectrum.extended(vectors, rng), vectors.shape[1])


def most_helpful(
    graph: LearnedFeatures, rows: Rows, codes: np.ndarray, order: np.ndarray
) -> tuple[LearnedFeatures | None, float]:
    """The form of ``graph`` that best predicts these labels, or None if the rows' own columns do.

    The first rows of ``order`` are judged, each left out in turn. Also returns the winner's error.
    """
    chosen = np.sort(order[:_JUDGED_ROWS])
    sample = rows[chosen].collect()
    targets = (codes[chosen, None] == np.unique(codes[chosen])).astype(np.float64)
    values, weight = graph.source(sample), float(np.sqrt(median_gamma(sample[:MEDIAN_SAMPLE])))
    counts = sorted(
        {min(count, graph.count) for count in COUNTS if count >= targets.shape[1]} | {graph.count}
    )
    forms = [LearnedFeatures(graph.source, count, weight) for count in counts[::-2]]
    # The columns gain more from further labels than a few features do, so a sample may not drop them.
    if len(rows) <= 2 * _JUDGED_ROWS:
        forms += [LearnedFeatures(graph.source, count) for count in counts]
    with single_threaded_blas():
        plain = _left_out_fit(sample, targets)
        fits = [_left_out_fit(form.from_values(values, sample), targets) for form in forms]
    best = min(range(len(forms)), key=fits.__getitem__)
    if fits[best][0] < _CLEAR_GAIN * plain[0] and fits[best][1] <= plain[1]:
        return forms[best], fits[best][1]
    return None, plain[1]


def _left_out_fit(points: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
    """The least leave-one-out squared loss of kernel ridge regression, and that fit's share of errors."""
    gamma, centre = median_gamma(points[:MEDIAN_SAMPLE]), np.median(points, axis=0)
    fits = []
    for multiple in (1 / 4, 1):
        values, vectors = np.linalg.eigh(GaussianKernel(multiple * gamma, centre)(points, points))
        for ridge in _RIDGES:
            scaled = vectors / (values + ridge)
            residuals = scaled @ (vectors.T @ targets) / np.einsum("ij,ij->i", scaled, vectors)[:, None]
            wrong = (targets - residuals).argmax(axis=1) != targets.argmax(axis=1)
            fits.append((float(np.mean(residuals**2)), float(wrong.mean())))
    return min(fits)
