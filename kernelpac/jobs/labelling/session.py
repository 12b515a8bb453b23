"""One sitting with a collection: its questions, the person's actions, and taking those back."""

import math
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kernelpac.blocks import stage
from kernelpac.certificates.collection import CollectionCertificate
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.labels_csv import EarlierLabels, Ledger
from kernelpac.estimators.labelling.audit import Audit
from kernelpac.estimators.labelling.claim import Claim
from kernelpac.estimators.labelling.guessing import Guesser
from kernelpac.estimators.labelling.labeller import Labeller, Step
from kernelpac.estimators.labelling.progress import JUNK, NO_LABEL, SKIPPED, Progress
from kernelpac.jobs.labelling.edits import Edit, Merge, Move, Name, Reopen, edits_for_answer
from kernelpac.jobs.labelling.outset import Suggestions, outset, with_classes
from kernelpac.jobs.preparing.review import SetAside
from kernelpac.reports.labelling import claim_change, labelling_lines

# Each action that can be undone keeps a few numbers for every item.
_MAX_UNDO = 100


@dataclass(frozen=True)
class Settings:
    """The options of `label` that shape its questions."""

    max_error: float
    confidence: float
    seed: int
    budget: int | None = None
    n_review: int = 0
    classes: Sequence[str] = ()
    # What the model to start from says of each item.
    suggestions: Suggestions | None = None


@dataclass(frozen=True)
class Moment:
    """The work after one action. ``review_answers`` has the class of each review item that has been asked."""

    step: Step
    review_answers: dict[int, int]
    # The questions of this sitting, which count against its budget.
    n_asked: int = 0


