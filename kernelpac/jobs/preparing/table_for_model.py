"""A new table, with its columns matched to those of a saved model."""

from dataclasses import replace

import pandas as pd

from kernelpac.aliases import Transformer
from kernelpac.columns.encoders import is_read_as_text
from kernelpac.columns.frames import as_pandas
from kernelpac.columns.gap_codes import CodesByColumn, with_gaps
from kernelpac.columns.measurements import number_matrix
from kernelpac.datasets.dataset import Dataset, Labels, TableLayout
from kernelpac.datasets.request import Request
from kernelpac.datasets.tables.far_values import note_far_values
from kernelpac.datasets.tables.opening import (
    columns_by_name,
    is_headerless,
    lines_of,
    open_any_table,
    read_columns,
)
from kernelpac.datasets.tables.roles import Roles, no_target, table_dataset
from kernelpac.estimators.table_features import TableFeatures
from kernelpac.io.table.missing import NO_GUESS
from kernelpac.io.table.names import names_in_words
from kernelpac.jobs.preparing.table_remarks import note_imputed, note_unseen_levels
from kernelpac.notices import InputError, ReadingWarning, blamed_on, warn

# A code for a gap shows as a far value that occurs twice, beside two others.
_MIN_ROWS_FOR_FAR_VALUE = 4


def columns_needed(first_step: Transformer) -> list[str] | None:
    """The columns that the model's first step reads, or None if it knows no names."""
    if not hasattr(first_step, "feature_names_in_"):
        return None
    set_aside = getattr(first_step, "set_aside_", ())
    return [name for name in first_step.feature_names_in_ if name not in set_aside]


def read_table_for(
    request: Request, first_step: Transformer, fitted: TableLayout | None, labels: Labels
) -> Dataset:
    """The table as the model's ``first_step`` takes it. ``fitted`` is the table that it learned from."""
    has_names = hasattr(first_step, "feature_names_in_")
    if has_names:
        names = list(first_step.feature_names_in_)
    else:
        names = [f"x{position}" for position in range(first_step.n_features_in_)]
    encoder = first_step if isinstance(first_step, TableFeatures) else None
    used = [name for name in names if encoder is None or name not in encoder.set_aside_]
    if (
        has_names
        and encoder is not None
        and labels == "ignored"
        and _needs_no_reading(request, encoder, used)
    ):
        return _frame_as_it_is(request, encoder, names, fitted)

    opened = open_any_table(request.data, request)
    header = opened.head(0)
    roles = _roles(request, header, fitted, labels)
    if not has_names or (is_headerless(header) and all(name.isdecimal() for name in names)):
        matched = _by_position(request.source, header, roles, names, used, fitted)
    else:
        matched = columns_by_name(header, names)
    if roles.target is not None and roles.target in [matched.get(name) for name in used]:
        raise InputError(
            f"The model reads column {roles.target!r} of {request.source}.", "Give {target} another column."
        )

    numeric = {matched[name] for name in _number_columns(encoder, used) if name in matched}
    if roles.target is not None and labels == "numeric":
        numeric.add(roles.target)
    table = read_columns(
        opened,
        replace(request, groups=roles.groups),
        [name for name in header if name not in numeric],
        _decimal_marks_of_training(fitted, matched),
        _codes_of_training(fitted, matched, roles),
    )
    rows = table[list(matched.values())].set_axis(list(matched), axis=1)
    with blamed_on(request.source):
        if encoder is None:
            rows = _numbers(rows, names, request.takes_gaps)
        else:
            rows = _aligned(encoder, rows, table)
    if fitted is not None and fitted.target_as_written:
        request = replace(request, missing=(*request.missing, NO_GUESS))
    data = table_dataset(request, table, rows, roles, labels, [])
    data = replace(data, lines=lines_of(opened, len(table)))
    if encoder is not None:
        note_imputed(encoder, data.rows)
        note_unseen_levels(encoder, data.rows)
    return data if has_names else replace(data, rows=data.rows.to_numpy())


def _number_columns(encoder: TableFeatures | None, used: list[str]) -> list[str]:
    """Columns that were text in training are text, whatever they look like now."""
    if encoder is None:
        return used
    text = {column.name for column in encoder.columns_ if is_read_as_text(column)}
    return [name for name in used if name not in text]


def _decimal_marks_of_training(fitted: TableLayout | None, matched: dict[str, str]) -> dict[str, str]:
    """12.345 must mean what it meant in training, even if no other cell of this file shows the mark."""
    if fitted is None or not fitted.decimals:
        return {}
    return {matched.get(name, name): mark for name, mark in fitted.decimals.items()}


