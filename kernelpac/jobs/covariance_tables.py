"""The tables that the spectrum of a covariance writes: loadings and named combinations."""

import numpy as np
import pandas as pd

from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.spectra.robust_covariance import RobustCovariance
from kernelpac.jobs.spectrum_scores import by_component


def loadings_table(names: list[str], components: np.ndarray, bands: np.ndarray) -> pd.DataFrame:
    """Each column's loading on each component, and then the ends of their bands."""
    columns = {"column": names, **by_component(components)}
    for number, (lower, upper) in enumerate(zip(*bands, strict=True), start=1):
        columns[f"component_{number}_lower"] = lower
        columns[f"component_{number}_upper"] = upper
    return pd.DataFrame(columns)


def combinations_table(model: RobustCovariance, weights: pd.DataFrame, data: Dataset) -> pd.DataFrame:
    """The standard deviation of each combination, with limits, in the data's own units."""
    records = []
    rows = np.asarray(data.rows)
    # A wide model forms its matrix anew each time.
    covariance = model.covariance_
    for name, column in weights.items():
        theta = column.to_numpy()
        lower, upper = model.certificate_.energy_interval(theta)
        _, upper_capped = model.certificate_.energy_interval(theta, capped=True)
        variance = np.var(rows @ theta) if covariance is None else theta @ covariance @ theta
        deviations = np.sqrt([lower, max(variance, 0), upper, upper_capped])
        records.append((str(name), *deviations.tolist()))
    return pd.DataFrame(records, columns=["combination", "lower", "estimate", "upper", "upper_capped"])
