"""Recognise a labels.csv in whatever form a spreadsheet saved it, and read it as text."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from kernelpac.datasets.labels_csv import form
from kernelpac.datasets.labels_csv.corrections import with_corrections
from kernelpac.datasets.request import Column, Request, name_of
from kernelpac.datasets.tables.opening import OpenTable, gap_codes, is_table, open_any_table
from kernelpac.io.formula_guard import guarded, unguarded
from kernelpac.io.table import TableFile, find_column, open_table
from kernelpac.notices import InputError, KernelpacWarning, ReadingWarning, announce, warn
from kernelpac.options import FEATURE_KINDS

# How a cell begins that a report's page has guarded against being run as a formula.
_PAGE_GUARD = re.compile(r"'['\s=+\-@＝＋－＠]")


def read_labels_csv(request: Request) -> pd.DataFrame | None:
    """The request's labels as text, if `label` or a cluster report saved them; otherwise None.

    The columns item, label and origin get those names, however they are headed or picked now.
    """
    labels = request.labels
    if not is_table(labels) or (isinstance(labels, str) and not os.path.isfile(labels)):
        return None
    # Options such as the delimiter are about the data, which may well be saved in another way.
    plain = replace(request, header=None, decimal=None, delimiter=None, encoding=None, sheet=None, missing=())
    if isinstance(labels, str) and is_written_by_label(Path(labels)):
        request = plain
    opened = open_any_table(labels, request)
    origin = _origin_column(opened)
    if origin is None:
        return None
    # The reader's guesses are not worth a notice here: the origins show that they were right.
    cells, _ = _cells_as_text(opened, request)
    table = _with_standard_columns(cells, origin, request)
    if table is None:
        return None
    if not isinstance(opened, TableFile):
        # A data frame may come from pandas' reader, which leaves the apostrophes on.
        table = table.map(unguarded)
    return _completed(table.map(_without_page_guard))


def is_written_by_label(file: Path) -> bool:
    """Whether a file has the columns that only `label` writes. People edit it, so no fingerprint tells."""
    if file.is_file():
        with suppress(ValueError):
            return {"origin", "digest", "audit"} <= {name.strip().lower() for name in open_table(file).names}
    return False


def read_answers(request: Request) -> pd.DataFrame:
    """The request's labels: a labels.csv, or a plain table of items and a person's labels."""
    table = read_labels_csv(request)
    if table is not None:
        return table
    if is_table(request.labels):
        cells, findings = _cells_as_text(open_any_table(request.labels, request), request)
        announce(findings)
        item = _column_named(cells, "item")
        label = _column_named(cells, "label")
        if item and label:
            table = pd.DataFrame({"item": cells[item], "label": cells[label], "origin": "answer"})
            return _completed(table[table["label"] != ""].reset_index(drop=True))
    raise InputError(
        f"{file_name(request)} is no table with the columns item and label.", "Give {labels} a labels.csv."
    )


def request_for_items(request: Request, table: pd.DataFrame) -> Request:
    """The request for the items alone, without the labels and groups that ``table`` will give."""
    groups = request.groups if group_column(request, table) is None else None
    request_alone = replace(request, labels=None, target=None, groups=groups)
    if request.named_features:
        return request_alone
    remembered = _remembered_features(table, file_name(request))
    return replace(
        request_alone,
        features=remembered.get("features", request.features),
        model=remembered.get("model", request.model),
    )


def file_name(request: Request) -> str:
    """What a message calls the request's labels."""
    return name_of(request.labels, "the table of labels")


def group_column(request: Request, table: pd.DataFrame) -> str | None:
    """The table's column of groups, unless the request takes them from elsewhere."""
    if request.groups is None and not request.group_by_folder:
        return _column_named(table, "group")
    if isinstance(request.groups, Column):
        return _column_named(table, request.groups)
    return None


def _column_named(table: pd.DataFrame, wanted: Column) -> str | None:
    try:
        return str(find_column(table, wanted))
    except InputError:
        return None


