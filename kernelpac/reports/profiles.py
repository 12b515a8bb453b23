"""What sets the clusters of a table apart, in the table's own units and words."""

import math
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.reports.page import amount, percent

_COLUMNS = 12
_CLUSTERS = 12


def cluster_profiles(table: pd.DataFrame, labels: np.ndarray) -> dict[str, Any]:
    """Each cluster's typical value in the columns that differ most between the clusters."""
    clusters = np.unique(labels)[:_CLUSTERS].tolist()
    numbers = table.loc[:, [dtype.kind in "iuf" for dtype in table.dtypes]]
    shares = dict(zip(numbers, _rank_shares_between_clusters(numbers, labels), strict=True))
    shares |= {name: _share_between_clusters(table[name], labels) for name in table if name not in shares}
    names = sorted(table, key=lambda name: -shares[name])[:_COLUMNS]
    lines = [(name, [_typical_value(table[name], labels == label) for label in clusters]) for name in names]
    return {"clusters": clusters, "lines": lines}


def _rank_shares_between_clusters(numbers: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """For each column of numbers, the share of its ranks' variation that lies between clusters."""
    ranks = pd.DataFrame(numbers.rank().to_numpy(dtype=np.float64, na_value=np.nan))
    ranks -= ranks.mean()
    total, clusters = np.nansum(ranks.to_numpy() ** 2, axis=0), ranks.groupby(labels)
    between = np.nansum((clusters.mean() ** 2 * clusters.count()).to_numpy(), axis=0)
    return np.asarray(between / np.where(total > 0, total, 1))


def _share_between_clusters(column: pd.Series, labels: np.ndarray) -> float:
    """The share of the variation in a column of levels that lies between clusters."""
    present = column.notna().to_numpy()
    column, labels = column[present], labels[present]
    total = 1 - column.value_counts(normalize=True).pow(2).sum()
    counts = column.groupby(labels).value_counts()
    within = 1 - (counts**2 / counts.groupby(level=0).transform("sum")).sum() / len(column)
    return float(1 - within / total) if total > 0 else 0.0


def _typical_value(column: pd.Series, members: np.ndarray) -> str:
    present = column[members].dropna()
    if not len(present):
        return "–"
    if column.dtype.kind in "iuf":
        median, spread = float(present.median()), float(column.std())
        # A column may hold years, which take no separator.
        return amount(median, min(abs(median) / 100, spread or math.inf)).replace(",", "")
    shares = present.value_counts(normalize=True)
    return f"{shares.index[0]} ({percent(shares.iloc[0])})"
