"""What the two kinds of spectrum share: the fit, and its figures."""

from typing import Any

import pandas as pd
from sklearn.preprocessing import StandardScaler

from kernelpac.datasets.dataset import Dataset, with_assumptions
from kernelpac.datasets.item_names import naming_items
from kernelpac.datasets.standardizing import pilot_scaler
from kernelpac.estimators.spectra.kernel_spectrum import KernelSpectrum
from kernelpac.estimators.spectra.robust_covariance import RobustCovariance
from kernelpac.notices import (
    blamed_on,
)
from kernelpac.reports.spectrum import Scaling


def fit_spectrum(
    model: KernelSpectrum | RobustCovariance,
    data: Dataset,
    standardize: bool,
    seed: int,
    caveats: dict[str, list[str]],
) -> tuple[Dataset, StandardScaler | None, Scaling | None]:
    """Fit ``model``, qualify its certificate by ``caveats``, and return the data as it saw them."""
    distinct, ordered = data.distinct(), getattr(model, "ordered", False)
    fitted, scaler, scaling = distinct, None, None
    if standardize:
        scaler, fitted = pilot_scaler(distinct, seed, ordered=ordered)
        scaling = Scaling(len(distinct) - len(fitted), scaler.scale_, "first" if ordered else "random")
    with blamed_on(data.source), naming_items(fitted):
        model.fit(fitted.X, **fitted.fit_arguments)
    model.certificate_ = with_assumptions(model.certificate_, data).qualified(**caveats)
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
