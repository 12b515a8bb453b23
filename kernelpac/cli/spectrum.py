"""``kernelpac spectrum``: the leading eigenvalues of a covariance or a kernel, with intervals."""

import math
from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from kernelpac.blocks import Rows
from kernelpac.cli.console import notice
from kernelpac.cli.dataset import Dataset, with_assumptions
from kernelpac.cli.errors import blamed_on
from kernelpac.cli.large_rows import rows_at
from kernelpac.cli.outcome import Outcome, Table
from kernelpac.cli.sources import read_for_fitting
from kernelpac.cli.standardizing import pilot_scaler
from kernelpac.cli.table_numbers import complete_numbers
from kernelpac.estimators.spectra.kernel_spectrum import KernelSpectrum
from kernelpac.estimators.spectra.robust_covariance import MOST_COLUMNS, RobustCovariance
from kernelpac.reports.covariance import CovarianceFindings, covariance_lines, covariance_report
from kernelpac.reports.spectrum import Scaling, spectrum_lines, spectrum_report

# A kernel's basis grows with the count, and the work as its cube.
MOST_EIGENVALUES = 1000
_USUAL_EIGENVALUES = 10
_DOMINANT_SHARE = 0.9


def run(args: Namespace) -> Outcome:
    """Estimate the spectrum of DATA."""
    if (args.k or 0) > MOST_EIGENVALUES:
        raise ValueError(f"-k {args.k} is above the limit of {MOST_EIGENVALUES} eigenvalues. Lower it.")
    kernel = _kernel_asked_for(args)
    # Only components of pixels can be drawn as images.
    auto = "pixels" if kernel == "linear" else None
    data, facts = read_for_fitting(args, labels="ignored", auto=auto), dict[str, Any]()
    if data.layout is not None:
        data, facts = complete_numbers(data)
    shared = {"standardize": args.standardize, "seed": args.seed, "confidence": args.confidence}
    if kernel == "linear" or (kernel is None and data.images is None):
        outcome = linear_spectrum(_grey_if_colourless(data), args.k, kurtosis=args.kurtosis_bound, **shared)
    else:
        outcome = gaussian_spectrum(data, args.k or _USUAL_EIGENVALUES, gamma=args.gamma, **shared)
    return replace(outcome, details=outcome.details | facts)


def gaussian_spectrum(
    data: Dataset, k: int, *, gamma: float | None, standardize: bool, seed: int, confidence: float
) -> Outcome:
    """Fit ``k`` eigenvalues of the Gaussian kernel. Without ``gamma``, the data set the bandwidth."""
    model = KernelSpectrum(k, gamma=gamma or "auto", confidence=confidence, random_state=seed)
    fitted, scaler, scaling = _fit(model, data, standardize, seed)
    certificate, estimates = model.certificate_, model.eigenvalues_
    scores = None if data.images is None else model.transform(fitted.X)
    return Outcome(
        command="spectrum",
        data=data,
        certificate=certificate,
        lines=spectrum_lines(certificate, scaling),
        details={"kernel": "gaussian", "gamma": model.gamma_, **_details(model, scaling, seed)},
        report=partial(spectrum_report, certificate, estimates, fitted.shown, scores, scaling=scaling),
        model=data.deployable(scaling=scaler, spectrum=model),
        tables={"spectrum.csv": _bands(model)},
    )


