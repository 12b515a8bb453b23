"""Improve and judge a partition by what the other rows predict for each row, in every view."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg
from scipy.special import entr, log_softmax

from kernelpac.core.kernels.ridge import class_indicators

# The ridge penalty, as a share of a column's mean sum of squares.
_RIDGE = 0.2
# Hardly a label moves after so many rounds.
_MOST_ROUNDS = 15
# Scores near 0 and 1, times this, are about the logarithms of the chances that each label is right.
_LOGITS_PER_SCORE = 6.0
# What even sizes count for. Without it, merging two like classes to split off a small group would pay.
_WEIGHT_OF_EVENNESS = 0.15


class Relabeller:
    """Leave-one-out ridge regression on several views of the same rows, with the views' scores averaged.

    A partition that holds in one view alone, such as one by background, scores poorly in the others.
    """

    def __init__(self, views: Sequence[np.ndarray]) -> None:
        designs = [np.column_stack([view, np.ones(len(view))]) for view in views]
        self._solvers = [_ridge_solver(design) for design in designs]
        predictors = []
        own_parts = []
        for design, solver in zip(designs, self._solvers, strict=True):
            leverages = np.einsum("ij,ji->i", design, solver)[:, None]
            predictors.append(design / (1 - leverages))
            own_parts.append(leverages / (1 - leverages))
        # Single precision is enough to rank scores, and twice as quick.
        self._to_coefficients = np.vstack(self._solvers).astype(np.float32)
        self._to_scores = (np.hstack(predictors) / len(views)).astype(np.float32)
        self._own_part = np.mean(own_parts, axis=0).astype(np.float32)

    def relabelled(self, labels: np.ndarray, k: int, rounds: int = _MOST_ROUNDS) -> np.ndarray:
        """The labels after rounds in which each row takes the cluster that the other rows predict."""
        for _ in range(rounds):
            predicted = (self.scores(labels, k) * _balance(labels, k)).argmax(axis=1)
            if np.array_equal(predicted, labels):
                break
            labels = predicted
        return labels

    def merit(self, labels: np.ndarray, k: int) -> float:
        """How well the other rows predict each row's cluster; −∞ if a cluster is empty.

        The first term counts clusters alike, and falls if two classes share one while strays fill another.
        The second counts rows alike, and falls if a border runs through the middle of a class.
        The third is 0 for clusters of equal size, and slightly negative for others.
        """
        sizes = np.bincount(labels, minlength=k)
        if not sizes.all():
            return -np.inf
        scores = self.scores(labels, k)
        own = (np.arange(len(labels)), labels)
        mean_own_scores = np.bincount(labels, scores[own]) / sizes
        log_chances = log_softmax(_LOGITS_PER_SCORE * scores, axis=1)[own]
        evenness = entr(sizes / len(labels)).sum() - np.log(k)
        return float(mean_own_scores.mean() + log_chances.mean() + _WEIGHT_OF_EVENNESS * evenness)

    def gain_over_chance(self, labels: np.ndarray, k: int) -> float:
        """A row's mean score for its own cluster, less what the clusters' sizes alone would give."""
        shares = np.bincount(labels) / len(labels)
        return float(self.scores(labels, k)[np.arange(len(labels)), labels].mean() - shares @ shares)

    def weights_and_offsets(self, labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Linear scores of the views side by side, whose largest is the label that a new row would take."""
        targets = class_indicators(labels, k) * _balance(labels, k) / len(self._solvers)
        fits = [solver @ targets for solver in self._solvers]
        return np.vstack([fit[:-1] for fit in fits]), np.sum([fit[-1] for fit in fits], axis=0)

    def scores(self, labels: np.ndarray, k: int) -> np.ndarray:
        """For each row, what the others' labels predict: near 1 for its cluster, and near 0 for the rest."""
        targets = class_indicators(labels, k).astype(np.float32)
        return np.asarray(self._to_scores @ (self._to_coefficients @ targets) - self._own_part * targets)


def _ridge_solver(design: np.ndarray) -> np.ndarray:
    """The matrix that takes targets to coefficients. The last column of the ``design`` is the constant."""
    gram = design.T @ design
    penalty = _RIDGE * gram.diagonal()[:-1].mean() + 1e-12
    return np.asarray(linalg.inv(gram + penalty * np.eye(len(gram))) @ design.T)


def _balance(labels: np.ndarray, k: int) -> np.ndarray:
    """A factor for each cluster's score, without which a large cluster would swallow its neighbours."""
    sizes = np.maximum(np.bincount(labels, minlength=k), 1)
    return np.asarray(np.sqrt(len(labels) / k / sizes), np.float32)
