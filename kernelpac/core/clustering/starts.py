"""First guesses at a partition. One start often merges two classes and splits a third, so there are many."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from kernelpac.blocks.threads import single_threaded_openmp
from kernelpac.core.clustering.partition import unit_rows
from kernelpac.core.clustering.relabelling import Relabeller
from kernelpac.core.kernels.neighbors import nearest
from kernelpac.core.kernels.ridge import class_indicators
from kernelpac.notices import muted

# k-means sees only so many leading components of a view, since the others are mostly noise to it.
_START_COMPONENTS = 32
# Neighbours tolerate more noise than k-means does, and gain from finer detail.
_NEIGHBOR_COMPONENTS = 64
# Enough links to tell which parts belong together; more would cross classes.
_NEIGHBORS = 10
# The starts' numbers of parts, as multiples of k. Spare parts are joined, so clusters may differ in size.
_PARTS_PER_CLUSTER = (1.3, 2, 1.6, 1)
# Hardly a row moves after so many steps.
_K_MEANS_STEPS = 50
# Time grows with the square of the number of clusters, unless the starts get fewer beyond this.
_MOST_CLUSTERS_FOR_ALL_STARTS = 25
# Parts are relabelled this often before they are joined, so that links between them mean something.
_ROUNDS_BEFORE_JOINING = 5
# Averaging over neighbours this often draws a class together, and more would draw classes together.
_SMOOTHING_STEPS = (2, 0, 6)


def k_means(
    points: np.ndarray, k: int, n_starts: int, rng: np.random.Generator, weights: np.ndarray | None = None
) -> KMeans:
    """The best of several fits of scikit-learn's k-means. Callers notice if it leaves a cluster empty."""
    model = KMeans(
        k, n_init=affordable_starts(n_starts, k), max_iter=_K_MEANS_STEPS, random_state=rng.integers(2**31)
    )
    with muted(ConvergenceWarning), single_threaded_openmp():
        return model.fit(points, sample_weight=weights)


def affordable_starts(n_wanted: int, k: int) -> int:
    """Fewer starts for many clusters, where each takes long and the mistakes of one average out."""
    return math.ceil(n_wanted * min(1, _MOST_CLUSTERS_FOR_ALL_STARTS / k))


def starts(
    views: Sequence[np.ndarray], k: int, relabeller: Relabeller, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Labels from k-means, with more and less smoothing, and more and fewer spare parts.

    The columns of each view are its principal components, the leading ones first.
    """
    links = _links(_leading(views, _NEIGHBOR_COMPONENTS))
    smoothed = [_leading(views, max(_START_COMPONENTS, k))]
    for _ in range(max(_SMOOTHING_STEPS)):
        smoothed.append(links @ smoothed[-1])
    settings = list(product(_PARTS_PER_CLUSTER, _SMOOTHING_STEPS))
    for ratio, n_steps in settings[: affordable_starts(len(settings), k)]:
        n_parts = round(ratio * k)
        parts = k_means(unit_rows(smoothed[n_steps]).astype(np.float32), n_parts, 1, rng).labels_
        yield _joined(relabeller.relabelled(parts, n_parts, _ROUNDS_BEFORE_JOINING), links, k)


def _leading(views: Sequence[np.ndarray], n_components: int) -> np.ndarray:
    return unit_rows(np.hstack([unit_rows(view[:, :n_components]) for view in views]))


def _links(points: np.ndarray) -> sparse.csr_array:
    """Each row's neighbours, and the rows whose neighbour it is, with weights that sum to 1."""
    n = len(points)
    numbers = nearest(points, points, _NEIGHBORS + 1)[0][:, 1:]
    directed = sparse.csr_array(
        (np.ones(numbers.size), numbers.ravel(), np.arange(n + 1) * _NEIGHBORS), shape=(n, n)
    )
    both = directed + directed.T
    return sparse.csr_array(both / both.sum(axis=1)[:, None])


def _joined(parts: np.ndarray, links: sparse.csr_array, k: int) -> np.ndarray:
    """Labels after joining the two most densely linked parts until at most k are left."""
    parts = np.unique(parts, return_inverse=True)[1]
    members = class_indicators(parts, parts.max() + 1).astype(float)
    sizes = members.sum(axis=0)
    between = members.T @ (links @ members)
    between = between + between.T
    # The part that each has been joined to so far.
    owners = np.arange(len(sizes))
    for _ in range(len(sizes) - k):
        alive = owners == np.arange(len(sizes))
        density = np.where(np.triu(np.outer(alive, alive), 1), between / np.outer(sizes, sizes), -1)
        kept, absorbed = np.unravel_index(density.argmax(), density.shape)
        between[kept] += between[absorbed]
        between[:, kept] += between[:, absorbed]
        sizes[kept] += sizes[absorbed]
        owners[owners == absorbed] = kept
    return np.asarray(np.unique(owners, return_inverse=True)[1][parts])
