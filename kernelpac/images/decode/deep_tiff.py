"""TIFF files of 16 bits or more a sample, many of which Pillow refuses or cuts to 8 bits."""

from typing import IO

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffPage

from kernelpac.images.decode.transparency import full_scale
from kernelpac.images.formats import Refusal, Stored, check_size

SEVERAL_BANDS = "the TIFF holds several bands or slices; export one, or a colour picture"


def read_deep_tiff(file: IO[bytes]) -> Stored | None:
    """The first page as (h, w, channels), or None to leave the file to Pillow."""
    with open_tiff(file) as tiff:
        page = tiff.pages.first
        if (
            page.bitspersample == 8
            or page.photometric not in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
            or not is_decodable(page)
        ):
            return None
        colours = 3 if page.photometric == PHOTOMETRIC.RGB else 1
        # Colour may carry one unnamed padding channel. More are spectral bands or slices.
        if page.samplesperpixel > (4 if colours == 3 else 1 + has_alpha(page)) or page.imagedepth > 1:
            raise Refusal(SEVERAL_BANDS)
        array = samples_of(page)[..., : colours + has_alpha(page)]
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            array[..., 0] = full_scale(array) - array[..., 0]
        premultiplied = has_alpha(page) and page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA
        return Stored(array, orientation_of(page), page.tags.valueof("InterColorProfile"), premultiplied)


def open_tiff(file: IO[bytes]) -> tifffile.TiffFile:
    """The TIFF in an open file, which stays open afterwards."""
    file.seek(0)
    return tifffile.TiffFile(file, name="image")


def is_decodable(page: TiffPage) -> bool:
    """Whether tifffile has the codecs for the page."""
    return (
        page.bitspersample in (8, 16, 32, 64)
        and page.compression in tifffile.TIFF.DECOMPRESSORS
        and page.predictor in (1, 2)
    )


def has_alpha(page: TiffPage) -> bool:
    """Whether the sample after the colours is transparency."""
    return any(extra in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA) for extra in page.extrasamples[:1])


def orientation_of(page: TiffPage) -> int:
    """The turn to be made, numbered as in EXIF."""
    return int(page.tags.valueof("Orientation", 1))


def samples_of(page: TiffPage) -> np.ndarray:
    """The page as (h, w, samples), whether those are stored as planes or pixel by pixel."""
    check_size(page.imagewidth, page.imagelength)
    # (planes, depth, h, w, samples), where either planes or samples is 1.
    stored = page.asarray(squeeze=False, maxworkers=1)
    if stored.dtype.kind not in "iuf":
        raise Refusal(f"the TIFF holds {stored.dtype} values; export real intensities")
    return np.moveaxis(stored[:, 0], 0, 2).reshape(page.imagelength, page.imagewidth, -1)
