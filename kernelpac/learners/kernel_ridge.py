"""Judge a set of features by the leave-one-out error of kernel ridge regression on the class indicators."""

import numpy as np

from kernelpac.core.kernels.ridge import class_indicators, leave_one_out_scores

# Light, so that the error shows what the features can separate.
_RIDGE_FOR_JUDGING = 0.03
# A margin of a few tenths counts as wholly right or wrong. A plain count would often tie between features.
_MARGIN_SHARPNESS = 10
# The power of a class's rarity by which its scores grow. At 1 its false alarms would swamp the others.
_RARE_CLASS_BOOST = 0.5


def leave_one_out_losses(squared_distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row, a smoothed error from 0 to 1 with the kernel exp(−d² / 2), when it is left out."""
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    is_own_class = class_indicators(codes, len(sizes))
    scores = leave_one_out_scores(np.exp(-squared_distances / 2), is_own_class, _RIDGE_FOR_JUDGING)
    # Least squares shrinks a rare class's scores most, and it would be missed in every view alike.
    scores = scores * (sizes.max() / sizes) ** _RARE_CLASS_BOOST
    best_other = np.where(is_own_class, -np.inf, scores).max(axis=1)
    margins = scores[is_own_class] - best_other
    return np.asarray((1 - np.tanh(_MARGIN_SHARPNESS * margins)) / 2)
