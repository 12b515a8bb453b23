"""Rows whose level or size lingers, as that of daily returns does, though neighbours need not be close."""

import numpy as np
from scipy import stats
from sklearn.utils.extmath import randomized_svd

from kernelpac.certificates.draws import Evidence
from kernelpac.certificates.spectra.covariance import SERIAL_DEPENDENCE
from kernelpac.checks.sample import Sample
from kernelpac.notices import DependenceWarning

_LAGS = 10
_FALSE_ALARM = 1e-3
_MOST_ROWS, _MOST_NUMBERS = 100_000, 2_000_000


def persistence(sample: Sample) -> Evidence | None:
    """The rows' lengths, or their scores along the main direction, are autocorrelated."""
    width = sample.numbers[np.arange(1)].collect().shape[1]
    if len(sample) < 5 * _LAGS or not width:
        return None
    head = np.arange(min(len(sample), _MOST_ROWS, max(20 * _LAGS, _MOST_NUMBERS // width)))
    rows = sample.numbers[head].collect().astype(np.float64)
    rows -= np.median(rows, axis=0)
    lengths = np.linalg.norm(rows, axis=1)
    # Unit rows, so that a few far ones do not pick the direction.
    first = (
        rows @ randomized_svd(rows / np.maximum(lengths, 1e-300)[:, None], 1, n_iter=2, random_state=0)[2][0]
    )
    if not _autocorrelated(lengths, first, np.abs(first)):
        return None
    notice = DependenceWarning(
        "The rows do not look independent: their size or level is serially correlated. The "
        "certificate assumes independent rows. If the file is merely sorted, it stands.",
        "If they are a time series, use {ordered=True}, which needs no independence.",
    )
    return Evidence(notice=notice, doubt=SERIAL_DEPENDENCE)


def _autocorrelated(*series: np.ndarray) -> bool:
    """The Ljung–Box test on the ranks of each series."""
    n = len(series[0])
    for values in series:
        ranks = stats.rankdata(values) - (n + 1) / 2
        total = max(float(ranks @ ranks), 1e-300)
        terms = [(ranks[lag:] @ ranks[:-lag] / total) ** 2 / (n - lag) for lag in range(1, _LAGS + 1)]
        if stats.chi2.sf(n * (n + 2) * sum(terms), _LAGS) < _FALSE_ALARM / len(series):
            return True
    return False
