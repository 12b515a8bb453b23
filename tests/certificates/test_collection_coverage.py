"""The audit of a collection's labels holds against the known number of wrong ones, and is tight."""

import math

import numpy as np
import pytest
from coverage_check import assert_covers, assert_covers_with_power

import kernelpac
from kernelpac.certificates.collection import Bet, most_wrong
from kernelpac.certificates.split import delta_of_attempt
from kernelpac.datasets.request import Request
from kernelpac.estimators.labelling.progress import GUESSED
from kernelpac.jobs.labelling.edits import Move
from kernelpac.jobs.labelling.opening import open_session
from kernelpac.jobs.labelling.session import Settings


def audited(rng, wrong, weights, n_draws):
    draws, left = [], np.ones(len(wrong), bool)
    for _ in range(n_draws):
        chances = weights * left / (weights @ left)
        item, rate = rng.choice(len(wrong), p=chances), 0.5 * chances[left].min()
        draws.append(Bet(rate / chances[item], rate, bool(wrong[item])))
        left[item] = False
    return draws, left


@pytest.mark.parametrize("favoured", ["the wrong ones", "the right ones", "none"])
def test_the_limit_holds_however_the_draws_are_weighted(favoured):
    wrong = np.arange(2000) < 400
    weights = {"the wrong ones": 1.0 + 2 * wrong, "the right ones": 3.0 - 2 * wrong, "none": np.ones(2000)}[
        favoured
    ]

    def missed(seed):
        draws, left = audited(np.random.default_rng(seed), wrong, weights, 60)
        return most_wrong(draws, int(left.sum()), 0.1) < wrong[left].sum()

    assert_covers_with_power(missed, 80, 0.1)


def test_all_attempts_together_spend_delta():
    assert 0.0499 < sum(delta_of_attempt(0.95, attempt) for attempt in range(1, 5000)) <= 0.05


def test_clean_labels_cost_little_more_than_any_audit_must():
    y = np.arange(2000) % 2
    X = np.random.default_rng(0).normal(size=(2000, 5)) + 10 * y[:, None]
    certificate = kernelpac.label(X, lambda items: y[items]).certificate
    assert certificate.bound <= 0.05
    assert 0.9 < certificate.n / (math.log(0.05) / math.log(0.95)) < 1.25


@pytest.mark.slow
@pytest.mark.parametrize("budget", [None, 70], ids=["one run", "restarts"])
def test_labels_that_cannot_be_predicted_are_covered_through_failed_audits(budget):
    # One label in six is flipped at random, so audits begin in good faith and fail.
    attempts, ends = [], []

    def missed(seed):
        rng = np.random.default_rng(seed)
        side = np.arange(400) % 2
        X, y = rng.normal(size=(400, 3)) + 8 * side[:, None], side ^ (rng.random(400) < 1 / 6)
        table, any_false = None, False
        for _ in range(4):
            result = kernelpac.label(
                X, lambda items: y[items], 0.12, budget, table, confidence=0.9, seed=seed
            )
            # Without its draws, an audit that has not passed is lost, and the next must pay anew.
            table, certificate = result.table.assign(draw=""), result.certificate
            any_false |= np.mean(table["label"].to_numpy() != y) > certificate.bound
            if certificate.bound <= 0.12:
                break
        attempts.append(certificate.attempt)
        ends.append(certificate.n_answered)
        return any_false

    assert_covers(sum(missed(seed) for seed in range(10)), 10, 0.1)
    assert budget is None or max(attempts) > 1
    assert np.median(ends) < 352


def misses_with_slips_and_edits(seed):
    """Whether any claim or class size is false for a person who slips, corrects guesses and undoes."""
    rng = np.random.default_rng(seed)
    side = np.arange(300) % 2
    X = rng.normal(size=(300, 3)) + 8 * side[:, None]
    y = side ^ (rng.random(300) < 0.2)
    # Each item's answers are fixed beforehand. The first slips now and then, but never onto the likely guess.
    first = np.where((rng.random(300) < 0.08) & (y == side), 1 - y, y)
    session = open_session(Request(X), Settings(0.3, 0.9, seed, budget=110, classes=["0", "1"]))
    asked = set()
    missed = False
    while session.question is not None:
        item = session.question
        session.answer(str((y if item in asked else first)[item]))
        asked.add(item)
        if rng.random() < 0.1:
            session.undo()
        progress = session.progress
        wrong = np.flatnonzero((progress.status == GUESSED) & (progress.labels != y))
        missed |= len(wrong) > round(session.certificate.bound * 300)
        truth = np.where(progress.status == GUESSED, y, progress.labels)
        if session.question is None:
            counts = session.counts().set_index("class").loc["1"]
            missed |= not counts["lower"] <= truth.sum() <= counts["upper"]
        elif progress.audit is not None and len(wrong) and rng.random() < 0.1:
            # Knowing the draws so far, the person corrects guesses of their own choice.
            session.act([Move([int(item)], int(y[item])) for item in wrong[:2]])
    return missed


@pytest.mark.slow
def test_the_claim_holds_at_every_moment_through_slips_edits_and_undos():
    assert_covers_with_power(misses_with_slips_and_edits, 10, 0.1)
