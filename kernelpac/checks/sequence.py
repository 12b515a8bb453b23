"""Notice rows that follow one another as those of a time series or a video do. It is a sign test.

A row is compared with the next and with one a little further on. Among independent rows, either is as
likely to be the closer. Sorting by a class or a column barely changes that, as both lie so near in the order.
"""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from kernelpac.blocks import Rows
from kernelpac.certificates.draws import Evidence, Timeline
from kernelpac.checks.sample import Sample, classes_in
from kernelpac.checks.sorting import Sorting, is_by_class, n_stretches, sorting_of
from kernelpac.core.streams import stream

# The test looks at this many random rows, so its cost does not grow with the file.
_N_PROBES = 400
# The further row lies this far on: enough for a series to move, and too little for a sorting to matter.
_LAG = 8
# A clip of a still scene barely moves in that time, so a second test looks at least this far.
_LONG_LAG = 40
# A shorter file has too few probes for the test to reach its level.
_MIN_ROWS = 50
# In a short sorted file, a few rows span a bend in any column that depends on the sorted one.
_MIN_SORTED_ROWS = 500
# Columns with no more values than this mostly tie, and are left out.
_FEW_VALUES = 10
# How often the next row may be the closer in an ordinary file, such as one sorted by an unnamed class.
_NULL_WIN_RATE = 0.62
# The same at the long lag, over which such a sorting matters more.
_NULL_WIN_RATE_AT_LONG_LAG = 0.75
# The test's level. It is low because a false alarm turns a whole table into a series.
_SIGNIFICANCE = 1e-4
# A sorted column may step back this often, as it does where each class starts again.
_MAX_REVERSAL_SHARE = 0.2
# A column that keeps its direction this often is a smooth function of the sorted one. Noise does so 1 in 3.
_SMOOTH_SHARE = 0.7

# At most this many columns are tried as the names of sources that take turns, since each costs a test.
_MAX_SOURCE_COLUMNS = 3
# Each source needs this many rows, so that the further row lies well inside its own series.
_MIN_ROWS_PER_SOURCE = 4 * _LAG
# The number of unnamed sources is read off the first so many rows, which bounds the cost.
_ROWS_FOR_PERIOD = 2000
# Some lag's autocorrelation must exceed that at lag one by this much, which noise seldom does.
_MIN_AUTOCORRELATION_GAIN = 0.2

# Keeps differences finite where a fill value, such as the largest float, stands for a gap.
_MAX_MAGNITUDE = 1e150
# Larger files are not held in memory to look for a sorting, and stay a series.
_MAX_NUMBERS_IN_MEMORY = 10_000_000


class _Window(NamedTuple):
    """Something about each probe, and about the rows at some lags from it. Each has an entry a probe."""

    here: np.ndarray
    previous: np.ndarray
    next: np.ndarray
    # At `_LAG` before and after, and at the long lag after.
    earlier: np.ndarray
    later: np.ndarray
    far: np.ndarray


def rows_in_sequence(sample: Sample) -> Evidence | None:
    """Rows resemble their neighbours in the file: as a series, or as sorted rows do."""
    rows = _without_calendar(sample)
    if not follow_one_another(rows, sample.y):
        return None
    # Sorting must explain each column itself, since a projection of many would hide the one that is a series.
    if len(rows) * rows.width > _MAX_NUMBERS_IN_MEMORY:
        return Evidence(timeline=sample.file_order)
    columns = np.column_stack([_finite_numbers(rows), *sample.target_columns()])
    return series_or_sorting(sample, sorting_of(sample), columns)


def series_or_sorting(sample: Sample, sorting: Sorting, autocorrelated: np.ndarray) -> Evidence:
    """What some autocorrelated columns show. It has a timeline unless sorting explains them."""
    if not sorting.explains(autocorrelated):
        return Evidence(timeline=sample.file_order)
    if not sorting.has_unnamed_blocks:
        return Evidence()
    blocks = f"The rows come in {sorting.n_blocks} blocks, as if sorted by kind."
    return Evidence(scope=f"{blocks} It is about this mix of kinds.")


def shows_series(evidence: Evidence | None) -> bool:
    """Whether a check on the order of rows found more than sorting."""
    return evidence is not None and evidence.timeline is not None


