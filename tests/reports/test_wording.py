"""The words, digits and names by which a page speaks to its reader."""

import re

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac import DecisionCertificate, RiskCertificate
from kernelpac.certificates.classification import UNANSWERED
from kernelpac.reports.classifier import classifier_report
from kernelpac.reports.classifier_findings import ClassifierFindings, Evaluation
from kernelpac.reports.classifier_summary import classifier_finding
from kernelpac.reports.items import Items
from kernelpac.reports.page import Run, amount
from kernelpac.reports.regression import Band, RegressionFindings, regression_report

RUN = Run("data.csv", 100, "a table")
COMMON = {"method": "holdout", "bound": 0.3, "observed": 0.2, "confidence": 0.95, "n": 100, "assumptions": ()}
RISK = RiskCertificate(**COMMON)


def findings_with(found_of, certificate=RISK, **more):
    """For each class, how many of its rows are found, and how many it has."""
    truth = np.repeat(np.arange(len(found_of)), [n for _, n in found_of.values()])
    missed = np.concatenate([np.arange(n) >= found for found, n in found_of.values()])
    evaluation = Evaluation(
        part="fresh",
        items=Items(range(len(truth))),
        positions=np.arange(len(truth)),
        classes=list(found_of),
        truth=truth,
        predicted=np.where(missed, truth == 0, truth),
        probability=None,
        class_bounds=None,
        confidence=0.95,
        **more,
    )
    return ClassifierFindings(certificate=certificate, evaluation=evaluation)


@pytest.mark.parametrize(
    ("found_of", "weakest"),
    [
        ({"big": (8, 9), "small": (1, 4)}, "small"),
        ({"a": (20, 20), "b": (15, 20), UNANSWERED: (0, 6)}, "b"),
        ({"a": (9, 9), "few": (0, 1), "many": (0, 7)}, "many"),
    ],
)
def test_the_weakest_class_is_the_weakest(found_of, weakest):
    assert f"The weakest class is “{weakest}”" in classifier_report(findings_with(found_of), RUN)


def test_a_tiny_class_does_not_push_a_large_missed_one_out_of_the_headline():
    found = findings_with({"a": (90, 90), "one": (0, 1), "ill": (2, 30)})
    assert "only 2 of the 30 in class “ill”" in classifier_finding(found)


@pytest.mark.parametrize(
    ("n_accepted", "words"),
    [(125, "about 6 rows in 10"), (194, "about 97 rows in 100"), (2, "about 1 row in 100")],
)
def test_a_model_that_abstains_opens_with_the_work_that_it_saves(n_accepted, words):
    promise = DecisionCertificate(**COMMON, accepted_bound=0.1, accepted_share=0.005)
    found = findings_with({"a": (90, 100), "b": (70, 100)}, promise, accepted=np.arange(200) < n_accepted)
    assert classifier_finding(found) == f"The model can label {words} by itself. The rest go to a person."
    page = classifier_report(found, RUN)
    assert page.index("<dfn>accepts</dfn>") < page.index("Answers accepted") < page.index("gets 80% right")
    assert "<dfn>set</dfn>" not in page


def test_dozens_of_claims_are_all_listed_and_most_are_folded():
    promise = DecisionCertificate(**COMMON, set_coverage={f"kind {at}": 0.9 for at in range(40)})
    page = classifier_report(findings_with({"a": (9, 10), "b": (9, 10)}, promise), RUN)
    in_sight, folded = (table.count("<tr>") for table in re.findall('(?s)"limits">.*?</table>', page))
    assert (in_sight, in_sight + folded) == (8, len(promise.claims))
    assert "<dfn>set</dfn>" in page


@pytest.mark.parametrize("odd", [[], [None], [None, "emu"]])
def test_an_answer_that_is_no_class_is_not_counted_as_one(odd):
    labels = np.random.default_rng(0).choice(["ant", "bee", "cow"], 90).tolist()
    table = pd.DataFrame({"y": labels, "guess": [*odd, *labels[len(odd) : -9], *["ant"] * 9]})
    page = kernelpac.audit(table, target="y", prediction="guess").to_html()
    assert "<summary>3 classes" in page
    assert len(re.findall('<t[hd] class="name">(?!Class)', page)) == 2 * 3
    assert ("(no prediction)" in page) == bool(odd)


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (1013.2749, 0.6, "1,013.27"),
        (-1013.2749, 25, "-1,013"),
        (1234567, 200_000, "1,230,000"),
        (0.50012345, 0.0002, "0.50012"),
        (0, 1, "0"),
        (0.61234, 0, "0.612"),
    ],
)
def test_digits_follow_the_spread(value, spread, text):
    assert amount(value, spread) == text


def test_the_weakest_point_has_the_digits_that_its_errors_call_for():
    bands = [Band(1011.2, 1012.9, 40, 0.5, 0.77, 2), Band(1013.1, 1014.6, 40, 0.7, 0.93, 3)]
    nothing = dict.fromkeys(["certificate", "errors", "additive"])
    found = RegressionFindings(target="y", log_target=False, bands=bands, noise_std=1, gamma=1, **nothing)
    assert "is from 1,013.1 to 1,014.6" in regression_report(found, RUN)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("above", "between", "below"),
    [
        ("", "", ""),
        ("sep=,\n", "", ""),
        ("Answers of May\n\n", "", "\n\n"),
        ("", "\n", ""),
        ("", 'a,a,"two\nlines"\n', ""),
        ("", ",a,no label\n", ""),
    ],
)
def test_a_row_is_called_by_its_line_in_the_file(tmp_path, newline, above, between, below):
    rows = "a,a,fine\nb,b,good\n" * 10
    text = f"{above}y,guess,note\n{rows}{between}{rows}a,b,odd\n{rows}{below}"
    (file := tmp_path / "answers.csv").write_text(text, newline=newline)
    result = kernelpac.audit(file, target="y", prediction="guess")
    page = result.to_html()
    assert f">line {text.splitlines().index('a,b,odd') + 1}<" in page
    assert result.table["item"].tolist() == [40 + bool(between.strip())]
    assert ("<b>line 22</b>" in page) == ("no label" in between)


def test_a_sheet_has_lines_and_a_data_frame_has_none(tmp_path):
    table = pd.DataFrame({"y": ["a", "b"] * 20, "guess": ["a", "b"] * 19 + ["a", "a"]})
    table.to_excel(tmp_path / "answers.xlsx", index=False, startrow=3)
    for data, name in ((table, ">row 39, counting from 0<"), (tmp_path / "answers.xlsx", ">line 44<")):
        assert name in kernelpac.audit(data, target="y", prediction="guess").to_html()
