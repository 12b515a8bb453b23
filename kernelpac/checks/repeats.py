"""Notice equal rows that are copies, and tell them from the repeats that coarse columns bring by chance."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from kernelpac.certificates.draws import Evidence
from kernelpac.checks.sample import Sample
from kernelpac.core.repeats import repeat_numbers
from kernelpac.notices import DependenceWarning

LINKED_COPIES = "Copies of one row count as one draw. This needs that each original was drawn once."

# A table that was repeated up to this many times over is recognised by its counts alone.
_MAX_REPETITIONS = 12
# The level of that test. It is low because each number of repetitions is tried, in each class.
_SIGNIFICANCE = 1e-5
# Fewer sets of equal rows than this barely change a bound.
_MIN_SETS = 3
# Nor does a smaller share of repeated rows.
_MIN_REPEATED_SHARE = 0.01
# Copies share their target. Chance repeats disagree in more of their sets than this, unless it has no noise.
_MAX_CONFLICT_SHARE = 0.15
# A set of more rows than this is no set of copies but a common value of the source,
_MAX_SET_SIZE = 20
# unless it is within this multiple of the median set.
_MAX_RELATIVE_SET_SIZE = 10

# Beyond this width, equal rows are not put down to coarse columns.
_MAX_COLUMNS = 100
# Nor beyond this many cells, which would have to be held in memory.
_MAX_CELLS = 2 * 10**7
# Copies must be this many times as common as the repeats among independently shuffled columns,
_MIN_EXCESS_FACTOR = 3
# and exceed that by this many of their standard errors.
_MIN_Z_SCORE = 4
# Near misses are sought for this many repeated rows,
_N_PROBES = 100
# among this many rows, which bounds the cost.
_MAX_CANDIDATES = 5000

# A class with fewer distinct rows than this is too small to call oversampled.
_MIN_OVERSAMPLED_ROWS = 10
# Oversampling leaves hardly a row single,
_MAX_SINGLE_SHARE = 0.05
# and gives counts whose variance is within this multiple of their mean, as Poisson counts have.
_MAX_DISPERSION = 2
# The other classes must have this many times as many distinct rows, or the columns are merely coarse.
_MIN_VARIETY_FACTOR = 3


def equal_rows(sample: Sample) -> Evidence | None:
    """Far more rows are equal, within a class or in all, than the coarseness of the columns explains."""
    n = len(sample)
    # Rows share a feature code if their features are equal, and a record code if their targets are too.
    # Replicates of an experiment repeat their settings, and not their outcomes.
    feature_codes = pd.factorize(sample.digests())[0]
    if n - (feature_codes.max() + 1) < _MIN_SETS:
        return None
    record_codes = feature_codes if sample.y is None else _pair_codes(feature_codes, sample.y)
    has_conflict = np.bincount(feature_codes[np.unique(record_codes, return_index=True)[1]]) > 1
    is_repeated = np.bincount(record_codes)[record_codes] > 1
    classes = np.zeros(n, np.intp) if sample.classes is None else sample.classes

    groups = np.arange(n)
    for label in np.flatnonzero(np.bincount(classes[is_repeated])):
        rows = _without_common_values(np.flatnonzero(classes == label), record_codes)
        is_oversampled = _is_oversampled(record_codes[rows], record_codes[classes != label])
        if is_oversampled or _repeats_exceed_chance(sample, rows, feature_codes, has_conflict):
            groups[rows] = n + feature_codes[rows]
            continue
        sets = _sets_of_repetitions(record_codes[rows])
        if sets is not None:
            first_row_of_set = rows[np.unique(sets, return_index=True)[1]]
            groups[rows] = first_row_of_set[sets]
    # Classes that are each too small for the test may pass it together.
    if len(pd.unique(groups)) == n:
        sets = _sets_of_repetitions(record_codes)
        if sets is not None:
            groups = sets
    evidence = counting_once(groups, sample, "equal another")
    return None if evidence is None else replace(evidence, rows_are_equal=True)


def _pair_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A code for each distinct pair of a code and a value."""
    second_codes, second_values = pd.factorize(second, use_na_sentinel=False)
    return np.asarray(pd.factorize(first * len(second_values) + second_codes)[0])


