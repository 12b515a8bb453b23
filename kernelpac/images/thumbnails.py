"""Small pictures for galleries, made from what the job kept of its one decoding."""

import io
import os
from collections.abc import Iterable

import numpy as np
from PIL import Image

from kernelpac.blocks.threads import single_threaded_blas
from kernelpac.images.decode.ranges import stretched
from kernelpac.images.decode.stacks import stacks_listed_in
from kernelpac.images.inputs import ImageItem, ImagesLike, as_images, pixels_of
from kernelpac.images.pictures import JobPicture
from kernelpac.images.pixels import intensities
from kernelpac.images.sequence import read_all

# The largest side that a report shows. A larger thumbnail is decoded from the file.
PREVIEW_SIDE = 288
# Above that of the reports, which compress a preview again.
_PREVIEW_QUALITY = 90
# Pillow first averages whole blocks down to this multiple of the final size, which is much quicker.
_REDUCING_GAP = 2
# In place of a file that is gone. It shows on a light page and on a dark one.
_BLANK_GREY = 128


def thumbnails(images: ImagesLike, indices: Iterable[int], size: int) -> list[np.ndarray]:
    """Some of the images as uint8 (h, w, 3), in their proportions and with no side longer than ``size``.

    Images that are not 8-bit are stretched to the full range, since theirs is not known.
    """
    source = as_images(images)
    chosen = [source[i] for i in indices]
    # Stacks had their notice when the images were described.
    with single_threaded_blas(), stacks_listed_in(set()):
        return list(read_all(lambda item: _shrunk(_pixels_to_show(item, size), size), chosen))


def preview_of(pixels: np.ndarray) -> np.ndarray:
    """The bytes of a small JPEG, from which `thumbnails` can show a large picture."""
    image = Image.fromarray(pixels if pixels.dtype == np.uint8 else _shrunk(pixels, PREVIEW_SIDE))
    image.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE), reducing_gap=_REDUCING_GAP)
    buffer = io.BytesIO()
    image.save(buffer, "jpeg", quality=_PREVIEW_QUALITY, subsampling="4:4:4")
    return np.frombuffer(buffer.getvalue(), np.uint8)


def _pixels_to_show(item: ImageItem, size: int) -> np.ndarray:
    if isinstance(item, JobPicture) and size <= PREVIEW_SIDE:
        preview = item.store.get("preview", item.path)
        if preview is not None:
            return np.asarray(Image.open(io.BytesIO(preview.tobytes())))
        pixels = item.store.get("pixels", item.path)
        if pixels is not None:
            return pixels
    # A file may be deleted while its job runs, which must not cost the job's report.
    if isinstance(item, JobPicture) and not os.path.exists(item.path):
        return np.full((size, size), _BLANK_GREY, np.uint8)
    return pixels_of(item, size)


def _shrunk(image: np.ndarray, size: int) -> np.ndarray:
    shrink = min(1, size / max(image.shape[:2]))
    height, width = (max(1, round(side * shrink)) for side in image.shape[:2])
    if image.dtype == np.uint8:
        small = intensities(image[None], height, width)[0]
    else:
        # Shrinking dims fine detail, so the small picture is stretched again.
        small = stretched(intensities(stretched(image[None]), height, width))[0]
    small = np.rint(255 * small).astype(np.uint8)
    return small if small.ndim == 3 else np.repeat(small[..., None], 3, axis=2)
