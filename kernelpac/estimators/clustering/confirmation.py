"""Withhold the labels that fits on other rows do not give.

The certificate takes the learned embedding as given, and one learned from noise has eigenvectors too.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.metrics import jaccard_score

from kernelpac.blocks import track
from kernelpac.certificates.split import count_draws, split_rows
from kernelpac.estimators.clustering.reproducibility import MOST_ROWS_IN_REFIT, renumbered

_REFITS_ON_HALVES = 3
# In few columns there are few ways to cut a round cloud, so refits often agree by chance. There they are
# more, and smaller, which makes them cheap and leaves them fewer rows in common with the model.
# A small sample's graph now and then breaks in the wrong place, so two of them may miss a cluster.
_FEW_COLUMNS, _SMALL_REFITS, _MISSES_FORGIVEN = 10, 8, 2
_ROWS_IN_SMALL_REFIT = 300, 2000
# Jaccard's overlap, which a refit cannot reach by putting nearly every row in one cluster. The cores of
# arbitrary slices are far apart and stay so under most cuts, so whole clusters must come back as well.
_OVERLAP_OF_PROVEN, _OVERLAP_OF_ALL = 0.9, 0.8
_MOST_COMPARED_IN_CLUSTER = 1000


def unconfirmed_clusters(
    labels: np.ndarray,
    proven: np.ndarray,
    n_clusters: int,
    n_columns: int,
    counted: np.ndarray,
    refit: Callable[[np.ndarray, np.ndarray], np.ndarray],
    groups: np.ndarray | None,
    rng: np.random.Generator,
) -> tuple[int, ...]:
    """The clusters that the refits do not find, judged on their ``proven`` rows and on all.

    The first refit learns from the ``counted`` rows, which the model never saw. The others learn from
    random parts of all, and show that it did not agree by chance.
    ``refit`` learns from the rows at its first positions, and labels those at its second.
    """
    members = [np.flatnonzero(labels == label) for label in range(n_clusters)]
    samples = [rng.permutation(rows)[:_MOST_COMPARED_IN_CLUSTER] for rows in members]
    compared, sizes = np.sort(np.concatenate(samples)), np.array([len(rows) for rows in members])
    ours = labels[compared]
    weights = sizes[ours] / np.bincount(ours)[ours]
    n = count_draws(len(labels), groups)
    refits, forgiven, size = _REFITS_ON_HALVES, 0, min(n // 2, MOST_ROWS_IN_REFIT)
    if n_columns <= _FEW_COLUMNS:
        refits, forgiven = _SMALL_REFITS, _MISSES_FORGIVEN
        size = min(size, int(np.clip(n // 4, *_ROWS_IN_SMALL_REFIT)))
    pilots = [np.sort(rng.permutation(counted)[:MOST_ROWS_IN_REFIT])]
    pilots += [split_rows(len(labels), size, rng, groups).pilot for _ in range(refits)]

    if not proven[compared].any():
        return tuple(range(n_clusters))

    confirmed, misses = np.ones(n_clusters, dtype=bool), np.zeros(n_clusters)
    for turn, pilot in track(enumerate(pilots), "Checking labels on other rows", len(pilots)):
        theirs = renumbered(refit(pilot, compared), ours)
        overlap = partial(
            jaccard_score, ours, theirs, labels=range(n_clusters), average=None, zero_division=0
        )
        misses += overlap(sample_weight=weights) < _OVERLAP_OF_ALL
        if turn == 0:
            confirmed = (misses == 0) & (
                overlap(sample_weight=weights * proven[compared]) >= _OVERLAP_OF_PROVEN
            )
        confirmed &= misses <= forgiven
        # One cluster alone divides nothing, and a few among many may come back by chance.
        if confirmed.sum() < 2 or sizes[confirmed].sum() < sizes.sum() / 3:
            return tuple(range(n_clusters))
    return tuple(np.flatnonzero(~confirmed).tolist())
