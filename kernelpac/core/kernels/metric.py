"""Learn which directions matter from the gradients of a kernel ridge fit: a recursive feature machine.

Radhakrishnan, Beaglehole, Pandit and Belkin (2024), Science 383. Single precision is enough throughout.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from sklearn.utils import gen_batches

from kernelpac.core.downhill import downhill
from kernelpac.core.kernels.normalised import GaussianKernel, LaplaceKernel

RadialKernel = GaussianKernel | LaplaceKernel

# Wider rows are nearly always pixels or embeddings, whose columns matter alike.
MOST_COLUMNS = 350
# A row's own term has no gradient. Rows this near, as a share of the bandwidth, are taken for the same.
_SAME_ROW = 0.02
# All directions together keep at least this share of the largest scale. A later round can then bring
# one back, and distinct rows stay apart.
_LEAST_SCALE = 0.1
# Kernel values are computed for this many rows at a time, which limits the memory.
_BLOCK_ROWS = 200


@dataclass(frozen=True, eq=False)
class RidgeFit:
    """Kernel ridge regression on some ``points``, and its squared error on each of some others."""

    kernel: RadialKernel
    points: np.ndarray
    coefficients: np.ndarray
    ridge: float
    losses: np.ndarray

    @classmethod
    def best(
        cls,
        kernel: RadialKernel,
        ridges: Sequence[float],
        points: np.ndarray,
        targets: np.ndarray,
        n_training: int,
    ) -> "RidgeFit":
        """Fit the first ``n_training`` rows, with ``ridges`` in turn while they predict the others better."""
        training = points[:n_training]
        values = np.empty((len(points), n_training), np.float32)
        for block in gen_batches(len(points), _BLOCK_ROWS):
            values[block] = kernel(points[block], training, np.float32)
        gram, cross = np.split(values, [n_training])
        regularised = np.empty_like(gram).T
        centred = (targets - targets[:n_training].mean(axis=0)).astype(np.float32)
        lowest = centred.min(axis=0)
        highest = centred.max(axis=0)

        def fit_with(ridge: float) -> "RidgeFit":
            regularised[:] = gram.T
            regularised[np.diag_indices(n_training)] += ridge
            factor = linalg.cho_factor(regularised, lower=True, overwrite_a=True, check_finite=False)
            coefficients = linalg.cho_solve(factor, centred[:n_training], check_finite=False)
            # Overshooting a class's indicator is no error.
            predicted = np.clip(cross @ coefficients, lowest, highest)
            losses = np.square(predicted - centred[n_training:]).sum(axis=1)
            return cls(kernel, training, coefficients, ridge, losses)

        return downhill(ridges, fit_with, cls.total_loss)

    def total_loss(self) -> float:
        """The sum of the ``losses``."""
        return float(self.losses.sum())

    def gradient_moments(self) -> np.ndarray:
        """The mean outer product of the fit's gradients at its own points, up to a factor. Laplace only."""
        assert isinstance(self.kernel, LaplaceKernel)
        offsets = (self.points - self.kernel.center).astype(np.float32)
        moments = np.zeros((offsets.shape[1],) * 2)
        for block in gen_batches(len(offsets), _BLOCK_ROWS):
            distances = self.kernel.scaled_distances(self.points[block], self.points, np.float32)
            slopes = np.where(distances > _SAME_ROW, np.exp(-distances) / np.maximum(distances, _SAME_ROW), 0)
            for output in self.coefficients.T:
                gradients = slopes @ (output[:, None] * offsets) - (slopes @ output)[:, None] * offsets[block]
                moments += gradients.T @ gradients
        return moments


def next_metric(metric: np.ndarray, moments: np.ndarray, *, diagonal: bool) -> np.ndarray:
    """The root of the gradients' moments in the columns' own units. They were measured after ``metric``."""
    in_columns = metric @ moments @ metric.T
    if diagonal:
        values = in_columns.diagonal()
        directions = np.eye(len(values))
    else:
        values, directions = np.linalg.eigh(in_columns)
    if not values.max() > 0:
        return metric
    scales = np.sqrt(np.maximum(values / values.max(), _LEAST_SCALE**2 / len(values)))
    return np.asarray(directions * scales)
