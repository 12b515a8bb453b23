"""Answers for ordinary sample sizes, at which a certificate says little. None of them is certified."""

import math
from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.covariance.moments import whitener

# The 99.5% point of Tracy and Widom's law for the largest eigenvalue of noise.
_NOISE_EDGE = 2.42
_EDGE_VALUES = 5
_RESAMPLES, _MOST_BATCHES, _SPARE_AXES = 400, 200, 20
_MOST_BATCH_NUMBERS = 3e7


def estimated_rank(values: np.ndarray, total: float, n: int, d: int) -> int:
    """How many of the descending eigenvalues stand out from noise.

    Each must be too large for even noise in what the earlier ones leave (Kritchman and Nadler, 2008). Uneven
    noise passes that test too, so the last must also end in a gap, wide for the values after it (Onatski,
    2010).
    """
    rank, nothing = 0, 1e-11 * values[0]
    while rank < min(len(values), d - 1, n - 2) and values[rank] > nothing:
        left, noise = total - values[: rank + 1].sum(), (total - values[:rank].sum()) / (d - rank)
        rows, columns = math.sqrt(n - rank - 1.5), math.sqrt(d - rank - 0.5)
        edge = (rows + columns) ** 2 + _NOISE_EDGE * (rows + columns) * (1 / rows + 1 / columns) ** (1 / 3)
        # Among few columns a value is much of its own noise level, which the later ones then give alone.
        if left > nothing and values[rank] <= min(noise, 1.5 * left / (d - rank - 1)) * edge / (n - rank - 1):
            break
        rank += 1
    while rank and len(after := values[rank : rank + _EDGE_VALUES]) == _EDGE_VALUES:
        slope = np.polyfit(np.arange(rank, rank + _EDGE_VALUES) ** (2 / 3), after, 1)[0]
        if values[rank - 1] - values[rank] >= 2 * abs(slope):
            break
        rank -= 1
    return rank


def shrunk(matrix: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, float]:
    """Ledoit and Wolf's mixture with a multiple of the identity, and its share. ``lengths`` are the rows'."""
    level = np.trace(matrix) / len(matrix)
    if level <= 0:
        return matrix, 0.0
    squares = float(np.sum((matrix / level) ** 2))
    noise = (np.mean((lengths**2 / level) ** 2) - squares) / len(lengths)
    share = float(np.clip(noise / max(squares - len(matrix), 1e-300), 0, 1))
    return (1 - share) * matrix + share * level * np.eye(len(matrix)), share


def with_gaps_filled(rows: np.ndarray, location: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Each gap as the value that the rest of its row makes most likely."""
    filled, (patterns, of_rows) = rows - location, np.unique(np.isnan(rows), axis=0, return_inverse=True)
    order = np.argsort(of_rows, kind="stable")
    # A little noise of their own keeps columns that restate each other invertible.
    varies = matrix.diagonal() > 0
    white = whitener(matrix, ridge=1e-9)
    precision = white @ white.T
    for gaps, alike in zip(patterns, np.split(order, np.cumsum(np.bincount(of_rows))[:-1]), strict=True):
        filled[np.ix_(alike, gaps)], unknown = 0, gaps & varies
        pulls = precision[unknown] @ filled[alike].T
        filled[np.ix_(alike, unknown)] = -np.linalg.solve(precision[np.ix_(unknown, unknown)], pulls).T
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
    (count, d), n_blocks = components.shape, int(blocks.max()) + 1
    axes = np.linalg.qr(np.hstack([components.T, rng.standard_normal((d, min(_SPARE_AXES, d - count)))]))[0]
    for _ in range(3 * (axes.shape[1] < d)):
        axes = np.linalg.qr(offsets.sum(partial(_products, axes), weights)[0])[0]
    n_batches = min(n_blocks, _MOST_BATCHES, max(20, int(_MOST_BATCH_NUMBERS / axes.size)))
    batches = (rng.permutation(n_blocks) % n_batches)[blocks]
    members = [np.flatnonzero(batches == batch) for batch in range(n_batches)]
    sums = [offsets[rows].sum(partial(_products, axes), weights[rows]) for rows in members]
    products, variances = (np.array(part) for part in zip(*sums, strict=True))

    def loadings(times: np.ndarray) -> np.ndarray:
        product = np.tensordot(times, products, 1)
        spreads = np.sqrt(np.maximum(times @ variances, 1e-300))[:, None] if standardized else np.ones((d, 1))
        basis, factor = np.linalg.qr(axes * spreads)
        product = np.linalg.lstsq(factor.T, (product / spreads).T)[0].T
        found = (product @ np.linalg.eigh(basis.T @ product)[1][:, ::-1][:, :count]).T
        found /= np.maximum(np.linalg.norm(found, axis=1, keepdims=True), 1e-300)
        return np.asarray(found * np.where(np.sum(found * components, axis=1, keepdims=True) < 0, -1, 1))

    counts = rng.multinomial(n_batches, np.full(n_batches, 1 / n_batches), _RESAMPLES)
    low, high = np.quantile(
        [loadings(times) for times in counts], [(1 - confidence) / 2, (1 + confidence) / 2], axis=0
    )
    return np.array([np.minimum(low, components), np.maximum(high, components)])


def _products(axes: np.ndarray, block: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return block.T @ (block @ axes * weights[:, None]), weights @ block**2
