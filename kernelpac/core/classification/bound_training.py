"""Train a classifier by minimising its margin bound.

Nothing here needs to be exact. The bound holds for every θ at once, and the certificate
is computed afresh from the θ that comes out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtr

from kernelpac.blocks import Rows
from kernelpac.core.classification.margin_bounds import leads, least_divergence, pac_bayes_kl
from kernelpac.core.classification.solver import Solution, Solver
from kernelpac.core.classification.svm import solve_svm
from kernelpac.core.downhill import downhill
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import CosineKernel, Kernel

# Fixed grids: a certificate pays for every point of each.
MARGINS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0)
PRIOR_SCALES = (4.0, 16.0, 64.0, 256.0)

# Near a trained prior the leads are long already, so only the larger margins are worth a look:
# these to train towards, and these to state the bound at.
_PRIOR_TRAINING_MARGINS = MARGINS[8:]
_PRIOR_FINAL_MARGINS = MARGINS[6:]

# Gauss–Hermite quadrature over the noise on a row's own score. A few nodes suffice to guide a search.
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
_NODE_WEIGHTS /= _NODE_WEIGHTS.sum()
# Where the walk along the margins starts. It affects speed alone.
_FIRST_MARGIN = 1.25
# Under a wide prior a long θ costs little, so the best margin is larger.
_FIRST_WIDE_PRIOR_MARGIN = 3.5
# The bound is estimated on this many rows while its scale and margin are searched for.
_SEARCH_ROWS = 6000
# With few columns every row is cheap, and a small sample's luck would decide between close bounds.
_LINEAR_SEARCH_ROWS = 60_000
# Candidates are compared on a problem with at most this many rows, which ranks them cheaply,
TRIAL_ROWS = 15_000
# and with at most this many landmarks.
_TRIAL_BASIS = 600
# Each round linearises the bound and descends on it. Later rounds gain little for their passes over the rows,
_ROUNDS = 3
# but a linear model's passes are cheap.
_LINEAR_ROUNDS = 6
# The solver's steps in a round. The next round moves the objective, so an exact solve would be wasted.
_STEPS_PER_ROUND = 15
# Rounds stop once one fails to bring the bound below this share of the last.
_MIN_PROGRESS = 0.998
# Training on the whole problem is not expected to bring a trial's bound below this share of it.
_MOST_GAIN = 0.7
# Under a wide prior θ may be longer, by up to this logarithm.
_WIDE_PRIOR_LOG_LENGTH = 2.5
# No node of the noise overturns a lead this long, and its cube cannot overflow.
_SURE_LEAD = 20.0
# The normal law is about (1 + tanh(a·x + b·x³)) / 2, with these a and b.
_TANH_LINEAR = 0.79788
_TANH_CUBIC = 0.035677


@dataclass(frozen=True)
class Counted:
    """The counted rows whose class the model knows, with what the bound needs."""

    rows: Rows
    codes: np.ndarray
    # They add up to 1, less the weight of rows of other classes, which always count as errors.
    weights: np.ndarray
    n: int
    delta: float
    # The coordinates of θ on which the prior may be wider than the posterior; see `least_divergence`.
    dimension: int = 0

    def weighted_sample(self, size: int, rng: np.random.Generator) -> "Counted":
        """A sample that stands for all the rows, to guide a search."""
        if len(self.codes) <= size:
            return self
        chosen = self.sample_positions(size, rng)
        weights = self.weights[chosen] * (self.weights.sum() / self.weights[chosen].sum())
        return replace(self, rows=self.rows[chosen], codes=self.codes[chosen], weights=weights)

    def sample_positions(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """At most ``size`` row numbers, in order."""
        return np.sort(rng.permutation(len(self.codes))[:size])


@dataclass(frozen=True)
class Posterior:
    """θ = prior_scale·θ₀ + shift, and the points of the grids at which to state its bounds."""

    scores: Expansion
    shift: np.ndarray
    margin: float
    # The randomised classifier is centred on this multiple of θ.
    gibbs_scale: float
    estimated_bound: float
    n_iter: int


def train_over_kernels(
    kernels: Sequence[Kernel],
    counted: Counted,
    n_classes: int,
    n_basis: int,
    rng: np.random.Generator,
    to_beat: float = math.inf,
) -> Posterior:
    """Pick the kernel whose bound looks least on a small problem, then train on the whole one.

    If the small problem's bound is far above ``to_beat``, its posterior is returned.
    """
    kernel = kernels[0]
    if len(kernels) > 1:
        sample = counted.weighted_sample(TRIAL_ROWS, rng)
        landmarks = sample.rows.sample(min(n_basis, _TRIAL_BASIS), rng).collect()

        def trial(kernel: Kernel) -> tuple[Kernel, Posterior]:
            # A Fourier kernel is judged by the Gaussian that it approximates, which costs less.
            basis = Basis(getattr(kernel, "gaussian", kernel), landmarks)
            return kernel, _train_from_zero(Solver(basis), sample, n_classes, rng, rounds=0)

        kernel, best = downhill(kernels, trial, lambda tried: tried[1].estimated_bound, len(kernels) // 2)
        if _MOST_GAIN * min(best.estimated_bound, 1) > to_beat:
            return best
    solver = Solver.measured(Basis.drawn(kernel, counted.rows, n_basis, rng), counted.rows)
    return _train_from_zero(solver, counted, n_classes, rng, rounds=_ROUNDS)


def train_linear(
    counted: Counted, n_classes: int, rng: np.random.Generator, rounds: int = _LINEAR_ROUNDS
) -> Posterior:
    """Minimise the bound over linear scores of rows with few columns, each row scaled to length 1."""
    n_columns = counted.dimension // (n_classes - 1)
    solver = Solver(Basis(CosineKernel(), np.eye(n_columns)))
    solver.condition_on(counted.rows, rows_per_vector=20)
    return _train_from_zero(solver, counted, n_classes, rng, rounds)


def _train_from_zero(
    solver: Solver, counted: Counted, n_classes: int, rng: np.random.Generator, rounds: int
) -> Posterior:
    """Minimise the bound under a prior centred on zero, starting from the SVM."""
    design = solver.design(counted.rows)
    # This C makes the SVM's balance of norm and loss roughly the bound's.
    C = counted.n / len(design) * 0.25
    start = np.zeros((len(solver.basis), n_classes))
    solution = solve_svm(solver, design, counted.codes, start, C, tol=0.05, max_iter=_STEPS_PER_ROUND)
    search_rows = _LINEAR_SEARCH_ROWS if counted.dimension else _SEARCH_ROWS
    landscape = _Landscape(design, counted, rng, search_rows)
    best: Posterior | None = None
    margin = _FIRST_WIDE_PRIOR_MARGIN if counted.dimension else _FIRST_MARGIN
    n_iter = 0
    for round_number in range(rounds + 1):
        n_iter += solution.n_iter
        lead = landscape.leads(solution.coefficients)
        bound, scale, margin = landscape.best_margin(lead, solution.squared_norm, margin)
        if best is not None and bound >= _MIN_PROGRESS * best.estimated_bound:
            break
        shift = scale * solution.coefficients.astype(np.float64)
        best = Posterior(Expansion(solver.basis, shift), shift, margin, 1.0, bound, n_iter)
        best_lead = scale * lead
        best_squared_norm = scale**2 * solution.squared_norm
        # A vacuous bound is no guide, and the SVM is the better classifier.
        if round_number == rounds or bound >= 1:
            break
        divergence, variance = least_divergence(best_squared_norm, counted.dimension)
        weight = variance * landscape.risk_weight(best_lead - margin, divergence)
        solution = _descend(solver, design, counted, shift, None, margin, weight)
    assert best is not None
    # Without rounds this is a trial, of which only the bound is read.
    if not rounds:
        return best
    _, gibbs_scale = landscape.best_scale(best_lead, best_squared_norm, margin=0.0)
    return replace(best, gibbs_scale=gibbs_scale)


def train_near_prior(prior: Expansion, counted: Counted, rng: np.random.Generator) -> Posterior:
    """Minimise the bound under a prior centred on a multiple of ``prior``, an SVM from other rows."""
    solver = Solver(prior.basis)
    design = solver.design(counted.rows)
    landscape = _Landscape(design, counted, rng, len(design))
    prior_scores = _scores_of(design, prior.coefficients.astype(solver.dtype))
    prior_lead = leads(prior_scores, counted.codes)
    best: Posterior | None = None
    n_iter = 0
    # A small scale leaves θ room to learn and a large one loses least to the noise, so try several.
    for scale in PRIOR_SCALES:
        _, margin = landscape.least_bound(scale * prior_lead, 0.0, _PRIOR_TRAINING_MARGINS)
        weight = landscape.risk_weight(scale * prior_lead - margin, 0.0)
        start = np.zeros_like(prior.coefficients)
        solution = _descend(solver, design, counted, start, scale * prior_scores, margin, weight)
        n_iter += solution.n_iter
        lead = scale * prior_lead + landscape.leads(solution.coefficients)
        bound, margin = landscape.least_bound(lead, solution.squared_norm / 2, _PRIOR_FINAL_MARGINS)
        if best is None or bound < best.estimated_bound:
            shift = solution.coefficients.astype(np.float64)
            scores = Expansion(prior.basis, scale * prior.coefficients + shift)
            best = Posterior(scores, shift, margin, 1.0, bound, n_iter)
    assert best is not None
    return best


def _scores_of(design: Rows, coefficients: np.ndarray) -> np.ndarray:
    return design.through(lambda block: block @ coefficients).collect()


class _GridPoint(NamedTuple):
    """A margin, the best multiple of θ for it, and the bound there."""

    bound: float
    scale: float
    margin: float


class _Landscape:
    """Quick estimates of the bound, from a sample of the counted rows."""

    def __init__(self, design: Rows, counted: Counted, rng: np.random.Generator, size: int) -> None:
        chosen = counted.sample_positions(size, rng)
        self.design = design[chosen]
        self.codes = counted.codes[chosen]
        self.counted = counted
        # The weight of the rows whose class the model knows. The others always count as errors.
        self.known_weight = counted.weights.sum()
        self.weights = counted.weights[chosen] * (self.known_weight / counted.weights[chosen].sum())

    def leads(self, coefficients: np.ndarray) -> np.ndarray:
        """The sample's leads, in the memory order and the precision that `_rough_miss` reads fastest."""
        return np.asfortranarray(leads(_scores_of(self.design, coefficients), self.codes), np.float32)

    def risk(self, lead: np.ndarray) -> float:
        """About the share of rows on which noise overturns a lead."""
        return float(
            1 - self.known_weight + self.weights @ _rough_miss(lead.T.astype(np.float32, copy=False))
        )

    def bound(self, lead: np.ndarray, divergence: float, margin: float) -> float:
        """The deployed bound, not cut off at 1."""
        perturbed = pac_bayes_kl(self.risk(lead - margin), divergence, self.counted.n, self.counted.delta)
        return perturbed / float(ndtr(margin / math.sqrt(2)))

    def least_bound(
        self, lead: np.ndarray, divergence: float, margins: Sequence[float]
    ) -> tuple[float, float]:
        """The least bound over ``margins``, and the margin."""
        return min((self.bound(lead, divergence, margin), margin) for margin in margins)

    def best_scale(self, lead: np.ndarray, squared_norm: float, margin: float) -> tuple[float, float]:
        """The least bound over multiples of θ, and the multiple."""
        # This multiple of θ has a divergence ‖θ‖²/2 of 1.
        unit = math.sqrt(2 / max(squared_norm, 1e-12))

        def bound(log_length: float) -> float:
            length = math.exp(log_length)
            divergence, _ = least_divergence(2 * length**2, self.counted.dimension)
            return self.bound(length * unit * lead, divergence, margin)

        # The divergence of a useful θ lies between 0.1 and n.
        shortest = -1.2
        longest = math.log(self.counted.n) / 2
        if self.counted.dimension:
            longest += _WIDE_PRIOR_LOG_LENGTH
        best = minimize_scalar(bound, bounds=(shortest, longest), method="bounded", options={"xatol": 0.02})
        return float(best.fun), math.exp(best.x) * unit

    def best_margin(self, lead: np.ndarray, squared_norm: float, start: float) -> _GridPoint:
        """Walk along the margins from ``start`` while the bound falls."""

        def point_at(margin: float) -> _GridPoint:
            bound, scale = self.best_scale(lead, squared_norm, margin)
            return _GridPoint(bound, scale, margin)

        return downhill(MARGINS, point_at, lambda point: point.bound, MARGINS.index(start))

    def risk_weight(self, lead: np.ndarray, divergence: float) -> float:
        """The w for which the bound, to first order, is a function of divergence + w·risk."""
        risk = min(max(self.risk(lead), 1e-9), 0.99)
        limit = min(pac_bayes_kl(risk, divergence, self.counted.n, self.counted.delta), 0.999)
        return self.counted.n * math.log(limit * (1 - risk) / (risk * (1 - limit)))


