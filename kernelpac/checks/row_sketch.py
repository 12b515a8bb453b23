"""Recognise rows that come back with other last digits, as embeddings do from another batch."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from kernelpac.blocks import Rows

_SAMPLE, _N_AXES = 256, 3
# In units of a column's usual spread.
_TOLERANCE = 1e-4
# With fewer columns that vary freely, different rows would come this close by chance.
_FEWEST_CONTINUOUS = 4
_FARTHEST = 1e30


@dataclass(frozen=True, eq=False)
class RowSketch:
    """Three random projections of each row. Any rounding can split two close values; a distance cannot."""

    centre: np.ndarray
    axes: np.ndarray
    points: np.ndarray

    @classmethod
    def of(cls, rows: Rows) -> Self | None:
        """The sketch of these rows, or None if closeness would not show that two rows are the same."""
        sample = rows[np.arange(0, len(rows), -(-len(rows) // _SAMPLE))].collect().astype(np.float64)
        sample = np.sort(np.unique(sample, axis=0), axis=0)
        n_values = 1 + np.count_nonzero(np.diff(sample, axis=0), axis=0)
        if np.count_nonzero(n_values > max(len(sample) / 2, 4)) < _FEWEST_CONTINUOUS:
            return None
        low, centre, high = np.quantile(sample, [0.25, 0.5, 0.75], axis=0)
        spread = np.where(high > low, high - low, sample[-1] - sample[0])
        spread[spread == 0] = spread.max()
        axes = np.random.default_rng(0).standard_normal((len(spread), _N_AXES))
        empty = cls(centre, axes / (spread[:, None] * np.sqrt(len(spread))), np.empty((0, _N_AXES)))
        return empty.including(rows)

    def including(self, rows: Rows) -> Self:
        """The sketch with these rows added."""
        points = rows.through(self._project).collect()
        return replace(self, points=np.concatenate([self.points, points], dtype=points.dtype))

    def matches(self, rows: Rows) -> np.ndarray:
        """A mask of the rows that are all but equal to a sketched row."""
        points = rows.through(self._project).collect()
        tree = KDTree(np.unique(self.points, axis=0))
        return np.asarray(np.isfinite(tree.query(points, p=np.inf, distance_upper_bound=_TOLERANCE)[0]))

    def _project(self, block: np.ndarray) -> np.ndarray:
        projected = np.nan_to_num((block - self.centre) @ self.axes)
        return np.asarray(projected.clip(-_FARTHEST, _FARTHEST), dtype=np.float32)
