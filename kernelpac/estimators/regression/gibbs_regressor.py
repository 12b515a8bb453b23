"""Linear and kernel regression by a Gibbs posterior."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from kernelpac.blocks import Rows, track
from kernelpac.certificates.draws import DrawPlan
from kernelpac.core.classification.tuning import tuning_sample
from kernelpac.core.kernels.bases import Basis
from kernelpac.core.kernels.normalised import Kernel
from kernelpac.core.regression.gaussian_gibbs import KernelFeatures, LinearFeatures, fit_gaussian_gibbs
from kernelpac.estimators import inputs
from kernelpac.estimators.kernel_settings import candidate_kernels, check_kernel_settings, gamma_of
from kernelpac.estimators.planning import without_group_column
from kernelpac.estimators.regression.certified_regressor import CertifiedRegressor, PilotFit

_GAMMA_MULTIPLES = (1 / 128, 1 / 32, 1 / 8, 1 / 3, 1.0, 3.0, 10.0, 30.0)
_TUNING_ROWS = 2000
_TUNING_BASIS = 400


class GibbsRegressor(CertifiedRegressor, BaseEstimator):
    """Regression by the posterior ∝ exp(−λ·mean squared error) against a Gaussian prior.

    Parameters
    ----------
    kernel : "gaussian", "linear", "cosine" or callable
        ``"linear"`` uses the standardised columns, and ignores the next three parameters.
    gamma : "auto", float or list of float
        Bandwidth in exp(−γ‖x − y‖²). ``"auto"`` and lists are searched on pilot rows.
    feature_map : "nystrom" or "fourier"
        Landmarks drawn from the rows, or random frequencies of the Gaussian kernel.
    n_basis : "auto" or int
        Number of landmarks or frequencies.
    temperature : "auto" or float
        1/λ, in the squared units of y. ``"auto"`` is 2σ²/n, with the noise σ² that has the most evidence.
        With 30 or more groups in the pilot, n counts groups.
    certificate : "auto", "holdout" or None
        The first two hold rows out. None trains on every row.
    clip : "auto" or float
        The most that one squared error counts for in the certificate. ``"auto"`` is 16 times the
        pilot's leave-one-out error. A number must be chosen without looking at these rows.
    coverage : float, optional
        The share of new targets that `predict_interval` must hold, such as 0.9. It takes half of δ.
    target_scale : "linear" or "log"
        ``"log"`` models the logarithm of a positive y. Predictions, intervals, the clip and the bound stay
        in the units of y; ``temperature``, ``noise_std_`` and the coefficients are about log y.
    assume_independent : bool
        Take the rows as they are. By default, copies, unnamed groups and series change what counts as a draw.
    confidence : float
        The certificate is true with at least this probability.
    preprocessor : transformer, optional
        Cloned and fitted on pilot rows, inside the guarantee.
    random_state : int, Generator, RandomState or None
        The seed. Fix it beforehand: trying several and keeping the best voids a certificate.
    working_memory : float
        MiB for blocks.

    Attributes
    ----------
    certificate_ : RegressionCertificate or None
    counted_rows_ : ndarray
        Numbers of the held-out rows, which the model never saw.
    clip_, temperature_ : float
    gamma_ : float or None
    noise_std_ : float
        The σ for which ``temperature_`` is 2σ²/n, in the units of y.
    coef_, intercept_ : ndarray and float, or None
        With ``kernel="linear"``, the aggregated estimator in the columns' own units.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> GibbsRegressor(kernel="linear", random_state=0).fit(X, y).certificate_.vacuous
    False
    """

    def __init__(
        self,
        *,
        kernel: Any = "gaussian",
        gamma: Any = "auto",
        feature_map: str = "nystrom",
        n_basis: int | str = "auto",
        temperature: Any = "auto",
        certificate: str | None = "auto",
        clip: Any = "auto",
        coverage: float | None = None,
        target_scale: str = "linear",
        assume_independent: bool = False,
        confidence: float = 0.95,
        preprocessor: Any = None,
        random_state: Any = None,
        working_memory: float = 1024,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.feature_map = feature_map
        self.n_basis = n_basis
        self.temperature = temperature
        self.certificate = certificate
        self.clip = clip
        self.coverage = coverage
        self.target_scale = target_scale
        self.assume_independent = assume_independent
        self.confidence = confidence
        self.preprocessor = preprocessor
        self.random_state = random_state
        self.working_memory = working_memory

    def _check_settings(self) -> None:
        if not callable(self.kernel):
            inputs.check_choice(
                "kernel (unless it is a callable)", self.kernel, ("gaussian", "linear", "cosine")
            )
        kernel = "gaussian" if self.kernel == "linear" else self.kernel
        check_kernel_settings(kernel, self.gamma, self.feature_map, self.n_basis)
        if not inputs.is_auto(self.temperature):
            inputs.check_positive('temperature (unless it is "auto")', self.temperature)

    def _fit_pilot(self, rows: Rows, y: np.ndarray, plan: DrawPlan, rng: np.random.Generator) -> PilotFit:
        groups = plan.draws
        self.preprocessor_ = inputs.fit_preprocessor(
            without_group_column(self.preprocessor, plan), rows, y, rng
        )
        rows, y = inputs.preprocessed(rows, self.preprocessor_, keep=True), self._standardised(y)
        sample = tuning_sample(len(rows), groups, rng)[:_TUNING_ROWS]
        features: LinearFeatures | KernelFeatures
        if self.kernel == "linear":
            features = LinearFeatures.of(rows)
        else:
            size = self._basis_size(len(rows))
            kernel = self._best_kernel(rows[sample], y[sample], size, rng)
            features = KernelFeatures.of(Basis.drawn(kernel, rows, size, rng))
        noise = None if inputs.is_auto(self.temperature) else self.temperature * len(y) / 2 / self.y_scale_**2
        n_draws = len(y)
        if groups is not None and len(np.unique(groups[sample])) == len(sample):
            # Rows of one group predict each other, so the noise and the error are judged with one of each.
            n_draws, centred = len(np.unique(groups)), y[sample] - y[sample].mean()
            alone = fit_gaussian_gibbs(features, rows[sample], centred, None)
            error = np.mean(alone.left_out_residuals(rows[sample], centred) ** 2)
            pilot_fit = PilotFit(float(error), alone, sample, float(y[sample].mean()))
            self.posterior_ = fit_gaussian_gibbs(features, rows, y, noise or alone.noise * len(y) / n_draws)
        else:
            self.posterior_ = fit_gaussian_gibbs(features, rows, y, noise)
            error = np.mean(self.posterior_.left_out_residuals(rows[sample], y[sample]) ** 2)
            pilot_fit = PilotFit(float(error), self.posterior_)

        self.temperature_ = 2 * self.y_scale_**2 * self.posterior_.noise / len(y)
        self.noise_std_ = (self.temperature_ * n_draws / 2) ** 0.5
        self.gamma_ = self.coef_ = self.intercept_ = None
        if isinstance(features, LinearFeatures):
            self.coef_ = self.y_scale_ * self.posterior_.weights / features.scale
            self.intercept_ = self.y_mean_ - float(self.coef_ @ features.center)
        else:
            self.gamma_ = gamma_of(features.basis.kernel)
        return pilot_fit

    def _encoded(self, rows: Rows) -> Rows:
        return inputs.preprocessed(rows, self.preprocessor_)

    def _basis_size(self, n_rows: int) -> int:
        if not inputs.is_auto(self.n_basis):
            return int(self.n_basis)
        size = int(np.clip(10 * np.sqrt(n_rows), 600, 2000))
        return size // 2 if self.feature_map == "fourier" else size

    def _best_kernel(self, sample: Rows, y: np.ndarray, size: int, rng: np.random.Generator) -> Kernel:
        n_frequencies = size if self.feature_map == "fourier" else None
        kernels = candidate_kernels(
            sample, self.kernel, self.gamma, rng, n_frequencies=n_frequencies, multiples=_GAMMA_MULTIPLES
        )
        if len(kernels) == 1:
            return kernels[0]
        landmarks = sample.sample(min(size, _TUNING_BASIS), rng).collect()

        def evidence(kernel: Kernel) -> float:
            # A Fourier kernel is judged by the Gaussian that it approximates, which costs less.
            features = KernelFeatures.of(Basis(getattr(kernel, "gaussian", kernel), landmarks))
            return fit_gaussian_gibbs(features, sample, y - y.mean(), None).log_evidence

        return max(track(kernels, "Choosing the bandwidth", len(kernels)), key=evidence)
