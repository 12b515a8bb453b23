"""New data with a model's answers, as the pages of `predict` list it."""

import shlex
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from kernelpac.reports.items import Items, Tile
from kernelpac.reports.prediction_account import Account, Columns


class Answer(NamedTuple):
    """An item as the page lists it: what the model says of it, by heading, and its values in a table."""

    tile: Tile
    said: dict[str, str]
    cells: list[str]


@dataclass(frozen=True, kw_only=True)
class Batch:
    """The items, the ``columns`` of predictions.csv, and the ``account`` of them.

    Attributes
    ----------
    moved : str
        A sentence on the columns with new values, if any.
    target : str or None
        The column that the model learned.
    path, model_file, embeddings : str or None
        The files that further commands can be given. None for what is in memory.
    counts : DataFrame or None
        A classifier's counts.csv.
    no_estimates : str
        Why that has no estimates, if it has none.
    """

    items: Items
    columns: Columns
    account: Account
    moved: str = ""
    target: str | None = None
    path: str | None = None
    model_file: str | None = None
    embeddings: str | None = None
    counts: pd.DataFrame | None = None
    no_estimates: str = ""

    def __len__(self) -> int:
        return len(self.columns["prediction"])

    @property
    def unfamiliar(self) -> np.ndarray:
        """Which items are far from the training data. None are, for a model that cannot tell."""
        return np.asarray(self.columns.get("unfamiliar", np.zeros(len(self))), bool)

    def listed(self, positions: np.ndarray, said: list[dict[str, str]]) -> list[Answer]:
        """The items at ``positions``, with what is ``said`` of each."""
        cells = self.items.cells(positions)
        return [Answer(*parts) for parts in zip(self.items.tiles(positions), said, cells, strict=True)]

    def next_commands(self, job: str) -> list[str]:
        """The commands that label these items and fit a model on them, with ``job``."""
        if self.items.table is not None:
            return [
                shlex.join(["kernelpac", job, self.path or "new.csv", "--target", self.target or "answer"])
            ]
        if job == "regress":
            return []
        path = self.path or ("new-images" if self.items.has_images else "new.npy")
        if self.model_file is None:
            # Only Python can name a model that is in no file.
            features = f", features={self.embeddings!r}" if self.embeddings else ""
            return [
                f"kernelpac.label({path!r}{features}, start_from=model, output='labelled')",
                f"kernelpac.train({path!r}{features}, labels='labelled/labels.csv')",
            ]
        data = [path, "--features", self.embeddings] if self.embeddings else [path]
        return [
            shlex.join(["kernelpac", "label", *data, "--start-from", self.model_file, "-o", "labelled"]),
            shlex.join(["kernelpac", "train", *data, "--labels", "labelled/labels.csv"]),
        ]
