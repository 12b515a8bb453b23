"""What `regress` reports of a fitted model: its errors on the held-out rows, and its columns' effects."""

from typing import TypeAlias

import numpy as np
import pandas as pd

from kernelpac.aliases import JsonDict, Transformer
from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan
from kernelpac.columns.encoders import Column
from kernelpac.columns.kinds import CategoryColumn, NumberColumn, as_levels
from kernelpac.columns.measurements import numbers_of
from kernelpac.core.regression.linear_baseline import linear_predictions
from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.inputs import preprocessed
from kernelpac.estimators.regression.gibbs_regressor import GibbsRegressor
from kernelpac.estimators.regression.sparse_additive import SparseAdditiveRegressor
from kernelpac.estimators.table_features import TableFeatures
from kernelpac.jobs.column_findings import TableModel, column_findings
from kernelpac.reports.columns import ColumnFindings
from kernelpac.reports.maps import map_sample
from kernelpac.reports.regression import (
    AdditiveFindings,
    Band,
    Diagnostics,
    HeldOutErrors,
    RegressionFindings,
    ShownEffect,
)

AnyRegressor: TypeAlias = GibbsRegressor | SparseAdditiveRegressor

# Each effect is a plot. More would make the page slow, and show only the smallest.
_MOST_EFFECTS = 24
# More ticks than this under a plot would merge into a bar.
_MOST_RUG_VALUES = 500
# A few bands show a trend in the errors at a glance,
_MOST_BANDS = 5
# and with fewer rows than this, a band's error would be mostly chance.
_FEWEST_ROWS_A_BAND = 30


def findings_of(model: AnyRegressor, data: Dataset, plan: DrawPlan, seed: int) -> RegressionFindings:
    """All that the report and the terminal show."""
    errors, bands = _held_out_errors(model, data, plan)
    columns = None
    if isinstance(encoder_of(model), TableFeatures):
        table_model = TableModel(encoder_of(model), model.regressor_.predict)
        columns = column_findings(table_model, data, model.counted_rows_, seed)
    additive = (
        _additive_findings(model, data, columns) if isinstance(model, SparseAdditiveRegressor) else None
    )
    return RegressionFindings(
        certificate=model.certificate_,
        target=model.target_name_ or "the target",
        log_target=model.target_scale == "log",
        errors=errors,
        bands=bands,
        noise_std=model.noise_std_,
        additive=additive,
        columns=columns,
        gamma=model.gamma_ if isinstance(model, GibbsRegressor) else None,
    )


def details_of(model: AnyRegressor, findings: RegressionFindings) -> JsonDict:
    """The findings for the result's JSON."""
    details: JsonDict = {
        "regressor": "kernel" if isinstance(model, GibbsRegressor) else "additive",
        "log_target": findings.log_target,
        "noise_std": findings.noise_std,
        "held_out": None if findings.errors is None else _finite(findings.errors),
        "by_prediction": [_finite(band) for band in findings.bands],
    }
    if isinstance(model, SparseAdditiveRegressor):
        details["selected_columns"] = model.selected_columns_
        details["inclusion_probabilities"] = _inclusion(model)
        details["intercept"] = model.intercept_
        details["diagnostics"] = _finite(_diagnostics(model))
    return details


def encoder_of(model: AnyRegressor) -> Transformer:
    """The fitted step that turns the data's rows into numbers; None if the model takes them as they are."""
    return model.table_features_ if isinstance(model, SparseAdditiveRegressor) else model.preprocessor_


def training_rows(model: AnyRegressor, data: Dataset) -> np.ndarray:
    """The positions of the rows that were not held out."""
    return np.delete(np.arange(len(data)), model.counted_rows_)


def _held_out_errors(
    model: AnyRegressor, data: Dataset, plan: DrawPlan
) -> tuple[HeldOutErrors | None, list[Band]]:
    """The errors on the held-out rows beside two plain predictors', and in bands of the prediction."""
    counted = model.counted_rows_
    if not len(counted):
        return None, []
    y = data.labels
    assert y is not None
    training = training_rows(model, data)
    rows = data.take(counted).rows
    truth = y[counted]
    weights = plan.counting(counted).weights
    predicted = model.predict(rows)
    intervals = None if model.coverage is None else model.predict_interval(rows)
    linear = linear_predictions(preprocessed(Rows(data.rows), encoder_of(model)), y, training, counted)
    with np.errstate(over="ignore"):
        errors = HeldOutErrors(
            n=len(counted),
            model=float(weights @ (truth - predicted) ** 2),
            linear=float(weights @ (truth - linear) ** 2),
            mean=float(weights @ (truth - y[training].mean()) ** 2),
        )
        return errors, _bands(truth, predicted, intervals, weights)


