"""Predict a number, with intervals if asked, and bound the error."""

from functools import partial
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd

from kernelpac.aliases import ColumnLike, RowsLike
from kernelpac.certificates.draws import DrawPlan
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.request import Column, ReadingOptions, Request
from kernelpac.datasets.sources import check_several, read_dataset, source_kind
from kernelpac.estimators.certified_fit import count_nothing, hold_out
from kernelpac.estimators.inputs import generator
from kernelpac.estimators.planning import plan_draws
from kernelpac.estimators.regression.gibbs_regressor import GibbsRegressor
from kernelpac.estimators.regression.sparse_additive import SparseAdditiveRegressor
from kernelpac.jobs.column_findings import column_tables
from kernelpac.jobs.preparing.plans import (
    context_of,
    deployable,
    plan_of,
    preprocessor_for,
    rows_for,
    table_settings,
    text_by_few_cells,
)
from kernelpac.jobs.preparing.regressor_choice import kernel_does_better
from kernelpac.jobs.preparing.table_remarks import note_fitted_table
from kernelpac.jobs.regression_findings import AnyRegressor, details_of, encoder_of, findings_of
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.running import job
from kernelpac.notices import InputError, announce, blamed_on
from kernelpac.reports.regression import (
    regression_finding,
    regression_lines,
    regression_report,
    why_above_limit,
)

_KERNEL_CHOSEN = "The kernel regressor is used: in training, it clearly beat one curve for each column."


class _Settings(TypedDict):
    """The parameters that both regressors take."""

    certificate: str | None
    clip: float | str
    coverage: float | None
    target_scale: str
    confidence: float
    random_state: int


@job
def regress(
    data: RowsLike,
    *,
    labels: ColumnLike | None = None,
    target: Column | None = None,
    groups: ColumnLike | None = None,
    assume_independent: bool = False,
    ordered: bool | None = None,
    regressor: str | None = None,
    coverage: float | None = None,
    log_target: bool = False,
    certificate: str | None = "auto",
    clip: float | None = None,
    draws: int | None = None,
    seed: int = 0,
    confidence: float = 0.95,
    **reading: Unpack[ReadingOptions],
) -> Result:
    """Predict a number from a table's other columns, and bound the error.

    Returns
    -------
    Result
        With a `RegressionCertificate`, and a `SparseAdditiveRegressor` or a `GibbsRegressor` as its model.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> "x1" in kernelpac.regress(X[:, 1:], labels=X[:, 0], draws=20).model.selected_columns_
    True
    """
    if regressor == "kernel" and draws is not None:
        raise InputError("The kernel regressor has no chains.", "Leave out {draws}.")
    dataset = _read(Request.of(locals()))
    settings = _Settings(
        certificate=None if certificate == "none" else certificate,
        clip="auto" if clip is None else clip,
        coverage=coverage,
        target_scale="log" if log_target else "linear",
        confidence=confidence,
        random_state=seed,
    )
    model = (
        _kernel_model(dataset, settings)
        if regressor == "kernel"
        else _additive_model(dataset, settings, draws)
    )
    remarks = []
    with blamed_on(dataset.source):
        plan = _plan(dataset, model)
        pilot = _pilot_of(model, plan, seed)
        may_switch = regressor is None and draws is None
        if may_switch and kernel_does_better(dataset, plan, pilot, seed, log_target=log_target):
            model = _kernel_model(dataset, settings)
            remarks.append(_KERNEL_CHOSEN)
        _fit(model, dataset, plan)
    # One seed and one plan give one split. With another, the choice would have seen counted rows.
    assert not np.isin(model.counted_rows_, pilot).any()
    table_facts = note_fitted_table(model, encoder_of(model), dataset) if dataset.is_table else {}
    findings = findings_of(model, dataset, plan, seed)
    return Result(
        command="regress",
        data=dataset,
        certificate=model.certificate_,
        finding=regression_finding(findings),
        conclusion=why_above_limit(model.certificate_),
        lines=[*remarks, *regression_lines(findings)],
        details={"seed": seed, **table_facts, **details_of(model, findings)},
        report=partial(regression_report, findings),
        tables=column_tables(findings.columns),
        model=deployable(dataset, regressor=model),
        n_groups=plan.n_groups,
    )


def _read(request: Request) -> Dataset:
    refusal = f"{request.source} holds images, and regress selects among columns. Give a table of them."
    if source_kind(request) in ("folder", "image"):
        raise ValueError(refusal)
    data = read_dataset(request, labels="numeric")
    if data.has_images:
        raise ValueError(refusal)
    return check_several(data)


def _kernel_model(data: Dataset, settings: _Settings) -> GibbsRegressor:
    return GibbsRegressor(preprocessor=preprocessor_for(data), **settings)


def _additive_model(data: Dataset, settings: _Settings, draws: int | None) -> SparseAdditiveRegressor:
    model = SparseAdditiveRegressor(**table_settings(data), **settings)
    if draws is not None:
        model.set_params(n_draws=draws)
    return model


def _plan(data: Dataset, model: AnyRegressor) -> DrawPlan:
    """Which rows are one draw. The checks run here, once, so that either regressor gets the same plan."""
    rows = rows_for(model, data)
    plan = plan_of(data).with_evidence(*text_by_few_cells(data))
    announce(plan.notices)
    if model.certificate is None:
        return plan
    return plan_draws(rows, data.labels, plan, context=context_of(data))


def _pilot_of(model: AnyRegressor, plan: DrawPlan, seed: int) -> np.ndarray:
    """The rows that either regressor will learn from."""
    split_rule = count_nothing if model.certificate is None else hold_out
    return np.sort(split_rule(plan, generator(seed)).pilot)


def _fit(model: AnyRegressor, data: Dataset, plan: DrawPlan) -> None:
    # The certificate speaks of the target by the series' name.
    model.fit(rows_for(model, data), pd.Series(data.labels, name=data.target_name), plan)
