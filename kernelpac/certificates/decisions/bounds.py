"""Set a classifier's rules on counted rows, and certify them. See docs/decision-mathematics.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kernelpac.certificates.base import rounded_down, rounded_up
from kernelpac.certificates.classification import GIVEN_LABELS, independence
from kernelpac.certificates.decisions.statement import DecisionCertificate
from kernelpac.certificates.split import Budget, Split
from kernelpac.core.binomial import binomial_lower, binomial_upper
from kernelpac.core.classification import abstention
from kernelpac.core.classification.rules import CLEARANCE, Rules, moved
from kernelpac.core.order_statistics import fewest_scores, reached_threshold

# Shares of δ, in proportion. A target's δ shapes its rule; the others only widen a limit a little.
_WEIGHTS = {
    "max_error": 20,
    "min_recall": 20,
    "coverage": 20,
    "bound": 2,
    "share": 1,
    "alarms": 2,
    "unfamiliar": 1,
}
_HALVING_SEED = 1


@dataclass(frozen=True)
class Targets:
    """What the user asked for, with classes by name."""

    max_error: float | None = None
    min_recall: Mapping[Any, float] | None = None
    coverage: float | Mapping[Any, float] | None = None

    @property
    def weights(self) -> dict[str, int]:
        """The claims that are made, each with its weight in δ."""
        asked = {"max_error": self.max_error, "min_recall": self.min_recall, "coverage": self.coverage}
        asked |= {"share": self.max_error, "alarms": self.min_recall}
        weights = {claim: weight for claim, weight in _WEIGHTS.items() if asked.get(claim, True)}
        return weights if any(asked.values()) else {"bound": 20, "unfamiliar": 1}

    def deltas(self, budget: Budget, claims: Sequence[str] | None = None) -> dict[str, float]:
        """Share out δ among the claims, or among some of them."""
        weights = {claim: self.weights[claim] for claim in claims or self.weights}
        return {claim: budget.spend(weight / sum(weights.values())) for claim, weight in weights.items()}


class Acceptance(NamedTuple):
    """The least score that is accepted, a lower limit on the share that reaches it, and why none may."""

    threshold: float
    share: float
    shortfalls: tuple[str, ...]


class Scored(NamedTuple):
    """Rows that the model did not learn from. A class that it does not know has the code −1."""

    leads: np.ndarray
    codes: np.ndarray
    unfamiliar: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Scored"], n_classes: int) -> "Scored":
        """The rows of all the parts, of which there may be none."""
        empty = (np.empty((0, n_classes)), np.empty(0, np.intp), np.empty(0, bool))
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def at(self, positions: np.ndarray) -> "Scored":
        """Some of the rows."""
        return Scored(*(values[positions] for values in self))

    @property
    def true_leads(self) -> np.ndarray:
        """Each row's lead for its own class."""
        return np.where(self.codes < 0, -np.inf, self.leads[np.arange(len(self.codes)), self.codes])


