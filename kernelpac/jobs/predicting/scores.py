"""`predict` with a spectrum's model: new rows get scores along its components."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from kernelpac.columns.kinds import as_levels, is_date
from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.spectra.robust_covariance import RobustCovariance
from kernelpac.jobs.preparing.opened_model import OpenedModel
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.spectrum_scores import covariance_scores, kernel_scores
from kernelpac.notices import blamed_on
from kernelpac.reports.items import Items
from kernelpac.reports.page import next_line
from kernelpac.reports.scores import scores_account, scores_report


def scored(opened: OpenedModel, data: Dataset) -> Result:
    """The result for data that was read as the model takes it."""
    model = opened.estimator
    is_linear = isinstance(model, RobustCovariance)
    if is_linear and model.certificate_.ordered:
        data = replace(data, dates=_dates_of(data))
    with blamed_on(data.source):
        scores = covariance_scores(model, data) if is_linear else kernel_scores(model, data)
    n_capped = 0 if scores.is_capped is None else int(scores.is_capped.sum())
    account = scores_account(scores.values, n_capped, data.noun)
    is_centred = is_linear or model.center
    return Result(
        command="predict",
        data=data,
        # The model's certificate is about its eigenvalues, and says nothing of a row's scores.
        certificate=None,
        model=opened.whole,
        saves_model=False,
        finding=account.finding,
        guarantee=account.guarantee,
        lines=[next_line(account.next_step)],
        details={"model": opened.name, "n_capped": n_capped if is_linear else None},
        report=partial(scores_report, account, scores.values, Items.of(data), data.other_columns, is_centred),
        tables={"scores.csv": scores.table(data)},
    )


def _dates_of(data: Dataset) -> np.ndarray | None:
    """The table's first column of dates, as text."""
    for name, column in () if data.other_columns is None else data.other_columns.items():
        if is_date(name, column):
            text = column.astype(str) if column.dtype.kind == "M" else pd.Series(as_levels(column))
            # Reading a frame writes out the midnight of each of its days.
            return np.asarray(text if data.files else text.str.removesuffix(" 00:00:00"), object)
    return None
