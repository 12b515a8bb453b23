"""Find the columns that matter to a number, and bound the error."""

from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from kernelpac.blocks import Rows
from kernelpac.certificates.split import Split
from kernelpac.core.regression.linear_baseline import linear_predictions
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.request import Column, ReadingOptions, Request
from kernelpac.datasets.sources import check_several, read_dataset, source_kind
from kernelpac.datasets.tables.remarks import note_fitted_table
from kernelpac.estimators.inputs import group_codes, preprocessed
from kernelpac.estimators.regression.sparse_additive import SparseAdditiveRegressor
from kernelpac.estimators.tables.columns import as_levels, as_numbers
from kernelpac.estimators.watching import learn_what_is_familiar
from kernelpac.jobs.result import Result
from kernelpac.jobs.running import job
from kernelpac.notices import blamed_on
from kernelpac.reports.maps import map_sample
from kernelpac.reports.regression import (
    Diagnostics,
    HeldOutErrors,
    RegressionFindings,
    ShownEffect,
    regression_lines,
    regression_report,
)

_MOST_EFFECTS = 24
_IN_RUG = 500


@job
def regress(
    data: Any,
    *,
    labels: Any = None,
    target: Column | None = None,
    groups: Any = None,
    certificate: str | None = "auto",
    clip: float | None = None,
    draws: int | None = None,
    seed: int = 0,
    confidence: float = 0.95,
    **reading: Unpack[ReadingOptions],
) -> Result:
    """Predict a number from the few columns that matter, and bound the error.

    Parameters
    ----------
    data : path, DataFrame or array
        A table or an array file, a pandas or polars frame, or rows.
    labels : array or path, optional
        The number for each row.
    target : str or int, optional
        The table's column of numbers to predict.
    groups : str, array or path, optional
        A table's column of groups, or a group for each row. Items of one group count as one draw.
    certificate : "auto", "holdout" or "none"
        "none" trains on every row.
    clip : float, optional
        The most that one squared error counts for. By default, 16 times the noise variance.
    draws : int, optional
        Draws kept from each chain. More help them mix.
    seed : int
        Trying several and keeping the best certificate voids it.
    confidence : float
        The certificate is true with at least this probability.
    **reading
        How to read the data: see `ReadingOptions`.

    Returns
    -------
    Result
        With a `RegressionCertificate`, and a `SparseAdditiveRegressor` as its model.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> "x1" in kernelpac.regress(X[:, 1:], labels=X[:, 0], draws=20).model.selected_columns_
    True
    """
    data = _read(Request(data, labels, target, groups, **reading))
    assert data.labels is not None
    model = SparseAdditiveRegressor(
        categorical=None if data.layout is None else list(data.layout.categorical) or None,
        certificate=None if certificate == "none" else certificate,
        clip=clip or "auto",
        confidence=confidence,
        random_state=seed,
    )
    model.n_draws = draws or model.n_draws
    with blamed_on(data.source):
        model.fit(data.rows_for(model), data.labels, data.draws)
    learn_what_is_familiar(model, data.rows, data.draws)
    table_facts = {} if data.layout is None else note_fitted_table(model, model.table_features_, data)
    training = np.delete(np.arange(len(data)), model.counted_rows_)
    inclusion = dict(zip(model.column_names_.tolist(), model.inclusion_probabilities_.tolist(), strict=True))
    findings = RegressionFindings(
        certificate=model.certificate_,
        target="the target" if data.layout is None else str(data.layout.target),
        inclusion={name: share for name, share in inclusion.items() if name not in model.set_aside_},
        selected=model.selected_columns_,
        effects=_effects(model, data, training),
        errors=_held_out_errors(model, data, training),
        intercept=model.intercept_,
        noise_std=model.noise_std_,
        diagnostics=Diagnostics(
            model.r_hat_, model.effective_sample_size_, bool(model.converged_), model.n_chains, model.n_draws
        ),
    )
    return Result(
        command="regress",
        data=data,
        certificate=model.certificate_,
        lines=regression_lines(findings),
        details={
            "seed": seed,
            **table_facts,
            "selected_columns": model.selected_columns_,
            "inclusion_probabilities": inclusion,
            "intercept": model.intercept_,
            "noise_std": model.noise_std_,
            "held_out": None if findings.errors is None else _finite(findings.errors._asdict()),
            "diagnostics": _finite(findings.diagnostics._asdict()),
        },
        report=partial(regression_report, findings),
        model=data.deployable(regressor=model),
    )


def _read(request: Request) -> Dataset:
    data = None if source_kind(request) in ("folder", "image") else read_dataset(request, labels="numeric")
    if data is None or data.images is not None:
        raise ValueError(
            f"{request.source} holds images, and regress selects among columns. Give a table of them."
        )
    return check_several(data)


def _held_out_errors(
    model: SparseAdditiveRegressor, data: Dataset, training: np.ndarray
) -> HeldOutErrors | None:
    if not len(model.counted_rows_):
        return None
    y, held_out = data.labels, data.take(model.counted_rows_)
    assert y is not None
    encoded = preprocessed(Rows(data.rows), model.table_features_)
    weights = Split.counting_all(len(held_out), group_codes(held_out.draws, len(held_out))).weights
    answers = (
        model.predict(held_out.rows),
        linear_predictions(encoded, y, training, model.counted_rows_),
        y[training].mean(),
    )
    with np.errstate(over="ignore"):
        ours, linear, mean = (float(weights @ (held_out.labels - answer) ** 2) for answer in answers)
    return HeldOutErrors(len(held_out), ours, linear, mean)


def _effects(model: SparseAdditiveRegressor, data: Dataset, training: np.ndarray) -> list[ShownEffect]:
    """The selected columns' effects, the largest first, with where the training rows lie."""
    effects = sorted(map(model.effect, model.selected_columns_), key=lambda effect: -np.ptp(effect.mean))
    names, shown = model.column_names_.tolist(), []
    for effect in effects[:_MOST_EFFECTS]:
        column = pd.DataFrame(data.rows, copy=False).iloc[:, names.index(effect.name)].iloc[training]
        if effect.categorical:
            counts = pd.Series(as_levels(column)).value_counts()
            shown.append(ShownEffect(effect, counts.reindex(effect.values, fill_value=0).to_numpy()))
        else:
            values = as_numbers(effect.name, column.iloc[map_sample(len(column), _IN_RUG)])
            shown.append(ShownEffect(effect, values[~np.isnan(values)]))
    return shown


def _finite(figures: dict[str, float]) -> dict[str, float | None]:
    """Strict JSON has no infinity, which is the R-hat of chains that never met."""
    return {name: value if np.isfinite(value) else None for name, value in figures.items()}
