"""The work of `label` as the lines of labels.csv, with all that resuming needs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.labels_csv import form
from kernelpac.estimators.labelling.progress import GUESSED, JUNK, NO_LABEL, Progress
from kernelpac.io.csv_output import write_table

# By status: guessed, answered, skipped.
_ORIGINS = np.array(["model", "answer", "skipped", "skipped"], object)


class Review(NamedTuple):
    """The positions of a review's items, their origins, and by position the class of each that was asked."""

    items: np.ndarray
    origins: Sequence[str]
    answers: Mapping[int, int]


def labels_table(
    data: Dataset,
    digests: np.ndarray,
    progress: Progress,
    positions: np.ndarray,
    review: Review,
    *,
    certified: bool,
) -> pd.DataFrame:
    """A line for every item, in the order of the data. ``progress`` is about the items at ``positions``."""
    progress_columns = _progress_columns(progress, digests[positions], certified=certified)
    columns = {name: np.full(len(data), "", object) for name in progress_columns}
    # What stays for an item that is in neither the progress nor the review.
    columns["origin"][:] = "withheld"
    columns["digest"][:] = digests
    for name, cells in progress_columns.items():
        columns[name][positions] = cells

    answers = np.array([review.answers.get(item, NO_LABEL) for item in review.items.tolist()], int)
    columns["label"][review.items] = _cell_by_class(progress)[answers]
    columns["origin"][review.items] = [
        origin + form.JUNK_IN_REVIEW if answer == JUNK else origin
        for origin, answer in zip(review.origins, answers, strict=True)
    ]

    leading = {"item": data.items, "label": columns.pop("label"), "origin": columns.pop("origin")}
    groups = {} if data.groups is None else {"group": data.groups}
    return pd.DataFrame(leading | groups | data.named_features | columns, dtype=object)


def write_labels_csv(file: Path, table: pd.DataFrame) -> None:
    """Write the table atomically, and so that Excel shows its accents: people edit it there."""
    write_table(file, table, excel=True)


def _cell_by_class(progress: Progress) -> np.ndarray:
    """Each class's name. `NO_LABEL` and `JUNK` index from the end, and find empty cells."""
    return np.fromiter([*progress.names, "", ""], object)


def _progress_columns(progress: Progress, digests: np.ndarray, *, certified: bool) -> dict[str, np.ndarray]:
    names = _cell_by_class(progress)
    marks = np.array([form.label_mark(name) for name in names], object)
    marked_digests = digests + marks[progress.labels]
    origins = _ORIGINS[progress.status]
    draws = np.full(progress.n_items, "", object)
    for number, draw in enumerate(progress.audit.draws if progress.audit else (), 1):
        outcome = form.DRAW_OUTCOMES[not draw.is_right if draw.n_answers else None]
        draws[draw.item] = f"{outcome} {number} {draw.stake!r} {draw.rate!r}"
    state = "passed" if certified else "begun"
    audit = f"{state} {progress.attempt} {form.audit_seal(origins, marked_digests, draws)}"
    return {
        "label": names[progress.labels],
        "origin": origins,
        "turn": np.where(progress.status == GUESSED, "", progress.turns.astype(object)),
        "digest": marked_digests,
        "draw": draws,
        "audit": np.full(progress.n_items, audit, object),
    }
