"""One column's effect on an additive model, in the column's own units."""

from dataclasses import dataclass

import numpy as np

from kernelpac.columns.kinds import CategoryColumn, NumberColumn
from kernelpac.core.regression.additive_basis import Curve
from kernelpac.core.regression.additive_model import AdditiveModel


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
    model: AdditiveModel,
    variable: int,
    name: str,
    column: NumberColumn | CategoryColumn,
    y_scale: float,
    level: float,
    n_points: int,
) -> Effect:
    """Summarise the draws of one term, undoing the encoding of its column."""

    def summary(inputs: np.ndarray) -> np.ndarray:
        draws = y_scale * model.effect(variable, inputs)
        return np.vstack([draws.mean(axis=0), np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)])

    if isinstance(column, CategoryColumn):
        mean, lower, upper = summary(np.eye(len(column.levels)))
        return Effect(name, True, np.array(column.levels, dtype=object), mean, lower, upper, level)
    curve, missing = model.terms[variable].raw, None
    assert isinstance(curve, Curve)
    if column.flags_missing:
        mean, lower, upper = summary(np.array([[(column.median - column.mean) / column.spread, 1]]))[
            :, 0
        ].tolist()
        missing = (mean, lower, upper)
    grid = curve.grid(n_points)
    mean, lower, upper = summary(grid)
    return Effect(name, False, column.mean + column.spread * grid[:, 0], mean, lower, upper, level, missing)
