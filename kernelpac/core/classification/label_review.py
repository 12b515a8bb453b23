"""Find labels that a model disputes, judging each row by a model that never saw it.

The judge is kernel ridge regression on the class indicators. Its normal equations are sums over rows,
so one pass gives the model of every fold: the total less that fold's part.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import softmax

from kernelpac.blocks import Rows, track
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.core.classification.calibration import fit_sharpness
from kernelpac.core.classification.svm import INTERCEPT
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import Kernel
from kernelpac.core.kernels.ridge import (
    NormalEquations,
    class_indicators,
    fit_without_each_fold,
    normal_equations,
)

# Each judge learns from four fifths of the rows. More folds would add little but time.
_N_FOLDS = 5
# From heavy to nearly none, a factor of ten apart. The folds choose among them.
_RIDGES = (3.0, 0.3, 0.03, 0.003)
# Landmarks grow with the root of the rows, which is the usual rate for Nyström's method.
_LANDMARKS_PER_ROOT_ROW = 8
# Solving the equations takes the cube of this.
_MAX_LANDMARKS = 1000
# Many times the landmarks, so that further rows would hardly change the fit.
_MAX_TRAINING_ROWS = 25_000
# Plenty for fitting one number.
_CALIBRATION_ROWS = 3000
# Below this, a suggestion is too often just a hard row.
_MIN_PROBABILITY = 0.7
# A judge that misses most of a class says nothing about that class's labels.
_MIN_RECALL = 0.5

# Row numbers, and a model that has seen none of those rows.
Judge = tuple[np.ndarray, Expansion]


@dataclass(frozen=True)
class DisputedLabels:
    """The rows whose likeliest class is not their label, the least probable label first.

    Attributes
    ----------
    positions, labelled, suggested : ndarray
        The rows' numbers, their own classes and the likeliest ones.
    probability, label_probability : ndarray
        Of the suggested class, and of the row's own.
    likely_wrong : ndarray of bool
        Whether the row looks more like the suggested class than that class's own rows do on average,
        as in confident learning (Northcutt, Jiang and Chuang).
        Never set in a class that the judge mostly misses, such as a rare one, nor between two classes
        that it can hardly tell apart, such as customers who will leave and those who will stay.
    """

    positions: np.ndarray
    labelled: np.ndarray
    suggested: np.ndarray
    probability: np.ndarray
    label_probability: np.ndarray
    likely_wrong: np.ndarray
    n_judged: int


@single_threaded_blas()
def disputed_labels(
    rows: Rows,
    codes: np.ndarray,
    groups: np.ndarray | None,
    kernel: Kernel,
    rng: np.random.Generator,
) -> DisputedLabels:
    """Judge every row. Classes and groups are coded 0, 1, …, and a group never lies in two folds."""
    group_of_row = np.arange(len(rows)) if groups is None else groups
    folds = (rng.permutation(group_of_row.max() + 1) % _N_FOLDS)[group_of_row]
    suggested = codes.copy()
    probability = np.zeros(len(rows))
    label_probability = np.zeros(len(rows))
    # A single group leaves nothing to learn from.
    judges = _fold_models(rows, codes, folds, kernel, rng) if folds.any() else []
    sharpness = _sharpness(rows, codes, judges, rng) if judges else 1.0
    for unseen, model in track(judges, "Looking for wrong labels", len(judges)):
        blocks = model.on(rows[unseen]).each(partial(_verdicts, sharpness), codes[unseen])
        verdicts = [np.concatenate(column) for column in zip(*blocks, strict=True)]
        suggested[unseen], probability[unseen], label_probability[unseen] = verdicts

    class_sizes = np.bincount(codes)
    usual_probability = np.bincount(codes, label_probability) / class_sizes
    recall = np.bincount(codes, suggested == codes) / class_sizes
    disputed = np.flatnonzero(suggested != codes)
    disputed = disputed[np.argsort(label_probability[disputed], kind="stable")]
    threshold = np.maximum(usual_probability[suggested[disputed]], _MIN_PROBABILITY)
    likely_wrong = probability[disputed] >= threshold
    likely_wrong &= recall[codes[disputed]] >= _MIN_RECALL
    likely_wrong &= _are_told_apart(codes[disputed], suggested[disputed], class_sizes)
    return DisputedLabels(
        positions=disputed,
        labelled=codes[disputed],
        suggested=suggested[disputed],
        probability=probability[disputed],
        label_probability=label_probability[disputed],
        likely_wrong=likely_wrong,
        n_judged=len(rows),
    )


def _are_told_apart(labelled: np.ndarray, suggested: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each disputed row, whether the judge tells its two classes apart well enough to doubt a label.

    Between the two, it must make at most half the mistakes of always guessing the commoner one.
    """
    pairs = np.minimum(labelled, suggested) * len(sizes) + np.maximum(labelled, suggested)
    _, pair, n_confused = np.unique(pairs, return_inverse=True, return_counts=True)
    return np.asarray(2 * n_confused[pair] <= np.minimum(sizes[labelled], sizes[suggested]))


def _fold_models(
    rows: Rows, codes: np.ndarray, folds: np.ndarray, kernel: Kernel, rng: np.random.Generator
) -> list[Judge]:
    """For each fold, the fit on the others, with the ridge that predicts the folds best."""
    n_landmarks = min(_MAX_LANDMARKS, int(_LANDMARKS_PER_ROOT_ROW * np.sqrt(len(rows))))
    basis = Basis.drawn(kernel, rows, n_landmarks, rng, INTERCEPT)
    members = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    equations_of_block = partial(_equations_for_classes, int(codes.max()) + 1)
    equations = []
    for fold in track(members, "Cross-validating", len(members)):
        sample = np.sort(rng.permutation(fold)[: _MAX_TRAINING_ROWS // _N_FOLDS])
        design = rows[sample].through(basis.design, len(basis))
        equations.append(NormalEquations(*design.sum(equations_of_block, codes[sample])))
    fits = fit_without_each_fold(equations, basis.gram(), _RIDGES)
    return [(fold, Expansion(basis, fit)) for fold, fit in zip(members, fits, strict=True)]


def _equations_for_classes(n_classes: int, design: np.ndarray, codes: np.ndarray) -> NormalEquations:
    return normal_equations(design, class_indicators(codes, n_classes))


def _sharpness(rows: Rows, codes: np.ndarray, judges: list[Judge], rng: np.random.Generator) -> float:
    """One temperature for models of one kind, from a sample of the rows that each never saw."""
    samples = [np.sort(rng.permutation(unseen)[: _CALIBRATION_ROWS // len(judges)]) for unseen, _ in judges]
    scores = [model.of(rows[sample]) for sample, (_, model) in zip(samples, judges, strict=True)]
    return fit_sharpness(np.concatenate(scores), codes[np.concatenate(samples)])[0]


def _verdicts(sharpness: float, scores: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's likeliest class, its probability, and that of the row's own class."""
    probabilities = softmax(sharpness * scores, axis=1)
    return (
        probabilities.argmax(axis=1),
        probabilities.max(axis=1),
        probabilities[np.arange(len(codes)), codes],
    )
