"""How far eigenvalues and loadings move when the rows are resampled. None of this is certified."""

from functools import partial
from typing import NamedTuple

import numpy as np

from kernelpac.blocks import Rows

# Leaves ten resamples beyond each end of a 95% band.
_N_RESAMPLES = 400
# Resamples are solved together, as many at a time as hold about this many numbers, which are 16 MB.
_NUMBERS_AT_ONCE = 2e6
# Blocks are merged into batches, whose sums are kept. More batches resample more finely, and take memory.
_MAX_BATCHES = 200
_MIN_BATCHES = 20
# The batches' sums hold about this many numbers at most, which are 32 MB.
_MAX_BATCH_NUMBERS = 4e6
# A resample's components may turn toward this many further axes. More are more exact, and slower.
_SPARE_AXES = 20
# These turn the spare axes, which start at random, toward the next eigenvectors.
_POWER_STEPS = 3
# A column that a resample leaves with less than this share of its variance is taken to keep that much.
_LEAST_VARIANCE_SHARE = 1e-6
_TINY = 1e-300


class Bands(NamedTuple):
    """The lower and the upper ends, of shapes (2, k) and (2, k, d)."""

    eigenvalues: np.ndarray
    loadings: np.ndarray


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
    members = [np.flatnonzero(batches == batch) for batch in range(n_batches)]
    sums = [offsets[rows].sum(partial(_products, axes), weights[rows]) for rows in members]
    products, variances = (np.array(part) for part in zip(*sums, strict=True))

    counts = rng.multinomial(n_batches, np.full(n_batches, 1 / n_batches), _N_RESAMPLES)
    shares = counts / (counts @ np.bincount(batches, weights))[:, None] * weights.sum()
    solved = []
    n_parts = min(_N_RESAMPLES, 1 + int(_N_RESAMPLES * axes.size / _NUMBERS_AT_ONCE))
    for some in np.array_split(shares, n_parts):
        spreads = _relative_spreads(some, variances) if standardized else None
        solved.append(_solved(axes, np.tensordot(some, products, 1), spreads, components))
    values, loadings = (np.concatenate(part) for part in zip(*solved, strict=True))

    tails = [(1 - confidence) / 2, (1 + confidence) / 2]
    # Resampling pushes close eigenvalues apart, so their spread is laid about the estimate.
    middle = np.median(values, axis=0)
    ratios = np.where(middle > 0, np.quantile(values, tails, axis=0) / np.maximum(middle, _TINY), 1)
    # Sorting is several times as quick as np.quantile on so many short columns.
    low, high = np.sort(loadings, axis=0)[np.rint(np.multiply(tails, _N_RESAMPLES - 1)).astype(int)]
    return Bands(eigenvalues * ratios, np.array([np.minimum(low, components), np.maximum(high, components)]))


def _with_spare_axes(
    offsets: Rows, weights: np.ndarray, components: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    count, d = components.shape
    spare_axes = rng.standard_normal((d, min(_SPARE_AXES, d - count)))
    axes = np.linalg.qr(np.hstack([components.T, spare_axes]))[0]
    if axes.shape[1] < d:
        for _ in range(_POWER_STEPS):
            axes = np.linalg.qr(offsets.sum(partial(_products, axes), weights)[0])[0]
    return np.asarray(axes)


def _relative_spreads(shares: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Each column's standard deviation in each resample, over that in the rows as they are."""
    totals = variances.sum(axis=0)
    ratios = np.where(totals > 0, shares @ variances / np.maximum(totals, _TINY), 1)
    return np.asarray(np.sqrt(np.maximum(ratios, _LEAST_VARIANCE_SHARE))[:, :, None])


def _solved(
    axes: np.ndarray, products: np.ndarray, spreads: np.ndarray | None, components: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each resample's eigenvalues, and its components with the signs of ``components``.

    ``products`` has each resample's matrix times ``axes``. With ``spreads``, its columns are scaled anew.
    """
    small = axes.T @ products
    whitening = np.eye(axes.shape[1])
    if spreads is not None:
        # The scaled matrix is known along axes × spreads, which must be made orthonormal again.
        scaled_axes = axes * spreads
        whitening = np.linalg.inv(np.linalg.cholesky(scaled_axes.swapaxes(1, 2) @ scaled_axes))
        products = products / spreads
    values, vectors = np.linalg.eigh(whitening @ small @ whitening.swapaxes(-1, -2))
    leading = slice(None, -len(components) - 1, -1)
    loadings = (vectors[:, :, leading].swapaxes(1, 2) @ whitening) @ products.swapaxes(1, 2)
    # Dividing by the largest entry first keeps the squares finite.
    loadings /= np.maximum(np.abs(loadings).max(axis=2, keepdims=True), _TINY)
    loadings /= np.maximum(np.linalg.norm(loadings, axis=2, keepdims=True), _TINY)
    loadings *= np.where(np.sum(loadings * components, axis=2, keepdims=True) < 0, -1, 1)
    return np.maximum(values[:, leading], 0), loadings


def _products(axes: np.ndarray, block: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The block's part of the weighted Gram matrix times ``axes``, and of its diagonal."""
    return block.T @ (block @ axes * weights[:, None]), weights @ block**2
