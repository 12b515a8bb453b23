"""Bound a saved model's error from fresh labelled data."""

from copy import copy
from functools import partial
from typing import Any, Unpack

from kernelpac.certificates.classification import rows_to_halve_gap
from kernelpac.certificates.regression import new_rows_certificate
from kernelpac.datasets.dataset import with_assumptions
from kernelpac.datasets.for_model import OpenedModel
from kernelpac.datasets.images.copies import doubting_known_pictures
from kernelpac.datasets.request import Column, ReadingOptions, Request
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.inputs import check_confidence
from kernelpac.estimators.regression.certified_regressor import CertifiedRegressor, checked_target
from kernelpac.jobs.evaluation import certify_and_evaluate, evaluation_json, majority_error, noticed_overlap
from kernelpac.jobs.result import Result
from kernelpac.jobs.running import job
from kernelpac.notices import blamed_on
from kernelpac.reports.classifier import ClassifierFindings, classifier_lines, classifier_report
from kernelpac.reports.regression import fresh_rows_report


@job
def certify(
    model: Any,
    data: Any,
    *,
    labels: Any = None,
    target: Column | None = None,
    groups: Any = None,
    group_by_folder: bool = False,
    features: Any = None,
    no_copy_detection: bool = False,
    confidence: float = 0.95,
    **reading: Unpack[ReadingOptions],
) -> Result:
    """Bound a model's error from labelled data that it has never seen. The model is not changed.

    Rows and groups seen in training are dropped, and counted in ``n_overlap``.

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
        data, labels, target, groups, group_by_folder, features, None, not no_copy_detection, **reading
    )
    opened = OpenedModel.of(model.model if isinstance(model, Result) else model)
    model = copy(opened.estimator)
    if not isinstance(model, MarginSVC | CertifiedRegressor):
        raise ValueError(
            f"{opened.name} holds {opened.kind}, and only a classifier or a regressor has an error to "
            f"certify. Give a model that train or regress wrote."
        )
    check_confidence(confidence)
    model.confidence = confidence
    data = opened.read(
        request, labels="required" if isinstance(model, MarginSVC) else "numeric", parts="test"
    )
    rows = data.rows_for(model)
    overlap = noticed_overlap(model, data, rows, data.source)
    data = doubting_known_pictures(data, opened.metadata.get("pictures"), overlap.dropped)
    if not isinstance(model, MarginSVC):
        with blamed_on(data.source):
            predicted, y = model.predict(rows), checked_target(data.labels, len(data))
        certificate = with_assumptions(
            new_rows_certificate(predicted, y, model.clip_, overlap, confidence), data
        )
        seen = "" if certificate.n else " on these training rows"
        return Result(
            command="certify",
            data=data,
            model=opened.whole,
            certificate=certificate,
            lines=[
                f"Observed mean squared error{seen}, without the clip: {certificate.observed_unclipped:.4g}."
            ],
            details={"model": opened.name, "n_overlap": certificate.n_overlap},
            report=partial(fresh_rows_report, certificate),
        )
    certificate, evaluation = certify_and_evaluate(model, data, "fresh", overlap)
    findings = ClassifierFindings(
        certificate=certificate,
        majority_error=majority_error(evaluation),
        evaluation=evaluation,
        rows_to_halve_gap=rows_to_halve_gap(certificate),
    )
    return Result(
        command="certify",
        data=data,
        model=opened.whole,
        certificate=certificate,
        lines=classifier_lines(findings),
        details={
            "model": opened.name,
            "n_overlap": certificate.n_overlap,
            "classes": model.classes_.tolist(),
            "majority_error": findings.majority_error,
            "rows_to_halve_gap": findings.rows_to_halve_gap,
            "evaluation": evaluation_json(findings.evaluation),
        },
        report=partial(classifier_report, findings),
    )
