"""TIFF files of 16 bits or more a sample, many of which Pillow refuses or cuts to 8 bits."""

from typing import IO

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from kernelpac.images.formats import Refusal, check_size


def read_deep_tiff(file: IO[bytes]) -> tuple[np.ndarray, int] | None:
    """The first page as (h, w, channels) and its orientation, or None to leave the file to Pillow."""
    with tifffile.TiffFile(file, name="image") as tiff:
        page = tiff.pages.first
        if (
            page.bitspersample not in (16, 32, 64)
            or page.photometric not in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
            or page.compression not in tifffile.TIFF.DECOMPRESSORS
            or page.predictor not in (1, 2)
        ):
            return None
        check_size(page.imagewidth, page.imagelength)
        colours = 3 if page.photometric == PHOTOMETRIC.RGB else 1
        extra = page.extrasamples[0] if page.extrasamples else None
        has_alpha = extra in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
        # Colour may carry one unnamed padding channel. More are spectral bands or slices.
        if page.samplesperpixel > (4 if colours == 3 else 1 + has_alpha) or page.imagedepth > 1:
            raise Refusal("the TIFF holds several bands or slices; export one, or a colour picture")
        # (planes, depth, h, w, samples), where either planes or samples is 1.
        stored = page.asarray(squeeze=False, maxworkers=1)
        orientation = int(page.tags.valueof("Orientation", 1))
    if stored.dtype.kind not in "iuf":
        raise Refusal(f"the TIFF holds {stored.dtype} values; export real intensities")
    array = np.moveaxis(stored[:, 0], 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    array = array[..., : colours + has_alpha]
    white = np.iinfo(array.dtype).max if array.dtype.kind in "iu" else 1
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        array[..., 0] = white - array[..., 0]
    if extra == EXTRASAMPLE.ASSOCALPHA:
        array = np.minimum(array[..., :-1], array[..., -1:]) + (white - array[..., -1:])
    return array, orientation
