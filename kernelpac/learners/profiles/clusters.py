"""Each cluster's typical values, the facts that mark it, and rules that pick it out."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pandas as pd

from kernelpac.blocks.threads import map_in_threads
from kernelpac.learners.profiles.contrasts import Contrasts, Fact
from kernelpac.learners.profiles.rules import Description, describe
from kernelpac.learners.profiles.traits import GAP, NumberTrait, Trait, traits_of

# Facts about one cluster that a reader takes in at a glance.
_MOST_FACTS = 5
# A fact parts a cluster from the other rows by more than this: for a level, 15 points of share.
_LEAST_CONTRAST = 0.15
# A rule chooses among this many columns, which keeps a wide table quick.
_COLUMNS_FOR_RULES = 20
# Lines of a table that compares the clusters, and still fits a screen.
_MOST_COMPARED = 12
# Digits of a share in profiles.csv.
_SHARE_DECIMALS = 4
# Digits of a median or a mean there: all but those that rounding errors reach.
_NUMBER_DIGITS = 12


@dataclass(frozen=True)
class Profile:
    """What marks one cluster. There is no ``description`` if no short rule picks it out."""

    facts: list[Fact]
    description: Description | None


@dataclass(frozen=True)
class Profiles:
    """A profile of each cluster, all ``traits`` with the most telling columns first, and a few to compare."""

    clusters: list[Profile]
    traits: list[Trait]
    compared: list[Trait]

    def to_frame(self) -> pd.DataFrame:
        """profiles.csv: a row for each statistic of a column, and a column for each cluster."""
        names = []
        values = []
        for trait in self.traits:
            if isinstance(trait, NumberTrait):
                names += [(trait.column, "median", ""), (trait.column, "mean", "")]
                values += [_without_noise(trait.medians), _without_noise(trait.means)]
            else:
                names.append((trait.column, "missing" if trait.level == GAP else "share", trait.level))
                values.append(trait.typical.round(_SHARE_DECIMALS))
        headers = [f"cluster_{label}" for label in range(len(self.clusters))]
        figures = pd.DataFrame(values, columns=[*headers, "all"])[["all", *headers]]
        return pd.DataFrame(names, columns=["column", "statistic", "level"]).join(figures)


def _without_noise(values: np.ndarray) -> np.ndarray:
    return np.array([float(f"{value:.{_NUMBER_DIGITS}g}") for value in values])


def profile_clusters(
    table: pd.DataFrame,
    numbers: Collection[str],
    labels: np.ndarray,
    n_clusters: int,
    rng: np.random.Generator,
) -> Profiles:
    """Describe the clusters of a table's rows. The columns named in ``numbers`` hold numbers."""
    traits = traits_of(table, numbers, labels, n_clusters)
    contrasts = Contrasts(traits, labels, n_clusters, rng)
    by_column: dict[str, list[Trait]] = defaultdict(list)
    for trait in traits:
        by_column[trait.column].append(trait)

    # A generator for each cluster, so that the order in which threads reach them changes nothing.
    own_rngs = rng.spawn(n_clusters)

    def profile_of(label: int) -> Profile:
        is_member = labels == label
        # A large cluster is much of "all rows", which shrinks its contrasts by the share outside it.
        least_contrast = _LEAST_CONTRAST * (1 - is_member.mean()) if n_clusters > 1 else 1.0
        facts = contrasts.facts(label, least_contrast, _MOST_FACTS)
        facts += contrasts.against_lookalike(label, facts)
        echoes = {column for fact in facts for column in fact.echoes}
        columns = [column for column in contrasts.columns_by_contrast(label) if column not in echoes]
        for_rules = [trait for column in columns[:_COLUMNS_FOR_RULES] for trait in by_column[column]]
        return Profile(facts, describe(for_rules, is_member, own_rngs[label]))

    profiles = list(map_in_threads(profile_of, range(n_clusters), n_clusters))
    ordered = [trait for column in contrasts.columns_by_contrast() for trait in by_column[column]]
    # Every cluster's first fact comes before any one's second. Numbers fill the lines that are left.
    in_turns = zip_longest(*(profile.facts for profile in profiles))
    telling = [fact.trait for turn in in_turns for fact in turn if fact is not None]
    telling += [trait for trait in ordered if isinstance(trait, NumberTrait)]
    return Profiles(profiles, ordered, contrasts.distinct(telling, _MOST_COMPARED))
