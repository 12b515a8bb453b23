"""A target's floor and ceiling, and the choice between intervals of one width and of many."""

from dataclasses import replace

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.regression.error_scale import ErrorScale, constant_error_scale

# An extreme value is a floor or a ceiling if this share of the rows, and this many, have it.
_TIED_SHARE, _FEWEST_TIED = 0.05, 3
# Shapes are compared this many standard errors above the coverage, since calibration overshoots it.
_CAUTION = 3
# Intervals stop being cut at the floor and the ceiling at this multiple of the pilot's stretch.
_PATIENCE = 2


def target_range(y: np.ndarray) -> tuple[float, float]:
    """The floor and the ceiling: an extreme at which targets pile up, or zero if none passes it, or none."""

    def floor(values: np.ndarray) -> float:
        least = float(values.min())
        if np.count_nonzero(values == least) >= max(_FEWEST_TIED, _TIED_SHARE * len(values)):
            return least
        return 0.0 if least >= 0 and values.any() else -np.inf

    return floor(y), 0.0 - floor(-y)


def least_stretches(
    residuals: np.ndarray, reaches: np.ndarray, y: np.ndarray, ends: tuple[float, float], uncut_from: float
) -> np.ndarray:
    """For each row, the least stretch at which its interval, once `within_range`, holds its target."""
    below, above = (residuals[:, None] / (reaches * [-1, 1])).T
    needed = np.maximum(np.where(y >= ends[1], 0, below), np.where(y <= ends[0], 0, above))
    needed = np.maximum(needed, np.where((y < ends[0]) | (y > ends[1]), uncut_from, 0))
    return np.where(np.isnan(residuals), np.inf, needed)


def within_range(intervals: np.ndarray, ends: tuple[float, float], *, cut: bool) -> np.ndarray:
    """Intervals that reach the range between ``ends``, and with ``cut`` do not leave it."""
    if cut:
        return np.asarray(np.clip(intervals, *ends))
    return np.column_stack([np.minimum(intervals[:, 0], ends[1]), np.maximum(intervals[:, 1], ends[0])])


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
    level = min(coverage + _CAUTION * (coverage * (1 - coverage) / len(y)) ** 0.5, (1 + coverage) / 2)
    constant = constant_error_scale(y - left_out, coverage)
    shapes = [scaled, constant, replace(constant, sides=np.full(2, constant.sides.mean()))]
    stretches, widths = [], []
    for shape in shapes:
        reaches = shape.reaches(Rows(table), predicted)
        stretches.append(float(np.quantile(least_stretches(y - left_out, reaches, y, ends, 0), level)))
        intervals = left_out[:, None] + stretches[-1] * reaches * [-1, 1]
        widths.append(np.diff(within_range(intervals, ends, cut=True)).mean())
    best = int(np.argmin(widths))
    return shapes[best], _PATIENCE * max(stretches[best], 1.0)
