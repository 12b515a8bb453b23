"""Speed of MarginSVC beside its peers, for many rows and for many classes."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import data_sets
import numpy as np
from harness import isolated, print_table, run_parts, timed
from sklearn.svm import SVC

from kernelpac import MarginSVC
from kernelpac.core.classification import solver
from kernelpac.core.kernels.normalised import GaussianKernel

SEEDS = (0, 1, 2)


def _fashion(folder: Path) -> tuple[np.ndarray, ...]:
    train, y, test, truth = data_sets.images("Fashion-MNIST", folder)
    return data_sets.pixels(train), y, data_sets.pixels(test), truth


def _overlapping(n_classes: int, each: int) -> tuple[np.ndarray, ...]:
    rng = np.random.default_rng(0)
    centres = 0.7 * rng.normal(size=(n_classes, 32))
    y, truth = np.repeat(np.arange(n_classes), each), rng.integers(n_classes, size=1500)
    return centres[y] + rng.normal(size=(len(y), 32)), y, centres[truth] + rng.normal(size=(1500, 32)), truth


def _fit_and_predict(peer: str, seed: int, read: Any, *arguments: Any) -> tuple[float, float]:
    X, y, fresh, truth = read(*arguments)
    if peer == "intelex":
        from sklearnex.svm import SVC as FastSVC

        model = FastSVC(C=10)
    else:
        models = {
            "SVC": SVC(),
            "SVC(C=10)": SVC(C=10),
            "kernelpac": MarginSVC(certificate=None, random_state=seed),
        }
        model = models[peer]
    return timed(lambda: float(model.fit(X, y).score(fresh, truth)))


def _compare(runs: list[tuple[Any, ...]]) -> None:
    """Each run is a peer, a function that reads data and its arguments. Ratios are to the first."""

    def rows() -> Any:
        first = None
        for peer, *data in runs:
            found = [
                isolated(_fit_and_predict, peer, s, *data) for s in SEEDS[: 3 if peer == "kernelpac" else 1]
            ]
            accuracy, seconds, memory = np.mean([(*result, peak) for result, peak in found], axis=0)
            first = first or seconds
            yield peer, data[1:] if len(data) > 2 else "", accuracy, seconds, seconds / first, memory

    print_table(("", "classes, rows of each", "test accuracy", "seconds", "ratio", "peak GB"), rows())


def rows(folder: Path) -> None:
    """Fit plus predict on Fashion-MNIST's raw pixels; ours is the mean over seeds 0 to 2"""
    peers = ["kernelpac", *["intelex"] * bool(find_spec("sklearnex")), "SVC(C=10)"]
    _compare([(peer, _fashion, folder) for peer in peers])


def classes(folder: Path) -> None:
    """Fit plus predict for overlapping Gaussian classes in 32 columns; ours is the mean over seeds 0 to 2"""
    shapes = ("kernelpac", 300, 15), ("SVC", 300, 15), ("kernelpac", 1000, 10)
    _compare([(peer, _overlapping, n_classes, each) for peer, n_classes, each in shapes])


def peak(folder: Path) -> None:
    """The kernel's and the solver's products in that fit on pixels, beside one large float32 product"""
    operations = []
    kernel, step = GaussianKernel.__call__, solver._loss_and_pull

    def counted_kernel(self: Any, left: np.ndarray, right: np.ndarray, *rest: Any) -> np.ndarray:
        operations.append(2 * left.size * len(right))
        return kernel(self, left, right, *rest)

    def counted_step(loss: Any, coefficients: np.ndarray, block: np.ndarray, *rest: Any) -> Any:
        operations.append(4 * block.size * coefficients.shape[1])
        return step(loss, coefficients, block, *rest)

    with (
        patch.object(GaussianKernel, "__call__", counted_kernel),
        patch.object(solver, "_loss_and_pull", counted_step),
    ):
        seconds = timed(MarginSVC(certificate=None, random_state=0).fit, *_fashion(folder)[:2])[1]
    square = np.ones((4000, 4000), np.float32)
    best = 2 * 4000**3 / min(timed(np.matmul, square, square)[1] for _ in range(3))
    rate = sum(operations) / seconds
    print_table(("GFLOP/s of the fit", "peak", "share"), [(rate / 1e9, best / 1e9, rate / best)])


if __name__ == "__main__":
    run_parts(__doc__, (rows, classes, peak))
