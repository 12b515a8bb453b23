"""Compute the certificate of rows in time order. See docs/covariance-mathematics.md."""

import math
from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.certificates.base import NO_OUTSIDE_LEARNING, NO_RETRY
from kernelpac.certificates.spectra.covariance import CovarianceCertificate
from kernelpac.certificates.spectra.covariance_bounds import Limits, kurtosis_assumption
from kernelpac.certificates.split import Budget
from kernelpac.core.covariance.period import FOURTH_MOMENT_MARGIN, Deltas, period_matrices
from kernelpac.core.covariance.sandwich import eigenspace_sines

_IN_ORDER = (
    "The rows are in time order, none was computed from later ones, and the period was not picked by its "
    "results. They need not be independent."
)
_TARGET = (
    "It is about the period's average of each row's expected second moments, given the rows before it, "
    "around {centre}."
)
_FOURTH_MOMENTS = (
    f"The period's expected fourth moments are at most {FOURTH_MOMENT_MARGIN} times those that were "
    f"observed. Only the upper limits, the shares of the variance and the angles rest on this. No sample "
    f"can confirm it: a crash that could have happened and did not would void them."
)


def period_certificate(
    pilot: Rows,
    period: Rows,
    axes: np.ndarray,
    count: int,
    *,
    centered: bool,
    kurtosis: float | None,
    ends: tuple[str, str],
    budget: Budget,
) -> CovarianceCertificate:
    """Certify ``count`` eigenvalues of the ``period``, which ``ends`` name. Both sets of rows are centred."""
    d = len(axes)
    limits, low, high = Limits.unknown(d), np.zeros((d, d)), None
    if len(period):
        lows, highs = period_matrices(pilot.collect(), period, kurtosis, _deltas(budget, 0.9, kurtosis))
        for side, matrices in ((-1, lows), (1, highs)):
            for matrix in matrices:
                limits.add_matrix(matrix, side)
        # All of them hold together, so the estimate may pick those that suit its first component.
        low = max([low, *lows], key=lambda matrix: float(axes[:, 0] @ matrix @ axes[:, 0]))
        high = min(highs, key=lambda matrix: float(axes[:, 0] @ matrix @ axes[:, 0]), default=None)

        # The total variance is the second moment of one column: each row's length.
        lengths = (rows.through(partial(np.linalg.norm, axis=1, keepdims=True)) for rows in (pilot, period))
        lows, highs = period_matrices(
            next(lengths).collect(), next(lengths), kurtosis, _deltas(budget, 0.1, kurtosis)
        )
        limits.total = [
            max((m.item() for m in lows), default=0.0),
            min((m.item() for m in highs), default=math.inf),
        ]
    if limits.contradict or limits.lower[0] <= 0:
        high = None
        limits.drop_upper()
    centre = "zero" if centered else "the centre of the rows before the period"
    tails = (
        _FOURTH_MOMENTS
        if kurtosis is None
        else kurtosis_assumption(kurtosis, False, "that centre, averaged over the period,")
    )
    return CovarianceCertificate(
        confidence=budget.confidence,
        method="matrix-martingale",
        n=len(period),
        assumptions=(_IN_ORDER, _TARGET.format(centre=centre), NO_RETRY, NO_OUTSIDE_LEARNING, tails),
        **limits.fields(count),
        kernel="the average second-moment matrix"
        if centered
        else "the average covariance about the earlier rows' centre",
        sin_angles=eigenspace_sines(low, high, axes, count),
        kurtosis_bound=math.inf if kurtosis is None else kurtosis,
        kurtosis_estimated=kurtosis is None,
        serially_dependent=False,
        n_needed=None,
        lower_matrix=low,
        upper_matrix=high,
        n_columns=d,
        ordered=True,
        period=ends,
    )


def _deltas(budget: Budget, share: float, kurtosis: float | None) -> Deltas:
    lower = budget.spend(0.55 * share)
    if kurtosis is None:
        return Deltas(lower, budget.spend(0.45 * share), 0.0)
    return Deltas(lower, budget.spend(0.35 * share), budget.spend(0.1 * share))
