"""Match the lines of a labels.csv with the items of the data: to resume the work, or to train on it."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from kernelpac.aliases import JsonDict
from kernelpac.datasets import item_digests
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.labels_csv import form
from kernelpac.datasets.labels_csv.audit_cells import AuditMark
from kernelpac.datasets.labels_csv.reading import file_name, group_column
from kernelpac.datasets.request import Request
from kernelpac.estimators.labelling.progress import ClassName
from kernelpac.notices import InputError, ReadingWarning, warn

# Ends the name in a line whose item is gone, where another item has that name now.
_FORMERLY = ", as it was"


@dataclass(frozen=True)
class EarlierLabels:
    """Work to resume.

    Attributes
    ----------
    file : str
        What messages call it.
    lines : DataFrame
        One for each item of the data, in order, with empty cells for a new item.
    absent : DataFrame
        The lines of items that the data does not have now.
    memo : dict
        What the file says of the work as a whole.
    digests : list of str or None
        Those of the data's items, if the file has any to compare them with.
    groups : ndarray or None
    names_by_text : dict
        The labels of a data frame, which need not be text, by their text in ``lines``.
    other_audits : sequence of AuditMark
        How far the audits had come in other copies of the work.
    """

    file: str
    lines: pd.DataFrame
    absent: pd.DataFrame
    memo: JsonDict
    digests: list[str] | None
    groups: np.ndarray | None
    names_by_text: dict[str, ClassName]
    other_audits: Sequence[AuditMark] = ()

    @classmethod
    def blank(cls, n_items: int) -> Self:
        """Before any work."""
        columns = ["item", "label", "origin", *form.COLUMNS_OF_LABEL, form.CLASS_NOW]
        lines = pd.DataFrame("", range(n_items), columns).assign(**{form.TYPED: False})
        return cls("", lines, lines[:0], memo={}, digests=None, groups=None, names_by_text={})

    @classmethod
    def of(cls, data: Dataset, request: Request, table: pd.DataFrame) -> "EarlierLabels":
        """Join the table to the data, and tell what has come and gone."""
        earlier = joined(data, request, table)
        earlier.tell_of_absent(data.source, "are kept until it returns")
        n_new = int(earlier.is_new.sum())
        if n_new:
            warn(
                ReadingWarning(f"Images of {data.source} that {earlier.file} does not name join: {n_new:,}.")
            )
            if group_column(request, table) is not None:
                raise InputError(
                    f"{earlier.file} has no group for the new items.",
                    "Give {groups} or {group_by_folder} again.",
                )
        return earlier

    @property
    def labels(self) -> np.ndarray:
        """Each item's label as text, empty if it has none."""
        return np.asarray(self.lines["label"].to_numpy(str))

    @property
    def corrections(self) -> dict[int, str]:
        """The label of each item whose line was typed over."""
        return dict(self.lines["label"][self.lines[form.TYPED]].items())

    @property
    def is_new(self) -> np.ndarray:
        """Which items have no line."""
        return np.asarray(self.lines["origin"] == "")

    @property
    def review(self) -> np.ndarray:
        """The positions of the review's items, in its order."""
        return np.asarray(form.review_places(self.lines)["place"].sort_values().index, int)

    @property
    def review_size(self) -> int:
        """How many items were drawn for the review, whether or not they are still there."""
        places = pd.concat([form.review_places(self.lines), form.review_places(self.absent)])
        return int(places.to_numpy().max(initial=0))

    @property
    def review_origins(self) -> list[str]:
        """The origins with which the items of `review` were drawn."""
        return list(self.lines["origin"].iloc[self.review].str.removesuffix(form.JUNK_IN_REVIEW))

    @property
    def is_withheld(self) -> np.ndarray:
        """Which items were set aside as copies of the review's, or for being in their groups."""
        return np.asarray(self.lines["origin"] == "withheld")

    def absent_lines(self, places: Collection[str]) -> pd.DataFrame:
        """The lines to keep for absent items. One whose place in the review is taken has left the review."""
        origins = self.absent["origin"]
        has_left = origins.str.removesuffix(form.JUNK_IN_REVIEW).isin(places)
        outside = np.where(form.is_by_person(self.absent), "answer", "model")
        return self.absent.assign(origin=origins.mask(has_left, outside))

    def table_for_page(self, items: Sequence[object], places: Collection[str]) -> pd.DataFrame:
        """The lines for a cluster report to start from and save again, under the ``items``' present names."""
        present = self.lines.assign(item=[str(item) for item in items])[~self.is_new]
        table = pd.concat([present, self.absent_lines(places)], ignore_index=True)
        # Beside a digest, a label that has become empty would be asked again.
        was_typed = table[form.TYPED]
        is_junk = (was_typed & form.is_by_person(table)) | (
            ~was_typed & (table[form.CLASS_NOW] == form.JUNK_LABEL)
        )
        table["label"] = table["label"].mask(is_junk & (table["label"] == ""), form.JUNK_LABEL)
        unused = [name for name in form.BOOKKEEPING_COLUMNS if name in table and (table[name] == "").all()]
        return table.drop(columns=[form.TYPED, form.CLASS_NOW, *unused])

    def tell_of_absent(self, source: str, fate: str) -> None:
        """Give a notice if any line's item is gone."""
        if len(self.absent):
            fact = f"Rows of {self.file} that name no readable image of {source} {fate}"
            warn(ReadingWarning(f"{fact}: {len(self.absent):,}, the first for {self.absent['item'][0]!r}."))


