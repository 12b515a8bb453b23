"""Compute the certificate of a covariance from independent rows. See docs/covariance-mathematics.md."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.certificates.spectra.covariance import CovarianceCertificate
from kernelpac.certificates.spectra.kernel_bounds import ASSUMPTIONS
from kernelpac.certificates.spectra.limits import Limits
from kernelpac.certificates.spectra.subject import Subject
from kernelpac.certificates.split import Budget, Split, direction_pilot_size, split_rows
from kernelpac.core.binomial import binomial_upper
from kernelpac.core.covariance import directional, least, ratios, sandwich
from kernelpac.core.covariance.cap import Cap
from kernelpac.core.covariance.cap_planning import PLANNING_ROWS, SPARE_AXES, UpperCosts, planned_cap
from kernelpac.core.covariance.capped import UpperLimits, upper_limits
from kernelpac.core.covariance.directional import Draws
from kernelpac.core.covariance.leading import leading_components
from kernelpac.core.covariance.least import Offsets
from kernelpac.core.covariance.moments import robust_moments

# Each direction costs an eigenvalue problem of its own. The matrices still bracket the later eigenvalues.
_MAX_DIRECTIONS = 20
# Under a kurtosis bound, fewer counted rows have none to spare for learning directions.
_MIN_ROWS_FOR_DIRECTIONS = 100

# How δ is shared. Any shares that sum to 1 are valid; the limits that are read most get the most.
# A correlation first gives this to the columns' own variances, half to each side.
_COLUMNS_SHARE = 0.2
# With a cap, the remainder goes to:
_CAPPED_UPPER_SHARE = 0.4
_CAPPED_LOWER_SHARE = 0.23
_CAPPED_MATRIX_SHARE = 0.12  # each side
_CAPPED_TRACE_SHARE = 0.04  # each side
_MOVED_ROWS_SHARE = 0.05
# With a kurtosis bound it is halved between two arguments. That of the two matrices gives:
_LOWER_MATRIX_SHARE = 0.3
_UPPER_MATRIX_SHARE = 0.55
_WHITENED_TRACE_SHARE = 0.15
# That with no dimension gives each side:
_EIGENVALUES_SHARE = 0.45
_TRACE_SHARE = 0.05


@dataclass(frozen=True)
class _Task:
    """What the arguments share: each spends some of the ``budget``, and adds what it proves to ``limits``."""

    subject: Subject
    limits: Limits
    budget: Budget
    rng: np.random.Generator

    @property
    def remainder(self) -> float:
        """The share of δ that the columns' variances leave."""
        return 1 - _COLUMNS_SHARE if self.subject.correlation else 1

    def delta(self, share: float, among: int = 1) -> float:
        """Spend ``share`` of the remainder, and return δ′ for each of ``among`` claims."""
        return self.budget.spend(share * self.remainder, among=among)

    def cost(self, share: float, n: int, among: int = 1) -> float:
        """The same, as log(1/δ′)/n."""
        return math.log(1 / self.delta(share, among)) / n

    def column_cost(self, n: int) -> float:
        """The same for one side of each column's variance."""
        return self.cost(_COLUMNS_SHARE / 2 / self.remainder, n, self.subject.n_columns)

    def n_draws(self, rows: Rows) -> int:
        """How many draws with mean zero these rows give."""
        return len(rows) if self.subject.centered else len(rows) // 2

    def draws(self, rows: Rows, usable: np.ndarray | None = None) -> Draws:
        """Those draws."""
        return Draws.of(rows, self.rng, usable, centered=self.subject.centered)

    def planning_sample(self, pilot: Rows) -> np.ndarray:
        """The pilot rows on which weights and rates are chosen."""
        return pilot.sample(PLANNING_ROWS, self.rng).collect()


