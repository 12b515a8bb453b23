"""A limit on the mean loss of draws, which for blocks of a series allows for what blocks still share."""

import numpy as np

from kernelpac.certificates.split import Split
from kernelpac.core.betting import betting_upper

# Neighbouring blocks are joined while their losses correlate more than this.
_MOST_CORRELATION = 0.25
_FEWEST_TO_JOIN = 6
# The end of a stretch counts alone if it is worse than the rest by this many standard errors.
_CLEARLY_WORSE = 3


def mean_limit(losses: np.ndarray, split: Split, delta: float) -> float:
    """An upper limit on the mean of the counted rows' ``losses``, in [0, 1], within a new draw.

    For blocks in time it is the largest of several limits, which costs no δ, as the planned one is among
    them.
    """
    means = split.draw_means(losses)
    if not split.in_time:
        return betting_upper(means, delta)
    views = [means]
    while len(views[-1]) >= _FEWEST_TO_JOIN and next_correlation(views[-1]) > _MOST_CORRELATION:
        pairs = np.arange(len(views[-1]))[::-1] // 2
        views.append(np.bincount(pairs, views[-1]) / np.bincount(pairs))
    for size in {len(means) // part for part in (4, 8, 16)} - {0}:
        earlier, end = means[:-size], means[-size:]
        if end.mean() - earlier.mean() > _CLEARLY_WORSE * means.std() * np.sqrt(1 / size + 1 / len(earlier)):
            views.append(end)
    return max(betting_upper(view, delta) for view in views)


def next_correlation(values: np.ndarray) -> float:
    """The correlation of each value, or row of values, with the next."""
    centred = values - values.mean(axis=0)
    return float(np.sum(centred[1:] * centred[:-1]) / max(np.sum(centred**2), 1e-300))
