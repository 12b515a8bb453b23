"""Between the lines of labels.csv and the work of `label`, both ways."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from kernelpac.datasets import item_digests
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.labels_csv import form
from kernelpac.datasets.labels_csv.audit_cells import (
    AuditMark,
    as_texts,
    audit_cells,
    audit_memo,
    draw_cells,
    stored_audit,
)
from kernelpac.datasets.labels_csv.classes import Classes, after_merges
from kernelpac.datasets.labels_csv.joining import EarlierLabels
from kernelpac.estimators.labelling.audit import ABSENT, JUNK, NO_LABEL, Audit
from kernelpac.estimators.labelling.progress import ANSWERED, DELIBERATE, GUESSED, REOPENED, SKIPPED, Progress
from kernelpac.io.csv_output import write_table

# By status: guessed, answered, skipped, reopened.
_ORIGINS = np.array(["model", "answer", "skipped", "model"], object)
# In the column checks, for an item that is to be asked again.
_REOPENED = "reopened"


class Ledger:
    """A line for each item of the data, and then those of absent items, with all that the work does not hold.

    The work is about the items at ``fitted``. Those at ``review`` have the origins ``places``.
    """

    def __init__(
        self,
        data: Dataset,
        fitted: np.ndarray,
        review: np.ndarray,
        places: Sequence[str],
        earlier: EarlierLabels | None,
    ) -> None:
        earlier = earlier or EarlierLabels.blank(len(data))
        self._earlier = earlier
        self._fitted = fitted
        self._review = review
        self._places = places
        self._columns = earlier.memo.get("columns") or item_digests.own_columns(data)
        self.digests = earlier.digests or item_digests.item_digests(data, self._columns)

        absent = earlier.absent_lines(places)
        self._lines = pd.concat([earlier.lines, absent], ignore_index=True)
        merged_into = {int(number): into for number, into in earlier.memo.get("merged", {}).items()}
        self._classes = Classes.of(self._lines, earlier.memo.get("classes", []), merged_into)
        self._labels = self._classes.labels(self._lines)
        self._audit, self._line_of_draw = stored_audit(self._lines, earlier.memo, self._classes, fitted)

        self._cells = {name: self._lines[name].to_numpy(object, copy=True) for name in self._lines}
        # What stays for an item that is in neither the work nor the review.
        self._cells["origin"][: len(data)] = "withheld"
        self._cells["item"][: len(data)] = list(data.items)
        self._contents = np.array([*self.digests, *form.contents(absent)], object)
        self._settings = {
            name: np.full(len(self._lines), text, object) for name, text in data.named_features.items()
        }
        if data.groups is not None:
            groups = [*data.groups, *absent.get("group", [""] * len(absent))]
            self._settings = {"group": np.array(groups, object)} | self._settings

    def restored(self) -> tuple[Progress, dict[int, int]]:
        """The work as it was saved and edited, and the class of each answered item of the review."""
        lines = self._lines.iloc[self._fitted]
        labels = self._labels[self._fitted]
        is_typed = lines[form.TYPED].to_numpy(bool)
        is_answer = form.is_by_person(lines).to_numpy()
        is_reopened = is_typed | (lines["checks"] == _REOPENED)
        status = np.select(
            [is_answer, is_reopened, lines["origin"] == "skipped"], [ANSWERED, REOPENED, SKIPPED], GUESSED
        )
        last_turn = _whole_numbers(self._lines["turn"]).max()
        turns = np.where(is_typed, last_turn + 1, _whole_numbers(lines["turn"]))
        is_deliberate = is_answer & (is_typed | (lines["turn"] == ""))
        checks = np.where(is_deliberate, DELIBERATE, _whole_numbers(lines["checks"]))

        marks = [AuditMark.in_file(self._lines, self._earlier.memo), *self._earlier.other_audits]
        is_current = self._audit is not None and not any(mark.outdates(self._audit) for mark in marks[1:])
        names_by_text = self._earlier.names_by_text
        progress = Progress(
            names=tuple(
                None if name is None else names_by_text.get(name, name) for name in self._classes.names
            ),
            labels=labels,
            status=status.astype(np.int8),
            turns=turns,
            checks=checks.astype(np.int8),
            attempt=max(mark.n_begun for mark in marks),
            audit=self._audit if is_current else None,
            merged_into=self._classes.merged_into,
        )
        answered = self._review[self._labels[self._review] != NO_LABEL]
        return progress, dict(zip(answered.tolist(), self._labels[answered].tolist(), strict=True))

    def table(self, progress: Progress, review_answers: Mapping[int, int]) -> pd.DataFrame:
        """The lines of labels.csv."""
        labels = after_merges(self._labels, progress.merged_into).copy()
        labels[self._fitted] = progress.labels
        labels[self._review] = [review_answers.get(item, NO_LABEL) for item in self._review.tolist()]
        # JUNK and NO_LABEL index from the end.
        names = np.fromiter([*progress.names, "", ""], object)
        numbers = [*range(len(progress.names)), JUNK, NO_LABEL]
        marks = [f"{form.label_mark(name)}/{number}" for name, number in zip(names, numbers, strict=True)]
        is_guessed = progress.status == GUESSED
        checks = np.where(progress.status == ANSWERED, as_texts(progress.checks), "")
        checks[progress.status == REOPENED] = _REOPENED
        columns = {
            "item": self._cells["item"],
            "label": names[labels],
            "origin": self._origins(progress, labels),
            **self._settings,
            **{name: self._cells[name] for name in form.users_columns(self._lines)},
            "turn": self._with_fitted("turn", np.where(is_guessed, "", as_texts(progress.turns))),
            "checks": self._with_fitted("checks", checks),
            "digest": np.where(self._contents == "", "", self._contents + np.array(marks, object)[labels]),
            "draw": self._draws(progress.audit),
            "audit": self._with_fitted("audit", audit_cells(progress)),
            "memo": self._memos(progress),
        }
        return pd.DataFrame(columns, dtype=object)

    def _with_fitted(self, name: str, cells: np.ndarray) -> np.ndarray:
        column = self._cells[name].copy()
        column[self._fitted] = cells
        return column

    def _origins(self, progress: Progress, labels: np.ndarray) -> np.ndarray:
        origins = self._with_fitted("origin", _ORIGINS[progress.status])
        origins[self._review] = self._places
        for line in np.flatnonzero(labels == JUNK).tolist():
            if origins[line].startswith("review"):
                origins[line] = origins[line].removesuffix(form.JUNK_IN_REVIEW) + form.JUNK_IN_REVIEW
        return origins

    def _draws(self, audit: Audit | None) -> np.ndarray:
        if audit is None:
            return np.full(len(self._lines), "", object)
        line_of_draw = {
            at: self._line_of_draw[at] if draw.item == ABSENT else self._fitted[draw.item]
            for at, draw in enumerate(audit.draws)
        }
        return draw_cells(audit, line_of_draw, len(self._lines))

    def _memos(self, progress: Progress) -> np.ndarray:
        memo = {
            "classes": [None if name is None else str(name) for name in progress.names],
            "merged": {int(number): int(into) for number, into in progress.merged_into.items()},
            "columns": self._columns,
            **audit_memo(progress),
        }
        cells = np.full(len(self._lines), "", object)
        # Twice, since a person may delete a line.
        cells[[0, -1]] = json.dumps(memo)
        return cells


def write_labels_csv(file: Path, table: pd.DataFrame, *, excel: bool = True) -> None:
    """Write the table atomically, and so that a spreadsheet shows its labels as they are."""
    labels = table["label"]
    # Elsewhere a signed number is left bare. Here +1 is a name, which a spreadsheet would turn into 1.
    signed = {name: f"'{name}" for name in labels.unique() if form.is_signed_number(name)}
    if signed:
        table = table.assign(label=labels.map(lambda name: signed.get(name, name)))
    write_table(file, table, excel=excel)


def _whole_numbers(cells: pd.Series) -> np.ndarray:
    return np.asarray(pd.to_numeric(cells, errors="coerce").fillna(0).to_numpy(int))