def covariance_certificate(
    rows: Rows,
    split: Split,
    units: np.ndarray,
    subject: Subject,
    estimates: np.ndarray,
    budget: Budget,
    rng: np.random.Generator,
) -> tuple[CovarianceCertificate, Cap | None]:
    """The certificate, and its cap if it has one.

    A correlation's limits are sought on the columns divided by ``units``, which the pilot fixed. The
    ``estimates`` of the eigenvalues may have seen every row: they only suggest how many rows would do.
    """
    if subject.correlation:
        rows = rows.through(partial(_divided, units))
    task = _Task(subject, Limits.unknown(subject.n_columns), budget, rng)
    n = split.n
    cap = None
    moved_share = None
    if n >= 2 and subject.kurtosis is None:
        pilot, counted = _with_larger_pilot(rows, split, task)
        cap, moved_share = _add_capped_limits(task, pilot, counted)
        cap = replace(cap, center=cap.center * units, units=units)
        n = len(counted)
    elif n >= 2 and subject.kurtosis is not None:
        _add_kurtosis_limits(task, rows, split, subject.kurtosis)

    were_crossed = task.limits.are_crossed
    if were_crossed:
        task.limits.drop_upper()
    certificate = subject.certificate(
        task.limits,
        units,
        confidence=budget.confidence,
        method=_method(subject),
        n=n,
        assumptions=(*ASSUMPTIONS, subject.assumption()),
        capped_share=moved_share,
    )
    says_nothing = not certificate.informative[0] or certificate.lower[0] <= 0
    if says_nothing and not were_crossed:
        certificate = replace(certificate, n_needed=_rows_needed(estimates, subject, len(rows), budget))
    return certificate, cap


def _method(subject: Subject) -> str:
    if subject.kurtosis is None:
        return "capped"
    return "matrix-psi" if subject.has_matrix else "pilot-directions"


def _add_capped_limits(task: _Task, pilot: Rows, counted: Rows) -> tuple[Cap, float]:
    """The section "Capped rows". Returns the cap, and a limit on the share of rows that it moves."""
    subject = task.subject
    limits = task.limits
    n = len(counted)
    d = subject.n_columns
    count = min(subject.count, _MAX_DIRECTIONS)

    # The pilot fixes the centre, the axes and the cap.
    sample = task.planning_sample(pilot)
    whitening = None
    matrix_form = None
    matrix_costs = None
    if subject.has_matrix:
        moments = robust_moments(pilot, centered=subject.centered, polarise=False)
        matrix_costs = sandwich.Costs(
            lower=task.cost(_CAPPED_MATRIX_SHARE, task.n_draws(counted), d),
            upper=task.cost(_CAPPED_MATRIX_SHARE, n, d),
            trace=0,
        )
        whitening, sizes = sandwich.plan_on_pilot(
            sample, moments.location, moments.matrix, subject.count, None, matrix_costs
        )
        center = whitening.center
        axes = whitening.axes[:, ::-1].copy()
        matrix_form = (whitening.upper_rate / whitening.spreads[::-1] ** 2, whitening.upper_rate * sizes)
    else:
        leading = leading_components(pilot, count + SPARE_AXES, task.rng, centered=subject.centered)
        center = leading.location
        axes = leading.axes
    costs = UpperCosts(
        direction=task.cost(_CAPPED_UPPER_SHARE, n, count),
        total=task.cost(_CAPPED_TRACE_SHARE, n),
        column=task.column_cost(n) if subject.correlation else 0,
    )
    cap = planned_cap(Cap(center, np.ones(d), axes, np.empty(0)), sample, count, costs, matrix_form)

    upper = upper_limits(counted, cap, costs, None if matrix_costs is None else matrix_costs.upper)
    limits.add_upper_matrix(upper.matrix)
    limits.trace_upper = upper.total

    # Without the rows that are moved, the lower limits hold with the cap and without it.
    is_unmoved = upper.factors == 1
    draws = task.draws(counted, is_unmoved)
    if whitening is not None and matrix_costs is not None:
        limits.add_lower_matrix(sandwich.lower_matrix(draws, whitening, matrix_costs.lower))
    offsets = counted.through(cap.offsets)
    if subject.correlation:
        _add_ratios(task, sample - center, Offsets(offsets, upper.factors, subject.centered), cap, upper)
    else:
        limits.add_upper(upper.eigenvalues)
        unmoved = Offsets(offsets, is_unmoved, subject.centered)
        _add_lower_limits(task, sample - center, axes[:, :count], unmoved, _CAPPED_LOWER_SHARE)
        _add_trace_lower(task, sample - center, draws, _CAPPED_TRACE_SHARE)
    return cap, binomial_upper(n - int(is_unmoved.sum()), n, task.delta(_MOVED_ROWS_SHARE))


