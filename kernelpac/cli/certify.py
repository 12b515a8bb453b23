"""``kernelpac certify``: bound a saved model's error from fresh labelled data."""

from argparse import Namespace
from functools import partial

from kernelpac.certificates.classification import rows_to_halve_gap
from kernelpac.cli.console import notice
from kernelpac.cli.dataset import with_assumptions
from kernelpac.cli.errors import blamed_on
from kernelpac.cli.evaluation import evaluate, evaluation_json, labels_for, majority_error
from kernelpac.cli.fingerprint import warn_of_overlap
from kernelpac.cli.outcome import Outcome
from kernelpac.cli.saved_model import SavedModel
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.regression.certified_regressor import CertifiedRegressor
from kernelpac.reports.classifier import ClassifierFindings, classifier_lines, classifier_report
from kernelpac.reports.regression import fresh_rows_report


def run(args: Namespace) -> Outcome:
    """Certify MODEL on DATA. The model file is not changed."""
    saved = SavedModel.opened(args.model)
    model = saved.estimator
    if not isinstance(model, MarginSVC | CertifiedRegressor):
        raise ValueError(
            f"{saved.path} holds {saved.kind}, and only a classifier or a regressor has an error to certify. "
            "Give a model that train or regress wrote."
        )
    model.confidence = args.confidence
    data = saved.read(args, labels="required" if isinstance(model, MarginSVC) else "numeric", parts="test")
    if saved.metadata.get("grouped") and data.groups is None:
        notice(
            f"The model was trained on groups, but the items of {data.source} are counted as independent. "
            "If they come in groups too, the bound is too low: give --groups or --group-by-folder."
        )
    labels = labels_for(model, data) if isinstance(model, MarginSVC) else data.labels
    with blamed_on(data.source):
        certificate = with_assumptions(model.certify(data.rows_for(model), labels, data.draws), data)
    if seen := saved.metadata.get("fingerprint"):
        warn_of_overlap(
            seen, data.rows_for(model), data.source, None if saved.first_step is model else saved.first_step
        )
    if not isinstance(model, MarginSVC):
        return Outcome(
            command="certify",
            data=data,
            certificate=certificate,
            lines=[f"Observed mean squared error, without the clip: {certificate.observed_unclipped:.4g}."],
            details={"model": saved.path},
            report=partial(fresh_rows_report, certificate),
        )
    assert labels is not None
    findings = ClassifierFindings(
        certificate=certificate,
        majority_error=majority_error(data),
        evaluation=evaluate(model, data, labels, "fresh"),
        rows_to_halve_gap=rows_to_halve_gap(certificate),
    )
    return Outcome(
        command="certify",
        data=data,
        certificate=certificate,
        lines=classifier_lines(findings),
        details={
            "model": saved.path,
            "classes": model.classes_.tolist(),
            "majority_error": findings.majority_error,
            "rows_to_halve_gap": findings.rows_to_halve_gap,
            "evaluation": evaluation_json(findings.evaluation),
        },
        report=partial(classifier_report, findings),
    )
