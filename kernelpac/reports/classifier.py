"""The report on a classifier."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from kernelpac.certificates.base import percent_down, percent_up
from kernelpac.certificates.classification import UNANSWERED, rows_to_halve_gap
from kernelpac.certificates.decisions.statement import DecisionCertificate
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import Split
from kernelpac.core.classification.label_review import DisputedLabels
from kernelpac.reports.columns import ColumnFindings, columns_section
from kernelpac.reports.decisions import Trade, certified_point, limit_rows
from kernelpac.reports.figures import confusion_plot, trade_plot
from kernelpac.reports.items import Items
from kernelpac.reports.page import Run, percent, render

# With more classes than this, the confusion matrix is drawn, since a table would not fit the page.
_LARGEST_TABLE = 20
# Mistakes fill about one screen: pictures lie side by side, and rows one under another.
_MOST_PICTURES = 48
_MOST_ROWS = 15
# The commonest confusions, few enough to read at a glance.
_MOST_CONFUSIONS = 10
# A class with at most a third of the largest one's rows may gain from class weights.
_RARE_CLASS_RATIO = 3
# One miss in a class of two says too little for a headline.
_FEWEST_FOR_HEADLINE = 5


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A classifier's answers on labelled rows.

    Attributes
    ----------
    part : {"held-out", "test", "fresh", "training"}
        What the rows are to the model. It has seen only the last kind.
    positions : ndarray
        Where the rows lie among ``items``.
    classes : list of str
        The model's classes, then any labels or answers that only these rows have.
    truth, predicted : ndarray
        Positions in ``classes``.
    probability : ndarray or None
        How sure each answer is. Only the order matters.
    class_bounds : ndarray or None
        Limits on the error in each of the model's classes, which hold together at ``confidence``.
    groups : ndarray or None
        Each row's group, from 0. Errors are then averaged within groups first, as in a certificate.
    accepted : ndarray or None
        The answers that a model which abstains has accepted.
    favoured : tuple of str
        The classes for whose recall the model has a target.
    """

    part: str
    items: Items
    positions: np.ndarray
    classes: list[str]
    truth: np.ndarray
    predicted: np.ndarray
    probability: np.ndarray | None
    class_bounds: np.ndarray | None
    confidence: float
    groups: np.ndarray | None = None
    accepted: np.ndarray | None = None
    favoured: tuple[str, ...] = ()

    @property
    def weights(self) -> np.ndarray:
        """Each row's part in an average over all of them."""
        return Split.counting_all(len(self.truth), self.groups).weights

    @property
    def error(self) -> float:
        """The share of wrong answers."""
        return self.error_among(np.arange(len(self.truth)))

    @property
    def accepted_share(self) -> float:
        """The share of accepted answers, or 0 for a model that does not abstain."""
        return 0.0 if self.accepted is None else float(self.weights @ self.accepted)

    @property
    def is_class(self) -> np.ndarray:
        """A mask of ``classes`` without those that stand for a missing label or a stray answer."""
        n_known = len(self.classes if self.class_bounds is None else self.class_bounds)
        labelled = np.bincount(self.truth, minlength=len(self.classes)) > 0
        known = np.arange(len(self.classes)) < n_known
        return np.asarray((known | labelled) & [name != UNANSWERED for name in self.classes])

    def error_among(self, rows: np.ndarray) -> float:
        """The share of wrong answers in the rows at these positions."""
        wrong = self.truth[rows] != self.predicted[rows]
        if self.groups is None:
            return float(wrong.mean())
        codes = np.unique(self.groups[rows], return_inverse=True)[1]
        return float(np.mean(np.bincount(codes, wrong) / np.bincount(codes)))

    @property
    def rows_in_words(self) -> str:
        """The rows in words, such as "700 held-out images"."""
        rows = f"{len(self.truth):,} {self.part} {self.items.noun}"
        if self.groups is None:
            return rows
        count = self.groups.max() + 1
        return f"{rows} in {count:,} {'groups' if count > 1 else 'group'}"


@dataclass(frozen=True)
class LabelReview:
    """The disputed labels among all the ``items`` that a model was given."""

    items: Items
    classes: np.ndarray
    disputed: DisputedLabels

    @property
    def n_likely_wrong(self) -> int:
        """How many deserve a look first."""
        return int(self.disputed.likely_wrong.sum())


