"""A covariance matrix for heavy tails, with certified eigenvalues."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import check_is_fitted

from kernelpac.blocks import Rows
from kernelpac.certificates.covariance import KURTOSIS_EXCEEDED, covariance_certificate, estimated_kurtosis
from kernelpac.certificates.grouped_rows import (
    about_groups,
    equal_rows_of_each_group,
    split_counting_one_row_a_group,
)
from kernelpac.certificates.split import Budget
from kernelpac.core.covariance.diagnostics import looks_serially_dependent, sample_kurtosis
from kernelpac.core.covariance.moments import robust_moments, whitener
from kernelpac.core.kernels.projection import Projection
from kernelpac.estimators import inputs
from kernelpac.estimators.fitting import all_or_nothing
from kernelpac.estimators.near_copies import doubting_copies
from kernelpac.notices import AssumptionWarning, DependenceWarning, warn

MOST_COLUMNS = 10_000
_SERIES_ROWS = 100_000


class RobustCovariance(ClassNamePrefixFeaturesOutMixin, TransformerMixin, EmpiricalCovariance):
    """Estimate a covariance from the ψ-energy, and certify its spectrum. It is also a robust PCA.

    It estimates the source's true covariance, tails included. Unlike ``MinCovDet`` it does not
    discard a share of the rows as contamination.

    Parameters
    ----------
    n_components : int, optional
        How many eigenvalues to report and certify; all by default.
    kurtosis_bound : "auto" or float
        κ with E⟨θ, x − mean⟩⁴ ≤ κ·Var(⟨θ, x⟩)² in every direction θ. It is 3 for a Gaussian, so it
        is not pandas' excess kurtosis. ``"auto"`` estimates it, and makes the certificate conditional.
    assume_centered : bool
        Take the mean to be zero. The certificate is then about E[x xᵀ].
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
        confidence: float = 0.95,
        random_state: Any = None,
        working_memory: float = 1024,
    ) -> None:
        self.n_components = n_components
        self.kurtosis_bound = kurtosis_bound
        self.assume_centered = assume_centered
        self.confidence = confidence
        self.random_state = random_state
        self.working_memory = working_memory

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Estimate from all rows, and certify.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, in an array, a data frame or a Dask array.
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
        centered, estimated = bool(self.assume_centered), inputs.is_auto(self.kurtosis_bound)
        groups, every_row = inputs.group_codes(groups, len(rows)), np.arange(len(rows))
        split = split_counting_one_row_a_group("covariance", len(rows), groups, rng)
        pilot = equal_rows_of_each_group(split.pilot, groups, rng)
        # The diagnostics see every row, so they must not share a stream with the pilot's plan.
        diagnostic_rng, rng = rng.spawn(2)

        moments = robust_moments(rows, centered=centered, label="Estimating")
        self.weights_, lengths = moments.weights, moments.lengths
        if groups is not None:
            balanced = equal_rows_of_each_group(every_row, groups, diagnostic_rng, wanted=len(rows))
            moments = robust_moments(rows[balanced], centered=centered, label="Weighing the groups")
        self.location_, self.covariance_ = moments.location, moments.matrix
        values, axes = np.linalg.eigh(self.covariance_)
        values, axes = np.maximum(values[::-1], 0), axes[:, ::-1]
        axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
        self.eigenvalues_, self.components_ = values[:count], axes[:, :count].T.copy()
        white = whitener(self.covariance_)
        self.precision_, self.rank_ = white @ white.T, white.shape[1]

        draws = equal_rows_of_each_group(every_row, groups, diagnostic_rng)
        seen = sample_kurtosis(rows[draws], centered, diagnostic_rng)
        kurtosis = estimated_kurtosis(seen.largest) if estimated else float(self.kurtosis_bound)
        if exceeded := seen.at_least > kurtosis:
            warn(
                AssumptionWarning(
                    f"The sample's kurtosis reaches {seen.largest:.3g}, which clearly exceeds the kurtosis "
                    f"bound of {kurtosis:g}, so the upper limits cannot be trusted. The bound is over all "
                    "directions, and is 3 for a Gaussian.",
                    "Raise {kurtosis_bound}, or leave it to be estimated.",
                )
            )
        certificate = covariance_certificate(
            rows[pilot],
            rows[split.counted],
            values,
            axes,
            count,
            centered=centered,
            kurtosis=kurtosis,
            estimated=estimated,
            serially_dependent=self._warn_if_dependent(rows[draws], lengths[draws]),
            budget=Budget(self.confidence),
            rng=rng,
        ).qualified(doubts=[KURTOSIS_EXCEEDED] * exceeded)
        names = tuple(map(str, getattr(X, "columns", ())))
        self.certificate_ = replace(about_groups(certificate, groups), columns=names)
        self.certificate_ = doubting_copies(self.certificate_, rows, groups)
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
        white = inputs.rows_of(self, X, reset=False).through(
            Projection(self.location_, whitener(self.covariance_))
        )
        return white.through(partial(np.linalg.norm, axis=1)).collect() ** 2

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _checked_count(self, d: int) -> int:
        inputs.check_confidence(self.confidence)
        inputs.check_choice("assume_centered", self.assume_centered, (True, False, np.True_, np.False_))
        if not inputs.is_auto(self.kurtosis_bound):
            inputs.check_positive("kurtosis_bound", self.kurtosis_bound)
            if float(self.kurtosis_bound) < 1:
                raise ValueError(
                    "kurtosis_bound is at least 1, and 3 for a Gaussian: add 3 to an excess kurtosis."
                )
        if d > MOST_COLUMNS:
            raise ValueError(f"X has {d:,} columns, above the limit of {MOST_COLUMNS:,}; use KernelSpectrum.")
        if self.n_components is None:
            return d
        inputs.check_count("n_components", self.n_components)
        if self.n_components > d:
            raise ValueError(
                f"n_components={self.n_components} exceeds the number of columns, n_features={d}."
            )
        return int(self.n_components)

    def _warn_if_dependent(self, rows: Rows, lengths: np.ndarray) -> bool:
        head = np.arange(min(len(rows), _SERIES_ROWS))
        first = rows[head].through(Projection(self.location_, self.components_[0])).collect()
        dependent = looks_serially_dependent(lengths[head], first, np.abs(first))
        if dependent:
            warn(
                DependenceWarning(
                    "The rows do not look independent: their size or level is serially correlated. The "
                    "certificate assumes independent rows. If the file is merely sorted, it stands."
                )
            )
        return dependent


def _peak(block: np.ndarray) -> float:
    return max(abs(float(block.max())), abs(float(block.min())))
