"""Sample weights shape the fit, and the certificate stays about the unweighted error."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kernelpac import CertifiedClassifier, MarginSVC
from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan
from kernelpac.core.classification import svm as core
from kernelpac.core.kernels.normalised import GaussianKernel
from kernelpac.estimators.classification.review import Review
from kernelpac.notices import ReadingWarning, ScarceDataWarning

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=300)
X = RNG.normal(size=(300, 2)) + Y[:, None]
FAVOUR_ONES = np.where(Y == 1, 10.0, 1.0) * RNG.uniform(0.5, 1.5, 300)


def svm(**settings):
    return MarginSVC(**{"C": 1, "gamma": 0.3, "n_basis": 20, "random_state": 0} | settings)


@pytest.fixture(scope="module")
def weighted():
    return svm().fit(X, Y, sample_weight=FAVOUR_ONES)


def test_the_certificate_counts_unweighted_errors_and_says_so(weighted):
    counted = weighted.counted_rows_
    assert weighted.predict(X).mean() > 0.7
    assert weighted.certificate_.observed == pytest.approx(1 - weighted.score(X[counted], Y[counted]))
    assert "every row counts alike" in str(weighted.certificate_)
    assert "boosting" in " ".join(weighted.certificate_.assumptions)


def test_neither_counted_weights_nor_a_common_factor_reach_the_model(weighted):
    weights = FAVOUR_ONES.copy()
    weights[weighted.counted_rows_] = np.arange(len(weighted.counted_rows_))
    other = svm().fit(X, Y, sample_weight=weights / weights.sum())
    assert_allclose(other.predict_proba(X), weighted.predict_proba(X), atol=1e-6)
    assert other.certificate_.bound == weighted.certificate_.bound


def test_no_counted_row_decides_whether_the_inner_model_gets_weights():
    # A forest draws other rows with weights of one than with none.
    model = CertifiedClassifier(RandomForestClassifier(3), random_state=0)
    weights = np.ones(300)
    predicted = model.fit(X, Y, sample_weight=weights).predict(X)
    weights[model.counted_rows_[0]] = 5
    assert_array_equal(model.fit(X, Y, sample_weight=weights).predict(X), predicted)


def test_a_review_refuses_weights():
    review = Review.of(DrawPlan(n_rows=300), Y, np.arange(300) >= 200)
    with pytest.raises(ValueError, match="review"):
        svm().fit(X, Y, review, sample_weight=FAVOUR_ONES)


def test_equal_weights_are_no_weights():
    equal, plain = svm().fit(X, Y, sample_weight=np.full(300, 0.01)), svm().fit(X, Y)
    assert_array_equal(equal.predict_proba(X), plain.predict_proba(X))
    assert equal.certificate_.assumptions == plain.certificate_.assumptions


def test_rows_of_weight_zero_teach_nothing():
    estimator = svm(certificate=None, gamma="scale", preprocessor=StandardScaler())
    is_kept = np.arange(300) < 200
    scores = estimator.fit(X, Y, sample_weight=is_kept).decision_function(X)
    estimator.fit(np.where(is_kept[:, None], X, 100 * X), np.where(is_kept, Y, 1 - Y), sample_weight=is_kept)
    assert_array_equal(estimator.decision_function(X), scores)


def test_a_class_of_weight_zero_is_never_predicted():
    with pytest.warns(ScarceDataWarning, match="weights of zero"):
        assert svm().fit(X, Y, sample_weight=Y).predict(X).all()


def test_each_row_keeps_its_cost_on_working_sets(monkeypatch):
    def scores():
        kernel, rng = GaussianKernel(0.3, np.zeros(2)), np.random.default_rng(0)
        return core.fit_svm(Rows(X), Y, 2, kernel, FAVOUR_ONES, 60, rng, tol=1e-4, max_iter=500).scores(X)

    whole = scores()
    monkeypatch.setattr(core, "_SCREEN_FROM", 0)
    monkeypatch.setattr(core, "_SCOUT_BASIS", 10)
    assert np.abs(scores() - whole).mean() < 0.02


@pytest.mark.parametrize(
    ("weights", "words"),
    [(-FAVOUR_ONES, "Negative"), (0 * Y, "zero"), (Y[:9], "shape"), (np.nan * Y, "NaN")],
)
def test_bad_weights_are_refused(weights, words):
    with pytest.raises(ValueError, match=words):
        svm().fit(X, Y, sample_weight=weights)


def test_the_margin_bound_refuses_weights():
    with pytest.raises(ValueError, match="undo the sample weights"):
        svm(certificate="margin").fit(X, Y, sample_weight=FAVOUR_ONES)


def test_the_third_argument_is_still_groups():
    assert svm().fit(X, Y, np.arange(300) // 2, sample_weight=FAVOUR_ONES).certificate_.grouped
    with pytest.warns(ReadingWarning, match="sample_weight"):
        svm().fit(X, Y, FAVOUR_ONES)


@pytest.mark.filterwarnings("ignore::kernelpac.KernelpacWarning")
def test_boosting_gains():
    rows, labels = load_digits(return_X_y=True)
    weak = svm(gamma="scale", n_basis=5)
    boosted = AdaBoostClassifier(weak, n_estimators=12, random_state=0).fit(rows[:300], labels[:300])
    first, *_, last = boosted.staged_score(rows[300:], labels[300:])
    assert last > first + 0.1


@pytest.mark.parametrize(
    ("outer", "name"),
    [
        (AdaBoostClassifier(svm(), n_estimators=1, random_state=0), "sample_weight"),
        (BaggingClassifier(svm(), n_estimators=2, random_state=0), "sample_weight"),
        (CalibratedClassifierCV(svm(), cv=2), "sample_weight"),
        (GridSearchCV(svm(), {"C": [1.0]}, cv=2), "sample_weight"),
        (make_pipeline(StandardScaler(), svm()), "marginsvc__sample_weight"),
        (CertifiedClassifier(svm(), random_state=0), "sample_weight"),
        (
            CertifiedClassifier(make_pipeline(StandardScaler(), LogisticRegression()), random_state=0),
            "sample_weight",
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_weights_pass_through_other_estimators(outer, name):
    assert outer.fit(X, Y, **{name: FAVOUR_ONES}).predict(X).mean() > 0.7


def test_weights_are_routed_through_one_vs_rest():
    with sklearn.config_context(enable_metadata_routing=True):
        outer = OneVsRestClassifier(svm().set_fit_request(sample_weight=True))
        assert outer.fit(X, Y, sample_weight=FAVOUR_ONES).predict(X).mean() > 0.7


def test_certified_rules_say_what_weights_mean_and_need_a_model_to_train(weighted):
    model = CertifiedClassifier(svm(), coverage=0.8, random_state=0).fit(X, Y, sample_weight=FAVOUR_ONES)
    assert "boosting" in " ".join(model.certificate_.assumptions)
    with pytest.raises(ValueError, match="prefit"):
        CertifiedClassifier(weighted, prefit=True).fit(X, Y, sample_weight=FAVOUR_ONES)
