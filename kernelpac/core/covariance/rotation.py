"""Turn components within their span, so that each rests on few columns."""

import numpy as np

# The criterion settles within a few dozen steps.
_MAX_STEPS = 100
_TOLERANCE = 1e-8


def varimax(loadings: np.ndarray) -> np.ndarray:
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