def sources_in_sequence(sample: Sample, named_sources: list[np.ndarray]) -> Timeline | None:
    """Several series take turns in the file, so that a row resembles the last one of its source."""
    named = (codes for codes in named_sources if _MIN_ROWS_PER_SOURCE * codes.max() <= len(codes))
    for sources in chain(islice(named, _MAX_SOURCE_COLUMNS), _unnamed_sources(sample)):
        source_by_source = sample.take(np.argsort(sources, kind="stable"))
        if shows_series(rows_in_sequence(source_by_source)):
            return rounds_of(sample, int(sources.max()))
    return None


def rounds_of(sample: Sample, n_sources: int) -> Timeline:
    """The file's order with a round of the sources as one step, since each round depends on the last."""
    return sample.file_order._replace(steps=np.arange(len(sample)) // n_sources)


def _unnamed_sources(sample: Sample) -> Iterator[np.ndarray]:
    """Codes, from 1, of sources that no column names, if the autocorrelation peaks at a lag above one."""
    n_rows = min(len(sample), _ROWS_FOR_PERIOD)
    max_lag = n_rows // _MIN_ROWS_PER_SOURCE
    if max_lag < 2:
        return
    rows = sample.take(np.arange(n_rows)).summary(without=sample.calendar)
    autocorrelation = np.array([np.mean(rows[lag:] * rows[:-lag]) for lag in range(1, max_lag + 1)])
    at_lag_one = autocorrelation[0]
    peak = autocorrelation.max()
    if peak > at_lag_one + _MIN_AUTOCORRELATION_GAIN:
        # Multiples of the period peak too, so the first high lag is taken and not the highest.
        period = 1 + np.argmax(autocorrelation > (peak + at_lag_one) / 2)
        yield 1 + np.arange(len(sample)) % period


def _without_calendar(sample: Sample) -> Rows:
    """Without a month or an hour that is read off the date, which a file sorted by date keeps in runs."""
    calendar = sample.calendar
    kept = [at for at, name in enumerate(sample.names) if name not in calendar]
    if len(kept) in (0, len(sample.names)):
        return sample.numbers
    return sample.numbers.through(lambda block: block[:, kept])


def is_sorted_by_target(sample: Sample) -> bool:
    """Whether the file goes class by class, or by a numeric target."""
    if sample.y is None:
        return False
    if sample.classes is not None:
        return is_by_class(sample.classes)
    return bool(_is_sorted(np.diff(sample.y)))


def follow_one_another(rows: Rows, y: np.ndarray | None = None) -> bool:
    """Whether rows resemble their neighbours in the file more than sorting explains.

    ``y`` holds classes, or floats for a numeric target.
    """
    n = len(rows)
    if n < _MIN_ROWS:
        return False
    classes = classes_in(y)
    probes = _LAG + stream("probes for a series").permutation(n - 2 * _LAG)[:_N_PROBES]
    lags = np.array([0, -1, 1, -_LAG, _LAG, _long_lag(classes)])
    positions = (probes + lags[:, None]) % n
    values = _values_at(rows, positions)
    if classes is None:
        same_class = _Window(*np.ones(positions.shape, bool))
    else:
        same_class = _Window(*(classes[positions] == classes[probes]))

    is_sort_key = _is_sorted(values.later - values.here) & _is_sorted(values.next - values.here)
    target_is_sort_key = y is not None and classes is None and _is_sorted(y[probes + 1] - y[probes])
    if is_sort_key.any() or target_is_sort_key:
        # In a file sorted by class first, the sorted column starts again with each class.
        n_pieces = len(np.unique(classes)) if classes is not None and is_by_class(classes) else 1
        return n >= n_pieces * _MIN_SORTED_ROWS and _follow_despite_trend(values, same_class)

    values = _without_secondary_keys(values)
    to_next = values.next - values.here
    # If the next row has the same class, the further one must too: a file may be sorted by class.
    usable = same_class.next == same_class.later
    if _sign_test(to_next[usable], (values.later - values.here)[usable], _NULL_WIN_RATE):
        return True
    # Long clips of a still scene show only from further away, where only classes tell them from sorting.
    if classes is None:
        return False
    usable = same_class.next & same_class.far
    # Labels that come in many runs are themselves a sign of clips, so less is asked of the features.
    null_win_rate = _NULL_WIN_RATE if _come_in_runs(classes) else _NULL_WIN_RATE_AT_LONG_LAG
    return _sign_test(to_next[usable], (values.far - values.here)[usable], null_win_rate)


def _values_at(rows: Rows, positions: np.ndarray) -> _Window:
    """The rows at ``positions``, which has a line for each lag, in their columns of many values."""
    distinct, inverse = np.unique(positions, return_inverse=True)
    numbers = _finite_numbers(rows[distinct])
    has_many_values = np.count_nonzero(np.diff(np.sort(numbers, axis=0), axis=0), axis=0) >= _FEW_VALUES
    return _Window(*numbers[:, has_many_values][inverse.reshape(positions.shape)])


def _finite_numbers(rows: Rows) -> np.ndarray:
    return np.asarray(np.clip(rows.collect().astype(np.float64), -_MAX_MAGNITUDE, _MAX_MAGNITUDE))


def _follow_despite_trend(values: _Window, same_class: _Window) -> bool:
    """The test on second differences, which take out a trend along the sorted column."""
    from_previous = values.here - values.previous
    to_next = values.next - values.here
    keeps_direction = (from_previous * to_next > 0).mean(axis=0)
    is_noisy = ~_is_sorted(to_next) & (keeps_direction < _SMOOTH_SHARE)
    usable = (same_class.next == same_class.later) & (same_class.previous == same_class.earlier)
    near = values.previous + values.next - 2 * values.here
    far = values.earlier + values.later - 2 * values.here
    return _sign_test(near[usable][:, is_noisy], far[usable][:, is_noisy], _NULL_WIN_RATE)


def _without_secondary_keys(values: _Window) -> _Window:
    """A second key of the sort, or a day of the month, starts again too often to rise over a longer lag."""
    is_key = _is_sorted(values.next - values.here)
    # If most columns move steadily from row to row, they are no keys but a smooth series.
    if 2 * np.sum(is_key) > len(is_key):
        return values
    return _Window(*(at_lag[:, ~is_key] for at_lag in values))


def _come_in_runs(classes: np.ndarray) -> bool:
    """Whether the label changes less than half as often as by chance, in a file that it does not sort."""
    n = len(classes)
    shares = np.unique(classes, return_counts=True)[1] / n
    changes_by_chance = n * (1 - np.sum(np.square(shares)))
    return bool(not is_by_class(classes) and n_stretches(classes) < changes_by_chance / 2)


def _long_lag(classes: np.ndarray | None) -> int:
    """Far enough to leave a clip, if each class comes in many stretches."""
    if classes is None or is_by_class(classes):
        return _LONG_LAG
    return max(_LONG_LAG, 2 * len(classes) // n_stretches(classes))


def _is_sorted(steps: np.ndarray) -> np.ndarray:
    """For each column, whether nearly all its steps go one way, as they do if it is sorted within classes."""
    n_up = (steps > 0).sum(axis=0)
    n_down = (steps < 0).sum(axis=0)
    n_moves = n_up + n_down
    return np.asarray((np.minimum(n_up, n_down) <= _MAX_REVERSAL_SHARE * n_moves) & (n_moves > 0))


def _sign_test(near: np.ndarray, far: np.ndarray, null_win_rate: float) -> bool:
    """Whether the steps ``near`` are too often shorter than ``far``, in one column or in all together."""
    if not near.size:
        return False
    near = np.abs(near)
    far = np.abs(far)
    scale = np.maximum((near + far).mean(axis=0), 1 / _MAX_MAGNITUDE)
    differences = (far - near) / scale
    differences = np.column_stack([differences, differences.sum(axis=1)])
    # A tie counts as half, so that a column which seldom changes is no evidence.
    wins = (differences > 0).sum(axis=0) + (differences == 0).sum(axis=0) // 2
    p_values = np.where(wins > 0, bdtrc(np.maximum(wins - 1, 0), len(differences), null_win_rate), 1)
    return bool(p_values[-1] < _SIGNIFICANCE or p_values.min() < _SIGNIFICANCE / len(p_values))
