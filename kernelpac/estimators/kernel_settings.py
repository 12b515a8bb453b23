"""The arguments that every kernel estimator shares, turned into kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.kernels.normalised import (
    MEDIAN_SAMPLE,
    CallableKernel,
    CosineKernel,
    FourierKernel,
    GaussianKernel,
    Kernel,
    median_gamma,
)
from kernelpac.estimators.inputs import candidates, check_choice, check_count, is_auto


def check_kernel_settings(kernel: Any, gamma: Any, feature_map: Any, n_basis: Any) -> None:
    """Refuse settings that make no kernel."""
    if not callable(kernel):
        check_choice("kernel (unless it is a callable)", kernel, ("gaussian", "cosine"))
    check_choice("feature_map", feature_map, ("nystrom", "fourier"))
    if feature_map == "fourier" and kernel != "gaussian":
        raise ValueError('Fourier features need kernel="gaussian"; use feature_map="nystrom" for others.')
    if not is_auto(gamma):
        candidates("gamma", gamma)
    check_count("n_basis", n_basis, auto=True)


def candidate_kernels(
    pilot: Rows,
    kernel: Any,
    gamma: Any,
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
    gammas = median_gamma(sample) * np.array(multiples) if is_auto(gamma) else candidates("gamma", gamma)
    center = np.median(sample, axis=0)
    gaussians = [GaussianKernel(float(value), center) for value in gammas]
    if n_frequencies is None:
        return list(gaussians)
    frequencies = rng.standard_normal((sample.shape[1], n_frequencies))
    return [FourierKernel(gaussian, frequencies) for gaussian in gaussians]


def single_kernel(
    pilot: Rows, kernel: Any, gamma: Any, rng: np.random.Generator, *, n_frequencies: int | None = None
) -> Kernel:
    """The kernel of an estimator that has nothing to choose a bandwidth by."""
    kernels = candidate_kernels(pilot, kernel, gamma, rng, n_frequencies=n_frequencies)
    if len(kernels) > 1:
        raise ValueError("This estimator has no criterion to choose among several gammas; give one number.")
    return kernels[0]


def gamma_of(kernel: Kernel) -> float | None:
    """The bandwidth, if the kernel has one."""
    return getattr(getattr(kernel, "gaussian", kernel), "gamma", None)
