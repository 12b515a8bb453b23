"""What is known of a covariance so far. Each argument adds to it, and a certificate is made from it."""

import math
from dataclasses import dataclass

import numpy as np

from kernelpac.core.covariance.sandwich import ROUNDING, eigenspace_sines


@dataclass
class Limits:
    """Limits on a covariance G, which all hold together. The symbols are those of the written argument.

    Attributes
    ----------
    lower, upper : ndarray of shape (d,)
        On each eigenvalue, the largest first.
    column_lower, column_upper : ndarray of shape (d,)
        On each column's variance: the two ends of D.
    trace_lower, trace_upper : float
        On the total variance.
    lower_matrix, upper_matrix : ndarray of shape (d, d), or None
        L ≼ G ≼ H.
    ratios : Limits or None
        What was proved directly of the correlation's eigenvalues.
    """

    lower: np.ndarray
    upper: np.ndarray
    column_lower: np.ndarray
    column_upper: np.ndarray
    trace_lower: float = 0.0
    trace_upper: float = math.inf
    lower_matrix: np.ndarray | None = None
    upper_matrix: np.ndarray | None = None
    ratios: "Limits | None" = None

    @classmethod
    def unknown(cls, d: int) -> "Limits":
        """Nothing yet, about ``d`` columns."""
        return cls(np.zeros(d), np.full(d, np.inf), np.zeros(d), np.full(d, np.inf))

    def add_lower(self, values: np.ndarray) -> None:
        """Add lower limits on the first eigenvalues. Each also holds for those before it."""
        self.lower[: len(values)] = np.fmax(self.lower[: len(values)], values)
        self.lower = np.maximum.accumulate(self.lower[::-1])[::-1]

    def add_upper(self, values: np.ndarray) -> None:
        """Add upper limits on the first eigenvalues. Each also holds for those after it."""
        self.upper[: len(values)] = np.fmin(self.upper[: len(values)], values)
        self.upper = np.minimum.accumulate(self.upper)

    def add_lower_matrix(self, matrix: np.ndarray) -> None:
        """Add what follows from a matrix that lies below the truth. The last such matrix is kept."""
        if not np.isfinite(matrix).all():
            return
        values = np.linalg.eigvalsh(matrix)[::-1]
        rounding = ROUNDING * np.abs(values).max()
        self.add_lower(np.maximum(values - rounding, 0))
        self.column_lower = np.maximum(self.column_lower, matrix.diagonal() - rounding)
        self.lower_matrix = matrix

    def add_upper_matrix(self, matrix: np.ndarray | None) -> None:
        """Add what follows from a matrix that lies above the truth. The last such matrix is kept."""
        if matrix is None or not np.isfinite(matrix).all():
            return
        values = np.linalg.eigvalsh(matrix)[::-1]
        rounding = ROUNDING * np.abs(values).max()
        self.add_upper(np.maximum(values + rounding, 0))
        self.column_upper = np.minimum(self.column_upper, matrix.diagonal() + rounding)
        self.upper_matrix = matrix

    @property
    def are_crossed(self) -> bool:
        """Whether an upper limit is below its lower one, as happens only if an assumption fails."""
        return bool((self.upper < self.lower).any())

    def drop_upper(self) -> None:
        """Keep only the lower limits, which rest on no assumption about the tails."""
        self.upper = np.full(len(self.upper), np.inf)
        self.column_upper = np.full(len(self.upper), np.inf)
        self.trace_upper = math.inf
        self.upper_matrix = None
        self.ratios = None

    def add_what_the_trace_implies(self) -> None:
        """What the other eigenvalues surely take of the trace, or cannot, limits each one."""
        ranks = np.arange(1, len(self.lower) + 1)
        rounding = ROUNDING * len(ranks) * self.trace_upper
        # The first k share what the later ones leave, and the k-th is the least of them.
        left = self.trace_upper - _sums_after(self.lower) + rounding
        before = np.cumsum(self.lower) - self.lower
        self.add_upper(np.minimum(left / ranks, left - before))
        self.add_upper(np.append(np.inf, (left[1:] - self.lower[0]) / ranks[:-1]))
        # Those from the k-th on make up what the earlier ones cannot, and it is the largest of them.
        owed = self.trace_lower - (np.cumsum(self.upper) - self.upper) - rounding
        self.add_lower(np.maximum(owed / ranks[::-1], owed - _sums_after(self.upper)))

    def explained_shares(self) -> tuple[np.ndarray, np.ndarray]:
        """For each k, limits on A/(A + B), where A sums the first k eigenvalues and B the others."""
        first_lower = np.cumsum(self.lower)
        first_upper = np.cumsum(self.upper)
        with np.errstate(invalid="ignore", divide="ignore"):
            others_upper = np.fmin(_sums_after(self.upper), np.maximum(self.trace_upper - first_lower, 0))
            others_lower = np.fmax(_sums_after(self.lower), self.trace_lower - first_upper)
            least = np.fmax(first_lower / (first_lower + others_upper), 0)
            most = np.fmin(first_upper / (first_upper + others_lower), 1)
        return np.minimum(least, most), most

    def sin_angles(self, axes: np.ndarray, count: int) -> np.ndarray:
        """For k up to ``count``, a limit on the sine of the angle from the first k axes to G's eigenspace."""
        if self.lower_matrix is None:
            return np.ones(count)
        return eigenspace_sines(self.lower_matrix, self.upper_matrix, axes, count)


