"""The forms in which images may be given, reduced to two: one array, or a list of items."""

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL import Image
from scipy import sparse

from kernelpac.images.decode import decode, decode_v1, decode_v2
from kernelpac.images.decode.no_data import each_filled
from kernelpac.images.decode.ranges import in_full_range
from kernelpac.images.decode.transparency import flattened
from kernelpac.images.sequence import LazyImages

_FORMS = (
    "Give an array of shape (n, h, w) or (n, h, w, 3), a list of paths or of arrays, "
    "or load_images(folder).images."
)
# A JPEG decoded at a few times the final size gives nearly the same result as at full size.
_OVERSAMPLING = 4


def as_images(images: Any) -> np.ndarray | list[Any]:
    """An (n, h, w[, channels]) array, or a list of paths and single images. No pixel is read."""
    if isinstance(images, LazyImages):
        return images.paths
    if isinstance(images, str | os.PathLike):
        raise ValueError(f"Got the single path {os.fspath(images)!r} in place of images. {_FORMS}")
    collection = getattr(images, "ndim", 1) and (isinstance(images, Iterable) or hasattr(images, "__array__"))
    if sparse.issparse(images) or isinstance(images, bytes | dict | set) or not collection:
        kind = "sparse matrix" if sparse.issparse(images) else type(images).__name__
        raise ValueError(f"Got a {kind} in place of images. {_FORMS}")
    if hasattr(images, "__array__"):
        array = np.asarray(images)
        if array.ndim == 3 and array.shape[2] in (3, 4) and array.shape[1] > 8:
            raise ValueError(
                f"An array of shape {array.shape} looks like one colour image. Wrap it in a list."
            )
        if array.dtype.kind not in "OU":
            return _valid_batch(array)
        # A table's column of paths comes as (n,) or (n, 1).
        images = (array[:, 0] if array.shape[1:] == (1,) else array).tolist()
    return [item if isinstance(item, str | os.PathLike) else _single_image(item) for item in images]


def pixels_of(item: Any, size: int) -> np.ndarray:
    """One item of such a list as (h, w) or (h, w, 3), with enough detail to be resized to ``size``."""
    if isinstance(item, np.ndarray):
        return flattened(each_filled(item[None]))[0]
    return decode(item, at_least=_OVERSAMPLING * size)


def full_range_pixels_of(item: Any, size: int) -> np.ndarray:
    """`pixels_of`, with an offset or narrow range of values stretched to float32 from 0 to 1."""
    return in_full_range(pixels_of(item, size))


def pixels_of_v2(item: Any, size: int) -> np.ndarray:
    """`pixels_of` for version 2 of the descriptors."""
    if isinstance(item, np.ndarray):
        return flattened(item[None])[0]
    return decode_v2(item, at_least=_OVERSAMPLING * size)


def full_range_pixels_of_v2(item: Any, size: int) -> np.ndarray:
    """`full_range_pixels_of` for version 2 of the descriptors."""
    return in_full_range(pixels_of_v2(item, size))


def pixels_of_v1(item: Any, size: int) -> np.ndarray:
    """`pixels_of` for version 1 of the descriptors. An array keeps its alpha channel."""
    return item if isinstance(item, np.ndarray) else decode_v1(item, at_least=_OVERSAMPLING * size)


def _single_image(item: Any) -> np.ndarray:
    # A palette image's array holds indices, and a CMYK one's would pass for RGBA.
    if isinstance(item, Image.Image) and item.mode in ("P", "PA", "CMYK", "YCbCr", "HSV", "LAB"):
        item = item.convert("RGBA")
    array = np.asarray(item)
    if array.ndim == 0:
        raise ValueError(f"Got a list that holds {item!r} in place of an image. {_FORMS}")
    return _valid_batch(array[None])[0]


def _valid_batch(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise ValueError(f"Images must hold real numbers, not {array.dtype}. {_FORMS}")
    given = array.shape
    if array.ndim == 2:
        side = math.isqrt(given[1])
        if side < 2 or side * side != given[1]:
            raise ValueError(
                f"Rows of {given[1]} values are not flattened square images. "
                f"Reshape them to (n, h, w), or wrap a single image in a list. {_FORMS}"
            )
        array = array.reshape(len(array), side, side)
    if array.ndim == 4 and given[3] > 4 and given[1] <= 4:
        raise ValueError(
            f"Images of shape {given[1:]} have their channels first. "
            "Put them last, with numpy.moveaxis(images, 1, -1)."
        )
    if array.ndim not in (3, 4) or 0 in given[1:] or (array.ndim == 4 and given[3] > 4):
        raise ValueError(f"An array of shape {given} does not hold images. {_FORMS}")
    return array
