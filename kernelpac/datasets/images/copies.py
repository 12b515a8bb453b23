"""Copies of one image: find them and tell the user."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kernelpac.certificates.draws import Evidence
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.tables.opening import in_words
from kernelpac.images.copies import group_copies
from kernelpac.images.copies.memory import remembered
from kernelpac.images.inputs import as_images
from kernelpac.notices import DependenceWarning, OverlapWarning, ReadingWarning, warn

_LARGE_GROUP = 10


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
            parts[1] = parts[1].noting(Evidence(doubt="every test image is a copy of a training image"))
        else:
            left_out = f"Test images that copy a training image are left out: {shared.sum():,}."
            parts[1] = parts[1].without(shared, "a copy of a training image").noting(Evidence(scope=left_out))
            signatures = [signatures[0], signatures[1][~shared]]
        # A chain of copies through one part must not shape the groups of the other.
        found = [group_copies(own, part.images) for own, part in zip(signatures, parts, strict=True)]
    return [_with_codes(part, pd.factorize(codes)[0]) for part, codes in zip(parts, found, strict=True)]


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
                "It counts once.",
                "If the source itself repeats it, use {no_copy_detection=True}.",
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
