"""The work of `label`, restored from the lines of a labels.csv."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kernelpac.datasets.labels_csv import form
from kernelpac.datasets.labels_csv.joining import EarlierLabels
from kernelpac.estimators.labelling.audit import Audit, Draw
from kernelpac.estimators.labelling.progress import ANSWERED, GUESSED, JUNK, SKIPPED, Progress

_AUDIT_CELL = r"^(?P<state>passed|begun) (?P<attempt>\d{1,9}) (?P<seal>\w+)$"


def restore_work(
    earlier: EarlierLabels, positions: np.ndarray, review: np.ndarray
) -> tuple[Progress, dict[int, int]]:
    """The progress of the items at ``positions``, and the class of each answered item of the ``review``."""
    # A cluster report's file, or a plain table, lacks the last four.
    columns = ["label", "origin", "turn", "digest", "draw", "audit"]
    lines = earlier.lines.reindex(columns=columns, fill_value="")
    names = _class_names(lines)
    progress = _progress_without_audit(lines.iloc[positions], names)
    progress = _with_audit(progress, lines.iloc[positions], same_items=earlier.same_items)
    progress = replace(progress, names=tuple(earlier.names_by_text.get(name, name) for name in names))
    return progress, _review_answers(lines.iloc[review], names)


def _class_names(lines: pd.DataFrame) -> list[str]:
    """In the order of their first answers, so that each keeps its key on the page."""
    # A cluster that nobody named or filled is no class.
    is_unnamed = lines["label"].str.fullmatch(r"cluster \d+") & (lines["origin"] == "cluster")
    named = lines[~is_unnamed]
    by_turn = pd.to_numeric(named["turn"], errors="coerce").sort_values(kind="stable").index
    return [name for name in named["label"][by_turn].unique() if name]


def _progress_without_audit(lines: pd.DataFrame, names: Sequence[str]) -> Progress:
    origins = lines["origin"]
    labels = pd.Index(names, dtype=object).get_indexer(lines["label"])
    # A new item has no origin, and keeps the −1 that means no label.
    labels[(labels < 0) & (origins != "")] = JUNK
    status = np.select(
        [origins.isin(form.PERSON_ORIGINS), origins == "skipped"], [ANSWERED, SKIPPED], default=GUESSED
    )
    turns = pd.to_numeric(lines["turn"], errors="coerce").fillna(0).to_numpy(int)
    return Progress(tuple(names), labels, status.astype(np.int8), turns, np.zeros(len(turns), np.int8))


def _with_audit(progress: Progress, lines: pd.DataFrame, *, same_items: bool) -> Progress:
    """With the count of earlier audits, and with the last one's draws if nothing has been changed since."""
    audits = lines["audit"].drop_duplicates().str.extract(_AUDIT_CELL).dropna()
    if not same_items and set(audits["state"]) == {"passed"}:
        # A certificate was given. The next is about another collection, and has a δ of its own.
        return progress
    progress = replace(progress, attempt=int(max(audits["attempt"].astype(int), default=0)))
    if not same_items:
        return progress
    if set(audits["seal"]) != {form.audit_seal(lines["origin"], lines["digest"], lines["draw"])}:
        return progress
    draws = _draws(lines["draw"])
    if not draws:
        return progress
    n_pooled = np.where(progress.status == GUESSED, len(draws), 0)
    audit = Audit(progress.attempt, progress.labels, n_pooled, progress.classes, draws)
    return replace(progress, audit=audit)


def _draws(cells: pd.Series) -> tuple[Draw, ...]:
    marks = {"asked": "", "right": "s", "wrong": "dd"}
    by_number = {}
    for item, cell in enumerate(cells):
        if cell:
            outcome, number, stake, rate = cell.split()
            by_number[int(number)] = Draw(item, float(stake), float(rate), marks[outcome])
    return tuple(by_number[number] for number in sorted(by_number))


def _review_answers(lines: pd.DataFrame, names: Sequence[str]) -> dict[int, int]:
    answers = {}
    for item, label, origin in zip(lines.index.tolist(), lines["label"], lines["origin"], strict=True):
        if label:
            answers[item] = names.index(label)
        elif origin.endswith(form.JUNK_IN_REVIEW):
            answers[item] = JUNK
    return answers
