"""What may be said of the present labels, worked out from them and the audit's record, and never kept.

docs/labelling-mathematics.md has the argument.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kernelpac.certificates.collection import ASSUMPTIONS, Bet, CollectionCertificate, most_wrong
from kernelpac.certificates.split import delta_of_attempt
from kernelpac.estimators.labelling.audit import ABSENT, JUNK, NO_LABEL, Audit, Draw
from kernelpac.estimators.labelling.progress import ANSWERED, CORRECTED, GUESSED, REOPENED, SKIPPED, Progress


@dataclass(frozen=True, eq=False)
class Claim:
    """At most `n_wrong` of the labels are wrong.

    Attributes
    ----------
    progress : Progress
    is_covered : ndarray
        The guesses that the audit speaks of. Every other item without an answer counts as wrong.
    limit : int
        The most wrong ones among those.
    bets : tuple of Bet
        What the limit rests on.
    withdrawal : str
        Why the audit no longer counts, if there is one and it does not.
    n_overruled : int
        The audited guesses that the person has since found wrong.
    """

    progress: Progress
    is_covered: np.ndarray
    limit: int = 0
    bets: tuple[Bet, ...] = ()
    withdrawal: str = ""
    n_overruled: int = 0

    @classmethod
    def of(cls, progress: Progress, confidence: float) -> Self:
        """It is valid whenever it is asked for."""
        audit = progress.audit
        nothing = np.zeros(progress.n_items, bool)
        if audit is None:
            return cls(progress, nothing)
        if progress.new_classes:
            names = ", ".join(repr(str(progress.names[label])) for label in progress.new_classes)
            fact = f"The audit is void: a new class ({names}) changes which labels are right."
            return cls(progress, nothing, withdrawal=fact)

        draws = audit.answered_draws
        bets = tuple(Bet(draw.stake, draw.rate, _is_wrong(draw, audit, progress)) for draw in draws)
        in_every_pool = (audit.frozen != NO_LABEL) & (audit.n_pooled >= len(bets))
        as_frozen = progress.labels == audit.frozen
        is_covered = in_every_pool & as_frozen & (progress.status == GUESSED)
        # One answer may be a slip, and one that was changed may first have borne the guess out.
        is_firm = progress.is_settled & (progress.checks != CORRECTED)
        n_overruled = int(np.sum(in_every_pool & ~as_frozen & is_firm))
        n_audited = int(is_covered.sum()) + n_overruled
        delta = delta_of_attempt(confidence, audit.number)
        # It is the audit as it was answered that is put to the test, before any change weakened it.
        as_answered = tuple(Bet(draw.stake, draw.rate, not draw.is_right) for draw in draws)
        allowed = most_wrong(as_answered, n_audited, delta)
        if n_overruled > allowed:
            fact = (
                f"The certificate is withdrawn: you overruled {n_overruled:,} guesses, "
                f"and the audit allowed for {allowed:,}."
            )
            return cls(progress, nothing, withdrawal=fact)
        if bets != as_answered:
            allowed = most_wrong(bets, n_audited, delta)
        return cls(progress, is_covered, allowed - n_overruled, bets, n_overruled=n_overruled)

    @property
    def audit(self) -> Audit | None:
        """The audit, if it stands."""
        return None if self.withdrawal else self.progress.audit

    @property
    def is_unvouched(self) -> np.ndarray:
        """The items that have neither an answer nor the audit behind them."""
        return np.asarray((self.progress.status != ANSWERED) & ~self.is_covered)

    @property
    def n_wrong(self) -> int:
        """The most labels that can be wrong."""
        return self.limit + int(self.is_unvouched.sum())

    def class_limits(self, label: int) -> tuple[int, int]:
        """The fewest and the most items that belong to a class. They hold whenever `n_wrong` does."""
        inside = self.progress.labels == label
        n_vouched = int(np.sum(inside & ~self.is_unvouched))
        n_may_leave = min(self.limit, int(np.sum(self.is_covered & inside)))
        n_may_join = int(np.sum(self.is_covered & ~inside))
        # A class that was not on offer during the audit may have any of the guesses.
        if self.audit is not None and label in self.audit.classes | {JUNK}:
            n_may_join = min(self.limit, n_may_join)
        return n_vouched - n_may_leave, n_vouched + n_may_join + int(self.is_unvouched.sum())

    def changes(self) -> tuple[str, ...]:
        """Sentences on all that has moved the claim from what the audit found."""
        if self.withdrawal:
            return (self.withdrawal,)
        n_reopened = self.progress.count(REOPENED)
        counts = {"Labels that wait for an answer count as wrong": n_reopened}
        if self.audit is not None and self.bets:
            n_right = sum(draw.is_right for draw in self.audit.answered_draws)
            n_changed = n_right - sum(not bet.wrong for bet in self.bets)
            n_unaudited = int(np.sum(self.is_unvouched & (self.progress.status == GUESSED)))
            counts |= {
                "Guesses that the audit did not cover count as wrong": n_unaudited,
                "Audited answers that you changed weaken the audit": n_changed,
                "Guesses that you overruled come off the limit": self.n_overruled,
            }
        return tuple(f"{fact}: {count:,}." for fact, count in counts.items() if count)

    def certificate(self, confidence: float) -> CollectionCertificate:
        """For the ``confidence`` that it was worked out with."""
        progress = self.progress
        # If the audit has ruled nothing out, the claim does not rest on it.
        bets = self.bets if self.limit < self.is_covered.sum() else ()
        return CollectionCertificate(
            confidence=confidence,
            method="audit",
            n=len(bets),
            assumptions=ASSUMPTIONS,
            bound=self.n_wrong / progress.n_items,
            n_items=progress.n_items,
            n_answered=progress.count(ANSWERED),
            n_skipped=progress.count(SKIPPED),
            n_found_wrong=sum(bet.wrong for bet in bets),
            attempt=progress.attempt if self.audit is None else self.audit.number,
            changes=self.changes(),
        )


def _is_wrong(draw: Draw, audit: Audit, progress: Progress) -> bool:
    """A later edit can make a right draw count as wrong for as long as it stands, but never the reverse."""
    if not draw.is_right:
        return True
    if draw.item == ABSENT or progress.status[draw.item] != ANSWERED:
        return False
    return bool(progress.labels[draw.item] != audit.frozen[draw.item])
