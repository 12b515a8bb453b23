"""The one place that splits rows and shares out δ.

Whatever defines a kernel, a prior or a held-out model is learned on `Split.pilot`, or is
picked from a grid that a `Budget` has paid for. A bound sees `Split.counted` alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

# No other choice draws from this stream, and no user is likely to.
_ROW_CHOICE_SEED = 0x6B706163
# With at most this share of larger groups, the exact binomial limit gains more than averaging would.
_FEW_LARGER_GROUPS = 0.2
# With fewer draws, every one is needed to learn from, and a bound on the others would say nothing.
_FEWEST_TO_SPLIT = {
    "holdout": 20,
    "prior": 20,
    "margin": 20,
    "spectrum": 20,
    "covariance": 20,
    "stability": 0,
    "kernel clusters": 200,
}
# With fewer draws a cluster, the limits on the eigenvalues overlap even for clusters that are single points.
_FEWEST_IN_CLUSTER = 50
# So many counted draws a cluster open the gap for one of half the mean size, and let a refit find it.
_COUNTED_IN_CLUSTER = 60
# With fewer counted draws, a valley between two clusters could not be told from chance.
_FEWEST_COUNTED_FOR_CLUSTERS = 200
# However few the clusters, this share is counted, for the small ones and for the limits on their shares.
_LEAST_SHARE_COUNTED = 0.25
# If the number of clusters is left open, the split plans for this many.
_USUAL_CLUSTERS = 10
# A larger pilot hardly improves the clusters, so it grows further only to stay half of the draws...
_AMPLE_CLUSTER_PILOT = 3500
# ...and up to this size, which limits the time.
_MAX_CLUSTER_PILOT = 35_000
# From this many draws on, a few clusters are learned as well from the pilot as from all.
_AMPLE_FOR_CLUSTERS = 2500
# With fewer labels a class, holding half out costs much accuracy, or a whole class, for a loose bound.
_FEWEST_IN_CLASS = 10
# From this many labels on the bound is close to the error, however many classes share them.
_ALWAYS_ENOUGH_LABELS = 600
# These only give a centre and a scale, and no limit covers them.
_MOST_BEFORE_PERIOD = 20
# A neighbour graph of fewer rows shows no shape that the kernel would miss.
_MIN_ROWS_FOR_GRAPH = 1000
# More rows would slow the graph, and are of more use when counted.
_MAX_ROWS_FOR_GRAPH = 20_000
# The share of the counted draws that a graph may take. It trades better features against a looser bound.
_GRAPH_SHARE = 0.3
# An early pilot is this share of the usual one: enough to tell whether the classes are easy.
_EARLY_PILOT_SHARE = 0.6
# With fewer draws, so small a pilot cannot tell that.
_MIN_DRAWS_TO_STOP_EARLY = 100
# With more, the bound gains little from further counted rows.
_MAX_DRAWS_TO_STOP_EARLY = 2000
# A small error can be told from a slightly smaller one only among rows that would hold this many errors.
_ERRORS_TO_TELL_APART = 60
# A recall rests on the rows of one class alone, so this share of all is counted for it.
_RECALL_COUNTED_SHARE = 0.4
# This many draws hold enough rows of all but the rarest class.
_MAX_COUNTED_FOR_RECALL = 20_000
# A given model's pilot only shows what is familiar and which thresholds to try, and these draws suffice.
_MAX_PILOT_OF_GIVEN_MODEL = 2000

# How often, in all, the checks send independent rows another way. It is paid for out of δ.
_FALSE_ALARM_RATE = 0.001
# The part of that rate which pays for the ways in which columns may be read.
_DELTA_FOR_READINGS = 0.0001
# At a confidence so high that the checks would take more, they are left this share of δ and no more.
_MIN_SHARE_AFTER_CHECKS = 0.5
# Below the δ of 95% confidence, the readings' part shrinks along with δ.
_USUAL_DELTA = 0.05
# Most collections are audited once, so the first audit gets most of δ.
_FIRST_AUDIT_SHARE = 0.8
# The second gets half of this, the third a sixth, and so on.
_LATER_AUDITS_SHARE = 0.2


@dataclass(frozen=True)
class Split:
    """Row numbers of the two sides, and how the counted rows form independent draws."""

    pilot: np.ndarray
    counted: np.ndarray
    # For each counted row, its draw from 0 to n − 1; None if every row is one.
    draws: np.ndarray | None = None
    # Whether a classifier is judged on one random row of each draw. Counted rows never decide this.
    one_row_each: bool = False
    # Whether the draws are blocks of a series, numbered in time order.
    in_time: bool = False
    # Each counted row's place in the queue for the pilot, if it has one.
    ranks: np.ndarray | None = None
    # Other ways in which the blocks of a series may be draws. Each gives every counted row a draw, or −1.
    further_views: tuple[np.ndarray, ...] = ()
    # Whether the data gave evidence against these draws, so that no limit holds.
    is_doubted: bool = False

    @classmethod
    def counting_all(cls, n_rows: int, groups: np.ndarray | None) -> "Split":
        """Fresh rows, none of which is needed as a pilot."""
        return cls(np.arange(0), np.arange(n_rows), groups)

    @property
    def n(self) -> int:
        """The number of independent draws on the counted side."""
        if self.draws is None or not len(self.counted):
            return len(self.counted)
        return int(self.draws.max()) + 1

    @property
    def weights(self) -> np.ndarray:
        """Weights of the counted rows that average within each draw, then across draws."""
        if self.draws is None:
            return np.full(len(self.counted), 1 / max(self.n, 1))
        return 1 / (self.n * np.bincount(self.draws)[self.draws])

    def among(self, mask: np.ndarray) -> "Split":
        """The same split with only the counted rows that ``mask`` marks."""
        draws = None if self.draws is None else np.unique(self.draws[mask], return_inverse=True)[1]
        ranks = None if self.ranks is None else self.ranks[mask]
        views = tuple(view[mask] for view in self.further_views)
        return replace(self, counted=self.counted[mask], draws=draws, ranks=ranks, further_views=views)

    def views(self) -> list[tuple[np.ndarray, "Split"]]:
        """The planned draws and then each further view: positions among the counted rows, and their draws."""
        views = [(np.arange(len(self.counted)), self)]
        for view in self.further_views:
            rows = np.flatnonzero(view >= 0)
            draws = np.unique(view[rows], return_inverse=True)[1]
            views.append((rows, Split(self.pilot, self.counted[rows], draws)))
        return views

    def draw_means(self, losses: np.ndarray) -> np.ndarray:
        """The mean of the counted rows' ``losses`` within each draw."""
        if self.draws is None:
            return losses
        return np.asarray(np.bincount(self.draws, losses) / np.bincount(self.draws))

    def random_row_of_each_draw(self, among: np.ndarray | None = None) -> np.ndarray:
        """Positions among the counted rows. The seed is fixed, so asking again gives the same bound.

        A draw is left out if its row is not in the mask ``among``. The others are a sample of such rows.
        """
        order = np.random.default_rng(_ROW_CHOICE_SEED).permutation(len(self.counted))
        rows = order if self.draws is None else order[np.unique(self.draws[order], return_index=True)[1]]
        return rows if among is None else rows[among[rows]]

    def rows_of_draws(self, positions: np.ndarray) -> np.ndarray:
        """A mask of the counted rows that share a draw with those at ``positions``."""
        draws = np.arange(len(self.counted)) if self.draws is None else self.draws
        return np.isin(draws, draws[positions])


