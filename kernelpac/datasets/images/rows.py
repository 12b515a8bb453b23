"""Turn a dataset's images into rows."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kernelpac.blocks import Rows, track
from kernelpac.blocks.scheduler import check_shared, is_connected, on_cluster
from kernelpac.blocks.spill import stack_blocks
from kernelpac.datasets.dataset import Dataset, train_and_test
from kernelpac.datasets.images.copies import with_copies
from kernelpac.datasets.images.own_embeddings import load_embeddings, with_embeddings
from kernelpac.datasets.request import name_of
from kernelpac.images.decode.stacks import notice_stacks, stacks_noticed
from kernelpac.images.features import ImageFeatures
from kernelpac.images.inputs import as_images
from kernelpac.images.sequence import Skipped
from kernelpac.images.survey import Survey, survey
from kernelpac.io.image_folder import nothing_read
from kernelpac.notices import blamed_on

_FILES_IN_BLOCK = 256
_EMBEDDED_IN_BLOCK = 64


def with_rows(data: Dataset, how: Any, *, find_copies: bool = False) -> Dataset:
    """The data with a row for each readable image, from a descriptor or from the user's embeddings."""
    # A bad file is refused before any image is decoded.
    features, vectors = (how, None) if isinstance(how, ImageFeatures) else (None, load_embeddings(how))
    halves = [replace(data, test=None), *([] if data.test is None else [replace(data.test, skipped=())])]
    with stacks_noticed():
        surveyed = [_surveyed(half, features, find_copies) for half in halves]
    parts = [part for part, _ in surveyed]
    if find_copies:
        parts = with_copies(parts, [np.concatenate(signatures) for _, signatures in surveyed])
    if vectors is not None:
        parts = with_embeddings(parts, name_of(how, "the embeddings"), vectors)
    return train_and_test(parts)


def _surveyed(
    data: Dataset, features: ImageFeatures | None, signed: bool
) -> tuple[Dataset, list[np.ndarray]]:
    faults: list[str | None] = []
    signatures: list[np.ndarray] = []

    def blocks() -> Iterator[np.ndarray]:
        with blamed_on(data.source):
            for found in _surveys(data, features, signed):
                faults.extend(found.faults)
                notice_stacks(found.stacks)
                signatures.extend([] if found.signatures is None else [found.signatures])
                yield found.rows

    rows = stack_blocks(blocks(), len(data))
    damaged: list[Any] = [
        (item, fault) for item, fault in zip(data.items, faults, strict=True) if fault is not None
    ]
    if damaged:
        skipped = sorted([*data.skipped, *damaged])
        if not len(rows):
            raise nothing_read(data.source, [Skipped(Path(str(item)), reason) for item, reason in skipped])
        data = replace(data.take(np.flatnonzero([fault is None for fault in faults])), skipped=skipped)
    return replace(data, rows=rows, features=features), signatures


def _surveys(data: Dataset, features: ImageFeatures | None, signed: bool) -> Iterator[Survey]:
    images, job = as_images(data.images), partial(survey, features, signed)
    if isinstance(images, np.ndarray):
        # The map itself, not a view of it, is what workers can open for themselves.
        source = data.images if data.images.ndim > 2 else images
        size, label = Rows(images, width=3 * 28**2).block_rows(), "Describing images"
    else:
        items = (image if isinstance(image, np.ndarray) else str(image) for image in images)
        source, size, label = np.fromiter(items, object, len(images)), _FILES_IN_BLOCK, "Reading images"
    if embedded := features is not None and features.kind in ("pretrained", "combined"):
        size, label = min(size, _EMBEDDED_IN_BLOCK), "Embedding images"
    if is_connected() and source.ndim == 1 and os.path.exists(data.source):
        check_shared(os.path.abspath(data.source))
    if is_connected() or (source.ndim > 1 and not embedded):
        yield from Rows(on_cluster(source, size)).each(job, block_rows=size, label=label)
    else:
        # Decoding and the network bring their own threads, so blocks go one at a time.
        starts = range(0, len(source), size)
        yield from track((job(source[start : start + size]) for start in starts), label, len(starts))
