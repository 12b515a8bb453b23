"""Catoni's route: the one exception to learning on the pilot alone.

The model is trained on the counted rows, against its own PAC-Bayes bound. That is sound because the bound
holds for every posterior at once. All that defines the kernel or the prior still comes from the pilot, or
from a grid that δ has paid for. The argument is in docs/mathematics.md.
"""

from dataclasses import replace

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.certificates import classification
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import Budget
from kernelpac.core.classification import bound_training, tuning
from kernelpac.core.classification.calibration import fit_sharpness
from kernelpac.core.classification.margin_bounds import least_divergence
from kernelpac.estimators.certified_fit import CertifiedFit
from kernelpac.estimators.classification import margin_search
from kernelpac.estimators.classification.labels import codes_among
from kernelpac.estimators.classification.margin_search import MarginFit
from kernelpac.estimators.classification.svm_fit import CertifiedSvm, svm_on_pilot
from kernelpac.learners.svm import (
    KernelClassifier,
    KernelSpace,
    SvmSettings,
    learn_projection,
    with_learned_metric,
)

# Training on the bound takes more passes than the SVM, so its basis is kept smaller.
_MAX_BASIS_SIZE = 3000


def learn_margin_space(fit: CertifiedFit, settings: SvmSettings) -> KernelSpace:
    """The pilot's principal axes. Whitening loosens the margin bound, so it is skipped."""
    return learn_projection(fit.pilot.rows, fit.rng, settings, whiten=False)


@single_threaded_blas()
def train_on_margin_bound(
    fit: CertifiedFit, settings: SvmSettings, space: KernelSpace, unlabelled: Rows | None = None
) -> CertifiedSvm:
    """The classifier with the least dimension-free bound, among the kernels that δ pays for.

    ``unlabelled`` rows, which are already in ``space``, help to learn some of those kernels.
    """
    classes, codes = _pilot_classes(fit)
    if not _has_margins(fit, classes, codes):
        classifier = svm_on_pilot(fit.pilot, fit.rng, settings=settings, space=space)
        return _without_bound("margin", fit, classifier)

    if unlabelled is None:
        # The kind of kernel stays, since the pilot's choice would be for accuracy and not for the bound.
        pilot = fit.pilot
        pilot_codes = codes[fit.split.pilot]
        space, _ = with_learned_metric(
            pilot.rows, pilot_codes, pilot.groups, space, settings, fit.rng, keep_kernel=True
        )
    rows = space.cached(fit.encoded)
    budget = fit.counted().budget
    # Frequencies define the kernel, so their number must not depend on the size of counted groups.
    basis_size = settings.basis_size(fit.split.n, _MAX_BASIS_SIZE)
    kernels = settings.kernels(rows[fit.split.pilot], margin_search.GAMMA_MULTIPLES, basis_size, fit.rng)
    if settings.may_learn_kernel:
        best = margin_search.fit_given_or_learned_kernels(
            kernels, rows, codes, unlabelled, fit.split, budget, basis_size, fit.rng
        )
    else:
        best = margin_search.fit_given_kernels(kernels, rows, codes, fit.split, budget, basis_size, fit.rng)
    certificate = _certificate("margin", fit, best, codes, budget)
    classifier = KernelClassifier(
        classes=classes,
        known=np.arange(len(classes)),
        space=replace(space, embedding=best.features),
        scores=best.posterior.scores,
        sharpness=_sharpness(best, fit.rng),
        n_iter=best.posterior.n_iter,
    )
    arguments = None if certificate.doubts else _arguments_of_talk(best, codes)
    return CertifiedSvm(classifier, certificate, best.split.counted, catoni_arguments=arguments)


def train_near_prior(fit: CertifiedFit, prior: KernelClassifier) -> CertifiedSvm:
    """The classifier with the least bound around a ``prior`` that was learned on the pilot."""
    classes, codes = _pilot_classes(fit)
    if not _has_margins(fit, classes, codes):
        return _without_bound("prior", fit, prior)

    budget = fit.counted().budget
    n_grid_points = len(bound_training.PRIOR_SCALES) * len(bound_training.MARGINS)
    rows = prior.space.cached(fit.encoded)
    counted = margin_search.counted_rows(rows, codes, fit.split, budget.spend(among=n_grid_points))
    posterior = bound_training.train_near_prior(prior.scores, counted, fit.rng)
    trained = MarginFit(posterior, None, counted, fit.split)
    certificate = _certificate("prior", fit, trained, codes, budget)
    classifier = replace(
        prior,
        scores=posterior.scores,
        sharpness=_sharpness(trained, fit.rng),
        n_iter=prior.n_iter + posterior.n_iter,
    )
    return CertifiedSvm(classifier, certificate, fit.split.counted)


def _pilot_classes(fit: CertifiedFit) -> tuple[np.ndarray, np.ndarray]:
    """The classes that the pilot shows, and every row's position among them, or −1."""
    assert fit.y is not None
    classes = np.unique(fit.pilot.y)
    return classes, codes_among(classes, fit.y)


def _has_margins(fit: CertifiedFit, classes: np.ndarray, codes: np.ndarray) -> bool:
    """One class in the pilot, or none of its classes among the counted rows, leaves no margin to bound."""
    return len(classes) > 1 and bool((codes[fit.split.counted] >= 0).any())


def _without_bound(method: str, fit: CertifiedFit, classifier: KernelClassifier) -> CertifiedSvm:
    trivial = classification.trivial_certificate(method, fit.split, fit.counted().budget)
    return CertifiedSvm(classifier, fit.plan.stated_in(trivial), fit.split.counted)


def _certificate(
    method: str, fit: CertifiedFit, trained: MarginFit, codes: np.ndarray, budget: Budget
) -> RiskCertificate:
    is_known = codes[trained.split.counted] >= 0
    certificate = classification.margin_certificate(
        method, trained.posterior, trained.counted, is_known, trained.split, budget
    )
    return fit.plan.stated_in(certificate)


def _arguments_of_talk(trained: MarginFit, codes: np.ndarray) -> dict[str, float] | None:
    """What `catoni_kl_bound` takes beside the margins; None where the certificate goes beyond the talk.

    Each class's score gets unit noise, and a lead must clear ``margin``. In the talk it must clear 1, so
    θ is the difference of the two classes' functions over ``margin``, and its noise has β = margin²/2.
    """
    posterior = trained.posterior
    squared_norm = float(np.trace(posterior.scores.basis.inner(posterior.shift)))
    _, prior_variance = least_divergence(squared_norm, trained.counted.dimension)
    has_two_classes = codes.min() == 0 and codes.max() == 1
    if not has_two_classes or trained.split.draws is not None or prior_variance > 1 or not posterior.margin:
        return None
    return {
        "squared_norm": 2 * squared_norm / posterior.margin**2,
        "beta": posterior.margin**2 / 2,
        "confidence": 1 - trained.counted.delta,
    }


def _sharpness(trained: MarginFit, rng: np.random.Generator) -> float:
    """A model trained on its bound barely overfits, so its own rows can calibrate it."""
    sample = trained.counted.weighted_sample(tuning.TUNING_ROWS, rng)
    return fit_sharpness(trained.posterior.scores.of(sample.rows), sample.codes)[0]
