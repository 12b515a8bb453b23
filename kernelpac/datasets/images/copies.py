"""Copies of one image: find them and tell the user."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kernelpac.certificates.draws import Evidence
from kernelpac.datasets.dataset import Dataset
from kernelpac.images.copies import group_copies
from kernelpac.images.copies.memory import orientations_to
from kernelpac.images.copies.orientations import ORIENTATIONS
from kernelpac.images.inputs import as_images
from kernelpac.io.table.names import in_words
from kernelpac.notices import DependenceWarning, OverlapWarning, ReadingWarning, warn

# So many versions of one picture are more than a few re-saved files, and worth the user's look.
_LARGE_GROUP = 10
# A class whose share of the distinct pictures is this far below its share of the images is averaged away...
_LOST_SHARE = 0.2
# ...if it is left with fewer pictures than this, or if its "copies" may well be like things.
_FEWEST_PICTURES = 10


def with_copies(parts: list[Dataset], signatures: list[np.ndarray]) -> list[Dataset]:
    """The parts of the data, each with its ``copies`` if it has any.

    The second part is for testing, and loses its copies of images in the first.
    """
    if len(parts) == 1:
        return [_with_codes(parts[0], _copy_codes(parts[0], signatures[0]))]
    train, test = parts
    train_signatures, test_signatures = signatures
    all_images = [*as_images(train.images), *as_images(test.images)]
    codes = group_copies(np.concatenate(signatures), all_images, _classes(parts))
    train_codes, test_codes = np.split(codes, [len(train)])
    copies_training = np.isin(test_codes, train_codes)
    if copies_training.any():
        _note_overlap(train, test, train_codes, test_codes)
        if copies_training.all():
            test = test.noting(Evidence(doubt="every test image is a copy of a training image"))
        else:
            scope = f"Test images that copy a training image are left out: {copies_training.sum():,}."
            test = test.without(copies_training, "a copy of a training image").noting(Evidence(scope=scope))
            test_signatures = test_signatures[~copies_training]
        # A chain of copies through one part must not shape the groups of the other.
        train_codes = _copy_codes(train, train_signatures)
        test_codes = _copy_codes(test, test_signatures)
    return [_with_codes(train, train_codes), _with_codes(test, test_codes)]


def with_turns_apart(data: Dataset) -> Dataset:
    """The data with only those ``copies`` that face the same way, since a turned one may be of another class.

    It says which images look alike, and no longer which are one draw: make no plan from it.
    """
    if data.copies is None or data.pictures is None:
        return data
    turns = orientations_to(data.pictures, data.pictures[data.originals[data.copies]])
    if not turns.any():
        return data
    codes = pd.factorize(data.copies * len(ORIENTATIONS) + turns)[0]
    return replace(data, copies=codes if codes.max() + 1 < len(data) else None)


def _copy_codes(data: Dataset, signatures: np.ndarray) -> np.ndarray:
    return group_copies(signatures, data.images, _classes([data]))


def _note_overlap(train: Dataset, test: Dataset, train_codes: np.ndarray, test_codes: np.ndarray) -> None:
    copies = np.flatnonzero(np.isin(test_codes, train_codes))
    original = np.argmax(train_codes == test_codes[copies[0]])
    warn(
        OverlapWarning(
            f"Test images that are copies of a training image: {len(copies):,} of {len(test):,}, such "
            f"as {_name(test, copies[0])} of {_name(train, original)}. They would flatter the error, so they "
            f"are left out of the test unless no other is left."
        )
    )


def _classes(parts: list[Dataset]) -> np.ndarray | None:
    """A code for the class of each image of these parts; None unless all have classes."""
    labels = [part.labels for part in parts if part.labels is not None and part.labels.dtype.kind != "f"]
    return pd.factorize(np.concatenate(labels, dtype=object))[0] if len(labels) == len(parts) else None


def _with_codes(data: Dataset, codes: np.ndarray) -> Dataset:
    codes = pd.factorize(codes)[0]
    sizes = np.bincount(codes)
    if len(sizes) == len(data):
        return data
    data = replace(data, copies=codes)
    first = np.flatnonzero(data.repeats)[0]
    warn(
        DependenceWarning(
            f"Images that are copies of another: {len(data) - len(sizes):,} of {len(data):,}, such as "
            f"{_name(data, first)} of {_name(data, data.originals[codes[first]])}. Each picture counts once; "
            "copies.csv lists them."
        )
    )
    if sizes.max() >= _LARGE_GROUP:
        warn(
            DependenceWarning(
                f"One picture, {_name(data, data.originals[sizes.argmax()])}, occurs {sizes.max():,} times. "
                "It counts once.",
                "If the source itself repeats it, use {no_copy_detection=True}.",
            )
        )
    if data.labels is not None:
        _note_conflicts(data, data.labels, codes)
    return data.noting(_class_averaged_away(data, codes))


def _class_averaged_away(data: Dataset, codes: np.ndarray) -> Evidence | None:
    """Counting each picture once would leave so little of a class that its errors would go unseen."""
    classes = _classes([data])
    if classes is None or data.labels is None or data.pictures is None:
        return None
    weights = 1 / np.bincount(codes)[codes]
    n_images = np.bincount(classes)
    n_pictures = np.bincount(classes, weights)
    lost_share = n_images / n_images.sum() - n_pictures / n_pictures.sum()
    worst = int(lost_share.argmax())
    if lost_share[worst] < _LOST_SHARE or n_images[worst] - n_pictures[worst] < _LARGE_GROUP:
        return None
    rows = np.flatnonzero(classes == worst)
    unequal = rows[np.unique(data.pictures["digest"][rows], return_index=True)[1]]
    most_unequal_copies = np.bincount(codes[unequal]).max()
    if n_pictures[worst] >= _FEWEST_PICTURES and most_unequal_copies < _LARGE_GROUP:
        return None
    doubt = (
        f"the {len(rows):,} images of class {str(data.labels[rows[0]])!r} look like copies of just "
        f"{len(np.unique(codes[rows])):,}"
    )
    notice = DependenceWarning(
        f"No bound is given, because {doubt}. A bound on distinct pictures would hide its errors.",
        "If they are separate photos, use {no_copy_detection=True}. Otherwise remove the copies.",
    )
    return Evidence(notice=notice, doubt=doubt)


def _note_conflicts(data: Dataset, labels: np.ndarray, codes: np.ndarray) -> None:
    original = data.originals[codes]
    differing = np.flatnonzero(labels != labels[original])
    differing = differing[np.unique(codes[differing], return_index=True)[1]]
    if len(differing):
        pairs = [
            " and ".join(f"{_name(data, i)} ({labels[i]})" for i in (original[at], at)) for at in differing
        ]
        warn(
            ReadingWarning(
                f"Copies of one picture have conflicting labels, kept as they are: {in_words(pairs)}."
            )
        )


def _name(data: Dataset, position: int | np.integer) -> str:
    item = data.items[int(position)]
    return item if isinstance(item, str) else f"image {item}"