@dataclass(frozen=True, kw_only=True)
class ClassifierFindings:
    """All that the report shows.

    Attributes
    ----------
    companion : RiskCertificate or None
        The margin certificate of a second, unsaved model.
    columns : ColumnFindings or None
        For a model that was trained on a table, the columns that it relies on.
    settings : dict
        The values that the fit chose, by name.
    kernel : str
        The name of the kernel that those settings belong to.
    own_model : bool
        Whether `train` made the model, so that its options are advice that the reader can take.
    balanced : bool
        Whether the model already gives every class the same weight.
    remarks : tuple of str
        Further lines for a terminal.
    """

    certificate: RiskCertificate | None
    evaluation: Evaluation
    test_certificate: RiskCertificate | None = None
    companion: RiskCertificate | None = None
    review: LabelReview | None = None
    columns: ColumnFindings | None = None
    settings: dict[str, float | None] = field(default_factory=dict)
    kernel: str = "Gaussian"
    own_model: bool = True
    balanced: bool = False
    remarks: tuple[str, ...] = ()

    @property
    def majority_error(self) -> float:
        """The error of always guessing the commonest class, on the same rows and with the same weights."""
        return max(0.0, float(1 - np.bincount(self.evaluation.truth, self.evaluation.weights).max()))

    @property
    def rows_to_halve_gap(self) -> int | None:
        """Roughly how many more held-out draws would halve the distance from observed error to bound."""
        given_rules = not self.own_model and isinstance(self.certificate, DecisionCertificate)
        return None if self.certificate is None or given_rules else rows_to_halve_gap(self.certificate)


@dataclass(frozen=True)
class _WeakestClass:
    name: str
    n: int
    n_found: int
    taken_for: str
    is_rare: bool


def classifier_finding(findings: ClassifierFindings) -> str:
    """The result in a sentence or two. These are observations, and promise nothing."""
    evaluation = findings.evaluation
    certificate = findings.certificate
    if evaluation.accepted_share and evaluation.part != "training":
        text = _work_saved(evaluation.accepted_share, evaluation.items.noun)
    else:
        text = _accuracy_in_words(findings)
    if isinstance(certificate, DecisionCertificate) and certificate.shortfalls:
        text += " Not every target could be met."
    return text


def _accuracy_in_words(findings: ClassifierFindings) -> str:
    evaluation = findings.evaluation
    n = len(evaluation.truth)
    noun = evaluation.items.noun
    right = _share_right(evaluation.error)
    if evaluation.part == "training":
        return f"Of its {n:,} training {noun}, the model gets {right} right; expect less on new ones."
    decisions = findings.certificate if isinstance(findings.certificate, DecisionCertificate) else None
    # Held-out rows set the thresholds of a model's decisions.
    unseen = not (decisions and evaluation.part == "held-out")
    rows = f"{noun} that it never saw" if unseen and findings.own_model else f"{evaluation.part} {noun}"
    text = f"Of {n:,} {rows}, the model gets {right} right"
    unit = findings.certificate.unit if findings.certificate and evaluation.part != "test" else ""
    if unit == "row":
        text += ", counting copies once"
    elif unit != "stretch" and evaluation.groups is not None and evaluation.groups.max() + 1 < 0.9 * n:
        text += " in an average group"
    weakest = _weakest_class(evaluation, _FEWEST_FOR_HEADLINE)
    if evaluation.favoured:
        text += f". {_recall_in_words(evaluation)}"
    elif weakest is not None and 2 * weakest.n_found < weakest.n:
        text += f", but it finds only {weakest.n_found:,} of the {weakest.n:,} in class “{weakest.name}”"
    elif evaluation.error >= findings.majority_error - 1e-12:
        text += ", which is no better than always guessing the commonest class"
    return f"{text}."


def _recall_in_words(evaluation: Evaluation) -> str:
    name = evaluation.favoured[0]
    code = evaluation.classes.index(name)
    members = evaluation.truth == code
    claimed = evaluation.predicted == code
    return (
        f"It finds {np.sum(members & claimed):,} of the {members.sum():,} in class “{name}”, "
        f"with false alarms on {np.sum(claimed & ~members):,} of the others"
    )


