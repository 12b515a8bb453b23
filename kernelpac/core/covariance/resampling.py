"""How far eigenvalues and loadings move when the rows are resampled. None of this is certified."""

import math
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.blocks.threads import allowed_threads, map_in_threads

# Leaves ten resamples beyond each end of a 95% band.
_N_RESAMPLES = 400
# Resamples are solved together, as many at a time as hold about this many numbers, which are 16 MB.
_NUMBERS_AT_ONCE = 2e6
# All resamples' loadings are held for this many columns at a time, so that they stay in the cache.
_COLUMNS_AT_ONCE = 32
# Blocks are merged into batches, whose sums are kept. More batches resample more finely, and take memory.
_MAX_BATCHES = 200
_MIN_BATCHES = 20
# The batches' sums hold about this many numbers at most, which are 32 MB.
_MAX_BATCH_NUMBERS = 4e6
# A resample's components may turn toward this many further axes. More are more exact, and slower.
_SPARE_AXES = 20
# These turn the spare axes, which start at random, toward the next eigenvectors.
_POWER_STEPS = 3
# The spare axes need only come near those, which they do on this many rows.
_POWER_ROWS = 10_000
# A column that a resample leaves with less than this share of its variance is taken to keep that much.
_LEAST_VARIANCE_SHARE = 1e-6
_TINY = 1e-300


class Bands(NamedTuple):
    """The lower and the upper ends, of shapes (2, k) and (2, k, d)."""

    eigenvalues: np.ndarray
    loadings: np.ndarray


@dataclass(frozen=True)
class _Resamples:
    """Each resample's matrix is the sum of the batches' matrices, times its row of ``shares``.

    For each batch, ``products`` has the axes, as rows, times the matrix. If columns are standardised,
    ``variances`` has its diagonal.
    """

    shares: np.ndarray
    products: np.ndarray
    variances: np.ndarray | None

    def spreads(self, columns: slice) -> np.ndarray:
        """Each column's standard deviation in each resample, over that in the rows as they are."""
        assert self.variances is not None
        variances = self.variances[:, columns]
        totals = variances.sum(axis=0)
        ratios = np.where(totals > 0, self.shares @ variances / np.maximum(totals, _TINY), 1)
        return np.asarray(np.sqrt(np.maximum(ratios, _LEAST_VARIANCE_SHARE)))

    def loadings(self, mixtures: np.ndarray, columns: slice) -> np.ndarray:
        """A power step from each resample's ``mixtures`` of the axes, of shape (resamples, k, columns)."""
        loadings = mixtures @ np.tensordot(self.shares, self.products[:, :, columns], 1)
        if self.variances is not None:
            loadings /= self.spreads(columns)[:, None]
        return np.asarray(loadings)


def resampled_bands(
    offsets: Rows,
    weights: np.ndarray,
    blocks: np.ndarray,
    eigenvalues: np.ndarray,
    components: np.ndarray,
    confidence: float,
    rng: np.random.Generator,
    *,
    standardized: bool,
) -> Bands:
    """Bands about the given estimates, from resampling whole ``blocks`` of rows, coded from 0.

    A resample is solved within the span of the components and a few more axes, and then takes one power step.
    """
    axes = _with_spare_axes(offsets, weights, components, rng)
    n_blocks = int(blocks.max()) + 1
    n_batches = min(n_blocks, _MAX_BATCHES, max(_MIN_BATCHES, int(_MAX_BATCH_NUMBERS / axes.size)))
    batches = (rng.permutation(n_blocks) % n_batches)[blocks]

    def sums_of(batch: int) -> tuple[np.ndarray, ...]:
        members = np.flatnonzero(batches == batch)
        return offsets[members].sum(partial(_products, axes), weights[members])

    sums = map_in_threads(sums_of, range(n_batches), allowed_threads())
    products, variances = (np.array(part) for part in zip(*sums, strict=True))

    counts = rng.multinomial(n_batches, np.full(n_batches, 1 / n_batches), _N_RESAMPLES)
    shares = counts / (counts @ np.bincount(batches, weights))[:, None] * weights.sum()
    # Only ratios count, and this keeps the loadings' squares finite.
    products /= max(np.abs(products).max(), _TINY)
    resamples = _Resamples(shares, products, variances if standardized else None)
    values, mixtures = _solved(resamples, axes, len(components))

    tails = np.array([1 - confidence, 1 + confidence]) / 2
    # Resampling pushes close eigenvalues apart, so their spread is laid about the estimate.
    middle = np.median(values, axis=0)
    ratios = np.where(middle > 0, np.quantile(values, tails, axis=0) / np.maximum(middle, _TINY), 1)
    low, high = _loading_quantiles(resamples, mixtures, components, tails)
    return Bands(eigenvalues * ratios, np.array([np.minimum(low, components), np.maximum(high, components)]))


