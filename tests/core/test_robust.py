import numpy as np
import pytest
from numpy.testing import assert_allclose

from kernelpac import RobustCovariance, psi, robust_energy, robust_gram
from kernelpac.blocks import Rows
from kernelpac.core.covariance.moments import influence_weights, robust_moments
from kernelpac.core.covariance.robust import default_scale


def brute_force_energy(squares, scale):
    grid = np.geomspace(1e-7, 1.01 * squares.max(), 20_000)
    return grid[np.argmax(psi(scale * (squares / grid[:, None] - 1)).sum(axis=1) <= 0)]


def test_psi_is_odd_rising_bounded_and_between_its_envelopes():
    a = np.linspace(-5, 5, 2001)
    assert_allclose(psi([0, 0.5, 1, 7, np.inf]), [0, -np.log(0.625), np.log(2), np.log(2), np.log(2)])
    assert_allclose(psi(-a), -psi(a))
    assert np.all(np.diff(psi(a)) >= 0)
    assert np.all(-np.log(1 - a + a**2 / 2) <= psi(a) + 1e-15)
    assert np.all(psi(a) <= np.log(1 + a + a**2 / 2) + 1e-15)


@pytest.mark.parametrize("scale", [None, 0.01, 0.5, 3.0])
@pytest.mark.parametrize("zeros", [0, 25])
def test_the_energy_matches_brute_force(scale, zeros):
    X, theta = np.random.default_rng(0).standard_t(2.5, (101, 3)), np.array([1.0, -2.0, 0.5])
    X[:zeros] = 0
    squares, u = (X @ theta) ** 2, 2 * np.log(10) / len(X)
    default = squares.mean() * np.sqrt(u * (1 - u) / squares.var())
    expected = brute_force_energy(squares, scale or default)
    assert robust_energy(X, theta, scale=scale) == pytest.approx(expected, rel=2e-3)


def test_many_zero_projections_leave_no_root():
    X = np.zeros((100, 1))
    X[:5] = 1
    assert psi(0.5 * (X[:, 0] / 1e-12 - 1)).sum() < 0
    assert robust_energy(X, [1], scale=0.5) == 0
    assert robust_energy(X, [0]) == 0


def test_equal_squares_are_their_own_energy():
    assert robust_energy([[3], [-3], [3]], [2]) == pytest.approx(36)
    assert robust_energy([[3]], [2]) == pytest.approx(36)


def test_the_energy_is_quadratic_in_theta_at_any_scale():
    X, thetas = np.random.default_rng(0).standard_t(3, (200, 2)), np.array([[1.0, 2.0], [0.0, 1.0]])
    singly = np.array([robust_energy(X, theta) for theta in thetas])
    for factor in (1e-120, -1, 1e120):
        assert_allclose(robust_energy(X, factor * thetas), factor**2 * singly)


def test_one_row_cannot_move_the_energy_far_at_a_given_scale():
    X = np.random.default_rng(0).standard_normal((2000, 1))
    spoiled = np.vstack([X, [[1e8]]])
    assert robust_energy(spoiled, [1], scale=0.05) == pytest.approx(
        robust_energy(X, [1], scale=0.05), rel=0.02
    )


@pytest.mark.parametrize("wild", [[30], [1e6], [1e6] * 9, [1e3, 1e6, 1e20, 1e99]])
def test_a_few_wild_rows_do_not_set_the_default_scale(wild):
    X = np.random.default_rng(0).standard_normal((1000, 1))
    spoiled = np.vstack([X, np.array(wild)[:, None]])
    assert robust_energy(spoiled, [1]) == pytest.approx(robust_energy(X, [1]), rel=0.02 * len(wild))


def test_many_far_rows_are_the_tail_of_the_source():
    X = np.random.default_rng(0).standard_normal((1000, 1))
    X[:50] = 1000
    assert robust_energy(X, [1]) == pytest.approx(np.mean(X**2), rel=0.1)


@pytest.mark.parametrize("shape", [(1000, 5), (8000, 25), (100, 400)])
@pytest.mark.parametrize("wild", [1e6, 1e20, 1e99])
def test_a_wild_cell_hardly_moves_any_eigenvalue(shape, wild):
    X = np.random.default_rng(0).standard_normal(shape)
    clean = RobustCovariance(5, random_state=0).fit(X).eigenvalues_
    X[7, 2] = wild
    assert_allclose(RobustCovariance(5, random_state=0).fit(X).eigenvalues_, clean, rtol=0.04)


@pytest.mark.parametrize(("shape", "n_set"), [((300, 3), 9), ((1000, 3), 5), ((8000, 25), 8)])
@pytest.mark.parametrize("most", [1, 3])
def test_a_rare_flag_keeps_its_variance_and_leaves_the_others_theirs(shape, n_set, most):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape)
    X[:, -1] = 0
    X[rng.choice(len(X), n_set, replace=False), -1] = rng.integers(1, most + 1, n_set)
    covariance = RobustCovariance(assume_independent=True, random_state=0).fit(X).covariance_
    assert_allclose(covariance.diagonal(), X.var(axis=0), rtol=0.1)


