"""What train, certify and audit say of weak classes and wrong labels, and where their advice leads."""

import ast
import re
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import kernelpac
from kernelpac import DecisionCertificate, RiskCertificate
from kernelpac.certificates.decisions.given_scores import certified_threshold
from kernelpac.certificates.split import Budget, Split
from kernelpac.core.classification.label_review import DisputedLabels
from kernelpac.jobs.checking.targets_in_reach import error_target
from kernelpac.reports import classifier
from kernelpac.reports.classifier import classifier_report
from kernelpac.reports.classifier_findings import ClassifierFindings, Evaluation, LabelReview, RecallTarget
from kernelpac.reports.classifier_summary import classifier_finding, classifier_lines
from kernelpac.reports.items import Items
from kernelpac.reports.page import Run

RUN = Run("photos", 100, "images")
RISK = RiskCertificate(method="holdout", bound=0.15, observed=0.08, confidence=0.95, n=100, assumptions=())
PHOTOS = Items(range(600), np.random.default_rng(0).integers(0, 256, (600, 8, 8), dtype=np.uint8))


def findings_with(found_of, **more):
    """For each class, how many of its photos are found, and how many it has."""
    truth = np.repeat(np.arange(len(found_of)), [n for _, n in found_of.values()])
    missed = np.concatenate([np.arange(n) >= found for found, n in found_of.values()])
    evaluation = Evaluation(
        part="held-out",
        items=PHOTOS,
        positions=np.arange(len(truth)),
        classes=list(found_of),
        truth=truth,
        predicted=np.where(missed, truth == 0, truth),
        probability=None,
        class_bounds=None,
        confidence=0.95,
    )
    return ClassifierFindings(certificate=RISK, evaluation=replace(evaluation, **more))


def advised(result, option):
    """The value that the page gives the option, or None."""
    match = re.search(f"<code>{option}=(.*?)</code>", unescape(result.to_html()))
    return match and ast.literal_eval(match[1])


@pytest.mark.parametrize(
    ("hats", "more", "words"),
    [
        (2, {}, "Little is known of class “hat”: the model was tried on only 2 images of it."),
        (2, {"accepted": np.ones(102, bool)}, "tried on only 2 images of it."),
        (16, {"groups": np.r_[:100, [100] * 8, [101] * 8]}, "tried on only 2 groups of it."),
        (0, {}, "Nothing is known of class “hat”: no such images were tried."),
    ],
)
def test_the_headline_says_how_little_is_known_of_a_rare_class(hats, more, words):
    found = findings_with({"bag": (50, 50), "coat": (50, 50), "hat": (hats, hats)}, **more)
    assert classifier_finding(found).endswith(words)


def test_a_headline_on_common_classes_has_no_caveat():
    assert classifier_finding(findings_with({"bag": (50, 50), "coat": (12, 12)})).endswith("100% right.")


@pytest.mark.parametrize(
    ("found_of", "weakest"),
    [
        ({"bag": (99, 100), "hat": (0, 1), "cap": (0, 2), "coat": (20, 50)}, {"coat"}),
        # The share missed is larger in one class, and the limit in the other.
        ({"bag": (99, 100), "coat": (280, 400), "hat": (12, 16)}, {"hat"}),
        ({"bag": (99, 100), "coat": (60, 61)}, set()),
    ],
)
def test_one_weakest_class_is_named_and_one_photo_does_not_decide(found_of, weakest):
    found = findings_with(found_of)
    for text in (
        classifier_report(found, RUN),
        " ".join([classifier_finding(found), *classifier_lines(found)]),
    ):
        assert (
            set(re.findall(r"(?:weakest class is|finds only \d+ of the \d+ in class) “(\w+)”", text))
            == weakest
        )


def test_a_small_class_that_is_never_found_is_named_once_in_the_headline():
    found = findings_with({"bag": (50, 50), "hat": (0, 4)})
    assert classifier_finding(found).endswith("but it finds none of the 4 in class “hat”.")
    assert classifier_lines(found)[-1].startswith("Next: To find more of class “hat”")


@pytest.mark.parametrize(("n_found", "is_explained"), [(45, False), (26, True)])
def test_a_test_part_that_does_worse_than_the_guarantee_is_explained(n_found, is_explained):
    found = findings_with({"bag": (50, 50), "hat": (n_found, 50)}, part="test")
    for text in (classifier_report(found, RUN), classifier_lines(found)[0]):
        assert ("The test part does worse" in text) == is_explained


@pytest.mark.parametrize(("target", "is_explained"), [(0.1, False), (0.2, True)])
def test_a_target_above_the_overall_limit_is_explained(target, is_explained):
    facts = {"method": "holdout", "bound": 0.15, "confidence": 0.95, "n": 100, "assumptions": ()}
    certificate = DecisionCertificate(**facts, accepted_bound=target, accepted_share=0.8)
    found = replace(findings_with({"bag": (50, 50), "hat": (45, 50)}), certificate=certificate)
    assert ("is the target that you set" in classifier_lines(found)[0]) == is_explained


