"""The data that the benchmarks read. docs/benchmarks.md says where to get each set."""

from pathlib import Path

import numpy as np
import pandas as pd

from kernelpac.io.arrays import load_array

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


def images(name: str, folder: Path) -> tuple[np.ndarray, ...]:
    """Training images and labels, then test images and labels, of "MNIST" or "Fashion-MNIST"."""
    if name == "MNIST":
        with np.load(folder / "mnist.npz") as arrays:
            return tuple(arrays[key] for key in ("x_train", "y_train", "x_test", "y_test"))
    home = folder / "fashion-mnist" if (folder / "fashion-mnist").exists() else DEBIAN_FASHION
    parts = ("train-images-idx3", "train-labels-idx1", "t10k-images-idx3", "t10k-labels-idx1")
    return tuple(np.asarray(load_array(home / f"{part}-ubyte.gz")) for part in parts)


def pixels(pictures: np.ndarray) -> np.ndarray:
    """Flat float32 rows in [0, 1]."""
    return pictures.reshape(len(pictures), -1) / np.float32(255)


def table(name: str, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Rows and classes of a headerless CSV file whose last column is the class."""
    frame = pd.read_csv(folder / "tables" / f"{name}.csv", header=None)
    return frame.iloc[:, :-1].to_numpy(float), frame.iloc[:, -1].to_numpy()
