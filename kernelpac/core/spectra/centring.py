"""From second moments about a point fixed on the pilot, to variances about the unknown mean.

The argument is in docs/mathematics.md, under "The centred kernel".
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.kernels.bases import Expansion
from kernelpac.core.kernels.normalised import GaussianKernel, LaplaceKernel
from kernelpac.core.spectra.residuals import ROUNDING

# The mean embedding of this many rows shows that the centre has no large negative kernel value.
_WITNESS_ROWS = 1000
# The values of t that are tried in (p + q)² ≤ (1 + t)p² + (1 + 1/t)q². Any is valid.
_TRADE_OFFS = np.geomspace(0.05, 20, 9)


@dataclass(frozen=True, eq=False)
class Centre:
    """A point m in the span of some directions, near the mean embedding."""

    scores: np.ndarray
    # At least ‖K_x − m‖², for every possible row x.
    squared_radius: float

    @classmethod
    def of(cls, pilot: Rows, directions: Expansion, rng: np.random.Generator) -> Self:
        """The pilot's mean embedding, projected on the orthonormal ``directions``."""
        scores = mean_row(directions.on(pilot))
        squared_norm = float(scores @ scores)
        # A lower limit on ⟨K_x, m⟩, by Cauchy–Schwarz.
        least_product = -math.sqrt(squared_norm)
        kernel = directions.basis.kernel
        if isinstance(kernel, GaussianKernel | LaplaceKernel):
            # These are never negative, so ⟨K_x, u⟩ ≥ 0 for a mean embedding u, and ⟨K_x, m⟩ ≥ −‖u − m‖.
            witnesses = pilot.sample(min(_WITNESS_ROWS, pilot.square_block_rows()), rng).collect()
            product = float(directions(witnesses).mean(axis=0) @ scores)
            squared_distance = float(kernel(witnesses, witnesses).mean()) - 2 * product + squared_norm
            least_product = max(least_product, -math.sqrt(max(squared_distance, 0) + ROUNDING))
        return cls(scores, 1 + squared_norm - 2 * least_product + ROUNDING)

    def subtracted_from(self, scores: np.ndarray) -> np.ndarray:
        """The scores of x − m, from those of x."""
        return np.asarray(scores - self.scores)


def mean_row(rows: Rows) -> np.ndarray:
    """Each column's mean."""
    (total,) = rows.sum(_column_sums)
    return np.asarray(total / len(rows))


def least_variance(second_moment: np.ndarray, drift: np.ndarray, cost: float) -> float:
    """A lower limit on the variance σ² along one fixed, unknown unit vector v.

    ``second_moment`` is a matrix M with vᵀMv ≤ E⟨v, x − m⟩², and ``drift`` is the counted rows' mean of
    x − m. ``cost`` is log(2/δ)/n, for Bernstein's inequality on that mean.
    """
    # Along v, the counted mean is within slope·σ + offset of the true one.
    slope = math.sqrt(2 * cost)
    offset = 2 * cost / 3
    best = 0.0
    for trade_off in _TRADE_OFFS:
        least = float(np.linalg.eigvalsh(second_moment - (1 + trade_off) * np.outer(drift, drift))[0])
        # Solve σ² + factor·(slope·σ + offset)² = least for σ.
        factor = 1 + 1 / trade_off
        quadratic = 1 + factor * slope**2
        half_linear = factor * slope * offset
        room = least - factor * offset**2
        if room > 0:
            best = max(best, (math.sqrt(half_linear**2 + quadratic * room) - half_linear) / quadratic)
    return max(0.0, best**2 - ROUNDING)


def _column_sums(block: np.ndarray) -> tuple[np.ndarray]:
    return (block.sum(axis=0, dtype=np.float64),)