def test_all_doubtful_labels_are_pictured_up_to_a_cap(monkeypatch):
    n = 130
    disputed = DisputedLabels(
        positions=np.arange(n),
        labelled=np.zeros(n, int),
        suggested=np.ones(n, int),
        probability=np.ones(n),
        label_probability=np.zeros(n),
        likely_wrong=np.ones(n, bool),
        n_judged=500,
    )
    review = LabelReview(PHOTOS, np.array(["bag", "coat"]), disputed)
    found = replace(findings_with({"bag": (50, 50), "coat": (50, 50)}), review=review)
    monkeypatch.setattr(classifier, "_MOST_LARGE_PICTURES", 60)
    page = classifier_report(found, RUN)
    assert re.findall(r'title="index (\d+)', page) == [str(row) for row in range(n)]
    assert page.split("<summary>82 more")[0].count('class="tile"') == 48

    monkeypatch.setattr(classifier, "_MOST_SUSPECTS", 100)
    page = classifier_report(found, RUN)
    assert page.count('class="tile"') == 100
    assert "The other 30 are in mistakes.csv" in page


def test_the_terminal_gives_result_guarantee_catonis_bound_and_next_step():
    X, y = load_iris(return_X_y=True)
    result = kernelpac.train(X, labels=y)
    lines = [line for line in result.summary().split("\n\n")[-1].splitlines() if "weakest" not in line]
    assert len(lines) == 4
    assert "% right" in lines[0]
    assert lines[1] == str(result.certificate)
    assert lines[2].startswith("Catoni's margin bound, for a second model")
    assert lines[3].startswith("Next: ")
    # So few rows can meet no useful target.
    assert advised(result, "max_error") is advised(result, "min_recall") is None


def test_an_advised_class_name_is_quoted_for_the_shell_and_stays_text():
    name = "<b> {x}"
    found = replace(
        findings_with({"a": (50, 50), name: (20, 50)}), recall_target=RecallTarget(name, 0.8, 0.1)
    )
    assert "--min-recall '<b> {x}=0.8'" in classifier_lines(found)[-1]
    assert name not in classifier_report(found, RUN)


@pytest.mark.slow
def test_following_the_advice_on_training_meets_the_targets():
    rng = np.random.default_rng(0)
    y = (rng.random(2000) < 0.15).astype(int)
    X = rng.normal(size=(2000, 2)) + 2.1 * np.outer(y, [1, 0])
    options = {"labels": y, "no_margin_bound": True}
    first = kernelpac.train(X, **options)
    assert (
        kernelpac.train(X, max_error=advised(first, "max_error"), **options).certificate.accepted_share > 0.4
    )

    min_recall = advised(first, "min_recall")
    certificate = kernelpac.train(X, min_recall=min_recall, **options).certificate
    assert certificate.recall == {1: min_recall["1"]}
    assert certificate.false_alarms[1] < 0.35


def test_an_audit_whose_target_is_out_of_reach_names_one_that_is_met():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.integers(2, size=1500), "sure": rng.random(1500)})
    table["guess"] = table["y"] ^ (rng.random(1500) < 0.02 + 0.5 * (1 - table["sure"]) ** 2)
    options = {"target": "y", "prediction": "guess", "score": "sure"}
    failed = kernelpac.audit(table, max_error=0.005, **options)
    assert failed.certificate.accepted_share == 0
    followed = kernelpac.audit(table, max_error=advised(failed, "max_error"), **options)
    assert followed.certificate.accepted_share > 0.4
    assert advised(followed, "max_error") is None


def follow_advice(n, slope, rng):
    """Whether the advised target is met, and whether falsely, if P(wrong | score) = slope·(1 − score)²."""
    scores = rng.random(n)
    wrong = rng.random(n) < slope * (1 - scores) ** 2
    truth = np.arange(n) % 2
    evaluation = findings_with({"a": (1, 1), "b": (1, 1)}).evaluation
    evaluation = replace(evaluation, truth=truth, predicted=truth ^ wrong, probability=scores)
    target = error_target(evaluation, n, prefit=True)
    if target is None:
        return None
    split = Split.counting_all(n, None)
    threshold, _ = certified_threshold(wrong, scores, split, target.max_error, Budget(0.95), rng)
    if threshold is None:
        return False, False
    return True, slope * (1 - threshold) ** 2 / 3 > target.max_error


@pytest.mark.slow
def test_a_target_advised_on_the_counted_rows_is_met_and_rarely_false():
    rng = np.random.default_rng(0)
    runs = [follow_advice(600, 0.45, rng) for _ in range(300)]
    is_met, is_false = np.array([run for run in runs if run is not None]).T
    assert len(is_met) > 200
    assert is_met.mean() > 0.95
    assert is_false.mean() <= 0.05
