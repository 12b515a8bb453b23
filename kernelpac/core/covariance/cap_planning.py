"""Choose a cap on pilot rows. Any cap is valid; this one promises close limits and moves few rows."""

from dataclasses import dataclass

import numpy as np

from kernelpac.core.covariance.cap import LARGEST_SIZE, Cap, raised, shrinking, squares_along

_SLACKS = np.geomspace(2e-3, 3, 20)
# Later axes than the certified ones that still get a weight of their own.
SPARE_AXES = 10
# Below this share of the first, a pilot's variance is rounding.
_NOTHING = 1e-12
# A column's rate suits this kurtosis.
_USUAL_KURTOSIS = 4


@dataclass(frozen=True)
class UpperCosts:
    """log(1/δ) over the counted rows for each upper limit. That of the columns is 0 if they get none."""

    direction: float
    total: float
    column: float


def far_quantile(sizes: np.ndarray, forms: int = 1) -> np.ndarray:
    """Where to cap: one form may move 1 pilot row in 200, or 2 of a short pilot, and all twice that."""
    return np.asarray(np.quantile(sizes, 1 - min(forms, 2) * np.clip(2 / len(sizes), 0.005, 0.02), axis=0))


def planned_cap(
    shape: Cap,
    pilot: np.ndarray,
    count: int,
    costs: UpperCosts,
    matrix_form: tuple[np.ndarray, np.ndarray] | None,
) -> Cap:
    """The cap with the centre, units and descending axes of ``shape``, which came from the ``pilot`` rows.

    Its forms are one for the total, then one for each of up to ``count`` eigenvalues, and last any
    ``matrix_form``: weights on the axes, with the sizes that they give new rows like the pilot's.
    """
    offsets = shape.offsets(pilot)
    squares = squares_along(offsets, offsets @ shape.axes)
    n_own = min(count + SPARE_AXES, shape.axes.shape[1])
    # New rows lie farther outside the first axes than the rows that chose them.
    rest = squares[:, n_own:].sum(axis=1) / max(1 - n_own / len(pilot), 0.3) ** 2
    own = np.column_stack([squares[:, :n_own], rest])
    energies = np.minimum(squares, far_quantile(squares) + squares.mean(axis=0))
    energies = np.maximum.accumulate(energies.mean(axis=0)[:-1][::-1])[::-1]
    energies = np.append(energies[:n_own], energies[min(n_own, len(energies) - 1)])

    lengths = own.sum(axis=1, keepdims=True)
    forms = [np.full(n_own + 1, _best_form(lengths, lengths.mean(axis=0), costs.total)[0])]
    for k in range(np.count_nonzero(energies[:count] > _NOTHING * energies[0])):
        forms.append(np.pad(_best_form(own[:, k:], energies[k:], costs.direction), (k, 0)))
    weights, sizes = np.transpose(forms), own @ np.transpose(forms)
    weights = weights[np.minimum(np.arange(squares.shape[1]), n_own)]
    if matrix_form is not None:
        weights = np.column_stack([weights, np.append(matrix_form[0], 0)])
        sizes = np.column_stack([sizes, matrix_form[1]])
    widest = np.square(offsets).max(axis=1)
    column_rate = np.sqrt(2 * costs.column / _USUAL_KURTOSIS)
    column_rate *= shrinking(far_quantile(column_rate * widest))
    scale = shrinking(far_quantile(np.maximum(sizes.max(axis=1), column_rate * widest), len(forms) + 1))
    return Cap(shape.center, shape.units, shape.axes, scale * weights, float(scale * column_rate))


def _best_form(squares: np.ndarray, energies: np.ndarray, cost: float) -> np.ndarray:
    """Weights for a limit on the first of these directions. Those with variance to spare get little."""
    if energies[0] <= 1e-280:
        # A pilot without spread has no scale to offer, and any positive one is valid.
        return np.full(len(energies), cost)
    options = cost / (_SLACKS[:, None] * energies[0] + (energies[0] - energies) / 2)
    options *= shrinking(far_quantile(squares @ options.T))[:, None]
    sizes = squares @ options.T
    kept = shrinking(sizes)
    # What the weights add to the limit, and what the cap takes from the truth.
    excess = (
        squares[:, 0] @ (kept * (raised(np.minimum(sizes, LARGEST_SIZE)) - 1) + (1 - kept) / 2) / len(squares)
    )
    return np.asarray(options[np.argmin(excess + (energies + cost / options).max(axis=1))])
