"""Compute the certificate of rows in time order. See docs/covariance-mathematics.md."""

from dataclasses import replace

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.certificates.base import NO_OUTSIDE_LEARNING, NO_RETRY
from kernelpac.certificates.spectra.covariance import CovarianceCertificate
from kernelpac.certificates.spectra.limits import Limits
from kernelpac.certificates.spectra.subject import Subject
from kernelpac.certificates.split import Budget
from kernelpac.core.covariance import period
from kernelpac.core.covariance.cap import Cap
from kernelpac.core.covariance.row_span import RowSpan

_IN_ORDER = (
    "The rows are in time order, none was computed from later ones, and the period was not picked by its "
    "results. They need not be independent."
)

_TARGET = (
    "It is about the period's average of each row's expected moments, given the rows before it, around {}."
)


# Shares of δ, which sum to 1. A cap's upper limits are the looser side, and get the most.
_CAPPED_SHARES = period.Deltas(lower=0.35, upper=0.6, other=0.05)
# With a kurtosis bound the trace enters every upper limit, so it gets more than the moved rows do above.
_KURTOSIS_SHARES = period.Deltas(lower=0.5, upper=0.4, other=0.1)


def period_certificate(
    sphere: Cap, pilot: Rows, rows: Rows, subject: Subject, ends: tuple[str, str], budget: Budget
) -> tuple[CovarianceCertificate, Cap | None]:
    """Certify the ``rows`` that follow the ``pilot``, and which ``ends`` name. Also returns the cap, if any.

    The pilot has fixed the centre and the units of ``sphere``.
    """
    pilot_offsets = sphere.offsets(pilot.collect())
    offsets = rows.through(sphere.offsets)
    least_correlation = 0.0
    if subject.has_matrix or not len(rows):
        moments = _moment_limits(pilot_offsets, offsets, subject, budget)
        limits = _covariance_limits(moments, subject)
    else:
        moments, limits, least_correlation = _limits_in_span(pilot_offsets, offsets, subject, budget)
    if limits.are_crossed:
        limits.drop_upper()
        least_correlation = 0.0
    target = _TARGET.format("zero" if subject.centered else "the period's own mean")
    on_tails = subject.assumption(", over the period,")
    certificate = subject.certificate(
        limits,
        sphere.units,
        confidence=budget.confidence,
        method="matrix-martingale",
        n=len(rows),
        assumptions=(_IN_ORDER, target, NO_RETRY, NO_OUTSIDE_LEARNING, on_tails),
        capped_share=moments.moved_share if moments.rate else None,
    )
    if subject.correlation and least_correlation > certificate.lower[0]:
        certificate = replace(certificate, lower=np.append(least_correlation, certificate.lower[1:]))
    certificate = replace(certificate, kernel=f"the average {subject.matrix_name}", ordered=True, period=ends)
    cap = replace(sphere, weights=np.full((1, 1), moments.rate)) if moments.rate else None
    return certificate, cap


def _limits_in_span(
    pilot: np.ndarray, offsets: Rows, subject: Subject, budget: Budget
) -> tuple[period.PeriodLimits, Limits, float]:
    """A wide table's limits, without matrices; and uᵀLu/tr D, which limits a correlation's λ₁ from below."""
    span = RowSpan.of(np.vstack([pilot, offsets.collect()]))
    narrow = replace(subject, axes=span.coordinates(subject.axes.T).T)
    coordinates = Rows(offsets.through(span.coordinates).collect())
    moments = _moment_limits(span.coordinates(pilot), coordinates, narrow, budget, span.n_omitted)
    within = _covariance_limits(moments, narrow)
    limits = Limits.unknown(subject.n_columns)
    limits.add_lower(within.lower)
    limits.add_upper(within.upper)
    limits.trace_lower, limits.trace_upper = within.trace_lower, within.trace_upper
    along_signs = 0.0 if within.lower_matrix is None else span.energy_along_signs(within.lower_matrix)
    return moments, limits, along_signs / max(limits.trace_upper, 1e-300)


def _moment_limits(
    pilot: np.ndarray, offsets: Rows, subject: Subject, budget: Budget, n_omitted: int = 0
) -> period.PeriodLimits:
    """Limits on Ā, the period's average second moment about the pilot's centre."""
    if not len(offsets):
        return period.PeriodLimits(lows=[], highs=[])
    shares = _CAPPED_SHARES if subject.kurtosis is None else _KURTOSIS_SHARES
    deltas = period.Deltas(budget.spend(shares.lower), budget.spend(shares.upper), budget.spend(shares.other))
    if subject.kurtosis is None:
        return period.capped_period(
            pilot, offsets, subject.axes[:, 0], deltas, centered=subject.centered, n_omitted=n_omitted
        )
    return period.period_with_kurtosis(
        pilot, offsets, subject.kurtosis, deltas, centered=subject.centered, n_omitted=n_omitted
    )


def _covariance_limits(moments: period.PeriodLimits, subject: Subject) -> Limits:
    """What those give for the covariance about the period's own mean."""
    limits = Limits.unknown(subject.n_columns)
    limits.trace_lower, limits.trace_upper = moments.lengths
    if moments.rate and not subject.centered:
        mean_length = min(period.farthest_mean(low, moments.highs[-1]) for low in moments.lows)
        limits.trace_lower = max(limits.trace_lower - mean_length**2, 0)

    def first_variance(matrix: np.ndarray) -> float:
        return float(subject.axes[:, 0] @ matrix @ subject.axes[:, 0])

    # All hold together, so the one that suits the first component may come last, and be kept.
    for matrix in sorted(_covariances(moments.lows, subject), key=first_variance):
        limits.add_lower_matrix(matrix)
    for matrix in sorted(_covariances(moments.highs, subject), key=first_variance, reverse=True):
        limits.add_upper_matrix(matrix)
    return limits


def _covariances(moments: list[np.ndarray], subject: Subject) -> list[np.ndarray]:
    if subject.centered:
        return moments
    covariances = [period.about_the_mean(matrix) for matrix in moments]
    return [matrix for matrix in covariances if matrix is not None]