def joined(
    data: Dataset, request: Request, table: pd.DataFrame, digests: list[str] | None = None
) -> EarlierLabels:
    """The table's line for each item of the data. ``digests`` are the items', if they are known."""
    file = file_name(request)
    items = [_comparable(item) for item in data.items]
    if len(set(items)) < len(items):
        raise InputError(
            f"Several items of {data.source} share a name.", "Give {id} a column of unique values."
        )
    memo = form.memo_of(table)
    if digests is None and (table["digest"] != "").any():
        _check_columns(data, memo.get("columns", ()), file)
        digests = item_digests.item_digests(data, memo.get("columns") or None)
    present = _present_names(table, data, items, digests)
    is_absent = present.isna()
    repeated = present[~is_absent & present.duplicated()]
    if len(repeated):
        raise ValueError(f"{file} has several rows for {repeated.iloc[0]!r}. Keep one.")
    if is_absent.all():
        raise ValueError(f"{file} names no image of {data.source}. Give the data that it was made for.")
    named = table[~is_absent].set_axis(present[~is_absent])
    lines = named.drop(columns=form.TYPED).reindex(items, fill_value="")
    lines[form.TYPED] = named[form.TYPED].reindex(items, fill_value=False)
    lines = lines.reset_index(drop=True)
    absent = table[is_absent].reset_index(drop=True)
    has_lost_name = absent["item"].map(_comparable).isin(items)
    absent.loc[has_lost_name, "item"] += _FORMERLY
    names = request.labels.get("label", ()) if isinstance(request.labels, pd.DataFrame) else ()
    names_by_text = {str(name): name for name in names}
    return EarlierLabels(file, lines, absent, memo, digests, groups_of(data, request, lines), names_by_text)


def groups_of(data: Dataset, request: Request, lines: pd.DataFrame) -> np.ndarray | None:
    """The groups that the lines give, or else the data's own."""
    column = group_column(request, lines)
    return data.groups if column is None else lines[column].to_numpy(str)


def _check_columns(data: Dataset, columns: Sequence[str], file: str) -> None:
    lacking = sorted(set(columns) - item_digests.all_columns(data).keys())
    if lacking:
        raise ValueError(
            f"{file} knows its rows by the column {lacking[0]!r} too, which {data.source} lacks. "
            f"Put it back, or delete the columns digest and memo of {file} to match the rows by name."
        )


def _present_names(
    table: pd.DataFrame, data: Dataset, items: list[str], digests: list[str] | None
) -> pd.Series:
    """What each line's item is called now, or None if it is gone or changed."""
    names = table["item"].map(_comparable)
    saved = form.contents(table)
    if data.table is not None and digests is not None and saved.str.startswith("x").any():
        digest_today = dict(zip(item_digests.typed_row_digests(data.table), digests, strict=True))
        saved = saved.map(lambda digest: digest_today.get(digest, digest))
    found = item_digests.present_names(names.tolist(), saved.tolist(), items, digests or [""] * len(items))
    return pd.Series(found, index=table.index, dtype=object)


def _comparable(item: object) -> str:
    # A browser writes the bytes of a file name that are not UTF-8 as U+FFFD.
    text = re.sub("[\ud800-\udfff]", "\ufffd", str(item))
    return unicodedata.normalize("NFC", text).rstrip()