def certified_rules(
    targets: Targets,
    classes: Sequence[Any],
    rehearsal: Scored,
    counted: Scored,
    split: Split,
    n_labelled: int,
    budget: Budget,
    assumptions: tuple[str, ...],
) -> tuple[Rules, DecisionCertificate]:
    """The rules that meet ``targets``, with their certificate.

    ``classes`` name the columns of the leads. ``rehearsal`` holds pilot rows with out-of-sample leads, and
    ``counted`` the rows of ``split.counted``. ``n_labelled`` is the number of draws, for advice only.
    """
    delta = targets.deltas(budget)
    counted = counted.at(split.random_row_of_each_draw())
    n, shortfalls = split.n, list[str]()
    n_flagged = int(counted.unfamiliar.sum())
    limits: dict[str, Any] = {"unfamiliar_share": binomial_upper(n_flagged, n, delta["unfamiliar"])}

    setting = testing = counted
    if targets.min_recall and targets.max_error:
        # Groups come in the file's order, and a file may be sorted by class.
        order = np.random.default_rng(_HALVING_SEED).permutation(n)
        setting, testing = counted.at(order[: n // 2]), counted.at(order[n // 2 :])
    rules = Rules({})
    if targets.min_recall:
        rules, limits["recall"] = _recall_rules(targets.min_recall, classes, setting, delta["min_recall"])
    # Each recall threshold is one row's lead, or absent. A limit on the same rows pays for that choice.
    n_chosen = len(targets.min_recall or ()) if testing is setting else 0
    answers, leads = rules.answers(testing.leads)
    # A row that rounding could tip counts against every limit, with the most sureness that it could have.
    unsettled = rules.unsettled(testing.leads)
    wrong = (answers != testing.codes) | unsettled

    def upper(events: np.ndarray, level: float, n_left_out: int = n_chosen) -> float:
        level *= (n + 1.0) ** -n_left_out
        return binomial_upper(int(events.sum()), len(events) - n_left_out, level) if level else 1.0

    if targets.min_recall:
        level, limits["false_alarms"] = delta["alarms"] / len(targets.min_recall), {}
        advise = _adviser(shortfalls, "A recall of", n_labelled, len(setting.codes), counted, classes)
        for name, wanted in targets.min_recall.items():
            code = _code(classes, name)
            # A single threshold is set on its own class's rows, so the other rows are new to it.
            alarms = ((answers == code) | unsettled)[testing.codes != code]
            limits["false_alarms"][name] = (
                upper(alarms, level, n_chosen * (n_chosen > 1)) if code >= 0 else 0.0
            )
            advise(name, wanted, delta["min_recall"] / len(targets.min_recall), limits["recall"][name])
            if 0 < limits["recall"][name] < wanted:
                shortfalls[-1] += _price_of_least_score(limits["false_alarms"][name])
    if targets.max_error:
        practice, practice_leads = Rules({}).answers(rehearsal.leads)
        most = moved(np.where(unsettled, Rules({}).answers(testing.leads)[1], leads), 1)
        least = np.where(unsettled, -np.inf, moved(leads, -1))
        acceptance = certified_acceptance(
            (moved(practice_leads, -CLEARANCE), practice != rehearsal.codes),
            (np.where(testing.unfamiliar, np.nan, np.where(wrong, most, least)), wrong),
            len(leads),
            targets.max_error,
            delta,
            n_labelled,
            least=least,
        )
        rules = replace(rules, acceptance=acceptance.threshold)
        limits |= {"accepted_bound": targets.max_error, "accepted_share": acceptance.share}
        shortfalls += acceptance.shortfalls

    if targets.coverage:
        advise = _adviser(shortfalls, "A set coverage of", n_labelled, n, counted, classes)
        sets, limits["set_coverage"] = _set_rules(
            targets.coverage, classes, counted, delta["coverage"], advise
        )
        rules = replace(rules, sets=sets)

    return rules, DecisionCertificate(
        confidence=budget.confidence,
        method="holdout",
        n=n,
        assumptions=(independence(split), *assumptions, GIVEN_LABELS),
        bound=upper(wrong, delta["bound"]),
        observed=float(wrong.mean()) if len(wrong) else None,
        grouped=split.draws is not None,
        shortfalls=tuple(shortfalls),
        **limits,
    )


def certified_acceptance(
    practice: tuple[np.ndarray, np.ndarray],
    tested: tuple[np.ndarray, np.ndarray],
    n_expected: int,
    target: float,
    delta: Mapping[str, float],
    n_labelled: int,
    lowest: float = -np.inf,
    least: np.ndarray | None = None,
) -> Acceptance:
    """The most lenient threshold, from ``lowest`` up, at which at most ``target`` of the answers are wrong.

    ``practice`` plans the search and ``tested`` decides it; each is scores and mistakes. A score of NaN is
    never accepted, and ``n_expected`` of the tested rows are expected to have another. If rounding may lower
    the tested scores, the accepted share is counted on ``least``.
    """
    level, scored = delta["max_error"], ~np.isnan(tested[0])
    scores, wrong = (values[scored] for values in tested)
    plan = abstention.plan_tests(*practice, n_expected, target, level)
    plan = plan._replace(thresholds=np.maximum(plan.thresholds, lowest))
    threshold = abstention.most_lenient_passing(plan, scores, wrong, target, level)
    # An infinite threshold accepts nothing, not even an infinite score.
    surely = scores if least is None else least[scored]
    if threshold < np.inf and (n_accepted := int(np.sum(surely >= threshold))):
        share = binomial_lower(n_accepted, len(scored), delta["share"] / len(plan.thresholds))
        return Acceptance(threshold, share, ())
    needed = abstention.counted_rows_needed(scores, wrong, target, level / 2)
    return Acceptance(np.inf, 0.0, (_nothing_accepted(target, needed, len(scores), n_labelled),))


# Told of a class (or None for all), its target, the δ that it had, and the share that was certified.
_Adviser = Callable[[Any, float, float, float], None]


def _recall_rules(
    targets: Mapping[Any, float], classes: Sequence[Any], rows: Scored, delta: float
) -> tuple[Rules, dict[Any, float]]:
    rules, certified = Rules({}), {}
    for name, target in targets.items():
        code = _code(classes, name)
        # A row that an earlier class may claim is lost to this one.
        leads = np.where(rules.claims(moved(rows.leads, 1)) < 0, rows.true_leads, -np.inf)
        threshold, certified[name] = _threshold(
            leads[(rows.codes == code) & (code >= 0)], target, delta / len(targets)
        )
        if certified[name]:
            rules = Rules({**rules.recall, code: threshold})
    return rules, certified


def _set_rules(
    target: float | Mapping[Any, float], classes: Sequence[Any], rows: Scored, delta: float, advise: _Adviser
) -> tuple[np.ndarray, Any]:
    # Without a certified threshold, a class is in the set if it leads.
    thresholds = np.zeros(len(classes))
    if not isinstance(target, Mapping):
        threshold, share = _threshold(rows.true_leads, target, delta)
        advise(None, target, delta, share)
        return thresholds + (threshold if share else 0), share
    certified = {}
    for name, wanted in target.items():
        code = _code(classes, name)
        threshold, certified[name] = _threshold(
            rows.true_leads[(rows.codes == code) & (code >= 0)], wanted, delta / len(target)
        )
        if certified[name]:
            thresholds[code] = threshold
        advise(name, wanted, delta / len(target), certified[name])
    return thresholds, certified


def _threshold(leads: np.ndarray, target: float, delta: float) -> tuple[float, float]:
    """A lead of −∞ marks a row that no threshold can serve, so reaching it certifies nothing."""
    threshold, share = reached_threshold(leads, target, delta)
    return float(moved(threshold, -CLEARANCE)), share if threshold > -np.inf else 0.0


def _code(classes: Sequence[Any], name: Any) -> int:
    return classes.index(name) if name in classes else -1


def _adviser(
    shortfalls: list[str], what: str, n_labelled: int, n_used: int, counted: Scored, classes: Sequence[Any]
) -> _Adviser:
    def advise(name: Any, target: float, delta: float, certified: float) -> None:
        if certified >= target:
            return
        own = counted.codes == _code(classes, name) if name is not None else np.ones(len(counted.codes), bool)
        # Labels are split at random, so only some of the new ones would be counted.
        have = n_labelled * own.mean() if len(own) else 0
        needed = 1.2 * fewest_scores(target, delta) * (n_labelled / n_used if n_used else 2)
        whose = "" if name is None else f" of class {name!r}"
        remedy = f"roughly {_rough(needed - have)} more labels{whose} would do"
        if needed <= have:
            remedy = (
                "too many rows are of classes that the model never learned, or go to a class named earlier"
            )
        reached = f", only {rounded_down(100 * certified)}%" if certified else ""
        shortfalls.append(
            f"{what} {100 * target:.10g}%{whose.replace(' of ', ' for ', 1)} is not certified{reached}: "
            f"{remedy}."
        )

    return advise


def _price_of_least_score(false_alarms: float) -> str:
    return (
        " Until then the threshold is the lowest score in that class, which one odd row can drag down: "
        f"false alarms may reach {rounded_up(100 * false_alarms)}% of the other rows."
    )


def _nothing_accepted(target: float, needed: int | None, n_tested: int, n_labelled: int) -> str:
    """The sentence for a target that no threshold meets, with what would help."""
    opening = f"No answer is accepted, since an error of at most {100 * target:.10g}% could not be certified"
    if needed is None:
        return (
            f"{opening}: even the surest answers are wrong too often. It takes better features, corrected "
            "labels or a higher target, and not just more labels."
        )
    more = (needed - n_tested) * (n_labelled / n_tested if n_tested else 2)
    return f"{opening}: roughly {_rough(more)} more labels, of all classes, would do."


def _rough(count: float) -> str:
    return f"{max(1, int(float(f'{count:.2g}'))):,}"
