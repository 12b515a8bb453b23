"""A batch with another mix of the classes: its counts, its alarms and its limit."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from coverage_check import assert_covers_with_power
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from kernelpac import CertifiedClassifier, MarginSVC, MixCertificate, load, save
from kernelpac.certificates.classification import UNANSWERED
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.split import Split
from kernelpac.core.binomial import binomial_upper
from kernelpac.estimators.classification.class_mix import CountedMix
from kernelpac.estimators.classification.review import Review
from kernelpac.estimators.memory import has_drifted

pytestmark = pytest.mark.filterwarnings("ignore::kernelpac.KernelpacWarning")

USUAL = (0.8, 0.2)
RARE_ONLY = (0, 1)


def sample(n, mix, seed):
    """Two normal classes on a line, 2 apart."""
    rng = np.random.default_rng(seed)
    y = rng.choice(2, n, p=mix)
    return (rng.normal(size=n) + 2 * y)[:, None], y


GIVEN = LogisticRegression().fit(*sample(500, USUAL, 1000))
RARE_ERROR = norm.cdf(-GIVEN.intercept_[0] / GIVEN.coef_[0, 0] - 2)


def around_given(n, seed, **settings):
    model = CertifiedClassifier(GIVEN, prefit=True, assume_independent=True, random_state=seed, **settings)
    return model.fit(*sample(n, USUAL, seed))


@cache
def svm():
    return MarginSVC(C=1, gamma=0.3, n_basis=20, random_state=0).fit(*sample(1500, USUAL, 0))


def test_the_limit_covers_the_error_at_the_worst_mix():
    batch, _ = sample(60, RARE_ONLY, 2000)

    def missed(seed):
        return around_given(250, seed, confidence=0.95).class_mix(batch).certificate.bound < RARE_ERROR

    assert_covers_with_power(missed, 40, 0.05)


def test_the_limit_is_the_weakest_class_s_with_the_whole_of_delta():
    X, y = sample(1500, USUAL, 0)
    rows = svm().counted_rows_[y[svm().counted_rows_] == 1]
    n_wrong = np.sum(svm().predict(X[rows]) != 1)
    certificate = svm().class_mix(sample(200, RARE_ONLY, 1)[0]).certificate
    assert isinstance(certificate, MixCertificate)
    assert certificate.weakest_class == 1
    assert binomial_upper(n_wrong, len(rows), 0.05) <= certificate.bound
    assert certificate.bound <= binomial_upper(n_wrong, len(rows), 0.048)


def test_the_limit_pays_for_a_recall_s_threshold_and_leaves_it_its_delta():
    X, y = sample(3000, USUAL, 0)
    model = around_given(3000, 0, min_recall={1: 0.9})
    counted = model.counted_rows_
    rows = counted[y[counted] == 0]
    # Of 25 parts of δ, the recall has 20.
    level = 0.05 * 5 / 25 / (len(counted) + 1)
    least = binomial_upper(np.sum(model.predict(X[rows]) != 0), len(rows) - 1, level)
    assert least <= model.class_mix(sample(200, RARE_ONLY, 1)[0]).certificate.bound < 1.02 * least


@pytest.mark.parametrize(("label", "is_limited"), [("a third class", False), (UNANSWERED, True)])
def test_a_class_that_only_the_reviewer_named_leaves_no_limit(label, is_limited):
    X, y = sample(600, (0.5, 0.5), 0)
    labels = np.where(np.arange(600) < 595, y.astype(str), label)
    review = Review.of(DrawPlan(n_rows=600), labels, np.arange(600) >= 300)
    model = MarginSVC(C=1, gamma=0.3, n_basis=20, random_state=0).fit(X, labels, review)
    certificate = model.class_mix(sample(200, RARE_ONLY, 1)[0]).certificate
    assert isinstance(certificate, MixCertificate)
    assert (certificate.bound < 1) == is_limited
    assert ("class '" in str(certificate)) == is_limited


def test_another_mix_is_counted_and_its_error_estimated():
    X, y = sample(1000, (0.2, 0.8), 1)
    mix = svm().class_mix(X)
    error = np.mean(svm().predict(X) != y)
    assert mix.changed
    assert not mix.drifted
    assert svm().certificate_.bound < error < mix.certificate.bound
    assert abs(mix.expected_error - error) < 0.6 * (error - svm().certificate_.observed)
    assert mix.estimated.sum() == 1000
    assert abs(mix.estimated[1] - y.sum()) < 0.45 * abs(mix.predicted[1] - y.sum())


def test_the_old_mix_and_a_single_row_keep_the_certificate():
    for n in (1, 500):
        mix = svm().class_mix(svm().answers(sample(n, USUAL, 1)[0]))
        assert mix.changed is False
        assert mix.certificate is svm().certificate_


def test_a_recall_survives_and_the_other_promises_lapse():
    model = around_given(3000, 0, min_recall={1: 0.8}, max_error=0.2, coverage=0.9)
    certificate = model.class_mix(sample(200, RARE_ONLY, 1)[0]).certificate
    assert certificate.recall == model.certificate_.recall
    assert certificate.lapsed == ("the accepted answers", "the false alarms", "the sets")
    assert "80% of class 1 is found" in str(certificate)
    assert certificate.to_dict()["claims"]["the recall of class 1, at least"] >= 0.8


@pytest.mark.parametrize(("n_classes", "n_copies"), [(2, 1), (40, 1), (3, 10)])
def test_unchanged_batches_seldom_raise_either_alarm(n_classes, n_copies):
    def rows(n_draws, rng):
        codes = rng.integers(n_classes, size=n_draws)
        return np.repeat(codes, n_copies), np.repeat(rng.random(n_draws) < 0.05, n_copies)

    def alarm(seed):
        rng = np.random.default_rng(seed)
        codes, unfamiliar = rows(100, rng)
        draws = np.repeat(np.arange(100), n_copies) if n_copies > 1 else None
        split = Split.counting_all(len(codes), draws)
        probabilities = np.full((len(codes), n_classes), 1 / n_classes)
        record = CountedMix.of(probabilities, codes, unfamiliar, codes, split, np.ones(n_classes))
        codes, unfamiliar = rows(300, rng)
        counts = np.bincount(codes, minlength=n_classes)
        return record.differs_from(counts) or not record.explains(unfamiliar, record.shares)

    assert np.mean([alarm(seed) for seed in range(150)]) <= 0.05


def test_one_diffuse_class_is_no_other_source():
    rng = np.random.default_rng(0)

    def rows(y):
        return rng.normal(size=(len(y), 8)) * (1 + 0.8 * y[:, None]) + 1.5 * y[:, None]

    y = (rng.random(2000) < 0.04).astype(int)
    model = MarginSVC(C=1, gamma=0.05, n_basis=30, random_state=0).fit(rows(y), y)
    diffuse = model.answers(rows(np.ones(500, int)))
    assert has_drifted(model, diffuse.unfamiliar)
    assert model.class_mix(diffuse).changed


def test_strangers_are_no_other_mix():
    X, _ = sample(500, USUAL, 1)
    X[:75] -= 20
    mix = svm().class_mix(X)
    assert mix.drifted
    assert not mix.changed
    assert mix.certificate.may_not_hold


def test_a_file_keeps_the_record(tmp_path):
    X, _ = sample(200, RARE_ONLY, 1)
    save(svm(), tmp_path / "model.kpac")
    loaded = load(tmp_path / "model.kpac").class_mix(X)
    assert loaded.certificate == svm().class_mix(X).certificate
    assert loaded.estimated.tolist() == svm().class_mix(X).estimated.tolist()


def test_a_model_without_a_record_says_why():
    older = load(Path(__file__).parents[1] / "golden" / "format-3" / "holdout.kpac")
    mix = older.class_mix(np.zeros((30, older.n_features_in_)))
    assert (mix.estimated, mix.changed) == (None, None)
    assert "Train it again" in mix.lacking
    X, y = sample(60, USUAL, 0)
    assert "held no rows out" in MarginSVC(C=1, gamma=1, certificate=None).fit(X, y).class_mix(X).lacking


def test_the_runner_up_is_never_the_answer():
    answers = around_given(500, 0, min_recall={1: 0.9}).answers(sample(200, USUAL, 1)[0])
    assert (answers.code != answers.probabilities.argmax(axis=1)).any()
    assert (answers.runner_up == 1 - answers.code).all()
