"""The way back from a kernel's scores to rows, by a learned regression."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import MEDIAN_SAMPLE, GaussianKernel, median_gamma

# Between exact round trips, which want less, and removing noise, which wants more. Cross-validation cannot
# choose: it rewards giving the noise back.
USUAL_RIDGE = 0.3


@dataclass(frozen=True, eq=False)
class PreImage:
    """Kernel ridge regression from the values of ``functions`` to the ``anchors`` that have them.

    The anchors are mixtures of rows. Nothing is learned before the first use, and that is not stored.
    """

    functions: Expansion
    anchors: np.ndarray
    ridge: float = USUAL_RIDGE

    def of(self, values: Rows) -> np.ndarray:
        """A row for each row of the functions' values."""
        return np.asarray(self._regression.of(values) + self.anchors.mean(axis=0))

    @cached_property
    def _regression(self) -> Expansion:
        values = self.functions.of(Rows(self.anchors))
        # The scores have a scale of their own, so they get their own bandwidth.
        gamma = median_gamma(values[:: len(values) // MEDIAN_SAMPLE + 1])
        basis = Basis(GaussianKernel(gamma, values.mean(axis=0)), values)
        regularised = basis.gram() + self.ridge * np.eye(len(basis))
        return Expansion(basis, np.linalg.solve(regularised, self.anchors - self.anchors.mean(axis=0)))
