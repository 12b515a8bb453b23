"""A fitted model is one fixed function of a row, whatever the batch, the frame, or what happens next."""

import datetime
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pytest
from known_truths import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler, scale
from sklearn.utils.validation import check_is_fitted

import kernelpac as kp
from kernelpac.estimators import inputs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, y = blobs(120, np.random.default_rng(0))
X = np.column_stack([X, np.random.default_rng(1).normal(size=120)])
NAMES = [f"c{i}" for i in range(X.shape[1])]
SMALL = {"n_basis": 15, "random_state": 0}
PLAIN = [
    kp.MarginSVC(C=1.0, gamma=0.3, **SMALL),
    kp.EigenClustering(3, **SMALL),
    kp.GibbsRegressor(gamma=0.3, **SMALL),
    kp.SparseAdditiveRegressor(n_chains=2, n_draws=8, random_state=0),
    kp.KernelSpectrum(2, **SMALL),
    kp.RobustCovariance(random_state=0),
    kp.Nystrom(**SMALL),
    kp.RandomFourier(**SMALL),
    kp.TableFeatures(),
]
# The first goes by position and checks no names.
PREPROCESSORS = [FunctionTransformer(np.asarray), kp.TableFeatures()]
ESTIMATORS = PLAIN + [clone(e).set_params(preprocessor=p) for e in PLAIN[:4] for p in PREPROCESSORS]
METHODS = [
    *("predict", "predict_proba", "decision_function", "predict_std", "transform", "mahalanobis"),
    *("cluster_scores", "is_certified", "isolation"),
]
FRAMES = {
    "pandas": lambda rows: pd.DataFrame(rows, columns=NAMES),
    "polars": lambda rows: pl.DataFrame(dict(zip(NAMES, rows.T, strict=True))),
}


def name_of(estimator):
    return f"{type(estimator).__name__}-{type(getattr(estimator, 'preprocessor', None)).__name__}"


def methods(model):
    return [getattr(model, name) for name in METHODS if hasattr(model, name)]


def assert_same(found, expected):
    assert_allclose(np.asarray(found, float), np.asarray(expected, float), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("kind", FRAMES)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_a_result_depends_on_its_row_alone(estimator, kind):
    rng = np.random.default_rng(2)
    model, rows = clone(estimator).fit(FRAMES[kind](X), y), X[:14] + rng.normal(size=(14, len(NAMES)))
    order = rng.permutation(len(rows))
    for method in methods(model):
        expected = method(rows)
        assert_same(method(rows[order]), expected[order])
        for size in (1, 7):
            assert_same(np.concatenate([method(rows[at : at + size]) for at in range(0, 14, size)]), expected)
        for frame in (make(rows) for make in FRAMES.values()):
            assert_same(method(frame), expected)
            if getattr(model, "preprocessor", None) is None:
                with pytest.raises(ValueError, match="feature names"):
                    method(frame[NAMES[::-1]])
            else:
                assert_same(method(frame[NAMES[::-1]]), expected)
        with pytest.raises(ValueError, match="feature names"):
            method(FRAMES["polars"](rows).rename({"c0": "other"}))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_only_a_finished_fit_changes_a_model(estimator, monkeypatch):
    training = X.copy()
    model, unfitted = clone(estimator).fit(training, y), clone(estimator)
    expected, state = [method(X) for method in methods(model)], dict(vars(model))
    training[:] = 0

    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        # Each comes after the new number of columns has been stored.
        patch.setattr(inputs, "generator", interrupt)
        patch.setattr(kp.TableFeatures, "_fit_columns", interrupt)
        for target in (model, unfitted):
            with pytest.raises(KeyboardInterrupt):
                target.fit(X[:, :2], y)
    assert vars(model).keys() == state.keys()
    assert all(value is state[name] for name, value in vars(model).items())
    with pytest.raises(NotFittedError):
        check_is_fitted(unfitted)

    swapped = StandardScaler() if getattr(model, "preprocessor", None) is None else None
    changes = {"preprocessor": swapped, "kernel": "cosine", "rotate": False, "gamma": 9.0, "n_components": 1}
    for name, value in changes.items():
        with suppress(ValueError):
            model.set_params(**{name: value})
    for method, before in zip(methods(model), expected, strict=True):
        assert_array_equal(method(X), before)

    model.training_data_ = {}
    assert not hasattr(model.set_params(**estimator.get_params(deep=False)).fit(X, y), "training_data_")


@pytest.mark.parametrize("estimator", PLAIN[:4], ids=name_of)
@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (scale, "other rows of its batch"),
        (lambda rows: rankdata(rows, axis=0), "other rows of its batch"),
        (lambda rows: rows / np.abs(rows).max(), "other rows of its batch"),
        (lambda rows: rows + np.random.default_rng().normal(size=rows.shape), "random"),
    ],
)
def test_a_preprocessor_that_is_no_function_of_a_row_is_refused(estimator, function, cause):
    with pytest.raises(ValueError, match=cause):
        clone(estimator).set_params(preprocessor=FunctionTransformer(function)).fit(X, y)


