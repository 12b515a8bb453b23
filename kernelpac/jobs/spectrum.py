"""The leading eigenvalues of a covariance or a kernel, with intervals."""

from dataclasses import replace
from functools import partial
from typing import Unpack

from kernelpac.aliases import ColumnLike, FilePath, JsonDict, RowsLike, Transformer
from kernelpac.checks.dates import with_index_as_column
from kernelpac.columns.times import with_durations_in_seconds
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.request import ReadingOptions, Request
from kernelpac.datasets.sources import read_for_fitting
from kernelpac.estimators.spectra.kernel_spectrum import KernelSpectrum
from kernelpac.jobs.covariance import linear_spectrum
from kernelpac.jobs.preparing.dated_rows import as_period
from kernelpac.jobs.preparing.pixel_rows import grey_if_colourless
from kernelpac.jobs.preparing.plans import deployable, plan_of
from kernelpac.jobs.preparing.standardizing import pilot_scaler
from kernelpac.jobs.preparing.table_numbers import complete_rows, table_numbers
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.running import job
from kernelpac.jobs.spectrum_fit import (
    USUAL_EIGENVALUES,
    Weights,
    bands_from_scores,
    limits_table,
    planned_rows,
    spectrum_details,
)
from kernelpac.jobs.spectrum_scores import kernel_scores
from kernelpac.notices import InputError, blamed_on
from kernelpac.reports.items import Items
from kernelpac.reports.spectrum import (
    KernelFindings,
    Scaling,
    kernel_account,
    kernel_lines,
    some_columns,
    spectrum_report,
)

# A kernel's basis grows with the count, and the work as its cube.
MOST_EIGENVALUES = 1000


@job
def spectrum(
    data: RowsLike | FilePath,
    *,
    k: int | None = None,
    kernel: str | None = None,
    kurtosis_bound: float | None = None,
    gamma: float | None = None,
    center: bool = False,
    standardize: bool = False,
    shrinkage: str | None = None,
    ordered: bool | None = None,
    weights: Weights | None = None,
    groups: ColumnLike = None,
    assume_independent: bool = False,
    group_by_folder: bool = False,
    features: str | Transformer = "auto",
    model: FilePath | None = None,
    no_copy_detection: bool = False,
    seed: int = 0,
    confidence: float = 0.95,
    **reading: Unpack[ReadingOptions],
) -> Result:
    """Estimate the leading eigenvalues of a covariance or a kernel, with intervals.

    Returns
    -------
    Result
        Its ``table`` has each eigenvalue's ``lower`` limit, ``estimate`` and ``upper`` limit. A covariance's
        also has ``upper_capped``, the limit about capped rows, which stands where far rows make ``upper``
        infinite. Then come ``resampled_lower`` and ``resampled_upper``, which are no guarantee, and whether
        the limits are ``vacuous``. ``tables["scores.csv"]`` has each row's components.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> kernelpac.spectrum(X, k=2, kernel="gaussian").table.shape
    (2, 6)
    """
    request = replace(Request.of(locals()), data=with_index_as_column(data))
    if (k or 0) > MOST_EIGENVALUES:
        raise InputError(f"{k} is above the limit of {MOST_EIGENVALUES} eigenvalues.", "Lower {k}.")
    has_linear_option = (
        kurtosis_bound is not None or bool(ordered) or weights is not None or shrinkage == "auto"
    )
    kernel = _kernel_asked_for(kernel, gamma is not None or center, has_linear_option)
    dataset = _read(request, kernel)
    period = None if kernel == "gaussian" else as_period(dataset, ordered, kurtosis_bound)
    if period is not None:
        dataset = period

    columns = ""
    reading_details: JsonDict = {}
    if dataset.is_table:
        dataset, reading_details = table_numbers(dataset, seed)
        # Nobody expects a date or an identifier among the measurements.
        unused = [name for name, why in reading_details["set_aside"].items() if why in ("text", "empty")]
        columns = some_columns(dataset.column_names, unused)

    if kernel == "gaussian" or (kernel is None and dataset.has_images):
        k = k or USUAL_EIGENVALUES
        result = gaussian_spectrum(
            dataset,
            k,
            some_columns=columns,
            gamma=gamma,
            center=center,
            standardize=standardize,
            seed=seed,
            confidence=confidence,
        )
    else:
        result = linear_spectrum(
            grey_if_colourless(dataset, seed),
            k,
            some_columns=columns,
            kurtosis=kurtosis_bound,
            shrinkage=shrinkage == "auto",
            ordered=period is not None,
            weights=weights,
            standardize=standardize,
            seed=seed,
            confidence=confidence,
        )
    return replace(result, details=result.details | reading_details)