def _bands(
    truth: np.ndarray, predicted: np.ndarray, intervals: np.ndarray | None, weights: np.ndarray
) -> list[Band]:
    """The rows in bands of about equal size, by their prediction."""
    n_bands = int(np.clip(len(truth) // _FEWEST_ROWS_A_BAND, 1, _MOST_BANDS))
    edges = np.quantile(predicted, np.arange(1, n_bands) / n_bands)
    band_of_row = np.searchsorted(edges, predicted)
    bands = []
    for number in np.unique(band_of_row):
        inside = band_of_row == number
        own_intervals = None if intervals is None else intervals[inside]
        bands.append(_band(truth[inside], predicted[inside], own_intervals, weights[inside]))
    return bands


def _band(
    truth: np.ndarray, predicted: np.ndarray, intervals: np.ndarray | None, weights: np.ndarray
) -> Band:
    coverage = None
    width = None
    if intervals is not None:
        lower, upper = intervals.T
        coverage = float(np.average((lower <= truth) & (truth <= upper), weights=weights))
        width = float(np.average(upper - lower, weights=weights))
    return Band(
        low=float(predicted.min()),
        high=float(predicted.max()),
        n=len(truth),
        typical_error=float(np.average((truth - predicted) ** 2, weights=weights)) ** 0.5,
        coverage=coverage,
        width=width,
    )


def _additive_findings(
    model: SparseAdditiveRegressor, data: Dataset, columns: ColumnFindings | None
) -> AdditiveFindings:
    return AdditiveFindings(
        inclusion={name: share for name, share in _inclusion(model).items() if name not in model.set_aside_},
        selected=model.selected_columns_,
        effects=_shown_effects(model, data, columns),
        intercept=model.intercept_,
        diagnostics=_diagnostics(model),
    )


def _diagnostics(model: SparseAdditiveRegressor) -> Diagnostics:
    return Diagnostics(
        r_hat=model.r_hat_,
        effective_sample_size=model.effective_sample_size_,
        converged=model.converged_,
        n_chains=model.n_chains,
        n_draws=model.n_draws,
    )


def _inclusion(model: SparseAdditiveRegressor) -> dict[str, float]:
    return dict(zip(model.column_names_.tolist(), model.inclusion_probabilities_.tolist(), strict=True))


def _shown_effects(
    model: SparseAdditiveRegressor, data: Dataset, columns: ColumnFindings | None
) -> list[ShownEffect]:
    """The selected columns' effects, the most important first, with where the training rows lie."""
    effects = [model.effect(name) for name in model.selected_columns_]
    assert columns is not None
    ranked = columns.table["column"].tolist()
    effects.sort(key=lambda effect: ranked.index(effect.name))
    names = model.column_names_.tolist()
    fitted = {names[column.position]: column for column in model.table_features_.columns_}
    training = training_rows(model, data)
    table = pd.DataFrame(data.rows, copy=False)
    return [
        ShownEffect(effect, _rug(fitted[effect.name], table, training)) for effect in effects[:_MOST_EFFECTS]
    ]


def _rug(column: Column, table: pd.DataFrame, training: np.ndarray) -> np.ndarray:
    """A sample of a number's values, or the count of each level. Dates and text have none."""
    if isinstance(column, NumberColumn):
        sample = table.iloc[training[map_sample(len(training), _MOST_RUG_VALUES)]]
        values = numbers_of([column], sample)
        return np.asarray(values[~np.isnan(values)])
    if not isinstance(column, CategoryColumn):
        return np.empty(0)
    counts = pd.Series(as_levels(table.iloc[training, column.position])).value_counts()
    return np.asarray(counts.reindex(column.levels, fill_value=0))


def _finite(figures: HeldOutErrors | Band | Diagnostics) -> dict[str, float | None]:
    """Strict JSON has no infinity, which is the R-hat of chains that never met."""
    return {
        name: value if value is not None and np.isfinite(value) else None
        for name, value in figures._asdict().items()
    }
