"""Choose how much each view of the data counts. A view is an embedding or a descriptor of the same items."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import euclidean_distances

from kernelpac.blocks import Rows
from kernelpac.core.clustering.views import are_enough_to_judge, merit_of_view, useful_views
from kernelpac.core.repeats import repeat_numbers
from kernelpac.learners.kernel_ridge import leave_one_out_losses

# The shares of the variance that are tried for the first view, beginning with that view alone.
_FIRST_SHARES = (1.0, 0.8, 0.5)
# The shares that are tried for a dear view, beside the best blend of the others.
_DEAR_SHARES = (0.5, 0.8, 1.0)
# How many blends can come out of two views and a dear one. A bound on rows that chose pays for them all.
N_BLENDS_WITH_LABELS = (len(_FIRST_SHARES) + 1) * (len(_DEAR_SHARES) + 1)

# Each trial takes the cube of the rows, and a dear view that loses has cost its time for each of them.
MAX_ROWS = 1000
# With fewer, a choice would be mostly noise.
MIN_ROWS = 40
# Below this error, all that a dear view could gain is about what a certificate's rounding hides.
_NEGLIGIBLE_ERROR = 0.02
# A finer difference in error is far less than one row of the sample, and is a tie.
_ERROR_DECIMALS = 4
# A further view must take away this share of the error, since every prediction pays for it.
_MIN_RELATIVE_GAIN = 0.05
# In standard errors. The few items of a rare class make a weak view look good by chance.
_CLEAR_LEAD = 2
# Clusters with this merit are nearly all right, and a further view would hardly move a label.
_CLEAR_MERIT = 0.77
# Keeps a constant view from dividing by zero.
_MIN_VARIANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Trial:
    """Each view's share of the variance, and how well that blend classifies a sample.

    ``losses`` has a smoothed leave-one-out error for each row. ``weights`` count every class alike.
    """

    shares: np.ndarray
    losses: np.ndarray
    weights: np.ndarray

    @property
    def error(self) -> float:
        """The mean of the classes' errors, so that a rare class counts as much as a common one."""
        return round(float(self.weights @ self.losses), _ERROR_DECIMALS)

    def clearly_beats(self, other: "Trial") -> bool:
        """Whether its error is lower than the other's by more than chance explains."""
        gains = other.losses - self.losses
        mean_gain = self.weights @ gains
        standard_error = np.linalg.norm(self.weights * (gains - mean_gain))
        return bool(mean_gain > _CLEAR_LEAD * standard_error)


def sample_of_every_class(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The positions of at most `MAX_ROWS` random rows, with as many of each class as it can give."""
    order = rng.permutation(len(labels))
    codes = np.unique(labels[order], return_inverse=True)[1]
    turns = repeat_numbers(codes)
    # Two at a time, since a class's only row can tell nothing when it is left out.
    return np.sort(order[np.lexsort((codes, turns // 2))[:MAX_ROWS]])


def blend_for_classes(
    views: Sequence[np.ndarray], labels: np.ndarray, dear_view: Callable[[], np.ndarray]
) -> Trial:
    """The blend that classifies a sample best. Its shares are those of ``views``, then of the dear view.

    ``views`` are at hand, the most trusted first. That one is dropped only if the others clearly beat it.
    ``dear_view`` computes one more view of the same rows, and is called only where there is error to remove.
    """
    distances = [_standardised_distances(view) for view in views]
    weights = _class_balancing_weights(labels)

    def trial(shares: np.ndarray) -> Trial:
        return Trial(shares, leave_one_out_losses(_blended(distances, shares), labels), weights)

    first_alone, *blends = [trial(_with_first_share(share, len(views))) for share in _FIRST_SHARES]
    best = _with_further_view_if_it_gains(first_alone, blends)
    without_first = trial(_with_first_share(0.0, len(views)))
    if without_first.clearly_beats(best):
        best = without_first
    best = Trial(np.append(best.shares, 0.0), best.losses, weights)
    if best.error <= _NEGLIGIBLE_ERROR:
        return best

    distances.append(_standardised_distances(dear_view()))
    dear_alone = np.eye(len(distances))[-1]
    trials = [trial((1 - share) * best.shares + share * dear_alone) for share in _DEAR_SHARES]
    return _with_further_view_if_it_gains(best, trials)


def _with_further_view_if_it_gains(without: Trial, with_view: list[Trial]) -> Trial:
    # In a tie the fewest views win, since every prediction pays for each.
    best = min(with_view, key=lambda each: (each.error, np.count_nonzero(each.shares)))
    return best if best.error < (1 - _MIN_RELATIVE_GAIN) * without.error else without


def clusters_need_dear_view(first_view: np.ndarray, k: int | None, rng: np.random.Generator) -> bool:
    """Whether a sample's clusters in the cheap view leave enough doubt to pay for a further one."""
    return are_enough_to_judge(len(first_view), k) and merit_of_view(first_view, k, rng) < _CLEAR_MERIT


def views_that_agree(views: Sequence[np.ndarray], k: int | None, rng: np.random.Generator) -> np.ndarray:
    """A mask of the views that a clustering of this sample would use."""
    starts = np.cumsum([view.shape[1] for view in views])[:-1].tolist()
    return np.array(useful_views(Rows(np.hstack(views)), starts, k, rng).widths) > 0


def view_scales(views: Sequence[np.ndarray], shares: np.ndarray) -> np.ndarray:
    """The factor that gives each view its share. Side by side, they then have the variance of the first."""
    variances = np.array([_total_variance(view) for view in views])
    return np.asarray(np.sqrt(shares * variances[0] / variances))


def _total_variance(view: np.ndarray) -> float:
    return max(float(view.var(axis=0, dtype=np.float64).sum()), _MIN_VARIANCE)


def _standardised_distances(view: np.ndarray) -> np.ndarray:
    return np.asarray(euclidean_distances(view.astype(np.float64), squared=True) / _total_variance(view))


def _class_balancing_weights(labels: np.ndarray) -> np.ndarray:
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    # A class's only row is always missed when it is left out, whatever the view.
    weights = np.where(sizes > 1, 1 / sizes, 0.0)[codes]
    return np.asarray(weights / max(weights.sum(), 1))


def _with_first_share(share: float, n_views: int) -> np.ndarray:
    shares = np.full(n_views, (1 - share) / (n_views - 1))
    shares[0] = share
    return shares


def _blended(distances: list[np.ndarray], shares: np.ndarray) -> np.ndarray:
    return np.asarray(sum(share * of_view for share, of_view in zip(shares, distances, strict=True)))
