"""How many of one collection's labels are wrong. docs/labelling-mathematics.md has the argument."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernelpac.certificates.base import NO_RETRY, Certificate, percent_up

ASSUMPTIONS = (
    "Your answers are taken to be right, and those about an item do not depend on when it is asked.",
    "A guess is right if your first answer about its item would give it, or else the next two both would.",
    "Only the latest labels.csv was resumed: going back to an earlier one forgets the audits that failed.",
    NO_RETRY,
)


class Bet(NamedTuple):
    """What an audit risked on one random question, and whether the guess was wrong.

    With c the share of the wealth at risk and q each item's chance to be drawn, ``rate`` is c · min(q), and
    ``stake`` is ``rate`` ÷ this item's q.
    """

    stake: float
    rate: float
    wrong: bool


def log_wealth(bets: Sequence[Bet], n_wrong: float) -> np.ndarray:
    """The evidence against ``n_wrong`` or more wrong labels, at the start and after each bet."""
    losses = np.array([0.0, *(bet.stake if bet.wrong else 0.0 for bet in bets)])
    rates = np.array([0.0, *(bet.rate for bet in bets)])
    # What a draw would keep of the wealth on average, were so many wrong. The floor keeps its log finite.
    expected_factors = np.maximum(1 - rates * n_wrong, 1e-300)
    return np.cumsum(np.log1p(-losses) - np.log(expected_factors))


def is_refuted(bets: Sequence[Bet], n_wrong: int, delta: float) -> bool:
    """Whether the audit rules out so many wrong ones among guesses that every draw could pick."""
    return bool(log_wealth(bets, n_wrong).max() >= math.log(1 / delta))


def most_wrong(bets: Sequence[Bet], n_guesses: int, delta: float) -> int:
    """The most wrong ones among so many such guesses that the audit does not rule out."""
    return bisect_left(range(1, n_guesses + 1), True, key=lambda count: is_refuted(bets, count, delta))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CollectionCertificate(Certificate):
    """A limit on the share of these very items whose label differs from the answer that they would get.

    Attributes
    ----------
    bound : float
        The limit. Skipped items count as wrong.
    n_items, n_answered, n_skipped : int
    n : int
        The random questions of the last audit.
    n_found_wrong : int
        The wrong labels that those found, and so put right.
    attempt : int
        Which audit it was. All share the confidence.
    changes : tuple of str
        Sentences on what has moved the limit since the audit, or withdrawn it.
    """

    bound: float
    n_items: int
    n_answered: int
    n_skipped: int
    n_found_wrong: int
    attempt: int
    changes: tuple[str, ...] = ()

    @property
    def vacuous(self) -> bool:
        """Whether every label may be wrong."""
        return self.bound >= 1

    def _sentence(self) -> str:
        if self.vacuous:
            return "No label is certified yet."
        claim = (
            f"at most {percent_up(self.bound)} of these {self.n_items:,} labels differ from what you "
            "would answer"
        )
        if not self.n:
            return f"Since you answered {self.n_answered:,}, {claim}."
        return f"{self._opening}, {claim} (audited with {self.n:,} random questions)."

    def _withdrawn(self) -> dict[str, object]:
        return {"bound": 1.0}
