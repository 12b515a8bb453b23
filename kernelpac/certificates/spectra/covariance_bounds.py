"""Compute the certificate of a covariance from independent rows. See docs/covariance-mathematics.md."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.certificates.base import rounded_down, rounded_up
from kernelpac.certificates.spectra.covariance import CovarianceCertificate
from kernelpac.certificates.spectra.kernel_bounds import ASSUMPTIONS
from kernelpac.certificates.split import Budget, Split, direction_pilot_size, split_rows
from kernelpac.core.covariance import directional, sandwich
from kernelpac.core.covariance.diagnostics import sample_kurtosis
from kernelpac.core.covariance.leading import leading_components
from kernelpac.core.covariance.moments import robust_moments
from kernelpac.core.kernels.projection import Projection

# A sample's kurtosis is usually below the true one, so an estimate is raised by this factor.
KURTOSIS_MARGIN = 1.5
_PLANNING_ROWS = 5000
# Each costs an eigenvalue problem of its own. The matrices still bracket the later ones.
_MOST_DIRECTIONS = 20
_FEWEST_FOR_DIRECTIONS = 100


@dataclass
class Limits:
    """What is known of the eigenvalues and of their total. Each argument adds to it."""

    lower: np.ndarray
    upper: np.ndarray
    total: list[float] = field(default_factory=lambda: [0.0, math.inf])

    @classmethod
    def unknown(cls, count: int) -> "Limits":
        """Nothing yet, about ``count`` eigenvalues."""
        return cls(np.zeros(count), np.full(count, np.inf))

    def raise_to(self, values: np.ndarray) -> None:
        """Add lower limits on the first eigenvalues."""
        self.lower[: len(values)] = np.fmax(self.lower[: len(values)], values)
        self.lower = np.maximum.accumulate(self.lower[::-1])[::-1]

    def lower_to(self, values: np.ndarray) -> None:
        """Add upper limits on the first eigenvalues."""
        self.upper[: len(values)] = np.fmin(self.upper[: len(values)], values)
        self.upper = np.minimum.accumulate(self.upper)

    def add_matrix(self, matrix: np.ndarray, side: int) -> None:
        """Add a matrix that lies below (−1) or above (+1) the truth."""
        values = np.linalg.eigvalsh(matrix)[::-1]
        values = np.maximum(values + side * sandwich.ROUNDING * np.abs(values).max(), 0)
        (self.raise_to if side < 0 else self.lower_to)(values)

    @property
    def contradict(self) -> bool:
        """Whether limits cross, which they do only if an assumption fails."""
        return bool((self.upper < self.lower).any())

    def drop_upper(self) -> None:
        """Keep only the lower limits, which rest on no assumption about the tails."""
        self.upper, self.total[1] = np.full(len(self.upper), np.inf), math.inf

    def fields(self, count: int) -> dict[str, Any]:
        """A certificate's limits on the first ``count`` eigenvalues, and on the shares that they explain."""
        least, most = np.cumsum(self.lower), np.cumsum(self.upper)
        least_rest, most_rest = (np.append(np.cumsum(x[:0:-1])[::-1], 0) for x in (self.lower, self.upper))
        with np.errstate(invalid="ignore", divide="ignore"):
            most_rest = np.fmin(most_rest, np.maximum(self.total[1] - least, 0))
            least_rest = np.fmax(least_rest, self.total[0] - most)
            low, high = np.fmax(least / (least + most_rest), 0), np.fmin(most / (most + least_rest), 1)
        return {
            "lower": self.lower[:count],
            "upper": self.upper[:count],
            "explained_lower": np.minimum(low, high)[:count],
            "explained_upper": high[:count],
        }


def covariance_certificate(
    rows: Rows,
    split: Split,
    values: np.ndarray,
    axes: np.ndarray,
    count: int,
    *,
    centered: bool,
    kurtosis: float,
    estimated: bool,
    serially_dependent: bool,
    budget: Budget,
    rng: np.random.Generator,
) -> CovarianceCertificate:
    """Certify ``count`` eigenvalues. The estimate's ``values`` and ``axes`` may have seen every row.

    If it has fewer axes than columns, no matrix of all the columns is formed.
    """
    pilot, counted = rows[split.pilot], rows[split.counted]
    n, d = len(counted), len(axes)
    whole, by_directions = axes.shape[1] == d, n >= _FEWEST_FOR_DIRECTIONS
    share = 0.5 if whole and by_directions else 1.0
    limits, low, high = Limits.unknown(d), np.zeros((d, d)) if whole else None, None
    if whole and n >= 2:
        # An estimate from all rows may enter the final bound, which only grows with it, but not the plan.
        planned = estimated_kurtosis(sample_kurtosis(pilot, centered, rng).largest) if estimated else kurtosis
        low, high = _matrices(pilot, counted, count, centered, (planned, kurtosis), budget, share, rng)
        limits.add_matrix(low, -1)
        if high is not None:
            limits.add_matrix(high, 1)
    if by_directions:
        _add_directions(
            limits, rows, split, min(count, _MOST_DIRECTIONS), centered, kurtosis, budget, share, rng
        )
    if contradicted := limits.contradict:
        high = None
        limits.drop_upper()
    short_of_rows = not contradicted and (np.isinf(limits.upper[0]) or limits.lower[0] <= 0)
    needed = _rows_needed(values, d, kurtosis + 2 * (not centered), len(pilot) + n, budget)
    return CovarianceCertificate(
        confidence=budget.confidence,
        method="matrix-psi" if whole else "pilot-directions",
        n=n,
        assumptions=(
            *ASSUMPTIONS,
            kurtosis_assumption(kurtosis, estimated, "zero" if centered else "the mean"),
        ),
        **limits.fields(count),
        kernel="the second-moment matrix" if centered else "the covariance matrix",
        sin_angles=np.ones(count) if low is None else sandwich.eigenspace_sines(low, high, axes, count),
        kurtosis_bound=kurtosis,
        kurtosis_estimated=estimated,
        serially_dependent=serially_dependent,
        n_needed=needed if short_of_rows else None,
        lower_matrix=low,
        upper_matrix=high,
        n_columns=d,
    )


