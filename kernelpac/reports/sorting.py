"""The part of a cluster report in which a person sorts the images and saves their labels."""

import base64
import hashlib
import io
import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from kernelpac.images.inputs import as_images
from kernelpac.images.thumbnails import thumbnails
from kernelpac.reports.figures import cluster_colour
from kernelpac.reports.items import Items, data_uri

# The rest of the report takes under 2 MB, so that the file stays below 20.
_MOST_BYTES = 18_000_000
_SMALLEST_SIDE, _LARGEST_SIDE, _LOSSLESS_SIDE = 96, 288, 32
# What a photo usually takes as JPEG in base 64.
_BYTES_PER_PIXEL = 0.25
_SHEET_SIDE = 768
_TYPICAL_OF_EACH, _TYPICAL_IN_ALL = 12, 720
_BACKGROUND = "#f3f4f6"
# In place of a cluster, for an image that was left out of the fit.
_NOT_FITTED = -1


@dataclass(frozen=True)
class Sorting:
    """All the images that were read. ``fitted`` and ``review`` are positions among them.

    An image in neither is a copy of one in ``review``, or belongs to its group.
    """

    items: Items
    fitted: np.ndarray
    review: np.ndarray
    # Each review image's origin in labels.csv.
    places: Sequence[str]
    copies: np.ndarray | None = None
    groups: np.ndarray | None = None
    # The options that named the features, for labels.csv to remember.
    named_features: dict[str, str] = field(default_factory=dict)
    # The label and origin that each image had in a file that is resumed, or None.
    earlier: list[list[str] | None] | None = None
    folder: str | None = None


def sorting_context(
    sorting: Sorting, labels: np.ndarray, n_clusters: int, typical_first: np.ndarray, doubtful: np.ndarray
) -> dict[str, Any]:
    """What templates/sorting.html needs.

    ``labels`` and the mask ``doubtful`` have a value for each fitted image. ``typical_first`` orders the
    distinct ones, by their positions among those.
    """
    n = len(sorting.items.names)
    clusters = np.full(n, _NOT_FITTED)
    clusters[sorting.fitted] = labels
    originals = np.arange(n)
    if sorting.copies is not None:
        originals = np.unique(sorting.copies, return_index=True)[1][sorting.copies]
    data: dict[str, Any] = {
        "names": [str(name) for name in sorting.items.names],
        "clusters": clusters.tolist(),
        "review": sorting.review.tolist(),
        "places": list(sorting.places),
        "earlier": sorting.earlier,
        "copies": [[at, first] for at, first in enumerate(originals.tolist()) if at != first],
        "groups": None if sorting.groups is None else [str(group) for group in sorting.groups],
    }
    # The browser keeps work under this key. The pictures' digest joins it below.
    key = hashlib.sha256(json.dumps(data).encode())
    data["features"] = sorting.named_features
    data["folder"] = sorting.folder and hashlib.sha256(os.fsencode(sorting.folder)).hexdigest()
    data["colours"] = [cluster_colour(label) for label in range(n_clusters)]
    data["doubtful"] = sorting.fitted[doubtful].tolist()

    wanted = np.concatenate([sorting.review, sorting.fitted[_by_need(labels, n_clusters, typical_first)]])
    room = max(_MOST_BYTES - len(json.dumps(data)) - 16 * len(wanted), _MOST_BYTES // 10)
    sheets, columns = _sheets(sorting.items.images, wanted, room, at_least=len(sorting.review) + 1)
    pictured, order = wanted[: len(sheets) * columns**2], sorting.fitted[typical_first]
    key.update(sheets[0].encode())
    data |= {
        "key": key.hexdigest(),
        "sheets": sheets,
        "columns": columns,
        "pictured": pictured.tolist(),
        "typicalFirst": order[np.isin(order, pictured)].tolist(),
    }
    return {
        "data": data,
        "served": False,
        **desk_script("stored"),
        "n_review": len(sorting.review),
        "n_shown": len(data["typicalFirst"]),
        "n_distinct": len(typical_first),
    }


def desk_script(work: str) -> dict[str, str]:
    """The desk's script with its work, "stored" or "served", and the hash by which a page allows it alone."""
    folder = files("kernelpac.reports") / "templates"
    script = "\n".join((folder / name).read_text("utf-8") for name in ("sorting.js", f"sorting_{work}.js"))
    return {
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }


def _by_need(labels: np.ndarray, n_clusters: int, typical_first: np.ndarray) -> np.ndarray:
    """A few typical images of each cluster, to name it by; then the others, the most doubtful first."""
    each = int(np.clip(_TYPICAL_IN_ALL // n_clusters, 1, _TYPICAL_OF_EACH))
    in_order = labels[typical_first]
    typical = np.concatenate([np.flatnonzero(in_order == label)[:each] for label in range(n_clusters)])
    return np.concatenate([typical_first[typical], np.delete(typical_first, typical)[::-1]])


def _sheets(images: Any, positions: np.ndarray, room: int, at_least: int) -> tuple[list[str], int]:
    """Square grids of the first images that fit into ``room`` bytes, and the number of columns in each.

    One file for many images saves the headers, which outweigh a digit, and spares the browser.
    """
    affordable = math.sqrt(room / len(positions) / _BYTES_PER_PIXEL)
    # JPEG works in blocks of 16, which must not straddle two images.
    side = int(np.clip(affordable // 16 * 16, _SMALLEST_SIDE, _LARGEST_SIDE))
    side = min(side, max(max(picture.shape[:2]) for picture in thumbnails(images, positions[:24], side)))
    side = side if side <= _LOSSLESS_SIDE else math.ceil(side / 16) * 16
    columns = min(_SHEET_SIDE // side, math.ceil(math.sqrt(len(positions))))
    sheets: list[str] = []
    for cells in _cells(as_images(images), positions, side, columns**2):
        sheet = _sheet(cells, columns)
        room -= len(sheet)
        if room < 0 and len(sheets) * columns**2 >= at_least:
            break
        sheets.append(sheet)
    return sheets, columns


def _cells(images: Any, positions: np.ndarray, side: int, count: int) -> Iterator[np.ndarray]:
    """The images as squares of bytes, ``count`` at a time."""
    ready = isinstance(images, np.ndarray) and images.dtype == np.uint8
    ready = ready and images.shape[1:] in ((side, side), (side, side, 3))
    for start in range(0, len(positions), count):
        chosen = positions[start : start + count]
        if ready:
            yield images[chosen]
        else:
            pictures = map(Image.fromarray, thumbnails(images, chosen, side))
            padded = (ImageOps.pad(picture, (side, side), color=_BACKGROUND) for picture in pictures)
            yield np.stack([np.asarray(picture) for picture in padded])


def _sheet(cells: np.ndarray, columns: int) -> str:
    side = cells.shape[1]
    if cells.ndim == 4 and (cells == cells[..., :1]).all():
        cells = cells[..., 0]
    grid = np.zeros((columns**2, *cells.shape[1:]), np.uint8)
    grid[: len(cells)] = cells
    grid = grid.reshape(columns, columns, *cells.shape[1:]).swapaxes(1, 2)
    sheet = Image.fromarray(grid.reshape(columns * side, columns * side, *cells.shape[3:]))
    buffer, small = io.BytesIO(), side <= _LOSSLESS_SIDE
    image_format = "png" if small and cells.ndim == 3 else "jpeg"
    sheet.save(buffer, image_format, quality=90 if small else 75, compress_level=2)
    return data_uri(buffer.getvalue(), image_format)
