"""Compute the certificate of a kernel spectrum."""

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.certificates.base import INDEPENDENT_ROWS, NO_OUTSIDE_LEARNING, NO_RETRY, kernel_assumptions
from kernelpac.certificates.spectra.statement import SpectrumCertificate
from kernelpac.certificates.split import Budget
from kernelpac.core.kernels.bases import Expansion
from kernelpac.core.spectra.centring import Centre
from kernelpac.core.spectra.eigenvalue_limits import descending_limits, energy_limits
from kernelpac.core.spectra.residuals import measure_residuals

ASSUMPTIONS = (INDEPENDENT_ROWS, NO_RETRY, NO_OUTSIDE_LEARNING)


def spectrum_certificate(
    directions: Expansion,
    pilot: Rows,
    counted: Rows,
    count: int,
    budget: Budget,
    rng: np.random.Generator,
    *,
    center: bool = False,
) -> SpectrumCertificate:
    """Intervals for ``count`` eigenvalues, given orthonormal ``directions`` learned on ``pilot`` alone.

    With ``center`` they are those of the embeddings' covariance, and otherwise of their second moment.
    """
    lower, upper = descending_limits(np.zeros(count), np.ones(count))
    if len(counted):
        scores = directions.on(counted)
        centre = Centre.of(pilot, directions, rng) if center else None
        residuals = measure_residuals(counted, directions, rng, 0.0 if centre is None else centre.scores)
        delta = budget.spend(among=2 * count)
        limits = energy_limits(directions.on(pilot), scores, residuals, count, delta, rng, None, centre)
        lower, upper = descending_limits(limits.least_within, limits.most_outside)
    kernel = str(directions.basis.kernel)
    return SpectrumCertificate(
        confidence=budget.confidence,
        method="pilot-directions",
        n=len(counted),
        assumptions=(*ASSUMPTIONS, *kernel_assumptions(directions.basis.kernel)),
        lower=lower,
        upper=upper,
        kernel=f"the centred form of {kernel}" if center else kernel,
    )
