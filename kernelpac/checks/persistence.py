"""Rows whose level or size is autocorrelated, as with daily returns, though neighbours are not close."""

import numpy as np
from scipy import stats

from kernelpac.certificates.draws import Evidence, Timeline
from kernelpac.checks.sample import Sample
from kernelpac.checks.sequence import rounds_of, series_or_sorting
from kernelpac.checks.sorting import sorting_of

# The Ljung–Box test sums over this many lags, which is the customary number for a series with no season.
_N_LAGS = 10
# Its χ² law holds only for a series several times as long as the largest lag.
_MIN_LENGTH = 5 * _N_LAGS
# That law also needs about this many pairs of unusual values at each lag, such as pairs of mistakes.
_MIN_EXPECTED_PAIRS = 10
# The test's level. It is low because a false alarm turns a whole table into a series.
_SIGNIFICANCE = 3e-4
# Only the first so many rows are tested, which bounds the cost.
_MAX_ROWS = 10_000
# Wider rows are randomly projected, for the same reason.
_MAX_COLUMNS = 128
# Sources come in a fixed rota if more than this share of rows has the source of the row one round before.
_MIN_ROTA_SHARE = 0.8


def persistence(sample: Sample) -> Evidence | None:
    """A given model's losses are autocorrelated; or else the rows' lengths or their main scores are."""
    n_rows = min(len(sample), _MAX_ROWS)
    if n_rows < _MIN_LENGTH:
        return None
    sample = sample.take(np.arange(n_rows))
    if sample.losses is not None:
        if not _losses_are_autocorrelated(sample.losses):
            return None
        return series_or_sorting(sample, sorting_of(sample), stats.rankdata(sample.losses)[:, None])
    rows = sample.summary(max_columns=_MAX_COLUMNS)
    if not _ljung_box_rejects(*_sizes_and_scores(rows)):
        return None
    sorting = sorting_of(sample)
    residuals = sorting.noise_of(rows)
    if residuals.size:
        residuals = stats.rankdata(_sizes_and_scores(residuals), axis=1).T
    return series_or_sorting(sample, sorting, residuals)


def persistence_by_round(sample: Sample, named_sources: list[np.ndarray]) -> Timeline | None:
    """A given model's losses are autocorrelated by round, in a file whose sources come in a fixed rota."""
    if sample.losses is None:
        return None
    for sources in named_sources:
        n_sources = int(sources.max())
        if len(sources) < _MIN_LENGTH * n_sources:
            continue
        if np.mean(sources[n_sources:] == sources[:-n_sources]) > _MIN_ROTA_SHARE:
            rounds = rounds_of(sample, n_sources)
            means = np.bincount(rounds.steps, sample.losses) / np.bincount(rounds.steps)
            return rounds if _losses_are_autocorrelated(means) else None
    return None


def _sizes_and_scores(rows: np.ndarray) -> list[np.ndarray]:
    """The rows' lengths, their scores on the first principal direction, and the sizes of those."""
    rows = rows - np.median(rows, axis=0)
    lengths = np.linalg.norm(rows, axis=1)
    # Unit rows, so that a few far ones do not pick the direction.
    units = rows / np.maximum(lengths, 1e-300)[:, None]
    scores = rows @ np.linalg.eigh(units.T @ units)[1][:, -1]
    return [lengths, scores, np.abs(scores)]


def _losses_are_autocorrelated(losses: np.ndarray) -> bool:
    n_unusual = np.sum(losses != np.median(losses))
    return bool(n_unusual**2 >= _MIN_EXPECTED_PAIRS * len(losses)) and _ljung_box_rejects(losses)


def _ljung_box_rejects(*series: np.ndarray) -> bool:
    """The Ljung–Box test on the ranks of each series, with Bonferroni's correction."""
    n = len(series[0])
    for values in series:
        ranks = stats.rankdata(values) - (n + 1) / 2
        total = max(float(ranks @ ranks), 1e-300)
        terms = [(ranks[lag:] @ ranks[:-lag] / total) ** 2 / (n - lag) for lag in range(1, _N_LAGS + 1)]
        p_value = stats.chi2.sf(n * (n + 2) * sum(terms), _N_LAGS)
        if p_value < _SIGNIFICANCE / len(series):
            return True
    return False