def _add_ratios(task: _Task, pilot: np.ndarray, capped: Offsets, cap: Cap, upper: UpperLimits) -> None:
    """The section "Correlations", for capped rows. ``pilot`` rows are about the cap's centre."""
    limits = task.limits
    n = len(capped.rows)
    axes = cap.axes[:, : min(task.subject.count, _MAX_DIRECTIONS)]
    if upper.columns is not None:
        limits.column_upper = np.minimum(limits.column_upper, upper.columns)
    _add_columns_lower(task, pilot, capped)

    cost = task.cost(_CAPPED_LOWER_SHARE, n, axes.shape[1])
    within = least.matrices_within(pilot @ axes, _along(axes, capped), cost)
    found = limits.ratios = Limits.unknown(task.subject.n_columns)
    found.add_lower(np.array([ratios.least_ratio(matrix, axes, limits.column_upper) for matrix in within]))
    # A correlation's trace is known, so that share of δ is free for its first eigenvalue.
    cost = task.cost(_CAPPED_TRACE_SHARE, n)
    along = least.least_eigenvalue(within[0])
    found.add_lower(np.array([ratios.first_eigenvalue_lower(pilot, capped, cap, along, cost)]))
    if upper.outside:
        tops = [ratios.largest_ratio(matrix, cap.axes, limits.column_lower) for matrix in upper.outside]
        found.add_upper(np.array(tops))
    else:
        limits.add_upper(upper.eigenvalues)


def _add_kurtosis_limits(task: _Task, rows: Rows, split: Split, kurtosis: float) -> None:
    """Both arguments that rest on κ, with half of δ each; or the one that is possible, with all of it."""
    has_directions = split.n >= _MIN_ROWS_FOR_DIRECTIONS
    share = 0.5 if task.subject.has_matrix and has_directions else 1.0
    if task.subject.has_matrix:
        _add_two_matrices(task, rows[split.pilot], rows[split.counted], kurtosis, share)
    if has_directions:
        pilot, counted = _with_larger_pilot(rows, split, task)
        _add_directional_limits(task, pilot, counted, kurtosis, share)


def _add_two_matrices(task: _Task, pilot: Rows, counted: Rows, kurtosis: float, share: float) -> None:
    """The section "Every direction: two matrices", with ``share`` of δ."""
    subject = task.subject
    n = len(counted)
    moments = robust_moments(pilot, centered=subject.centered, polarise=False)
    costs = sandwich.Costs(
        lower=task.cost(_LOWER_MATRIX_SHARE * share, task.n_draws(counted), subject.n_columns),
        upper=task.cost(_UPPER_MATRIX_SHARE * share, n, subject.n_columns),
        trace=task.cost(_WHITENED_TRACE_SHARE * share, n),
    )
    kurtosis = _kurtosis_about_centre(kurtosis, subject)
    whitening, _ = sandwich.plan_on_pilot(
        task.planning_sample(pilot), moments.location, moments.matrix, subject.count, kurtosis, costs
    )
    task.limits.add_upper_matrix(sandwich.upper_matrix(counted, whitening, kurtosis, costs))
    task.limits.add_lower_matrix(sandwich.lower_matrix(task.draws(counted), whitening, costs.lower))


def _add_directional_limits(task: _Task, pilot: Rows, counted: Rows, kurtosis: float, share: float) -> None:
    """The section "Eigenvalues, with no dimension", with ``share`` of δ."""
    subject = task.subject
    limits = task.limits
    count = min(subject.count, _MAX_DIRECTIONS)
    leading = leading_components(pilot, count, task.rng, centered=subject.centered)
    sample = task.planning_sample(pilot) - leading.location
    offsets = Offsets(
        counted.through(partial(_minus, leading.location)), np.ones(len(counted)), subject.centered
    )
    _add_lower_limits(task, sample, leading.axes, offsets, _EIGENVALUES_SHARE * share)
    _add_trace_lower(task, sample, task.draws(counted), _TRACE_SHARE * share)
    if subject.correlation:
        _add_columns_lower(task, sample, offsets)

    def rho(delta: float) -> float:
        return directional.sure_share(kurtosis, len(counted), delta, centered=subject.centered)

    tops, variances = directional.largest_outside(counted, leading.axes, centered=subject.centered)
    eigenvalue_rho = rho(task.delta(_EIGENVALUES_SHARE * share, among=count))
    trace_rho = rho(task.delta(_TRACE_SHARE * share))
    # Rows with no spread at all say more about the kurtosis than about the variance.
    if variances.any() and eigenvalue_rho > 0:
        limits.add_upper(tops / eigenvalue_rho)
    if variances.any() and trace_rho > 0:
        limits.trace_upper = variances.sum() / trace_rho
    if subject.correlation:
        column_rho = rho(task.budget.spend(_COLUMNS_SHARE / 2, among=subject.n_columns))
        if column_rho > 0:
            limits.column_upper = np.minimum(limits.column_upper, variances / column_rho)


