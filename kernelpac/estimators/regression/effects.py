"""One column's effect on an additive model, in the column's own units."""

from dataclasses import dataclass

import numpy as np

from kernelpac.columns.encoders import Column
from kernelpac.columns.kinds import NumberColumn
from kernelpac.core.regression.additive_basis import Curve
from kernelpac.core.regression.additive_model import AdditiveModel
from kernelpac.learners.regression.regressor import Regressor


@dataclass(frozen=True, eq=False)
class Effect:
    """What a column adds to the prediction. It averages to zero over the training rows.

    The band is a pointwise credible interval. It trusts the model and its prior, and is no certificate.

    Attributes
    ----------
    name : str
    categorical : bool
    values : ndarray
        A grid over the training range in the column's units, or its levels as text ("" is missing).
        For a date, these are weekdays, hours or months; for free text, telling words.
    mean, lower, upper : ndarray
        The effect at ``values`` and its band, in the units of y.
    level : float
        The posterior probability within the band.
    missing : tuple of float or None
        (mean, lower, upper) for a missing number, if training rows had any.
    """

    name: str
    categorical: bool
    values: np.ndarray
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    level: float
    missing: tuple[float, float, float] | None = None


def effect_of(
    regressor: Regressor[AdditiveModel],
    variable: int,
    name: str,
    column: Column,
    level: float,
    n_points: int,
) -> Effect:
    """Summarise the draws of one term, undoing the encoding of its column."""

    def summary(inputs: np.ndarray) -> np.ndarray:
        """Three rows: the mean at each input, and the band's lower and upper end."""
        draws = regressor.target.std * regressor.posterior.effect(variable, inputs)
        band = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
        return np.vstack([draws.mean(axis=0), band])

    if not isinstance(column, NumberColumn):
        labels, examples = column.examples()
        mean, lower, upper = summary(examples)
        return Effect(name, True, np.array(labels, dtype=object), mean, lower, upper, level)

    missing = None
    if column.flags_missing:
        # A gap is encoded as the standardised median, and an indicator.
        encoded_gap = np.array([[(column.median - column.mean) / column.spread, 1]])
        mean, lower, upper = summary(encoded_gap)
        missing = (float(mean[0]), float(lower[0]), float(upper[0]))
    curve = regressor.posterior.terms[variable].raw
    assert isinstance(curve, Curve)
    grid = curve.grid(n_points)
    mean, lower, upper = summary(grid)
    values = column.decode(grid[:, 0])
    return Effect(name, False, values, mean, lower, upper, level, missing)
