"""The certificate of a covariance matrix."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelpac.certificates.base import percent_up, rounded_down
from kernelpac.certificates.spectra.statement import SpectrumCertificate
from kernelpac.core.covariance import sandwich

KURTOSIS_EXCEEDED = "the sample's kurtosis clearly exceeds the bound"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CovarianceCertificate(SpectrumCertificate):
    """Limits on a covariance's eigenvalues, energies and eigenspaces, which all hold together.

    Lower limits need nothing of the tails. Upper limits, angles and both limits on a share are about the
    capped rows, or else need the kurtosis bound. So are the lower limits on a correlation's eigenvalues.

    Attributes
    ----------
    lower, upper : ndarray
    sin_angles : ndarray
        Entry k − 1 bounds the sine of the largest angle between the first k of ``components_`` and
        the true leading eigenspace. It is 1 where nothing is certified.
    capped_share : float or None
        At most this share of the source's rows is pulled in to the cap. None if there is no cap.
    kurtosis_bound : float
        Infinite if none was given.
    kurtosis_estimated : bool
        True only in older model files, whose upper limits rest on an estimate that no sample can confirm.
    standardized : bool
        Whether eigenvalues, shares and angles are those of the correlation matrix. The two matrices and
        `energy_interval` stay in the columns' own units.
    serially_dependent : bool
        Whether the rows, in their order, fail a test of independence.
    n_needed : int or None
        If vacuous, roughly how many rows would give the first eigenvalue a finite, positive interval.
    lower_matrix, upper_matrix : ndarray or None
        The covariance lies between them in the order of symmetric matrices. None is no limit. With a cap,
        the upper one is about the capped rows alone.
    columns : tuple of str
        The names of the columns, if a data frame was fitted.
    n_columns : int
    explained_lower, explained_upper : ndarray or None
        Entry k − 1 limits the share of the total variance in the first k eigenvalues. Older files have None.
    ordered : bool
        Whether it is about the average over a period of rows in time order, and needs no independence.
    period : tuple of str, or None
        The first and the last row of that period.
    """

    sin_angles: np.ndarray
    kurtosis_bound: float
    capped_share: float | None = None
    kurtosis_estimated: bool = False
    standardized: bool = False
    serially_dependent: bool = False
    n_needed: int | None = None
    lower_matrix: np.ndarray | None
    upper_matrix: np.ndarray | None
    columns: tuple[str, ...] = ()
    n_columns: int = 0
    explained_lower: np.ndarray | None = None
    explained_upper: np.ndarray | None = None
    ordered: bool = False
    period: tuple[str, str] | None = None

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
            The lower and the upper limit. The upper one may be infinite, and holds under `condition`.
        """
        direction = np.asarray(self._in_column_order(theta), dtype=np.float64)
        width = self.n_columns if self.lower_matrix is None else len(self.lower_matrix)
        if direction.shape != (width,) or not np.isfinite(direction).all():
            raise ValueError(f"theta must be a vector of {width} finite numbers.")

        # Dividing out θ's size keeps the products finite.
        size = float(np.abs(direction).max()) or 1.0
        unit = direction / size

        def energy(matrix: np.ndarray, side: int) -> float:
            rounding = sandwich.ROUNDING * np.abs(matrix).max() * (unit @ unit)
            return max(0.0, float(unit @ matrix @ unit + side * rounding)) * size * size

        lower = 0.0 if self.lower_matrix is None else min(energy(self.lower_matrix, -1), sys.float_info.max)
        # No direction has more variance than the first eigenvalue.
        top = math.inf if self.standardized else float(self.upper[0])
        upper = top * float(unit @ unit) * size * size if unit.any() else 0.0
        return lower, upper if self.upper_matrix is None else min(upper, energy(self.upper_matrix, 1))

    @property
    def condition(self) -> str:
        """The words that must go with each upper limit, share and angle."""
        when = "" if self.period is None else "from {} to {}, ".format(*self.period)
        if self.capped_share is not None:
            return f"{when}with the farthest rows pulled in to a cap"
        if math.isinf(self.kurtosis_bound):
            return f"{when}provided that its expected fourth moments are at most 3 times those observed"
        # A condition is rounded down: the certificate was proved for no larger a kurtosis.
        source = "estimated from the sample" if self.kurtosis_estimated else "as given"
        most = rounded_down(self.kurtosis_bound)
        return f"{when}provided that no direction's kurtosis exceeds {most} ({source})"

    @property
    def n_above_rest(self) -> int:
        """The largest k for which the first k eigenvalues are certainly larger than all the others; or 0."""
        return int(np.flatnonzero(np.append(True, self.lower[:-1] > self.upper[1:]))[-1])

    def to_dict(self) -> dict[str, Any]:
        """As for every certificate, without the two d × d matrices and the names of their columns.

        Returns
        -------
        dict
            The other fields by name, with ``sentence`` and ``vacuous``.
        """
        left_out = ("lower_matrix", "upper_matrix", "columns")
        return {name: value for name, value in super().to_dict().items() if name not in left_out}

    def _withdrawn(self) -> dict[str, Any]:
        return (
            super()._withdrawn()
            | dict.fromkeys(
                (
                    "lower_matrix",
                    "upper_matrix",
                    "explained_lower",
                    "explained_upper",
                    "n_needed",
                    "capped_share",
                )
            )
            | {
                "sin_angles": np.ones(len(self.sin_angles)),
                "n_columns": self.n_columns if self.lower_matrix is None else len(self.lower_matrix),
            }
        )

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
        if self.period is not None and not self.n:
            return "There are too few rows to set a period aside, so no eigenvalue is certified."
        if self.vacuous:
            return self._why_vacuous()
        when = "" if self.period is None else " from {} to {}".format(*self.period)
        condition = self.condition.removeprefix(f"{when[1:]}, ")
        if self.capped_share is None:
            sentence = f"{self._claim(self.kernel + when)}, {condition}."
        else:
            sentence = f"{self._claim(f'{self.kernel}{when}, {condition},')}. "
            sentence += f"The cap moves at most {percent_up(self.capped_share)} of the rows"
            sentence += "." if self.standardized else ", and the lower limits hold without it too."
        return sentence + " This describes that period, and is no forecast." * bool(when)

    def _why_vacuous(self) -> str:
        if self.period is not None:
            return self._claim("{} from {} to {}".format(self.kernel, *self.period)) + "."
        bound = (
            f"kurtosis bound of {rounded_down(self.kurtosis_bound)}" if self.kurtosis_bound < math.inf else ""
        )
        if self.n_needed:
            claim = self._claim(self.kernel) + (bound and f", with a {bound}")
            return f"{claim}; roughly {self.n_needed:,} {self._draws} would do."
        cause = "the rows show no spread" + (bound and f", or they contradict the {bound}")
        return f"{self._opening}, no eigenvalue of {self.kernel} can be bracketed: {cause}."
