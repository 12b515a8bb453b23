"""The page on a classifier."""

from collections import Counter
from dataclasses import replace

import numpy as np

from kernelpac.certificates.decisions.statement import DecisionCertificate
from kernelpac.reports.classifier_advice import next_steps
from kernelpac.reports.classifier_findings import ClassifierFindings, Evaluation, LabelReview
from kernelpac.reports.classifier_summary import (
    behind_headline,
    classifier_finding,
    weakest_in_words,
    why_figures_differ,
)
from kernelpac.reports.columns import columns_section
from kernelpac.reports.decisions import Trade, certified_point, limit_rows
from kernelpac.reports.items import Items
from kernelpac.reports.page import Run, render
from kernelpac.reports.weak_classes import little_known_classes

# With more classes than this, the confusion matrix is drawn, since a table would not fit the page.
_LARGEST_TABLE = 20
# These fill about one screen: pictures lie side by side, and rows one under another.
_PICTURES_ON_SCREEN = 48
_ROWS_ON_SCREEN = 15
# More doubtful labels than anyone checks in a day. With the two sizes below, their page stays under 10 MB.
_MOST_SUSPECTS = 3000
# A picture of the usual size takes about 5 kB, so any beyond this many are smaller,
_MOST_LARGE_PICTURES = 400
# at a side that still shows what a photo is of.
_SMALL_PICTURE_SIDE = 64
# The commonest confusions, few enough to read at a glance.
_MOST_CONFUSIONS = 10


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
        behind_headline=behind_headline(findings),
        why_figures_differ=why_figures_differ(findings),
        findings=findings,
        ranking=columns_section(findings.columns),
        evaluation=evaluation,
        decisions=decisions,
        limits=limits if decisions or len(limits) > 1 else [],
        weakest=weakest_in_words(evaluation),
        steps=next_steps(findings),
        trade=_trade(findings),
        classes=_class_rows(evaluation, with_counts=fits_table),
        confusion_plot=None if fits_table else _confusion_plot(truth, predicted, len(names)),
        confusions=[(names[a], names[b], n) for (a, b), n in pairs.most_common(_MOST_CONFUSIONS)],
        screenful=_screenful(evaluation.items),
        n_mistakes=len(wrong),
        mistakes=[] if evaluation.part == "training" else _mistakes(evaluation, wrong),
        suspects=[] if findings.review is None else _suspects(findings.review),
    )


def _confusion_plot(truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> str:
    # matplotlib is slow to import, so only a page with a plot waits for it.
    from kernelpac.reports.figures import confusion_plot

    return confusion_plot(truth, predicted, n_classes)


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
    return {"plot": trade.plot(point), "samples": trade.samples(), "point": point}


def _class_rows(evaluation: Evaluation, *, with_counts: bool) -> list[dict[str, object]]:
    bounds = [] if evaluation.class_bounds is None else evaluation.class_bounds.tolist()
    rows = []
    is_class = evaluation.is_class
    little_known = little_known_classes(evaluation)
    for code, name in enumerate(evaluation.classes):
        members = np.flatnonzero(evaluation.truth == code)
        answers = evaluation.predicted[members]
        rows.append(
            {
                "name": name,
                "is_class": is_class[code],
                "is_little_known": name in little_known,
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
    items = evaluation.items
    return _entries(items, evaluation.positions[wrong][: _screenful(items)], truth, predicted)


def _suspects(review: LabelReview) -> list[dict[str, object]]:
    disputed = review.disputed
    likely = review.disputed.likely_wrong
    labels = review.classes[disputed.labelled[likely]]
    suggested = review.classes[disputed.suggested[likely]]
    return _entries(review.items, disputed.positions[likely][:_MOST_SUSPECTS], labels, suggested)


def _screenful(items: Items) -> int:
    return _PICTURES_ON_SCREEN if items.has_images else _ROWS_ON_SCREEN


def _entries(
    items: Items, positions: np.ndarray, labels: np.ndarray, answers: np.ndarray
) -> list[dict[str, object]]:
    """The items at ``positions``, each with its label and the model's answer."""
    n_large = _MOST_LARGE_PICTURES
    tiles = items.tiles(positions[:n_large]) + items.tiles(positions[n_large:], _SMALL_PICTURE_SIDE)
    return [
        {"tile": tile, "cells": cells, "label": label, "answer": answer}
        for tile, cells, label, answer in zip(tiles, items.cells(positions), labels, answers, strict=False)
    ]
