"""A robust covariance and its principal components, and the centre and units that a pilot gives rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.stats import trim_mean

from kernelpac.blocks import Rows
from kernelpac.core.covariance.cap import Cap
from kernelpac.core.covariance.cap_planning import PLANNING_ROWS
from kernelpac.core.covariance.estimates import shrinkage_share
from kernelpac.core.covariance.leading import leading_components
from kernelpac.core.covariance.low_rank import LowRankCovariance, is_wide
from kernelpac.core.covariance.moments import influence_weights, robust_moments, robust_spreads, whitener
from kernelpac.core.kernels.projection import Projection
from kernelpac.learners.rows import as_rows, n_columns

# With more, no matrix of all the columns is formed: one takes 800 MB at this size.
MOST_COLUMNS = 10_000
# A period's centre leaves out this share at each end, so that a crash among the first rows does not move it.
_TRIMMED_SHARE = 0.2
# A column with a smaller spread counts as constant, since dividing by it could overflow.
_MIN_SPREAD = 1e-150
# Below this share of the first, a squared singular value is rounding.
_ROUNDING = 1e-26


@dataclass(frozen=True, kw_only=True, eq=False)
class CovarianceEstimate:
    """A robust estimate, of which nothing is certified.

    Attributes
    ----------
    location, scale, variances : ndarray of shape (d,)
        Eigenvalues and axes are about (x − location) / scale. The variances are in the columns' own units.
    values, axes : ndarray of shapes (m,) and (d, m)
        Descending eigenvalues before shrinkage, and their orthonormal axes. With a matrix, m is d.
    n_components : int
        How many of those were asked for.
    weights : ndarray
        For each row, its weight in (0, 1].
    covariance, precision, rank
        The matrix in the columns' own units, its generalised inverse and its rank. None for too many columns.
    low_rank : LowRankCovariance or None
        Stands in for the two matrices of a wide table.
    shrinkage : float
        The identity's share in the matrix.
    """

    location: np.ndarray
    scale: np.ndarray
    variances: np.ndarray
    values: np.ndarray
    axes: np.ndarray
    n_components: int
    weights: np.ndarray
    covariance: np.ndarray | None = None
    precision: np.ndarray | None = None
    rank: int | None = None
    low_rank: LowRankCovariance | None = None
    shrinkage: float = 0.0

    @property
    def eigenvalues(self) -> np.ndarray:
        """The leading eigenvalues, after shrinkage."""
        leading = self.values[: self.n_components]
        return np.asarray(leading + self.shrinkage * (self.values.sum() / len(self.axes) - leading))

    @property
    def components(self) -> np.ndarray:
        """The leading axes, as rows."""
        return self.axes[:, : self.n_components].T.copy()

    def scores(self, rows: Rows | np.ndarray) -> Rows:
        """Each row's coordinates along all the ``axes``."""
        return as_rows(rows).through(Projection(self.location, self.axes / self.scale[:, None]))


def estimate_covariance(
    rows: Rows | np.ndarray,
    rng: np.random.Generator,
    *,
    n_components: int | None = None,
    centered: bool = False,
    standardize: bool = False,
    shrink: bool = False,
) -> CovarianceEstimate:
    """Estimate the whole matrix or, with too many columns, the leading components alone.

    ``centered`` takes the mean to be zero.
    """
    rows = as_rows(rows)
    d = n_columns(rows)
    n_components = d if n_components is None else n_components
    if d > MOST_COLUMNS:
        return _leading_estimate(rows, n_components, rng, centered=centered, standardize=standardize)
    estimate = _low_rank_estimate if is_wide(len(rows), d) else _whole_estimate
    return estimate(rows, n_components, centered=centered, standardize=standardize, shrink=shrink)


def learn_units(rows: Rows | np.ndarray, rng: np.random.Generator, *, centered: bool = False) -> np.ndarray:
    """What to divide each column by, so that the limits on a correlation treat all columns alike."""
    sample = as_rows(rows).sample(PLANNING_ROWS, rng).collect().astype(np.float64)
    return _root_mean_squares(sample if centered else sample - sample.mean(axis=0))


def learn_sphere(rows: Rows | np.ndarray, *, centered: bool = False, standardize: bool = False) -> Cap:
    """The centre and the units of a period's cap, from the rows before it. It has no radius yet."""
    sample = as_rows(rows).collect().astype(np.float64)
    d = sample.shape[1]
    center = np.zeros(d) if centered else trim_mean(sample, _TRIMMED_SHARE)
    units = _root_mean_squares(sample - center) if standardize else np.ones(d)
    return Cap(center, units, axes=np.zeros((d, 0)), weights=np.zeros((1, 1)))


