"""Choose what a kernel measures: which columns or directions count, and whether it is Gaussian or Laplace."""

from dataclasses import dataclass

import numpy as np

from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.core.kernels.metric import MOST_COLUMNS, RidgeFit, next_metric
from kernelpac.core.kernels.normalised import MEDIAN_SAMPLE, GaussianKernel, LaplaceKernel, median_gamma
from kernelpac.core.kernels.projection import Projection

# With fewer rows, what is learned of the columns is mostly chance.
_FEWEST_ROWS = 60
# Rows that a fit learns from. Its time grows with their cube.
_MOST_TRAINING_ROWS = 1200
# Candidates are compared on rows that they did not learn from. Folds are added until there are so many.
_ROWS_TO_JUDGE = 700
_FOLDS = 4
# Each round's time grows with the outputs, and a few random mixtures of many show the same directions.
_MOST_OUTPUTS = 10
# Up to so many rounds only weigh the columns, which few rows can do. As many more also turn them.
_MOST_ROUNDS = 3
# A round is kept for a gain of this many standard errors.
_ROUND_GAIN = 1.0
# From noisy targets to noise-free ones.
_RIDGES = (2.0, 0.2, 0.01)
# The Laplace kernel's γ, times the median distance. Its fit depends little on that.
_LAPLACE_GAMMA = 0.5
# Multiples of the median rule's γ for the Gaussian kernel.
_GAUSSIAN_MULTIPLES = (1 / 16, 1 / 3, 1.5)
# A fill value would swamp the gradients, so offsets are clipped at this many times the usual largest.
_FARTHEST = 30
# The plain Gaussian kernel is given up only for a gain of this many standard errors.
_CLEAR_GAIN = 1.5


@dataclass(frozen=True, eq=False)
class LearnedMetric:
    """The ``kernel``, "gaussian" or "laplace", acts on the rows after the ``projection``, if there is one."""

    projection: Projection | None = None
    kernel: str = "gaussian"


@dataclass(frozen=True)
class _Recipe:
    """For each round, whether it only weighs the columns; and then the kernel."""

    rounds: tuple[bool, ...]
    kernel: str


@single_threaded_blas()
def learn_metric(
    sample: np.ndarray, targets: np.ndarray, rng: np.random.Generator, kernel: str | None = None
) -> LearnedMetric:
    """The metric under which the ``targets``, with a column for each output, are predicted best.

    The rows should be independent, and in random order. ``kernel`` fixes the kind of kernel.
    """
    n_rows, n_columns = sample.shape
    plain = LearnedMetric(None, kernel or "gaussian")
    if n_rows < _FEWEST_ROWS or n_columns > MOST_COLUMNS:
        return plain
    center, offsets = _tamed(sample)
    if targets.shape[1] > _MOST_OUTPUTS:
        targets = targets @ rng.normal(size=(targets.shape[1], _MOST_OUTPUTS))
    n_judged = max(n_rows // _FOLDS, n_rows - _MOST_TRAINING_ROWS)
    n_folds = min(_FOLDS, -(-_ROWS_TO_JUDGE // n_judged))
    orders = [np.roll(np.arange(n_rows), fold * n_judged) for fold in range(n_folds)]
    folds = [_Fold(offsets[order], targets[order], n_rows - n_judged) for order in orders]

    recipe = _best_recipe(folds, kernel)
    if not recipe.rounds:
        return LearnedMetric(None, recipe.kernel)
    # The folds' metrics are averaged as quadratic forms, which steadies them and uses every row.
    metrics = [fold.metric(recipe.rounds) for fold in folds]
    form = np.mean([metric @ metric.T / np.square(offsets @ metric).sum() for metric in metrics], axis=0)
    axes = next_metric(np.eye(n_columns), form, diagonal=all(recipe.rounds))
    return LearnedMetric(Projection(center, axes), recipe.kernel)


class _Fold:
    """Metrics learned on the first ``n_training`` rows, and their losses on the others."""

    def __init__(self, offsets: np.ndarray, targets: np.ndarray, n_training: int) -> None:
        self._offsets = offsets
        self._targets = targets
        self._n_training = n_training
        self._metrics: dict[tuple[bool, ...], np.ndarray] = {(): np.eye(offsets.shape[1])}
        self._fits: dict[_Recipe, RidgeFit] = {}

    def metric(self, rounds: tuple[bool, ...]) -> np.ndarray:
        if rounds not in self._metrics:
            moments = self.fit(_Recipe(rounds[:-1], "laplace")).gradient_moments()
            self._metrics[rounds] = next_metric(self.metric(rounds[:-1]), moments, diagonal=rounds[-1])
        return self._metrics[rounds]

    def fit(self, recipe: _Recipe) -> RidgeFit:
        if recipe not in self._fits:
            points = self._offsets @ self.metric(recipe.rounds)
            gamma = median_gamma(points[:MEDIAN_SAMPLE])
            origin = np.zeros(points.shape[1])
            kernels: list[GaussianKernel | LaplaceKernel] = [
                GaussianKernel(multiple * gamma, origin) for multiple in _GAUSSIAN_MULTIPLES
            ]
            if recipe.kernel == "laplace":
                kernels = [LaplaceKernel(_LAPLACE_GAMMA * (gamma / 2) ** 0.5, origin)]
            fits = (RidgeFit.best(each, _RIDGES, points, self._targets, self._n_training) for each in kernels)
            self._fits[recipe] = min(fits, key=RidgeFit.total_loss)
        return self._fits[recipe]


def _best_recipe(folds: list[_Fold], kernel: str | None) -> _Recipe:
    def losses(recipe: _Recipe) -> np.ndarray:
        return np.concatenate([fold.fit(recipe).losses for fold in folds])

    def beats(recipe: _Recipe, other: _Recipe, n_errors: float) -> bool:
        gains = losses(other) - losses(recipe)
        return bool(gains.mean() > n_errors * gains.std() / np.sqrt(len(gains)))

    rounds: tuple[bool, ...] = ()
    for diagonal in (True, False):
        for _ in range(_MOST_ROUNDS):
            if not beats(_Recipe((*rounds, diagonal), "laplace"), _Recipe(rounds, "laplace"), _ROUND_GAIN):
                break
            rounds = (*rounds, diagonal)
    kinds = [kernel] if kernel else ["laplace", "gaussian"]
    best = min((_Recipe(rounds, kind) for kind in kinds), key=lambda recipe: losses(recipe).sum())
    plain = _Recipe((), kernel or "gaussian")
    return best if beats(best, plain, _CLEAR_GAIN) else plain


def _tamed(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median row, and the offsets from it without any that are absurdly far."""
    center = np.median(sample, axis=0).astype(np.float64)
    with np.errstate(over="ignore"):
        offsets = sample - center
    sizes = np.abs(offsets).max(axis=1)
    reach = _FARTHEST * (np.quantile(sizes, 0.9, method="lower") or 1.0)
    return center, np.clip(offsets, -reach, reach)