def _work_saved(share: float, noun: str) -> str:
    """The share of accepted answers, in tenths unless those would read as none or all."""
    if share > 0.995:
        return f"The model can label nearly all {noun} by itself."
    out_of = 10 if 0.05 < share < 0.95 else 100
    count = round(share * out_of)
    amount = f"about {count}" if count else "fewer than 1"
    return (
        f"The model can label {amount} {noun if count > 1 else noun[:-1]} in {out_of} by itself. "
        "The rest go to a person."
    )


def _behind_headline(findings: ClassifierFindings) -> str:
    """The figures for which the headline of a model that abstains has no room."""
    evaluation = findings.evaluation
    if not evaluation.accepted_share or evaluation.part == "training":
        return ""
    wrong = evaluation.truth != evaluation.predicted
    error = np.average(wrong, weights=evaluation.weights * evaluation.accepted)
    return (
        f"{_accuracy_in_words(findings)} It accepts {percent(evaluation.accepted_share)} of its answers, "
        f"and {_share_right(error)} of those are right."
    )


def classifier_lines(findings: ClassifierFindings) -> list[str]:
    """The findings for a terminal, to follow the certificate."""
    evaluation = findings.evaluation
    companion = findings.companion
    review = findings.review
    lines = [
        f"Observed error on {evaluation.rows_in_words}: {percent(evaluation.error)}. "
        f"Always guessing the commonest class would be wrong {percent(findings.majority_error)} of the time."
    ]
    if behind_headline := _behind_headline(findings):
        lines.append(behind_headline)
    if weakest := _weakest_class(evaluation):
        lines.append(
            f"Weakest class: {weakest.name!r}, with {weakest.n_found:,} of {weakest.n:,} found; "
            f"most often taken for {weakest.taken_for!r}. The report says what to try."
        )
    if review is not None and review.n_likely_wrong:
        lines.append(
            f"Labels that look wrong: {review.n_likely_wrong:,} of the {review.disputed.n_judged:,} "
            f"judged, in mistakes.csv."
        )
    if findings.test_certificate is not None:
        lines.append(f"From the test data, separately: {findings.test_certificate}")
    if companion is not None:
        lines.append(f"Catoni's bound, separately, for a companion model that is not saved: {companion}")
    for whose, certificate in (("companion", companion), ("model", findings.certificate)):
        if certificate is not None and certificate.gibbs_bound is not None and certificate.gibbs_bound < 1:
            bound = percent_up(certificate.gibbs_bound)
            lines.append(f"For a randomised classifier built around the {whose}, that bound is {bound}.")
    return [*lines, *findings.remarks]


def classifier_report(findings: ClassifierFindings, run: Run) -> str:
    """The HTML page."""
    evaluation = findings.evaluation
    certificate = findings.certificate
    truth = evaluation.truth
    predicted = evaluation.predicted
    names = evaluation.classes
    wrong = np.flatnonzero(truth != predicted)
    fits_table = len(names) <= _LARGEST_TABLE
    pairs = Counter(zip(truth[wrong].tolist(), predicted[wrong].tolist(), strict=True))
    decisions = certificate if isinstance(certificate, DecisionCertificate) else None
    limits = [] if certificate is None else limit_rows(certificate, evaluation.items.noun)
    if decisions and decisions.shortfalls:
        # The table of limits gives the shortfalls, so neither the notices nor the statement repeat them.
        run = replace(run, notices=[text for text in run.notices if decisions.shortfalls[0] not in text])
    return render(
        "classifier.html",
        run,
        certificate if decisions is None else replace(decisions, shortfalls=()),
        headline=classifier_finding(findings),
        behind_headline=_behind_headline(findings),
        findings=findings,
        ranking=columns_section(findings.columns),
        evaluation=evaluation,
        decisions=decisions,
        limits=limits if decisions or len(limits) > 1 else [],
        weakest=_weakest_class(evaluation),
        trade=_trade(findings),
        classes=_class_rows(evaluation, with_counts=fits_table),
        confusion_plot=None if fits_table else confusion_plot(truth, predicted, len(names)),
        confusions=[(names[a], names[b], n) for (a, b), n in pairs.most_common(_MOST_CONFUSIONS)],
        n_mistakes=len(wrong),
        mistakes=[] if evaluation.part == "training" else _mistakes(evaluation, wrong),
        suspects=[] if findings.review is None else _suspects(findings.review),
    )


