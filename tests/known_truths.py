"""Sources of data whose risk, spectrum or eigenspace is known."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy.spatial.distance import cdist


def naive_gaussian(rows, others, gamma):
    return np.exp(-gamma * cdist(rows, others, "sqeuclidean"))


def blobs(n, rng, spread=0.5):
    """Rows from three blobs that are 5 apart, and their blobs."""
    labels = rng.integers(3, size=n)
    centres = np.array([[0, 0], [5, 0], [2.5, 2.5 * np.sqrt(3)]])
    return centres[labels] + spread * rng.standard_normal((n, 2)), labels


@dataclass(frozen=True)
class GaussianClasses:
    """Equally likely standard Gaussians on a circle in the plane, so that risks are integrals on a grid."""

    n_classes: int = 2
    radius: float = 1.2

    @property
    def means(self):
        angles = 0.3 + 2 * np.pi * np.arange(self.n_classes) / self.n_classes
        return self.radius * np.column_stack([np.cos(angles), np.sin(angles)])

    def draw(self, n, rng):
        y = rng.integers(self.n_classes, size=n)
        return self.means[y] + rng.standard_normal((n, 2)), y

    @cached_property
    def grid(self):
        axis = np.linspace(-self.radius - 4.5, self.radius + 4.5, 80)
        return np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)

    @cached_property
    def mass(self):
        """The chance of each cell of the grid together with each class."""
        density = naive_gaussian(self.grid, self.means, 0.5)
        return density / density.sum(axis=0) / self.n_classes

    @property
    def bayes_error(self):
        return 1 - self.mass.max(axis=1).sum()

    def class_errors(self, predicted):
        """The error within each class, given a prediction for each cell."""
        return self.n_classes * (self.mass * (predicted[:, None] != np.arange(self.n_classes))).sum(axis=0)

    def error(self, model):
        return self.class_errors(model.predict(self.grid)).mean()

    def randomised_error(self, scores, rng):
        """The error when each of the grid's scores gets standard normal noise, to about 0.002."""
        noisy = scores + rng.standard_normal((16, *scores.shape))
        return np.mean([self.class_errors(winners) for winners in noisy.argmax(axis=2)])


def gaussian_spectrum(gamma, dimension, count):
    """Leading eigenvalues of exp(−γ‖x − y‖²) on standard Gaussian data, from Mehler's formula."""
    total = 0.25 + gamma + np.sqrt(1 / 16 + gamma / 2)
    line = np.sqrt(0.5 / total) * (gamma / total) ** np.arange(count)
    return np.sort(reduce(np.multiply.outer, [line] * dimension), axis=None)[::-1][:count]


def fourier_spectrum(kernel, count):
    """The same for a random Fourier kernel: its waves' inner products are characteristic functions."""
    waves = np.sqrt(2 * kernel.gaussian.gamma) * kernel.frequencies.T
    waves = np.vstack([waves, -waves])
    return np.linalg.eigvalsh(naive_gaussian(waves, waves, 0.5) / len(waves))[::-1][:count]


@dataclass(frozen=True)
class Population:
    """Finitely many rows, drawn with replacement, so that the true operator is a matrix."""

    atoms: np.ndarray
    chances: np.ndarray

    @classmethod
    def of(cls, atoms, weights=None):
        weights = np.ones(len(atoms)) if weights is None else np.asarray(weights, dtype=float)
        return cls(atoms, weights / weights.sum())

    def draw(self, n, rng):
        return self.atoms[rng.choice(len(self.atoms), n, p=self.chances)]

    def eigenpairs(self, matrix, count):
        """Eigenvalues, and unit eigenfunctions as coefficients on the atoms, from their kernel matrix."""
        root = np.sqrt(self.chances)
        values, vectors = np.linalg.eigh(root[:, None] * matrix * root)
        values, vectors = np.maximum(values[::-1][:count], 0), vectors[:, ::-1][:, :count]
        return values, root[:, None] * vectors / np.sqrt(values + 1e-300)


def brackets(certificate, values):
    return bool(np.all((certificate.lower <= values + 1e-12) & (values <= certificate.upper + 1e-12)))
