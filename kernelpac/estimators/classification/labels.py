"""Class labels of any type, checked and coded."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from kernelpac.aliases import ColumnLike
from kernelpac.notices import InputError, KernelpacWarning, ScarceDataWarning

# A class's name: text, a number or a truth value. A union would refuse a user's `dict[str, float]`.
Label: TypeAlias = Any

# Missing every one of fewer rows than this may be chance.
_MIN_ROWS_TO_MISS = 5
# With fewer rows, a class cannot be in training, tuning and testing at once.
_MIN_CLASS_SIZE = 3
# More names would bury the rest of a message.
_MAX_LISTED = 10


def checked_labels(y: ColumnLike, n_rows: int) -> np.ndarray:
    """``y`` as a vector of ``n_rows`` labels."""
    import pandas as pd

    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    # scikit-learn would turn pandas' nullable integers and booleans into floats.
    labels = column_or_1d(np.asarray(y), warn=True)
    if len(labels) != n_rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(labels)}.")
    if labels.dtype != object:
        assert_all_finite(labels, input_name="y")
        typed_labels = labels
    elif pd.isna(labels).any():
        raise ValueError("y contains missing values (None or NaN); drop those rows or label them.")
    elif len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError("y mixes text and numbers; convert the labels to one type.")
    else:
        typed_labels = np.array(labels.tolist())
    check_classification_targets(typed_labels)
    return labels


def classes_of(labels: np.ndarray) -> np.ndarray:
    """The sorted classes, of which there must be two or more."""
    classes = np.unique(labels)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; a classifier needs at least two.")
    return classes


def rare_classes(labels: np.ndarray) -> KernelpacWarning | None:
    """A finding if some classes have too few rows to be learned."""
    classes, sizes = np.unique(labels, return_counts=True)
    rare = classes[sizes < _MIN_CLASS_SIZE]
    if not len(rare):
        return None
    return ScarceDataWarning(
        f"Rare classes, with fewer than {_MIN_CLASS_SIZE} rows each: {listed(rare)}. "
        "The model can hardly learn them."
    )


def codes_among(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each label's position in ``classes``, or −1."""
    position = {label: code for code, label in enumerate(classes.tolist())}
    return np.array([position.get(label, -1) for label in labels.tolist()], dtype=np.intp)


def listed(classes: np.ndarray) -> str:
    """The first few classes, for a message."""
    names = [repr(name) for name in classes[:_MAX_LISTED].tolist()]
    if len(classes) > _MAX_LISTED:
        names.append("…")
    return ", ".join(names)


def check_class_weight(class_weight: object, classes: np.ndarray) -> None:
    """Refuse anything but None, "balanced", or positive weights for some of ``classes``."""
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return
    if not isinstance(class_weight, Mapping):
        raise InputError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    for name, weight in class_weight.items():
        if not (isinstance(weight, Real) and 0 < float(weight) < np.inf):
            raise InputError(f"class_weight must be positive and finite, but class {name!r} has {weight!r}.")
    unknown = [name for name in class_weight if name not in classes.tolist()]
    # As in scikit-learn, a spare name is harmless if every class has its weight: a fold may lack a class.
    if unknown and len(class_weight) - len(unknown) < len(classes):
        raise InputError(f"class_weight names {unknown[0]!r}, but the classes are {listed(classes)}.")


def classes_never_found(
    classes: np.ndarray, codes: np.ndarray, predicted: np.ndarray, part: str, *, is_weighted: bool = False
) -> KernelpacWarning | None:
    """A finding if no row of some class is predicted rightly, which a low overall error can hide."""
    sizes = np.bincount(codes[codes >= 0], minlength=len(classes))
    is_found = np.isin(np.arange(len(classes)), codes[codes == predicted])
    missed = (sizes >= _MIN_ROWS_TO_MISS) & ~is_found
    if not missed.any():
        return None
    noun = "classes" if missed.sum() > 1 else "class"
    fact = (
        f"The model never finds the {noun} {listed(classes[missed])}: it missed all {sizes[missed].sum():,} "
        f"such {part} rows that were tried. A low overall error says nothing about a rare class."
    )
    if is_weighted:
        return ScarceDataWarning(fact, "Add rows of it, or columns that tell it apart.")
    return ScarceDataWarning(
        fact,
        "Add rows of it, or columns that tell it apart. {class_weight=balanced} finds more of it, at the "
        "price of false alarms: the overall error rises, often by far.",
    )
