"""What the classifier's report leads with, and its list of likely wrong labels."""

from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac import RiskCertificate
from kernelpac.blocks import Rows
from kernelpac.core.classification.label_review import disputed_labels
from kernelpac.core.kernels.normalised import GaussianKernel
from kernelpac.reports.classifier import classifier_report
from kernelpac.reports.classifier_findings import ClassifierFindings, Evaluation, RecallTarget
from kernelpac.reports.decisions import Trade
from kernelpac.reports.items import Items
from kernelpac.reports.page import Run, render

RUN = Run("data.csv", 100, "a table")
RISK = RiskCertificate(method="holdout", bound=0.15, observed=0.08, confidence=0.95, n=100, assumptions=())
QUICK = {"no_margin_bound": True}
KERNEL = GaussianKernel(1.0, np.zeros(4))


def headline(page):
    return unescape(page.split("<h1")[1].split("</h1>")[0])


def rare_event_page(certificate=RISK, **findings):
    truth = (np.arange(100) < 10).astype(int)
    evaluation = Evaluation(
        part="fresh",
        items=Items(range(100)),
        positions=np.arange(100),
        classes=["well", "ill"],
        truth=truth,
        predicted=(np.arange(100) < 2).astype(int),
        probability=None,
        class_bounds=np.ones(2),
        confidence=0.95,
    )
    found = ClassifierFindings(certificate=certificate, evaluation=evaluation, **findings)
    return classifier_report(found, RUN)


def blobs(n, n_classes, gap):
    rng = np.random.default_rng(0)
    codes = rng.integers(n_classes, size=n)
    return gap * np.eye(4)[codes] + rng.normal(size=(n, 4)), codes


def test_a_missed_class_is_in_the_headline_and_gets_a_next_step():
    page = rare_event_page()
    assert "gets 92% right, but it finds only 2 of the 10 in class “ill”" in headline(page)
    assert "min_recall" not in page
    advised = unescape(rare_event_page(recall_target=RecallTarget("ill", 0.8, 0.2)))
    assert "<code>min_recall={'ill': 0.8}</code>" in advised


def test_a_shortfall_is_shown_once():
    X, codes = blobs(150, 2, gap=1.5)
    result = kernelpac.train(X, labels=codes, min_recall={1: 0.99}, **QUICK)
    assert result.to_html().count("false alarms may reach") == 1


def test_a_doubt_leaves_no_figure_on_the_page():
    X, codes = blobs(150, 2, gap=1.5)
    result = kernelpac.train(X, labels=codes, **QUICK)
    assert "% right" in headline(result.to_html())
    page = replace(result, certificate=result.certificate.qualified(doubts=["rows look alike"])).to_html()
    assert "No guarantee can be given, because rows look alike" in page
    assert "% right" not in page
    assert "%" not in headline(page)


@pytest.mark.parametrize("certificate", [None, replace(RISK, bound=1.0)])
def test_an_empty_guarantee_is_never_the_headline(certificate):
    for page in (render("page.html", RUN, certificate), rare_event_page(certificate)):
        assert "certified" not in headline(page)
        assert 'class="certificate empty"' in page


def test_the_trades_plot_ends_at_the_whole_error_and_has_room_for_the_certified_pair():
    wrong = np.arange(10_000) < 1000
    plot = Trade.observed(np.arange(10_000), wrong, np.ones(10_000)).plot(certified=(0.6, 0.2))
    assert len(plot["curve"]) <= 400
    assert plot["curve"][0] == [5, 0]
    assert plot["curve"][-1] == [100, 45.5]
    assert plot["certified"] == [60, 90.9]


def test_the_trade_keeps_tied_scores_together_and_weighs_rows():
    trade = Trade.observed(np.array([0.9, 0.5, 0.9, 0.5]), np.array([0, 1, 1, 1]), np.array([3, 2, 1, 2]) / 8)
    assert trade.samples() == [(0.5, 0.25), (1.0, 0.625)]


def test_planted_labels_come_first_with_their_values_and_text_stays_text(tmp_path):
    X, codes = blobs(600, 3, gap=6)
    names, planted = np.array(["<b>a", "=b()", "c"]), np.arange(0, 600, 40)
    labels = names[(codes + np.isin(np.arange(600), planted)) % 3]
    table = pd.DataFrame(X.round(3), columns=["<i>", "b", "c", "d"]).assign(y=labels)
    result = kernelpac.train(table, target="y", **QUICK)
    suggested = np.setdiff1d(planted, result.model.counted_rows_)
    assert 0 < len(suggested) < 15
    first = result.table.head(len(suggested))
    rows = [list(result.data.items).index(item) for item in first["item"]]
    assert sorted(rows) == suggested.tolist()
    assert not np.isin(result.table["item"], result.model.counted_rows_).any()
    assert first["suggested"].tolist() == names[codes[rows]].tolist()
    assert result.table["label_probability"].is_monotonic_increasing

    page = result.to_html()
    assert f"<td>{table['b'][rows[0]]:g}</td>" in page
    assert "the guarantee is measured on were not judged" in page
    assert "<i>" not in page
    assert "<b>a" not in page
    assert ",=b()" not in (result.save(tmp_path / "out") / "mistakes.csv").read_text()


def test_a_group_cannot_vouch_for_its_own_wrong_label():
    X, codes = blobs(100, 2, gap=6)
    codes[:3] = 1 - codes[:3]
    groups = np.repeat(np.arange(100), 8)

    def disputed(known_groups):
        rng = np.random.default_rng(0)
        found = disputed_labels(Rows(X[groups]), codes[groups], known_groups, KERNEL, rng)
        return set(groups[found.positions].tolist())

    assert disputed(groups) >= {0, 1, 2}
    assert not disputed(None) >= {0, 1, 2}


def test_a_rare_class_that_cannot_be_learned_is_not_called_mislabelled():
    X, codes = blobs(500, 1, gap=0)[0] / 5, (np.arange(500) < 20).astype(int)
    found = disputed_labels(Rows(X), codes, None, KERNEL, np.random.default_rng(0))
    assert len(found.positions) >= 20
    assert not found.likely_wrong.any()


@pytest.mark.parametrize("with_easy_class", [False, True])
def test_outcomes_that_are_hard_to_foretell_are_not_called_mislabelled(with_easy_class):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4)) / 2
    codes = (3 * X[:, 0] + rng.logistic(size=1500) > 0.4).astype(int)
    if with_easy_class:
        X[:700, 1], codes[:700] = X[:700, 1] + 5, 2
    found = disputed_labels(Rows(X), codes, None, KERNEL, rng)
    # The judge is sure of many, and finds most of each class.
    assert np.sum(found.probability > 0.75) > 10
    assert (np.bincount(found.labelled)[:2] < np.bincount(codes)[:2] / 2).all()
    assert not found.likely_wrong.any()


def test_rows_that_set_a_recall_threshold_give_the_real_answers_and_no_class_bounds():
    X, codes = blobs(600, 2, gap=1.5)
    result = kernelpac.train(X, labels=codes, min_recall={1: 0.9}, **QUICK)
    counted, evaluation = result.model.counted_rows_, result.to_dict()["evaluation"]
    error = np.mean(result.model.predict(X[counted]) != codes[counted])
    assert (
        evaluation["error"] == error != np.mean(result.model.estimator_.predict(X[counted]) != codes[counted])
    )
    assert evaluation["class_bounds"] is None
    page = result.to_html()
    assert "in class “1”, with false alarms" in headline(page)
    assert "<td>“1” found</td><td>at least 9" in page
