"""The Gibbs posterior of least squares under a Gaussian prior, which is Gaussian and needs no sampler."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from kernelpac.blocks import Rows
from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.core.kernels.bases import Basis
from kernelpac.core.kernels.projection import Projection

# A landmark within this squared distance of the others' span adds only cost, and magnifies rounding.
_LEAST_RESIDUAL = 1e-8
# Far below that and far above rounding, so that the landmarks' order settles a tie, and rounding never does.
_TIE_BREAK = 1e-10
# Ratios of noise to prior variance, in units of the features' total sum of squares: from interpolation to a
# constant fit, at twenty to a decade.
_RIDGES = np.logspace(-11, 3, 281)
# A triangular matrix is multiplied in strips of this many columns: few zeros, and still full speed in BLAS.
_STRIP_COLUMNS = 128


@dataclass(frozen=True, eq=False)
class LinearFeatures:
    """The columns themselves, standardised."""

    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, rows: Rows) -> "LinearFeatures":
        """Learn each column's mean and standard deviation."""
        # Differences from one row make a constant column exactly zero.
        origin = rows[np.arange(1)].collect()[0].astype(np.float64)
        with np.errstate(over="ignore", invalid="ignore"):
            (total,) = rows.sum(lambda block: ((block - origin).sum(axis=0),))
            center = origin + total / len(rows)
            (squares,) = rows.sum(lambda block: (((block - center) ** 2).sum(axis=0),))
            scale = np.sqrt(squares / len(rows))
        if not np.isfinite(scale).all():
            raise ValueError("X holds values too large to square; rescale it, or remove fill values.")
        return cls(center, np.where(scale > 0, scale, np.inf))

    def __len__(self) -> int:
        return len(self.center)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        return (block - self.center) / self.scale

    def combined(self, rows: Rows, weights: np.ndarray) -> Rows:
        """Each row's features times ``weights``."""
        return rows.through(lambda block: self(block) @ weights, len(self))

    def remainder(self, features: np.ndarray) -> np.ndarray:
        """Nothing of a row lies outside these features."""
        return np.zeros(len(features))


@dataclass(frozen=True, eq=False)
class KernelFeatures:
    """Orthonormal coordinates of a row's embedding within a basis, after any learned ``projection``."""

    basis: Basis
    whitening: np.ndarray | None
    projection: Projection | None = None

    @classmethod
    def of(cls, basis: Basis, projection: Projection | None = None) -> "KernelFeatures":
        """Keep the landmarks that a pivoted Cholesky factorisation needs: under a wide kernel, few."""
        if basis.landmarks is None:
            # Fourier features are orthonormal already.
            return cls(basis, None, projection)
        with single_threaded_blas():
            gram = basis.gram()
            gram[np.diag_indices(len(gram))] += np.linspace(_TIE_BREAK, 0, len(gram))
            factor, pivots, rank, _ = linalg.lapack.dpstrf(gram.T, tol=_LEAST_RESIDUAL, overwrite_a=True)
        # LAPACK counts from 1.
        needed = replace(basis, landmarks=basis.landmarks[pivots[:rank] - 1])
        return cls(needed, linalg.solve_triangular(factor[:rank, :rank], np.eye(rank)), projection)

    def __len__(self) -> int:
        return len(self.basis)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        design = self._design(block)
        return design if self.whitening is None else _times_upper_triangle(design, self.whitening)

    def combined(self, rows: Rows, weights: np.ndarray) -> Rows:
        """Each row's features times ``weights``. Whitening the weights, once, spares whitening every row."""
        coefficients = weights if self.whitening is None else self.whitening @ weights
        return rows.through(lambda block: self._design(block) @ coefficients, len(self))

    def remainder(self, features: np.ndarray) -> np.ndarray:
        """The length of the embedding outside the basis, where the posterior is still the prior."""
        return np.sqrt(np.maximum(1 - np.einsum("ij,ij->i", features, features), 0))

    def _design(self, block: np.ndarray) -> np.ndarray:
        return self.basis.design(block if self.projection is None else self.projection(block))


