"""Measure a classifier on labelled rows."""

from typing import Any

import numpy as np

from kernelpac.certificates.split import Split
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.tables.targets import meaning
from kernelpac.estimators.classification.labels import codes_among, listed
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.inputs import group_codes
from kernelpac.notices import ReadingWarning, warn
from kernelpac.reports.classifier import Evaluation
from kernelpac.reports.items import Items


def labels_for(model: MarginSVC, data: Dataset) -> np.ndarray:
    """The data's labels in the type of the model's classes: a folder named 7 is the class 7, as is 7.0."""
    assert data.labels is not None
    labels, classes = data.labels, np.array(model.classes_.tolist())
    if "U" in (classes.dtype.kind, labels.dtype.kind):
        by_name = {str(value): value for value in classes.tolist()}
        by_meaning = {meaning(name): value for name, value in by_name.items()}
        names, codes = np.unique(labels.astype(str), return_inverse=True)
        strangers = names.tolist() if classes.dtype.kind == "U" else [classes.max() + 1] * len(names)
        known = [
            by_name.get(name, by_meaning.get(meaning(name), stranger))
            for name, stranger in zip(names.tolist(), strangers, strict=True)
        ]
        labels = np.array(known)[codes]
    unknown = codes_among(classes, labels) < 0
    if unknown.all():
        raise ValueError(
            f"{data.source} has the labels {listed(np.unique(data.labels))}, but the model's classes are "
            f"{listed(classes)}. Name the classes as in training."
        )
    if unknown.any():
        lacking = listed(np.unique(data.labels[unknown]))
        warn(ReadingWarning(f"The model has no class {lacking}; those count as errors."))
    return labels


def evaluate(
    model: MarginSVC, data: Dataset, labels: np.ndarray, part: str, positions: np.ndarray | None = None
) -> Evaluation:
    """The model's answers on the rows at ``positions``, or on all.

    ``part`` says what those rows are to the model. Only on "training" rows are no bounds given.
    """
    assert data.labels is not None
    chosen = data if positions is None else data.take(positions)
    rows, groups = chosen.X, group_codes(chosen.draws, len(chosen))
    positions = np.arange(len(data)) if positions is None else positions
    probabilities = model.predict_proba(rows)
    truth = codes_among(model.classes_, labels[positions])
    strangers, among_them = np.unique(data.labels[positions][truth < 0], return_inverse=True)
    truth[truth < 0] = len(model.classes_) + among_them
    return Evaluation(
        part=part,
        items=Items(data.items, data.images),
        positions=positions,
        classes=[str(name) for name in (*model.classes_, *strangers)],
        truth=truth,
        predicted=probabilities.argmax(axis=1),
        probability=probabilities.max(axis=1),
        class_bounds=None if part == "training" else model.class_bounds(rows, labels[positions], groups),
        confidence=model.confidence,
        groups=groups,
    )


def evaluation_json(evaluation: Evaluation) -> dict[str, Any]:
    """An evaluation for result.json."""
    bounds = evaluation.class_bounds
    return {
        "rows": evaluation.part,
        "n": len(evaluation.truth),
        "error": evaluation.error,
        "class_bounds": None
        if bounds is None
        else dict(zip(evaluation.classes, bounds.tolist(), strict=False)),
    }


def majority_error(data: Dataset) -> float:
    """The error of always guessing the commonest class. As in a certificate, all groups weigh the same."""
    assert data.labels is not None
    weights = Split.counting_all(len(data), group_codes(data.draws, len(data))).weights
    return max(0.0, float(1 - np.bincount(np.unique(data.labels, return_inverse=True)[1], weights).max()))
