"""A cap, which pulls far rows toward a centre. See docs/covariance-mathematics.md."""

from dataclasses import dataclass

import numpy as np

# A row's "size" is the value s(y) = yᵀWy of a quadratic form. No size of a capped row exceeds this.
# The upper limits take log(1 − s), so it must stay below 1; close to 1, far rows would weigh too much.
LARGEST_SIZE = 0.8
# A tangent touches at this share of the best point for one direction. That keeps nine tenths of its gain
# there, and halves its price in the other directions.
TANGENT_SHARE = 0.7
# Beyond this, an offset's square would overflow.
_LARGEST_OFFSET = 1e140


@dataclass(frozen=True, eq=False)
class Cap:
    """Shrinks each row's offset from ``center`` just enough that none of some quadratic forms is too large.

    Attributes
    ----------
    center, units : ndarray of shape (d,)
        An offset is (x − center) / units.
    axes : ndarray of shape (d, m)
        Orthonormal. There may be none.
    weights : ndarray of shape (m + 1, n_forms)
        Each form weighs an offset's squares along the axes, and last its squared length outside them.
    column_rate : float
        One more form is this times the largest square of a column.
    """

    center: np.ndarray
    units: np.ndarray
    axes: np.ndarray
    weights: np.ndarray
    column_rate: float = 0.0

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """The capped rows. Those within the cap come back exactly as they are."""
        rows = np.array(block, dtype=np.float64)
        factors = self.factors(rows)
        is_far = factors < 1
        rows[is_far] = self.center + (rows[is_far] - self.center) * factors[is_far, None]
        return rows

    def offsets(self, block: np.ndarray) -> np.ndarray:
        """Rows about the centre, in the cap's units."""
        offsets = np.subtract(np.asarray(block), self.center, dtype=np.float64)

        np.divide(offsets, self.units, out=offsets)
        return np.asarray(offsets.clip(-_LARGEST_OFFSET, _LARGEST_OFFSET, out=offsets))

    def sizes(self, offsets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each form's value before capping, the columns' last. ``scores`` are the offsets along the axes."""
        sizes = np.zeros((len(offsets), self.weights.shape[1] + 1))
        with np.errstate(over="ignore"):
            sizes[:, :-1] = squares_along(offsets, scores) @ self.weights
            if self.column_rate:
                sizes[:, -1] = self.column_rate * np.abs(offsets).max(axis=1) ** 2
        return sizes.clip(max=1e300, out=sizes)

    def factors(self, block: np.ndarray) -> np.ndarray:
        """What each row's offset is multiplied by: 1 unless it is capped."""
        offsets = self.offsets(block)
        largest_sizes = self.sizes(offsets, offsets @ self.axes).max(axis=1)
        return np.sqrt(cap_factor(largest_sizes))


def squares_along(offsets: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The squares of the offsets' scores along some axes, and then the squared length that those leave."""
    squares = np.zeros((len(offsets), scores.shape[1] + 1))
    np.square(scores, out=squares[:, :-1])
    if scores.shape[1] < offsets.shape[1]:
        squares[:, -1] = np.maximum(np.einsum("ij,ij->i", offsets, offsets) - squares.sum(axis=1), 0)
    return squares


def cap_factor(sizes: np.ndarray) -> np.ndarray:
    """f², the factor on a row's squares that brings its size within the cap."""
    return LARGEST_SIZE / np.maximum(sizes, LARGEST_SIZE)


def upper_weight(sizes: np.ndarray) -> np.ndarray:
    """w(a) = −log(1 − a)/a: the weight of a row in an upper limit."""
    return np.asarray(-np.log1p(-sizes - 1e-300) / (sizes + 1e-300))


def upper_mean(log_loss: np.ndarray) -> np.ndarray:
    """The limit on EY that follows from one on −log(1 − EY)."""
    return np.asarray(-np.expm1(-log_loss))


def tangent_terms(touch: float, cost: float) -> tuple[float, float]:
    """The factor on a limit, and its larger cost, by the tangent at t. Upper limits have t > 0."""
    return float(np.exp(-touch)), float(cost + np.expm1(touch) - touch)


def lower_weight(sizes: np.ndarray) -> np.ndarray:
    """log(1 + a)/a: the weight of a row in a lower limit."""
    return np.asarray(np.log1p(sizes + 1e-300) / (sizes + 1e-300))
