"""Compute the certificate of a covariance from independent rows. See docs/covariance-mathematics.md."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.certificates.spectra.covariance import CovarianceCertificate
from kernelpac.certificates.spectra.kernel_bounds import ASSUMPTIONS
from kernelpac.certificates.spectra.limits import Limits
from kernelpac.certificates.spectra.subject import Subject
from kernelpac.certificates.split import Budget, Split, direction_pilot_size, split_rows
from kernelpac.core.binomial import binomial_upper
from kernelpac.core.covariance import directional, sandwich
from kernelpac.core.covariance.cap import Cap
from kernelpac.core.covariance.cap_planning import SPARE_AXES, UpperCosts, planned_cap
from kernelpac.core.covariance.capped import upper_limits
from kernelpac.core.covariance.directional import Draws
from kernelpac.core.covariance.leading import leading_components
from kernelpac.core.covariance.moments import robust_moments
from kernelpac.core.kernels.projection import Projection

_PLANNING_ROWS = 3000
# Each costs an eigenvalue problem of its own. The matrices still bracket the later ones.
_MOST_DIRECTIONS = 20
_FEWEST_FOR_DIRECTIONS = 100
# Of δ, what the columns' own variances get if a correlation needs them.
_FOR_COLUMNS = 0.2


@dataclass(frozen=True)
class _Task:
    """Limits are sought on rows divided by ``units``. ``share`` of δ is left for them."""

    subject: Subject
    units: np.ndarray
    limits: Limits
    budget: Budget
    share: float
    rng: np.random.Generator

    def cost(self, share: float, n: int, among: int = 1) -> float:
        """log(1/δ)/n for each of ``among`` claims that divide ``share``."""
        return math.log(1 / self.budget.spend(share * self.share, among=among)) / n

    def column_cost(self, n: int) -> float:
        """The same for one side of each column's variance."""
        return self.cost(_FOR_COLUMNS / 2 / self.share, n, len(self.units))

    def n_draws(self, rows: Rows) -> int:
        """How many draws with mean zero these rows give."""
        return len(rows) if self.subject.centered else len(rows) // 2

    def draws(self, rows: Rows, usable: np.ndarray | None = None) -> Draws:
        """Those draws."""
        return Draws.of(rows, self.rng, usable, centered=self.subject.centered)


def covariance_certificate(
    rows: Rows, split: Split, subject: Subject, values: np.ndarray, budget: Budget, rng: np.random.Generator
) -> tuple[CovarianceCertificate, Cap | None]:
    """The certificate, and its cap if it has one. The estimate's ``values`` may have seen every row."""
    d, kurtosis, cap, moved = len(subject.axes), subject.kurtosis, None, None
    units, limits, n = np.ones(d), Limits.unknown(d), split.n
    if subject.correlation:
        pilot = rows[split.pilot].sample(_PLANNING_ROWS, rng).collect().astype(np.float64)
        units = subject.units(pilot - pilot.mean(axis=0) * (not subject.centered))
        rows = rows.through(partial(_divided, units))
    task = _Task(subject, units, limits, budget, 1 - _FOR_COLUMNS * subject.correlation, rng)
    if kurtosis is None and n >= 2:
        pilot_rows, counted = _with_larger_pilot(rows, split, task)
        cap, moved = _add_capped(task, pilot_rows, counted)
        cap, n = replace(cap, center=cap.center * units, units=units), len(counted)
    elif kurtosis is not None and n >= 2:
        _add_with_kurtosis(task, rows, split, kurtosis)
    if contradicted := limits.contradict:
        limits.drop_upper()
    fields = subject.fields(limits, units)
    short_of_rows = not contradicted and (np.isinf(fields["upper"][0]) or fields["lower"][0] <= 0)
    needed = _rows_needed(values, d, (kurtosis or 3) + 2 * (not subject.centered), len(rows), budget)
    method = "matrix-psi" if subject.axes.shape[1] == d else "pilot-directions"
    certificate = CovarianceCertificate(
        confidence=budget.confidence,
        method="capped" if kurtosis is None else method,
        n=n,
        assumptions=(*ASSUMPTIONS, subject.assumption()),
        **fields,
        capped_share=moved,
        n_needed=needed if short_of_rows else None,
    )
    return certificate, cap


def _add_capped(task: _Task, pilot: Rows, counted: Rows) -> tuple[Cap, float]:
    """Add the limits on capped rows. Returns the cap, and a limit on the share of rows that it moves."""
    subject, limits, n, d = task.subject, task.limits, len(counted), len(task.units)
    count, n_draws = min(subject.count, _MOST_DIRECTIONS), task.n_draws(counted)
    sample, plan, form, matrix_costs = pilot.sample(_PLANNING_ROWS, task.rng).collect(), None, None, None
    if subject.axes.shape[1] == d:
        moments = robust_moments(pilot, centered=subject.centered, polarise=False)
        matrix_costs = sandwich.Costs(task.cost(0.12, n_draws, d), task.cost(0.12, n, d), 0)
        plan, sizes = sandwich.plan_on_pilot(
            sample, moments.location, moments.matrix, subject.count, None, matrix_costs
        )
        center, axes = plan.center, plan.axes[:, ::-1].copy()
        form = plan.upper_rate / plan.spreads[::-1] ** 2, plan.upper_rate * sizes
    else:
        found = leading_components(pilot, count + SPARE_AXES, task.rng, centered=subject.centered)
        center, axes = found.location, found.axes
    costs = UpperCosts(
        task.cost(0.4, n, count), task.cost(0.04, n), task.column_cost(n) if subject.correlation else 0
    )
    cap = planned_cap(Cap(center, np.ones(d), axes, np.empty(0)), sample, count, costs, form)

    upper = upper_limits(counted, cap, costs, None if matrix_costs is None else matrix_costs.upper)
    limits.lower_to(upper.eigenvalues)
    limits.add_matrix(upper.matrix, 1)
    limits.total[1] = upper.total
    if upper.columns is not None:
        limits.most_columns = np.minimum(limits.most_columns, upper.columns)
    # Without the rows that are moved, the lower limits hold with the cap and without it.
    draws = task.draws(counted, ~upper.is_moved)
    if plan is not None and matrix_costs is not None:
        limits.add_matrix(sandwich.lower_matrix(draws, plan, matrix_costs.lower), -1)
    _add_least(task, sample - center, axes[:, :count], draws, (0.23, 0.04))
    return cap, binomial_upper(int(upper.is_moved.sum()), n, task.budget.spend(0.05 * task.share))


