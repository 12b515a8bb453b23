"""A folder of images whose sub-folders are classes."""

import os
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kernelpac.blocks import track
from kernelpac.images.decode import check_format, decode
from kernelpac.images.sequence import LazyImages, Skipped, read_each
from kernelpac.io.folder_walk import OUTPUT_MARKER, is_output, walk

__all__ = ["OUTPUT_MARKER", "ImageFolder", "Skipped", "load_images", "nothing_read", "train_test_folders"]


@dataclass(frozen=True, eq=False, repr=False)
class ImageFolder:
    """What `load_images` found.

    Attributes
    ----------
    root : Path
        The folder, as an absolute path.
    images : LazyImages
        Upright arrays, decoded on demand.
    labels : ndarray of str, or None
        The class folder of each image.
    skipped : list of (path, reason)
        What was found but not read.
    """

    root: Path
    images: LazyImages
    labels: np.ndarray | None
    skipped: list[Skipped]

    @property
    def paths(self) -> list[Path]:
        """The file of each image: absolute, below ``root``, sorted."""
        return self.images.paths

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        classes = "no labels" if self.labels is None else f"{len(set(self.labels))} classes"
        return f"<ImageFolder {self.root}: read {len(self):,}, skipped {len(self.skipped):,}, {classes}>"


def load_images(path: str | os.PathLike[str], *, verify: bool = True, labelled: bool = True) -> ImageFolder:
    """Find the images in a folder, at any depth.

    The first level of sub-folders names the classes; in a folder that holds ``train`` and
    ``test``, the second level does. Images outside the class folders are skipped if there are
    at least two classes and most images have one. Otherwise all are kept, without labels.

    Parameters
    ----------
    path : path-like
        The folder.
    verify : bool, default=True
        Decode every file once, so that damaged ones are listed in ``skipped``. If False, only
        the first bytes are checked; use `ImageFeatures.transform_skipping` afterwards.
    labelled : bool, default=True
        If False, folders mean nothing: every image is kept and ``labels`` is None.

    Returns
    -------
    ImageFolder
        With ``images``, ``paths``, ``labels``, ``skipped`` and ``root``.

    Raises
    ------
    FileNotFoundError, NotADirectoryError
        If ``path`` is not a folder.
    ValueError
        If it holds no readable image.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> with tempfile.TemporaryDirectory() as photos:
    ...     for label in ("cat", "dog"):
    ...         Path(photos, label).mkdir()
    ...         Image.new("RGB", (8, 8)).save(Path(photos, label, "1.png"))
    ...     load_images(photos).labels.tolist()
    ['cat', 'dog']
    """
    root = Path(path).resolve() if ".." in Path(path).parts else Path(path).absolute()
    if not root.exists():
        raise FileNotFoundError(f"{path} does not exist. Give the path of a folder of images.")
    if not root.is_dir():
        raise NotADirectoryError(f"{path} is a file. Give the folder that holds the images.")
    if is_output(root):
        raise ValueError(f"{path} holds the results of a kernelpac command. Give the folder of your images.")

    files, skipped = walk(root)
    results = read_each(_check_whole if verify else check_format, files)
    paths = []
    for result, file in zip(track(results, "Checking images", len(files)), files, strict=True):
        if isinstance(result, Skipped):
            skipped.append(result)
        else:
            paths.append(file)
    if not paths:
        raise nothing_read(path, skipped)

    labels = None
    if labelled:
        paths, labels, loose = _classes(root, paths)
        skipped += [Skipped(file, "outside the class folders; move it into one") for file in loose]
    return ImageFolder(root, LazyImages(paths), labels, sorted(skipped))


def train_test_folders(path: str | os.PathLike[str]) -> tuple[Path, Path] | None:
    """The sub-folders named ``train`` and ``test``, in any letter case, or None without both."""
    if not os.path.isdir(path):
        return None
    found = {
        name.lower(): folder
        for name in sorted(os.listdir(path))
        if name.lower() in ("train", "test")
        and os.path.isdir(folder := Path(path, name))
        and not is_output(folder)
    }
    return (found["train"], found["test"]) if len(found) == 2 else None


def nothing_read(path: str | os.PathLike[str], skipped: list[Skipped]) -> ValueError:
    """The error for a folder without a readable image, saying what was found instead."""
    if not skipped:
        return ValueError(
            f"{path} holds no images: it is empty, apart from any hidden files and earlier results. "
            "Give a folder of image files, with one sub-folder for each class if they have labels."
        )
    example = {reason: file.name for file, reason in reversed(skipped)}
    counts = Counter(reason for _, reason in skipped)
    found = " ".join(
        f"{example[reason]}{f' and {count - 1:,} more' if count > 1 else ''}: {reason}."
        for reason, count in counts.most_common(3)
    )
    files = "Its one file was" if len(skipped) == 1 else f"All its {len(skipped):,} files were"
    return ValueError(f"{path} holds no readable images. {files} skipped. {found}")


def _check_whole(path: Path) -> None:
    decode(path, at_least=1)


def _classes(root: Path, paths: list[Path]) -> tuple[list[Path], np.ndarray | None, list[Path]]:
    """The paths to keep, their labels, and the paths to leave out for lack of a label."""
    level = len(root.parts) + (train_test_folders(root) is not None)
    inside = [path for path in paths if len(path.parts) > level + 1]
    loose = [path for path in paths if len(path.parts) <= level + 1]
    # macOS stores an accent apart from its letter; labels must match those made elsewhere.
    names = [unicodedata.normalize("NFC", path.parts[level]) for path in inside]
    if loose and (len(set(names)) < 2 or len(loose) >= len(inside)):
        return paths, None, []
    return inside, np.array(names), loose