def _with_spare_axes(
    offsets: Rows, weights: np.ndarray, components: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    count, d = components.shape
    spare_axes = rng.standard_normal((d, min(_SPARE_AXES, d - count)))
    axes = np.linalg.qr(np.hstack([components.T, spare_axes]))[0]
    if axes.shape[1] < d:
        chosen = np.arange(0, len(offsets), math.ceil(len(offsets) / _POWER_ROWS))
        for _ in range(_POWER_STEPS):
            turned = offsets[chosen].sum(partial(_products, axes), weights[chosen])[0]
            if len(chosen) < len(offsets):
                # The components have seen every row, so a sample cannot better them.
                turned[:count] = components
            axes = np.linalg.qr(turned.T)[0]
    return np.asarray(axes)


def _solved(resamples: _Resamples, axes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each resample's leading eigenvalues, and its components as mixtures of the ``axes``."""
    d, n_axes = axes.shape
    within_axes = resamples.products @ axes
    values = np.empty((_N_RESAMPLES, count))
    mixtures = np.empty((_N_RESAMPLES, count, n_axes))
    leading = slice(None, -count - 1, -1)
    step = max(1, int(_NUMBERS_AT_ONCE / (d * n_axes)))
    for start in range(0, _N_RESAMPLES, step):
        at = slice(start, start + step)
        some = replace(resamples, shares=resamples.shares[at])
        whitening = np.eye(n_axes)
        if some.variances is not None:
            # The scaled matrix is known along axes × spreads, which must be made orthonormal again.
            scaled_axes = axes * some.spreads(slice(None))[:, :, None]
            whitening = np.linalg.inv(np.linalg.cholesky(scaled_axes.swapaxes(1, 2) @ scaled_axes))
        matrices = whitening @ np.tensordot(some.shares, within_axes, 1).swapaxes(1, 2)
        all_values, vectors = np.linalg.eigh(matrices @ whitening.swapaxes(-1, -2))
        values[at] = np.maximum(all_values[:, leading], 0)
        mixtures[at] = vectors[:, :, leading].swapaxes(1, 2) @ whitening
    return values, mixtures


def _loading_quantiles(
    resamples: _Resamples, mixtures: np.ndarray, components: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Of each loading, once every resample's components have length 1 and the signs of ``components``.

    The loadings are computed twice, since those of a wide table would take gigabytes to keep.
    """
    parts = [slice(at, at + _COLUMNS_AT_ONCE) for at in range(0, components.shape[1], _COLUMNS_AT_ONCE)]
    ranks = np.rint(levels * (_N_RESAMPLES - 1)).astype(int)

    def squares_and_overlaps(columns: slice) -> np.ndarray:
        loadings = resamples.loadings(mixtures, columns)
        return np.array([np.vecdot(loadings, loadings), np.vecdot(loadings, components[:, columns])])

    squares, overlaps = reduce(np.add, map_in_threads(squares_and_overlaps, parts, allowed_threads()))
    factors = np.where(overlaps < 0, -1, 1) / np.sqrt(np.maximum(squares, _TINY))
    unit_mixtures = mixtures * factors[:, :, None]

    def quantiles(columns: slice) -> np.ndarray:
        # Sorting is several times as quick as np.quantile on so many short columns.
        return np.asarray(np.sort(resamples.loadings(unit_mixtures, columns), axis=0)[ranks])

    return np.concatenate(list(map_in_threads(quantiles, parts, allowed_threads())), axis=2)


def _products(axes: np.ndarray, block: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The block's part of ``axes.T`` times the weighted Gram matrix, and of that matrix's diagonal."""
    return (block @ axes * weights[:, None]).T @ block, weights @ block**2