@dataclass(frozen=True, eq=False)
class GaussianGibbs:
    """The density ∝ exp(−λ·mean squared error) against N(0, τ²I), with a free intercept; λ = n/(2·noise)."""

    features: LinearFeatures | KernelFeatures
    n: int
    center: np.ndarray  # (m,) the mean feature
    weights: np.ndarray  # (m,)
    axes: np.ndarray  # (m, k); off these the variance is the prior's
    variances: np.ndarray  # (k,)
    prior_variance: float
    noise: float
    log_evidence: float

    def mean(self, rows: Rows) -> np.ndarray:
        """The aggregated estimator, (n,)."""
        uncentred = self.features.combined(rows, self.weights).collect("Predicting")
        return np.asarray(uncentred - self.center @ self.weights)

    def spread(self, rows: Rows) -> np.ndarray:
        """The standard deviation of a draw's prediction, (n,)."""

        def variance(features: np.ndarray) -> np.ndarray:
            return self._variance(features) + self.prior_variance * self.features.remainder(features) ** 2

        return np.sqrt(self._on(rows).through(variance).collect())

    def sample_predictions(self, rows: Rows, count: int, rng: np.random.Generator) -> np.ndarray:
        """The predictions of ``count`` randomised estimators, (n, count)."""
        prior_std = np.sqrt(self.prior_variance)
        normal = rng.standard_normal((len(self.center), count))
        # A draw has the prior's spread, narrowed along the axes that the rows have measured.
        narrowing = (np.sqrt(self.variances) - prior_std)[:, None] * (self.axes.T @ normal)
        weights = self.weights[:, None] + prior_std * normal + self.axes @ narrowing
        intercepts = rng.normal(0, np.sqrt(self.noise / self.n), count)
        outside_weights = rng.normal(0, prior_std, count)

        def values(features: np.ndarray) -> np.ndarray:
            within_basis = (features - self.center) @ weights + intercepts
            return within_basis + np.outer(self.features.remainder(features), outside_weights)

        return self._on(rows).through(values, count).collect()

    def left_out_residuals(self, rows: Rows, y: np.ndarray) -> np.ndarray:
        """The residual that each of these training rows would have if it were left out, (n,)."""

        def mean_and_leverage(features: np.ndarray) -> np.ndarray:
            mean = (features - self.center) @ self.weights
            return np.column_stack([mean, self._variance(features) / self.noise])

        mean, leverage = self._on(rows).through(mean_and_leverage, 2).collect().T
        return np.asarray((y - mean) / np.maximum(1 - leverage, 1e-12))

    def _variance(self, features: np.ndarray) -> np.ndarray:
        centred = features - self.center
        along = (centred @ self.axes) ** 2
        variance = along @ self.variances + self.noise / self.n
        if self.axes.shape[1] < len(self.center):
            variance += self.prior_variance * np.maximum((centred**2).sum(axis=1) - along.sum(axis=1), 0)
        return np.asarray(variance)

    def _on(self, rows: Rows) -> Rows:
        return rows.through(self.features, len(self.features))


def fit_gaussian_gibbs(
    features: LinearFeatures | KernelFeatures, rows: Rows, y: np.ndarray, noise: float | None
) -> GaussianGibbs:
    """The posterior for a standardised ``y``. The evidence chooses τ, and the noise unless it is given."""
    n = len(y)
    center, eigenvalues, axes, projections = _principal_axes(
        rows.through(features, len(features)), len(features), y
    )

    # Along the principal axes, the evidence of every ridge has a closed form.
    ridges = _RIDGES * max(eigenvalues.sum(), 1e-3 * n)
    explained = (projections**2 / (eigenvalues + ridges[:, None])).sum(axis=1)
    misfit = np.maximum(y @ y - explained, 1e-12 * n)
    degrees_of_freedom = max(n - 1, 1)
    noises = misfit / degrees_of_freedom if noise is None else np.full(len(ridges), noise)
    complexity = np.log1p(eigenvalues / ridges[:, None]).sum(axis=1)
    log_evidence = -(degrees_of_freedom * np.log(noises) + misfit / noises + complexity) / 2

    best = log_evidence.argmax()
    ridge = float(ridges[best])
    noise = float(noises[best])
    return GaussianGibbs(
        features=features,
        n=n,
        center=center,
        weights=axes @ (projections / (eigenvalues + ridge)),
        axes=axes,
        variances=noise / (eigenvalues + ridge),
        prior_variance=noise / ridge,
        noise=noise,
        log_evidence=float(log_evidence[best]),
    )


def _principal_axes(
    design: Rows, n_features: int, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The design's mean; and once it is centred, the eigenvalues and axes of ΦᵀΦ, and Φᵀy along them."""
    n = len(y)
    if n_features > 2 * n:
        # With few rows, their own decomposition costs less than that of ΦᵀΦ.
        table = design.collect()
        center = table.mean(axis=0)
        products = y @ table
        _, singular_values, right_vectors = np.linalg.svd(table - center, full_matrices=False)
        eigenvalues = singular_values**2
        axes = right_vectors.T
    else:
        gram, total, products = design.sum(_sums_of_block, y, label="Summing rows")
        center = total / n
        eigenvalues, axes = np.linalg.eigh(gram - n * np.outer(center, center))
        eigenvalues = np.maximum(eigenvalues, 0)
    return center, eigenvalues, axes, axes.T @ (products - center * y.sum())


def _times_upper_triangle(block: np.ndarray, triangle: np.ndarray) -> np.ndarray:
    """``block @ triangle``, in half the work. SciPy's routine for this would hold up the other threads."""
    product = np.empty(block.shape)
    for start in range(0, len(triangle), _STRIP_COLUMNS):
        end = start + _STRIP_COLUMNS
        product[:, start:end] = block[:, :end] @ triangle[:end, start:end]
    return product


def _sums_of_block(block: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return block.T @ block, block.sum(axis=0), y @ block
