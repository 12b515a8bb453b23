"""Labelled rows to cluster, and seeded subsets of their classes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import data_sets
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.preprocessing import scale

from kernelpac import ImageFeatures, load_images
from kernelpac.images.networks.files import DEFAULT_MODEL, SIGLIP_MODEL

# The size of a photo set in which a user first looks for clusters.
N_CIFAR_PHOTOS = 3000
# Enough of MNIST and Fashion-MNIST to fill every subset.
_N_SMALL_IMAGES = 5000
# Fifty rows for each pair of digits.
_N_PAIRS = 5000
# The largest class of a subset, small enough that a hundred fits take minutes.
_ROWS_PER_CLASS = 150
# In an uneven subset, the smallest class is this many times smaller than the largest.
_UNEVENNESS = 8


@dataclass(frozen=True)
class LabelledSet:
    """Rows with their classes. ``view_starts`` is as in `EigenClustering`."""

    name: str
    rows: np.ndarray
    classes: np.ndarray
    view_starts: tuple[int, ...] = ()

    @property
    def k(self) -> int:
        return len(np.unique(self.classes))

    def subset(self, k: int, *, uneven: bool, seed: int) -> "LabelledSet":
        """Random rows of k random classes. Uneven sizes fall geometrically."""
        rng = np.random.default_rng([seed, k, uneven])
        chosen = rng.choice(np.unique(self.classes), k, replace=False)
        if uneven:
            sizes = np.geomspace(2 * _ROWS_PER_CLASS, 2 * _ROWS_PER_CLASS / _UNEVENNESS, k).astype(int)
        else:
            sizes = np.full(k, _ROWS_PER_CLASS)
        members = [
            rng.permutation(np.flatnonzero(self.classes == label))[:size]
            for label, size in zip(chosen, sizes, strict=True)
        ]
        kept = rng.permutation(np.concatenate(members))
        return replace(self, rows=self.rows[kept], classes=self.classes[kept])

    def joined(self, other: "LabelledSet", name: str) -> "LabelledSet":
        """The rows of both, whose classes stay apart."""
        classes = [f"{part.name}: {label}" for part in (self, other) for label in part.classes]
        return LabelledSet(name, np.vstack([self.rows, other.rows]), np.array(classes), self.view_starts)


def cifar_photos(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The first of CIFAR-10's lossless photos, and their classes."""
    with np.load(folder / "cifar10-lossless.npz") as arrays:
        return arrays["images"][:N_CIFAR_PHOTOS], arrays["labels"][:N_CIFAR_PHOTOS]


def images(folder: Path) -> Iterator[LabelledSet]:
    """Sets of images with 6 to 20 classes."""
    clothing = load_images(folder / "clothing" / "train")
    cifar_views = _through_each_model("CIFAR-10", *cifar_photos(folder))
    clothing_views = _through_each_model("clothing", clothing.images, np.asarray(clothing.labels))
    yield from cifar_views
    yield from clothing_views
    yield cifar_views[-1].joined(clothing_views[-1], "CIFAR-10 and clothing, both models")

    steel = load_images(folder / "steel")
    embedded = ImageFeatures("pretrained").transform(steel.images)
    yield LabelledSet("steel, DINOv2", embedded, np.asarray(steel.labels))

    mnist = _small_images("MNIST", folder)
    fashion = _small_images("Fashion-MNIST", folder)
    yield mnist
    yield fashion
    yield mnist.joined(fashion, "MNIST and Fashion-MNIST")
    yield LabelledSet("scikit-learn's digits", *load_digits(return_X_y=True))


def pairs_of_digits(folder: Path, seed: int) -> LabelledSet:
    """A hundred classes: the features of two random MNIST digits, side by side."""
    pictures, digits = data_sets.images("MNIST", folder)[:2]
    left, right = np.random.default_rng(seed).choice(len(digits), (2, _N_PAIRS), replace=False)
    rows = np.hstack([ImageFeatures().transform(pictures[side]) for side in (left, right)])
    return LabelledSet("pairs of MNIST digits", rows, 10 * digits[left].astype(int) + digits[right])


def tables(folder: Path) -> Iterator[LabelledSet]:
    """Tables of numbers, with each column standardised."""
    loaded = {
        "iris": load_iris(return_X_y=True),
        "wine": load_wine(return_X_y=True),
        "breast cancer": load_breast_cancer(return_X_y=True),
        "penguins": _numbers(folder / "tables" / "penguins.csv", "species"),
        "yeast4": _numbers(folder / "tables" / "yeast4.csv", "y"),
        "yeast5": _numbers(folder / "tables" / "yeast5.csv", "y"),
        **{name: data_sets.table(name, folder) for name in ("ring", "spambase", "pima")},
    }
    for name, (rows, classes) in loaded.items():
        yield LabelledSet(name, scale(rows), classes)


def _through_each_model(name: str, photos: np.ndarray, classes: np.ndarray) -> list[LabelledSet]:
    """The photos through DINOv2, through SigLIP, and through both."""
    dino = ImageFeatures("pretrained", model=DEFAULT_MODEL).transform(photos)
    siglip = ImageFeatures("pretrained", model=SIGLIP_MODEL).transform(photos)
    return [
        LabelledSet(f"{name}, DINOv2", dino, classes),
        LabelledSet(f"{name}, SigLIP", siglip, classes),
        LabelledSet(f"{name}, both models", np.hstack([dino, siglip]), classes, (dino.shape[1],)),
    ]


def _small_images(name: str, folder: Path) -> LabelledSet:
    pictures, classes = data_sets.images(name, folder)[:2]
    rows = ImageFeatures().transform(pictures[:_N_SMALL_IMAGES])
    return LabelledSet(name, rows, classes[:_N_SMALL_IMAGES])


def _numbers(file: Path, target: str) -> tuple[np.ndarray, np.ndarray]:
    """The numeric columns and the classes of the rows that have no gap there."""
    frame = pd.read_csv(file)
    numbers = frame.select_dtypes("number").dropna()
    return numbers.to_numpy(float), frame.loc[numbers.index, target].to_numpy()
