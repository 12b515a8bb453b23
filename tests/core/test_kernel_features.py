import numpy as np
import pytest

from kernelpac.blocks import Rows
from kernelpac.core.kernels.bases import Basis
from kernelpac.core.kernels.normalised import GaussianKernel
from kernelpac.core.regression.gaussian_gibbs import KernelFeatures

LANDMARKS = np.random.default_rng(0).normal(size=(300, 3))


def features_at(gamma, landmarks=LANDMARKS):
    return KernelFeatures.of(Basis(GaussianKernel(gamma, np.zeros(3)), landmarks))


@pytest.mark.parametrize("gamma", [0.01, 3])
def test_features_give_the_kernel_between_all_landmarks_even_those_left_out(gamma):
    features = features_at(gamma)
    coordinates = features(LANDMARKS)
    kernel = features.basis.kernel(LANDMARKS, LANDMARKS)
    np.testing.assert_allclose(coordinates @ coordinates.T, kernel, rtol=0, atol=1e-7)


def test_only_needless_landmarks_are_left_out():
    assert len(features_at(0.01)) < 100
    assert len(features_at(3, np.vstack([LANDMARKS, LANDMARKS]))) == len(LANDMARKS)


def test_a_combination_equals_that_of_the_features():
    features = features_at(3)
    weights = np.random.default_rng(1).normal(size=len(features))
    rows = LANDMARKS[:20] + 0.1
    np.testing.assert_allclose(features.combined(Rows(rows), weights).collect(), features(rows) @ weights)