def count_draws(n_rows: int, groups: np.ndarray | None) -> int:
    """The number of independent draws among rows whose ``groups`` are coded 0, 1, …"""
    return n_rows if groups is None else int(groups.max()) + 1


def fewest_to_split(method: str) -> int:
    """With fewer draws than this, all are needed to learn from, and the certificate is vacuous."""
    return _FEWEST_TO_SPLIT[method]


def fewest_for_clusters(n_clusters: int | None) -> int:
    """With fewer draws than this, clusters on a learned embedding use all. None leaves their number open."""
    wanted = _FEWEST_IN_CLUSTER * (n_clusters or 0)
    return int(np.clip(wanted, fewest_to_split("kernel clusters"), _AMPLE_FOR_CLUSTERS))


def cluster_pilot_size(n: int, n_clusters: int | None) -> int:
    """How many of n draws learn an embedding and its clusters: all that the certificate can spare."""
    if n < fewest_for_clusters(n_clusters) or (n_clusters == 1 and n < _AMPLE_FOR_CLUSTERS):
        return n
    for_gap = _COUNTED_IN_CLUSTER * (n_clusters or _USUAL_CLUSTERS)
    n_counted = max(for_gap, _FEWEST_COUNTED_FOR_CLUSTERS, _LEAST_SHARE_COUNTED * n)
    spare = min(n - n_counted, _AMPLE_CLUSTER_PILOT)
    return round(min(max(spare, n / 2), _MAX_CLUSTER_PILOT))


