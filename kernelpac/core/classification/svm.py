"""The many-class margin SVM of Weston and Watkins, with the squared hinge.

It minimises Σ_c ‖θ_c‖²/2 + C Σ_i Σ_{c ≠ y_i} (1 − (s_{y_i} − s_c))₊², where s_c = ⟨θ_c, K_x⟩.
With class weights, each row has the C of its class y_i.
The intercept is a constant added to the kernel, so it is penalised like any other weight.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.classification.landmarks import boundary_landmarks
from kernelpac.core.classification.solver import Solution, Solver
from kernelpac.core.classification.thin_algebra import thin_product
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import FourierKernel, GaussianKernel, Kernel

INTERCEPT = 0.25
# Problems with more entries (rows × basis) first find the rows near the boundary.
_SCREEN_FROM = 2e7
_SCOUT_ROWS, _SCOUT_BASIS, _SCOUT_STEPS = 15_000, 500, 20
_FIRST_ROUND_ROWS, _FIRST_ROUND_STEPS = 40_000, 5
# Rows whose lead is under 1 have a loss; this allows for leads that are still moving.
_NEAR = 1.1
_ROUNDS = 8
_CLOSE_RIVALS = 10
# In rows for each basis vector: on so large a working set, a preconditioner measured on a sample
# of it costs about two steps and saves a quarter of them.
_MEASURED_FROM, _MEASURED_ROWS = 20, 5
_CALIBRATION_ROWS = 2000

# The weight of the loss: one for all rows, or one for each class.
Cost = float | np.ndarray


@dataclass(frozen=True)
class SvmFit:
    """Trained scores and the solver's last state."""

    scores: Expansion
    solution: Solution
    # Scores and classes of rows that the model had not yet seen when it scored them, if any.
    unseen: tuple[np.ndarray, np.ndarray] | None = None


def squared_hinge(C: Cost, scores: np.ndarray, codes: np.ndarray) -> tuple[float, np.ndarray]:
    """The weighted loss of a block, and its gradient in the scores."""
    own = np.arange(len(codes)), codes
    shortfall = np.maximum(scores - scores[own][:, None] + 1, 0)
    shortfall[own] = 0
    squares = np.square(shortfall)
    shortfall[own] = -shortfall.sum(axis=1)
    if isinstance(C, np.ndarray):
        return float(C[codes] @ squares.sum(axis=1, dtype=np.float64)), 2 * C[codes, None] * shortfall
    total = float(squares.sum(dtype=np.float64))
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
    C: Cost,
    *,
    tol: float,
    max_iter: int,
    label: str | None = None,
) -> Solution:
    """One convex solve on the rows of ``design``."""
    # Only a row's few violated margins bend the loss, and each class meets a part of them.
    mean_cost = float(C[codes].mean()) if isinstance(C, np.ndarray) else C
    curvature = 2 * mean_cost * len(design) * min(0.5, max(2 / start.shape[1], 0.1))
    # At zero every margin is violated, but from a trained start a row has few close rivals.
    bent = min(start.shape[1], _CLOSE_RIVALS) if start.any() else start.shape[1]
    return solver.minimise(
        partial(squared_hinge, C),
        design,
        (codes,),
        start,
        curvature=curvature,
        tol=tol,
        max_iter=max_iter,
        label=label,
        most_curvature=2 * mean_cost * len(design) * bent,
    )


