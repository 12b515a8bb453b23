"""Any model's answers get a certificate, with no refit."""

import numpy as np
import pandas as pd
import pytest
from coverage_check import assert_covers
from scipy.stats import beta

import kernelpac
from kernelpac import InputError, ReadingWarning, certify_predictions
from kernelpac.certificates.decisions.given_scores import certified_threshold
from kernelpac.certificates.split import Budget, Split

COLUMNS = {"target": "label", "prediction": "guess"}


@pytest.fixture
def answers():
    rng = np.random.default_rng(0)
    label, sure = rng.integers(0, 3, 2000), rng.uniform(0, 100, 2000)
    wrong = rng.random(2000) < 0.5 * (1 - sure / 100) ** 4
    return pd.DataFrame({"label": label, "guess": (label + wrong) % 3, "sure": sure})


def test_the_command_gives_a_threshold_and_no_model(run, answers, tmp_path):
    answers.to_csv("answers.csv", index=False)
    flags = ["--target", "label", "--prediction", "guess", "--score", "sure", "--max-error", 0.03]
    found = run("audit", "answers.csv", *flags, "-o", "out", "--json").result
    accepted = answers[answers.sure >= found["threshold"]]
    assert (accepted.label != accepted.guess).mean() < 0.03
    assert 0.5 < found["certificate"]["accepted_share"] < len(accepted) / 2000
    assert set(found["evaluation"]["class_bounds"]) == {"0", "1", "2"}
    assert repr(found["threshold"]) in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert not (tmp_path / "out" / "model.kpac").exists()
    mistakes = pd.read_csv(tmp_path / "out" / "mistakes.csv")
    assert (
        mistakes["item"].tolist() == answers.query("label != guess").sort_values("sure").index[::-1].tolist()
    )
    in_python = kernelpac.audit(answers, **COLUMNS, score="sure", max_error=0.03).to_dict()
    assert {**in_python, "data": "answers.csv"} == found


def test_the_bound_is_the_exact_binomial_limit(answers):
    errors = (answers.label != answers.guess).sum()
    exact = pytest.approx(beta.ppf(0.99, errors + 1, 2000 - errors))
    assert certify_predictions(answers.label, answers.guess, confidence=0.99).bound == exact
    assert kernelpac.audit(answers, **COLUMNS, confidence=0.99).certificate.bound == exact


@pytest.mark.parametrize(
    ("y", "predicted"),
    [
        ([0, 1], [0.0, 1.0]),
        ([0, 1], ["0", "1.0"]),
        (["TRUE", "FALSE"], ["true", "False"]),
        ([True, False], [1, 0]),
    ],
)
def test_spellings_of_a_class_are_one(y, predicted):
    y, predicted = y * 10, predicted * 9 + predicted[::-1]
    assert certify_predictions(y, predicted).observed == pytest.approx(0.1)
    table = pd.DataFrame({"label": y, "guess": predicted})
    assert kernelpac.audit(table, **COLUMNS).certificate.observed == pytest.approx(0.1)


def test_a_missing_prediction_is_an_error_and_a_missing_label_is_named(run, tmp_path):
    with pytest.warns(ReadingWarning, match="count as errors: 2 of 4"):
        assert certify_predictions(list("abab"), ["a", "b", None, np.nan]).observed == 0.5
    (tmp_path / "gaps.csv").write_text("label,guess\n" + "a,a\nb,b\n" * 4 + "a,\nb,NA\n,a\n")
    found = run("audit", "gaps.csv", "--target", "label", "--prediction", "guess", "--json").result
    assert (found["certificate"]["n"], found["certificate"]["observed"]) == (10, pytest.approx(0.2))
    assert "empty in 1 of 11 rows" in found["certificate"]["sentence"]


def test_repeated_ids_are_one_draw(answers):
    thrice = pd.concat([answers[:200].assign(image_id=range(200))] * 3)
    assert kernelpac.audit(thrice, **COLUMNS, id="image_id").certificate.n == 200
    assert kernelpac.audit(thrice, **COLUMNS, groups="image_id").certificate.n == 200
    assert certify_predictions(thrice.label, thrice.guess, thrice.image_id).n == 200
    unnamed = kernelpac.audit(thrice, **COLUMNS).certificate
    assert (unnamed.n, unnamed.subject) == (200, "image_id")
    assert not kernelpac.audit(thrice, **COLUMNS, ignore="image_id").certificate.may_not_hold


def test_a_copy_of_the_labels_is_noticed(answers):
    found = kernelpac.audit(answers.assign(guess=answers.label), **COLUMNS)
    assert "may be a copy of the labels" in found.summary()
    assert found.certificate.vacuous
    told = kernelpac.audit(answers.assign(guess=answers.label), **COLUMNS, assume_independent=True)
    assert told.certificate.bound < 0.01


def test_a_useless_score_accepts_nothing_and_says_so(answers):
    found = kernelpac.audit(answers.assign(sure=1.0), **COLUMNS, score="sure", max_error=0.02)
    assert found.to_dict()["threshold"] is None
    assert "No answer is accepted" in found.summary()


def test_the_probability_of_one_class_is_noticed(answers):
    table = answers.assign(label=answers.label > 0, guess=answers.sure > 50)
    assert [notice.option for notice in kernelpac.audit(table, **COLUMNS, score="sure").notices] == ["score"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prediction": "label"}, "another role"),
        ({"prediction": "sure"}, "not its probability"),
        ({"prediction": "word"}, "one of the classes"),
        ({"score": "word"}, "does not hold numbers"),
        ({"max_error": 0.1}, "how sure"),
        ({"score": "sure", "max_error": 2}, "between 0 and 1"),
    ],
)
def test_bad_columns_are_refused(answers, options, cause):
    with pytest.raises(InputError, match=cause):
        kernelpac.audit(answers.assign(word="cat"), **{**COLUMNS, **options})


@pytest.mark.parametrize("copies", [1, 3])
def test_all_claims_of_a_threshold_hold_together(copies):
    """Tied scores, a tenth of them missing; with three copies of each row, as groups."""
    levels, runs, misses, shares = np.arange(10.0), 150, 0, []
    risk = 0.4 * (1 - levels / 10) ** 2
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        level = rng.integers(0, 10, 1000)
        scores = np.where(rng.random(1000) < 0.1, np.nan, level)
        wrong, scores, groups = (
            np.repeat(x, copies) for x in (rng.random(1000) < risk[level], scores, np.arange(1000))
        )
        threshold, found = certified_threshold(
            wrong,
            scores,
            Split.counting_all(len(wrong), groups if copies > 1 else None),
            0.1,
            Budget(0.8),
            rng,
        )
        taken = levels >= (np.inf if threshold is None else threshold)
        shares.append(found.accepted_share)
        too_wrong = taken.any() and risk[taken].mean() > 0.1
        misses += too_wrong or found.accepted_share > 0.9 * taken.mean() or found.bound < risk.mean()
    assert_covers(misses, runs, 0.2)
    # With the truth known, 63% could be accepted.
    assert np.mean(shares) > 0.5
