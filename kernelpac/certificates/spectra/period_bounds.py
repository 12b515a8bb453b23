"""Compute the certificate of rows in time order. See docs/covariance-mathematics.md."""

from dataclasses import replace

import numpy as np
from scipy.stats import trim_mean

from kernelpac.blocks import Rows
from kernelpac.certificates.base import NO_OUTSIDE_LEARNING, NO_RETRY
from kernelpac.certificates.spectra.covariance import CovarianceCertificate
from kernelpac.certificates.spectra.limits import Limits
from kernelpac.certificates.spectra.subject import Subject
from kernelpac.certificates.split import Budget
from kernelpac.core.covariance import period
from kernelpac.core.covariance.cap import Cap

_IN_ORDER = (
    "The rows are in time order, none was computed from later ones, and the period was not picked by its "
    "results. They need not be independent."
)
# The centre leaves out this share at each end, so that a crash among the first rows does not move it.
_TRIMMED = 0.2
_TARGET = (
    "It is about the period's average of each row's expected moments, given the rows before it, around {}."
)


def period_certificate(
    pilot: np.ndarray, rows: Rows, subject: Subject, ends: tuple[str, str], budget: Budget
) -> tuple[CovarianceCertificate, Cap | None]:
    """Certify the ``rows`` that follow the ``pilot``, and which ``ends`` name."""
    d, centered = pilot.shape[1], subject.centered
    center = np.zeros(d) if centered else trim_mean(pilot, _TRIMMED)
    shape = Cap(center, subject.units(pilot - center), np.zeros((d, 0)), np.zeros((1, 1)))
    first, offsets, found = shape.offsets(pilot), rows.through(shape.offsets), period.PeriodLimits([], [])
    if len(rows) and subject.kurtosis is None:
        deltas = period.Deltas(budget.spend(0.35), budget.spend(0.6), budget.spend(0.05))
        found = period.capped_period(first, offsets, subject.axes[:, 0], deltas, centered=centered)
    elif len(rows) and subject.kurtosis is not None:
        deltas = period.Deltas(budget.spend(0.5), budget.spend(0.4), budget.spend(0.1))
        found = period.period_with_kurtosis(first, offsets, subject.kurtosis, deltas, centered=centered)

    limits = _limits(found, subject)
    if limits.contradict:
        limits.drop_upper()
    fields = subject.fields(limits, shape.units)
    target = _TARGET.format("zero" if centered else "the period's own mean")
    certificate = CovarianceCertificate(
        confidence=budget.confidence,
        method="matrix-martingale",
        n=len(rows),
        assumptions=(
            _IN_ORDER,
            target,
            NO_RETRY,
            NO_OUTSIDE_LEARNING,
            subject.assumption(", over the period,"),
        ),
        **fields | {"kernel": fields["kernel"].replace("the ", "the average ")},
        capped_share=found.moved_share if found.rate else None,
        ordered=True,
        period=ends,
    )
    return certificate, replace(shape, weights=np.full((1, 1), found.rate)) if found.rate else None


def _limits(found: period.PeriodLimits, subject: Subject) -> Limits:
    limits, first = Limits.unknown(len(subject.axes)), subject.axes[:, 0]
    limits.total = list(found.lengths)
    if found.rate and not subject.centered:
        mean = min(period.farthest_mean(low, found.highs[-1]) for low in found.lows)
        limits.total[0] = max(limits.total[0] - mean**2, 0)
    for side, moments in ((-1, found.lows), (1, found.highs)):
        matrices = moments if subject.centered else map(period.about_the_mean, moments)
        # All hold together, so the one that suits the first component may come last, and be kept.
        for matrix in sorted((m for m in matrices if m is not None), key=lambda m: -side * first @ m @ first):
            limits.add_matrix(matrix, side)
    return limits
