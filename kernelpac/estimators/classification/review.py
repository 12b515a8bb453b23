"""A review: a plan whose counted rows are given, since a person labelled them without seeing a guess."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kernelpac.aliases import RowsLike
from kernelpac.certificates.class_mix import limits_for_weakest_class
from kernelpac.certificates.classification import FRESH, UNANSWERED, holdout_certificate, new_rows_certificate
from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import Budget, Split
from kernelpac.checks.context import NO_CONTEXT, RowContext
from kernelpac.checks.overlap import SeenRows
from kernelpac.estimators.certified_fit import CertifiedFit, count_nothing
from kernelpac.estimators.classification.labels import codes_among
from kernelpac.estimators.classification.subsets import plan_for_learning, taken
from kernelpac.estimators.classification.svm_fit import CertifiedSvm, HeldOut
from kernelpac.estimators.memory import ComparedRows, overlap_with_seen
from kernelpac.learners.svm import KernelClassifier
from kernelpac.notices import DependenceWarning

_BLIND_CHECK = (
    "The person who labelled the review images saw no guess for them, and no label, of those or of the "
    "other images, was changed to suit a model's answers or mistakes on them."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Review:
    """Either classifier's ``fit`` takes this as ``groups``, in place of a plan.

    Attributes
    ----------
    plan : DrawPlan
        The draws among all the rows, with what a certificate must say of the review.
    pilot : ndarray
        The rows to learn from. They share no draw with a reviewed row.
    reviewed : ndarray
        The rows to count.
    n_lost : int
        How many more were drawn for the review and are gone. They count as errors, so rules need them all.
    context : RowContext
        That of the reviewed rows.
    """

    plan: DrawPlan
    pilot: np.ndarray
    reviewed: np.ndarray
    n_lost: int
    context: RowContext

    @classmethod
    def of(
        cls,
        plan: DrawPlan,
        labels: np.ndarray,
        review_mask: np.ndarray,
        n_lost: int = 0,
        context: RowContext = NO_CONTEXT,
    ) -> Self:
        """The review of the rows in ``review_mask``."""
        shares_draw = review_mask if plan.draws is None else np.isin(plan.draws, plan.draws[review_mask])
        pilot = np.flatnonzero(~shares_draw)
        reviewed = np.flatnonzero(review_mask)
        if len(np.unique(labels[pilot])) < 2:
            raise ValueError("Outside the review, there are fewer than two classes. Sort it into more.")
        plan = plan.with_evidence(
            Evidence(assumption=_BLIND_CHECK, scope=_scope(labels[reviewed], n_lost)),
            _doubt_from_relatives(int(np.sum(shares_draw & ~review_mask))),
        )
        return cls(plan=plan, pilot=pilot, reviewed=reviewed, n_lost=n_lost, context=context.take(reviewed))

    def split(self, plan: DrawPlan, rng: np.random.Generator) -> Split:
        """The given sides. ``rng`` moves on as in a fit of the pilot alone, so both learn the same model."""
        within_pilot = count_nothing(plan_for_learning(plan, self.pilot), rng)
        return Split(self.pilot[within_pilot.pilot], self.reviewed)

    def certify(self, fit: CertifiedFit, classifier: KernelClassifier, X: RowsLike) -> CertifiedSvm:
        """Count the classifier's errors on the reviewed rows of ``X`` that are no copies of pilot rows."""
        counted = fit.counted()
        # Copies are known by their plain encoding, and the pilot's own rows may be cross-fitted.
        encoded = fit.encoded[fit.split.pilot]
        seen = SeenRows.of(fit.pilot.given, encoded, plan_for_learning(self.plan, self.pilot), True)
        overlap = overlap_with_seen(
            [ComparedRows(seen, counted.given, counted.rows)],
            taken(X, self.reviewed),
            self.plan.take(self.reviewed),
            y=counted.y,
            source="the review",
            context=self.context,
            n_classes=len(classifier.classes),
        )
        wrong = (classifier.predict(counted.rows) != counted.y) | (counted.y == UNANSWERED)
        certificate = self._certificate(wrong, overlap, fit.confidence)
        new = overlap.new.counted
        limits = self._class_limits(wrong, counted.y, classifier.classes, overlap, fit.confidence)
        split = replace(overlap.new, counted=self.reviewed[new])
        held_out = HeldOut(split, classifier.probabilities(counted.rows)[new], limits)
        return CertifiedSvm(classifier, certificate, split.counted, held_out)

    def _class_limits(
        self, wrong: np.ndarray, labels: np.ndarray, classes: np.ndarray, overlap: Overlap, confidence: float
    ) -> np.ndarray:
        codes = codes_among(classes, labels)
        # A class that only the reviewer named is always wrong, and another mix may hold nothing else.
        has_unlearned_class = np.any((codes < 0) & (labels != UNANSWERED))
        # The lost rows may all be of any one class.
        if self.n_lost or has_unlearned_class:
            return np.ones(len(classes))
        delta = Budget(confidence).spend()
        limits = [
            limits_for_weakest_class(wrong[split.counted], codes[split.counted], len(classes), split, delta)
            for split in overlap.readings
        ]
        return np.asarray(np.max(limits, axis=0))

    def _certificate(self, wrong: np.ndarray, overlap: Overlap, confidence: float) -> RiskCertificate:
        without_lost = new_rows_certificate(wrong, overlap, confidence)
        if not self.n_lost:
            return without_lost
        one_of_each_draw = wrong[overlap.new.counted][overlap.new.random_row_of_each_draw()]
        with_lost = np.concatenate([one_of_each_draw, np.ones(self.n_lost, bool)])
        all_counted = Split.counting_all(len(with_lost), None)
        certificate = holdout_certificate(with_lost, all_counted, Budget(confidence), FRESH)
        # That limit knows one way to count the draws, and the other takes every safeguard.
        bound = max(certificate.bound, without_lost.bound)
        return overlap.stated_in(replace(certificate, bound=bound, grouped=self.plan.draws is not None))


def _scope(answers: np.ndarray, n_lost: int) -> str:
    scope = "Errors are counted against a person's labels, given to random images without seeing a guess."
    n_missing = int(np.sum(answers == UNANSWERED)) + n_lost
    if not n_missing:
        return scope
    missing = "lost or left unanswered" if n_lost else "left unanswered"
    return f"{scope} Those {missing} count as errors: {n_missing:,}."


def _doubt_from_relatives(n_relatives: int) -> Evidence | None:
    if not n_relatives:
        return None
    doubt = f"{n_relatives:,} of the clustered images are copies of a review image or share its group"
    notice = DependenceWarning(
        f"{doubt}. They are left out of training, but they shaped the clusters.",
        "Cluster and train with the same {groups}, {group_by_folder} and {no_copy_detection}.",
    )
    return Evidence(notice=notice, doubt=doubt)
