"""The descriptor that asks a pretrained model."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from kernelpac.blocks import track
from kernelpac.images import pretrained
from kernelpac.images.descriptors.base import Descriptor, Observer, describe_readable
from kernelpac.images.descriptors.embedding_cache import cached_embeddings
from kernelpac.images.descriptors.own_processor import with_own_processor
from kernelpac.images.inputs import full_range_pixels_of
from kernelpac.images.sequence import Skipped, read_each


class EmbeddingV1(Descriptor):
    """The unit embedding of the whole picture."""

    smallest_size = 28

    def embedder(self) -> pretrained.Embedder:
        """The network with its preprocessing and pooling."""
        name = os.fspath(self.settings.model or pretrained.DEFAULT_MODEL)
        return pretrained.load_embedder(name, getattr(self.settings, "revision_", None))

    def n_columns(self) -> int:
        return self.embedder().width

    def rows(self, source: Any, on_decode: Observer | None) -> Iterator[np.ndarray | Skipped]:
        embedder, size, color = self.embedder(), self.settings.size, self.settings.color
        # Reading decodes at four times the size that it is given.
        detail = (size or pretrained.LARGEST_SIDE) // 2

        def embed(items: list[Any]) -> list[np.ndarray | Skipped]:
            inputs = read_each(lambda item: embedder.prepared(self.read(item, detail), size, color), items)
            return describe_readable(embedder.embed, list(inputs))

        recipe = f"{embedder.revision} {size} {color} {self.settings.descriptor_version}"
        vectors = cached_embeddings(list(source), recipe, embed, self.settings.cache)
        yield from track(vectors, "Embedding images", len(source))


class EmbeddingV2(EmbeddingV1):
    """The unit embedding by the model's own image processor and pooled output."""

    read = staticmethod(full_range_pixels_of)

    def embedder(self) -> pretrained.Embedder:
        return with_own_processor(super().embedder(), self.settings.size)
