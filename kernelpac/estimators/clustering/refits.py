"""One set of refits, which serves ``certified_``, ``reproducible`` and ``stability``.

Four refits each learn everything anew, the preprocessor too, from a random part of the draws. The first two,
the *pair*, take 40% each with none in common and owe nothing to the model, so the draws that neither saw give
the stability bound. The other two are smaller, and are asked for the model's number of clusters.
The argument is in docs/mathematics.md, under "Refits".
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kernelpac.blocks import Rows, stage, track
from kernelpac.blocks.threads import map_in_threads
from kernelpac.certificates.clusters.stability import StabilityCertificate, stability_certificate
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.grouped_rows import about_groups, equal_rows_of_each_group
from kernelpac.certificates.split import pilot_size, split_rows
from kernelpac.core.clustering.matching import best_matching, overlaps, renumbered
from kernelpac.core.streams import stream
from kernelpac.estimators import inputs
from kernelpac.estimators.clustering.recipe import Recipe, n_clusters_after, rows_to_learn_from
from kernelpac.estimators.planning import without_group_column
from kernelpac.learners.clusters import ClusterModel

# With fewer, arbitrary cuts of a cloud would too often all agree. Each one more costs a fit.
N_REFITS = 4
# A refit finds a cluster from this Jaccard overlap, which it cannot reach by putting every row in one.
OVERLAP_OF_CLUSTER = 0.8
# A small sample's graph now and then breaks in the wrong place, so one refit may miss a true cluster.
MISSES_FORGIVEN = 1
# The numbers of the two refits that share no draw.
_PAIR = (0, 1)
# Refits on more draws would take longer than the fit that they check.
_MOST_DRAWS_IN_REFIT = 6000
# The pair and its counted rows come from this many draws at most, of which 40% is the limit above.
MOST_DRAWS = 15_000
# The later refits learn from this share of the draws, which leaves them few in common with the model...
_SHARE_IN_SMALL_REFIT = 0.25
# ...but if half allow it, from this many, since with fewer a true cluster too often breaks...
_FEWEST_IN_SMALL_REFIT = 300
# ...and from this many a cluster.
_FEWEST_IN_REFIT_CLUSTER = 100
# The stability bound splits the draws in three, and no part may be nearly empty.
_FEWEST_FOR_STABILITY = 10
# A cluster is stable from this mean Jaccard overlap with its matches (Hennig, 2008).
STABLE_OVERLAP = 0.75
# A round cloud in few columns has few cuts, and four refits often overlap that much by chance.
_STABLE_OVERLAP_IN_CLOUD = 0.9
_NOT_LABELLED = -1


@dataclass(frozen=True)
class Original:
    """What the refits need of the model that they check: all rows after its preprocessor, and its k."""

    prepared: Rows
    n_clusters: int
    # Whether its clusters are known to run into each other.
    is_one_cloud: bool = False


class Refit:
    """A partition learned from some of the rows. ``prepared`` holds all of them, as it sees them."""

    def __init__(self, model: ClusterModel, prepared: Rows) -> None:
        self.model = model
        self._prepared = prepared
        self._labels = np.full(len(prepared), _NOT_LABELLED)

    def labels(self, positions: np.ndarray) -> np.ndarray:
        """The clusters of the rows at these positions. No row is labelled twice."""
        missing = np.unique(positions[self._labels[positions] == _NOT_LABELLED])
        if len(missing):
            self._labels[missing] = self.model.predict(self._prepared[missing])
        return np.asarray(self._labels[positions])


class Refits:
    """The refits of one clustering on one set of rows. Each is made when it is first needed, and kept.

    Every random choice has a stream of its own, so no answer depends on what was asked before it.
    ``original`` is None for an estimator that is not fitted, which has only its stability to report.
    """

    def __init__(
        self,
        recipe: Recipe,
        rows: Rows,
        plan: DrawPlan,
        seed: int,
        original: Original | None = None,
        *,
        thinned: bool = True,
    ) -> None:
        self._recipe = recipe
        self._rows = rows
        self._plan = plan
        self._seed = seed
        self._original = original
        self._n_draws = min(plan.n_draws, MOST_DRAWS) if thinned else plan.n_draws
        self._draws_in_pair_fit = pilot_size("stability", self._n_draws) // 2
        self._pair: dict[int, Refit] = {}
        self._others: dict[str, Refit] = {}

    def check(self, original: Original) -> None:
        """Turn to this model. Only the refits that depend on an earlier one are dropped."""
        if self._original is not None and self._original.n_clusters != original.n_clusters:
            self._others.clear()
        self._original = original

    def labels_of_each(self, positions: np.ndarray) -> Iterator[np.ndarray]:
        """How each refit labels some rows, with as many clusters as the model has."""
        stage("Refitting on random parts")
        # The pair is always needed. But a user's preprocessor may not be safe to fit in two threads.
        at_once = 1 if self._recipe.preprocessor_learns else len(_PAIR)
        by_pair = list(map_in_threads(lambda number: self._labels_by_pair(number, positions), _PAIR, at_once))
        for number in track(range(N_REFITS), "Refitting on random parts", N_REFITS):
            labels = by_pair[number] if number in _PAIR else None
            if labels is None:
                labels = self._labels_like_original(f"refit {number}", self._part(number), positions)
            yield labels

    def labels_from_unseen(self, counted: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The labels of one more refit, on the model's ``counted`` rows, which it never learned from."""
        chosen = np.sort(self._stream("unseen rows").permutation(counted)[:_MOST_DRAWS_IN_REFIT])
        return self._labels_like_original("refit on unseen rows", chosen, positions)

    def reproducible(self, labels: np.ndarray) -> np.ndarray:
        """Flag the model's ``labels`` that every refit gives too, provided that some cluster is stable.

        Arbitrary cuts leave some rows together by chance, hence the second condition. If only one refit
        misses a cluster, it has no say on that cluster's rows.
        """
        assert self._original is not None
        n_clusters = self._original.n_clusters
        if n_clusters == 1:
            return np.ones(len(labels), dtype=bool)
        if not self._draws_in_pair_fit:
            return np.zeros(len(labels), dtype=bool)
        by_refit = [renumbered(found, labels) for found in self.labels_of_each(np.arange(len(labels)))]
        overlap = np.array([overlaps(labels, found, n_clusters) for found in by_refit])
        misses = overlap < OVERLAP_OF_CLUSTER
        excused = misses & (misses.sum(axis=0) <= MISSES_FORGIVEN)
        stable = _STABLE_OVERLAP_IN_CLOUD if self._original.is_one_cloud else STABLE_OVERLAP
        if overlap.mean(axis=0).max() < stable:
            return np.zeros(len(labels), dtype=bool)
        return np.asarray(np.all((np.array(by_refit) == labels) | excused[:, labels], axis=0))

    def stability(self, confidence: float, n_clusters: int | None) -> StabilityCertificate:
        """Match the pair's labels on its own rows, and count disagreements on rows that neither saw.

        ``n_clusters`` is the model's, if there is one. It bears on the wording alone.
        """
        plan = self._plan
        if plan.n_draws < _FEWEST_FOR_STABILITY:
            unit = "rows" if plan.draws is None else "groups"
            raise ValueError(
                f"Stability needs at least {_FEWEST_FOR_STABILITY} {unit} to split in three, "
                f"not {plan.n_draws}."
            )
        first, second = (self._from_scratch(number) for number in _PAIR)
        rng = self._stream("stability")
        n_seen = 2 * self._draws_in_pair_fit
        seen = equal_rows_of_each_group(self._ranked(0, n_seen), plan.draws, rng)
        unseen = equal_rows_of_each_group(self._ranked(n_seen, self._n_draws), plan.draws, rng)

        counts = [first.model.n_clusters, second.model.n_clusters]
        partners = best_matching(first.labels(seen), second.labels(seen), max(counts))
        disagree = partners[first.labels(unseen)] != second.labels(unseen)
        certificate = stability_certificate(disagree, plan.budget(confidence, seen))
        if min(counts) == 1:
            certificate = certificate.withheld(
                "a fit on part of the data finds only one cluster, which proves nothing"
            )
        elif n_clusters is not None and set(counts) != {n_clusters}:
            differing = f"They have {counts[0]} and {counts[1]} clusters, where the model has {n_clusters}."
            certificate = certificate.qualified(scope=[differing])
        stated: StabilityCertificate = plan.stated_in(about_groups(certificate, plan.draws))
        return stated

    def _labels_by_pair(self, number: int, positions: np.ndarray) -> np.ndarray | None:
        """None if that refit's labels cannot be compared with the model's."""
        assert self._original is not None
        try:
            refit = self._from_scratch(number)
            if refit.model.n_clusters != self._original.n_clusters:
                return None
            return refit.labels(positions)
        except ValueError:
            # A user's preprocessor may need more rows, to know every category.
            return None

    def _from_scratch(self, number: int) -> Refit:
        """One of the pair. It owes nothing to the model or to any row but its own."""
        if number in self._pair:
            return self._pair[number]
        recipe = self._recipe
        rng = self._stream(f"pair {number}")
        pilot = rows_to_learn_from(self._part(number), self._plan, rng)
        if recipe.n_clusters is not None and recipe.n_clusters > len(pilot):
            raise ValueError(
                f"Stability needs {recipe.n_clusters} rows for each of its two fits, not {len(pilot)}."
            )
        self._pair[number] = self._learned(pilot, recipe.n_clusters, rng)
        return self._pair[number]

    def _learned(self, pilot: np.ndarray, n_clusters: int | None, rng: np.random.Generator) -> Refit:
        recipe = self._recipe
        if self._original is not None and not recipe.preprocessor_learns:
            return self._on_prepared_rows(pilot, n_clusters, rng)
        unfitted = without_group_column(recipe.preprocessor, self._plan)
        # A stream of its own, so that the learner draws the same whether or not this step is skipped.
        preprocessor = inputs.fit_preprocessor(
            unfitted, self._rows[pilot], None, self._stream("preprocessor")
        )
        own_rows = inputs.preprocessed(self._rows[pilot], preprocessor, keep=True)
        model = recipe.learn(own_rows, rng, n_clusters_after(preprocessor, n_clusters))
        return Refit(model, inputs.preprocessed(self._rows, preprocessor))

    def _on_prepared_rows(self, pilot: np.ndarray, n_clusters: int | None, rng: np.random.Generator) -> Refit:
        assert self._original is not None
        prepared = self._original.prepared
        return Refit(self._recipe.learn(prepared[pilot], rng, n_clusters), prepared)

    def _labels_like_original(self, purpose: str, part: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The labels of a refit on ``part``, which is asked for the model's number of clusters."""
        assert self._original is not None
        rng = self._stream(purpose)
        pilot = rows_to_learn_from(part, self._plan, rng)
        n_clusters = min(self._original.n_clusters, len(pilot))
        try:
            if purpose not in self._others:
                self._others[purpose] = self._learned(pilot, n_clusters, rng)
            return self._others[purpose].labels(positions)
        except ValueError:
            # A user's preprocessor may need more rows, to know every category. Only then is the model's used.
            self._others[purpose] = self._on_prepared_rows(pilot, n_clusters, rng)
            return self._others[purpose].labels(positions)

    def _part(self, number: int) -> np.ndarray:
        """The rows that one of the refits learns from."""
        if number in _PAIR:
            return self._ranked(number * self._draws_in_pair_fit, (number + 1) * self._draws_in_pair_fit)
        n_draws = self._plan.n_draws
        assert self._original is not None
        for_clusters = _FEWEST_IN_REFIT_CLUSTER * self._original.n_clusters
        wanted = max(round(_SHARE_IN_SMALL_REFIT * n_draws), _FEWEST_IN_SMALL_REFIT, for_clusters)
        size = min(wanted, n_draws // 2, _MOST_DRAWS_IN_REFIT)
        return split_rows(len(self._rows), size, self._stream(f"part {number}"), self._plan.draws).pilot

    def _ranked(self, start: int, stop: int) -> np.ndarray:
        """The rows of the draws that have these places in one random order, which ignores their values."""
        ranks = self._stream("order").permutation(self._plan.n_draws)
        if self._plan.draws is not None:
            ranks = ranks[self._plan.draws]
        return np.flatnonzero((start <= ranks) & (ranks < stop))

    def _stream(self, purpose: str) -> np.random.Generator:
        return stream(f"refits: {purpose}", self._seed)
