"""Bound a saved model's error from fresh labelled data."""

from copy import copy
from functools import partial
from typing import Any, Unpack

from kernelpac.certificates.classification import rows_to_halve_gap
from kernelpac.datasets.dataset import with_assumptions
from kernelpac.datasets.fingerprint import warn_of_overlap
from kernelpac.datasets.for_model import OpenedModel
from kernelpac.datasets.images.copies import doubting_known_pictures
from kernelpac.datasets.request import Column, ReadingOptions, Request
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.regression.certified_regressor import CertifiedRegressor
from kernelpac.jobs.evaluation import evaluate, evaluation_json, labels_for, majority_error
from kernelpac.jobs.result import Result
from kernelpac.jobs.running import job
from kernelpac.notices import DependenceWarning, blamed_on, warn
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
    model.confidence = confidence
    data = opened.read(
        request, labels="required" if isinstance(model, MarginSVC) else "numeric", parts="test"
    )
    data = doubting_known_pictures(data, opened.metadata.get("pictures"))
    if opened.metadata.get("grouped") and data.groups is None:
        warn(
            DependenceWarning(
                f"The model was trained on groups, but the items of {data.source} are counted as "
                f"independent. If they come in groups too, the bound is too low.",
                "In that case, give {groups} or {group_by_folder=True}.",
            )
        )
    labels = labels_for(model, data) if isinstance(model, MarginSVC) else data.labels
    with blamed_on(data.source):
        certificate = with_assumptions(model.certify(data.rows_for(model), labels, data.draws), data)
    if seen := opened.metadata.get("fingerprint"):
        warn_of_overlap(
            seen,
            data.rows_for(model),
            data.source,
            None if opened.first_step is opened.estimator else opened.first_step,
        )
    if not isinstance(model, MarginSVC):
        return Result(
            command="certify",
            data=data,
            model=opened.whole,
            certificate=certificate,
            lines=[f"Observed mean squared error, without the clip: {certificate.observed_unclipped:.4g}."],
            details={"model": opened.name},
            report=partial(fresh_rows_report, certificate),
        )
    assert labels is not None
    findings = ClassifierFindings(
        certificate=certificate,
        majority_error=majority_error(data),
        evaluation=evaluate(model, data, labels, "fresh"),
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
            "classes": model.classes_.tolist(),
            "majority_error": findings.majority_error,
            "rows_to_halve_gap": findings.rows_to_halve_gap,
            "evaluation": evaluation_json(findings.evaluation),
        },
        report=partial(classifier_report, findings),
    )
