"""Linear and kernel regression by a Gibbs posterior."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from kernelpac.aliases import RandomState, Transformer
from kernelpac.core.regression.gaussian_gibbs import GaussianGibbs, LinearFeatures
from kernelpac.estimators import inputs
from kernelpac.estimators.certified_fit import Pilot
from kernelpac.estimators.kernel_settings import check_kernel_settings
from kernelpac.estimators.regression.certified_regressor import CertifiedRegressor
from kernelpac.learners.kernels import Grid, KernelChoice, gamma_of, kernel_named, with_scale_resolved
from kernelpac.learners.regression.gibbs import learn_gibbs_regressor, temperature_of
from kernelpac.learners.regression.regressor import Regressor


class GibbsRegressor(CertifiedRegressor[GaussianGibbs], BaseEstimator):
    """Regression by the posterior ∝ exp(−λ·mean squared error) against a Gaussian prior.

    Parameters
    ----------
    kernel : "gaussian" or "rbf", "laplace", "linear", "cosine" or callable
        With ``gamma="auto"``, the first two learn which columns matter where that helps on the pilot, and
        ``"gaussian"`` with landmarks may give way to the Laplace kernel.
        ``"linear"`` uses the standardised columns, and ignores the next three parameters.
    gamma : "auto", "scale", float or list of float
        Bandwidth in exp(−γ‖x − y‖²), or exp(−γ‖x − y‖). ``"auto"`` and lists are searched on pilot rows.
        ``"scale"`` is 1 / (n_features × X.var()) on the pilot.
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
        The bandwidth, after any learned metric.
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
        kernel: KernelChoice = "gaussian",
        gamma: Grid = "auto",
        feature_map: str = "nystrom",
        n_basis: int | str = "auto",
        temperature: float | str = "auto",
        certificate: str | None = "auto",
        clip: float | str = "auto",
        coverage: float | None = None,
        target_scale: str = "linear",
        assume_independent: bool = False,
        confidence: float = 0.95,
        preprocessor: Transformer | None = None,
        random_state: RandomState = None,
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_settings(self) -> None:
        if not callable(self.kernel):
            names = ("gaussian", "rbf", "laplace", "linear", "cosine")
            inputs.check_choice("kernel (unless it is a callable)", self.kernel, names)
        kernel = "gaussian" if self.kernel == "linear" else self.kernel
        check_kernel_settings(kernel, self.gamma, self.feature_map, self.n_basis)
        if not inputs.is_auto(self.temperature):
            inputs.check_positive('temperature (unless it is "auto")', self.temperature)

    def _learn(self, pilot: Pilot, rng: np.random.Generator) -> Regressor[GaussianGibbs]:
        return learn_gibbs_regressor(
            pilot.rows,
            pilot.y,
            rng,
            groups=pilot.groups,
            kernel=kernel_named(self.kernel),
            gamma=with_scale_resolved(self.gamma, self.kernel, pilot.rows),
            feature_map=self.feature_map,
            n_basis=self.n_basis,
            temperature=self.temperature,
            log_target=self.target_scale == "log",
            coverage=self.coverage,
        )

    def _describe_posterior(self) -> None:
        posterior = self.regressor_.posterior
        target = self.regressor_.target
        features = posterior.features
        self.temperature_ = temperature_of(posterior, target)
        self.gamma_: float | None = None
        self.coef_: np.ndarray | None = None
        self.intercept_: float | None = None
        if isinstance(features, LinearFeatures):
            self.coef_ = target.std * posterior.weights / features.scale
            self.intercept_ = target.mean - float(self.coef_ @ features.center)
        else:
            self.gamma_ = gamma_of(features.basis.kernel)
