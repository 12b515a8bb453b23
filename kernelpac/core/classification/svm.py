"""The many-class margin SVM of Weston and Watkins, with the squared hinge.

It minimises Σ_c ‖θ_c‖²/2 + C Σ_i Σ_{c ≠ y_i} (1 − (s_{y_i} − s_c))₊², where s_c = ⟨θ_c, K_x⟩.
With class or sample weights, each row has a C of its own.
The intercept is a constant added to the kernel, so it is penalised like any other weight.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.core.classification.landmarks import boundary_landmarks
from kernelpac.core.classification.solver import Solution, Solver
from kernelpac.core.classification.working_design import WorkingDesign
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import FourierKernel, GaussianKernel, Kernel, LaplaceKernel
from kernelpac.core.thin_algebra import thin_product

# The constant added to the kernel. A larger one frees the intercept, but shortens the rest of each row.
INTERCEPT = 0.25
# Problems with more entries (rows × basis) first find the rows near the boundary.
_SCREEN_FROM = 2e7
# The scout that finds them need only be roughly right, so it has few rows,
_SCOUT_ROWS = 15_000
# few landmarks,
_SCOUT_BASIS = 500
# and few steps.
_SCOUT_STEPS = 20
# The first round only has to come close, so a sample of this many rows will do,
_FIRST_ROUND_ROWS = 40_000
# and it leaves most of the steps to the later rounds.
_FIRST_ROUND_STEPS = 5
# Rows whose lead is under 1 have a loss; this allows for leads that are still moving.
_NEAR_BOUNDARY = 1.1
# A row with a larger lead under the scout seldom comes near, and waits for a later round's check.
_MAY_COME_NEAR = 1.8
# The first round takes only rows that clearly have a loss under the scout.
_CLEARLY_VIOLATED = 0.9
# The preconditioner is exact for this many landmarks. On a modest working set, more would not pay.
_LEADING_LANDMARKS = 1000
# The curvature of a fit near its end, as a share of what it is at the start.
_CURVATURE_LEFT = 0.3
# The working set has at least this many rows for each basis vector, so that they determine the solution.
_MIN_ROWS_PER_VECTOR = 1.2
# A row's chance to become a landmark grows with its shortfall up to this, so that wrong labels do not rule.
_MOST_IMPORTANCE = 1.5
# Each round costs a pass over all the rows, and the working set seldom grows for long.
_MOST_ROUNDS = 8
# A round aims this much under the gap asked for, since rows outside the working set add to it.
_ROUND_TOLERANCE = 0.9
# From a trained start, a row is taken to violate its margin against at most this many classes.
_CLOSE_RIVALS = 10
# In rows for each basis vector: on so large a working set, a preconditioner for all the landmarks,
# measured on a sample of it, costs a few steps and saves a third or more of them.
_LARGE_FROM = 20
# That sample's rows for each basis vector.
_MEASURED_ROWS = 5
# There the objective is near its least long before the gap proves it. So the solver also stops
# once a few steps lower it by less than this share of the gap that was asked for.
_LEAST_GAIN = 0.05
# At most this many rows sit out the first round, to calibrate probabilities: plenty for one parameter.
_CALIBRATION_ROWS = 2000

# The weight of the loss: one for all rows, or one for each row.
Cost = float | np.ndarray
_BlockLoss = Callable[..., tuple[float, np.ndarray]]


@dataclass(frozen=True)
class SvmFit:
    """Trained scores and the solver's last state."""

    scores: Expansion
    solution: Solution
    # Scores and positions of rows that the model had not yet seen when it scored them, if any.
    unseen: tuple[np.ndarray, np.ndarray] | None = None


def squared_hinge(C: Cost, scores: np.ndarray, codes: np.ndarray) -> tuple[float, np.ndarray]:
    """The weighted loss of a block, and its gradient in the scores."""
    own = np.arange(len(codes)) * scores.shape[1] + codes
    shortfall = scores - scores.take(own)[:, None]
    shortfall += 1
    shortfall.put(own, 0)
    shortfall *= shortfall > 0
    # NumPy sums short rows far more slowly than `einsum` does.
    squares = np.einsum("ij,ij->i", shortfall, shortfall)
    shortfall.put(own, -np.einsum("ij->i", shortfall))
    if isinstance(C, np.ndarray):
        return float(C @ squares), 2 * C[:, None] * shortfall
    return C * float(squares.sum(dtype=np.float64)), 2 * C * shortfall