def _add_with_kurtosis(task: _Task, rows: Rows, split: Split, kurtosis: float) -> None:
    subject, limits, d = task.subject, task.limits, len(task.units)
    whole, by_directions = subject.axes.shape[1] == d, split.n >= _FEWEST_FOR_DIRECTIONS
    share, centered = 0.5 if whole and by_directions else 1.0, subject.centered
    if whole:
        pilot, counted = rows[split.pilot], rows[split.counted]
        moments, n = robust_moments(pilot, centered=centered, polarise=False), len(counted)
        costs = sandwich.Costs(
            task.cost(0.3 * share, task.n_draws(counted), d),
            task.cost(0.55 * share, n, d),
            task.cost(0.15 * share, n),
        )
        # About a centre that is not the mean, kurtosis can grow by 2.
        off_centre, sample = kurtosis + 2 * (not centered), pilot.sample(_PLANNING_ROWS, task.rng).collect()
        plan, _ = sandwich.plan_on_pilot(
            sample, moments.location, moments.matrix, subject.count, off_centre, costs
        )
        limits.add_matrix(sandwich.upper_matrix(counted, plan, off_centre, costs), 1)
        limits.add_matrix(sandwich.lower_matrix(task.draws(counted), plan, costs.lower), -1)
    if not by_directions:
        return
    pilot, counted = _with_larger_pilot(rows, split, task)
    count = min(subject.count, _MOST_DIRECTIONS)
    found = leading_components(pilot, count, task.rng, centered=centered)
    offsets = pilot.sample(_PLANNING_ROWS, task.rng).collect() - found.location
    _add_least(task, offsets, found.axes, task.draws(counted), (0.45 * share, 0.05 * share))

    def reached(delta: float) -> float:
        return directional.sure_share(kurtosis, len(counted), delta, centered=centered)

    tops, variances = directional.largest_outside(counted, found.axes, centered=centered)
    each = reached(task.budget.spend(0.45 * share * task.share, among=count))
    in_all = reached(task.budget.spend(0.05 * share * task.share))
    # Rows with no spread at all say more about the kurtosis than about the variance.
    if variances.any() and each > 0:
        limits.lower_to(tops / each)
    if variances.any() and in_all > 0:
        limits.total[1] = variances.sum() / in_all
    if subject.correlation and (of_column := reached(task.budget.spend(_FOR_COLUMNS / 2, among=d))) > 0:
        limits.most_columns = np.minimum(limits.most_columns, variances / of_column)


def _add_least(
    task: _Task, offsets: np.ndarray, axes: np.ndarray, draws: Draws, shares: tuple[float, float]
) -> None:
    """The lower limits with no dimension in them. ``offsets`` are pilot rows about their centre."""
    limits, along = task.limits, draws.through(Projection(np.zeros(len(axes)), axes))
    limits.raise_to(
        directional.least_within(offsets @ axes, along, task.cost(shares[0], draws.n, axes.shape[1]))
    )
    lengths: Any = partial(np.linalg.norm, axis=1, keepdims=True)
    limits.total[0] = directional.least_within(
        lengths(offsets), draws.through(lengths), task.cost(shares[1], draws.n)
    )[0]
    if task.subject.correlation:
        least = directional.least_of_columns(offsets, draws, task.column_cost(draws.n))
        limits.least_columns = np.maximum(limits.least_columns, least)


def _with_larger_pilot(rows: Rows, split: Split, task: _Task) -> tuple[Rows, Rows]:
    """The pilot and the counted rows. Directions take more rows to learn than a whitening does."""
    more = split_rows(split.n, direction_pilot_size(len(split.pilot), split.n, task.subject.count), task.rng)
    return rows[np.concatenate([split.pilot, split.counted[more.pilot]])], rows[split.counted[more.counted]]


def _divided(units: np.ndarray, block: np.ndarray) -> np.ndarray:
    return np.asarray(block / units)


def _rows_needed(values: np.ndarray, d: int, kurtosis: float, n_rows: int, budget: Budget) -> int | None:
    if values[0] <= 0:
        return None
    # With many columns for the rows, noise alone lifts the sample's first eigenvalue this much.
    noise = values.sum() / n_rows * (1 + 2 * math.sqrt(n_rows / d))
    first = max(values[0] - noise, values.sum() / d)
    effective_rank, cost = values.sum() / first, math.log(2 * d / (1 - budget.confidence))
    needed = max(cost * (6 * kurtosis + 4 * effective_rank + 25), 2 * n_rows)
    return int(float(f"{needed:.2g}"))
