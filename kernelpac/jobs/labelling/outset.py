"""What a sitting knows before its first answer: the items' features, and what names or a model suggest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernelpac.aliases import RowsLike
from kernelpac.blocks import Rows
from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.inputs import is_auto
from kernelpac.estimators.labelling.guessing import Hints
from kernelpac.estimators.labelling.progress import NO_LABEL, ClassName, Progress
from kernelpac.estimators.measurement_arrays import preprocessor_for_values
from kernelpac.estimators.name_scores import NameScores
from kernelpac.estimators.name_sorter import NameSorter
from kernelpac.jobs.preparing.class_names import can_read_names, sorted_by_names
from kernelpac.jobs.preparing.plans import preprocessor_for
from kernelpac.jobs.preparing.view_choice import with_views_for_labelling
from kernelpac.notices import AssumptionWarning, warn


@dataclass(frozen=True, eq=False)
class Suggestions:
    """A score near 0 or 1 for each item and name. The name "" stands for a group whose class is unsure."""

    names: Sequence[ClassName]
    items: Sequence[str] | Sequence[int]
    scores: np.ndarray

    def scores_of(self, data: Dataset) -> np.ndarray:
        """In the order of the data's items. One that the model could not read has zeros."""
        # Ids may repeat, and then only the order tells their rows apart.
        if list(data.items) == list(self.items):
            return self.scores
        positions = {item: position for position, item in enumerate(self.items)}
        padded = np.vstack([self.scores, np.zeros(len(self.names))])
        return padded[[positions.get(item, -1) for item in data.items]]

    def hints(self, progress: Progress) -> Hints:
        """The same, with the progress's classes for the names."""
        known = _labels_by_name(progress)
        return Hints(self.scores, np.array([known.get(_folded(name), NO_LABEL) for name in self.names]))


def outset(
    data: Dataset, items: np.ndarray, names: Sequence[str], of_model: Suggestions | None, seed: int
) -> tuple[RowsLike, Suggestions | None]:
    """For these items, the rows to learn from; and what the model suggests, or else the names if they fit."""
    if of_model is not None:
        scores = of_model.scores_of(data)[items]
        data = with_views_for_labelling(data.take(items), seed)
        return _features(data), Suggestions(of_model.names, data.items, scores)
    data = data.take(items)
    if names and can_read_names(data):
        by_names = sorted_by_names(data, list(names), seed)
        if by_names is not None:
            data, sorter = by_names
            scores = _scores_of_names(np.asarray(data.rows), sorter)
            return _features(data), Suggestions(sorter.column_names(), data.items, scores)
        fact = "The model cannot tell these images apart by the classes' names, so only your answers count."
        warn(AssumptionWarning(fact))
    return _features(with_views_for_labelling(data, seed)), None


def with_classes(progress: Progress, names: Sequence[str], of_model: Suggestions | None) -> Progress:
    """The progress with those of these classes and of the model's that it lacks, after its own."""
    for name in (*names, *(of_model.names if of_model else ())):
        if name != "" and _folded(name) not in _labels_by_name(progress):
            progress = replace(progress, names=(*progress.names, name))
    return progress


def _scores_of_names(rows: np.ndarray, sorter: NameSorter) -> np.ndarray:
    """The mean of how the photos sort among themselves, and how each fits the words. They err apart."""
    by_likeness = sorter.fit(rows).classes_.scores(rows, sorter.cosines(rows))
    by_words = NameScores(sorter.vectors, sorter.first_column).fit_transform(rows)
    return np.asarray((by_likeness + by_words)[:, sorter.used_] / 2)


def _labels_by_name(progress: Progress) -> dict[str, int]:
    return {_folded(name): label for label, name in enumerate(progress.names) if name is not None}


def _folded(name: ClassName) -> str:
    # The page takes names that differ only in letter case for one class.
    return str(name).casefold()


def _features(data: Dataset) -> RowsLike:
    preprocessor = preprocessor_for(data)
    if is_auto(preprocessor):
        preprocessor = preprocessor_for_values(Rows(data.rows))
    return data.rows if preprocessor is None else preprocessor.fit_transform(data.rows)
