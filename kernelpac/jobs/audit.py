"""Certify any classifier from a table of its labels, predictions and scores."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from kernelpac.certificates.classification import FRESH, class_error_limits, holdout_certificate
from kernelpac.certificates.decisions.given_scores import certified_threshold
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import Budget, Split
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.request import Column, ReadingOptions, Request
from kernelpac.datasets.tables.answers import Answers, read_answers
from kernelpac.estimators.inputs import generator
from kernelpac.jobs.checking.classifier_result import classifier_result
from kernelpac.jobs.checking.evaluation import items_of
from kernelpac.jobs.preparing.plans import plan_of
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.running import job
from kernelpac.notices import InputError
from kernelpac.reports.classifier import ClassifierFindings, Evaluation


@job
def audit(
    data: Any,
    *,
    target: Column,
    prediction: Column,
    score: Column | None = None,
    max_error: float | None = None,
    groups: Any = None,
    seed: int = 0,
    confidence: float = 0.95,
    **reading: Unpack[ReadingOptions],
) -> Result:
    """Certify any classifier from its answers on rows that it never saw. Nothing is fitted.

    Returns
    -------
    Result
        With a `RiskCertificate`, or with ``max_error`` a `DecisionCertificate`. Its ``model`` is None.

    Examples
    --------
    >>> import pandas as pd
    >>> sureness = np.linspace(0, 1, 2000)
    >>> table = pd.DataFrame({"label": np.arange(2000) % 3, "sureness": sureness})
    >>> table["guess"] = table["label"].where(sureness > 0.2, 0)
    >>> found = kernelpac.audit(table, target="label", prediction="guess", score="sureness", max_error=0.02)
    >>> found.certificate.accepted_share > 0.7, found.to_dict()["threshold"] < 0.25
    (True, True)
    """
    if max_error is not None and score is None:
        raise InputError(
            "Abstaining needs to know how sure each answer is.", "Give {score} with {max_error}."
        )
    if target is None or prediction is None:
        raise InputError(
            "", "Name the column of labels with {target}, and that of answers with {prediction}."
        )
    data, answers, scores = read_answers(
        Request(data, target=target, groups=groups, **reading), prediction, score
    )
    plan = plan_of(data)
    wrong, draws = answers.wrong, plan.draws
    split, threshold, rule = Split.counting_all(len(data), draws), None, ""
    certificate: RiskCertificate = holdout_certificate(wrong, split, Budget(confidence), FRESH)
    if scores is not None and max_error is not None:
        threshold, certificate = certified_threshold(
            wrong, scores.to_numpy(), draws, max_error, Budget(confidence), generator(seed)
        )
        if threshold is not None:
            # Every digit is given, since a rounded threshold is another rule.
            rule = f"Accept an answer if its {scores.name!r} is at least {threshold!r}."
    certificate = plan.stated_in(certificate)
    evaluation = Evaluation(
        part="fresh",
        items=items_of(data),
        positions=split.counted,
        classes=answers.names,
        truth=answers.truth,
        predicted=answers.predicted,
        probability=None if scores is None else scores.fillna(-np.inf).to_numpy(),
        accepted=None if scores is None or threshold is None else (scores >= threshold).to_numpy(),
        class_bounds=class_error_limits(wrong, answers.truth, answers.n_classes, split, Budget(confidence)),
        confidence=confidence,
        groups=draws,
    )
    details = {
        "classes": np.unique(np.asarray(data.labels)).tolist(),
        "score": None if scores is None else scores.name,
        "threshold": threshold,
    }
    return classifier_result(
        "audit",
        data,
        ClassifierFindings(certificate=certificate, evaluation=evaluation, own_model=False),
        details,
        model=None,
        saves_model=False,
        conclusion=rule,
        n_groups=plan.n_groups,
        tables={"mistakes.csv": _mistakes(data, answers, scores)},
    )


def _mistakes(data: Dataset, answers: Answers, scores: pd.Series | None) -> pd.DataFrame:
    """The wrong answers, the surest first, since that is where wrong labels turn up."""
    names = np.array(answers.names, dtype=object)
    table = pd.DataFrame({"item": data.items, "label": data.labels, "prediction": names[answers.predicted]})
    if scores is None:
        return table[answers.wrong].reset_index(drop=True)
    table = table.assign(score=scores)[answers.wrong]
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
