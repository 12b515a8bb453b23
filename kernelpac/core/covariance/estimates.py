"""Answers for ordinary sample sizes, at which a certificate says little. None of them is certified."""

from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.covariance.moments import whitener

# Leaves ten resamples beyond each end of a 95% band.
_N_RESAMPLES = 400
# Blocks are merged into batches, whose sums are kept. More batches resample more finely, and take memory.
_MAX_BATCHES = 200
_MIN_BATCHES = 20
# The batches' sums hold about this many numbers at most, which are 240 MB.
_MAX_BATCH_NUMBERS = 3e7
# A resample's components may turn toward this many further axes. More are more exact, and slower.
_SPARE_AXES = 20
# These turn the spare axes, which start at random, toward the next eigenvectors.
_POWER_STEPS = 3


def shrinkage_share(values: np.ndarray, d: int, lengths: np.ndarray) -> float:
    """The identity's share in Ledoit and Wolf's mixture, from all eigenvalues but zeros and rows' lengths."""
    mean_variance = values.sum() / d
    if mean_variance <= 0:
        return 0.0
    squared_norm = float(np.sum((values / mean_variance) ** 2))
    noise = (np.mean((lengths**2 / mean_variance) ** 2) - squared_norm) / len(lengths)
    return float(np.clip(noise / max(squared_norm - d, 1e-300), 0, 1))


def with_gaps_filled(rows: np.ndarray, location: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Each gap as the value that the rest of its row makes most likely."""
    filled = rows - location
    (patterns, pattern_of_row) = np.unique(np.isnan(rows), axis=0, return_inverse=True)
    order = np.argsort(pattern_of_row, kind="stable")
    # A little noise of their own keeps columns that restate each other invertible.
    varies = matrix.diagonal() > 0
    white = whitener(matrix, ridge=1e-9)
    precision = white @ white.T
    rows_by_pattern = np.split(order, np.cumsum(np.bincount(pattern_of_row))[:-1])
    for gaps, members in zip(patterns, rows_by_pattern, strict=True):
        filled[np.ix_(members, gaps)] = 0
        unknown = gaps & varies
        # The conditional mean of a Gaussian: −P_uu⁻¹·P_uk·x_k, for unknown columns u and known ones k.
        from_known = precision[unknown] @ filled[members].T
        filled[np.ix_(members, unknown)] = -np.linalg.solve(precision[np.ix_(unknown, unknown)], from_known).T
    return np.asarray(filled + location)


def loading_bands(
    offsets: Rows,
    weights: np.ndarray,
    blocks: np.ndarray,
    components: np.ndarray,
    confidence: float,
    rng: np.random.Generator,
    *,
    standardized: bool,
) -> np.ndarray:
    """The lower and the upper end of each loading, from resampling whole ``blocks``, coded from 0.

    A resample is solved within the span of the components and a few more axes, and then takes one power step.
    """
    count, d = components.shape
    spare_axes = rng.standard_normal((d, min(_SPARE_AXES, d - count)))
    axes = np.linalg.qr(np.hstack([components.T, spare_axes]))[0]
    if axes.shape[1] < d:
        for _ in range(_POWER_STEPS):
            axes = np.linalg.qr(offsets.sum(partial(_products, axes), weights)[0])[0]

    n_blocks = int(blocks.max()) + 1
    n_batches = min(n_blocks, _MAX_BATCHES, max(_MIN_BATCHES, int(_MAX_BATCH_NUMBERS / axes.size)))
    batches = (rng.permutation(n_blocks) % n_batches)[blocks]
    members = [np.flatnonzero(batches == batch) for batch in range(n_batches)]
    sums = [offsets[rows].sum(partial(_products, axes), weights[rows]) for rows in members]
    products, variances = (np.array(part) for part in zip(*sums, strict=True))

    resamples = []
    for multiplicities in rng.multinomial(n_batches, np.full(n_batches, 1 / n_batches), _N_RESAMPLES):
        spreads = np.ones((d, 1))
        if standardized:
            spreads = np.sqrt(np.maximum(multiplicities @ variances, 1e-300))[:, None]
        product = np.tensordot(multiplicities, products, 1)
        resamples.append(_resampled_loadings(axes, product, spreads, components))
    low, high = np.quantile(resamples, [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)
    return np.array([np.minimum(low, components), np.maximum(high, components)])


def _resampled_loadings(
    axes: np.ndarray, product: np.ndarray, spreads: np.ndarray, components: np.ndarray
) -> np.ndarray:
    """A resample's components, with the signs of ``components``. ``product`` is its matrix times ``axes``."""
    basis, factor = np.linalg.qr(axes * spreads)
    product = np.linalg.lstsq(factor.T, (product / spreads).T)[0].T
    vectors = np.linalg.eigh(basis.T @ product)[1][:, ::-1]
    loadings = (product @ vectors[:, : len(components)]).T
    loadings /= np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-300)
    is_flipped = np.sum(loadings * components, axis=1, keepdims=True) < 0
    return np.asarray(loadings * np.where(is_flipped, -1, 1))


def _products(axes: np.ndarray, block: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The block's part of the weighted Gram matrix times ``axes``, and of its diagonal."""
    return block.T @ (block @ axes * weights[:, None]), weights @ block**2
