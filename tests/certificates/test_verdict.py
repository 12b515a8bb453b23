"""Fresh data rarely contradict a true promise, and do contradict a broken one."""

import json

import numpy as np
import pytest
from coverage_check import assert_covers
from sklearn.svm import LinearSVC

import kernelpac
from kernelpac import CertifiedClassifier, GibbsRegressor, MarginSVC
from kernelpac.certificates.claims import Claim
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.verdict import verdict_on
from kernelpac.cli.main import main


def fresh(n, groups=None, seen=None):
    none = np.zeros(n, bool)
    return Overlap(DrawPlan.of(groups, n), none if seen is None else seen, none)


def promise(name, limit, values, at_least=False, among=None, largest=None):
    return Claim(
        name, "", limit, lambda _: values, None if among is None else lambda _: among, at_least, largest
    )


def source(n, seed, gap=2.5):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, n)
    return rng.normal(size=(n, 2)) + np.outer(y - 0.5, [gap, 0]), y


def svm(**settings):
    return MarginSVC(n_basis=30, gamma=0.1, C=0.3, random_state=0, **settings)


def outcomes(model, X, y, **options):
    found = kernelpac.certify(model, X, labels=y, **options).to_dict()
    return found["verdict"], {check["claim"]: check["verdict"] for check in found["checks"]}


@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.parametrize(("slack", "false"), [(0, "contradicted"), (-1e-6, "confirmed")])
def test_false_verdicts_are_rare_at_the_very_edge_of_the_promises(copies, slack, false):
    runs, misses, n = 100, 0, 150
    for seed in range(runs):
        a, b, c, d = np.random.default_rng(seed).random((4, n)).repeat(copies, axis=1)
        promises = [
            promise("error", 0.2 + slack, a < 0.2),
            promise("recall", 0.9, b < 0.9, True, c < 0.5),
            promise("squares", 1.0, 3 * d**2, largest=3.0),
        ]
        groups = np.arange(n).repeat(copies) if copies > 1 else None
        # The other promises would hide a false confirmation of the first.
        verdict = verdict_on(promises[:1] if slack else promises, None, fresh(n * copies, groups), 0.9)
        misses += verdict.outcome == false
    assert_covers(misses, runs, 0.1)


def test_a_source_that_repeats_its_easy_rows_is_not_contradicted():
    seen = np.arange(1000) < 800
    wrong = np.arange(1000) >= 900
    assert (
        verdict_on([promise("error", 0.13, wrong)], None, fresh(1000, seen=seen), 0.95).outcome == "undecided"
    )
    assert (
        verdict_on([promise("error", 0.05, wrong)], None, fresh(1000, seen=seen), 0.95).outcome
        == "contradicted"
    )


def test_the_same_source_is_rarely_contradicted_and_a_shifted_one_is_caught():
    same, shifted = [], []
    for seed in range(20):
        model = svm().fit(*source(300, seed))
        same.append(outcomes(model, *source(2000, 100 + seed))[0])
        shifted.append(outcomes(model, *source(400, 200 + seed, gap=1))[0])
    assert same.count("contradicted") <= 1
    assert same.count("confirmed") >= 12
    assert shifted.count("contradicted") >= 19


def test_without_a_promise_or_a_new_row_it_is_undecided():
    X, y = source(200, 0)
    assert outcomes(svm(certificate=None).fit(X, y), *source(200, 1)) == ("undecided", {})
    assert outcomes(svm().fit(X, y), X, y) == ("undecided", {})


def test_some_training_rows_do_not_hide_a_shift():
    (X, y), (later, labels) = source(300, 0), source(600, 1, gap=0)
    assert outcomes(svm().fit(X, y), np.vstack([X, later]), np.append(y, labels))[0] == "contradicted"


def test_each_claim_of_a_classifier_with_rules_is_checked():
    model = CertifiedClassifier(svm(), max_error=0.1, min_recall={1: 0.95}, coverage=0.9, random_state=0)
    model.fit(*source(3000, 0))
    X, y = source(3000, 1)
    verdict, claims = outcomes(model, X, y)
    assert (verdict != "contradicted", len(claims)) == (True, 6)
    observed = kernelpac.certify(model, X, labels=y).certificate.observed
    assert observed == pytest.approx(np.mean(model.predict(X) != y))
    X[y == 1, 0] -= 1
    claims = outcomes(model, X, y)[1]
    assert claims["the recall of class 1"] == "contradicted" != claims["the rate of false alarms for class 1"]
    assert "the recall of class 1 is between" in kernelpac.certify(model, X, labels=y).summary()


def test_an_inner_model_needs_no_probabilities():
    model = CertifiedClassifier(LinearSVC(), max_error=0.1, random_state=0).fit(*source(1000, 0))
    assert outcomes(model, *source(1000, 1, gap=1))[1]["the error among accepted answers"] == "contradicted"


def test_a_regressor_is_checked():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 2))
    y = X[:, 0] + 0.3 * rng.normal(size=2400)
    model = GibbsRegressor(coverage=0.8, random_state=0).fit(X[:400], y[:400])
    assert list(outcomes(model, X[400:], y[400:])[1].values()) == ["confirmed"] * 2
    claims = ("the clipped mean squared error", "the coverage of the intervals")
    assert outcomes(model, X[400:], y[400:] + 1)[1] == dict.fromkeys(claims, "contradicted")
    found = kernelpac.certify(model, X[400:], labels=y[400:] + 1)
    lower = float(found.summary().split("the typical error is between ")[1].split()[0])
    assert lower == pytest.approx(found.to_dict()["checks"][0]["lower"] ** 0.5, rel=0.02)


def test_check_exits_with_one_and_still_writes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kernelpac.save(svm().fit(*source(300, 0)), "model.kpac")
    for gap, flags, code in ((0, ["--check"], 1), (0, [], 0), (2.5, ["--check"], 0)):
        for name, values in zip(("X", "y"), source(500, 1, gap), strict=True):
            np.save(name, values)
        assert (
            main(["certify", "model.kpac", "X.npy", "--labels", "y.npy", "-o", "out", "--force", *flags])
            == code
        )
        verdict = json.loads((tmp_path / "out" / "result.json").read_text())["verdict"]
        assert (verdict == "contradicted") == (gap == 0)
        assert f"Verdict: {verdict}" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
        assert not (tmp_path / "out" / "model.kpac").exists()
