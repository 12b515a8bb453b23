"""The certificate of a covariance matrix, and how it is computed."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelpac.blocks import Rows
from kernelpac.certificates.base import rounded_down, rounded_up
from kernelpac.certificates.kernel_spectrum_bounds import ASSUMPTIONS
from kernelpac.certificates.spectrum_statement import SpectrumCertificate
from kernelpac.certificates.split import Budget
from kernelpac.core.covariance import sandwich
from kernelpac.core.covariance.diagnostics import sample_kurtosis
from kernelpac.core.covariance.moments import robust_moments

# A sample's kurtosis is usually below the true one, so an estimate is raised by this factor.
KURTOSIS_MARGIN = 1.5
_PLANNING_ROWS = 5000
KURTOSIS_EXCEEDED = "the sample's kurtosis clearly exceeds the bound"
_SERIAL_DEPENDENCE = "the rows look serially dependent"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CovarianceCertificate(SpectrumCertificate):
    """Limits on a covariance's eigenvalues, energies and eigenspaces, which all hold together.

    Lower limits need independent rows alone. Upper limits and angles also need the kurtosis bound.

    Attributes
    ----------
    lower, upper : ndarray
    sin_angles : ndarray
        Entry k − 1 bounds the sine of the largest angle between the first k of ``components_`` and
        the true leading eigenspace. It is 1 where nothing is certified.
    kurtosis_bound : float
    kurtosis_estimated : bool
        If so, the certificate is conditional on an estimate that no sample can confirm.
    serially_dependent : bool
        Whether the rows, in their order, fail a test of independence.
    n_needed : int or None
        If vacuous, roughly how many rows would give the first eigenvalue a finite, positive interval.
    lower_matrix, upper_matrix : ndarray or None
        The covariance lies between them in the order of symmetric matrices. None is no limit.
    columns : tuple of str
        The names of the columns, if a data frame was fitted.
    """

    sin_angles: np.ndarray
    kurtosis_bound: float
    kurtosis_estimated: bool
    serially_dependent: bool
    n_needed: int | None
    lower_matrix: np.ndarray
    upper_matrix: np.ndarray | None
    columns: tuple[str, ...] = ()

    @property
    def may_not_hold(self) -> bool:
        # Older model files have the flag without the doubt.
        return self.serially_dependent or super().may_not_hold

    def energy_interval(self, theta: ArrayLike | Mapping[str, float]) -> tuple[float, float]:
        """Limits on the variance of ⟨θ, x⟩. They hold for all θ at once, so θ may depend on the data.

        Parameters
        ----------
        theta : array-like of shape (d,), Series or dict
            The direction θ. A Series or a dict is matched to ``columns`` by name, and a column
            that it leaves out gets 0.

        Returns
        -------
        tuple of float
            The lower and the upper limit. The upper one may be infinite.
        """
        direction = np.asarray(self._in_column_order(theta), dtype=np.float64)
        if direction.shape != (len(self.lower_matrix),) or not np.isfinite(direction).all():
            raise ValueError(f"theta must be a vector of {len(self.lower_matrix)} finite numbers.")

        # Dividing out θ's size keeps the products finite.
        size = float(np.abs(direction).max()) or 1.0
        unit = direction / size

        def energy(matrix: np.ndarray, side: int) -> float:
            rounding = sandwich.ROUNDING * np.abs(matrix).max() * (unit @ unit)
            return max(0.0, float(unit @ matrix @ unit + side * rounding)) * size * size

        upper = math.inf if self.upper_matrix is None else energy(self.upper_matrix, 1)
        return min(energy(self.lower_matrix, -1), sys.float_info.max), upper

    def to_dict(self) -> dict[str, Any]:
        """As for every certificate, without the two d × d matrices and the names of their columns.

        Returns
        -------
        dict
            The other fields by name, with ``sentence`` and ``vacuous``.
        """
        left_out = ("lower_matrix", "upper_matrix", "columns")
        return {name: value for name, value in super().to_dict().items() if name not in left_out}

    def __str__(self) -> str:
        if not self.serially_dependent:
            return super().__str__()
        if set(self.doubts) - {_SERIAL_DEPENDENCE}:
            return SpectrumCertificate.__str__(self.qualified(doubts=[_SERIAL_DEPENDENCE]))
        # Alone, this doubt is milder than most: a file that is merely sorted raises it too.
        claim = self._sentence().removesuffix(".")
        return " ".join([f"{claim}; but {_SERIAL_DEPENDENCE}, in which case this may not hold.", *self.scope])

    def _in_column_order(self, theta: Any) -> Any:
        if not hasattr(theta, "items"):
            return theta
        by_name = {str(name): value for name, value in theta.items()}
        unknown = sorted(by_name.keys() - set(self.columns))
        if not unknown and len(by_name) == len(theta) and len(set(self.columns)) == len(self.columns):
            return [by_name.get(name, 0.0) for name in self.columns]
        has_names = any(isinstance(name, str) for name, _ in theta.items())
        if not isinstance(theta, Mapping) and not (has_names and self.columns):
            return theta
        if not self.columns:
            raise ValueError("The fitted columns have no names, so give theta as a vector in their order.")
        if unknown:
            raise ValueError(f"theta names {unknown[0]!r}, which is not among the fitted columns.")
        raise ValueError("A column's name is repeated, so give theta as a vector in the columns' order.")

    def _sentence(self) -> str:
        source = "estimated from the sample" if self.kurtosis_estimated else "as given"
        # A condition is rounded down: the certificate was proved for no larger a kurtosis.
        kurtosis = f"{rounded_down(self.kurtosis_bound)} ({source})"
        if not self.vacuous:
            sentence = f"{self._claim(self.kernel)}, provided that no direction's kurtosis exceeds {kurtosis}"
        elif self.n_needed:
            sentence = f"{self._claim(self.kernel)}, with a kurtosis bound of {kurtosis}"
            sentence += f"; roughly {self.n_needed:,} {self._draws} would do"
        else:
            sentence = (
                f"{self._opening}, no eigenvalue of {self.kernel} can be bracketed: the rows show no spread, "
                f"or they contradict the kurtosis bound of {kurtosis}"
            )
        return sentence + "."


def covariance_certificate(
    pilot: Rows,
    counted: Rows,
    values: np.ndarray,
    axes: np.ndarray,
    count: int,
    *,
    centered: bool,
    kurtosis: float,
    estimated: bool,
    serially_dependent: bool,
    budget: Budget,
    rng: np.random.Generator,
) -> CovarianceCertificate:
    """Certify ``count`` eigenvalues. The estimate's ``values`` and ``axes`` may have seen every row."""
    n, d = len(counted), len(axes)
    # About a centre that is not the mean, kurtosis can grow by 2.
    excess = 0 if centered else 2
    low, high = np.zeros((d, d)), None
    if n >= 2:
        draws = n if centered else n // 2
        costs = sandwich.Costs(
            lower=math.log(d / budget.spend(0.3)) / draws,
            upper=math.log(d / budget.spend(0.55)) / n,
            trace=math.log(1 / budget.spend(0.15)) / n,
        )
        # An estimate from all rows may enter the final bound, which only grows with it, but not the plan.
        planned = estimated_kurtosis(sample_kurtosis(pilot, centered, rng).largest) if estimated else kurtosis
        moments = robust_moments(pilot, centered=centered, polarise=False)
        sample = pilot.sample(_PLANNING_ROWS, rng).collect()
        plan = sandwich.plan_on_pilot(
            sample, moments.location, moments.matrix, count, planned + excess, costs
        )
        high = sandwich.upper_matrix(counted, plan, kurtosis + excess, costs)
        # Pairs must be random: neighbours in a sorted file are alike.
        rows = counted if centered else counted[rng.permutation(n)[: 2 * draws]]
        low = sandwich.lower_matrix(rows, plan, costs.lower, paired=not centered)

    low = low if np.isfinite(low).all() else np.zeros((d, d))
    high = high if high is not None and np.isfinite(high).all() else None
    lower = _eigenvalues(low, -1)[:count]
    upper = np.full(count, np.inf) if high is None else _eigenvalues(high, 1)[:count]
    # Limits cross only if an assumption fails, and the lower ones do not rest on the kurtosis.
    contradicted = bool((upper < lower).any())
    if contradicted:
        high, upper = None, np.full(count, np.inf)
    short_of_rows = not contradicted and (high is None or lower[0] <= 0)
    return CovarianceCertificate(
        confidence=budget.confidence,
        method="matrix-psi",
        n=n,
        assumptions=(*ASSUMPTIONS, _kurtosis_assumption(kurtosis, estimated, centered)),
        doubts=(_SERIAL_DEPENDENCE,) * serially_dependent,
        lower=lower,
        upper=upper,
        kernel="the second-moment matrix" if centered else "the covariance matrix",
        sin_angles=sandwich.eigenspace_sines(low, high, axes, count),
        kurtosis_bound=kurtosis,
        kurtosis_estimated=estimated,
        serially_dependent=serially_dependent,
        n_needed=_rows_needed(values, kurtosis + excess, len(pilot) + n, budget) if short_of_rows else None,
        lower_matrix=low,
        upper_matrix=high,
    )


