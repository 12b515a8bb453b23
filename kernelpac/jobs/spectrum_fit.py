"""What the two kinds of spectrum share: the plan, and the figures."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kernelpac.aliases import FilePath, JsonDict
from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan, Timeline
from kernelpac.checks.planning import Purpose
from kernelpac.checks.stretches import autocorrelation_time
from kernelpac.core.covariance.resampling import resampled_bands
from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.inputs import generator
from kernelpac.estimators.planning import plan_draws
from kernelpac.estimators.spectra.kernel_spectrum import KernelSpectrum
from kernelpac.estimators.spectra.robust_covariance import MOST_ORDERED_COLUMNS, RobustCovariance
from kernelpac.jobs.preparing.plans import context_of, plan_of_originals
from kernelpac.notices import announce
from kernelpac.reports.spectrum import Scaling
from kernelpac.reports.spectrum_plots import worth_showing

# Without ``k``. A scree plot seldom needs more, and each further one takes a share of δ from the others.
USUAL_EIGENVALUES = 10
# A series is cut into at least this many blocks, however long its memory, or resamples would hardly differ.
_MIN_BLOCKS = 8
# Without loadings, this many eigenvalues are resampled. The work grows as the cube of their number.
_MAX_RESAMPLED = 50
# Combinations of columns: a file, a frame, a vector in the columns' order, or weights by the columns' names.
Weights: TypeAlias = FilePath | pd.DataFrame | ArrayLike | Mapping[str, float]


def planned_rows(model: KernelSpectrum | RobustCovariance, data: Dataset) -> tuple[Dataset, DrawPlan]:
    """The rows to fit ``model`` on, which are no copies of pictures, and their draws."""
    originals, plan = plan_of_originals(data)
    context = context_of(originals)
    if originals.dates is not None:
        context = replace(context, items=originals.dates.tolist())
    if isinstance(model, RobustCovariance) and model.ordered:
        announce(plan.notices)
        return originals, replace(plan, timeline=Timeline.of_file(len(originals), context.items))
    # Images come folder by folder, which would pass for a drift in time.
    may_be_period = (
        isinstance(model, RobustCovariance)
        and not originals.has_images
        and originals.rows.shape[1] <= MOST_ORDERED_COLUMNS
    )
    purpose: Purpose = "period" if may_be_period else "describe"
    return originals, plan_draws(originals.X, None, plan, purpose=purpose, context=context)


def spectrum_details(
    model: KernelSpectrum | RobustCovariance, scaling: Scaling | None, seed: int
) -> JsonDict:
    """What result.json says of either kind of spectrum."""
    return {
        "seed": seed,
        "eigenvalues": model.eigenvalues_.tolist(),
        "n_separated": model.certificate_.n_separated,
        "scaling": None if scaling is None else {"n_rows": scaling.n_rows, "scales": scaling.scales.tolist()},
    }


def limits_table(model: KernelSpectrum | RobustCovariance, resampled: np.ndarray) -> pd.DataFrame:
    """Each eigenvalue's limits, estimate and resampled band, and whether the limits are vacuous."""
    limits = model.certificate_
    columns = {"lower": limits.lower, "estimate": model.eigenvalues_, "upper": limits.upper}
    if isinstance(model, RobustCovariance):
        columns["upper_capped"] = model.certificate_.upper_capped
    return pd.DataFrame(columns).assign(
        resampled_lower=resampled[0], resampled_upper=resampled[1], vacuous=~worth_showing(limits)
    )


def resampling_units(
    model: KernelSpectrum | RobustCovariance, plan: DrawPlan, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's weight, and its block: its draw, or its stretch of a series."""
    weights = model.weights_ if isinstance(model, RobustCovariance) else np.ones(len(scores))
    if isinstance(model, RobustCovariance) and model.certificate_.ordered:
        return weights, _blocks_in_time(plan, np.nan_to_num(scores[:, 0]))
    if plan.draws is None:
        return weights, np.arange(len(scores))
    return weights / np.bincount(plan.draws)[plan.draws], plan.draws


def bands_from_scores(
    model: KernelSpectrum | RobustCovariance, plan: DrawPlan, scores: np.ndarray, seed: int
) -> np.ndarray:
    """The ends of each eigenvalue's resampled band, where no loadings are wanted. Late ones are NaN."""
    count = min(scores.shape[1], _MAX_RESAMPLED)
    ends = np.full((2, scores.shape[1]), np.nan)
    ends[:, :count] = resampled_bands(
        Rows(scores[:, :count].astype(np.float64)),
        *resampling_units(model, plan, scores),
        model.eigenvalues_[:count],
        np.eye(count),
        model.confidence,
        generator(seed),
        standardized=False,
    ).eigenvalues
    return ends


def _blocks_in_time(plan: DrawPlan, first_scores: np.ndarray) -> np.ndarray:
    """Each row's block, where blocks outlast the memory of the first component and of its volatility."""
    n = len(first_scores)
    order = np.arange(n) if plan.timeline is None else np.argsort(plan.timeline.steps, kind="stable")
    series = first_scores[order]
    # The cube root is the usual length for a block bootstrap.
    length = max(n ** (1 / 3), 2 * autocorrelation_time(series), 2 * autocorrelation_time(np.abs(series)))
    return np.argsort(order) // math.ceil(min(length, n / _MIN_BLOCKS))
