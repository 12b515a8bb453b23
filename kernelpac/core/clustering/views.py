"""Which views of the rows a clustering uses, and the axes along which it measures them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from kernelpac.blocks import Rows
from kernelpac.core.clustering.partition import unit_rows
from kernelpac.core.clustering.relabelling import Relabeller
from kernelpac.core.clustering.starts import k_means
from kernelpac.core.kernels.projection import Projection, principal_axes

# Distances are measured along this many principal axes. Further ones add time, and mostly noise.
_DIMENSIONS = 128
# With more axes than this, the first few would pick every neighbour unless they are slightly whitened.
_WHITEN_ABOVE = 32
# Each axis is then divided by this power of its variance. Full whitening, at 0.5, would magnify noise.
_WHITENING_POWER = 0.125
# Ridge regression sees this many components of a view. More would let it fit arbitrary labels.
_RIDGE_COMPONENTS = 96
# It gains from stronger whitening than neighbours do.
_RIDGE_WHITENING_POWER = 0.25
# Axes with less of the first one's variance are whitened as if they had this much.
_LEAST_VARIANCE = 1e-4
# In fewer columns, linear scores of a row's direction lose what its length says.
_FEWEST_COLUMNS_FOR_RIDGE = 40
# With fewer rows a cluster, leave-one-out predictions are noise.
FEWEST_PER_CLUSTER = 10
# Enough rows to tell a good view from a poor one.
_ROWS_TO_JUDGE = 1500
# Views are judged on this many clusters, if their number is not known yet.
_USUAL_COUNT = 6
# k-means' starts for each view.
_STARTS_TO_JUDGE = 4
# Other views also show trivial clusters, such as by background, so to lead they must beat the first by this.
_MERIT_TO_LEAD = 0.15
# A view joins if its own clusters have at most this much less merit than the leader's...
_MERIT_TO_JOIN = 0.25
# ...and if it predicts the leader's clusters with this share of the leader's own gain over chance.
_SUPPORT_TO_JOIN = 0.3


@dataclass(frozen=True, eq=False)
class Views:
    """The principal axes of the views in use, side by side, with equal variance for each view.

    Attributes
    ----------
    projection : Projection
        Gives the points of the neighbour graph.
    widths : tuple of int
        How many of their columns each view has: 0 for one that is not in use.
    whitening : ndarray
        The factor that slight whitening has put on each column.
    """

    projection: Projection
    widths: tuple[int, ...]
    whitening: np.ndarray

    def suit_ridge(self, n_rows: int, k: int) -> bool:
        """Whether there are enough columns and rows to learn k clusters by ridge regression."""
        return sum(self.widths) >= max(_FEWEST_COLUMNS_FOR_RIDGE, 2 * k) and are_enough_to_judge(n_rows, k)

    def ridge_inputs(self, points: np.ndarray, k: int) -> tuple[Projection, list[np.ndarray]]:
        """The projection that ridge regression works on, and each view's part of the unit rows after it."""
        cuts = np.cumsum([width for width in self.widths if width])[:-1]
        blocks = []
        for view, whitening in zip(np.hsplit(points, cuts), np.split(self.whitening, cuts), strict=True):
            scales = _whitening((view / whitening).var(axis=0), _RIDGE_WHITENING_POWER) / whitening
            block = np.diag(scales)[:, : max(_RIDGE_COMPONENTS, 2 * k)]
            blocks.append(block / _spread(view @ block))
        mapping = block_diag(*blocks)
        parts = np.hsplit(unit_rows(points @ mapping), np.cumsum([block.shape[1] for block in blocks])[:-1])
        return Projection(self.projection.center, self.projection.axes @ mapping), parts


