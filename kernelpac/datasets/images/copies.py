"""Copies of one image: find them and tell the user."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kernelpac.blocks import Rows
from kernelpac.core.kernels.near_duplicates import near_duplicates
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.tables.opening import in_words
from kernelpac.images.copies import group_copies
from kernelpac.images.copies.memory import edited_copies, from_text, remembered
from kernelpac.images.inputs import as_images
from kernelpac.notices import DependenceWarning, OverlapWarning, ReadingWarning, warn

_LARGE_GROUP = 10
# Look-alikes of training images below this share are those that any source holds.
_ORDINARY_SHARE = 0.005


def with_copies(parts: list[Dataset], signatures: list[np.ndarray]) -> list[Dataset]:
    """The parts of the data, each with its ``copies`` if it has any.

    The second part is for testing, and loses its copies of images in the first.
    """
    parts = [replace(part, pictures=remembered(own)) for part, own in zip(parts, signatures, strict=True)]
    images = (
        as_images(parts[0].images) if len(parts) == 1 else [i for p in parts for i in as_images(p.images)]
    )
    found = np.split(group_copies(np.concatenate(signatures), images), [len(parts[0])])[: len(parts)]
    if len(parts) == 2 and (shared := np.isin(found[1], found[0])).any():
        at = int(shared.argmax())
        original = _name(parts[0], int(np.argmax(found[0] == found[1][at])))
        warn(
            OverlapWarning(
                f"Test images that are copies of a training image: {shared.sum():,} of {len(shared):,}, such "
                f"as {_name(parts[1], at)} of {original}. They would flatter the error, so they are left "
                f"out of the test unless no other is left."
            )
        )
        if shared.all():
            parts[1] = replace(parts[1], doubts=["every test image is a copy of a training image"])
        else:
            left_out = f"Test images that copy a training image are left out: {shared.sum():,}."
            parts[1] = replace(parts[1].without(shared, "a copy of a training image"), scope=[left_out])
            signatures = [signatures[0], signatures[1][~shared]]
        # A chain of copies through one part must not shape the groups of the other.
        found = [group_copies(own, part.images) for own, part in zip(signatures, parts, strict=True)]
    return [_with_codes(part, pd.factorize(codes)[0]) for part, codes in zip(parts, found, strict=True)]


def doubting_closeness(train: Dataset, test: Dataset) -> Dataset:
    """The test part, with a doubt if its rows lie as close to training rows as edited copies do."""
    train = train.distinct()
    classes = [None, None] if train.labels is None or test.labels is None else [test.labels, train.labels]
    if classes[0] is not None:
        classes = list(np.split(pd.factorize(np.concatenate(classes))[0], [len(test)]))
    found = near_duplicates(Rows(test.rows), classes[0], Rows(train.rows), classes[1])
    if found is None or test.doubts:
        return test
    doubt = f"about {found.share:.0%} of the test images look like edited copies of training images"
    return _doubting(test, doubt, f"{_name(test, found.row)} and {_name(train, found.original)}")


def doubting_known_pictures(data: Dataset, known: str | None, dropped: np.ndarray) -> Dataset:
    """The data, with a doubt if it holds edited copies of pictures that a model remembers as ``known``.

    Images that the mask ``dropped`` marks are not counted, and so raise no doubt.
    """
    if known is None or data.pictures is None or dropped.all():
        return data
    found = edited_copies(data.pictures, from_text(known)) & ~dropped
    if found[~dropped].mean() <= _ORDINARY_SHARE:
        return data
    doubt = f"{found.sum():,} of the {len(data):,} images look like copies of training images"
    return _doubting(data, doubt, _name(data, found.argmax()))


def _doubting(data: Dataset, doubt: str, example: str) -> Dataset:
    warn(
        OverlapWarning(
            f"In {data.source}, {doubt}, such as {example}. If they are, they flatter the error and its "
            "bounds: test on other pictures."
        )
    )
    return replace(data, doubts=[*data.doubts, doubt])


def _with_codes(data: Dataset, codes: np.ndarray) -> Dataset:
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
                "If the source itself repeats it, or these are different items that look alike, counting it "
                "once voids the certificate.",
                "In that case, use {no_copy_detection=True}.",
            )
        )
    if data.labels is not None:
        _note_conflicts(data, data.labels, codes)
    return data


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