@pytest.mark.parametrize("preprocessor", [PCA(2, whiten=True), QuantileTransformer(n_quantiles=20)])
def test_a_preprocessor_that_learns_in_fit_is_accepted(preprocessor):
    model = clone(PLAIN[0]).set_params(preprocessor=preprocessor).fit(X.astype(np.float32), y)
    assert model.score(X, y) > 0.8


def test_text_nulls_and_dates_in_polars_are_as_in_pandas():
    columns = {
        "size": [None if i % 9 == 0 else float(v) for i, v in enumerate(X[:, 0])],
        "kind": [None if i % 7 == 0 else "abc"[label] for i, label in enumerate(y)],
        "flag": [None if i % 5 == 0 else bool(i % 2) for i in range(120)],
        "day": [datetime.date(2020, 1, 1) + datetime.timedelta(i) for i in range(120)],
        "code": [str(label) for label in y],
    }
    frames = (
        pd.DataFrame(columns).astype({"code": "category"}),
        pl.DataFrame(columns).cast({"code": pl.Categorical}),
    )
    one, other = (kp.TableFeatures().fit(frame) for frame in frames)
    assert one.set_aside_ == other.set_aside_ == {"day": "date"}
    assert_array_equal(one.transform(frames[0]), other.transform(frames[1]))
    for estimator in (PLAIN[3], clone(PLAIN[0]).set_params(preprocessor=kp.TableFeatures())):
        assert_same(*(clone(estimator).fit(frame, y).predict(frame) for frame in frames))


def test_ties_between_neighbours_fall_the_same_way_in_any_batch():
    rng = np.random.default_rng(0)
    chances = rng.choice([0.15, 0.85], (3, 30))
    rows = (rng.random((10_000, 30)) < chances[rng.integers(3, size=10_000)]).astype(float)
    model = kp.EigenClustering(3, n_basis=30, random_state=0).fit(rows)
    singly = np.concatenate([model.embedding_(row[None]) for row in rows[:1000]])
    assert_allclose(singly, model.embedding_(rows[:1000]), atol=1e-9)


def test_energy_interval_matches_names():
    found = kp.RobustCovariance(kurtosis_bound=3, random_state=0).fit(FRAMES["pandas"](X)).certificate_
    theta = pd.Series(np.eye(len(NAMES))[0], index=NAMES)
    expected = found.energy_interval(theta.to_numpy())
    assert expected != found.energy_interval(theta.to_numpy()[::-1])
    for same in (theta[::-1], {"c0": 1}, theta.reset_index(drop=True)):
        assert found.energy_interval(same) == expected
    with pytest.raises(ValueError, match="'typo'"):
        found.energy_interval({"typo": 1})
