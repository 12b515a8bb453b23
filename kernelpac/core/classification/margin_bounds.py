"""Catoni's dimension-free margin bounds. The arguments are in docs/mathematics.md."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from kernelpac.core.binomial import kl_upper

# From 1/256 to 8, in steps of √2. The bound pays the logarithm of their number.
_DEFAULT_LAMBDAS = tuple(2.0 ** (half / 2) for half in range(-16, 7))
# The prior's variance in a space of few dimensions, against 1 for the posterior. Each point is paid for.
PRIOR_VARIANCES = 2.0 ** (np.arange(64) / 4)
# Twice what each of them adds to the divergence, for each coordinate.
_COSTS_OF_VARIANCES = np.log(PRIOR_VARIANCES) + 1 / PRIOR_VARIANCES - 1
# The noise is integrated over this many standard deviations on either side.
_QUADRATURE_RANGE = 6.0
# The trapezoid rule below errs by under 2·exp(−2π²) = 5.4e-9, and its cut tails hold under 2e-9.
_QUADRATURE_ERROR = 1e-8


def catoni_bound(
    margins: ArrayLike,
    squared_norm: float,
    *,
    beta: float,
    lambdas: Sequence[float] = _DEFAULT_LAMBDAS,
    confidence: float = 0.95,
) -> float:
    """The two-class bound of Catoni's 2012 talk, in its literal form.

    ``min over λ of Φ_λ⁻¹(r + (β‖θ‖²/2 + log(|Λ|/δ))/(nλ)) / (1 − φ(√β))``, where φ is the
    Gaussian upper tail, r = mean φ(√β(mᵢ − 1)) and Φ_λ⁻¹(q) = (1 − e^(−λq))/(1 − e^(−λ)).

    Parameters
    ----------
    margins : array-like of shape (n,)
        yᵢ⟨θ, xᵢ⟩/‖xᵢ‖ on n independent rows, with the norm of the full space.
    squared_norm : float
        ‖θ‖². The bound holds for all θ at once, so θ may be trained on these rows.
    beta : float
        Precision of the Gaussian perturbation. Fix it before seeing the rows.
    lambdas : sequence of float
        The set Λ. Fix it before seeing the rows.
    confidence : float
        1 − δ.

    Returns
    -------
    float
        An upper bound on the error of sign⟨θ, x⟩, at most 1.

    Examples
    --------
    >>> catoni_bound(np.full(5000, 2.0), squared_norm=10, beta=9) < 0.05
    True
    """
    values = _valid_margins(margins, squared_norm, beta, confidence)
    risk = float(ndtr(-math.sqrt(beta) * (values - 1)).mean())
    return _inverse_phi_bound(risk, len(values), squared_norm, beta, lambdas, confidence)


def catoni_hinge_bound(
    margins: ArrayLike,
    squared_norm: float,
    *,
    beta: float,
    lambdas: Sequence[float] = _DEFAULT_LAMBDAS,
    confidence: float = 0.95,
) -> float:
    """`catoni_bound` with r replaced by mean (2 − mᵢ)₊ + φ(√β), which an SVM minimises.

    Parameters
    ----------
    margins : array-like of shape (n,)
        yᵢ⟨θ, xᵢ⟩/‖xᵢ‖ on n independent rows, with the norm of the full space.
    squared_norm : float
        ‖θ‖². θ may be trained on these rows.
    beta : float
        Precision of the Gaussian perturbation. Fix it before seeing the rows.
    lambdas : sequence of float
        The set Λ. Fix it before seeing the rows.
    confidence : float
        The probability with which the statement is true.

    Returns
    -------
    float
        An upper bound on the error of sign⟨θ, x⟩, at most 1.

    Examples
    --------
    >>> catoni_hinge_bound(np.full(5000, 2.0), squared_norm=10, beta=9) < 0.05
    True
    """
    values = _valid_margins(margins, squared_norm, beta, confidence)
    risk = float(np.maximum(2 - values, 0).mean() + ndtr(-math.sqrt(beta)))
    return _inverse_phi_bound(risk, len(values), squared_norm, beta, lambdas, confidence)


def catoni_kl_bound(
    margins: ArrayLike, squared_norm: float, *, beta: float, confidence: float = 0.95
) -> float:
    """`catoni_bound` in its kl form, which needs no Λ.

    Parameters
    ----------
    margins : array-like of shape (n,)
        yᵢ⟨θ, xᵢ⟩/‖xᵢ‖ on n independent rows, with the norm of the full space.
    squared_norm : float
        ‖θ‖². θ may be trained on these rows.
    beta : float
        Precision of the Gaussian perturbation. Fix it before seeing the rows.
    confidence : float
        The probability with which the statement is true.

    Returns
    -------
    float
        An upper bound on the error of sign⟨θ, x⟩, at most 1.

    Examples
    --------
    >>> catoni_kl_bound(np.full(5000, 2.0), squared_norm=10, beta=9) < 0.05
    True
    """
    values = _valid_margins(margins, squared_norm, beta, confidence)
    risk = float(ndtr(-math.sqrt(beta) * (values - 1)).mean())
    perturbed = pac_bayes_kl(risk, beta * squared_norm / 2, len(values), 1 - confidence)
    return min(1.0, perturbed / float(ndtr(math.sqrt(beta))))


def pac_bayes_kl(risk: float, divergence: float, n: int, delta: float) -> float:
    """kl⁺(risk, (KL + log(2√n/δ))/n): the risk of a posterior, for any loss in [0, 1]."""
    return kl_upper(risk, (divergence + math.log(2 * math.sqrt(n) / delta)) / n)


def least_divergence(squared_norm: float, dimension: int) -> tuple[float, float]:
    """The least KL of N(θ, I) from N(0, v·I) over the `PRIOR_VARIANCES` v, and that v.

    ``dimension`` counts the coordinates of θ. 0 stands for any number, which leaves v = 1 and KL = ‖θ‖²/2.
    """
    if not dimension:
        return float(squared_norm / 2), 1.0
    values = (squared_norm / PRIOR_VARIANCES + dimension * _COSTS_OF_VARIANCES) / 2
    best = values.argmin()
    return float(values[best]), float(PRIOR_VARIANCES[best])


def deployed_bound(perturbed: float, margin: float) -> float:
    """From the chance that noisy scores miss ``margin``, to the error of the plain argmax."""
    return min(1.0, perturbed / float(ndtr(margin / math.sqrt(2))))


def leads(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """By how much each row's own class leads each other class, (n, k − 1)."""
    own = np.take_along_axis(scores, codes[:, None], axis=1)
    others = np.arange(scores.shape[1]) != codes[:, None]
    return (own - scores)[others].reshape(len(scores), scores.shape[1] - 1)


