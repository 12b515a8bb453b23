"""What the regressors share: their methods, and their way through `CertifiedFit`."""

from abc import ABC, abstractmethod
from dataclasses import replace
from numbers import Real
from typing import Generic, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from kernelpac.aliases import ColumnLike, RandomState, RowsLike, Transformer
from kernelpac.blocks import Rows
from kernelpac.certificates.classification import FITTED
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.regression import (
    RegressionCertificate,
    automatic_clip,
    calibrated_intervals_certificate,
    clipped_error_certificate,
    clipped_squares,
    new_rows_certificate,
)
from kernelpac.core.regression.error_scale import ErrorScale
from kernelpac.estimators import inputs
from kernelpac.estimators.certified_fit import CertifiedFit, CountedRows, Pilot, count_nothing, hold_out
from kernelpac.estimators.fitting import all_or_nothing
from kernelpac.estimators.memory import overlap_with_training
from kernelpac.estimators.planning import plan_draws
from kernelpac.estimators.reading import RemembersReading
from kernelpac.estimators.remembering import RemembersTraining
from kernelpac.learners.regression.regressor import Posterior, Regressor
from kernelpac.learners.regression.target_scale import logarithms
from kernelpac.notices import InputError, ScarceDataWarning, warn


class CertifiedRegressor(RemembersReading, RemembersTraining, RegressorMixin, ABC, Generic[Posterior]):
    """A subclass supplies the learner, which is handed the pilot rows and never sees the others."""

    certificate: str | None
    clip: float | str
    coverage: float | None
    target_scale: str
    preprocessor: Transformer | None
    regressor_: Regressor[Posterior]

    @all_or_nothing
    def fit(self, X: RowsLike, y: ColumnLike, groups: ColumnLike | None = None) -> Self:
        """Train on the pilot rows, and certify on the counted rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, or whatever ``preprocessor`` takes. `SparseAdditiveRegressor` also takes a raw table.
        y : array-like of shape (n_samples,)
            Each row's target, a finite number; positive with ``target_scale="log"``. The certificate
            uses the name of a pandas or polars series.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value, such as a patient or an original photo, count as one draw.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_shared_settings()
        self._check_settings()
        rows = self._rows(X, reset=True)
        name = getattr(y, "name", "")
        self.target_name_ = name if isinstance(name, str) else ""
        y = checked_target(y, len(rows))
        fit = self._start_fit(X, rows, y, groups)
        self.counted_rows_ = fit.split.counted
        self.preprocessor_ = fit.preprocessor
        fit, column_encoder = self._with_column_encoder(fit)
        # Encoders learn from the target as it is modelled. All later steps take y itself.
        fit = replace(fit, y=y)

        self.regressor_ = fit.learn(self._learn)
        self._describe_posterior()
        if inputs.is_auto(self.clip):
            self.clip_ = automatic_clip(self.regressor_.expected_squared_error)
        else:
            self.clip_ = float(self.clip)

        # Intervals are unbounded until counted rows calibrate them.
        self.interval_stretch_ = np.inf
        self.certificate_: RegressionCertificate | None = None
        if self.certificate is not None:
            self.certificate_ = fit.certify(self.regressor_, self._calibrate_and_certify)
        self._keep(fit.remember(self.random_state, first_step=column_encoder))
        return self

    @property
    def noise_std_(self) -> float:
        """The noise's standard deviation, in the units of y or of its logarithm."""
        return self.regressor_.noise_std

    @property
    def error_scale_(self) -> ErrorScale | None:
        """The intervals' shape; None if the model was fitted without ``coverage``."""
        return self.regressor_.error_scale

    def predict(self, X: RowsLike) -> np.ndarray:
        """The aggregated estimator: the posterior's mean prediction. This is what is certified.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            In the units of y. For a log target, the exponential of the mean logarithm: a typical value,
            a little below the average one. It stops at a floor or a ceiling that the pilot's targets show.
        """
        _, rows = self.given_and_encoded(X)
        return self.regressor_.predict(rows)

    def predict_interval(self, X: RowsLike) -> np.ndarray:
        """Intervals that hold at least ``certificate_.interval_coverage`` of new targets.

        That share is over all new rows, and need not hold within each kind of row. An interval is wider
        where the pilot's errors were larger. If no row could be held out, it is unbounded. It stops at a
        floor or a ceiling that the pilot's targets show, such as zero, and it holds the prediction.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper end, both included, in the units of y.

        Examples
        --------
        >>> from sklearn.datasets import load_diabetes
        >>> from kernelpac import GibbsRegressor
        >>> X, y = load_diabetes(return_X_y=True)
        >>> model = GibbsRegressor(kernel="linear", coverage=0.9, random_state=0).fit(X, y)
        >>> model.certificate_.interval_coverage, model.predict_interval(X[:3]).shape
        (0.9, (3, 2))
        """
        _, rows = self.given_and_encoded(X)
        if self.error_scale_ is None:
            raise InputError("This model has no intervals.", "Fit it with {coverage:P}, such as 0.9.")
        return self.regressor_.predict_interval(rows, self.interval_stretch_)

    def predict_std(self, X: RowsLike) -> np.ndarray:
        """The posterior's standard deviation of each prediction, without the noise. It is not certified.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            In the units of y; for a log target, to first order.
        """
        _, rows = self.given_and_encoded(X)
        return self.regressor_.predict_std(rows)

    def predict_draws(self, X: RowsLike, n_draws: int = 1, random_state: RandomState = None) -> np.ndarray:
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
        _, rows = self.given_and_encoded(X)
        return self.regressor_.predict_draws(rows, n_draws, inputs.generator(random_state))

    def certify(self, X: RowsLike, y: ColumnLike, groups: ColumnLike | None = None) -> RegressionCertificate:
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
            An upper bound on the clipped squared error of `predict`, in the units of y, on the source of
            these rows. For a model with intervals, also a lower limit on their coverage there.
        """
        inputs.check_confidence(self.confidence)
        predicted = self.predict(X)
        intervals = None if self.error_scale_ is None else self.predict_interval(X)
        y = checked_target(y, len(predicted))
        losses = clipped_squares(y, predicted, self.clip_)
        overlap = overlap_with_training(self, X, groups, y=y, losses=losses)
        return fresh_certificate(self, predicted, intervals, y, overlap)

    def given_and_encoded(self, X: RowsLike) -> tuple[Rows, Rows]:
        check_is_fitted(self, "regressor_")
        rows = self._rows(X, reset=False)
        return rows, self._encoded(rows)

    @abstractmethod
    def _check_settings(self) -> None:
        """Refuse bad values of the subclass's own parameters."""

    @abstractmethod
    def _learn(self, pilot: Pilot, rng: np.random.Generator) -> Regressor[Posterior]:
        """Call the learner with this estimator's settings."""

    @abstractmethod
    def _describe_posterior(self) -> None:
        """Set the subclass's own fitted attributes from ``regressor_``."""

    def _rows(self, X: RowsLike, *, reset: bool) -> Rows:
        return inputs.rows_of(self, X, reset=reset)

    def _with_column_encoder(self, fit: CertifiedFit) -> tuple[CertifiedFit, Transformer | None]:
        """The fit behind a further step after the preprocessor, and that step, if the learner needs one."""
        return fit, None

    def _encoded(self, rows: Rows) -> Rows:
        """The rows as ``regressor_`` takes them."""
        return inputs.preprocessed(rows, self.preprocessor_)

    def _check_shared_settings(self) -> None:
        inputs.check_choice("certificate", self.certificate, ("auto", "holdout", None))
        inputs.check_confidence(self.confidence)
        if not inputs.is_auto(self.clip):
            inputs.check_positive('clip (unless it is "auto")', self.clip)
        inputs.check_choice("target_scale", self.target_scale, ("linear", "log"))
        if self.coverage is None:
            return
        if not isinstance(self.coverage, Real) or not 0 < self.coverage < 1:
            raise InputError(f"{self.coverage!r} will not do:", "give {coverage} a share such as 0.9.")
        if self.certificate is None:
            raise InputError(
                "Intervals are calibrated on held-out rows.", "Leave out {certificate=None} or {coverage}."
            )

    def _start_fit(self, X: RowsLike, rows: Rows, y: np.ndarray, groups: ColumnLike | None) -> CertifiedFit:
        """Plan, split and preprocess."""
        modelled = logarithms(y) if self.target_scale == "log" else y
        plan = DrawPlan.of(groups, len(rows))
        if self.certificate is not None:
            plan = plan_draws(X, y, plan, rows=rows, steps=self, assume_independent=self.assume_independent)
        return CertifiedFit.start(
            rows,
            modelled,
            plan,
            inputs.generator(self.random_state),
            confidence=self.confidence,
            split_rule=count_nothing if self.certificate is None else hold_out,
            preprocessor=self.preprocessor,
        )

    def _calibrate_and_certify(
        self, regressor: Regressor[Posterior], counted: CountedRows
    ) -> RegressionCertificate:
        """The certificate from the counted rows, which also set how far any intervals are stretched."""
        if self.coverage is None:
            predicted = regressor.predict(counted.rows)
            certificate = clipped_error_certificate(
                predicted, counted.y, self.clip_, counted.split, counted.budget, FITTED
            )
            return _in_users_terms(certificate, self)
        predicted, stretches = regressor.predictions_and_stretches(counted.rows, counted.y)
        certificate, self.interval_stretch_ = calibrated_intervals_certificate(
            predicted, counted.y, self.clip_, stretches, float(self.coverage), counted.split, counted.budget
        )
        if certificate.shortfall:
            warn(ScarceDataWarning(certificate.shortfall, "Add rows, or lower {coverage}."))
        return _in_users_terms(certificate, self)


def fresh_certificate(
    model: CertifiedRegressor[Posterior],
    predicted: np.ndarray,
    intervals: np.ndarray | None,
    y: np.ndarray,
    overlap: Overlap,
) -> RegressionCertificate:
    """What `CertifiedRegressor.certify` returns, for a caller who has the model's answers and the overlap."""
    certificate = new_rows_certificate(predicted, y, model.clip_, overlap, model.confidence, intervals)
    return _in_users_terms(certificate, model)


def checked_target(y: ColumnLike, n_rows: int) -> np.ndarray:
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


def _in_users_terms(
    certificate: RegressionCertificate, model: CertifiedRegressor[Posterior]
) -> RegressionCertificate:
    """The certificate with the target's name, and with whether the user chose the clip."""
    return replace(certificate, target=model.target_name_, clip_given=not inputs.is_auto(model.clip))
