"""scores.csv, as `spectrum` and `predict` both write it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernelpac.aliases import RowsLike
from kernelpac.blocks import Rows
from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.spectra.kernel_spectrum import KernelSpectrum
from kernelpac.estimators.spectra.robust_covariance import RobustCovariance, width_for_cache


@dataclass(frozen=True, eq=False)
class Scores:
    """Each row's scores, NaN if it has too many gaps; its number of gaps; and whether a cap pulls it in."""

    values: np.ndarray
    n_gaps: np.ndarray
    is_capped: np.ndarray | None = None

    def table(self, data: Dataset) -> pd.DataFrame:
        """The file's content, for the data that was scored."""
        columns = {"item": data.items, **by_component(self.values.T)}
        if self.is_capped is not None:
            columns["capped"] = self.is_capped
        columns["gaps"] = self.n_gaps
        if data.dates is not None:
            columns["date"] = data.dates
        return pd.DataFrame(columns)


def by_component(values: np.ndarray) -> dict[str, np.ndarray]:
    """The rows of ``values``, under the names that the CSV files give the components."""
    return {f"component_{number}": column for number, column in enumerate(values, start=1)}


def covariance_scores(model: RobustCovariance, data: Dataset) -> Scores:
    """Up to half of a row may be gaps, which are filled from its other cells."""
    n_gaps = _count_gaps(data)
    X = with_gaps_filled(model, data.rows) if n_gaps.any() else data.X
    is_mostly_gaps = 2 * n_gaps > X.shape[1]
    is_capped = np.zeros(len(data), bool)
    # The cap belongs to the certificate, which is about complete rows, and may have been withdrawn.
    if model.cap_ is not None and not model.certificate_.doubts:
        factors = Rows(X).through(model.cap_.factors, width_for_cache(X.shape[1])).collect()
        is_capped = (factors < 1) & (n_gaps == 0)
    return Scores(np.where(is_mostly_gaps[:, None], np.nan, model.transform(X)), n_gaps, is_capped)


def kernel_scores(model: KernelSpectrum, data: Dataset) -> Scores:
    """A kernel compares whole rows, so one with a gap gets no scores, unless the model fills it."""
    n_gaps = _count_gaps(data)
    if not n_gaps.any() or model.preprocessor_ is not None:
        return Scores(model.transform(data.X), n_gaps)
    values = np.full((len(data), len(model.eigenvalues_)), np.nan)
    if not n_gaps.all():
        values[n_gaps == 0] = model.transform(data.rows[n_gaps == 0])
    return Scores(values, n_gaps)


def _count_gaps(data: Dataset) -> np.ndarray:
    if data.has_images:
        return np.zeros(len(data), int)
    if data.table is not None:
        return np.asarray(data.table.isna().to_numpy().sum(axis=1))
    return Rows(data.rows).through(lambda block: np.isnan(block).sum(axis=1)).collect()


def with_gaps_filled(model: RobustCovariance, rows: RowsLike) -> RowsLike:
    """The rows as the model fills them, under their own column names if they have any."""
    filled = model.filled(rows)
    return pd.DataFrame(filled, columns=rows.columns) if isinstance(rows, pd.DataFrame) else filled