def gaussian_spectrum(
    data: Dataset,
    k: int,
    *,
    some_columns: str = "",
    gamma: float | None,
    center: bool = False,
    standardize: bool,
    seed: int,
    confidence: float,
) -> Result:
    """Fit ``k`` eigenvalues of the Gaussian kernel. Without ``gamma``, the data set the bandwidth."""
    model = KernelSpectrum(k, center=center, gamma=gamma or "auto", confidence=confidence, random_state=seed)
    scored = data
    if data.is_table:
        data = complete_rows(data)
    training, plan = planned_rows(model, data)
    scaler = None
    scaling = None
    if standardize:
        scaler, unused_rows = pilot_scaler(training, plan, seed)
        scaling = Scaling(len(training) - len(unused_rows), scaler.scale_)
        training = training.take(unused_rows, scaler.transform)
        plan = plan.take(unused_rows)
    with blamed_on(data.source):
        model.fit(training.X, groups=plan)
    scores = kernel_scores(model, training)
    findings = KernelFindings(
        certificate=model.certificate_,
        estimates=model.eigenvalues_,
        resampled=bands_from_scores(model, plan, scores.values, seed),
        items=Items(training.items, training.images, lines=training.lines),
        scores=scores.values,
        other_columns=training.other_columns,
        some_columns=some_columns,
        scaling=scaling,
        is_centred=center,
    )
    account = kernel_account(findings)
    if len(training) < len(scored):
        scaled = scored if scaler is None else replace(scored, rows=scaler.transform(scored.rows))
        scores = kernel_scores(model, scaled)
    return Result(
        command="spectrum",
        data=data,
        certificate=model.certificate_,
        finding=account.finding,
        guarantee=account.guarantee,
        lines=kernel_lines(findings, account),
        details={
            "kernel": "gaussian",
            "gamma": model.gamma_,
            "center": center,
            **spectrum_details(model, scaling, seed),
        },
        report=partial(spectrum_report, findings, account),
        model=deployable(data, scaling=scaler, spectrum=model),
        n_groups=plan_of(data).n_groups,
        tables={"spectrum.csv": limits_table(model, findings.resampled), "scores.csv": scores.table(scored)},
    )


def _read(request: Request, kernel: str | None) -> Dataset:
    """The data, with a table's durations as numbers."""
    # Only components of pixels can be drawn as images.
    auto = ("pixels", "pixels") if kernel == "linear" else ("pretrained", "gradients")
    data = read_for_fitting(request, labels="ignored", auto=auto)
    if data.is_table:
        return replace(data, rows=with_durations_in_seconds(data.rows))
    return data


def _kernel_asked_for(kernel: str | None, has_gaussian_option: bool, has_linear_option: bool) -> str | None:
    """The kernel that is named, or that one of its own options implies."""
    asked = set() if kernel is None else {kernel}
    if has_gaussian_option:
        asked.add("gaussian")
    if has_linear_option:
        asked.add("linear")
    if len(asked) > 1:
        raise InputError(
            "",
            "{gamma} and {center} belong to {kernel=gaussian}, and {kurtosis_bound}, {ordered}, "
            "{shrinkage} and {weights} to {kernel=linear}. Choose one.",
        )
    return asked.pop() if asked else None
