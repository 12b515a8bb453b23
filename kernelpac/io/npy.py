"""Array data from a stream, in memory that grows only as the data really arrives."""

import lzma
import math
import struct
import tokenize
import zipfile
import zlib
from typing import IO, Literal, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

_CHUNK_BYTES = 2**24
# Booleans, numbers, text and times. Objects would need pickle.
PLAIN_KINDS = "biufcUSmM"
# What the standard library raises on a damaged archive.
ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    struct.error,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
)


class Layout(NamedTuple):
    """How bytes form an array."""

    shape: tuple[int, ...]
    dtype: np.dtype
    order: Literal["C", "F"] = "C"

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def read_npy_header(stream: IO[bytes]) -> Layout:
    """Read the header of a ``.npy`` stream, refusing anything but a plain array."""
    try:
        if npy_format.read_magic(stream) == (1, 0):
            shape, fortran, dtype = npy_format.read_array_header_1_0(stream)
        else:
            shape, fortran, dtype = npy_format.read_array_header_2_0(stream)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise ValueError("the array's header is damaged") from error
    if dtype.hasobject:
        raise ValueError("it holds Python objects, which need pickle and could run code")
    if dtype.kind not in PLAIN_KINDS or dtype.itemsize == 0 or min(shape, default=0) < 0:
        raise ValueError(f"it is not a plain array (type {dtype}, shape {shape})")
    return Layout(shape, dtype, "F" if fortran else "C")


def check_size(layout: Layout, available: int) -> None:
    """Refuse a header that disagrees with the number of bytes behind it."""
    if available != layout.nbytes:
        fault = "is cut short" if available < layout.nbytes else "is longer than its header says"
        raise ValueError(f"it {fault} (shape {layout.shape} takes {layout.nbytes:,} bytes)")


def read_data(stream: IO[bytes], layout: Layout) -> np.ndarray:
    """Read the rest of ``stream``, which must be exactly one array."""
    data = bytearray()
    # Asking for one byte more finds excess data, and makes an archive check its CRC.
    while chunk := stream.read(min(_CHUNK_BYTES, layout.nbytes + 1 - len(data))):
        data += chunk
    check_size(layout, len(data))
    return np.frombuffer(data, layout.dtype).reshape(layout.shape, order=layout.order)
