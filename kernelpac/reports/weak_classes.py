"""The class that a classifier is worst at, and the classes of which its rows say little."""

from dataclasses import dataclass

import numpy as np

from kernelpac.core.binomial import binomial_upper
from kernelpac.reports.classifier_findings import Evaluation

# One or two misses may be odd items or wrong labels, so they make no class the weakest.
_FEWEST_MISSES = 3
# With fewer draws, a class without a single miss may still be missed a third of the time.
_FEWEST_DRAWS = 10


@dataclass(frozen=True)
class WeakestClass:
    """How many of its ``n`` rows are found, and the class that most of the others are taken for."""

    name: str
    n: int
    n_found: int
    taken_for: str

    @property
    def is_mostly_missed(self) -> bool:
        """Whether fewer than half are found, which a low overall error can hide."""
        return 2 * self.n_found < self.n


def weakest_class(evaluation: Evaluation) -> WeakestClass | None:
    """Of the classes that are missed several times, the one with the highest limit on its error."""
    truth = evaluation.truth
    names = evaluation.classes
    wrong = truth != evaluation.predicted
    missed_draws = _draws_in_each_class(evaluation, wrong)
    candidates = np.flatnonzero(evaluation.is_class & (missed_draws >= _FEWEST_MISSES)).tolist()
    if not candidates:
        return None
    sizes = np.bincount(truth, minlength=len(names))
    misses = np.bincount(truth[wrong], minlength=len(names))

    def limit(code: int) -> float:
        bounds = evaluation.class_bounds
        if bounds is None:
            return binomial_upper(misses[code], sizes[code], (1 - evaluation.confidence) / len(names))
        # A class that the model does not know is always missed.
        return float(bounds[code]) if code < len(bounds) else 1.0

    code = max(candidates, key=lambda code: (limit(code), misses[code] / sizes[code], misses[code]))
    rival = np.bincount(evaluation.predicted[wrong & (truth == code)]).argmax()
    return WeakestClass(names[code], int(sizes[code]), int(sizes[code] - misses[code]), names[rival])


def little_known_classes(evaluation: Evaluation) -> dict[str, int]:
    """The classes with too few draws to judge them by, and the number in each, the smallest first."""
    if evaluation.part == "training":
        return {}
    sizes = _draws_in_each_class(evaluation, np.ones(len(evaluation.truth), bool))
    codes = np.flatnonzero(evaluation.is_class & (sizes < _FEWEST_DRAWS))
    return {evaluation.classes[code]: int(sizes[code]) for code in sorted(codes, key=sizes.__getitem__)}


def _draws_in_each_class(evaluation: Evaluation, mask: np.ndarray) -> np.ndarray:
    """Among the rows in the mask. Copies of one photo are one draw."""
    codes = evaluation.truth[mask]
    if evaluation.groups is not None:
        n_classes = len(evaluation.classes)
        codes = np.unique(evaluation.groups[mask].astype(np.int64) * n_classes + codes) % n_classes
    return np.bincount(codes, minlength=len(evaluation.classes))
