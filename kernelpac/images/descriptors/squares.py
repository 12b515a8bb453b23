"""The descriptors that first resize every image to one square."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from kernelpac.blocks import Rows, track
from kernelpac.images.decode.no_data import each_filled
from kernelpac.images.decode.ranges import needs_stretching, stretched
from kernelpac.images.decode.transparency import flattened
from kernelpac.images.descriptors.base import Descriptor, Observer, describe_readable
from kernelpac.images.descriptors.gradients import gradient_features
from kernelpac.images.inputs import pixels_of, pixels_of_v2
from kernelpac.images.pixels import intensities, white_level
from kernelpac.images.sequence import Skipped, read_each

# A descriptor makes many passes over a batch, so it is quickest on one that stays in cache.
_BATCH_PIXELS = 2**17


class PixelsV1(Descriptor):
    """The intensities themselves. Other descriptors of a square override `describe`."""

    @property
    def side(self) -> int:
        """The side of the square, in pixels."""
        return int(self.settings.size or 28)

    def resize(self, batch: np.ndarray) -> np.ndarray:
        """Images of one shape as float32 (n, side, side[, 3]), with black at 0 and white at 1."""
        return intensities(batch, self.side, self.side)

    def describe(self, batch: np.ndarray) -> np.ndarray:
        """A row for each resized image."""
        if self.settings.color and batch.ndim == 3:
            batch = np.repeat(batch[..., None], 3, axis=3)
        elif not self.settings.color and batch.ndim == 4:
            batch = (batch @ np.array([0.299, 0.587, 0.114])).astype(np.float32)
        return batch.reshape(len(batch), -1)

    def n_columns(self) -> int:
        return self.describe(np.zeros((1, self.side, self.side), np.float32)).shape[1]

    def rows(self, source: Any, on_decode: Observer | None) -> Iterator[np.ndarray | Skipped]:
        def square(item: Any) -> np.ndarray:
            pixels = self.read(item, self.side)
            if on_decode is not None:
                on_decode(item, pixels)
            return self.resize(pixels[None])[0]

        array = source if isinstance(source, np.ndarray) else np.empty((0, 0, 0))
        # Resizing passes through an array of `side` rows at the original width.
        rows = Rows(array, self.settings.working_memory, width=3 * self.side * max(self.side, array.shape[2]))
        length = min(rows.block_rows(), max(1, _BATCH_PIXELS // self.side**2))
        if array is source:
            blocks = rows.each(self._describe_array, block_rows=length, label="Describing images")
            return chain.from_iterable(blocks)
        squares = iter(track(read_each(square, source), "Reading images", len(source)))
        batches = iter(lambda: list(islice(squares, length)), [])
        return chain.from_iterable(describe_readable(self._describe_mixed, batch) for batch in batches)

    def _describe_array(self, batch: np.ndarray) -> np.ndarray:
        return self.describe(self.resize(batch))

    def _describe_mixed(self, squares: list[np.ndarray]) -> np.ndarray:
        if len({square.ndim for square in squares}) > 1:
            # Three equal channels give exactly the features of the grey image.
            squares = [square if square.ndim == 3 else np.dstack([square] * 3) for square in squares]
        return self.describe(np.stack(squares))


class GradientsV1(PixelsV1):
    """Histograms of gradient orientations, and a coarse colour layout."""

    smallest_size = 7

    def describe(self, batch: np.ndarray) -> np.ndarray:
        # Signed data, such as a CT slice, starts from its own darkest value.
        floor = batch.min(axis=tuple(range(1, batch.ndim)), keepdims=True)
        return gradient_features(batch - np.minimum(floor, 0), self.settings.color)


class PixelsV2(PixelsV1):
    """With channels, colour profiles, light shapes on transparency, and offset or narrow ranges."""

    read = staticmethod(pixels_of_v2)

    def resize(self, batch: np.ndarray) -> np.ndarray:
        batch = flattened(batch)
        squares = super().resize(batch)
        if (chosen := self.to_stretch(batch)).any():
            squares[chosen] = super().resize(stretched(batch[chosen]))
        return squares

    def to_stretch(self, batch: np.ndarray) -> np.ndarray:
        """Flag the images to bring to the full range of greys."""
        # Floats with white at 1 are intensities already, and their level may be what tells them apart.
        return needs_stretching(batch) & (white_level(batch).ravel() != 1)


class GradientsV2(PixelsV2, GradientsV1):
    """The gradients of version 1, of images read as `PixelsV2` reads them."""

    def to_stretch(self, batch: np.ndarray) -> np.ndarray:
        return needs_stretching(batch)


class PixelsV3(PixelsV2):
    """With a TIFF file's picture in place of its preview, and no-data values filled in."""

    read = staticmethod(pixels_of)

    def _describe_array(self, batch: np.ndarray) -> np.ndarray:
        return super()._describe_array(each_filled(batch))


class GradientsV3(PixelsV3, GradientsV2):
    """The gradients of version 2, of images read as `PixelsV3` reads them."""
