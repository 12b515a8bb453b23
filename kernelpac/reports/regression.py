"""The reports on a regressor: its fit, and a certificate from fresh rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernelpac.certificates.regression import RegressionCertificate
from kernelpac.core.order_statistics import fewest_scores
from kernelpac.estimators.regression.effects import Effect
from kernelpac.notices import spelled
from kernelpac.reports.columns import ColumnFindings, columns_section
from kernelpac.reports.page import Run, amount, next_line, percent, render

# The page lists this many columns after the selected ones, to show how near the others came.
_RUNNERS_UP = 5
# The terminal names this many selected columns, which fill a few lines.
_MOST_NAMED = 20
# The share that the advised intervals hold: the usual choice, and within reach of a small table.
_ADVISED_COVERAGE = 0.9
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
    """All that the report shows."""

    certificate: RegressionCertificate | None
    target: str
    log_target: bool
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

    @property
    def weakest_band(self) -> Band | None:
        """The band with the largest typical error. None if there is no other to compare it with."""
        return max(self.bands, key=lambda band: band.typical_error) if len(self.bands) > 1 else None

    @property
    def least_covered_band(self) -> Band | None:
        """The band whose intervals held least, if that is less than the guarantee says of all rows."""
        promised = None if self.certificate is None else self.certificate.interval_coverage
        if promised is None or len(self.bands) < 2:
            return None
        band = min(self.bands, key=lambda band: band.coverage or 0)
        return band if (band.coverage or 0) < promised else None


def regression_finding(findings: RegressionFindings) -> str:
    """The result, in the target's units."""
    errors = findings.errors
    target = findings.target
    if errors is None:
        return f"A model of {target} was fitted on every row, so its error is not measured."
    ours = amount(errors.model**0.5)
    mean = amount(errors.mean**0.5)
    if errors.model >= errors.mean:
        return (
            f"This model does not predict {target}: it is typically off by {ours}, "
            f"and always guessing the mean by {mean}."
        )
    finding = (
        f"Predictions of {target} are typically off by {ours}, against {mean} for always guessing the mean."
    )
    if findings.mean_width is None:
        return finding
    return f"{finding} Intervals are {amount(findings.mean_width)} wide on average."


def fresh_rows_finding(certificate: RegressionCertificate) -> str:
    """The result of `certify`, in the target's units."""
    rows = "rows" if certificate.n else "training rows"
    of_target = f" of {certificate.target}" if certificate.target else ""
    error = amount((certificate.observed_unclipped or 0) ** 0.5)
    return f"On these {rows}, predictions{of_target} are typically off by {error}."


def why_above_limit(certificate: RegressionCertificate | None) -> str:
    """Why the measured error exceeds the certified limit. Empty if it does not."""
    if certificate is None or certificate.observed is None or certificate.observed_unclipped is None:
        return ""
    if certificate.observed_unclipped <= certificate.bound:
        return ""
    return (
        f"The measured {amount(certificate.observed_unclipped**0.5)} is above that limit because it counts "
        f"every error in full, and {percent(certificate.clipped_share or 0)} of them passed the cap. "
        f"With the cap it is {amount(certificate.observed**0.5)}."
    )


def regression_lines(findings: RegressionFindings) -> list[str]:
    """The findings for a terminal, to follow the guarantee."""
    selection = [] if findings.additive is None else [_selection_line(findings.additive)]
    return [*selection, next_line(_next_step(findings))]


def _next_step(findings: RegressionFindings) -> str:
    """What to do, with options in braces.

    It suggests no other fit, such as a log target: that often errs more in the target's units.
    """
    certificate = findings.certificate
    errors = findings.errors
    if certificate is not None and certificate.shortfall:
        draws = "groups" if certificate.grouped else "rows"
        return f"Collect about {certificate.draws_needed:,} {draws} in all, or lower {{coverage}}."
    if certificate is None or errors is None:
        return "Run kernelpac certify on fresh rows."
    if errors.model >= errors.mean:
        return "Add columns that bear on the target, or more rows."
    if certificate.bound >= errors.mean:
        return "Collect more rows. With these, the guarantee is no better than always guessing the mean."
    if findings.mean_width is not None:
        return "Run kernelpac predict on new rows. Each gets its prediction and its interval."
    step = "Run kernelpac predict on new rows."
    # Intervals get half of the allowance for chance.
    if certificate.n < fewest_scores(_ADVISED_COVERAGE, (1 - certificate.confidence) / 2):
        return step
    return f"{step} For a range around each prediction, fit with {{coverage}}, such as {_ADVISED_COVERAGE}."


def regression_report(findings: RegressionFindings, run: Run) -> str:
    """The HTML page on a fit."""
    additive_sections = {} if findings.additive is None else _additive_sections(findings.additive)
    return render(
        "regression.html",
        run,
        findings.certificate,
        findings=findings,
        amount=amount,
        spread=min((band.typical_error for band in findings.bands), default=0.0),
        headline=regression_finding(findings),
        advice=spelled(_next_step(findings), run.spelling),
        # An additive model draws its own effects, which are exact and have credible bands.
        ranking=columns_section(findings.columns, with_effects=findings.additive is None),
        **additive_sections,
    )


def fresh_rows_report(certificate: RegressionCertificate, run: Run) -> str:
    """The HTML page on a certificate from fresh rows."""
    return render(
        "regression_certified.html",
        run,
        certificate,
        headline=fresh_rows_finding(certificate),
        why_above_limit=why_above_limit(certificate),
    )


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
        # matplotlib is slow to import, so only a page with a plot waits for it.
        from kernelpac.reports.figures import effect_plot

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
