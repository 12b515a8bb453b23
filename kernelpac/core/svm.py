"""The many-class margin SVM of Weston and Watkins, with the squared hinge.

It minimises Σ_c ‖θ_c‖²/2 + C Σ_i Σ_{c ≠ y_i} (1 − (s_{y_i} − s_c))₊², where s_c = ⟨θ_c, K_x⟩.
The intercept is a constant added to the kernel, so it is penalised like any other weight.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.bases import Basis, Expansion
from kernelpac.core.kernels import FourierKernel, Kernel
from kernelpac.core.solver import Solution, Solver

INTERCEPT = 0.25
# Problems with more entries (rows × basis) first find the rows near the boundary.
_SCREEN_FROM = 2e7
_SCOUT_ROWS, _SCOUT_BASIS, _SCOUT_STEPS = 15_000, 500, 20
_FIRST_ROUND_STEPS = 15
# Rows whose lead is under 1 have a loss; these allow for leads that are still moving.
_NEAR_BY_SCOUT, _NEAR = 1.15, 1.15
_ROUNDS = 8
_CALIBRATION_ROWS = 2000


@dataclass(frozen=True)
class SvmFit:
    """Trained scores and the solver's last state."""

    scores: Expansion
    solution: Solution
    # Scores and classes of rows that the model had not yet seen when it scored them, if any.
    unseen: tuple[np.ndarray, np.ndarray] | None = None


def squared_hinge(C: float, scores: np.ndarray, codes: np.ndarray) -> tuple[float, np.ndarray]:
    """The weighted loss of a block, and its gradient in the scores."""
    own = np.arange(len(codes)), codes
    shortfall = np.maximum(scores - scores[own][:, None] + 1, 0)
    shortfall[own] = 0
    total = float(np.square(shortfall).sum(dtype=np.float64))
    shortfall[own] = -shortfall.sum(axis=1)
    return C * total, 2 * C * shortfall


def least_lead(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """By how much each row's own class leads its strongest rival."""
    own = np.arange(len(codes)), codes
    rivals = scores.copy()
    rivals[own] = -np.inf
    return np.asarray(scores[own] - rivals.max(axis=1))


def solve_svm(
    solver: Solver,
    design: Rows,
    codes: np.ndarray,
    start: np.ndarray,
    C: float,
    *,
    tol: float,
    max_iter: int,
    label: str | None = None,
) -> Solution:
    """One convex solve on the rows of ``design``."""
    # Only a row's few violated margins bend the loss, and each class meets a part of them.
    curvature = 2 * C * len(design) * min(0.5, 2 / start.shape[1])
    return solver.minimise(
        partial(squared_hinge, C),
        design,
        (codes,),
        start,
        curvature=curvature,
        tol=tol,
        max_iter=max_iter,
        label=label,
    )


def fit_svm(
    rows: Rows,
    codes: np.ndarray,
    n_classes: int,
    kernel: Kernel,
    C: float,
    n_basis: int,
    rng: np.random.Generator,
    *,
    tol: float,
    max_iter: int,
) -> SvmFit:
    """Train on all ``rows``, whose classes are coded 0 to ``n_classes`` − 1."""
    if len(rows) * n_basis < _SCREEN_FROM or n_basis <= _SCOUT_BASIS or len(rows) < 2 * n_basis:
        solver = Solver(Basis.drawn(kernel, rows, n_basis, rng, INTERCEPT))
        start = np.zeros((len(solver.basis), n_classes))
        solution = solve_svm(
            solver, solver.design(rows), codes, start, C, tol=tol, max_iter=max_iter, label="Training"
        )
        return SvmFit(_scores(solver, solution), solution)

    lead = _scouted_leads(rows, codes, n_classes, kernel, C, rng)
    aside = rng.choice(len(rows), min(_CALIBRATION_ROWS, len(rows) // 20), replace=False)
    lead[aside] = np.inf
    by_lead = np.argsort(lead, kind="stable")
    # Landmarks near the boundary describe it far better than random ones.
    pool = max(np.count_nonzero(lead < 1), int(1.2 * n_basis))
    solver = Solver(Basis.drawn(kernel, rows[np.sort(by_lead[:pool])], n_basis, rng, INTERCEPT))
    working = np.sort(by_lead[: max(pool, np.count_nonzero(lead < _NEAR_BY_SCOUT))])
    return _fit_on_working_sets(solver, rows, codes, n_classes, C, working, aside, tol, max_iter)


def _fit_on_working_sets(
    solver: Solver,
    rows: Rows,
    codes: np.ndarray,
    n_classes: int,
    C: float,
    working: np.ndarray,
    aside: np.ndarray,
    tol: float,
    max_iter: int,
) -> SvmFit:
    """Solve on the rows near the boundary, then check all rows, until the gap over all is small."""
    coefficients, unseen, used = np.zeros((len(solver.basis), n_classes)), None, 0
    for turn in range(_ROUNDS):
        steps = min(max_iter - used, max_iter if turn else _FIRST_ROUND_STEPS)
        solution = solve_svm(
            solver,
            solver.design(rows[working]),
            codes[working],
            coefficients,
            C,
            tol=0.8 * tol,
            max_iter=steps,
            label="Training",
        )
        coefficients, used = solution.coefficients, used + solution.n_iter
        scores = _scores(solver, solution).of(rows, "Checking margins", solver.dtype)
        unseen = unseen or (scores[aside], codes[aside])
        # Rows left out have dual variables of zero, so the working set's dual bounds the whole problem.
        objective = squared_hinge(C, scores, codes)[0] + solution.squared_norm / 2
        solution = replace(solution, objective=objective, n_iter=used)
        if solution.gap <= tol or used >= max_iter:
            break
        near = np.flatnonzero(least_lead(scores, codes) < _NEAR)
        # After the second round the set only grows, so that it cannot cycle.
        working = near if turn == 0 and len(near) else np.union1d(working, near)
    return SvmFit(_scores(solver, solution), solution, unseen)


def _scouted_leads(
    rows: Rows, codes: np.ndarray, n_classes: int, kernel: Kernel, C: float, rng: np.random.Generator
) -> np.ndarray:
    """Every row's lead under a small, quick model."""
    chosen = np.sort(rng.choice(len(rows), min(len(rows), _SCOUT_ROWS), replace=False))
    scout = kernel.gaussian if isinstance(kernel, FourierKernel) else kernel
    solver = Solver(Basis.drawn(scout, rows, _SCOUT_BASIS, rng, INTERCEPT))
    start = np.zeros((len(solver.basis), n_classes))
    solution = solve_svm(
        solver, solver.design(rows[chosen]), codes[chosen], start, C, tol=0, max_iter=_SCOUT_STEPS
    )
    return least_lead(_scores(solver, solution).of(rows, "Finding the boundary", solver.dtype), codes)


def _scores(solver: Solver, solution: Solution) -> Expansion:
    return Expansion(solver.basis, solution.coefficients.astype(np.float64))
