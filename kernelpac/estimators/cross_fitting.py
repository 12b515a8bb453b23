"""Encode the rows that train without their own labels, as every new row will be encoded.

An encoder that has seen a row's label gives that label away, and a learner would trust it far too much.
This is for accuracy alone: no certificate rests on these rows.
"""

import inspect
from copy import copy
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, TargetEncoder
from sklearn.utils import _safe_indexing, get_tags

from kernelpac.aliases import RowsLike, Transformer
from kernelpac.blocks import Rows
from kernelpac.core.streams import stream
from kernelpac.estimators import inputs
from kernelpac.estimators.table_features import TableFeatures
from kernelpac.learners.rows import n_columns

# As in scikit-learn: each refit sees four fifths of the rows, and so resembles the whole fit.
_N_FOLDS = 5
# A refit's column that agrees less with the whole fit's means something else, as an axis that has turned.
_MIN_CORRELATION = 0.5


def sees_labels(step: Transformer | None) -> bool:
    """Whether labels shaped the values that a fitted step gives, or any step inside it does."""
    if isinstance(step, TableFeatures):
        return step.uses_labels
    if isinstance(step, Pipeline | FeatureUnion | ColumnTransformer):
        return any(sees_labels(part) for _, part, *_ in _parts(step))
    # A selector passes on the values that it was given.
    if step is None or not hasattr(step, "fit") or isinstance(step, SelectorMixin):
        return False
    if hasattr(step, "__sklearn_tags__") and get_tags(step).target_tags.required:
        return True
    labels = inspect.signature(step.fit).parameters.get("y")
    return labels is not None and labels.default is inspect.Parameter.empty


def cross_fitted(step: Transformer, X: RowsLike, y: np.ndarray, groups: np.ndarray | None) -> RowsLike:
    """The output of a ``step`` for the rows that it was fitted on, each without the labels of its group.

    Only the parts that see labels are refitted, so all the columns keep their meaning.
    """
    if not sees_labels(step):
        return step.transform(X)
    if isinstance(step, TableFeatures):
        return _by_own_folds(step, X, y, groups)
    if isinstance(step, Pipeline):
        for _, part in step.steps:
            if part not in (None, "passthrough"):
                X = cross_fitted(part, X, y, groups)
        return X
    if isinstance(step, FeatureUnion | ColumnTransformer):
        return _side_by_side(step, X, y, groups)
    return _by_refits(step, X, y, groups)


def with_rows_replaced(rows: Rows, positions: np.ndarray, values: RowsLike) -> Rows:
    """The ``rows``, with a step's output ``values`` at the sorted ``positions``."""
    if sparse.issparse(values):
        values = values.tocsr()
    replacements = Rows(values, rows.working_memory).through(inputs.as_numbers)
    fetch = partial(_fetched, rows, positions, replacements)
    return Rows(np.arange(len(rows)), rows.working_memory).through(fetch, n_columns(rows))


def _fetched(rows: Rows, positions: np.ndarray, replacements: Rows, wanted: np.ndarray) -> np.ndarray:
    block = rows[wanted].collect()
    places = np.searchsorted(positions, wanted).clip(max=len(positions) - 1)
    is_replaced = positions[places] == wanted
    if is_replaced.any():
        block[is_replaced] = replacements[places[is_replaced]].collect()
    return block


def _parts(step: Transformer) -> list[tuple[Transformer, ...]]:
    """The name and the fitted transformer of each part, and in a `ColumnTransformer` its columns."""
    if isinstance(step, Pipeline):
        return list(step.steps)
    if isinstance(step, FeatureUnion):
        return list(step.transformer_list)
    # A part without columns is never fitted.
    outputs = step.output_indices_
    return [part for part in step.transformers_ if outputs[part[0]].stop > outputs[part[0]].start]


def _side_by_side(step: Transformer, X: RowsLike, y: np.ndarray, groups: np.ndarray | None) -> RowsLike:
    """Let a copy weigh and join the outputs as usual, with ready ones for the parts that see labels."""
    parts = []
    for name, part, *columns in _parts(step):
        if sees_labels(part):
            own_columns = _safe_indexing(X, columns[0], axis=1) if columns else X
            output = cross_fitted(part, own_columns, y, groups)
            parts.append((name, FunctionTransformer(partial(_ready, output)), *columns))
        else:
            parts.append((name, part, *columns))
    stand_in = copy(step)
    setattr(stand_in, "transformer_list" if isinstance(step, FeatureUnion) else "transformers_", parts)
    return stand_in.transform(X)


def _ready(output: RowsLike, _: RowsLike) -> RowsLike:
    return output


def _by_own_folds(step: TableFeatures, X: RowsLike, y: np.ndarray, groups: np.ndarray | None) -> RowsLike:
    refit = clone(step)
    output = refit.fit_transform(X, y, groups=groups)
    # Inside a user's pipeline it was fitted without the groups, and may have kept other columns.
    if np.array_equal(refit.get_feature_names_out(), step.get_feature_names_out()):
        return output
    return refit.fit_transform(X, y)


def _by_refits(step: Transformer, X: RowsLike, y: np.ndarray, groups: np.ndarray | None) -> RowsLike:
    """Each fold through a clone that was fitted on the others. Columns that change meaning stay plain."""
    output = step.transform(X)
    plain = _dense(output)
    if plain.dtype.kind != "f":
        return output
    crossed = plain.copy()
    is_comparable = np.ones(plain.shape[1], bool)
    folds = _folds(len(y), groups)
    for fold in np.unique(folds):
        is_held_out = folds == fold
        others = np.flatnonzero(~is_held_out | _alone_in_class(step, y, is_held_out))
        try:
            refitted = _dense(clone(step).fit(_safe_indexing(X, others), y[others]).transform(X))
        except ValueError:
            # Too few rows for this step, or a level that it refuses as unknown.
            continue
        if refitted.shape != plain.shape:
            continue
        crossed[is_held_out] = refitted[is_held_out]
        # A target encoder's columns always mean the same, even where they are noise.
        if not isinstance(step, TargetEncoder):
            is_comparable &= _agree(plain[others], refitted[others])
    return _in_form_of(output, np.where(is_comparable, crossed, plain))


def _folds(n_rows: int, groups: np.ndarray | None) -> np.ndarray:
    if groups is None or not groups.any():
        groups = np.arange(n_rows)
    return np.asarray(stream("folds of an encoder").permutation(groups.max() + 1)[groups] % _N_FOLDS)


def _alone_in_class(step: Transformer, y: np.ndarray, is_held_out: np.ndarray) -> np.ndarray:
    """Rows whose class no other fold has. A refit needs them to give a column for each class."""
    if getattr(step, "classes_", None) is None:
        return np.zeros(len(y), bool)
    return ~np.isin(y, y[~is_held_out])


def _agree(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    covariance = np.mean((first - first.mean(axis=0)) * (second - second.mean(axis=0)), axis=0)
    return np.asarray(covariance >= _MIN_CORRELATION * first.std(axis=0) * second.std(axis=0))


def _dense(output: RowsLike) -> np.ndarray:
    return np.asarray(output.toarray() if sparse.issparse(output) else output)


def _in_form_of(output: RowsLike, values: np.ndarray) -> RowsLike:
    """The next step may go by the names of a frame's columns."""
    if isinstance(output, pd.DataFrame):
        return pd.DataFrame(values, index=output.index, columns=output.columns)
    if hasattr(output, "schema"):
        return type(output)(values, schema=output.columns, orient="row")
    return type(output)(values) if sparse.issparse(output) else values
