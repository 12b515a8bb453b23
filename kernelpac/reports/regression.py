"""The reports on a regressor: its fit, and a certificate from fresh rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernelpac.certificates.regression import RegressionCertificate
from kernelpac.estimators.regression.effects import Effect
from kernelpac.reports.columns import ColumnFindings, columns_section
from kernelpac.reports.figures import effect_plot
from kernelpac.reports.page import Run, amount, render

# The page lists this many columns after the selected ones, to show how near the others came.
_RUNNERS_UP = 5
# The terminal names this many selected columns, which fill a few lines.
_MOST_NAMED = 20
# Errors are said to grow with the prediction from this ratio between the last band and the first.
_MUCH_LARGER = 2
# Room below and above the effects in a plot, as shares of their range. The rug goes below.
_PADDING_BELOW = 0.12
_PADDING_ABOVE = 0.05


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


class Band(NamedTuple):
    """The held-out rows whose prediction lies from ``low`` to ``high``. None of this is certified."""

    low: float
    high: float
    n: int
    typical_error: float
    # The share of targets within their intervals, and the mean width; None without intervals.
    coverage: float | None
    width: float | None


class AdditiveFindings(NamedTuple):
    """What only the additive regressor finds. ``inclusion`` has the probability of each candidate column."""

    inclusion: dict[str, float]
    selected: list[str]
    effects: list[ShownEffect]
    intercept: float
    diagnostics: Diagnostics


@dataclass(frozen=True, kw_only=True)
class RegressionFindings:
    """All that the report shows. ``positive`` says whether the target has a logarithm."""

    certificate: RegressionCertificate | None
    target: str
    log_target: bool
    positive: bool
    errors: HeldOutErrors | None
    bands: list[Band]
    noise_std: float
    additive: AdditiveFindings | None
    gamma: float | None
    columns: ColumnFindings | None = None

    @property
    def mean_width(self) -> float | None:
        """The intervals' mean width over the held-out rows."""
        if not self.bands or self.bands[0].width is None:
            return None
        return sum(band.n * (band.width or 0) for band in self.bands) / sum(band.n for band in self.bands)


def regression_lines(findings: RegressionFindings) -> list[str]:
    """The findings for a terminal, to follow the certificate."""
    additive = findings.additive
    errors = findings.errors
    lines = []
    if additive is not None:
        lines.append(_selection_line(additive))
    if errors is not None:
        ours, linear, mean = (amount(error**0.5) for error in (errors.model, errors.linear, errors.mean))
        lines.append(
            f"Typical error on {errors.n:,} held-out rows: {ours} (not clipped, unlike the certified "
            f"figure). A plain linear fit: {linear}. Always guessing the mean: {mean}."
        )
    if findings.mean_width is not None:
        lines.append(f"The intervals are {amount(findings.mean_width)} wide on average.")
    if additive is not None:
        chains = additive.diagnostics
        lines.append(f"R-hat {chains.r_hat:.2f}, effective sample size {chains.effective_sample_size:.0f}.")
    return lines


def regression_report(findings: RegressionFindings, run: Run) -> str:
    """The HTML page on a fit."""
    bands = findings.bands
    worst_band = None
    errors_grow = False
    if len(bands) > 1:
        # Intervals allow for a large error, so with them the weakest point is where they miss most.
        worst_band = min(bands, key=lambda band: (band.coverage or 0, -band.typical_error))
        errors_grow = bands[-1].typical_error > _MUCH_LARGER * bands[0].typical_error
    additive_sections = {} if findings.additive is None else _additive_sections(findings.additive)
    return render(
        "regression.html",
        run,
        findings.certificate,
        findings=findings,
        amount=amount,
        spread=min((band.typical_error for band in bands), default=0.0),
        worst=worst_band,
        errors_grow=errors_grow,
        # An additive model draws its own effects, which are exact and have credible bands.
        ranking=columns_section(findings.columns, with_effects=findings.additive is None),
        **additive_sections,
    )


def fresh_rows_report(certificate: RegressionCertificate, run: Run) -> str:
    """The HTML page on a certificate from fresh rows."""
    return render("regression_certified.html", run, certificate, amount=amount)


def _selection_line(additive: AdditiveFindings) -> str:
    selected = additive.selected
    count = f"Selected {len(selected):,} of {len(additive.inclusion):,} columns"
    if not selected:
        return f"{count}."
    names = [repr(name) for name in selected[:_MOST_NAMED]]
    if len(selected) > _MOST_NAMED:
        names.append("...")
    return f"{count}: {', '.join(names)}."


def _additive_sections(additive: AdditiveFindings) -> dict[str, object]:
    ranked = sorted(additive.inclusion.items(), key=lambda entry: -entry[1])
    # One scale for all, so that effects can be compared by eye.
    low = min([0.0, *(shown.effect.lower.min() for shown in additive.effects)])
    high = max([0.0, *(shown.effect.upper.max() for shown in additive.effects)])
    limits = (-1.0, 1.0)
    if high > low:
        limits = (low - _PADDING_BELOW * (high - low), high + _PADDING_ABOVE * (high - low))
    return {
        "columns": ranked[: len(additive.selected) + _RUNNERS_UP],
        "effects": [_effect_panel(shown, limits) for shown in additive.effects],
    }


def _effect_panel(shown: ShownEffect, limits: tuple[float, float]) -> dict[str, object]:
    effect, rug = shown
    if not effect.categorical:
        return {"effect": effect, "plot": effect_plot(effect, rug, limits)}

    def place(value: float) -> float:
        """The value's position along the axis, in percent."""
        return round(100 * (value - limits[0]) / (limits[1] - limits[0]), 2)

    # Levels are the user's text, so they are drawn in HTML.
    counts = rug.tolist() or [None] * len(effect.values)
    columns = zip(effect.values, counts, effect.mean, effect.lower, effect.upper, strict=True)
    levels = [
        {"name": name, "n": n, "values": values, "places": [place(value) for value in values]}
        for name, n, *values in columns
    ]
    return {"effect": effect, "plot": None, "levels": levels, "zero": place(0)}
