"""Exact tests of whether a batch and the counted rows come from one source."""

import numpy as np
from scipy.stats import chi2, hypergeom

from kernelpac.core.streams import stream

# With this many random deals, a p-value near 2% is known to within a sixth of itself.
_DEALS = 1999
# Few groups may look alike by chance, so their spread is taken at an upper limit that fails this often.
_SPREAD_MISSED = 0.05


def p_value_of_same_mix(first: np.ndarray, second: np.ndarray) -> float:
    """A permutation test on Pearson's statistic, from each sample's count of each class."""
    pooled = first + second
    first = first[pooled > 0]
    pooled = pooled[pooled > 0]
    deals = stream("deals of two samples").multivariate_hypergeometric(pooled, first.sum(), _DEALS)
    # With both margins fixed, Pearson's statistic rises with this sum.
    statistics = (np.vstack([first, deals]).astype(float) ** 2 / pooled).sum(axis=1)
    return float(np.mean(statistics >= statistics[0] * (1 - 1e-12)))


def p_value_of_no_more(count: int, n: int, usual_count: int, usual_n: int) -> float:
    """Fisher's one-sided test that ``count`` in n is no higher a rate than ``usual_count`` in ``usual_n``."""
    return float(hypergeom.sf(count - 1, n + usual_n, count + usual_count, n))


def design_effect(flags: np.ndarray, draws: np.ndarray | None) -> float:
    """How many grouped rows tell as much as one independent row, of the share of any column of ``flags``."""
    if draws is None:
        return 1.0
    sizes = np.bincount(draws)
    if_all_alike = float(sizes @ sizes / sizes.sum())
    centred = [column - column.mean() for column in flags.T if column.any() and not column.all()]
    if len(sizes) < 2 or not centred:
        return if_all_alike
    measured = max(np.sum(np.bincount(draws, column) ** 2) / (column @ column) for column in centred)
    upper = measured * len(sizes) / chi2.ppf(_SPREAD_MISSED, len(sizes) - 1)
    return float(np.clip(upper, 1, if_all_alike))
