"""The leading eigenvalues of a covariance or a kernel, with intervals."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from kernelpac.blocks import Rows
from kernelpac.blocks.spill import rows_at
from kernelpac.datasets.dataset import Dataset, with_assumptions
from kernelpac.datasets.request import ReadingOptions, Request
from kernelpac.datasets.sources import read_for_fitting
from kernelpac.datasets.standardizing import pilot_scaler, shared_pilot
from kernelpac.datasets.tables.numbers import complete_numbers
from kernelpac.estimators.spectra.kernel_spectrum import KernelSpectrum
from kernelpac.estimators.spectra.robust_covariance import MOST_COLUMNS, RobustCovariance
from kernelpac.jobs.result import Result
from kernelpac.jobs.running import job
from kernelpac.notices import (
    AssumptionWarning,
    InputError,
    ReadingWarning,
    ScarceDataWarning,
    blamed_on,
    warn,
)
from kernelpac.reports.covariance import CovarianceFindings, covariance_lines, covariance_report
from kernelpac.reports.items import Items
from kernelpac.reports.spectrum import Scaling, spectrum_lines, spectrum_report

# A kernel's basis grows with the count, and the work as its cube.
MOST_EIGENVALUES = 1000
_USUAL_EIGENVALUES = 10
_DOMINANT_SHARE = 0.9


@job
def spectrum(
    data: Any,
    *,
    k: int | None = None,
    kernel: str | None = None,
    kurtosis_bound: float | None = None,
    gamma: float | None = None,
    standardize: bool = False,
    groups: Any = None,
    group_by_folder: bool = False,
    features: Any = "auto",
    model: Any = None,
    no_copy_detection: bool = False,
    seed: int = 0,
    confidence: float = 0.95,
    **reading: Unpack[ReadingOptions],
) -> Result:
    """Estimate the leading eigenvalues of a covariance or a kernel, with intervals.

    Parameters
    ----------
    data : path, DataFrame or array
        A folder of images, a table or an array file; a pandas or polars frame; rows, images or their paths.
    k : int, optional
        The number of eigenvalues: by default 10, and at most 1,000.
    kernel : "linear" or "gaussian", optional
        "linear" gives the covariance. It is the default for rows, as "gaussian" is for images.
    kurtosis_bound : float, optional
        Implies "linear". A limit on the kurtosis in every direction; by default it is estimated.
    gamma : float, optional
        Implies "gaussian", the kernel exp(−γ‖x − y‖²). By default the data set it.
    standardize : bool
        Scale the columns, by a pilot of rows that is then left out.
    groups : str, array or path, optional
        A table's column of groups, or a group for each row. Items of one group count as one draw.
    group_by_folder : bool
        Each sub-folder below the class is a group; if there are none so deep, each first-level one.
    features : "auto", "gradients", "pixels", "pretrained", array or path
        How images are described. An array or a ``.npy`` file has your own row for each image.
    model : str or path, optional
        The pretrained model, on huggingface.co or on disk.
    no_copy_detection : bool
        Count each image as a draw of its own, even if it is a copy of another.
    seed : int
        Trying several and keeping the best certificate voids it.
    confidence : float
        The certificate is true with at least this probability.
    **reading
        How to read the data: see `ReadingOptions`.

    Returns
    -------
    Result
        Its ``table`` has each eigenvalue's ``lower`` limit, ``estimate`` and ``upper`` limit.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> kernelpac.spectrum(X, k=2, kernel="gaussian").table.shape
    (2, 3)
    """
    request = Request(
        data, None, None, groups, group_by_folder, features, model, not no_copy_detection, **reading
    )
    if (k or 0) > MOST_EIGENVALUES:
        raise InputError(f"{k} is above the limit of {MOST_EIGENVALUES} eigenvalues.", "Lower {k}.")
    kernel = _kernel_asked_for(kernel, gamma, kurtosis_bound)
    # Only components of pixels can be drawn as images.
    auto = "pixels" if kernel == "linear" else None
    data, facts = read_for_fitting(request, labels="ignored", auto=auto), dict[str, Any]()
    caveats: dict[str, list[str]] = {}
    if data.layout is not None:
        data, facts, caveats = complete_numbers(data, seed)
    shared: dict[str, Any] = {
        "standardize": standardize,
        "seed": seed,
        "confidence": confidence,
        "caveats": caveats,
    }
    if kernel == "linear" or (kernel is None and data.images is None):
        result = linear_spectrum(_grey_if_colourless(data, seed), k, kurtosis=kurtosis_bound, **shared)
    else:
        result = gaussian_spectrum(data, k or _USUAL_EIGENVALUES, gamma=gamma, **shared)
    return replace(result, details=result.details | facts)


def gaussian_spectrum(
    data: Dataset,
    k: int,
    *,
    gamma: float | None,
    standardize: bool,
    seed: int,
    confidence: float,
    caveats: dict[str, list[str]] | None = None,
) -> Result:
    """Fit ``k`` eigenvalues of the Gaussian kernel. Without ``gamma``, the data set the bandwidth."""
    model = KernelSpectrum(k, gamma=gamma or "auto", confidence=confidence, random_state=seed)
    fitted, scaler, scaling = _fit(model, data, standardize, seed, caveats or {})
    certificate, estimates = model.certificate_, model.eigenvalues_
    scores = None if data.images is None else model.transform(fitted.X)
    return Result(
        command="spectrum",
        data=data,
        certificate=certificate,
        lines=spectrum_lines(certificate, scaling),
        details={"kernel": "gaussian", "gamma": model.gamma_, **_details(model, scaling, seed)},
        report=partial(
            spectrum_report,
            certificate,
            estimates,
            Items(fitted.items, fitted.images),
            scores,
            scaling=scaling,
        ),
        model=data.deployable(scaling=scaler, spectrum=model),
        tables={"spectrum.csv": _bands(model)},
    )


def linear_spectrum(
    data: Dataset,
    k: int | None,
    *,
    kurtosis: float | None,
    standardize: bool,
    seed: int,
    confidence: float,
    caveats: dict[str, list[str]] | None = None,
) -> Result:
    """Fit ``k`` eigenvalues of the covariance. Without ``kurtosis``, its bound is estimated."""
    width = data.rows.shape[1]
    if width > MOST_COLUMNS:
        raise InputError(
            f"{data.source} has {width:,} columns, above the limit of {MOST_COLUMNS:,} for a covariance.",
            "Use {kernel=gaussian}.",
        )
    if k is not None and k > width:
        warn(
            ScarceDataWarning(
                f"{data.source} has no more eigenvalues than columns,", f"so {{k}} is lowered to {width:,}."
            )
        )
    model = RobustCovariance(
        min(k or _USUAL_EIGENVALUES, width),
        kurtosis_bound=kurtosis or "auto",
        confidence=confidence,
        random_state=seed,
    )
    fitted, scaler, scaling = _fit(model, data, standardize, seed, caveats or {})
    if data.layout is not None:
        # Scaled rows have lost their names.
        model.certificate_ = replace(model.certificate_, columns=tuple(map(str, data.rows.columns)))
    names, variances = data.column_names, np.diag(model.covariance_)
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
        items=Items(fitted.items, fitted.images),
        rows=np.asarray(fitted.rows),
        columns=names if data.images is None else None,
        image_shape=_image_shape(data),
        scores=None if data.images is None else model.transform(fitted.X),
        scaling=scaling,
    )
    tables = {"spectrum.csv": _bands(model)}
    if data.images is None:
        loadings = {f"component_{at}": axis for at, axis in enumerate(model.components_, start=1)}
        tables["loadings.csv"] = pd.DataFrame({"column": names, **loadings})
    return Result(
        command="spectrum",
        data=data,
        certificate=model.certificate_,
        lines=covariance_lines(findings),
        details={"kernel": "linear", "rank": model.rank_, **_details(model, scaling, seed)},
        report=partial(covariance_report, findings),
        model=data.deployable(scaling=scaler, spectrum=model),
        tables=tables,
    )


def _kernel_asked_for(kernel: str | None, gamma: float | None, kurtosis_bound: float | None) -> str | None:
    """The kernel that is named, or that one of its own options implies."""
    owners = {"gaussian": gamma, "linear": kurtosis_bound}
    asked = {kernel, *(owner for owner, value in owners.items() if value is not None)} - {None}
    if len(asked) > 1:
        raise InputError(
            "", "{gamma} belongs to {kernel=gaussian}, and {kurtosis_bound} to {kernel=linear}. Choose one."
        )
    return asked.pop() if asked else None


def _fit(
    model: KernelSpectrum | RobustCovariance,
    data: Dataset,
    standardize: bool,
    seed: int,
    caveats: dict[str, list[str]],
) -> tuple[Dataset, StandardScaler | None, Scaling | None]:
    """Fit ``model``, qualify its certificate by ``caveats``, and return the data as it saw them."""
    distinct = data.distinct()
    fitted, scaler, scaling = distinct, None, None
    if standardize:
        scaler, fitted = pilot_scaler(distinct, seed)
        scaling = Scaling(len(distinct) - len(fitted), scaler.scale_)
    with blamed_on(data.source):
        model.fit(fitted.X, **fitted.fit_arguments)
    model.certificate_ = with_assumptions(model.certificate_, data).qualified(**caveats)
    return fitted, scaler, scaling


def _details(model: KernelSpectrum | RobustCovariance, scaling: Scaling | None, seed: int) -> dict[str, Any]:
    return {
        "seed": seed,
        "eigenvalues": model.eigenvalues_.tolist(),
        "n_separated": model.certificate_.n_separated,
        "scaling": None if scaling is None else {"n_rows": scaling.n_rows, "scales": scaling.scales.tolist()},
    }


def _bands(model: KernelSpectrum | RobustCovariance) -> pd.DataFrame:
    limits = model.certificate_
    return pd.DataFrame({"lower": limits.lower, "estimate": model.eigenvalues_, "upper": limits.upper})


def _image_shape(data: Dataset) -> tuple[int, ...] | None:
    """The shape in which a row is a picture, if it is one."""
    if data.features is None or data.features.kind != "pixels":
        return None
    side = math.isqrt(data.rows.shape[1] // (3 if data.features.color else 1))
    return (side, side, 3) if data.features.color else (side, side)


def _grey_if_colourless(data: Dataset, seed: int) -> Dataset:
    """Three equal channels would make the covariance nine times as large, and tell nothing more.

    The pilot's images decide.
    """
    shape = _image_shape(data)
    if data.features is None or shape is None or len(shape) == 2:
        return data
    channels = Rows(data.rows).through(lambda block: block.reshape(len(block), -1, 3))
    coloured = channels.through(lambda block: np.ptp(block, axis=2).any(axis=1)).collect()
    if coloured[data.originals[shared_pilot(data.distinct(), seed)]].any():
        return data
    grey = data.features.set_params(color=False)
    if coloured.any():
        fact = f"Nearly all images are grey, so those in colour are read as grey too: {coloured.sum():,}."
        warn(ReadingWarning(fact))
        return replace(data, features=grey, rows=grey.transform(data.images))
    return replace(
        data, features=grey, rows=rows_at(data.rows, np.arange(len(data)), lambda block: block[:, ::3])
    )
