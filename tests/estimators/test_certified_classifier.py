"""CertifiedClassifier around our own model and around others."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernelpac
from kernelpac import CertifiedClassifier, MarginSVC, OverlapWarning, ScarceDataWarning

NAMES = np.array(["ant", "bee", "cow"])


def sample(n, seed):
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, n, p=[0.5, 0.35, 0.15])
    return 2.2 * np.eye(3, 4)[codes] + rng.normal(size=(n, 4)), NAMES[codes]


X, y = sample(2000, 0)
NEW, TRUTH = sample(10_000, 1)


@pytest.mark.parametrize(
    "inner",
    [
        MarginSVC(n_basis=40, C=1, gamma=0.1),
        LogisticRegression(),
        SVC(),
        DecisionTreeClassifier(min_samples_leaf=40),
    ],
    ids=lambda m: type(m).__name__,
)
def test_any_classifier_keeps_its_promises(inner):
    model = CertifiedClassifier(inner, max_error=0.08, coverage=0.95, random_state=0).fit(X, y)
    promised, accepted, wrong = model.certificate_, model.accepts(NEW), model.predict(NEW) != TRUTH
    assert wrong[accepted].mean() <= promised.accepted_bound == 0.08
    assert accepted.mean() >= promised.accepted_share > 0.4
    assert model.predict_set(NEW)[model.classes_ == TRUTH[:, None]].mean() >= promised.set_coverage == 0.95
    assert promised.recall is None
    assert model.unfamiliar(NEW).mean() <= promised.unfamiliar_share < 0.05
    assert model.unfamiliar(NEW[:50] + 9).all()
    assert not model.accepts(NEW[:50] * 30).any()
    assert [model.accepts(row[None])[0] for row in NEW[:5]] == accepted[:5].tolist()


def test_a_recall_changes_the_answers():
    model = CertifiedClassifier(LogisticRegression(), min_recall={"COW": 0.95}, random_state=0).fit(X, y)
    called, plain = model.predict(NEW) == "cow", model.estimator_.predict(NEW) == "cow"
    assert (
        plain[TRUTH == "cow"].mean() < 0.9 < model.certificate_.recall["cow"] <= called[TRUTH == "cow"].mean()
    )
    assert called[TRUTH != "cow"].mean() <= model.certificate_.false_alarms["cow"] < 0.5


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ({"max_error": 0.01}, "No answer is accepted.*more labels"),
        (
            {"min_recall": {"cow": 0.99}},
            r"recall of 99% for class 'cow' is not certified.*\d+ more labels of class 'cow'",
        ),
        ({"coverage": 0.999}, "set coverage of 99.9% is not certified.*more labels"),
    ],
)
def test_a_target_out_of_reach_is_never_a_silent_miss(target, words):
    with pytest.warns(ScarceDataWarning, match=words):
        model = CertifiedClassifier(LogisticRegression(), **target, random_state=0).fit(X[:200], y[:200])
    assert model.certificate_.shortfalls[0] in model.certificate_.to_dict()["sentence"]
    assert model.accepts(NEW).any() == ("max_error" not in target)


def test_a_fitted_model_is_used_as_it_is_and_not_counted_on_its_own_rows():
    fitted = MarginSVC(n_basis=40, random_state=0).fit(X[:500], y[:500])
    with pytest.warns(OverlapWarning):
        model = CertifiedClassifier(fitted, max_error=0.1, prefit=True, random_state=0).fit(X, y)
    assert (model.certificate_.n_overlap, model.certificate_.n) == (500, 1200)
    assert (model.predict(NEW) == fitted.predict(NEW)).all()
    with pytest.warns(OverlapWarning):
        assert model.certify(X, y).vacuous


def test_groups_stay_on_one_side():
    groups = np.arange(600) // 3
    model = CertifiedClassifier(MarginSVC(n_basis=20), coverage=0.9, random_state=0).fit(
        X[:600], y[:600], groups
    )
    assert model.certificate_.n == len(model.counted_rows_) / 3 == 100


@pytest.mark.filterwarnings("ignore::kernelpac.DependenceWarning")
def test_gaps_and_text_reach_the_models_that_take_them():
    frame = pd.DataFrame(X[:400], columns=list("abcd")).mask(X[:400] > 3)
    model = CertifiedClassifier(HistGradientBoostingClassifier(max_iter=5), random_state=0).fit(
        frame, y[:400]
    )
    assert model.unfamiliar(frame.head(9) - 50).all()
    texts = [f"{name} w{i % 7} w{i % 11}" for i, name in enumerate(y[:200])]
    model = CertifiedClassifier(make_pipeline(CountVectorizer(), LogisticRegression()), random_state=0)
    assert model.fit(texts, y[:200]).accepts(["bee w1 w2", "ant " * 30]).tolist() == [True, False]


def test_the_rules_are_saved(tmp_path):
    model = CertifiedClassifier(
        MarginSVC(n_basis=20, C=1),
        max_error=0.2,
        min_recall={"cow": 0.8},
        coverage={"bee": 0.9},
        random_state=0,
    )
    kernelpac.save(model.fit(X[:1200], y[:1200]), tmp_path / "m.kpac")
    loaded = kernelpac.load(tmp_path / "m.kpac")
    assert loaded.certificate_ == model.certificate_
    for method in ("predict", "accepts", "predict_set", "unfamiliar"):
        assert (getattr(loaded, method)(NEW) == getattr(model, method)(NEW)).all()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"max_error": 2}, "between 0 and 1"),
        ({"min_recall": 0.9}, "names no class"),
        ({"min_recall": {"dog": 0.9}}, "no class 'dog'"),
        (
            {"estimator": make_pipeline(FunctionTransformer(scale), LogisticRegression())},
            "other rows of its batch",
        ),
        ({"estimator": LogisticRegression(), "prefit": True}, "not fitted"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(ValueError, match=words):
        CertifiedClassifier(**settings).fit(X[:100], y[:100])


# As for SVC. Here a repeated row is also one draw, and may fall among the counted rows.
WEIGHT_IS_NO_COPY = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "A weight is not a number of copies.",
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [CertifiedClassifier(MarginSVC(n_basis=20, C=1))], expected_failed_checks=lambda _: WEIGHT_IS_NO_COPY
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_groups_sorted_by_class_are_halved_at_random():
    order, groups = np.argsort(y, kind="stable"), np.arange(len(y))
    model = CertifiedClassifier(LogisticRegression(), max_error=0.1, min_recall={"cow": 0.7}, random_state=0)
    promised = model.fit(X[order], y[order], groups).certificate_
    accepted, predicted = model.accepts(NEW), model.predict(NEW)
    assert (predicted[TRUTH == "cow"] == "cow").mean() >= promised.recall["cow"] == 0.7
    assert (predicted != TRUTH)[accepted].mean() <= 0.1


@pytest.mark.filterwarnings("ignore::kernelpac.notices.KernelpacWarning")
def test_a_model_of_one_class_is_not_accepted_for_lack_of_a_rival():
    fitted = DecisionTreeClassifier().fit(NEW[:5], ["ant"] * 5)
    model = CertifiedClassifier(fitted, max_error=0.05, prefit=True, random_state=0).fit(X[:300], y[:300])
    assert model.certificate_.accepted_share == 0
    assert not model.accepts(NEW[:100]).any()


def test_a_recall_out_of_reach_names_its_false_alarms():
    model = CertifiedClassifier(LogisticRegression(), min_recall={"cow": 0.99}, random_state=0)
    with pytest.warns(ScarceDataWarning, match=r"false alarms may reach [\d.]+% of the other rows"):
        model.fit(X[:200], y[:200])


def test_a_recall_that_is_met_at_a_high_cost_says_so():
    model = CertifiedClassifier(LogisticRegression(), min_recall={"ant": 0.9}, random_state=0)
    with pytest.warns(ScarceDataWarning, match="is met, but false alarms may reach"):
        model.fit(X[:400, 3:], y[:400])
