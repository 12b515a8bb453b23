"""What ``classes=[…]`` needs: sound names, a model that reads them, and photos that they fit."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kernelpac.blocks import stage
from kernelpac.certificates.draws import Evidence
from kernelpac.core.streams import stream
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.images.views import model_files, with_views
from kernelpac.datasets.labels_csv import JUNK_LABEL
from kernelpac.estimators.name_sorter import NameSorter
from kernelpac.images.networks.files import DEFAULT_MODEL, SIGLIP_MODEL
from kernelpac.images.networks.texts import reads_text
from kernelpac.jobs.preparing.view_choice import CHOICES_FOR_CLUSTERS, name_scores_for, view_starts
from kernelpac.notices import InputError

# The names are used, or else the usual views.
CHOICES_WITH_NAMES = Evidence(n_options=CHOICES_FOR_CLUSTERS.n_options + 1)
# The names are tried on so many photos, so that words which mean nothing cost little time,
_PHOTOS_FOR_TRIAL = 400
# or on so many for each name, if that is more.
_PHOTOS_FOR_EACH_NAME = 20


def checked_names(classes: Sequence[str] | None) -> list[str]:
    """The names without stray spaces, or none if the option was left out."""
    if classes is None:
        return []
    names = [" ".join(name.split()) for name in classes]
    if "" in names:
        raise InputError("One of the classes has an empty name.", "Give {classes} a word for each.")
    if len(names) < 2:
        raise InputError("There is nothing to tell apart:", "give {classes} at least two names.")
    # The model reads neither letter case nor underscores.
    as_read = [name.replace("_", " ").casefold() for name in names]
    counts = Counter(as_read)
    for name, text in zip(names, as_read, strict=True):
        if counts[text] > 1:
            raise InputError(f"The class {name!r} is named twice.", "Give {classes} each name once.")
        if text == JUNK_LABEL:
            raise InputError(f"{name!r} stands for junk in labels.csv.", "Give {classes} another name.")
    return names


def can_read_names(data: Dataset) -> bool:
    """Whether a model that reads text describes the images, or may be added to their views."""
    if data.features is None:
        return False
    return not data.named_features or any(map(reads_text, model_files(data.features).values()))


def check_can_read_names(data: Dataset) -> None:
    """Refuse data that names cannot be matched with."""
    if not data.has_images:
        raise InputError(
            f"Names can be matched only with images, and {data.source} holds rows.",
            "Leave {classes} out, and give their number as {k}.",
        )
    if not can_read_names(data):
        raise InputError(
            "The features that were named cannot read the names of classes.",
            f"Leave {{features}} and {{model}} out, or give {{model}} {SIGLIP_MODEL}.",
        )


def sorted_by_names(data: Dataset, names: list[str], seed: int) -> tuple[Dataset, NameSorter] | None:
    """The data with the views that names need, and an unfitted sorter. None if they do not fit a sample."""
    stage("Trying the class names")
    size = max(_PHOTOS_FOR_TRIAL, _PHOTOS_FOR_EACH_NAME * len(names))
    chosen = stream("sample for the class names", seed).permutation(data.originals)[:size]
    sample = _with_text_view(data.take(np.sort(chosen)))
    if not _sorter(sample, names).fit(sample.rows).names_fit_:
        return None
    data = _with_text_view(data)
    return data, _sorter(data, names)


def _with_text_view(data: Dataset) -> Dataset:
    return data if data.named_features else with_views(data, {DEFAULT_MODEL: 0.5, SIGLIP_MODEL: 0.5})


def _sorter(data: Dataset, names: list[str]) -> NameSorter:
    scores = name_scores_for(data, names)
    assert scores is not None
    return NameSorter(scores.vectors, scores.first_column, view_starts(data))
