"""What every kernel estimator promises: units, odd rows, kernels, memory, seeds and model files."""

import tracemalloc

import numpy as np
import pytest
from known_truths import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kernelpac import EigenClustering, KernelSpectrum, MarginSVC, Nystrom, RandomFourier, load, save

X, y = blobs(300, np.random.default_rng(0), spread=0.7)
SETTINGS = {"n_basis": 30, "random_state": 0}
ESTIMATORS = {
    "nystrom": Nystrom(**SETTINGS),
    "fourier": RandomFourier(**SETTINGS),
    "spectrum": KernelSpectrum(3, **SETTINGS),
    "fourier spectrum": KernelSpectrum(3, feature_map="fourier", **SETTINGS),
    "holdout": MarginSVC(**SETTINGS),
    "fourier holdout": MarginSVC(feature_map="fourier", **SETTINGS),
    "margin": MarginSVC(certificate="margin", **SETTINGS),
    "prior": MarginSVC(certificate="prior", **SETTINGS),
    "kernel clusters": EigenClustering(3, affinity="kernel", **SETTINGS),
    "neighbor clusters": EigenClustering(3, affinity="neighbors", **SETTINGS),
}
every_estimator = pytest.mark.parametrize("name", ESTIMATORS)


def fitted(name, rows=X, labels=y, **settings):
    return clone(ESTIMATORS[name]).set_params(**settings).fit(rows, labels)


def output(model, rows):
    method = next(m for m in ("decision_function", "cluster_scores", "transform") if hasattr(model, m))
    return getattr(model, method)(rows)


def assert_same_answers(one, rows, other, other_rows):
    if hasattr(one, "predict"):
        assert adjusted_rand_score(one.predict(rows), other.predict(other_rows)) > 0.98
    else:
        a, b = one.transform(rows), other.transform(other_rows)
        assert_allclose(a @ a.T, b @ b.T, atol=1e-4)
    if hasattr(one, "eigenvalues_"):
        assert_allclose(one.eigenvalues_, other.eigenvalues_, rtol=1e-4)


@every_estimator
def test_units_and_offsets_change_nothing(name):
    model = fitted(name)
    for rows in (1e-5 * X, 1e5 * X, X + 1.7e9):
        assert_same_answers(model, X, fitted(name, rows), rows)


@every_estimator
def test_small_blocks_and_a_memory_map_change_nothing(name, tmp_path):
    np.save(tmp_path / "x.npy", X)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert_same_answers(fitted(name), X, fitted(name, mapped, working_memory=0.25), mapped)


@every_estimator
@pytest.mark.slow
def test_no_matrix_of_all_pairs_is_formed(name):
    rows, labels = blobs(8000, np.random.default_rng(0))
    # Tuning sees a sample of fixed size, and is slow under tracemalloc.
    settings = {"C": 0.1} if isinstance(ESTIMATORS[name], MarginSVC) else {}
    tracemalloc.start()
    try:
        output(fitted(name, rows, labels, working_memory=8, **settings), rows)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # Half of what even one byte a pair would take.
    assert peak < len(rows) ** 2 / 2


@every_estimator
def test_a_model_file_gives_back_the_same_model(name, tmp_path):
    model = fitted(name)
    save(model, tmp_path / "model.kpac")
    loaded = load(tmp_path / "model.kpac")
    assert_array_equal(output(loaded, X + 0.1), output(model, X + 0.1))
    assert getattr(loaded, "certificate_", None) == getattr(model, "certificate_", None)
    assert loaded.get_params() == model.get_params()


def test_a_pipeline_with_text_labels_and_a_preprocessor_survives_a_model_file(tmp_path):
    classifier = MarginSVC(kernel="cosine", preprocessor=StandardScaler(), **SETTINGS)
    model = make_pipeline(Nystrom(5, **SETTINGS), classifier).fit(X, np.array(["a", "b", "c"])[y])
    save(model, tmp_path / "model.kpac")
    loaded = load(tmp_path / "model.kpac")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded[-1].certificate_ == classifier.certificate_


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("fill", [1e12, 1e20, np.finfo(float).max])
@every_estimator
def test_a_few_fill_values_spoil_nothing_else(name, fill):
    rows, clean = X.copy(), np.arange(len(X)) % 75 > 0
    rows[~clean, 0] = fill
    model = fitted(name, rows)
    assert np.isfinite(output(model, rows)).all()
    if hasattr(model, "predict"):
        assert adjusted_rand_score(y[clean], model.predict(X[clean])) > 0.9
    else:
        assert model.gamma_ == pytest.approx(fitted(name).gamma_, rel=0.2)


@pytest.mark.parametrize("kernel", ["cosine", laplacian_kernel], ids=["cosine", "callable"])
@pytest.mark.parametrize("name", ["holdout", "margin", "prior", "kernel clusters", "spectrum"])
def test_other_kernels(name, kernel):
    rows = np.eye(3)[y] + 0.1 * np.random.default_rng(1).standard_normal((len(y), 3))
    model = fitted(name, rows, kernel=kernel)
    assert model.gamma_ is None
    assert name == "kernel clusters" or not model.certificate_.vacuous
    assert name == "spectrum" or adjusted_rand_score(y, model.predict(rows)) > 0.98
    # A hold-out count is valid whatever the function is.
    trusted = any("callable" in assumption for assumption in model.certificate_.assumptions)
    assert trusted == (callable(kernel) and name != "holdout")


@pytest.mark.parametrize("make", [int, np.random.default_rng, np.random.RandomState])
def test_a_seed_decides_everything(make):
    first, again, other = (fitted("holdout", random_state=make(seed)) for seed in (1, 1, 2))
    assert_array_equal(output(first, X), output(again, X))
    assert not np.array_equal(first.counted_rows_, other.counted_rows_)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("name", ["nystrom", "spectrum", "holdout", "neighbor clusters"])
def test_values_that_are_not_finite_are_named(name, value, message):
    rows = X.copy()
    rows[7, 1] = value
    with pytest.raises(ValueError, match=message):
        fitted(name, rows)


@pytest.mark.parametrize("name", ["spectrum", "holdout", "kernel clusters"])
@pytest.mark.parametrize(
    "setting",
    [
        {"confidence": 95},
        {"confidence": np.nan},
        {"gamma": -1},
        {"gamma": "median"},
        {"gamma": []},
        {"kernel": "poly"},
        {"feature_map": "exact"},
        {"feature_map": "fourier", "kernel": "cosine"},
        {"n_basis": 0},
        {"random_state": -1},
        {"working_memory": 0},
    ],
    ids=str,
)
def test_bad_settings_are_named(name, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        fitted(name, **setting)
