"""A covariance matrix for heavy tails, with certified eigenvalues."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import check_is_fitted

from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan, Timeline
from kernelpac.certificates.grouped_rows import (
    about_groups,
    equal_rows_of_each_group,
    split_counting_one_row_a_group,
)
from kernelpac.certificates.spectra.covariance import KURTOSIS_EXCEEDED, CovarianceCertificate
from kernelpac.certificates.spectra.covariance_bounds import covariance_certificate, estimated_kurtosis
from kernelpac.certificates.spectra.period_bounds import period_certificate
from kernelpac.certificates.split import Budget, split_in_time
from kernelpac.core.covariance.diagnostics import Kurtosis, columns_like_prices, sample_kurtosis
from kernelpac.core.covariance.leading import leading_components
from kernelpac.core.covariance.moments import robust_moments, whitener
from kernelpac.core.kernels.projection import Projection
from kernelpac.estimators import inputs
from kernelpac.estimators.fitting import all_or_nothing
from kernelpac.estimators.planning import keep_reading, plan_draws
from kernelpac.notices import AssumptionWarning, DependenceWarning, InputError, warn

# With more, no matrix of all the columns is formed.
MOST_COLUMNS = 10_000
MOST_ORDERED_COLUMNS = 2000


class RobustCovariance(ClassNamePrefixFeaturesOutMixin, TransformerMixin, EmpiricalCovariance):
    """Estimate a covariance from the ψ-energy, and certify its spectrum. It is also a robust PCA.

    It estimates the source's true covariance, tails included. Unlike ``MinCovDet`` it does not
    discard a share of the rows as contamination.

    Parameters
    ----------
    n_components : int, optional
        How many eigenvalues to report and certify; all by default. Over 10,000 columns need a number.
    kurtosis_bound : "auto" or float
        κ with E⟨θ, x − mean⟩⁴ ≤ κ·Var(⟨θ, x⟩)² in every direction θ. It is 3 for a Gaussian, so it
        is not pandas' excess kurtosis. ``"auto"`` estimates it, and makes the certificate conditional.
    assume_centered : bool
        Take the mean to be zero. The certificate is then about E[x xᵀ].
    ordered : bool
        The rows are in time order, oldest first, and need not be independent. The first few are the pilot.
        The estimate and the certificate are about the average over the period of the others.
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
        With over 10,000 columns both are None, as is ``rank_``.
    variances_ : ndarray
        The diagonal of the estimate.
    location_ : ndarray
    eigenvalues_ : ndarray
        Descending.
    components_ : ndarray of shape (n_components, d)
    rank_ : int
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
        assume_centered: bool = False,
        ordered: bool = False,
        assume_independent: bool = False,
        confidence: float = 0.95,
        random_state: Any = None,
        working_memory: float = 1024,
    ) -> None:
        self.n_components = n_components
        self.kurtosis_bound = kurtosis_bound
        self.assume_centered = assume_centered
        self.ordered = ordered
        self.assume_independent = assume_independent
        self.confidence = confidence
        self.random_state = random_state
        self.working_memory = working_memory

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Estimate from all rows, and certify.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, in an array, a data frame or a Dask array. With ``ordered``, a frame's index of dates
            names the period.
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
        rows, rng = inputs.rows_of(self, X, reset=True), inputs.generator(self.random_state)
        count = self._checked_count(self.n_features_in_)
        inputs.check_squarable("X", max(rows.each(_peak)), rows.source.dtype)
        plan = DrawPlan.of(groups, len(rows))
        if self.ordered and plan.draws is not None:
            raise InputError("Rows in time order need no independence,", "so leave {groups} out.")
        names = plan.columns or tuple(map(str, getattr(X, "columns", ())))
        if not self.ordered:
            purpose: Any = "period" if self.n_features_in_ <= MOST_ORDERED_COLUMNS else "describe"
            plan = plan_draws(
                X, None, plan, rows=rows, purpose=purpose, assume_independent=self.assume_independent
            )
        if self.ordered:
            certificate = self._fit_period(
                rows,
                count,
                Timeline.of_file(_with_dates(plan, getattr(X, "index", None))),
                Budget(self.confidence),
                rng,
            )
        elif (line := plan.timeline) is not None:
            warn(DependenceWarning(f"{line.finding}, so the limits are about their period.", line.remedy))
            certificate = replace(
                self._fit_period(rows, count, line, plan.budget(self.confidence), rng),
                serially_dependent=True,
            )
        else:
            certificate = self._fit_independent(rows, count, plan, rng)
        keep_reading(self, plan)
        self.certificate_ = plan.stated_in(replace(certificate, columns=names))
        if self.ordered or certificate.serially_dependent or plan.ordered is False:
            _warn_of_prices(rows, names)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Scores along ``components_``, about ``location_``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The robust principal components of each row.
        """
        check_is_fitted(self)
        rows = inputs.rows_of(self, X, reset=False)
        return rows.through(Projection(self.location_, self.components_.T)).collect()

    def mahalanobis(self, X: Any) -> np.ndarray:
        """Squared Mahalanobis distances from ``location_``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Measured within the span of ``covariance_``, if that is singular.
        """
        check_is_fitted(self)
        if self.covariance_ is None:
            raise ValueError(
                f"With over {MOST_COLUMNS:,} columns there is no matrix to measure distances by."
            )
        white = inputs.rows_of(self, X, reset=False).through(
            Projection(self.location_, whitener(self.covariance_))
        )
        return white.through(partial(np.linalg.norm, axis=1)).collect() ** 2

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _fit_independent(
        self, rows: Rows, count: int, plan: DrawPlan, rng: np.random.Generator
    ) -> CovarianceCertificate:
        centered, estimated = bool(self.assume_centered), inputs.is_auto(self.kurtosis_bound)
        every_row, groups = np.arange(len(rows)), plan.draws
        split = split_counting_one_row_a_group("covariance", len(rows), groups, rng)
        pilot = equal_rows_of_each_group(split.pilot, groups, rng)
        # The diagnostics see every row, so they must not share a stream with the pilot's plan.
        diagnostic_rng, rng = rng.spawn(2)

        values, axes, self.weights_ = self._estimate(rows, count, centered, diagnostic_rng)
        if groups is not None:
            balanced = equal_rows_of_each_group(every_row, groups, diagnostic_rng, wanted=len(rows))
            values, axes, *_ = self._estimate(rows[balanced], count, centered, diagnostic_rng)
        draws = equal_rows_of_each_group(every_row, groups, diagnostic_rng)
        along_axes = rows[draws].through(Projection(self.location_, axes))
        seen = sample_kurtosis(
            along_axes if self.covariance_ is None else rows[draws], centered, diagnostic_rng
        )
        kurtosis = estimated_kurtosis(seen.largest) if estimated else float(self.kurtosis_bound)
        doubts = _kurtosis_doubts(seen, kurtosis)
        certificate = covariance_certificate(
            rows,
            replace(split, pilot=pilot),
            values,
            axes,
            count,
            centered=centered,
            kurtosis=kurtosis,
            estimated=estimated,
            serially_dependent=False,
            budget=plan.budget(self.confidence),
            rng=rng,
        )
        return about_groups(
            certificate.qualified(doubts=doubts, remedy="Raise {kurtosis_bound}, or leave it out."), groups
        )

    def _fit_period(
        self, rows: Rows, count: int, line: Timeline, budget: Budget, rng: np.random.Generator
    ) -> CovarianceCertificate:
        order = np.argsort(line.steps, kind="stable")
        rows = rows[order]
        split, centered = split_in_time(len(rows)), bool(self.assume_centered)
        centre = robust_moments(rows[split.pilot], centered=centered, polarise=False).location
        rows, period = rows.through(partial(_less, centre)), split.counted if split.n else split.pilot
        _, axes, weights = self._estimate(rows[period], count, True, rng)
        self.location_, self.weights_ = (
            centre,
            np.pad(weights, (len(rows) - len(period), 0), constant_values=1)[np.argsort(order)],
        )
        kurtosis = None if inputs.is_auto(self.kurtosis_bound) else float(self.kurtosis_bound)
        doubts = (
            [] if kurtosis is None else _kurtosis_doubts(sample_kurtosis(rows[period], True, rng), kurtosis)
        )
        first, last = line.ends(order[period])
        return period_certificate(
            rows[split.pilot],
            rows[split.counted],
            axes,
            count,
            centered=centered,
            kurtosis=kurtosis,
            ends=(first, last),
            budget=budget,
        ).qualified(doubts=doubts, remedy="Raise {kurtosis_bound}, or leave it out.")

    def _estimate(
        self, rows: Rows, count: int, centered: bool, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """Set the estimate. Returns all its eigenvalues and axes, and each row's weight."""
        found: Any
        if self.n_features_in_ > MOST_COLUMNS:
            found = leading_components(rows, count, rng, centered=centered)
            values, axes, self.variances_ = found.values, found.axes, found.variances
            self.covariance_ = self.precision_ = self.rank_ = None
        else:
            found = robust_moments(rows, centered=centered, label="Estimating")
            values, axes = np.linalg.eigh(found.matrix)
            values, axes, white = np.maximum(values[::-1], 0), axes[:, ::-1], whitener(found.matrix)
            self.covariance_, self.variances_ = found.matrix, np.diag(found.matrix).copy()
            self.precision_, self.rank_ = white @ white.T, white.shape[1]
        axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
        self.location_, self.eigenvalues_, self.components_ = (
            found.location,
            values[:count],
            axes[:, :count].T.copy(),
        )
        return values, axes, found.weights

    def _checked_count(self, d: int) -> int:
        inputs.check_confidence(self.confidence)
        for name in ("assume_centered", "ordered"):
            inputs.check_choice(name, getattr(self, name), (True, False, np.True_, np.False_))
        if not inputs.is_auto(self.kurtosis_bound):
            inputs.check_positive("kurtosis_bound", self.kurtosis_bound)
            if float(self.kurtosis_bound) < 1:
                raise ValueError(
                    "kurtosis_bound is at least 1, and 3 for a Gaussian: add 3 to an excess kurtosis."
                )
        if self.ordered and d > MOST_ORDERED_COLUMNS:
            raise ValueError(
                f"X has {d:,} columns, above the limit of {MOST_ORDERED_COLUMNS:,} for rows in time order."
            )
        if d > MOST_COLUMNS and self.n_components is None:
            fact = f"X has {d:,} columns, above the limit of {MOST_COLUMNS:,} for a whole covariance matrix."
            raise InputError(fact, "Give {n_components}, for the leading eigenvalues alone.")
        if self.n_components is None:
            return d
        inputs.check_count("n_components", self.n_components)
        if self.n_components > d:
            raise ValueError(
                f"n_components={self.n_components} exceeds the number of columns, n_features={d}."
            )
        return int(self.n_components)


