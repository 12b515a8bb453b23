"""The labels and groups of an array's rows, from its own file or another."""

import os
from argparse import Namespace
from collections.abc import Callable

import numpy as np

from kernelpac.cli.array_keys import groups_key, labels_key
from kernelpac.cli.dataset import Labels
from kernelpac.cli.table_file import open_table
from kernelpac.cli.table_target import target_values
from kernelpac.io.arrays import array_keys, is_array_file, load_array
from kernelpac.io.table import find_column, is_table_file


def labels_of_array(
    args: Namespace, key: str | None, shape: tuple[int, ...], need: Labels
) -> np.ndarray | None:
    """The labels in ``--labels``, or beside the array ``key`` in DATA."""
    if args.labels is None and labels_key(key or "x", array_keys(args.data)) is None:
        if need == "optional":
            return None
        raise ValueError(f"{args.data} comes without labels. Give a label for each row with --labels FILE.")
    values, where = _values(args, "--labels", args.labels or args.data, key, labels_key, args.target, need)
    try:
        return _checked(values, where, args.data, shape, "number" if need == "numeric" else "class")
    except ValueError:
        if need == "optional" and args.labels is None:
            return None
        raise


def groups_of_array(args: Namespace, key: str | None, shape: tuple[int, ...]) -> np.ndarray:
    """The groups in the file ``--groups``."""
    values, where = _values(args, "--groups", args.groups, key, groups_key, None, "ignored")
    return _checked(values, where, args.data, shape, "group")


def _values(
    args: Namespace,
    flag: str,
    file: str,
    key: str | None,
    matching_key: Callable[[str, list[str]], str | None],
    column: str | None,
    need: Labels,
) -> tuple[np.ndarray, str]:
    """One array or column of ``file``, and where it is, in words."""
    if not os.path.isfile(file):
        raise ValueError(f"{file} is not a file. Give {flag} a .npy, .npz or IDX file, or a table.")
    if is_table_file(file) and not is_array_file(file):
        return _column(args, flag, file, column, need), file
    keys = array_keys(file)
    name = matching_key(key or "x", keys)
    if name is None and len(keys) > 1:
        raise ValueError(
            f"{file} holds several arrays ({', '.join(keys)}). Save the {flag[2:]} on their own."
        )
    values = np.array(load_array(file, name))
    return values[:, 0] if values.shape[1:] == (1,) else values, file if name is None else f"{name} in {file}"


def _column(args: Namespace, flag: str, file: str, column: str | None, need: Labels) -> np.ndarray:
    table = open_table(file, args, [] if need == "numeric" else [column or -1])
    if column is None and table.shape[1] > 1:
        remedy = "Name one with --target" if flag == "--labels" else "Save the groups on their own"
        raise ValueError(f"{file} has {table.shape[1]:,} columns. {remedy}.")
    values, missing = target_values(table[find_column(table, column or 0)], file, need)
    if missing.any():
        raise ValueError(f"{file} has no value in row {missing.argmax()}. Give one for each row.")
    return values


def _checked(values: np.ndarray, where: str, source: str, shape: tuple[int, ...], what: str) -> np.ndarray:
    kind = values.dtype.kind
    if values.shape != shape[:1]:
        fault = f"{where} has shape {values.shape}, but {source} has shape {shape}"
    elif what == "number":
        if kind in "biuf" and np.isfinite(values).all():
            return values.astype(np.float64)
        fault = f"{where} holds text or missing values"
    elif kind == "S":
        return np.char.decode(values, "utf-8", "replace")
    elif kind in "biuU":
        return values
    elif kind == "f" and np.isfinite(values).all() and (values == np.rint(values)).all():
        return values.astype(np.int64)
    else:
        fault = f"{where} holds fractions or missing values"
    form = "" if what == "number" else ", a whole number or a name,"
    raise ValueError(f"{fault}. Give one {what}{form} for each row.")
