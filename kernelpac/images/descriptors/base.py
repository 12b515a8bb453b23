"""What every descriptor provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kernelpac.images.inputs import pixels_of_v1
from kernelpac.images.sequence import Skipped

Observer = Callable[[Any, np.ndarray], None]


class Descriptor(ABC):
    """One version of one kind, with the parameters of the `ImageFeatures` in ``settings``."""

    smallest_size = 1
    # Decoding belongs to the version: one that treats profiles or transparency otherwise replaces this.
    read = staticmethod(pixels_of_v1)

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def n_columns(self) -> int:
        """The length of a row."""

    @abstractmethod
    def rows(self, source: Any, on_decode: Observer | None) -> Iterator[np.ndarray | Skipped]:
        """For each image of a result of `as_images`, in order, its row or why it has none."""


def describe_readable(describe: Callable[[list[np.ndarray]], Any], images: list[Any]) -> list[Any]:
    """Describe the arrays among ``images`` in one call, and leave each `Skipped` in its place."""
    readable = [image for image in images if not isinstance(image, Skipped)]
    rows = iter(describe(readable) if readable else ())
    return [image if isinstance(image, Skipped) else next(rows) for image in images]
