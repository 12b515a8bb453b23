"""How many photos get the right name from the names of the classes alone."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import print_table, run_parts

import kernelpac


def names(folder: Path) -> None:
    """Clusters from class names, with no label."""
    header = ("photos", "right name", "wrong name", "no name", "certified", "clustered")
    print_table(header, (_row(*each) for each in _photo_sets(folder)))


def _photo_sets(folder: Path) -> Iterator[tuple[str, Path | np.ndarray, np.ndarray]]:
    """Each set's title, its photos, and the true name of each."""
    for title in ("clothing", "steel"):
        yield title, folder / title, np.asarray(kernelpac.load_images(folder / title).labels)
    with np.load(folder / "cifar10-lossless.npz") as arrays:
        yield "CIFAR-10", arrays["images"], arrays["names"][arrays["labels"]]


def _row(title: str, photos: Path | np.ndarray, truth: np.ndarray) -> tuple[str | float, ...]:
    classes = np.unique(truth).tolist()
    # Labels only score the clusters. A folder has its own.
    labels = None if isinstance(photos, Path) else truth
    named = kernelpac.cluster(photos, classes=classes, labels=labels)
    given = named.table["name"].to_numpy()
    return (
        title,
        np.mean(given == truth),
        np.mean((given != truth) & (given != "")),
        np.mean(given == ""),
        named.table["certified"].mean(),
        named.to_dict()["accuracy"],
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(__doc__, (names,))
