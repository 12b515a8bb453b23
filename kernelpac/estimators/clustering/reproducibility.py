"""Which labels come back when a clustering is fitted on other rows. It is a measurement, not a bound."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import jaccard_score

from kernelpac.blocks import track
from kernelpac.certificates.split import count_draws, split_rows

REFITS = 6
# Refits on more rows would take longer than the fit that they check.
MOST_ROWS_IN_REFIT = 6000
# A cluster is stable from this mean Jaccard overlap with its matches (Hennig, 2008).
_STABLE_OVERLAP = 0.75


def reproducible_labels(
    labels: np.ndarray,
    refit: Callable[[np.ndarray], np.ndarray],
    groups: np.ndarray | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Flag the ``labels`` that every refit gives too, provided that at least one cluster is stable.

    Arbitrary cuts leave some rows together by chance, hence the second condition.
    ``refit`` learns from the rows at some positions, and labels all.
    """
    reproducible = np.ones(len(labels), dtype=bool)
    half = min(count_draws(len(labels), groups) // 2, MOST_ROWS_IN_REFIT)
    if not half:
        return ~reproducible
    overlap = np.zeros(labels.max() + 1)
    for _ in track(range(REFITS), "Refitting on random halves", REFITS):
        other = renumbered(refit(split_rows(len(labels), half, rng, groups).pilot), labels)
        reproducible &= other == labels
        overlap += (
            jaccard_score(labels, other, labels=range(len(overlap)), average=None, zero_division=0) / REFITS
        )
    return np.asarray(reproducible & (overlap.max() >= _STABLE_OVERLAP))


def renumbered(labels: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """``labels`` under the one-to-one matching of clusters that agrees most with ``reference``."""
    together = np.zeros((max(labels.max(), reference.max()) + 1,) * 2)
    np.add.at(together, (labels, reference), 1)
    return np.asarray(linear_sum_assignment(together, maximize=True)[1][labels])
