"""DATA, in any of its forms, as the one object that every command works on."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from sklearn.pipeline import Pipeline

from kernelpac.blocks import Rows
from kernelpac.cli.array_keys import data_key, labels_key
from kernelpac.cli.console import notice
from kernelpac.cli.errors import blamed_on
from kernelpac.images.features import ImageFeatures
from kernelpac.images.sequence import LazyImages
from kernelpac.io.arrays import array_keys, is_array_file, load_array
from kernelpac.io.folder_walk import is_junk, is_output
from kernelpac.io.image_folder import load_images, nothing_read, train_test_folders
from kernelpac.reports.items import Items

Labels = Literal["required", "optional", "ignored"]
# Of data in a train part and a test part: everything as one set, the two kept apart, or the second alone.
Parts = Literal["together", "apart", "test"]

_FORMS = "Give a folder of images, a .npy or .npz array, or an IDX file."


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Rows of numbers, and where each came from.

    Attributes
    ----------
    source : str
        DATA as the user gave it.
    rows : ndarray of shape (n, d)
        What the estimator sees.
    items : sequence of str or int
        Each row's path relative to DATA, or its number.
    labels : ndarray or None
    images : ndarray, LazyImages or None
        The picture behind each row.
    features : ImageFeatures or None
        What made the rows from the images.
    skipped : sequence of (item, reason)
        Files that were not read, those of ``test`` included.
    test : Dataset or None
        A part to report on and never to fit.
    """

    source: str
    rows: np.ndarray
    items: Sequence[str] | Sequence[int]
    labels: np.ndarray | None = None
    images: Any = None
    features: ImageFeatures | None = None
    skipped: Sequence[tuple[str, str]] = ()
    test: Dataset | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def n_read(self) -> int:
        """The rows here and in ``test``."""
        return len(self) + (0 if self.test is None else len(self.test))

    @property
    def described(self) -> str:
        """What the rows are, in words."""
        if self.features is None:
            return f"rows of {self.rows.shape[1]:,} numbers"
        return f"images, described by their {self.features.kind}"

    @property
    def shown(self) -> Items:
        """The items as a report shows them."""
        return Items(self.items, self.images)

    def deployable(self, name: str, estimator: Any) -> Any:
        """A model that takes data in its original form, given an estimator fitted on ``rows``."""
        if self.features is None:
            return estimator
        return Pipeline([("features", self.features), (name, estimator)])


def chosen_features(args: Namespace) -> ImageFeatures:
    """The descriptor that ``--features`` asks for."""
    return ImageFeatures(kind="gradients" if args.features == "auto" else args.features)


def read_for_fitting(args: Namespace, *, labels: Labels, parts: Parts = "together") -> Dataset:
    """DATA for a command that fits a model."""
    data = read_dataset(args, chosen_features(args), labels=labels, parts=parts)
    if data.features is None and args.features != "auto":
        notice(f"{args.data} has two dimensions, so its rows are used as they are and --features is ignored.")
    if len(data) < 2:
        raise ValueError(f"{args.data} holds a single item, and nothing can be learned from one. Give more.")
    return data


def read_dataset(
    args: Namespace,
    features: ImageFeatures,
    *,
    labels: Labels,
    parts: Parts = "together",
    flat_images: bool = False,
) -> Dataset:
    """Read DATA with ``--key`` and ``--labels``, describing any images by ``features``.

    With ``flat_images``, the rows of a 2-D array are square images too.
    """
    source, labels_file = args.data, getattr(args, "labels", None)
    if not os.path.exists(source):
        raise ValueError(f"{source} does not exist. {_FORMS}")
    if is_array_file(source):
        return _read_arrays(source, args.key, labels_file, features, labels, parts, flat_images)
    if args.key is not None:
        raise ValueError(f"{source} is not a .npz file, so --key has nothing to pick. Leave it out.")
    if not os.path.isdir(source):
        return _read_one_image(source, features, labels)
    if labels_file is not None:
        raise ValueError(f"{source} is a folder, whose sub-folders are the labels. Leave --labels out.")
    halves = None if parts == "together" else train_test_folders(source)
    if halves is None:
        return _read_folder(source, Path(source), features, labels)

    used = halves if parts == "apart" else halves[1:]
    unused = [p.name for p in sorted(Path(source).iterdir()) if p.is_dir() and p not in used and _is_data(p)]
    if unused:
        notice(f"Of {source}, only {' and '.join(p.name for p in used)} is read, not {', '.join(unused)}.")
    return _joined([_read_folder(source, folder, features, labels) for folder in used])


def from_array(
    source: str,
    array: np.ndarray,
    labels: np.ndarray | None,
    features: ImageFeatures,
    *,
    flat_images: bool = False,
) -> Dataset:
    """A dataset from rows (two dimensions) or from images (three or four)."""
    _check_array(source, array)
    data = Dataset(source=source, rows=array, items=range(len(array)), labels=labels)
    if array.ndim == 2 and not flat_images:
        return data
    with blamed_on(source):
        return replace(data, rows=features.transform(array), images=array, features=features)


def _is_data(folder: Path) -> bool:
    return not is_junk(folder.name) and not is_output(folder)


