"""Choose a bandwidth and a C on a sample of the rows that the model may see."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kernelpac.blocks import Rows, track
from kernelpac.blocks.threads import map_in_threads, single_threaded_blas
from kernelpac.core.classification.calibration import fit_sharpness
from kernelpac.core.classification.solver import Solver
from kernelpac.core.classification.svm import INTERCEPT, costs_at, solve_svm
from kernelpac.core.kernels.bases import Basis
from kernelpac.core.kernels.normalised import Kernel
from kernelpac.core.kernels.ridge import leave_one_out_errors

# Settings are compared on a sample of this size, so that tuning costs the same however many rows there are.
TUNING_ROWS = 3000
# The landmarks of each trial. Its cost grows with their square.
_BASIS = 300
# Each trial of a kernel holds a few copies of the sample's design.
_TRIALS_AT_ONCE = 2
# Each fold is another fit for every C. With three, a fit still sees most of the sample.
_FOLDS = 3
# With fewer groups than this, one row of each would be too few to tune on.
_MIN_GROUPS = 30
# Tuning costs in proportion to the classes, and a few dozen choose as well as all.
_MOST_CLASSES = 50
# Each kernel is judged at the best of these penalties.
_RIDGES = (1e-3, 1e-2, 0.1, 1.0, 10.0)
# From this many rows, cross-validation alone chooses C.
_ENOUGH_ROWS = 200
# Larger values of C are slower to fit, so the search ends once the loss is this many times the best.
_GIVE_UP_RATIO = 1.02
# How fast the handicap of a wide kernel grows with log(rows / landmarks). It only settles close contests.
_HANDICAP_RATE = 0.02
# The best C is taken to grow as the cube root of the rows, up to this many times the tuning sample.
_MOST_EXTRAPOLATION = 20


class _Trial(NamedTuple):
    """The result of one C. Trials compare by their loss."""

    loss: float
    C: float
    sharpness: float


def tuning_sample(n_rows: int, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Row numbers in random order; one for each group if there are enough, as groups leak across folds."""
    order = rng.permutation(n_rows)
    if groups is not None:
        firsts = np.sort(np.unique(groups[order], return_index=True)[1])
        if len(firsts) >= _MIN_GROUPS:
            order = order[firsts]
    return order[:TUNING_ROWS]


def sample_of_classes(
    codes: np.ndarray, n_classes: int, groups: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A `tuning_sample` of the rows of some classes, and those classes: all, unless they are many."""
    if n_classes <= _MOST_CLASSES:
        return tuning_sample(len(codes), groups, rng), np.arange(n_classes)
    classes = np.sort(rng.choice(n_classes, _MOST_CLASSES, replace=False, p=np.bincount(codes) / len(codes)))
    members = np.flatnonzero(np.isin(codes, classes))
    member_groups = None if groups is None else groups[members]
    return members[tuning_sample(len(members), member_groups, rng)], classes


def size_equalising_weights(codes: np.ndarray, n_classes: int) -> np.ndarray | None:
    """Among many classes, weights that undo as much of their differences in size as chance explains."""
    if n_classes <= _MOST_CLASSES:
        return None
    sizes = np.bincount(codes)
    # Counts that differ by chance alone have a variance equal to their mean.
    real_share = max(0.0, 1 - sizes.mean() / max(sizes.var(), 1e-9))
    return np.asarray((sizes.mean() + real_share * (sizes - sizes.mean())) / sizes)


def handicaps(multiples: np.ndarray, n_rows: int) -> np.ndarray:
    """Factors on the loss of wide kernels, which a small basis flatters more the more rows there are."""
    widening = np.asarray(np.maximum(multiples, 1) / multiples)
    return widening ** (_HANDICAP_RATE * np.log(max(1, n_rows / _BASIS)))


def c_growth(n_rows: int) -> float:
    """The factor by which the best C on all rows tends to exceed the best on the tuning sample."""
    return float(np.clip(n_rows / TUNING_ROWS, 1, _MOST_EXTRAPOLATION) ** (1 / 3))


def choose_kernel(
    sample: np.ndarray,
    codes: np.ndarray,
    n_classes: int,
    kernels: Sequence[Kernel],
    handicaps: np.ndarray | float,
    weights: np.ndarray | None = None,
) -> Kernel:
    """The kernel with the least leave-one-out loss, times its handicap, under ridge regression.

    Ridge regression on the class indicators prefers much the same bandwidth as the SVM does,
    and its leave-one-out scores have a closed form.
    """
    if len(kernels) == 1:
        return kernels[0]
    # Weighted least squares is plain least squares on rows scaled by the roots of their weights.
    roots = 1.0 if weights is None else np.sqrt(weights)[:, None]

    def loss(kernel: Kernel) -> float:
        basis = _small_basis(kernel, sample)
        features = roots * (basis.design(sample) @ np.linalg.inv(basis.factor(1e-6)))
        targets = roots * np.eye(n_classes)[codes]
        return float(leave_one_out_errors(features, targets, _RIDGES).min())

    trials = map_in_threads(loss, kernels, _TRIALS_AT_ONCE)
    losses = np.array(list(track(trials, "Choosing the bandwidth", len(kernels))))
    return kernels[int(np.argmin(losses * handicaps))]


def choose_c(
    sample: np.ndarray,
    codes: np.ndarray,
    n_classes: int,
    kernel: Kernel,
    candidates: Sequence[float],
    weights: np.ndarray | None = None,
) -> tuple[float, float]:
    """The C with the least cross-validated log loss, and the sharpness that calibrates its scores.

    On few rows the loss is noisy, and the sharpness hides that a tiny C barely tells classes apart. So
    there every C is tried, and a Gaussian prior on log C, which fades with the rows, favours the middle ones.
    """
    prior_weight = max(0.0, 1 / len(sample) - 1 / _ENOUGH_ROWS) / 2
    middle = float(np.mean(np.log(candidates)))
    # Folds that leave classes of uneven sizes would make a small C look worse than it is.
    folds = np.argsort(np.argsort(codes, kind="stable")) % _FOLDS
    trials: list[_Trial] = []
    with single_threaded_blas():
        solver = Solver(_small_basis(kernel, sample), rough=len(sample) == TUNING_ROWS)
        design = solver.design(Rows(sample)).collect()
        starts = [np.zeros((len(solver.basis), n_classes))] * _FOLDS
        for C in track(sorted(candidates), "Choosing C", len(candidates)):
            scores = np.zeros((len(sample), n_classes))
            cost = C if weights is None else C * weights
            for fold in range(min(_FOLDS, len(sample))):
                train = folds != fold
                starts[fold] = solve_svm(
                    solver,
                    Rows(design[train]),
                    codes[train],
                    starts[fold],
                    costs_at(cost, train),
                    tol=0.05,
                    max_iter=30,
                ).coefficients
                scores[~train] = design[~train] @ starts[fold]
            sharpness, loss = fit_sharpness(scores, codes, weights)
            penalty = prior_weight * (np.log(C) - middle) ** 2
            trials.append(_Trial(loss + penalty, C, sharpness))
            if prior_weight == 0 and loss > _GIVE_UP_RATIO * min(trials).loss:
                break
    best = min(trials)
    return best.C, best.sharpness


def _small_basis(kernel: Kernel, sample: np.ndarray) -> Basis:
    # Landmarks serve a Fourier kernel too, and far more cheaply than its own features.
    return Basis(getattr(kernel, "gaussian", kernel), sample[:_BASIS], INTERCEPT)
