"""Short rules that pick out one cluster's rows, read from a shallow decision tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from kernelpac.learners.profiles.traits import NumberTrait, Trait

# A reader can hold this many conditions in mind...
_MOST_CONDITIONS = 4
# ...and this many alternatives.
_MOST_RULES = 2
# A condition has to raise the F1 score by this much to be worth reading.
_COST_OF_CONDITION = 0.015
# A second rule is harder to read than one more condition, so it has to gain this much besides.
_COST_OF_RULE = 0.03
# With a lower F1 score, rules would mislead more than they describe.
_LEAST_SCORE = 0.6
# The tree sees at most this many rows of the cluster, and as many of the others.
_ROWS_ON_EACH_SIDE = 2000
# A threshold is rounded as far as moves at most this many rows for each row of the cluster.
_SHARE_MOVED_BY_ROUNDING = 0.01
# So many digits tell any two floats apart.
_MOST_DIGITS = 17
# What scikit-learn gives as the child of a leaf.
_NO_CHILD = -1


@dataclass(frozen=True)
class Condition:
    """A number is above the ``threshold``, or a level is present. If ``negated``: at most, or absent."""

    trait: Trait
    negated: bool
    threshold: float = 0.0

    def holds(self) -> np.ndarray:
        """Whether each row meets it. A missing number is neither above a threshold nor below it."""
        values = self.trait.values
        if isinstance(self.trait, NumberTrait):
            return values <= self.threshold if self.negated else values > self.threshold
        return ~values if self.negated else values


# Conditions that must all hold.
Rule = tuple[Condition, ...]


@dataclass(frozen=True)
class Description:
    """Rules of which a row must meet one, and how well they pick out a cluster.

    ``recall`` is the share of the cluster that meets them. ``precision`` is the share of the rows
    that meet them which are in the cluster.
    """

    rules: tuple[Rule, ...]
    recall: float
    precision: float


def describe(traits: Sequence[Trait], is_member: np.ndarray, rng: np.random.Generator) -> Description | None:
    """The best short description of the flagged rows. None if there is no good one."""
    if not traits or is_member.all() or not is_member.any():
        return None
    candidates = list(_paths_of_tree(traits, is_member, rng))
    rules: list[Rule] = []
    covered = np.zeros(len(is_member), dtype=bool)
    while candidates and len(rules) < _MOST_RULES:
        best = max(candidates, key=lambda rule: _merit(rule, covered, is_member))
        best = _pruned(best, covered, is_member)
        if _merit(best, covered, is_member) <= _f1_score(covered, is_member) + _COST_OF_RULE:
            break
        rules.append(best)
        covered |= _meets(best)
    if _f1_score(covered, is_member) < _LEAST_SCORE:
        return None
    return Description(tuple(rules), float(covered[is_member].mean()), float(is_member[covered].mean()))


def _paths_of_tree(
    traits: Sequence[Trait], is_member: np.ndarray, rng: np.random.Generator
) -> Iterator[Rule]:
    """The way to each node of a tree that tells the members from the other rows."""
    sides = [np.flatnonzero(is_member), np.flatnonzero(~is_member)]
    drawn = [rng.choice(side, min(len(side), _ROWS_ON_EACH_SIDE), replace=False) for side in sides]
    sample = np.concatenate(drawn)
    # Each drawn row stands for its share of its side.
    weights = np.where(is_member[sample], len(sides[0]) / len(drawn[0]), len(sides[1]) / len(drawn[1]))
    values = np.column_stack([_without_gaps(trait, sample) for trait in traits])
    # The tree works in single precision, which would merge large numbers that lie close.
    ranks = np.array([np.unique(column, return_inverse=True)[1] for column in values.T], np.float32).T
    classifier = DecisionTreeClassifier(criterion="entropy", max_depth=_MOST_CONDITIONS, random_state=0)
    tree = classifier.fit(ranks, is_member[sample], sample_weight=weights).tree_

    reaches = tree.decision_path(ranks).toarray().astype(bool)
    may_move = _SHARE_MOVED_BY_ROUNDING * len(sides[0])
    paths: dict[int, Rule] = {0: ()}
    # A node is numbered before its children.
    for node in np.flatnonzero(tree.children_left != _NO_CHILD).tolist():
        feature = tree.feature[node]
        here = reaches[:, node]
        is_above = ranks[here, feature] > tree.threshold[node]
        threshold = _round_threshold(values[here, feature], is_above, weights[here], may_move)
        for child, negated in ((tree.children_left[node], True), (tree.children_right[node], False)):
            paths[child] = (*paths[node], Condition(traits[feature], negated, threshold))
            yield paths[child]


def _without_gaps(trait: Trait, positions: np.ndarray) -> np.ndarray:
    values = trait.values[positions].astype(float)
    if isinstance(trait, NumberTrait):
        values[np.isnan(values)] = trait.medians[-1]
    return values


def _round_threshold(values: np.ndarray, is_above: np.ndarray, weights: np.ndarray, may_move: float) -> float:
    """The number with the fewest digits that divides the values nearly as ``is_above`` does."""
    highest_below = float(values[~is_above].max())
    middle = (highest_below + float(values[is_above].min())) / 2
    for digits in range(1, _MOST_DIGITS):
        for exact in (middle, highest_below):
            threshold = float(f"{exact:.{digits}g}")
            if weights[(values > threshold) != is_above].sum() <= may_move:
                return threshold
    return highest_below


def _pruned(rule: Rule, covered: np.ndarray, is_member: np.ndarray) -> Rule:
    """The rule without the conditions that later ones made needless."""
    for condition in rule:
        shorter = tuple(other for other in rule if other is not condition)
        if shorter and _merit(shorter, covered, is_member) >= _merit(rule, covered, is_member):
            rule = shorter
    return rule


def _merit(rule: Rule, covered: np.ndarray, is_member: np.ndarray) -> float:
    """How well the rule does together with those that have ``covered`` some rows, less its length's cost."""
    return _f1_score(covered | _meets(rule), is_member) - _COST_OF_CONDITION * len(rule)


def _meets(rule: Rule) -> np.ndarray:
    return np.asarray(np.logical_and.reduce([condition.holds() for condition in rule]))


def _f1_score(picked: np.ndarray, is_member: np.ndarray) -> float:
    # scikit-learn's checks its input at each call, which takes a hundred times as long as this.
    n_right = np.count_nonzero(picked & is_member)
    return float(2 * n_right / (np.count_nonzero(picked) + np.count_nonzero(is_member)))
