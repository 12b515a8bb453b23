import numpy as np
import pytest
from known_truths import brackets, gaussian_spectrum, naive_gaussian
from numpy.testing import assert_allclose, assert_array_equal

from kernelpac import KernelSpectrum, robust_energy
from kernelpac.core.covariance import moments

X = np.random.default_rng(0).standard_normal((400, 2))


def test_estimates_are_near_the_closed_form_and_inside_their_intervals():
    rows = np.random.default_rng(0).standard_normal((20_000, 1))
    model = KernelSpectrum(4, gamma=0.5, n_basis=50, random_state=0, working_memory=8).fit(rows)
    assert_allclose(model.eigenvalues_, gaussian_spectrum(0.5, 1, 4), rtol=0.06)
    assert brackets(model.certificate_, model.eigenvalues_)


def test_scores_are_along_orthonormal_directions_whose_energies_are_the_eigenvalues():
    model = KernelSpectrum(4, n_basis=80, random_state=0).fit(X)
    landmarks, coefficients = model.eigenfunctions_.basis.landmarks, model.eigenfunctions_.coefficients
    inner = coefficients.T @ naive_gaussian(landmarks, landmarks, model.gamma_) @ coefficients
    assert_allclose(inner, np.eye(4), atol=1e-8)
    assert_allclose(robust_energy(model.transform(X), np.eye(4)), model.eigenvalues_, rtol=0.02)


def test_psi_changes_the_result(monkeypatch):
    # Three far rows make a direction of their own, which ψ trusts less than the mean does.
    rows = np.vstack([0.1 * X, 30 + np.array([[0, 0], [0.04, 0], [0, 0.04]])])
    model = KernelSpectrum(4, gamma=0.1, n_basis=len(rows), random_state=0)
    robust = model.fit(rows).eigenvalues_
    monkeypatch.setattr(moments, "robust_gram", lambda scores: scores.T @ scores / len(scores))
    monkeypatch.setattr(moments, "_WILD_WEIGHT", 0)
    plain = model.fit(rows).eigenvalues_
    assert plain[1] == pytest.approx(3 / len(rows), rel=1e-3)
    assert robust[1] < 0.8 * plain[1]
    assert robust[0] == pytest.approx(plain[0], rel=0.02)


@pytest.mark.parametrize("n", [1, 2, 19])
def test_too_few_rows_give_a_vacuous_certificate(n):
    model = KernelSpectrum(3, random_state=0).fit(X[:n])
    assert (model.certificate_.vacuous, model.certificate_.n) == (True, 0)
    assert_allclose(model.certificate_.upper, [1, 1 / 2, 1 / 3])
    assert model.transform(X).shape == (400, 3)


@pytest.mark.parametrize("settings", [{}, {"kernel": "cosine"}, {"feature_map": "fourier"}], ids=str)
def test_identical_rows_have_one_eigenvalue(settings):
    model = KernelSpectrum(3, n_basis=20, random_state=0, **settings).fit(np.zeros((200, 2)))
    assert_allclose(model.eigenvalues_, [1, 0, 0], atol=1e-7)
    assert brackets(model.certificate_, np.array([1, 0, 0]))
    # No sample rules out a rare second kind of row.
    assert model.certificate_.upper[1] > 1 - 0.05 ** (1 / model.certificate_.n)


def test_more_components_than_landmarks():
    model = KernelSpectrum(6, gamma=0.5, n_basis=2, random_state=0).fit(X)
    assert_array_equal(model.certificate_.lower[2:], 0)
    assert_array_equal(model.transform(X)[:, 2:], 0)
    assert np.all(model.certificate_.upper > gaussian_spectrum(0.5, 2, 6))


def test_a_list_of_bandwidths_is_refused():
    with pytest.raises(ValueError, match="one number"):
        KernelSpectrum(gamma=[0.1, 1.0]).fit(X)
