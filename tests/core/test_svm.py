import numpy as np
import pytest
from known_truths import GaussianClasses, naive_gaussian
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, minimize

from kernelpac.blocks import Rows
from kernelpac.core.classification import svm
from kernelpac.core.classification.solver import Solver
from kernelpac.core.classification.tangents import Tangents
from kernelpac.core.classification.working_design import WorkingDesign
from kernelpac.core.kernels.bases import Basis
from kernelpac.core.kernels.normalised import FourierKernel, GaussianKernel
from kernelpac.core.thin_algebra import Triangle

KERNEL = GaussianKernel(0.5, np.zeros(2))
SOURCE = GaussianClasses(3, radius=2)


def fit(X, y, n_basis, tol, kernel=KERNEL, memory=1024):
    rng = np.random.default_rng(0)
    return svm.fit_svm(Rows(X, memory), y, 3, kernel, 1.0, n_basis, rng, tol=tol, max_iter=2000)


def naive_loss(scores, y):
    shortfall = np.maximum(1 - scores[np.arange(len(y)), y][:, None] + scores, 0)
    return np.sum(shortfall**2) - len(y)


def naive_objective(scores, X, y):
    return naive_loss(scores(X), y) + np.trace(scores.basis.inner(scores.coefficients)) / 2


def dual_optimum(X, y):
    """Solve the dual, with one variable for each row and rival class, on the whole kernel matrix."""
    matrix = (naive_gaussian(X, X, 0.5) + svm.INTERCEPT) / (1 + svm.INTERCEPT)
    row, rival = np.nonzero(np.arange(3) != y[:, None])
    signs = np.eye(3)[y[row]] - np.eye(3)[rival]
    hessian = matrix[np.ix_(row, row)] * (signs @ signs.T) + np.eye(len(row)) / 2
    return -minimize(
        lambda a: (a @ hessian @ a / 2 - a.sum(), hessian @ a - 1),
        np.zeros(len(row)),
        jac=True,
        bounds=[(0, None)] * len(row),
        options={"ftol": 1e-14, "gtol": 1e-10},
    ).fun


def test_the_squared_hinge_and_its_gradient():
    rng = np.random.default_rng(0)
    scores, y = rng.standard_normal((7, 3)), rng.integers(3, size=7)
    loss, gradient = svm.squared_hinge(2.0, scores, y)
    assert loss == pytest.approx(2 * naive_loss(scores, y))
    numeric = approx_fprime(scores.ravel(), lambda flat: 2 * naive_loss(flat.reshape(7, 3), y))
    assert_allclose(gradient.ravel(), numeric, atol=1e-4)


@pytest.mark.parametrize("tol", [0.5, 0.03, 1e-6])
def test_the_duality_gap_brackets_an_independent_solve(tol, monkeypatch):
    # With every row as a landmark, the two problems are the same.
    monkeypatch.setattr(svm.Basis, "drawn", svm.Basis.of_rows)
    X, y = SOURCE.draw(60, np.random.default_rng(0))
    found, optimum = fit(X, y, 60, tol), dual_optimum(X, y)
    assert found.solution.gap <= tol
    # The jitter on the landmarks' kernel matrix raises the optimum a little.
    assert found.solution.dual <= optimum * (1 + 1e-4)
    assert optimum <= naive_objective(found.scores, X, y) <= found.solution.objective


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e3])
def test_tangents_limit_the_optimum_from_below_where_no_single_one_comes_close(dtype, scale):
    rng = np.random.default_rng(0)
    A, b = 3 * rng.normal(size=(40, 4)), scale * rng.normal(size=40)
    best = np.linalg.solve(A.T @ A + np.eye(4), A.T @ b)
    optimum = (best @ best + np.sum((A @ best - b) ** 2)) / 2
    tangents, limits, singles = Tangents(4, dtype), [], []
    for w in best + 0.03 * scale * rng.normal(size=(60, 4)):
        loss, slope = np.sum((A @ w - b) ** 2) / 2, A.T @ (A @ w - b)
        limits.append(tangents.limit_with(w.astype(dtype), loss, slope.astype(dtype)))
        singles.append(loss - slope @ w - slope @ slope / 2)
    assert max(singles) < 0.9 * optimum
    assert 0.95 * optimum < max(limits) <= optimum