def _share_right(error: float) -> str:
    # One wrong answer in thousands must not read as 100%.
    return percent_down(1 - error) if error < 0.001 else percent(1 - error)


def _weakest_class(evaluation: Evaluation, fewest: int = 1) -> _WeakestClass | None:
    """Of the classes with at least ``fewest`` rows, the one with the largest share missed, if any is."""
    truth = evaluation.truth
    names = evaluation.classes
    wrong = truth != evaluation.predicted
    sizes = np.bincount(truth, minlength=len(names))
    missed = np.bincount(truth, wrong, len(names)) * (evaluation.is_class & (sizes >= fewest))
    if not missed.any():
        return None
    code = int(np.lexsort((-missed, -missed / np.maximum(sizes, 1)))[0])
    rival = np.bincount(evaluation.predicted[wrong & (truth == code)]).argmax()
    size = int(sizes[code])
    return _WeakestClass(
        name=names[code],
        n=size,
        n_found=size - int(missed[code]),
        taken_for=names[rival],
        is_rare=_RARE_CLASS_RATIO * size <= sizes.max(),
    )


def _trade(findings: ClassifierFindings) -> dict[str, object] | None:
    """The plot and the table, if the rows are new and some threshold can part their answers."""
    evaluation = findings.evaluation
    wrong = evaluation.truth != evaluation.predicted
    if evaluation.probability is None or evaluation.part == "training" or not wrong.any():
        return None
    trade = Trade.observed(evaluation.probability, wrong, evaluation.weights)
    if len(trade.shares) < 2:
        return None
    point = certified_point(findings.certificate)
    return {"plot": trade_plot(trade.shares, trade.errors, point), "samples": trade.samples(), "point": point}


def _class_rows(evaluation: Evaluation, *, with_counts: bool) -> list[dict[str, object]]:
    bounds = [] if evaluation.class_bounds is None else evaluation.class_bounds.tolist()
    rows = []
    is_class = evaluation.is_class
    for code, name in enumerate(evaluation.classes):
        members = np.flatnonzero(evaluation.truth == code)
        answers = evaluation.predicted[members]
        rows.append(
            {
                "name": name,
                "is_class": is_class[code],
                "n": len(answers),
                "error": evaluation.error_among(members) if len(answers) else None,
                # A class that the model does not know is always missed.
                "bound": bounds[code] if code < len(bounds) else 1.0,
                "counts": np.bincount(answers, minlength=len(evaluation.classes)) if with_counts else None,
            }
        )
    return rows


def _mistakes(evaluation: Evaluation, wrong: np.ndarray) -> list[dict[str, object]]:
    # The surest mistakes come first, since they are where wrong labels turn up.
    if evaluation.probability is not None:
        wrong = wrong[np.argsort(-evaluation.probability[wrong], kind="stable")]
    names = np.array(evaluation.classes, dtype=object)
    truth = names[evaluation.truth[wrong]]
    predicted = names[evaluation.predicted[wrong]]
    return _first_items(evaluation.items, evaluation.positions[wrong], truth, predicted)


def _suspects(review: LabelReview) -> list[dict[str, object]]:
    disputed = review.disputed
    likely = review.disputed.likely_wrong
    labels = review.classes[disputed.labelled[likely]]
    suggested = review.classes[disputed.suggested[likely]]
    return _first_items(review.items, disputed.positions[likely], labels, suggested)


def _first_items(
    items: Items, positions: np.ndarray, labels: np.ndarray, answers: np.ndarray
) -> list[dict[str, object]]:
    """As many of the items as a page has room for, each with its label and the model's answer."""
    shown = positions[: _MOST_ROWS if items.images is None else _MOST_PICTURES]
    return [
        {"tile": tile, "cells": items.cells(position), "label": label, "answer": answer}
        for tile, position, label, answer in zip(
            items.tiles(shown), shown.tolist(), labels, answers, strict=False
        )
    ]
