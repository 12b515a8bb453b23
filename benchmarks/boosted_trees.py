"""Accuracy and time on tables, beside boosted trees at their defaults. It needs `pip install lightgbm`."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from awkward_tables import CLASSIFIED, weekday_sales
from harness import print_table, run_parts
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import datasets
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

import kernelpac
from kernelpac import GibbsRegressor, MarginSVC, TableFeatures

MODELS = ("kernelpac", "HistGradientBoosting", "LightGBM")
SECONDS = ("our seconds", "HistGradientBoosting's", "LightGBM's")
# Its idle threads spin, which would count as processor time.
LIGHTGBM = {"n_jobs": 1, "verbose": -1}
TEST_SHARE = 0.3
# A small table's score varies most between splits, and costs least, so it gets more of them.
SMALL_TABLE_ROWS = 1000
SMALL_TABLE_SPLITS = 5
LARGE_TABLE_SPLITS = 2
DIAMONDS = 10_000
FRESH_ROWS = 3000

Table = tuple[str, pd.DataFrame, pd.Series]


def classes(folder: Path) -> None:
    """Percent right with certificate=None, and processor seconds to fit and predict; 70/30 splits"""
    models = (
        MarginSVC(certificate=None, preprocessor=TableFeatures()),
        HistGradientBoostingClassifier(),
        LGBMClassifier(**LIGHTGBM),
    )
    gaps = []

    def rows() -> Iterator[list[str]]:
        for name, X, y in _tables_of_classes(folder):
            splits = StratifiedShuffleSplit(_n_splits(X), test_size=TEST_SHARE, random_state=0)
            accuracy, seconds = np.transpose([_measured(model, X, y, splits) for model in models])
            gaps.append(100 * (accuracy[0] - accuracy[1:]))
            yield [name, f"{len(X):,}", *_cells(100 * accuracy, ".1f"), *_cells(seconds, ".2f")]
        yield ["our mean lead", "", "", *_cells(np.mean(gaps, axis=0), "+.1f"), "", "", ""]
        yield ["our worst", "", "", *_cells(np.min(gaps, axis=0), "+.1f"), "", "", ""]

    print_table(("table", "rows", *MODELS, *SECONDS), rows())


def numbers(folder: Path) -> None:
    """Typical error with certificate=None, and processor seconds to fit and predict; 70/30 splits"""
    models = (
        GibbsRegressor(certificate=None, preprocessor=TableFeatures()),
        HistGradientBoostingRegressor(),
        LGBMRegressor(**LIGHTGBM),
    )
    diamonds = _diamonds(folder)
    tables = [
        ("diamonds' price", diamonds.drop(columns="price"), diamonds["price"]),
        ("diabetes", *datasets.load_diabetes(return_X_y=True, as_frame=True)),
    ]

    def rows() -> Iterator[list[str]]:
        for name, X, y in tables:
            splits = ShuffleSplit(_n_splits(X), test_size=TEST_SHARE, random_state=0)
            errors, seconds = np.transpose([_measured(model, X, y, splits) for model in models])
            yield [name, f"{len(X):,}", *_cells(errors, ".1f"), *_cells(seconds, ".2f")]

    print_table(("table", "rows", *MODELS, *SECONDS), rows())


def awkward(_: Path) -> None:
    """The errors of train and regress at their defaults, on fresh rows of generated tables"""

    def rows() -> Iterator[list[str]]:
        for name, (generate, n_rows) in CLASSIFIED.items():
            table = generate(np.random.default_rng(0), n_rows + FRESH_ROWS)
            result = kernelpac.train(table[:n_rows], target="y", no_margin_bound=True)
            fresh = table[n_rows:]
            error = np.mean(result.model.predict(fresh.drop(columns="y")) != fresh["y"])
            yield [name, f"{n_rows:,}", f"{error:.1%}", f"{result.certificate.bound:.1%}"]
        table = weekday_sales(np.random.default_rng(0), 1200 + 365)
        result = kernelpac.regress(table[:1200], target="y")
        fresh = table[1200:]
        errors = result.model.predict(fresh.drop(columns="y")) - fresh["y"]
        typical = np.sqrt([np.mean(errors**2), result.certificate.bound])
        yield ["daily sales: typical error in the next year", "1,200", *_cells(typical, ".1f")]

    print_table(("table", "rows", "error", "certified"), rows())


def _tables_of_classes(folder: Path) -> Iterator[Table]:
    for name in ("iris", "wine", "breast_cancer", "digits"):
        yield name.replace("_", " "), *getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    for name in ("pima", "ring", "spambase"):
        table = pd.read_csv(folder / "tables" / f"{name}.csv", header=None).add_prefix("x")
        yield name, table.iloc[:, :-1], table.iloc[:, -1]
    # Each table's target, then the columns that name a row or repeat the target.
    for name, target, *unused in (
        ("yeast4", "y"),
        ("yeast5", "y"),
        ("penguins", "species"),
        ("titanic", "survived", "alive"),
        ("telco", "Churn", "customerID"),
    ):
        table = pd.read_csv(folder / "tables" / f"{name}.csv", na_values=[" "])
        yield name, table.drop(columns=[target, *unused]), table[target]
    diamonds = _diamonds(folder)
    yield "diamonds' cut", diamonds.drop(columns="cut"), diamonds["cut"]


def _diamonds(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "tables" / "diamonds.csv.gz").sample(DIAMONDS, random_state=0)


def _n_splits(X: pd.DataFrame) -> int:
    return SMALL_TABLE_SPLITS if len(X) <= SMALL_TABLE_ROWS else LARGE_TABLE_SPLITS


def _measured(
    model: BaseEstimator, X: pd.DataFrame, y: pd.Series, splits: ShuffleSplit | StratifiedShuffleSplit
) -> np.ndarray:
    """The mean accuracy, or for a regressor the typical error, and the mean seconds."""
    # The trees take text only as pandas categories.
    X = X.astype({name: "category" for name in X if X[name].dtype.kind == "O"})
    figures = []
    for seed, (train, test) in enumerate(splits.split(X, y)):
        start = time.process_time()
        fitted = clone(model).set_params(random_state=seed).fit(X.iloc[train], y.iloc[train])
        predicted = fitted.predict(X.iloc[test])
        seconds = time.process_time() - start
        if isinstance(splits, StratifiedShuffleSplit):
            score = np.mean(predicted == y.iloc[test])
        else:
            score = np.sqrt(np.mean((predicted - y.iloc[test]) ** 2))
        figures.append((score, seconds))
    return np.asarray(np.mean(figures, axis=0))


def _cells(values: np.ndarray, form: str) -> list[str]:
    return [format(value, form) for value in values]


if __name__ == "__main__":
    run_parts(__doc__, (classes, numbers, awkward))
