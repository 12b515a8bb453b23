"""Compute the certificate of a partition. The argument is in docs/mathematics.md, under "Clusters"."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from kernelpac.blocks import Rows
from kernelpac.certificates.base import kernel_assumptions
from kernelpac.certificates.clusters.statement import ClusterCertificate, covered_labels
from kernelpac.certificates.clusters.strong_clusters import sets_to_try
from kernelpac.certificates.spectra.kernel_bounds import ASSUMPTIONS
from kernelpac.certificates.split import Budget
from kernelpac.core.binomial import binomial_lower, binomial_upper, mean_upper
from kernelpac.core.kernels.bases import Expansion
from kernelpac.core.spectra.eigenvalue_limits import EnergyLimits, descending_limits, energy_limits
from kernelpac.core.spectra.residuals import ROUNDING, Residuals, measure_residuals

_MEANING = "It bounds sampling error for the stated kernel; it does not say that the clusters mean anything."
# Nobody will collect more rows than this, so a larger forecast is given as none.
_MOST_ROWS_FORECAST = 1e8
# A gap under this share of the k-th eigenvalue is taken for a tie, which no number of rows would open.
_LEAST_RELATIVE_GAP = 0.02
# Each eigenvalue's limits cost k³, so with more clusters only a few get their own.
EVERY_RANK_UP_TO = 20

# The sets of clusters are planned on this many pilot rows, and compared on as many counted ones.
_PLANNING_ROWS = 20_000

# The shares of δ: for the clusters' sizes, and for the sets of clusters that are tried, in equal parts.
_SHARE_FOR_CLUSTER_SIZES = 0.25
_SHARE_FOR_SETS = 0.75
# The shares of one set's part. The eigengap decides whether there is a certificate, so it gets the most.
_SHARE_FOR_GAP = 0.6
_SHARE_FOR_OTHER_EIGENVALUES = 0.2
_SHARE_FOR_VARIANCE = 0.05
_SHARE_FOR_COUPLING = 0.15


@dataclass(frozen=True)
class _Span:
    """What is proved of the first m directions. With no rows, that is nothing."""

    lower: np.ndarray
    upper: np.ndarray
    sin_angle: float
    limits: EnergyLimits


def cluster_certificate(
    directions: Expansion,
    rotation: np.ndarray,
    pilot: Rows,
    counted: Rows,
    kernel: str,
    fewest_rows: int,
    budget: Budget,
    rng: np.random.Generator,
) -> ClusterCertificate:
    """Certify the strong clusters among the first k orthonormal ``directions``, learned on ``pilot`` alone.

    Labels are the argmax of those k scores after the (k, k) ``rotation``. Below ``fewest_rows``
    the estimator counts no rows.
    """
    k = len(rotation)
    n = len(counted)
    cluster_directions = directions.first(k).combined(rotation)
    turned = directions.combined(linalg.block_diag(rotation, np.eye(directions.coefficients.shape[1] - k)))
    planning_rows = pilot.sample(_PLANNING_ROWS, rng)
    sets = sets_to_try(turned.of(planning_rows), k, n) if n else [np.arange(k)]
    # With nothing to count, the pilot stands in, only to forecast how many rows would do.
    rows = counted if n else pilot
    labels = cluster_directions.on(rows).through(_labels).collect()
    share_lower, share_upper = _share_limits(labels[:n], k, budget)

    certificates = []
    budgets = budget.parts(_SHARE_FOR_SETS, len(sets))
    # A stream for each set, since what one draws depends on its counted rows.
    for strong, own_budget, own_rng in zip(sets, budgets, rng.spawn(len(sets)), strict=True):
        m = len(strong)
        members = np.flatnonzero(np.isin(labels, strong))
        if m == k:
            span = _span_limits(directions, k, pilot, rows, own_budget, own_rng)
        elif len(members):
            own_directions, own_pilot = _strong_first(turned, k, strong, planning_rows)
            span = _span_limits(own_directions, m, own_pilot, rows[members], own_budget, own_rng)
        else:
            span = _nothing_proved(m, EnergyLimits(np.zeros(m + 1), np.ones(m + 1), np.zeros((m, m))))
        if not n:
            span = _nothing_proved(m, span.limits)
        left_out = tuple(np.setdiff1d(np.arange(k), strong).tolist())
        n_needed = _rows_needed(span.limits, m, len(rows), len(pilot) + n, fewest_rows)
        certificate = ClusterCertificate(
            confidence=budget.confidence,
            method="tan-2-theta",
            n=n,
            assumptions=(*ASSUMPTIONS, *kernel_assumptions(directions.basis.kernel), _MEANING),
            lower=span.lower,
            upper=span.upper,
            kernel=kernel,
            sin_angle=span.sin_angle,
            share_lower=share_lower,
            share_upper=share_upper,
            lead_by_row=True,
            left_out=left_out,
            withheld=left_out,
            n_needed=n_needed if span.sin_angle >= 1 else None,
        )
        certificates.append(certificate)
    # All of them hold together, so the counted rows may choose.
    scores = cluster_directions.of(rows.sample(_PLANNING_ROWS, rng))
    return max(certificates, key=lambda certificate: int(covered_labels(certificate, scores).sum()))


def _labels(scores: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(scores).argmax(axis=1))


def _share_limits(labels: np.ndarray, k: int, budget: Budget) -> tuple[np.ndarray, np.ndarray]:
    """Exact limits on each cluster's share, from the counted rows' labels."""
    delta = budget.spend(_SHARE_FOR_CLUSTER_SIZES, among=2 * k)
    counts = np.bincount(labels, minlength=k)
    lower = np.array([binomial_lower(count, len(labels), delta) for count in counts])
    upper = np.array([binomial_upper(count, len(labels), delta) for count in counts])
    return lower, upper


def _strong_first(turned: Expansion, k: int, strong: np.ndarray, pilot: Rows) -> tuple[Expansion, Rows]:
    """Directions of which the first span those of the ``strong`` clusters, and those clusters' pilot rows.

    Within that span and outside it they are the eigenvectors of those rows, which keeps the limits tight.
    """
    scores = turned.of(pilot)
    members = np.flatnonzero(np.isin(_labels(scores[:, :k]), strong))
    # Planning needs some rows, and any are valid.
    members = members if len(members) else np.arange(len(pilot))
    gram = scores[members].T @ scores[members]
    identity = np.eye(len(gram))
    blocks = [
        identity[:, columns] @ np.linalg.eigh(gram[np.ix_(columns, columns)])[1][:, ::-1]
        for columns in (strong, np.setdiff1d(np.arange(len(gram)), strong))
    ]
    return turned.combined(np.hstack(blocks)), pilot[members]


def _span_limits(
    directions: Expansion, m: int, pilot: Rows, rows: Rows, budget: Budget, rng: np.random.Generator
) -> _Span:
    """Limits for the law of ``rows``: on m + 1 eigenvalues, and on the angle of the first m directions."""
    n = len(rows)
    scores = directions.on(rows).cached(8 * directions.coefficients.shape[1])
    residuals = measure_residuals(rows, directions, rng)
    for_gap = budget.spend(_SHARE_FOR_GAP, among=2)
    for_others = budget.spend(_SHARE_FOR_OTHER_EIGENVALUES, among=2 * m)
    lower_deltas = np.where(np.arange(m + 1) == m - 1, for_gap, for_others)
    upper_deltas = np.where(np.arange(m + 1) == m, for_gap, for_others)
    deltas = np.array([lower_deltas, upper_deltas])
    limits = energy_limits(directions.on(pilot), scores, residuals, m + 1, deltas, rng, _ranks(m))

    (variance,) = scores.sum(partial(_variance_terms, m))
    coupling = _sample_coupling(limits.gram, residuals, m) + _coupling_error(variance / n, n, budget)
    gap = limits.least_within[m - 1] - limits.most_outside[m]
    sin_angle = math.sin(math.atan(2 * coupling / gap) / 2) + ROUNDING if gap > 0 else 1.0
    return _Span(*descending_limits(limits.least_within, limits.most_outside), sin_angle, limits)


def _nothing_proved(m: int, limits: EnergyLimits) -> _Span:
    return _Span(*descending_limits(np.zeros(m + 1), np.ones(m + 1)), 1.0, limits)


def _ranks(k: int) -> list[int]:
    """Which eigenvalues get limits of their own. The angle needs only the last two."""
    if k <= EVERY_RANK_UP_TO:
        return list(range(k + 1))
    return [0, k // 4, k // 2, 3 * k // 4, k - 1, k]


def _variance_terms(m: int, scores: np.ndarray) -> tuple[float]:
    """A block's sum of ‖f‖²(1 − ‖f‖²) over the rows' first m scores f."""
    captured = np.clip(np.square(scores[:, :m]).sum(axis=1), 0, 1)
    return (float(captured @ (1 - captured)),)


def _sample_coupling(gram: np.ndarray, residuals: Residuals, k: int) -> float:
    """An upper bound on the norm of the sample operator's block between the k directions and the rest."""
    squared = gram[:k, k:] @ gram[k:, :k] + residuals.coupling[:k, :k]
    return math.sqrt(max(float(np.linalg.eigvalsh(squared)[-1]), 0) + ROUNDING)


