"""Shrinkage, for ordinary sample sizes. It is not certified."""

import numpy as np


def shrinkage_share(values: np.ndarray, d: int, lengths: np.ndarray) -> float:
    """The identity's share in Ledoit and Wolf's mixture, from all eigenvalues but zeros and rows' lengths."""
    mean_variance = values.sum() / d
    if mean_variance <= 0:
        return 0.0
    squared_norm = float(np.sum((values / mean_variance) ** 2))
    noise = (np.mean((lengths**2 / mean_variance) ** 2) - squared_norm) / len(lengths)
    return float(np.clip(noise / max(squared_norm - d, 1e-300), 0, 1))
