"""Which files are images, judged by content, and how large they may be."""

import os
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image, ImageFile

# The largest phone cameras give 200 megapixels.
MAX_PIXELS = 250_000_000
# Resizing needs a table of weights as long as a side, so even a thin strip has a limit.
MAX_SIDE = 100_000

# A fixed list, since some of Pillow's other readers start programs or accept almost any bytes.
_PLUGINS = {p.upper(): p for p in ("Jpeg", "Png", "Tiff", "WebP", "Bmp", "Gif", "Avif", "Ppm")}
_PLUGINS["JPEG2000"] = "Jpeg2K"
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1")
_pillow_limit_lock = threading.Lock()


class UnreadableImage(ValueError):
    """A file that cannot be read as an image.

    Attributes
    ----------
    path : path-like
    reason : str
        The cause and the remedy, without the path.
    """

    def __init__(self, path: str | os.PathLike[str], reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}."


class Refusal(Exception):
    """A reason not to read a file, worded for the user, raised where the path is not known."""


class Stored(NamedTuple):
    """A picture as a reader finds it, (h, w[, channels]), and what is still to be applied to it."""

    values: np.ndarray
    orientation: int
    profile: bytes | None = None
    premultiplied: bool = False


def open_file(path: str | os.PathLike[str]) -> IO[bytes]:
    """Open a regular file. A pipe or a device could block for ever."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise Refusal("not a regular file; give image files, or read a folder with load_images")
    return open(path, "rb")


def identify(file: IO[bytes]) -> str:
    """The name of the file's format, from its first bytes."""
    start = file.read(64)
    file.seek(0)
    if not start:
        raise Refusal("the file is empty; copy it again")
    # AVIF shares its container, and sometimes its first brand, with HEIC.
    if start[4:8] == b"ftyp" and start[8:12] in _HEIC_BRANDS and b"avif" not in start:
        _reader("HEIC")
        return "HEIC"
    for name in _PLUGINS:
        accepted = _plugin(name)[1](start[:16])
        if isinstance(accepted, str):
            raise Refusal(f"this build of Pillow cannot read {name}; install Pillow's own wheel")
        if accepted:
            return name
    raise Refusal("not an image in a known format; if it is a picture, convert it to PNG or JPEG")


def open_image(file: IO[bytes], name: str, page: int = 0) -> ImageFile.ImageFile:
    """Read the header of a page of a file in the format ``name``, and check its size."""
    file.seek(0)
    with _our_pixel_limit():
        image = _reader(name)(file, "")
        if page:
            image.seek(page)
    check_size(*image.size)
    return image


def check_size(width: int, height: int) -> None:
    """Refuse an image past the limits."""
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise _too_large(f"{width:,} × {height:,} pixels")


def _too_large(subject: str) -> Refusal:
    return Refusal(
        f"{subject} is past the limit of {MAX_PIXELS // 10**6} megapixels "
        f"and {MAX_SIDE:,} a side; shrink the image or cut it into tiles"
    )


@contextmanager
def _our_pixel_limit() -> Iterator[None]:
    """Pillow's own limit is below a phone's largest photos. It is a global setting, so it is put back."""
    with _pillow_limit_lock:
        before = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = None if before is None else max(before, MAX_PIXELS)
        try:
            yield
        except Image.DecompressionBombError:
            raise _too_large("its size") from None
        finally:
            Image.MAX_IMAGE_PIXELS = before


def _reader(name: str) -> Callable[..., ImageFile.ImageFile]:
    if name != "HEIC":
        return _plugin(name)[0]
    try:
        return import_module("pillow_heif").HeifImageFile
    except ImportError:
        raise Refusal('HEIC needs an extra; run pip install ".[heic]" in a clone of kernelpac') from None


@cache
def _plugin(name: str) -> tuple[Any, Any]:
    import_module(f"PIL.{_PLUGINS[name]}ImagePlugin")
    return Image.OPEN[name]