def _coupling_error(variance: float, n: int, budget: Budget) -> float:
    """How far that block can be from the true one, by Bernstein's inequality in Hilbert space."""
    # A row's term has squared norm ‖f‖²(1 − ‖f‖²), which is at most 1/4.
    variance = mean_upper(4 * variance + ROUNDING, n, budget.spend(_SHARE_FOR_VARIANCE)) / 4
    cost = math.log(2 / budget.spend(_SHARE_FOR_COUPLING)) / n
    return math.sqrt(2 * variance * cost) + 2 * cost / 3


def _rows_needed(limits: EnergyLimits, k: int, n_measured: int, n_rows: int, fewest_rows: int) -> int | None:
    """Roughly how many rows would open the gap, given that the limits close in as 1/√n."""
    within = float(np.linalg.eigvalsh(limits.gram[:k, :k])[0])
    outside = float(np.linalg.eigvalsh(limits.gram[k:, k:]).max(initial=0))
    slack = within - limits.least_within[k - 1] + limits.most_outside[k] - outside
    # A gap no larger than the sample's own noise is no evidence of one.
    if within - outside <= max(_LEAST_RELATIVE_GAP * within, within / math.sqrt(n_measured), ROUNDING):
        return None
    # Half the rows are counted, and the gap must be open twice over before labels follow.
    needed = max(2 * n_measured * (2 * slack / (within - outside)) ** 2, 1.5 * n_rows, fewest_rows)
    return int(float(f"{needed:.2g}")) if needed < _MOST_ROWS_FORECAST else None
