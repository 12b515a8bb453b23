"""KernelSpectrum's intervals against spectra that are known exactly."""

import numpy as np
import pytest
from coverage_check import assert_covers, assert_covers_with_power
from known_truths import Population, brackets, fourier_spectrum, gaussian_spectrum, naive_gaussian
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import cosine_similarity, laplacian_kernel

from kernelpac import KernelSpectrum
from kernelpac.certificates.spectra import kernel_bounds as kernel_spectrum
from kernelpac.certificates.split import pilot_size, split_rows
from kernelpac.estimators.inputs import generator

DELTA = 0.05


def check(missed, *, coarse=False):
    """A ``coarse`` basis tests the term for what it leaves out, which dwarfs the confidence term."""
    if coarse:
        assert_covers(sum(map(missed, range(15))), 15, DELTA)
    else:
        assert_covers_with_power(missed, 40, DELTA)


def test_the_closed_form_agrees_with_quadrature():
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    values, _ = Population.of(nodes, weights).eigenpairs(
        naive_gaussian(nodes[:, None], nodes[:, None], 0.7), 5
    )
    assert_allclose(gaussian_spectrum(0.7, 1, 5), values, rtol=1e-6)


@pytest.mark.parametrize(("dimension", "n_basis"), [(1, 1), (1, 3), (1, 40), (3, 3), (3, 40)])
@pytest.mark.slow
def test_intervals_cover_the_exact_gaussian_spectrum(dimension, n_basis):
    def missed(seed):
        X = np.random.default_rng(seed).standard_normal((900, dimension))
        model = KernelSpectrum(4, n_basis=n_basis, random_state=seed, working_memory=4).fit(X)
        return not brackets(model.certificate_, gaussian_spectrum(model.gamma_, dimension, 4))

    check(missed, coarse=n_basis < 40)


@pytest.mark.parametrize("n_basis", [2, 30])
@pytest.mark.slow
def test_with_fourier_features_they_cover_that_random_kernel(n_basis):
    def missed(seed):
        X = np.random.default_rng(seed).standard_normal((900, 2))
        model = KernelSpectrum(4, feature_map="fourier", n_basis=n_basis, random_state=seed, working_memory=4)
        found = model.fit(X).certificate_
        assert "Fourier" in str(found)
        return not brackets(found, fourier_spectrum(model.eigenfunctions_.basis.kernel, 4))

    check(missed)


SCATTER = np.random.default_rng(0).standard_normal((40, 3))
POPULATIONS = {
    "two atoms": (Population.of(np.eye(2), [3, 1]), "cosine"),
    "ties": (Population.of(np.eye(12)), "cosine"),
    "flat": (Population.of(np.eye(150)), "cosine"),
    "rare atoms that a pilot misses": (Population.of(100 * np.eye(4), [200, 1, 1, 1]), "gaussian"),
    "skewed": (Population.of(SCATTER, 0.8 ** np.arange(40)), "gaussian"),
    "callable": (Population.of(SCATTER), laplacian_kernel),
}


@pytest.mark.parametrize("name", POPULATIONS)
def test_intervals_cover_finite_populations(name):
    population, kernel = POPULATIONS[name]
    atoms = population.atoms

    def missed(seed):
        X = population.draw(300, np.random.default_rng(seed))
        model = KernelSpectrum(2, kernel=kernel, n_basis=15, random_state=seed).fit(X)
        if kernel == "gaussian":
            matrix = naive_gaussian(atoms, atoms, model.gamma_)
        else:
            matrix = cosine_similarity(atoms) if kernel == "cosine" else kernel(atoms)
        return not brackets(model.certificate_, population.eigenpairs(matrix, 2)[0])

    check(missed, coarse=name in ("flat", "callable"))


@pytest.mark.parametrize(
    ("settings", "widths"),
    [
        ({"n_basis": 60}, [0.07, 0.1, 0.13]),
        ({"n_basis": 30, "feature_map": "fourier"}, [0.07, 0.1, 0.13]),
        ({"n_basis": 4}, [0.4, 1.2, 2.5]),
    ],
)
def test_intervals_are_tight(settings, widths):
    X = np.random.default_rng(0).standard_normal((20_000, 1))
    model = KernelSpectrum(3, gamma=0.5, random_state=0, working_memory=8, **settings).fit(X)
    certificate = model.certificate_
    assert np.all((certificate.upper - certificate.lower) / model.eigenvalues_ < widths)
    assert certificate.lower[0] > certificate.upper[1]


def test_all_limits_together_spend_delta_once(monkeypatch):
    deltas, original = [], kernel_spectrum.energy_limits
    monkeypatch.setattr(kernel_spectrum, "energy_limits", lambda *a: deltas.append(a[4]) or original(*a))
    KernelSpectrum(5, random_state=0).fit(SCATTER)
    # The checks of the rows take 0.001.
    assert deltas == [pytest.approx(0.049 / 10)]


@pytest.mark.parametrize("feature_map", ["nystrom", "fourier"])
def test_counted_rows_reach_neither_the_kernel_nor_the_directions(feature_map, monkeypatch):
    seen, original = [], kernel_spectrum.measure_residuals
    monkeypatch.setattr(kernel_spectrum, "measure_residuals", lambda *a: seen.append(a) or original(*a))
    X = np.random.default_rng(0).standard_normal((300, 2))
    counted = split_rows(300, pilot_size("spectrum", 300), generator(0)).counted
    changed = X.copy()
    changed[counted] = 3 * X[counted] + 1
    for rows in (X, changed):
        KernelSpectrum(3, feature_map=feature_map, n_basis=30, random_state=0).fit(rows)
        assert_array_equal(seen[-1][0].collect(), rows[counted])
    assert_array_equal(seen[0][1](X), seen[1][1](X))