def _matrices(
    pilot: Rows,
    counted: Rows,
    count: int,
    centered: bool,
    kurtoses: tuple[float, float],
    budget: Budget,
    share: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray | None]:
    """The matrices below and above. ``kurtoses`` are the one to plan with and the one to certify with."""
    moments = robust_moments(pilot, centered=centered, polarise=False)
    n, d = len(counted), len(moments.matrix)
    # About a centre that is not the mean, kurtosis can grow by 2.
    planned, kurtosis = (value + 2 * (not centered) for value in kurtoses)
    draws = n if centered else n // 2
    costs = sandwich.Costs(
        lower=math.log(d / budget.spend(0.3 * share)) / draws,
        upper=math.log(d / budget.spend(0.55 * share)) / n,
        trace=math.log(1 / budget.spend(0.15 * share)) / n,
    )
    sample = pilot.sample(_PLANNING_ROWS, rng).collect()
    plan = sandwich.plan_on_pilot(sample, moments.location, moments.matrix, count, planned, costs)
    high = sandwich.upper_matrix(counted, plan, kurtosis, costs)
    # Pairs must be random: neighbours in a sorted file are alike.
    rows = counted if centered else counted[rng.permutation(n)[: 2 * draws]]
    low = sandwich.lower_matrix(rows, plan, costs.lower, paired=not centered)
    return low if np.isfinite(low).all() else np.zeros((d, d)), high if high is not None and np.isfinite(
        high
    ).all() else None


def _add_directions(
    limits: Limits,
    rows: Rows,
    split: Split,
    count: int,
    centered: bool,
    kurtosis: float,
    budget: Budget,
    share: float,
    rng: np.random.Generator,
) -> None:
    """The limits with no dimension in them. Directions take more rows to learn than a whitening does."""
    more = split_rows(split.n, direction_pilot_size(len(split.pilot), split.n, count), rng)
    pilot = rows[np.concatenate([split.pilot, split.counted[more.pilot]])]
    counted = rows[split.counted[more.counted]]
    found = leading_components(pilot, count, rng, centered=centered)
    project, delta = Projection(found.location, found.axes), budget.spend(0.45 * share, among=count)
    planning = pilot.sample(_PLANNING_ROWS, rng).through(project).collect()
    limits.raise_to(
        directional.least_within(planning, counted.through(project), delta, rng, centered=centered)
    )
    limits.total[0] = directional.least_total(
        found.lengths[:_PLANNING_ROWS], counted, budget.spend(0.05 * share), rng, centered=centered
    )

    tops, total = directional.largest_outside(counted, found.axes, centered=centered)
    each, in_all = (
        directional.sure_share(kurtosis, len(counted), delta, centered=centered)
        for delta in (budget.spend(0.45 * share, among=count), budget.spend(0.05 * share))
    )
    # Rows with no spread at all say more about the kurtosis than about the variance.
    if total > 0 and each > 0:
        limits.lower_to(tops / each)
    if total > 0 and in_all > 0:
        limits.total[1] = total / in_all


def estimated_kurtosis(largest_in_sample: float) -> float:
    """The bound that stands in for a given one: the sample's largest, at least 3, with a margin."""
    return float(rounded_up(KURTOSIS_MARGIN * max(3.0, largest_in_sample)))


def kurtosis_assumption(kurtosis: float, estimated: bool, about: str) -> str:
    """What the upper limits rest on, in words. ``about`` is the centre."""
    most = rounded_down(kurtosis, 6)
    text = f"In every direction the kurtosis about {about} is at most {most}; a Gaussian's is 3."
    text += " Only the upper limits, the shares of the variance and the angles rest on this."
    if estimated:
        text += (
            f" This was estimated as {KURTOSIS_MARGIN:g} times the sample's largest, and no sample can"
            " confirm it: rare extremes that have not shown up would void the upper limits."
        )
    return text


def _rows_needed(values: np.ndarray, d: int, kurtosis: float, n_rows: int, budget: Budget) -> int | None:
    if values[0] <= 0:
        return None
    # With many columns for the rows, noise alone lifts the sample's first eigenvalue this much.
    noise = values.sum() / n_rows * (1 + 2 * math.sqrt(n_rows / d))
    first = max(values[0] - noise, values.sum() / d)
    effective_rank, cost = values.sum() / first, math.log(2 * d / (1 - budget.confidence))
    needed = max(cost * (6 * kurtosis + 4 * effective_rank + 25), 2 * n_rows)
    return int(float(f"{needed:.2g}"))