def fit_svm(
    rows: Rows,
    codes: np.ndarray,
    n_classes: int,
    kernel: Kernel,
    C: Cost,
    n_basis: int,
    rng: np.random.Generator,
    *,
    tol: float,
    max_iter: int,
) -> SvmFit:
    """Train on all ``rows``, whose classes are coded 0 to ``n_classes`` − 1."""
    if len(rows) * n_basis < _SCREEN_FROM or n_basis <= _SCOUT_BASIS or len(rows) < 2 * n_basis:
        solver = Solver.measured(Basis.drawn(kernel, rows, n_basis, rng, INTERCEPT), rows)
        start = np.zeros((len(solver.basis), n_classes))
        solution = solve_svm(
            solver, solver.design(rows), codes, start, C, tol=tol, max_iter=max_iter, label="Training"
        )
        return SvmFit(_scores(solver, solution), solution)

    order = rng.permutation(len(rows))
    aside, others = np.split(order, [min(_CALIBRATION_ROWS, len(rows) // 20)])
    scouted = np.sort(others[:_SCOUT_ROWS])
    scout = _scout(rows[scouted], codes[scouted], n_classes, kernel, C, rng)
    lead = least_lead(scout.of(rows, "Finding the boundary", np.float32), codes)
    lead[aside] = np.inf
    landmarks = None
    if not isinstance(kernel, FourierKernel):
        need = np.maximum(np.minimum(_NEAR - lead, 1.5), 1e-3 * np.exp(-np.clip(lead, 0, 50)))
        if isinstance(C, np.ndarray):
            need = need * C[codes]
        landmarks = boundary_landmarks(rows, codes, need, n_basis, isinstance(kernel, GaussianKernel), rng)
    problem = _Problem(Solver(Basis(kernel, landmarks, INTERCEPT)), rows, codes, C)
    working = np.argsort(lead, kind="stable")[: max(int(1.2 * n_basis), np.count_nonzero(lead < _NEAR))]
    start = np.zeros((len(problem.solver.basis), n_classes))
    if landmarks is not None:
        start = problem.solver.interpolating(scout.of(Rows(landmarks)))
    return _fit_on_working_sets(problem, start, np.sort(working), aside, tol, max_iter, rng)


@dataclass
class _Problem:
    solver: Solver
    rows: Rows
    codes: np.ndarray
    C: Cost
    # The last round's rows and their design.
    _last: tuple[np.ndarray, Rows] | None = None

    def solve(
        self, chosen: np.ndarray, start: np.ndarray, tol: float, steps: int
    ) -> tuple[Solution, np.ndarray]:
        """The solution on the chosen rows with its objective over all rows, and every row's lead."""
        chosen, design = self._last = self._design(chosen)
        codes = self.codes[chosen]
        solution = solve_svm(
            self.solver, design, codes, start, self.C, tol=tol, max_iter=steps, label="Training"
        )
        others = np.delete(np.arange(len(self.rows)), chosen)
        parts = (
            (chosen, design.through(partial(thin_product, coefficients=solution.coefficients))),
            (others, _scores(self.solver, solution).on(self.rows[others], self.solver.dtype)),
        )
        objective, lead = solution.squared_norm / 2, np.empty(len(self.rows))
        for positions, scores in parts:
            job = partial(_loss_and_leads, self.C)
            if found := list(scores.each(job, self.codes[positions], label="Checking margins")):
                objective += sum(loss for loss, _ in found)
                lead[positions] = np.concatenate([leads for _, leads in found])
        # Rows left out have dual variables of zero, so the chosen rows' dual bounds the whole problem.
        return replace(solution, objective=objective), lead

    def _design(self, chosen: np.ndarray) -> tuple[np.ndarray, Rows]:
        """The chosen rows in some order, and their design, which takes over what it can of the last one."""
        design = None
        if self._last is not None and len(chosen) <= len(self._last[0]):
            kept = np.flatnonzero(np.isin(self._last[0], chosen))
            added = np.setdiff1d(chosen, self._last[0])
            chosen = np.concatenate([self._last[0][kept], added])
            design = self.solver.overwritten(self._last[1], kept, self.rows[added])
        # Two designs may not fit in memory.
        self._last = None
        return chosen, self.solver.design(self.rows[chosen]) if design is None else design


def _loss_and_leads(C: Cost, scores: np.ndarray, codes: np.ndarray) -> tuple[float, np.ndarray]:
    return squared_hinge(C, scores, codes)[0], least_lead(scores, codes)


def _fit_on_working_sets(
    problem: _Problem,
    start: np.ndarray,
    working: np.ndarray,
    aside: np.ndarray,
    tol: float,
    max_iter: int,
    rng: np.random.Generator,
) -> SvmFit:
    """Solve on the rows near the boundary, then check all rows, until the gap over all is small."""
    solver = problem.solver
    # The first round only has to come close, so a sample will do, and it leaves few steps for all the rows.
    sample = np.sort(rng.permutation(working)[:_FIRST_ROUND_ROWS])
    solution, lead = problem.solve(sample, start, tol, min(max_iter, _FIRST_ROUND_STEPS))
    unseen = _scores(solver, solution).of(problem.rows[aside]), problem.codes[aside]
    used, working = solution.n_iter, sample[:1]
    for turn in range(_ROUNDS):
        if solution.gap <= tol or used >= max_iter:
            break
        # From here on the set only grows, so that it cannot cycle.
        working = np.union1d(working, np.flatnonzero(lead < _NEAR))
        if turn == 0 and len(working) > _MEASURED_FROM * len(solver.basis):
            solver.condition_on(problem.rows[working], _MEASURED_ROWS)
        solution, lead = problem.solve(working, solution.coefficients, 0.9 * tol, max_iter - used)
        used += solution.n_iter
    return SvmFit(_scores(solver, solution), replace(solution, n_iter=used), unseen)


def _scout(
    rows: Rows, codes: np.ndarray, n_classes: int, kernel: Kernel, C: Cost, rng: np.random.Generator
) -> Expansion:
    """The scores of a small, quick model."""
    kernel = kernel.gaussian if isinstance(kernel, FourierKernel) else kernel
    solver = Solver(Basis.of_rows(kernel, rows, _SCOUT_BASIS, rng, INTERCEPT), rough=True)
    start = np.zeros((len(solver.basis), n_classes))
    solution = solve_svm(solver, solver.design(rows), codes, start, C, tol=0, max_iter=_SCOUT_STEPS)
    return _scores(solver, solution)


def _scores(solver: Solver, solution: Solution) -> Expansion:
    return Expansion(solver.basis, solution.coefficients.astype(np.float64))