@pytest.mark.parametrize("noise", [1e-6, 0.01, 0.05])
@pytest.mark.parametrize("seed", range(4))
def test_spikes_in_one_column_leave_the_other_variances_alone(noise, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((300, 3)) * [1, 1, noise]
    X[rng.choice(300, 8, replace=False), 2] = 1
    variances = robust_moments(Rows(X), centered=False).matrix.diagonal()
    assert_allclose(variances[:2], X.var(axis=0)[:2], rtol=0.15)


def test_a_wild_cell_in_a_rare_flag_is_still_outvoted():
    X = np.random.default_rng(0).standard_normal((1000, 3))
    X[:, -1] = 0
    X[:600:100, -1] = [1, 1, 1, 1, 1, 1e6]
    assert robust_moments(Rows(X), centered=False).matrix.diagonal().max() < 1.2


def test_a_given_scale_solves_its_equation_where_all_but_a_few_rows_are_equal():
    x = np.r_[np.ones(91), np.full(9, 5.0)]
    energy = robust_energy(x[:, None], [1], scale=0.01)
    assert psi(0.01 * (x**2 / energy - 1)).sum() == pytest.approx(0, abs=1e-9)


def test_polarisation_recovers_a_gaussian_gram_matrix():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((10_000, 3)) @ rng.standard_normal((3, 3))
    gram, plain = robust_gram(X), X.T @ X / len(X)
    assert_allclose(gram, plain, atol=0.01 * plain.max())
    axes = np.linalg.eigh(gram)[1].T
    assert_allclose(np.linalg.eigvalsh(gram), robust_energy(X, axes), rtol=0.02)


def test_polarisation_beats_the_sample_matrix_under_heavy_tails():
    robust, plain = [], []
    for seed in range(60):
        X = np.random.default_rng(seed).standard_t(3, (300, 3)) / np.sqrt(3)
        robust.append(np.sum((robust_gram(X) - np.eye(3)) ** 2))
        plain.append(np.sum((X.T @ X / len(X) - np.eye(3)) ** 2))
    assert np.mean(robust) < 0.7 * np.mean(plain)


def test_the_gram_matrix_follows_the_units_of_its_columns():
    X, units = np.random.default_rng(0).standard_t(4, (200, 3)), np.array([1e-6, 1, 1e6])
    assert_allclose(robust_gram(X * units), robust_gram(X) * np.outer(units, units), rtol=1e-5)


@pytest.mark.parametrize(
    ("X", "rank"),
    [(np.zeros((10, 3)), 0), (np.ones((10, 3)), 1), (np.random.default_rng(0).normal(size=(10, 20)), 10)],
)
def test_degenerate_rows_give_a_semi_definite_matrix_of_their_rank(X, rank):
    values = np.linalg.eigvalsh(robust_gram(X))
    assert values[0] > -1e-12
    assert np.count_nonzero(values > 1e-9) == rank


def test_the_one_pass_weights_turn_the_mean_into_the_energy():
    lengths = np.abs(np.random.default_rng(0).standard_t(3, 500))
    weights = influence_weights(lengths)
    level = robust_energy(lengths[:, None], [1])
    spread = np.sqrt(robust_energy(lengths[:, None] ** 2 - level, [1]))
    energy = robust_energy(lengths[:, None], [1], scale=default_scale(500) * level / spread)
    assert np.average(lengths**2, weights=weights) == pytest.approx(energy)


def test_the_one_pass_form_damps_an_outlier_whatever_the_blocks():
    X = np.random.default_rng(0).standard_normal((8000, 20))
    X[0] = 30
    plain = X.T @ X / len(X)
    gram = robust_moments(Rows(X), centered=True).matrix
    assert np.linalg.norm(gram - np.eye(20), 2) < 0.6 * np.linalg.norm(plain - np.eye(20), 2)
    assert_allclose(robust_moments(Rows(X, 0.5), centered=True).matrix, gram, atol=1e-10)


@pytest.mark.parametrize(
    ("X", "theta", "message"),
    [([[np.nan]], [1], "NaN"), ([[1]], [np.inf], "NaN"), ([[1, 2]], [1], "columns"), ([1, 2], [1], "2-D")],
)
def test_bad_input_is_named(X, theta, message):
    with pytest.raises(ValueError, match=message):
        robust_energy(X, theta)


@pytest.mark.parametrize("correlated", [False, True])
def test_rounding_does_not_move_the_gram_matrix(correlated):
    rng = np.random.default_rng(0)
    X = np.linalg.qr(rng.standard_t(4, (300, 6)))[0]
    if correlated:
        X = X @ rng.standard_normal((6, 6))
    gram = robust_gram(X)
    assert_allclose(robust_gram(X * (1 + 1e-14 * rng.standard_normal(X.shape))), gram, atol=1e-7 * gram.max())


def test_collinear_columns_leave_no_energy_in_their_null_space():
    mixing = np.random.default_rng(0).standard_normal((2, 5))
    values = np.linalg.eigvalsh(robust_gram(np.random.default_rng(1).standard_t(3, (200, 2)) @ mixing))
    assert np.count_nonzero(values > 1e-12 * values[-1]) == 2
