"""What the two kinds of spectrum share: the fit, and its figures."""

from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.preprocessing import StandardScaler

from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.planning import plan_draws
from kernelpac.estimators.spectra.kernel_spectrum import KernelSpectrum
from kernelpac.estimators.spectra.robust_covariance import MOST_ORDERED_COLUMNS, RobustCovariance
from kernelpac.jobs.preparing.plans import plan_of_originals
from kernelpac.jobs.preparing.standardizing import pilot_scaler
from kernelpac.notices import blamed_on
from kernelpac.reports.spectrum import Scaling


def fit_spectrum(
    model: KernelSpectrum | RobustCovariance,
    data: Dataset,
    standardize: bool,
    seed: int,
) -> tuple[Dataset, StandardScaler | None, Scaling | None]:
    """Fit ``model``, and return the data as it saw them."""
    (fitted, plan), ordered = plan_of_originals(data), getattr(model, "ordered", False)
    plan = replace(
        plan,
        items=plan.items if fitted.dates is None else fitted.dates.tolist(),
        # Scaled rows lose their names.
        columns=tuple(map(str, getattr(fitted.rows, "columns", ()))),
    )
    if not ordered:
        # Images come folder by folder, which would pass for a drift in time.
        may_be_period = (
            isinstance(model, RobustCovariance)
            and fitted.images is None
            and fitted.rows.shape[1] <= MOST_ORDERED_COLUMNS
        )
        plan = plan_draws(
            fitted.X,
            None,
            plan,
            purpose="period" if may_be_period else "describe",
        )
    scaler, scaling = None, None
    if standardize:
        scaler, rest = pilot_scaler(fitted, plan, seed, ordered=ordered)
        scaling = Scaling(len(fitted) - len(rest), scaler.scale_, "first" if ordered else "random")
        fitted, plan = fitted.take(rest, scaler.transform), plan.take(rest)
    with blamed_on(data.source):
        model.fit(fitted.X, groups=plan)
    return fitted, scaler, scaling


def spectrum_details(
    model: KernelSpectrum | RobustCovariance, scaling: Scaling | None, seed: int
) -> dict[str, Any]:
    return {
        "seed": seed,
        "eigenvalues": model.eigenvalues_.tolist(),
        "n_separated": model.certificate_.n_separated,
        "scaling": None if scaling is None else {"n_rows": scaling.n_rows, "scales": scaling.scales.tolist()},
    }


def limits_table(model: KernelSpectrum | RobustCovariance) -> pd.DataFrame:
    limits = model.certificate_
    return pd.DataFrame({"lower": limits.lower, "estimate": model.eigenvalues_, "upper": limits.upper})