def useful_views(rows: Rows, view_starts: Sequence[int], k: int | None, rng: np.random.Generator) -> Views:
    """The view with the clearest clusters, and those that bear them out. The most trusted comes first."""
    n_axes = max(_DIMENSIONS, 2 * (k or 0))
    if not len(view_starts):
        return _one_view(rows, n_axes, rng)
    columns = [slice(start, stop) for start, stop in pairwise((0, *view_starts, None))]
    views = [_one_view(rows.through(itemgetter((..., at))), n_axes, rng) for at in columns]
    sample = rows.sample(_ROWS_TO_JUDGE, rng).collect()
    points = [view.projection(sample[:, at]) for view, at in zip(views, columns, strict=True)]
    is_used = _choice(views, points, k or _USUAL_COUNT, rng)

    axes = [
        view.projection.axes / _spread(view_points) if used else view.projection.axes[:, :0]
        for view, view_points, used in zip(views, points, is_used, strict=True)
    ]
    center = np.concatenate([view.projection.center for view in views])
    return Views(
        projection=Projection(center, block_diag(*axes)),
        widths=tuple(block.shape[1] for block in axes),
        whitening=np.concatenate([view.whitening for view in compress(views, is_used)]),
    )


def merit_of_view(view: np.ndarray, k: int | None, rng: np.random.Generator) -> float:
    """How clear the clusters of a sample are in this one view, from under 0 for noise to 1."""
    axes = _one_view(Rows(view), _DIMENSIONS, rng)
    return _trial(axes, axes.projection(view), k or _USUAL_COUNT, rng).merit


def are_enough_to_judge(n_rows: int, k: int | None) -> bool:
    """Whether so many rows can tell one view from another."""
    return n_rows >= FEWEST_PER_CLUSTER * (k or _USUAL_COUNT)


def _one_view(rows: Rows, n_axes: int, rng: np.random.Generator) -> Views:
    projection, variance_kept = principal_axes(rows, n_axes, rng)
    width = len(variance_kept)
    power = _WHITENING_POWER if width > _WHITEN_ABOVE else 0
    whitening = _whitening(np.diff(variance_kept, prepend=0), power)
    return Views(Projection(projection.center, projection.axes * whitening), (width,), whitening)


class _Trial(NamedTuple):
    """A quick partition of a sample in one view."""

    relabeller: Relabeller
    labels: np.ndarray
    merit: float


def _trial(view: Views, points: np.ndarray, k: int, rng: np.random.Generator) -> _Trial:
    relabeller = Relabeller(view.ridge_inputs(points, k)[1])
    start = k_means((points / view.whitening).astype(np.float32), k, _STARTS_TO_JUDGE, rng).labels_
    labels = relabeller.relabelled(start, k)
    return _Trial(relabeller, labels, relabeller.merit(labels, k))


def _choice(views: list[Views], points: list[np.ndarray], k: int, rng: np.random.Generator) -> np.ndarray:
    """A mask of the views to use, from a sample's ``points`` in each."""
    first_alone = np.arange(len(views)) == 0
    if not are_enough_to_judge(len(points[0]), k):
        return first_alone
    trials = [_trial(view, view_points, k, rng) for view, view_points in zip(views, points, strict=True)]
    best = max(trials, key=attrgetter("merit"))
    leader = best if best.merit > trials[0].merit + _MERIT_TO_LEAD else trials[0]
    if leader.merit == -np.inf:
        return first_alone
    is_as_clear = np.array([trial.merit >= leader.merit - _MERIT_TO_JOIN for trial in trials])
    support = np.array([trial.relabeller.gain_over_chance(leader.labels, k) for trial in trials])
    own_gain = support[[trial is leader for trial in trials]]
    return np.asarray(is_as_clear & (support >= np.minimum(own_gain, _SUPPORT_TO_JOIN * own_gain)))


def _whitening(variances: np.ndarray, power: float) -> np.ndarray:
    return np.asarray(np.maximum(variances / max(variances.max(), 1e-300), _LEAST_VARIANCE) ** -power)


def _spread(points: np.ndarray) -> float:
    """The root of the total variance, or 1 if there is none."""
    return float(np.sqrt(points.var(axis=0).sum())) or 1.0
