"""What a sample shows of its tails, and of columns that are prices."""

from dataclasses import dataclass

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.covariance.low_rank import LowRankCovariance, is_wide
from kernelpac.core.covariance.moments import whitener

# A diagnostic looks at no more cells than this, which are 80 MB.
_MAX_CELLS = 1e7
# The search for heavy tails starts from this many of the farthest rows. More find more, and take longer.
_N_STARTS = 8
# The power method needs only to come near a maximum, since any direction gives a valid kurtosis.
_POWER_STEPS = 10
# With fewer rows, each half is too small to find or to score a direction.
_MIN_ROWS_TO_HALVE = 20
# A shorter column of returns may look like a random walk by chance.
_MIN_PRICES = 50


@dataclass(frozen=True)
class Kurtosis:
    """The largest sample kurtosis that a search over directions found."""

    largest: float
    # A value that the true kurtosis very likely exceeds, sampling noise allowed for.
    at_least: float


def sample_kurtosis(rows: Rows, centered: bool, rng: np.random.Generator) -> Kurtosis:
    """Look along the columns, the principal axes, and directions that a power method finds.

    A direction found on one half is scored on the other: on its own rows it could point at a
    single one, and show a huge kurtosis for Gaussian data.
    """
    width = rows[np.arange(1)].collect().shape[1]
    sample = rows[rng.permutation(len(rows))[: int(_MAX_CELLS / width)]].collect().astype(np.float64)
    if not centered:
        sample -= sample.mean(axis=0)
    estimates = [_kurtosis_and_lower_limit(sample)]
    if len(sample) >= _MIN_ROWS_TO_HALVE:
        first, second = np.array_split(sample, 2)
        estimates.append(_kurtosis_and_lower_limit(second @ _heavy_tailed_directions(first)))
        estimates.append(_kurtosis_and_lower_limit(first @ _heavy_tailed_directions(second)))
    values, lower_limits = zip(*estimates, strict=True)
    return Kurtosis(largest=float(max(values)), at_least=float(max(lower_limits)))


def columns_like_prices(rows: Rows) -> np.ndarray:
    """The positive columns that wander: each value is close to the last, and yet they are not sorted."""
    width = rows[np.arange(1)].collect().shape[1]
    latest = rows[np.arange(len(rows))[-int(_MAX_CELLS / width) :]].collect().astype(np.float64)
    if len(latest) < _MIN_PRICES:
        return np.arange(0)
    steps = np.diff(latest, axis=0)
    # For a random walk the ratio of these variances is about 6/n, and for returns 2.
    wanders = steps.var(axis=0) < max(0.05, 20 / len(latest)) * latest.var(axis=0)
    is_positive = (latest > 0).all(axis=0)
    goes_both_ways = (steps > 0).any(axis=0) & (steps < 0).any(axis=0)
    return np.flatnonzero(wanders & is_positive & goes_both_ways)


def _heavy_tailed_directions(sample: np.ndarray) -> np.ndarray:
    """Principal axes, and local maxima of the fourth moment reached from the furthest rows."""
    if is_wide(*sample.shape):
        _, lengths, vectors = np.linalg.svd(sample / np.sqrt(len(sample)), full_matrices=False)
        axes = LowRankCovariance(np.ones(sample.shape[1]), lengths**2, vectors.T, 0.0).whitener()
    else:
        axes = whitener(sample.T @ sample / len(sample))
    white = sample @ axes
    directions = white[np.argsort(np.einsum("ij,ij->i", white, white))[-_N_STARTS:]].T
    for _ in range(_POWER_STEPS):
        scores = white @ (directions / np.maximum(np.linalg.norm(directions, axis=0), 1e-300))
        directions = white.T @ (scores * scores * scores)
    return np.hstack([axes, axes @ directions])


def _kurtosis_and_lower_limit(projections: np.ndarray) -> tuple[float, float]:
    squares = projections * projections
    energy = squares.mean(axis=0)
    fourth = np.square(squares[:, energy > 0] / energy[energy > 0])
    largest = fourth.mean(axis=0).max(initial=1)
    at_least = 1.0
    # Clipping lowers the mean and tames its standard error, so that heavy tails can be significant.
    for ceiling in (len(fourth) ** 1.5, len(fourth) / 2, len(fourth) / 20):
        np.minimum(fourth, ceiling, out=fourth)
        noise_margin = 3 * fourth.std(axis=0) / np.sqrt(len(fourth))
        at_least = (fourth.mean(axis=0) - noise_margin).max(initial=at_least)
    return largest, at_least
