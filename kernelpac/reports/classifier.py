"""The report on a classifier."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelpac.certificates.risk import RiskCertificate
from kernelpac.reports.figures import confusion_plot
from kernelpac.reports.items import Items
from kernelpac.reports.page import Run, percent, percent_up, render

_LARGEST_TABLE = 20
_MISTAKES = 48
_CONFUSIONS = 10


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
        The model's classes, then any that only these rows have.
    truth, predicted : ndarray
        Positions in ``classes``.
    class_bounds : ndarray or None
        Limits on the error in each of the model's classes, which hold together at ``confidence``.
    groups : ndarray or None
        Each row's group, from 0. Errors are then averaged within groups first, as in a certificate.
    """

    part: str
    items: Items
    positions: np.ndarray
    classes: list[str]
    truth: np.ndarray
    predicted: np.ndarray
    probability: np.ndarray
    class_bounds: np.ndarray | None
    confidence: float
    groups: np.ndarray | None = None

    @property
    def error(self) -> float:
        """The share of wrong answers."""
        return self.error_among(np.arange(len(self.truth)))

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
        return f"{rows} in {count:,} group{'s' * int(count > 1)}"


@dataclass(frozen=True, kw_only=True)
class ClassifierFindings:
    """All that the report shows. ``companion`` is the margin certificate of a second, unsaved model."""

    certificate: RiskCertificate | None
    majority_error: float
    evaluation: Evaluation
    rows_to_halve_gap: int | None = None
    test_certificate: RiskCertificate | None = None
    companion: RiskCertificate | None = None


def classifier_lines(findings: ClassifierFindings) -> list[str]:
    """The findings for a terminal, to follow the certificate."""
    evaluation, companion = findings.evaluation, findings.companion
    lines = [
        f"Observed error on {evaluation.rows_in_words}: {percent(evaluation.error)}. "
        f"Always guessing the commonest class: {percent(findings.majority_error)}."
    ]
    if findings.test_certificate is not None:
        lines.append(f"From the test data, separately: {findings.test_certificate}")
    if companion is not None:
        lines.append(f"Catoni's bound, separately, for a companion model that is not saved: {companion}")
    for whose, certificate in (("companion", companion), ("model", findings.certificate)):
        if certificate is not None and certificate.gibbs_bound is not None and certificate.gibbs_bound < 1:
            bound = percent_up(certificate.gibbs_bound)
            lines.append(f"For a randomised classifier built around the {whose}, that bound is {bound}.")
    return lines


def classifier_report(findings: ClassifierFindings, run: Run) -> str:
    """The HTML page."""
    evaluation = findings.evaluation
    truth, predicted, names = evaluation.truth, evaluation.predicted, evaluation.classes
    wrong = np.flatnonzero(truth != predicted)
    small = len(names) <= _LARGEST_TABLE
    pairs = Counter(zip(truth[wrong].tolist(), predicted[wrong].tolist(), strict=True))
    return render(
        "classifier.html",
        run,
        findings.certificate,
        findings=findings,
        evaluation=evaluation,
        classes=_class_rows(evaluation, with_counts=small),
        confusion_plot=None if small else confusion_plot(truth, predicted, len(names)),
        confusions=[(names[a], names[b], n) for (a, b), n in pairs.most_common(_CONFUSIONS)],
        n_mistakes=len(wrong),
        mistakes=[] if evaluation.part == "training" else _mistakes(evaluation, wrong),
    )


def _class_rows(evaluation: Evaluation, *, with_counts: bool) -> list[dict[str, Any]]:
    bounds = [] if evaluation.class_bounds is None else evaluation.class_bounds.tolist()
    rows = []
    for code, name in enumerate(evaluation.classes):
        members = np.flatnonzero(evaluation.truth == code)
        answers = evaluation.predicted[members]
        rows.append(
            {
                "name": name,
                "n": len(answers),
                "error": evaluation.error_among(members) if len(answers) else None,
                # A class that the model does not know is always missed.
                "bound": bounds[code] if code < len(bounds) else 1.0,
                "counts": np.bincount(answers, minlength=len(evaluation.classes)) if with_counts else None,
            }
        )
    return rows


def _mistakes(evaluation: Evaluation, wrong: np.ndarray) -> list[dict[str, Any]]:
    # The surest mistakes come first, since they are where wrong labels turn up.
    shown = wrong[np.argsort(-evaluation.probability[wrong], kind="stable")[:_MISTAKES]]
    tiles, names = evaluation.items.tiles(evaluation.positions[shown]), evaluation.classes
    return [
        {"tile": tile, "truth": names[evaluation.truth[i]], "predicted": names[evaluation.predicted[i]]}
        for tile, i in zip(tiles, shown, strict=True)
    ]
