"""What the fit of a covariance found, for the terminal and the page."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernelpac.aliases import JsonDict
from kernelpac.certificates.spectra.covariance import CovarianceCertificate
from kernelpac.reports.items import Items

# Below this share of the first, an eigenvalue is rounding.
_NEGLIGIBLE_SHARE = 1e-12
# A column with more of the variance than this is the first component, usually because of its units.
_DOMINANT_SHARE = 0.9


@dataclass(frozen=True, kw_only=True)
class CovarianceFindings:
    """All that the report shows.

    Attributes
    ----------
    estimates, components : ndarray of shapes (k,) and (k, d)
    location, variances : ndarray of shape (d,)
    weights, items, rows, is_capped, scores, other_columns
        One for each row of the fit.
    rank : int
        How many factors the columns seem to share.
    n_gaps : int
        The number of empty cells, which ``rows`` has filled.
    resampled : ndarray of shape (2, k)
        The ends of each eigenvalue's resampled band.
    some_columns : str
        Which of a table's columns are used, if not all.
    scales : ndarray or None
        The columns' standard deviations, if the components are those of their correlations.
    factors : ndarray of shape (d, rank) or None
        Each column's correlation with each factor, if there are several.
    bands : ndarray of shape (2, k, d) or None
        The ends of each loading, by resampling.
    columns : list of str or None
        The columns' names, unless the rows describe images.
    image_shape : tuple or None
        The shape in which a row is a picture.
    spreads : DataFrame or None
        The standard deviation of each named combination, with its limits.
    """

    certificate: CovarianceCertificate
    estimates: np.ndarray
    components: np.ndarray
    location: np.ndarray
    variances: np.ndarray
    weights: np.ndarray
    items: Items
    rows: np.ndarray
    is_capped: np.ndarray
    scores: np.ndarray
    resampled: np.ndarray
    rank: int
    n_gaps: int
    shrinkage: float
    columns: list[str] | None = None
    image_shape: tuple[int, ...] | None = None
    other_columns: pd.DataFrame | None = None
    some_columns: str = ""
    scales: np.ndarray | None = None
    factors: np.ndarray | None = None
    bands: np.ndarray | None = None
    spreads: pd.DataFrame | None = None

    @property
    def total(self) -> float:
        """The sum of all the eigenvalues."""
        return float(np.sum(self.variances if self.scales is None else self.variances / self.scales**2))

    @property
    def n_spanned(self) -> int:
        """How many components the rows vary along. A later one points anywhere."""
        return int(np.count_nonzero(self.estimates > _NEGLIGIBLE_SHARE * self.estimates[0]))

    @property
    def dominant_column(self) -> int | None:
        """The position of the column that drowns out the others, if one does."""
        if self.scales is not None or len(self.variances) < 2:
            return None
        return int(self.variances.argmax()) if self.variances.max() > _DOMINANT_SHARE * self.total else None

    @property
    def has_capped_spreads(self) -> bool:
        """Whether some combination has an upper limit only with the cap."""
        return self.spreads is not None and bool((self.spreads["upper"] > self.spreads["upper_capped"]).any())

    @property
    def capped_rows(self) -> np.ndarray:
        """The rows that the cap moves, the farthest first."""
        capped = np.flatnonzero(self.is_capped)
        return np.asarray(capped[np.argsort(self.weights[capped], kind="stable")])

    def described_rows(self, positions: np.ndarray) -> list[JsonDict]:
        """Each row's weight, and the column in which it lies farthest out."""
        spreads = np.sqrt(np.where(self.variances > 0, self.variances, np.inf))
        deviations = (self.rows[positions] - self.location) / spreads
        farthest = np.abs(deviations).argmax(axis=1)
        return [
            {
                "tile": tile,
                "capped": self.is_capped[positions[i]],
                "weight": self.weights[positions[i]],
                "column": None if self.columns is None else self.columns[farthest[i]],
                "deviation": deviations[i, farthest[i]],
            }
            for i, tile in enumerate(self.items.tiles(positions))
        ]
