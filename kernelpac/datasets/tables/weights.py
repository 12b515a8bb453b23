"""Named combinations of a table's columns, such as portfolios."""

from collections.abc import Mapping
from os import PathLike, fspath
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.columns.kinds import as_levels
from kernelpac.datasets.request import Request, name_of
from kernelpac.datasets.tables.opening import is_table, names_in_words, open_any_table, read_columns
from kernelpac.notices import InputError

_FORMS = "Give {weights} a table: the data's column names, then a column of numbers for each combination."


def read_weights(given: Any, columns: list[str]) -> pd.DataFrame:
    """A row for each of ``columns``, and a column for each combination. What is not named weighs 0."""
    given = fspath(given) if isinstance(given, PathLike) else given
    where, position = name_of(given, "the weights"), {name.casefold(): at for at, name in enumerate(columns)}
    table = _as_table(given, columns, where)
    if 2 * sum(name.casefold() in position for name in table) >= max(table.shape[1], 2 - (len(columns) == 1)):
        # The data's columns head the table, so each of its rows is a combination.
        titles = [name for name in table if table[name].dtype.kind not in "biuf"][:1]
        names = (
            as_levels(table[titles[0]]) if titles else [f"combination {at + 1}" for at in range(len(table))]
        )
        table = table.drop(columns=titles).set_axis(names).T.reset_index()
    keys, values = as_levels(table.iloc[:, 0]), table.iloc[:, 1:].infer_objects()
    places = [columns.index(key) if key in columns else position.get(key.casefold()) for key in keys]
    if unknown := [key for key, place in zip(keys, places, strict=True) if place is None]:
        raise InputError(
            f"{where} names {names_in_words(unknown)}, which the spectrum has no column of.", _FORMS
        )
    if len(set(places)) < len(places):
        raise ValueError(f"{where} names a column twice. Keep one weight for each.")
    if (
        not values.shape[1]
        or any(kind.kind not in "biuf" for kind in values.dtypes)
        or np.isinf(values.astype(float)).any(axis=None)
    ):
        raise InputError(f"{where} has no weights, or some that are not numbers.", _FORMS)
    return values.astype(float).set_axis(places).reindex(range(len(columns))).fillna(0.0)


def _as_table(given: Any, columns: list[str], where: str) -> pd.DataFrame:
    if isinstance(given, Mapping | pd.Series):
        several = isinstance(given, Mapping) and all(
            isinstance(x, Mapping | pd.Series) for x in given.values()
        )
        given = pd.DataFrame(
            given if several else {getattr(given, "name", None) or "weights": pd.Series(given)}
        )
    if isinstance(given, pd.DataFrame) and given.index.dtype.kind == "O":
        given = given.reset_index()
    if not is_table(given):
        if isinstance(given, str) or np.shape(given) != (len(columns),):
            raise InputError(f"{where} is no table, and no list of {len(columns):,} numbers.", _FORMS)
        given = pd.DataFrame({"column": columns, "weights": given})
    request = Request(given)
    return read_columns(open_any_table(given, request), request, [])
