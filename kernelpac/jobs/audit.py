"""Certify any classifier from a table of its labels, predictions and scores."""

from dataclasses import dataclass, field, replace
from typing import Unpack

import numpy as np
import pandas as pd

from kernelpac.aliases import ColumnLike, JsonDict, RowsLike
from kernelpac.blocks import Rows
from kernelpac.certificates.classification import new_rows_certificate, new_rows_class_limits
from kernelpac.certificates.decisions.given_scores import certified_threshold
from kernelpac.certificates.decisions.subgroups import condition, fresh_subgroup_certificate
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.checks.planning import checked_plan
from kernelpac.checks.sample import Sample
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.request import Column, ReadingOptions, Request
from kernelpac.datasets.tables.answers import Answers, read_answers
from kernelpac.estimators.inputs import generator
from kernelpac.jobs.checking.classifier_result import classifier_result
from kernelpac.jobs.checking.subgroups import subgroups_in
from kernelpac.jobs.checking.targets_in_reach import error_target
from kernelpac.jobs.preparing.plans import context_of, plan_of
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.running import job
from kernelpac.notices import InputError, announce
from kernelpac.reports.classifier_findings import ClassifierFindings, Evaluation
from kernelpac.reports.items import Items


@dataclass(frozen=True)
class _Guarantee:
    """A certificate, with the rule for accepting answers that it is about, if it has one."""

    certificate: RiskCertificate
    threshold: float | None = None
    thresholds_by_subgroup: dict[str, float | None] = field(default_factory=dict)
    accepted: np.ndarray | None = None
    rule_in_words: str = ""


@dataclass(frozen=True)
class _Audit:
    """Another model's answers, with the draws among them."""

    answers: Answers
    scores: pd.Series | None
    overlap: Overlap
    confidence: float
    seed: int

    def overall(self, max_error: float | None) -> _Guarantee:
        """The bound on the error of all answers or, with ``max_error``, of those above a threshold."""
        wrong = self.answers.wrong
        plan = self.overlap.plan
        if self.scores is None or max_error is None or plan.is_doubted:
            return _Guarantee(new_rows_certificate(wrong, self.overlap, self.confidence))
        split = self.overlap.offered
        threshold, certificate = certified_threshold(
            wrong[split.counted],
            self.scores.to_numpy()[split.counted],
            split,
            max_error,
            plan.budget(self.confidence),
            generator(self.seed),
        )
        if threshold is None:
            return _Guarantee(plan.stated_in(certificate))
        return _Guarantee(
            plan.stated_in(certificate),
            threshold=threshold,
            accepted=(self.scores >= threshold).to_numpy(),
            # Every digit is given, since a rounded threshold is another rule.
            rule_in_words=f"Accept an answer if its {self.scores.name!r} is at least {threshold!r}.",
        )

    def by_subgroup(self, by: str, subgroups: np.ndarray, max_error: float | None) -> _Guarantee:
        """The same within each subgroup, which has a threshold of its own."""
        abstaining = None
        if self.scores is not None and max_error is not None:
            abstaining = (self.scores.to_numpy(), max_error, generator(self.seed))
        thresholds, certificate = fresh_subgroup_certificate(
            by, subgroups, self.answers.wrong, self.overlap, self.confidence, abstaining
        )
        certified = {level: threshold for level, threshold in thresholds.items() if threshold is not None}
        if self.scores is None or not certified:
            return _Guarantee(certificate, thresholds_by_subgroup=thresholds)
        # No score reaches NaN, so a subgroup without a threshold accepts nothing.
        threshold_of_row = np.array([certified.get(level, np.nan) for level in subgroups])
        rules = "; ".join(f"{score!r} where {condition(by, level)}" for level, score in certified.items())
        return _Guarantee(
            certificate,
            thresholds_by_subgroup=thresholds,
            accepted=self.scores.to_numpy() >= threshold_of_row,
            rule_in_words=f"Accept an answer only if its {self.scores.name!r} is at least {rules}.",
        )

    def evaluation(self, data: Dataset, accepted: np.ndarray | None) -> Evaluation:
        """The counted answers, for the report."""
        answers = self.answers
        split = self.overlap.offered
        rows = split.counted
        return Evaluation(
            part="fresh",
            items=Items.of(data),
            positions=rows,
            classes=answers.names,
            truth=answers.truth[rows],
            predicted=answers.predicted[rows],
            probability=None if self.scores is None else self.scores.fillna(-np.inf).to_numpy()[rows],
            accepted=None if accepted is None else accepted[rows],
            class_bounds=new_rows_class_limits(
                answers.wrong, answers.truth, answers.n_classes, self.overlap, self.confidence
            ),
            confidence=self.confidence,
            groups=split.draws,
        )


