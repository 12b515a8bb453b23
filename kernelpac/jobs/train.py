"""Fit a classifier and bound its error."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias, Unpack

import numpy as np

from kernelpac.aliases import ColumnLike, JsonDict, RowsLike, Transformer
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.core.kernels.normalised import LaplaceKernel
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.labels_csv import read_labels_csv, request_for_items, with_review
from kernelpac.datasets.request import Column, ReadingOptions, Request
from kernelpac.datasets.sources import read_for_fitting
from kernelpac.datasets.unlabelled import note_unlabelled_parts, with_unlabelled
from kernelpac.estimators.classification.certified_classifier import CertifiedClassifier
from kernelpac.estimators.classification.disputes import labels_in_dispute, svm_inside
from kernelpac.estimators.classification.labels import Label
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.classification.review import Review
from kernelpac.estimators.planning import plan_draws
from kernelpac.estimators.table_features import TableFeatures
from kernelpac.jobs.checking.classifier_result import classifier_result, mistakes_table
from kernelpac.jobs.checking.evaluation import evaluate_own_rows
from kernelpac.jobs.checking.held_out_part import certify_test_part
from kernelpac.jobs.checking.subgroups import subgroups_in
from kernelpac.jobs.checking.targets_in_reach import with_targets_in_reach
from kernelpac.jobs.column_findings import TableModel, column_findings, column_tables
from kernelpac.jobs.companion import companion_certificate
from kernelpac.jobs.preparing.classifier_features import (
    features_of_companion,
    rows_to_choose_on,
    seed_of,
    with_chosen_features,
    with_names_if_tighter,
)
from kernelpac.jobs.preparing.plans import (
    context_of,
    deployable,
    plan_of,
    preprocessor_for,
    text_by_few_cells,
)
from kernelpac.jobs.preparing.review import check_answered
from kernelpac.jobs.preparing.table_remarks import note_fitted_table
from kernelpac.jobs.results.result import Result, as_json
from kernelpac.jobs.running import job
from kernelpac.notices import InputError, announce, blamed_on
from kernelpac.reports.classifier_findings import ClassifierFindings, Evaluation, LabelReview
from kernelpac.reports.columns import ColumnFindings
from kernelpac.reports.items import Items

# A `MarginSVC`, bare or inside rules.
TrainedModel: TypeAlias = MarginSVC | CertifiedClassifier


@job
def train(
    data: RowsLike,
    *,
    labels: ColumnLike = None,
    target: Column | None = None,
    groups: ColumnLike = None,
    assume_independent: bool = False,
    ordered: bool | None = None,
    group_by_folder: bool = False,
    parts: bool | None = None,
    unlabelled: RowsLike = None,
    max_error: float | None = None,
    min_recall: Mapping[Label, float] | None = None,
    coverage: float | None = None,
    coverage_by_class: bool = False,
    by: Column | None = None,
    balanced: bool = False,
    certificate: str | None = "auto",
    no_margin_bound: bool = False,
    features: Any = "auto",
    model: Any = None,
    no_copy_detection: bool = False,
    seed: int = 0,
    confidence: float = 0.95,
    **reading: Unpack[ReadingOptions],
) -> Result:
    """Train a classifier, and bound its error on new data.

    Returns
    -------
    Result
        With a `RiskCertificate`; for a target, a `DecisionCertificate` and a `CertifiedClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> kernelpac.train(X, labels=y, no_margin_bound=True).certificate.bound < 0.2
    True
    """
    request = Request.of(locals())
    method = None if certificate == "none" else certificate
    wants_rules = any(target is not None for target in (max_error, min_recall, coverage, by))
    if wants_rules:
        _check_options_for_rules(method, unlabelled)
    if coverage_by_class and coverage is None:
        raise InputError("", "{coverage_by_class} needs a share. Give {coverage} too.")

    request, by_is_ignored = _reading_subgroups(request, by)
    dataset, review_mask = _read_labelled(request)
    if review_mask is not None:
        _check_options_for_review(method, unlabelled)
    if unlabelled is None:
        note_unlabelled_parts(dataset)
    else:
        dataset = with_unlabelled(dataset, request, unlabelled)
    by = None if by is None else _subgroup_column(dataset, by)

    classifier: TrainedModel = MarginSVC(
        certificate=method,
        class_weight="balanced" if balanced else None,
        confidence=confidence,
        preprocessor=_preprocessor(dataset, by, by_is_ignored),
        random_state=seed,
    )
    if wants_rules:
        classifier = CertifiedClassifier(
            classifier,
            max_error=max_error,
            min_recall=min_recall,
            coverage=_for_each_class(dataset, coverage) if coverage_by_class else coverage,
            by=by,
            confidence=confidence,
            random_state=seed,
        )
    return train_on(dataset, classifier, companion=not no_margin_bound, review_mask=review_mask)


def train_on(
    data: Dataset, model: TrainedModel, *, companion: bool, review_mask: np.ndarray | None = None
) -> Result:
    """Fit the model, and measure it on the best rows at hand.

    ``review_mask`` marks the images that a person labelled for a review. Only those are counted.
    """
    labels = _checked_labels(data, model, review_mask)
    plan = plan_of(data).with_evidence(*text_by_few_cells(data))
    announce(plan.notices)
    with blamed_on(data.source):
        groups: DrawPlan | Review
        if review_mask is None:
            plan = _checked_plan(data, model, plan)
            groups = plan
        else:
            groups = Review.of(plan, labels, review_mask, data.n_lost_reviews, context_of(data))
        pilot = rows_to_choose_on(model, data, groups)
        data = with_chosen_features(model, data, pilot)
        if isinstance(model, MarginSVC) and model.certificate == "margin":
            groups = with_names_if_tighter(model, data, plan, pilot)
        _fit(model, data, groups)
        # One seed and one plan give one split. With another, the choice would have seen counted rows.
        assert not np.isin(pilot, model.counted_rows_).any()
        disputed = labels_in_dispute(model, data.X, labels, groups)
    label_review = LabelReview(Items.of(data), model.classes_, disputed)
    table_facts = note_fitted_table(model, model.preprocessor_, data)
    test_certificate, evaluation = _evaluate(model, data, plan)

    svm = svm_inside(model)
    # Beside a person's check, the companion's bound would be about our own guesses.
    wants_companion = companion and review_mask is None
    findings = ClassifierFindings(
        certificate=model.certificate_,
        evaluation=evaluation,
        test_certificate=test_certificate,
        companion=_companion(model, data, plan, pilot) if wants_companion else None,
        review=label_review,
        columns=_columns(model, data),
        settings={"γ": svm.gamma_, "C": svm.C_},
        kernel="Laplace" if isinstance(svm.classifier_.scores.basis.kernel, LaplaceKernel) else "Gaussian",
        remarks=_unlabelled_lines(data, svm),
    )
    if review_mask is None:
        findings = with_targets_in_reach(findings, model, data, plan)
    return classifier_result(
        "train",
        data,
        findings,
        {"seed": model.random_state, **table_facts, **_details(model, findings, label_review)},
        tables={"mistakes.csv": mistakes_table(label_review), **column_tables(findings.columns)},
        n_groups=plan.n_groups,
        model=deployable(data, classifier=model),
    )


def _check_options_for_rules(method: str | None, unlabelled: RowsLike) -> None:
    options = "{max_error}, {min_recall}, {coverage} and {by}"
    if method not in ("auto", "holdout"):
        raise InputError("", options + " need held-out rows. Leave {certificate} out.")
    if unlabelled is not None:
        raise InputError("", options + " cannot be used with {unlabelled}.")


def _check_options_for_review(method: str | None, unlabelled: RowsLike) -> None:
    fact = "These labels hold a review, which gives the bound."
    if method not in ("auto", "holdout"):
        raise InputError(fact, "Leave {certificate} out.")
    if unlabelled is not None:
        raise InputError(fact, "Leave {unlabelled} out.")


def _reading_subgroups(request: Request, by: Column | None) -> tuple[Request, bool]:
    """A request that reads the column of subgroups, and whether the model must not learn from it."""
    ignored = [name for name in request.ignore if by is None or str(name).lower() != str(by).lower()]
    return replace(request, ignore=ignored), len(ignored) < len(request.ignore)


def _read_labelled(request: Request) -> tuple[Dataset, np.ndarray | None]:
    """The data, and a mask of the images that a person labelled for a review, if there was one."""
    table = read_labels_csv(request)
    if table is None:
        return read_for_fitting(request, labels="required", parts="apart"), None
    images = read_for_fitting(request_for_items(request, table), labels="ignored")
    return with_review(images, request, table)


def _subgroup_column(data: Dataset, by: Column) -> str:
    name, _ = subgroups_in(data, by)
    if name not in data.rows:
        raise InputError(f"Column {name!r} has another role.", "Give {by} a column of its own.")
    return name


def _preprocessor(data: Dataset, by: Column | None, by_is_ignored: bool) -> Transformer | None:
    preprocessor: Transformer = preprocessor_for(data)
    if by is not None:
        preprocessor.set_params(ignore=[by] if by_is_ignored else None)
    return preprocessor


def _for_each_class(data: Dataset, share: float | None) -> dict[Label, float]:
    assert share is not None
    return dict.fromkeys(np.unique(np.asarray(data.labels)).tolist(), share)


def _checked_labels(data: Dataset, model: TrainedModel, review_mask: np.ndarray | None) -> np.ndarray:
    labels = data.labels
    assert labels is not None
    if (labels == labels[0]).all():
        raise InputError(
            f"{data.source} has only one class, {labels[0].item()!r}.",
            f"Give two or more: {data.class_hint}.",
        )
    if review_mask is not None:
        has_rules = isinstance(model, CertifiedClassifier)
        check_answered(labels[review_mask], data.n_lost_reviews, all_needed=has_rules)
    return labels


def _checked_plan(data: Dataset, model: TrainedModel, plan: DrawPlan) -> DrawPlan:
    """The job runs the checks in the model's place, since it knows more of the rows than their values."""
    if isinstance(model, MarginSVC) and model.certificate is None:
        return plan
    by = model.by if isinstance(model, CertifiedClassifier) else None
    return plan_draws(data.X, data.labels, plan, by=by, context=context_of(data))


def _fit(model: TrainedModel, data: Dataset, groups: DrawPlan | Review) -> None:
    if isinstance(model, MarginSVC) and data.unlabelled is not None:
        model.fit(data.X, data.labels, groups, unlabelled=data.unlabelled.rows)
    else:
        model.fit(data.X, data.labels, groups)


def _evaluate(
    model: TrainedModel, data: Dataset, plan: DrawPlan
) -> tuple[RiskCertificate | None, Evaluation]:
    """Any test part's certificate, and the answers on that part, or else on the model's own rows."""
    if data.test is None:
        return None, evaluate_own_rows(model, data, plan)
    certificate, evaluation = certify_test_part(model, data, data.test, plan)
    if certificate.doubts:
        evaluation = evaluate_own_rows(model, data, plan)
    return certificate, evaluation


def _columns(model: TrainedModel, data: Dataset) -> ColumnFindings | None:
    svm = svm_inside(model)
    if not isinstance(svm.preprocessor_, TableFeatures):
        return None
    table_model = TableModel(svm.preprocessor_, svm.classifier_.probabilities, svm.classes_)
    return column_findings(table_model, data, model.counted_rows_, seed_of(model))


def _companion(
    model: TrainedModel, data: Dataset, plan: DrawPlan, pilot: np.ndarray
) -> RiskCertificate | None:
    """Catoni's bound, unless the model has it already, or the rows support no bound."""
    svm = svm_inside(model)
    is_doubted = plan.is_doubted or (model.certificate_ is not None and model.certificate_.may_not_hold)
    if svm.certificate == "margin" or is_doubted:
        return None
    preprocessors, plan = features_of_companion(model, data, plan, pilot)
    return companion_certificate(data, plan, preprocessors, seed_of(model), model.confidence)


def _details(model: TrainedModel, findings: ClassifierFindings, label_review: LabelReview) -> JsonDict:
    svm = svm_inside(model)
    return {
        "classes": model.classes_.tolist(),
        "gamma": svm.gamma_,
        "C": svm.C_,
        "learned_features": None if svm.embedding_ is None else str(svm.embedding_),
        "n_likely_wrong_labels": label_review.n_likely_wrong,
        "test_certificate": as_json(findings.test_certificate),
        "companion_certificate": as_json(findings.companion),
    }


def _unlabelled_lines(data: Dataset, svm: MarginSVC) -> tuple[str, ...]:
    if data.unlabelled is None:
        return ()
    if svm.embedding_ is None:
        return ("The unlabelled items did not help on the pilot's labels, so the kernel does not use them.",)
    return (f"The unlabelled items taught the kernel: it acts on {svm.embedding_}.",)
