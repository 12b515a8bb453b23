"""Learn `label`'s answers one at a time, on top of hints, and let the guesses correct each other.

Kernel ridge regression on the class indicators learns what the hints leave unexplained. For embeddings, a
linear fit to all the other items' guesses then has a say in each guess, which is called self-training.
"""

import numpy as np

from kernelpac.core.clustering.relabelling import Relabeller
from kernelpac.core.kernels.ridge import IncrementalRidge, class_indicators

# Heavy, since the answers are few and were chosen for being hard.
_RIDGE = 0.2
# Memory grows with the square of the answers. Those past the limit still stand, but are not learned from.
_MAX_ANSWERS = 6000
# Each answer also takes a float32 for each item, so this is 800 MB.
_MAX_KERNEL_ENTRIES = 200_000_000
# Answers learned in one step. More are quicker, and take more memory meanwhile.
_BATCH_SIZE = 256
# Enough guesses to fit a curve of their errors, and recent enough to resemble the present model's.
_MAX_RECENT_GUESSES = 400

# The hints are trusted as if they had foretold about so many answers. Useless ones soon lose their weight.
_ANSWERS_WORTH_OF_TRUST = 5.0
# It takes about so many answers to learn that a column of the hints stands for another class.
_ANSWERS_TO_REASSIGN = 5.0

# The linear fit's share of a score. With more, it would hold on to its own mistakes.
_SELF_TRAINING_SHARE = 0.5
# Further rounds hardly move a guess, and each keeps the person waiting.
_SELF_TRAINING_ROUNDS = 2
# The linear fit has no say in a class of whose guesses it repeats the first share, and all from the second.
# It would swallow a class that is rare, or that no plane parts from the others.
_SHARES_REPEATED = (0.6, 0.85)

NO_CLASS = -1