def _add_lower_limits(
    task: _Task, pilot: np.ndarray, axes: np.ndarray, offsets: Offsets, share: float
) -> None:
    """The lower limits with no dimension in them. ``pilot`` rows are about the same centre as ``offsets``."""
    cost = task.cost(share, len(offsets.rows), axes.shape[1])
    task.limits.add_lower(least.least_within(pilot @ axes, _along(axes, offsets), cost))


def _add_trace_lower(task: _Task, pilot: np.ndarray, draws: Draws, share: float) -> None:
    """The total variance is the second moment of the one column ‖x‖, for draws with mean zero."""
    cost = task.cost(share, draws.n)
    lengths = np.zeros((draws.n, 1))
    if len(draws.rows):
        usable = np.concatenate(list(draws.rows.each(_lengths)))
        lengths[: len(usable)] = usable
    offsets = Offsets(Rows(lengths), np.ones(draws.n), centered=True)
    task.limits.trace_lower = least.least_within(_lengths(pilot), offsets, cost)[0]


def _add_columns_lower(task: _Task, pilot: np.ndarray, offsets: Offsets) -> None:
    variances = least.least_of_columns(pilot, offsets, task.column_cost(len(offsets.rows)))
    task.limits.column_lower = np.maximum(task.limits.column_lower, variances)


def _along(axes: np.ndarray, offsets: Offsets) -> Offsets:
    return replace(offsets, rows=offsets.rows.through(partial(_times, axes)))


def _with_larger_pilot(rows: Rows, split: Split, task: _Task) -> tuple[Rows, Rows]:
    """The pilot and the counted rows. Directions take more rows to learn than a whitening does."""
    n_more = direction_pilot_size(len(split.pilot), split.n, task.subject.count)
    second = split_rows(split.n, n_more, task.rng)
    pilot = np.concatenate([split.pilot, split.counted[second.pilot]])
    return rows[pilot], rows[split.counted[second.counted]]


def _kurtosis_about_centre(kurtosis: float, subject: Subject) -> float:
    """About a centre that is not the mean, kurtosis can grow by 2."""
    return kurtosis if subject.centered else kurtosis + 2


def _divided(units: np.ndarray, block: np.ndarray) -> np.ndarray:
    return np.asarray(block / units)


def _times(axes: np.ndarray, block: np.ndarray) -> np.ndarray:
    return np.asarray(block @ axes)


def _minus(center: np.ndarray, block: np.ndarray) -> np.ndarray:
    return np.asarray(np.subtract(block, center, dtype=np.float64))


def _lengths(block: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.norm(block, axis=1, keepdims=True))


def _rows_needed(values: np.ndarray, subject: Subject, n_rows: int, budget: Budget) -> int | None:
    """A rule of thumb, to two digits, for how many rows would bracket the first eigenvalue."""
    if values[0] <= 0:
        return None
    d = subject.n_columns
    # Without a bound, take a Gaussian's.
    kurtosis = _kurtosis_about_centre(subject.kurtosis or 3, subject)
    # With many columns for the rows, noise alone lifts the sample's first eigenvalue this much.
    noise = values.sum() / n_rows * (1 + 2 * math.sqrt(n_rows / d))
    first = max(values[0] - noise, values.sum() / d)
    effective_rank = values.sum() / first
    whole_delta = Budget(budget.confidence).spend()
    cost = math.log(2 * d / whole_delta)
    needed = max(cost * (6 * kurtosis + 4 * effective_rank + 25), 2 * n_rows)
    return int(float(f"{needed:.2g}"))
