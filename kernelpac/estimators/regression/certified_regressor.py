"""What the regressors share: the split, the target's scale, predictions and the certificate."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from kernelpac.blocks import Rows
from kernelpac.certificates.classification import FITTED
from kernelpac.certificates.regression import (
    RegressionCertificate,
    automatic_clip,
    clipped_error_certificate,
    new_rows_certificate,
)
from kernelpac.certificates.split import Budget, count_draws, pilot_size, split_rows
from kernelpac.estimators import inputs
from kernelpac.estimators.fitting import all_or_nothing
from kernelpac.estimators.near_copies import doubting_copies
from kernelpac.estimators.seen_rows import RemembersTraining, SeenRows, overlap_with_training

# Squared errors, and their sums over many rows, must stay within float64.
_SMALLEST_SPREAD = 1e-140
_LEAST_RELATIVE_ERROR = 1e-12


class CertifiedRegressor(RemembersTraining, RegressorMixin, ABC):
    """A subclass learns from the pilot rows that it is handed, and never sees the others."""

    certificate: str | None
    confidence: float
    clip: Any
    random_state: Any
    posterior_: Any

    @all_or_nothing
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on the pilot rows, and certify on the counted rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, or whatever ``preprocessor`` takes. `SparseAdditiveRegressor` also takes a raw table.
        y : array-like of shape (n_samples,)
            Each row's target, a finite number.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value, such as a patient or an original photo, count as one draw.

        Returns
        -------
        self
            The fitted estimator.
        """
        inputs.check_choice("certificate", self.certificate, ("auto", "holdout", None))
        inputs.check_confidence(self.confidence)
        if not inputs.is_auto(self.clip):
            inputs.check_positive('clip (unless it is "auto")', self.clip)
        self._check_settings()
        rows = self._rows(X, reset=True)
        y = checked_target(y, len(rows))
        names, groups = groups, inputs.group_codes(groups, len(rows))
        rng = inputs.generator(self.random_state)

        method = None if self.certificate is None else "holdout"
        split = split_rows(len(rows), pilot_size(method, count_draws(len(rows), groups)), rng, groups)
        self.counted_rows_ = split.counted
        self.y_mean_, self.y_scale_ = _mean_and_scale(y[split.pilot])
        pilot_groups = None if groups is None else groups[split.pilot]
        error = self._fit_pilot(rows[split.pilot], y[split.pilot], pilot_groups, rng)
        self.seen_ = SeenRows.of(rows, self._encoded(rows), names)
        automatic = automatic_clip(self.y_scale_**2 * max(error, _LEAST_RELATIVE_ERROR))
        self.clip_ = automatic if inputs.is_auto(self.clip) else float(self.clip)

        self.certificate_: RegressionCertificate | None = None
        if method is not None:
            self.certificate_ = clipped_error_certificate(
                self._mean(rows[split.counted]),
                y[split.counted],
                self.clip_,
                split,
                Budget(self.confidence),
                FITTED,
            )
        self.certificate_ = doubting_copies(self.certificate_, self._encoded(rows), groups, y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The aggregated estimator: the posterior's mean prediction. This is what is certified.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            In the units of y.
        """
        return self._mean(self._new_rows(X))

    def predict_std(self, X: Any) -> np.ndarray:
        """The posterior's standard deviation of each prediction, without the noise. It is not certified.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            In the units of y.
        """
        rows = self._encoded(self._new_rows(X))
        return np.asarray(self.y_scale_ * self.posterior_.spread(rows))

    def predict_draws(self, X: Any, n_draws: int = 1, random_state: Any = None) -> np.ndarray:
        """Predictions of functions drawn from the posterior. None of them is certified.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.
        n_draws : int
            How many functions to draw from the posterior.
        random_state : int, Generator, RandomState or None
            The seed of the draws.

        Returns
        -------
        ndarray of shape (n_samples, n_draws)
            Each column is one function's predictions.
        """
        inputs.check_count("n_draws", n_draws)
        rows = self._encoded(self._new_rows(X))
        drawn = self.posterior_.sample_predictions(rows, n_draws, inputs.generator(random_state))
        return np.asarray(self.y_mean_ + self.y_scale_ * drawn)

    def certify(self, X: Any, y: Any, groups: Any = None) -> RegressionCertificate:
        """A certificate at ``clip_`` from fresh rows, which played no part in fitting. Changes nothing.

        Rows and groups that `fit` saw are dropped, with an ``OverlapWarning``; ``n_overlap`` counts them.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows that played no part in fitting or in choosing the model.
        y : array-like of shape (n_samples,)
            Each row's target, a finite number.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value, such as a patient or an original photo, count as one draw.

        Returns
        -------
        RegressionCertificate
            An upper bound on the clipped squared error of `predict` on the source of these rows.
        """
        inputs.check_confidence(self.confidence)
        predicted = self.predict(X)
        y = checked_target(y, len(predicted))
        overlap = overlap_with_training(self, X, groups, y=y)
        overlap.warn()
        return new_rows_certificate(predicted, y, self.clip_, overlap, self.confidence)

    @abstractmethod
    def _check_settings(self) -> None:
        """Refuse bad values of the subclass's own parameters."""

    @abstractmethod
    def _fit_pilot(
        self, rows: Rows, y: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator
    ) -> float:
        """Set ``posterior_`` for the standardised target, and return its expected squared error."""

    @abstractmethod
    def _encoded(self, rows: Rows) -> Rows:
        """The rows as the posterior takes them."""

    def _rows(self, X: Any, *, reset: bool) -> Rows:
        return inputs.rows_of(self, X, reset=reset)

    def _new_rows(self, X: Any) -> Rows:
        check_is_fitted(self, "posterior_")
        return self._rows(X, reset=False)

    def _given_and_encoded(self, X: Any) -> tuple[Rows, Rows]:
        rows = self._new_rows(X)
        return rows, self._encoded(rows)

    def _standardised(self, y: np.ndarray) -> np.ndarray:
        return (y - self.y_mean_) / self.y_scale_

    def _mean(self, rows: Rows) -> np.ndarray:
        if not len(rows):
            return np.empty(0)
        return np.asarray(self.y_mean_ + self.y_scale_ * self.posterior_.mean(self._encoded(rows)))


def checked_target(y: Any, n_rows: int) -> np.ndarray:
    """The target as finite float64 values, or a refusal."""
    if y is None:
        raise ValueError("This regressor requires y to be passed, but the target y is None.")
    column = column_or_1d(y, warn=True)
    try:
        values = column.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"y must hold a number for every row ({error}); for classes, use MarginSVC."
        ) from None
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(values)} values.")
    if not np.isfinite(values).all():
        raise ValueError("y contains NaN or infinity; drop the rows whose target is missing.")
    inputs.check_squarable("y", float(np.abs(values).max()), column.dtype)
    return np.asarray(values)


def _mean_and_scale(y: np.ndarray) -> tuple[float, float]:
    if np.ptp(y) == 0:
        return float(y[0]), max(abs(float(y[0])), 1.0)
    if y.std() < _SMALLEST_SPREAD:
        raise ValueError("The differences within y are too small to square; rescale it.")
    return float(y.mean()), float(y.std())
