"""Spectral clusters: partitions from the smoothest functions of the neighbour graph."""

import numpy as np

from kernelpac.core.clustering.graph_embedding import GraphSpectrum
from kernelpac.core.clustering.partition import best_rotation, labels_and_leads, unit_rows
from kernelpac.core.clustering.starts import k_means
from kernelpac.core.clustering.views import FEWEST_PER_CLUSTER
from kernelpac.core.kernels.normalised import GaussianKernel

# How many functions beyond the k-th are tried. They hold together a class that has several styles.
EXTRA_FUNCTIONS = (3, 8)
# Points that a partition is fitted on. Time grows with them, and so few weights need no more...
_SAMPLE = 4000
# ...unless the clusters are so many that the smaller ones would have too few.
_SAMPLE_PER_CLUSTER = 2 * FEWEST_PER_CLUSTER
# On the graph's functions, k-means' starts differ little.
_K_MEANS_STARTS = 3
# Clusters lie near orthogonal unit vectors, between which this bandwidth leaves a kernel value of 0.02.
_GAMMA = 2.0
# Enough landmarks to meet every cluster that is not tiny.
_LANDMARKS = 300
# A kernel's eigenvectors take the cube of the landmarks, and help only where each cluster gets many.
_MOST_CLUSTERS_BY_KERNEL = 30


def sample_to_fit(spectrum: GraphSpectrum, k: int, rng: np.random.Generator) -> np.ndarray:
    """The positions, among the kept points, of those that a partition into k clusters is fitted on."""
    return rng.permutation(len(spectrum.kept))[: max(_SAMPLE, _SAMPLE_PER_CLUSTER * k)]


def graph_partition(spectrum: GraphSpectrum, k: int, rng: np.random.Generator) -> np.ndarray:
    """A label for each kept point: of several spectral partitions, the one with the highest modularity."""
    sample = sample_to_fit(spectrum, k, rng)
    if spectrum.graph.thin or not spectrum.pieces.max() + 1 < k < len(spectrum.values):
        return _nearest_axes(spectrum.coordinates(k), sample, rng)
    candidates = []
    for n_extra in EXTRA_FUNCTIONS:
        # The further functions fade if the gap after the k-th is wide.
        roughness = spectrum.values[: k + n_extra] + spectrum.values[k - 1] / 2 + 1e-12
        points = unit_rows(spectrum.vectors[:, : k + n_extra] / np.sqrt(roughness))
        model = k_means(points[sample], k, _K_MEANS_STARTS, rng, spectrum.counts[sample])
        candidates.append(model.predict(points))
        if k <= _MOST_CLUSTERS_BY_KERNEL:
            candidates.append(_nearest_axes(_heaviest_regions(points, sample, k), sample, rng))
    return max(candidates, key=spectrum.modularity)


def _heaviest_regions(points: np.ndarray, sample: np.ndarray, k: int) -> np.ndarray:
    """A Gaussian kernel's k leading eigenfunctions. They pass over small groups that k-means isolates."""
    kernel = GaussianKernel(_GAMMA, np.zeros(points.shape[1]))(points, points[sample[:_LANDMARKS]])
    # One array on both sides lets NumPy compute only half of the product.
    sampled = kernel[sample]
    values, vectors = np.linalg.eigh(sampled.T @ sampled)
    return np.asarray(kernel @ vectors[:, -k:] / np.maximum(values[-k:], 1e-12) ** 0.25)


def _nearest_axes(vectors: np.ndarray, sample: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return labels_and_leads(vectors @ best_rotation(vectors[sample], rng, random_starts=3))[0]