def linear_spectrum(
    data: Dataset, k: int | None, *, kurtosis: float | None, standardize: bool, seed: int, confidence: float
) -> Outcome:
    """Fit ``k`` eigenvalues of the covariance. Without ``kurtosis``, its bound is estimated."""
    width = data.rows.shape[1]
    if width > MOST_COLUMNS:
        raise ValueError(
            f"{data.source} has {width:,} columns, above the limit of {MOST_COLUMNS:,} for a covariance. "
            "Use --kernel gaussian."
        )
    if k is not None and k > width:
        notice(f"{data.source} has no more eigenvalues than columns, so -k is lowered to {width:,}.")
    model = RobustCovariance(
        min(k or _USUAL_EIGENVALUES, width),
        kurtosis_bound=kurtosis or "auto",
        confidence=confidence,
        random_state=seed,
    )
    fitted, scaler, scaling = _fit(model, data, standardize, seed)
    names, variances = data.column_names, np.diag(model.covariance_)
    if not standardize and width > 1 and variances.max() > _DOMINANT_SHARE * variances.sum():
        notice(
            f"Most of the variance, {variances.max() / variances.sum():.0%}, is in "
            f"{names[variances.argmax()]!r}. If the columns are in different units, use --standardize."
        )
    findings = CovarianceFindings(
        certificate=model.certificate_,
        estimates=model.eigenvalues_,
        components=model.components_,
        location=model.location_,
        variances=variances,
        weights=model.weights_,
        items=fitted.shown,
        rows=np.asarray(fitted.rows),
        columns=names if data.images is None else None,
        image_shape=_image_shape(data),
        scores=None if data.images is None else model.transform(fitted.X),
        scaling=scaling,
    )
    tables = {"spectrum.csv": _bands(model)}
    if data.images is None:
        header = ("column", *(f"component_{i + 1}" for i in range(len(model.components_))))
        lines = zip(names, *model.components_.tolist(), strict=True)
        tables["loadings.csv"] = (header, lines)
    return Outcome(
        command="spectrum",
        data=data,
        certificate=model.certificate_,
        lines=covariance_lines(findings),
        details={"kernel": "linear", "rank": model.rank_, **_details(model, scaling, seed)},
        report=partial(covariance_report, findings),
        model=data.deployable(scaling=scaler, spectrum=model),
        tables=tables,
    )


def _kernel_asked_for(args: Namespace) -> str | None:
    """The kernel that ``--kernel`` names, or that one of its own flags implies."""
    owners = {"gaussian": args.gamma, "linear": args.kurtosis_bound}
    asked = {args.kernel, *(kernel for kernel, value in owners.items() if value is not None)} - {None}
    if len(asked) > 1:
        raise ValueError(
            "--gamma belongs to --kernel gaussian, and --kurtosis-bound to --kernel linear. Choose one."
        )
    return asked.pop() if asked else None


def _fit(
    model: KernelSpectrum | RobustCovariance, data: Dataset, standardize: bool, seed: int
) -> tuple[Dataset, StandardScaler | None, Scaling | None]:
    """Fit ``model``, and return the data as it saw them."""
    distinct = data.distinct()
    fitted, scaler, scaling = distinct, None, None
    if standardize:
        scaler, fitted = pilot_scaler(distinct, seed)
        scaling = Scaling(len(distinct) - len(fitted), scaler.scale_)
    with blamed_on(data.source):
        model.fit(fitted.X)
    model.certificate_ = with_assumptions(model.certificate_, data)
    return fitted, scaler, scaling


def _details(model: KernelSpectrum | RobustCovariance, scaling: Scaling | None, seed: int) -> dict[str, Any]:
    return {
        "seed": seed,
        "eigenvalues": model.eigenvalues_.tolist(),
        "n_separated": model.certificate_.n_separated,
        "scaling": None if scaling is None else {"n_rows": scaling.n_rows, "scales": scaling.scales.tolist()},
    }


def _bands(model: KernelSpectrum | RobustCovariance) -> Table:
    columns = (model.certificate_.lower, model.eigenvalues_, model.certificate_.upper)
    return ("lower", "estimate", "upper"), np.column_stack(columns).tolist()


def _image_shape(data: Dataset) -> tuple[int, ...] | None:
    """The shape in which a row is a picture, if it is one."""
    if data.features is None or data.features.kind != "pixels":
        return None
    side = math.isqrt(data.rows.shape[1] // (3 if data.features.color else 1))
    return (side, side, 3) if data.features.color else (side, side)


def _grey_if_colourless(data: Dataset) -> Dataset:
    """Three equal channels would make the covariance nine times as large, and tell nothing more."""
    shape = _image_shape(data)
    if data.features is None or shape is None or len(shape) == 2:
        return data
    (coloured,) = Rows(data.rows).sum(lambda block: (int(np.ptp(block.reshape(-1, 3), axis=1).any()),))
    if coloured:
        return data
    rows = rows_at(data.rows, np.arange(len(data)), lambda block: block[:, ::3])
    return replace(data, features=data.features.set_params(color=False), rows=rows)
