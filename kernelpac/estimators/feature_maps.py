"""Explicit features whose inner products approximate a kernel."""

from functools import partial
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kernelpac.aliases import ColumnLike, RandomState, RowsLike
from kernelpac.blocks import Rows
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import MEDIAN_SAMPLE
from kernelpac.estimators import inputs
from kernelpac.estimators.fitting import all_or_nothing
from kernelpac.estimators.kernel_settings import check_kernel_settings
from kernelpac.learners.kernels import KernelChoice, gamma_of, single_kernel

# The default number of features. More follow the kernel more closely, and cost time in every row.
_USUAL_FEATURES = 1000
# Below this share of the first, an eigenvalue of the landmarks' Gram matrix is rounding.
_NEGLIGIBLE_SHARE = 1e-12


class KernelTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer that computes in float64 and gives float32 input float32 output."""

    def transform(self, X: RowsLike) -> np.ndarray:
        """The features of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            float32 for float32 input, and otherwise float64.
        """
        check_is_fitted(self, "gamma_")
        rows = inputs.rows_of(self, X, reset=False)
        # A data frame that goes to a preprocessor has no one dtype.
        dtype = np.float32 if getattr(rows.source, "dtype", None) == np.float32 else np.float64
        return self._features(rows).through(partial(np.asarray, dtype=dtype)).collect("Transforming")

    def _features(self, rows: Rows) -> Rows:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Nystrom(KernelTransformer):
    """Project each row's embedding on the span of landmarks drawn from the rows.

    Parameters
    ----------
    n_components : int, optional
        Output columns. By default one for each landmark; with fewer, the leading directions
        of the landmarks' span are kept.
    kernel : "gaussian" or "rbf", "laplace", "cosine" or callable
        A callable takes two blocks of rows, or two single rows, and has k(x, x) = 1.
    gamma : "auto", "scale" or float
        ``"auto"`` is 2 over the median squared distance, and ``"scale"`` is 1 / (n_features × X.var()).
    n_basis : "auto" or int
        Number of landmarks: by default ``n_components``, or else 1,000. Never more than the rows.
    random_state : int, Generator, RandomState or None
        The seed of the draw.
    working_memory : float
        MiB for blocks.

    Attributes
    ----------
    landmarks_ : ndarray
        Rows of ``X``, as they are. A saved ``Nystrom`` gives them away.
    gamma_ : float or None

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(2000, 2)) * [2, 1]
    >>> Nystrom(20, random_state=0).fit_transform(X).shape
    (2000, 20)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: KernelChoice = "gaussian",
        gamma: float | str = "auto",
        n_basis: int | str = "auto",
        random_state: RandomState = None,
        working_memory: float = 1024,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.n_basis = n_basis
        self.random_state = random_state
        self.working_memory = working_memory

    @all_or_nothing
    def fit(self, X: RowsLike, y: ColumnLike = None) -> Self:
        """Choose the bandwidth and the landmarks.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, in an array, a sparse matrix, a data frame or a Dask array.
        y : None
            Ignored; it is there for scikit-learn's pipelines.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_kernel_settings(self.kernel, self.gamma, "nystrom", self.n_basis)
        if self.n_components is not None:
            inputs.check_count("n_components", self.n_components)
        if inputs.is_auto(self.n_basis):
            n_landmarks = self.n_components or _USUAL_FEATURES
        else:
            n_landmarks = int(self.n_basis)
        rows = inputs.rows_of(self, X, reset=True, n_held=max(n_landmarks, MEDIAN_SAMPLE))
        rng = inputs.generator(self.random_state)
        kernel = single_kernel(rows, self.kernel, self.gamma, rng)
        basis = Basis.of_rows(kernel, rows, n_landmarks, rng)
        self.features_ = _orthonormal_features(basis, self.n_components or len(basis))
        self.gamma_ = gamma_of(kernel)
        return self

    @property
    def landmarks_(self) -> np.ndarray | None:
        return self.features_.basis.landmarks

    @property
    def _n_features_out(self) -> int:
        return self.features_.coefficients.shape[1]

    def _features(self, rows: Rows) -> Rows:
        return self.features_.on(rows)


class RandomFourier(KernelTransformer):
    """Random cosine and sine pairs that approximate the Gaussian kernel. Every row has norm 1.

    Parameters
    ----------
    n_components : int, optional
        Output columns, two for each frequency. An odd number leaves its last column to frequency zero.
    gamma : "auto", "scale" or float
        ``"auto"`` is 2 over the median squared distance, and ``"scale"`` is 1 / (n_features × X.var()).
    n_basis : "auto" or int
        Number of frequencies, used if ``n_components`` is not given; 500 by default.
    random_state : int, Generator, RandomState or None
        The seed of the draw.
    working_memory : float
        MiB for blocks.

    Attributes
    ----------
    gamma_ : float

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(2000, 2)) * [2, 1]
    >>> features = RandomFourier(20, random_state=0).fit_transform(X)
    >>> np.allclose(np.linalg.norm(features, axis=1), 1)
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        gamma: float | str = "auto",
        n_basis: int | str = "auto",
        random_state: RandomState = None,
        working_memory: float = 1024,
    ) -> None:
        self.n_components = n_components
        self.gamma = gamma
        self.n_basis = n_basis
        self.random_state = random_state
        self.working_memory = working_memory

    @all_or_nothing
    def fit(self, X: RowsLike, y: ColumnLike = None) -> Self:
        """Choose the bandwidth and draw the frequencies.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, in an array, a sparse matrix, a data frame or a Dask array.
        y : None
            Ignored; it is there for scikit-learn's pipelines.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_kernel_settings("gaussian", self.gamma, "fourier", self.n_basis)
        width = self.n_components
        if width is None:
            width = _USUAL_FEATURES if inputs.is_auto(self.n_basis) else 2 * int(self.n_basis)
        inputs.check_count("n_components", width)
        rows = inputs.rows_of(self, X, reset=True, n_held=MEDIAN_SAMPLE)
        rng = inputs.generator(self.random_state)
        kernel = single_kernel(rows, "gaussian", self.gamma, rng, n_frequencies=width // 2)
        # An odd column is the constant of frequency zero, with an equal share of the squared norm.
        constant = 1 / max(width - 1, 1e-9) if width % 2 else 0.0
        self.basis_ = Basis(kernel, None, constant)
        self.gamma_ = gamma_of(kernel)
        return self

    @property
    def _n_features_out(self) -> int:
        return len(self.basis_)

    def _features(self, rows: Rows) -> Rows:
        return rows.through(self.basis_.design, len(self.basis_))


def _orthonormal_features(basis: Basis, width: int) -> Expansion:
    """The ``width`` leading directions of the landmarks' span."""
    values, vectors = np.linalg.eigh(basis.gram())
    values = values[::-1]
    vectors = vectors[:, ::-1]
    # Repeated landmarks add no direction; their columns are zero, so the width is always as asked.
    rank = min(np.count_nonzero(values > _NEGLIGIBLE_SHARE * values[0]), width)
    coefficients = np.zeros((len(basis), width))
    coefficients[:, :rank] = vectors[:, :rank] / np.sqrt(values[:rank])
    return Expansion(basis, coefficients)
