"""Images that come as bytes or open files, as they do in a request to a service."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.images.rows import with_rows
from kernelpac.images.decode import check_format
from kernelpac.images.features import ImageFeatures
from kernelpac.images.formats import UnreadableImage
from kernelpac.images.sequence import LazyImages
from kernelpac.io.file_names import as_text

_BYTES = (bytes, bytearray, memoryview)


def holds_image_bytes(data: Any) -> bool:
    """Whether ``data`` is bytes or an open file, or a list with one."""
    return any(map(_is_content, data)) if isinstance(data, list | tuple) else _is_content(data)


def read_image_bytes(data: Any, features: ImageFeatures | None) -> Dataset:
    """The images, described by ``features`` if there are any. Each is named by its file, or by its position.

    They go through temporary files, so that they are decoded just as in training. Those last as long as the
    result's images.
    """
    given = list(data) if isinstance(data, list | tuple) else [data]
    folder = Path(tempfile.mkdtemp(prefix="kernelpac-"))
    try:
        images = LazyImages(_written(folder, at, item) for at, item in enumerate(given))
        if len(images) == 1:
            _check_lone_image(images.paths[0])
        read = Dataset(source="the data", rows=images, items=_names(given), images=images)
        read = read if features is None else with_rows(read, features)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(read.images, shutil.rmtree, folder, ignore_errors=True)
    return read


def _is_content(item: Any) -> bool:
    return isinstance(item, _BYTES) or callable(getattr(item, "read", None))


def _written(folder: Path, at: int, item: Any) -> Path:
    if not _is_content(item):
        raise ValueError(
            f"Item {at} is a {type(item).__name__}, among images' bytes. Give one kind in a list."
        )
    if not isinstance(item, _BYTES) and isinstance(item.read(0), str):
        raise ValueError('The file is open as text. Open an image with "rb".')
    path = folder / str(at)
    path.write_bytes(item if isinstance(item, _BYTES) else item.read())
    return path


def _check_lone_image(path: Path) -> None:
    try:
        check_format(path)
    except UnreadableImage as error:
        raise ValueError(f"These bytes cannot be read: {error.reason}.") from None


def _names(given: list[Any]) -> list[str] | range:
    # An upload's `name` is its field in the form, and its `filename` the file's.
    names: list[Any] = [getattr(item, "filename", getattr(item, "name", None)) for item in given]
    short = [as_text(os.path.basename(name)) for name in names if isinstance(name, str) and name]
    return short if len(set(short)) == len(given) else range(len(given))
