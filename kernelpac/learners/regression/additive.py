"""Learn a sparse additive regressor: one curve for each of a few columns, which Markov chains select."""

from collections.abc import Sequence

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.columns.date_cycles import DateColumn
from kernelpac.columns.encoders import Column
from kernelpac.columns.kinds import CategoryColumn
from kernelpac.core.regression.additive_basis import learn_terms
from kernelpac.core.regression.additive_model import AdditiveModel, fit_additive
from kernelpac.core.regression.interval_shape import target_range
from kernelpac.learners.regression.regressor import (
    Regressor,
    ResidualModel,
    held_within_range,
    with_error_sizes,
)
from kernelpac.learners.regression.target_scale import TargetScale
from kernelpac.learners.rows import as_rows, n_columns
from kernelpac.notices import NotConvergedWarning

# The usual limit on R-hat, beyond which chains are taken to disagree.
_WORST_R_HAT = 1.05
# So many independent draws give an inclusion probability a standard error of at most 0.05.
_FEWEST_EFFECTIVE_DRAWS = 100
# Where the ℓ¹ ball refuses more than this share of the proposals, the chains mostly stand still.
_MOST_REFUSED = 0.5


def learn_additive_regressor(
    rows: Rows | np.ndarray,
    y: np.ndarray,
    rng: np.random.Generator,
    *,
    columns: Sequence[Column] | None = None,
    alpha: float = 0.25,
    max_basis: int = 9,
    radius: float | None = None,
    n_chains: int = 4,
    n_draws: int = 250,
    log_target: bool = False,
    coverage: float | None = None,
) -> Regressor[AdditiveModel]:
    """Fit all these rows. The settings are those of `SparseAdditiveRegressor`.

    ``columns`` are the table's columns that the rows encode; without them, each number is a column.
    With a ``radius`` the prior is uniform on that ℓ¹ ball, and otherwise Gaussian.

    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> regressor = learn_additive_regressor(X, X[:, 1] + 0.3 * rng.normal(size=200), rng, n_draws=40)
    >>> (regressor.posterior.inclusion() > 0.5).tolist()
    [False, True, False]
    """
    rows = as_rows(rows)
    if columns is None:
        widths = [1] * n_columns(rows)
        categorical = [False] * len(widths)
    else:
        widths = [len(column.suffixes) for column in columns]
        # Free text and a category of many levels are each encoded as one score, which gets a curve.
        categorical = [type(column) in (CategoryColumn, DateColumn) for column in columns]
    target = TargetScale.of(y, is_log=log_target)
    terms = learn_terms(rows, widths, categorical, max_basis, rng)
    posterior = fit_additive(
        rows,
        target.standardised(y),
        terms,
        rng,
        alpha=alpha,
        radius=radius,
        n_chains=n_chains,
        n_draws=n_draws,
    )
    noise_variance = float(np.median(posterior.draws.noise))
    regressor = Regressor(
        posterior=posterior,
        target=target,
        target_range=target_range(y),
        noise_std=target.std * noise_variance**0.5,
        unexplained_share=noise_variance,
        findings=_mixing_findings(posterior),
    )
    regressor = held_within_range(regressor, rows, y)
    return with_error_sizes(
        regressor, rows, y, rng, residual_model=ResidualModel(posterior), coverage=coverage
    )


def _mixing_findings(posterior: AdditiveModel) -> tuple[NotConvergedWarning, ...]:
    """A warning if the chains have not mixed."""
    r_hat, effective_size = posterior.diagnostics()
    refused = posterior.draws.outside_ball
    # Chains that the ball has frozen can agree with each other perfectly.
    if refused > _MOST_REFUSED:
        problem = f"{refused:.0%} of the proposals fell outside the ℓ¹ ball."
        remedy = "To help them mix, raise {radius}."
    elif r_hat > _WORST_R_HAT or effective_size < _FEWEST_EFFECTIVE_DRAWS:
        problem = (
            f"R-hat is {r_hat:.3g} (at most {_WORST_R_HAT} is good) and the effective sample "
            f"size is {effective_size:.0f} (at least {_FEWEST_EFFECTIVE_DRAWS})."
        )
        remedy = "To help them mix, raise {n_draws}."
    else:
        return ()
    fact = (
        f"The chains have not mixed: {problem} Inclusion probabilities and credible bands may be "
        "off; any certificate is still valid."
    )
    return (NotConvergedWarning(fact, remedy),)