def needs_every_row(n: int, n_clusters: int | None) -> bool:
    """Whether the clusters of n draws would gain from the counted ones, if those certify no label."""
    has_ample_pilot = cluster_pilot_size(n, n_clusters) >= _AMPLE_CLUSTER_PILOT
    is_halved = n < 2 * _COUNTED_IN_CLUSTER * (n_clusters or _USUAL_CLUSTERS)
    return n < _AMPLE_FOR_CLUSTERS or (is_halved and not has_ample_pilot)


def fewest_labels(n_classes: int) -> int:
    """With fewer labelled rows, "auto" trains on all. A vacuous certificate is valid whatever decides it."""
    return max(fewest_to_split("holdout"), min(_FEWEST_IN_CLASS * n_classes, _ALWAYS_ENOUGH_LABELS))


def pilot_size(method: str | None, n: int) -> int:
    """How many of n draws go to the pilot. All do if there is no certificate, or too few for one."""
    if method is None or n < fewest_to_split(method):
        return n
    # More rows to learn from lower the error; more rows to count bring the bound closer to it.
    # So half are held out up to 500 draws, and then a share that falls slowly to a tenth.
    held_out = float(np.clip(0.5 * (n / 500) ** -0.19, 0.1, 0.5))
    # A pilot that only fixes a kernel or some directions grows like √n. The caps limit the time it takes.
    size = {
        "holdout": n * (1 - held_out),
        "prior": n * (1 - held_out) * 0.9,
        "margin": min(n / 3, 5 * n**0.5),
        "spectrum": min(n / 3, 25 * n**0.5, 20_000),
        "covariance": min(n / 3, 8 * n**0.5),
        "stability": min(0.8 * n, 140_000),
        "kernel clusters": min(n / 2, 60 * n**0.5, 20_000),
    }[method]
    return round(size)


def graph_pilot_growth(n_counted: int, n_unlabelled: int) -> int | None:
    """How many counted draws join a margin bound's pilot to learn a neighbour graph; None for no graph."""
    if n_counted + n_unlabelled < _MIN_ROWS_FOR_GRAPH:
        return None
    # Unlabelled rows take the place of labelled ones.
    return max(0, min(round(_GRAPH_SHARE * n_counted), _MAX_ROWS_FOR_GRAPH) - n_unlabelled)


def early_pilot_size(n: int) -> int:
    """A smaller hold-out pilot, which will do if unlabelled rows make the classes easy to learn."""
    usual = pilot_size("holdout", n)
    if _MIN_DRAWS_TO_STOP_EARLY <= n <= _MAX_DRAWS_TO_STOP_EARLY:
        return round(_EARLY_PILOT_SHARE * usual)
    return usual


def direction_pilot_size(n_pilot: int, n_counted: int, count: int) -> int:
    """How many counted rows join a covariance's pilot to learn ``count`` directions: up to a fifth of all."""
    # One direction is found from fewer rows than several, and none gains from more than 20,000.
    share = 0.2 if count > 1 else 0.12
    wanted = min(round((n_pilot + n_counted) * share), 20_000)
    return max(0, wanted - n_pilot)


def split_in_time(n_rows: int) -> Split:
    """The first rows are the pilot, so that all it fixes is in the past of every counted row."""
    n_pilot = n_rows
    if n_rows >= fewest_to_split("covariance"):
        n_pilot = min(round(n_rows**0.5), _MOST_BEFORE_PERIOD)
    return Split(np.arange(n_pilot), np.arange(n_pilot, n_rows))