def _descend(
    solver: Solver,
    design: Rows,
    counted: Counted,
    start: np.ndarray,
    centre: np.ndarray | None,
    margin: float,
    weight: float,
) -> Solution:
    """Lower ‖θ‖²/2 + ``weight``·risk. ``centre`` has the prior centre's scores, if that is not zero."""
    aligned: tuple[np.ndarray, ...] = (counted.codes, weight * counted.weights)
    if centre is not None:
        aligned += (centre,)
    return solver.minimise(
        partial(noisy_margin_loss, margin),
        design,
        aligned,
        start,
        curvature=0.01 * weight,
        tol=1e-4,
        max_iter=_STEPS_PER_ROUND,
        label="Tightening the bound",
    )


def noisy_margin_loss(
    margin: float,
    scores: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    centre: np.ndarray | float = 0.0,
) -> tuple[float, np.ndarray]:
    """About the weighted chance that noisy scores miss ``margin``, and its gradient in the scores."""
    by_class = np.ascontiguousarray((scores + centre).T)
    own = codes, np.arange(len(codes))
    lead = (by_class[own] - margin - by_class).clip(-_SURE_LEAD, _SURE_LEAD).astype(np.float32)
    lead[own] = _SURE_LEAD
    missed = np.zeros(len(codes), np.float32)
    gradient = np.zeros_like(lead)
    for shifted, weight, derivative in _quadrature(lead, len(lead) - 1):
        beats = _rough_normal(shifted)
        beats_all = beats.prod(axis=0)
        missed += weight * (1 - beats_all)
        # Tiny slopes would turn subnormal in float32, and slow BLAS down.
        beats_all[beats_all < 1e-15] = 0
        log_slope = (1 - beats) * (2 * _TANH_LINEAR + 6 * _TANH_CUBIC * shifted * shifted)
        gradient += log_slope * (weight * derivative * beats_all)
    gradient[own] = -gradient.sum(axis=0)
    return float(weights @ missed), (gradient * weights).T