def correlation_limits(covariance: Limits) -> Limits:
    """What follows for the correlation matrix, in which a constant column counts as zeros."""
    d = len(covariance.lower)
    correlation = Limits.unknown(d)
    correlation.trace_lower = float(np.count_nonzero(covariance.column_lower))
    correlation.trace_upper = float(d)
    _add_correlation_lower(correlation, covariance)
    _add_correlation_upper(correlation, covariance)
    if covariance.ratios is not None:
        correlation.add_lower(covariance.ratios.lower)
        correlation.add_upper(covariance.ratios.upper)
    correlation.add_what_the_trace_implies()
    # The scaled L above limits eigenvalues, but does not lie below the correlation matrix, so it is replaced.
    correlation.lower_matrix, correlation.upper_matrix = _correlation_matrices(covariance)
    return correlation


def _add_correlation_lower(correlation: Limits, covariance: Limits) -> None:
    column_upper = np.maximum(covariance.column_upper, 1e-300)
    correlation.add_lower(covariance.lower / column_upper.max())
    if covariance.column_lower.any() or covariance.lower[0] > 0:
        # Some column varies, and has correlation 1 with itself.
        correlation.add_lower(np.ones(1))
    matrix = covariance.lower_matrix
    if matrix is not None:
        correlation.add_lower_matrix(matrix / np.outer(np.sqrt(column_upper), np.sqrt(column_upper)))
        # λ₁ ≥ uᵀLu/tr D for a vector u of signs, which needs only the total variance.
        signs = np.sign(np.linalg.eigh(matrix)[1][:, -1])
        correlation.add_lower(np.array([signs @ matrix @ signs / max(covariance.trace_upper, 1e-300)]))


def _add_correlation_upper(correlation: Limits, covariance: Limits) -> None:
    d = len(covariance.lower)
    correlation.add_upper(d / np.arange(1, d + 1))
    # The columns whose variance may be least can be left out: each adds at most 1 to an eigenvalue.
    for n_left_out, smallest in enumerate(np.sort(covariance.column_lower)):
        if n_left_out >= correlation.upper[0]:
            break
        if smallest > 0:
            correlation.add_upper(covariance.upper / smallest + n_left_out)
    varies = covariance.column_lower > 0
    if covariance.upper_matrix is not None and varies.any():
        spreads = np.sqrt(covariance.column_lower[varies])
        scaled = covariance.upper_matrix[np.ix_(varies, varies)] / np.outer(spreads, spreads)
        values = np.linalg.eigvalsh(scaled)[::-1]
        correlation.add_upper(values + ROUNDING * values[0] + np.sum(~varies))


def _correlation_matrices(covariance: Limits) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Matrices below and above the correlation matrix, for angles. D^(−1/2) is M + Δ, with ‖Δ‖ ≤ ε."""
    all_vary = (covariance.column_lower > 0).all()
    if covariance.lower_matrix is None or covariance.upper_matrix is None or not all_vary:
        return None, None
    largest = covariance.column_lower**-0.5
    smallest = np.maximum(covariance.column_upper, 1e-300) ** -0.5
    middle = (largest + smallest) / 2
    epsilon = np.max(largest - smallest) / 2
    scales = np.outer(middle, middle)
    uncertainty = epsilon**2 * covariance.upper[0] * np.eye(len(middle))
    upper = (1 + epsilon) * covariance.upper_matrix * scales + (1 / epsilon + 1) * uncertainty
    if epsilon < 1:
        return (1 - epsilon) * covariance.lower_matrix * scales - (1 / epsilon - 1) * uncertainty, upper
    return None, upper


def _sums_after(values: np.ndarray) -> np.ndarray:
    """For each position, the sum of the values after it."""
    return np.append(np.cumsum(values[:0:-1])[::-1], 0)
