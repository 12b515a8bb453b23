"""``kernelpac train``: fit a classifier and bound its error."""

from argparse import Namespace
from functools import partial

import numpy as np

from kernelpac.blocks import stage
from kernelpac.certificates.classification import rows_to_halve_gap
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.cli.console import notice, notices
from kernelpac.cli.dataset import Dataset, read_for_fitting
from kernelpac.cli.errors import blamed_on
from kernelpac.cli.evaluation import evaluate, evaluation_json, labels_for, majority_error
from kernelpac.cli.fingerprint import fingerprint, warn_of_overlap
from kernelpac.cli.outcome import Outcome, as_json
from kernelpac.estimators.margin_svc import MarginSVC
from kernelpac.reports.classifier import ClassifierFindings, classifier_lines, classifier_report

COMPANION_ROWS = 60_000


def run(args: Namespace) -> Outcome:
    """Train on DATA."""
    data = read_for_fitting(args, labels="required", parts="apart")
    method = None if args.certificate == "none" else args.certificate
    return train(data, method, companion=not args.no_margin_bound, seed=args.seed, confidence=args.confidence)


def train(data: Dataset, method: str | None, *, companion: bool, seed: int, confidence: float) -> Outcome:
    """Fit with the certificate ``method``, and measure on the best rows at hand."""
    labels = data.labels
    assert labels is not None
    if (labels == labels[0]).all():
        raise ValueError(
            f"{data.source} has only one class, {labels[0].item()!r}. Give two or more: "
            "in a folder, each sub-folder is a class."
        )
    model = MarginSVC(certificate=method, confidence=confidence, random_state=seed)
    with blamed_on(data.source):
        model.fit(data.rows, labels)
    certificate, seen, test_certificate = model.certificate_, fingerprint(data.rows), None

    if data.test is not None:
        warn_of_overlap(seen, data.test.rows, "the test data")
        test_labels = labels_for(model, data.test)
        evaluation = evaluate(model, data.test, test_labels, "test")
        test_certificate = model.certify(data.test.rows, test_labels)
    elif certificate is not None and certificate.method == "holdout" and certificate.n:
        evaluation = evaluate(model, data, labels, "held-out", model.counted_rows_)
    else:
        evaluation = evaluate(model, data, labels, "training")

    wanted = companion and method != "margin"
    findings = ClassifierFindings(
        certificate=certificate,
        majority_error=majority_error(labels),
        evaluation=evaluation,
        rows_to_halve_gap=None if certificate is None else rows_to_halve_gap(certificate),
        test_certificate=test_certificate,
        companion=_companion_certificate(data.rows, labels, seed, confidence) if wanted else None,
    )
    return Outcome(
        command="train",
        data=data,
        certificate=certificate,
        lines=classifier_lines(findings),
        details={
            "seed": seed,
            "classes": model.classes_.tolist(),
            "gamma": model.gamma_,
            "C": model.C_,
            "majority_error": findings.majority_error,
            "rows_to_halve_gap": findings.rows_to_halve_gap,
            "evaluation": evaluation_json(evaluation),
            "test_certificate": as_json(test_certificate),
            "companion_certificate": as_json(findings.companion),
        },
        report=partial(classifier_report, findings),
        model=data.deployable("classifier", model),
        model_metadata={"fingerprint": seen},
    )


def _companion_certificate(
    rows: np.ndarray, labels: np.ndarray, seed: int, confidence: float
) -> RiskCertificate | None:
    """Catoni's bound is tight only for a model trained on it, so a second model is fitted to show it."""
    stage("Fitting the companion model for Catoni's bound")
    if len(rows) > COMPANION_ROWS:
        chosen = np.sort(np.random.default_rng(seed).choice(len(rows), COMPANION_ROWS, replace=False))
        rows, labels = rows[chosen], labels[chosen]
    if (labels == labels[0]).all():
        notice("Catoni's bound is left out: the random sample for it holds a single class.")
        return None
    companion = MarginSVC(certificate="margin", confidence=confidence, random_state=seed)
    # Its warnings repeat those of the saved model, or would be taken to be about it.
    with notices():
        return companion.fit(rows, labels).certificate_
