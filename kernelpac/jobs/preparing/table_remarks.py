"""Tell the user what became of a table's columns, gaps and repeated rows."""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from kernelpac.aliases import Estimator, JsonDict, Transformer
from kernelpac.columns.kinds import CategoryColumn, as_levels
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.tables.giveaways import note_giveaways
from kernelpac.estimators.table_features import TableFeatures
from kernelpac.estimators.weighted_table_features import WeightedTableFeatures
from kernelpac.io.table.names import in_words
from kernelpac.notices import ReadingWarning, warn

# The encoder sees pilot rows alone, so it cannot speak for the whole column.
_REASONS = {"constant": "constant in the pilot rows", "empty": "empty in the pilot rows"}
# This many columns tell most rows apart, and spare a wide table pandas' work for each of the others.
_FIRST_COLUMNS = 200


def note_fitted_table(model: Estimator, encoder: Transformer, data: Dataset) -> JsonDict:
    """Give the notices about a table that a model was fitted on, and return their facts for result.json."""
    if not data.is_table:
        return {}
    note_set_aside({name: _REASONS.get(why, why) for name, why in encoder.set_aside_.items()})
    if isinstance(encoder, WeightedTableFeatures):
        _note_idle(encoder.idle_)
    used = data.rows[[column.name for column in encoder.columns_]]
    if data.labels is not None and (is_classifier(model) or is_regressor(model)):
        note_giveaways(used, data.labels, classes=is_classifier(model))
    return {
        "target": data.target_name,
        "set_aside": encoder.set_aside_,
        "imputed": note_imputed(encoder, data.rows),
        "n_equal_rows": note_equal_rows(used, data),
    }


def note_set_aside(reasons: dict[str, str]) -> None:
    """Name the columns that are not used."""
    if reasons:
        listed = in_words([f"{name!r} ({why})" for name, why in reasons.items()])
        warn(ReadingWarning(f"Columns set aside: {listed}."))


def _note_idle(weights: dict[str, float]) -> None:
    if weights:
        listed = in_words(
            [f"{name!r} ({'scaled down' if weight else 'left out'})" for name, weight in weights.items()]
        )
        warn(
            ReadingWarning(
                f"Columns that go with no other column, and so do not shape the clusters: {listed}."
            )
        )


def note_imputed(encoder: TableFeatures, rows: pd.DataFrame) -> dict[str, int]:
    """Count the gaps in the columns that are used, over all rows."""
    counts = dict(zip(rows.columns.tolist(), rows.isna().to_numpy().sum(axis=0), strict=True))
    gaps = {column.name: int(counts[column.name]) for column in encoder.columns_ if counts[column.name]}
    if gaps:
        warn(
            ReadingWarning(
                f"Missing cells are filled in: {sum(gaps.values()):,}, in {_counts_in_words(gaps)}. A number "
                "takes its column's median, and missing text counts as a value of its own."
            )
        )
    return gaps


def note_unseen_levels(encoder: TableFeatures, rows: pd.DataFrame) -> None:
    """Count the cells of text that the model has no indicator for."""
    unseen = {}
    for column in encoder.columns_:
        if isinstance(column, CategoryColumn):
            known = {*column.levels, ""}
            count = sum(level not in known for level in as_levels(rows[column.name], column.levels))
            if count:
                unseen[column.name] = count
    if unseen:
        warn(
            ReadingWarning(
                f"Values new to the model count as none of its levels: {_counts_in_words(unseen)}."
            )
        )


def note_equal_rows(rows: pd.DataFrame, data: Dataset) -> int:
    """Count the rows that repeat an earlier one. They are kept, since a source may well repeat itself."""
    if not rows.shape[1]:
        return len(rows) - 1
    digests = _exact_digests(rows)
    repeats = len(rows) - len(np.unique(digests))
    if not repeats:
        return 0
    fact = f"Rows equal to an earlier one in every column used: {repeats:,} of {len(rows):,}, all kept."
    if data.labels is not None:
        clashes = int((pd.Series(data.labels).groupby(digests).nunique() > 1).sum())
        if clashes:
            fact += f" Sets of equal rows that differ in their target: {clashes:,}."
    warn(ReadingWarning(fact))
    return repeats


def _exact_digests(rows: pd.DataFrame) -> np.ndarray:
    digests = pd.util.hash_pandas_object(rows.iloc[:, :_FIRST_COLUMNS], index=False)
    if rows.shape[1] > _FIRST_COLUMNS and not digests.is_unique:
        digests = pd.util.hash_pandas_object(rows, index=False)
    return np.asarray(digests)


def _counts_in_words(counts: dict[str, int]) -> str:
    return in_words([f"{name!r} ({count:,})" for name, count in counts.items()])
