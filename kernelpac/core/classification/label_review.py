"""Find labels that a model disputes, judging each row by a model that never saw it.

The judge is kernel ridge regression on the class indicators. Its normal equations are sums over rows,
so one pass gives the model of every fold: the total less that fold's part.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import softmax

from kernelpac.blocks import Rows, track
from kernelpac.core.classification.calibration import fit_sharpness
from kernelpac.core.classification.svm import INTERCEPT
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import Kernel

_FOLDS = 5
_RIDGES = (0.003, 0.03, 0.3, 3.0)
_MOST_LANDMARKS, _MOST_TRAINING_ROWS, _CALIBRATION_ROWS = 1000, 25_000, 3000
# Below this, a suggestion is too often just a hard row.
_LEAST_LIKELY = 0.7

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


def disputed_labels(
    rows: Rows,
    codes: np.ndarray,
    groups: np.ndarray | None,
    kernel: Kernel,
    rng: np.random.Generator,
) -> DisputedLabels:
    """Judge every row. Classes and groups are coded 0, 1, …, and a group never lies in two folds."""
    owners = np.arange(len(rows)) if groups is None else groups
    folds = (rng.permutation(owners.max() + 1) % _FOLDS)[owners]
    suggested, probability, label_probability = codes.copy(), np.zeros(len(rows)), np.zeros(len(rows))
    # A single group leaves nothing to learn from.
    judges = _fold_models(rows, codes, folds, kernel, rng) if folds.any() else []
    sharpness = _sharpness(rows, codes, judges, rng) if judges else 1.0
    for unseen, model in track(judges, "Looking for wrong labels", len(judges)):
        blocks = model.on(rows[unseen]).each(partial(_verdicts, sharpness), codes[unseen])
        suggested[unseen], probability[unseen], label_probability[unseen] = map(
            np.concatenate, zip(*blocks, strict=True)
        )
    sizes = np.bincount(codes)
    usual, recall = (
        np.bincount(codes, label_probability) / sizes,
        np.bincount(codes, suggested == codes) / sizes,
    )
    found = np.flatnonzero(suggested != codes)
    found = found[np.argsort(label_probability[found], kind="stable")]
    likely = probability[found] >= np.maximum(usual[suggested[found]], _LEAST_LIKELY)
    likely &= (recall[codes[found]] >= 0.5) & _are_told_apart(codes[found], suggested[found], sizes)
    return DisputedLabels(
        found, codes[found], suggested[found], probability[found], label_probability[found], likely, len(rows)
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
    size = min(_MOST_LANDMARKS, int(8 * np.sqrt(len(rows))))
    basis = Basis.drawn(kernel, rows, size, rng, INTERCEPT)
    members = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    terms = partial(_normal_equations, int(codes.max()) + 1)
    parts = []
    for fold in track(members, "Cross-validating", len(members)):
        sample = np.sort(rng.permutation(fold)[: _MOST_TRAINING_ROWS // _FOLDS])
        parts.append(rows[sample].through(basis.design, len(basis)).sum(terms, codes[sample]))
    gram, pull = (sum(values) for values in zip(*parts, strict=True))
    # Repeated landmarks would make the equations singular.
    gram += 1e-9 * np.mean(np.diag(gram)) * np.eye(len(basis))
    penalty = basis.gram()

    def fits(ridge: float) -> list[np.ndarray]:
        return [np.linalg.solve(gram - own + ridge * penalty, pull - own_pull) for own, own_pull in parts]

    def loss(weights: list[np.ndarray]) -> float:
        # The squared error on each fold, up to a constant.
        pairs = zip(weights, parts, strict=True)
        return float(sum(np.vdot(w, own @ w - 2 * own_pull) for w, (own, own_pull) in pairs))

    best = min(map(fits, _RIDGES), key=loss)
    return [(fold, Expansion(basis, weights)) for fold, weights in zip(members, best, strict=True)]


def _normal_equations(n_classes: int, design: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return design.T @ design, design.T @ (codes[:, None] == np.arange(n_classes))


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
