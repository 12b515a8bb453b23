"""The fixed function that every regression learner returns, and how the size of its errors is learned."""

from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.regression.additive_model import AdditiveModel
from kernelpac.core.regression.error_scale import ErrorScale, fit_error_scale
from kernelpac.core.regression.gaussian_gibbs import GaussianGibbs
from kernelpac.core.regression.interval_shape import (
    least_stretches,
    narrowest_shape,
    prediction_range,
    within_range,
)
from kernelpac.learners.regression.target_scale import TargetScale
from kernelpac.learners.rows import as_rows, n_columns
from kernelpac.notices import KernelpacWarning

Posterior = TypeVar("Posterior", GaussianGibbs, AdditiveModel)

# A squared error below this share of the target's is rounding. Without a floor, an exact fit has a clip of 0.
_LEAST_RELATIVE_ERROR = 1e-12
# Residuals are taken on at most this many training rows, which is plenty to show their size,
_RESIDUAL_ROWS = 20_000
# and on at most this many cells, since those rows are held in memory.
_RESIDUAL_CELLS = 10_000_000
# This many training rows show whether the fit overshoots the targets often enough to matter.
_OVERSHOOT_ROWS = 5000
# Intervals are wider by this share, so that rounding cannot put a target that ties with an end outside.
_ROUNDING = 1e-7
# The relative rounding of y itself, or of its logarithm, with room to spare.
_TARGET_ROUNDING = 1e-14


