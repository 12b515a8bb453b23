"""What a sample shows of its tails, and of columns that are prices."""

from dataclasses import dataclass

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.covariance.moments import whitener

_MOST_NUMBERS = 1e7
_STARTS, _STEPS = 8, 10
_FEWEST_PRICES = 50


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
    sample = rows[rng.permutation(len(rows))[: int(_MOST_NUMBERS / width)]].collect().astype(np.float64)
    if not centered:
        sample -= sample.mean(axis=0)
    found = [_kurtosis_and_lower_limit(sample)]
    if len(sample) >= 20:
        halves = np.array_split(sample, 2)
        found += [
            _kurtosis_and_lower_limit(other @ _heavy_tailed_directions(half))
            for half, other in (halves, halves[::-1])
        ]
    return Kurtosis(*(float(max(values)) for values in zip(*found, strict=True)))


def columns_like_prices(rows: Rows) -> np.ndarray:
    """The positive columns that wander: each value is close to the last, and yet they are not sorted."""
    width = rows[np.arange(1)].collect().shape[1]
    latest = rows[np.arange(len(rows))[-int(_MOST_NUMBERS / width) :]].collect().astype(np.float64)
    if len(latest) < _FEWEST_PRICES:
        return np.arange(0)
    steps = np.diff(latest, axis=0)
    # For a random walk the ratio of these variances is about 6/n, and for returns 2.
    wanders = steps.var(axis=0) < max(0.05, 20 / len(latest)) * latest.var(axis=0)
    return np.flatnonzero(
        wanders & (latest > 0).all(axis=0) & (steps > 0).any(axis=0) & (steps < 0).any(axis=0)
    )


def _heavy_tailed_directions(sample: np.ndarray) -> np.ndarray:
    """Principal axes, and local maxima of the fourth moment reached from the furthest rows."""
    axes = whitener(sample.T @ sample / len(sample))
    white = sample @ axes
    directions = white[np.argsort(np.einsum("ij,ij->i", white, white))[-_STARTS:]].T
    for _ in range(_STEPS):
        scores = white @ (directions / np.maximum(np.linalg.norm(directions, axis=0), 1e-300))
        directions = white.T @ (scores * scores * scores)
    return np.hstack([axes, axes @ directions])


def _kurtosis_and_lower_limit(projections: np.ndarray) -> tuple[float, float]:
    squares = projections * projections
    energy = squares.mean(axis=0)
    fourth = np.square(squares[:, energy > 0] / energy[energy > 0])
    largest, at_least = fourth.mean(axis=0).max(initial=1), 1.0
    # Clipping lowers the mean and tames its standard error, so that heavy tails can be significant.
    for ceiling in (len(fourth) ** 1.5, len(fourth) / 2, len(fourth) / 20):
        np.minimum(fourth, ceiling, out=fourth)
        at_least = (fourth.mean(axis=0) - 3 * fourth.std(axis=0) / np.sqrt(len(fourth))).max(initial=at_least)
    return largest, at_least
