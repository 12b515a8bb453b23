"""All the claims of a decision certificate hold together, and its rules give little away."""

import numpy as np
import pytest
from coverage_check import assert_covers, assert_covers_with_power, assert_has_power
from scipy.special import log_softmax, softmax

from kernelpac.certificates.decisions.bounds import Scored, Targets, certified_rules
from kernelpac.certificates.split import Budget, Split
from kernelpac.core.classification.rules import class_leads
from kernelpac.core.order_statistics import fewest_scores, reached_threshold

CLASSES = ["ant", "bee", "cow"]
# A low confidence makes misses common enough to count.
CONFIDENCE = 0.7


def population(kind):
    """A finite source, so that every rate is known exactly."""
    rng = np.random.default_rng(0)
    logits = 3 * rng.normal(size=(20_000, 3)) + [1, 0, -1]
    codes = (softmax(logits, axis=1).cumsum(axis=1) < rng.random((20_000, 1))).sum(axis=1)
    if kind == "poor":
        logits = 0.3 * logits + 2 * rng.normal(size=logits.shape)
    logits = np.round(logits / 2) if kind == "tied" else logits
    leads = class_leads(log_softmax(logits, axis=1), are_log_probabilities=True)
    return Scored(leads, codes, rng.random(20_000) < 0.03)


def certify(source, targets, seed, n=500, grouped=False, confidence=CONFIDENCE):
    rng = np.random.default_rng(seed)
    rows, draws = rng.integers(20_000, size=n), None
    if grouped:
        # Mistakes come in large groups, so counting rows would get every rate wrong.
        sizes = np.where(source.leads[rows].argmax(axis=1) == source.codes[rows], 5, 1)
        rows, draws = np.repeat(rows, sizes), np.repeat(np.arange(n), sizes)
    rehearsal, split = source.at(rng.integers(20_000, size=n)), Split.counting_all(len(rows), draws)
    return certified_rules(targets, CLASSES, rehearsal, source.at(rows), split, 2 * n, Budget(confidence), ())


def false_claims(source, rules, certificate):
    answers, sureness = rules.answers(source.leads)
    wrong, accepted = answers != source.codes, (sureness >= rules.acceptance) & ~source.unfamiliar
    held = {
        "bound": wrong.mean() <= certificate.bound,
        "unfamiliar": source.unfamiliar.mean() <= certificate.unfamiliar_share,
    }
    if certificate.accepted_bound is not None:
        held["accepted"] = wrong[accepted].sum() <= certificate.accepted_bound * accepted.sum()
        held["share"] = accepted.mean() >= certificate.accepted_share
    for name, recall in (certificate.recall or {}).items():
        own, called = source.codes == CLASSES.index(name), answers == CLASSES.index(name)
        held[name] = called[own].mean() >= recall and called[~own].mean() <= certificate.false_alarms[name]
    if (coverage := certificate.set_coverage) is not None:
        inside = source.true_leads >= rules.sets[source.codes]
        if isinstance(coverage, dict):
            held["sets"] = all(
                inside[source.codes == CLASSES.index(c)].mean() >= p for c, p in coverage.items()
            )
        else:
            held["sets"] = inside.mean() >= coverage
    return [claim for claim, true in held.items() if not true]


@pytest.mark.parametrize(
    ("kind", "grouped"), [("good", False), ("tied", False), ("poor", False), ("good", True)]
)
@pytest.mark.parametrize(
    "targets",
    [
        Targets(max_error=0.1),
        Targets(min_recall={"cow": 0.9}),
        Targets(min_recall={"cow": 0.9, "bee": 0.7}, coverage={"ant": 0.9, "cow": 0.8}),
        Targets(max_error=0.15, min_recall={"cow": 0.85}, coverage=0.9),
    ],
    ids=["abstain", "recall", "two recalls and sets", "all"],
)
def test_the_claims_hold_together(kind, grouped, targets):
    source = population(kind)
    assert_covers_with_power(
        lambda seed: false_claims(source, *certify(source, targets, seed, grouped=grouped)),
        60,
        1 - CONFIDENCE,
    )


@pytest.mark.parametrize(
    "targets", [Targets(max_error=0.1), Targets(min_recall={"cow": 0.9, "bee": 0.7}, coverage=0.9)]
)
def test_the_claims_hold_when_rounding_moves_tied_scores(targets):
    source = population("tied")
    later = [source._replace(leads=source.leads * (1 + 1e-6 * sign) + 1e-6 * sign) for sign in (-1, 1)]

    def missed(seed):
        certified = certify(source, targets, seed)
        return any(false_claims(moved, *certified) for moved in later)

    assert_covers_with_power(missed, 60, 1 - CONFIDENCE)


def test_abstaining_accepts_nearly_as_much_as_the_truth_allows():
    source = population("good")
    rules, certificate = certify(source, Targets(max_error=0.05), 0, n=8000, confidence=0.95)
    answers, sureness = rules.answers(source.leads)
    rates = np.cumsum((answers != source.codes)[np.argsort(-sureness)]) / np.arange(1, 20_001)
    most = np.flatnonzero(rates <= 0.05)[-1] / 20_000
    assert certificate.accepted_share > most - 0.12
    assert np.mean(sureness >= rules.acceptance) > most - 0.06


def test_recall_and_sets_overshoot_little():
    source = population("good")
    rules, _ = certify(source, Targets(min_recall={"cow": 0.9}, coverage=0.9), 0, n=8000, confidence=0.95)
    assert np.mean(rules.answers(source.leads)[0][source.codes == 2] == 2) < 0.93
    assert np.mean(source.true_leads >= rules.sets[0]) < 0.92


def test_an_order_statistic_spends_its_delta_and_no_more():
    def missed(seed):
        return reached_threshold(np.random.default_rng(seed).random(59), 0.95, 0.05)[0] > 0.05

    misses = sum(map(missed, range(1000)))
    assert_covers(misses, 1000, 0.05)
    assert_has_power(missed, 1000, 0.05)
    assert misses > 25
    assert fewest_scores(0.95, 0.05) == 59
    assert reached_threshold(np.arange(58.0), 0.95, 0.05)[1] == pytest.approx(0.05 ** (1 / 58))
