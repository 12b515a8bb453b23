"""The learner's side of labelling: the guesses, how sure they are, and the question that would help most.

Nothing here bears on the certificate's validity. A bad guess or choice only costs answers.
"""

from dataclasses import replace

import numpy as np

from kernelpac.aliases import RowsLike
from kernelpac.blocks import Rows
from kernelpac.core.labelling.forecast import chances_wrong
from kernelpac.core.labelling.geometry import N_CLUSTERS, Geometry
from kernelpac.estimators.labelling.progress import ANSWERED, GUESSED, JUNK, NO_LABEL, Progress
from kernelpac.learners.kernel_ridge import UNANSWERED, IncrementalClassifier

# No audit starts before so many answers, so that rare classes are met first.
MIN_ANSWERS = 44
# From so many answers on, the learner does without the clusters, which classes may cut across.
_MAX_ANSWERS_WITH_CLUSTERS = 150
# One question in so many explores a region far from all answers: often while new classes are likely,
_EXPLORE_EVERY_AT_FIRST = 2
# less often for as long again,
_EXPLORE_EVERY_LATER = 4
# and then seldom, since such a question corrects few labels.
_EXPLORE_EVERY_AT_LAST = 40
# Added to each item's variance, so that those next to an answer can still be asked about.
_NOISE_VARIANCE = 0.1


class Guesser:
    """Learns from the answers about one collection.

    ``first_guesses`` has a class or `NO_LABEL` for each item. They stand until the medoids are answered.
    """

    def __init__(self, rows: RowsLike, seed: int, first_guesses: np.ndarray | None = None) -> None:
        self._geometry = Geometry.of(Rows(rows), np.random.default_rng(seed))
        self._learner = IncrementalClassifier(self._geometry.points)
        self._uses_clusters = True
        self._first_guesses = first_guesses

    def learn(self, progress: Progress) -> None:
        """Take in the answers as they are now. All other methods speak of the last that were learned."""
        if self._uses_clusters and progress.count(ANSWERED) >= _MAX_ANSWERS_WITH_CLUSTERS:
            self._learner = IncrementalClassifier(self._geometry.without_clusters)
            self._uses_clusters = False
        # The learner's classes start from 0, which is for junk.
        answers = np.where(progress.status == ANSWERED, progress.labels - JUNK, UNANSWERED)
        self._learner.learn(answers, progress.turns)

    def with_guesses(self, progress: Progress) -> Progress:
        """With the best guess as the label of every item that has no answer."""
        answered = progress.status == ANSWERED
        guesses = self._learner.guesses() + JUNK if answered.any() else NO_LABEL
        if self._first_guesses is not None and answered.sum() < N_CLUSTERS:
            # A class may have been merged away since.
            classes = [label for label, name in enumerate(progress.names) if name is not None]
            guesses = np.where(np.isin(self._first_guesses, classes), self._first_guesses, guesses)
        return replace(progress, labels=np.where(answered, progress.labels, guesses))

    def margins(self, progress: Progress) -> np.ndarray:
        """By how much each item's present label leads the other classes; negative if it trails."""
        return self._learner.margins(progress.labels - JUNK)

    def chances_wrong(self, margins: np.ndarray) -> np.ndarray:
        """For guesses with these margins."""
        return chances_wrong(margins, *self._learner.recent_guesses())

    def most_useful(self, progress: Progress, unanswered: np.ndarray, margins: np.ndarray) -> int:
        """First the medoids; then the least sure item, and now and then the region worst covered."""
        medoids = self._geometry.medoids
        open_medoids = medoids[progress.status[medoids] == GUESSED]
        if progress.n_asked < len(medoids) and len(open_medoids):
            return int(open_medoids[0])
        if _should_explore(progress):
            gains = self._geometry.coverage_gains(self._learner.squared_distances_to_answers)
            return int(unanswered[gains[unanswered].argmax()])
        deviations = np.sqrt(np.maximum(self._learner.variances[unanswered], 0) + _NOISE_VARIANCE)
        return int(unanswered[np.argmin(margins[unanswered] / deviations)])


def _should_explore(progress: Progress) -> bool:
    """Whether this question should look for a class that has not been met."""
    class_sizes = np.unique(progress.labels[progress.status == ANSWERED], return_counts=True)[1]
    if len(class_sizes) < 2:
        return True
    n_asked = progress.n_asked
    # The share of answers that are alone in their class estimates that of classes not yet met (Good–Turing).
    many_unmet = np.sum(class_sizes == 1) > n_asked / 10
    if many_unmet or n_asked < MIN_ANSWERS:
        return n_asked % _EXPLORE_EVERY_AT_FIRST == 0
    if n_asked < 2 * MIN_ANSWERS:
        return n_asked % _EXPLORE_EVERY_LATER == 0
    return n_asked % _EXPLORE_EVERY_AT_LAST == 0
