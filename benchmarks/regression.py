"""Error, selection and speed of the regressors, beside Guedj and Alquier's figures and peers."""

import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import print_table, run_parts
from mapie.regression import ConformalizedQuantileRegressor
from sklearn.datasets import load_diabetes
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from kernelpac import GibbsRegressor, SparseAdditiveRegressor, TableFeatures

SEEDS = range(10)
# The paper calls these "RSS"; they are read here as mean squared distances to the true function.
PAPER = {50: 0.0318, 200: 0.0320, 400: 0.0335}
TRUE_COLUMNS = ["x0", "x1", "x2", "x3"]
NOISE = 0.1


def _truth(X: np.ndarray) -> np.ndarray:
    return -np.sin(2 * X[:, 0]) + X[:, 1] ** 3 + X[:, 2] + np.exp(-X[:, 3]) - np.e / 2


def _draw(n: int, p: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of the paper's first model, their targets, and fresh points."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, p))
    return X, _truth(X) + rng.normal(0, NOISE**0.5, n), rng.uniform(-1, 1, (2000, p))


def _ours(seed: int, **settings: Any) -> SparseAdditiveRegressor:
    return SparseAdditiveRegressor(certificate=None, random_state=seed, **settings)


def _trial(model: Any, n: int, p: int, seed: int, columns: int | None = None) -> tuple[float, float]:
    """The distance to the true function, and the processor seconds of the fit."""
    X, y, fresh = _draw(n, p, seed)
    start = time.process_time()
    model.fit(X[:, :columns], y)
    seconds = time.process_time() - start
    return float(np.mean((model.predict(fresh[:, :columns]) - _truth(fresh)) ** 2)), seconds


def paper(_: Path) -> None:
    """The paper's first model, n = 200: mean squared distance to the true function over seeds 0 to 9"""

    def rows() -> Any:
        for p, reported in PAPER.items():
            models = [_ours(seed) for seed in SEEDS]
            errors, seconds = np.transpose([_trial(m, 200, p, m.random_state) for m in models])
            exact = sum(m.selected_columns_ == TRUE_COLUMNS for m in models)
            mixing = max(m.r_hat_ for m in models), round(min(m.effective_sample_size_ for m in models))
            yield p, reported, errors.mean(), errors.max(), f"{exact}/{len(SEEDS)}", *mixing, seconds.mean()

    header = ("p", "paper", "ours", "worst seed", "exactly the four", "worst R-hat", "least ESS", "seconds")
    print_table(header, rows())


def peers(_: Path) -> None:
    """The same model at p = 400, seeds 0 to 2; processor seconds"""
    makers = {
        "SparseAdditiveRegressor": (_ours, None),
        'with prior="uniform"': (lambda seed: _ours(seed, prior="uniform"), None),
        "LassoCV on splines": (lambda _: make_pipeline(SplineTransformer(), LassoCV()), None),
        "HistGradientBoostingRegressor": (
            lambda seed: HistGradientBoostingRegressor(random_state=seed),
            None,
        ),
        "splines, told the four columns": (lambda _: make_pipeline(SplineTransformer(), RidgeCV()), 4),
    }
    found = {
        name: np.mean([_trial(make(seed), 200, 400, seed, columns) for seed in SEEDS[:3]], axis=0)
        for name, (make, columns) in makers.items()
    }
    lasso = found["LassoCV on splines"][1]
    rows = [(name, error, seconds, seconds / lasso) for name, (error, seconds) in found.items()]
    print_table(("", "distance", "seconds", "time ÷ LassoCV's"), rows)


def noise(_: Path) -> None:
    """A target of pure noise, n = 200, seeds 0 to 9"""

    def rows() -> Any:
        for p in (50, 400):
            draws = (_draw(200, p, seed) for seed in SEEDS)
            models = [_ours(seed).fit(X, y - _truth(X)) for seed, (X, y, _) in enumerate(draws)]
            highest = max(m.inclusion_probabilities_.max() for m in models)
            yield p, sum(bool(m.selected_columns_) for m in models), highest

    print_table(("p", "runs that select a column", "highest inclusion probability"), rows())


def diabetes(_: Path) -> None:
    """Mean squared error on the diabetes data: 5-fold cross-validation, shuffled with seeds 0 to 2"""
    X, y = load_diabetes(return_X_y=True)
    models = {
        "SparseAdditiveRegressor": _ours(0),
        "GibbsRegressor": GibbsRegressor(certificate=None, random_state=0),
        "GibbsRegressor, linear": GibbsRegressor(kernel="linear", certificate=None, random_state=0),
        "LassoCV": LassoCV(),
        "HistGradientBoostingRegressor": HistGradientBoostingRegressor(random_state=0),
    }
    folds = [fold for seed in SEEDS[:3] for fold in KFold(5, shuffle=True, random_state=seed).split(X)]
    errors = {
        name: -cross_val_score(model, X, y, cv=folds, scoring="neg_mean_squared_error").mean()
        for name, model in models.items()
    }
    best = min(errors["LassoCV"], errors["HistGradientBoostingRegressor"])
    print_table(("", "error", "÷ the better peer's"), [(name, e, e / best) for name, e in errors.items()])


def certificates(_: Path) -> None:
    """95% certificates on the first model with p = 50, seed 0"""

    def rows() -> Any:
        for n in (200, 2000, 20_000):
            model = SparseAdditiveRegressor(random_state=0)
            error = NOISE + _trial(model, n, 50, 0)[0]
            found = model.certificate_
            yield n, found.n, found.clip, error, found.bound, found.bound / error

    print_table(("n", "held out", "clip", "true unclipped error", "bound", "ratio"), rows())


def _quantile_peer(
    X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, seed: int, log: bool
) -> tuple[Any, ...]:
    """MAPIE's conformalised quantile regression, calibrated on as many rows as we hold out."""
    encode, y = TableFeatures().fit(X[:7170]).transform, np.log(y) if log else y
    trees = HistGradientBoostingRegressor(loss="quantile", random_state=seed)
    model = ConformalizedQuantileRegressor(trees, confidence_level=0.9).fit(encode(X[:7170]), y[:7170])
    predicted, ends = model.conformalize(encode(X[7170:]), y[7170:]).predict_interval(encode(new))
    return (np.exp(predicted), np.exp(ends[..., 0])) if log else (predicted, ends[..., 0])


def intervals(folder: Path) -> None:
    """90% intervals for the price of diamonds: 10,000 rows to fit and 20,000 to test, seeds 0 to 4"""
    table = pd.read_csv(folder / "tables" / "diamonds.csv.gz")
    prices = table.pop("price").to_numpy(float)

    def ours(kind: Any, X: Any, y: np.ndarray, new: Any, seed: int, log: bool) -> tuple[Any, ...]:
        model = kind(coverage=0.9, target_scale="log" if log else "linear", random_state=seed).fit(X, y)
        return model.predict(new), model.predict_interval(new)

    def trial(method: Any, log: bool, seed: int) -> list[float]:
        train, test = np.split(np.random.default_rng(seed).permutation(len(table))[:30_000], [10_000])
        start, y, large = time.process_time(), prices[test], table["carat"].to_numpy()[test] >= 1.5
        predicted, ends = method(table.iloc[train], prices[train], table.iloc[test], seed, log)
        held = (ends[:, 0] <= y) & (y <= ends[:, 1])
        error, negative = np.mean((y - predicted) ** 2) ** 0.5, np.mean(ends[:, 0] < 0)
        width = np.mean(ends[:, 1] - ends[:, 0])
        return [held.mean(), held[large].mean(), width, error, negative, time.process_time() - start]

    methods = {
        "GibbsRegressor": partial(ours, partial(GibbsRegressor, preprocessor=TableFeatures())),
        "SparseAdditiveRegressor": partial(ours, SparseAdditiveRegressor),
        "MAPIE, boosted quantiles": _quantile_peer,
    }
    rows = (
        (name, "log" if log else "linear", *np.mean([trial(method, log, seed) for seed in SEEDS[:5]], axis=0))
        for name, method in methods.items()
        for log in ((True, False) if method is _quantile_peer else (True,))
    )
    header = ("coverage", "from 1.5 carats", "mean width", "typical error", "lower end < 0", "seconds")
    print_table(("", "target", *header), rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(__doc__, (paper, peers, noise, diabetes, certificates, intervals))
