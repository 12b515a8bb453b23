"""Any classifier, with rules that keep a promise: abstain, never miss a class, or answer with a set."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Self, cast

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelpac.aliases import ColumnLike, Estimator, RandomState, RowsLike, Transformer
from kernelpac.blocks import Rows
from kernelpac.certificates import classification
from kernelpac.certificates.decisions.bounds import Scored, Targets
from kernelpac.certificates.decisions.statement import DecisionCertificate
from kernelpac.certificates.decisions.subgroups import SubgroupCertificate, checked_levels
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.split import Split, decision_pilot_size
from kernelpac.checks.context import NO_CONTEXT, RowContext
from kernelpac.checks.overlap import SeenRows
from kernelpac.core.classification.rules import Rules
from kernelpac.estimators import inputs
from kernelpac.estimators.certified_fit import CertifiedFit
from kernelpac.estimators.classification import any_model
from kernelpac.estimators.classification.classifier import Answers, Classifier
from kernelpac.estimators.classification.inner_model import (
    InnerTraining,
    learns_without_fit,
    uncertified_clone,
)
from kernelpac.estimators.classification.labels import (
    Label,
    checked_labels,
    classes_never_found,
    classes_of,
    codes_among,
    rare_classes,
)
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.classification.review import Review
from kernelpac.estimators.classification.rule_book import (
    Rehearsal,
    RuleBook,
    counted_mix,
    missed_and_costly_targets,
    set_rules,
    subgroups_of,
)
from kernelpac.estimators.classification.sample_weights import WEIGHTED_FIT, checked_weights
from kernelpac.estimators.classification.subsets import indexable, plan_for_learning, taken
from kernelpac.estimators.classification.targets import checked_targets
from kernelpac.estimators.compared_rows import with_texts_told_apart
from kernelpac.estimators.fitting import all_or_nothing
from kernelpac.estimators.frozen import refuse_frozen, unfrozen
from kernelpac.estimators.memory import overlap_with_training, remembering_step
from kernelpac.estimators.planning import plan_draws, with_scope_of_levels
from kernelpac.estimators.remembering import FamiliarRegion, TrainingMemory, familiar_region
from kernelpac.notices import InputError, announce


class CertifiedClassifier(Classifier, BaseEstimator):
    """Wrap a classifier in rules that keep a promise, with one certificate for them all.

    It learns on pilot rows and sets the rules on the others. A target that the labels cannot support
    gives a ``ScarceDataWarning``, and a sentence in ``certificate_.shortfalls``.

    Parameters
    ----------
    estimator : classifier, optional
        Any scikit-learn classifier or ``Pipeline``; by default a `MarginSVC`. It is cloned, so a frozen
        part is refused without ``prefit``.
    max_error : float, optional
        `accepts` flags only answers among which at most this share is wrong.
    min_recall : dict, optional
        For some classes, the share of their rows that `predict` must find. Where two of them claim a row,
        the one named first gets it.
    coverage : float or dict, optional
        How often `predict_set` must hold the true class: overall, or within each class that is named.
    by : str or int, optional
        A column's name or position. Each of its values is a subgroup, with limits and targets of its own.
        A row of a subgroup that training never showed is not accepted, and its set holds every class.
    prefit : bool
        Use ``estimator`` as it is. It must never have seen the rows given to `fit`.
    assume_independent : bool
        Take the rows as they are. By default, copies, unnamed groups and series change what counts as a draw.
    confidence : float
        All the claims of the certificate hold together with at least this probability.
    random_state : int, Generator, RandomState or None
        Fixes the split, and any random state that ``estimator`` leaves open.

    Attributes
    ----------
    certificate_ : DecisionCertificate
        With ``by``, a `SubgroupCertificate`.
    estimator_ : classifier
        The fitted model inside. Its own answers ignore ``min_recall``. Unless it is ``prefit``, a `MarginSVC`
        shares this model's record of the rows given to `fit`.
    classes_ : ndarray
    counted_rows_ : ndarray
        Numbers of the rows that the rules and the certificate rest on. ``estimator_`` never saw them.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = CertifiedClassifier(max_error=0.02, random_state=0).fit(X, y)
    >>> model.certificate_.accepted_bound, model.certificate_.accepted_share > 0.8
    (0.02, True)
    """

    certificate_: DecisionCertificate

    def __init__(
        self,
        estimator: Estimator = None,
        *,
        max_error: float | None = None,
        min_recall: Mapping[Label, float] | None = None,
        coverage: float | Mapping[Label, float] | None = None,
        by: str | int | None = None,
        prefit: bool = False,
        assume_independent: bool = False,
        confidence: float = 0.95,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.max_error = max_error
        self.min_recall = min_recall
        self.coverage = coverage
        self.by = by
        self.prefit = prefit
        self.assume_independent = assume_independent
        self.confidence = confidence
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self, X: RowsLike, y: ColumnLike, groups: ColumnLike = None, *, sample_weight: ColumnLike = None
    ) -> Self:
        """Train, set the rules and certify them.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Whatever ``estimator`` takes.
        y : array-like of shape (n_samples,)
            The classes.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value count as one draw. Every claim is then about a random row of a new group.
        sample_weight : array-like of shape (n_samples,), optional
            Passed to ``estimator``, scaled to a mean of 1 on the pilot. The rules and every claim are about
            unweighted rows, and assume that no weight was computed from other rows.

        Returns
        -------
        CertifiedClassifier
        """
        inputs.check_confidence(self.confidence)
        model = self._checked_estimator()
        X = indexable(X)
        validate_data(self, X, skip_check_array=True)
        if not len(Rows(X)):
            raise ValueError("X has no rows.")
        labels = checked_labels(y, len(Rows(X)))
        weights = checked_weights(sample_weight, len(labels))
        if weights is not None and (self.prefit or isinstance(groups, Review)):
            raise ValueError("sample_weight only shapes training, so it cannot go with prefit or a review.")
        if isinstance(groups, Review):
            self._fit_and_count_review(model, X, labels, groups)
            return self
        plan = DrawPlan.of(groups, len(labels))
        fit, familiar, unfamiliar_share = self._fit_rules(
            model, X, labels, plan, is_given=self.prefit, weights=weights
        )
        seen = fit.seen_rows(mostly_single=True, first_step=self.preprocessor_)
        memory = TrainingMemory(seen, familiar, unfamiliar_share)
        self._keep(memory)
        if learns_without_fit(model) and not self.prefit:
            self.estimator_.share_memory(memory)
        return self

    def predict(self, X: RowsLike) -> np.ndarray:
        """A class for every row, accepted or not: one that ``min_recall`` claims, else the likeliest.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        leads = self._leads(X)
        codes, _, _ = self._rule_book.decisions(leads, self.subgroups(X))
        return np.asarray(self.classes_[codes])

    def accepts(self, X: RowsLike) -> np.ndarray:
        """Which answers of `predict` to act on. An unfamiliar row is never accepted.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.

        Returns
        -------
        ndarray of bool, shape (n_samples,)
            Without ``max_error``, every familiar row is flagged, and nothing is promised about them.
        """
        return np.asarray(self.answers(X).accepted)

    def predict_set(self, X: RowsLike) -> np.ndarray:
        """The classes that each row may belong to. A set can be empty. It needs ``coverage``.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.

        Returns
        -------
        ndarray of bool, shape (n_samples, n_classes)
            The columns are in the order of ``classes_``.
        """
        sets = self.answers(X).set
        if sets is None:
            raise InputError("This model was fitted without a target for its sets.", "Give {coverage}.")
        return sets

    def subgroups(self, X: RowsLike) -> np.ndarray | None:
        """Each row's subgroup.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.

        Returns
        -------
        ndarray of str, or None
            The keys of ``certificate_.subgroups``, or new ones. None without ``by``.
        """
        if self.by_ is None:
            return None
        certificate = cast(SubgroupCertificate, self.certificate_)
        return subgroups_of(X, self.by_, {*self.subgroup_rules_, *certificate.subgroups})

    @available_if(lambda self: self.estimator is None or hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: RowsLike) -> np.ndarray:
        """The inner model's probabilities. They are not certified, and ``min_recall`` may overrule them.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return np.asarray(expit(self._leads(X)))

    @property
    def preprocessor_(self) -> Transformer | None:
        """The fitted preprocessor of a `MarginSVC` inside, if there is one."""
        return getattr(self.estimator_, "preprocessor_", None)

    def given_and_encoded(self, X: RowsLike) -> tuple[Rows, Rows]:
        given = self._validated(X)
        return given, inputs.preprocessed(given, self.encoder_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        model = MarginSVC() if self.estimator is None else self.estimator
        if hasattr(model, "__sklearn_tags__"):
            tags.input_tags = get_tags(model).input_tags
        return tags

    def _checked_estimator(self) -> Estimator:
        model = MarginSVC() if self.estimator is None else self.estimator
        if not hasattr(model, "__sklearn_tags__") or not is_classifier(model):
            raise ValueError(f"estimator must be a scikit-learn classifier, not {model!r}.")
        if not self.prefit:
            remedy = "If all of it is fitted, and never saw these rows, use prefit=True."
            refuse_frozen(model, "estimator", remedy)
        return unfrozen(model)

    def _fit_and_count_review(
        self, model: Estimator, X: RowsLike, labels: np.ndarray, review: Review
    ) -> None:
        """Train on the review's pilot. Then set the rules on the reviewed rows, as for a given model."""
        pilot_plan = plan_for_learning(review.plan, review.pilot)
        trained = uncertified_clone(model).fit(taken(X, review.pilot), labels[review.pilot], pilot_plan)
        reviewed = review.reviewed
        _, familiar, unfamiliar_share = self._fit_rules(
            trained,
            taken(X, reviewed),
            labels[reviewed],
            review.plan.take(reviewed),
            is_given=True,
            context=review.context,
        )
        self.counted_rows_ = reviewed[self.counted_rows_]
        given, encoded = self.given_and_encoded(X)
        compared = with_texts_told_apart(given, encoded, self.preprocessor_)
        seen = SeenRows.of(given, compared, review.plan, mostly_single=True)
        self._keep(TrainingMemory(seen, familiar, unfamiliar_share))

    def _fit_rules(
        self,
        model: Estimator,
        X: RowsLike,
        labels: np.ndarray,
        plan: DrawPlan,
        *,
        is_given: bool,
        weights: np.ndarray | None = None,
        context: RowContext = NO_CONTEXT,
    ) -> tuple[CertifiedFit, FamiliarRegion, float]:
        """Learn all else on the pilot, then set the rules on the counted rows and certify them.

        Returns the fit, what is familiar, and the limit on the unfamiliar share.
        """
        targets = self._set_classes_and_check_targets(model, X, labels, is_given)
        codes = codes_among(self.classes_, labels)
        plan, overlap = self._planned(model, X, codes, plan, is_given, context)
        if weights is not None:
            plan = plan.with_evidence(WEIGHTED_FIT)
        rng = inputs.generator(self.random_state)
        split_rule = partial(self._split, overlap=overlap, is_given=is_given)
        fit = CertifiedFit.start(Rows(X), codes, plan, rng, confidence=self.confidence, split_rule=split_rule)
        pilot = fit.split.pilot
        self.counted_rows_ = fit.split.counted

        seed = int(rng.integers(2**31))
        training = None if is_given else InnerTraining.on_pilot(model, X, labels, plan, pilot, seed, weights)
        self._set_inner_model(model, training, fit)
        plan = with_scope_of_levels(plan, self.preprocessor_)
        given = self._validated(X)
        fit = replace(fit, given=given, encoded=given).encoded_by(self.encoder_)
        familiar = familiar_region(fit.given, fit.encoded, pilot, plan.draws, codes, self.preprocessor_, rng)
        rehearsal = self._rehearsal(training, X, codes, pilot, rng) if targets.max_error else None

        counted = fit.counted()
        scored = self._scored(self.estimator_, X, codes, fit.split.counted)
        scored = scored._replace(unfamiliar=familiar.excludes(counted.given, counted.rows))
        subgroups = subgroups_of(X, self.by)
        book, certificate = set_rules(
            targets,
            self.classes_,
            rehearsal,
            scored,
            counted,
            n_draws=plan.n_draws,
            by=str(self.by),
            subgroups=subgroups,
            assumptions=classification.FRESH if is_given else classification.FITTED,
        )
        self.certificate_ = plan.stated_in(certificate) if overlap is None else overlap.stated_in(certificate)
        if self.certificate_.doubts and targets.max_error:
            book = book.accepting_nothing()
        self.rules_ = book.general
        self.subgroup_rules_ = book.by_subgroup

        counted_subgroups = None if subgroups is None else subgroups[fit.split.counted]
        self.counted_mix_ = counted_mix(book, targets, scored, counted_subgroups, fit.counted())
        predicted, _, _ = book.decisions(scored.leads, counted_subgroups)
        announce(missed_and_costly_targets(self.certificate_, targets.min_recall or {}))
        announce([classes_never_found(self.classes_, scored.codes, predicted, "held-out")])
        return fit, familiar, certificate.unfamiliar_share

    def _set_classes_and_check_targets(
        self, model: Estimator, X: RowsLike, labels: np.ndarray, is_given: bool
    ) -> Targets:
        if is_given:
            self.classes_ = any_model.classes_with(model, labels)
        else:
            self.classes_ = classes_of(labels)
            announce([rare_classes(labels)])
        targets = checked_targets(self.max_error, self.min_recall, self.coverage, self.classes_)
        self.by_ = self.by
        subgroups = subgroups_of(X, self.by)
        if subgroups is not None:
            checked_levels(subgroups, str(self.by))
        return targets

    def _planned(
        self,
        model: Estimator,
        X: RowsLike,
        codes: np.ndarray,
        plan: DrawPlan,
        is_given: bool,
        context: RowContext,
    ) -> tuple[DrawPlan, Overlap | None]:
        """The draws, and the rows that a given model has seen, if it remembers them."""
        if self.assume_independent:
            plan = replace(plan, assume_independent=True)
        if not is_given:
            return plan_draws(X, codes, plan, steps=model, purpose="fit", by=self.by, context=context), None
        # A given model's mistakes show how long the blocks of a series must be.
        mistakes = self._scored(model, X, codes, np.arange(len(codes))).mistakes(Rules({}))
        losses = mistakes.astype(np.float64)
        remembering = remembering_step(model, X)
        if remembering is None:
            plan = plan_draws(
                X, codes, plan, steps=model, purpose="count", by=self.by, losses=losses, context=context
            )
            return plan, None
        overlap = overlap_with_training(*remembering, plan, y=codes, losses=losses, context=context)
        return overlap.plan, overlap

    def _split(
        self, plan: DrawPlan, rng: np.random.Generator, *, overlap: Overlap | None, is_given: bool
    ) -> Split:
        usable = np.arange(plan.n_rows) if overlap is None else overlap.new.counted
        if not len(usable):
            raise ValueError(
                "The fitted estimator was trained on all these rows. Give rows that are new to it."
            )
        plan = plan.take(usable)
        n_pilot = decision_pilot_size(
            plan.n_draws, self.max_error, recall=bool(self.min_recall), prefit=is_given
        )
        split = plan.split(n_pilot, rng)
        return replace(split, pilot=usable[split.pilot], counted=usable[split.counted])

    def _set_inner_model(self, model: Estimator, training: InnerTraining | None, fit: CertifiedFit) -> None:
        """Train the model, or copy a given one, and find the space in which its rows lie."""
        if training is None:
            self.estimator_ = deepcopy(model)
        else:
            self.estimator_, findings = training.train()
            announce(findings)
        self.encoder_ = any_model.row_encoder(self.estimator_, self.classes_, fit.pilot.given, fit.rng)
        if not isinstance(self.estimator_, MarginSVC):
            scores = any_model.scores_as_step(self.estimator_, self.classes_)
            inputs.check_row_by_row(scores, fit.pilot.given, "estimator")

    def _rehearsal(
        self,
        training: InnerTraining | None,
        X: RowsLike,
        codes: np.ndarray,
        pilot: np.ndarray,
        rng: np.random.Generator,
    ) -> Rehearsal:
        """Scores of pilot rows, each from a model that has not seen it."""
        if training is None:
            return Rehearsal(self._scored(self.estimator_, X, codes, pilot), pilot)
        folds = [(model, pilot[unseen]) for model, unseen in training.rehearsals(rng)]
        scored = Scored.joined(
            [self._scored(model, X, codes, rows) for model, rows in folds], len(self.classes_)
        )
        return Rehearsal(scored, np.concatenate([pilot[:0], *(rows for _, rows in folds)]))

    def _scored(self, model: Estimator, X: RowsLike, codes: np.ndarray, rows: np.ndarray) -> Scored:
        if not len(rows):
            return Scored.joined([], len(self.classes_))
        leads = any_model.leads_of(model, self.classes_, taken(X, rows))
        return Scored(leads, codes[rows], np.zeros(len(rows), bool))

    def _answers(self, X: RowsLike) -> Answers:
        check_is_fitted(self, "rules_")
        given = self._validated(X)
        encoded = inputs.preprocessed(given, self.encoder_, keep=True)
        unfamiliar = self._unfamiliar(given, encoded)
        if isinstance(self.estimator_, MarginSVC):
            # Its rows are already encoded.
            probabilities = self.estimator_.classifier_.probabilities(encoded)
            leads = any_model.leads_of_probabilities(self.estimator_, self.classes_, probabilities)
        else:
            leads = self._leads(X)
        codes, is_sure, sets = self._rule_book.decisions(leads, self.subgroups(X))
        return Answers(
            label=self.classes_[codes],
            code=codes,
            score=expit(leads[np.arange(len(codes)), codes]),
            probabilities=expit(leads),
            unfamiliar=unfamiliar,
            accepted=is_sure & ~unfamiliar,
            set=sets,
        )

    @property
    def _rule_book(self) -> RuleBook:
        return RuleBook(self.rules_, self.subgroup_rules_)

    def _leads(self, X: RowsLike) -> np.ndarray:
        check_is_fitted(self, "rules_")
        return any_model.leads_of(self.estimator_, self.classes_, X)

    def _validated(self, X: RowsLike) -> Rows:
        if isinstance(self.estimator_, MarginSVC):
            return inputs.rows_of(self.estimator_, X, reset=False)
        return Rows(indexable(X))