def _without_common_values(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """One value that many items take, such as no activity at all, is a part of the source."""
    set_size_of_row = np.bincount(codes[rows])[codes[rows]]
    set_sizes = np.unique(codes[rows], return_counts=True)[1]
    max_size = max(_MAX_SET_SIZE, _MAX_RELATIVE_SET_SIZE * np.median(set_sizes[set_sizes > 1]))
    return np.asarray(rows[set_size_of_row <= max_size])


def _sets_of_repetitions(codes: np.ndarray) -> np.ndarray | None:
    """Sets of k equal rows, if the table was repeated k times. Any k of them may stand for one draw."""
    times = times_repeated(codes)
    if times == 1:
        return None
    return _pair_codes(codes, repeat_numbers(codes) // times)


def counting_once(groups: np.ndarray, sample: Sample, likeness: str) -> Evidence | None:
    """The evidence that the rows of each of these groups are copies, if any has several."""
    copies = np.flatnonzero(repeat_numbers(groups))
    if not len(copies):
        return None
    original = int(np.argmax(groups == groups[copies[0]]))
    pair = sample.context.examples(original, int(copies[0]))
    notice = DependenceWarning(
        f"Far more rows {likeness} than chance explains, such as {pair}: {len(copies):,} of {len(groups):,}. "
        "Each set of copies counts as one draw.",
        "If the source itself repeats items, use {assume_independent=True}.",
    )
    return Evidence(notice=notice, groups=groups, unit="row", assumption=LINKED_COPIES)


def times_repeated(digests: np.ndarray) -> int:
    """The largest k such that too many distinct rows occur a multiple of k times, or else 1.

    Among independent rows each count is nearly Poisson, whatever the source. Given that such a count
    is at least k − 1, it is a multiple of k with a chance of at most a half.
    """
    counts = np.unique(digests, return_counts=True)[1]
    for times in range(_MAX_REPETITIONS, 1, -1):
        large = counts[counts >= times - 1]
        multiples = np.count_nonzero(large % times == 0)
        if multiples and bdtrc(multiples - 1, len(large), 0.5) < _SIGNIFICANCE:
            return times
    return 1


def _is_oversampled(class_codes: np.ndarray, other_codes: np.ndarray) -> bool:
    """Whether a class is a few rows, each many times over, while as many other rows are far more varied."""
    counts = np.unique(class_codes, return_counts=True)[1]
    if len(counts) < _MIN_OVERSAMPLED_ROWS:
        return False
    if np.mean(counts == 1) > _MAX_SINGLE_SHARE or counts.var() > _MAX_DISPERSION * counts.mean():
        return False
    size = min(len(class_codes), len(other_codes))

    def n_distinct(codes: np.ndarray) -> int:
        return len(np.unique(np.random.default_rng(0).permutation(codes)[:size]))

    return n_distinct(other_codes) > _MIN_VARIETY_FACTOR * n_distinct(class_codes)


def _repeats_exceed_chance(
    sample: Sample, rows: np.ndarray, codes: np.ndarray, has_conflict: np.ndarray
) -> bool:
    """Whether ``rows`` repeat more than coarse columns explain. In a conflict, targets differ."""
    distinct, first_rows, counts = np.unique(codes[rows], return_index=True, return_counts=True)
    is_repeated = counts > 1
    n_repeats = len(rows) - len(distinct)
    if np.sum(is_repeated) < _MIN_SETS or n_repeats < _MIN_REPEATED_SHARE * len(rows):
        return False
    targets_agree = bool(has_conflict[distinct[is_repeated]].mean() <= _MAX_CONFLICT_SHARE)
    width = np.shape(sample.values[rows[:1]].collect())[1]
    if width > _MAX_COLUMNS or width * len(rows) > _MAX_CELLS:
        return targets_agree

    table = pd.concat(sample.values[rows].each(pd.DataFrame))
    cells = table.apply(lambda column: pd.factorize(column)[0]).to_numpy()
    rng = np.random.default_rng(0)
    n_by_chance = pd.DataFrame(rng.permuted(cells, axis=0)).duplicated().sum()
    if n_repeats < _MIN_EXCESS_FACTOR * n_by_chance + _MIN_Z_SCORE * np.sqrt(n_by_chance + 0.5):
        return False
    # Columns that restate each other repeat together, and so beat the shuffle. But where chance makes equal
    # rows, it also makes near misses.
    probes = rng.permutation(first_rows[is_repeated])[:_N_PROBES]
    candidates = rng.permutation(first_rows)[:_MAX_CANDIDATES]
    return targets_agree and not _most_have_near_misses(cells[probes], cells[candidates])


def _most_have_near_misses(probes: np.ndarray, candidates: np.ndarray) -> bool:
    """Whether most probes differ from some candidate in just a few cells."""
    width = probes.shape[1]
    # Two cells and one in twenty, but never more than a third of a narrow row.
    few_cells = min(width // 3, 2 + width // 20)
    hamming_distances = np.array([(candidates != probe).sum(axis=1) for probe in probes])
    is_near_miss = (hamming_distances > 0) & (hamming_distances <= few_cells)
    return bool(is_near_miss.any(axis=1).mean() > 0.5)
