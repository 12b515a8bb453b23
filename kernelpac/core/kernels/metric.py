"""Learn which directions matter from the gradients of a kernel ridge fit: a recursive feature machine.

Radhakrishnan, Beaglehole, Pandit and Belkin (2024), Science 383. Single precision is enough throughout.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from kernelpac.core.kernels.normalised import GaussianKernel, LaplaceKernel

RadialKernel = GaussianKernel | LaplaceKernel

# A row's own term has no gradient. Rows this near, as a share of the bandwidth, are taken for the same.
_SAME_ROW = 0.02
# No direction is scaled by less than this share of the largest, so that a later round can bring it back.
_LEAST_SCALE = 1e-3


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
    ) -> Self:
        """Fit the first ``n_training`` rows, with the ridge that predicts the others best."""
        training = points[:n_training]
        gram, cross = np.split(kernel(points, training, np.float32), [n_training])
        centred = (targets - targets[:n_training].mean(axis=0)).astype(np.float32)
        fits = []
        for ridge in ridges:
            regularised = gram.T.copy(order="F")
            regularised[np.diag_indices(n_training)] += ridge
            factor = linalg.cho_factor(regularised, overwrite_a=True, check_finite=False)
            coefficients = linalg.cho_solve(factor, centred[:n_training], check_finite=False)
            # Overshooting a class's indicator is no error.
            predicted = np.clip(cross @ coefficients, centred.min(axis=0), centred.max(axis=0))
            losses = np.square(predicted - centred[n_training:]).sum(axis=1)
            fits.append(cls(kernel, training, coefficients, ridge, losses))
        return min(fits, key=lambda fit: fit.losses.sum())

    def gradient_moments(self) -> np.ndarray:
        """The mean outer product of the fit's gradients at its own points, up to a factor. Laplace only."""
        assert isinstance(self.kernel, LaplaceKernel)
        distances = self.kernel.scaled_distances(self.points, self.points, np.float32)
        slopes = np.where(distances > _SAME_ROW, np.exp(-distances) / np.maximum(distances, _SAME_ROW), 0)
        offsets = (self.points - self.kernel.center).astype(np.float32)
        moments = np.zeros((offsets.shape[1],) * 2)
        for output in self.coefficients.T:
            gradients = slopes @ (output[:, None] * offsets) - (slopes @ output)[:, None] * offsets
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
    scales = np.sqrt(np.maximum(values / values.max(), _LEAST_SCALE**2))
    return np.asarray(directions * scales)