def _joined(parts: list[Dataset]) -> Dataset:
    """The first part, with the second, if any, as its test part."""
    if len(parts) == 1:
        return parts[0]
    train, test = parts
    if train.rows.shape[1] != test.rows.shape[1]:
        raise ValueError(
            f"{train.source} has {train.rows.shape[1]} columns for training and {test.rows.shape[1]} for "
            "testing. Make them agree, or pick one array with --key."
        )
    return replace(train, test=test, skipped=[*train.skipped, *test.skipped])


def _read_folder(source: str, path: Path, features: ImageFeatures, labels: Labels) -> Dataset:
    folder = load_images(path, verify=False, labelled=labels != "ignored")
    if labels == "optional" and folder.labels is not None and folder.skipped:
        # Where labels are only a bonus, an image outside the class folders is not given up for them.
        unlabelled = load_images(path, verify=False, labelled=False)
        if len(unlabelled) > len(folder):
            notice(f"Some images of {path} lie outside its sub-folders, so those are not taken for classes.")
            folder = unlabelled
    if labels == "required" and folder.labels is None:
        raise ValueError(f"{path} has no class folders. Put the images of each class in a sub-folder of it.")
    rows, kept, damaged = features.transform_skipping(folder.images)
    skipped = sorted([*folder.skipped, *damaged])
    if not len(kept):
        raise nothing_read(path, skipped)

    depth = len(folder.root.parts) - (path != Path(source))
    images = folder.images[kept]
    return Dataset(
        source=source,
        rows=rows,
        items=["/".join(file.parts[depth:]) for file in images.paths],
        labels=None if folder.labels is None else folder.labels[kept],
        images=images,
        features=features,
        skipped=[("/".join(file.parts[depth:]), reason) for file, reason in skipped],
    )


def _read_one_image(source: str, features: ImageFeatures, labels: Labels) -> Dataset:
    images = LazyImages([source])
    rows, _, skipped = features.transform_skipping(images)
    if skipped:
        raise ValueError(f"{source} is not an array, nor a readable image ({skipped[0].reason}). {_FORMS}")
    if labels == "required":
        raise ValueError(f"{source} is a single image. Give a folder with a sub-folder for each class.")
    return Dataset(source=source, rows=rows, items=[Path(source).name], images=images, features=features)


def _read_arrays(
    source: str,
    key: str | None,
    labels_file: str | None,
    features: ImageFeatures,
    labels: Labels,
    parts: Parts,
    flat_images: bool,
) -> Dataset:
    keys = array_keys(source)
    halves = [data_key(keys, "train"), data_key(keys, "test")]
    chosen = [key if key is not None else data_key(keys)]
    if key is None and labels_file is None and parts != "together" and all(halves):
        chosen = halves if parts == "apart" else halves[1:]
        if parts == "test":
            notice(f"Of {source}, only {chosen[0]} is read.")

    def read(name: str | None) -> Dataset:
        array = load_array(source, name)
        found = None if labels == "ignored" else _array_labels(source, name, labels_file, array, labels)
        return from_array(source, array, found, features, flat_images=flat_images)

    return _joined([read(name) for name in chosen])


def _array_labels(
    source: str, key: str | None, labels_file: str | None, array: np.ndarray, need: Labels
) -> np.ndarray | None:
    file = labels_file or source
    if not os.path.isfile(file):
        raise ValueError(f"{file} is not a file. Give --labels a .npy, .npz or IDX file.")
    keys = array_keys(file)
    name = labels_key(key or "x", keys)
    if name is None and labels_file is None:
        if need == "required":
            raise ValueError(f"{source} comes without labels. Give a label for each row with --labels FILE.")
        return None
    if name is None and len(keys) > 1:
        raise ValueError(f"{file} holds several arrays ({', '.join(keys)}). Save the labels on their own.")

    labels = np.array(load_array(file, name))
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    where = file if name is None else f"{name} in {file}"
    if labels.shape != array.shape[:1]:
        fault = f"{where} has shape {labels.shape}, but {source} has shape {array.shape}"
    elif labels.dtype.kind in "SU":
        return np.char.decode(labels, "utf-8", "replace") if labels.dtype.kind == "S" else labels
    elif labels.dtype.kind in "biu":
        return labels
    elif labels.dtype.kind == "f" and np.isfinite(labels).all() and (labels == np.rint(labels)).all():
        return labels.astype(np.int64)
    else:
        fault = f"{where} holds fractions or missing values"
    if need == "optional" and labels_file is None:
        return None
    raise ValueError(f"{fault}. Give one class, a whole number or a name, for each row.")


def _check_array(source: str, array: np.ndarray) -> None:
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{source} holds values of type {array.dtype}. Give an array of real numbers.")
    if array.ndim not in (2, 3, 4) or not array.size:
        raise ValueError(
            f"{source} has shape {array.shape}. Give rows, (n, columns), or images, (n, height, width[, 3])."
        )
    if array.dtype.kind == "f":
        finite = Rows(array).through(lambda block: np.isfinite(block).reshape(len(block), -1).all(axis=1))
        bad = np.flatnonzero(~finite.collect())
        if len(bad):
            raise ValueError(
                f"{source} holds NaN or infinity in {len(bad):,} of its rows, first in row {bad[0]}. "
                "Drop those rows or fill them in."
            )
