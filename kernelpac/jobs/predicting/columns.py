"""What each kind of model says of new rows, as the columns of predictions.csv."""

from dataclasses import dataclass

import numpy as np

from kernelpac.aliases import Estimator, JsonDict, RowsLike
from kernelpac.estimators.classification.classifier import Answers
from kernelpac.estimators.clustering.eigen_clustering import EigenClustering
from kernelpac.estimators.clustering.names import cluster_names
from kernelpac.estimators.regression.certified_regressor import CertifiedRegressor

# The table is made once, at the end: each step of pandas costs as much as predicting a row.
Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Predictions:
    """A model's answers: the columns of predictions.csv, and their figures for result.json.

    ``sureness`` ranks the answers, and is None for predicted values. Only a classifier has ``answers``.
    """

    columns: Columns
    details: JsonDict
    sureness: np.ndarray | None = None
    answers: Answers | None = None


def predictions_of(model: Estimator, rows: RowsLike) -> Predictions:
    """The answers of a classifier, a regressor or a clustering."""
    if isinstance(model, EigenClustering):
        return _clusters(model, rows)
    predictions = _values(model, rows) if isinstance(model, CertifiedRegressor) else _classes(model, rows)
    if model.familiarity_ is None:
        # A model of format 1 cannot tell, and a column of False would say that it can.
        del predictions.columns["unfamiliar"]
    return predictions


def _values(model: CertifiedRegressor, rows: RowsLike) -> Predictions:
    values = model.predict(rows)
    columns: Columns = {"prediction": values}
    if getattr(model.certificate_, "interval_coverage", None) is not None:
        columns["lower"], columns["upper"] = model.predict_interval(rows).T
    columns["unfamiliar"] = model.unfamiliar(rows)
    return Predictions(columns, {"lowest": float(values.min()), "highest": float(values.max())})


def _clusters(model: EigenClustering, rows: RowsLike) -> Predictions:
    scores = model.cluster_scores(rows)
    strengths = np.abs(scores)
    labels = strengths.argmax(axis=1)
    columns: Columns = {"prediction": labels}
    details: JsonDict = {"counts": _counts(labels, np.arange(scores.shape[1]))}
    names = cluster_names(model)
    if names is not None:
        columns["name"] = np.array(names, object)[labels]
        details["names"] = names
    columns["certified"] = model.certifies(scores)
    details["n_certified"] = int(columns["certified"].sum())
    return Predictions(columns, details, columns["certified"] + _relative_leads(strengths, labels))


def _relative_leads(strengths: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's lead over its second cluster, from 0 to 1. All the scores of a small cluster are small."""
    ordered = np.sort(strengths, axis=1)
    second = ordered[:, -2] if ordered.shape[1] > 1 else 0
    largest = np.maximum(strengths.max(axis=0), np.finfo(float).tiny)
    return np.asarray((ordered[:, -1] - second) / largest[labels])


def _classes(model: Estimator, rows: RowsLike) -> Predictions:
    answers = model.answers(rows)
    has_probabilities = hasattr(model, "predict_proba")
    probability = answers.score.round(6) if has_probabilities else np.full(len(answers.code), np.nan)
    columns: Columns = {"prediction": answers.label, "probability": probability}
    details: JsonDict = {"counts": _counts(answers.code, model.classes_)}
    for_a_person = answers.unfamiliar
    if answers.accepted is not None:
        for_a_person = ~answers.accepted
        columns["accepted"] = answers.accepted
        details["n_accepted"] = int(answers.accepted.sum())
    details["counts_for_a_person"] = _counts(answers.code[for_a_person], model.classes_)
    if answers.set is not None:
        # Always in the order of the classes, so that equal sets are equal text.
        sets = ["|".join(map(str, model.classes_[members])) for members in answers.set]
        columns["set"] = np.array(sets, object)
    columns["unfamiliar"] = answers.unfamiliar
    columns["runner_up"] = _runner_up(model.classes_, answers)
    return Predictions(columns, details, answers.score, answers)


def _runner_up(classes: np.ndarray, answers: Answers) -> np.ndarray:
    """Each row's second choice. None where all other classes tie, as they do for a model without scores."""
    codes = answers.runner_up
    second_best = answers.probabilities[np.arange(len(codes)), codes]
    is_tied = second_best == answers.probabilities.min(axis=1)
    if len(classes) == 2 or not is_tied.any():
        return np.asarray(classes[codes])
    runner_up = classes[codes].astype(object)
    runner_up[is_tied] = None
    return np.asarray(runner_up)


def _counts(codes: np.ndarray, names: np.ndarray) -> dict[str, int]:
    counts = np.bincount(codes)
    return {str(names[code]): int(counts[code]) for code in np.flatnonzero(counts)}
