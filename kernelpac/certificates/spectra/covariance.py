"""The certificate of a covariance matrix."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kernelpac.aliases import JsonDict
from kernelpac.certificates.base import percent_up, rounded_down, rounded_up
from kernelpac.certificates.spectra.statement import SpectrumCertificate
from kernelpac.core.covariance import sandwich

KURTOSIS_EXCEEDED = "the sample's kurtosis clearly exceeds the bound"
# An interval that leaves more than this of the possible range open, as 1 to 3.9 of 1 to 4, says nothing.
_MOST_LEFT_OPEN = 0.9
# A vector in the columns' order, or a Series or a dict by their names.
Direction: TypeAlias = ArrayLike | Mapping[str, float]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CovarianceCertificate(SpectrumCertificate):
    """Limits on a covariance's eigenvalues, energies and eigenspaces, which all hold together.

    Lower limits need nothing of the tails. Upper limits, angles and both limits on a share are about the
    capped rows, or else need the kurtosis bound. So are the lower limits on a correlation's eigenvalues.

    Attributes
    ----------
    lower, upper : ndarray
        An upper limit is infinite where the rows in hand vary more than it would allow.
    upper_capped : ndarray or None
        The upper limits about the capped rows, also where ``upper`` is infinite for that reason. Without a
        cap it equals ``upper``. Older files have None.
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
    estimated_matrix, sample_variances : ndarray or None
        The estimate and the columns' plain variances, against which `energy_interval` checks its limit.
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
    upper_capped: np.ndarray | None = None
    estimated_matrix: np.ndarray | None = None
    sample_variances: np.ndarray | None = None

    def energy_interval(self, theta: Direction, *, capped: bool = False) -> tuple[float, float]:
        """Limits on the variance of ⟨θ, x⟩. They hold for all θ at once, so θ may depend on the data.

        Parameters
        ----------
        theta : array-like of shape (d,), Series or dict
            The direction θ. A Series or a dict is matched to ``columns`` by name, and a column
            that it leaves out gets 0.
        capped : bool
            Give the upper limit about the capped rows even if the rows in hand vary more along θ.
            By default it is then infinite.

        Returns
        -------
        tuple of float
            The lower and the upper limit. The upper one may be infinite, and holds under `condition`.
        """
        direction = np.asarray(self._in_column_order(theta), dtype=np.float64)
        if direction.shape != (self._width,) or not np.isfinite(direction).all():
            raise ValueError(f"theta must be a vector of {self._width} finite numbers.")

        # Dividing out θ's size keeps the products finite.
        size = float(np.abs(direction).max()) or 1.0
        unit = direction / size

        def energy(matrix: np.ndarray, side: int) -> float:
            rounding = sandwich.ROUNDING * np.abs(matrix).max() * (unit @ unit)
            return max(0.0, float(unit @ matrix @ unit + side * rounding)) * size * size

        lower = 0.0
        if self.lower_matrix is not None:
            lower = min(energy(self.lower_matrix, -1), sys.float_info.max)
        # No direction has more variance than the first eigenvalue.
        top = math.inf if self.standardized else float(self._upper_with_cap[0])
        upper = top * float(unit @ unit) * size * size if unit.any() else 0.0
        if self.upper_matrix is not None:
            upper = min(upper, energy(self.upper_matrix, 1))
        if capped and self.capped_share is not None:
            return lower, upper
        if self.estimated_matrix is not None:
            observed = max(energy(self.estimated_matrix, -1), self._least_sample_variance(unit) * size * size)
            is_contradicted = observed > upper
        else:
            # With no matrix to look along θ, the limit falls with the first eigenvalue's, which it came from.
            is_contradicted = bool(self.contradicted[0] and unit.any())
        return lower, math.inf if is_contradicted else upper

    @property
    def contradicted(self) -> np.ndarray:
        """For each eigenvalue, whether the rows in hand exceed its limit about the capped rows."""
        return np.asarray(self.upper > self._upper_with_cap)

    @property
    def informative(self) -> np.ndarray:
        """For each eigenvalue, whether its interval says more than is known without any rows.

        It must be finite. For a correlation it must also rule out a tenth of what any d columns allow:
        1 to d for the first eigenvalue, and 0 to d/k for the k-th.
        """
        is_finite = np.isfinite(self._upper_with_cap)
        if not self.standardized:
            return np.asarray(is_finite)
        ranks = np.arange(1, len(self.lower) + 1)
        least = np.where(ranks == 1, 1.0, 0.0)
        most = self._width / ranks
        left_open = np.minimum(self._upper_with_cap, most) - np.maximum(self.lower, least)
        return np.asarray(is_finite & (left_open < _MOST_LEFT_OPEN * (most - least)))

    @property
    def _upper_with_cap(self) -> np.ndarray:
        return self.upper if self.upper_capped is None else self.upper_capped

    @property
    def _width(self) -> int:
        """The number of columns. Older files have it only as the size of a matrix."""
        return self.n_columns if self.lower_matrix is None else len(self.lower_matrix)

    def _least_sample_variance(self, direction: np.ndarray) -> float:
        """The least that the sample's variance along a direction can be, by the triangle inequality."""
        if self.sample_variances is None:
            return 0.0
        spreads = np.abs(direction) * np.sqrt(self.sample_variances)
        return max(0.0, float(2 * spreads.max() - spreads.sum())) ** 2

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

    def to_dict(self) -> JsonDict:
        """As for every certificate, without the d × d matrices and what it keeps of each column.

        Returns
        -------
        dict
            The other fields by name, with ``sentence`` and ``vacuous``.
        """
        left_out = ("lower_matrix", "upper_matrix", "estimated_matrix", "sample_variances", "columns")
        return {name: value for name, value in super().to_dict().items() if name not in left_out}

    def _withdrawn(self) -> dict[str, Any]:
        return super()._withdrawn() | {
            "lower_matrix": None,
            "upper_matrix": None,
            "estimated_matrix": None,
            "sample_variances": None,
            "explained_lower": None,
            "explained_upper": None,
            "n_needed": None,
            "capped_share": None,
            "upper_capped": np.full(len(self.upper), np.inf),
            "sin_angles": np.ones(len(self.sin_angles)),
            "n_columns": self._width,
        }

    def _in_column_order(self, theta: Direction) -> Direction:
        """A direction that is given by names, as a vector. A Series without names counts by position."""
        if not hasattr(theta, "items"):
            return theta
        entries = list(theta.items())
        by_name = {str(name): value for name, value in entries}
        unknown = sorted(by_name.keys() - set(self.columns))
        if not unknown and len(by_name) == len(entries) and len(set(self.columns)) == len(self.columns):
            return [by_name.get(name, 0.0) for name in self.columns]
        has_names = any(isinstance(name, str) for name, _ in entries)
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
            sentence = f"{self._capped_claim(self.kernel + when, condition)} "
            sentence += f"The cap moves at most {percent_up(self.capped_share)} of the rows"
            sentence += "." if self.standardized else ", and the lower limits hold without it too."
        if self.period is not None:
            sentence += " This describes that period, and is no forecast."
        return sentence

    def _capped_claim(self, subject: str, condition: str) -> str:
        ranks = np.flatnonzero(self.contradicted) + 1
        if not len(ranks):
            return f"{self._claim(f'{subject}, {condition},')}."
        cause = "the rows in hand vary more than the capped rows can"
        if ranks[0] > 1:
            which = f"Eigenvalue {ranks[0]} has" if len(ranks) == 1 else f"{len(ranks)} of them have"
            return f"{self._claim(f'{subject}, {condition},')}. {which} no upper limit, because {cause}."
        least = rounded_down(self.lower[0])
        most = rounded_up(self._upper_with_cap[0])
        return (
            f"The largest eigenvalue of {subject} has no upper limit, because {cause}. "
            f"{self._opening} it is at least {least}, and at most {most} only {condition}."
        )

    def _why_vacuous(self) -> str:
        if self.period is not None:
            return self._claim("{} from {} to {}".format(self.kernel, *self.period)) + "."
        if self.standardized and self._width == 1:
            return "One column alone has no correlations, so there is no eigenvalue to certify."
        with_bound = ""
        cause = "the rows show no spread"
        if self.kurtosis_bound < math.inf:
            bound = f"kurtosis bound of {rounded_down(self.kurtosis_bound)}"
            with_bound = f", with a {bound}"
            cause += f", or they contradict the {bound}"
        if self.n_needed:
            return (
                f"{self._claim(self.kernel)}{with_bound}; roughly {self.n_needed:,} {self._draws} would do."
            )
        return f"{self._opening}, no eigenvalue of {self.kernel} can be bracketed: {cause}."
