"""What a sitting knows before its first answer: the items' features, and what the classes' names suggest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kernelpac.aliases import RowsLike
from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.labelling.progress import NO_LABEL, Progress
from kernelpac.jobs.preparing.class_names import can_read_names, sorted_by_names
from kernelpac.jobs.preparing.plans import preprocessor_for
from kernelpac.jobs.preparing.view_choice import with_views_for_labelling
from kernelpac.notices import AssumptionWarning, warn

# Beside embeddings of length 1. It is light, so that answers can overrule the names.
_WEIGHT_OF_NAMES = 0.3


def outset(data: Dataset, names: list[str], seed: int) -> tuple[RowsLike, np.ndarray | None]:
    """The rows to learn from; and if the names fit the images, each one's name, or "" if that is unsure."""
    if names and can_read_names(data):
        by_names = sorted_by_names(data, names, seed)
        if by_names is not None:
            data, sorter = by_names
            places = sorter.fit_transform(data.rows)
            rows = np.hstack([_features(data), _WEIGHT_OF_NAMES * places], dtype=np.float32)
            return rows, np.array(sorter.column_names())[places.argmax(axis=1)]
        fact = "The model cannot tell these images apart by the classes' names, so only your answers count."
        warn(AssumptionWarning(fact))
    return _features(with_views_for_labelling(data, seed)), None


def with_classes(progress: Progress, names: Sequence[str]) -> Progress:
    """The progress with those of these classes that it lacks, after its own."""
    known = _labels_by_name(progress)
    return replace(
        progress, names=(*progress.names, *(name for name in names if name.casefold() not in known))
    )


def first_guesses(guessed_names: np.ndarray, progress: Progress) -> np.ndarray:
    """The class of each guessed name, or `NO_LABEL`."""
    known = _labels_by_name(progress)
    return np.array([known.get(name.casefold(), NO_LABEL) for name in guessed_names.tolist()])


def _labels_by_name(progress: Progress) -> dict[str, int]:
    # The page takes names that differ only in letter case for one class.
    return {str(name).casefold(): label for label, name in enumerate(progress.names)}


def _features(data: Dataset) -> RowsLike:
    preprocessor = preprocessor_for(data)
    return data.rows if preprocessor is None else preprocessor.fit_transform(data.rows)
