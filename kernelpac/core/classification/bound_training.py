"""Train a classifier by minimising its margin bound.

Nothing here needs to be exact. The bound holds for every θ at once, and the certificate
is computed afresh from the θ that comes out.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtr

from kernelpac.blocks import Rows
from kernelpac.core.classification.margin_bounds import leads, least_divergence, pac_bayes_kl
from kernelpac.core.classification.solver import Solution, Solver
from kernelpac.core.classification.svm import solve_svm
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import CosineKernel, Kernel

# Fixed grids: a certificate pays for every point of each.
MARGINS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0)
PRIOR_SCALES = (4.0, 16.0, 64.0, 256.0)

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
_NODE_WEIGHTS /= _NODE_WEIGHTS.sum()
_USUAL_MARGIN = 1.25
_SEARCH_ROWS, _LINEAR_SEARCH_ROWS = 6000, 60_000
TRIAL_ROWS, _TRIAL_BASIS = 15_000, 600
_ROUNDS, _LINEAR_ROUNDS, _STEPS = 3, 6, 15
# Training on the whole problem is not expected to bring a trial's bound below this share of it.
_MOST_GAIN = 0.7
# Under a wide prior θ may be longer, by up to this logarithm.
_WIDER = 2.5
# A rival that trails by this much wins too seldom to matter in a search.
_SAFE_LEAD = 6.5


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

        @cache
        def trial(at: int) -> Posterior:
            basis = Basis(getattr(kernels[at], "gaussian", kernels[at]), landmarks)
            return _train_from_zero(Solver(basis), sample, n_classes, rng, rounds=0)

        at = downhill(lambda at: trial(at).estimated_bound, len(kernels) // 2, len(kernels))
        if _MOST_GAIN * min(trial(at).estimated_bound, 1) > to_beat:
            return trial(at)
        kernel = kernels[at]
    solver = Solver.measured(Basis.drawn(kernel, counted.rows, n_basis, rng), counted.rows)
    return _train_from_zero(solver, counted, n_classes, rng, rounds=_ROUNDS)


def train_linear(
    counted: Counted, n_classes: int, rng: np.random.Generator, rounds: int = _LINEAR_ROUNDS
) -> Posterior:
    """Minimise the bound over linear scores of rows with few columns, each row scaled to length 1."""
    solver = Solver(Basis(CosineKernel(), np.eye(counted.dimension // (n_classes - 1))))
    solver.condition_on(counted.rows, rows_per_vector=20)
    return _train_from_zero(solver, counted, n_classes, rng, rounds)


def downhill(height: Callable[[int], float], start: int, size: int) -> int:
    """Walk along a grid, on which a bound falls and then rises, to its lowest point."""
    at = start
    while (best := min(range(max(at - 1, 0), min(at + 2, size)), key=height)) != at:
        at = best
    return at


def _train_from_zero(
    solver: Solver, counted: Counted, n_classes: int, rng: np.random.Generator, rounds: int
) -> Posterior:
    """Minimise the bound under a prior centred on zero, starting from the SVM."""
    design = solver.design(counted.rows)
    # This C makes the SVM's balance of norm and loss roughly the bound's.
    C = counted.n / len(design) * 0.25
    start = np.zeros((len(solver.basis), n_classes))
    solution = solve_svm(solver, design, counted.codes, start, C, tol=0.05, max_iter=_STEPS)
    # With few columns every row is cheap, and a sample's luck would decide between close bounds.
    landscape = _Landscape(design, counted, rng, _LINEAR_SEARCH_ROWS if counted.dimension else _SEARCH_ROWS)
    best, n_iter = None, 0
    for turn in range(rounds + 1):
        n_iter += solution.n_iter
        lead, norm = landscape.leads(solution.coefficients), solution.squared_norm
        bound, scale, margin = landscape.best_margin(lead, norm, best.margin if best else _USUAL_MARGIN)
        shift = scale * solution.coefficients.astype(np.float64)
        if best is not None and bound >= 0.998 * best.estimated_bound:
            break
        best = Posterior(Expansion(solver.basis, shift), shift, margin, 1.0, bound, n_iter)
        best_lead, best_norm = scale * lead, scale**2 * norm
        # A vacuous bound is no guide, and the SVM is the better classifier.
        if turn == rounds or bound >= 1:
            break
        divergence, variance = least_divergence(scale**2 * norm, counted.dimension)
        weight = variance * landscape.risk_weight(scale * lead - margin, divergence)
        solution = _descend(solver, design, counted, shift, None, margin, weight)
    assert best is not None
    return replace(best, gibbs_scale=landscape.best_scale(best_lead, best_norm, 0.0)[1])


def train_near_prior(prior: Expansion, counted: Counted, rng: np.random.Generator) -> Posterior:
    """Minimise the bound under a prior centred on a multiple of ``prior``, an SVM from other rows."""
    solver = Solver(prior.basis)
    design = solver.design(counted.rows)
    landscape = _Landscape(design, counted, rng, len(design))
    centre = design.through(prior.coefficients.astype(solver.dtype).__rmatmul__).collect()
    lead, best, n_iter = leads(centre, counted.codes), None, 0
    # A small scale leaves θ room to learn and a large one loses least to the noise, so try several.
    for scale in PRIOR_SCALES:
        margin = min(MARGINS[8:], key=lambda t: landscape.bound(scale * lead, 0.0, t))
        weight = landscape.risk_weight(scale * lead - margin, 0.0)
        start = np.zeros_like(prior.coefficients)
        solution = _descend(solver, design, counted, start, scale * centre, margin, weight)
        n_iter += solution.n_iter
        moved = scale * lead + landscape.leads(solution.coefficients)
        bound, margin = min((landscape.bound(moved, solution.squared_norm / 2, t), t) for t in MARGINS[6:])
        if best is None or bound < best.estimated_bound:
            shift = solution.coefficients.astype(np.float64)
            scores = Expansion(prior.basis, scale * prior.coefficients + shift)
            best = Posterior(scores, shift, margin, 1.0, bound, n_iter)
    assert best is not None
    return best


class _Landscape:
    """Quick estimates of the bound, from a sample of the counted rows."""

    def __init__(
        self, design: Rows, counted: Counted, rng: np.random.Generator, size: int = _SEARCH_ROWS
    ) -> None:
        chosen = counted.sample_positions(size, rng)
        self.design, self.codes, self.counted = design[chosen], counted.codes[chosen], counted
        self.known = counted.weights.sum()
        self.weights = counted.weights[chosen] * (self.known / counted.weights[chosen].sum())

    def leads(self, coefficients: np.ndarray) -> np.ndarray:
        return np.asfortranarray(leads(self.design.through(coefficients.__rmatmul__).collect(), self.codes))

    def risk(self, lead: np.ndarray) -> float:
        return float(1 - self.known + self.weights @ _rough_miss(lead.T))

    def bound(self, lead: np.ndarray, divergence: float, margin: float) -> float:
        """The deployed bound, not cut off at 1."""
        perturbed = pac_bayes_kl(self.risk(lead - margin), divergence, self.counted.n, self.counted.delta)
        return perturbed / float(ndtr(margin / math.sqrt(2)))

    def best_scale(self, lead: np.ndarray, squared_norm: float, margin: float) -> tuple[float, float]:
        """The least bound over multiples of θ, and the multiple."""
        # The divergence of a useful θ lies between 0.1 and n.
        unit = math.sqrt(2 / max(squared_norm, 1e-12))

        def bound(log_size: float) -> float:
            size = math.exp(log_size)
            divergence = least_divergence(2 * size**2, self.counted.dimension)[0]
            return self.bound(size * unit * lead, divergence, margin)

        limits = (-1.2, math.log(self.counted.n) / 2 + _WIDER * bool(self.counted.dimension))
        best = minimize_scalar(bound, bounds=limits, method="bounded", options={"xatol": 0.02})
        return float(best.fun), math.exp(best.x) * unit

    def best_margin(self, lead: np.ndarray, squared_norm: float, start: float) -> tuple[float, float, float]:
        """Walk along the margins, from ``start``, while the bound falls: (bound, multiple, margin)."""
        at = MARGINS.index(start)
        best = (*self.best_scale(lead, squared_norm, MARGINS[at]), MARGINS[at])
        for direction in (MARGINS[at + 1 :], MARGINS[:at][::-1]):
            for margin in direction:
                candidate = (*self.best_scale(lead, squared_norm, margin), margin)
                if candidate[0] >= best[0]:
                    break
                best = candidate
            if best[2] != start:
                break
        return best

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
    aligned = (counted.codes, weight * counted.weights) + (() if centre is None else (centre,))
    return solver.minimise(
        partial(noisy_margin_loss, margin),
        design,
        aligned,
        start,
        curvature=0.01 * weight,
        tol=1e-4,
        max_iter=_STEPS,
        label="Tightening the bound",
    )


def noisy_margin_loss(
    margin: float,
    scores: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    centre: np.ndarray | float = 0.0,
) -> tuple[float, np.ndarray]:
    """The weighted chance that noisy scores miss ``margin``, and its gradient in the scores."""
    lead = leads(np.add(scores, centre, dtype=np.float64), codes) - margin
    row, rival, starts = _close_rivals(lead)
    missed, pull = np.zeros(len(starts)), np.zeros(len(row))
    sizes = np.diff(starts, append=len(row))
    for shifted, weight, stretch in _quadrature(lead[row, rival], lead.shape[1]):
        beats = np.maximum(ndtr(shifted), 1e-300)
        beats_all = np.multiply.reduceat(beats, starts)
        missed += weight * (1 - beats_all)
        density = weight * stretch / math.sqrt(2 * math.pi) * np.exp(-(shifted**2) / 2)
        pull += np.repeat(beats_all, sizes) * density / beats
    slope = np.zeros_like(lead)
    slope[row, rival] = pull
    # Tiny slopes would turn subnormal in float32, and slow BLAS down.
    slope = np.where(slope > 1e-20, slope, 0) * weights[:, None]
    gradient = np.empty(scores.shape)
    own = np.arange(scores.shape[1]) == codes[:, None]
    gradient[~own], gradient[own] = slope.ravel(), -slope.sum(axis=1)
    return float(weights[row[starts]] @ missed), gradient


def _rough_miss(by_rival: np.ndarray) -> np.ndarray:
    """About the chance that noise overturns some lead, for leads of shape (rivals, rows).

    It only guides a search, so it takes a tanh within 2e-4 of the normal law, which is many times quicker.
    """
    close = np.flatnonzero(by_rival.min(axis=0) < _SAFE_LEAD)
    lead, missed = by_rival.take(close, axis=1).clip(-20, 20).astype(np.float32), np.zeros(by_rival.shape[1])
    for shifted, weight, _ in _quadrature(lead, len(lead)):
        beats = np.tanh(shifted * (0.79788 + 0.035677 * shifted * shifted)) / 2 + 0.5
        missed[close] += weight * (1 - beats.prod(axis=0))
    return missed


def _close_rivals(lead: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows and columns of the leads that noise could overturn, and where each row's run of them starts."""
    row, rival = np.nonzero(lead < _SAFE_LEAD)
    return row, rival, np.flatnonzero(np.diff(row, prepend=-1))


def _quadrature(lead: np.ndarray, n_rivals: int) -> list[tuple[np.ndarray, float, float]]:
    """Leads as they stand at each node of the own class's noise, with its weight and their slope."""
    if n_rivals == 1:
        return [(lead / math.sqrt(2), 1.0, 1 / math.sqrt(2))]
    return [(lead + node, weight, 1.0) for node, weight in zip(_NODES.tolist(), _NODE_WEIGHTS, strict=True)]
