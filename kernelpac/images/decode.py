"""From a file to an upright array."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin

from kernelpac.images.formats import Refusal, UnreadableImage, identify, open_file, open_image
from kernelpac.images.pixels import on_white

_DIRECT_MODES = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")
# Pillow keeps the high byte of 16-bit colour. Read in the other byte order, it keeps the low one.
_OTHER_ORDER = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}
# Pillow stretches 2-bit and 4-bit grey to 8 bits, but not the value that is marked transparent.
_STRETCH = {"L;2": 85, "L;4": 17}


def decode(path: str | os.PathLike[str], at_least: int | None = None) -> np.ndarray:
    """Read an image file as it is meant to be seen: upright, with transparency on white.

    Parameters
    ----------
    path : path-like
        The content decides the format. Of an animation or several pages, the first is read.
    at_least : int, optional
        Allow a reduced image with sides no shorter than this, where that is quicker to decode.

    Returns
    -------
    ndarray of shape (h, w) or (h, w, 3)
        uint8, or uint16 for a 16-bit file. Signed, 32-bit and float TIFF files keep their type.

    Raises
    ------
    UnreadableImage
        A ``ValueError`` that gives the path and the reason.
    """
    with _errors_as_unreadable(path), open_file(path) as file:
        name = identify(file)
        found = None
        if name == "TIFF":
            # Imported here to spare everyone else the wait for tifffile.
            from kernelpac.images.deep_tiff import read_deep_tiff

            found = read_deep_tiff(file)
        array, orientation = found or _read_with_pillow(file, name, at_least)
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise Refusal("the image holds NaN or infinity; fill those pixels")
        array = _upright(on_white(array[None])[0], orientation)
        return np.require(array, array.dtype.newbyteorder("="), ["C", "W"])


def check_format(path: str | os.PathLike[str]) -> None:
    """Raise `UnreadableImage` unless the file's first bytes are those of a readable format."""
    with _errors_as_unreadable(path), open_file(path) as file:
        identify(file)


@contextmanager
def _errors_as_unreadable(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise UnreadableImage(path, str(refusal)) from None
    except MemoryError:
        raise UnreadableImage(path, "too large for the free memory; shrink the image") from None
    # Decoders raise nearly every type of exception on damaged input.
    except Exception as error:
        if isinstance(error, OSError) and error.filename is not None:
            reason = f"cannot be opened ({error.strerror}); check the path and its permissions"
        else:
            detail = " ".join(str(error).split()) or type(error).__name__
            reason = f"damaged, truncated or of an unsupported variant ({detail}); copy or export it again"
        raise UnreadableImage(path, reason) from error


def _read_with_pillow(file: IO[bytes], name: str, at_least: int | None) -> tuple[np.ndarray, int]:
    image = open_image(file, name)
    if at_least is not None:
        image.draft(None, (at_least, at_least))
    packing = _packing(image)
    if packing == "LA;16B":
        # Four bytes a pixel, which an 8-bit RGBA reading leaves untouched.
        return _load(image, "RGBA").view(">u2"), _orientation(image)

    array = _load(image)
    channels, _, order = packing.partition(";")
    if channels in ("RGB", "RGBA", "RGBX") and order in _OTHER_ORDER:
        low = _load(open_image(file, name), f"{channels};{_OTHER_ORDER[order]}")
        array = array.astype(np.uint16) << 8 | low
    elif name == "PPM" and image.mode == "I":
        array = array.astype(np.uint16)
    elif packing == "I;12":
        array = array << 4 | array >> 8
    elif isinstance(image, TiffImagePlugin.TiffImageFile) and image.mode.startswith("I;16"):
        # Pillow inverts "white is zero" only up to 8 bits.
        array = ~array if image.tag_v2.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0 else array

    key = image.info.get("transparency")
    if key is not None and image.mode in ("1", "L", "I;16", "RGB"):
        clear = (np.atleast_3d(array) == np.multiply(key, _STRETCH.get(packing, 1))).all(axis=2)
        array = array.copy()
        array[clear] = np.iinfo(array.dtype).max
    return array, _orientation(image)


def _packing(image: ImageFile.ImageFile) -> str:
    """Pillow's "raw mode": how the samples of a PNG or TIFF file are stored."""
    if image.format not in ("PNG", "TIFF") or not image.tile:
        return ""
    arguments = image.tile[0].args
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _load(image: ImageFile.ImageFile, packing: str | None = None) -> np.ndarray:
    if packing is not None:
        image.tile = [
            tile._replace(args=(packing, *tile.args[1:]) if isinstance(tile.args, tuple) else packing)
            for tile in image.tile
        ]
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        # The TIFF reader applies Pillow's own pixel limit again unless it is handed its memory.
        stored = image.tag_v2[TiffImagePlugin.IMAGEWIDTH], image.tag_v2[TiffImagePlugin.IMAGELENGTH]
        image.im = Image.new(image.mode, stored).im
    image.load()
    if image.mode in _DIRECT_MODES:
        return np.asarray(image)
    if image.mode == "1":
        return np.asarray(image.convert("L"))
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _orientation(image: Image.Image) -> int:
    """The turn still to be made. The TIFF and HEIC readers make theirs while loading."""
    if image.format in ("TIFF", "HEIF"):
        return 1
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:
        # Viewers show a photo with damaged metadata as it is stored.
        return 1


def _upright(array: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        array = array.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        array = array[:, ::-1]
    if orientation in (3, 4, 7, 8):
        array = array[::-1]
    return array
