"""What `predict` says of a whole batch: its classes' sizes, its second choices, and drift."""

import json
import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

import kernelpac
from kernelpac.certificates.base import percent_up
from kernelpac.cli.main import main

# "a" and "b" overlap, and "c" stands apart.
CENTRES = {"a": (0, 0), "b": (2, 0), "c": (0, 7)}


def rows(seed, **sizes):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(list(sizes), list(sizes.values())))
    points = np.array([CENTRES[label] for label in labels]) + rng.normal(size=(len(labels), 2))
    return pd.DataFrame(points, columns=["x", "z"]), labels


def words_of(page):
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", page, flags=re.DOTALL)).split())


@pytest.fixture(scope="module")
def model():
    table, labels = rows(0, a=400, b=130, c=370)
    inner = kernelpac.MarginSVC(C=1.0, gamma=0.1, random_state=0)
    return kernelpac.CertifiedClassifier(inner, max_error=0.08, coverage=0.95, random_state=0).fit(
        table, labels
    )


def test_an_ordinary_batch_keeps_the_guarantee(model):
    result = kernelpac.predict(model, rows(1, a=130, b=45, c=125)[0])
    facts = result.to_dict()
    assert (facts["drift"], facts["drift_kind"], facts["expected_error"]) == (False, None, None)
    assert result.certificate == model.certificate_
    assert "can label the rest by itself" in result.summary()


def test_another_mix_is_drift_with_the_error_to_expect_and_not_the_old_limit(model, tmp_path, capsys):
    table, labels = rows(2, a=60, b=340)
    table.to_csv(tmp_path / "new.csv", index=False)
    kernelpac.save(model, tmp_path / "m.kpac")
    out = tmp_path / "out"
    assert main(["predict", str(tmp_path / "m.kpac"), str(tmp_path / "new.csv"), "-o", str(out)]) == 0
    written = (out / "result.json").read_text(encoding="utf-8")
    facts = json.loads(written)
    error = np.mean(pd.read_csv(out / "predictions.csv")["prediction"] != labels)
    assert (facts["drift"], facts["drift_kind"]) == (True, "mix")
    assert model.certificate_.bound < error <= facts["certificate"]["bound"] < 1
    assert facts["expected_error"] == pytest.approx(error, abs=0.12)

    said = [capsys.readouterr().out, words_of((out / "report.html").read_text(encoding="utf-8"))]
    for text in said:
        assert f"about {100 * facts['expected_error']:.1f}".removesuffix(".0") in text
        assert "That is an estimate" in text
        assert f"at most {percent_up(facts['certificate']['bound'])}" in text
    for text in [*said, written]:
        for old in (model.certificate_.bound, model.certificate_.accepted_bound):
            assert f"at most {percent_up(old)}" not in text
        assert "label the rest by itself" not in text
        assert "another source" not in text

    counts = pd.read_csv(out / "counts.csv")
    assert list(counts) == ["class", "predicted", "estimate"]
    assert counts["class"].tolist() == ["a", "b", "c"]
    missed = counts[["predicted", "estimate"]].sub([60, 340, 0], axis=0).abs().sum()
    assert missed["estimate"] < missed["predicted"] / 2


def test_a_tenth_of_strangers_holds_back_the_accepted_rows(model):
    table = rows(3, a=130, b=45, c=125)[0]
    table.loc[:29, "x"] += 40
    result = kernelpac.predict(model, table)
    facts = result.to_dict()
    assert (facts["drift_kind"], facts["expected_error"]) == ("strangers", None)
    assert result.certificate.vacuous
    for text in (result.summary(), words_of(result.to_html())):
        assert f"do not act on the {facts['n_accepted']} accepted answers" in text


def test_rows_that_are_not_accepted_are_counted_apart(model):
    result = kernelpac.predict(model, rows(1, a=130, b=45, c=125)[0])
    table = result.table
    refused = table.loc[~table["accepted"], "prediction"].value_counts()
    assert refused.sum() > 0
    assert result.to_dict()["counts_for_a_person"] == refused.to_dict()
    page = words_of(result.to_html())
    assert "class accepted for a person given this class estimated to belong" in page
    for name, given, estimate in result.tables["counts.csv"].to_numpy():
        n_refused = refused.get(name, 0)
        assert f" {name} {given - n_refused} {n_refused} {given} {estimate} " in page


def test_a_set_of_two_classes_has_one_order(model):
    result = kernelpac.predict(model, rows(4, a=200, b=200)[0])
    pairs = result.table[result.table["set"].isin(["a|b", "b|a"])]
    assert set(pairs["prediction"]) == {"a", "b"}
    assert set(pairs["set"]) == {"a|b"}
    assert set(re.findall(r">([ab], [ab])<", result.to_html())) == {"a, b"}


def test_the_runner_up_is_never_the_prediction_even_if_a_recall_overrules_the_likeliest():
    table, labels = rows(5, a=400, b=250, c=100)
    model = kernelpac.CertifiedClassifier(LogisticRegression(), min_recall={"b": 0.85}, random_state=0)
    answers = kernelpac.predict(model.fit(table, labels), table).table
    first, second = model.classes_[np.argsort(-model.predict_proba(table))[:, :2]].T
    overruled = answers["prediction"] != first
    assert overruled.any()
    assert answers["runner_up"].tolist() == np.where(overruled, first, second).tolist()


class WithoutScores(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = LogisticRegression().fit(X, y)
        self.classes_ = self.inner_.classes_
        return self

    def predict(self, X):
        return self.inner_.predict(X)


@pytest.mark.parametrize("sizes", [{"a": 60, "c": 60}, {"a": 60, "b": 60, "c": 60}])
def test_a_model_without_scores_has_a_runner_up_only_among_two_classes(sizes):
    table, labels = rows(6, **sizes)
    model = kernelpac.CertifiedClassifier(WithoutScores(), random_state=0).fit(table, labels)
    result = kernelpac.predict(model, table)
    if len(sizes) == 2:
        assert result.table["runner_up"].equals(result.table["prediction"].map({"a": "c", "c": "a"}))
    else:
        assert result.table["runner_up"].isna().all()
    assert ("or else" in result.to_html()) == (len(sizes) == 2)


def test_an_older_model_still_counts_and_says_to_train_again():
    file = Path(__file__).parents[1] / "golden" / "format-3" / "holdout.kpac"
    old = kernelpac.load(file)
    result = kernelpac.predict(file, np.random.default_rng(0).normal(size=(30, old.n_features_in_)))
    counts = result.tables["counts.csv"]
    assert counts["predicted"].sum() == 30
    assert counts["estimate"].isna().all()
    assert result.to_dict()["mix_changed"] is None
    assert "Train it again" in result.to_html()


def test_one_row_lists_every_class_and_claims_no_estimate(model):
    result = kernelpac.predict(model, {"x": 0.0, "z": 7.0})
    assert result.tables["counts.csv"]["predicted"].tolist() == [0, 0, 1]
    assert "estimated to belong" not in result.to_html()


def test_a_clusterings_guarantee_is_in_plain_words_and_counts_this_batch():
    clusters = kernelpac.EigenClustering(2, random_state=0).fit(rows(7, a=300, c=300)[0])
    table = rows(8, a=20, c=20)[0]
    result = kernelpac.predict(clusters, table)
    certified = clusters.is_certified(table)
    assert result.table["certified"].tolist() == certified.tolist()
    assert f"{certified.sum()} of the 40 labels are certified" in result.summary()
    assert "kernel" not in result.summary()
