"""A table's columns as a clustering should see them."""

from collections.abc import Sequence

import numpy as np

from kernelpac.aliases import ColumnLike, RowsLike
from kernelpac.columns.kinds import NumberColumn
from kernelpac.columns.relevance import cluster_weights
from kernelpac.estimators.table_features import TableFeatures


class WeightedTableFeatures(TableFeatures):
    """`TableFeatures` for clustering: columns that take no part in the table's structure count for less.

    A column is idle if no other predicts it, and its values have a single peak. Beside columns that do show
    structure, idle categories and other columns of a few values are left out, and idle measurements are
    scaled down. The parameters are those of `TableFeatures`.

    Attributes
    ----------
    weights_ : ndarray
        The factor on each column that `TableFeatures` would give. Those with 0 are not in the output.
    idle_ : dict
        The factor of each column of the table that is idle.
    """

    # A far, small cluster looks like a long tail, and a logarithm would draw it in.
    _takes_logs = False

    def _fit(self, X: RowsLike, y: ColumnLike | None, groups: ColumnLike | None) -> dict[int, np.ndarray]:
        """Learn each column's weight too. Labels take no part, so nothing is cross-fitted."""
        super()._fit(X, None, None)
        parts: list[int] = []
        sources: list[int] = []
        for column in self.columns_:
            width = len(column.suffixes)
            # A measurement and the flag of its gaps are judged apart, and a category's levels together.
            offsets = range(width) if isinstance(column, NumberColumn) else [0] * width
            parts += [len(sources) + offset for offset in offsets]
            sources += [column.position] * width
        source_of = np.array(sources)
        self.weights_ = cluster_weights(super().encode(X), np.array(parts), source_of)
        self.idle_: dict[str, float] = {}
        for column in self.columns_:
            weight = float(self.weights_[np.flatnonzero(source_of == column.position)].max())
            if weight < 1:
                self.idle_[column.name] = weight
        return {}

    def encode(self, X: RowsLike) -> np.ndarray:
        """The encoded rows, weighted, without the columns of weight 0."""
        encoded = super().encode(X)
        encoded *= self.weights_
        return encoded if self.weights_.all() else encoded[:, self.weights_ > 0]

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """The names of the columns of `transform`."""
        return np.asarray(super().get_feature_names_out(input_features)[self.weights_ > 0])