def costs_at(C: Cost, positions: np.ndarray) -> Cost:
    """The cost of some of the rows."""
    return C[positions] if isinstance(C, np.ndarray) else C


def _block_loss(C: Cost, codes: np.ndarray) -> tuple[_BlockLoss, tuple[np.ndarray, ...]]:
    """`squared_hinge` as a function of a block's scores, and the arrays that it takes beside them."""
    if isinstance(C, np.ndarray):
        return _hinge_with_row_costs, (codes, C)
    return partial(squared_hinge, C), (codes,)


def _hinge_with_row_costs(scores: np.ndarray, codes: np.ndarray, C: np.ndarray) -> tuple[float, np.ndarray]:
    return squared_hinge(C, scores, codes)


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
    least_gain: float = 0.0,
) -> Solution:
    """One convex solve on the rows of ``design``."""
    # Only a row's few violated margins bend the loss, and each class meets a part of them.
    mean_cost = float(np.mean(C))
    curvature = _CURVATURE_LEFT * 2 * mean_cost * len(design) * min(0.5, max(2 / start.shape[1], 0.1))
    # At zero every margin is violated, but from a trained start a row has few close rivals.
    n_violated = min(start.shape[1], _CLOSE_RIVALS) if start.any() else start.shape[1]
    loss, aligned = _block_loss(C, codes)
    return solver.minimise(
        loss,
        design,
        aligned,
        start,
        curvature=curvature,
        tol=tol,
        max_iter=max_iter,
        label=label,
        most_curvature=2 * mean_cost * len(design) * n_violated,
        least_gain=least_gain,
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
    is_small = len(rows) * n_basis < _SCREEN_FROM or n_basis <= _SCOUT_BASIS or len(rows) < 2 * n_basis
    if is_small:
        basis = _shuffled(Basis.drawn(kernel, rows, n_basis, rng, INTERCEPT))
        solver = Solver.measured(basis, rows, _LEADING_LANDMARKS)
        start = np.zeros((len(solver.basis), n_classes))
        solution = solve_svm(
            solver, solver.design(rows), codes, start, C, tol=tol, max_iter=max_iter, label="Training"
        )
        return SvmFit(_scores(solver, solution), solution)

    n_calibration = min(_CALIBRATION_ROWS, len(rows) // 20)
    calibration, others = np.split(rng.permutation(len(rows)), [n_calibration])
    scouted = np.sort(others[:_SCOUT_ROWS])
    scout = _scout(rows[scouted], codes[scouted], n_classes, kernel, costs_at(C, scouted), rng)
    lead = least_lead(scout.of(rows, "Finding the boundary", np.float32), codes)
    lead[calibration] = np.inf

    landmarks = None
    if not isinstance(kernel, FourierKernel):
        importance = _importance(lead, C)
        average = isinstance(kernel, GaussianKernel | LaplaceKernel)
        landmarks = boundary_landmarks(rows, codes, importance, n_basis, average, rng)
    solver = Solver(_shuffled(Basis(kernel, landmarks, INTERCEPT)), n_leading=_LEADING_LANDMARKS)
    if solver.basis.landmarks is None:
        start = np.zeros((len(solver.basis), n_classes))
    else:
        start = solver.interpolating(scout.of(Rows(solver.basis.landmarks)))

    n_working = max(int(_MIN_ROWS_PER_VECTOR * n_basis), np.count_nonzero(lead < _CLEARLY_VIOLATED))
    working = np.sort(np.argsort(lead, kind="stable")[:n_working])
    problem = _Problem(solver, rows, codes, C, WorkingDesign(solver, rows, codes))
    doubtful = np.union1d(np.flatnonzero(lead < _MAY_COME_NEAR), calibration)
    return _fit_on_working_sets(problem, start, working, doubtful, calibration, tol, max_iter, rng)


def _shuffled(basis: Basis) -> Basis:
    """The same span, with leading landmarks that stand for all however the rows were sorted."""
    if basis.landmarks is None:
        return basis
    return replace(basis, landmarks=np.random.default_rng(0).permutation(basis.landmarks))


def _importance(lead: np.ndarray, C: Cost) -> np.ndarray:
    """About each row's weight in the exact SVM, which is in proportion to its shortfall from the margin."""
    shortfall = np.minimum(_NEAR_BOUNDARY - lead, _MOST_IMPORTANCE)
    # Safe rows keep a small chance, the nearer ones more, in case too few rows are near the boundary.
    least = 1e-3 * np.exp(-np.clip(lead, 0, 50))
    importance = np.maximum(shortfall, least)
    if isinstance(C, np.ndarray):
        importance = importance * C
    return np.asarray(importance)


@dataclass(frozen=True)
class _Problem:
    """An SVM on many rows, solved on one working set after another."""

    solver: Solver
    rows: Rows
    codes: np.ndarray
    C: Cost
    designs: WorkingDesign

    def solve(
        self, chosen: np.ndarray, checked: np.ndarray, start: np.ndarray, tol: float, steps: int
    ) -> tuple[Solution, np.ndarray]:
        """The solution on the ``chosen`` rows, with its objective over the ``checked`` ones too.

        Also every row's lead, which is infinite for those that are neither.
        """
        chosen, design = self.designs.of(chosen)
        codes = self.codes[chosen]
        C = costs_at(self.C, chosen)
        least_gain = _LEAST_GAIN * tol if self.is_large(chosen) else 0.0
        solution = solve_svm(
            self.solver,
            design,
            codes,
            start,
            C,
            tol=tol,
            max_iter=steps,
            label="Training",
            least_gain=least_gain,
        )
        others = np.setdiff1d(checked, chosen)
        parts = (
            (chosen, design.through(partial(thin_product, coefficients=solution.coefficients))),
            (others, _scores(self.solver, solution).on(self.rows[others], self.solver.dtype)),
        )
        objective = solution.squared_norm / 2
        lead = np.full(len(self.rows), np.inf)
        for positions, scores in parts:
            block_loss, aligned = _block_loss(costs_at(self.C, positions), self.codes[positions])
            by_block = list(
                scores.each(partial(_loss_and_leads, block_loss), *aligned, label="Checking margins")
            )
            if by_block:
                objective += sum(loss for loss, _ in by_block)
                lead[positions] = np.concatenate([leads for _, leads in by_block])
        # Rows left out have dual variables of zero, so the chosen rows' dual bounds the whole problem.
        has_settled = solution.has_settled and objective - solution.objective < least_gain * objective
        return replace(solution, objective=objective, has_settled=has_settled), lead

    def is_large(self, working: np.ndarray) -> bool:
        """Whether a step on this working set is so dear that steps are worth saving."""
        return len(working) > _LARGE_FROM * len(self.solver.basis)


def _loss_and_leads(
    loss: _BlockLoss, scores: np.ndarray, codes: np.ndarray, *costs: np.ndarray
) -> tuple[float, np.ndarray]:
    return loss(scores, codes, *costs)[0], least_lead(scores, codes)


def _fit_on_working_sets(
    problem: _Problem,
    start: np.ndarray,
    working: np.ndarray,
    doubtful: np.ndarray,
    calibration: np.ndarray,
    tol: float,
    max_iter: int,
    rng: np.random.Generator,
) -> SvmFit:
    """Solve on the rows near the boundary, then check all rows, until the gap over all is small.

    The first round only finds the working set, so it checks no more than the ``doubtful`` rows.
    """
    solver = problem.solver
    every_row = np.arange(len(problem.rows))
    sample = np.sort(rng.permutation(working)[:_FIRST_ROUND_ROWS])
    solution, lead = problem.solve(sample, doubtful, start, tol, min(max_iter // 2, _FIRST_ROUND_STEPS))
    unseen_scores = _scores(solver, solution).of(problem.rows[calibration])
    n_iter = solution.n_iter
    # One row stays, so that the set is never empty. From here on it only grows, so that it cannot cycle.
    working = sample[:1]
    for round_number in range(_MOST_ROUNDS):
        if round_number > 0 and (solution.is_final(tol) or n_iter >= max_iter):
            break
        working = np.union1d(working, np.flatnonzero(lead < _NEAR_BOUNDARY))
        if round_number == 0 and problem.is_large(working):
            solver.condition_on(problem.rows[working], _MEASURED_ROWS)
        solution, lead = problem.solve(
            working, every_row, solution.coefficients, _ROUND_TOLERANCE * tol, max(1, max_iter - n_iter)
        )
        n_iter += solution.n_iter
    unseen = (unseen_scores, calibration)
    return SvmFit(_scores(solver, solution), replace(solution, n_iter=n_iter), unseen)


@single_threaded_blas()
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
