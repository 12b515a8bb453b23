"""How large a regressor's errors tend to be at each input, learned from out-of-sample residuals."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri
from scipy.stats import chi2

from kernelpac.blocks import Rows
from kernelpac.core.kernels.mixtures import mixtures
from kernelpac.core.regression.gaussian_gibbs import GaussianGibbs, LinearFeatures, fit_gaussian_gibbs

_MOST_COLUMNS, _LANDMARKS, _KNOTS = 16, 200, 200
_FEWEST_ROWS = 40
# With a knot for each row, the knots would list a column's values.
_ROWS_PER_KNOT = 5
_GAMMAS = (0.1, 0.4, 1.6)
_SCORING_STEPS = 3
# In one step an error counts for at most this many scales, so that one wild row cannot widen its region.
_LARGEST_RATIO = 5
# Residuals are in standard deviations of the target; a smaller one is rounding.
_SMALLEST_ERROR = 1e-9
# With this many rows, half of the skew that they show is believed.
_SKEW_ROWS = 100


@dataclass(frozen=True, eq=False)
class ScaleFeatures:
    """Gaussian kernel features of a few columns, each turned into normal scores and weighted."""

    knots: list[np.ndarray]
    scores: list[np.ndarray]
    landmarks: np.ndarray
    whitening: np.ndarray

    def __call__(self, table: np.ndarray) -> np.ndarray:
        return np.asarray(_kernel(_placed(table, self.knots, self.scores), self.landmarks) @ self.whitening)


@dataclass(frozen=True, eq=False)
class ErrorScale:
    """The mean absolute error at each input, and how many of those an interval reaches on either side."""

    columns: np.ndarray
    # None if the error's size follows no column. The prediction is the last column that they take.
    features: ScaleFeatures | None
    weights: np.ndarray
    intercept: float
    # The logarithm of the scale stays within what nearly all training rows showed.
    limits: tuple[float, float]
    sides: np.ndarray

    def reaches(self, rows: Rows, predicted: np.ndarray) -> np.ndarray:
        """(n, 2): how far below and above the prediction an interval goes, before it is calibrated."""
        log_scale = np.full(len(rows), self.intercept)
        if (features := self.features) is not None:
            table = np.column_stack([rows.through(lambda block: block[:, self.columns]).collect(), predicted])
            mapped = Rows(table).through(features, len(features.landmarks))
            log_scale += mapped.through(lambda block: block @ self.weights).collect()
        return np.outer(np.exp(np.clip(log_scale, *self.limits)), self.sides)


def constant_error_scale(residuals: np.ndarray, coverage: float) -> ErrorScale:
    """One scale for every input, with the sides of the shortest span that covers."""
    size = np.maximum(np.abs(residuals), _SMALLEST_ERROR).mean()
    missed_below = np.linspace(0, 1 - coverage, 21)
    lows, highs = np.quantile(residuals, [missed_below, np.minimum(missed_below + coverage, 1)])
    level = float(np.log(size))
    sides = _sides(residuals / size, coverage, missed_below[np.argmin(highs - lows)])
    return ErrorScale(np.arange(0), None, np.empty(0), level, (level, level), sides)


def fit_error_scale(
    table: np.ndarray, predicted: np.ndarray, residuals: np.ndarray, coverage: float, rng: np.random.Generator
) -> ErrorScale:
    """A gamma regression of |residual| with a log link, on the columns that its size follows."""
    sizes = np.maximum(np.abs(residuals), _SMALLEST_ERROR)
    # A floor keeps the few residuals that are nearly zero from ruling the logarithms.
    logs = np.log(sizes + 0.1 * np.median(sizes))
    relevance = np.array([_relevance(column, logs, table.shape[1] + 1) for column in (*table.T, predicted)])
    columns = np.argsort(-relevance[:-1], kind="stable")[:_MOST_COLUMNS]
    columns = columns[relevance[columns] > 0]
    if not relevance.any():
        return constant_error_scale(residuals, coverage)

    table = np.column_stack([table[:, columns], predicted])
    shares = np.sqrt(relevance[[*columns, -1]])
    chosen = rng.permutation(len(table))[:_LANDMARKS]
    candidates = [_features(table, gamma * shares / shares.sum(), chosen) for gamma in _GAMMAS]
    features = max(candidates, key=lambda each: _ridge(each(table), logs).log_evidence)
    design, working = features(table), logs
    for _ in range(1 + _SCORING_STEPS):
        fit = _ridge(design, working)
        intercept = float(working.mean() - fit.center @ fit.weights)
        log_scale = intercept + design @ fit.weights
        # Under a log link the gamma model's Fisher scoring has equal weights, so each step is one ridge fit.
        working = log_scale + np.minimum(sizes / np.exp(log_scale), _LARGEST_RATIO) - 1
    limits = (float(np.quantile(log_scale, 0.01)), float(np.quantile(log_scale, 0.998)))
    sides = _sides(residuals / np.exp(np.clip(log_scale, *limits)), coverage, (1 - coverage) / 2)
    return ErrorScale(columns, features, fit.weights, intercept, limits, sides)


def _relevance(column: np.ndarray, logs: np.ndarray, n_columns: int) -> float:
    """The share of the variance of ``logs`` that bins of a column explain; 0 if chance could give it."""
    if len(logs) < _FEWEST_ROWS or not np.ptp(logs):
        return 0.0
    edges = np.quantile(column, np.linspace(0, 1, min(10, len(logs) // 20) + 1)[1:-1])
    # Both sides, so that a common value, such as an indicator's 0, has a bin of its own.
    bins = np.searchsorted(edges, column, "left") + np.searchsorted(edges, column, "right")
    bins = np.unique(bins, return_inverse=True)[1]
    if not (freedom := bins.max()):
        return 0.0
    explained = np.sum(np.bincount(bins, logs - logs.mean()) ** 2 / np.bincount(bins)) / logs.var()
    return float(explained - freedom) / len(logs) if explained > chi2.isf(0.1 / n_columns, freedom) else 0.0


def _features(table: np.ndarray, gammas: np.ndarray, landmark_rows: np.ndarray) -> ScaleFeatures:
    count = min(_KNOTS, len(table) // _ROWS_PER_KNOT)
    levels = (np.arange(count) + 0.5) / count
    knots, scores = [], []
    for column, gamma in zip(table.T, gammas, strict=True):
        values, tied = np.unique(np.quantile(column, levels), return_inverse=True)
        knots.append(values)
        scores.append(np.sqrt(gamma) * np.bincount(tied, ndtri(levels)) / np.bincount(tied))
    placed = _placed(table[landmark_rows], knots, scores)
    landmarks = mixtures(placed, placed)
    energies, axes = np.linalg.eigh(_kernel(landmarks, landmarks))
    kept = energies > 1e-6 * energies[-1]
    return ScaleFeatures(knots, scores, landmarks, axes[:, kept] / np.sqrt(energies[kept]))


def _placed(table: np.ndarray, knots: list[np.ndarray], scores: list[np.ndarray]) -> np.ndarray:
    return np.column_stack([np.interp(*parts) for parts in zip(table.T, knots, scores, strict=True)])


def _kernel(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-cdist(points, landmarks, "sqeuclidean")))


def _ridge(design: np.ndarray, target: np.ndarray) -> GaussianGibbs:
    unchanged = LinearFeatures(np.zeros(design.shape[1]), np.ones(design.shape[1]))
    return fit_gaussian_gibbs(unchanged, Rows(design), target - target.mean(), None)


def _sides(scaled: np.ndarray, coverage: float, missed_below: float) -> np.ndarray:
    """Reaches below and above that cover, and leave ``missed_below`` underneath. Both are positive."""
    tails = np.quantile(scaled, [missed_below, min(missed_below + coverage, 1)]) * [-1, 1]
    even = max(float(np.abs(tails).mean()), 0.01)
    believed = len(scaled) / (len(scaled) + _SKEW_ROWS)
    return np.asarray(np.maximum(believed * tails + (1 - believed) * even, 0.1 * even))
