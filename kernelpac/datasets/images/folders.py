"""Datasets from a folder of images, or from one image."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kernelpac.datasets.dataset import Dataset, Labels, Parts, train_and_test
from kernelpac.datasets.images.label_table import labelled_by_table
from kernelpac.datasets.request import Request
from kernelpac.images.decode import decode
from kernelpac.images.formats import UnreadableImage
from kernelpac.images.sequence import LazyImages
from kernelpac.io.folder_walk import is_junk, is_output
from kernelpac.io.image_folder import ImageFolder, load_images, train_test_folders
from kernelpac.notices import InputError, ReadingWarning, warn


def read_folder(request: Request, labels: Labels, parts: Parts) -> Dataset:
    """The images, labelled by their sub-folders or by a table of labels."""
    source = request.data
    if request.labels is None and request.groups is not None:
        raise InputError(
            f"{source} is a folder,",
            "and {groups} names a column. Use {group_by_folder=True}, or give {labels} a table with that "
            "column.",
        )
    if request.labels is None and labels == "numeric":
        raise InputError(f"{source} is a folder.", "Give {labels} a table of paths and numbers.")
    used = _folders_to_read(source, parts)
    found: list[tuple[ImageFolder, np.ndarray | None]]
    if request.labels is None:
        found = [(_labelled_by_folder(path, labels), None) for path in used]
    else:
        found = labelled_by_table(request, used, labels)

    read = []
    for path, (folder, groups) in zip(used, found, strict=True):
        if request.group_by_folder:
            # A job that needs no classes may be given just a sub-folder for each group.
            deep = any(len(file.parts) > len(folder.root.parts) + 2 for file in folder.paths)
            below_class = request.labels is None and (deep or labels == "required")
            groups = _folder_groups(path, folder, below_class=below_class)
        read.append(_dataset(source, path, folder, groups))
    return train_and_test(read)


def read_one_image(source: str, labels: Labels, forms: str) -> Dataset:
    """The file as an image. If it is none, the refusal ends with ``forms``."""
    images = LazyImages([Path(source).absolute()])
    try:
        decode(source, at_least=1)
    except UnreadableImage as error:
        raise ValueError(
            f"{source} is not a table, an array or a readable image ({error.reason}). {forms}"
        ) from error
    if labels in ("required", "numeric"):
        raise ValueError(f"{source} is a single image. Give a folder with a sub-folder for each class.")
    return Dataset(source=source, rows=images, items=[Path(source).name], images=images)


def _folders_to_read(source: str, parts: Parts) -> Sequence[Path]:
    halves = None if parts == "together" else train_test_folders(source)
    if halves is None:
        return [Path(source)]
    used = halves if parts == "apart" else halves[1:]
    others = [path for path in sorted(Path(source).iterdir()) if path.is_dir() and path not in used]
    if unused := [path.name for path in others if not is_junk(path.name) and not is_output(path)]:
        read = " and ".join(path.name for path in used)
        warn(ReadingWarning(f"Of {source}, only {read} is read, not {', '.join(unused)}."))
    return used


def _labelled_by_folder(path: Path, labels: Labels) -> ImageFolder:
    folder = load_images(path, verify=False, labelled=labels != "ignored")
    if labels == "optional" and folder.labels is not None and folder.skipped:
        # Where labels are only a bonus, an image outside the class folders is not given up for them.
        unlabelled = load_images(path, verify=False, labelled=False)
        if len(unlabelled) > len(folder):
            fact = f"Some images of {path} lie outside its sub-folders, so those are no classes."
            warn(ReadingWarning(fact))
            folder = unlabelled
    if labels == "required" and folder.labels is None:
        raise InputError(
            f"{path} has no class folders.",
            "Put the images of each class in a sub-folder of it, or give {labels} a table of paths and "
            "labels.",
        )
    return folder


def _folder_groups(path: Path, folder: ImageFolder, *, below_class: bool) -> np.ndarray:
    level = len(folder.root.parts) + below_class
    inside = np.array([len(file.parts) > level + 1 for file in folder.paths])
    if not inside.any():
        where = " below its class folders" if below_class else ""
        raise InputError(
            f"{path} has no sub-folders{where}.", "Give each group one, or leave {group_by_folder} out."
        )
    if not inside.all():
        warn(
            ReadingWarning(
                f"Images of {path} outside any group's folder are each a group: {np.sum(~inside):,}."
            )
        )
    # A name is one group in every class. Merging two groups widens a bound, but splitting one voids it.
    names = [
        unicodedata.normalize("NFC", file.parts[level]) if grouped else str(file)
        for file, grouped in zip(folder.paths, inside, strict=True)
    ]
    if below_class and folder.labels is not None:
        pairs = set(zip(names, folder.labels.tolist(), strict=True))
        if len(pairs) > len(set(names)):
            warn(
                ReadingWarning(f"Sub-folders of {path} with one name in several classes count as one group.")
            )
    return np.array(names)


def _dataset(source: str, path: Path, folder: ImageFolder, groups: np.ndarray | None) -> Dataset:
    depth = len(folder.root.parts) - (path != Path(source))
    return Dataset(
        source=source,
        rows=folder.images,
        items=["/".join(file.parts[depth:]) for file in folder.paths],
        labels=folder.labels,
        groups=groups,
        images=folder.images,
        skipped=[("/".join(file.parts[depth:]), reason) for file, reason in sorted(folder.skipped)],
    )
