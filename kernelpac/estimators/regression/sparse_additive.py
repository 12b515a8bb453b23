"""The sparse additive regressor."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kernelpac.aliases import RandomState, RowsLike, Transformer
from kernelpac.blocks import Rows
from kernelpac.core.regression.additive_model import AdditiveModel
from kernelpac.estimators import inputs
from kernelpac.estimators.certified_fit import CertifiedFit, Pilot
from kernelpac.estimators.regression.certified_regressor import CertifiedRegressor
from kernelpac.estimators.regression.effects import Effect, effect_of
from kernelpac.estimators.table_features import TableFeatures, checked_table, input_names
from kernelpac.learners.regression.additive import learn_additive_regressor
from kernelpac.learners.regression.regressor import Regressor
from kernelpac.notices import NotConvergedWarning

# The diagnostics halve each chain and sum its lags in pairs, which needs a few draws.
_FEWEST_DRAWS = 8


class SparseAdditiveRegressor(CertifiedRegressor[AdditiveModel], BaseEstimator):
    """A sum of one curve for each of a few columns, which it selects (Guedj and Alquier's prior).

    It takes a raw table, as ``TableFeatures`` does: any units, text, and missing values. Beyond the
    training range a curve keeps its value at the nearest end. An unseen level adds nothing, which is
    the training rows' average effect.

    Parameters
    ----------
    prior : "gaussian" or "uniform"
        The prior on a model's coefficients. ``"uniform"`` is on the ℓ¹ ball of ``radius``.
    alpha : float
        Each basis function multiplies a model's prior mass by this; between 0 and 1/2.
    max_basis : int
        The most basis functions for one numeric column. The first is a straight line.
    radius : float
        For ``prior="uniform"``, in standard deviations of y.
    categorical : sequence of str or int, optional
        Names or positions of columns that are categories although they hold numbers.
    missing : dict, optional
        For some columns, by name, a list of the values that stand for a gap.
    n_chains, n_draws : int
        Chains, and draws kept from each after a warm-up a quarter as long.
    certificate : "auto", "holdout" or None
        The first two hold rows out. None trains on every row.
    clip : "auto" or float
        The most that one squared error counts for in the certificate. ``"auto"`` is 16 times the
        noise variance found on the pilot. A number must be chosen without looking at these rows.
    coverage : float, optional
        The share of new targets that `predict_interval` must hold, such as 0.9. It takes half of δ.
    target_scale : "linear" or "log"
        ``"log"`` models the logarithm of a positive y. Predictions, intervals, the clip and the bound stay
        in the units of y; effects, ``intercept_`` and ``noise_std_`` are about log y.
    assume_independent : bool
        Take the rows as they are. By default, copies, unnamed groups and series change what counts as a draw.
    confidence : float
        The certificate is true with at least this probability.
    preprocessor : transformer, optional
        Cloned and fitted on pilot rows. Unless it is a ``TableFeatures``, its output columns
        are the ones that are selected and reported.
    random_state : int, Generator, RandomState or None
        The seed. Fix it beforehand: trying several and keeping the best voids a certificate.
    working_memory : float
        MiB for blocks and for sums over the rows.

    Attributes
    ----------
    column_names_ : ndarray of str
        The table's names, or x0, x1, …
    inclusion_probabilities_ : ndarray
        For each column, the posterior probability that it is used; 0 if it was set aside.
    selected_columns_ : list of str
        The columns for which that exceeds 1/2, in the table's order.
    set_aside_ : dict
        For each column that was not a candidate, why: "identifier", "date", "constant" or "empty".
    intercept_, noise_std_ : float
        In the units of y. A prediction is the intercept plus every column's effect, up to the
        floor or the ceiling at which predictions stop.
    r_hat_, effective_sample_size_ : float
        The worst over the noise, the model's size and each column in at least a tenth of the draws.
    converged_ : bool
        False, with a ``NotConvergedWarning``, if R-hat is above 1.05, the effective size is below 100,
        or the ℓ¹ ball refused most proposals. The certificate holds either way.
    certificate_ : RegressionCertificate or None
    counted_rows_ : ndarray
        Numbers of the held-out rows, which the model never saw.
    clip_ : float
    table_features_ : TableFeatures
        The fitted encoding; its ``aligned`` matches a new table's columns by name.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> "bmi" in SparseAdditiveRegressor(random_state=0).fit(X, y).selected_columns_
    True
    """

    def __init__(
        self,
        *,
        prior: str = "gaussian",
        alpha: float = 0.25,
        max_basis: int = 9,
        radius: float = 10.0,
        categorical: Sequence[str | int] | None = None,
        missing: Mapping[str, Sequence[object]] | None = None,
        n_chains: int = 4,
        n_draws: int = 250,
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
        self.prior = prior
        self.alpha = alpha
        self.max_basis = max_basis
        self.radius = radius
        self.categorical = categorical
        self.missing = missing
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.certificate = certificate
        self.clip = clip
        self.coverage = coverage
        self.target_scale = target_scale
        self.assume_independent = assume_independent
        self.confidence = confidence
        self.preprocessor = preprocessor
        self.random_state = random_state
        self.working_memory = working_memory

    def effect(self, column: str | int, *, level: float = 0.95, n_points: int = 100) -> Effect:
        """One column's effect with its credible band.

        Parameters
        ----------
        column : str or int
            The column's name or position.
        level : float
            The posterior probability within the band.
        n_points : int
            The size of the grid over a numeric column.

        Returns
        -------
        Effect
            What the column adds to the prediction, over its range or its levels.
        """
        check_is_fitted(self, "regressor_")
        inputs.check_count("n_points", n_points)
        if not isinstance(level, Real) or not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
        names = self.column_names_.tolist()
        name = names[column] if isinstance(column, Integral) and 0 <= column < len(names) else column
        if name not in names:
            raise ValueError(f"{column!r} is not the name or position of one of the {len(names)} columns.")
        if name in self.set_aside_:
            raise ValueError(f"Column {name!r} was set aside ({self.set_aside_[name]}), so it has no effect.")
        columns = self.table_features_.columns_
        variable = [names[used.position] for used in columns].index(name)
        return effect_of(self.regressor_, variable, str(name), columns[variable], level, n_points)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _check_settings(self) -> None:
        inputs.check_choice("prior", self.prior, ("gaussian", "uniform"))
        if not isinstance(self.alpha, Real) or not 0 < self.alpha < 0.5:
            raise ValueError(f"alpha must lie between 0 and 1/2, not {self.alpha!r}.")
        inputs.check_positive("radius", self.radius)
        for name in ("max_basis", "n_chains", "n_draws"):
            inputs.check_count(name, getattr(self, name))
        if self.n_draws < _FEWEST_DRAWS:
            raise ValueError(
                f"n_draws must be at least {_FEWEST_DRAWS} for the diagnostics, not {self.n_draws}."
            )
        if isinstance(self.categorical, str | Integral):
            raise ValueError(f"categorical must be a list of columns, such as [{self.categorical!r}].")
        if self.categorical is not None and self.preprocessor is not None:
            raise ValueError(
                "Give categorical or a preprocessor, not both; a preprocessor encodes categories itself."
            )

    def _rows(self, X: RowsLike, *, reset: bool) -> Rows:
        preprocessor = self.preprocessor if reset else self.preprocessor_
        if preprocessor is not None:
            return inputs.rows_of(self, X, reset=reset)
        inputs.check_positive("working_memory", self.working_memory)
        return Rows(checked_table(self, X, reset=reset), self.working_memory)

    def _with_column_encoder(self, fit: CertifiedFit) -> tuple[CertifiedFit, TableFeatures | None]:
        """The learner must know which numbers encode which column, so a `TableFeatures` comes last."""
        if isinstance(fit.preprocessor, TableFeatures):
            self._keep_table(fit.preprocessor)
            return fit, None
        categorical = None if self.categorical is None else list(self.categorical)
        table = TableFeatures(
            categorical=categorical, missing=self.missing, working_memory=self.working_memory
        )
        fit, table = fit.with_step(table)
        self._keep_table(table, _output_names(fit.preprocessor))
        return fit, table

    def _keep_table(self, table: TableFeatures, names: list[str] | None = None) -> None:
        """Keep the encoding, with the columns under these ``names`` or else the table's own."""
        own_names = input_names(table)
        self.table_features_ = table
        self.column_names_ = np.array(own_names if names is None else names, dtype=object)
        self.set_aside_ = {
            self.column_names_[own_names.index(name)]: reason for name, reason in table.set_aside_.items()
        }

    def _encoded(self, rows: Rows) -> Rows:
        if not isinstance(self.preprocessor_, TableFeatures):
            rows = inputs.preprocessed(rows, self.preprocessor_)
        return inputs.preprocessed(rows, self.table_features_)

    def _learn(self, pilot: Pilot, rng: np.random.Generator) -> Regressor[AdditiveModel]:
        return learn_additive_regressor(
            pilot.rows,
            pilot.y,
            rng,
            columns=self.table_features_.columns_,
            alpha=self.alpha,
            max_basis=self.max_basis,
            radius=self.radius if self.prior == "uniform" else None,
            n_chains=self.n_chains,
            n_draws=self.n_draws,
            log_target=self.target_scale == "log",
            coverage=self.coverage,
        )

    def _describe_posterior(self) -> None:
        posterior = self.regressor_.posterior
        candidates = [column.position for column in self.table_features_.columns_]
        self.inclusion_probabilities_ = np.zeros(len(self.column_names_))
        self.inclusion_probabilities_[candidates] = posterior.inclusion()
        self.selected_columns_ = self.column_names_[self.inclusion_probabilities_ > 0.5].tolist()
        self.intercept_ = self.regressor_.target.mean
        self.r_hat_, self.effective_sample_size_ = posterior.diagnostics()
        self.converged_ = not any(
            isinstance(finding, NotConvergedWarning) for finding in self.regressor_.findings
        )


def _output_names(preprocessor: Transformer) -> list[str] | None:
    try:
        return [str(name) for name in preprocessor.get_feature_names_out()]
    except AttributeError:  # Also from a Pipeline, which has the method even if a step lacks it.
        return None
