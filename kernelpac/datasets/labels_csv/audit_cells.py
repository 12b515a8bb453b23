"""An audit's record in the cells of labels.csv. Each item's part is on its own line, and so follows it.

The cell audit is "begun 2", for how many have, and then perhaps "record 914 0 57": the audit's stamp, the
class that it froze, and how many draws could have picked the item. The cell draw is "draw 8 0.95 0.0137 s":
its place, stake, rate and marks. The memo has the rest.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from kernelpac.aliases import JsonDict
from kernelpac.datasets.labels_csv import form
from kernelpac.datasets.labels_csv.classes import Classes, after_merges
from kernelpac.estimators.labelling.audit import ABSENT, DIFFERENT, JUNK, NO_LABEL, SAME, SPOILED, Audit, Draw
from kernelpac.estimators.labelling.progress import Progress

_N_BEGUN = r"^(?:passed|begun) (\d{1,9})\b"
_RECORD = r" record (?P<stamp>\d{1,10}) (?P<frozen>-?\d{1,9}) (?P<n_pooled>\d{1,9})$"
_DRAW = r"draw (?P<place>\d{1,9}) (?P<stake>\S+) (?P<rate>\S+) ?(?P<marks>[sdx]*)(?:,|$)"

# Earlier releases kept only a draw's outcome, and a seal over all the lines.
_SEALED_DRAW = r"^(?P<outcome>asked|right|wrong) (?P<place>\d{1,9}) (?P<stake>\S+) (?P<rate>\S+)$"
_MARKS_OF_OUTCOME = {"asked": "", "right": SAME, "wrong": DIFFERENT + DIFFERENT}


class AuditMark(NamedTuple):
    """How far the audits had come: how many had begun, which was on record, and that record's length."""

    n_begun: int = 0
    number: int = 0
    n_events: int = 0

    @classmethod
    def of(cls, progress: Progress) -> Self:
        """That of work in hand."""
        if progress.audit is None:
            return cls(progress.attempt)
        return cls(progress.attempt, progress.audit.number, progress.audit.n_events)

    @classmethod
    def in_file(cls, lines: pd.DataFrame, memo: JsonDict) -> Self:
        """That of saved work."""
        counts = lines["audit"].drop_duplicates().str.extract(_N_BEGUN)[0].dropna().astype(int)
        n_begun = int(max(counts, default=0))
        return cls(*memo.get("audits", (n_begun, n_begun)))

    def outdates(self, audit: Audit) -> bool:
        """Whether more has happened than this record knows. To go on from it would spend its δ twice."""
        if audit.number == self.number:
            return audit.n_events < self.n_events
        return audit.number <= self.n_begun


def audit_cells(progress: Progress) -> np.ndarray:
    """The cell audit for each item of the progress."""
    cells = np.full(progress.n_items, f"begun {progress.attempt}", object)
    audit = progress.audit
    if audit is None:
        return cells
    return np.asarray(
        cells + f" record {audit.stamp} " + as_texts(audit.frozen) + " " + as_texts(audit.n_pooled)
    )


def draw_cells(audit: Audit, line_of_draw: Mapping[int, int], n_lines: int) -> np.ndarray:
    """The cell draw for every line."""
    cells = np.full(n_lines, "", object)
    for at, draw in enumerate(audit.draws):
        line = line_of_draw[at]
        text = f"draw {at + 1} {draw.stake!r} {draw.rate!r} {draw.marks}".rstrip()
        cells[line] = f"{cells[line]}, {text}" if cells[line] else text
    return cells


def audit_memo(progress: Progress) -> JsonDict:
    """What belongs to no single line."""
    memo: JsonDict = {"audits": AuditMark.of(progress)}
    if progress.audit is not None:
        memo["stamp"] = progress.audit.stamp
        memo["draws"] = len(progress.audit.draws)
        memo["audited classes"] = sorted(map(int, progress.audit.classes))
    return memo


def as_texts(numbers: np.ndarray) -> np.ndarray:
    """Whole numbers as text, quickly where few are distinct."""
    codes, distinct = pd.factorize(numbers)
    return np.asarray(np.array([str(number) for number in distinct], object)[codes])


