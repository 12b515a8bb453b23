"""Describe each pixel of one photo by its colour and its position."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image
from skimage import color, filters

from kernelpac.images.decode.ranges import in_full_range
from kernelpac.images.decode.transparency import flattened

# Enough to follow a region's outline, and few enough to label each cell quickly.
MOST_CELLS = 150_000
# In cells. It calms grain and fine texture, and keeps edges.
_SMOOTHING = 1.0
# In Lab units: crossing the photo's longer side counts as much as a clear change of colour.
_CROSSING = 30.0


@dataclass(frozen=True, eq=False)
class PixelGrid:
    """A grid laid over a photo. Each pixel has exactly the features of the cell that holds its centre.

    Attributes
    ----------
    shape : (int, int)
        The photo's height and width.
    colours : ndarray of shape (h, w, 3)
        Each cell's mean colour, as RGB from 0 to 1.
    features : ndarray of shape (h * w, 5)
        Each cell's smoothed Lab colour and its position, line by line.
    """

    shape: tuple[int, int]
    colours: np.ndarray
    features: np.ndarray

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """The features of ``n`` of the photo's pixels, drawn uniformly with replacement."""
        lines, columns = (rng.choice(cells, n) for cells in self._cells_of_pixels())
        return np.asarray(self.features[lines * self.colours.shape[1] + columns])

    def at_full_size(self, values: np.ndarray) -> np.ndarray:
        """From a value for each cell to an array of the photo's shape, with a value for each pixel."""
        lines, columns = self._cells_of_pixels()
        return np.asarray(values.reshape(self.colours.shape[:2])[lines].take(columns, axis=1))

    def pixels_in_cells(self) -> np.ndarray:
        """How many pixels each cell holds, line by line."""
        return np.outer(*map(np.bincount, self._cells_of_pixels())).ravel()

    def _cells_of_pixels(self) -> list[np.ndarray]:
        """The grid's line for each line of the photo, and the same for columns."""
        sides = zip(self.shape, self.colours.shape[:2], strict=True)
        return [(2 * np.arange(pixels) + 1) * cells // (2 * pixels) for pixels, cells in sides]


def pixel_grid(photo: np.ndarray) -> PixelGrid:
    """The grid of an (h, w) or (h, w, channels) photo. Up to `MOST_CELLS` pixels, each is its own cell."""
    photo = np.atleast_3d(in_full_range(flattened(photo[None])[0]))
    shape = photo.shape[0], photo.shape[1]
    shrink = min(1, math.sqrt(MOST_CELLS / math.prod(shape)), MOST_CELLS / max(shape))
    height, width = (max(1, int(side * shrink)) for side in shape)
    colours = _mean_colours(photo, height, width)
    lab = color.rgb2lab(filters.gaussian(colours, _SMOOTHING, channel_axis=2))
    position = np.indices((height, width)).reshape(2, -1).T * _CROSSING / max(height, width)
    return PixelGrid(shape, colours, np.hstack([lab.reshape(-1, 3), position]))


def _mean_colours(photo: np.ndarray, height: int, width: int) -> np.ndarray:
    # Only 8-bit photos have a known white: a 16-bit file often holds 12-bit values.
    black = min(float(photo.min()), 0)
    white = 255 if photo.dtype == np.uint8 else float(photo.max())
    span = white - black if white > black else 1
    channels = [
        Image.fromarray(((photo[..., at] - black) / span).astype(np.float32)).resize(
            (width, height), Image.Resampling.BOX
        )
        for at in range(photo.shape[2])
    ]
    stacked = np.dstack([np.asarray(channel) for channel in channels])
    return np.broadcast_to(stacked, (height, width, 3)).astype(np.float64).clip(0, 1)
