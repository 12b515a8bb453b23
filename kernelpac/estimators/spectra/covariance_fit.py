"""The steps of `RobustCovariance.fit`, for independent rows and for a period.

The certificate is about the source and not about the estimate, so the estimate may see every row. The pilot
gives the rows their units. The certificate then plans its cap and rates on the pilot too, since those need δ.
"""

from dataclasses import dataclass, replace

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan, Timeline
from kernelpac.certificates.grouped_rows import about_groups, equal_rows_of_each_group
from kernelpac.certificates.spectra.contradictions import Spread, without_contradicted_limits
from kernelpac.certificates.spectra.covariance import KURTOSIS_EXCEEDED, CovarianceCertificate
from kernelpac.certificates.spectra.covariance_bounds import covariance_certificate
from kernelpac.certificates.spectra.period_bounds import period_certificate
from kernelpac.certificates.spectra.subject import Subject
from kernelpac.certificates.split import Split, split_in_time
from kernelpac.core.covariance.cap import Cap
from kernelpac.core.covariance.diagnostics import sample_kurtosis
from kernelpac.core.covariance.moments import sample_covariance
from kernelpac.core.covariance.shared_factors import count_shared_factors
from kernelpac.estimators.certified_fit import CertifiedFit, Pilot, one_row_a_group
from kernelpac.estimators.spectra.gapped_rows import GappedRows
from kernelpac.learners.covariance import (
    CovarianceEstimate,
    estimate_covariance,
    learn_sphere,
    learn_units,
    scales_of,
)
from kernelpac.notices import AssumptionWarning, warn


@dataclass(frozen=True, kw_only=True)
class CovarianceSettings:
    """The estimator's parameters, once checked. A ``kurtosis`` of None stands for "auto"."""

    n_components: int
    kurtosis: float | None
    centered: bool
    standardize: bool
    shrink: bool
    confidence: float


@dataclass(frozen=True, eq=False)
class CertifiedCovariance:
    """An estimate, limits on the truth, and the cap that the upper limits are about, if they have one."""

    estimate: CovarianceEstimate
    certificate: CovarianceCertificate
    cap: Cap | None
    n_factors: int


def fit_independent(
    table: GappedRows, whole_plan: DrawPlan, settings: CovarianceSettings, rng: np.random.Generator
) -> CertifiedCovariance:
    """Certify the source of independent rows, or of a random row of a new group."""
    rows, plan = table.for_limits(whole_plan)
    split_rule = one_row_a_group("covariance")
    fit = CertifiedFit.start(rows, None, plan, rng, confidence=settings.confidence, split_rule=split_rule)
    # The estimate and the diagnostics see every row, so they must not share a stream with the pilot.
    estimate_rng, pilot_rng = rng.spawn(2)
    fit = replace(fit, rng=pilot_rng)
    estimate, balanced_rows = _estimate_with_equal_groups(table.completed, whole_plan, settings, estimate_rng)
    subject = _subject(estimate, settings)

    def learn(pilot: Pilot, rng: np.random.Generator) -> np.ndarray:
        if settings.standardize:
            return learn_units(pilot.rows, rng, centered=settings.centered)
        return np.ones(subject.n_columns)

    units = fit.learn(learn)
    counted = fit.counted()
    certificate, cap = covariance_certificate(
        fit.encoded, counted.split, units, subject, estimate.values, counted.budget, fit.rng
    )

    certificate = _held_against_rows(certificate, balanced_rows, estimate, subject, has_cap=cap is not None)
    draws = rows[equal_rows_of_each_group(np.arange(len(rows)), plan.draws, estimate_rng)]
    if estimate.rank is None:
        draws = estimate.scores(draws)
    certificate = _unless_kurtosis_exceeded(certificate, draws, subject, estimate_rng)
    certificate = table.stated_in(plan.stated_in(about_groups(certificate, plan.draws)), estimate.values)
    one_of_each_draw = equal_rows_of_each_group(np.arange(whole_plan.n_rows), whole_plan.draws, estimate_rng)
    return CertifiedCovariance(
        estimate, certificate, cap, count_shared_factors(table.given[one_of_each_draw])
    )


