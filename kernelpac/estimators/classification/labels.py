"""Class labels of any type, checked and coded."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from kernelpac.notices import InputError, ScarceDataWarning, warn

# Missing every one of fewer rows than this may be chance.
_FEWEST_TO_MISS = 5

_RARE = 3


def checked_labels(y: Any, n_rows: int) -> np.ndarray:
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
        plain = labels
    elif pd.isna(labels).any():
        raise ValueError("y contains missing values (None or NaN); drop those rows or label them.")
    elif len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError("y mixes text and numbers; convert the labels to one type.")
    else:
        plain = np.array(labels.tolist())
    check_classification_targets(plain)
    return labels


def coded_classes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes and each row's position among them."""
    classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; a classifier needs at least two.")
    if (counts < _RARE).any():
        warn(
            ScarceDataWarning(
                f"Rare classes, with fewer than {_RARE} rows each: {listed(classes[counts < _RARE])}. "
                "The model can hardly learn them."
            )
        )
    return classes, codes


def codes_among(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each label's position in ``classes``, or −1."""
    position = {label: code for code, label in enumerate(classes.tolist())}
    return np.array([position.get(label, -1) for label in labels.tolist()], dtype=np.intp)


def listed(classes: np.ndarray) -> str:
    """The first few classes, for a message."""
    return ", ".join(map(repr, classes[:10].tolist())) + (", …" if len(classes) > 10 else "")


def check_class_weight(class_weight: Any, classes: np.ndarray) -> None:
    """Refuse anything but None, "balanced", or positive weights for some of ``classes``."""
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return
    if not isinstance(class_weight, Mapping):
        raise InputError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    for name, weight in class_weight.items():
        if not (isinstance(weight, Real) and 0 < float(weight) < np.inf):
            raise InputError(f"class_weight must be positive and finite, but class {name!r} has {weight!r}.")
    strangers = [name for name in class_weight if name not in classes.tolist()]
    # As in scikit-learn, a spare name is harmless if every class has its weight: a fold may lack a class.
    if strangers and len(class_weight) - len(strangers) < len(classes):
        raise InputError(f"class_weight names {strangers[0]!r}, but the classes are {listed(classes)}.")


def class_weights(class_weight: Any, classes: np.ndarray, codes: np.ndarray) -> np.ndarray | None:
    """A weight for each of ``classes``, all of which occur in ``codes``; None if they are unweighted."""
    if class_weight is None:
        return None
    if isinstance(class_weight, Mapping):
        return np.array([float(class_weight.get(name, 1)) for name in classes.tolist()])
    return np.asarray(len(codes) / (len(classes) * np.bincount(codes)))


def warn_of_classes_never_found(
    classes: np.ndarray, codes: np.ndarray, winners: np.ndarray, part: str, *, weighted: bool = False
) -> None:
    """Warn of classes none of whose rows is predicted rightly, which a low overall error can hide."""
    sizes = np.bincount(codes[codes >= 0], minlength=len(classes))
    missed = (sizes >= _FEWEST_TO_MISS) & ~np.isin(np.arange(len(classes)), codes[codes == winners])
    if missed.any():
        warn(
            ScarceDataWarning(
                f"The model never finds the class{'es' * int(missed.sum() > 1)} {listed(classes[missed])}: "
                f"it missed all {sizes[missed].sum():,} such {part} rows that were tried. A low overall "
                "error says nothing about a rare class.",
                "Add rows of it, or columns that tell it apart."
                if weighted
                else "Try {class_weight=balanced}, or add rows of it or columns that tell it apart.",
            )
        )