class Session:
    """Items are positions in the data. The labeller never sees those set aside for a review."""

    def __init__(
        self, data: Dataset, aside: SetAside, earlier: EarlierLabels | None, settings: Settings
    ) -> None:
        self.data = data
        self.aside = aside
        self.settings = settings
        self._budget = math.inf if settings.budget is None else settings.budget
        self.ledger = Ledger(data, aside.fitted, aside.review, aside.places, earlier)
        # Each item's position among those that the labeller sees, or −1.
        self._labeller_position = np.full(len(data), -1)
        self._labeller_position[aside.fitted] = np.arange(len(aside.fitted))

        progress, review_answers = self.ledger.restored()
        progress = with_classes(progress, settings.classes, settings.suggestions)

        stage("Finding the clusters")
        # Another collection gets other draws, even with the same seed.
        entropy = [settings.seed, zlib.crc32("".join(self.ledger.digests).encode())]
        rows, suggestions = outset(data, aside.fitted, settings.classes, settings.suggestions, settings.seed)
        guesser = Guesser(rows, settings.seed, None if suggestions is None else suggestions.hints(progress))
        self._labeller = Labeller(guesser, settings.max_error, settings.confidence, entropy)

        # What undoing must not forget: how many audits have begun, and the fullest record of each.
        self._n_audits = progress.attempt
        self._records: dict[int, Audit] = {}
        self.now = self._next_moment(progress, review_answers, n_asked=0)
        self.past: deque[Moment] = deque(maxlen=_MAX_UNDO)
        self.undone: list[Moment] = []
        # How and why the claim last changed, other than by an audit's going on.
        changes = self.now.step.found.changes()
        self.claim_change = claim_change(changes, self.certificate) if changes else ""

    @property
    def progress(self) -> Progress:
        """Of the items outside the review."""
        return self.now.step.progress

    @property
    def open_review(self) -> list[int]:
        """The review items not yet asked."""
        return [item for item in self.aside.review.tolist() if item not in self.now.review_answers]

    @property
    def question(self) -> int | None:
        """The item to ask about. The review comes last, when the classes are settled."""
        if self.now.step.question is not None:
            return int(self.aside.fitted[self.now.step.question])
        if self.now.n_asked >= self._budget:
            return None
        return next(iter(self.open_review), None)

    @property
    def kind(self) -> str:
        """Why the question is asked: "learning", "audit", "again" or "review". Without one it is "done"."""
        if self.question is None:
            return "done"
        return "review" if self.now.step.question is None else self.now.step.kind

    @property
    def n_answers(self) -> int:
        """The items that have been answered or skipped."""
        return self.progress.n_asked + len(self.now.review_answers)

    @property
    def skipped(self) -> list[int]:
        """The items that were skipped, in the review too."""
        in_review = [item for item, label in self.now.review_answers.items() if label == NO_LABEL]
        return [*self.aside.fitted[self.progress.status == SKIPPED].tolist(), *in_review]

    @property
    def is_certified(self) -> bool:
        """Whether the claim reaches the aim."""
        return self.certificate.bound <= self.settings.max_error

    @property
    def certificate(self) -> CollectionCertificate:
        """About the items outside the review."""
        certificate = self._claim().certificate(self.settings.confidence)
        n_aside = len(self.data) - len(self.aside.fitted)
        if not n_aside:
            return certificate
        return certificate.qualified(scope=[f"The {n_aside:,} set aside for the review are not among them."])

    def status_lines(self) -> list[str]:
        """Beside the certificate: what has moved it, what is not certified, and what to do next."""
        n_open = sum(self.now.review_answers.get(item, NO_LABEL) == NO_LABEL for item in self.aside.review)
        return labelling_lines(self.certificate, self.settings.max_error, len(self.aside.review), n_open)

    def shown_labels(self) -> np.ndarray:
        """Each item's class, but for the question's where that could sway the answer."""
        labels = self._labels()
        if self.kind in ("audit", "again"):
            labels[self.question] = NO_LABEL
        return labels

    def class_counts(self) -> dict[int, int]:
        """Each class's size. A hidden label is counted, or the count that fell would give it away."""
        labels = self._labels()
        return {label: int(np.sum(labels == label)) for label in (*sorted(self.progress.classes), JUNK)}

    def likeliest_classes(self, item: int) -> list[int]:
        """The likeliest first; none for an item that was set aside."""
        position = int(self._labeller_position[item])
        ranked = self._labeller.guesser.likeliest_classes(position) if position >= 0 else []
        return [label for label in ranked if label == JUNK or label in self.progress.classes]

    def counts(self) -> pd.DataFrame:
        """The lines of counts.csv: each class's labels, and limits on its size that hold with the claim."""
        claim = self._claim()
        labels_aside = np.delete(self._labels(), self.aside.fitted)
        n_unknown = int(np.sum(labels_aside == NO_LABEL))
        lines = []
        for label, size in self.class_counts().items():
            if label != JUNK:
                lower, upper = np.add(claim.class_limits(label), np.sum(labels_aside == label))
                lines.append((self.progress.names[label], size, lower, upper + n_unknown))
        counts = pd.DataFrame(lines, columns=["class", "labelled", "lower", "upper"])
        return counts.sort_values("labelled", ascending=False, kind="stable", ignore_index=True)

    def table(self) -> pd.DataFrame:
        """The lines of labels.csv."""
        return self.ledger.table(self.progress, self.now.review_answers)

    def resume(self, edited: EarlierLabels) -> None:
        """Go on from the lines of labels.csv, which were edited meanwhile. Nothing before can be undone."""
        aside = self.aside
        ledger = Ledger(self.data, aside.fitted, aside.review, aside.places, edited)
        progress, review_answers = ledger.restored()
        self._records = {}
        self._go_to(self._next_moment(progress, review_answers, self.now.n_asked))
        self.ledger = ledger
        self.past.clear()
        self.undone = []

    def answer(self, answer: object) -> None:
        """Answer the question with a class's name, "" for junk, or None to skip."""
        if self.question is None:
            raise ValueError("No question is open.")
        self.act(edits_for_answer(answer, self.question, self.progress.names))

    def act(self, edits: Sequence[Edit]) -> None:
        """Make these edits as one action, which `undo` takes back as a whole."""
        question = self.question
        progress = self.progress
        review_answers = self.now.review_answers
        for edit in edits:
            progress, review_answers = self._edited(progress, review_answers, edit)
        n_asked = self.now.n_asked + sum(isinstance(edit, Move) and question in edit.items for edit in edits)
        moment = self._next_moment(progress, review_answers, n_asked)
        self.past.append(self.now)
        self.undone = []
        self._go_to(moment)

    def pass_over(self, item: int) -> None:
        """Skip an item that can no longer be shown. That is no action of the person's, to undo or count."""
        skip = Move([item], NO_LABEL)
        progress, review_answers = self._edited(self.progress, self.now.review_answers, skip)
        self._go_to(self._next_moment(progress, review_answers, self.now.n_asked))

    def undo(self) -> None:
        """Go back one action."""
        if self.past:
            self.undone.append(self.now)
            self._return_to(self.past.pop())

    def redo(self) -> None:
        """Take again what `undo` took back."""
        if self.undone:
            self.past.append(self.now)
            self._return_to(self.undone.pop())

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Take back the block's actions if it fails, as when they cannot be saved."""
        now = self.now
        ledger = self.ledger
        records = self._records
        change = self.claim_change
        past = self.past.copy()
        undone = self.undone.copy()
        try:
            yield
        except Exception:
            self.ledger = ledger
            self._records = records | self._records
            if self.now is not now:
                self._return_to(now)
            self.claim_change = change
            self.past = past
            self.undone = undone
            raise

    def _edited(
        self, progress: Progress, review_answers: dict[int, int], edit: Edit
    ) -> tuple[Progress, dict[int, int]]:
        """The progress and the review's answers after one edit."""
        classes = progress.classes
        match edit:
            case Name(label, name) if label in range(len(progress.names) + 1) and name != "":
                return progress.named(label, name), review_answers
            case Merge(label, into) if label in classes and into in (JUNK, *classes) and label != into:
                merged = {item: into if old == label else old for item, old in review_answers.items()}
                return progress.merged(label, into), merged
            case Move(items, label) if label in (NO_LABEL, JUNK, *classes) and self._has_items(items):
                positions = self._positions_of(items)
                if positions and items == [self.question]:
                    progress = progress.answered(positions[0], label)
                else:
                    progress = progress.moved(positions, label)
                in_review = np.intersect1d(items, self.aside.review).tolist()
                return progress, review_answers | dict.fromkeys(in_review, label)
            case Reopen(items) if self._has_items(items):
                reopened = set(items) & set(self.skipped)
                kept = {item: answer for item, answer in review_answers.items() if item not in reopened}
                return progress.reopened(self._positions_of(items)), kept
        kind = type(edit).__name__.lower()
        raise ValueError(f"The step {kind!r} names a class or an item that is not there.")

    def _has_items(self, items: Sequence[int]) -> bool:
        return all(item in range(len(self.data)) for item in items)

    def _positions_of(self, items: list[int]) -> list[int]:
        """Among the items that the labeller sees, for those that it does."""
        return [position for position in self._labeller_position[items].tolist() if position >= 0]

    def _labels(self) -> np.ndarray:
        labels = np.full(len(self.data), NO_LABEL)
        labels[self.aside.fitted] = self.progress.labels
        labels[list(self.now.review_answers)] = list(self.now.review_answers.values())
        return labels

    def _claim(self) -> Claim:
        return Claim.of(self.progress, self.settings.confidence)

    def _next_moment(self, progress: Progress, review_answers: dict[int, int], n_asked: int) -> Moment:
        """Let the labeller take its step, and remember what an audit has drawn or been told."""
        n_open_review = len(self.aside.review) - len(review_answers)
        self._remember(progress.with_draws_noted())
        step = self._labeller.step(progress, self._budget - n_asked - n_open_review)
        self._remember(step.progress)
        return Moment(step, review_answers, n_asked)

    def _remember(self, progress: Progress) -> None:
        self._n_audits = max(self._n_audits, progress.attempt)
        audit = progress.audit
        if audit is not None and audit.n_events >= self._records.get(audit.number, audit).n_events:
            self._records[audit.number] = audit

    def _go_to(self, moment: Moment) -> None:
        before = self.now
        self.now = moment
        found = moment.step.found
        if found.changes() == before.step.found.changes():
            return
        # Answers wear the reasons down one by one, which is no news.
        if moment.n_asked > before.n_asked and not found.withdrawal:
            self.claim_change = ""
        else:
            self.claim_change = claim_change(found.changes(), self.certificate)

    def _return_to(self, moment: Moment) -> None:
        """Go to another moment's labels and question. No audit, draw or answer to one is forgotten."""
        progress = moment.step.progress
        audit = self._audit_for(progress)
        restored = replace(progress, attempt=self._n_audits, audit=audit)
        if audit is None and progress.audit is not None:
            self._go_to(self._next_moment(restored, moment.review_answers, moment.n_asked))
            return
        if audit is not progress.audit:
            restored = restored.with_draws_noted().with_frozen_guesses()
        self._remember(restored)
        self._go_to(replace(moment, step=replace(moment.step, progress=restored)))

    def _audit_for(self, progress: Progress) -> Audit | None:
        """The fullest record of that moment's audit, or else the present one, if it fits the classes."""
        own = progress.audit
        audit = own or self.progress.audit
        if audit is None:
            return None
        fullest = self._records[audit.number]
        if own is not None and own.n_events == fullest.n_events:
            return own
        # Answers that were given after a merge cannot be judged by the classes before it.
        return fullest if fullest.classes == (own.classes if own else progress.classes) else None