def stored_audit(
    lines: pd.DataFrame, memo: JsonDict, classes: Classes, positions: np.ndarray
) -> tuple[Audit | None, dict[int, int]]:
    """The record for the lines at ``positions``, unless part of it is lost; and the line of each draw."""
    labels = classes.labels(lines)
    if "stamp" not in memo:
        return _sealed_audit(lines.iloc[positions], labels[positions], len(classes.names)), {}
    number = AuditMark.in_file(lines, memo).number
    records = lines["audit"].str.extract(_RECORD).fillna("0").astype(int)
    # A line without a digest was matched by its name alone, which another item may have now.
    is_recorded = ((records["stamp"] == memo["stamp"]) & (lines["digest"] != "")).to_numpy()
    frozen = after_merges(np.where(is_recorded, records["frozen"], NO_LABEL), classes.merged_into)
    n_pooled = np.where(is_recorded, records["n_pooled"], 0)

    found = _in_order(lines["draw"][is_recorded].str.extractall(_DRAW).droplevel("match").fillna(""))
    if found is None or len(found) != memo["draws"]:
        return None, {}
    item_of_line = {line: item for item, line in enumerate(positions.tolist())}
    draws = []
    for line, stake, rate, marks in found[["stake", "rate", "marks"]].itertuples():
        draw = Draw(item_of_line.get(line, ABSENT), stake, rate, marks)
        # Only its line tells that an absent item's answer was changed since.
        if draw.item == ABSENT and draw.is_right and labels[line] != frozen[line]:
            draw = draw._replace(marks=SPOILED + marks)
        draws.append(draw)

    known = frozenset(memo["audited classes"]) - classes.merged_into.keys()
    # An answer in a new class has changed what is right, even if its item is gone now.
    is_answer = lines["origin"].isin(form.PERSON_ORIGINS).to_numpy()
    elsewhere = np.delete(np.where(is_answer, labels, NO_LABEL), positions)
    if not np.isin(elsewhere, [*known, JUNK, NO_LABEL]).all():
        return None, {}
    audit = Audit(number, memo["stamp"], frozen[positions], n_pooled[positions], known, tuple(draws))
    for merged, into in classes.merged_into.items():
        if merged in memo["audited classes"]:
            audit = audit.spoiled_for(into)
    return audit, dict(enumerate(found.index.tolist()))


def _in_order(draws: pd.DataFrame) -> pd.DataFrame | None:
    """With numbers as such, by place. None if any draw before the last is missing or garbled."""
    numbers = {name: draws[name].map(_as_number) for name in ("place", "stake", "rate")}
    draws = draws.assign(**numbers).dropna().sort_values("place")
    return draws if draws["place"].tolist() == list(range(1, len(draws) + 1)) else None


def _as_number(text: str) -> float:
    # Unlike pandas, float gives back the very number that was written.
    try:
        return float(text)
    except ValueError:
        return np.nan


def _sealed_audit(lines: pd.DataFrame, labels: np.ndarray, n_classes: int) -> Audit | None:
    """The audit in a file of an earlier release, if no line has changed since."""
    text = "\n".join(",".join(lines[name]) for name in ("origin", "digest", "draw"))
    seal = hashlib.sha256(text.encode()).hexdigest()[:12]
    lines = lines.reset_index(drop=True)
    found = _in_order(lines["draw"].str.extract(_SEALED_DRAW).dropna())
    if found is None or found.empty or not lines["audit"].str.endswith(f" {seal}").all():
        return None
    is_guess = (lines["origin"] == "model").to_numpy()
    frozen = np.where(is_guess, labels, NO_LABEL)
    n_pooled = np.where(is_guess, len(found), 0)
    draws = []
    for item, outcome, place, stake, rate in found.itertuples():
        frozen[item] = NO_LABEL if outcome == "wrong" else labels[item]
        n_pooled[item] = place
        draws.append(Draw(item, stake, rate, _MARKS_OF_OUTCOME[outcome]))
    number = AuditMark.in_file(lines, {}).number
    begun = Audit.begun(number, frozen, frozenset(range(n_classes)))
    return replace(begun, n_pooled=n_pooled, draws=tuple(draws))
