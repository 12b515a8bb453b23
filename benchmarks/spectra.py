"""Widths, errors, coverage and speed of RobustCovariance and KernelSpectrum beside their peers."""

import warnings
from pathlib import Path
from typing import Any

import data_sets
import numpy as np
from harness import isolated, print_table, run_parts, timed
from sklearn.covariance import EmpiricalCovariance, LedoitWolf, MinCovDet
from sklearn.decomposition import KernelPCA

from kernelpac import KernelSpectrum, RobustCovariance, catoni_energy_bound

TRUTH = 1 / np.arange(1, 11)


def _draw(law: str | float, n: int, d: int, seed: int) -> np.ndarray:
    """Rows with mean zero and identity covariance; a number is Student's degrees of freedom."""
    rng = np.random.default_rng(seed)
    normal = rng.standard_normal((n, d))
    if law == "Gaussian":
        return normal
    if law == "log-normal":
        return (np.exp(normal) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))
    assert not isinstance(law, str)
    return normal * np.sqrt((law - 2) / rng.chisquare(law, (n, 1)))


def widths(_: Path) -> None:
    """Largest half-width ÷ eigenvalue, n = 10,000, d = 10, median of 40 seeds"""

    def width(law: str | float, kurtosis: float, centered: bool, seed: int) -> float:
        model = RobustCovariance(kurtosis_bound=kurtosis, assume_centered=centered, random_state=seed)
        found = model.fit(_draw(law, 10_000, 10, seed) * np.sqrt(TRUTH)).certificate_
        return float(np.max((found.upper - found.lower) / 2 / TRUTH))

    def rows() -> Any:
        for name, law, kurtosis in (("Gaussian", "Gaussian", 3), ("Student, 5", 5, 9)):
            known, unknown = (
                np.median([width(law, kurtosis, c, s) for s in range(40)]) for c in (True, False)
            )
            yield name, kurtosis, known, unknown, unknown / known, catoni_energy_bound(10_000, 10, kurtosis)

    print_table(("data", "kurtosis", "mean known", "mean unknown", "ratio", "the talk's bound"), rows())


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


def returns(_: Path) -> None:
    """First eigenvalue of 2,500 daily returns (three factors, Student 5, kurtosis_bound=9), seed 0"""

    def rows() -> Any:
        for d in (30, 100):
            loadings = np.random.default_rng(d).normal((1, 0, 0), (0.3, 0.5, 0.4), (d, 3))
            covariance = 1e-4 * (loadings @ loadings.T + 2 * np.eye(d))
            X = 3e-4 + _draw(5, 2500, d, 0) @ np.linalg.cholesky(covariance).T
            found = RobustCovariance(kurtosis_bound=9, random_state=0).fit(X).certificate_
            first = np.linalg.eigvalsh(covariance)[-1]
            yield d, found.lower[0] / first, found.upper[0] / first

    print_table(("d", "lower ÷ true", "upper ÷ true"), rows())


def coverage(_: Path) -> None:
    """Share of 200 runs in which all ten 95% intervals cover, with kurtosis_bound="auto" """

    def rows() -> Any:
        for name, law, true in (
            ("Student, 5", 5, 9),
            ("Student, 4.5", 4.5, 15),
            ("log-normal", "log-normal", 114),
        ):
            for n in (500, 2500):
                models = (RobustCovariance(random_state=seed) for seed in range(200))
                fits = [
                    m.fit(_draw(law, n, 10, m.random_state) * np.sqrt(TRUTH)).certificate_ for m in models
                ]
                covered = [np.all((c.lower <= TRUTH) & (c.upper >= TRUTH)) for c in fits]
                kurtosis = np.median([c.kurtosis_bound for c in fits])
                yield name, n, np.mean(covered), np.mean([c.vacuous for c in fits]), kurtosis, true

    print_table(("data", "n", "coverage", "vacuous", "median estimated kurtosis", "true"), rows())


def covariance_speed(_: Path) -> None:
    """Seconds to fit 100,000 × 100 Student rows"""
    X = _draw(5, 100_000, 100, 0)
    ours, theirs = (timed(model.fit, X)[1] for model in (RobustCovariance(), MinCovDet(random_state=0)))
    print_table(("RobustCovariance", "MinCovDet", "ratio"), [(ours, theirs, theirs / ours)])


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
    run_parts(__doc__, (widths, errors, returns, coverage, covariance_speed, kernel, kernel_speed))