def _with_dates(plan: DrawPlan, index: Any) -> DrawPlan:
    """The plan with a frame's index of dates as the names of its rows, unless it has names."""
    if plan.items is not None or not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return plan
    if not index.is_monotonic_increasing:
        raise ValueError("The dates of X are not in order, oldest first. Sort them, as with X.sort_index().")
    return replace(plan, items=index.astype(str).tolist())


def _kurtosis_doubts(seen: Kurtosis, kurtosis: float) -> list[str]:
    if seen.at_least <= kurtosis:
        return []
    warn(
        AssumptionWarning(
            f"The sample's kurtosis reaches {seen.largest:.3g}, which clearly exceeds the kurtosis bound of "
            f"{kurtosis:g}, so the upper limits cannot be trusted. The bound is over all directions, and is "
            f"3 for a Gaussian.",
            "Raise {kurtosis_bound}, or leave it to be estimated.",
        )
    )
    return [KURTOSIS_EXCEEDED]


def _warn_of_prices(rows: Rows, names: tuple[str, ...]) -> None:
    found = columns_like_prices(rows)
    if len(found):
        example = repr(names[found[0]]) if names else f"column {found[0]}"
        warn(
            AssumptionWarning(
                f"Columns that look like prices or levels, not returns: {len(found):,}, such as {example}. "
                f"Their covariance mostly measures how far they drifted. For risk, take differences of their "
                f"logarithms."
            )
        )


def _less(centre: np.ndarray, block: np.ndarray) -> np.ndarray:
    return np.asarray(block - centre)


def _peak(block: np.ndarray) -> float:
    return max(abs(float(block.max())), abs(float(block.min())))