def fit_period(
    table: GappedRows,
    whole_plan: DrawPlan,
    timeline: Timeline,
    settings: CovarianceSettings,
    rng: np.random.Generator,
) -> CertifiedCovariance:
    """Certify the average over the period of rows in time order. The earliest few are the pilot."""
    rows, plan = table.for_limits(replace(whole_plan, timeline=timeline))
    timeline = plan.timeline or timeline

    def earliest_first(plan: DrawPlan, rng: np.random.Generator) -> Split:
        order = np.argsort(timeline.steps, kind="stable")
        split = split_in_time(plan.n_rows)
        return Split(order[split.pilot], order[split.counted])

    def learn(pilot: Pilot, rng: np.random.Generator) -> Cap:
        return learn_sphere(pilot.rows, centered=settings.centered, standardize=settings.standardize)

    fit = CertifiedFit.start(rows, None, plan, rng, confidence=settings.confidence, split_rule=earliest_first)
    estimate = _estimate(table.completed, settings, rng)
    subject = _subject(estimate, settings)
    sphere = fit.learn(learn)
    counted = fit.counted()
    has_period = fit.split.n > 0
    first, last = timeline.ends(fit.split.counted if has_period else fit.split.pilot)
    certificate, cap = period_certificate(
        sphere, fit.pilot.rows, counted.rows, subject, (first, last), counted.budget
    )

    period = counted.rows if has_period else rows
    certificate = _held_against_rows(certificate, period, estimate, subject, has_cap=cap is not None)
    certificate = _unless_kurtosis_exceeded(certificate, period, subject, rng)
    certificate = table.stated_in(plan.stated_in(certificate), estimate.values)
    return CertifiedCovariance(estimate, certificate, cap, count_shared_factors(table.given))


def _estimate(rows: Rows, settings: CovarianceSettings, rng: np.random.Generator) -> CovarianceEstimate:
    return estimate_covariance(
        rows,
        rng,
        n_components=settings.n_components,
        centered=settings.centered,
        standardize=settings.standardize,
        shrink=settings.shrink,
    )


def _estimate_with_equal_groups(
    rows: Rows, plan: DrawPlan, settings: CovarianceSettings, rng: np.random.Generator
) -> tuple[CovarianceEstimate, Rows]:
    """The estimate in which each group counts equally, and its rows. Its weights are of all ``rows``."""
    of_all_rows = _estimate(rows, settings, rng)
    if plan.draws is None:
        return of_all_rows, rows
    balanced = rows[equal_rows_of_each_group(np.arange(len(rows)), plan.draws, rng, wanted=len(rows))]
    estimate = _estimate(balanced, settings, rng)
    return replace(estimate, weights=of_all_rows.weights), balanced


def _subject(estimate: CovarianceEstimate, settings: CovarianceSettings) -> Subject:
    return Subject(
        axes=estimate.axes,
        count=settings.n_components,
        centered=settings.centered,
        correlation=settings.standardize,
        kurtosis=settings.kurtosis,
    )


def _held_against_rows(
    certificate: CovarianceCertificate,
    rows: Rows,
    estimate: CovarianceEstimate,
    subject: Subject,
    *,
    has_cap: bool,
) -> CovarianceCertificate:
    """The certificate without the limits that ``rows`` or their ``estimate`` contradict."""
    matrix = estimate.covariance
    if estimate.shrinkage and matrix is not None:
        # Shrinkage lifts the small eigenvalues, which is no evidence from the rows.
        axes = estimate.axes * estimate.scale[:, None]
        matrix = (axes * estimate.values) @ axes.T
    total = float(np.sum(estimate.variances / estimate.scale**2))
    robust_spread = Spread(estimate.values[: subject.count], total, matrix=matrix)
    # Under a kurtosis bound the limits allow for far rows, and may rightly lie below the sample's values.
    sample_spread = _sample_spread(rows, estimate, subject) if has_cap else None
    return without_contradicted_limits(certificate, robust_spread, sample_spread)


def _sample_spread(rows: Rows, estimate: CovarianceEstimate, subject: Subject) -> Spread:
    """The plain covariance's spread. With too many columns for a matrix, that along the components."""
    variances = None
    if estimate.covariance is None:
        origin = np.zeros(estimate.axes.shape[1])
        matrix = sample_covariance(estimate.scores(rows), origin, centered=subject.centered)
    else:
        matrix = sample_covariance(rows, estimate.location, centered=subject.centered)
        variances = np.maximum(matrix.diagonal(), 0)
        if subject.correlation:
            matrix = matrix / np.outer(scales_of(variances), scales_of(variances))
    values = np.linalg.eigvalsh(matrix)[::-1]
    return Spread(values[: subject.count], float(values.sum()), variances)


def _unless_kurtosis_exceeded(
    certificate: CovarianceCertificate, draws: Rows, subject: Subject, rng: np.random.Generator
) -> CovarianceCertificate:
    """The certificate, withdrawn if the sample denies the user's kurtosis bound."""
    if subject.kurtosis is None:
        return certificate
    observed = sample_kurtosis(draws, subject.centered, rng)
    if observed.at_least <= subject.kurtosis:
        return certificate
    remedy = "Raise {kurtosis_bound}, or leave it out."
    fact = (
        f"The sample's kurtosis reaches {observed.largest:.3g}, which clearly exceeds the kurtosis bound of "
        f"{subject.kurtosis:g}. The bound is over all directions, and is 3 for a Gaussian."
    )
    warn(AssumptionWarning(fact, remedy))
    return certificate.qualified(doubts=[KURTOSIS_EXCEEDED], remedy=remedy)
