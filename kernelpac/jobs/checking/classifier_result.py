"""The one way from a classifier's findings to a job's result."""

from functools import partial
from typing import Any

import pandas as pd

from kernelpac.aliases import JsonDict
from kernelpac.datasets.dataset import Dataset
from kernelpac.jobs.results.result import Result
from kernelpac.reports.classifier import classifier_report
from kernelpac.reports.classifier_findings import ClassifierFindings, LabelReview
from kernelpac.reports.classifier_summary import classifier_finding, classifier_lines


def classifier_result(
    command: str, data: Dataset, findings: ClassifierFindings, details: JsonDict, **result_fields: Any
) -> Result:
    """What train, certify and audit have in common. ``details`` and ``result_fields`` are each job's own."""
    evaluation = findings.evaluation
    class_bounds = None
    if evaluation.class_bounds is not None:
        # Classes that the model lacks come last, and have no bound.
        class_bounds = dict(zip(evaluation.classes, evaluation.class_bounds.tolist(), strict=False))
    measured = {
        "rows": evaluation.part,
        "n": len(evaluation.truth),
        "error": evaluation.error,
        "class_bounds": class_bounds,
    }
    shared = {
        "majority_error": evaluation.majority_error,
        "rows_to_halve_gap": findings.rows_to_halve_gap,
        "evaluation": measured,
    }
    return Result(
        command=command,
        data=data,
        certificate=findings.certificate,
        finding=classifier_finding(findings),
        lines=classifier_lines(findings),
        details=details | shared,
        report=partial(classifier_report, findings),
        **result_fields,
    )


def mistakes_table(review: LabelReview) -> pd.DataFrame:
    """The content of train's mistakes.csv."""
    disputed = review.disputed
    return pd.DataFrame(
        {
            "item": [review.items.names[i] for i in disputed.positions.tolist()],
            "label": review.classes[disputed.labelled],
            "suggested": review.classes[disputed.suggested],
            "probability": disputed.probability.round(4),
            "label_probability": disputed.label_probability.round(4),
            "likely_wrong": disputed.likely_wrong,
        }
    )