def test_tangents_prove_the_gap_in_fewer_passes(monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.integers(6, size=2000)
    X = rng.normal(size=(6, 8))[y] + rng.normal(size=(2000, 8))
    solver = Solver(Basis(GaussianKernel(0.05, np.zeros(8)), X[:200], svm.INTERCEPT))
    design, start = solver.design(Rows(X)), np.zeros((200, 6))
    helped = svm.solve_svm(solver, design, y, start, 10.0, tol=0.05, max_iter=2000)
    monkeypatch.setattr(Tangents, "limit_with", lambda *_: 0.0)
    alone = svm.solve_svm(solver, design, y, start, 10.0, tol=0.05, max_iter=2000)
    assert helped.dual <= alone.objective
    assert helped.gap <= 0.05
    assert helped.n_iter < alone.n_iter


def test_blocks_and_caching_do_not_change_the_solution():
    X, y = SOURCE.draw(400, np.random.default_rng(0))
    assert_allclose(fit(X, y, 30, 1e-10, memory=0.05).scores(X), fit(X, y, 30, 1e-10).scores(X), atol=1e-3)


def test_float32_training_reaches_the_float64_optimum():
    X, y = SOURCE.draw(1000, np.random.default_rng(0))
    single, double = fit(X, y, 1000, 0.003), fit(X, y, 300, 1e-4)
    assert single.solution.coefficients.dtype == np.float32
    assert naive_objective(single.scores, X, y) == pytest.approx(double.solution.objective, rel=0.01)


@pytest.mark.parametrize(
    "kernel", [KERNEL, FourierKernel(KERNEL, np.random.default_rng(0).standard_normal((2, 60)))]
)
def test_screening_solves_the_same_problem_as_the_plain_path(kernel, monkeypatch):
    X, y = SOURCE.draw(3000, np.random.default_rng(0))
    plain = fit(X, y, 200, 1e-3, kernel)
    monkeypatch.setattr(svm, "_SCREEN_FROM", 0)
    monkeypatch.setattr(svm, "_SCOUT_BASIS", 40)
    screened = fit(X, y, 200, 1e-3, kernel)
    assert plain.unseen is None
    assert screened.unseen is not None
    assert screened.solution.gap <= 1e-3
    # The gap must be about all rows, not the working set; the jitter accounts for the tolerance.
    assert naive_objective(screened.scores, X, y) == pytest.approx(screened.solution.objective, rel=5e-3)
    # Screening draws other landmarks, so the optimum to compare with is that of its own basis.
    solver = Solver(screened.scores.basis)
    start = np.zeros_like(screened.scores.coefficients)
    whole = svm.solve_svm(solver, solver.design(Rows(X)), y, start, 1.0, tol=1e-5, max_iter=2000)
    assert screened.solution.dual <= whole.objective
    assert screened.solution.objective == pytest.approx(whole.objective, rel=1.1e-3)
    assert np.mean(screened.scores(X).argmax(axis=1) == plain.scores(X).argmax(axis=1)) > 0.99


@pytest.mark.parametrize("memory", [1024, 0.06, 1e-4], ids=["all rows fit", "some fit", "none fits"])
def test_a_working_design_follows_its_rows_as_they_change(memory):
    rng = np.random.default_rng(0)
    X, y = SOURCE.draw(700, rng)
    solver = Solver(Basis(KERNEL, X[:20], svm.INTERCEPT))
    designs = WorkingDesign(solver, Rows(X, memory), y)
    for size in (500, 300, 450, 700):
        chosen = np.sort(rng.choice(700, size, replace=False))
        order, design = designs.of(chosen)
        assert np.array_equal(np.sort(order), chosen)
        assert_allclose(design.collect(), solver.basis.design(X[order]))


def test_a_preconditioner_that_is_exact_for_few_landmarks_reaches_the_same_optimum():
    X, y = SOURCE.draw(3000, np.random.default_rng(0))
    basis = Basis(KERNEL, X[:200], svm.INTERCEPT)
    start = np.zeros((200, 3))
    exact, partial = (
        svm.solve_svm(solver, solver.design(Rows(X)), y, start, 1.0, tol=1e-4, max_iter=2000)
        for solver in (Solver(basis), Solver(basis, n_leading=50))
    )
    assert partial.objective == pytest.approx(exact.objective, rel=1e-4)
    assert partial.n_iter < 2 * exact.n_iter


def test_a_preconditioner_measured_on_the_rows_mends_unrepresentative_landmarks():
    X, y = SOURCE.draw(3000, np.random.default_rng(0))
    solver = Solver(Basis(KERNEL, X[:60] / 6, svm.INTERCEPT))
    design, start = solver.design(Rows(X)), np.zeros((60, 3))
    guessed = svm.solve_svm(solver, design, y, start, 1.0, tol=1e-4, max_iter=2000)
    solver.condition_on(Rows(X), rows_per_vector=5)
    measured = svm.solve_svm(solver, design, y, start, 1.0, tol=1e-4, max_iter=2000)
    assert measured.objective == pytest.approx(guessed.objective, rel=1e-4)
    assert measured.n_iter < guessed.n_iter / 2


def test_a_large_working_set_reaches_the_same_optimum(monkeypatch):
    X, y = SOURCE.draw(3000, np.random.default_rng(0))
    monkeypatch.setattr(svm, "_SCREEN_FROM", 0)
    monkeypatch.setattr(svm, "_SCOUT_BASIS", 40)
    monkeypatch.setattr(svm, "_LARGE_FROM", np.inf)
    guessed = fit(X, y, 100, 1e-4).solution
    monkeypatch.setattr(svm, "_LARGE_FROM", 0)
    measured = fit(X, y, 100, 1e-4).solution
    assert measured.n_iter != guessed.n_iter
    assert measured.objective == pytest.approx(guessed.objective, rel=1e-4)


def test_a_large_working_set_stops_once_its_objective_has_settled(monkeypatch):
    X, y = GaussianClasses(3, radius=1).draw(6000, np.random.default_rng(0))
    monkeypatch.setattr(svm, "_SCREEN_FROM", 0)
    monkeypatch.setattr(svm, "_SCOUT_BASIS", 40)
    # Planes would prove the gap of so small a problem at once.
    monkeypatch.setattr(Tangents, "limit_with", lambda *_: 0.0)

    def solved():
        rng = np.random.default_rng(0)
        return svm.fit_svm(Rows(X), y, 3, KERNEL, 1e5, 100, rng, tol=0.05, max_iter=2000).solution

    settled = solved()
    monkeypatch.setattr(svm, "_LEAST_GAIN", 0)
    proven = solved()
    assert settled.has_settled
    assert settled.n_iter < proven.n_iter
    assert settled.dual <= proven.objective
    assert settled.objective == pytest.approx(proven.objective, rel=0.01)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_large_triangle_is_solved_in_strips_as_at_once(transposed):
    rng = np.random.default_rng(0)
    upper = np.asfortranarray(np.triu(rng.normal(size=(1700, 1700))) + 50 * np.eye(1700))
    right = rng.normal(size=(1700, 3))
    found = Triangle(upper).solve(right, transposed)
    np.testing.assert_allclose((upper.T if transposed else upper) @ found, right, atol=1e-10)