def _needs_no_reading(request: Request, encoder: TableFeatures, used: list[str]) -> bool:
    """Whether the data is a frame with the model's own names, and no option changes what its cells mean."""
    frame = request.data
    if not isinstance(frame, pd.DataFrame) or not frame.size or request.table_options:
        return False
    present = set(frame.columns.tolist())
    if len(present) < frame.shape[1] or not present.issuperset(used):
        return False
    # Numbers that come as text may have words for gaps among them.
    kinds = dict(zip(frame.columns.tolist(), (dtype.kind for dtype in frame.dtypes), strict=True))
    return all(kinds[name] != "O" for name in _number_columns(encoder, used))


def _frame_as_it_is(
    request: Request, encoder: TableFeatures, names: list[str], fitted: TableLayout | None
) -> Dataset:
    """The encoder reads any type of column itself. Converting them first would cost more than predicting."""
    rows = request.data if request.data.columns.tolist() == names else request.data.reindex(columns=names)
    rows = with_gaps(as_pandas(rows).reset_index(drop=True), (fitted and fitted.missing) or {})
    if len(rows) >= _MIN_ROWS_FOR_FAR_VALUE and not (fitted and fitted.target_as_written):
        note_far_values(rows, None, ())
    note_imputed(encoder, rows)
    note_unseen_levels(encoder, rows)
    layout = TableLayout(request.data.shape[1])
    return Dataset(source=request.source, rows=rows, items=range(len(rows)), layout=layout)


def _codes_of_training(fitted: TableLayout | None, matched: dict[str, str], roles: Roles) -> CodesByColumn:
    """What stood for a gap in training, under this table's names for the columns."""
    if fitted is None or not fitted.missing:
        return {}
    names = dict(matched)
    if fitted.target and roles.target:
        names[fitted.target] = roles.target
    return {names[name]: codes for name, codes in fitted.missing.items() if name in names}


def _roles(request: Request, table: pd.DataFrame, fitted: TableLayout | None, labels: Labels) -> Roles:
    """The request's columns; where it names none, those of training."""
    roles = Roles.named_by(request, table)
    if labels == "ignored":
        return roles
    # Without a header, a column's number means the same only in a table of the same width.
    if fitted is not None and (not is_headerless(table) or table.shape[1] == fitted.n_columns):
        found = columns_by_name(table, [name for name in (fitted.target, fitted.groups) if name is not None])
        if roles.target is None and request.labels is None and fitted.target in found:
            roles = replace(roles, target=found[fitted.target])
        if request.groups is None and fitted.groups in found:
            roles = replace(roles, groups=found[fitted.groups])
            warn(ReadingWarning(f"Rows are grouped by column {roles.groups!r}, as in training."))
    if roles.target is None and request.labels is None:
        raise no_target(request.source, table)
    return roles


def _by_position(
    source: str,
    table: pd.DataFrame,
    roles: Roles,
    names: list[str],
    used: list[str],
    fitted: TableLayout | None,
) -> dict[str, str]:
    """Without names, the table is laid out as in training, or holds the model's columns alone."""
    spare = [name for name in table if name not in roles.names]
    if fitted is not None and table.shape[1] == fitted.n_columns:
        if clashes := [name for name in roles.names if name in used]:
            raise ValueError(
                f"{source} has no header, and its column {clashes[0]} was a feature in training. Lay the "
                "table out as in training."
            )
        return {name: name for name in names}
    for columns in (spare, list(table)):
        if len(columns) == len(names):
            if not is_headerless(table):
                warn(
                    ReadingWarning(
                        f"The model knows no column names, so those of {source} go by their order."
                    )
                )
            return dict(zip(names, columns, strict=True))
    raise InputError(
        f"{source} has {len(spare):,} columns to match by position, but the model takes {len(names):,}.",
        "Give those alone, in their order, or leave others out with {ignore}.",
    )


def _aligned(encoder: TableFeatures, rows: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    try:
        # The other columns come along so that a misspelt one can be suggested.
        return encoder.aligned(pd.concat([rows, table[table.columns.difference(rows.columns)]], axis=1))
    except ValueError as error:
        remedy = "Give it a header that names them." if is_headerless(table) else "Add or rename them."
        raise ValueError(f"{error} {remedy}") from error


def _numbers(rows: pd.DataFrame, names: list[str], takes_gaps: bool) -> pd.DataFrame:
    if missing := [name for name in names if name not in rows]:
        raise ValueError(
            f"The model needs columns that the table lacks: {names_in_words(missing)}. Add them."
        )
    numbers = pd.DataFrame(number_matrix(names, rows[names]).T, columns=names)
    if not takes_gaps and (gaps := numbers.isna().any(axis=1)).any():
        raise ValueError(
            f"Row {gaps.idxmax()} has an empty cell, which this model cannot impute. Fill it in."
        )
    return numbers
