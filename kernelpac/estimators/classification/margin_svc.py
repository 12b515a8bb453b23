"""The certified margin classifier."""

from dataclasses import fields, replace
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelpac.aliases import ColumnLike, RandomState, RowsLike, Transformer
from kernelpac.blocks import Rows
from kernelpac.certificates import classification
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import fewest_labels, pilot_size
from kernelpac.core.classification.learned_features import LearnedFeatures
from kernelpac.core.kernels.normalised import Kernel
from kernelpac.estimators import inputs
from kernelpac.estimators.certified_fit import CertifiedFit, SplitRule, count_nothing
from kernelpac.estimators.classification import catoni, svm_fit
from kernelpac.estimators.classification.class_mix import CountedMix
from kernelpac.estimators.classification.classifier import Answers, Classifier
from kernelpac.estimators.classification.labels import (
    check_class_weight,
    checked_labels,
    classes_of,
    codes_among,
    rare_classes,
)
from kernelpac.estimators.classification.review import Review
from kernelpac.estimators.classification.sample_weights import (
    WEIGHTED_FIT,
    checked_weights,
    weights_given_as_groups,
)
from kernelpac.estimators.classification.svm_fit import CertifiedSvm, HeldOut
from kernelpac.estimators.classification.unlabelled import (
    assuming_independence,
    early_split,
    learn_embedding,
    new_unlabelled_rows,
)
from kernelpac.estimators.fitting import all_or_nothing
from kernelpac.estimators.kernel_settings import check_kernel_settings
from kernelpac.estimators.planning import plan_draws
from kernelpac.estimators.remembering import TrainingMemory
from kernelpac.estimators.wide_rows import is_too_wide, main_directions
from kernelpac.learners.kernels import Grid, KernelChoice
from kernelpac.learners.svm import ClassWeight, KernelClassifier, KernelSpace, SvmSettings, learn_projection
from kernelpac.notices import InputError, KernelpacWarning, announce


