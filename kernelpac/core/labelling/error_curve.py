"""How likely a guess is to be wrong, given its margin. A bad curve costs answers, never validity."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

# The fit has two parameters and need only be rough.
_N_FIT_STEPS = 30
# Beside every wrong label that its margin gives away, so many lie anywhere.
_UNFORESEEN_ERRORS = 0.4


class CurvePrior(NamedTuple):
    """A guess is wrong with the chance expit(a − b·margin). These are about (a, b), before any answer."""

    mean: tuple[float, float]
    std: tuple[float, float]


# A tie is wrong nearly half of the time, and a margin of a half hardly ever.
PLAIN = CurvePrior(mean=(-0.3, 8.0), std=(0.5, 2.0))
# Self-training gathers the errors at small margins. Questions, all near ties, say little about the slope.
SELF_TRAINED = CurvePrior(mean=(0.7, 12.5), std=(0.25, 0.5))
# Hints widen the margins of wrong guesses too.
SELF_TRAINED_WITH_HINTS = CurvePrior(mean=(0.7, 8.5), std=(0.25, 0.5))


def chances_wrong(
    margins: np.ndarray, known_margins: np.ndarray, known_wrong: np.ndarray, prior: CurvePrior
) -> np.ndarray:
    """For labels with these margins, by a logistic fit to guesses whose outcome is known."""
    design = np.column_stack([np.ones(len(known_margins)), -known_margins])
    precision = 1 / np.square(prior.std)
    # This bounds the curvature everywhere, so that every step improves the fit.
    inverse_curvature = np.linalg.inv(design.T @ design / 4 + np.diag(precision))
    fit = np.array(prior.mean)
    for _ in range(_N_FIT_STEPS):
        gradient = design.T @ (known_wrong - expit(design @ fit)) - (fit - prior.mean) * precision
        fit = fit + inverse_curvature @ gradient
    intercept, slope = fit
    chances = expit(intercept - max(slope, 0) * margins)
    return np.asarray(chances + _UNFORESEEN_ERRORS * chances.mean())
