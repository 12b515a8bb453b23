"""Measure a classifier on labelled rows."""

import numpy as np

from kernelpac.certificates.claims import Outcomes
from kernelpac.certificates.classification import (
    class_error_limits,
    new_rows_certificate,
    new_rows_class_limits,
)
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import Split
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.tables.targets import meaning
from kernelpac.estimators.classification.classifier import Answers, Classifier
from kernelpac.estimators.classification.labels import codes_among, listed
from kernelpac.estimators.memory import overlap_with_training
from kernelpac.jobs.preparing.plans import context_of
from kernelpac.notices import ReadingWarning, blamed_on, warn
from kernelpac.reports.classifier_findings import Evaluation
from kernelpac.reports.items import Items


def labels_for(model: Classifier, data: Dataset) -> np.ndarray:
    """The data's labels in the type of the model's classes: a folder named 7 is the class 7, as is 7.0."""
    assert data.labels is not None
    labels = data.labels
    classes = np.array(model.classes_.tolist())
    if "U" in (classes.dtype.kind, labels.dtype.kind):
        labels = _spelled_as(classes, labels)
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


def _spelled_as(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each label as the class of the same name or meaning. Any other gets a value that no class has."""
    by_name = {str(value): value for value in classes.tolist()}
    by_meaning = {meaning(name): value for name, value in by_name.items()}
    names, codes = np.unique(labels.astype(str), return_inverse=True)
    spellings = []
    for name in names.tolist():
        if name in by_name:
            spellings.append(by_name[name])
        else:
            no_class = name if classes.dtype.kind == "U" else classes.max() + 1
            spellings.append(by_meaning.get(meaning(name), no_class))
    return np.asarray(np.array(spellings)[codes])


def certify_and_evaluate(
    model: Classifier, data: Dataset, part: str, plan: DrawPlan, source: str
) -> tuple[RiskCertificate, Evaluation, Outcomes, Overlap]:
    """The certificate and the answers from the rows that are new to the model; then how it did on all."""
    with blamed_on(data.source):
        answers = model.answers(data.X)
    truth = codes_among(model.classes_, labels_for(model, data))
    overlap = overlap_with_training(
        model,
        data.X,
        plan,
        y=data.labels,
        losses=(truth != answers.code).astype(np.float64),
        source=source,
        context=context_of(data),
    )
    subgroups = model.subgroups(data.X) if hasattr(model, "subgroups") else None
    outcomes = Outcomes(
        truth, answers.code, model.classes_.tolist(), answers.accepted, answers.set, subgroups
    )
    if overlap.dropped.all():
        part = "training"
    split = overlap.measured
    bounds = None
    if part != "training" and not overlap.plan.is_doubted:
        bounds = new_rows_class_limits(outcomes.wrong, truth, len(model.classes_), overlap, model.confidence)
    evaluation = _evaluation(
        model, data, truth[split.counted], answers.at(split.counted), part, split, bounds
    )
    return new_rows_certificate(outcomes.wrong, overlap, model.confidence), evaluation, outcomes, overlap


def evaluate_own_rows(model: Classifier, data: Dataset, plan: DrawPlan) -> Evaluation:
    """The model's answers on the rows that it held out, or else on those that it learned from."""
    certificate = model.certificate_
    held_out = certificate is not None and certificate.method == "holdout" and certificate.n > 0
    positions = model.counted_rows_ if held_out else np.arange(len(data))
    # This name keeps the rows' temporary file alive while Dask workers read it.
    chosen = data.take(positions) if held_out else data
    truth = codes_among(model.classes_, np.asarray(chosen.labels))
    split = plan.counting(positions, one_row_each=model.seen_.mostly_single)
    answers = model.answers(chosen.X)
    bounds = None
    # Held-out rows that set the recall thresholds played a part in their own answers.
    if held_out and not _favoured(model):
        budget = plan.budget(model.confidence)
        bounds = class_error_limits(truth != answers.code, truth, len(model.classes_), split, budget)
    return _evaluation(model, data, truth, answers, "held-out" if held_out else "training", split, bounds)


def _favoured(model: Classifier) -> tuple[str, ...]:
    """The classes that have a target for their recall."""
    recall = getattr(model.certificate_, "recall", None) or {}
    return tuple(str(name) for name in model.classes_ if name in recall)


def _evaluation(
    model: Classifier,
    data: Dataset,
    truth: np.ndarray,
    answers: Answers,
    part: str,
    split: Split,
    class_bounds: np.ndarray | None,
) -> Evaluation:
    """The ``truth`` and the ``answers`` on the rows that ``split`` counts: the model's ``part`` rows."""
    # Classes that the model lacks are numbered after its own.
    unknown = truth < 0
    truth = truth.copy()
    new_classes, new_codes = np.unique(np.asarray(data.labels)[split.counted][unknown], return_inverse=True)
    truth[unknown] = len(model.classes_) + new_codes
    return Evaluation(
        part=part,
        items=Items.of(data),
        positions=split.counted,
        classes=[str(name) for name in (*model.classes_, *new_classes)],
        truth=truth,
        predicted=answers.code,
        probability=answers.score,
        class_bounds=class_bounds,
        confidence=model.confidence,
        groups=split.draws,
        accepted=None if getattr(model.certificate_, "accepted_bound", None) is None else answers.accepted,
        favoured=_favoured(model),
        probabilities=answers.probabilities,
    )
