"""Rank the numbers of clusters where classes touch, so that the graph shows no jump at any of them."""

import numpy as np

from kernelpac.core.clustering.partition import unit_rows
from kernelpac.core.clustering.relabelling import Relabeller
from kernelpac.core.clustering.starts import k_means
from kernelpac.core.clustering.views import Views
from kernelpac.core.kernels.ridge import class_indicators

# Enough rounds to tell a partition's worth, though not to finish it.
_ROUNDS = 6
# The leading components of each view, whitened, show the small classes that its long axes hide.
_WHITENED_COMPONENTS = 32
# A class's styles are nearly as distinct as classes, so each further cluster has this small price.
_PRICE_OF_CLUSTER = 0.99


def distinctness_by_count(
    points: np.ndarray, views: Views, partitions: dict[int, np.ndarray], rng: np.random.Generator
) -> dict[int, float]:
    """For each k, how distinct k clusters of the graph's ``points`` are. ``partitions`` are first guesses.

    It is the product of how much better than chance the other rows predict a row's cluster, which favours
    many clusters, and of two silhouettes, which fall once a class is cut in two.
    """
    parts = views.ridge_inputs(points, max(partitions))[1]
    relabeller = Relabeller(parts)
    plain = unit_rows(points / views.whitening).astype(np.float32)
    whitened = unit_rows(np.hstack([part[:, :_WHITENED_COMPONENTS] for part in parts]))

    def distinctness(k: int, first_guess: np.ndarray) -> float:
        guesses = (first_guess, k_means(plain, k, 1, rng).labels_)
        relabelled = [relabeller.relabelled(labels, k, _ROUNDS) for labels in guesses]
        labels = max(relabelled, key=lambda labels: relabeller.merit(labels, k))
        factors = [
            relabeller.gain_over_chance(labels, k),
            _silhouette(plain, labels),
            _silhouette(whitened, labels),
        ]
        return float(np.maximum(factors, 0).prod() * _PRICE_OF_CLUSTER**k)

    return {k: distinctness(k, labels) for k, labels in partitions.items()}


def _silhouette(directions: np.ndarray, labels: np.ndarray) -> float:
    """The mean silhouette by cosines, which average to a product with each cluster's mean."""
    used, labels = np.unique(labels, return_inverse=True)
    members = class_indicators(labels, len(used))
    distances = 1 - directions @ (directions.T @ members / members.sum(axis=0))
    to_own = distances[members]
    to_next = np.where(members, 2, distances).min(axis=1)
    return float(np.mean((to_next - to_own) / np.maximum(np.maximum(to_own, to_next), 1e-12)))
