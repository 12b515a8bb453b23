"""Cut a series into blocks long enough to be nearly independent. See docs/mathematics.md, "Rows in time"."""

import math

import numpy as np
from scipy import fft
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from kernelpac.aliases import Estimator
from kernelpac.certificates.draws import Evidence, FixedSplit, Timeline
from kernelpac.certificates.stretches import lag_one_autocorrelation
from kernelpac.checks.sample import Sample
from kernelpac.notices import DependenceWarning

# The latest share of a series that is counted. More gives more blocks, and leaves fewer rows to learn from.
_COUNTED_SHARE = 0.4
# A block is this many autocorrelation times long. Longer blocks are nearer to independent, but fewer.
_BLOCK_LENGTH_FACTOR = 2
# Even if the losses show no autocorrelation, a short series may hide some.
_MAX_BLOCKS = 400
# The gap between the pilot and the counted rows takes at most a third of the steps after the pilot.
_MAX_GAP_DIVISOR = 3

# The trial model, whose losses set the block length, learns from at most this many rows, to stay quick.
_MAX_TRIAL_ROWS = 3000
# For the same reason, it pools the classes after the commonest so many.
_MAX_TRIAL_CLASSES = 20
# Halves of fewer rows could not supply the trial model's neighbours.
_MIN_TRIAL_ROWS = 10
# Its squared errors are clipped at this multiple of their mean, so that one outlier cannot hide a pattern.
_MAX_RELATIVE_LOSS = 16

# A run is this many decay times long. Runs lie on both sides of the split and meet at their ends, so they
# are longer than blocks.
_RUN_LENGTH_FACTOR = 4
# The decay time is the lag at which the autocorrelation falls below this share of that at lag one.
_DECAYED_SHARE = 0.2
# Pieces between jumps are separate recordings only if they explain most of the variance,
_MAX_WITHIN_VARIANCE_SHARE = 0.5
# and if their means have less autocorrelation than this.
_MAX_RECORDING_AUTOCORRELATION = 0.15
# Losses span runs beyond this many standard errors. A false alarm only counts blocks in place of runs.
_SPANNING_Z_SCORE = 2
# A label that changes less often than this, for each class, sorts the file.
_CHANGES_PER_SORTED_CLASS = 4

_NEARLY_INDEPENDENT = "Blocks or runs of rows are only nearly independent, and are taken to be independent."
_SAME_FUTURE = "The future resembles the stretch that was counted. Nothing in the data can confirm that."


