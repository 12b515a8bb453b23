"""Certify a freshly trained classifier on the test part that came with its data."""

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.checks.near_copies import copies_of_training_images
from kernelpac.checks.sample import Sample
from kernelpac.checks.shared_runs import shared_runs
from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.classification.certified_classifier import CertifiedClassifier
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.inputs import preprocessed
from kernelpac.estimators.planning import checked_draws
from kernelpac.jobs.checking.evaluation import certify_and_evaluate
from kernelpac.jobs.preparing.plans import context_of, plan_of, plan_of_originals
from kernelpac.notices import blamed_on
from kernelpac.reports.classifier_findings import Evaluation


def certify_test_part(
    model: MarginSVC | CertifiedClassifier, training: Dataset, test: Dataset, training_plan: DrawPlan
) -> tuple[RiskCertificate, Evaluation]:
    """The certificate and the answers from ``test``, for a model that was fitted on ``training``."""
    plan = _plan_of_test(training, test)
    plan = plan.with_evidence(*_doubts_from_training(model, training, test, training_plan))
    certificate, evaluation, _, _ = certify_and_evaluate(model, test, "test", plan, "the test data")
    return certificate, evaluation


def _doubts_from_training(
    model: MarginSVC | CertifiedClassifier, training: Dataset, test: Dataset, plan: DrawPlan
) -> list[Evidence | None]:
    """What speaks against the training rows speaks against a test part, which has the same source."""
    if model.certificate_ is None:
        # No check has run yet. Its repairs are for a split that is not made, so its notices would mislead.
        with blamed_on(training.source):
            plan = checked_draws(training.X, training.labels, plan, context=context_of(training))
    remedies = {evidence.doubt: evidence.advice for evidence in plan.evidence if evidence.doubt}
    doubts = dict.fromkeys([*remedies, *getattr(model.certificate_, "doubts", ())])
    if doubts:
        return [
            Evidence(doubt=f"in the training data {doubt}", remedy=remedies.get(doubt, ""))
            for doubt in doubts
        ]
    if plan.unit != "run":
        return []
    test_rows = preprocessed(Rows(test.rows), model.preprocessor_)
    training_rows = preprocessed(Rows(training.rows), model.preprocessor_)
    return [shared_runs(test_rows, training_rows, plan, context_of(training))]


def _plan_of_test(training: Dataset, test: Dataset) -> DrawPlan:
    """The test part's draws, with a doubt if its pictures are near copies of those of training."""
    plan = plan_of(test)
    if test.pictures is None or plan.is_doubted or plan.assume_independent:
        return plan
    originals, originals_plan = plan_of_originals(training)
    labels = np.concatenate([np.asarray(test.labels), np.asarray(originals.labels)])
    codes = np.unique(labels, return_inverse=True)[1]
    test_sample = _sample_of(test, plan, codes[: len(test)])
    training_sample = _sample_of(originals, originals_plan, codes[len(test) :])
    return plan.with_evidence(copies_of_training_images(test_sample, training_sample))


def _sample_of(data: Dataset, plan: DrawPlan, codes: np.ndarray) -> Sample:
    rows = Rows(data.rows)
    return Sample(rows, rows, plan, codes, context=context_of(data))
