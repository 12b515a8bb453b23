"""Widths, errors, coverage and speed of RobustCovariance and KernelSpectrum beside their peers."""

import warnings
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import data_sets
import numpy as np
import pandas as pd
from harness import isolated, print_table, run_parts, timed
from sklearn.covariance import EmpiricalCovariance, LedoitWolf, MinCovDet
from sklearn.decomposition import PCA, KernelPCA

from kernelpac import KernelSpectrum, RobustCovariance, spectrum

TRUTH = 1 / np.arange(1, 11)


def _draw(law: str | float, n: int, d: int, seed: int) -> np.ndarray:
    """Rows with mean zero and identity covariance; a number is Student's degrees of freedom."""
    rng = np.random.default_rng(seed)
    normal = rng.standard_normal((n, d))
    if law == "Gaussian":
        return normal
    assert not isinstance(law, str)
    return normal * np.sqrt((law - 2) / rng.chisquare(law, (n, 1)))


def _bootstrap(X: np.ndarray, count: int, block: int, seed: int) -> np.ndarray:
    """Percentile limits on the leading eigenvalues from 200 resamples of blocks of rows, at 95% together."""
    rng, values = np.random.default_rng(seed), []
    # Resamples differ from the sample mostly within its leading 50 components.
    X = X @ np.linalg.eigh(X.T @ X)[1][:, -50:]
    for _ in range(200):
        sample = X[(rng.integers(len(X), size=len(X) // block)[:, None] + np.arange(block)).ravel() % len(X)]
        values.append(np.linalg.eigvalsh(sample.T @ sample / len(sample))[::-1][:count])
    return np.quantile(values, [0.025 / count, 1 - 0.025 / count], axis=0)


def errors(_: Path) -> None:
    """Mean squared Frobenius error ÷ the sample covariance's, n = 300, d = 10, 500 runs"""

    def rows() -> Any:
        for name, law in (("Student, 4.5", 4.5), ("Gaussian", "Gaussian")):
            total = np.zeros(4)
            for seed in range(500):
                X = _draw(law, 300, 10, seed) * np.sqrt(TRUTH)
                models = (EmpiricalCovariance(), RobustCovariance(), LedoitWolf(), MinCovDet(random_state=0))
                fits = (model.set_params(assume_centered=True).fit(X) for model in models)
                total += [np.sum((fit.covariance_ - np.diag(TRUTH)) ** 2) for fit in fits]
            yield name, *(total[1:] / total[0])

    print_table(("data", "RobustCovariance", "LedoitWolf", "MinCovDet"), rows())


def returns(folder: Path) -> None:
    """Limits ÷ estimate on the daily returns of 20 stocks, beside a bootstrap of 20-day blocks"""
    prices = pd.read_csv(folder / "tables" / "stock-prices.csv.gz", index_col=0, parse_dates=True)
    daily = np.log(prices).diff().dropna()

    def rows() -> Any:
        for days in (len(daily), 1260, 252):
            result = spectrum(daily[-days:], weights=np.full(20, 1 / 20))
            found, first, equal = (
                result.certificate,
                result.model.eigenvalues_[0],
                result.tables["combinations.csv"],
            )
            peer = _bootstrap(daily[-found.n :].to_numpy() - result.model.location_, 1, 20, 0).ravel() / first
            ours = found.lower[0] / first, found.upper[0] / first
            yield days, *ours, found.n_above_rest, (equal["upper"] / equal["estimate"])[0], *peer

    print_table(
        ("days", "lower", "upper", "above the rest", "portfolio, upper", "bootstrap, lower", "upper"), rows()
    )


def capped(folder: Path) -> None:
    """Default limits beside a bootstrap: medians over 20 seeds, and the share of runs that cover"""
    diamonds = pd.read_csv(folder / "tables" / "diamonds.csv.gz")[["x", "y", "z"]].to_numpy()

    def rows() -> Any:
        for name, law, n, d, count in (
            ("Gaussian", "Gaussian", 10_000, 10, 10),
            ("Student, 5", 5, 10_000, 10, 10),
            ("Student, 5", 5, 2500, 100, 3),
            ("diamonds", None, 1000, 3, 3),
        ):
            source = (
                diamonds if law is None else _draw(law, 4_000_000 // d, d, 99) / np.sqrt(np.arange(1, d + 1))
            )
            truth, found = _eigenvalues(source)[:count], []
            for seed in range(20):
                rng = np.random.default_rng(seed)
                X = source[rng.choice(len(source), n, replace=False)]
                model = RobustCovariance(count, random_state=seed).fit(X)
                limits, target = model.certificate_, _eigenvalues(model.capped(source))[:count]
                low, high = _bootstrap(X - X.mean(axis=0), count, 1, seed)
                ours = np.max(limits.upper_capped / target), np.min(target / truth), limits.capped_share
                covers = np.all((limits.lower <= target) & (target <= limits.upper_capped))
                found.append([*ours, np.max(high / truth), covers, np.all((low <= truth) & (truth <= high))])
            yield name, n, d, *np.median(found, axis=0)[:4], *np.mean(found, axis=0)[4:]

    header = ("upper ÷ capped truth", "capped ÷ true", "capped_share", "bootstrap's upper ÷ truth")
    print_table(("data", "rows", "columns", *header, "our coverage", "its coverage"), rows())


def few_rows(folder: Path) -> None:
    """Default limits ÷ estimate of the first eigenvalue, and the second's width: medians over 10 seeds"""
    penguins = pd.read_csv(folder / "tables" / "penguins.csv").select_dtypes("number").iloc[:, :4].dropna()

    def sample(law: str | float, n: int, d: int, seed: int) -> np.ndarray:
        if law == "penguins":
            return np.random.default_rng(seed).choice(penguins.to_numpy(), n)
        # One factor, which gives all columns a correlation of one half.
        return _draw(law, n, d, seed) @ np.linalg.cholesky((1 + np.eye(d)) / 2).T

    def one(X: np.ndarray, standardize: bool, seed: int) -> list[float]:
        model = RobustCovariance(standardize=standardize, assume_independent=True, random_state=seed).fit(X)
        lower, upper = model.certificate_.lower, model.certificate_.upper_capped
        first, second = model.eigenvalues_[:2]
        return [lower[0] / first, upper[0] / first, (upper[1] - lower[1]) / second]

    def rows() -> Any:
        for law, d in (("penguins", 4), *product(("Gaussian", 5), (4, 10, 30))):
            for n in (300, 1000):
                found = [
                    [*one(sample(law, n, d, seed), False, seed), *one(sample(law, n, d, seed), True, seed)]
                    for seed in range(10)
                ]
                yield "Student, 5" if law == 5 else law, n, d, *np.median(found, axis=0)

    header = ("covariance, lower", "upper", "second", "correlation, lower", "upper", "second")
    print_table(("data", "rows", "columns", *header), rows())


def _eigenvalues(X: np.ndarray) -> np.ndarray:
    return np.linalg.eigvalsh(np.cov(X.T))[::-1]


def estimates(folder: Path) -> None:
    """How often the estimated rank is right; the least-variance portfolio of industries"""
    for planted in ([20, 12, 8, 5, 3], []):
        spreads = np.sqrt(np.r_[planted, np.ones(50 - len(planted))])
        turn = np.linalg.qr(np.random.default_rng(0).normal(size=(50, 50)))[0]
        fits = (
            RobustCovariance().fit(_draw("Gaussian", 200, 50, seed) * spreads @ turn) for seed in range(20)
        )
        print(f"rank {len(planted)}: {sum(fit.estimated_rank_ == len(planted) for fit in fits)} of 20")
    months = pd.read_csv(folder / "tables" / "industries.csv", index_col=0)
    months = months[(months > -99).all(axis=1)].to_numpy()

    def volatility(model: Any) -> float:
        held = []
        for start in range(120, len(months), 12):
            weights = model.fit(months[start - 120 : start]).precision_.sum(axis=1)
            held += list(months[start : start + 12] @ weights / weights.sum())
        return float(np.std(held) * np.sqrt(12))

    ours = [RobustCovariance(ordered=True, shrinkage=shrinkage) for shrinkage in (None, "auto")]
    models = [*ours, EmpiricalCovariance(), LedoitWolf()]
    print_table(("estimator", "volatility, %"), ((repr(model), volatility(model)) for model in models))


def linear_speed(_: Path) -> None:
    """Seconds for ten components and their scores from 100,000 × 100 Student rows, medians of seven"""
    X = _draw(5, 100_000, 100, 0)
    calls = partial(spectrum, k=10), PCA(10).fit_transform
    ours, theirs = np.median([[timed(call, X)[1] for call in calls] for _ in range(7)], axis=0)
    print_table(("spectrum", "PCA", "ratio"), [(ours, theirs, ours / theirs)])


def _fashion_spectrum(folder: Path) -> KernelSpectrum:
    X = data_sets.pixels(data_sets.images("Fashion-MNIST", folder)[0])
    return KernelSpectrum(gamma=0.01, random_state=0).fit(X)


def kernel(folder: Path) -> None:
    """Ten 95% intervals for the exact kernel on Fashion-MNIST's 60,000 images, γ = 0.01"""
    model, memory = isolated(_fashion_spectrum, folder)
    lower, values, upper = model.certificate_.lower, model.eigenvalues_, model.certificate_.upper
    columns = range(1, 11), lower, values, upper, (upper - lower) / 2 / values
    print_table(("k", "lower", "estimate", "upper", "half-width ÷ estimate"), zip(*columns, strict=True))
    print(f"\nPeak memory {memory:.2f} GB")


def kernel_speed(folder: Path) -> None:
    """Seconds to fit ten components on 20,000 of those images"""
    X = data_sets.pixels(data_sets.images("Fashion-MNIST", folder)[0][:20_000])
    ours = timed(KernelSpectrum(gamma=0.01, random_state=0).fit, X)[1]
    rows = [("KernelSpectrum, with its certificate", ours, 1.0)]
    for solver in ("arpack", "randomized"):
        peer = KernelPCA(10, kernel="rbf", gamma=0.01, eigen_solver=solver, random_state=0)
        seconds = timed(peer.fit, X)[1]
        rows.append((f"KernelPCA, {solver}", seconds, seconds / ours))
    print_table(("", "seconds", "ratio"), rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(__doc__, (errors, returns, capped, few_rows, estimates, linear_speed, kernel, kernel_speed))
