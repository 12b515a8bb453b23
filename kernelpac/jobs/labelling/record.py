"""A collection's progress as the columns of labels.csv, and back. docs/labelling.md has the format."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.certificates.collection import Draw
from kernelpac.datasets.images.sorted_labels import PERSONS_ORIGINS, label_mark
from kernelpac.estimators.labelling import ANSWERED, GUESSED, LEFT_OUT, NONE, SKIPPED, Progress

_ORIGINS = np.array(["model", "answer", "skipped"], object)
_OUTCOMES = {None: "asked", False: "right", True: "wrong"}


def label_cells(names: Sequence[Any], labels: np.ndarray) -> np.ndarray:
    """Each item's class by name. `NONE` and `LEFT_OUT` index from the end, and are empty."""
    return np.asarray(np.fromiter([*names, "", ""], object)[labels])


def columns_of(progress: Progress, digests: np.ndarray, *, certified: bool) -> dict[str, np.ndarray]:
    """All that resuming needs."""
    draws = np.full(len(digests), "", object)
    for number, draw in enumerate(progress.draws, 1):
        draws[draw.item] = f"{_OUTCOMES[draw.wrong]} {number} {draw.stake!r} {draw.rate!r}"
    marks = np.array([label_mark(name) for name in (*progress.names, "", "")], object)[progress.labels]
    origins, digests = _ORIGINS[progress.status], digests + marks
    audit = f"{'passed' if certified else 'begun'} {progress.attempt} {_seal(origins, digests, draws)}"
    return {
        "label": label_cells(progress.names, progress.labels),
        "origin": origins,
        "turn": np.where(progress.status == GUESSED, "", progress.turns.astype(object)),
        "digest": digests,
        "draw": draws,
        "audit": np.full(len(digests), audit, object),
    }


def progress_of(lines: pd.DataFrame, names: Sequence[str], *, same_items: bool) -> Progress:
    """From a line for each item, empty for a new one. An audit survives only if nothing has been changed."""
    lines = lines.reindex(columns=["label", "origin", "turn", "digest", "draw", "audit"], fill_value="")
    labels = pd.Index(names, dtype=object).get_indexer(lines["label"])
    labels[(labels < 0) & (lines["origin"] != "")] = LEFT_OUT
    answered = lines["origin"].isin(PERSONS_ORIGINS).to_numpy()
    status = np.select([answered, lines["origin"] == "skipped"], [ANSWERED, SKIPPED], GUESSED).astype(np.int8)
    turns = pd.to_numeric(lines["turn"], errors="coerce").fillna(0).to_numpy(int)
    audits = lines["audit"].drop_duplicates().str.extract(r"^(passed|begun) (\d{1,9}) (\w+)$").dropna()
    progress = Progress(tuple(names), labels, status, turns, int(max(audits[1].astype(int), default=0)))
    if not same_items and set(audits[0]) == {"passed"}:
        # A certificate was given. The next is about another collection, and has a δ of its own.
        return replace(progress, attempt=0)
    if not same_items or set(audits[2]) != {_seal(lines["origin"], lines["digest"], lines["draw"])}:
        return progress
    outcomes = {word: wrong for wrong, word in _OUTCOMES.items()}
    cells: list[Any] = sorted(
        ([at, *cell.split()] for at, cell in enumerate(lines["draw"]) if cell), key=lambda cell: int(cell[2])
    )
    draws = (Draw(at, float(stake), float(rate), outcomes[word]) for at, word, _, stake, rate in cells)
    return replace(progress, draws=tuple(draws))


def blank_progress(n_items: int) -> Progress:
    """Before any answer."""
    return Progress((), np.full(n_items, NONE), np.full(n_items, GUESSED, np.int8), np.zeros(n_items, int))


def _seal(*columns: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(",".join(column) for column in columns).encode()).hexdigest()[:12]
