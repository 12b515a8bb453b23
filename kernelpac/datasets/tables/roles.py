"""Which columns of a table are the target, the groups and the identifier, and which are features."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.certificates.draws import Evidence
from kernelpac.columns.frames import index_columns
from kernelpac.datasets.dataset import Dataset, Labels, TableLayout
from kernelpac.datasets.request import Column, Request
from kernelpac.datasets.tables.far_values import note_far_values
from kernelpac.datasets.tables.opening import (
    gap_codes,
    group_values,
    is_headerless,
    lines_of,
    names_in_words,
    open_any_table,
    read_columns,
)
from kernelpac.datasets.tables.targets import target_values
from kernelpac.datasets.tables.usual_codes import FOUND_CODES, without_usual_codes
from kernelpac.io.table import find_column
from kernelpac.io.table.missing import NO_GUESS, columns_as_written
from kernelpac.notices import InputError, ReadingWarning, warn


@dataclass(frozen=True)
class Roles:
    """The columns that are no features, by their exact names."""

    target: str | None
    groups: str | None
    id: str | None
    ignored: tuple[str, ...]

    @classmethod
    def named_by(cls, request: Request, table: pd.DataFrame) -> "Roles":
        """What the request's columns mean in ``table``."""
        target, groups, identifier = (
            find_column(table, name) if isinstance(name, Column) else None
            for name in (request.target, request.groups, request.id)
        )
        return cls(target, groups, identifier, tuple(find_column(table, name) for name in request.ignore))

    @property
    def names(self) -> list[str]:
        """All of those columns."""
        return [name for name in (self.target, self.groups, self.id, *self.ignored) if name is not None]

    def as_text(self, labels: Labels) -> list[str]:
        """Those to read as they are written."""
        return [name for name in self.names if labels != "numeric" or name != self.target]


def read_table(request: Request, labels: Labels) -> Dataset:
    """The table for a job that fits a model."""
    source, opened = request.source, open_any_table(request.data, request)
    columns = opened.head(0)
    roles = Roles.named_by(request, columns)
    if guessed := labels in ("required", "numeric") and roles.target is None and request.labels is None:
        if request.header or not is_headerless(columns):
            raise no_target(source, columns)
        roles = replace(roles, target=opened.names[-1])
    table = read_columns(opened, request, roles.as_text(labels))
    if guessed:
        fact = f"{source} has no header, so its last column is the target."
        warn(ReadingWarning(fact, "Name another with {target}."))

    features = table.drop(columns=roles.names)
    if not features.shape[1]:
        raise InputError(
            f"{source} has no column to learn from beside {names_in_words(list(table))}.",
            "Add some; if its cells were not told apart, give {delimiter}.",
        )
    categorical = [name for wanted in request.text if (name := find_column(table, wanted)) in features]
    features, found = without_usual_codes(features, columns_as_written(request.missing, list(table), source))
    data = table_dataset(request, table, features, roles, labels, categorical)
    data = replace(data, lines=lines_of(opened, len(table)))
    if guessed:
        data = data.guessing(f"The target is the last column, {roles.target!r}, since there is no header.")
    assert data.layout is not None
    codes = gap_codes(opened, request)
    for name, own in (found | (data.layout.missing or {})).items():
        codes.setdefault(name, []).extend(own)
    layout = replace(data.layout, missing=codes or None)
    if roles.target in columns_as_written(request.missing, list(table), source) or not request.guesses_codes:
        layout = replace(layout, target_as_written=labels == "numeric")
    return replace(data, layout=layout).noting(FOUND_CODES if found else None)


def no_target(source: str, table: pd.DataFrame) -> ValueError:
    """The refusal of a table whose target is not known."""
    fact = f"{source} has the columns {names_in_words(list(table))}."
    return InputError(fact, "Name the one to predict with {target}.")


def table_dataset(
    request: Request, table: pd.DataFrame, rows: Any, roles: Roles, labels: Labels, categorical: list[str]
) -> Dataset:
    """``rows`` with their targets, groups and identifiers, less those that have no target."""
    source = request.source
    if roles.target is not None and roles.target in (roles.groups, roles.id, *roles.ignored):
        raise InputError(
            f"Column {roles.target!r} of {source} is the target,",
            "so {groups}, {id} and {ignore} cannot name it. Give them another column, or change {target}.",
        )
    if roles.target is not None and request.labels is not None:
        raise InputError("", "{target} and {labels} both give the labels. Leave one out.")
    target = _column(request, table, roles.target, request.labels, "labels", as_text=labels != "numeric")
    groups = _column(request, table, roles.groups, request.groups, "groups", as_text=True)
    kept, codes = columns_as_written(request.missing, list(table), source), None
    if target is not None and labels == "numeric" and request.guesses_codes:
        cleaned, found = without_usual_codes(target.to_frame(), kept)
        target, codes = cleaned[target.name], None if roles.target is None else found
    if request.guesses_codes:
        note_far_values(rows, target, kept)
    decimals = dict(table.attrs["decimals"])
    used = [roles.target, roles.groups, *(() if rows is table else getattr(rows, "columns", ()))]
    data = Dataset(
        source=source,
        rows=rows,
        items=range(len(table)) if roles.id is None else table[roles.id].fillna("").tolist(),
        layout=TableLayout(table.shape[1], roles.target, roles.groups, categorical, decimals, codes or None),
        files=request.files,
        guesses=[*request.pairings, *_target_meant(request.target, roles.target)],
        other_columns=pd.concat(
            [table.loc[:, ~table.columns.isin(used)], index_columns(request.data)], axis=1
        ),
        **request.told,
    )
    missing = np.zeros(len(table), bool)
    if target is not None:
        values, missing = target_values(target, source, labels)
        if missing.any():
            count = f"{missing.sum():,} of {len(table):,}"
            warn(ReadingWarning(f"Rows with no value for {target.name!r} are dropped: {count}."))
            data = data.noting(
                Evidence(scope=f"It is about rows with a value for {target.name!r}: {count} have none.")
            )
        data = replace(data, labels=values).without(missing, f"no value for {target.name!r}")
    return data if groups is None else replace(data, groups=group_values(groups[~missing], source))


def _target_meant(wanted: Column | None, name: str | None) -> list[str]:
    """Which column is the target, unless the user wrote out its name. A number may be a name or a place."""
    if wanted is None or name is None or (str(wanted).lower() == name.lower() and not name.isdecimal()):
        return []
    return [f"The target is the column named {name!r}."]


def _column(
    request: Request, table: pd.DataFrame, name: str | None, values: Any, option: str, *, as_text: bool
) -> pd.Series | None:
    """The table's column ``name``, or else the ``values`` that were given apart from it, in its order."""
    if name is not None or values is None:
        return None if name is None else table[name]
    if np.shape(values) not in ((len(table),), (len(table), 1)):
        fact = f"{request.source} has {len(table):,} rows, but the {option} have shape {np.shape(values)}."
        raise InputError(fact, f"Give {{{option}}} one value for each row.")
    given = pd.DataFrame({option: np.asarray(values).ravel()}).infer_objects()
    codes = [code for code in request.missing if option == "labels" and "=" not in code and code != NO_GUESS]
    return open_any_table(given, request).read([option] * as_text, None, {option: codes})[option]
