"""The kernel estimators take sparse rows, kernel="rbf" and gamma="scale", as scikit-learn's do."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import TruncatedSVD

from kernelpac import GibbsRegressor, KernelSpectrum, MarginSVC, Nystrom, RandomFourier
from kernelpac.notices import KernelpacWarning

ESTIMATORS = [
    MarginSVC(C=1, n_basis=20, random_state=0),
    GibbsRegressor(n_basis=20, random_state=0),
    KernelSpectrum(2, n_basis=20, random_state=0),
    Nystrom(5, random_state=0),
    RandomFourier(6, random_state=0),
]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 12)) * (RNG.random((200, 12)) < 0.6)
Y = (X[:, :3].sum(axis=1) > 0).astype(int)


def output(model, rows):
    method = next(name for name in ("decision_function", "predict", "transform") if hasattr(model, name))
    return getattr(model, method)(rows)


@each_estimator
def test_sparse_rows_give_the_result_of_dense_ones(estimator):
    estimator = clone(estimator).set_params(gamma="scale")
    dense = clone(estimator).fit(X, Y)
    model = estimator.fit(sparse.coo_array(X), Y)
    for layout in (sparse.csr_matrix, sparse.csc_array, sparse.lil_matrix, sparse.dok_array):
        np.testing.assert_array_equal(output(model, layout(X)), output(dense, X))
    assert str(getattr(model, "certificate_", None)) == str(getattr(dense, "certificate_", None))


@pytest.mark.parametrize("estimator", ESTIMATORS[:4], ids=lambda each: type(each).__name__)
def test_rbf_is_the_gaussian_kernel(estimator):
    rbf = clone(estimator).set_params(kernel="rbf").fit(X[:80], Y[:80])
    np.testing.assert_array_equal(output(rbf, X), output(clone(estimator).fit(X[:80], Y[:80]), X))


@pytest.mark.parametrize("estimator", ESTIMATORS[:2] + ESTIMATORS[3:], ids=lambda each: type(each).__name__)
def test_scale_is_scikit_learns_value_on_the_pilot_alone(estimator):
    model = clone(estimator).set_params(gamma="scale").fit(X + 3, Y)
    pilot = np.delete(X, getattr(model, "counted_rows_", []), axis=0)
    assert model.gamma_ == pytest.approx(1 / (X.shape[1] * pilot.var()))


def test_sparse_training_rows_are_known_again_in_either_form():
    model = clone(ESTIMATORS[0]).set_params(gamma="scale", assume_independent=True)
    model.fit(sparse.csr_array(X[:150]), Y[:150])
    with pytest.warns(KernelpacWarning):
        assert model.certify(X, Y).n == model.certify(sparse.csc_matrix(X), Y).n == 50


def test_copies_among_sparse_rows_are_one_draw():
    estimator = clone(ESTIMATORS[0]).set_params(gamma="scale")
    with pytest.warns(KernelpacWarning):
        model = estimator.fit(sparse.csr_array(np.tile(X, (3, 1))), np.tile(Y, 3))
    assert model.certificate_.n < len(X)


def test_rows_too_wide_to_hold_are_refused_with_a_way_out_that_works():
    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 2000))])
    estimator = clone(ESTIMATORS[0]).set_params(gamma=0.1, working_memory=1)
    with pytest.raises(ValueError, match=r"too wide.*preprocessor=TruncatedSVD"):
        estimator.fit(wide, Y)
    estimator.set_params(preprocessor=TruncatedSVD(12, random_state=0))
    assert estimator.fit(wide, Y).score(wide, Y) > 0.8


def test_a_classifier_that_chooses_its_bandwidth_narrows_such_rows_on_the_pilot():
    wide = sparse.hstack([sparse.csr_array(X), sparse.random(len(X), 1000, 0.002, random_state=0)]).tocsr()
    model = clone(ESTIMATORS[0]).set_params(gamma="scale", working_memory=1).fit(wide, Y)
    pilot = wide[np.delete(np.arange(len(X)), model.counted_rows_)]
    assert np.square(model.preprocessor_.singular_values_).sum() == pytest.approx(pilot.power(2).sum())
    assert model.certificate_.bound < 0.35
    np.testing.assert_array_equal(model.predict(wide.toarray()), model.predict(wide))