def miss_probability(lead: np.ndarray) -> np.ndarray:
    """The chance that a class with these (n, k − 1) leads loses once every score gets N(0, 1) noise.

    The result is never too small.
    """
    if lead.shape[1] == 1:
        return np.asarray(ndtr(-lead[:, 0] / math.sqrt(2)))
    step = 1 / math.sqrt(lead.shape[1] + 1)
    half = math.ceil(_QUADRATURE_RANGE / step)
    wins = np.zeros(len(lead))
    for noise in step * np.arange(-half, half + 1):
        wins += step * math.exp(-(noise**2) / 2) / math.sqrt(2 * math.pi) * ndtr(lead + noise).prod(axis=1)
    return np.clip(1 - wins + _QUADRATURE_ERROR, 0, 1)


def _inverse_phi_bound(
    risk: float, n: int, squared_norm: float, beta: float, lambdas: Sequence[float], confidence: float
) -> float:
    grid = np.asarray(lambdas, dtype=np.float64)
    if grid.ndim != 1 or not len(grid) or not np.all(np.isfinite(grid) & (grid > 0)):
        raise ValueError("lambdas must be a non-empty sequence of positive numbers.")
    complexity = beta * squared_norm / 2 + math.log(len(grid) / (1 - confidence))
    perturbed = np.expm1(-grid * risk - complexity / n) / np.expm1(-grid)
    return min(1.0, float(perturbed.min() / ndtr(math.sqrt(beta))))


def _valid_margins(margins: ArrayLike, squared_norm: float, beta: float, confidence: float) -> np.ndarray:
    values = np.asarray(margins, dtype=np.float64)
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise ValueError("margins must be a non-empty vector of finite numbers.")
    if not (squared_norm >= 0 and 0 < beta < math.inf and 0 < confidence < 1):
        raise ValueError("Need squared_norm ≥ 0, beta > 0 and a confidence between 0 and 1.")
    if np.abs(values).max() > math.sqrt(squared_norm) * (1 + 1e-6):
        raise ValueError("No margin can exceed ‖θ‖: divide each score by ‖x‖, and pass ‖θ‖² as squared_norm.")
    return values
