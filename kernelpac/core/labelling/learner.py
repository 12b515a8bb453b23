"""Kernel ridge regression that takes one more answer in one pass over the collection."""

import numpy as np
from scipy import linalg

_RIDGE, _RECORD = 0.2, 400
# Each answer costs a number for each item. Answers past these limits still stand, but are not learned from.
_MOST_ANSWERS, _MOST_NUMBERS = 6000, 200_000_000


class Learner:
    """Scores for every item and class. With K + ridge = LLᵀ on the answered items, it keeps L⁻¹ and L⁻¹K."""

    def __init__(self, points: np.ndarray) -> None:
        n = len(points)
        room = min(n, _MOST_ANSWERS, _MOST_NUMBERS // n)
        self._points, self._lengths = points, np.einsum("ij,ij->i", points, points)
        self._inverse, self._whitened = np.zeros((room, room), np.float32), np.zeros((room, n), np.float32)
        self._learned, self._classes = np.empty(0, int), np.empty(0, int)
        self.scores = np.zeros((n, 0), np.float32)
        self.variances, self.squares_to_answers = np.ones(n, np.float32), np.full(n, 1e9, np.float32)

    def learn(self, answers: np.ndarray, turns: np.ndarray) -> None:
        """Take a class from 0 for each answered item, and −1 for the others, in the order of ``turns``."""
        withdrawn = np.flatnonzero(answers[self._learned] < 0)
        if len(withdrawn):
            self._keep_first(int(withdrawn[0]))
        start, before = len(self._learned), self._classes
        new = np.setdiff1d(np.flatnonzero(answers >= 0), self._learned)
        new = np.random.default_rng(0).permutation(new)
        new = new[np.argsort(turns[new], kind="stable")][: len(self._inverse) - start]
        for at in range(0, len(new), 256):
            self._add(new[at : at + 256])
        self._classes, n = answers[self._learned], len(self._learned)
        width = int(self._classes.max(initial=0)) + 1
        if len(withdrawn) or width != self.scores.shape[1] or (before != self._classes[:start]).any():
            start, self.scores = 0, np.zeros((len(answers), width), np.float32)
        self.scores += self._whitened[start:n].T @ (self._inverse[start:n, :n] @ self._targets())

    def guesses(self) -> np.ndarray:
        """The best class that has been answered, for each item."""
        return np.asarray(self._among_known(self.scores).argmax(axis=1))

    def margins(self, classes: np.ndarray) -> np.ndarray:
        """By how much each item's score for the given class leads all others; negative if it trails."""
        return _margins(self.scores, np.clip(classes, 0, self.scores.shape[1] - 1))

    def record(self) -> tuple[np.ndarray, np.ndarray]:
        """For the latest answers, the lead of the guess that the earlier ones gave, and whether it was wrong.

        Leaving each out in turn would mislead: later questions were chosen for being hard beside it.
        """
        n, targets = len(self._learned), self._targets()
        start = max(n // 3, n - _RECORD)
        surprises = self._inverse[start:n, :n] @ targets / self._inverse.diagonal()[start:n, None]
        guesses = self._among_known(scores := targets[start:] - surprises).argmax(axis=1)
        return _margins(scores, guesses), guesses != self._classes[start:]

    def _among_known(self, scores: np.ndarray) -> np.ndarray:
        return np.where(np.isin(np.arange(scores.shape[1]), self._classes), scores, -np.inf)

    def _targets(self) -> np.ndarray:
        return (self._classes[:, None] == np.arange(self.scores.shape[1])).astype(np.float32)

    def _add(self, items: np.ndarray) -> None:
        n, end = len(self._learned), len(self._learned) + len(items)
        squares = self._lengths[items, None] + self._lengths - 2 * self._points[items] @ self._points.T
        np.clip(squares, 0, 60, out=squares)
        known = self._whitened[:n, items].T
        unexplained = np.exp(-squares) - known @ self._whitened[:n]
        factor = linalg.cholesky(unexplained[:, items] + _RIDGE * np.eye(len(items)), lower=True)
        inverse = linalg.inv(factor).astype(np.float32)
        self._inverse[n:end, :n], self._inverse[n:end, n:end] = (
            -inverse @ known @ self._inverse[:n, :n],
            inverse,
        )
        self._whitened[n:end] = inverse @ unexplained
        self.variances -= np.square(self._whitened[n:end]).sum(axis=0)
        np.minimum(self.squares_to_answers, squares.min(axis=0), out=self.squares_to_answers)
        self._learned = np.concatenate([self._learned, items])

    def _keep_first(self, n: int) -> None:
        self.variances += np.square(self._whitened[n : len(self._learned)]).sum(axis=0)
        self._inverse[n : len(self._learned)] = 0
        self._learned, self._classes = self._learned[:n], self._classes[:n]


def _margins(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    others, rows = scores.copy(), np.arange(len(scores))
    others[rows, classes] = 0
    return np.asarray(scores[rows, classes] - others.max(axis=1))
