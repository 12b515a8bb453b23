"""Which columns of a table take part in its clusters, judged without labels.

Clusters show in a column in two ways: other columns predict it, or its own values have a valley. A column
with neither is *idle*. An idle category is the worst, since its levels lie perfectly apart all the same.
"""

import numpy as np
from scipy import sparse
from scipy.special import chdtri, ndtri, xlogy

# Fewer rows cannot show that a column is idle.
_FEWEST_ROWS = 60
# More rows add time, and change no verdict.
_MOST_ROWS = 2000
# Among more columns than this no few outweigh the rest, and comparing every pair is slow.
_MOST_COLUMNS = 500
# A column with up to this many values is coarse: it has gaps, whatever it means.
_MOST_COARSE_VALUES = 12
# A finer one is compared with others in this many bins of equal size, enough to show a curve or a ring.
_BINS = 5
# The chance that an idle column passes for a predicted one.
_SIGNIFICANCE = 1e-3
# A column is predicted from this squared correlation on: that of 0.2, which is slight.
_SLIGHT = 0.04
# Nothing is weighed down unless some column has a valley or this squared correlation, that of 0.5.
_STRONG = 0.25
# Valleys are sought in histograms of so many bins: few for a small sample, and many for many clusters.
_HISTOGRAM_BINS = (8, 16, 32)
# The histograms span these quantiles, so that a few wild values do not fill one bin with all the rest.
_HISTOGRAM_RANGE = (0.01, 0.99)
# A valley lies this many standard errors below the peaks on both sides...
_VALLEY_Z_SCORE = 3.5
# ...and under this share of their height.
_VALLEY_DEPTH = 0.7
# Idle measurements may hold faint structure, so together they keep this share of the others' variance.
_IDLE_VARIANCE = 0.25


def cluster_weights(encoded: np.ndarray, parts: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """A factor for each encoded column: 1 unless it is idle beside others that are not, and 0 if coarse too.

    Encoded columns that share a number in ``parts``, as a category's indicators do, get one verdict. Those
    that share one in ``sources``, as a measurement and the flag of its gaps do, cannot vouch for each other.
    """
    n_rows, width = encoded.shape
    if n_rows < _FEWEST_ROWS or width > _MOST_COLUMNS or len(np.unique(sources)) < 2:
        return np.ones(width)
    # The rows may be sorted, and each half of them must be like the whole.
    rows = np.random.default_rng(0).permutation(encoded)[:_MOST_ROWS]
    _, firsts, parts = np.unique(parts, return_index=True, return_inverse=True)
    blocks = [rows[:, parts == part] for part in range(len(firsts))]

    predicted = _predicted_by_one([_codes(block) for block in blocks], sources[firsts])
    np.maximum.at(predicted, parts, _predicted_by_all(rows, sources))
    has_valley = np.array([block.shape[1] == 1 and _has_valley(block[:, 0]) for block in blocks])
    if not has_valley.any() and predicted.max() < _STRONG:
        return np.ones(width)

    is_idle = ((predicted < _SLIGHT) & ~has_valley)[parts]
    is_coarse = np.array([_is_coarse(block) for block in blocks])[parts]
    variances = rows.var(axis=0)
    allowed = _IDLE_VARIANCE * variances[~is_idle].sum()
    idle_weight = np.sqrt(allowed / max(allowed, variances[is_idle & ~is_coarse].sum()))
    return np.select([~is_idle, is_coarse], [1.0, 0.0], idle_weight)


def _is_coarse(block: np.ndarray) -> bool:
    return block.shape[1] > 1 or len(np.unique(block)) <= _MOST_COARSE_VALUES


def _codes(block: np.ndarray) -> np.ndarray:
    """Each row's level, value or bin, from 0."""
    if block.shape[1] > 1:
        values = block @ np.arange(1, block.shape[1] + 1)
    elif _is_coarse(block):
        values = block[:, 0]
    else:
        edges = np.quantile(block, np.arange(1, _BINS) / _BINS)
        values = np.searchsorted(edges, block[:, 0])
    return np.unique(values, return_inverse=True)[1]


def _predicted_by_one(codes: list[np.ndarray], sources: np.ndarray) -> np.ndarray:
    """For each part, its largest φ² with another, beyond chance: a squared correlation for any relation."""
    n_rows = len(codes[0])
    n_codes = np.array([part.max() + 1 for part in codes])
    starts = np.cumsum(n_codes) - n_codes
    cells = (np.column_stack(codes) + starts).ravel()
    indicators = sparse.csr_array((np.ones(len(cells)), cells, np.arange(n_rows + 1) * len(codes)))
    # Every pair's contingency table, side by side.
    observed = (indicators.T @ indicators).toarray()
    expected = np.outer(observed.diagonal(), observed.diagonal()) / n_rows

    def sum_by_pair(terms: np.ndarray) -> np.ndarray:
        return np.asarray(np.add.reduceat(np.add.reduceat(terms, starts, axis=0), starts, axis=1))

    # Rare levels mislead Pearson's statistic when two coincide, and the likelihood ratio when they are many.
    pearson = sum_by_pair((observed - expected) ** 2 / expected)
    likelihood_ratio = sum_by_pair(2 * xlogy(observed, observed / expected))
    freedom = np.maximum(np.outer(n_codes - 1, n_codes - 1), 1)
    freedoms, places = np.unique(freedom, return_inverse=True)
    critical = chdtri(freedoms, _SIGNIFICANCE / len(codes))[places].reshape(freedom.shape)
    is_related = (np.minimum(pearson, likelihood_ratio) > critical) & (sources[:, None] != sources)
    return np.asarray(np.where(is_related, (pearson - freedom) / n_rows, 0).max(axis=1))


def _predicted_by_all(rows: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Each column's squared correlation with a sum of the others, which shows many faint relations at once.

    The sum's weights come from one half of the rows, and are tried on the other.
    """
    first, second = (_standardised(half) for half in np.array_split(rows, 2))
    correlations = []
    for fitted, tried in ((first, second), (second, first)):
        weights = (fitted.T @ fitted) * (sources[:, None] != sources)
        correlations.append(np.mean(_standardised(tried @ weights) * tried, axis=0))
    # The two halves err together, so they count as one.
    critical = -ndtri(_SIGNIFICANCE) / np.sqrt(len(second))
    correlation = np.min(correlations, axis=0)
    return np.where(correlation > critical, correlation**2, 0)


def _standardised(rows: np.ndarray) -> np.ndarray:
    spread = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), np.inf)
    return np.asarray((rows - rows.mean(axis=0)) / spread)


def _has_valley(values: np.ndarray) -> bool:
    """Whether the values have two peaks, by more than chance or their rounding explains."""
    steps = np.diff(np.unique(values))
    if not len(steps):
        return False
    # Undo the rounding, or every step between two values would be a valley.
    spread_out = values + np.median(steps) * np.random.default_rng(0).uniform(-0.5, 0.5, len(values))
    low, high = np.quantile(spread_out, _HISTOGRAM_RANGE)
    for n_bins in _HISTOGRAM_BINS:
        heights = np.histogram(spread_out, n_bins, (low, high))[0]
        peaks = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
        is_clear = peaks - heights > _VALLEY_Z_SCORE * np.sqrt(peaks + heights)
        if (is_clear & (heights < _VALLEY_DEPTH * peaks)).any():
            return True
    return False
