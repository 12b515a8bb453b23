"""The learner's side of labelling: the guesses, how sure they are, and the question that would help most.

Nothing here bears on the certificate's validity. A bad guess or choice only costs answers.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from kernelpac.aliases import RowsLike
from kernelpac.blocks import Rows
from kernelpac.core.clustering.relabelling import Relabeller
from kernelpac.core.labelling import error_curve
from kernelpac.core.labelling.geometry import N_CLUSTERS, Geometry
from kernelpac.estimators.labelling.progress import ANSWERED, GUESSED, JUNK, NO_LABEL, Progress
from kernelpac.learners.incremental_classifier import NO_CLASS, IncrementalClassifier

# No audit starts before so many answers, so that rare classes are met first.
_MIN_ANSWERS = 44
# Names or an earlier model already know the rare classes. These first medoids look for a new one.
_MIN_ANSWERS_WHILE_HINTS_HOLD = 15
# The hints may miss so many of those, since a medoid too can be a doubtful item, or get a slip.
_MISSES_WHILE_HINTS_HOLD = 2
# From so many answers on, the learner does without the clusters, which classes may cut across.
_MAX_ANSWERS_WITH_CLUSTERS = 150
# Self-training does not see the clusters, and makes up for them for longer.
_MAX_SELF_TRAINED_WITH_CLUSTERS = 500
# One question in so many explores a region far from all answers: often while new classes are likely,
_EXPLORE_EVERY_AT_FIRST = 2
# less often for as long again,
_EXPLORE_EVERY_LATER = 4
# and then seldom, since such a question corrects few labels.
_EXPLORE_EVERY_AT_LAST = 40
# While the hints know every class that was met, a new one is unlikely from the start.
_EXPLORE_EVERY_WHILE_HINTS_HOLD = 20
# Added to each item's variance, so that those next to an answer can still be asked about.
_NOISE_VARIANCE = 0.1


@dataclass(frozen=True, eq=False)
class Hints:
    """What the classes' names, or an earlier model, say of the items before any answer.

    Attributes
    ----------
    scores : ndarray
        A row for each item: near 1 in the column that fits it, and near 0 in the others.
    labels : ndarray
        The class that each column stands for, or `NO_LABEL` if that is unsure.
    """

    scores: np.ndarray
    labels: np.ndarray


class Guesser:
    """Learns from the answers about one collection, on top of any ``hints``."""

    def __init__(self, rows: RowsLike, seed: int, hints: Hints | None = None) -> None:
        self._geometry = Geometry.of(Rows(rows), np.random.default_rng(seed))
        self._hints = hints or Hints(np.empty((len(self._geometry.points), 0)), np.empty(0, int))
        inputs = self._geometry.linear_inputs
        self._relabeller = None if inputs is None else Relabeller([inputs])
        self._learner = IncrementalClassifier(self._geometry.points, self._hints.scores, self._relabeller)
        self._has_hints = hints is not None
        self._uses_clusters = True

    def learn(self, progress: Progress) -> None:
        """Take in the answers as they are now. All other methods speak of the last that were learned."""
        most = _MAX_ANSWERS_WITH_CLUSTERS if self._relabeller is None else _MAX_SELF_TRAINED_WITH_CLUSTERS
        if self._uses_clusters and progress.count(ANSWERED) >= most:
            points = self._geometry.without_clusters
            self._learner = IncrementalClassifier(points, self._hints.scores, self._relabeller)
            self._uses_clusters = False
        # The learner's classes start from 0, which is for junk.
        answers = np.where(progress.status == ANSWERED, progress.labels - JUNK, NO_CLASS)
        # A class may have been merged away since the hints were made.
        classes = [label for label, name in enumerate(progress.names) if name is not None]
        hinted = np.where(np.isin(self._hints.labels, classes), self._hints.labels - JUNK, NO_CLASS)
        self._learner.learn(answers, progress.turns, hinted)

    def with_guesses(self, progress: Progress) -> Progress:
        """With the best guess as the label of every item that has no answer."""
        guesses = self._learner.guesses()
        labels = np.where(guesses == NO_CLASS, NO_LABEL, guesses + JUNK)
        return replace(progress, labels=np.where(progress.status == ANSWERED, progress.labels, labels))

    def likeliest_classes(self, item: int) -> list[int]:
        """The classes that have been answered or hinted at, the likeliest for this item first."""
        return [int(label) + JUNK for label in self._learner.ranked_classes(item)]

    def margins(self, progress: Progress) -> np.ndarray:
        """By how much each item's present label leads the other classes; negative if it trails."""
        return self._learner.margins(progress.labels - JUNK)

    def answer_margins(self, progress: Progress) -> np.ndarray:
        """By how much each answer leads when it is left out: negative if the rest contradict it.

        Items without an answer have infinity.
        """
        return np.where(progress.status == ANSWERED, self._learner.leave_one_out_margins(), np.inf)

    def squared_distances(self, items: np.ndarray, others: np.ndarray) -> np.ndarray:
        """From each of the items to each of the others. Between random items the median is 1."""
        points = self._geometry.points
        return np.asarray(cdist(points[items], points[others], "sqeuclidean"))

    def chances_wrong(self, margins: np.ndarray) -> np.ndarray:
        """For guesses with these margins."""
        prior = error_curve.PLAIN
        if self._relabeller is not None:
            prior = error_curve.SELF_TRAINED_WITH_HINTS if self._has_hints else error_curve.SELF_TRAINED
        return error_curve.chances_wrong(margins, *self._learner.recent_guesses(), prior)

    def answers_before_audit(self, progress: Progress, answers_left: float) -> float:
        """The fewest answers on which an audit may start, so that rare classes are met first."""
        if self._hints_hold(progress):
            return min(_MIN_ANSWERS_WHILE_HINTS_HOLD, 2 * answers_left)
        # A small budget cannot wait for the usual number of answers, but the medoids still come first.
        n_for_learning = min(_MIN_ANSWERS, answers_left / 2)
        n_for_medoids = min(N_CLUSTERS, 2 * answers_left)
        return max(n_for_learning, n_for_medoids)

    def most_useful(self, progress: Progress, unanswered: np.ndarray, margins: np.ndarray) -> int:
        """First the medoids; then the least sure item, and now and then the region worst covered."""
        medoids = self._geometry.medoids
        open_medoids = medoids[progress.status[medoids] == GUESSED]
        hints_hold = self._hints_hold(progress)
        n_medoids = _MIN_ANSWERS_WHILE_HINTS_HOLD if hints_hold else len(medoids)
        if progress.n_asked < n_medoids and len(open_medoids):
            return int(open_medoids[0])
        if _should_explore(progress, hints_hold=hints_hold):
            gains = self._geometry.coverage_gains(self._learner.squared_distances_to_answers)
            return int(unanswered[gains[unanswered].argmax()])
        deviations = np.sqrt(np.maximum(self._learner.variances[unanswered], 0) + _NOISE_VARIANCE)
        return int(unanswered[np.argmin(margins[unanswered] / deviations)])

    def _hints_hold(self, progress: Progress) -> bool:
        """Whether the hints foretold the first answers, and know every class that has been met since."""
        answered = np.flatnonzero((progress.status == ANSWERED) & (progress.labels != JUNK))
        if not self._has_hints or not np.isin(progress.labels[answered], self._hints.labels).all():
            return False
        first = answered[np.argsort(progress.turns[answered], kind="stable")[:_MIN_ANSWERS_WHILE_HINTS_HOLD]]
        foretold = self._hints.labels[self._hints.scores[first].argmax(axis=1)]
        return bool(np.sum(foretold != progress.labels[first]) <= _MISSES_WHILE_HINTS_HOLD)


def _should_explore(progress: Progress, *, hints_hold: bool) -> bool:
    """Whether this question should look for a class that has not been met."""
    class_sizes = np.unique(progress.labels[progress.status == ANSWERED], return_counts=True)[1]
    if len(class_sizes) < 2:
        return True
    n_asked = progress.n_asked
    if hints_hold:
        return n_asked % _EXPLORE_EVERY_WHILE_HINTS_HOLD == 0
    # The share of answers that are alone in their class estimates that of classes not yet met (Good–Turing).
    many_unmet = np.sum(class_sizes == 1) > n_asked / 10
    if many_unmet or n_asked < _MIN_ANSWERS:
        return n_asked % _EXPLORE_EVERY_AT_FIRST == 0
    if n_asked < 2 * _MIN_ANSWERS:
        return n_asked % _EXPLORE_EVERY_LATER == 0
    return n_asked % _EXPLORE_EVERY_AT_LAST == 0
