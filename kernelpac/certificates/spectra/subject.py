"""Which matrix a covariance's certificate is to be about, and the fields that say so."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelpac.certificates.base import rounded_down
from kernelpac.certificates.spectra.limits import Limits

_CAPPED = (
    "Nothing is assumed about the tails. In return the {}, the shares of the variance and the angles are "
    "about the rows as `capped` gives them, and rare far rows may make the uncapped {}."
)


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What to certify.

    Attributes
    ----------
    axes : ndarray of shape (d, m)
        The estimate's components, which may have seen every row. With m < d no whole matrix is formed.
    count : int
        How many eigenvalues.
    kurtosis : float or None
        The user's bound. Without one, rows are capped.
    """

    axes: np.ndarray
    count: int
    centered: bool
    correlation: bool
    kurtosis: float | None

    def units(self, offsets: np.ndarray) -> np.ndarray:
        """What to divide each column by, given pilot rows about their centre."""
        spreads = np.sqrt(np.mean(np.square(offsets), axis=0)) * self.correlation
        return np.where(spreads > 1e-150, spreads, 1.0)

    def assumption(self, over: str = "") -> str:
        """What the upper limits rest on, in words."""
        if self.kurtosis is None and self.correlation:
            # A correlation's lower limits divide by upper limits on the columns' variances.
            return _CAPPED.format("limits on both sides", "correlations quite different")
        if self.kurtosis is None:
            return _CAPPED.format("upper limits", "variance much larger")
        about, most = "zero" if self.centered else "the mean", rounded_down(self.kurtosis, 6)
        return (
            f"In every direction the kurtosis about {about}{over} is at most {most}; a Gaussian's is 3. "
            f"Only the "
            "upper limits, the shares of the variance and the angles rest on this"
            + (", and the lower limits on correlations." if self.correlation else ".")
        )

    def fields(self, limits: Limits, units: np.ndarray) -> dict[str, Any]:
        """A certificate's fields, from limits on the covariance of the columns divided by ``units``."""
        low, high = (m if m is None else m * np.outer(units, units) for m in (limits.low, limits.high))
        kinds = ("second-moment", "cosine") if self.centered else ("covariance", "correlation")
        return {
            **(limits.of_correlation() if self.correlation else limits).fields(self.axes, self.count),
            "kernel": f"the {kinds[self.correlation]} matrix",
            "standardized": self.correlation,
            "kurtosis_bound": math.inf if self.kurtosis is None else self.kurtosis,
            "lower_matrix": low,
            "upper_matrix": high,
            "n_columns": len(self.axes),
        }
