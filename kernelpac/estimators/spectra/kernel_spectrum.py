"""Certified eigenvalues of a kernel's Gram operator."""

from functools import partial
from typing import Self

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kernelpac.aliases import ColumnLike, RandomState, RowsLike, Transformer
from kernelpac.blocks import Rows
from kernelpac.certificates.grouped_rows import about_groups, equal_rows_of_each_group
from kernelpac.certificates.spectra.kernel_bounds import spectrum_certificate
from kernelpac.certificates.spectra.statement import SpectrumCertificate
from kernelpac.core.kernels.bases import Expansion
from kernelpac.core.spectra.pre_image import USUAL_RIDGE
from kernelpac.estimators import inputs
from kernelpac.estimators.certified_fit import CertifiedFit, CountedRows, Pilot, one_row_a_group
from kernelpac.estimators.feature_maps import KernelTransformer
from kernelpac.estimators.fitting import all_or_nothing
from kernelpac.estimators.kernel_settings import check_kernel_settings
from kernelpac.estimators.planning import plan_draws
from kernelpac.estimators.reading import RemembersReading
from kernelpac.learners.kernel_spectrum import basis_size, estimate_spectrum, learn_directions
from kernelpac.learners.kernels import KernelChoice, gamma_of


def _preprocessor_can_be_undone(model: "KernelSpectrum") -> bool:
    preprocessor = getattr(model, "preprocessor_", model.preprocessor)
    return preprocessor is None or inputs.is_auto(preprocessor) or hasattr(preprocessor, "inverse_transform")


