"""KernelSpectrum in the place of scikit-learn's KernelPCA."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, make_circles
from sklearn.decomposition import KernelPCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import kernelpac as kp
from kernelpac import KernelSpectrum

ORDER = np.random.default_rng(0).permutation(1797)
DIGITS = load_digits().data[ORDER] / 16
LABELS = load_digits().target[ORDER]
CIRCLES = make_circles(400, factor=0.3, noise=0.05, random_state=0)[0]


def centred(n_components, **settings):
    return KernelSpectrum(n_components, center=True, random_state=0, **settings)


@pytest.mark.parametrize(
    ("X", "n", "kernel", "gamma", "n_basis", "tolerance"),
    [
        (CIRCLES, 20, "rbf", 10, "auto", 0.001),
        (CIRCLES, 300, "rbf", 2, 100, 0.001),
        (DIGITS, 30, "rbf", 0.05, "auto", 0.005),
        (DIGITS, 100, "rbf", 0.25, "auto", 0.03),
        (DIGITS, 100, "rbf", 1e-4, "auto", 0.001),
        (DIGITS, 500, "rbf", 0.02, 250, 0.01),
        (DIGITS, 40, "cosine", 1, "auto", 0.001),
    ],
    ids=lambda value: "" if isinstance(value, np.ndarray) else None,
)
def test_scores_are_those_of_kernel_pca_with_their_scale_and_sign(X, n, kernel, gamma, n_basis, tolerance):
    ours = centred(3, kernel=kernel, n_basis=n_basis, **({"gamma": gamma} if kernel == "rbf" else {})).fit(
        X[:n]
    )
    theirs = KernelPCA(3, kernel=kernel, gamma=gamma, random_state=0).fit(X[:n])
    for rows in (X[:n], X[-100:]):
        expected = theirs.transform(rows)
        assert np.linalg.norm(ours.transform(rows) - expected) < tolerance * np.linalg.norm(expected)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_ / n, rtol=tolerance)


def test_two_components_serve_neighbours_as_kernel_pca_does():
    def accuracy(step):
        pipeline = make_pipeline(step, KNeighborsClassifier()).fit(DIGITS[:600], LABELS[:600])
        return pipeline.score(DIGITS[600:], LABELS[600:])

    expected = accuracy(KernelPCA(2, kernel="rbf", gamma=0.05, random_state=0))
    assert accuracy(centred(2, gamma=0.05)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("rows", [np.ones((5, 2)), np.ones((1, 2)), 100 * np.eye(3)], ids=len)
def test_components_beyond_the_rank_are_zero(rows):
    model = centred(4, n_basis=30).fit(rows)
    rank = len(np.unique(rows, axis=0)) - 1
    assert not model.transform(rows)[:, rank:].any()
    assert not model.eigenvalues_[rank:].any()
    assert np.isfinite(model.inverse_transform(model.transform(rows))).all()


@pytest.mark.parametrize("settings", [{}, {"center": False}, {"feature_map": "fourier"}])
def test_the_way_back_removes_noise(settings):
    noisy = DIGITS[:600] + 0.25 * np.random.default_rng(0).standard_normal((600, 64))

    def error(model):
        restored = model.fit(noisy[:400]).inverse_transform(model.transform(noisy[400:]))
        return np.mean((restored - DIGITS[400:600]) ** 2)

    settings_of_theirs = {"kernel": "rbf", "gamma": 0.02, "fit_inverse_transform": True, "random_state": 0}
    ours = error(centred(20, gamma=0.02, n_basis=400).set_params(**settings))
    assert ours < 0.5 * 0.25**2
    assert ours < error(KernelPCA(20, **settings_of_theirs))


def test_a_smaller_ridge_gives_a_closer_round_trip():
    def error(alpha):
        model = centred(10, gamma=2, n_basis=100, alpha=alpha).fit(CIRCLES)
        return np.abs(model.inverse_transform(model.transform(CIRCLES)) - CIRCLES).mean()

    assert error(1e-4) < 0.5 * error(1)


def test_the_way_back_undoes_the_preprocessor_and_survives_a_file(tmp_path):
    X = CIRCLES * [1, 1000] + [0, 5000]
    model = centred(10, preprocessor=StandardScaler(), n_basis=100).fit(X)
    assert "_regression" not in vars(model.pre_image_)
    restored = model.inverse_transform(model.transform(X))
    assert (np.abs(restored - X).mean(axis=0) < 0.05 * X.std(axis=0)).all()
    kp.save(model, tmp_path / "model.kpac")
    loaded = kp.load(tmp_path / "model.kpac")
    assert_array_equal(loaded.inverse_transform(loaded.transform(X)), restored)


@pytest.mark.parametrize("feature_map", ["nystrom", "fourier"])
def test_no_training_row_is_kept(feature_map):
    X = DIGITS[:60]
    model = centred(3, feature_map=feature_map, n_basis=200).fit(X)
    nearest_other = np.sort(cdist(X, X), axis=1)[:, 1]
    for points in (model.pre_image_.anchors, model.eigenfunctions_.basis.landmarks):
        assert points is None or (cdist(X, points).min(axis=1) > 0.1 * nearest_other).all()


def test_a_preprocessor_may_take_text_and_then_offers_no_way_back():
    frame = pd.DataFrame({"kind": np.where(CIRCLES[:, 0] > 0, "a", "b"), "size": CIRCLES[:, 1]})
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = centred(2, preprocessor=columns, n_basis=30).fit(frame)
    assert abs(np.corrcoef(model.transform(frame)[:, 0], CIRCLES[:, 0] > 0)[0, 1]) > 0.9
    assert not hasattr(model, "inverse_transform")


def test_sparse_rows_and_familiar_names_give_the_same_scores():
    model = centred(3, kernel="rbf", gamma="scale", n_basis=50)
    rows = DIGITS[:150]
    assert_allclose(model.fit_transform(sparse.csr_array(rows)), model.fit_transform(rows), atol=1e-8)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="center must be"):
        KernelSpectrum(center="yes").fit(CIRCLES)
    with pytest.raises(ValueError, match="alpha must be"):
        KernelSpectrum(alpha=0).fit(CIRCLES)
    with pytest.raises(ValueError, match="3 scores a row"):
        centred(3, n_basis=20).fit(CIRCLES).inverse_transform(CIRCLES)


def test_an_older_file_says_how_to_get_a_way_back():
    model = kp.load(Path(__file__).parents[1] / "golden" / "format-3" / "spectrum.kpac")
    with pytest.raises(ValueError, match="Fit it again"):
        model.inverse_transform(np.zeros((1, len(model.eigenvalues_))))
