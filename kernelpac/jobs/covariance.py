"""The spectrum of a covariance: of independent rows, or over a period."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from kernelpac.blocks import Rows
from kernelpac.blocks.spill import rows_at
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.tables.weights import read_weights
from kernelpac.estimators.spectra.robust_covariance import RobustCovariance
from kernelpac.jobs.preparing.plans import deployable, plan_of, plan_of_originals
from kernelpac.jobs.preparing.standardizing import shared_pilot
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.spectrum_fit import fit_spectrum, limits_table, spectrum_details
from kernelpac.notices import AssumptionWarning, ReadingWarning, ScarceDataWarning, warn
from kernelpac.reports.covariance import (
    CovarianceFindings,
    covariance_finding,
    covariance_lines,
    covariance_report,
)
from kernelpac.reports.items import Items

USUAL_EIGENVALUES = 10
_DOMINANT_SHARE = 0.9


def linear_spectrum(
    data: Dataset,
    k: int | None,
    *,
    kurtosis: float | None,
    ordered: bool,
    weights: Any,
    standardize: bool,
    seed: int,
    confidence: float,
) -> Result:
    """Fit ``k`` eigenvalues of the covariance. Without ``kurtosis``, its bound is estimated."""
    width = data.rows.shape[1]
    columns = [str(name) for name in getattr(data.rows, "columns", range(width))]
    combinations = None if weights is None else read_weights(weights, columns)
    if k is not None and k > width:
        warn(
            ScarceDataWarning(
                f"{data.source} has no more eigenvalues than columns,", f"so {{k}} is lowered to {width:,}."
            )
        )
    model = RobustCovariance(
        min(k or USUAL_EIGENVALUES, width),
        kurtosis_bound=kurtosis or "auto",
        ordered=ordered,
        confidence=confidence,
        random_state=seed,
    )
    fitted, scaler, scaling = fit_spectrum(model, data, standardize, seed)
    items = Items(fitted.items if fitted.dates is None else fitted.dates.tolist(), fitted.images)
    spreads = None if combinations is None else _spreads(model, combinations, scaler, fitted)
    names, variances = data.column_names, model.variances_
    if not standardize and width > 1 and variances.max() > _DOMINANT_SHARE * variances.sum():
        warn(
            AssumptionWarning(
                f"Most of the variance, {variances.max() / variances.sum():.0%}, is in "
                f"{names[variances.argmax()]!r}.",
                "If the columns are in different units, use {standardize=True}.",
            )
        )
    findings = CovarianceFindings(
        certificate=model.certificate_,
        estimates=model.eigenvalues_,
        components=model.components_,
        location=model.location_,
        variances=variances,
        weights=model.weights_,
        items=items,
        spreads=spreads,
        rows=np.asarray(fitted.rows),
        columns=names if data.images is None else None,
        image_shape=_image_shape(data),
        scores=None if data.images is None else model.transform(fitted.X),
        scaling=scaling,
    )
    tables = {"spectrum.csv": limits_table(model)}
    if data.images is None:
        loadings = {f"component_{at}": axis for at, axis in enumerate(model.components_, start=1)}
        tables["loadings.csv"] = pd.DataFrame({"column": names, **loadings})
    if spreads is not None:
        tables["combinations.csv"] = spreads
    return Result(
        command="spectrum",
        data=data,
        certificate=model.certificate_,
        finding=covariance_finding(findings),
        lines=covariance_lines(findings),
        details={
            "kernel": "linear",
            "rank": model.rank_,
            "n_above_rest": model.certificate_.n_above_rest,
            "combinations": None
            if spreads is None
            else spreads.astype(object).replace({np.inf: None}).to_dict("records"),
            **spectrum_details(model, scaling, seed),
        },
        report=partial(covariance_report, findings),
        model=deployable(data, scaling=scaler, spectrum=model),
        n_groups=plan_of(data).n_groups,
        tables=tables,
    )


def _spreads(
    model: RobustCovariance, weights: pd.DataFrame, scaler: StandardScaler | None, fitted: Dataset
) -> pd.DataFrame:
    """The standard deviation of each combination, with limits, in the data's own units."""
    found = []
    for name, column in weights.items():
        theta = column.to_numpy() * (1 if scaler is None else scaler.scale_)
        lower, upper = model.certificate_.energy_interval(theta)
        variance = (
            np.var(np.asarray(fitted.rows) @ theta)
            if model.covariance_ is None
            else theta @ model.covariance_ @ theta
        )
        found.append((str(name), *np.sqrt([lower, max(variance, 0), upper]).tolist()))
    return pd.DataFrame(found, columns=["combination", "lower", "estimate", "upper"])


def _image_shape(data: Dataset) -> tuple[int, ...] | None:
    """The shape in which a row is a picture, if it is one."""
    if data.features is None or data.features.kind != "pixels":
        return None
    side = math.isqrt(data.rows.shape[1] // (3 if data.features.color else 1))
    return (side, side, 3) if data.features.color else (side, side)


def grey_if_colourless(data: Dataset, seed: int) -> Dataset:
    """Three equal channels would make the covariance nine times as large, and tell nothing more.

    The pilot's images decide.
    """
    shape = _image_shape(data)
    if data.features is None or shape is None or len(shape) == 2:
        return data
    channels = Rows(data.rows).through(lambda block: block.reshape(len(block), -1, 3))
    coloured = channels.through(lambda block: np.ptp(block, axis=2).any(axis=1)).collect()
    if coloured[data.originals[shared_pilot(plan_of_originals(data)[1], seed)]].any():
        return data
    grey = data.features.set_params(color=False)
    if coloured.any():
        fact = f"Nearly all images are grey, so those in colour are read as grey too: {coloured.sum():,}."
        warn(ReadingWarning(fact))
        return replace(data, features=grey, rows=grey.transform(data.images))
    return replace(
        data, features=grey, rows=rows_at(data.rows, np.arange(len(data)), lambda block: block[:, ::3])
    )
