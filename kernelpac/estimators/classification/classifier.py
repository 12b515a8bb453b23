"""What the two classifiers share: their answers, and a certificate from fresh rows."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from kernelpac.aliases import ColumnLike, RowsLike
from kernelpac.certificates import classification
from kernelpac.certificates.class_mix import at_any_mix
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.estimators import inputs
from kernelpac.estimators.classification.class_mix import ClassMix, CountedMix
from kernelpac.estimators.classification.labels import checked_labels, codes_among, listed
from kernelpac.estimators.memory import (
    MIN_ROWS_IN_BATCH,
    for_another_source,
    has_drifted,
    overlap_with_training,
)
from kernelpac.estimators.reading import RemembersReading
from kernelpac.estimators.remembering import RemembersTraining


@dataclass(frozen=True, kw_only=True, eq=False)
class Answers:
    """A classifier's answers, one for each row.

    Attributes
    ----------
    label, code : ndarray
        What ``predict`` gives, and its position in ``classes_``.
    score : ndarray
        How sure that answer is, from 0 to 1: its probability, if the model has any. It is not certified.
    probabilities : ndarray of shape (n_samples, n_classes)
        The same for every class.
    unfamiliar : ndarray of bool
        Whether the row lies far from those of training.
    accepted : ndarray of bool, or None
        Whether to act on the answer. None for a model without rules.
    set : ndarray of bool of shape (n_samples, n_classes), or None
        The classes that the row may belong to. None for a model without sets.
    """

    label: np.ndarray
    code: np.ndarray
    score: np.ndarray
    probabilities: np.ndarray
    unfamiliar: np.ndarray
    accepted: np.ndarray | None = None
    set: np.ndarray | None = None

    @property
    def runner_up(self) -> np.ndarray:
        """The position in ``classes_`` of the likeliest class other than the answer."""
        is_answer = self.code[:, None] == np.arange(self.probabilities.shape[1])
        return np.asarray(np.where(is_answer, -1, self.probabilities).argmax(axis=1))

    def at(self, rows: np.ndarray) -> "Answers":
        """The answers for the rows at some positions."""
        return Answers(**{name: values[rows] for name, values in vars(self).items() if values is not None})


class Classifier(RemembersReading, RemembersTraining, ClassifierMixin):
    """A classifier that certifies its error."""

    classes_: np.ndarray
    certificate_: RiskCertificate | None
    counted_rows_: np.ndarray
    counted_mix_: CountedMix | None

    def answers(self, X: RowsLike) -> Answers:
        """All that the model says of each row, in one pass.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.

        Returns
        -------
        Answers
            With each row's ``label``, ``score``, ``accepted``, ``set`` and ``unfamiliar``.
        """
        return self._answers(X)

    def class_mix(self, X: RowsLike | Answers) -> ClassMix:
        """How many rows of a batch belong to each class, and what is still certified at that mix.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...), or Answers
            The rows, or this model's `answers` for them.

        Returns
        -------
        ClassMix
            With the ``estimated`` counts, whether the mix has ``changed``, and the batch's ``certificate``.

        Examples
        --------
        >>> from sklearn.datasets import load_digits
        >>> X, y = load_digits(return_X_y=True)
        >>> model = MarginSVC(random_state=0).fit(X[::2], y[::2])
        >>> mix = model.class_mix(X[1::2][y[1::2] == 8])
        >>> mix.changed, mix.drifted, mix.certificate.bound > model.certificate_.bound
        (True, False, True)
        """
        check_is_fitted(self, "counted_mix_")
        answers = X if isinstance(X, Answers) else self.answers(X)
        predicted = np.bincount(answers.code, minlength=len(self.classes_))
        drifted = bool(answers.unfamiliar.any() and has_drifted(self, answers.unfamiliar))
        record = self.counted_mix_
        if record is None:
            return ClassMix(
                predicted=predicted,
                drifted=drifted,
                certificate=self._certificate_of_batch(drifted=drifted),
                lacking=self._why_no_mix_is_known(),
            )
        estimated = predicted
        changed = False
        expected_error = None
        if len(answers.code) >= MIN_ROWS_IN_BATCH:
            changed = record.differs_from(predicted)
            shares = record.calibration.shares(answers.probabilities, has_changed=changed)
            estimated = record.calibration.counts(shares, predicted)
            if drifted:
                is_unusual = not record.explains(answers.unfamiliar, record.shares)
                drifted = is_unusual and not record.explains(answers.unfamiliar, shares)
                # If it takes another mix to explain the unfamiliar rows, the old limit cannot stand.
                changed = changed or is_unusual
            expected_error = None if drifted else record.error_at(shares)
        return ClassMix(
            predicted=predicted,
            drifted=drifted,
            certificate=self._certificate_of_batch(
                drifted=drifted, limits=record.limits if changed else None
            ),
            estimated=estimated,
            usual_shares=record.shares,
            changed=changed and not drifted,
            expected_error=expected_error,
        )

    def certify(self, X: RowsLike, y: ColumnLike, groups: ColumnLike = None) -> RiskCertificate:
        """A hold-out certificate from fresh rows, which played no part in fitting. Changes nothing.

        Rows and groups that `fit` saw are dropped, with an ``OverlapWarning``; ``n_overlap`` counts them.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows that played no part in fitting or in choosing the model.
        y : array-like of shape (n_samples,)
            Each row's class, as numbers or as text.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value, such as a patient or an original photo, count as one draw.

        Returns
        -------
        RiskCertificate
            An upper bound on the error of `predict` on the source of these rows.

        Examples
        --------
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> order = np.random.default_rng(0).permutation(178)
        >>> train, fresh = order[:90], order[90:]
        >>> model = MarginSVC(certificate=None, random_state=0).fit(X[train], y[train])
        >>> model.certify(X[fresh], y[fresh]).n
        88
        """
        wrong, _, overlap = self._fresh_mistakes(X, y, groups)
        return classification.new_rows_certificate(wrong, overlap, self.confidence)

    def _answers(self, X: RowsLike) -> Answers:
        raise NotImplementedError(f"{type(self).__name__} must implement _answers.")

    def _certificate_of_batch(
        self, *, drifted: bool, limits: np.ndarray | None = None
    ) -> RiskCertificate | None:
        """The classes' ``limits`` are given if the mix has changed."""
        own = self.certificate_
        if own is None:
            return None
        if drifted:
            return for_another_source(own)
        return own if limits is None else at_any_mix(own, self.classes_.tolist(), limits)

    def _why_no_mix_is_known(self) -> str:
        cannot = "so it can neither estimate the counts nor notice another mix of the classes"
        own = self.certificate_
        if own is not None and own.method == "holdout" and len(self.counted_rows_):
            return f"This model's file is from an earlier release, {cannot}. Train it again."
        return f"This model held no rows out of training, {cannot}. That takes a hold-out certificate."

    def _fresh_mistakes(
        self, X: RowsLike, y: ColumnLike, groups: ColumnLike
    ) -> tuple[np.ndarray, np.ndarray, Overlap]:
        inputs.check_confidence(self.confidence)
        predicted = codes_among(self.classes_, self.predict(X))
        codes = codes_among(self.classes_, checked_labels(y, len(predicted)))
        if (codes < 0).all():
            raise ValueError(f"None of these labels is among the model's classes: {listed(self.classes_)}.")
        wrong = predicted != codes
        overlap = overlap_with_training(self, X, groups, y=codes, losses=wrong.astype(np.float64))
        return wrong, codes, overlap
