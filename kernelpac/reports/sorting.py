"""The part of a cluster report in which a person sorts the images and saves their labels."""

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files

import numpy as np
import pandas as pd

from kernelpac.aliases import JsonDict
from kernelpac.reports.colours import cluster_colour
from kernelpac.reports.items import Items
from kernelpac.reports.picture_sheets import picture_sheets

# The rest of the report takes under 2 MB, so that the file stays below 20.
_MAX_PAGE_BYTES = 18_000_000
# An image's position is listed twice more, as text.
_INDEX_BYTES_PER_IMAGE = 16
# If not all images fit, each cluster first gets so many typical ones, which is enough to name it by,
_TYPICAL_PER_CLUSTER = 12
# but all clusters together no more than this, which leaves room for the doubtful ones.
_MAX_TYPICAL = 720
# In place of a cluster, for an image that was left out of the fit.
_NOT_FITTED = -1
# For the classes that a person adds, or that come with a file.
_SPARE_COLOURS = 100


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
    # The lines of a labels.csv that is resumed, as text, with those of images that are absent now.
    earlier: pd.DataFrame | None = None


def sorting_context(
    sorting: Sorting, labels: np.ndarray, names: list[str], typical_first: np.ndarray, doubtful: np.ndarray
) -> JsonDict:
    """What templates/sorting.html needs.

    ``labels`` and the mask ``doubtful`` have a value for each fitted image. ``typical_first`` orders the
    distinct ones, by their positions among those. ``names`` has each cluster's name, or "".
    """
    n_clusters = len(names)
    data = _sorting_data(sorting, labels)
    data["clusterNames"] = names
    # The browser keeps this report's work under this key. The pictures' digest joins it below.
    key = hashlib.sha256(json.dumps(data).encode())
    data["features"] = sorting.named_features
    data["colours"] = [cluster_colour(label) for label in range(n_clusters + _SPARE_COLOURS)]
    data["doubtful"] = sorting.fitted[doubtful].tolist()

    wanted = np.concatenate([sorting.review, sorting.fitted[_by_need(labels, n_clusters, typical_first)]])
    room = _MAX_PAGE_BYTES - len(json.dumps(data)) - _INDEX_BYTES_PER_IMAGE * len(wanted)
    # Even a collection whose names fill the page gets some pictures.
    room = max(room, _MAX_PAGE_BYTES // 10)
    sheets, columns = picture_sheets(sorting.items.images, wanted, room, at_least=len(sorting.review) + 1)
    pictured = wanted[: len(sheets) * columns**2]
    order = sorting.fitted[typical_first]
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


def _sorting_data(sorting: Sorting, labels: np.ndarray) -> JsonDict:
    """The images and how they were sorted, without their pictures."""
    n_images = len(sorting.items.names)
    clusters = np.full(n_images, _NOT_FITTED)
    clusters[sorting.fitted] = labels
    originals = np.arange(n_images)
    if sorting.copies is not None:
        originals = np.unique(sorting.copies, return_index=True)[1][sorting.copies]
    return {
        "names": [str(name) for name in sorting.items.names],
        "clusters": clusters.tolist(),
        "review": sorting.review.tolist(),
        "places": list(sorting.places),
        "earlier": None if sorting.earlier is None else _as_rows(sorting.earlier),
        "copies": [
            [image, original] for image, original in enumerate(originals.tolist()) if image != original
        ],
        "groups": None if sorting.groups is None else [str(group) for group in sorting.groups],
    }


def _as_rows(table: pd.DataFrame) -> JsonDict:
    return {"columns": table.columns.tolist(), "rows": table.to_numpy().tolist()}


def desk_script(work: str) -> dict[str, str]:
    """The desk's script with its work, "stored" or "served", and the hash by which a page allows it alone."""
    folder = files("kernelpac.reports") / "templates"
    names = sorted(file.name for file in folder.iterdir())
    shared = [name for name in names if name.startswith("desk_") and name.endswith(".js")]
    own = [name for name in names if name.startswith(f"sorting_{work}_")]
    parts = ["sorting.js", *shared, *own, f"sorting_{work}.js"]
    script = "\n".join((folder / name).read_text("utf-8") for name in parts)
    return {
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }


def _by_need(labels: np.ndarray, n_clusters: int, typical_first: np.ndarray) -> np.ndarray:
    """A few typical images of each cluster, to name it by; then the others, the most doubtful first."""
    n_typical = int(np.clip(_MAX_TYPICAL // n_clusters, 1, _TYPICAL_PER_CLUSTER))
    in_order = labels[typical_first]
    typical = np.concatenate([np.flatnonzero(in_order == label)[:n_typical] for label in range(n_clusters)])
    others = np.delete(typical_first, typical)
    return np.concatenate([typical_first[typical], others[::-1]])
