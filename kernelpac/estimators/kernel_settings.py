"""Check the arguments that every kernel estimator shares."""

from kernelpac.estimators.inputs import candidates, check_choice, check_count, is_auto
from kernelpac.learners.kernels import Grid, KernelChoice


def check_kernel_settings(kernel: KernelChoice, gamma: Grid, feature_map: str, n_basis: int | str) -> None:
    """Refuse settings that make no kernel."""
    if not callable(kernel):
        check_choice("kernel (unless it is a callable)", kernel, ("gaussian", "laplace", "cosine"))
    check_choice("feature_map", feature_map, ("nystrom", "fourier"))
    if feature_map == "fourier" and kernel != "gaussian":
        raise ValueError('Fourier features need kernel="gaussian"; use feature_map="nystrom" for others.')
    if not is_auto(gamma):
        candidates("gamma", gamma)
    check_count("n_basis", n_basis, auto=True)
