"""Probabilities from scores by one temperature, which cannot change their order."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax


def fit_sharpness(
    scores: np.ndarray, codes: np.ndarray, class_weights: np.ndarray | None = None
) -> tuple[float, float]:
    """The a for which softmax(a·scores) has the least log loss, and that loss.

    As in Platt's method, targets are smoothed, so that a sample without errors gives a finite a.
    With ``class_weights``, each row counts in proportion to its class's weight.
    """
    n, k = scores.shape
    spread = float(np.mean(np.ptp(scores, axis=1))) if n else 0.0
    if spread == 0:
        return 1.0, float(np.log(k))
    targets = np.full((n, k), 1 / ((n + 2) * (k - 1)))
    targets[np.arange(n), codes] = 1 - 1 / (n + 2)
    if class_weights is not None:
        targets *= class_weights[codes, None] / class_weights[codes].mean()

    def loss(log_a: float) -> float:
        return -float(np.vdot(targets, log_softmax(scores * (np.exp(log_a) / spread), axis=1))) / n

    best = minimize_scalar(loss, bounds=(-4, 6), method="bounded", options={"xatol": 0.01})
    return float(np.exp(best.x) / spread), float(best.fun)
