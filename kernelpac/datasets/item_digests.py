"""Recognise an item by its content, so that a label follows a new name and ends with a new content."""

import hashlib
import os
from typing import Any

import numpy as np
import pandas as pd

from kernelpac.datasets.dataset import Dataset
from kernelpac.images.inputs import as_images

LENGTH = 12


def item_digests(data: Dataset) -> list[str]:
    """A short digest of each item's file, pixels or row."""
    if isinstance(data.rows, pd.DataFrame):
        hashes = pd.util.hash_pandas_object(data.rows, index=False)
        return [f"x{value:016x}"[:LENGTH] for value in hashes.tolist()]
    return [_digest(item) for item in (data.rows if data.images is None else as_images(data.images))]


def _digest(item: Any) -> str:
    # The letter keeps a spreadsheet from taking it for a number.
    if not isinstance(item, str | os.PathLike):
        return f"x{hashlib.sha256(np.ascontiguousarray(item).tobytes()).hexdigest()}"[:LENGTH]
    with open(item, "rb") as file:
        return f"x{hashlib.file_digest(file, 'sha256').hexdigest()}"[:LENGTH]


def present_names(
    names: list[str], digests: list[str], items: list[str], current: list[str]
) -> list[str | None]:
    """What each earlier item is called among ``items``, or None if it is gone.

    Without a digest, names decide.
    """
    digest_of = dict(zip(items, current, strict=True))
    same = [
        name in digest_of and digest in ("", digest_of[name])
        for name, digest in zip(names, digests, strict=True)
    ]
    taken = {name for name, kept in zip(names, same, strict=True) if kept}
    free: dict[str, list[str]] = {}
    for item in reversed(items):
        if item not in taken:
            free.setdefault(digest_of[item], []).append(item)
    return [
        name if kept else free[digest].pop() if free.get(digest) else None
        for name, digest, kept in zip(names, digests, same, strict=True)
    ]