class IncrementalClassifier:
    """Scores for every item of a collection, kept current as answers come, change or are taken back.

    Unlike other learners' results it changes in place: a refit after each answer would keep a person waiting.
    ``points`` are scaled for the kernel exp(−‖a − b‖²). ``hints`` has any number of scores for each item.
    The ``relabeller`` does the self-training, if there is any.
    """

    def __init__(self, points: np.ndarray, hints: np.ndarray, relabeller: Relabeller | None) -> None:
        n_items = len(points)
        capacity = min(n_items, _MAX_ANSWERS, _MAX_KERNEL_ENTRIES // n_items)
        self._ridge = IncrementalRidge(points, _RIDGE, capacity)
        self._hints = hints.astype(np.float32)
        self._relabeller = relabeller
        # Of the learned items, in their order.
        self._classes = np.empty(0, int)
        # Whether each class has been answered or hinted at.
        self._is_known = np.zeros(0, bool)
        # The kernel's fits to the answers, and to the answered items' hints.
        self._fitted_answers = np.zeros((n_items, 0), np.float32)
        self._fitted_hints = np.zeros_like(self._hints)
        # What each column of the hints adds to each class's score.
        self._hint_weights = np.zeros((hints.shape[1], 0), np.float32)
        # The scores of the linear fit, its share in each item's scores, and those.
        self._linear_scores = np.zeros((n_items, 0), np.float32)
        self._linear_shares = np.zeros((n_items, 1), np.float32)
        self._scores = np.zeros((n_items, 0), np.float32)

    @property
    def variances(self) -> np.ndarray:
        """How little the answers say about each item, from 0 to 1."""
        return self._ridge.variances

    @property
    def squared_distances_to_answers(self) -> np.ndarray:
        """From each item to the nearest answered one."""
        return self._ridge.squared_distances

    def learn(self, answers: np.ndarray, turns: np.ndarray, hinted: np.ndarray) -> None:
        """Take a class from 0, or `NO_CLASS`, for each item and for each column of the hints.

        ``turns`` has the order of the answers.
        """
        withdrawn = np.flatnonzero(answers[self._ridge.learned] == NO_CLASS)
        if len(withdrawn):
            self._ridge.keep_first(int(withdrawn[0]))
        n_kept = len(self._ridge.learned)
        self._add_new_answers(answers, turns)

        classes = answers[self._ridge.learned]
        n_classes = int(max(classes.max(initial=0), hinted.max(initial=0))) + 1
        answer_changed = (classes[:n_kept] != self._classes[:n_kept]).any()
        if len(withdrawn) or answer_changed or n_classes != len(self._is_known):
            self._fitted_answers = np.zeros((len(answers), n_classes), np.float32)
            self._fitted_hints = np.zeros_like(self._hints)
            n_kept = 0
        self._classes = classes
        self._is_known = np.isin(np.arange(n_classes), [*classes, *hinted])
        self._fitted_answers += self._ridge.scores_added_since(n_kept, self._targets())
        self._fitted_hints += self._ridge.scores_added_since(n_kept, self._hints[self._ridge.learned])
        self._hint_weights = self._weights_of_hints(hinted)
        self._self_train(self._fitted_answers + (self._hints - self._fitted_hints) @ self._hint_weights)

    def guesses(self) -> np.ndarray:
        """For each item the best of the known classes, or `NO_CLASS` while there is none."""
        if not self._is_known.any():
            return np.full(len(self._scores), NO_CLASS)
        return self._best_known_class(self._scores)

    def ranked_classes(self, item: int) -> np.ndarray:
        """The known classes, the best for this item first."""
        known = np.flatnonzero(self._is_known)
        return known[np.argsort(-self._scores[item, known], kind="stable")]

    def margins(self, classes: np.ndarray) -> np.ndarray:
        """By how much each item's score for the given class leads all others; negative if it trails."""
        return _margins(self._scores, np.clip(classes, 0, self._scores.shape[1] - 1))

    def leave_one_out_margins(self) -> np.ndarray:
        """For each item, the margin of its answer in a fit without it. Infinite if it was not learned."""
        scores = self._scores_of_answers(self._ridge.leave_one_out_scores(self._unexplained()), start=0)
        margins = np.full(len(self._scores), np.inf)
        margins[self._ridge.learned] = _margins(scores, self._classes)
        return margins

    def recent_guesses(self) -> tuple[np.ndarray, np.ndarray]:
        """For the latest answers, the margin of the guess that the earlier ones gave, and if it was wrong.

        Leaving each out in turn would mislead: later questions were chosen for being hard beside it.
        """
        n_learned = len(self._classes)
        # The first third was guessed by a much weaker model.
        start = max(n_learned // 3, n_learned - _MAX_RECENT_GUESSES)
        scores = self._scores_of_answers(self._ridge.one_step_ahead_scores(start, self._unexplained()), start)
        guesses = self._best_known_class(scores)
        return _margins(scores, guesses), guesses != self._classes[start:]

    def _add_new_answers(self, answers: np.ndarray, turns: np.ndarray) -> None:
        new = np.setdiff1d(np.flatnonzero(answers != NO_CLASS), self._ridge.learned)
        # Answers of one turn, as from a file, may be sorted by class, which would skew `recent_guesses`.
        new = np.random.default_rng(0).permutation(new)
        new = new[np.argsort(turns[new], kind="stable")]
        new = new[: self._ridge.capacity - len(self._ridge.learned)]
        for start in range(0, len(new), _BATCH_SIZE):
            self._ridge.add(new[start : start + _BATCH_SIZE])

    def _weights_of_hints(self, hinted: np.ndarray) -> np.ndarray:
        """By generalised least squares: first one weight for the hints as they are meant, then the rest."""
        as_meant = class_indicators(hinted, len(self._is_known)).astype(np.float32)
        if not len(hinted):
            return as_meant
        hints = self._ridge.whitened(self._hints[self._ridge.learned])
        targets = self._ridge.whitened(self._targets())
        foretold = hints @ as_meant
        agreement = np.vdot(foretold, targets) + _ANSWERS_WORTH_OF_TRUST
        trust = np.clip(agreement / (np.vdot(foretold, foretold) + _ANSWERS_WORTH_OF_TRUST), 0, 1)
        gram = hints.T @ hints + _ANSWERS_TO_REASSIGN * np.eye(len(hinted))
        corrections = np.linalg.solve(gram, hints.T @ (targets - trust * foretold))
        return np.asarray(trust * as_meant + corrections, np.float32)

    def _self_train(self, kernel_scores: np.ndarray) -> None:
        """Set the scores, from those that the answers and the hints give."""
        self._scores = kernel_scores
        self._linear_scores = np.zeros_like(kernel_scores)
        if self._relabeller is None:
            return
        n_classes = len(self._is_known)
        for _ in range(_SELF_TRAINING_ROUNDS):
            guesses = self._best_known_class(self._scores)
            guesses[self._ridge.learned] = self._classes
            self._linear_scores = self._relabeller.scores(guesses, n_classes)
            is_repeated = self._linear_scores.argmax(axis=1) == guesses
            shares_repeated = np.bincount(guesses, is_repeated) / np.maximum(np.bincount(guesses), 1)
            shares = np.interp(shares_repeated, _SHARES_REPEATED, (0, _SELF_TRAINING_SHARE))
            self._linear_shares = shares.astype(np.float32)[guesses, None]
            self._scores = kernel_scores + self._linear_shares * (self._linear_scores - kernel_scores)

    def _scores_of_answers(self, of_unexplained: np.ndarray, start: int) -> np.ndarray:
        """The whole scores of the learned items from number ``start`` on, given the kernel's part."""
        items = self._ridge.learned[start:]
        scores = of_unexplained + self._hints[items] @ self._hint_weights
        return np.asarray(scores + self._linear_shares[items] * (self._linear_scores[items] - scores))

    def _best_known_class(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(np.where(self._is_known, scores, -np.inf).argmax(axis=1))

    def _targets(self) -> np.ndarray:
        return class_indicators(self._classes, len(self._is_known)).astype(np.float32)

    def _unexplained(self) -> np.ndarray:
        """The part of the targets that the hints leave to the kernel."""
        return np.asarray(self._targets() - self._hints[self._ridge.learned] @ self._hint_weights)


def _margins(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The lead over the best other class, or over 0, which is the score of a class not yet met."""
    rows = np.arange(len(scores))
    others = scores.copy()
    others[rows, classes] = 0
    return np.asarray(scores[rows, classes] - others.max(axis=1))
