"""The Gibbs posterior over a finite set of predictors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from kernelpac.blocks import Rows


@dataclass(frozen=True, eq=False)
class FiniteGibbs:
    """The weights ρ ∝ π·exp(−λR), which minimise ∫R dρ + KL(ρ, π)/λ.

    Attributes
    ----------
    weights : ndarray of shape (predictors,)
    risk : float
        ∫R dρ, the mean loss of a predictor drawn with these weights.
    divergence : float
        KL(ρ, π), in nats.
    """

    weights: np.ndarray
    risk: float
    divergence: float


def gibbs_posterior(
    losses: ArrayLike, inverse_temperature: float, prior: ArrayLike | None = None
) -> FiniteGibbs:
    """Weigh predictors by their mean losses.

    Parameters
    ----------
    losses : array of shape (rows, predictors) or (predictors,)
        Each predictor's loss on each row, or its mean loss.
    inverse_temperature : float
        λ ≥ 0. It multiplies the mean loss, so useful values grow with the number of rows.
    prior : array of shape (predictors,), optional
        Weights, which need not sum to 1. Uniform by default.

    Returns
    -------
    FiniteGibbs

    Examples
    --------
    >>> gibbs_posterior([0.1, 0.2], 10).weights.round(2)
    array([0.73, 0.27])
    """
    table = np.atleast_2d(losses)
    if table.ndim != 2 or not table.size or table.dtype.kind not in "biuf":
        raise ValueError(
            "losses must be numbers, of shape (rows, predictors) or (predictors,), and not empty."
        )
    risks = Rows(table).sum(lambda block: (block.sum(axis=0, dtype=np.float64),))[0] / len(table)
    if not np.isfinite(risks).all():
        raise ValueError("losses contains NaN or infinity.")
    if not 0 <= inverse_temperature < np.inf:
        raise ValueError(f"inverse_temperature must be finite and at least 0, not {inverse_temperature!r}.")
    mass = np.ones(len(risks)) if prior is None else np.asarray(prior, dtype=np.float64)
    if mass.shape != risks.shape or not (np.isfinite(mass).all() and mass.min() >= 0 and mass.max() > 0):
        raise ValueError(f"prior must be {len(risks)} finite weights, none negative and not all zero.")

    allowed = mass > 0
    log_prior = np.log(mass[allowed]) - logsumexp(np.log(mass[allowed]))
    # Measured from the best predictor, a huge λ cannot round the prior away.
    tilt = -inverse_temperature * (risks[allowed] - risks[allowed].min())
    log_ratio = tilt - logsumexp(log_prior + tilt)
    weights = np.zeros(len(risks))
    weights[allowed] = np.exp(log_prior + log_ratio)
    divergence = weights[allowed] @ np.where(weights[allowed] > 0, log_ratio, 0)
    return FiniteGibbs(weights, float(weights @ risks), max(float(divergence), 0.0))
