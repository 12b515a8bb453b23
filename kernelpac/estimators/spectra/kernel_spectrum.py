"""Certified eigenvalues of a kernel's Gram operator."""

from functools import partial
from typing import Self

import numpy as np

from kernelpac.aliases import ColumnLike, RandomState, RowsLike
from kernelpac.blocks import Rows
from kernelpac.certificates.grouped_rows import about_groups, equal_rows_of_each_group
from kernelpac.certificates.spectra.kernel_bounds import spectrum_certificate
from kernelpac.certificates.spectra.statement import SpectrumCertificate
from kernelpac.core.kernels.bases import Expansion
from kernelpac.estimators import inputs
from kernelpac.estimators.certified_fit import CertifiedFit, CountedRows, Pilot, one_row_a_group
from kernelpac.estimators.feature_maps import KernelTransformer
from kernelpac.estimators.fitting import all_or_nothing
from kernelpac.estimators.kernel_settings import check_kernel_settings
from kernelpac.estimators.planning import plan_draws
from kernelpac.estimators.reading import RemembersReading
from kernelpac.learners.kernel_spectrum import basis_size, estimate_spectrum, learn_directions
from kernelpac.learners.kernels import KernelChoice, gamma_of


class KernelSpectrum(RemembersReading, KernelTransformer):
    """Leading eigenvalues and eigenvectors of G = E[K_x K_xᵀ], with intervals for the eigenvalues.

    Parameters
    ----------
    n_components : int
        How many eigenvalues to estimate and certify.
    kernel : "gaussian", "laplace", "cosine" or callable
        A callable takes two blocks of rows, or two single rows, and has k(x, x) = 1.
    gamma : "auto" or float
        ``"auto"`` is 2 over the median squared distance among pilot rows.
    feature_map : "nystrom" or "fourier"
        With Nyström features the intervals hold for the exact kernel, however few the landmarks.
        With Fourier features they hold for the random kernel that was drawn.
    n_basis : "auto" or int
        Number of landmarks or frequencies.
    assume_independent : bool
        Take the rows as they are. By default, copies, unnamed groups and series change what counts as a draw.
    confidence : float
        All the intervals hold together with at least this probability.
    random_state : int, Generator, RandomState or None
        The seed. Fix it beforehand: trying several and keeping the best voids a certificate.
    working_memory : float
        MiB for blocks.

    Attributes
    ----------
    eigenvalues_ : ndarray
        Robust estimates from all rows, moved inside their intervals if need be. They are
        uncentred and divided by n, unlike ``KernelPCA``'s.
    certificate_ : SpectrumCertificate
    gamma_ : float or None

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
        kernel: KernelChoice = "gaussian",
        gamma: float | str = "auto",
        feature_map: str = "nystrom",
        n_basis: int | str = "auto",
        assume_independent: bool = False,
        confidence: float = 0.95,
        random_state: RandomState = None,
        working_memory: float = 1024,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.feature_map = feature_map
        self.n_basis = n_basis
        self.assume_independent = assume_independent
        self.confidence = confidence
        self.random_state = random_state
        self.working_memory = working_memory

    @all_or_nothing
    def fit(self, X: RowsLike, y: ColumnLike = None, groups: ColumnLike = None) -> Self:
        """Estimate and certify. ``transform`` then gives each row's scores along the eigenvectors.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, in an array, a data frame or a Dask array.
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
        inputs.check_confidence(self.confidence)
        rows = inputs.rows_of(self, X, reset=True)
        rng = inputs.generator(self.random_state)

        plan = plan_draws(X, None, groups, rows=rows, assume_independent=self.assume_independent)
        n_basis = basis_size(self.n_basis, self.n_components, self.feature_map)
        split_rule = one_row_a_group("spectrum", pilot_rows_wanted=n_basis)
        fit = CertifiedFit.start(rows, None, plan, rng, confidence=self.confidence, split_rule=split_rule)
        directions = fit.learn(self._learn_directions)
        self.certificate_ = fit.certify(directions, partial(self._certify, fit))

        # The estimate promises nothing, so it may use every row. Each group counts equally.
        rows = fit.encoded
        if plan.draws is not None:
            rows = rows[equal_rows_of_each_group(np.arange(len(rows)), plan.draws, rng, wanted=len(rows))]
        kernel = directions.basis.kernel
        estimate = estimate_spectrum(rows, kernel, rng, n_components=self.n_components, n_basis=n_basis)
        self.eigenfunctions_ = estimate.eigenfunctions
        self.eigenvalues_ = np.clip(estimate.eigenvalues, self.certificate_.lower, self.certificate_.upper)
        self.gamma_ = gamma_of(kernel)
        return self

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
        )

    def _certify(self, fit: CertifiedFit, directions: Expansion, counted: CountedRows) -> SpectrumCertificate:
        certificate = spectrum_certificate(
            directions, fit.pilot.rows, counted.rows, self.n_components, counted.budget, fit.rng
        )
        return about_groups(certificate, fit.plan.draws)

    def _features(self, rows: Rows) -> Rows:
        return self.eigenfunctions_.on(rows)
