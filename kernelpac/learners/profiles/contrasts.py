"""Which traits set a cluster apart from all rows, and which of those say the same thing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernelpac.learners.profiles.traits import LevelTrait, NumberTrait, Trait

# Rows on which numbers are ranked and traits compared: enough for either to within a few points.
_ROWS_COMPARED = 4000
# However many clusters share those rows, each gets this many.
_FEWEST_FROM_CLUSTER = 20
# Two traits that correlate this much, either way, are one fact.
_SAME_FACT_CORRELATION = 0.95
# Two clusters look alike in a trait if their contrasts are this close.
_ALIKE_WITHIN = 0.3
# Contrasts that agree to so many decimals are tied, whatever the rounding of their sums.
_TIE_DECIMALS = 9


@dataclass(frozen=True)
class Fact:
    """A trait that marks a cluster, and the other columns that say the same."""

    trait: Trait
    echoes: tuple[str, ...] = ()


class Contrasts:
    """How far each trait in each cluster is from the same trait in all rows.

    A contrast is Somers' D, from −1 to 1: the chance that a member has more of the trait than a random row,
    less the chance that it has less. For a level that is the difference between two shares, so levels and
    numbers compete on one scale.
    """

    def __init__(
        self, traits: Sequence[Trait], labels: np.ndarray, n_clusters: int, rng: np.random.Generator
    ) -> None:
        self._traits = traits
        self._position_of = {trait: position for position, trait in enumerate(traits)}
        self._is_filled = np.bincount(labels, minlength=n_clusters) > 0
        order = rng.permutation(len(labels))
        reference = order[:_ROWS_COMPARED]
        # Each cluster has a part of its own, or a small one might be missed.
        from_each = max(_ROWS_COMPARED // n_clusters, _FEWEST_FROM_CLUSTER)
        shuffled_labels = labels[order]
        compared = np.concatenate(
            [order[shuffled_labels == label][:from_each] for label in range(n_clusters)]
        )
        compared_labels = labels[compared]
        n_compared = np.maximum(np.bincount(compared_labels, minlength=n_clusters), 1)

        self._contrasts = np.zeros((len(traits), n_clusters))
        self._signals = np.zeros((len(traits), len(compared)), dtype=np.float32)
        for position, trait in enumerate(traits):
            if isinstance(trait, NumberTrait):
                signal = _centred_ranks(trait.values[compared], trait.values[reference])
                self._contrasts[position] = np.bincount(compared_labels, signal, n_clusters) / n_compared
            else:
                signal = trait.values[compared].astype(float)
                self._contrasts[position] = np.nan_to_num(trait.typical[:-1] - trait.typical[-1])
            signal -= signal.mean()
            self._signals[position] = signal / (np.linalg.norm(signal) or 1)
        self._contrasts = self._contrasts.round(_TIE_DECIMALS)

    def columns_by_contrast(self, label: int | None = None) -> list[str]:
        """The columns, from the one that most sets this cluster apart, or any cluster, to the least."""
        contrasts = self._contrasts if label is None else self._contrasts[:, [label]]
        order = np.argsort(-np.abs(contrasts).max(axis=1), kind="stable")
        return list(dict.fromkeys(self._traits[position].column for position in order))

    def facts(self, label: int, least_contrast: float, most: int) -> list[Fact]:
        """What marks a cluster, strongest first. Each column speaks once, by its strongest trait."""
        contrasts = self._contrasts[:, label]
        # Of two levels that say the same, the one that the cluster has reads better than the one it lacks.
        is_level = np.array([isinstance(trait, LevelTrait) for trait in self._traits], dtype=bool)
        is_lacking = is_level & (contrasts < 0)
        strongest: dict[str, int] = {}
        for position in np.lexsort((is_lacking, -np.abs(contrasts))).tolist():
            if abs(contrasts[position]) > least_contrast:
                strongest.setdefault(self._traits[position].column, position)
        return self._folded(list(strongest.values()), most)

    def against_lookalike(self, label: int, facts: Sequence[Fact]) -> list[Fact]:
        """One more fact, if another cluster has nearly the same ``facts`` and some trait parts them."""
        if not facts:
            return []
        differences = np.abs(self._contrasts - self._contrasts[:, [label]])
        distances = differences[[self._position_of[fact.trait] for fact in facts]].max(axis=0)
        distances[label] = np.inf
        distances[~self._is_filled] = np.inf
        nearest = distances.argmin()
        telling = int(differences[:, nearest].argmax())
        if distances[nearest] < _ALIKE_WITHIN <= differences[telling, nearest]:
            return [Fact(self._traits[telling])]
        return []

    def distinct(self, traits: Sequence[Trait], most: int) -> list[Trait]:
        """The first traits that repeat no earlier one."""
        positions = [self._position_of[trait] for trait in dict.fromkeys(traits)]
        return [fact.trait for fact in self._folded(positions, most)]

    def _folded(self, positions: list[int], most: int) -> list[Fact]:
        """A fact for each of the first traits, which takes in the later ones that say the same."""
        facts: list[Fact] = []
        left = np.array(positions, dtype=int)
        while len(left) and len(facts) < most:
            first = left[0]
            left = left[1:]
            is_echo = np.abs((self._signals @ self._signals[first])[left]) >= _SAME_FACT_CORRELATION
            echoes = tuple(self._traits[position].column for position in left[is_echo])
            facts.append(Fact(self._traits[first], echoes))
            left = left[~is_echo]
        return facts


def _centred_ranks(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """For each value, the share of the ``reference`` below it less the share above it. A gap gets 0."""
    ordered = np.sort(reference[~np.isnan(reference)])
    n_below = np.searchsorted(ordered, values, side="left")
    n_above = len(ordered) - np.searchsorted(ordered, values, side="right")
    return np.where(np.isnan(values), 0.0, (n_below - n_above) / max(len(ordered), 1))