def estimated_kurtosis(largest_in_sample: float) -> float:
    """The bound that stands in for a given one: the sample's largest, at least 3, with a margin."""
    return float(rounded_up(KURTOSIS_MARGIN * max(3.0, largest_in_sample)))


def _eigenvalues(matrix: np.ndarray, side: int) -> np.ndarray:
    values = np.linalg.eigvalsh(matrix)[::-1]
    return np.asarray(np.maximum(values + side * sandwich.ROUNDING * np.abs(values).max(), 0))


def _kurtosis_assumption(kurtosis: float, estimated: bool, centered: bool) -> str:
    about = "zero" if centered else "the mean"
    most = rounded_down(kurtosis, 6)
    text = f"In every direction the kurtosis about {about} is at most {most}; a Gaussian's is 3."
    if estimated:
        text += (
            f" This was estimated as {KURTOSIS_MARGIN:g} times the sample's largest, and no sample can"
            " confirm it: rare extremes that have not shown up would void the upper limits."
        )
    return text


def _rows_needed(values: np.ndarray, kurtosis: float, n_rows: int, budget: Budget) -> int | None:
    if values[0] <= 0:
        return None
    # With many columns for the rows, noise alone lifts the sample's first eigenvalue this much.
    noise = values.sum() / n_rows * (1 + 2 * math.sqrt(n_rows / len(values)))
    first = max(values[0] - noise, values.mean())
    effective_rank, cost = values.sum() / first, math.log(2 * len(values) / (1 - budget.confidence))
    needed = max(cost * (6 * kurtosis + 4 * effective_rank + 25), 2 * n_rows)
    return int(float(f"{needed:.2g}"))
