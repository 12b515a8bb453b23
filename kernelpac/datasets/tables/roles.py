"""Which columns of a table are the target, the groups and the identifier, and which are features."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kernelpac.aliases import ColumnLike, RowsLike
from kernelpac.certificates.draws import Evidence
from kernelpac.columns.frames import index_columns
from kernelpac.datasets.dataset import Dataset, Labels, TableLayout
from kernelpac.datasets.request import Column, Request
from kernelpac.datasets.tables.far_values import note_far_values
from kernelpac.datasets.tables.opening import (
    OpenTable,
    gap_codes,
    group_values,
    is_headerless,
    lines_of,
    open_any_table,
    read_columns,
)
from kernelpac.datasets.tables.targets import target_values
from kernelpac.datasets.tables.usual_codes import FOUND_CODES, without_usual_codes
from kernelpac.io.table import find_column
from kernelpac.io.table.missing import NO_GUESS, columns_as_written
from kernelpac.io.table.names import names_in_words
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
    source = request.source
    opened = open_any_table(request.data, request)
    roles, is_target_guessed = _roles_in(opened, request, labels)
    table = read_columns(opened, request, roles.as_text(labels))
    if is_target_guessed:
        fact = f"{source} has no header, so its last column is the target."
        warn(ReadingWarning(fact, "Name another with {target}."))

    features = table.drop(columns=roles.names)
    if not features.shape[1]:
        raise InputError(
            f"{source} has no column to learn from beside {names_in_words(list(table))}.",
            "Add some; if its cells were not told apart, give {delimiter}.",
        )
    text_columns = [find_column(table, wanted) for wanted in request.text]
    categorical = [name for name in text_columns if name in features]
    as_written = columns_as_written(request.missing, list(table), source)
    features, feature_codes = without_usual_codes(features, as_written)
    data = table_dataset(request, table, features, roles, labels, categorical)
    if is_target_guessed:
        data = data.guessing(f"The target is the last column, {roles.target!r}, since there is no header.")

    assert data.layout is not None
    codes = gap_codes(opened, request)
    for name, guessed_codes in (feature_codes | (data.layout.missing or {})).items():
        codes.setdefault(name, []).extend(guessed_codes)
    target_as_written = labels == "numeric" and (roles.target in as_written or not request.guesses_codes)
    layout = replace(data.layout, missing=codes or None, target_as_written=target_as_written)
    data = replace(data, layout=layout, lines=lines_of(opened, len(table)))
    return data.noting(FOUND_CODES if feature_codes else None)


def _roles_in(opened: OpenTable, request: Request, labels: Labels) -> tuple[Roles, bool]:
    """The roles, and whether the last column had to be taken for the target."""
    columns = opened.head(0)
    roles = Roles.named_by(request, columns)
    needs_target = labels in ("required", "numeric")
    if not needs_target or roles.target is not None or request.labels is not None:
        return roles, False
    if request.header or not is_headerless(columns):
        raise no_target(request.source, columns)
    return replace(roles, target=opened.names[-1]), True


def no_target(source: str, table: pd.DataFrame) -> ValueError:
    """The refusal of a table whose target is not known."""
    fact = f"{source} has the columns {names_in_words(list(table))}."
    return InputError(fact, "Name the one to predict with {target}.")


def table_dataset(
    request: Request,
    table: pd.DataFrame,
    rows: RowsLike,
    roles: Roles,
    labels: Labels,
    categorical: list[str],
) -> Dataset:
    """``rows`` with their targets, groups and identifiers, less those that have no target."""
    _refuse_second_role_of_target(request, roles)
    target = _column(request, table, roles.target, request.labels, "labels", as_text=labels != "numeric")
    groups = _column(request, table, roles.groups, request.groups, "groups", as_text=True)
    as_written = columns_as_written(request.missing, list(table), request.source)
    target_codes = None
    if target is not None and labels == "numeric" and request.guesses_codes:
        cleaned, codes = without_usual_codes(target.to_frame(), as_written)
        target = cleaned[target.name]
        if codes and roles.target is not None:
            target_codes = codes
    if request.guesses_codes:
        note_far_values(rows, target, as_written)

    decimals = dict(table.attrs["decimals"])
    data = Dataset(
        source=request.source,
        rows=rows,
        items=range(len(table)) if roles.id is None else table[roles.id].fillna("").tolist(),
        layout=TableLayout(table.shape[1], roles.target, roles.groups, categorical, decimals, target_codes),
        files=request.files,
        guesses=[*request.pairings, *_target_meant(request.target, roles.target)],
        other_columns=_other_columns(request, table, rows, roles),
        **request.told,
    )
    lacks_target = np.zeros(len(table), bool)
    if target is not None:
        data, lacks_target = _with_target(data, target, labels)
    if groups is not None:
        data = replace(data, groups=group_values(groups[~lacks_target], request.source))
    return data


def _refuse_second_role_of_target(request: Request, roles: Roles) -> None:
    if roles.target is None:
        return
    if roles.target in (roles.groups, roles.id, *roles.ignored):
        raise InputError(
            f"Column {roles.target!r} of {request.source} is the target,",
            "so {groups}, {id} and {ignore} cannot name it. Give them another column, or change {target}.",
        )
    if request.labels is not None:
        raise InputError("", "{target} and {labels} both give the labels. Leave one out.")


def _other_columns(request: Request, table: pd.DataFrame, rows: RowsLike, roles: Roles) -> pd.DataFrame:
    """The columns that are neither features, target nor groups, with those of a data frame's index."""
    used = [roles.target, roles.groups]
    if rows is not table:
        used.extend(getattr(rows, "columns", ()))
    return pd.concat([table.loc[:, ~table.columns.isin(used)], index_columns(request.data)], axis=1)


def _with_target(data: Dataset, target: pd.Series, labels: Labels) -> tuple[Dataset, np.ndarray]:
    """The rows that have a target, with it, and a mask of those that were dropped."""
    values, missing = target_values(target, data.source, labels)
    if missing.any():
        count = f"{missing.sum():,} of {len(target):,}"
        warn(ReadingWarning(f"Rows with no value for {target.name!r} are dropped: {count}."))
        scope = (
            f"It is only about rows in which {target.name!r} is filled in. "
            f"That cell was empty in {count} rows, which were left out."
        )
        data = data.noting(Evidence(scope=scope))
    return replace(data, labels=values).without(missing, f"no value for {target.name!r}"), missing


def _target_meant(wanted: Column | None, name: str | None) -> list[str]:
    """Which column is the target, unless the user wrote out its name. A number may be a name or a place."""
    if wanted is None or name is None or (str(wanted).lower() == name.lower() and not name.isdecimal()):
        return []
    return [f"The target is the column named {name!r}."]


def _column(
    request: Request, table: pd.DataFrame, name: str | None, values: ColumnLike, option: str, *, as_text: bool
) -> pd.Series | None:
    """The table's column ``name``, or else the ``values`` that were given apart from it, in its order."""
    if name is not None:
        return table[name]
    if values is None:
        return None
    if np.shape(values) not in ((len(table),), (len(table), 1)):
        fact = f"{request.source} has {len(table):,} rows, but the {option} have shape {np.shape(values)}."
        raise InputError(fact, f"Give {{{option}}} one value for each row.")
    frame = pd.DataFrame({option: np.asarray(values).ravel()}).infer_objects()
    codes = []
    # A code for all columns holds for labels too, but a group may well be called 9999.
    if option == "labels":
        codes = [code for code in request.missing if "=" not in code and code != NO_GUESS]
    text_columns = [option] if as_text else []
    return open_any_table(frame, request).read(text_columns, None, {option: codes})[option]
