"""The labels of the training rows, in the form that an encoder learns from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernelpac.aliases import ColumnLike

# A level or word is kept only if so many groups have it, so that a model file describes no single one.
MIN_GROUPS = 5
# A column that tells nothing of the target passes a test of its use about this often.
SIGNIFICANCE = 0.002
_N_FOLDS = 10
# Only the commonest classes get an output, so that one column cannot swamp a table.
_MOST_CLASSES = 30
# Whole numbers are no classes if they have more values than that, and fewer rows than this for each.
_MIN_ROWS_PER_CLASS = 10
_MOST_NUMBERED_CLASSES = 100
# One wild target must not decide a level's mean.
_MAX_Z_SCORE = 6


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Centred ``targets`` of total variance 1, with a column for each class or one for a number."""

    targets: np.ndarray
    is_numeric: bool
    groups: np.ndarray

    @classmethod
    def of(cls, y: ColumnLike | None, groups: ColumnLike | None, n_rows: int) -> "Outcomes | None":
        """None unless ``y`` is one complete column that varies. Without ``groups``, each row is one."""
        if y is None:
            return None
        values = np.asarray(y)
        for name, given in (("y", values), ("groups", groups)):
            if given is not None and np.shape(given)[:1] != (n_rows,):
                raise ValueError(f"X has {n_rows:,} rows, but {name} has shape {np.shape(given)}.")
        if values.size != n_rows:
            return None
        labels = pd.Series(values.ravel()).infer_objects()
        codes, distinct = pd.factorize(labels)
        if len(distinct) < 2 or labels.isna().any() or labels.isin([np.inf, -np.inf]).any():
            return None
        most_classes = np.clip(n_rows / _MIN_ROWS_PER_CLASS, _MOST_CLASSES, _MOST_NUMBERED_CLASSES)
        is_numeric = labels.dtype.kind == "f" or (labels.dtype.kind in "iu" and len(distinct) > most_classes)
        if is_numeric:
            targets = _standardised(labels.to_numpy(np.float64)[:, None]).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
        else:
            n_outputs = 1 if len(distinct) == 2 else _MOST_CLASSES
            commonest = np.argsort(-np.bincount(codes), kind="stable")[:n_outputs]
            targets = (codes[:, None] == commonest).astype(np.float64)
        names = np.arange(n_rows) if groups is None else np.ravel(groups)
        return cls(_standardised(targets), bool(is_numeric), pd.factorize(names, use_na_sentinel=False)[0])

    def one_row_per_group(self, codes: np.ndarray) -> np.ndarray:
        """A mask of the first row that each group has of each level."""
        if self.groups.max() + 1 == len(codes):
            return np.ones(len(codes), bool)
        return ~pd.Series(codes.astype(np.int64) * len(codes) + self.groups).duplicated().to_numpy()

    def cross_fitted(self, predict: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Each row's value from ``predict(fitting, held_out)``, two masks that split no group."""
        folds = np.random.default_rng(0).permutation(self.groups.max() + 1)[self.groups] % _N_FOLDS
        values = np.zeros(self.targets.shape)
        for fold in np.unique(folds):
            values[folds == fold] = predict(folds != fold, folds == fold)
        return values


def unexplained(targets: np.ndarray, features: np.ndarray) -> np.ndarray:
    """What least squares on the ``features`` leaves of the ``targets``."""
    design = np.column_stack([np.ones(len(targets)), features])
    return np.asarray(targets - design @ np.linalg.lstsq(design, targets, rcond=None)[0])


def _standardised(targets: np.ndarray) -> np.ndarray:
    targets = targets / np.abs(targets).max()
    return np.asarray((targets - targets.mean(axis=0)) / np.sqrt(targets.var(axis=0).sum()))
