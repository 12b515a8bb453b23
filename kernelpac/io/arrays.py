"""Arrays from .npy, .npz and IDX files."""

import gzip
import os
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

import numpy as np

from kernelpac.io.npy import ARCHIVE_ERRORS, Layout, check_size, read_data, read_npy_header

# For compressed data, which has to fit in memory. Plain files are mapped and have no limit.
MAX_UNPACKED_BYTES = 16 * 2**30
# Booleans, numbers, text and times. Objects would need pickle.
PLAIN_KINDS = "biufcUSmM"

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_IDX_DIMENSIONS = range(1, 9)


def load_array(path: str | os.PathLike[str], key: str | None = None) -> np.ndarray:
    """Read a ``.npy``, ``.npz`` or IDX file, whatever its name. Nothing is unpickled.

    Parameters
    ----------
    path : path-like
        An IDX file may be gzipped.
    key : str, optional
        The array to take from a ``.npz`` file that holds several.

    Returns
    -------
    ndarray
        A read-only memory map for ``.npy`` files and for plain IDX files of bytes.

    Raises
    ------
    ValueError
        If the file is of another kind or damaged, or if ``key`` does not pick one array.
    """
    kind = _kind(path)
    if kind is None:
        raise ValueError(
            f"{path} is not a .npy, .npz or IDX file, or is cut short. "
            "Save the array with numpy.save, or copy the file again."
        )
    if kind == "npz":
        name = _chosen_key(path, key)
        with _explained(path), zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as member:
            return _unpack(member, read_npy_header(member))
    if key is not None:
        raise ValueError(f"{path} holds a single array, so there is no {key!r} to pick. Leave the key out.")
    with _explained(path), open(path, "rb") as file:
        if kind == "npy":
            return _map(file, read_npy_header(file))
        if kind == "idx":
            array = _map(file, _read_idx_header(file))
        else:
            stream = cast(IO[bytes], gzip.GzipFile(fileobj=file))
            array = _unpack(stream, _read_idx_header(stream))
        return array if array.dtype.isnative else np.array(array, array.dtype.newbyteorder("="))


def array_keys(path: str | os.PathLike[str]) -> list[str]:
    """The names of the arrays in a ``.npz`` file, in its order; none for any other file."""
    if _kind(path) != "npz":
        return []
    with zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


def is_array_file(path: str | os.PathLike[str]) -> bool:
    """Whether ``path`` is a file for `load_array`: by its content or, if damaged, by its suffix."""
    path = Path(path)
    return path.is_file() and (path.suffix.lower() in (".npy", ".npz") or _kind(path) is not None)


def _kind(path: str | os.PathLike[str]) -> str | None:
    with open(path, "rb") as file:
        start = file.read(6)
        file.seek(0)
        if start == b"\x93NUMPY":
            return "npy"
        if _is_idx(start):
            return "idx"
        try:
            if start.startswith(b"\x1f\x8b") and _is_idx(gzip.GzipFile(fileobj=file).read(4)):
                return "idx.gz"
            if start.startswith(b"PK"):
                # Workbooks and model files are zip files too.
                names = zipfile.ZipFile(file).namelist()
                return "npz" if names and all(name.endswith(".npy") for name in names) else None
        except (ValueError, *ARCHIVE_ERRORS):
            return None
    return None


def _is_idx(start: bytes) -> bool:
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in _IDX_TYPES and start[3] in _IDX_DIMENSIONS


def _read_idx_header(stream: IO[bytes]) -> Layout:
    _, _, code, dimensions = stream.read(4)
    sizes = stream.read(4 * dimensions)
    if len(sizes) < 4 * dimensions:
        raise ValueError("it is cut short in its header")
    return Layout(struct.unpack(f">{dimensions}I", sizes), np.dtype(_IDX_TYPES[code]))


def _chosen_key(path: str | os.PathLike[str], key: str | None) -> str:
    keys = array_keys(path)
    if key is None and len(keys) == 1:
        return keys[0]
    if key is not None and key in keys:
        return key
    fault = f"holds {len(keys)} arrays" if key is None else f"has no array named {key!r}"
    raise ValueError(f"{path} {fault}. Pick one of {', '.join(keys)} with --key (key= in Python).")


def _map(file: IO[bytes], layout: Layout) -> np.ndarray:
    offset = file.tell()
    check_size(layout, os.fstat(file.fileno()).st_size - offset)
    if layout.nbytes == 0 or not layout.shape:
        return read_data(file, layout)
    return np.memmap(file.name, layout.dtype, "r", offset, layout.shape, layout.order)


def _unpack(stream: IO[bytes], layout: Layout) -> np.ndarray:
    if layout.nbytes > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"shape {layout.shape} would unpack to more than the limit of {MAX_UNPACKED_BYTES / 2**30:g} GiB"
        )
    return read_data(stream, layout)


@contextmanager
def _explained(path: str | os.PathLike[str]) -> Iterator[None]:
    remedy = "Copy the file again, or save a plain array of numbers or text with numpy.save."
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path} cannot be read: {error}. {remedy}") from error
    except ARCHIVE_ERRORS as error:
        raise ValueError(f"{path} is damaged or cut short ({error}). {remedy}") from error
