"""What is known of a covariance so far. Each argument adds to it, and a certificate is made from it."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernelpac.core.covariance.sandwich import ROUNDING, eigenspace_sines


@dataclass
class Limits:
    """Limits on all the eigenvalues, their total and the columns' variances, and matrices on either side."""

    lower: np.ndarray
    upper: np.ndarray
    least_columns: np.ndarray
    most_columns: np.ndarray
    total: list[float] = field(default_factory=lambda: [0.0, math.inf])
    low: np.ndarray | None = None
    high: np.ndarray | None = None

    @classmethod
    def unknown(cls, d: int) -> "Limits":
        """Nothing yet, about ``d`` columns."""
        return cls(np.zeros(d), np.full(d, np.inf), np.zeros(d), np.full(d, np.inf))

    def raise_to(self, values: np.ndarray) -> None:
        """Add lower limits on the first eigenvalues."""
        self.lower[: len(values)] = np.fmax(self.lower[: len(values)], values)
        self.lower = np.maximum.accumulate(self.lower[::-1])[::-1]

    def lower_to(self, values: np.ndarray) -> None:
        """Add upper limits on the first eigenvalues."""
        self.upper[: len(values)] = np.fmin(self.upper[: len(values)], values)
        self.upper = np.minimum.accumulate(self.upper)

    def add_matrix(self, matrix: np.ndarray | None, side: int) -> None:
        """Add a matrix that lies below (−1) or above (+1) the truth. The last of each side is kept."""
        if matrix is None or not np.isfinite(matrix).all():
            return
        values = np.linalg.eigvalsh(matrix)[::-1]
        rounding = side * ROUNDING * np.abs(values).max()
        (self.raise_to if side < 0 else self.lower_to)(np.maximum(values + rounding, 0))
        if side < 0:
            self.low, self.least_columns = (
                matrix,
                np.maximum(self.least_columns, matrix.diagonal() + rounding),
            )
        else:
            self.high, self.most_columns = matrix, np.minimum(self.most_columns, matrix.diagonal() + rounding)

    @property
    def contradict(self) -> bool:
        """Whether limits cross, which they do only if an assumption fails."""
        return bool((self.upper < self.lower).any())

    def drop_upper(self) -> None:
        """Keep only the lower limits, which rest on no assumption about the tails."""
        self.upper, self.most_columns = np.full((2, len(self.upper)), np.inf)
        self.total[1], self.high = math.inf, None

    def of_correlation(self) -> "Limits":
        """What follows for the correlation matrix, in which a constant column counts as zeros."""
        d, least, most = len(self.lower), self.least_columns, np.maximum(self.most_columns, 1e-300)
        found = Limits.unknown(d)
        found.total = [float(np.count_nonzero(least)), float(d)]
        found.lower_to(d / np.arange(1, d + 1))
        found.raise_to(np.fmax(self.lower / most.max(), np.eye(1, d)[0] * (least.any() or self.lower[0] > 0)))
        # The columns whose variance may be least can be left out: each adds at most 1 to an eigenvalue.
        for left_out, smallest in enumerate(np.sort(least)):
            if left_out >= found.upper[0]:
                break
            if smallest > 0:
                found.lower_to(self.upper / smallest + left_out)
        known = least > 0
        if self.low is not None:
            found.add_matrix(self.low / np.outer(np.sqrt(most), np.sqrt(most)), -1)
            # A sum of the columns, with signs, needs only their total variance.
            signs = np.sign(np.linalg.eigh(self.low)[1][:, -1])
            found.raise_to(np.array([signs @ self.low @ signs / max(self.total[1], 1e-300)]))
        if self.high is not None and known.any():
            spreads = np.sqrt(least[known])
            values = np.linalg.eigvalsh(self.high[np.ix_(known, known)] / np.outer(spreads, spreads))[::-1]
            found.lower_to(values + ROUNDING * values[0] + np.sum(~known))
        # Those two matrices limit eigenvalues, and do not lie on either side of the correlation matrix.
        found.low = None
        if self.low is not None and self.high is not None and known.all():
            middle, error = (least**-0.5 + most**-0.5) / 2, np.max(least**-0.5 - most**-0.5) / 2
            scales, unknown = np.outer(middle, middle), error**2 * self.upper[0] * np.eye(d)
            found.low = (1 - error) * self.low * scales - (1 / error - 1) * unknown if error < 1 else None
            found.high = (1 + error) * self.high * scales + (1 / error + 1) * unknown
        return found

    def fields(self, axes: np.ndarray, count: int) -> dict[str, Any]:
        """A certificate's limits on the first ``count`` eigenvalues, their shares and their angles."""
        least, most = np.cumsum(self.lower), np.cumsum(self.upper)
        least_rest, most_rest = (np.append(np.cumsum(x[:0:-1])[::-1], 0) for x in (self.lower, self.upper))
        with np.errstate(invalid="ignore", divide="ignore"):
            most_rest = np.fmin(most_rest, np.maximum(self.total[1] - least, 0))
            least_rest = np.fmax(least_rest, self.total[0] - most)
            low, high = np.fmax(least / (least + most_rest), 0), np.fmin(most / (most + least_rest), 1)
        return {
            "lower": self.lower[:count],
            "upper": self.upper[:count],
            "explained_lower": np.minimum(low, high)[:count],
            "explained_upper": high[:count],
            "sin_angles": np.ones(count)
            if self.low is None
            else eigenspace_sines(self.low, self.high, axes, count),
        }