@dataclass(frozen=True, kw_only=True, eq=False)
class Regressor(Generic[Posterior]):
    """A posterior's predictions in the target's units, and the shape of their intervals.

    An interval reaches ``stretch`` times its shape on either side. Only rows that the learner never saw can
    say which stretch gives a coverage, so the stretch is an argument.

    Attributes
    ----------
    posterior : GaussianGibbs or AdditiveModel
        It models the standardised target.
    target : TargetScale
    target_range : tuple of float
        The floor and the ceiling that the training targets show, if any.
    noise_std : float
        In the units of y, or of its logarithm.
    unexplained_share : float
        An estimate of the share of that target's variance which is left on new rows.
    expected_squared_error : float
        An estimate of the mean squared error, in the units of y. Model files leave it out.
    error_scale : ErrorScale or None
        The intervals' shape; None if no coverage was asked for.
    uncut_from : float
        From this stretch on, intervals may leave ``target_range``.
    findings : tuple of KernelpacWarning
    """

    posterior: Posterior
    target: TargetScale
    target_range: tuple[float, float]
    noise_std: float
    unexplained_share: float
    expected_squared_error: float = np.nan
    error_scale: ErrorScale | None = None
    uncut_from: float = np.inf
    findings: tuple[KernelpacWarning, ...] = ()

    def predict(self, rows: Rows | np.ndarray) -> np.ndarray:
        """The posterior's mean prediction, held within the target's range, (n,)."""
        return self.target.predictions(self.centres(as_rows(rows)))

    def predict_std(self, rows: Rows) -> np.ndarray:
        """The posterior's standard deviation of each prediction; for a log target, to first order."""
        spread = self.target.std * self.posterior.spread(rows)
        if self.target.is_log:
            return np.asarray(spread * self.predict(rows))
        return spread

    def predict_draws(self, rows: Rows, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """The predictions of functions drawn from the posterior, (n, n_draws)."""
        drawn = self.posterior.sample_predictions(rows, n_draws, rng)
        # Only a logarithm must be held in. Other draws keep the spread that `predict_std` gives.
        return self.target.in_target_units(self.target.clipped(drawn) if self.target.is_log else drawn)

    def predict_interval(self, rows: Rows, stretch: float) -> np.ndarray:
        """The lower and upper ends, (n, 2)."""
        centres = self.centres(rows)
        size_of_target = abs(self.target.mean) + (1 if self.target.is_log else 0)
        margin = _ROUNDING + _TARGET_ROUNDING * size_of_target / self.target.std
        reaches = (1 + _ROUNDING) * stretch * self._reaches(rows, centres) + margin
        intervals = self.target.in_target_units(centres[:, None] + reaches * [-1, 1])
        return within_range(intervals, self.target_range, cut=stretch < self.uncut_from)

    def predictions_and_stretches(self, rows: Rows, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's prediction, and the least stretch at which its interval holds its target."""
        centres = self.centres(rows)
        residuals = self.target.standardised(y) - centres
        reaches = self._reaches(rows, centres)
        stretches = least_stretches(residuals, reaches, y, self.target_range, self.uncut_from)
        return self.target.predictions(centres), stretches

    def centres(self, rows: Rows) -> np.ndarray:
        """The predictions of the standardised target, (n,)."""
        if not len(rows):
            return np.empty(0)
        return self.target.clipped(self.posterior.mean(rows))

    def _reaches(self, rows: Rows, centres: np.ndarray) -> np.ndarray:
        if self.error_scale is None:
            raise ValueError("This regressor was learned without a coverage, so it has no intervals.")
        if not len(rows):
            return np.empty((0, 2))
        return self.error_scale.reaches(rows, centres)


class ResidualModel(NamedTuple):
    """The posterior whose leave-one-out residuals stand for the errors on new rows."""

    posterior: GaussianGibbs | AdditiveModel
    # The training rows that it saw; None for all.
    positions: np.ndarray | None = None
    # The mean of their standardised targets, which it was fitted without.
    offset: float = 0.0
    # The training rows whose targets a metric learned from, and which cannot be left out of that.
    metric_rows: np.ndarray = np.arange(0)

    def residuals(self, rows: Rows, y: np.ndarray, chosen: np.ndarray, target: TargetScale) -> np.ndarray:
        """The ``chosen`` rows' residuals. Those that a metric flatters are enlarged to the others' size."""
        left_out = y[chosen] - self.posterior.left_out_residuals(rows[chosen], y[chosen] - self.offset)
        residuals: np.ndarray = y[chosen] - target.clipped(left_out)
        is_flattered = np.isin(chosen, self.metric_rows)
        flattered = residuals[is_flattered]
        honest = residuals[~is_flattered]
        if flattered.any() and len(honest):
            residuals[is_flattered] *= max(1.0, np.sqrt(np.mean(honest**2) / np.mean(flattered**2)))
        return residuals


def held_within_range(regressor: Regressor[Posterior], rows: Rows, y: np.ndarray) -> Regressor[Posterior]:
    """The same regressor, with predictions that stop where its training targets do."""
    spaced = np.unique(np.linspace(0, len(rows) - 1, _OVERSHOOT_ROWS).astype(np.intp))
    ends = prediction_range(y, spaced, regressor.predict(rows[spaced]))
    return replace(regressor, target=regressor.target.held_between(ends))


def with_error_sizes(
    regressor: Regressor[Posterior],
    rows: Rows,
    y: np.ndarray,
    rng: np.random.Generator,
    *,
    residual_model: ResidualModel,
    coverage: float | None,
) -> Regressor[Posterior]:
    """Add what the training rows say of the errors: their size, and with a ``coverage`` their shape."""
    target = regressor.target
    squared_error = target.std**2 * max(regressor.unexplained_share, _LEAST_RELATIVE_ERROR)
    regressor = replace(regressor, expected_squared_error=squared_error)
    if coverage is None and not target.is_log:
        return regressor

    chosen = _residual_sample(rows, residual_model.positions, rng)
    residuals = residual_model.residuals(rows, target.standardised(y), chosen, target)
    rows = rows[chosen]
    y = target.standardised(y[chosen])
    left_out = y - residuals
    if coverage is not None:
        regressor = _with_interval_shape(regressor, rows, y, left_out, coverage, rng)
    if target.is_log:
        squared_error = _squared_error_in_target_units(target, y, left_out)
    return replace(regressor, expected_squared_error=squared_error)


def _residual_sample(rows: Rows, positions: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    size = min(_RESIDUAL_ROWS, _RESIDUAL_CELLS // max(n_columns(rows), 1))
    shuffled = rng.permutation(len(rows) if positions is None else positions)
    return np.sort(shuffled[:size])


def _with_interval_shape(
    regressor: Regressor[Posterior],
    rows: Rows,
    y: np.ndarray,
    left_out: np.ndarray,
    coverage: float,
    rng: np.random.Generator,
) -> Regressor[Posterior]:
    """Learn the intervals' shape from standardised targets and their leave-one-out predictions."""
    table = rows.collect()
    predicted = regressor.centres(rows)
    scaled = fit_error_scale(table, predicted, y - _within_targets(left_out, y), coverage, rng)
    # Intervals are centred on predictions as they are, even beyond the targets' range.
    centres = np.clip(left_out, np.minimum(predicted, y.min()), np.maximum(predicted, y.max()))
    # A floor of zero has a logarithm of −∞.
    with np.errstate(divide="ignore"):
        floor, ceiling = regressor.target.standardised(np.array(regressor.target_range)).tolist()
    shape, uncut_from = narrowest_shape(scaled, table, predicted, centres, y, (floor, ceiling), coverage)
    return replace(regressor, error_scale=shape, uncut_from=uncut_from)


def _squared_error_in_target_units(target: TargetScale, y: np.ndarray, left_out: np.ndarray) -> float:
    truth = target.in_target_units(y)
    predicted = target.in_target_units(_within_targets(left_out, y))
    return float(max(np.mean((truth - predicted) ** 2), _LEAST_RELATIVE_ERROR * np.mean(truth**2)))


def _within_targets(left_out: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A far row's leave-one-out prediction can be wild, and would rule the size of the errors."""
    return np.asarray(np.clip(left_out, y.min(), y.max()))
