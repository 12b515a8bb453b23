import numpy as np
import pytest
from known_truths import naive_gaussian
from numpy.testing import assert_allclose

from kernelpac import Nystrom, RandomFourier

X = np.random.default_rng(0).standard_normal((150, 3))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-8)])
def test_every_row_twice_and_all_as_landmarks_reproduces_the_kernel(dtype, tolerance):
    rows = np.vstack([X, X]).astype(dtype)
    model = Nystrom(len(rows), random_state=0)
    features = model.fit_transform(rows)
    assert (features.dtype, features.shape) == (dtype, (300, 300))
    assert_allclose(features @ features.T, naive_gaussian(rows, rows, model.gamma_), atol=tolerance)


def test_nystrom_features_are_the_projection_on_the_landmarks():
    model = Nystrom(gamma=0.5, n_basis=20, random_state=0).fit(X)
    features, cross = model.transform(X), naive_gaussian(X, model.landmarks_, 0.5)
    projected = cross @ np.linalg.solve(naive_gaussian(model.landmarks_, model.landmarks_, 0.5), cross.T)
    assert_allclose(features @ features.T, projected, atol=1e-9)


@pytest.mark.parametrize("transformer", [Nystrom, RandomFourier])
@pytest.mark.parametrize("width", [1, 2, 7, 400])
def test_n_components_is_the_number_of_columns(transformer, width):
    model = transformer(width, random_state=0).fit(X)
    assert model.transform(X).shape == (150, width)
    assert len(model.get_feature_names_out()) == width


@pytest.mark.parametrize("width", [1, 2, 7, 400])
def test_fourier_features_have_norm_one(width):
    assert_allclose(np.linalg.norm(RandomFourier(width, random_state=0).fit_transform(X), axis=1), 1)


def test_both_maps_aim_at_the_same_kernel():
    fourier = RandomFourier(n_basis=5000, random_state=0).fit(X)
    features = fourier.transform(X)
    assert fourier.gamma_ == Nystrom(5, random_state=0).fit(X).gamma_
    assert_allclose(features @ features.T, naive_gaussian(X, X, fourier.gamma_), atol=0.06)
