"""The Gibbs posterior of least squares under a Gaussian prior, which is Gaussian and needs no sampler."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from kernelpac.blocks import Rows
from kernelpac.core.kernels.bases import Basis

_JITTER = 1e-6
# Ratios of noise to prior variance, in units of the features' total energy.
_RIDGES = np.logspace(-11, 3, 281)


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
            center = origin + rows.sum(lambda block: ((block - origin).sum(axis=0),))[0] / len(rows)
            scale = np.sqrt(rows.sum(lambda block: (((block - center) ** 2).sum(axis=0),))[0] / len(rows))
        if not np.isfinite(scale).all():
            raise ValueError("X holds values too large to square; rescale it, or remove fill values.")
        return cls(center, np.where(scale > 0, scale, np.inf))

    def __len__(self) -> int:
        return len(self.center)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        return (block - self.center) / self.scale

    def remainder(self, features: np.ndarray) -> np.ndarray:
        """Nothing of a row lies outside these features."""
        return np.zeros(len(features))


@dataclass(frozen=True, eq=False)
class KernelFeatures:
    """Orthonormal coordinates of a row's embedding within a basis."""

    basis: Basis
    whitening: np.ndarray | None

    @classmethod
    def of(cls, basis: Basis) -> "KernelFeatures":
        """Fourier features are orthonormal already."""
        if basis.landmarks is None:
            return cls(basis, None)
        return cls(basis, linalg.solve_triangular(basis.factor(_JITTER), np.eye(len(basis))))

    def __len__(self) -> int:
        return len(self.basis)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        design = self.basis.design(block)
        return design if self.whitening is None else design @ self.whitening

    def remainder(self, features: np.ndarray) -> np.ndarray:
        """The length of the embedding outside the basis, where the posterior is still the prior."""
        return np.sqrt(np.maximum(1 - np.einsum("ij,ij->i", features, features), 0))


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
        return self._on(rows).through(lambda f: (f - self.center) @ self.weights).collect("Predicting")

    def spread(self, rows: Rows) -> np.ndarray:
        """The standard deviation of a draw's prediction, (n,)."""

        def variance(features: np.ndarray) -> np.ndarray:
            return self._variance(features) + self.prior_variance * self.features.remainder(features) ** 2

        return np.sqrt(self._on(rows).through(variance).collect())

    def sample_predictions(self, rows: Rows, count: int, rng: np.random.Generator) -> np.ndarray:
        """The predictions of ``count`` randomised estimators, (n, count)."""
        tau, normal = np.sqrt(self.prior_variance), rng.standard_normal((len(self.center), count))
        narrowing = (np.sqrt(self.variances) - tau)[:, None] * (self.axes.T @ normal)
        weights = self.weights[:, None] + tau * normal + self.axes @ narrowing
        intercept, outside = rng.normal(0, np.sqrt(self.noise / self.n), count), rng.normal(0, tau, count)

        def values(features: np.ndarray) -> np.ndarray:
            return (
                (features - self.center) @ weights
                + intercept
                + np.outer(self.features.remainder(features), outside)
            )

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
    n, mapped = len(y), rows.through(features, len(features))
    if len(features) > 2 * n:
        table = mapped.collect()
        center, pull = table.mean(axis=0), y @ table
        _, singular, axes = np.linalg.svd(table - center, full_matrices=False)
        energies, axes = singular**2, axes.T
    else:
        gram, total, pull = mapped.sum(lambda f, t: (f.T @ f, f.sum(axis=0), t @ f), y, label="Summing rows")
        center = total / n
        energies, axes = np.linalg.eigh(gram - n * np.outer(center, center))
        energies = np.maximum(energies, 0)
    pull = axes.T @ (pull - center * y.sum())

    ridges = _RIDGES * max(energies.sum(), 1e-3 * n)
    misfit = np.maximum(y @ y - (pull**2 / (energies + ridges[:, None])).sum(axis=1), 1e-12 * n)
    freedom = max(n - 1, 1)
    noises = misfit / freedom if noise is None else np.full(len(ridges), noise)
    complexity = np.log1p(energies / ridges[:, None]).sum(axis=1)
    evidence = -(freedom * np.log(noises) + misfit / noises + complexity) / 2
    best = evidence.argmax()
    ridge, noise = float(ridges[best]), float(noises[best])
    weights, variances = axes @ (pull / (energies + ridge)), noise / (energies + ridge)
    return GaussianGibbs(
        features, n, center, weights, axes, variances, noise / ridge, noise, float(evidence[best])
    )
