"""The labels.csv that a cluster report saves: each image's label, and where that label came from.

templates/sorting.js writes it. The column ``origin`` holds "cluster" for our guess, "moved" for a person's
correction, "review 3 of 150" for a person's check, and "withheld" for a checked image's copies and group.
"""

import os
import re
import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd

from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.request import Request, name_of
from kernelpac.datasets.sources import read_for_fitting
from kernelpac.datasets.tables.opening import is_table, open_any_table, read_columns
from kernelpac.notices import InputError, ReadingWarning, caught, warn

UNANSWERED = "(unanswered)"
GUESSED_LABELS = (
    "The labels began as kernelpac's own clusters, so this measures agreement with those guesses, as far "
    "as they were corrected, and not with a person."
)
_COLUMNS = {"item", "label", "origin"}
_REVIEW = r"^review \d+ of (\d+)$"
_ORIGIN = rf"cluster|moved|withheld|{_REVIEW}"


def sorted_table(request: Request) -> pd.DataFrame | None:
    """The request's table of labels, as text, if a cluster report saved it; otherwise None."""
    labels = request.labels
    if not is_table(labels) or (isinstance(labels, str) and not os.path.isfile(labels)):
        return None
    # Any other table is read again, and gives its notices then.
    with caught():
        opened = open_any_table(labels, request)
        if not _COLUMNS.issubset(opened.names) or request.target not in (None, "label"):
            return None
        table = read_columns(opened, request, list(opened.names)).astype(object).fillna("").astype(str)
    if not table["origin"].str.fullmatch(_ORIGIN).any():
        return None
    # The page puts an apostrophe before whatever a spreadsheet would run or a reader would trim.
    return table.apply(lambda column: column.str.removeprefix("'"))


def read_sorted(request: Request, table: pd.DataFrame) -> tuple[Dataset, np.ndarray | None]:
    """The labelled images, and a mask of those that a person checked, if any were.

    A checked image without an answer has the label `UNANSWERED`.
    """
    file, groups = name_of(request.labels, "the table of labels"), request.groups
    if groups is None and "group" in table and not request.group_by_folder:
        groups = "group"
    in_table = isinstance(groups, str) and groups in table
    unlabelled = replace(request, labels=None, target=None, groups=None if in_table else groups)
    data = replace(read_for_fitting(unlabelled, labels="ignored"), files=request.files)
    table = _lines_of(data, table, file)
    data = replace(data, labels=table["label"].to_numpy(str))
    if in_table:
        data = replace(data, groups=table[groups].to_numpy(str))

    asked = table["origin"].str.extract(_REVIEW)[0].dropna().astype(int)
    checked, withheld = table.index.isin(asked.index), (table["origin"] == "withheld").to_numpy()
    blank = (table["label"] == "").to_numpy()
    if (checked & ~blank).any():
        data = replace(data, labels=np.where(checked & blank, UNANSWERED, table["label"].to_numpy(str)))
        if (lost := asked.max() - len(asked)) != 0:
            doubt = f"{asked.max():,} images were drawn for review and {len(asked):,} of them were found"
            warn(ReadingWarning(f"In {file}, {doubt}.", "Restore the others." * int(lost > 0)))
            data = replace(data, doubts=[*data.doubts, doubt])
        unused = withheld | (blank & ~checked)
        return data.take(np.flatnonzero(~unused)), checked[~unused]
    if checked.any():
        warn(ReadingWarning(f"No review image has a label in {file}.", "Label them in the report, and save."))
    if blank.all():
        raise InputError(f"{file} labels no image of {data.source}.", "Save it again from the report.")
    return replace(data.without(blank, f"no label in {file}"), scope=[*data.scope, GUESSED_LABELS]), None


def _lines_of(data: Dataset, table: pd.DataFrame, file: str) -> pd.DataFrame:
    """The table's line for each item of the data, in order; empty cells where it has none."""
    table = table.set_axis([_comparable(item) for item in table["item"]])
    items = [_comparable(item) for item in data.items]
    if table.index.has_duplicates:
        raise ValueError(
            f"{file} has several rows for {table.index[table.index.duplicated()][0]!r}. Keep one."
        )
    if (absent := ~table.index.isin(items)).all():
        raise ValueError(f"{file} names no image of {data.source}. Give the data that was clustered.")
    if absent.any():
        warn(
            ReadingWarning(
                f"Rows of {file} that name no readable image of {data.source} are not used: "
                f"{absent.sum():,}, the first for {table.index[absent][0]!r}."
            )
        )
    if n_new := len(set(items).difference(table.index)):
        warn(ReadingWarning(f"Images of {data.source} that {file} does not name are not used: {n_new:,}."))
    return table.reindex(items, fill_value="").reset_index(drop=True)


def _comparable(item: object) -> str:
    # A browser writes the bytes of a file name that are not UTF-8 as U+FFFD.
    return unicodedata.normalize("NFC", re.sub("[\ud800-\udfff]", "\ufffd", str(item))).rstrip()
