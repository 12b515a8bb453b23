"""What an audit would cost, and how it should draw and bet. A bad forecast costs answers, never validity."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

# A guess is wrong with the chance expit(a − b·lead). Before any answer, a and b are near these.
_PRIOR, _PRIOR_SPREAD = np.array([-0.3, 8.0]), np.array([0.5, 2.0])
_BETS = np.linspace(0.05, 0.95, 19)[:, None]
_BINS = 48
# Beside every wrong label that its lead gives away, so many lie anywhere.
_UNFORESEEN = 0.4
# At most this share of the items, the least sure, is drawn more often than the others.
_MOST_FAVOURED = 0.25


def chances_wrong(margins: np.ndarray, known_leads: np.ndarray, known_wrong: np.ndarray) -> np.ndarray:
    """For labels with these margins, by a logistic fit to guesses whose outcome is known."""
    design, fit = np.column_stack([np.ones(len(known_leads)), -known_leads]), _PRIOR
    # This bounds the curvature everywhere, so that every step improves the fit.
    step = np.linalg.inv(design.T @ design / 4 + np.diag(_PRIOR_SPREAD**-2))
    for _ in range(30):
        fit = fit + step @ (
            design.T @ (known_wrong - expit(design @ fit)) - (fit - _PRIOR) / _PRIOR_SPREAD**2
        )
    chances = expit(fit[0] - max(fit[1], 0) * margins)
    return np.asarray(chances + _UNFORESEEN * chances.mean())


@dataclass(frozen=True, eq=False)
class Forecast:
    """For bins of like items, the chance that a label is wrong, and its weight in the draw."""

    sizes: np.ndarray
    chances: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, chances: np.ndarray, weights: np.ndarray) -> Self:
        """From the values of single items, the least sure first."""
        starts = np.unique((np.linspace(0, 1, _BINS, endpoint=False) ** 2 * len(chances)).astype(int))
        sizes = np.diff(starts, append=len(chances))
        return cls(sizes, *(np.add.reduceat(values, starts) / sizes for values in (chances, weights)))

    @property
    def n_wrong(self) -> float:
        """The expected number of wrong labels."""
        return float(self.sizes @ self.chances)

    def less(self, n_mended: float) -> Self:
        """After so many labels are put right."""
        return type(self)(
            self.sizes, self.chances * max(1 - n_mended / max(self.n_wrong, 1e-9), 0), self.weights
        )

    def bet(self, n_wrong: float) -> float:
        """The share of its wealth that the audit should risk against so many wrong labels."""
        return float(_BETS[self._growth(n_wrong).argmax(), 0])

    def draws_to_refute(self, n_wrong: float, evidence: float) -> float:
        """How many draws will multiply the wealth by exp(evidence).

        No audit takes more than all the items.
        """
        return min(evidence / max(self._growth(n_wrong).max(), 1e-12), float(self.sizes.sum()))

    def limit_after(self, n_draws: float, evidence: float) -> float:
        """The number of wrong labels that so many draws will refute."""
        gains = evidence / max(n_draws, 1e-9) - self._losses
        return float(np.min(-np.expm1(-gains) / _BETS[:, 0]) * self._total)

    def _growth(self, n_wrong: float) -> np.ndarray:
        return np.asarray(self._losses - np.log1p(-_BETS[:, 0] * min(n_wrong / self._total, 1)))

    @cached_property
    def _total(self) -> float:
        return float(self.sizes @ self.weights)

    @cached_property
    def _losses(self) -> np.ndarray:
        return np.asarray(
            np.log1p(-_BETS / self.weights) @ (self.sizes * self.weights * self.chances) / self._total
        )


def draw_weights(n_items: int, expected_share_of_limit: float) -> np.ndarray:
    """From 1 up, for items with the least sure first. Where few labels are wrong, even draws are the best."""
    favoured = min(_MOST_FAVOURED, expected_share_of_limit / 2) * n_items
    return np.sqrt(np.maximum(favoured / (np.arange(n_items) + 1 + n_items / 150), 1))