def scales_of(variances: np.ndarray) -> np.ndarray:
    """Standard deviations to divide by: 1 for a constant column."""
    return np.where(variances > 0, np.sqrt(variances), 1.0)


def _whole_estimate(
    rows: Rows, n_components: int, *, centered: bool, standardize: bool, shrink: bool
) -> CovarianceEstimate:
    moments = robust_moments(rows, centered=centered, label="Estimating")
    scale = scales_of(moments.matrix.diagonal()) if standardize else np.ones(len(moments.matrix))
    scale_products = np.outer(scale, scale)
    matrix = moments.matrix / scale_products
    ascending_values, ascending_axes = np.linalg.eigh(matrix)
    values = np.maximum(ascending_values[::-1], 0)

    shrinkage = 0.0
    if shrink:
        lengths = rows.through(lambda block: np.linalg.norm((block - moments.location) / scale, axis=1))
        shrinkage = shrinkage_share(values, len(values), lengths.collect() * np.sqrt(moments.weights))
        matrix = (1 - shrinkage) * matrix + shrinkage * values.mean() * np.eye(len(matrix))
    covariance = matrix * scale_products
    whitening = whitener(covariance)
    return CovarianceEstimate(
        location=moments.location,
        scale=scale,
        variances=covariance.diagonal().copy(),
        values=values,
        axes=_with_fixed_signs(ascending_axes[:, ::-1]),
        n_components=n_components,
        weights=moments.weights,
        covariance=covariance,
        precision=whitening @ whitening.T,
        rank=whitening.shape[1],
        shrinkage=shrinkage,
    )


def _low_rank_estimate(
    rows: Rows, n_components: int, *, centered: bool, standardize: bool, shrink: bool
) -> CovarianceEstimate:
    """The estimate of a wide table. So few rows give no whitening, so each column has its own unit."""
    table = rows.collect().astype(np.float64)
    n, d = table.shape
    center = np.zeros(d) if centered else np.median(table, axis=0)
    offsets = table - center
    weights = influence_weights(np.linalg.norm(offsets / scales_of(robust_spreads(offsets) ** 2), axis=1), d)
    shift = np.zeros(d) if centered else weights @ offsets / weights.sum()
    weighted = (offsets - shift) * np.sqrt(weights)[:, None]
    variances = np.sum(weighted**2, axis=0) / weights.sum()
    scale = scales_of(variances) if standardize else np.ones(d)
    weighted /= scale

    # Rows of zeros add axes, if more are wanted than there are rows.
    padded = np.pad(weighted, ((0, max(0, n_components - n)), (0, 0)))
    vectors, lengths, _ = np.linalg.svd(padded.T, full_matrices=False)
    values = lengths**2 / weights.sum()
    # A constant column's loadings are rounding, which would pass for a variance.
    vectors[np.ix_(variances == 0, values > _ROUNDING * values[0])] = 0
    values[values <= _ROUNDING * values[0]] = 0
    axes = _with_fixed_signs(vectors)
    shrinkage = shrinkage_share(values, d, np.linalg.norm(weighted, axis=1)) if shrink else 0.0
    low_rank = LowRankCovariance(scale, (1 - shrinkage) * values, axes, float(shrinkage * values.sum() / d))
    return CovarianceEstimate(
        location=center + shift,
        scale=scale,
        variances=low_rank.variances,
        values=values,
        axes=axes,
        n_components=n_components,
        weights=weights,
        rank=low_rank.rank,
        low_rank=low_rank,
        shrinkage=shrinkage,
    )


def _leading_estimate(
    rows: Rows,
    n_components: int,
    rng: np.random.Generator,
    *,
    centered: bool,
    standardize: bool,
) -> CovarianceEstimate:
    unscaled = leading_components(rows, n_components, rng, centered=centered)
    d = len(unscaled.location)
    scale = np.ones(d)
    leading = unscaled
    if standardize:
        scale = scales_of(unscaled.variances)
        scaled_rows = rows.through(partial(np.multiply, 1 / scale))
        leading = leading_components(scaled_rows, n_components, rng, centered=centered)
    return CovarianceEstimate(
        location=unscaled.location,
        scale=scale,
        variances=unscaled.variances,
        values=leading.values,
        axes=_with_fixed_signs(leading.axes),
        n_components=n_components,
        weights=leading.weights,
    )


def _with_fixed_signs(axes: np.ndarray) -> np.ndarray:
    """An eigenvector's sign is arbitrary, so make its largest entry positive."""
    largest = axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])]
    return np.asarray(axes * np.sign(largest))


def _root_mean_squares(offsets: np.ndarray) -> np.ndarray:
    spreads = np.sqrt(np.mean(np.square(offsets), axis=0))
    return np.where(spreads > _MIN_SPREAD, spreads, 1.0)
