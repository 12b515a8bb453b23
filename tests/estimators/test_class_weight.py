"""Class weights find a rare class, and leave the certificate a plain hold-out bound."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from kernelpac import InputError, MarginSVC, ScarceDataWarning, train
from kernelpac.core.binomial import binomial_upper
from kernelpac.core.classification.svm import squared_hinge


def rare_events(n, seed):
    """One row in twenty, shifted so little that the plain best guess is nearly always "common"."""
    rng = np.random.default_rng(seed)
    rare = rng.random(n) < 0.05
    return rng.normal(size=(n, 2)) + 0.9 * rare[:, None], np.where(rare, "rare", "common")


def svm(**settings):
    return MarginSVC(n_basis=40, gamma=0.1, C=[0.03, 0.3], random_state=0, **settings)


def test_weights_find_the_class_that_the_warning_names():
    X, y = rare_events(3000, 0)
    fresh, truth = rare_events(4000, 1)
    with pytest.warns(ScarceDataWarning, match=r"class_weight='balanced'.*overall error rises"):
        svm().fit(*rare_events(600, 0))
    assert np.mean(svm().fit(X, y).predict(fresh[truth == "rare"]) == "rare") < 0.1
    for class_weight in ("balanced", {"rare": 19}):
        model = svm(class_weight=class_weight).fit(X, y)
        predicted = model.predict(fresh)
        assert all(np.mean(predicted[truth == name] == name) > 0.55 for name in model.classes_)
        assert (model.classes_[model.predict_proba(fresh).argmax(axis=1)] == predicted).all()
        wrong = (model.predict(X) != y)[model.counted_rows_]
        assert model.certificate_.bound == pytest.approx(binomial_upper(wrong.sum(), len(wrong), 0.049))


def test_the_job_names_its_own_option():
    X, y = rare_events(120, 0)[0], np.arange(120) % 6 == 0
    notices = train(X, labels=y, no_margin_bound=True).notices
    assert any(notice.option == "balanced" and "balanced=True" in str(notice) for notice in notices)


def test_counted_labels_do_not_reach_the_weights():
    X, y = rare_events(300, 0)
    model = svm(class_weight="balanced").fit(X, y)
    y[model.counted_rows_] = "rare"
    other = svm(class_weight="balanced").fit(X, y)
    np.testing.assert_array_equal(other.decision_function(X), model.decision_function(X))


def test_the_weighted_loss_is_that_of_repeated_rows():
    scores, codes = np.random.default_rng(0).normal(size=(6, 3)), np.arange(6) % 3
    costs = np.array([1.0, 2.0, 5.0])
    loss, gradient = squared_hinge(costs[codes], scores, codes)
    repeated = np.repeat(np.arange(6), costs[codes].astype(int))
    assert loss == pytest.approx(squared_hinge(1.0, scores[repeated], codes[repeated])[0])
    numeric = approx_fprime(scores.ravel(), lambda s: squared_hinge(costs[codes], s.reshape(6, 3), codes)[0])
    np.testing.assert_allclose(gradient.ravel(), numeric, atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"class_weight": "balanced", "certificate": "margin"}, "undo the class weights"),
        ({"class_weight": "balanced", "certificate": "prior"}, "undo the class weights"),
        ({"class_weight": "even"}, "'balanced' or a dict"),
        ({"class_weight": {"rare": 0}}, "positive"),
        ({"class_weight": {"Rare": 2}}, "names 'Rare'"),
    ],
)
def test_bad_weights_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        svm(**settings).fit(*rare_events(100, 0))
