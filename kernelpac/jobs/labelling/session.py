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
from kernelpac.datasets.item_digests import item_digests
from kernelpac.datasets.labels_csv import EarlierLabels, Review, labels_table, restore_work
from kernelpac.estimators.labelling.guessing import Guesser
from kernelpac.estimators.labelling.labeller import Labeller, Step
from kernelpac.estimators.labelling.progress import JUNK, NO_LABEL, Progress
from kernelpac.jobs.labelling.edits import Edit, Merge, Move, Name, edits_for_answer
from kernelpac.jobs.labelling.outset import Suggestions, outset, with_classes
from kernelpac.jobs.preparing.review import SetAside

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
    # Whether the action did more than answer the question.
    went_beyond_question: bool = False


class Session:
    """Items are positions in the data. The labeller never sees those set aside for a review."""

    def __init__(
        self, data: Dataset, aside: SetAside, earlier: EarlierLabels | None, settings: Settings
    ) -> None:
        self.data = data
        self.aside = aside
        self.settings = settings
        self._budget = math.inf if settings.budget is None else settings.budget
        self._digests = np.array(item_digests(data), object)
        # Each item's position among those that the labeller sees, or −1.
        self._labeller_position = np.full(len(data), -1)
        self._labeller_position[aside.fitted] = np.arange(len(aside.fitted))

        progress = Progress.blank(len(aside.fitted))
        review_answers: dict[int, int] = {}
        if earlier is not None:
            progress, review_answers = restore_work(earlier, aside.fitted, aside.review)
        progress = with_classes(progress, settings.classes, settings.suggestions)

        stage("Finding the clusters")
        # Another collection gets other draws, even with the same seed.
        entropy = [settings.seed, zlib.crc32("".join(self._digests).encode())]
        rows, suggestions = outset(data, aside.fitted, settings.classes, settings.suggestions, settings.seed)
        guesser = Guesser(rows, settings.seed, None if suggestions is None else suggestions.hints(progress))
        self._labeller = Labeller(guesser, settings.max_error, settings.confidence, entropy)

        # What undoing must not forget: how many audits have begun, and the draws that the last has shown.
        self._n_audits = progress.attempt
        self._shown_draws = progress.draws
        self.now = self._next_moment(progress, review_answers, n_asked=0)
        self.past: deque[Moment] = deque(maxlen=_MAX_UNDO)
        self.undone: list[Moment] = []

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
    def certificate(self) -> CollectionCertificate:
        """About the items outside the review."""
        certificate = self._labeller.certificate(self.progress)
        n_aside = len(self.data) - len(self.aside.fitted)
        if not n_aside:
            return certificate
        return certificate.qualified(scope=[f"The {n_aside:,} set aside for the review are not among them."])

    def table(self) -> pd.DataFrame:
        """The lines of labels.csv."""
        review = Review(self.aside.review, self.aside.places, self.now.review_answers)
        certified = self.now.step.question is None and self.certificate.bound <= self.settings.max_error
        return labels_table(
            self.data, self._digests, self.progress, self.aside.fitted, review, certified=certified
        )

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
        went_beyond = any(_goes_beyond(edit, question) for edit in edits)
        if went_beyond and self._knows_next_draws:
            progress = progress.without_audit()
        moment = self._next_moment(progress, review_answers, n_asked)
        self.past.append(self.now)
        self.now = replace(moment, went_beyond_question=went_beyond)
        self.undone = []

    def undo(self) -> None:
        """Go back one action."""
        if self.past:
            ends_audit = self.now.went_beyond_question and self._knows_next_draws
            self.undone.append(self.now)
            self._return_to(self.past.pop(), ends_audit=ends_audit)

    def redo(self) -> None:
        """Take again what `undo` took back."""
        if self.undone:
            self.past.append(self.now)
            self._return_to(self.undone.pop(), ends_audit=False)

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Take back the block's actions if it fails, as when they cannot be saved."""
        now = self.now
        past = self.past.copy()
        undone = self.undone.copy()
        try:
            yield
        except Exception:
            self.now = now
            self.past = past
            self.undone = undone
            raise

    def _edited(
        self, progress: Progress, review_answers: dict[int, int], edit: Edit
    ) -> tuple[Progress, dict[int, int]]:
        """The progress and the review's answers after one edit."""
        classes = [label for label, name in enumerate(progress.names) if name is not None]
        match edit:
            case Name(label, name) if label in range(len(progress.names) + 1) and name != "":
                return progress.named(label, name), review_answers
            case Merge(label, into) if label in classes and into in (JUNK, *classes) and label != into:
                merged = {item: into if old == label else old for item, old in review_answers.items()}
                return progress.merged(label, into), merged
            case Move(items, label) if label in (NO_LABEL, JUNK, *classes) and self._has_items(items):
                positions = self._labeller_position[items]
                progress = progress.answered(positions[positions >= 0].tolist(), label)
                in_review = np.intersect1d(items, self.aside.review).tolist()
                return progress, review_answers | dict.fromkeys(in_review, label)
        kind = type(edit).__name__.lower()
        raise ValueError(f"The step {kind!r} names a class or an item that is not there.")

    def _has_items(self, items: Sequence[int]) -> bool:
        return all(item in range(len(self.data)) for item in items)

    def _next_moment(self, progress: Progress, review_answers: dict[int, int], n_asked: int) -> Moment:
        """Let the labeller take its step, and remember any new draw."""
        n_open_review = len(self.aside.review) - len(review_answers)
        answers_left = self._budget - n_asked - n_open_review
        undone_draws = self._shown_draws[len(progress.draws) :] if progress.draws else ()
        step = self._labeller.step(progress, answers_left, undone_draws)
        if step.progress.attempt > self._n_audits or len(step.progress.draws) > len(self._shown_draws):
            self._n_audits = step.progress.attempt
            self._shown_draws = step.progress.draws
        return Moment(step, review_answers, n_asked)

    @property
    def _knows_next_draws(self) -> bool:
        """After an undo the person has seen them, and could spare them from being counted."""
        return 0 < len(self.progress.draws) < len(self._shown_draws)

    def _return_to(self, moment: Moment, *, ends_audit: bool) -> None:
        """Go to another moment. Audits that began since stay counted, and one given up stays so."""
        is_earlier_audit = moment.step.progress.attempt < self._n_audits
        progress = replace(moment.step.progress, attempt=self._n_audits)
        if progress.draws and (ends_audit or is_earlier_audit):
            step = self._next_moment(progress.without_audit(), moment.review_answers, moment.n_asked).step
        else:
            step = replace(moment.step, progress=progress)
        self.now = replace(moment, step=step)


def _goes_beyond(edit: Edit, question: int | None) -> bool:
    """Whether the edit changes the label of any item but the one asked about."""
    if isinstance(edit, Move):
        return edit.items != [question]
    return isinstance(edit, Merge)
