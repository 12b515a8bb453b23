"""A kernel's leading eigenfunctions: directions for a certificate to test, and the best estimate."""

from dataclasses import dataclass

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.kernels.bases import Basis, Expansion, gram_of
from kernelpac.core.kernels.mixtures import mixtures
from kernelpac.core.kernels.normalised import Kernel
from kernelpac.core.spectra.centring import mean_row
from kernelpac.core.spectra.eigenfunctions import (
    SPARE_DIRECTIONS,
    robust_eigenfunctions,
    sample_eigenfunctions,
)
from kernelpac.core.spectra.kernel_pca import principal_functions
from kernelpac.core.spectra.pre_image import USUAL_RIDGE, PreImage
from kernelpac.learners.kernels import Grid, KernelChoice, single_kernel
from kernelpac.learners.rows import as_rows

# Directions beyond those asked for shrink the residual, and with it the upper limits.
_EXTRA_DIRECTIONS = 90
# The default basis has this many functions. More follow the kernel more closely, at the cube of the work.
_USUAL_LANDMARKS = 1000
# Each frequency gives two functions, a cosine and a sine.
_USUAL_FREQUENCIES = 500
# Fourier features have no landmarks, so so many mixtures of rows are kept for the way back from scores.
_FOURIER_ANCHORS = 500


@dataclass(frozen=True, eq=False)
class SpectrumEstimate:
    """Descending eigenvalues, and their eigenfunctions. Beyond the rows' rank both are zero.

    A row's scores are the functions' values less ``mean_scores``, which are zero without centring.
    """

    eigenvalues: np.ndarray
    eigenfunctions: Expansion
    mean_scores: np.ndarray
    pre_image: PreImage


def basis_size(n_basis: int | str, n_components: int, feature_map: str = "nystrom") -> int:
    """How many landmarks or frequencies ``n_basis`` stands for, which may be "auto"."""
    if not isinstance(n_basis, str):
        return int(n_basis)
    usual = _USUAL_FREQUENCIES if feature_map == "fourier" else _USUAL_LANDMARKS
    return max(usual, 2 * n_components)


def learn_directions(
    rows: Rows | np.ndarray,
    rng: np.random.Generator,
    *,
    n_components: int = 10,
    kernel: KernelChoice = "gaussian",
    gamma: Grid = "auto",
    feature_map: str = "nystrom",
    n_basis: int | str = "auto",
    center: bool = False,
) -> Expansion:
    """Fix a kernel, and orthonormal functions whose first ``n_components`` are near its eigenfunctions."""
    rows = as_rows(rows)
    size = basis_size(n_basis, n_components, feature_map)
    n_frequencies = size if feature_map == "fourier" else None
    fixed_kernel = single_kernel(rows, kernel, gamma, rng, n_frequencies=n_frequencies)
    basis = Basis.drawn(fixed_kernel, rows, size, rng)
    _, directions = sample_eigenfunctions(rows, basis, n_components + _EXTRA_DIRECTIONS)
    if not center:
        return directions
    # Turned within the plain operator's span, which also holds the mean that the certificate must subtract.
    scores = directions.on(rows).cached(8 * directions.coefficients.shape[1])
    mean = mean_row(scores)
    (total,) = scores.sum(gram_of)
    _, axes = np.linalg.eigh(total / len(rows) - np.outer(mean, mean))
    return directions.combined(axes[:, ::-1])


def estimate_spectrum(
    rows: Rows | np.ndarray,
    kernel: Kernel,
    rng: np.random.Generator,
    *,
    n_components: int = 10,
    n_basis: int | str = "auto",
    center: bool = False,
    pre_image_ridge: float = USUAL_RIDGE,
) -> SpectrumEstimate:
    """The leading eigenpairs of a fixed kernel.

    With ``center`` they are those of kernel PCA. Without, far rows are weighted down.
    """
    rows = as_rows(rows)
    size = basis_size(n_basis, n_components)
    basis = Basis.drawn(kernel, rows, size, rng)
    if center:
        values, functions = principal_functions(rows, basis, n_components, size, rng)
        functions, mean_scores = _signed_with_means(functions.first(n_components), rows)
    else:
        values, functions = sample_eigenfunctions(rows, basis, n_components + SPARE_DIRECTIONS)
        values, functions = robust_eigenfunctions(rows, values, functions, n_components)
        functions = functions.first(n_components)
        mean_scores = np.zeros(n_components)
    anchors = basis.landmarks
    if anchors is None:
        sample = rows.sample(_FOURIER_ANCHORS, rng).collect()
        anchors = mixtures(sample, sample)
    values = np.pad(values, (0, n_components))[:n_components]
    return SpectrumEstimate(values, functions, mean_scores, PreImage(functions, anchors, pre_image_ridge))


def _signed_with_means(functions: Expansion, rows: Rows) -> tuple[Expansion, np.ndarray]:
    """The functions, each turned so that its largest centred score is positive, and their means.

    That is ``KernelPCA``'s choice of sign.
    """
    sums, highest, lowest = zip(*functions.on(rows).each(_sums_and_extremes, label="Centring"), strict=True)
    means = np.sum(sums, axis=0) / len(rows)
    signs = np.where(np.max(highest, axis=0) - means >= means - np.min(lowest, axis=0), 1.0, -1.0)
    return functions.combined(np.diag(signs)), signs * means


def _sums_and_extremes(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return scores.sum(axis=0), scores.max(axis=0), scores.min(axis=0)
