"""A table's target column as classes, spelled as they were written, or as numbers."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd

from kernelpac.columns.times import duration_seconds, holds_durations
from kernelpac.datasets.dataset import Labels
from kernelpac.io.formula_guard import unguarded
from kernelpac.io.table import is_missing, read_number
from kernelpac.io.table.names import names_in_words
from kernelpac.notices import InputError, KernelpacWarning, ReadingWarning, announce

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_PADDED = re.compile(r"-?0[0-9]")
# Up to this many values may be classes, even if they are fractions, as grades are, or seldom repeat.
_FEW_CLASSES = 20
# Some spellings of a gap are also names of classes.
_USUAL_CLASSES = ("none", "-")


def target_values(column: pd.Series, source: str, need: Labels) -> tuple[np.ndarray, np.ndarray]:
    """The targets and the mask of `targets_and_notices`, with its notices announced."""
    targets, missing, notices = targets_and_notices(column, source, need)
    announce(notices)
    return targets, missing


def targets_and_notices(
    column: pd.Series, source: str, need: Labels
) -> tuple[np.ndarray, np.ndarray, list[KernelpacWarning]]:
    """The targets, a mask of the rows that have none, and any doubt. Classes must have been read as text."""
    where = f"Column {column.name!r} of {source}"
    if column.isna().all():
        raise InputError(f"{where} is empty.", "Fill it in, or name another column with {target}.")
    notices: list[KernelpacWarning] = []
    if need == "numeric":
        targets, missing = _numbers(column, where)
    elif column.dtype == bool:
        targets = column.to_numpy()
        missing = np.zeros(len(column), bool)
    else:
        targets, missing = _classes(column, where, need, notices)
    return targets, missing, notices


def meaning(label: str) -> Decimal | str:
    """What spellings of one class share, as 1 and 1.0 do, or TRUE and true. Codes like 01 are text."""
    # A data frame may hold one of our tables as pandas read it, with the apostrophes on.
    label = unguarded(label)
    if label.lower() in ("true", "false"):
        return label.lower()
    if _PADDED.match(label):
        return label
    for mark in ".,":
        number = read_number(label, mark)
        if number is not None:
            return number
    return label


def _numbers(column: pd.Series, where: str) -> tuple[np.ndarray, np.ndarray]:
    if holds_durations(column):
        column = pd.Series(duration_seconds(column))
    if column.dtype.kind not in "biuf":
        raise InputError(
            f"{where} holds text, such as {column.dropna().iloc[0]!r}.", "Give {target} numbers."
        )
    values = column.to_numpy(np.float64, na_value=np.nan)
    if np.isinf(values).any():
        raise ValueError(
            f"{where} is infinite in row {np.isinf(values).argmax()}. Correct or empty the cell."
        )
    return values, np.isnan(values)


def _classes(
    column: pd.Series, where: str, need: Labels, notices: list[KernelpacWarning]
) -> tuple[np.ndarray, np.ndarray]:
    meanings = _meanings(column.value_counts().index.tolist(), where, notices)
    # 1.1 and 1.10 may be two codes, so only the spellings of a whole number are one class.
    keys = {cell: cell if is_fraction(value) else value for cell, value in meanings.items()}
    # The commonest spellings come first, and so are the last to be entered here.
    class_names = {key: cell for cell, key in reversed(keys.items())}
    codes, cells = pd.factorize(column)
    # pandas codes a gap as −1, which picks the last entry.
    spellings = [*cells.tolist(), None]
    missing = np.array([cell not in keys for cell in spellings])[codes]
    n_labelled = np.sum(~missing)
    are_measurements = any(map(is_fraction, meanings.values())) or 2 * len(class_names) > n_labelled
    if need != "ignored" and len(class_names) > _FEW_CLASSES and are_measurements:
        raise InputError(
            f"{where} has {len(class_names):,} different values in {n_labelled:,} rows, so it holds "
            "measurements or names, not classes.",
            "Name a column of classes with {target}.",
        )
    # Rows without a class get any, to keep the type; the caller drops them.
    any_class = next(iter(class_names.values()))
    values = np.array([class_names[keys[cell]] if cell in keys else any_class for cell in spellings])
    if all(map(_PLAIN_INTEGER.fullmatch, class_names.values())):
        values = values.astype(np.int64)
    return values[codes], missing


def _meanings(spellings: list[str], where: str, notices: list[KernelpacWarning]) -> dict[str, Decimal | str]:
    """The `meaning` of each spelling that is no gap. Among words, each spelling means only itself."""
    gaps = [cell for cell in spellings if is_missing(cell)]
    meanings = {cell: meaning(cell) for cell in spellings if not is_missing(cell)}
    if not meanings:
        raise InputError(f"{where} has only {names_in_words(gaps)}.", "Name another column with {target}.")
    has_words = any(isinstance(value, str) and value not in ("true", "false") for value in meanings.values())
    if not has_words:
        return meanings
    doubtful = [cell for cell in gaps if cell.lower() not in _USUAL_CLASSES]
    if doubtful:
        fact = f"{where} has {names_in_words(doubtful)}, kept as a value. If it is a gap, empty those cells."
        notices.append(ReadingWarning(fact))
    return {cell: cell for cell in spellings}


def is_fraction(value: Decimal | str) -> bool:
    """Whether a label's `meaning` is a number that is not whole."""
    return isinstance(value, Decimal) and value != value.to_integral_value()
