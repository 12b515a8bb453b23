"""All that is known about a collection's labels: the answers, the guesses and the audit's record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np

from kernelpac.estimators.labelling.audit import ABSENT, Audit
from kernelpac.estimators.labelling.audit import JUNK as JUNK
from kernelpac.estimators.labelling.audit import NO_LABEL as NO_LABEL

# A class is named as the person's answers name it.
ClassName: TypeAlias = str | int | float

# An item's status.
GUESSED = 0
ANSWERED = 1
SKIPPED = 2
# Its label was emptied, or its skip taken back, and it waits to be asked.
REOPENED = 3

# How far an answer has been checked: it was given once;
ONCE = 0
# a second answer changed it;
CHANGED = 1
# a second answer was the same;
CONFIRMED = 2
# it was changed, and then given a third time;
CORRECTED = 3
# or the person gave it unasked.
DELIBERATE = 4


@dataclass(frozen=True, eq=False)
class Progress:
    """The state of the work. It is never changed in place, so an earlier one undoes what followed.

    Attributes
    ----------
    names : tuple
        Each class's name, or None if it was merged away.
    labels, status : ndarray
        For each item.
    turns : ndarray
        For each item, a number that puts the answers in order.
    checks : ndarray
        For each answered item, how far its answer has been checked.
    attempt : int
        How many audits have begun.
    audit : Audit or None
        The one in use. While it stands, the guesses are those that it froze.
    merged_into : mapping
        For each class that was merged away, the class that has its items now.
    """

    names: tuple[ClassName | None, ...]
    labels: np.ndarray
    status: np.ndarray
    turns: np.ndarray
    checks: np.ndarray
    attempt: int = 0
    audit: Audit | None = None
    merged_into: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def blank(cls, n_items: int) -> Self:
        """Before any answer."""
        return cls(
            names=(),
            labels=np.full(n_items, NO_LABEL),
            status=np.full(n_items, GUESSED, np.int8),
            turns=np.zeros(n_items, int),
            checks=np.full(n_items, ONCE, np.int8),
        )

    @property
    def n_items(self) -> int:
        """The size of the collection."""
        return len(self.status)

    @property
    def n_asked(self) -> int:
        """The items that were answered or skipped."""
        return self.count(ANSWERED) + self.count(SKIPPED)

    @property
    def classes(self) -> frozenset[int]:
        """Those that have not been merged away."""
        return frozenset(label for label, name in enumerate(self.names) if name is not None)

    @property
    def new_classes(self) -> list[int]:
        """Those that have an answer, and that the audit did not know."""
        if self.audit is None:
            return []
        answered = set(self.labels[self.status == ANSWERED].tolist())
        return sorted(answered - self.audit.classes - {JUNK})

    @property
    def is_settled(self) -> np.ndarray:
        """The items whose answer was given unasked, or has been checked to the end."""
        return np.asarray((self.status == ANSWERED) & ~np.isin(self.checks, (ONCE, CHANGED)))

    @property
    def drawn(self) -> int | None:
        """The first item that the audit drew and that has no answer, or whose answer was undone."""
        for draw in self.audit.draws if self.audit else ():
            if draw.item != ABSENT and self.status[draw.item] == GUESSED:
                return draw.item
        return None

    def count(self, status: int) -> int:
        """How many items have this status."""
        return int(np.sum(self.status == status))

    def named(self, label: int, name: ClassName | None) -> Self:
        """With a class renamed, or added."""
        return replace(self, names=(*self.names[:label], name, *self.names[label + 1 :]))

    def merged(self, label: int, into: int) -> Self:
        """With one class joined to another."""
        earlier = {old: into if now == label else now for old, now in self.merged_into.items()}
        return replace(
            self.named(label, None),
            labels=np.where(self.labels == label, into, self.labels),
            audit=self.audit and self.audit.merged(label, into),
            merged_into=earlier | {label: into},
        )

    def answered(self, item: int, label: int) -> Self:
        """With the answer to a question about the item, or a skip for `NO_LABEL`."""
        noted = replace(self, audit=self.audit and self.audit.with_answer(item, label))
        if self.status[item] != ANSWERED:
            return noted._with_label([item], label, ONCE)
        earlier = int(self.labels[item])
        # Skipping a repeated question drops no answer, and ends the asking.
        if label == NO_LABEL:
            was_changed = self.checks[item] in (CHANGED, CORRECTED)
            return noted._with_label([item], earlier, CORRECTED if was_changed else DELIBERATE)
        if self.checks[item] == CHANGED:
            return noted._with_label([item], label, CORRECTED)
        if self.is_settled[item]:
            return noted._with_label([item], label, int(self.checks[item]))
        return noted._with_label([item], label, CONFIRMED if label == earlier else CHANGED)

    def moved(self, items: Sequence[int], label: int) -> Self:
        """With a label that the person gave these items unasked, or a skip for `NO_LABEL`."""
        return self._with_label(items, label, DELIBERATE)

    def reopened(self, items: Sequence[int]) -> Self:
        """With those of these items that were skipped waiting to be asked again."""
        is_chosen = np.isin(np.arange(self.n_items), items) & (self.status == SKIPPED)
        return replace(self, status=np.where(is_chosen, np.int8(REOPENED), self.status))

    def with_draws_noted(self) -> Self:
        """With a label that a drawn item got unasked as its first answer, if it has had none."""
        audit = self.audit
        if audit is None:
            return self
        for draw in audit.draws:
            if draw.item != ABSENT and not draw.n_answers and self.status[draw.item] == ANSWERED:
                audit = audit.with_answer(draw.item, int(self.labels[draw.item]))
        return replace(self, audit=audit)

    def with_new_audit(self) -> Self:
        """With the present guesses frozen. The shares of δ of earlier audits stay spent."""
        frozen = np.where(self.status == GUESSED, self.labels, NO_LABEL)
        audit = Audit.begun(self.attempt + 1, frozen, self.classes)
        return replace(self, attempt=audit.number, audit=audit)

    def with_frozen_guesses(self) -> Self:
        """With the audit's guess as the label of each item that has one, and no answer."""
        if self.audit is None:
            return self
        is_frozen = np.isin(self.status, (GUESSED, SKIPPED)) & (self.audit.frozen != NO_LABEL)
        return replace(self, labels=np.where(is_frozen, self.audit.frozen, self.labels))

    def _with_label(self, items: Sequence[int], label: int, check: int) -> Self:
        positions = list(items)
        labels = self.labels.copy()
        status = self.status.copy()
        turns = self.turns.copy()
        checks = self.checks.copy()
        turns[positions] = turns.max() + 1
        if label == NO_LABEL:
            status[positions] = SKIPPED
            checks[positions] = ONCE
        else:
            status[positions] = ANSWERED
            checks[positions] = check
            labels[positions] = label
        return replace(self, labels=labels, status=status, turns=turns, checks=checks)
