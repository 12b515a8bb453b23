"""Find how a file was sorted, and take that out of its columns. See docs/mathematics.md, "Sorted files".

Sorting independent rows makes a row's law a simple function of its place: one for each of a few blocks, and
smooth inside a block. What is left is independent again, and what is left of a series is not.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander
from scipy.linalg import solve_banded
from scipy.stats import norm, rankdata

from kernelpac.checks.dates import timelines
from kernelpac.checks.sample import Sample, standardised
from kernelpac.checks.unnamed_groups import FEWEST_GROUPS

# A column with many values sorts a file only if they are this common. Rarer ones may name recordings.
_ROWS_PER_VALUE = 20
# A few sorted files may have been joined.
_STRETCHES_PER_CLASS = 4
# The share of a sorted column's steps that may go back, as they do where sorted batches meet.
_MAX_REVERSAL_SHARE = 0.1
# A column that moves less often in a block may run one way by chance.
_MIN_MOVES_PER_BLOCK = 5
# The degree of a polynomial trend. It is enough for a full turn of a circle.
_MAX_DEGREE = 7
# Short blocks get a lower degree, so that a trend cannot follow a series.
_ROWS_PER_DEGREE = 7
# A column with less of its variance left than this is a function of the row's place.
_MIN_RESIDUAL_VARIANCE = 1e-4
# In standard errors. Independent rows all but never show such a step, at any place in any column.
_CHANGE_POINT_Z_SCORE = 5
# Shorter blocks would let a few outliers pass for a change of level.
_MIN_BLOCK_LENGTH = 5
# The weights that exponential smoothing may give to the last row: from a random walk to a slow drift.
_SMOOTHING_WEIGHTS = (1, 0.7, 0.5, 0.3, 0.15, 0.07, 0.03, 0.01)
# A sorting that no column shows must be this many times as likely as a series.
_MIN_BAYES_FACTOR = 20
# Residuals are compared with the mean of this many earlier ones, to show both fast and slow series.
_LAGS = (1, 4, 16)
# A trend never fits exactly, and in a long file the least misfit is significant.
_MIN_AUTOCORRELATION = 0.05
# Lenient, since the rows already look like a series, and sorting has to explain all of that.
_SIGNIFICANCE = 0.005
# Wider tables are looked at in random projections, which bounds the cost.
_MAX_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class Sorting:
    """How a file was sorted.

    Attributes
    ----------
    blocks : ndarray
        Each row's block, from 0.
    degree : int
        That of the trend inside a block.
    key : ndarray or None
        The column that the trend follows. Without one, it follows the order of the file.
    has_unnamed_blocks : bool
        Whether some blocks show only as steps in the rows.
    """

    blocks: np.ndarray
    degree: int = 0
    key: np.ndarray | None = None
    has_unnamed_blocks: bool = False

    @cached_property
    def rows_by_block(self) -> list[np.ndarray]:
        """The rows of each block, in the order of the key."""
        order = np.lexsort([self.blocks] if self.key is None else [self.key, self.blocks])
        return np.split(order, np.cumsum(np.bincount(self.blocks))[:-1])

    @property
    def n_blocks(self) -> int:
        """How many blocks there are."""
        return len(self.rows_by_block)

    @property
    def n_terms(self) -> int:
        """How many numbers describe a column's trend."""
        return sum(basis.shape[1] for basis in self._bases)

    def residuals(self, columns: np.ndarray) -> np.ndarray:
        """The columns less their trend in each block."""
        residuals = np.empty(columns.shape)
        for rows, basis in zip(self.rows_by_block, self._bases, strict=True):
            residuals[rows] = columns[rows] - basis @ (basis.T @ columns[rows])
        return residuals

    def fits_exactly(self, columns: np.ndarray) -> np.ndarray:
        """Which columns lie on their trend, so that nothing is left of them."""
        return np.asarray(self.residuals(columns).var(axis=0) <= _MIN_RESIDUAL_VARIANCE * columns.var(axis=0))

    def reversals(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each column, how many of its steps inside the blocks go the rarer way, and how many move."""
        steps = [np.diff(columns[rows], axis=0) for rows in self.rows_by_block]
        n_up = np.array([np.sum(step > 0, axis=0) for step in steps])
        n_down = np.array([np.sum(step < 0, axis=0) for step in steps])
        return np.minimum(n_up, n_down).sum(axis=0), (n_up + n_down).sum(axis=0)

    def noise_of(self, columns: np.ndarray) -> np.ndarray:
        """The standardised residuals of the columns that neither run one way nor lie on their trend."""
        n_reversals, _ = self.reversals(columns)
        is_noisy = (n_reversals > 0) & ~self.fits_exactly(columns)
        return standardised(self.residuals(columns[:, is_noisy]))

    def explains(self, columns: np.ndarray) -> bool:
        """Whether there is a sorting, and it leaves no autocorrelation in these columns."""
        if self.n_terms == 1:
            return False
        noise = self.noise_of(columns)
        return not noise.size or not any(self._is_autocorrelated(noise, lag) for lag in _LAGS)

    def _is_autocorrelated(self, noise: np.ndarray, lag: int) -> bool:
        """Whether rows correlate with the ``lag`` rows before them, in one column or in all together."""
        n = len(noise)
        # Taking a trend out makes even independent rows correlate below zero, which is corrected here.
        blocks = zip(self.rows_by_block, self._bases, strict=True)
        bias = sum(_lagged_products(basis[np.argsort(rows)], lag).sum() for rows, basis in blocks)
        products = _lagged_products(noise, lag) + bias / (n - self.n_terms)
        products = np.column_stack([products, products.mean(axis=1)])
        # Bonferroni's correction for the lags and the columns.
        z_score = norm.isf(_SIGNIFICANCE / len(_LAGS) / products.shape[1])
        critical_values = z_score * products.std(axis=0) / np.sqrt(n)
        return bool((products.mean(axis=0) > np.maximum(critical_values, _MIN_AUTOCORRELATION)).any())

    @cached_property
    def _bases(self) -> list[np.ndarray]:
        """Orthonormal polynomials on the rows of each block."""
        return [
            np.linalg.qr(legvander(np.linspace(-1, 1, n), min(self.degree, n // _ROWS_PER_DEGREE)))[0]
            for n in map(len, self.rows_by_block)
        ]


def sorting_of(sample: Sample) -> Sorting:
    """The sorting that columns show, or a finer one that describes the rows better than a series does."""
    named = Sorting(_named_blocks(sample))
    smooth = replace(named, degree=_MAX_DEGREE)
    columns = sample.summary(max_columns=_MAX_COLUMNS, without=sample.calendar)
    if sample.classes is None:
        columns = np.column_stack([columns, *sample.target_columns()])
    key = _sort_key(named, _with_group_numbers(sample, columns))
    if key is not None:
        return replace(smooth, key=key)
    columns = columns[:, ~named.fits_exactly(columns)]
    if not columns.size:
        return named
    if smooth.fits_exactly(columns).any():
        return smooth

    candidates = [replace(named, degree=degree) for degree in range(1, _MAX_DEGREE + 1, 2)]
    # With a target, blocks that nothing names may be patients or clips, whose labels a model learns by heart.
    if sample.y is None and sample.losses is None:
        candidates.extend(_with_unnamed_blocks(named, columns))
    # Under any account, a column may also be plain noise within the named blocks.
    baseline = _bic_as_sorting(named, columns)
    bics = [np.minimum(_bic_as_sorting(candidate, columns), baseline).sum() for candidate in candidates]
    bic_of_series = np.minimum(_bic_as_series(named, columns), baseline).sum()
    if min(bics) + 2 * np.log(_MIN_BAYES_FACTOR) >= bic_of_series:
        return named
    best = candidates[np.argmin(bics)]
    # The degree that the criterion picks leaves a small misfit, which would pass for a series.
    return smooth if best.degree else best


def is_by_class(classes: np.ndarray) -> bool:
    """Whether each class comes in a few stretches, as in a sorted file or several joined."""
    return n_stretches(classes) < _STRETCHES_PER_CLASS * len(np.unique(classes))


def n_stretches(codes: np.ndarray) -> int:
    """How many stretches of equal codes there are."""
    return 1 + int(np.count_nonzero(codes[1:] != codes[:-1]))


def _named_blocks(sample: Sample) -> np.ndarray:
    """The cells of the label and of each column that keeps its values together, within those before it."""
    blocks = np.zeros(len(sample), np.intp)
    if sample.classes is not None and is_by_class(sample.classes):
        blocks = pd.factorize(sample.classes)[0]
    for codes in sorted(_categories(sample), key=n_stretches):
        cells = pd.factorize(blocks * (codes.max() + 1) + codes)[0]
        if n_stretches(cells) == cells.max() + 1:
            blocks = cells
    return blocks


def _categories(sample: Sample) -> Iterator[np.ndarray]:
    """The codes of the label, the subgroups, and each column with a few values that tells no time."""
    if sample.classes is not None:
        yield pd.factorize(sample.classes)[0]
    if sample.subgroups is not None:
        yield pd.factorize(sample.subgroups, use_na_sentinel=False)[0]
    if sample.table is None:
        return
    time_columns = {line.column for line in timelines(sample.table)}
    max_values = max(FEWEST_GROUPS - 1, len(sample) // _ROWS_PER_VALUE)
    for name, column in sample.table.items():
        values = column.astype(str) if column.dtype.kind == "O" else column
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        if name not in time_columns and codes.max() < max_values:
            yield codes


def _with_group_numbers(sample: Sample, columns: np.ndarray) -> np.ndarray:
    """The columns, and the ranks of the groups' names if those are numbers, as an age is."""
    if sample.plan.names is None:
        return columns
    numbers = pd.to_numeric(pd.Series(sample.plan.names), errors="coerce")
    if numbers.isna().any():
        return columns
    return np.column_stack([columns, rankdata(numbers)])


def _sort_key(named: Sorting, columns: np.ndarray) -> np.ndarray | None:
    """The column that runs most steadily one way in the blocks, if one does. It may start again at times."""
    n_reversals, n_moves = named.reversals(columns)
    moves_enough = n_moves >= _MIN_MOVES_PER_BLOCK * named.n_blocks
    shares = np.where(moves_enough, n_reversals / np.maximum(n_moves, 1), 1)
    return columns[:, shares.argmin()] if shares.min() <= _MAX_REVERSAL_SHARE else None


def _with_unnamed_blocks(named: Sorting, columns: np.ndarray) -> Iterator[Sorting]:
    """The blocks cut at each change point, by binary segmentation, if that takes only a few cuts."""
    ranks = rankdata(columns, axis=0)
    blocks = named.blocks.copy()
    waiting = list(named.rows_by_block)
    while waiting:
        rows = waiting.pop()
        cut = _change_point(ranks[rows])
        if cut is not None:
            blocks[rows[cut:]] = blocks.max() + 1
            waiting += [rows[:cut], rows[cut:]]
        if blocks.max() + 1 - named.n_blocks >= FEWEST_GROUPS:
            return
    if blocks.max() >= named.n_blocks:
        yield Sorting(blocks, has_unnamed_blocks=True)


def _change_point(columns: np.ndarray) -> int | None:
    """Where the columns' means change most, if that is clear in one of them."""
    n = len(columns)
    cuts = np.arange(_MIN_BLOCK_LENGTH, n - _MIN_BLOCK_LENGTH + 1)
    if not len(cuts):
        return None
    sums = np.cumsum(standardised(columns), axis=0)[cuts - 1]
    squared_z_scores = np.square(sums) / (cuts * (n - cuts) / n)[:, None]
    changes = squared_z_scores.max(axis=0) > _CHANGE_POINT_Z_SCORE**2
    if not changes.any():
        return None
    return int(cuts[squared_z_scores[:, changes].sum(axis=1).argmax()])


def _bic_as_sorting(sorting: Sorting, columns: np.ndarray) -> np.ndarray:
    """The Bayesian information criterion of each column as a trend plus independent noise. Low is good."""
    return _bic(sorting.residuals(columns), sorting.n_terms)


def _bic_as_series(named: Sorting, columns: np.ndarray) -> np.ndarray:
    """The same for a wandering level with noise, which exponential smoothing forecasts best."""
    residuals = named.residuals(columns)
    forecasts = (_smoothed_forecasts(residuals, weight) for weight in _SMOOTHING_WEIGHTS)
    return np.asarray(np.min([_bic(residuals - forecast, named.n_terms) for forecast in forecasts], axis=0))


def _smoothed_forecasts(columns: np.ndarray, weight: float) -> np.ndarray:
    """Solve forecast[t] − (1 − weight)·forecast[t − 1] = weight·columns[t − 1], from a forecast of zero."""
    diagonals = np.repeat([[1], [weight - 1]], len(columns), axis=1)
    return np.asarray(solve_banded((1, 0), diagonals, weight * _delayed(columns, 1), check_finite=False))


def _bic(errors: np.ndarray, n_terms: int) -> np.ndarray:
    n = len(errors)
    variances = np.maximum(np.square(errors).mean(axis=0), 1e-300)
    return np.asarray(n * np.log(variances) + n_terms * np.log(n))


def _lagged_products(columns: np.ndarray, lag: int) -> np.ndarray:
    """Each value times the mean of the ``lag`` values before it."""
    totals = np.cumsum(columns, axis=0)
    return np.asarray(columns * (_delayed(totals, 1) - _delayed(totals, lag + 1)) / lag)


def _delayed(columns: np.ndarray, lag: int) -> np.ndarray:
    """The columns moved down by ``lag`` rows, with zeros above."""
    return np.pad(columns, ((lag, 0), (0, 0)))[: len(columns)]
