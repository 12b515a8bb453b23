"""What sets the clusters of a table apart, in the table's own units and words."""

from typing import Any

import numpy as np
import pandas as pd

from kernelpac.reports.page import percent

_COLUMNS = 12
_CLUSTERS = 12


def cluster_profiles(table: pd.DataFrame, labels: np.ndarray) -> dict[str, Any]:
    """Each cluster's typical value in the columns that differ most between the clusters."""
    clusters = np.unique(labels)[:_CLUSTERS].tolist()
    names = sorted(table, key=lambda name: -_share_between_clusters(table[name], labels))[:_COLUMNS]
    lines = [(name, [_typical_value(table[name][labels == label]) for label in clusters]) for name in names]
    return {"clusters": clusters, "lines": lines}


def _share_between_clusters(column: pd.Series, labels: np.ndarray) -> float:
    """The share of a column's variation that lies between clusters, in ranks for numbers."""
    present = column.notna().to_numpy()
    column, labels = column[present], labels[present]
    if column.dtype.kind in "iuf":
        ranks = column.rank()
        total, within = ranks.var(ddof=0), (ranks - ranks.groupby(labels).transform("mean")).var(ddof=0)
    else:
        total = 1 - column.value_counts(normalize=True).pow(2).sum()
        counts = column.groupby(labels).value_counts()
        within = 1 - (counts**2 / counts.groupby(level=0).transform("sum")).sum() / len(column)
    return float(1 - within / total) if total > 0 else 0.0


def _typical_value(column: pd.Series) -> str:
    present = column.dropna()
    if not len(present):
        return "–"
    if column.dtype.kind in "iuf":
        median = present.median()
        return f"{median:.0f}" if 1000 <= abs(median) < 1e12 else f"{median:.4g}"
    shares = present.value_counts(normalize=True)
    return f"{shares.index[0]} ({percent(shares.iloc[0])})"
