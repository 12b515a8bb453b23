"""Normalised kernels, k(x, x) = 1, evaluated between two blocks of rows."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from scipy.spatial.distance import cdist, pdist

# A user's kernel: of two blocks of rows, or of two single rows.
KernelFunction: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]

# Expanding ‖a − b‖² loses about eps·‖a‖² of the exponent; these keep the loss near 1e-4 and 1e-11.
_FLOAT32_REACH = 500.0
_FLOAT64_REACH = 1e5
# Below this exponent float32 products turn subnormal, and BLAS crawls.
_FLOAT32_FLOOR = -40.0
# Coordinates are clipped here, so that a fill value such as the largest float can still be squared.
_FARTHEST = 1e30
# A squared distance under this share of a squared length has lost half of its digits.
_MOSTLY_ROUNDING = {np.dtype(np.float32): 1e-4, np.dtype(np.float64): 1e-7}
# Such pairs are redone so many at a time, since a table of repeated rows has very many.
_PAIRS_AT_ONCE = 20_000
# A tile of this many distances stays in a core's own cache through all the steps that make it.
_TILE_ENTRIES = 2**16
# Rows whose distances give the automatic bandwidth. Their pairs are enough for a steady median.
MEDIAN_SAMPLE = 500


def median_gamma(sample: np.ndarray) -> float:
    """The automatic bandwidth: 2 over the median squared distance between distinct rows.

    A median ignores far points, which would ruin a variance.
    """
    squared = pdist(np.asarray(sample, dtype=np.float64), "sqeuclidean")
    squared = squared[squared > 0]
    median = float(np.median(squared)) if len(squared) else 2.0
    if not 1e-300 < median < 1e300:
        raise ValueError("Distances between the rows are too large or too small to square; rescale X.")
    return 2 / median


@dataclass(frozen=True, eq=False)
class GaussianKernel:
    """exp(−γ‖x − y‖²). ``center`` lies among the data and only protects against rounding."""

    gamma: float
    center: np.ndarray

    def __call__(self, rows: np.ndarray, others: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        a = self.unit_coordinates(rows)
        b = self.unit_coordinates(others)
        # The exponent is ⟨a, b⟩ − ‖a‖²/2 − ‖b‖²/2.
        half_a = np.einsum("ij,ij->i", a, a) / 2
        half_b = np.einsum("ij,ij->i", b, b) / 2
        reach = max(half_a.max(initial=0), half_b.max(initial=0))
        in_float32 = dtype == np.float32 and reach < _FLOAT32_REACH
        # Two extra columns make the whole exponent one matrix product.
        left = np.empty((len(a), a.shape[1] + 2), np.float32 if in_float32 else np.float64)
        right = np.empty((len(b), a.shape[1] + 2), left.dtype)
        left[:, :-2] = a
        left[:, -2] = -half_a
        left[:, -1] = 1
        right[:, :-2] = b
        right[:, -2] = 1
        right[:, -1] = -half_b
        exponent = left @ right.T
        if reach > _FLOAT64_REACH:
            far = half_a > _FLOAT64_REACH / 4
            with np.errstate(over="ignore"):
                exponent[far] = -self.gamma * cdist(rows[far], others, "sqeuclidean")
        if dtype == np.float32 and -4 * reach < _FLOAT32_FLOOR:
            _raise_to_floor(exponent)
        return np.exp(exponent, out=exponent).astype(dtype, copy=False)

    def unit_coordinates(self, rows: np.ndarray) -> np.ndarray:
        """Coordinates in which the kernel is exp(−‖a − b‖²/2), centred before any cast."""
        return _scaled_offsets(rows, self.center, np.sqrt(2 * self.gamma))

    def __str__(self) -> str:
        return f"the Gaussian kernel (γ = {self.gamma:.4g})"


@dataclass(frozen=True, eq=False)
class LaplaceKernel:
    """exp(−γ‖x − y‖), with the Euclidean distance. Its sharp peak suits the steps and kinks of tables."""

    gamma: float
    center: np.ndarray

    def __call__(self, rows: np.ndarray, others: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        values = np.empty((len(rows), len(others)), dtype)
        for exponent in self._distances_by_tile(rows, others, values):
            np.negative(exponent, out=exponent)
            if dtype == np.float32:
                _raise_to_floor(exponent)
            np.exp(exponent, out=exponent)
        return values

    def scaled_distances(self, rows: np.ndarray, others: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        """γ‖x − y‖."""
        distances = np.empty((len(rows), len(others)), dtype)
        deque(self._distances_by_tile(rows, others, distances), maxlen=0)
        return distances

    def _distances_by_tile(
        self, rows: np.ndarray, others: np.ndarray, out: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Fill ``out`` with γ‖x − y‖, and yield each few rows of it while they are still in the cache.

        The root magnifies rounding near 0, so the smallest squares are taken again directly, in float64.
        """
        a = _scaled_offsets(rows, self.center, self.gamma)
        b = _scaled_offsets(others, self.center, self.gamma)
        lengths_a = np.einsum("ij,ij->i", a, a)
        lengths_b = np.einsum("ij,ij->i", b, b)
        reach = max(lengths_a.max(initial=0), lengths_b.max(initial=0))
        dtype = out.dtype if reach < _FLOAT32_REACH else np.dtype(np.float64)
        # Two extra columns make the whole square one matrix product.
        left = np.column_stack([-2 * a, lengths_a, np.ones(len(a))]).astype(dtype, copy=False)
        right = np.column_stack([b, np.ones(len(b)), lengths_b]).astype(dtype, copy=False)
        limits = (_MOSTLY_ROUNDING[dtype] * lengths_a).astype(dtype, copy=False)
        # BLAS repacks `right` for each tile, which is cheap only beside a tile that is larger.
        step = max(_TILE_ENTRIES // max(1, len(b)), 2 * right.shape[1])
        buffer = np.empty((min(step, len(a)), len(b)), dtype)
        for start in range(0, len(a), step):
            tile = slice(start, start + step)
            distances = out[tile]
            squared = np.matmul(left[tile], right.T, out=buffer[: len(distances)])
            _redo_small_squares(squared, a[tile], b, limits[tile])
            yield np.sqrt(squared, out=distances)

    def __str__(self) -> str:
        return f"the Laplace kernel (γ = {self.gamma:.4g})"


def _redo_small_squares(squared: np.ndarray, a: np.ndarray, b: np.ndarray, limits: np.ndarray) -> None:
    """Where a square is under its row's limit, it is mostly rounding, and is taken again directly."""
    if squared.min(initial=np.inf) >= limits.max():
        return
    small = np.flatnonzero(squared < limits[:, None])
    for start in range(0, len(small), _PAIRS_AT_ONCE):
        at_a, at_b = np.divmod(small[start : start + _PAIRS_AT_ONCE], len(b))
        squared[at_a, at_b] = np.square(a[at_a] - b[at_b]).sum(axis=1)


def _raise_to_floor(exponent: np.ndarray) -> None:
    # Looking is several times as quick as writing, and few blocks need it.
    if exponent.min(initial=0) < _FLOAT32_FLOOR:
        np.maximum(exponent, _FLOAT32_FLOOR, out=exponent)


def _scaled_offsets(rows: np.ndarray, center: np.ndarray, factor: float) -> np.ndarray:
    """Centred before any cast, and clipped so that they can be squared."""
    with np.errstate(over="ignore"):
        offsets = np.subtract(rows, center, dtype=np.float64)
        offsets *= factor
    return np.clip(offsets, -_FARTHEST, _FARTHEST, out=offsets)


@dataclass(frozen=True, eq=False)
class CosineKernel:
    """⟨x, y⟩ / (‖x‖‖y‖). Zero rows get a direction of their own, so k(0, 0) = 1 too."""

    def __call__(self, rows: np.ndarray, others: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        return self._unit(rows).astype(dtype, copy=False) @ self._unit(others).astype(dtype, copy=False).T

    @staticmethod
    def _unit(rows: np.ndarray) -> np.ndarray:
        rows = np.asarray(rows, dtype=np.float64)
        # A norm that overflowed would leave the row at length 0.
        peaks = np.abs(rows).max(axis=1, keepdims=True)
        rows = rows / np.where(peaks > 0, peaks, 1)
        norms = np.linalg.norm(rows, axis=1, keepdims=True)
        return np.hstack([rows / np.where(norms > 0, norms, 1), norms == 0])

    def __str__(self) -> str:
        return "the cosine kernel"


@dataclass(frozen=True, eq=False)
class CallableKernel:
    """A user's kernel, of two blocks of rows or, if ``one_pair``, of two single rows."""

    function: KernelFunction
    one_pair: bool

    @classmethod
    def checked(cls, function: KernelFunction, sample: np.ndarray) -> "CallableKernel":
        """Find out how ``function`` is called, and check on ``sample`` that it is a normalised kernel."""
        sample = np.asarray(sample[:100], dtype=np.float64)
        try:
            one_pair = np.shape(function(sample[[0, 0, 0]], sample[[0, 0]])) != (3, 2)
        except (ValueError, TypeError, IndexError):
            one_pair = True
        kernel = cls(function, one_pair)
        matrix = kernel.unchecked(sample, sample)
        if not np.allclose(np.diag(matrix), 1, rtol=0, atol=1e-6):
            raise ValueError(
                "The kernel must be normalised, k(x, x) = 1; divide it by sqrt(k(x, x) * k(y, y))."
            )
        if not np.allclose(matrix, matrix.T, atol=1e-6) or np.linalg.eigvalsh(matrix)[0] < -1e-5:
            raise ValueError("The kernel must be symmetric and positive semi-definite, and this one is not.")
        return kernel

    def __call__(self, rows: np.ndarray, others: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        matrix = self.unchecked(rows, others)
        # Only a sample was checked, and one NaN or one long embedding among the rest voids a limit.
        if not np.abs(matrix).max(initial=0) <= 1 + 1e-5:
            raise ValueError(
                "The kernel gave NaN or a value outside [-1, 1]; it must be normalised, k(x, x) = 1, "
                "on every row."
            )
        return matrix.astype(dtype, copy=False)

    def unchecked(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The function's values, whatever their range."""
        rows = np.asarray(rows, dtype=np.float64)
        others = np.asarray(others, dtype=np.float64)
        matrix = cdist(rows, others, self.function) if self.one_pair else self.function(rows, others)
        return np.array(matrix, dtype=np.float64)

    def __str__(self) -> str:
        return f"the kernel {getattr(self.function, '__name__', 'given as a callable')}"


@dataclass(frozen=True, eq=False)
class FourierKernel:
    """The mean of cos⟨ω, x − y⟩ over fixed frequencies: near ``gaussian``, and a kernel of its own."""

    gaussian: GaussianKernel
    frequencies: np.ndarray  # (d, m), standard normal

    def features(self, rows: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        """Cosine and sine pairs, (n, 2m), of norm 1."""
        phase = (self.gaussian.unit_coordinates(rows) @ self.frequencies).astype(dtype, copy=False)
        count = phase.shape[1]
        features = np.empty((len(phase), 2 * count), dtype)
        np.cos(phase, out=features[:, :count])
        np.sin(phase, out=features[:, count:])
        features *= max(count, 1) ** -0.5
        return features

    def __call__(self, rows: np.ndarray, others: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        features = self.features(rows, dtype)
        return features @ (features if others is rows else self.features(others, dtype)).T

    def __str__(self) -> str:
        return (
            f"the random Fourier kernel ({self.frequencies.shape[1]:,} frequencies, "
            f"γ = {self.gaussian.gamma:.4g})"
        )


Kernel = GaussianKernel | LaplaceKernel | CosineKernel | CallableKernel | FourierKernel
