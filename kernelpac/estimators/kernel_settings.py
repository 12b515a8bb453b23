"""Check the arguments that every kernel estimator shares."""

from kernelpac.estimators.inputs import candidates, check_choice, check_count
from kernelpac.learners.kernels import Grid, KernelChoice, kernel_named


def check_kernel_settings(kernel: KernelChoice, gamma: Grid, feature_map: str, n_basis: int | str) -> None:
    """Refuse settings that make no kernel."""
    if not callable(kernel):
        check_choice("kernel (unless it is a callable)", kernel, ("gaussian", "rbf", "laplace", "cosine"))
    check_choice("feature_map", feature_map, ("nystrom", "fourier"))
    if feature_map == "fourier" and kernel_named(kernel) != "gaussian":
        raise ValueError('Fourier features need kernel="gaussian"; use feature_map="nystrom" for others.')
    if isinstance(gamma, str):
        check_choice("gamma (unless it is a positive number or a list of them)", gamma, ("auto", "scale"))
    else:
        candidates("gamma", gamma)
    check_count("n_basis", n_basis, auto=True)
