"""The loop that labels a collection: ask, learn, and audit once that is the quickest way to a certificate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernelpac.certificates.collection import (
    CollectionCertificate,
    Draw,
    certify_collection,
    is_refuted,
    log_wealth,
)
from kernelpac.certificates.split import delta_of_attempt
from kernelpac.core.labelling.geometry import N_CLUSTERS
from kernelpac.core.labelling.outlook import Outlook
from kernelpac.estimators.labelling.guessing import MIN_ANSWERS, Guesser
from kernelpac.estimators.labelling.progress import ANSWERED, GUESSED, SKIPPED, Progress

# Giving up an audit spends its δ, so it must look this much slower than a new one.
_MIN_GAIN_FROM_RESTART = 1.15


@dataclass(frozen=True)
class Step:
    """The next question, if any, and an estimate of how many remain. ``margins`` ranks the labels."""

    progress: Progress
    question: int | None
    n_to_go: int
    margins: np.ndarray


class Labeller:
    """Chooses the questions about one collection. ``entropy`` seeds its audits."""

    def __init__(self, guesser: Guesser, max_error: float, confidence: float, entropy: Sequence[int]) -> None:
        self.max_error = max_error
        self.confidence = confidence
        self._entropy = list(entropy)
        self.guesser = guesser

    def step(self, progress: Progress, answers_left: float = math.inf, shown: Sequence[Draw] = ()) -> Step:
        """Learn from all answers; start, continue or give up an audit; and pick the next question.

        ``shown`` are the audit's next draws, if they were made before and undone.
        """
        self.guesser.learn(progress)
        if not progress.draws:
            progress = self.guesser.with_guesses(progress)
        margins = self.guesser.margins(progress)
        if answers_left < 1 or self._is_aim_met(progress):
            return Step(progress, None, 0, margins)

        unanswered = _least_sure_first(progress, margins)
        outlook = self._outlook(progress, margins[unanswered])
        evidence = self._evidence_lacking(progress)
        n_to_go = outlook.answers_to_finish(evidence)
        if not progress.draws:
            n_to_go += max(MIN_ANSWERS - progress.n_asked, 0)
            audits_now = _should_start_audit(progress, outlook, evidence, answers_left)
            if audits_now:
                progress = replace(progress, attempt=progress.attempt + 1)
        elif progress.drawn is not None or shown or n_to_go > answers_left:
            audits_now = True
        elif self._is_restart_quicker(progress, outlook, margins[unanswered], n_to_go):
            return self.step(progress.without_audit(), answers_left)
        else:
            audits_now = not outlook.should_pause_audit(evidence)

        if audits_now and progress.drawn is None:
            if shown:
                draw = shown[0]._replace(wrong=None)
            else:
                bet = self._bet(progress, outlook, answers_left, n_to_go)
                draw = self._random_draw(progress, unanswered, outlook.weights, bet)
            progress = progress.with_draw(draw)
        if audits_now:
            question = progress.drawn
        elif progress.draws:
            question = int(unanswered[0])
        else:
            question = self.guesser.most_useful(progress, unanswered, margins)
        return Step(progress, question, math.ceil(min(n_to_go, answers_left, len(unanswered))), margins)

    def certificate(self, progress: Progress) -> CollectionCertificate:
        """What may be said now. Stopping at any time leaves it valid."""
        return certify_collection(
            progress.draws,
            n_items=progress.n_items,
            n_answered=progress.count(ANSWERED),
            n_skipped=progress.count(SKIPPED),
            attempt=progress.attempt,
            confidence=self.confidence,
        )

    def _too_many(self, progress: Progress) -> int:
        """The fewest wrong guesses that would break the aim."""
        # The addend keeps rounding from costing a whole item.
        n_allowed = math.floor(self.max_error * progress.n_items + 1e-9)
        n_skipped = progress.count(SKIPPED)
        # Skips count as wrong. If they alone break the aim, it is pursued for the guesses.
        if n_skipped <= n_allowed:
            n_allowed -= n_skipped
        return n_allowed + 1

    def _is_aim_met(self, progress: Progress) -> bool:
        too_many = self._too_many(progress)
        if progress.count(GUESSED) < too_many:
            return True
        delta = delta_of_attempt(self.confidence, progress.attempt)
        return bool(progress.draws) and is_refuted(progress.draws, too_many, delta)

    def _evidence_needed(self, attempt: int) -> float:
        """The logarithm of the wealth that this audit must reach."""
        return math.log(1 / delta_of_attempt(self.confidence, attempt))

    def _evidence_lacking(self, progress: Progress) -> float:
        """What the present audit still needs, or else what the next one will."""
        if not progress.draws:
            return self._evidence_needed(progress.attempt + 1)
        gathered = log_wealth(progress.draws, self._too_many(progress))[-1]
        return float(self._evidence_needed(progress.attempt) - gathered)

    def _outlook(self, progress: Progress, margins: np.ndarray) -> Outlook:
        chances = self.guesser.chances_wrong(margins)
        # Each wrong draw stands for as many labels as one over its chance.
        estimates = [draw.wrong * draw.stake / draw.rate for draw in progress.draws if draw.wrong is not None]
        return Outlook.of(chances, estimates, self._too_many(progress))

    def _is_restart_quicker(
        self, progress: Progress, outlook: Outlook, margins: np.ndarray, n_to_go: float
    ) -> bool:
        # New guesses would correct about half of the labels that the model has come to doubt.
        with_new_guesses = outlook.after_correcting(np.sum(margins < 0) / 2)
        n_after_restart = with_new_guesses.answers_to_finish(self._evidence_needed(progress.attempt + 1))
        return n_after_restart < n_to_go / _MIN_GAIN_FROM_RESTART

    def _bet(self, progress: Progress, outlook: Outlook, answers_left: float, n_to_go: float) -> float:
        """The share of the wealth to risk: for the aim, or for the lowest limit that the budget can reach."""
        limit: float = outlook.too_many
        if answers_left < n_to_go:
            n_draws = answers_left + len(progress.draws)
            reachable = outlook.forecast.limit_after(n_draws, self._evidence_needed(progress.attempt))
            limit = max(reachable, limit)
        return outlook.forecast.bet(limit)

    def _random_draw(
        self, progress: Progress, unanswered: np.ndarray, weights: np.ndarray, bet: float
    ) -> Draw:
        rng = np.random.default_rng([*self._entropy, progress.attempt, len(progress.draws)])
        chances = weights / weights.sum()
        chosen = rng.choice(len(chances), p=chances)
        rate = bet * float(chances.min())
        return Draw(item=int(unanswered[chosen]), stake=rate / float(chances[chosen]), rate=rate)


def _least_sure_first(progress: Progress, margins: np.ndarray) -> np.ndarray:
    """The items that have only a guess."""
    unanswered = np.flatnonzero(progress.status == GUESSED)
    return unanswered[np.argsort(margins[unanswered], kind="stable")]


def _should_start_audit(progress: Progress, outlook: Outlook, evidence: float, answers_left: float) -> bool:
    # A small budget cannot wait for the usual number of answers, but the medoids still come first.
    n_for_learning = min(MIN_ANSWERS, answers_left / 2)
    n_for_medoids = min(N_CLUSTERS, 2 * answers_left)
    if progress.count(ANSWERED) < max(n_for_learning, n_for_medoids):
        return False
    return outlook.should_start_audit(evidence, answers_left, progress.n_items)
