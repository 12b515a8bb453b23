"""Records as a table in which no cell depends on its neighbours, and the refusal of what is no data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.datasets.tables.opening import names_in_words
from kernelpac.io.image_folder import ImageFolder

_LONGEST_PATH = 1024
_EXACT_INTEGERS = 2**53


def holds_records(data: Any) -> bool:
    """Whether ``data`` is a dict or a Series, or a list with one."""
    return any(map(_is_record, data)) if isinstance(data, list | tuple) else _is_record(data)


def records_as_table(data: Any, needed: list[str] | None) -> pd.DataFrame:
    """A row for each record. Each must have the ``needed`` columns; None stands for a model without names."""
    given = data if isinstance(data, list | tuple) else [data]
    records = []
    for at, record in enumerate(given):
        if not _is_record(record):
            raise ValueError(f"Item {at} is a {type(record).__name__}, among records. Give a list of dicts.")
        if needed is None and not isinstance(record, pd.Series):
            raise ValueError(
                "The model was fitted without column names. Give an array with a row for each item."
            )
        records.append(_cells(record, at, needed or []))
    names = dict.fromkeys(name for record in records for name in record)
    return pd.DataFrame({name: _column([record.get(name) for record in records]) for name in names})


def check_form(data: Any, *, of_images: bool) -> None:
    """Refuse what no reader takes, without quoting it."""
    if isinstance(data, list | tuple) and len(data):
        flat = not of_images and not all(isinstance(row, str) or hasattr(row, "__len__") for row in data)
        found = "a list of records" if holds_records(data) else "a list of single values" if flat else None
    elif isinstance(data, str):
        found = f"a text of {len(data):,} characters" if len(data) > _LONGEST_PATH else None
    elif isinstance(data, list | tuple):
        found = "an empty list"
    else:
        known = (
            isinstance(data, ImageFolder | Sequence) or hasattr(data, "shape") or hasattr(data, "__array__")
        )
        found = None if known else f"of type {type(data).__name__}"
    if found is not None:
        forms = (
            "a path, an array of images, an image's bytes or open file, or a list of those"
            if of_images
            else "a path, a DataFrame, an array of rows, a dict, or a list of dicts"
        )
        raise ValueError(f"The data is {found}. Give this model {forms}.")


def _is_record(item: Any) -> bool:
    return isinstance(item, Mapping | pd.Series)


def _cells(record: Any, at: int, needed: list[str]) -> dict[str, Any]:
    """The record's single values, under the model's spelling of their names."""
    cells = {str(name): value for name, value in record.items()}
    if len(cells) != len(record):
        raise ValueError(f"Record {at} has a name twice. Give each once.")
    if lacking := [name for name in needed if name not in cells]:
        spare = {name.casefold(): name for name in cells if name not in needed}
        # A gap here would hide a misspelt name.
        if absent := [name for name in lacking if name.casefold() not in spare]:
            raise ValueError(f"Record {at} lacks {names_in_words(absent)}. For a gap, give None.")
        renamed = {spare[name.casefold()]: name for name in lacking}
        cells = {renamed.get(name, name): value for name, value in cells.items()}
    single = {name: value for name, value in cells.items() if not pd.api.types.is_list_like(value)}
    if nested := [name for name in needed if name not in single]:
        raise ValueError(
            f"Record {at} has several values for {nested[0]!r}. Give one, and a list of records for "
            "many rows."
        )
    return single


def _column(values: list[Any]) -> Any:
    """Floats where that changes no value. Otherwise each stays as it came, with no type inferred."""
    values = [None if isinstance(value, str) and not value.strip() else value for value in values]
    if all(map(_is_exact_float, values)):
        return np.array(values, np.float64)
    return pd.Series(values, dtype=object)


def _is_exact_float(value: Any) -> bool:
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return abs(int(value)) < _EXACT_INTEGERS
    return value is None or isinstance(value, float)
