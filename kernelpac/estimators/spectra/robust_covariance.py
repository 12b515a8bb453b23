"""A covariance matrix for heavy tails, with certified eigenvalues."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from kernelpac.aliases import ColumnLike, RandomState, RowsLike
from kernelpac.blocks import Rows
from kernelpac.blocks.on_dask import is_dask_array
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.certificates.draws import DrawPlan, Timeline
from kernelpac.checks.planning import Purpose
from kernelpac.columns.frames import is_frame
from kernelpac.core.covariance.diagnostics import columns_like_prices
from kernelpac.core.covariance.gaps import FactorModel
from kernelpac.core.covariance.low_rank import is_wide
from kernelpac.core.covariance.moments import whitener
from kernelpac.core.kernels.projection import Projection
from kernelpac.estimators import inputs
from kernelpac.estimators.fitting import all_or_nothing
from kernelpac.estimators.planning import plan_draws
from kernelpac.estimators.reading import RemembersReading
from kernelpac.estimators.spectra.covariance_fit import (
    CertifiedCovariance,
    CovarianceSettings,
    fit_independent,
    fit_period,
)
from kernelpac.estimators.spectra.gapped_rows import GappedRows
from kernelpac.learners.covariance import MOST_COLUMNS
from kernelpac.notices import AssumptionWarning, DependenceWarning, InputError, warn

# A period's limits hold up to two dozen matrices of all the columns at once.
MOST_ORDERED_COLUMNS = 2000
# Up to this width a block's products are too small for BLAS threads, which would spin between passes.
_FEW_COLUMNS = 300
# Each pass does little to a row, so it is quicker on blocks that stay in the processor's cache.
# Counting a row as this many times as wide, up to a limit, makes the blocks that small.
_WIDTH_MULTIPLE = 16
_MAX_WIDTH = 2000


class RobustCovariance(
    RemembersReading, ClassNamePrefixFeaturesOutMixin, TransformerMixin, EmpiricalCovariance
):
    """Estimate a covariance from the ψ-energy, and certify its spectrum. It is also a robust PCA.

    It estimates the source's true covariance, tails included. Unlike ``MinCovDet`` it does not
    discard a share of the rows as contamination.

    Parameters
    ----------
    n_components : int, optional
        How many eigenvalues to report and certify; all by default, or as many as rows in a wide table:
        one with over 300 columns, and over twice as many as rows. Over 10,000 columns need a number.
    kurtosis_bound : "auto" or float
        ``"auto"`` assumes nothing about the tails, and certifies the rows as `capped` gives them. A number κ
        certifies the uncapped rows, if E⟨θ, x − mean⟩⁴ ≤ κ·Var(⟨θ, x⟩)² in every direction θ. It is 3 for
        a Gaussian, so it is not pandas' excess kurtosis.
    shrinkage : None or "auto"
        ``"auto"`` draws the estimate toward a multiple of the identity, which helps with few rows for the
        columns and wherever it is inverted. The certificate stays the same.
    standardize : bool
        Eigenvalues, components and their limits are those of the correlation matrix.
    assume_centered : bool
        Take the mean to be zero. The certificate is then about E[x xᵀ].
    ordered : bool
        The rows are in time order, oldest first, and need not be independent. The certificate is about
        the average over their period, without at most its first 20 rows.
    assume_independent : bool
        Take the rows as they are. By default, copies, unnamed groups and series change what counts as a draw.
    confidence : float
        The statement is true with at least this probability.
    random_state : int, Generator, RandomState or None
        Affects the certificate alone, unless there are groups.
    working_memory : float
        MiB for blocks.

    Attributes
    ----------
    covariance_, precision_ : ndarray of shape (d, d)
        The estimate, positive semi-definite, and its inverse; a generalised one if ``rank_`` < d.
        For a wide table they are formed each time they are read.
        With over 10,000 columns both are None, as is ``rank_``.
    variances_ : ndarray
        The diagonal of the estimate.
    location_, scale_ : ndarray
        What `transform` subtracts and divides by. The scale is 1 unless ``standardize`` is set.
    eigenvalues_ : ndarray
        Descending.
    components_ : ndarray of shape (n_components, d)
    rank_ : int
    estimated_rank_ : int
        An estimate of how many factors the columns share. Unequal variances are no factors.
    shrinkage_ : float
        The identity's share in the estimate.
    cap_ : Cap or None
    weights_ : ndarray
        For each row, its weight in (0, 1]. Rows far out get small ones. It takes no account of groups.
    certificate_ : CovarianceCertificate

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(2000, 2)) * [2, 1]
    >>> model = RobustCovariance(kurtosis_bound=3, random_state=0).fit(X)
    >>> lower, upper = model.certificate_.energy_interval([1, 0])
    >>> 3 < lower < 4 < upper < 6
    True
    """

    store_precision = True

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kurtosis_bound: float | str = "auto",
        shrinkage: str | None = None,
        standardize: bool = False,
        assume_centered: bool = False,
        ordered: bool = False,
        assume_independent: bool = False,
        confidence: float = 0.95,
        random_state: RandomState = None,
        working_memory: float = 1024,
    ) -> None:
        self.n_components = n_components
        self.kurtosis_bound = kurtosis_bound
        self.shrinkage = shrinkage
        self.standardize = standardize
        self.assume_centered = assume_centered
        self.ordered = ordered
        self.assume_independent = assume_independent
        self.confidence = confidence
        self.random_state = random_state
        self.working_memory = working_memory

    @all_or_nothing
    def fit(self, X: RowsLike, y: ColumnLike = None, groups: ColumnLike = None) -> Self:
        """Estimate from all rows, and certify.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, in an array, a data frame or a Dask array. With ``ordered``, a frame's index of dates
            names the period. Except in a Dask array, NaN is a gap: the estimates use every other cell,
            and the limits are about the complete rows.
        y : None
            Ignored; it is there for scikit-learn's pipelines.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value, such as a patient, count as one draw. The model and its
            certificate are then about a random row of a new group.

        Returns
        -------
        self
            The fitted estimator.
        """
        rows = inputs.rows_of(self, X, reset=True, gaps=True)
        rng = inputs.generator(self.random_state)
        settings = self._checked_settings(len(rows))
        inputs.check_squarable("X", max(rows.each(_largest_magnitude)), rows.source.dtype)
        names = tuple(map(str, getattr(X, "columns", ())))

        with single_threaded_blas() if self.n_features_in_ <= _FEW_COLUMNS else nullcontext():
            table = GappedRows.of(rows, names)
            plan = self._plan(X, table, groups)
            timeline = self._timeline(X, plan)
            table = table.in_blocks_for(width_for_cache(self.n_features_in_))
            if timeline is None:
                fitted = fit_independent(table, plan, settings, rng)
            else:
                fitted = fit_period(table, plan, timeline, settings, rng)

        self._keep(fitted)
        found_to_be_series = timeline is not None and not self.ordered
        self.certificate_ = replace(fitted.certificate, columns=names, serially_dependent=found_to_be_series)
        if timeline is not None or plan.ordered is False:
            _warn_of_prices(table.completed, names)
        return self

    def transform(self, X: RowsLike) -> np.ndarray:
        """Scores along ``components_``, about ``location_``. Gaps are first `filled`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The robust principal components of each row.
        """
        rows = self._filled_rows(X)
        projection = Projection(self.location_, (self.components_ / self.scale_).T)
        return rows.through(projection, width_for_cache(self.n_features_in_)).collect()

    def filled(self, X: RowsLike) -> np.ndarray:
        """The rows, with each gap as its regression on the rest of its row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`. NaN is a gap.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The other cells are unchanged.
        """
        return self._filled_rows(X).collect()

    def inverse_transform(self, X: RowsLike) -> np.ndarray:
        """The rows that have these scores, and nothing outside ``components_``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Scores, as from `transform`.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Rows in the columns' own units.
        """
        check_is_fitted(self)
        scores = check_array(X)
        if scores.shape[1] != len(self.components_):
            raise ValueError(
                f"X has {scores.shape[1]} columns, but there are {len(self.components_)} components."
            )
        return np.asarray(scores @ (self.components_ * self.scale_) + self.location_)

    def capped(self, X: RowsLike) -> np.ndarray:
        """The rows that the certificate is about: far ones are pulled toward the centre.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Rows within the cap are unchanged, as are those with gaps, and all if a ``kurtosis_bound``
            was given.
        """
        check_is_fitted(self)
        rows = inputs.rows_of(self, X, reset=False, gaps=True)
        return (rows if self.cap_ is None else rows.through(self.cap_)).collect()

    def mahalanobis(self, X: RowsLike) -> np.ndarray:
        """Squared Mahalanobis distances from ``location_``. Gaps are first `filled`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Measured within the span of ``covariance_``, if that is singular.
        """
        rows = self._filled_rows(X)
        if self._low_rank_ is not None:
            offsets = rows.collect() - self.location_
            return np.asarray(np.sum(self._low_rank_.solve(offsets) * offsets, axis=1))
        if self._covariance_ is None:
            raise ValueError(
                f"With over {MOST_COLUMNS:,} columns there is no matrix to measure distances by."
            )
        whitened = rows.through(Projection(self.location_, whitener(self._covariance_)))
        return whitened.through(partial(np.linalg.norm, axis=1)).collect() ** 2

    @property
    def covariance_(self) -> np.ndarray | None:
        """The estimate."""
        check_is_fitted(self)
        return self._covariance_ if self._low_rank_ is None else self._low_rank_.matrix()

    @property
    def precision_(self) -> np.ndarray | None:
        """Its inverse."""
        check_is_fitted(self)
        return self._precision_ if self._low_rank_ is None else self._low_rank_.precision()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _filled_rows(self, X: RowsLike) -> Rows:
        check_is_fitted(self)
        rows = inputs.rows_of(self, X, reset=False, gaps=True)
        if is_dask_array(X) or not any(rows.each(lambda block: np.isnan(block).any())):
            return rows
        if self._covariance_ is not None:
            # Unlike a root from the matrix's own eigenvectors, this one is exact in any units.
            root = whitener(self._covariance_).T @ self._covariance_
        elif self._low_rank_ is not None:
            root = self._low_rank_.root
        else:
            root = self.components_ * np.sqrt(self.eigenvalues_)[:, None] * self.scale_
        return rows.through(FactorModel.of(self.location_, self.variances_, root).filled)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _plan(self, X: RowsLike, table: GappedRows, groups: ColumnLike) -> DrawPlan:
        """Which rows are one draw. Rows in time order need no independence, so they are not checked."""
        rows = table.given
        plan = DrawPlan.of(groups, len(rows))
        if self.ordered:
            if plan.draws is not None:
                raise InputError("Rows in time order need no independence,", "so leave {groups} out.")
            return plan
        if not table.is_complete.all() and not is_frame(X):
            # The checks know gaps only in a frame.
            X = pd.DataFrame(rows.source)
        purpose: Purpose = "period" if self.n_features_in_ <= MOST_ORDERED_COLUMNS else "describe"
        return plan_draws(
            X, None, plan, rows=rows, purpose=purpose, assume_independent=self.assume_independent
        )

    def _timeline(self, X: RowsLike, plan: DrawPlan) -> Timeline | None:
        """The rows' order in time, if the user gave one or the checks found one."""
        timeline = plan.timeline
        if self.ordered:
            return timeline or Timeline.of_file(plan.n_rows, _dates_in(getattr(X, "index", None)))
        if timeline is not None:
            warn(
                DependenceWarning(
                    f"{timeline.finding}, so the limits are about their period.", timeline.remedy
                )
            )
        return timeline

    def _keep(self, fitted: CertifiedCovariance) -> None:
        estimate = fitted.estimate
        self.location_ = estimate.location
        self.scale_ = estimate.scale
        self.variances_ = estimate.variances
        self._covariance_ = estimate.covariance
        self._precision_ = estimate.precision
        self._low_rank_ = estimate.low_rank
        self.eigenvalues_ = estimate.eigenvalues
        self.components_ = estimate.components
        self.rank_ = estimate.rank
        self.estimated_rank_ = fitted.n_factors
        self.shrinkage_ = estimate.shrinkage
        self.weights_ = estimate.weights
        self.cap_ = fitted.cap

    def _checked_settings(self, n_rows: int) -> CovarianceSettings:
        inputs.check_confidence(self.confidence)
        for name in ("assume_centered", "ordered", "standardize"):
            inputs.check_choice(name, getattr(self, name), (True, False, np.True_, np.False_))
        inputs.check_choice("shrinkage", self.shrinkage, (None, "auto"))
        d = self.n_features_in_
        if self.shrinkage is not None and d > MOST_COLUMNS:
            fact = f"With over {MOST_COLUMNS:,} columns there is no matrix to shrink,"
            raise InputError(fact, "so leave {shrinkage} out.")
        kurtosis = _checked_kurtosis(self.kurtosis_bound)
        n_components = _checked_n_components(self.n_components, n_rows, d)
        matrix_size = max(n_rows, n_components) if is_wide(n_rows, d) else d
        if self.ordered and matrix_size > MOST_ORDERED_COLUMNS:
            raise ValueError(
                f"X has {d:,} columns, above the limit of {MOST_ORDERED_COLUMNS:,} for rows in time order."
            )
        return CovarianceSettings(
            n_components=n_components,
            kurtosis=kurtosis,
            centered=bool(self.assume_centered),
            standardize=bool(self.standardize),
            shrink=self.shrinkage is not None,
            confidence=self.confidence,
        )


def width_for_cache(n_columns: int) -> int:
    """The ``width`` at which `Rows` reads these columns in blocks that stay in the processor's cache."""
    return min(_WIDTH_MULTIPLE * n_columns, _MAX_WIDTH)


def _checked_kurtosis(kurtosis_bound: float | str) -> float | None:
    if inputs.is_auto(kurtosis_bound):
        return None
    inputs.check_positive("kurtosis_bound", kurtosis_bound)
    if float(kurtosis_bound) < 1:
        raise ValueError("kurtosis_bound is at least 1, and 3 for a Gaussian: add 3 to an excess kurtosis.")
    return float(kurtosis_bound)


def _checked_n_components(n_components: int | None, n_rows: int, d: int) -> int:
    if n_components is None:
        if d > MOST_COLUMNS:
            fact = f"X has {d:,} columns, above the limit of {MOST_COLUMNS:,} for a whole covariance matrix."
            raise InputError(fact, "Give {n_components}, for the leading eigenvalues alone.")
        return n_rows if is_wide(n_rows, d) else d
    inputs.check_count("n_components", n_components)
    if n_components > d:
        raise ValueError(f"n_components={n_components} exceeds the number of columns, n_features={d}.")
    return int(n_components)


def _dates_in(index: object) -> list[str] | None:
    """A frame's index as the names of its rows, if it holds dates."""
    if not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return None
    if not index.is_monotonic_increasing:
        raise ValueError("The dates of X are not in order, oldest first. Sort them, as with X.sort_index().")
    return list(index.astype(str))


def _warn_of_prices(rows: Rows, names: tuple[str, ...]) -> None:
    prices = columns_like_prices(rows)
    if not len(prices):
        return
    example = repr(names[prices[0]]) if names else f"column {prices[0]}"
    fact = (
        f"Columns that look like prices or levels, not returns: {len(prices):,}, such as {example}. "
        "Their covariance mostly measures how far they drifted. For risk, take differences of their "
        "logarithms."
    )
    warn(AssumptionWarning(fact))


def _largest_magnitude(block: np.ndarray) -> float:
    ends = np.fmax.reduce(block, axis=None), np.fmin.reduce(block, axis=None)
    return float(np.nan_to_num(np.abs(np.array(ends, dtype=np.float64))).max())
