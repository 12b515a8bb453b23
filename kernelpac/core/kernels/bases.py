"""Finite spans inside a kernel's space, and the functions that they hold."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg

from kernelpac.blocks import Rows
from kernelpac.core.kernels.mixtures import mixtures
from kernelpac.core.kernels.normalised import FourierKernel, Kernel
from kernelpac.core.thin_algebra import thin_product

# Further rows among which landmarks find their neighbours. More give nearer partners, and take longer.
_NEIGHBOURHOOD = 1000


@dataclass(frozen=True, eq=False)
class Basis:
    """The span of the landmarks' embeddings (Nyström), or a Fourier kernel's whole space.

    With an ``intercept`` c the kernel is (k + c)/(1 + c), which is still normalised.
    """

    kernel: Kernel
    landmarks: np.ndarray | None = None
    intercept: float = 0.0

    @classmethod
    def drawn(
        cls, kernel: Kernel, rows: Rows, size: int, rng: np.random.Generator, intercept: float = 0.0
    ) -> "Basis":
        """A basis for ``kernel``. Any landmarks are ``size`` of ``rows``, each mixed with its neighbours."""
        anchors = cls.of_rows(kernel, rows, size, rng).landmarks
        if anchors is None:
            return cls(kernel, None, intercept)
        pool = anchors
        if len(rows) > size:
            pool = np.vstack([anchors, rows.sample(_NEIGHBOURHOOD, np.random.default_rng(0)).collect()])
        return cls(kernel, mixtures(anchors, pool), intercept)

    @classmethod
    def of_rows(
        cls, kernel: Kernel, rows: Rows, size: int, rng: np.random.Generator, intercept: float = 0.0
    ) -> "Basis":
        """The same with the rows themselves as landmarks, which a saved model would give away."""
        if isinstance(kernel, FourierKernel):
            return cls(kernel, None, intercept)
        return cls(kernel, rows.sample(size, rng).collect(), intercept)

    def __len__(self) -> int:
        if isinstance(self.kernel, FourierKernel):
            n_waves = 2 * self.kernel.frequencies.shape[1]
            return n_waves + 1 if self.intercept > 0 else n_waves
        assert self.landmarks is not None
        return len(self.landmarks)

    def design(self, rows: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        """Inner products of each row's embedding with the basis vectors, (n, m)."""
        if isinstance(self.kernel, FourierKernel):
            design = self.kernel.features(rows, dtype)
            if self.intercept:
                design = np.pad(design, ((0, 0), (0, 1)), constant_values=self.intercept**0.5)
                design *= (1 + self.intercept) ** -0.5
            return design
        assert self.landmarks is not None
        design = self.kernel(rows, self.landmarks, dtype)
        if self.intercept:
            design += self.intercept
            design *= 1 / (1 + self.intercept)
        return design

    def gram(self, dtype: DTypeLike = np.float64) -> np.ndarray:
        """Inner products of the basis vectors with each other, (m, m)."""
        if self.landmarks is None:
            return np.eye(len(self), dtype=dtype)
        return self.design(self.landmarks, dtype)

    def factor(self, jitter: float, dtype: DTypeLike = np.float64) -> np.ndarray:
        """Upper triangular T such that TᵀT is the basis vectors' Gram matrix plus about jitter·I.

        The jitter makes repeated landmarks harmless. It is raised if rounding needs more.
        """
        if self.landmarks is None:
            return self.gram(dtype).T
        for ridge in (jitter, 10 * jitter, 100 * jitter):
            gram = self.gram(dtype).T
            gram[np.diag_indices(len(gram))] += ridge
            with suppress(linalg.LinAlgError):
                return linalg.cholesky(gram, overwrite_a=True, check_finite=False)
        raise ValueError(f"On these rows {self.kernel} is not positive semi-definite.")

    def inner(self, coefficients: np.ndarray) -> np.ndarray:
        """Full-space inner products of the functions with these (m, k) coefficients."""
        if self.landmarks is None:
            return coefficients.T @ coefficients
        return coefficients.T @ Expansion(self, coefficients).of(Rows(self.landmarks))


@dataclass(frozen=True, eq=False)
class Expansion:
    """k functions x ↦ ⟨θ_j, K_x⟩, with each θ_j in a basis.

    Predictions and certificates use float64; only training asks for less.
    """

    basis: Basis
    coefficients: np.ndarray  # (m, k)

    def __call__(self, block: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        basis = self.basis
        coefficients = self.coefficients.astype(dtype, copy=False)
        if basis.landmarks is None:
            return thin_product(basis.design(block, dtype), coefficients)
        # Adding the intercept to the few sums spares two passes over the many kernel values.
        values = thin_product(basis.kernel(block, basis.landmarks, dtype), coefficients)
        values += basis.intercept * self.coefficients.sum(axis=0)
        values /= 1 + basis.intercept
        return values

    def on(self, rows: Rows, dtype: DTypeLike = np.float64) -> Rows:
        """The functions' values, lazily."""
        return rows.through(partial(self, dtype=dtype), len(self.basis))

    def of(self, rows: Rows, label: str | None = None, dtype: DTypeLike = np.float64) -> np.ndarray:
        """The functions' values, (n, k)."""
        return self.on(rows, dtype).collect(label).reshape(len(rows), self.coefficients.shape[1])

    def first(self, count: int) -> "Expansion":
        """The first ``count`` functions, with zeros if there are fewer."""
        return self.combined(np.eye(self.coefficients.shape[1], count))

    def combined(self, mixing: np.ndarray) -> "Expansion":
        """The linear combinations given by the columns of ``mixing``."""
        return Expansion(self.basis, self.coefficients @ mixing)


def gram_of(block: np.ndarray) -> tuple[np.ndarray]:
    """A block's term of Σ x xᵀ."""
    return (block.T @ block,)