@job
def audit(
    data: RowsLike,
    *,
    target: Column,
    prediction: Column,
    score: Column | None = None,
    max_error: float | None = None,
    by: Column | None = None,
    groups: ColumnLike = None,
    assume_independent: bool = False,
    ordered: bool | None = None,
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
    >>> sureness = np.random.default_rng(0).random(2000)
    >>> table = pd.DataFrame({"label": np.random.default_rng(1).integers(3, size=2000)})
    >>> table["sureness"] = sureness
    >>> table["guess"] = table["label"].where(sureness > 0.2, 0)
    >>> found = kernelpac.audit(table, target="label", prediction="guess", score="sureness", max_error=0.02)
    >>> found.certificate.accepted_share > 0.7, found.to_dict()["threshold"] < 0.25
    (True, True)
    """
    _check_options(target, prediction, score, max_error)
    data, answers, scores = read_answers(Request.of(locals()), prediction, score)
    column, subgroups = (None, None) if by is None else subgroups_in(data, by)
    overlap = _checked_rows(data, answers, column, subgroups)
    audited = _Audit(answers, scores, overlap, confidence, seed)
    if column is None or subgroups is None:
        guarantee = audited.overall(max_error)
    else:
        guarantee = audited.by_subgroup(column, subgroups, max_error)
    evaluation = audited.evaluation(data, guarantee.accepted)
    may_advise = by is None and guarantee.accepted is None and guarantee.certificate.unit != "stretch"
    findings = ClassifierFindings(
        certificate=guarantee.certificate,
        evaluation=evaluation,
        own_model=False,
        error_target=error_target(evaluation, guarantee.certificate.n, prefit=True) if may_advise else None,
    )
    details: JsonDict = {
        "classes": np.unique(np.asarray(data.labels)).tolist(),
        "score": None if scores is None else scores.name,
        "threshold": guarantee.threshold,
    }
    if by is not None:
        details["thresholds"] = guarantee.thresholds_by_subgroup
    return classifier_result(
        "audit",
        data,
        findings,
        details,
        model=None,
        saves_model=False,
        conclusion=guarantee.rule_in_words,
        n_groups=overlap.plan.n_groups,
        tables={"mistakes.csv": _mistakes(data, answers, scores)},
    )


def _check_options(
    target: Column | None, prediction: Column | None, score: Column | None, max_error: float | None
) -> None:
    if max_error is not None and score is None:
        raise InputError(
            "Abstaining needs to know how sure each answer is.", "Give {score} with {max_error}."
        )
    if target is None or prediction is None:
        raise InputError(
            "", "Name the column of labels with {target}, and that of answers with {prediction}."
        )


def _checked_rows(data: Dataset, answers: Answers, by: str | None, subgroups: np.ndarray | None) -> Overlap:
    """The draws among the rows. The model is unknown, so none can be recognised as a training row."""
    # The space keeps this name apart from the user's own, which are stripped on reading.
    table = data.rows.assign(**{" prediction": answers.predicted})
    context = context_of(data)
    if by is not None:
        # The claims are about these very subgroups, so they are no draws.
        table = table.drop(columns=by, errors="ignore")
        context = context.without_column(by)
    unrepaired_plan = plan_of(data)
    sample = Sample.of(Rows(table), unrepaired_plan, answers.truth, table, context)
    sample = replace(sample, losses=answers.wrong.astype(float), subgroups=subgroups)
    plan = checked_plan(sample, "count")
    announce(plan.notices)
    no_rows = np.zeros(len(data), bool)
    return Overlap(plan, seen_rows=no_rows, in_seen_group=no_rows, unrepaired_plan=unrepaired_plan)


def _mistakes(data: Dataset, answers: Answers, scores: pd.Series | None) -> pd.DataFrame:
    """The wrong answers, the surest first, since that is where wrong labels turn up."""
    names = np.array(answers.names, dtype=object)
    table = pd.DataFrame({"item": data.items, "label": data.labels, "prediction": names[answers.predicted]})
    if scores is None:
        return table[answers.wrong].reset_index(drop=True)
    table = table.assign(score=scores)[answers.wrong]
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