def decision_pilot_size(n: int, max_error: float | None, *, recall: bool, prefit: bool) -> int:
    """How many of n draws go to the pilot of a classifier with rules."""
    if prefit:
        return max(1, min(n // 5, _MAX_PILOT_OF_GIVEN_MODEL))
    if n < fewest_to_split("holdout"):
        return n
    n_counted = 0.0
    if max_error is not None:
        n_counted = min(n / 2, _ERRORS_TO_TELL_APART / max_error)
    if recall:
        n_counted = max(n_counted, min(_RECALL_COUNTED_SHARE * n, _MAX_COUNTED_FOR_RECALL))
    return min(pilot_size("holdout", n), round(n - n_counted))


def split_rows(
    n_rows: int, n_pilot: int, rng: np.random.Generator, groups: np.ndarray | None = None
) -> Split:
    """Put ``n_pilot`` draws, chosen uniformly, on the pilot side and count the others.

    ``n_pilot`` may depend on the number of draws and on the settings, never on the rows'
    values or labels. The split is not stratified, since counted rows would then not be
    independent draws.
    """
    return split_by_rank(rng.permutation(count_draws(n_rows, groups)), n_pilot, groups)


def split_by_rank(ranks: np.ndarray, n_pilot: int, groups: np.ndarray | None) -> Split:
    """The same, given each draw's place in a uniformly random order."""
    row_ranks = ranks if groups is None else ranks[groups]
    counted = np.flatnonzero(row_ranks >= n_pilot)
    split = Split(np.flatnonzero(row_ranks < n_pilot), counted, ranks=row_ranks[counted])
    if groups is None:
        return split
    n_larger = np.count_nonzero(np.bincount(groups)[ranks < n_pilot] > 1)
    draws = np.unique(groups[counted], return_inverse=True)[1]
    return replace(split, draws=draws, one_row_each=bool(n_larger <= _FEW_LARGER_GROUPS * n_pilot))


def with_larger_pilot(split: Split, n_more: int) -> Split:
    """The split after the next ``n_more`` counted draws have joined the pilot. A series keeps its sides.

    ``n_more`` may depend on the pilot so far, since the counted draws are independent of it.
    """
    if split.ranks is None:
        return split
    moved = np.unique(split.ranks, return_inverse=True)[1] < n_more
    return replace(split.among(~moved), pilot=np.union1d(split.pilot, split.counted[moved]))


class Budget:
    """δ = 1 − confidence, handed out in shares that can never add up to more than the ``available`` part."""

    def __init__(self, confidence: float, available: float = 1.0) -> None:
        self.confidence = confidence
        self._delta = (1 - confidence) * available
        self._unspent = 1.0

    def spend(self, share: float = 1.0, *, among: int = 1) -> float:
        """Take ``share`` of δ and return what each of ``among`` claims may use."""
        if not 0 < share <= self._unspent + 1e-12:
            raise RuntimeError(f"A share of {share} of δ was asked for, but {self._unspent:.3g} is left.")
        self._unspent -= share
        return self._delta * share / among

    def portion(self, share: float, *, among: int = 1) -> "Budget":
        """Take ``share`` of δ, or one ``among``-th of that, as a budget to be shared out further."""
        portion = Budget(self.confidence)
        portion._delta = self.spend(share, among=among)
        return portion

    def parts(self, share: float, n: int) -> list["Budget"]:
        """Take ``share`` of δ as n equal budgets."""
        available = self.spend(share, among=n) / (1 - self.confidence)
        return [Budget(self.confidence, available) for _ in range(n)]


def budget_after_choices(
    confidence: float, *, by_checks: bool, readings: Sequence[int] = (), n_options: int = 1
) -> Budget:
    """δ, less what the choices that saw all the rows have cost.

    ``by_checks`` says that tests on the rows chose the draws. ``readings`` has an entry for each column whose
    kind the counted rows alone decided: the number of columns in its table. ``n_options`` is the size of a
    fixed list from which they helped to pick: the bound then holds for every entry at once.
    """
    delta = 1 - confidence
    share = max(1 - _FALSE_ALARM_RATE / delta, _MIN_SHARE_AFTER_CHECKS) if by_checks else 1.0
    for n_columns in readings:
        # Over all the sets of columns that could have been read so, these shares add up to under 1.
        share = min(share, _DELTA_FOR_READINGS / max(delta, _USUAL_DELTA)) / (2 * n_columns)
    return Budget(confidence, share / n_options)


def delta_of_attempt(confidence: float, attempt: int) -> float:
    """The share of δ for one of a collection's audits, counted from 1.

    However many there are, they sum to δ.
    """
    if attempt <= 1:
        return (1 - confidence) * _FIRST_AUDIT_SHARE
    return (1 - confidence) * (_LATER_AUDITS_SHARE / (attempt * (attempt - 1)))