class MarginSVC(Classifier, BaseEstimator):
    """A kernel support vector machine that bounds its own error on new data.

    Parameters
    ----------
    C : "auto", float or list of float
        Weight of the squared hinge loss. ``"auto"`` and lists are searched inside the guarantee.
        With ``certificate="margin"`` the bound sets this balance, and ``C`` is not used.
    class_weight : None, "balanced" or dict
        How much each class's rows count in training and tuning. ``"balanced"`` gives all classes the same
        total, by the pilot's labels; a class that a dict leaves out has 1. The certificate is still about
        the plain error, and must be ``"holdout"`` or None.
    kernel : "gaussian" or "rbf", "laplace", "cosine" or callable
        A callable takes two blocks of rows, or two single rows, and has k(x, x) = 1. With an automatic
        bandwidth, the default gives way to the Laplace kernel where that clearly predicts better.
    gamma : "auto", "scale", float or list of float
        Bandwidth in exp(−γ‖x − y‖²), or exp(−γ‖x − y‖) for Laplace. ``"auto"`` first learns which columns
        matter, and then searches around the median distance. ``"scale"`` is 1 / (n_features × X.var()),
        as in ``SVC``, on the pilot.
    feature_map : "nystrom" or "fourier"
        Landmarks drawn from the rows, or random frequencies of the Gaussian kernel.
    n_basis : "auto" or int
        Number of landmarks or frequencies.
    certificate : "auto", "holdout", "margin", "prior" or None
        ``"holdout"`` counts errors on rows that the model never saw. ``"margin"`` is Catoni's
        dimension-free bound, which counts the training rows. ``"prior"`` is that bound around a
        model learned on pilot rows. ``"auto"`` takes the tightest, ``"holdout"``, unless there are too few
        labels for it to be useful. None trains on every row.
    assume_independent : bool
        Take the rows as they are. By default, copies, unnamed groups and series change what counts as a draw.
    confidence : float
        The certificate is true with at least this probability.
    preprocessor : transformer, optional
        Cloned and fitted on pilot rows, inside the guarantee. One that sees labels is cross-fitted.
    tol : float
        The SVM stops once its duality gap is this fraction of its objective. With over 20 rows near
        the boundary for each landmark, it also stops once four steps gain under a twentieth of that.
    max_iter : int
        Most solver steps; a ``NotConvergedWarning`` says if they did not suffice.
    random_state : int, Generator, RandomState or None
        The seed. Fix it beforehand: trying several and keeping the best voids a certificate.
    working_memory : float
        MiB for blocks and cached kernel values.

    Attributes
    ----------
    certificate_ : RiskCertificate or None
    catoni_arguments_ : dict or None
        With ``"margin"``, the ``squared_norm``, ``beta`` and ``confidence`` for which `catoni_kl_bound` gives
        the certificate's bound. None where that goes beyond the talk, as for groups or a third class.
    classes_ : ndarray
    classifier_ : KernelClassifier
        The fixed function that was learned. It takes rows after the preprocessor.
    counted_rows_ : ndarray
        Numbers of the rows that the certificate rests on. With ``"holdout"`` the model never saw them.
    embedding_ : LearnedFeatures or None
        Features learned without labels, if the kernel acts on them. It prints what they are.
    first_pilot_rows_ : ndarray
        With ``"margin"``, the rows that are left uncounted whichever kernel wins.
    seen_ : SeenRows
        Digests of all rows and groups given to `fit`, by which `certify` knows them again.
    kernel_ : callable
        The kernel that was kept. It acts on the rows after any learned metric.
    gamma_, C_ : float or None
        The values used, where they apply.
    dual_gap_ : float or None
        The SVM's relative duality gap.
    n_iter_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> MarginSVC(random_state=0).fit(X, y).certificate_.bound < 0.05
    True
    """

    classifier_: KernelClassifier
    certificate_: RiskCertificate | None

    def __init__(
        self,
        *,
        C: Grid = "auto",
        class_weight: ClassWeight = None,
        kernel: KernelChoice = "gaussian",
        gamma: Grid = "auto",
        feature_map: str = "nystrom",
        n_basis: int | str = "auto",
        certificate: str | None = "auto",
        assume_independent: bool = False,
        confidence: float = 0.95,
        preprocessor: Transformer = None,
        tol: float = 0.05,
        max_iter: int = 1000,
        random_state: RandomState = None,
        working_memory: float = 1024,
    ) -> None:
        self.C = C
        self.class_weight = class_weight
        self.kernel = kernel
        self.gamma = gamma
        self.feature_map = feature_map
        self.n_basis = n_basis
        self.certificate = certificate
        self.assume_independent = assume_independent
        self.confidence = confidence
        self.preprocessor = preprocessor
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.working_memory = working_memory

    @all_or_nothing
    def fit(
        self,
        X: RowsLike,
        y: ColumnLike,
        groups: ColumnLike = None,
        unlabelled: RowsLike = None,
        *,
        sample_weight: ColumnLike = None,
    ) -> Self:
        """Train on the pilot rows, and certify on the counted rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, in an array, a sparse matrix, a data frame or a Dask array; or whatever
            ``preprocessor`` takes.
        y : array-like of shape (n_samples,)
            Each row's class, as numbers or as text.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value, such as a patient or an original photo, count as one draw.
        unlabelled : array-like of shape (n_unlabelled, n_features), optional
            More rows in the form of ``X``. They teach the kernel, where labels show that this helps. Any
            that are also in ``X`` are left out; the others must share no group with ``X``. Like the rows
            of ``X``, they cannot be counted by `certify` later.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts in training and tuning. Only their ratios matter. The certificate is
            still about the unweighted error, and assumes that no weight was computed from other rows.

        Returns
        -------
        self
            The fitted estimator.
        """
        rows, labels = self._checked_input(X, y, has_unlabelled=unlabelled is not None)
        weights = checked_weights(sample_weight, len(rows))
        if weights is not None:
            self._refuse_weights_with_margin_bound("sample")
        if weights is not None and isinstance(groups, Review):
            raise ValueError("sample_weight cannot go with a review.")
        if isinstance(groups, Review):
            self._fit_and_count_review(X, rows, labels, groups)
        else:
            announce([weights_given_as_groups(groups)])
            self._fit_and_certify(X, rows, labels, groups, unlabelled, weights)
        return self

    @all_or_nothing
    def learn(
        self, X: RowsLike, y: ColumnLike, groups: ColumnLike = None, *, sample_weight: ColumnLike = None
    ) -> list[KernelpacWarning]:
        """Only train, on all these rows, for an outer estimator that holds out rows of its own.

        Nothing is checked for dependence, certified or remembered. The model can then `predict`; `certify`,
        `answers` and `unfamiliar` wait for `share_memory`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            As in `fit`.
        y : array-like of shape (n_samples,)
            Each row's class.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value are not tuned against each other.
        sample_weight : array-like of shape (n_samples,), optional
            As in `fit`.

        Returns
        -------
        list of KernelpacWarning
            What `fit` would warn of.
        """
        rows, labels = self._checked_input(X, y)
        check_class_weight(self.class_weight, classes_of(labels))
        weights = checked_weights(sample_weight, len(rows))
        fit = self._start(rows, labels, DrawPlan.of(groups, len(rows)), count_nothing, weights)
        classifier = svm_fit.svm_on_pilot(fit.pilot, fit.rng, settings=self._settings)
        self._adopt(CertifiedSvm(classifier.among(classes_of(labels)), None, fit.split.counted))
        never_found = svm_fit.rare_classes_never_found(classifier, fit.encoded, labels, self._settings)
        return list(filter(None, [rare_classes(labels), *classifier.findings, never_found]))

    def share_memory(self, memory: TrainingMemory) -> None:
        """After `learn`, take the outer estimator's record of the rows that were seen and are familiar.

        Parameters
        ----------
        memory : TrainingMemory
            It must cover every row that `learn` was given.
        """
        self._keep(memory)

    @property
    def classes_(self) -> np.ndarray:  # type: ignore[override]
        """The classes, sorted."""
        return self.classifier_.classes

    @property
    def embedding_(self) -> LearnedFeatures | None:
        """Features learned without labels, if the kernel acts on them."""
        return self.classifier_.space.embedding

    @property
    def kernel_(self) -> Kernel:
        """The kernel that was kept. It acts on the rows after any learned metric."""
        return self.classifier_.scores.basis.kernel

    @property
    def gamma_(self) -> float | None:
        """The bandwidth, where one applies."""
        return self.classifier_.gamma

    @property
    def C_(self) -> float | None:
        """The weight of the loss, if an SVM was solved."""
        return self.classifier_.C

    @property
    def dual_gap_(self) -> float | None:
        """The relative duality gap, if an SVM was solved."""
        return self.classifier_.dual_gap

    @property
    def n_iter_(self) -> int:
        """The solver's steps."""
        return self.classifier_.n_iter

    def decision_function(self, X: RowsLike) -> np.ndarray:
        """The score of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            In the order of ``classes_``. For two classes, the second's lead over the first.
        """
        _, encoded = self.given_and_encoded(X)
        scores = self.classifier_.class_scores(encoded)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: RowsLike) -> np.ndarray:
        """The class with the highest score. This is what is certified.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            One of ``classes_`` for each row.
        """
        _, encoded = self.given_and_encoded(X)
        return self.classifier_.predict(encoded)

    def predict_proba(self, X: RowsLike) -> np.ndarray:
        """Calibrated probabilities whose largest is always ``predict``'s class. They are not certified.

        With ``class_weight``, they are for a source in which the classes are as common as they are weighted.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``. Each row sums to 1.
        """
        _, encoded = self.given_and_encoded(X)
        return self.classifier_.probabilities(encoded)

    def class_bounds(self, X: RowsLike, y: ColumnLike, groups: ColumnLike = None) -> np.ndarray:
        """Upper limits on the error within each of ``classes_``, from rows that the model never saw.

        They hold together at ``confidence``, as a statement of their own beside ``certificate_``.
        As in `certify`, rows and groups that `fit` saw are dropped.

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
        ndarray of shape (n_classes,)
            The limits, in the order of ``classes_``.
        """
        wrong, codes, overlap = self._fresh_mistakes(X, y, groups)
        return classification.new_rows_class_limits(
            wrong, codes, len(self.classes_), overlap, self.confidence
        )

    def given_and_encoded(self, X: RowsLike) -> tuple[Rows, Rows]:
        check_is_fitted(self, "classifier_")
        rows = inputs.rows_of(self, X, reset=False)
        return rows, inputs.preprocessed(rows, self.preprocessor_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _answers(self, X: RowsLike) -> Answers:
        given, encoded = self.given_and_encoded(X)
        if encoded is not given:
            encoded = inputs.kept(encoded, "Preparing rows")
        probabilities = self.classifier_.probabilities(encoded)
        codes = probabilities.argmax(axis=1)
        return Answers(
            label=self.classes_[codes],
            code=codes,
            score=probabilities.max(axis=1),
            probabilities=probabilities,
            unfamiliar=self._unfamiliar(given, encoded),
        )

    def _fit_and_certify(
        self,
        X: RowsLike,
        rows: Rows,
        labels: np.ndarray,
        groups: ColumnLike,
        unlabelled: RowsLike,
        weights: np.ndarray | None,
    ) -> None:
        classes = self._checked_classes(labels)
        codes = codes_among(classes, labels)
        plan = DrawPlan.of(groups, len(rows))
        if self.certificate is not None:
            steps = self._preprocessor_for(rows)
            plan = plan_draws(
                X, codes, plan, rows=rows, steps=steps, assume_independent=self.assume_independent
            )
        split_method = self._method
        if self.certificate == "auto" and len(rows) < fewest_labels(len(classes)):
            split_method = None
        may_stop_early = unlabelled is not None and self.certificate == "auto" and split_method is not None
        split_rule = early_split if may_stop_early else svm_fit.split_for(split_method)
        fit = self._start(rows, labels, plan, split_rule, weights)
        seen = fit.seen_rows(mostly_single=fit.split.one_row_each)

        new_rows = None
        if unlabelled is not None:
            new_rows, seen = new_unlabelled_rows(self, unlabelled, seen)
        if self._method in ("margin", "prior"):
            space = catoni.learn_margin_space(fit, self._settings)
        else:
            space = learn_projection(fit.pilot.rows, fit.rng, self._settings)
        if new_rows is not None:
            new_rows = space.on(new_rows)
            if self.certificate is not None:
                fit = assuming_independence(fit, space, new_rows)
        if unlabelled is not None and self._method != "margin":
            fit, space = learn_embedding(fit, space, new_rows, pilot_size(split_method, plan.n_draws))

        result = self._learned_and_certified(fit, space, new_rows, classes)
        self._adopt(replace(result, classifier=result.classifier.among(classes)))
        held_out = fit.split.counted if self._method == "holdout" else None
        never_found = svm_fit.rare_classes_never_found(
            self.classifier_, fit.encoded, labels, self._settings, held_out
        )
        announce(
            [svm_fit.classes_outside_pilot(self.classifier_, is_weighted=weights is not None), never_found]
        )
        # Labels may have picked among a margin bound's pilots, so this counts all rows beyond the first.
        self._keep(fit.remember(self.random_state, codes=codes, seen=seen))
        self._keep_mix(fit, result.held_out, codes)

    def _learned_and_certified(
        self, fit: CertifiedFit, space: KernelSpace, unlabelled: Rows | None, classes: np.ndarray
    ) -> CertifiedSvm:
        if self._method == "margin":
            self.first_pilot_rows_ = fit.split.pilot
            result = catoni.train_on_margin_bound(fit, self._settings, space, unlabelled)
            announce(result.classifier.findings)
            return result
        classifier = svm_fit.learn_classifier(fit, self._settings, space)
        if self._method is None:
            return CertifiedSvm(classifier, None, fit.split.counted)
        if self._method == "prior":
            return catoni.train_near_prior(fit, classifier)
        if self.certificate == "auto" and not fit.split.n:
            return svm_fit.too_few_labels(fit, classifier, len(classes))
        return svm_fit.certify_by_holdout(fit, classifier, self._settings, classes)

    def _fit_and_count_review(self, X: RowsLike, rows: Rows, labels: np.ndarray, review: Review) -> None:
        # A class that only the reviewer named is not learned, and counts as an error.
        classes = self._checked_classes(labels[review.pilot])
        fit = self._start(rows, labels, review.plan, review.split, weights=None)
        classifier = svm_fit.learn_classifier(fit, self._settings, space=None)
        announce([svm_fit.rare_classes_never_found(classifier, fit.pilot.rows, fit.pilot.y, self._settings)])
        result = review.certify(fit, classifier, X)
        self._adopt(result)
        fit = replace(fit, split=replace(fit.split, counted=self.counted_rows_))
        seen = fit.seen_rows(mostly_single=True)
        codes = codes_among(classes, labels)
        self._keep(fit.remember(self.random_state, codes=codes, seen=seen))
        self._keep_mix(fit, result.held_out, codes)

    def _keep_mix(self, fit: CertifiedFit, held_out: HeldOut | None, codes: np.ndarray) -> None:
        if held_out is None or not held_out.split.n:
            return
        split, probabilities, limits = held_out
        unfamiliar = self._unfamiliar(fit.given[split.counted], fit.encoded[split.counted])
        predicted = probabilities.argmax(axis=1)
        self.counted_mix_ = CountedMix.of(
            probabilities, predicted, unfamiliar, codes[split.counted], split, limits
        )

    def _start(
        self,
        rows: Rows,
        labels: np.ndarray,
        plan: DrawPlan,
        split_rule: SplitRule,
        weights: np.ndarray | None,
    ) -> CertifiedFit:
        fit = CertifiedFit.start(
            rows,
            labels,
            plan if weights is None else plan.with_evidence(WEIGHTED_FIT),
            inputs.generator(self.random_state),
            confidence=self.confidence,
            split_rule=split_rule,
            preprocessor=self._preprocessor_for(rows),
            weights=weights,
        )
        self.preprocessor_ = fit.preprocessor
        return fit

    def _adopt(self, result: CertifiedSvm) -> None:
        self.classifier_ = result.classifier
        self.certificate_ = result.certificate
        self.counted_rows_ = result.counted_rows
        self.counted_mix_ = None
        self.catoni_arguments_ = result.catoni_arguments

    @property
    def _method(self) -> str | None:
        return "holdout" if self.certificate == "auto" else self.certificate

    @property
    def _settings(self) -> SvmSettings:
        return SvmSettings(**{field.name: getattr(self, field.name) for field in fields(SvmSettings)})

    def _checked_classes(self, labels: np.ndarray) -> np.ndarray:
        classes = classes_of(labels)
        announce([rare_classes(labels)])
        check_class_weight(self.class_weight, classes)
        return classes

    def _checked_input(
        self, X: RowsLike, y: ColumnLike, *, has_unlabelled: bool = False
    ) -> tuple[Rows, np.ndarray]:
        self._check_settings()
        if has_unlabelled and not self._settings.may_learn_kernel:
            raise InputError(
                "Unlabelled rows teach the kernel, but this one is already set.",
                "Leave {kernel}, {gamma} and {feature_map} at their defaults, or {unlabelled} out.",
            )
        inputs.check_positive("working_memory", self.working_memory)
        # A bandwidth or a function that the user gave is meant for the columns as they are.
        may_narrow = self.preprocessor is None and isinstance(self.gamma, str) and not callable(self.kernel)
        if may_narrow and is_too_wide(X, self.working_memory):
            rows = Rows(validate_data(self, X, accept_sparse="csr"), self.working_memory)
        else:
            rows = inputs.rows_of(self, X, reset=True)
        return rows, checked_labels(y, len(rows))

    def _preprocessor_for(self, rows: Rows) -> Transformer | None:
        """The user's, or else one that narrows the rows if `_checked_input` had to leave them sparse."""
        if self.preprocessor is None and sparse.issparse(rows.source):
            return main_directions()
        return self.preprocessor

    def _check_settings(self) -> None:
        check_kernel_settings(self.kernel, self.gamma, self.feature_map, self.n_basis)
        inputs.check_choice("certificate", self.certificate, ("auto", "holdout", "margin", "prior", None))
        inputs.check_confidence(self.confidence)
        inputs.check_positive("tol", self.tol)
        inputs.check_count("max_iter", self.max_iter)
        if not inputs.is_auto(self.C):
            inputs.candidates("C", self.C)
        if self.class_weight is not None:
            self._refuse_weights_with_margin_bound("class")

    def _refuse_weights_with_margin_bound(self, kind: str) -> None:
        if self.certificate in ("margin", "prior"):
            raise InputError(
                f"The {self.certificate} certificate trains the model on a bound of its plain error, which "
                f"would undo the {kind} weights.",
                "Use {certificate=holdout}, or leave the weights out.",
            )
