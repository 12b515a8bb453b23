"""One sitting with a collection: its questions, the person's actions, and the table that results."""

import math
import zlib
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.blocks import stage
from kernelpac.certificates.collection import CollectionCertificate
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.images.sorted_labels import JUNK_IN_REVIEW, EarlierLabels
from kernelpac.datasets.item_digests import item_digests
from kernelpac.estimators.labelling import LEFT_OUT, NONE, Labeller, Progress, Step
from kernelpac.jobs.labelling.record import blank_progress, columns_of, label_cells, progress_of
from kernelpac.jobs.preparing.plans import preprocessor_for
from kernelpac.jobs.preparing.review import SetAside

_MOST_UNDONE = 100


@dataclass(frozen=True)
class Moment:
    """The work after one action. ``reviewed`` has the class of each review item that has been asked."""

    step: Step
    reviewed: dict[int, int]
    n_asked: int = 0
    # Whether the action did more than answer the question.
    unasked: bool = False


class Session:
    """Items are positions in the data. The loop itself never sees those set aside for a review."""

    def __init__(
        self,
        data: Dataset,
        aside: SetAside,
        earlier: EarlierLabels | None,
        *,
        max_error: float,
        budget: int | None,
        confidence: float,
        seed: int,
    ) -> None:
        self.data, self.aside, self._budget = data, aside, math.inf if budget is None else budget
        self._digests = np.array(item_digests(data), object)
        self._place_inside = np.full(len(data), -1)
        self._place_inside[aside.fitted] = np.arange(len(aside.fitted))
        stage("Finding the clusters")
        rows, preprocessor = data.take(aside.fitted).rows, preprocessor_for(data)
        rows = rows if preprocessor is None else preprocessor.fit_transform(rows)
        collection = zlib.crc32("".join(self._digests).encode())
        self.labeller = Labeller(rows, max_error, confidence, [seed, collection])
        progress, reviewed = self._resumed(earlier) if earlier else (blank_progress(len(aside.fitted)), {})
        # What undoing must not forget: how many audits have begun, and the draws that the last has shown.
        self._n_audits, self._shown = progress.attempt, progress.draws
        self.now = self._after(progress, reviewed, 0)
        self.past, self.undone = deque[Moment](maxlen=_MOST_UNDONE), list[Moment]()

    @property
    def progress(self) -> Progress:
        """Of the items outside the review."""
        return self.now.step.progress

    @property
    def open_review(self) -> list[int]:
        """The review items not yet asked."""
        return [item for item in self.aside.review.tolist() if item not in self.now.reviewed]

    @property
    def question(self) -> int | None:
        """The item to ask about. The review comes last, when the classes are settled."""
        if self.now.step.question is not None:
            return int(self.aside.fitted[self.now.step.question])
        return next(iter(self.open_review), None) if self.now.n_asked < self._budget else None

    @property
    def certificate(self) -> CollectionCertificate:
        """About the items outside the review."""
        found = self.labeller.certificate(self.progress)
        n_aside = len(self.data) - len(self.aside.fitted)
        return found.qualified(
            scope=[f"The {n_aside:,} set aside for the review are not among them."] * bool(n_aside)
        )

    def answer(self, answer: Any) -> None:
        """Answer the question with a class's name, "" for junk, or None to skip."""
        if pd.isna(answer) is True:
            return self.act([("move", [self.question], NONE)])
        if not np.isscalar(answer):
            raise ValueError(f"An answer is a class's name or number, or None to skip; not {answer!r}.")
        answer = answer.item() if isinstance(answer, np.generic) else answer
        name, names = answer.strip() if isinstance(answer, str) else answer, self.progress.names
        name = "" if str(name).lower() == "left out" else name
        steps: list[Sequence[Any]] = []
        if isinstance(name, int | float):
            # A file has only text, and its classes must not stand beside the same numbers.
            steps = [("name", at, _like(name, other)) for at, other in enumerate(names) if other is not None]
        label = next(
            (
                at
                for at, other in enumerate(names)
                if other == name or (other is not None and str(other) == str(name))
            ),
            len(names),
        )
        steps += [] if name == "" else [("name", label, name)]
        self.act([*steps, ("move", [self.question], LEFT_OUT if name == "" else label)])

    def act(self, steps: Sequence[Sequence[Any]]) -> None:
        """One action of such steps: ("name", class, name), ("merge", class, into), ("move", items, into)."""
        progress, reviewed, n_asked = self.progress, dict(self.now.reviewed), self.now.n_asked
        for kind, subject, target in steps:
            classes = [LEFT_OUT, *(at for at, name in enumerate(progress.names) if name is not None)]
            if kind == "name" and subject in range(len(progress.names) + 1) and target != "":
                progress = progress.named(subject, target)
            elif kind == "merge" and subject in classes[1:] and target in classes and subject != target:
                progress = progress.merged(subject, target)
                reviewed = {item: target if label == subject else label for item, label in reviewed.items()}
            elif (
                kind == "move"
                and target in (NONE, *classes)
                and all(at in range(len(self.data)) for at in subject)
            ):
                inside = self._place_inside[subject]
                progress = progress.answered(inside[inside >= 0].tolist(), target)
                reviewed |= dict.fromkeys(np.intersect1d(subject, self.aside.review).tolist(), target)
                n_asked += self.question in subject
            else:
                raise ValueError(f"The step {kind!r} names a class or an item that is not there.")
        unasked = any(kind != "name" and subject != [self.question] for kind, subject, _ in steps)
        if self._knows_next_draws and unasked:
            progress = replace(progress, draws=())
        after = replace(self._after(progress, reviewed, n_asked), unasked=unasked)
        self.past.append(self.now)
        self.now, self.undone = after, []

    def undo(self) -> None:
        """Go back one action."""
        if self.past:
            self.undone.append(self.now)
            self._return_to(self.past.pop(), spoiled=self.now.unasked and self._knows_next_draws)

    def redo(self) -> None:
        """Take again what `undo` took back."""
        if self.undone:
            self.past.append(self.now)
            self._return_to(self.undone.pop(), spoiled=False)

    def table(self) -> pd.DataFrame:
        """labels.csv: a line for every item, in the order of the data."""
        data, aside = self.data, self.aside
        certified = self.now.step.question is None and self.certificate.bound <= self.labeller.max_error
        own = columns_of(self.progress, self._digests[aside.fitted], certified=certified)
        columns = {name: np.full(len(data), "", object) for name in own} | {"digest": self._digests.copy()}
        columns["origin"][:] = "withheld"
        for name, cells in own.items():
            columns[name][aside.fitted] = cells
        labels = np.array([self.now.reviewed.get(item, NONE) for item in aside.review.tolist()], int)
        columns["label"][aside.review] = label_cells(self.progress.names, labels)
        columns["origin"][aside.review] = [
            place + JUNK_IN_REVIEW * int(label == LEFT_OUT)
            for place, label in zip(aside.places, labels, strict=True)
        ]
        groups = {} if data.groups is None else {"group": data.groups}
        first = {"item": data.items, "label": columns.pop("label"), "origin": columns.pop("origin")}
        return pd.DataFrame(first | groups | data.named_features | columns, dtype=object)

    def _after(self, progress: Progress, reviewed: dict[int, int], n_asked: int) -> Moment:
        left = self._budget - n_asked - (len(self.aside.review) - len(reviewed))
        step = self.labeller.step(
            progress, left, self._shown[len(progress.draws) :] if progress.draws else ()
        )
        if step.progress.attempt > self._n_audits or len(step.progress.draws) > len(self._shown):
            self._n_audits, self._shown = step.progress.attempt, step.progress.draws
        return Moment(step, reviewed, n_asked)

    @property
    def _knows_next_draws(self) -> bool:
        """After an undo the person has seen them, and could spare them from being counted."""
        return 0 < len(self.progress.draws) < len(self._shown)

    def _return_to(self, moment: Moment, *, spoiled: bool) -> None:
        progress = moment.step.progress
        if progress.draws and (spoiled or progress.attempt < self._n_audits):
            ended = replace(progress, attempt=self._n_audits, draws=())
            self.now = replace(self._after(ended, moment.reviewed, moment.n_asked), unasked=moment.unasked)
        else:
            self.now = replace(
                moment, step=replace(moment.step, progress=replace(progress, attempt=self._n_audits))
            )

    def _resumed(self, earlier: EarlierLabels) -> tuple[Progress, dict[int, int]]:
        lines = earlier.lines
        # A cluster that nobody named or filled is no class.
        unnamed = lines["label"].str.fullmatch(r"cluster \d+") & (lines["origin"] == "cluster")
        # In the order of their first answers, so that each keeps its key.
        turns = pd.to_numeric(lines.get("turn", lines["label"].str[:0]), errors="coerce")
        in_order = lines["label"][~unnamed][turns[~unnamed].sort_values(kind="stable").index]
        names = [name for name in in_order.unique() if name]
        progress = progress_of(lines.iloc[self.aside.fitted], names, same_items=earlier.same_items)
        reviewed = {
            item: names.index(line.label) if line.label else LEFT_OUT
            for item, line in zip(
                self.aside.review.tolist(), lines.iloc[self.aside.review].itertuples(), strict=True
            )
            if line.label or line.origin.endswith(JUNK_IN_REVIEW)
        }
        return replace(progress, names=tuple(earlier.as_given.get(name, name) for name in names)), reviewed


def _like(number: float, name: Any) -> Any:
    with suppress(ValueError, TypeError):
        if str(converted := type(number)(name)) == name:
            return converted
    return name
