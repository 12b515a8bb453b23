"""The profiles of a table's clusters, in the table's own units and words."""

import math
from dataclasses import dataclass

from kernelpac.learners.profiles.clusters import Profiles
from kernelpac.learners.profiles.contrasts import Fact
from kernelpac.learners.profiles.rules import Condition, Description
from kernelpac.learners.profiles.traits import GAP, NumberTrait, Trait
from kernelpac.reports.page import amount

# A wider table would not fit the page.
_MOST_CLUSTERS = 12
# Columns named beside a fact that they repeat.
_ECHOES_NAMED = 6
# A longer name or level would bury the rule that it is part of.
_LONGEST_TEXT = 60


@dataclass(frozen=True)
class FactInWords:
    """A trait, its value in a cluster and in all rows, and a sentence on the columns that repeat it."""

    name: str
    here: str
    overall: str
    echoes: str


@dataclass(frozen=True)
class ProfileInWords:
    """The facts about a cluster, its rule, and how well that fits. Without a rule, both are empty."""

    facts: list[FactInWords]
    rule: str
    fit: str


@dataclass(frozen=True)
class Comparison:
    """For each trait shown, its name and its values: in all rows, then in each of the first clusters."""

    n_clusters: int
    lines: list[tuple[str, list[str]]]


def profile_in_words(profiles: Profiles | None, label: int) -> ProfileInWords | None:
    """One cluster's profile. None if there are no profiles, or no other cluster to set it apart from."""
    if profiles is None or len(profiles.clusters) == 1:
        return None
    profile = profiles.clusters[label]
    told = {fact for earlier in profiles.clusters[:label] for fact in earlier.facts}
    # The columns that repeat a fact are named where it first appears.
    facts = [_fact(Fact(fact.trait) if fact in told else fact, label) for fact in profile.facts]
    if profile.description is None:
        return ProfileInWords(facts, "", "")
    rules = [" and ".join(map(_condition, rule)) for rule in profile.description.rules]
    return ProfileInWords(facts, "; or ".join(rules), _fit(profile.description))


def comparison(profiles: Profiles | None) -> Comparison | None:
    """The clusters side by side. None if there is nothing to compare."""
    if profiles is None or len(profiles.clusters) == 1 or not profiles.compared:
        return None
    n_shown = min(len(profiles.clusters), _MOST_CLUSTERS)
    lines = [
        (_name(trait), [_value(trait, at) for at in (-1, *range(n_shown))]) for trait in profiles.compared
    ]
    return Comparison(n_shown, lines)


def _fact(fact: Fact, label: int) -> FactInWords:
    echoes = ", ".join(map(_short, fact.echoes[:_ECHOES_NAMED]))
    if len(fact.echoes) > _ECHOES_NAMED:
        echoes += f" and {len(fact.echoes) - _ECHOES_NAMED:,} more"
    sentence = f"The same fact shows in {echoes}." if echoes else ""
    return FactInWords(_name(fact.trait), _value(fact.trait, label), _value(fact.trait, -1), sentence)


def _name(trait: Trait) -> str:
    if isinstance(trait, NumberTrait):
        return f"{_short(trait.column)}, {'mean' if trait.is_mostly_one_value else 'median'}"
    return f"{_short(trait.column)} is {_level(trait.level)}"


def _value(trait: Trait, position: int) -> str:
    """The typical value in a cluster, or in all rows for the position −1."""
    value = float(trait.typical[position])
    if math.isnan(value):
        return "–"
    if not isinstance(trait, NumberTrait):
        return _whole_percent(value)
    # A column may hold years, which take no separator.
    return amount(value, min(abs(value) / 100, trait.spread or math.inf)).replace(",", "")


def _condition(condition: Condition) -> str:
    trait = condition.trait
    column = _short(trait.column)
    if isinstance(trait, NumberTrait):
        # The shortest text that is exactly the threshold, since the fit was measured with that.
        threshold = repr(condition.threshold).removesuffix(".0")
        return f"{column} is {'at most' if condition.negated else 'over'} {threshold}"
    if not condition.negated:
        return f"{column} is {_level(trait.level)}"
    if trait.opposite is not None:
        return f"{column} is {_level(trait.opposite)}"
    return f"{column} is not {_level(trait.level)}"


def _fit(description: Description) -> str:
    if description.recall == description.precision == 1:
        return "That fits all of its rows, and no others."
    return (
        f"That fits {_whole_percent(description.recall)} of its rows, "
        f"and {_whole_percent(description.precision)} of the rows that fit are in it."
    )


def _whole_percent(share: float) -> str:
    """Only none reads as 0%, and only all as 100%."""
    if 0 < share < 0.005:
        return "under 1%"
    return f"{min(round(100 * share), 99) if share < 1 else 100}%"


def _level(level: str) -> str:
    return "missing" if level == GAP else f"“{_short(level)}”"


def _short(text: str) -> str:
    """A user's text on one line, free of the characters that would steer a terminal."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