def _origin_column(opened: OpenTable) -> str | None:
    """The column of origins, by its name or else by the review that it holds."""
    # An item, a label and an origin are the least.
    if len(opened.names) < 3:
        return None
    table = opened.read(opened.names)

    def holds(name: str, pattern: str) -> bool:
        cells = table[name].drop_duplicates().dropna().astype(str)
        return bool(_normalised(cells).str.fullmatch(pattern).any())

    named = _column_named(table, "origin")
    if named is not None and holds(named, form.ANY_ORIGIN):
        return named
    return next((str(name) for name in table if holds(name, form.REVIEW_ORIGIN)), None)


def _normalised(cells: pd.Series) -> pd.Series:
    return cells.str.strip().str.lower()


def _cells_as_text(opened: OpenTable, request: Request) -> tuple[pd.DataFrame, list[KernelpacWarning]]:
    """All the cells, and what the reader had to guess."""
    # Options that name columns are about the data, which has other columns.
    codes_for_all_columns = [code for code in request.missing if "=" not in code]
    missing = gap_codes(opened, replace(request, missing=codes_for_all_columns))
    table = opened.read(list(opened.names), None, missing)
    findings = [notice.about(table.attrs["source"]) for notice in table.attrs.pop("notices")]
    return table.astype(object).fillna("").astype(str), findings


def _with_standard_columns(table: pd.DataFrame, origin: str, request: Request) -> pd.DataFrame | None:
    """The table with columns named item, label and origin, or None if no column holds the labels."""
    item = _column_named(table, "item" if request.id is None else request.id) or table.columns[0]
    label = _label_column(table, request, taken=(item, origin))
    if label is None:
        return None
    table[origin] = _normalised(table[origin])
    # Another column that has one of those names must make way.
    new_names = {name: f"other {name}" for name in ("item", "label", "origin")}
    found = {name: _column_named(table, name) for name in form.BOOKKEEPING_COLUMNS}
    found["digest"] = found["digest"] or _column_of_digests(table)
    new_names |= {column: name for name, column in found.items() if column is not None}
    new_names |= {item: "item", label: "label", origin: "origin"}
    return table.rename(columns=new_names)


def _column_of_digests(table: pd.DataFrame) -> str | None:
    return next((name for name in table if table[name].str.fullmatch(form.DIGEST_CELL).all()), None)


def _completed(table: pd.DataFrame) -> pd.DataFrame:
    """With every column that `label` writes, and with a person's changes understood."""
    missing = {name: "" for name in form.COLUMNS_OF_LABEL if name not in table}
    return with_corrections(table.assign(**missing))


def _label_column(table: pd.DataFrame, request: Request, taken: tuple[str, str]) -> str | None:
    candidates = [
        name for name in table if name not in taken and name.strip().lower() not in form.BOOKKEEPING_COLUMNS
    ]
    label = _column_named(table, "label") if request.target is None else find_column(table, request.target)
    if label is None and len(candidates) == 1:
        label = candidates[0]
    return label if label in candidates else None


def _without_page_guard(cell: str) -> str:
    """The page guards more than `guarded` does: also signed numbers, leading spaces and apostrophes."""
    return cell[1:] if _PAGE_GUARD.match(cell) and guarded(cell) == cell else cell


def _remembered_features(table: pd.DataFrame, file: str) -> dict[str, str]:
    """The options ``features`` and ``model`` with which the table was made."""
    remembered = {}
    for option in ("features", "model"):
        column = _column_named(table, option)
        if column is None:
            continue
        filled = table[column][table[column] != ""]
        if len(filled):
            remembered[option] = str(filled.iloc[0])
    kind = remembered.get("features", "auto")
    if kind not in FEATURE_KINDS and not os.path.isfile(kind):
        raise InputError(
            f"{file} was made with your own embeddings ({kind}).", "Give them again with {features}."
        )
    if remembered:
        warn(ReadingWarning(f"The features are those named in {file}: {', '.join(remembered.values())}."))
    return remembered
