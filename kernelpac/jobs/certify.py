"""Bound a saved model's error from fresh labelled data, and check what it promised."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from kernelpac.certificates.classification import rows_to_halve_gap
from kernelpac.certificates.decisions.statement import DecisionCertificate
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.verdict import (
    Promise,
    Verdict,
    decision_promises,
    regression_promises,
    verdict_on,
)
from kernelpac.datasets.dataset import Dataset, with_assumptions
from kernelpac.datasets.for_model import OpenedModel
from kernelpac.datasets.images.copies import doubting_known_pictures
from kernelpac.datasets.request import Column, ReadingOptions, Request
from kernelpac.estimators.classification.certified_classifier import CertifiedClassifier
from kernelpac.estimators.classification.labels import codes_among
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.inputs import check_confidence
from kernelpac.estimators.regression.certified_regressor import (
    CertifiedRegressor,
    checked_target,
    fresh_certificate,
)
from kernelpac.jobs.checking.evaluation import (
    certify_and_evaluate,
    evaluation_json,
    labels_for,
    majority_error,
    noticed_overlap,
)
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.running import job
from kernelpac.notices import blamed_on
from kernelpac.reports.classifier import (
    ClassifierFindings,
    Evaluation,
    classifier_finding,
    classifier_lines,
    classifier_report,
)
from kernelpac.reports.page import Run
from kernelpac.reports.regression import amount, fresh_rows_report


@job
def certify(
    model: Any,
    data: Any,
    *,
    labels: Any = None,
    target: Column | None = None,
    groups: Any = None,
    group_by_folder: bool = False,
    parts: bool | None = None,
    features: Any = None,
    no_copy_detection: bool = False,
    confidence: float = 0.95,
    **reading: Unpack[ReadingOptions],
) -> Result:
    """Bound a model's error from labelled data that it has never seen. The model is not changed.

    Rows and groups seen in training are dropped, and counted in ``n_overlap``. The ``verdict`` in
    ``to_dict()`` says whether the model's own certificate is "confirmed", "contradicted" or "undecided".

    Parameters
    ----------
    model : Result, estimator or path
        A job's result, its model, a model file, or the folder that holds one.
    data : path, DataFrame or array
        A folder of images, a table or an array file; a pandas or polars frame; rows, images or their paths.
    labels : array, DataFrame or path, optional
        A label for each row. For a folder, a table of paths and labels in place of its sub-folders.
    target : str or int, optional
        The table's column of labels.
    groups : str, array or path, optional
        A table's column of groups, or a group for each row. Items of one group count as one draw.
    group_by_folder : bool
        Each sub-folder below the class is a group.
    parts : bool, optional
        Whether a folder's sub-folders are parts, as ``train`` and ``val`` are. By default they show it.
    features : array or path, optional
        For a model fitted on your own embeddings, a row for each image.
    no_copy_detection : bool
        Count each image as a draw of its own, even if it is a copy of another.
    confidence : float
        The certificate is true with at least this probability.
    **reading
        How to read the data: see `ReadingOptions`.

    Returns
    -------
    Result
        With a `RiskCertificate`, or a `RegressionCertificate`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> trained = kernelpac.train(X[::2], labels=y[::2], no_margin_bound=True)
    >>> kernelpac.certify(trained, X[1::2], labels=y[1::2]).certificate.bound < 0.2
    True
    """
    request = Request(
        data, labels, target, groups, group_by_folder, features, None, not no_copy_detection, parts, **reading
    )
    opened = OpenedModel.of(model.model if isinstance(model, Result) else model)
    model = copy(opened.estimator)
    classifies = isinstance(model, MarginSVC | CertifiedClassifier)
    if not classifies and not isinstance(model, CertifiedRegressor):
        raise ValueError(
            f"{opened.name} holds {opened.kind}, and only a classifier or a regressor has an error to "
            f"certify. Give a model that train or regress wrote."
        )
    check_confidence(confidence)
    model.confidence = confidence
    data = opened.read(request, labels="required" if classifies else "numeric", parts="test")
    rows = data.rows_for(model)
    overlap = noticed_overlap(model, data, rows, data.source)
    data = doubting_known_pictures(data, opened.metadata.get("pictures"), overlap.dropped)
    if classifies:
        return _certify_classifier(opened, model, data, overlap)
    return _certify_regressor(opened, model, data, rows, overlap)


def _certify_classifier(opened: OpenedModel, model: Any, data: Dataset, overlap: Overlap) -> Result:
    certificate, evaluation = certify_and_evaluate(model, data, "fresh", overlap)
    findings = ClassifierFindings(
        certificate=certificate,
        majority_error=majority_error(evaluation),
        evaluation=evaluation,
        rows_to_halve_gap=rows_to_halve_gap(certificate),
        balanced=getattr(getattr(model, "estimator_", model), "class_weight", None) == "balanced",
    )
    details = {
        "classes": model.classes_.tolist(),
        "majority_error": findings.majority_error,
        "rows_to_halve_gap": findings.rows_to_halve_gap,
        "evaluation": evaluation_json(findings.evaluation),
    }
    verdict = verdict_on(_classifier_promises(model, data, evaluation), overlap, model.confidence)
    report = partial(classifier_report, findings)
    result = _result(opened, data, certificate, verdict, classifier_lines(findings), details, report)
    result.finding = classifier_finding(findings)
    return result


def _classifier_promises(model: Any, data: Dataset, evaluation: Evaluation) -> list[Promise]:
    if (promised := model.certificate_) is None:
        return []
    truth, predicted = evaluation.truth, evaluation.predicted
    if len(truth) < len(data):
        # The evaluation leaves out the rows seen in training, which a verdict needs too.
        truth, predicted = (
            codes_among(model.classes_, y) for y in (labels_for(model, data), model.predict(data.X))
        )
    truth = np.where(truth < len(model.classes_), truth, -1)
    promises = [Promise("the error", promised.bound, truth != predicted)]
    if isinstance(promised, DecisionCertificate):
        accepted = model.accepts(data.X) if promised.accepted_share else None
        sets = model.predict_set(data.X) if promised.set_coverage else None
        promises += decision_promises(promised, model.classes_.tolist(), truth, predicted, accepted, sets)
    return promises


def _certify_regressor(opened: OpenedModel, model: Any, data: Dataset, rows: Any, overlap: Overlap) -> Result:
    promised = model.certificate_
    with blamed_on(data.source):
        predicted, y = model.predict(rows), checked_target(data.labels, len(data))
        intervals = model.predict_interval(rows) if model.error_scale_ is not None else None
    certificate = with_assumptions(fresh_certificate(model, predicted, intervals, y, overlap), data)
    promises = [] if promised is None else regression_promises(promised, y, predicted, intervals)
    seen = "" if certificate.n else " on these training rows"
    observed = certificate.observed_unclipped
    lines = [f"Observed typical error{seen}, without the cap: {amount(observed**0.5)}."]
    verdict = verdict_on(promises, overlap, model.confidence)
    return _result(opened, data, certificate, verdict, lines, {}, partial(fresh_rows_report, certificate))


def _result(
    opened: OpenedModel,
    data: Dataset,
    certificate: RiskCertificate,
    verdict: Verdict,
    lines: list[str],
    details: dict[str, Any],
    report: Callable[[Run], str],
) -> Result:
    alarm = "These data contradict the model's certificate." if verdict.outcome == "contradicted" else None
    return Result(
        command="certify",
        data=data,
        model=opened.whole,
        saves_model=False,
        certificate=certificate,
        conclusion=str(verdict)
        + " It shares the doubt above." * (certificate.may_not_hold and bool(verdict.checks)),
        alarm=alarm,
        lines=lines,
        details={
            "model": opened.name,
            "n_overlap": certificate.n_overlap,
            "verdict": verdict.outcome,
            "checks": [check.to_dict() for check in verdict.checks],
            **details,
        },
        report=lambda run: report(replace(run, alarm=alarm)),
    )
