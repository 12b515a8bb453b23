"""The reports on a regressor: its fit, its answers for new data, and a certificate from fresh rows."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kernelpac.certificates.regression import RegressionCertificate
from kernelpac.estimators.regression.effects import Effect
from kernelpac.reports.figures import effect_plot, histogram_plot
from kernelpac.reports.items import Items
from kernelpac.reports.page import Run, render

_RUNNERS_UP = 5
_NAMED = 20
_AT_EACH_END = 6


class HeldOutErrors(NamedTuple):
    """Mean squared errors, not clipped, of three predictors fitted and measured on one split."""

    n: int
    model: float
    linear: float
    mean: float


class Diagnostics(NamedTuple):
    """How well the chains mixed."""

    r_hat: float
    effective_sample_size: float
    converged: bool
    n_chains: int
    n_draws: int


class ShownEffect(NamedTuple):
    """An effect, with some training values of a number, or the training rows at each level of a category."""

    effect: Effect
    rug: np.ndarray


@dataclass(frozen=True, kw_only=True)
class RegressionFindings:
    """All that the report shows. ``inclusion`` has the probability of each candidate column."""

    certificate: RegressionCertificate | None
    target: str
    inclusion: dict[str, float]
    selected: list[str]
    effects: list[ShownEffect]
    errors: HeldOutErrors | None
    intercept: float
    noise_std: float
    diagnostics: Diagnostics


def regression_lines(findings: RegressionFindings) -> list[str]:
    """The findings for a terminal, to follow the certificate."""
    selected, errors, chains = findings.selected, findings.errors, findings.diagnostics
    names = ", ".join(map(repr, selected[:_NAMED])) + (", ..." if len(selected) > _NAMED else "")
    lines = [
        f"Selected {len(selected):,} of {len(findings.inclusion):,} columns{': ' if names else ''}{names}."
    ]
    if errors is not None:
        lines.append(
            f"Mean squared error on {errors.n:,} held-out rows: {errors.model:.4g} "
            "(not clipped, unlike the certified figure). "
            f"A plain linear fit: {errors.linear:.4g}. Always guessing the mean: {errors.mean:.4g}."
        )
    return [*lines, f"R-hat {chains.r_hat:.2f}, effective sample size {chains.effective_sample_size:.0f}."]


def regression_report(findings: RegressionFindings, run: Run) -> str:
    """The HTML page on a fit."""
    ranked = sorted(findings.inclusion.items(), key=lambda entry: -entry[1])
    # One scale for all, so that effects can be compared by eye.
    low = min([0.0, *(shown.effect.lower.min() for shown in findings.effects)])
    high = max([0.0, *(shown.effect.upper.max() for shown in findings.effects)])
    limits = (low - 0.12 * (high - low), high + 0.05 * (high - low)) if high > low else (-1.0, 1.0)
    return render(
        "regression.html",
        run,
        findings.certificate,
        findings=findings,
        columns=ranked[: len(findings.selected) + _RUNNERS_UP],
        effects=[_effect_panel(shown, limits) for shown in findings.effects],
    )


def fresh_rows_report(certificate: RegressionCertificate, run: Run) -> str:
    """The HTML page on a certificate from fresh rows."""
    return render("regression_certified.html", run, certificate)


def values_report(
    certificate: RegressionCertificate | None, items: Items, values: np.ndarray, run: Run
) -> str:
    """The HTML page on predicted values."""
    order, few = np.argsort(values, kind="stable"), min(_AT_EACH_END, math.ceil(len(values) / 2))
    ends = {"lowest": order[:few], "highest": order[::-1][:few]}
    return render(
        "regression_values.html",
        run,
        certificate,
        histogram=histogram_plot(values),
        ends={
            name: list(zip(items.tiles(at), [f"{value:.6g}" for value in values[at]], strict=True))
            for name, at in ends.items()
        },
    )


def _effect_panel(shown: ShownEffect, limits: tuple[float, float]) -> dict[str, Any]:
    effect, rug = shown
    if not effect.categorical:
        return {"effect": effect, "plot": effect_plot(effect, rug, limits)}

    def place(value: float) -> float:
        return round(100 * (value - limits[0]) / (limits[1] - limits[0]), 2)

    # Levels are the user's text, so they are drawn in HTML.
    columns = zip(effect.values, rug.tolist(), effect.mean, effect.lower, effect.upper, strict=True)
    levels = [
        {"name": name, "n": n, "values": values, "places": [place(value) for value in values]}
        for name, n, *values in columns
    ]
    return {"effect": effect, "plot": None, "levels": levels, "zero": place(0)}
