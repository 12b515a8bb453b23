"""The one way from rows to a certified model: plan, split, preprocess, learn, certify, remember.

A learner is handed the `Pilot` and nothing else. A certificate is computed from the `CountedRows`, which the
learner never saw. To put a new learner on it, write a plain function in `kernelpac.learners` that returns a
fixed model, and call it from an estimator's ``fit``:

>>> from sklearn.datasets import load_breast_cancer
>>> from sklearn.neighbors import NearestCentroid
>>> from sklearn.preprocessing import StandardScaler
>>> from kernelpac.certificates.classification import FITTED, holdout_certificate
>>> from kernelpac.estimators.planning import plan_draws
>>> def learn(pilot, rng):
...     return NearestCentroid().fit(pilot.rows.collect(), pilot.y)
>>> def certify(model, counted):
...     wrong = model.predict(counted.rows.collect()) != counted.y
...     return holdout_certificate(wrong, counted.split, counted.budget, FITTED)
>>> X, y = load_breast_cancer(return_X_y=True)
>>> plan = plan_draws(X, y, groups=None, assume_independent=True)
>>> rng = np.random.default_rng(0)
>>> fit = CertifiedFit.start(Rows(X), y, plan, rng, confidence=0.95, preprocessor=StandardScaler())
>>> model = fit.learn(learn)
>>> fit.certify(model, certify).bound < 0.15
True

An estimator that predicts also keeps ``fit.remember(...)``, so that it knows its training rows again.
Catoni's route, in `classification/catoni.py`, is the one exception: it trains on the counted
rows, against its own bound.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeAlias, TypeVar

import numpy as np

from kernelpac.aliases import RandomState, Transformer
from kernelpac.blocks import Rows
from kernelpac.certificates.base import Certificate
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.grouped_rows import equal_rows_of_each_group, split_counting_one_row_a_group
from kernelpac.certificates.split import Budget, Split, pilot_size
from kernelpac.checks.overlap import SeenRows
from kernelpac.estimators import inputs
from kernelpac.estimators.compared_rows import with_texts_told_apart
from kernelpac.estimators.cross_fitting import cross_fitted, sees_labels, with_rows_replaced
from kernelpac.estimators.measurement_arrays import preprocessor_for_values
from kernelpac.estimators.planning import with_scope_of_levels, without_group_column
from kernelpac.estimators.remembering import TrainingMemory, familiar_region, unfamiliar_share_limit
from kernelpac.estimators.table_features import TableFeatures
from kernelpac.notices import announce

Model = TypeVar("Model")
AnyCertificate = TypeVar("AnyCertificate", bound=Certificate)
# How to split. It sees which rows are one draw, and never their values.
SplitRule: TypeAlias = Callable[[DrawPlan, np.random.Generator], Split]

_NO_WEIGHT_IN_PILOT = "The random split left only rows of weight zero to learn from. Add other rows."


def hold_out(plan: DrawPlan, rng: np.random.Generator) -> Split:
    """The split of a predictor: random draws are counted, or the latest stretch of a series."""
    return plan.split(pilot_size("holdout", plan.n_draws), rng)


def count_nothing(plan: DrawPlan, rng: np.random.Generator) -> Split:
    """The split of a fit without a certificate: every draw is in the pilot."""
    return plan.split(plan.n_draws, rng)


def one_row_a_group(method: str, pilot_rows_wanted: float = 1) -> SplitRule:
    """The split for clusters and spectra, whose bounds need independent rows.

    Each counted group gives one random row. Each group of the pilot gives equally many: one, or as many as
    make ``pilot_rows_wanted`` in all.
    """

    def split_rule(plan: DrawPlan, rng: np.random.Generator) -> Split:
        split = split_counting_one_row_a_group(method, plan.n_rows, plan.draws, rng)
        pilot = equal_rows_of_each_group(split.pilot, plan.draws, rng, wanted=pilot_rows_wanted)
        return replace(split, pilot=pilot)

    return split_rule


@dataclass(frozen=True, eq=False)
class Pilot:
    """All that a learner may see."""

    # After the preprocessor, which is cross-fitted if it sees labels, and before it.
    rows: Rows
    given: Rows
    # Labels or targets; empty for a fit without any.
    y: np.ndarray
    # Each row's draw, from 0; None if every row is one.
    groups: np.ndarray | None
    # Positive, with a mean of 1; None if the rows count alike.
    weights: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class CountedRows:
    """The rows that a certificate rests on, how they form draws, and the δ that it may spend."""

    rows: Rows
    given: Rows
    y: np.ndarray
    split: Split
    budget: Budget


@dataclass(frozen=True, kw_only=True, eq=False)
class CertifiedFit:
    """Rows that are planned, split and preprocessed: ready to `learn`, `certify` and `remember`.

    Attributes
    ----------
    given, encoded : Rows
        All the rows, before and after the preprocessor, as a fitted model encodes them.
    y : ndarray or None
    plan : DrawPlan
    split : Split
    preprocessor : transformer or None
        Fitted on the pilot.
    confidence : float
    rng : Generator
        The split, the preprocessor and the learner draw from it, in that order.
    first_pilot : ndarray or None
        The rows that the preprocessor was fitted on, if the pilot has grown since.
    for_training : Rows or None
        As ``encoded``, but cross-fitted where the preprocessor saw a row's label. None if it saw none.
    weights : ndarray or None
        How much each row counts in learning. Those of the counted rows are never read.
    """

    given: Rows
    encoded: Rows
    y: np.ndarray | None
    plan: DrawPlan
    split: Split
    preprocessor: Transformer | None
    confidence: float
    rng: np.random.Generator
    first_pilot: np.ndarray | None = None
    for_training: Rows | None = None
    weights: np.ndarray | None = None

    @classmethod
    def start(
        cls,
        rows: Rows,
        y: np.ndarray | None,
        plan: DrawPlan,
        rng: np.random.Generator,
        *,
        confidence: float,
        split_rule: SplitRule = hold_out,
        preprocessor: Transformer | None = None,
        weights: np.ndarray | None = None,
    ) -> Self:
        """Split the draws of a plan from `plan_draws`, fit the preprocessor on the pilot, and encode once.

        The preprocessor "auto" is a `TableFeatures` if the pilot's columns differ in scale, and else none.
        """
        inputs.check_confidence(confidence)
        split = split_rule(plan, rng)
        fit = cls(
            given=rows,
            encoded=rows,
            y=y,
            plan=plan,
            split=split,
            preprocessor=None,
            confidence=confidence,
            rng=rng,
            weights=weights,
        )
        if inputs.is_auto(preprocessor):
            preprocessor = preprocessor_for_values(rows[fit.learned_rows])
        if preprocessor is None:
            return fit
        fit, fitted = fit.with_step(preprocessor)
        return replace(fit, preprocessor=fitted)

    def with_step(self, step: Transformer) -> tuple[Self, Transformer]:
        """The same fit behind a clone of ``step`` that is fitted on the pilot, and that clone.

        If it sees labels, the pilot's rows are cross-fitted by whole draws. No other row's label reaches it.
        """
        pilot = self.learned_rows
        at = pilot[inputs.rows_to_fit_on(len(pilot), self.rng)]
        rows = self._training[at]
        sample = rows.raw() if self.encoded is self.given else rows.collect()
        y = None if self.y is None else self.y[at]
        groups = self.plan.draws_among(at)
        step = without_group_column(step, self.plan, sample, at)
        takes_groups = isinstance(step, TableFeatures) and y is not None
        fitted = inputs.fitted_clone(step, sample, y, **({"groups": groups} if takes_groups else {}))
        fit = replace(self.encoded_by(fitted), plan=with_scope_of_levels(self.plan, fitted))
        if y is None or not sees_labels(fitted):
            return fit, fitted
        for_training = with_rows_replaced(fit._training, at, cross_fitted(fitted, sample, y, groups))
        return replace(fit, for_training=for_training), fitted

    @property
    def learned_rows(self) -> np.ndarray:
        """The positions of the pilot's rows, without those of weight zero."""
        if self.weights is None:
            return self.split.pilot
        positions = self.split.pilot[self.weights[self.split.pilot] > 0]
        if not len(positions):
            raise ValueError(_NO_WEIGHT_IN_PILOT)
        return np.asarray(positions)

    @property
    def pilot(self) -> Pilot:
        """The pilot's side of the split."""
        at = self.learned_rows
        weights = None if self.weights is None else with_mean_one(self.weights[at])
        return Pilot(self._training[at], self.given[at], self._y_at(at), self.plan.draws_among(at), weights)

    def counted(self) -> CountedRows:
        """The counted side, with the whole of δ. Take it once for each certificate."""
        at = self.split.counted
        first_pilot = self.split.pilot if self.first_pilot is None else self.first_pilot
        budget = self.plan.budget(self.confidence, first_pilot)
        return CountedRows(self.encoded[at], self.given[at], self._y_at(at), self.split, budget)

    def learn(self, learner: Callable[[Pilot, np.random.Generator], Model]) -> Model:
        """Run a learner on the pilot, and announce the ``findings`` of its model, if that has any."""
        model = learner(self.pilot, self.rng)
        announce(getattr(model, "findings", ()))
        return model

    def certify(
        self, model: Model, certifier: Callable[[Model, CountedRows], AnyCertificate]
    ) -> AnyCertificate:
        """The certificate of a fixed model on the counted rows, with all that the plan has to say.

        A very small set has no counted rows, and its ``certifier`` should return a vacuous certificate.
        """
        return self.plan.stated_in(certifier(model, self.counted()))

    def with_larger_pilot(self, split: Split) -> Self:
        """The same fit after some counted draws have joined the pilot. The preprocessor stays as it is."""
        return replace(self, split=split, first_pilot=self.split.pilot)

    def encoded_by(self, encoder: Transformer | None) -> Self:
        """The same fit behind one more step, which a learner has fitted on the pilot."""
        encoded = inputs.preprocessed(self.encoded, encoder, keep=True)
        if self.for_training is None:
            return replace(self, encoded=encoded)
        return replace(self, encoded=encoded, for_training=inputs.preprocessed(self.for_training, encoder))

    def seen_rows(self, *, mostly_single: bool = False, first_step: Transformer | None = None) -> SeenRows:
        """Digests of all the rows and groups, by which `certify` knows them again."""
        compared = with_texts_told_apart(self.given, self.encoded, self.preprocessor or first_step)
        return SeenRows.of(self.given, compared, self.plan, mostly_single)

    def remember(
        self,
        random_state: RandomState,
        *,
        codes: np.ndarray | None = None,
        first_step: Transformer | None = None,
        seen: SeenRows | None = None,
    ) -> TrainingMemory:
        """Record what was seen, learn what is familiar, and limit its false alarms on the counted rows.

        ``codes`` are a classifier's classes. ``first_step`` is the table's encoder, if that is not the
        preprocessor. ``seen`` is the result of `seen_rows`, for a caller who needed it earlier.
        """
        # A stream of its own, so that what is familiar does not depend on the learner's draws.
        rng = inputs.generator(random_state)
        counted = self.split.counted
        if not len(counted):
            # Nothing is held out from the model, but the limit on false alarms needs rows of its own.
            counted = self.plan.random_half(rng)
        pilot = np.delete(np.arange(self.plan.n_rows), counted)
        step = self.preprocessor or first_step
        familiar = familiar_region(self.given, self.encoded, pilot, self.plan.draws, codes, step, rng)
        share = unfamiliar_share_limit(
            familiar, self.given, self.encoded, self.plan, counted, self.confidence, rng
        )
        return TrainingMemory(seen or self.seen_rows(first_step=first_step), familiar, share)

    @property
    def _training(self) -> Rows:
        return self.encoded if self.for_training is None else self.for_training

    def _y_at(self, positions: np.ndarray) -> np.ndarray:
        return np.empty(0) if self.y is None else self.y[positions]


def with_mean_one(weights: np.ndarray) -> np.ndarray | None:
    """The pilot's weights without their common factor, which may have come from the counted rows.

    None if they are all alike. A model may treat ones otherwise than no weights, and no counted row may
    decide which it gets.
    """
    if not weights.any():
        raise ValueError(_NO_WEIGHT_IN_PILOT)
    if weights.min() == weights.max():
        return None
    # Their sum might overflow.
    relative = weights / weights.max()
    return np.asarray(relative / relative.mean())
