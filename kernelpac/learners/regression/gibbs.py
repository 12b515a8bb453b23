"""Learn a linear or kernel regressor: the Gibbs posterior of least squares under a Gaussian prior."""

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.classification.tuning import tuning_sample
from kernelpac.core.regression.gaussian_gibbs import (
    GaussianGibbs,
    KernelFeatures,
    LinearFeatures,
    fit_gaussian_gibbs,
)
from kernelpac.core.regression.interval_shape import target_range
from kernelpac.learners.kernels import Grid, KernelChoice
from kernelpac.learners.regression.kernel_search import TUNING_ROWS, KernelSearch
from kernelpac.learners.regression.regressor import (
    Regressor,
    ResidualModel,
    held_within_range,
    with_error_sizes,
)
from kernelpac.learners.regression.target_scale import TargetScale
from kernelpac.learners.rows import as_rows

# The basis grows with √n, the rate at which Nyström's approximation keeps the exact fit's accuracy,
_BASIS_PER_ROOT_OF_ROWS = 10
# from a size that costs next to nothing,
_SMALLEST_BASIS = 600
# up to one whose factorisation, which is cubic, is still quick.
_LARGEST_BASIS = 2000


def learn_gibbs_regressor(
    rows: Rows | np.ndarray,
    y: np.ndarray,
    rng: np.random.Generator,
    *,
    groups: np.ndarray | None = None,
    kernel: KernelChoice = "gaussian",
    gamma: Grid = "auto",
    feature_map: str = "nystrom",
    n_basis: int | str = "auto",
    temperature: float | str = "auto",
    log_target: bool = False,
    coverage: float | None = None,
) -> Regressor[GaussianGibbs]:
    """Fit all these rows. The settings are those of `GibbsRegressor`; ``groups`` has each row's group code.

    >>> X = np.linspace(-3, 3, 200)[:, None]
    >>> regressor = learn_gibbs_regressor(X, np.sin(X[:, 0]), np.random.default_rng(0))
    >>> regressor.predict(np.array([[np.pi / 2]])).round(2)
    array([1.])
    """
    rows = as_rows(rows)
    target = TargetScale.of(y, is_log=log_target, extrapolates=kernel == "linear")
    standardised = target.standardised(y)
    shuffled = tuning_sample(len(rows), groups, rng)
    sample = shuffled[:TUNING_ROWS]
    metric_rows = shuffled[:0]

    features: LinearFeatures | KernelFeatures
    if kernel == "linear":
        features = LinearFeatures.of(rows)
    else:
        size = _basis_size(n_basis, feature_map, len(rows))
        search = KernelSearch(kernel, gamma, feature_map == "fourier", size)
        found = search.best(rows, standardised, shuffled, rng)
        features = found.features(rows, size, rng)
        metric_rows = found.metric_rows

    noise = None if isinstance(temperature, str) else temperature * len(y) / 2 / target.std**2
    if groups is not None and len(np.unique(groups[sample])) == len(sample):
        # Rows of one group predict each other, so the noise and the error are judged with one row of each.
        n_draws = len(np.unique(groups))
        offset = float(standardised[sample].mean())
        one_of_each = fit_gaussian_gibbs(features, rows[sample], standardised[sample] - offset, None)
        if noise is None:
            noise = one_of_each.noise * len(y) / n_draws
        posterior = fit_gaussian_gibbs(features, rows, standardised, noise)
        residual_model = ResidualModel(one_of_each, sample, offset)
    else:
        n_draws = len(y)
        posterior = fit_gaussian_gibbs(features, rows, standardised, noise)
        residual_model = ResidualModel(posterior)

    residual_model = residual_model._replace(metric_rows=metric_rows)
    residuals = residual_model.residuals(rows, standardised, sample, target)
    regressor = Regressor(
        posterior=posterior,
        target=target,
        target_range=target_range(y),
        noise_std=(temperature_of(posterior, target) * n_draws / 2) ** 0.5,
        unexplained_share=float(np.mean(residuals**2)),
    )
    regressor = held_within_range(regressor, rows, y)
    return with_error_sizes(regressor, rows, y, rng, residual_model=residual_model, coverage=coverage)


def temperature_of(posterior: GaussianGibbs, target: TargetScale) -> float:
    """1/λ = 2σ²/n, in the squared units of y or of its logarithm."""
    return 2 * target.std**2 * posterior.noise / posterior.n


def _basis_size(n_basis: int | str, feature_map: str, n_rows: int) -> int:
    if not isinstance(n_basis, str):
        return int(n_basis)
    size = int(np.clip(_BASIS_PER_ROOT_OF_ROWS * np.sqrt(n_rows), _SMALLEST_BASIS, _LARGEST_BASIS))
    # Each frequency gives two features, a cosine and a sine.
    return size // 2 if feature_map == "fourier" else size
