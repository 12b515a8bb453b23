"""Speed of MarginSVC beside its peers, for many rows and for many classes."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import data_sets
import numpy as np
from harness import isolated, print_table, run_parts, timed
from sklearn.svm import SVC

from kernelpac import MarginSVC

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


if __name__ == "__main__":
    run_parts(__doc__, (rows, classes))
