"""What an audit would cost, and how it should draw and bet. A bad forecast costs answers, never validity."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

# The shares of its wealth that an audit may risk. Risking all would let one wrong label end it.
_BETS = np.linspace(0.05, 0.95, 19)
# Items are pooled, so that a forecast costs the same for any collection.
_N_BINS = 48
# At most this share of the items, the least sure, is drawn more often than the others.
_MAX_FAVOURED_SHARE = 0.25
# Ranks are shifted by the number of items over this, which caps the weight of the very least sure.
_RANK_SHIFT_DIVISOR = 150


@dataclass(frozen=True, eq=False)
class Forecast:
    """For bins of like items, the chance that a label is wrong, and its weight in the draw."""

    sizes: np.ndarray
    chances: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, chances: np.ndarray, weights: np.ndarray) -> Self:
        """From the values of single items, the least sure first."""
        # Bins are narrowest among the least sure, where the values change fastest.
        edges = np.linspace(0, 1, _N_BINS, endpoint=False) ** 2
        starts = np.unique((edges * len(chances)).astype(int))
        sizes = np.diff(starts, append=len(chances))
        return cls(sizes, np.add.reduceat(chances, starts) / sizes, np.add.reduceat(weights, starts) / sizes)

    @property
    def n_wrong(self) -> float:
        """The expected number of wrong labels."""
        return float(self.sizes @ self.chances)

    def after_correcting(self, n_corrected: float) -> Self:
        """The forecast once so many labels are put right."""
        share_left = max(1 - n_corrected / max(self.n_wrong, 1e-9), 0)
        return replace(self, chances=self.chances * share_left)

    def bet(self, n_wrong: float) -> float:
        """The share of its wealth that the audit should risk against so many wrong labels."""
        return float(_BETS[self._log_growth(n_wrong).argmax()])

    def draws_to_refute(self, n_wrong: float, evidence: float) -> float:
        """How many draws will multiply the wealth by exp(evidence). No audit takes more than all items."""
        best_growth = max(self._log_growth(n_wrong).max(), 1e-12)
        return float(min(evidence / best_growth, self.sizes.sum()))

    def limit_after(self, n_draws: float, evidence: float) -> float:
        """The number of wrong labels that so many draws will refute."""
        gain_needed = evidence / max(n_draws, 1e-9) - self._log_loss
        return float(np.min(-np.expm1(-gain_needed) / _BETS) * self._total_weight)

    def _log_growth(self, n_wrong: float) -> np.ndarray:
        """For each bet against so many wrong labels, what a draw is expected to add to the log wealth."""
        return np.asarray(self._log_loss - np.log1p(-_BETS * min(n_wrong / self._total_weight, 1)))

    @cached_property
    def _total_weight(self) -> float:
        return float(self.sizes @ self.weights)

    @cached_property
    def _log_loss(self) -> np.ndarray:
        """For each bet, the negative part of that growth, which comes from drawing a wrong label."""
        loss_if_wrong = np.log1p(-_BETS[:, None] / self.weights)
        return np.asarray(loss_if_wrong @ (self.sizes * self.weights * self.chances) / self._total_weight)


def draw_weights(n_items: int, expected_share_of_limit: float) -> np.ndarray:
    """From 1 up, for items with the least sure first. Where few labels are wrong, even draws are the best."""
    n_favoured = min(_MAX_FAVOURED_SHARE, expected_share_of_limit / 2) * n_items
    shifted_ranks = np.arange(n_items) + 1 + n_items / _RANK_SHIFT_DIVISOR
    return np.sqrt(np.maximum(n_favoured / shifted_ranks, 1))
