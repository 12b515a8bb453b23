"""Withhold the labels of clusters that no valley parts from a neighbour, or that the refits do not find.

The certificate takes the learned embedding as given, and one learned from noise has eigenvectors too.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kernelpac.certificates.clusters.statement import ClusterCertificate
from kernelpac.core.clustering.matching import overlaps, renumbered
from kernelpac.estimators.clustering.certified_partition import CertifiedPartition
from kernelpac.estimators.clustering.refits import (
    MISSES_FORGIVEN,
    N_REFITS,
    OVERLAP_OF_CLUSTER,
    STABLE_OVERLAP,
    Refits,
)
from kernelpac.estimators.clustering.valleys import clusters_not_apart

# A few clusters among many may pass by chance, so those that do must hold this share of the rows.
_LEAST_SHARE_CONFIRMED = 1 / 3
# From this many clusters on, small refits often err and rarely agree by chance. So where valleys have
# ruled out noise, a majority will do.
_FEWEST_FOR_MAJORITY = 5
# The refits are five in all.
_MISSES_IN_MAJORITY = 2
# Enough to measure an overlap to within a point or two, without labelling every row in every refit.
_MOST_COMPARED_IN_CLUSTER = 1000


def with_clusters_withheld(
    partition: CertifiedPartition, refits: Refits, rng: np.random.Generator
) -> ClusterCertificate:
    """The partition's certificate, less the labels of the clusters that fail either check."""
    certificate = partition.certificate
    if certificate.one_asked_for or not certificate.n:
        return certificate
    labels = partition.labels
    n_clusters = partition.model.n_clusters
    fit = partition.fit

    not_apart: tuple[int, ...] = ()
    # A given kernel's eigenspace needs no valley to mean something. Nor do a photo's regions, which touch.
    needs_valleys = partition.model.embedding is not None and fit.plan.unit != "pixel"
    if needs_valleys:
        not_apart = clusters_not_apart(fit.encoded, labels, fit.split.pilot, fit.split.counted, rng)
    if not partition.proven.any():
        # There is no label to withhold, but of one cloud we must not promise that more rows would do.
        as_cloud = replace(certificate, withheld=tuple(range(n_clusters)), not_apart=not_apart, n_needed=None)
        return as_cloud if as_cloud.is_one_cloud else certificate
    candidates = ~np.isin(np.arange(n_clusters), certificate.left_out + not_apart)
    by_majority = needs_valleys and n_clusters >= _FEWEST_FOR_MAJORITY
    confirmed = found_by_refits(labels, candidates, fit.split.counted, refits, rng, by_majority=by_majority)
    return replace(certificate, withheld=tuple(np.flatnonzero(~confirmed).tolist()), not_apart=not_apart)


def found_by_refits(
    labels: np.ndarray,
    candidates: np.ndarray,
    counted: np.ndarray,
    refits: Refits,
    rng: np.random.Generator,
    *,
    by_majority: bool = False,
) -> np.ndarray:
    """Which of the clusters marked as ``candidates`` nearly all refits find; none if too few are left.

    The last refit learns from the ``counted`` rows, which the model never saw. Refits that could no longer
    change the answer are not made.
    ``by_majority`` asks only that most refits find a cluster, and a little less exactly.
    """
    n_clusters = len(candidates)
    sizes = np.bincount(labels, minlength=n_clusters)
    none = np.zeros(n_clusters, dtype=bool)
    if _too_few(candidates, sizes):
        return none
    compared = _sample_of_each_cluster(labels, n_clusters, rng)
    own_labels = labels[compared]
    # Each compared row stands for its share of its cluster.
    weights = sizes[own_labels] / np.bincount(own_labels)[own_labels]

    least_overlap = STABLE_OVERLAP if by_majority else OVERLAP_OF_CLUSTER
    misses_forgiven = _MISSES_IN_MAJORITY if by_majority else MISSES_FORGIVEN
    confirmed = candidates.copy()
    misses = np.zeros(n_clusters, dtype=int)
    n_left = N_REFITS + 1
    for unmatched in _labels_of_all_refits(refits, counted, compared):
        n_left -= 1
        refit_labels = renumbered(unmatched, own_labels)
        misses += overlaps(own_labels, refit_labels, n_clusters, weights) < least_overlap
        confirmed &= misses <= misses_forgiven
        if _too_few(confirmed, sizes):
            return none
        if misses[confirmed].max() + n_left <= misses_forgiven:
            break
    return confirmed


def _labels_of_all_refits(refits: Refits, counted: np.ndarray, positions: np.ndarray) -> Iterator[np.ndarray]:
    yield from refits.labels_of_each(positions)
    # Last, since only this one serves nothing else.
    yield refits.labels_from_unseen(counted, positions)


def _sample_of_each_cluster(labels: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    members = (np.flatnonzero(labels == label) for label in range(n_clusters))
    return np.sort(np.concatenate([rng.permutation(rows)[:_MOST_COMPARED_IN_CLUSTER] for rows in members]))


def _too_few(confirmed: np.ndarray, sizes: np.ndarray) -> bool:
    # One cluster alone divides nothing.
    return bool(confirmed.sum() < 2 or sizes[confirmed].sum() < _LEAST_SHARE_CONFIRMED * sizes.sum())