def _rough_miss(by_rival: np.ndarray) -> np.ndarray:
    """About the chance that noise overturns some lead, for leads of shape (rivals, rows)."""
    lead = by_rival.clip(-_SURE_LEAD, _SURE_LEAD)
    missed = np.zeros(lead.shape[1], lead.dtype)
    for shifted, weight, _ in _quadrature(lead, len(lead)):
        missed += weight * (1 - _rough_normal(shifted).prod(axis=0))
    return missed


def _rough_normal(x: np.ndarray) -> np.ndarray:
    """The normal law to within 2e-4, which will do for a search and is many times quicker."""
    values = x * x
    values *= _TANH_CUBIC
    values += _TANH_LINEAR
    values *= x
    np.tanh(values, out=values)
    values += 1
    values *= 0.5
    return np.asarray(values)


def _quadrature(lead: np.ndarray, n_rivals: int) -> list[tuple[np.ndarray, float, float]]:
    """Leads as they stand at each node of the own class's noise, with its weight and their slope."""
    if n_rivals == 1:
        return [(lead / math.sqrt(2), 1.0, 1 / math.sqrt(2))]
    return [
        (lead + node, weight, 1.0)
        for node, weight in zip(_NODES.tolist(), _NODE_WEIGHTS.tolist(), strict=True)
    ]
