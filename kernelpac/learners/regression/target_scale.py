"""The way between a target in its own units and the standardised one that a posterior models."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kernelpac.notices import InputError

# Squared errors, and their sums over many rows, must stay within float64.
_SMALLEST_SPREAD = 1e-140
# The exponential of a larger number would overflow.
_LARGEST_LOG = 700
# A predicted logarithm, or a kernel's prediction, passes the training range by at most this share of it.
# Either could be absurd at a mistyped row.
_EXTRAPOLATION = 0.1


@dataclass(frozen=True)
class TargetScale:
    """The mean and standard deviation of y, or with ``is_log`` of its logarithm."""

    is_log: bool
    mean: float
    std: float
    # Standardised predictions are held between these.
    limits: tuple[float, float] = (-np.inf, np.inf)
    # Predictions in the target's units are held between these, which rounding alone could make them pass.
    ends: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def of(cls, y: np.ndarray, *, is_log: bool, extrapolates: bool = True) -> Self:
        """Learn the scale of some training targets. Unless it ``extrapolates``, it stops near their range."""
        mean, std = _mean_and_std(logarithms(y) if is_log else y)
        scale = cls(is_log, mean, std)
        if extrapolates and not is_log:
            return scale
        standardised = scale.standardised(y)
        beyond = _EXTRAPOLATION * np.ptp(standardised)
        return replace(scale, limits=(float(standardised.min() - beyond), float(standardised.max() + beyond)))

    def held_between(self, ends: tuple[float, float]) -> Self:
        """The same scale, with predictions that stop at these values of the target."""
        # A floor of zero has a logarithm of −∞.
        with np.errstate(divide="ignore"):
            lowest, highest = self.clipped(self.standardised(np.array(ends))).tolist()
        return replace(self, limits=(lowest, highest), ends=ends)

    def standardised(self, y: np.ndarray) -> np.ndarray:
        """Targets as the posterior models them."""
        modelled = np.log(y) if self.is_log else y
        return np.asarray((modelled - self.mean) / self.std)

    def clipped(self, standardised: np.ndarray) -> np.ndarray:
        """Standardised predictions, held within the limits."""
        return np.asarray(np.clip(standardised, *self.limits))

    def predictions(self, standardised: np.ndarray) -> np.ndarray:
        """A posterior's values as they are given to the user."""
        clipped = self.clipped(standardised)
        predicted = np.clip(self.in_target_units(clipped), *self.ends)
        for end in self.ends:
            # The way back from the standardised scale would turn a floor of 0 into 1e-13.
            if np.isfinite(end) and (end > 0 or not self.is_log):
                predicted[clipped == self.standardised(np.array(end))] = end
        return np.asarray(predicted)

    def in_target_units(self, standardised: np.ndarray) -> np.ndarray:
        """The inverse of `standardised`."""
        modelled = self.mean + self.std * standardised
        if not self.is_log:
            return np.asarray(modelled)
        # The end of an unbounded interval stays infinite.
        capped = np.where(np.isinf(modelled), modelled, np.minimum(modelled, _LARGEST_LOG))
        return np.asarray(np.exp(capped))


def logarithms(y: np.ndarray) -> np.ndarray:
    """The targets' logarithms, or a refusal."""
    not_positive = np.flatnonzero(y <= 0)
    if len(not_positive):
        first = not_positive[0]
        raise InputError(
            f"A log target must be positive, but it is zero or negative in {len(not_positive):,} of "
            f"{len(y):,} rows, such as row {first} (counting from 0), where it is {y[first]:g}.",
            "Correct those rows, or {target_scale~model the target without the logarithm}.",
        )
    return np.asarray(np.log(y))


def _mean_and_std(y: np.ndarray) -> tuple[float, float]:
    if np.ptp(y) == 0:
        # A constant has no spread to divide by, so its size stands in.
        return float(y[0]), max(abs(float(y[0])), 1.0)
    if y.std() < _SMALLEST_SPREAD:
        raise ValueError("The differences within y are too small to square; rescale it.")
    return float(y.mean()), float(y.std())
