"""The learner behind `label`, against refits from scratch."""

import numpy as np
from sklearn.kernel_ridge import KernelRidge

from kernelpac.core.clustering.relabelling import Relabeller
from kernelpac.learners.incremental_classifier import NO_CLASS, IncrementalClassifier

NO_COLUMNS = np.empty(0, int)


def blobs(n=300, width=40, spread=0.35):
    rng = np.random.default_rng(0)
    classes = np.arange(n) % 3
    points = rng.normal(size=(n, width)) * spread + np.eye(3, width)[classes]
    return (points / np.sqrt(2 * points.var(axis=0).sum())).astype(np.float32), classes


def taught(points, classes, n_answers, hints=None, hinted=NO_COLUMNS, relabeller=None):
    hints = np.empty((len(points), 0)) if hints is None else hints
    learner = IncrementalClassifier(points, hints, relabeller)
    turns = np.arange(len(points))
    for n in (n_answers // 2, n_answers):
        learner.learn(np.where(turns < n, classes, NO_CLASS), turns, hinted)
    return learner


def test_leave_one_out_margins_are_those_of_refits_and_show_a_slip():
    points, classes = blobs(spread=0.1)
    classes[4] = 0
    margins = taught(points, classes, 30).leave_one_out_margins()
    others = np.delete(np.arange(30), 4)
    refit = KernelRidge(alpha=0.2, kernel="rbf", gamma=1).fit(points[others], np.eye(3)[classes[others]])
    scores = refit.predict(points[[4]])[0]
    np.testing.assert_allclose(margins[4], scores[0] - scores[1:].max(), atol=1e-4)
    assert np.flatnonzero(margins < 0).tolist() == [4]
    assert np.isinf(margins[30:]).all()


def test_self_training_corrects_guesses():
    points, classes = blobs(n=900)
    alone = np.mean(taught(points, classes, 15).guesses() != classes)
    helped = np.mean(taught(points, classes, 15, relabeller=Relabeller([points])).guesses() != classes)
    assert helped < 0.7 * alone


def test_self_training_spares_a_class_that_no_plane_parts():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(600, 2)).astype(np.float32)
    classes = (np.square(points).sum(axis=1) < 0.6).astype(int)
    guesses = taught(points, classes, 150, relabeller=Relabeller([points])).guesses()
    assert np.mean(guesses[classes == 1]) > 0.9


def test_hints_guess_before_any_answer_and_are_reassigned_if_their_names_are_swapped():
    points, classes = blobs(spread=3)
    hints = np.eye(3)[classes]
    swapped = np.array([1, 2, 0])
    np.testing.assert_array_equal(taught(points, classes, 0, hints, swapped).guesses(), swapped[classes])
    learner = taught(points, classes, 30, hints, swapped)
    np.testing.assert_array_equal(learner.guesses(), classes)
    assert learner.ranked_classes(100)[0] == classes[100]