def blocks_in_time(sample: Sample, timeline: Timeline, *, needs_pilot: bool) -> Evidence:
    """Count blocks of the series: all if the model is given, and else the latest, after a gap."""
    steps = timeline.steps
    n_steps = int(steps.max()) + 1
    is_dated = steps >= 0
    pilot = np.arange(0)
    first_counted_step = 0
    block_length = 1
    if needs_pilot:
        pilot_end = max(1, int(np.quantile(steps[is_dated], 1 - _COUNTED_SHARE)))
        pilot = np.flatnonzero(is_dated & (steps < pilot_end))
        block_length = math.ceil(_BLOCK_LENGTH_FACTOR * _trial_autocorrelation_time(sample, pilot, steps))
        gap = min(block_length, (n_steps - pilot_end) // _MAX_GAP_DIVISOR)
        first_counted_step = pilot_end + gap
    elif sample.losses is not None:
        losses = _mean_by(sample.losses[is_dated], steps[is_dated])
        block_length = math.ceil(_BLOCK_LENGTH_FACTOR * autocorrelation_time(losses))

    counted = np.flatnonzero(steps >= first_counted_step)
    period = timeline.period(counted)
    if needs_pilot:
        how = f"the model learns from the earlier rows, and those {period} are counted"
    else:
        how = "they are counted"
    return Evidence(
        notice=DependenceWarning(f"{timeline.finding}, so {how} in blocks.", timeline.remedy),
        timeline=timeline,
        groups=_equal_blocks(steps - first_counted_step, n_steps - first_counted_step, block_length),
        unit="stretch",
        subject=period,
        fixed_split=FixedSplit(pilot, counted),
        assumption=f"{_NEARLY_INDEPENDENT} {_SAME_FUTURE}",
    )


def _equal_blocks(steps: np.ndarray, n_steps: int, min_length: int) -> np.ndarray:
    """The block of each step. Those from 0 to ``n_steps`` are equally long, so none is a short remainder."""
    min_length = max(min_length, n_steps // _MAX_BLOCKS)
    n_blocks = max(1, n_steps // min_length)
    length = max(n_steps / n_blocks, 1)
    # The small term keeps a step that lies on a boundary from being rounded into the earlier block.
    return np.floor(steps / length + 1e-9).astype(np.intp)


def runs_as_groups(sample: Sample, timeline: Timeline) -> Evidence:
    """Runs of neighbouring rows as groups: the recordings, if their ends show, or else long pieces."""
    order = np.argsort(timeline.steps, kind="stable")
    columns = _slow_columns(sample, order)
    jumps = np.append(0, np.square(np.diff(columns, axis=0)).sum(axis=1))
    runs = _recordings(columns, jumps)
    if runs is None:
        runs = _long_pieces(columns, jumps)
    groups = np.empty(len(order), np.intp)
    groups[order] = runs
    notice = DependenceWarning(
        f"{timeline.finding}, so each run of neighbouring rows counts as one draw: {runs[-1] + 1:,} in all.",
        f"If you know the recordings, name them with {sample.context.group_options}.",
    )
    return Evidence(notice=notice, groups=groups, unit="run", assumption=_NEARLY_INDEPENDENT)


def _recordings(columns: np.ndarray, jumps: np.ndarray) -> np.ndarray | None:
    """Each row's piece between large jumps, if those pieces look like independent recordings."""
    small_step = np.quantile(jumps, 0.25)
    step_between_independent_rows = 2 * columns.var(axis=0).sum()
    pieces = np.cumsum(jumps > (small_step + step_between_independent_rows) / 2)
    sums = np.column_stack([np.bincount(pieces, column) for column in columns.T])
    means = sums / np.bincount(pieces)[:, None]
    within_variance_share = np.square(columns - means[pieces]).sum() / np.square(columns).sum()
    are_recordings = (
        within_variance_share < _MAX_WITHIN_VARIANCE_SHARE
        and 2 * len(means) <= len(columns)
        and lag_one_autocorrelation(means) < _MAX_RECORDING_AUTOCORRELATION
    )
    return pieces if are_recordings else None


def _long_pieces(columns: np.ndarray, jumps: np.ndarray) -> np.ndarray:
    """Each row's piece, when a series is cut into pieces that outlast its autocorrelation."""
    autocorrelation = _autocorrelation(columns)
    has_decayed = np.append(autocorrelation, 0) < _DECAYED_SHARE * autocorrelation[1]
    length = _RUN_LENGTH_FACTOR * max(2, int(np.argmax(has_decayed)))
    # Each cut lies at the largest jump near its place.
    cuts = [at + jumps[at : at + length // 2].argmax() for at in range(length, len(columns) - length, length)]
    return np.searchsorted(cuts, np.arange(len(columns)), side="right")


def losses_span_runs(sample: Sample, run_of_row: np.ndarray) -> bool:
    """Whether a given model's losses depend on those of the last run. Runs are cut by the columns alone."""
    if sample.losses is None:
        return False
    means = _mean_by(sample.losses, run_of_row)
    # Runs that end wherever the answer changes are right and wrong in turn, which is dependence too.
    return bool(abs(lag_one_autocorrelation(means)) > _SPANNING_Z_SCORE / np.sqrt(len(means)))


def _slow_columns(sample: Sample, order: np.ndarray) -> np.ndarray:
    """The standardised columns that change slowest, without what a sorting by class explains."""
    columns = sample.summary()
    classes = sample.classes
    if classes is not None:
        n_changes = np.mean(np.diff(classes[order]) != 0) * len(order)
        if n_changes < _CHANGES_PER_SORTED_CLASS * (classes.max() + 1):
            sums = np.column_stack([np.bincount(classes, column) for column in columns.T])
            class_means = sums / np.maximum(np.bincount(classes), 1)[:, None]
            columns = columns - class_means[classes]
    columns = (columns[order] - columns.mean(axis=0)) / np.maximum(columns.std(axis=0), 1e-12)
    autocorrelations = np.array([lag_one_autocorrelation(column) for column in columns.T])
    largest = autocorrelations.max()
    # The minimum keeps one column even if all are negative.
    return np.asarray(columns[:, autocorrelations >= min(largest / 2, largest)])


def _trial_autocorrelation_time(sample: Sample, pilot: np.ndarray, steps: np.ndarray) -> float:
    """Over how many steps the losses of the better of two quick models stay alike, in the pilot."""
    rows = pilot[np.argsort(steps[pilot], kind="stable")]
    if len(rows) < _MIN_TRIAL_ROWS or sample.y is None:
        return 1.0
    X = sample.summary(pilot)[np.searchsorted(pilot, rows)]
    y = sample.y[rows]
    models = (Ridge(), KNeighborsRegressor(5, algorithm="brute"))
    trial_losses = _trial_squared_errors if sample.classes is None else _trial_mistakes
    losses = min((trial_losses(model, X, y) for model in models), key=np.mean)
    return autocorrelation_time(_mean_by(losses, steps[rows]))


def _trial_mistakes(model: Estimator, X: np.ndarray, classes: np.ndarray) -> np.ndarray:
    rank_by_size = np.argsort(np.argsort(-np.bincount(classes), kind="stable"))
    pooled = rank_by_size[classes].clip(max=_MAX_TRIAL_CLASSES)
    one_hot = np.eye(pooled.max() + 1)[pooled]
    return np.asarray(_two_fold_predictions(model, X, one_hot).argmax(axis=1) != pooled)


def _trial_squared_errors(model: Estimator, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    targets = y[:, None] / max(y.std(), 1e-300)
    squares = np.square(_two_fold_predictions(model, X, targets) - targets)[:, 0]
    return np.asarray(np.minimum(squares, _MAX_RELATIVE_LOSS * squares.mean()))


def _two_fold_predictions(model: Estimator, X: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each half of the rows as predicted from the other half."""
    early, late = np.array_split(np.arange(len(X)), 2)
    predictions = []
    for training, test in ((late, early), (early, late)):
        thinned = training[:: 1 + len(training) // _MAX_TRIAL_ROWS]
        predictions.append(model.fit(X[thinned], targets[thinned]).predict(X[test]))
    return np.concatenate(predictions).reshape(targets.shape)


def _mean_by(values: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The mean of the values for each key, in the order of the keys."""
    codes = np.unique(keys, return_inverse=True)[1]
    return np.asarray(np.bincount(codes, values) / np.bincount(codes))


def autocorrelation_time(series: np.ndarray) -> float:
    """The integrated autocorrelation time, summed until pairs of lags stop being positive (Geyer, 1992)."""
    if len(series) < 4 or not np.ptp(series):
        return 1.0
    autocorrelation = _autocorrelation(series[:, None] - series.mean())
    n_pairs = len(series) // 2
    pair_sums = autocorrelation[: 2 * n_pairs].reshape(-1, 2).sum(axis=1)
    n_positive = np.argmax(np.append(pair_sums, 0) <= 0)
    return max(1.0, 2 * pair_sums[:n_positive].sum() - 1)


def _autocorrelation(centred: np.ndarray) -> np.ndarray:
    """At each lag from 0, pooled over the columns."""
    n = len(centred)
    # Padding to twice the length keeps the end of the series from wrapping round to its start.
    padded_length = fft.next_fast_len(2 * n, real=True)
    power = np.square(np.abs(fft.rfft(centred, padded_length, axis=0))).sum(axis=1)
    products = fft.irfft(power, padded_length)[:n]
    return np.asarray(products / max(products[0], 1e-300))
