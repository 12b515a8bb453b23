"""What Pillow reads of a file, with all of its bits and its transparency."""

import sys
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin

from kernelpac.images.decode.png_metadata import split_metadata
from kernelpac.images.decode.profiles import cmyk_in_srgb
from kernelpac.images.formats import Stored, open_image

_DIRECT_MODES = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")
# Pillow keeps the high byte of 16-bit colour. Read in the other byte order, it keeps the low one.
_OTHER_ORDER = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}
# Pillow stretches 2-bit and 4-bit grey to 8 bits. Only its latest versions stretch the transparent value too.
_STRETCH = {"L;2": 85, "L;4": 17}


def read_with_pillow(
    file: IO[bytes], name: str, at_least: int | None, *, cmyk_by_profile: bool, page: int = 0
) -> Stored:
    """One page of a file in the format ``name``. CMYK becomes RGB, by its profile or by plain arithmetic."""
    try:
        image, array = _image_and_values(file, name, at_least, page)
    except (ValueError, SyntaxError):
        if name != "PNG":
            raise
        # Pillow refuses the whole file for text or a profile that is damaged or past its global limits.
        file, metadata = split_metadata(file)
        image, array = _image_and_values(file, name, at_least, page)
        image.info.update(metadata.items())
    profile = image.info.get("icc_profile")
    if image.mode == "CMYK":
        converted = cmyk_in_srgb(image, profile) if cmyk_by_profile else None
        return Stored(array if converted is None else converted, _orientation(image))
    return Stored(array, _orientation(image), profile)


def drafted(file: IO[bytes], name: str, at_least: int | None, page: int = 0) -> ImageFile.ImageFile:
    """The header of a page, set to the quickest decoding whose sides are no shorter than ``at_least``."""
    image = open_image(file, name, page)
    if at_least is not None:
        image.draft(None, (at_least, at_least))
    return image


def _image_and_values(
    file: IO[bytes], name: str, at_least: int | None, page: int
) -> tuple[Image.Image, np.ndarray]:
    image = drafted(file, name, at_least, page)
    packing = _packing(image)
    if packing == "LA;16B":
        # Four bytes a pixel, which an 8-bit RGBA reading leaves untouched.
        return image, _load(image, "RGBA").view(">u2")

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
        if packing in _STRETCH and key < _STRETCH[packing]:
            key *= _STRETCH[packing]
        opaque = (np.atleast_3d(array) != key).any(axis=2)
        array = np.dstack([array, opaque.astype(array.dtype) * np.iinfo(array.dtype).max])
    return image, array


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
