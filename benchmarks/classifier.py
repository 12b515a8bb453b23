"""Bounds and accuracy of MarginSVC beside its peers."""

import warnings
from functools import cache
from pathlib import Path
from typing import Any

import data_sets
import numpy as np
import pandas as pd
from harness import print_table, run_parts
from sklearn import datasets
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV, ShuffleSplit, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from kernelpac import ImageFeatures, MarginSVC, TableFeatures

SEEDS = (0, 1, 2)
IMAGE_SETS = ("MNIST", "Fashion-MNIST")


@cache
def _image_features(name: str, folder: Path) -> tuple[np.ndarray, ...]:
    train, y, test, truth = data_sets.images(name, folder)
    return ImageFeatures().transform(train), y, ImageFeatures().transform(test), truth


def bounds(folder: Path) -> None:
    """Bounds at 95% from 60,000 images through ImageFeatures(), seed 0"""

    def rows() -> Any:
        for name in IMAGE_SETS:
            X, y, test, truth = _image_features(name, folder)
            for method in ("auto", "prior", "margin"):
                model = MarginSVC(certificate=method, random_state=0).fit(X, y)
                found = model.certificate_
                yield name, method, found.bound, found.gibbs_bound or "", 1 - model.score(test, truth)

    print_table(("data", "certificate", "deployed", "randomised", "test error"), rows())


def few_labels(folder: Path) -> None:
    """The default certificate from 300 labels, with and without 20,000 unlabelled images, seeds 0 to 2"""

    def rows() -> Any:
        for name in IMAGE_SETS:
            X, y, test, truth = _image_features(name, folder)
            for unlabelled in (None, X[-20_000:]):
                results = []
                for seed in SEEDS:
                    few = slice(300 * seed, 300 * seed + 300)
                    model = MarginSVC(random_state=seed).fit(X[few], y[few], unlabelled=unlabelled)
                    results.append((model.certificate_.bound, 1 - model.score(test, truth)))
                yield name, 0 if unlabelled is None else len(unlabelled), *np.mean(results, axis=0)

    print_table(("data", "unlabelled", "bound", "test error"), rows())


def published(folder: Path) -> None:
    """Beside published bounds, at each paper's confidence, seed 0 (they use raw pixels, we features)"""
    papers = (
        ("MNIST", "auto", 0.99, "0.0152, Pick-to-Learn"),
        ("MNIST", "auto", 0.965, "0.0155, Pérez-Ortiz et al. 2021, randomised"),
        ("MNIST", "margin", 0.965, "0.158, Recursive PAC-Bayes 2024, randomised"),
        ("Fashion-MNIST", "margin", 0.965, "0.242, Recursive PAC-Bayes 2024, randomised"),
    )

    def rows() -> Any:
        for name, method, confidence, theirs in papers:
            model = MarginSVC(certificate=method, confidence=confidence, random_state=0)
            found = model.fit(*_image_features(name, folder)[:2]).certificate_
            yield name, method, confidence, found.bound, found.gibbs_bound or "", theirs

    print_table(("data", "certificate", "confidence", "deployed", "randomised", "published"), rows())


def tables(folder: Path) -> None:
    """Deployed bounds at 99% through TableFeatures, on 80% of the rows, means over ten splits"""

    def rows() -> Any:
        for name, theirs in (("ring", 0.039), ("spambase", 0.111), ("pima", 0.341)):
            X, y = data_sets.table(name, folder)
            means = []
            for method in ("auto", "prior", "margin"):
                model = MarginSVC(certificate=method, confidence=0.99, preprocessor=TableFeatures())
                splits = enumerate(ShuffleSplit(10, train_size=0.8, random_state=0).split(X))
                fits = (model.set_params(random_state=i).fit(X[part], y[part]) for i, (part, _) in splits)
                means.append(np.mean([fit.certificate_.bound for fit in fits]))
            yield name, *means, theirs

    print_table(("data", "auto", "prior", "margin", "Parrado-Hernández et al. 2012, randomised"), rows())


def small(folder: Path) -> None:
    """Accuracy on small scaled tables with certificate=None, means over five 70/30 splits"""
    sets = {
        "iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "digits": datasets.load_digits(return_X_y=True),
        "moons": datasets.make_moons(600, noise=0.3, random_state=0),
        "5 of 30 columns": datasets.make_classification(1000, 30, n_informative=5, random_state=0),
        **{name: data_sets.table(name, folder) for name in ("pima", "spambase", "ring")},
    }

    def rows() -> Any:
        for name, (X, y) in sets.items():
            kept = np.random.default_rng(0).permutation(len(y))[:2000]
            X, y, scores = StandardScaler().fit_transform(X[kept]), y[kept], []
            grid = {"C": [0.1, 1, 10, 100], "gamma": np.array([0.03, 0.1, 0.3, 1, 3]) / X.shape[1]}
            for seed, (train, test) in enumerate(ShuffleSplit(5, test_size=0.3, random_state=0).split(X)):
                models = MarginSVC(certificate=None, random_state=seed), GridSearchCV(SVC(), grid)
                scores.append([m.fit(X[train], y[train]).score(X[test], y[test]) for m in models])
            yield name, *np.mean(scores, axis=0)

    print_table(("data", "MarginSVC", "grid-searched SVC"), rows())


def rare(folder: Path) -> None:
    """Rare events with the default certificate, means over twenty stratified 70/30 splits"""

    def rows() -> Any:
        for name in ("yeast4", "yeast5"):
            X = pd.read_csv(folder / "tables" / f"{name}.csv")
            y, recalls = X.pop("y"), []
            splits = StratifiedShuffleSplit(20, test_size=0.3, random_state=0).split(X, y)
            for seed, (train, test) in enumerate(splits):
                settings = {"preprocessor": TableFeatures(), "random_state": seed}
                models = {
                    "MarginSVC": MarginSVC(**settings),
                    "MarginSVC, balanced": MarginSVC(class_weight="balanced", **settings),
                    "scaled SVC, balanced": make_pipeline(StandardScaler(), SVC(class_weight="balanced")),
                }
                answers = (m.fit(X.iloc[train], y[train]).predict(X.iloc[test]) for m in models.values())
                recalls.append([recall_score(y[test], answer, average=None) for answer in answers])
            for model, (common, positive) in zip(models, np.mean(recalls, axis=0), strict=True):
                yield name, model, (common + positive) / 2, positive, 1 - common

    print_table(("data", "model", "balanced accuracy", "recall", "false alarms"), rows())


if __name__ == "__main__":
    # spambase repeats rows by nature.
    warnings.filterwarnings("ignore", "Far more rows .*equal another")
    run_parts(__doc__, (bounds, few_labels, published, tables, small, rare))
