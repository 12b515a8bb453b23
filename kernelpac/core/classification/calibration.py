"""Probabilities from scores by one temperature, which cannot change their order."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

# Limits on log(sharpness × the scores' mean range): from nearly uniform probabilities to nearly certain ones.
_LOG_SHARPNESS_RANGE = (-4, 6)


def fit_sharpness(
    scores: np.ndarray, codes: np.ndarray, weights: np.ndarray | None = None
) -> tuple[float, float]:
    """The a for which softmax(a·scores) has the least log loss, and that loss.

    As in Platt's method, targets are smoothed, so that a sample without errors gives a finite a.
    With ``weights``, each row counts in proportion to its own.
    """
    n, n_classes = scores.shape
    spread = float(np.mean(np.ptp(scores, axis=1))) if n else 0.0
    if spread == 0:
        return 1.0, float(np.log(n_classes))
    targets = np.full((n, n_classes), 1 / ((n + 2) * (n_classes - 1)))
    targets[np.arange(n), codes] = 1 - 1 / (n + 2)
    if weights is not None:
        targets *= weights[:, None] / weights.mean()

    def loss(log_sharpness: float) -> float:
        return -float(np.vdot(targets, log_softmax(scores * (np.exp(log_sharpness) / spread), axis=1))) / n

    best = minimize_scalar(loss, bounds=_LOG_SHARPNESS_RANGE, method="bounded", options={"xatol": 0.01})
    return float(np.exp(best.x) / spread), float(best.fun)
