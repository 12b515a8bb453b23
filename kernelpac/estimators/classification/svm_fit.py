"""The steps of a `MarginSVC`'s fit around its learner: the split, the hold-out bound, and rare classes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from kernelpac.blocks import Rows
from kernelpac.certificates import classification
from kernelpac.certificates.class_mix import limits_for_weakest_class
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import Split, pilot_size
from kernelpac.core.classification.calibration import fit_sharpness
from kernelpac.estimators.certified_fit import CertifiedFit, Pilot, SplitRule
from kernelpac.estimators.classification.labels import classes_never_found, codes_among, listed
from kernelpac.learners.svm import KernelClassifier, KernelSpace, SvmSettings, class_weights, learn_svm
from kernelpac.notices import KernelpacWarning, ScarceDataWarning

# With fewer held-out rows, their temperature is noisier than the one from tuning.
_MIN_ROWS_TO_CALIBRATE = 200
# Missing a commoner class than this shows in the overall error.
_RARE_SHARE = 0.25
# A class that is missed in this many rows is as good as never found.
_ROWS_TO_FIND_CLASS = 200


class HeldOut(NamedTuple):
    """The probabilities of the counted rows of ``split``, and their `limits_for_weakest_class`."""

    split: Split
    probabilities: np.ndarray
    limits: np.ndarray


@dataclass(frozen=True, eq=False)
class CertifiedSvm:
    """A fixed classifier with its certificate, and the numbers of the rows which that rests on."""

    classifier: KernelClassifier
    certificate: RiskCertificate | None
    counted_rows: np.ndarray
    held_out: HeldOut | None = None
    catoni_arguments: dict[str, float] | None = None


def split_for(method: str | None) -> SplitRule:
    """The split that suits a kind of certificate. With None, nothing is counted."""

    def split_rule(plan: DrawPlan, rng: np.random.Generator) -> Split:
        return plan.split(pilot_size(method, plan.n_draws), rng)

    return split_rule


def svm_on_pilot(
    pilot: Pilot, rng: np.random.Generator, *, settings: SvmSettings, space: KernelSpace | None = None
) -> KernelClassifier:
    """`learn_svm`, as `CertifiedFit.learn` takes it."""
    return learn_svm(
        pilot.rows,
        pilot.y,
        rng,
        groups=pilot.groups,
        sample_weight=pilot.weights,
        settings=settings,
        space=space,
    )


def learn_classifier(fit: CertifiedFit, settings: SvmSettings, space: KernelSpace | None) -> KernelClassifier:
    """The SVM of the fit's pilot. Its findings are announced."""
    return fit.learn(partial(svm_on_pilot, settings=settings, space=space))


def certify_by_holdout(
    fit: CertifiedFit, classifier: KernelClassifier, settings: SvmSettings, classes: np.ndarray
) -> CertifiedSvm:
    """Count the classifier's errors on the counted rows, which then also set its temperature."""
    counted = fit.counted()
    if not counted.split.n:
        trivial = classification.trivial_certificate("holdout", counted.split, counted.budget)
        return CertifiedSvm(classifier, fit.plan.stated_in(trivial), counted.split.counted)
    scores = classifier.known_scores(counted.rows, "Certifying")
    codes = codes_among(classifier.known_classes, counted.y)
    wrong = scores.argmax(axis=1) != codes
    certificate = classification.holdout_certificate(
        wrong, counted.split, counted.budget, classification.FITTED
    )
    # A temperature cannot change a prediction, so the held-out rows may set it. Their weights are unread.
    is_known = codes >= 0
    may_calibrate = fit.weights is None and len(classifier.known) > 1
    if may_calibrate and np.count_nonzero(is_known) >= _MIN_ROWS_TO_CALIBRATE:
        pilot_codes = codes_among(classifier.known_classes, fit.pilot.y)
        by_class = class_weights(settings.class_weight, classifier.known_classes, pilot_codes)
        weights = None if by_class is None else by_class[codes[is_known]]
        sharpness = fit_sharpness(scores[is_known], codes[is_known], weights)[0]
        classifier = replace(classifier, sharpness=sharpness)
    classifier = classifier.among(classes)
    probabilities = np.zeros((len(scores), len(classes)))
    probabilities[:, classifier.known] = softmax(classifier.sharpness * scores, axis=1)
    # The limit at another mix takes the place of this certificate, so it has a δ of its own.
    delta = fit.counted().budget.spend()
    limits = limits_for_weakest_class(
        wrong, codes_among(classes, counted.y), len(classes), counted.split, delta
    )
    held_out = HeldOut(counted.split, probabilities, limits)
    return CertifiedSvm(classifier, fit.plan.stated_in(certificate), counted.split.counted, held_out)


def too_few_labels(fit: CertifiedFit, classifier: KernelClassifier, n_classes: int) -> CertifiedSvm:
    """A classifier that learned from every row, with the bound of 1 and what a real one would need."""
    certificate = classification.too_few_labels_certificate(
        fit.split, fit.counted().budget, n_classes, fit.plan.n_draws
    )
    return CertifiedSvm(classifier, fit.plan.stated_in(certificate), fit.split.counted)


def classes_outside_pilot(
    classifier: KernelClassifier, *, is_weighted: bool = False
) -> KernelpacWarning | None:
    """A finding if the split left no training row of some class."""
    missing = np.delete(classifier.classes, classifier.known)
    if not len(missing):
        return None
    cause = "The split and the weights of zero" if is_weighted else "The random split"
    return ScarceDataWarning(
        f"{cause} left no training row of the rare classes {listed(missing)}, so they are never "
        "predicted and the certificate counts them as errors.",
        "Add rows of them, or {certificate~train without a certificate}.",
    )


def rare_classes_never_found(
    classifier: KernelClassifier,
    rows: Rows,
    labels: np.ndarray,
    settings: SvmSettings,
    held_out: np.ndarray | None = None,
) -> KernelpacWarning | None:
    """Try the rare classes' ``held_out`` rows, or their training rows if none are held out."""
    codes = codes_among(classifier.known_classes, labels)
    sizes = np.bincount(codes[codes >= 0], minlength=len(classifier.known))
    rare = np.flatnonzero(sizes < min(_RARE_SHARE * len(codes), sizes.max()))
    if held_out is not None and len(held_out):
        candidates = held_out
        part = "held-out"
    else:
        candidates = np.arange(len(codes))
        part = "training"
    tried = [row for code in rare for row in candidates[codes[candidates] == code][:_ROWS_TO_FIND_CLASS]]
    if not tried:
        return None
    positions = np.sort(tried)
    predicted = classifier.known_scores(rows[positions]).argmax(axis=1)
    is_weighted = settings.class_weight is not None
    return classes_never_found(
        classifier.known_classes, codes[positions], predicted, part, is_weighted=is_weighted
    )
