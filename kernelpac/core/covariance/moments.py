"""A robust mean and second moment of rows, from ψ."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.covariance.robust import default_scale, energies, psi, robust_gram, weighted_gram
from kernelpac.core.kernels.projection import Projection

# Polarisation takes n·d² logarithms many times over; beyond this the reweighted matrix stands in.
_POLARISATION_BUDGET = 3e6
# A whitening needs only to be roughly right, and is found on about this many rows, or so many a column.
_START_ROWS = 5000
_START_ROWS_PER_COLUMN = 50
# Each pass whitens by the last one's matrix. Two settle the whitening, and the third reads every row.
_PASSES = 3
# Keeps rows within a few deviations nearly whole, however many columns there are.
_MAX_MATRIX_RATE = 0.15
# ψ has levelled off long before this multiple. Beside a larger one, the others' squares would underflow.
_FARTHEST = 1e50
# Rows that weigh less would be outvoted in some directions and not in others, which ruins a polarisation.
_WILD_WEIGHT = 0.1
# With more cells set than this, ψ leaves a flag most of its variance.
_MOST_FLAGGED_CELLS = 50
_MOST_FLAGGED_SHARE = 0.1
# A cell beyond this multiple of the usual one among them is wild, and must be outvoted after all.
_ALIKE_IN_SIZE = 16
# Below this share of the largest, an eigenvalue of the correlation matrix is rounding.
RANK_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Moments:
    """A centre and the positive semi-definite second moment about it."""

    location: np.ndarray
    matrix: np.ndarray
    # For each row: how far out it lies, in whitened units, and its weight in (0, 1].
    lengths: np.ndarray
    weights: np.ndarray


def robust_moments(rows: Rows, *, centered: bool, polarise: bool = True, label: str | None = None) -> Moments:
    """The mean (zero if ``centered``), and the matrix by polarisation where that is affordable."""
    n = len(rows)
    sample = rows[np.arange(0, n, max(1, 3 * n // _START_ROWS))].collect().astype(np.float64)
    location = np.zeros(sample.shape[1]) if centered else np.median(sample, axis=0)
    # The first whitening must be robust itself, or a far row would look ordinary.
    matrix = np.diag(energies((sample - location).T))
    is_flag = _rare_flags(rows, sample, location)
    for passes_left in reversed(range(_PASSES)):
        # The earlier passes only find the whitening, for which some rows will do.
        step = max(1, n // max(_START_ROWS, _START_ROWS_PER_COLUMN * len(matrix))) if passes_left else 1
        subset = rows[np.arange(0, n, step)] if step > 1 else rows
        without_flags = matrix * np.outer(~is_flag, ~is_flag)
        whiten = Projection(location, whitener(without_flags, ridge=min(1, len(matrix) / n)))
        lengths = subset.through(whiten).through(partial(np.linalg.norm, axis=1)).collect()
        weights = influence_weights(lengths, len(matrix))
        total, gram = subset.sum(partial(_weighted_sums, location), weights, label=label)
        shift = np.zeros_like(location) if centered else total / weights.sum()
        location = location + shift
        matrix = gram / weights.sum() - np.outer(shift, shift)
    if polarise and not is_flag.any() and n * len(matrix) ** 2 <= _POLARISATION_BUDGET:
        matrix = robust_gram(rows.collect()[weights > _WILD_WEIGHT] - location)
    return Moments(location, matrix, lengths, weights)


def _rare_flags(rows: Rows, sample: np.ndarray, location: np.ndarray) -> np.ndarray:
    """Which columns lie at the ``location`` in all but a few cells, which are alike in size.

    ψ would outvote those cells, and they are all the variance that such a column has.
    """
    is_flag = np.zeros(len(location), bool)
    most_cells = min(_MOST_FLAGGED_CELLS, _MOST_FLAGGED_SHARE * len(rows))
    candidates = np.flatnonzero(np.count_nonzero(sample != location, axis=0) <= most_cells)
    if not len(candidates):
        return is_flag
    offsets = rows.through(lambda block: np.abs(block[:, candidates] - location[candidates]))
    (counts,) = offsets.sum(lambda block: (np.count_nonzero(block, axis=0),))
    # A single cell may as well be a slip.
    are_few = (counts > 1) & (counts <= most_cells)
    flagged = np.vstack(list(offsets.each(lambda block: block[block[:, are_few].any(axis=1)][:, are_few])))
    for column, sizes in zip(candidates[are_few], flagged.T, strict=True):
        is_flag[column] = sizes.max() <= _ALIKE_IN_SIZE * np.median(sizes[sizes > 0])
    return is_flag


def robust_spreads(offsets: np.ndarray) -> np.ndarray:
    """Each column's root mean square: a robust one, unless nearly all of the column is zero."""
    energy = energies(offsets.T)
    return np.sqrt(np.where(energy > 0, energy, np.mean(offsets**2, axis=0)))


def sample_covariance(rows: Rows, near_mean: np.ndarray, *, centered: bool) -> np.ndarray:
    """The plain covariance, in which every row has its full weight; about ``near_mean`` if ``centered``."""
    weights = np.full(len(rows), 1 / len(rows))
    shift, gram = rows.sum(partial(_weighted_sums, near_mean), weights)
    return np.asarray(gram if centered else gram - np.outer(shift, shift))


def influence_weights(lengths: np.ndarray, d: int = 1) -> np.ndarray:
    """ψ(a)/a for a = λ(‖z‖²/e − 1): the weights under which the mean of ‖z‖² is its robust energy e."""
    squares = (lengths / max(lengths.max(), 1e-300)) ** 2
    level = energies(np.sqrt(squares)[None])[0]
    if level == 0:
        return np.ones(len(lengths))
    # The variance that sets λ is robust too, so that heavy tails do not switch ψ off.
    deviations = np.minimum(squares, _FARTHEST * level) / level - 1
    variation = np.sqrt(energies(deviations[None])[0])
    if variation <= 1e-9:
        return np.ones(len(lengths))
    # A matrix has about d times the variance of its trace, and the best λ grows with the root of that.
    scalar_rate = default_scale(len(squares))
    matrix_rate = min(scalar_rate * np.sqrt(d) / 2, _MAX_MATRIX_RATE)
    lam = min(max(scalar_rate, matrix_rate) / variation, 1.0)
    energy = energies(np.sqrt(squares)[None], lam)[0]
    if energy == 0:
        energy = level
    a = lam * (squares / energy - 1)
    return np.minimum(np.divide(psi(a), a, out=np.ones_like(a), where=a != 0), 1)


def whitener(matrix: np.ndarray, ridge: float = 0.0) -> np.ndarray:
    """Columns that take rows with this second moment to unit energy, whatever the units of each column.

    There is one for each direction with any energy, so their number is the rank.
    """
    variances = np.diag(matrix)
    units = np.sqrt(np.where(variances > 0, variances, np.inf))
    values, vectors = np.linalg.eigh(matrix / np.outer(units, units))
    kept = values + ridge > RANK_TOLERANCE * values[-1]
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept] + ridge) / units[:, None])


def _weighted_sums(location: np.ndarray, block: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    centred = np.subtract(block, location, dtype=np.float64)
    return weights @ centred, *weighted_gram(centred, weights)
