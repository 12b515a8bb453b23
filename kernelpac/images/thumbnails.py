"""Small pictures for galleries."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.images.decode.ranges import stretched
from kernelpac.images.decode.stacks import stacks_listed_in
from kernelpac.images.inputs import as_images, pixels_of
from kernelpac.images.pixels import intensities
from kernelpac.images.sequence import read_all


def thumbnails(images: Any, indices: Iterable[int], size: int) -> list[np.ndarray]:
    """Some of the images as uint8 (h, w, 3), in their proportions and with no side longer than ``size``.

    Images that are not 8-bit are stretched to the full range, since theirs is not known.
    """
    source = as_images(images)
    # Stacks had their notice when the images were described.
    with single_threaded_blas(), stacks_listed_in(set()):
        return list(read_all(lambda item: _thumbnail(item, size), [source[i] for i in indices]))


def _thumbnail(item: Any, size: int) -> np.ndarray:
    image = pixels_of(item, size)
    shrink = min(1, size / max(image.shape[:2]))
    height, width = (max(1, round(side * shrink)) for side in image.shape[:2])
    if image.dtype == np.uint8:
        small = intensities(image[None], height, width)[0]
    else:
        # Shrinking dims fine detail, so the small picture is stretched again.
        small = stretched(intensities(stretched(image[None]), height, width))[0]
    small = np.rint(255 * small).astype(np.uint8)
    return small if small.ndim == 3 else np.repeat(small[..., None], 3, axis=2)
