"""A target's floor and ceiling, and the choice between intervals of one width and of many."""

from dataclasses import replace

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.regression.error_scale import ErrorScale, constant_error_scale

# An extreme value is a floor or a ceiling if this share of the rows have it, which chance seldom gives,
_TIED_SHARE = 0.05
# and at least this many, since two may be copies.
_FEWEST_TIED = 3
# A sound fit passes the extreme target at a row or two by chance. At this many, it overshoots.
_FEWEST_OVERSHOOTS = 3
# Shapes are compared this many standard errors above the coverage, since calibration overshoots it.
_OVERSHOOT_STANDARD_ERRORS = 3
# Intervals stop being cut at the floor and the ceiling at this multiple of the pilot's stretch. A false floor
# then costs width, where it would otherwise put the coverage out of reach.
_UNCUT_STRETCH_MULTIPLE = 2


def target_range(y: np.ndarray) -> tuple[float, float]:
    """The floor and the ceiling: an extreme at which targets pile up, or zero if none passes it, or none."""

    def floor(values: np.ndarray) -> float:
        least = float(values.min())
        if np.count_nonzero(values == least) >= max(_FEWEST_TIED, _TIED_SHARE * len(values)):
            return least
        return 0.0 if least >= 0 and values.any() else -np.inf

    # Subtracted from 0.0, a ceiling of zero is not written as −0.0.
    return floor(y), 0.0 - floor(-y)


def prediction_range(y: np.ndarray, judged: np.ndarray, fitted: np.ndarray) -> tuple[float, float]:
    """Where predictions stop: at the ends of `target_range`, or at the extreme targets themselves.

    An extreme is used if the fit overshoots it, or is too coarse to tell it from the floor or the ceiling.
    ``fitted`` has the predictions at the ``judged`` positions.
    """
    typical_error = float(np.sqrt(np.mean((y[judged] - fitted) ** 2)))

    def lowest(values: np.ndarray, predicted: np.ndarray, floor: float) -> float:
        least = float(values.min())
        overshoots = np.count_nonzero(predicted < least) >= _FEWEST_OVERSHOOTS
        return least if overshoots or least - floor < typical_error else floor

    floor, ceiling = target_range(y)
    return lowest(y, fitted, floor), 0.0 - lowest(-y, -fitted, -ceiling)


def least_stretches(
    residuals: np.ndarray, reaches: np.ndarray, y: np.ndarray, ends: tuple[float, float], uncut_from: float
) -> np.ndarray:
    """For each row, the least stretch at which its interval, once `within_range`, holds its target."""
    below, above = (residuals[:, None] / (reaches * [-1, 1])).T
    floor, ceiling = ends
    # An interval always reaches the range, so its lower end is never above the ceiling, and likewise below.
    needed = np.maximum(np.where(y >= ceiling, 0, below), np.where(y <= floor, 0, above))
    is_outside = (y < floor) | (y > ceiling)
    needed = np.maximum(needed, np.where(is_outside, uncut_from, 0))
    return np.where(np.isnan(residuals), np.inf, needed)


def within_range(intervals: np.ndarray, ends: tuple[float, float], *, cut: bool) -> np.ndarray:
    """Intervals that reach the range between ``ends``, and with ``cut`` do not leave it."""
    floor, ceiling = ends
    if cut:
        return np.asarray(np.clip(intervals, floor, ceiling))
    return np.column_stack([np.minimum(intervals[:, 0], ceiling), np.maximum(intervals[:, 1], floor)])


def narrowest_shape(
    scaled: ErrorScale,
    table: np.ndarray,
    predicted: np.ndarray,
    left_out: np.ndarray,
    y: np.ndarray,
    ends: tuple[float, float],
    coverage: float,
) -> tuple[ErrorScale, float]:
    """``scaled`` or a constant width, whichever covers these rows more narrowly; and its ``uncut_from``."""
    standard_error = (coverage * (1 - coverage) / len(y)) ** 0.5
    level = min(coverage + _OVERSHOOT_STANDARD_ERRORS * standard_error, (1 + coverage) / 2)
    residuals = y - left_out
    constant = constant_error_scale(residuals, coverage)
    symmetric = replace(constant, sides=np.full(2, constant.sides.mean()))
    shapes = [scaled, constant, symmetric]
    stretches = []
    widths = []
    for shape in shapes:
        reaches = shape.reaches(Rows(table), predicted)
        needed = least_stretches(residuals, reaches, y, ends, uncut_from=0)
        stretch = float(np.quantile(needed, level))
        intervals = left_out[:, None] + stretch * reaches * [-1, 1]
        stretches.append(stretch)
        widths.append(np.diff(within_range(intervals, ends, cut=True)).mean())
    best = int(np.argmin(widths))
    return shapes[best], _UNCUT_STRETCH_MULTIPLE * max(stretches[best], 1.0)
