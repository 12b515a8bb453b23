"""A cap, which pulls far rows toward a centre. See docs/covariance-mathematics.md."""

from dataclasses import dataclass

import numpy as np

# No quadratic form of a capped row exceeds this. The bounds need it below 1.
LARGEST_SIZE = 0.8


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
        far = factors < 1
        rows[far] = self.center + (rows[far] - self.center) * factors[far, None]
        return rows

    def offsets(self, block: np.ndarray) -> np.ndarray:
        """Rows about the centre, in the cap's units."""
        offsets = np.subtract(np.asarray(block), self.center, dtype=np.float64)
        # Beyond this, squares would overflow.
        return np.asarray(np.divide(offsets, self.units, out=offsets).clip(-1e140, 1e140, out=offsets))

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
        return np.sqrt(shrinking(self.sizes(offsets, offsets @ self.axes).max(axis=1)))


def squares_along(offsets: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The squares of the offsets' scores along some axes, and then the squared length that those leave."""
    squares = np.zeros((len(offsets), scores.shape[1] + 1))
    np.square(scores, out=squares[:, :-1])
    if scores.shape[1] < offsets.shape[1]:
        squares[:, -1] = np.maximum(np.einsum("ij,ij->i", offsets, offsets) - squares.sum(axis=1), 0)
    return squares


def shrinking(sizes: np.ndarray) -> np.ndarray:
    """The factor on squares that brings each size within the cap."""
    return LARGEST_SIZE / np.maximum(sizes, LARGEST_SIZE)


def raised(sizes: np.ndarray) -> np.ndarray:
    """w(a) = −log(1 − a)/a: the weight of a row in an upper limit."""
    return np.asarray(-np.log1p(-sizes - 1e-300) / (sizes + 1e-300))


def softened(sizes: np.ndarray) -> np.ndarray:
    """log(1 + a)/a: the weight of a row in a lower limit."""
    return np.asarray(np.log1p(sizes + 1e-300) / (sizes + 1e-300))
