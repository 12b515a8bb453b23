"""Measure a classifier on labelled rows."""

from typing import Any

import numpy as np
import pandas as pd

from kernelpac.certificates.classification import class_error_limits, new_rows_certificate
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import Budget, Split
from kernelpac.datasets.dataset import Dataset, with_assumptions
from kernelpac.datasets.item_names import naming_items
from kernelpac.datasets.tables.targets import meaning
from kernelpac.estimators.classification.certified_classifier import CertifiedClassifier
from kernelpac.estimators.classification.labels import codes_among, listed
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.inputs import group_codes
from kernelpac.estimators.seen_rows import RemembersTraining, overlap_with_training
from kernelpac.notices import ReadingWarning, blamed_on, warn
from kernelpac.reports.classifier import Evaluation
from kernelpac.reports.items import Items

Classifier = MarginSVC | CertifiedClassifier


def items_of(data: Dataset) -> Items:
    """The rows as a report shows them."""
    table = data.rows.set_axis(data.column_names, axis=1) if isinstance(data.rows, pd.DataFrame) else None
    return Items(data.items, data.images, table)


def labels_for(model: Classifier, data: Dataset) -> np.ndarray:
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


def noticed_overlap(model: RemembersTraining, data: Dataset, rows: Any, source: str) -> Overlap:
    """Compare the data's ``rows`` with the model's training data, and give the notices."""
    with blamed_on(data.source):
        overlap = overlap_with_training(model, rows, data.groups, data.draws, y=data.labels)
    with naming_items(data):
        overlap.warn(source, "{groups}" if data.images is None else "{groups} or {group_by_folder=True}")
    return overlap


def certify_and_evaluate(
    model: Classifier, data: Dataset, part: str, overlap: Overlap
) -> tuple[RiskCertificate, Evaluation]:
    """The certificate and the answers from the rows that are new to the model."""
    labels = labels_for(model, data)
    split = overlap.measured
    if overlap.estimated_share:
        part = "remaining"
    evaluation = evaluate(model, data, labels, "training" if overlap.dropped.all() else part, split)
    wrong = np.zeros(len(data), bool)
    wrong[split.counted] = evaluation.truth != evaluation.predicted
    return with_assumptions(new_rows_certificate(wrong, overlap, model.confidence), data), evaluation


def own_rows(model: Classifier, data: Dataset, positions: np.ndarray) -> Split:
    """The draws among some rows of the data that ``model`` was fitted on."""
    groups = None if data.draws is None else group_codes(data.draws[positions], len(positions))
    return Split(np.arange(0), positions, groups, model.seen_.mostly_single)


def evaluate(model: Classifier, data: Dataset, labels: np.ndarray, part: str, split: Split) -> Evaluation:
    """The model's answers on the rows that ``split`` counts.

    ``part`` says what those rows are to the model. Bounds are given only if they played no part in
    its answers: not on "training" rows, nor on "held-out" rows that set its recall thresholds.
    """
    assert data.labels is not None
    positions = split.counted
    # This name keeps the rows' temporary file alive while Dask workers read it.
    chosen = data if len(positions) == len(data) else data.take(positions)
    rows = chosen.X
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(rows)
    else:
        probabilities = np.eye(len(model.classes_))[codes_among(model.classes_, model.predict(rows))]
    truth = codes_among(model.classes_, labels[positions])
    strangers, among_them = np.unique(data.labels[positions][truth < 0], return_inverse=True)
    truth[truth < 0] = len(model.classes_) + among_them
    predicted, accepted, bounds = probabilities.argmax(axis=1), None, None
    favoured: tuple[str, ...] = ()
    if isinstance(model, CertifiedClassifier):
        if recall := model.certificate_.recall:
            predicted = codes_among(model.classes_, model.predict(rows))
            favoured = tuple(str(name) for name in model.classes_ if name in recall)
        if model.certificate_.accepted_bound is not None:
            accepted = model.accepts(rows)
    if part != "training" and not (favoured and part == "held-out"):
        budget = Budget(model.confidence)
        bounds = class_error_limits(truth != predicted, truth, len(model.classes_), split, budget)
    return Evaluation(
        part=part,
        items=items_of(data),
        positions=positions,
        classes=[str(name) for name in (*model.classes_, *strangers)],
        truth=truth,
        predicted=predicted,
        probability=probabilities[np.arange(len(predicted)), predicted],
        class_bounds=bounds,
        confidence=model.confidence,
        groups=split.draws,
        accepted=accepted,
        favoured=favoured,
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


def majority_error(evaluation: Evaluation) -> float:
    """The error of always guessing the commonest class, on the rows and with the weights of the model's."""
    return max(0.0, float(1 - np.bincount(evaluation.truth, evaluation.weights).max()))
