"""The record of one audit: what it froze, what it drew, and what was answered. It holds no claim."""

import zlib
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

# Classes are numbered from 0. In place of one, an item may have no label,
NO_LABEL = -1
# or be junk, which is learned like a class.
JUNK = -2

# In place of a drawn item's position, while the collection lacks it.
ABSENT = -1

# A draw has a mark for each answer: the same as the guess,
SAME = "s"
# or different.
DIFFERENT = "d"
# After this mark no answer can make the guess right.
SPOILED = "x"

# The marks with which a guess is right: at once, or after a slip that two further answers put right.
_RIGHT = (SAME, DIFFERENT + SAME + SAME)
# Those with which it may still turn out so.
_UNDECIDED = ("", DIFFERENT, DIFFERENT + SAME)


class Draw(NamedTuple):
    """One random question, the `Bet` on it, and a mark for every answer that it has had."""

    item: int
    stake: float
    rate: float
    marks: str = ""

    @property
    def n_answers(self) -> int:
        """How often it was answered, undone answers included."""
        return len(self.marks.replace(SPOILED, ""))

    @property
    def is_right(self) -> bool:
        """Whether its answers have borne the guess out."""
        return self.marks.startswith(_RIGHT)

    @property
    def is_undecided(self) -> bool:
        """Whether further answers could still bear the guess out."""
        return self.marks in _UNDECIDED


@dataclass(frozen=True, eq=False)
class Audit:
    """Draws and answers are only ever added to it.

    Attributes
    ----------
    number : int
        Which of the collection's audits it is, from 1. That sets its share of δ.
    stamp : int
        Tells it from an audit of the same number in another copy of the work, which froze other guesses.
    frozen : ndarray
        Each item's guess when the audit began; `NO_LABEL` for one that had none, or came later.
    n_pooled : ndarray
        For each item, how many draws could have picked it, from the first on and without a gap.
    classes : frozenset of int
        Those that the person could choose from.
    draws : tuple of Draw
    """

    number: int
    stamp: int
    frozen: np.ndarray
    n_pooled: np.ndarray
    classes: frozenset[int]
    draws: tuple[Draw, ...] = ()

    @classmethod
    def begun(cls, number: int, frozen: np.ndarray, classes: frozenset[int]) -> Self:
        """Before its first draw."""
        stamp = zlib.crc32(frozen.astype(np.int64).tobytes(), number)
        return cls(number, stamp, frozen, np.zeros(len(frozen), int), classes)

    @property
    def answered_draws(self) -> tuple[Draw, ...]:
        """All but the last, if that still waits for its first answer."""
        if self.draws and not self.draws[-1].n_answers:
            return self.draws[:-1]
        return self.draws

    @property
    def n_events(self) -> int:
        """Its draws and their answers. Of two records of one audit, the later has more."""
        return sum(1 + draw.n_answers for draw in self.draws)

    def with_draw(self, draw: Draw, pool: np.ndarray) -> Self:
        """With one more draw, made among the items at the positions ``pool``."""
        n_pooled = self.n_pooled.copy()
        n_pooled[pool] += 1
        return replace(self, n_pooled=n_pooled, draws=(*self.draws, draw))

    def without_cover_of(self, items: np.ndarray) -> Self:
        """No longer vouching for these items' guesses."""
        n_pooled = self.n_pooled.copy()
        n_pooled[items] = 0
        frozen = self.frozen.copy()
        # A draw is always judged by the guess that was frozen for it.
        frozen[np.setdiff1d(items, [draw.item for draw in self.draws])] = NO_LABEL
        return replace(self, frozen=frozen, n_pooled=n_pooled)

    def with_answer(self, item: int, label: int) -> Self:
        """With an answer about the item noted, if it was drawn. `NO_LABEL` is a skip."""
        mark = SAME if label == self.frozen[item] else DIFFERENT
        if label == NO_LABEL:
            mark = SPOILED + DIFFERENT
        draws = [draw._replace(marks=draw.marks + mark) if draw.item == item else draw for draw in self.draws]
        return replace(self, draws=tuple(draws))

    def merged(self, label: int, into: int) -> Self:
        """With one class joined to another. That only turns wrong guesses right, so the audit goes on."""
        frozen = np.where(self.frozen == label, into, self.frozen)
        return replace(self, frozen=frozen, classes=self.classes - {label}).spoiled_for(into)

    def spoiled_for(self, label: int) -> Self:
        """With the undecided draws of a class that a merge has widened counted as wrong.

        The person has seen them, and could be merging just because of them.
        """
        draws = []
        for draw in self.draws:
            is_touched = draw.is_undecided and (draw.item == ABSENT or self.frozen[draw.item] == label)
            draws.append(draw._replace(marks=draw.marks + SPOILED) if is_touched else draw)
        return replace(self, draws=tuple(draws))
