"""The spectrum of a covariance: of independent rows, or over a period."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from kernelpac.aliases import JsonDict
from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan
from kernelpac.core.covariance.factor_loadings import factor_loadings
from kernelpac.core.covariance.resampling import Bands, resampled_bands
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.tables.weights import read_weights
from kernelpac.estimators.inputs import generator
from kernelpac.estimators.spectra.robust_covariance import RobustCovariance, width_for_cache
from kernelpac.jobs.covariance_tables import combinations_table, loadings_table
from kernelpac.jobs.preparing.pixel_rows import image_shape
from kernelpac.jobs.preparing.plans import deployable, plan_of
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.spectrum_fit import (
    USUAL_EIGENVALUES,
    Weights,
    bands_from_scores,
    limits_table,
    planned_rows,
    resampling_units,
    spectrum_details,
)
from kernelpac.jobs.spectrum_scores import Scores, covariance_scores, with_gaps_filled
from kernelpac.notices import AssumptionWarning, ScarceDataWarning, blamed_on, warn
from kernelpac.reports.covariance import covariance_report
from kernelpac.reports.covariance_account import covariance_account, covariance_lines
from kernelpac.reports.covariance_findings import CovarianceFindings
from kernelpac.reports.items import Items
from kernelpac.reports.spectrum import Scaling

# More factors than this make a list that nobody reads, so the components are named instead.
_MAX_NAMED_FACTORS = 12


def linear_spectrum(
    data: Dataset,
    k: int | None,
    *,
    some_columns: str,
    kurtosis: float | None,
    shrinkage: bool,
    ordered: bool,
    weights: Weights | None,
    standardize: bool,
    seed: int,
    confidence: float,
) -> Result:
    """Fit ``k`` eigenvalues of the covariance. ``some_columns`` names those used, if not all are."""
    combinations = _read_combinations(weights, data)
    model = RobustCovariance(
        _n_components(k, data),
        kurtosis_bound=kurtosis or "auto",
        shrinkage="auto" if shrinkage else None,
        standardize=standardize,
        ordered=ordered,
        confidence=confidence,
        random_state=seed,
    )
    originals, plan = planned_rows(model, data)
    with blamed_on(data.source):
        model.fit(originals.X, groups=plan)
    scores = covariance_scores(model, originals)
    filled = (
        replace(originals, rows=with_gaps_filled(model, originals.rows)) if scores.n_gaps.any() else originals
    )
    findings = _findings(model, filled, plan, scores, seed)
    spreads = None if combinations is None else combinations_table(model, combinations, filled)
    findings = replace(findings, spreads=spreads, some_columns=some_columns)
    _warn_of_dominant_column(findings, data.column_names)
    account = covariance_account(findings)
    if len(originals) < len(data):
        scores = covariance_scores(model, data)
    return Result(
        command="spectrum",
        data=data,
        certificate=model.certificate_,
        finding=account.finding,
        guarantee=account.guarantee,
        lines=covariance_lines(findings, account),
        details=_details(model, findings, seed),
        report=partial(covariance_report, findings, account),
        model=deployable(data, spectrum=model),
        n_groups=plan_of(data).n_groups,
        tables=_tables(model, findings, scores.table(data)),
    )


def _read_combinations(weights: Weights | None, data: Dataset) -> pd.DataFrame | None:
    """A row for each column of the data, and a column for each combination that the user asks about."""
    if weights is None:
        return None
    columns = range(data.rows.shape[1]) if data.table is None else data.table.columns
    return read_weights(weights, [str(name) for name in columns])


def _n_components(k: int | None, data: Dataset) -> int:
    width = data.rows.shape[1]
    if k is not None and k > width:
        fact = f"{data.source} has no more eigenvalues than columns,"
        warn(ScarceDataWarning(fact, f"so {{k}} is lowered to {width:,}."))
    return min(k or USUAL_EIGENVALUES, width)


def _findings(
    model: RobustCovariance, data: Dataset, plan: DrawPlan, scores: Scores, seed: int
) -> CovarianceFindings:
    """What the fit shows about the rows that it was given."""
    # Images show a component by pictures, and other rows by the loadings of named columns.
    bands = None if data.has_images else _bands(model, data, plan, scores, seed)
    factors = None
    if not data.has_images and 2 <= model.estimated_rank_ <= _MAX_NAMED_FACTORS:
        factors = factor_loadings(np.asarray(data.rows), model.weights_, model.estimated_rank_)
    assert scores.is_capped is not None
    row_names = data.items if data.dates is None else data.dates.tolist()
    return CovarianceFindings(
        certificate=model.certificate_,
        estimates=model.eigenvalues_,
        components=model.components_,
        location=model.location_,
        variances=model.variances_,
        weights=model.weights_,
        scales=model.scale_ if model.standardize else None,
        rank=model.estimated_rank_,
        shrinkage=model.shrinkage_,
        items=Items(row_names, data.images, lines=data.lines),
        rows=np.asarray(data.rows),
        is_capped=scores.is_capped,
        n_gaps=int(scores.n_gaps.sum()),
        scores=scores.values,
        factors=factors,
        other_columns=data.other_columns,
        image_shape=image_shape(data),
        columns=None if bands is None else data.column_names,
        bands=None if bands is None else bands.loadings,
        resampled=bands_from_scores(model, plan, scores.values, seed) if bands is None else bands.eigenvalues,
    )


def _bands(model: RobustCovariance, data: Dataset, plan: DrawPlan, scores: Scores, seed: int) -> Bands:
    rows = Rows(np.asarray(data.rows), width=width_for_cache(len(model.location_)))
    offsets = rows.through(lambda block: (block - model.location_) / model.scale_)
    return resampled_bands(
        offsets,
        *resampling_units(model, plan, scores.values),
        model.eigenvalues_,
        model.components_,
        model.confidence,
        generator(seed),
        standardized=model.standardize,
    )


def _warn_of_dominant_column(findings: CovarianceFindings, names: list[str]) -> None:
    if (at := findings.dominant_column) is not None:
        fact = f"Most of the variance, {findings.variances[at] / findings.total:.0%}, is in {names[at]!r}."
        warn(AssumptionWarning(fact, "If the columns are in different units, use {standardize=True}."))


def _details(model: RobustCovariance, findings: CovarianceFindings, seed: int) -> JsonDict:
    combinations = None
    if findings.spreads is not None:
        # JSON has no infinity.
        combinations = findings.spreads.astype(object).replace({np.inf: None}).to_dict("records")
    scaling = Scaling(0, model.scale_) if model.standardize else None
    return {
        "kernel": "linear",
        "rank": model.rank_,
        "estimated_rank": model.estimated_rank_,
        "shrinkage": model.shrinkage_,
        "n_gaps": findings.n_gaps,
        "n_capped": int(findings.is_capped.sum()),
        "n_above_rest": model.certificate_.n_above_rest,
        "combinations": combinations,
        **spectrum_details(model, scaling, seed),
    }


def _tables(
    model: RobustCovariance, findings: CovarianceFindings, scores: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    tables = {"spectrum.csv": limits_table(model, findings.resampled), "scores.csv": scores}
    if findings.columns is not None and findings.bands is not None:
        tables["loadings.csv"] = loadings_table(findings.columns, model.components_, findings.bands)
    if findings.spreads is not None:
        tables["combinations.csv"] = findings.spreads
    return tables