class KernelSpectrum(RemembersReading, KernelTransformer):
    """Leading eigenvalues and eigenvectors of G = E[K_x K_xᵀ], with intervals for the eigenvalues.

    Parameters
    ----------
    n_components : int
        How many eigenvalues to estimate and certify.
    center : bool
        Subtract the mean embedding, so that G is the covariance of K_x. This is kernel PCA: ``transform``
        gives ``KernelPCA``'s scores, and the intervals are for the centred operator.
    kernel : "gaussian" or "rbf", "laplace", "cosine" or callable
        A callable takes two blocks of rows, or two single rows, and has k(x, x) = 1.
    gamma : "auto", "scale" or float
        ``"auto"`` is 2 over the median squared distance among pilot rows, and ``"scale"`` is
        1 / (n_features × their variance).
    feature_map : "nystrom" or "fourier"
        With Nyström features the intervals hold for the exact kernel, however few the landmarks.
        With Fourier features they hold for the random kernel that was drawn.
    n_basis : "auto" or int
        Number of landmarks or frequencies.
    alpha : float
        The ridge of `inverse_transform`. A larger one removes more noise, and more detail.
    assume_independent : bool
        Take the rows as they are. By default, copies, unnamed groups and series change what counts as a draw.
    confidence : float
        All the intervals hold together with at least this probability.
    preprocessor : transformer, optional
        Cloned and fitted on pilot rows, inside the guarantee.
    random_state : int, Generator, RandomState or None
        The seed. Fix it beforehand: trying several and keeping the best voids a certificate.
    working_memory : float
        MiB for blocks.

    Attributes
    ----------
    eigenvalues_ : ndarray
        Estimates from all rows, moved inside their intervals if need be. With ``center`` they are
        ``KernelPCA``'s divided by n; without, far rows are weighted down.
    certificate_ : SpectrumCertificate
    gamma_ : float or None
    preprocessor_ : transformer or None

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(2000, 2)) * [2, 1]
    >>> model = KernelSpectrum(3, n_basis=50, random_state=0).fit(X)
    >>> model.certificate_.vacuous, model.transform(X).shape
    (False, (2000, 3))
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        center: bool = False,
        kernel: KernelChoice = "gaussian",
        gamma: float | str = "auto",
        feature_map: str = "nystrom",
        n_basis: int | str = "auto",
        alpha: float = USUAL_RIDGE,
        assume_independent: bool = False,
        confidence: float = 0.95,
        preprocessor: Transformer | None = None,
        random_state: RandomState = None,
        working_memory: float = 1024,
    ) -> None:
        self.n_components = n_components
        self.center = center
        self.kernel = kernel
        self.gamma = gamma
        self.feature_map = feature_map
        self.n_basis = n_basis
        self.alpha = alpha
        self.assume_independent = assume_independent
        self.confidence = confidence
        self.preprocessor = preprocessor
        self.random_state = random_state
        self.working_memory = working_memory

    @all_or_nothing
    def fit(self, X: RowsLike, y: ColumnLike = None, groups: ColumnLike = None) -> Self:
        """Estimate and certify. ``transform`` then gives each row's scores along the eigenvectors.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, in an array, a sparse matrix, a data frame or a Dask array; or whatever
            ``preprocessor`` takes.
        y : None
            Ignored; it is there for scikit-learn's pipelines.
        groups : array-like of shape (n_samples,), optional
            Rows that share a value, such as a patient, count as one draw. The model and its
            certificate are then about a random row of a new group.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_kernel_settings(self.kernel, self.gamma, self.feature_map, self.n_basis)
        inputs.check_count("n_components", self.n_components)
        inputs.check_choice("center", self.center, (True, False, np.True_, np.False_))
        inputs.check_positive("alpha", self.alpha)
        inputs.check_confidence(self.confidence)
        rows = inputs.rows_of(self, X, reset=True)
        rng = inputs.generator(self.random_state)

        plan = plan_draws(
            X, None, groups, rows=rows, steps=self.preprocessor, assume_independent=self.assume_independent
        )
        n_basis = basis_size(self.n_basis, self.n_components, self.feature_map)
        split_rule = one_row_a_group("spectrum", pilot_rows_wanted=n_basis)
        fit = CertifiedFit.start(
            rows,
            None,
            plan,
            rng,
            confidence=self.confidence,
            split_rule=split_rule,
            preprocessor=self.preprocessor,
        )
        directions = fit.learn(self._learn_directions)
        self.certificate_ = fit.certify(directions, partial(self._certify, fit))

        # The estimate promises nothing, so it may use every row. Each group counts equally.
        rows = fit.encoded
        if plan.draws is not None:
            rows = rows[equal_rows_of_each_group(np.arange(len(rows)), plan.draws, rng, wanted=len(rows))]
        kernel = directions.basis.kernel
        estimate = estimate_spectrum(
            rows,
            kernel,
            rng,
            n_components=self.n_components,
            n_basis=n_basis,
            center=self.center,
            pre_image_ridge=self.alpha,
        )
        self.preprocessor_ = fit.preprocessor
        self.eigenfunctions_ = estimate.eigenfunctions
        self.mean_scores_ = estimate.mean_scores
        self.pre_image_ = estimate.pre_image
        self.eigenvalues_ = np.clip(estimate.eigenvalues, self.certificate_.lower, self.certificate_.upper)
        self.gamma_ = gamma_of(kernel)
        return self

    @available_if(_preprocessor_can_be_undone)
    def inverse_transform(self, X: RowsLike) -> np.ndarray:
        """Rows that would have about these scores. After ``transform``, this removes noise.

        The way back is a kernel ridge regression, learned at the first call from mixtures of training rows.
        It is not certified. Any ``preprocessor`` is undone too, and must have this method itself.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Scores, as ``transform`` gives them.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        check_is_fitted(self, "gamma_")
        if self.pre_image_ is None:
            raise ValueError("This model's file is from a release without inverse_transform. Fit it again.")
        scores = check_array(X, dtype=[np.float64, np.float32], input_name="X")
        if scores.shape[1] != self._n_features_out:
            raise ValueError(
                f"X must hold {self._n_features_out} scores a row, as transform gives, not {scores.shape[1]}."
            )
        rows = self.pre_image_.of(Rows(scores + self.mean_scores_, self.working_memory))
        rows = rows.astype(scores.dtype, copy=False)
        return rows if self.preprocessor_ is None else self.preprocessor_.inverse_transform(rows)

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _learn_directions(self, pilot: Pilot, rng: np.random.Generator) -> Expansion:
        return learn_directions(
            pilot.rows,
            rng,
            n_components=self.n_components,
            kernel=self.kernel,
            gamma=self.gamma,
            feature_map=self.feature_map,
            n_basis=self.n_basis,
            center=self.center,
        )

    def _certify(self, fit: CertifiedFit, directions: Expansion, counted: CountedRows) -> SpectrumCertificate:
        certificate = spectrum_certificate(
            directions,
            fit.pilot.rows,
            counted.rows,
            self.n_components,
            counted.budget,
            fit.rng,
            center=self.center,
        )
        return about_groups(certificate, fit.plan.draws)

    def _features(self, rows: Rows) -> Rows:
        values = self.eigenfunctions_.on(inputs.preprocessed(rows, self.preprocessor_))
        return values.through(partial(np.add, -self.mean_scores_))
