"""What can be said of a table's rows: a column's number, or whether it holds one level."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernelpac.columns.kinds import MOST_LEVELS, as_levels, as_numbers

# The level that stands for an empty cell, as in `as_levels`.
GAP = ""
# Levels that are described although they lead in no cluster. More would bury the others.
_COMMONEST_LEVELS = 10


@dataclass(frozen=True, eq=False)
class NumberTrait:
    """A column of numbers, with NaN for a gap. A summary has each cluster's value, then that of all rows."""

    column: str
    values: np.ndarray
    medians: np.ndarray
    means: np.ndarray
    spread: float
    # If most rows hold one value, such as 0, the medians hide how the clusters differ.
    is_mostly_one_value: bool

    @property
    def typical(self) -> np.ndarray:
        """The summary that tells more."""
        return self.means if self.is_mostly_one_value else self.medians


@dataclass(frozen=True, eq=False)
class LevelTrait:
    """Whether a column holds one ``level``. ``typical`` is its share of each cluster, then of all rows.

    ``opposite`` is the column's other level, if it has only two.
    """

    column: str
    level: str
    values: np.ndarray
    typical: np.ndarray
    opposite: str | None = None


Trait = NumberTrait | LevelTrait


def traits_of(
    table: pd.DataFrame, numbers: Collection[str], labels: np.ndarray, n_clusters: int
) -> list[Trait]:
    """The traits of every column, in the table's order. The columns named in ``numbers`` hold numbers."""
    clusters = pd.Categorical(labels, categories=range(n_clusters))
    traits: list[Trait] = []
    for name, column in table.items():
        if name in numbers:
            traits += _number_traits(str(name), column, clusters)
        else:
            traits += _level_traits(str(name), as_levels(column), clusters)
    return traits


def _number_traits(name: str, column: pd.Series, clusters: pd.Categorical) -> list[Trait]:
    values = as_numbers(name, column)
    is_gap = np.isnan(values)
    present = values[~is_gap]
    if not len(present) or np.all((present == present.min()) | (present == present.max())):
        # A column of two values, such as 0 and 1, is best told by their shares.
        return _level_traits(name, as_levels(column), clusters)
    by_cluster = pd.Series(values, copy=False).groupby(clusters, observed=False)
    median = np.median(present)
    number = NumberTrait(
        column=name,
        values=values,
        medians=np.append(by_cluster.median(), median),
        means=np.append(by_cluster.mean(), present.mean()),
        spread=float(np.abs(present - median).mean()),
        is_mostly_one_value=bool(np.mean(present == median) > 0.5),
    )
    if not is_gap.any():
        return [number]
    return [number, LevelTrait(name, GAP, is_gap, _shares(is_gap, clusters))]


def _level_traits(name: str, cells: np.ndarray, clusters: pd.Categorical) -> list[Trait]:
    """A trait for each level that is common in the table, or the commonest in a cluster."""
    codes, levels = pd.factorize(cells)
    commonest = np.argsort(-np.bincount(codes), kind="stable")[:MOST_LEVELS].tolist()
    shares = np.array([_shares(codes == code, clusters) for code in commonest])
    leading = set(np.nan_to_num(shares).argmax(axis=0).tolist())
    traits: list[Trait] = []
    for rank, code in enumerate(commonest):
        if rank < _COMMONEST_LEVELS or rank in leading:
            opposite = levels[1 - code] if len(levels) == 2 else None
            traits.append(LevelTrait(name, levels[code], codes == code, shares[rank], opposite))
    return traits


def _shares(holds: np.ndarray, clusters: pd.Categorical) -> np.ndarray:
    """The share of each cluster's rows that are flagged, then of all rows. NaN for an empty cluster."""
    n_clusters = len(clusters.categories)
    sizes = np.bincount(clusters.codes, minlength=n_clusters)
    counts = np.bincount(clusters.codes[holds], minlength=n_clusters)
    return np.append(counts / np.where(sizes > 0, sizes, np.nan), holds.mean())
