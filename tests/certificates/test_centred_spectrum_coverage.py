"""The intervals of KernelSpectrum(center=True) against centred spectra that are known exactly."""

import numpy as np
import pytest
from coverage_check import assert_covers, assert_covers_with_power
from known_truths import Population, brackets, naive_gaussian
from numpy.testing import assert_array_equal
from sklearn.preprocessing import StandardScaler

from kernelpac import KernelSpectrum
from kernelpac.blocks import Rows
from kernelpac.certificates.spectra import kernel_bounds
from kernelpac.certificates.split import Budget, pilot_size, split_rows
from kernelpac.core.spectra.centring import Centre, least_variance
from kernelpac.estimators.inputs import generator
from kernelpac.learners.kernel_spectrum import learn_directions

DELTA = 0.05
SCATTER = np.random.default_rng(0).standard_normal((40, 3))
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(80)
NORMAL = Population.of(NODES[:, None], WEIGHTS)


def wave(rows, others):
    return np.cos(2 * (rows[:, :1] - others[:, :1].T))


def centred_spectrum(population, matrix, count):
    centring = np.eye(len(matrix)) - population.chances
    return population.eigenpairs(centring @ matrix @ centring.T, count)[0]


def truth_for(model, population):
    matrix = model.eigenfunctions_.basis.kernel(population.atoms, population.atoms)
    return centred_spectrum(population, matrix, model.n_components)


CASES = {
    "gaussian": (Population.of(SCATTER, 0.8 ** np.arange(40)), {}),
    "opposite rows": (Population.of(np.array([[1.0, 0], [-1, 0], [0, 1]]), [16, 3, 1]), {"kernel": "cosine"}),
    "a negative callable": (Population.of(SCATTER / 2), {"kernel": wave}),
    "fourier": (Population.of(SCATTER), {"feature_map": "fourier", "n_basis": 2}),
    "ties": (Population.of(np.eye(12)), {"kernel": "cosine"}),
    "rare rows that a pilot misses": (Population.of(100 * np.eye(4), [200, 1, 1, 1]), {"kernel": "laplace"}),
}


@pytest.mark.parametrize("name", CASES)
def test_intervals_cover_the_centred_spectrum(name):
    population, settings = CASES[name]

    def missed(seed):
        X = population.draw(300, np.random.default_rng(seed))
        model = KernelSpectrum(2, center=True, n_basis=25, assume_independent=True, random_state=seed)
        model.set_params(**settings).fit(X)
        return not brackets(model.certificate_, truth_for(model, population))

    assert_covers_with_power(missed, 40, DELTA)


@pytest.mark.parametrize("n_basis", [2, 20])
def test_a_misleading_pilot_cannot_make_them_false(n_basis):
    """Second moments about this pilot's mean are far above the variances."""
    truth = centred_spectrum(NORMAL, naive_gaussian(NORMAL.atoms, NORMAL.atoms, 0.5), 2)

    def missed(seed):
        rng = np.random.default_rng(seed)
        pilot = Rows(2 + rng.standard_normal((60, 1)))
        directions = learn_directions(pilot, rng, n_components=2, gamma=0.5, n_basis=n_basis, center=True)
        counted = Rows(rng.standard_normal((500, 1)))
        found = kernel_bounds.spectrum_certificate(
            directions, pilot, counted, 2, Budget(0.95), rng, center=True
        )
        return not brackets(found, truth)

    assert_covers(sum(map(missed, range(15))), 15, DELTA)


def test_the_lower_limit_subtracts_the_distance_to_the_pilot_s_mean():
    """Along the one direction that varies, the variance is 0.18 and the moment about that mean is 0.5."""
    rng = np.random.default_rng(0)
    pilot = Rows(np.repeat(np.eye(2), 30, axis=0))
    counted = Rows(np.repeat(np.eye(2), [1800, 200], axis=0))
    directions = learn_directions(pilot, rng, n_components=1, kernel="cosine", center=True)
    found = kernel_bounds.spectrum_certificate(directions, pilot, counted, 1, Budget(0.95), rng, center=True)
    assert 0.05 < found.lower[0] < 0.18 < found.upper[0]


@pytest.mark.parametrize(
    "settings", [{}, {"kernel": "laplace"}, {"kernel": "cosine"}, {"feature_map": "fourier"}, {"n_basis": 2}]
)
def test_no_row_lies_beyond_the_radius(settings):
    rng = np.random.default_rng(0)
    pilot = Rows(1 + rng.standard_normal((80, 2)))
    directions = learn_directions(pilot, rng, n_components=2, center=True, **{"n_basis": 5} | settings)
    centre = Centre.of(pilot, directions, rng)
    products = directions(5 * rng.standard_normal((5000, 2))) @ centre.scores
    assert (1 - 2 * products + centre.scores @ centre.scores).max() <= centre.squared_radius


def test_the_least_variance_allows_for_the_worst_mean():
    moment, drift, cost = 0.3, 0.1, 0.01
    deviation = least_variance(np.array([[moment]]), np.array([drift]), cost) ** 0.5
    farthest_mean = drift + deviation * (2 * cost) ** 0.5 + 2 * cost / 3
    assert 0.99 * moment < deviation**2 + farthest_mean**2 <= moment


@pytest.mark.parametrize(("n", "widths"), [(1000, [0.4, 0.47, 0.9]), (10_000, [0.11, 0.13, 0.2])])
def test_intervals_are_tight(n, widths):
    X = np.random.default_rng(0).standard_normal((n, 1))
    model = KernelSpectrum(3, center=True, gamma=0.5, n_basis=60, random_state=0, working_memory=8).fit(X)
    certificate = model.certificate_
    truth = truth_for(model, NORMAL)
    assert brackets(certificate, truth)
    assert np.all((certificate.upper - certificate.lower) / truth < widths)
    assert certificate.lower[0] > certificate.upper[1]
    assert "the centred form of the Gaussian kernel" in str(certificate)


def test_counted_rows_reach_neither_the_preprocessor_nor_the_centre(monkeypatch):
    seen, original = [], kernel_bounds.measure_residuals
    monkeypatch.setattr(kernel_bounds, "measure_residuals", lambda *a: seen.append(a) or original(*a))
    X = np.random.default_rng(0).standard_normal((300, 2))
    counted = split_rows(300, pilot_size("spectrum", 300), generator(0)).counted
    changed = X.copy()
    changed[counted] = 3 * X[counted] + 1
    model = KernelSpectrum(3, center=True, preprocessor=StandardScaler(), n_basis=30, random_state=0)
    means = [model.fit(rows).preprocessor_.mean_ for rows in (X, changed)]
    assert_array_equal(*means)
    assert_array_equal(seen[0][1](X), seen[1][1](X))
    assert_array_equal(seen[0][3], seen[1][3])
