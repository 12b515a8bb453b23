"""Bound a saved model's error from fresh labelled data, and check what it promised."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from kernelpac.aliases import ColumnLike, Estimator, JsonDict, RowsLike
from kernelpac.certificates.claims import Outcomes
from kernelpac.certificates.decisions.subgroups import fresh_subgroup_certificate
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.regression import clipped_squares
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.verdict import Verdict, verdict_on
from kernelpac.datasets.classes import with_one_spelling
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.request import Column, ReadingOptions, Request
from kernelpac.estimators.classification.classifier import Classifier
from kernelpac.estimators.memory import overlap_with_training
from kernelpac.estimators.regression.certified_regressor import (
    CertifiedRegressor,
    checked_target,
    fresh_certificate,
)
from kernelpac.jobs.checking.classifier_result import classifier_result
from kernelpac.jobs.checking.evaluation import certify_and_evaluate
from kernelpac.jobs.checking.subgroups import subgroup_verdicts, subgroups_in, verdict_lines
from kernelpac.jobs.preparing.opened_model import GivenModel, OpenedModel
from kernelpac.jobs.preparing.plans import context_of, plan_of, rows_for
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.running import job
from kernelpac.notices import InputError, blamed_on
from kernelpac.reports.classifier_findings import ClassifierFindings
from kernelpac.reports.page import next_line
from kernelpac.reports.regression import fresh_rows_finding, fresh_rows_report, why_above_limit


@job
def certify(
    model: GivenModel,
    data: RowsLike,
    *,
    labels: ColumnLike = None,
    target: Column | None = None,
    groups: ColumnLike = None,
    assume_independent: bool = False,
    ordered: bool | None = None,
    group_by_folder: bool = False,
    parts: bool | None = None,
    by: Column | None = None,
    features: RowsLike = None,
    pretrained: str | None = None,
    no_copy_detection: bool = False,
    confidence: float = 0.95,
    **reading: Unpack[ReadingOptions],
) -> Result:
    """Bound a model's error from labelled data that it has never seen. The model is not changed.

    Rows and groups seen in training are dropped, and counted in ``n_overlap``. The ``verdict`` in
    ``to_dict()`` says whether the model's own certificate is "confirmed", "contradicted" or "undecided".

    Returns
    -------
    Result
        With a `RiskCertificate`, or a `RegressionCertificate`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> trained = kernelpac.train(X[::2], labels=y[::2], no_margin_bound=True)
    >>> kernelpac.certify(trained, X[1::2], labels=y[1::2]).certificate.bound < 0.25
    True
    """
    request = Request.of(locals() | {"model": None})
    opened = OpenedModel.of(model, pretrained)
    # A copy, so that the user's model keeps its own confidence.
    estimator = copy(opened.estimator)
    if not isinstance(estimator, Classifier | CertifiedRegressor):
        raise ValueError(
            f"{opened.name} holds {opened.kind}, and only a classifier or a regressor has an error to "
            f"certify. Give a model that train or regress wrote."
        )
    estimator.confidence = confidence
    if isinstance(estimator, Classifier):
        fresh = opened.read(request, labels="required", parts="test")
        return _certify_classifier(opened, estimator, fresh, by)
    if by is not None:
        raise InputError(
            f"{opened.name} is a regressor, and only classifiers have subgroups.", "Leave {by} out."
        )
    fresh = opened.read(request, labels="numeric", parts="test")
    return _certify_regressor(opened, estimator, fresh)


def _certify_classifier(opened: OpenedModel, model: Estimator, data: Dataset, by: Column | None) -> Result:
    data = with_one_spelling(data, [str(name) for name in model.classes_.tolist()])
    certificate, evaluation, outcomes, overlap = certify_and_evaluate(
        model, data, "fresh", plan_of(data), data.source
    )
    verdict = _verdict_on(model, outcomes, overlap)
    details = _details(opened, certificate, verdict)
    conclusion = str(verdict)
    if (found := _subgroups(model, data, outcomes, by)) is not None:
        column, subgroups = found
        _, certificate = fresh_subgroup_certificate(
            column, subgroups, outcomes.wrong, overlap, model.confidence
        )
        outcomes = replace(outcomes, subgroups=subgroups)
        verdicts = subgroup_verdicts(model.certificate_, verdict, column, outcomes, overlap, model.confidence)
        conclusion = " ".join([conclusion, *verdict_lines(model.certificate_, column, verdicts)])
        details["subgroups"] = {level: _as_json(each) for level, each in verdicts.items()}
    details["classes"] = model.classes_.tolist()
    findings = ClassifierFindings(
        certificate=certificate,
        evaluation=evaluation,
        is_contradicted=verdict.outcome == "contradicted",
    )
    return classifier_result(
        "certify",
        data,
        findings,
        details,
        model=opened.whole,
        saves_model=False,
        n_groups=overlap.plan.n_groups,
        conclusion=conclusion,
        alarm=_alarm(verdict),
    )


def _subgroups(
    model: Estimator, data: Dataset, outcomes: Outcomes, by: Column | None
) -> tuple[str, np.ndarray] | None:
    """The column of subgroups and each row's value in it: the one asked for, or else the model's own."""
    models_column = getattr(model, "by_", None)
    if by is not None and by != models_column:
        return subgroups_in(data, by)
    if outcomes.subgroups is None:
        return None
    return str(models_column), outcomes.subgroups


def _certify_regressor(opened: OpenedModel, model: CertifiedRegressor, data: Dataset) -> Result:
    rows = rows_for(model, data)
    with blamed_on(data.source):
        predicted = model.predict(rows)
        y = checked_target(data.labels, len(data))
        intervals = model.predict_interval(rows) if model.error_scale_ is not None else None
        losses = clipped_squares(y, predicted, model.clip_)
        overlap = overlap_with_training(
            model, rows, plan_of(data), y=y, losses=losses, source=data.source, context=context_of(data)
        )
    certificate = fresh_certificate(model, predicted, intervals, y, overlap)
    verdict = _verdict_on(model, Outcomes(y, predicted, sets=intervals), overlap)
    return Result(
        command="certify",
        data=data,
        certificate=certificate,
        finding=fresh_rows_finding(certificate),
        lines=[why_above_limit(certificate), next_line(_next_for_regressor(certificate, verdict))],
        details=_details(opened, certificate, verdict),
        report=partial(fresh_rows_report, certificate),
        model=opened.whole,
        saves_model=False,
        n_groups=overlap.plan.n_groups,
        conclusion=str(verdict),
        alarm=_alarm(verdict),
    )


def _next_for_regressor(fresh: RiskCertificate, verdict: Verdict) -> str:
    if verdict.outcome == "contradicted":
        return "Label more rows like these, and give them all to kernelpac regress."
    if not fresh.n:
        return "For a guarantee, give new labelled rows to kernelpac certify."
    return "To predict for new rows, give them and the model to kernelpac predict."


def _verdict_on(model: Estimator, outcomes: Outcomes, overlap: Overlap) -> Verdict:
    """Whether the fresh rows bear out the model's own certificate."""
    claims = [] if model.certificate_ is None else model.certificate_.claims
    return verdict_on(claims, outcomes, overlap, model.confidence)


def _details(opened: OpenedModel, fresh: RiskCertificate, verdict: Verdict) -> JsonDict:
    return {"model": opened.name, "n_overlap": fresh.n_overlap, **_as_json(verdict)}


def _as_json(verdict: Verdict) -> JsonDict:
    return {"verdict": verdict.outcome, "checks": [check.to_dict() for check in verdict.checks]}


def _alarm(verdict: Verdict) -> str | None:
    if verdict.outcome == "contradicted":
        return "These data contradict the model's certificate."
    return None
