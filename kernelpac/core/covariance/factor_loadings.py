"""Which columns follow each shared factor. These are estimates."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

# A sample of this many rows gives each correlation to about 0.02.
_MAX_ROWS = 3000
# The criterion settles within a few dozen steps.
_MAX_STEPS = 100
_TOLERANCE = 1e-8


def factor_loadings(rows: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """The correlation of each column with each of ``count`` factors, whatever the columns' units.

    Components of like size come out mixed, so they are rotated until each rests on few columns.
    """
    chosen = np.sort(np.random.default_rng(0).permutation(len(rows))[:_MAX_ROWS])
    sample = rows[chosen].astype(np.float64)
    sample -= np.average(sample, axis=0, weights=weights[chosen])
    sample *= np.sqrt(weights[chosen])[:, None]
    lengths = np.linalg.norm(sample, axis=0)
    varies = np.ptp(rows[chosen], axis=0) > 0
    sample /= np.where(varies & (lengths > 0), lengths, np.inf)
    _, singular_values, axes = randomized_svd(sample, count, random_state=0)
    return _varimax(axes.T * singular_values)


def _varimax(loadings: np.ndarray) -> np.ndarray:
    """Kaiser's rotation of (columns, factors) loadings: the strongest factor first, each mostly positive."""
    rotated = loadings
    criterion = 0.0
    for _ in range(_MAX_STEPS):
        gradient = loadings.T @ (rotated**3 - rotated * np.mean(rotated**2, axis=0))
        left, singular_values, right = np.linalg.svd(gradient)
        rotated = loadings @ left @ right
        if singular_values.sum() <= criterion * (1 + _TOLERANCE):
            break
        criterion = singular_values.sum()
    rotated = rotated[:, np.argsort(-np.sum(rotated**2, axis=0), kind="stable")]
    return np.asarray(rotated * np.where(np.sum(rotated**3, axis=0) < 0, -1, 1))
