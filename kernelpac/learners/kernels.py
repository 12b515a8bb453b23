"""The kernels that a learner may try, from the settings that every kernel estimator shares."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.kernels.normalised import (
    MEDIAN_SAMPLE,
    CallableKernel,
    CosineKernel,
    FourierKernel,
    GaussianKernel,
    Kernel,
    LaplaceKernel,
    median_gamma,
)

# "gaussian" (or "rbf"), "laplace", "cosine", or a function of two blocks of rows.
KernelChoice: TypeAlias = str | Callable[[np.ndarray, np.ndarray], np.ndarray]
# "auto", a number, or several numbers to choose among. A bandwidth may also be "scale".
Grid: TypeAlias = str | float | Sequence[float] | np.ndarray


def kernel_named(kernel: KernelChoice) -> KernelChoice:
    """The choice under this package's name for it: scikit-learn calls the Gaussian kernel "rbf"."""
    return "gaussian" if kernel == "rbf" else kernel


def is_searched(gamma: Grid) -> bool:
    """Whether the bandwidth is left to the learner."""
    return isinstance(gamma, str) and gamma == "auto"


def with_scale_resolved(gamma: Grid, kernel: KernelChoice, pilot: Rows) -> Grid:
    """The setting, with "scale" as scikit-learn's number: 1 / (columns × the variance of all cells)."""
    if not isinstance(gamma, str) or gamma != "scale":
        return gamma
    with np.errstate(over="ignore", invalid="ignore"):
        total, n_cells = pilot.sum(lambda block: (block.sum(dtype=np.float64), block.size))
        mean = total / n_cells
        (squares,) = pilot.sum(lambda block: (np.square(np.subtract(block, mean, dtype=np.float64)).sum(),))
        value = float(len(pilot) / squares) if squares else 1.0
    if not 0 < value < np.inf:
        raise ValueError('X holds values too large or too small to square for gamma="scale"; rescale it.')
    # The Laplace kernel gets the same length scale, as it does for "auto".
    return (value / 2) ** 0.5 if kernel == "laplace" else value


def grid_values(grid: Grid) -> list[float]:
    """The distinct numbers of a setting that is not "auto", in rising order."""
    return [float(value) for value in np.unique(np.asarray(grid, np.float64))]


def candidate_kernels(
    pilot: Rows,
    kernel: KernelChoice,
    gamma: Grid,
    rng: np.random.Generator,
    *,
    n_frequencies: int | None = None,
    multiples: Sequence[float] = (1.0,),
) -> list[Kernel]:
    """One kernel for each bandwidth: those given, or ``multiples`` of the automatic one."""
    sample = pilot.sample(MEDIAN_SAMPLE, rng).collect().astype(np.float64)
    if callable(kernel):
        return [CallableKernel.checked(kernel, sample)]
    if kernel == "cosine":
        return [CosineKernel()]
    gamma = with_scale_resolved(gamma, kernel, pilot)
    gammas = median_gamma(sample) * np.array(multiples) if isinstance(gamma, str) else grid_values(gamma)
    center = np.median(sample, axis=0)
    if kernel == "laplace":
        # The automatic ones have the Gaussians' length scales, and are 1 over the median distance for 1.
        rates = np.sqrt(np.divide(gammas, 2)) if isinstance(gamma, str) else gammas
        return [LaplaceKernel(float(rate), center) for rate in rates]
    gaussians = [GaussianKernel(float(value), center) for value in gammas]
    if n_frequencies is None:
        return list(gaussians)
    frequencies = rng.standard_normal((sample.shape[1], n_frequencies))
    return [FourierKernel(gaussian, frequencies) for gaussian in gaussians]


def single_kernel(
    pilot: Rows,
    kernel: KernelChoice,
    gamma: Grid,
    rng: np.random.Generator,
    *,
    n_frequencies: int | None = None,
) -> Kernel:
    """The kernel of a learner that has nothing to choose a bandwidth by."""
    kernels = candidate_kernels(pilot, kernel, gamma, rng, n_frequencies=n_frequencies)
    if len(kernels) > 1:
        raise ValueError("This estimator has no criterion to choose among several gammas; give one number.")
    return kernels[0]


def gamma_of(kernel: Kernel) -> float | None:
    """The bandwidth, if the kernel has one."""
    gaussian = kernel.gaussian if isinstance(kernel, FourierKernel) else kernel
    return gaussian.gamma if isinstance(gaussian, GaussianKernel | LaplaceKernel) else None
