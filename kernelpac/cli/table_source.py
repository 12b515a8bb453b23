"""DATA as a table: which columns are the target, the groups and the identifier, and which are features."""

from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from kernelpac.cli.console import notice
from kernelpac.cli.dataset import Dataset, Labels, TableLayout
from kernelpac.cli.table_file import (
    group_values,
    is_headerless,
    load_quietly,
    names_in_words,
    pass_on_notes,
)
from kernelpac.cli.table_target import target_values
from kernelpac.io.table import find_column


@dataclass(frozen=True)
class Roles:
    """The columns that are no features, by their exact names."""

    target: str | None
    groups: str | None
    id: str | None
    ignored: tuple[str, ...]

    @classmethod
    def named_by(cls, args: Namespace, table: pd.DataFrame) -> "Roles":
        """What ``--target``, ``--groups``, ``--id`` and ``--ignore`` mean in ``table``."""
        target, groups, identifier = (
            None if name is None else find_column(table, name) for name in (args.target, args.groups, args.id)
        )
        return cls(target, groups, identifier, tuple(find_column(table, name) for name in args.ignore))

    @property
    def names(self) -> list[str]:
        """All of those columns."""
        return [name for name in (self.target, self.groups, self.id, *self.ignored) if name is not None]

    def as_text(self, labels: Labels) -> list[str]:
        """Those to read as they are written."""
        return [name for name in self.names if labels != "numeric" or name != self.target]


def read_table(args: Namespace, labels: Labels) -> Dataset:
    """The table for a command that fits a model."""
    source, needed = args.data, labels in ("required", "numeric")
    as_text = flagged_as_text(args, labels)
    table = load_quietly(
        source, args, [*as_text, -1] if labels == "required" and args.target is None else as_text
    )
    roles = Roles.named_by(args, table)
    if needed and roles.target is None and (args.header or not is_headerless(table)):
        raise no_target(source, table)
    pass_on_notes(table)
    if needed and roles.target is None:
        roles = replace(roles, target=table.columns[-1])
        notice(f"{source} has no header, so its last column is the target. Name another with --target.")

    features = table.drop(columns=roles.names)
    if not features.shape[1]:
        raise ValueError(
            f"{source} has no column to learn from beside {names_in_words(list(table))}. Add some; if its "
            "cells were not told apart, give --delimiter."
        )
    categorical = [name for wanted in args.text if (name := find_column(table, wanted)) in features]
    return table_dataset(source, table, features, roles, labels, categorical)


def flagged_as_text(args: Namespace, labels: Labels) -> list[str | int]:
    """The columns that the flags name and that keep their spelling."""
    names = (None if labels == "numeric" else args.target, args.groups, args.id)
    return [name for name in names if name is not None]


def no_target(source: str, table: pd.DataFrame) -> ValueError:
    """The refusal of a table whose target is not known."""
    return ValueError(
        f"{source} has the columns {names_in_words(list(table))}. Name the one to predict with --target."
    )


def table_dataset(
    source: str, table: pd.DataFrame, rows: Any, roles: Roles, labels: Labels, categorical: list[str]
) -> Dataset:
    """``rows`` with the targets, groups and identifiers in ``table``, less those that have no target."""
    if roles.target is not None and roles.target in (roles.groups, roles.id, *roles.ignored):
        raise ValueError(
            f"Column {roles.target!r} of {source} is the target, so --groups, --id and --ignore cannot name "
            "it. Give them another column, or change --target."
        )
    data = Dataset(
        source=source,
        rows=rows,
        items=range(len(table)) if roles.id is None else table[roles.id].fillna("").tolist(),
        layout=TableLayout(table.shape[1], roles.target, roles.groups, categorical),
    )
    if roles.target is not None:
        values, missing = target_values(table[roles.target], source, labels)
        if missing.any():
            notice(
                f"Rows with no value for {roles.target!r} are dropped: {missing.sum():,} of {len(table):,}."
            )
        data = replace(data, labels=values).without(missing, f"no value for {roles.target!r}")
        table = table[~missing]
    return data if roles.groups is None else replace(data, groups=group_values(table[roles.groups], source))
