"""Notice a table that was saved several times over, however coarse its columns are."""

import numpy as np
from scipy.special import bdtrc

_MOST_TIMES = 12
_SIGNIFICANCE = 1e-5


def times_repeated(digests: np.ndarray) -> int:
    """The largest k such that too many distinct rows occur a multiple of k times, or else 1.

    Among independent rows each count is nearly Poisson, whatever the source. Given that such a count
    is at least k − 1, it is a multiple of k with a chance of at most a half.
    """
    counts = np.unique(digests, return_counts=True)[1]
    for times in range(_MOST_TIMES, 1, -1):
        large = counts[counts >= times - 1]
        multiples = np.count_nonzero(large % times == 0)
        if multiples and bdtrc(multiples - 1, len(large), 0.5) < _SIGNIFICANCE:
            return times
    return 1
