"""The user's own row for each image."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kernelpac.blocks.spill import rows_at
from kernelpac.datasets.arrays import check_array
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.request import name_of
from kernelpac.images.decode import decode
from kernelpac.images.sequence import Skipped, read_each
from kernelpac.io.arrays import load_array
from kernelpac.io.image_folder import load_images
from kernelpac.notices import InputError


def load_embeddings(given: Any) -> np.ndarray:
    """The rows of an array, or of a file, memory-mapped."""
    where = name_of(given, "the embeddings")
    if isinstance(given, str) and not os.path.isfile(given):
        raise InputError(f"{given} is not a file.", "Give {features} a .npy file with a row for each image.")
    vectors = load_array(given) if isinstance(given, str) else np.asarray(given)
    if vectors.ndim != 2:
        raise InputError(
            f"{where} has shape {vectors.shape}.", "Give {features} a row of numbers for each image."
        )
    check_array(where, vectors)
    return vectors


def with_embeddings(parts: list[Dataset], file: str, vectors: np.ndarray) -> list[Dataset]:
    """The parts of the data, already rid of unreadable files, with their rows taken from ``vectors``."""
    source = parts[0].source
    if os.path.isdir(source):
        order = "in the sorted order of their paths, as kernelpac.load_images(folder, labelled=False).paths"
        row_of: dict[str | int, int] = {item: at for at, item in enumerate(_readable_items(parts))}
        if unlisted := [item for part in parts for item in part.items if item not in row_of]:
            raise ValueError(
                f"{source} reaches {unlisted[0]} by two paths, so it has no one row. Remove the link."
            )
        count, positions = len(row_of), [np.array([row_of[item] for item in part.items]) for part in parts]
    else:
        order = "in their order" + (", training images first" if len(parts) > 1 else "")
        ends = np.cumsum([len(part) for part in parts])
        count, positions = ends[-1], np.split(np.arange(ends[-1]), ends[:-1])
    if len(vectors) != count:
        raise ValueError(
            f"{file} has {len(vectors):,} rows, but {source} has {count:,} readable images. Give one row for "
            f"each, {order}."
        )
    return [
        replace(part, rows=rows_at(vectors, chosen), embeddings=file)
        for part, chosen in zip(parts, positions, strict=True)
    ]


def _readable_items(parts: list[Dataset]) -> list[str]:
    """Every readable image of the data, also those that this job leaves out."""
    whole = load_images(parts[0].source, verify=False, labelled=False)
    files = {"/".join(whole.relative(path)): path for path in whole.paths}
    read = {item for part in parts for item in part.items}
    others = [item for item in files if item not in read]
    results = read_each(partial(decode, at_least=1), [files[item] for item in others])
    damaged = {item for item, result in zip(others, results, strict=True) if isinstance(result, Skipped)}
    return [item for item in files if item not in damaged]
