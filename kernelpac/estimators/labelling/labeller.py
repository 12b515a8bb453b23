"""The loop that labels a collection: ask, learn, and audit once that is the quickest way to a certificate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from kernelpac.certificates.collection import log_wealth
from kernelpac.certificates.split import delta_of_attempt
from kernelpac.core.labelling.outlook import Outlook
from kernelpac.estimators.labelling.audit import Audit, Draw
from kernelpac.estimators.labelling.claim import Claim
from kernelpac.estimators.labelling.guessing import Guesser
from kernelpac.estimators.labelling.progress import ANSWERED, GUESSED, REOPENED, SKIPPED, Progress
from kernelpac.estimators.labelling.repeats import answer_near_new_class, doubted_answer, doubted_draws

# Giving up an audit spends its δ, so it must look this much slower than a new one.
_MIN_GAIN_FROM_RESTART = 1.15
# Of more emptied labels than this, so many are asked about. The others are quicker to guess and to audit.
_MAX_REOPENED = 50

# Why an item is asked about: for better labels, as an audit's draw, or to check an earlier answer.
Kind: TypeAlias = Literal["learning", "audit", "again"]


@dataclass(frozen=True)
class Step:
    """The next question, if any, and an estimate of how many remain. ``margins`` ranks the labels.

    ``found`` is the claim as the last action left it, before any audit was given up or begun.
    """

    progress: Progress
    margins: np.ndarray
    found: Claim
    question: int | None = None
    kind: Kind = "learning"
    n_to_go: float = 0


class _Plan(NamedTuple):
    """A way to finish an audit: answer ``n_outright`` guesses that it does not cover, and draw on."""

    outlook: Outlook
    evidence: float
    n_outright: int

    @property
    def n_answers(self) -> float:
        """All that it is expected to take."""
        return self.n_outright + self.outlook.answers_to_finish(self.evidence)


class Labeller:
    """Chooses the questions about one collection. ``entropy`` seeds its audits."""

    def __init__(self, guesser: Guesser, max_error: float, confidence: float, entropy: Sequence[int]) -> None:
        self.max_error = max_error
        self.confidence = confidence
        self._entropy = list(entropy)
        self.guesser = guesser

    def step(self, progress: Progress, answers_left: float = math.inf) -> Step:
        """Learn from all answers; start, continue or give up an audit; and pick the next question."""
        progress = self._with_few_reopened(progress.with_draws_noted())
        self.guesser.learn(progress)
        claim = self._claim_with_guesses(progress)
        step = Step(claim.progress, self.guesser.margins(claim.progress), claim)
        if answers_left < 1:
            return step
        if not self._is_aim_met(claim):
            step = self._next_question(step, answers_left)
        else:
            step = self._owed_question(step) or step
        n_to_go = min(step.n_to_go, step.progress.count(GUESSED)) + step.progress.count(REOPENED)
        at_least = 0 if step.question is None else 1
        return replace(step, n_to_go=math.ceil(min(max(n_to_go, at_least), answers_left)))

    def _with_few_reopened(self, progress: Progress) -> Progress:
        reopened = np.flatnonzero(progress.status == REOPENED)
        if len(reopened) <= _MAX_REOPENED:
            return progress
        guessed_anew = np.random.default_rng(self._entropy).permutation(reopened)[_MAX_REOPENED:]
        status = progress.status.copy()
        status[guessed_anew] = GUESSED
        audit = progress.audit and progress.audit.without_cover_of(guessed_anew)
        return replace(progress, status=status, audit=audit)

    def _claim_with_guesses(self, progress: Progress) -> Claim:
        """The claim once the guesses are those of an audit that stands, and elsewhere the learner's."""
        guesses = self.guesser.with_guesses(progress).labels
        guessed = replace(progress, labels=np.where(progress.status == REOPENED, progress.labels, guesses))
        claim = Claim.of(guessed.with_frozen_guesses(), self.confidence)
        return replace(claim, progress=guessed) if claim.withdrawal else claim

    def _owed_question(self, step: Step) -> Step | None:
        """One that is asked whatever the claim says."""
        reopened = np.flatnonzero(step.progress.status == REOPENED)
        if len(reopened):
            return replace(step, question=int(reopened[0]), kind="again")
        older = answer_near_new_class(step.progress, self.guesser)
        return None if older is None else replace(step, question=older, kind="again")

    def _next_question(self, step: Step, answers_left: float) -> Step:
        claim = step.found
        progress = step.progress
        if claim.audit is None:
            planned = self._before_audit(step, answers_left)
        else:
            planned = self._during_audit(step, claim, claim.audit, answers_left)
        if claim.audit is not None and progress.drawn is not None:
            return planned
        # The plan's own question, and any draw that it made, are dropped unseen if another comes first.
        step = replace(step, n_to_go=planned.n_to_go)
        if owed := self._owed_question(step):
            return owed
        doubted = doubted_answer(progress, self.guesser, claim.audit)
        return planned if doubted is None else replace(step, question=doubted, kind="again")

    def _before_audit(self, step: Step, answers_left: float) -> Step:
        """Ask for better labels, or begin an audit."""
        progress = step.progress
        unanswered = _least_sure_first(progress.status == GUESSED, step.margins)
        plan = self._new_plan(progress, step.margins)
        n_first = self.guesser.answers_before_audit(progress, answers_left)
        step = replace(step, n_to_go=plan.n_answers + max(n_first - progress.n_asked, 0))
        may_start = progress.count(ANSWERED) >= n_first
        if may_start and plan.outlook.should_start_audit(plan.evidence, answers_left, progress.n_items):
            step = replace(step, progress=progress.with_new_audit())
            return self._with_draw(step, unanswered, plan.outlook, answers_left)
        return replace(step, question=self.guesser.most_useful(progress, unanswered, step.margins))

    def _during_audit(self, step: Step, claim: Claim, audit: Audit, answers_left: float) -> Step:
        """Draw, pause for better labels, or give the audit up."""
        progress = step.progress
        in_pool = claim.is_covered & (audit.n_pooled == len(audit.draws))
        pool = _least_sure_first(in_pool, step.margins)
        outside = _least_sure_first((progress.status == GUESSED) & ~in_pool, step.margins)
        plan = self._plan(claim, audit, step.margins[pool], len(outside)) if len(pool) else None
        step = replace(step, n_to_go=len(outside) if plan is None else plan.n_answers)
        if progress.drawn is not None:
            return replace(step, question=progress.drawn, kind="audit")

        # What looks like a setback may be a slip, which must not end or pause the audit.
        is_clear = not doubted_draws(progress, self.guesser, audit)
        n_after_restart = self._answers_after_restart(step, None if len(outside) else plan)
        if n_after_restart < min(step.n_to_go / _MIN_GAIN_FROM_RESTART, answers_left) and is_clear:
            restarted = self._claim_with_guesses(replace(progress, audit=None)).progress
            return self._before_audit(Step(restarted, self.guesser.margins(restarted), claim), answers_left)
        if plan is None or plan.n_outright:
            return replace(step, question=int(outside[0]))
        if is_clear and step.n_to_go <= answers_left and plan.outlook.should_pause_audit(plan.evidence):
            return replace(step, question=int(pool[0]))
        return self._with_draw(step, pool, plan.outlook, answers_left)

    def _too_many(self, progress: Progress) -> int:
        """The fewest wrong guesses that would break the aim."""
        # The addend keeps rounding from costing a whole item.
        n_allowed = math.floor(self.max_error * progress.n_items + 1e-9)
        n_skipped = progress.count(SKIPPED)
        # Skips count as wrong. If they alone break the aim, it is pursued for the guesses.
        if n_skipped <= n_allowed:
            n_allowed -= n_skipped
        return n_allowed + 1

    def _is_aim_met(self, claim: Claim) -> bool:
        """Whether it is, or will be once the reopened items are answered."""
        progress = claim.progress
        return claim.n_wrong - progress.count(SKIPPED) - progress.count(REOPENED) < self._too_many(progress)

    def _evidence_needed(self, number: int) -> float:
        """The logarithm of the wealth that this audit must reach."""
        return math.log(1 / delta_of_attempt(self.confidence, number))

    def _new_plan(self, progress: Progress, margins: np.ndarray) -> _Plan:
        """For an audit of all the guesses, were it to begin now."""
        chances = self.guesser.chances_wrong(np.sort(margins[progress.status == GUESSED]))
        outlook = Outlook.of(chances, [], self._too_many(progress))
        return _Plan(outlook, self._evidence_needed(progress.attempt + 1), n_outright=0)

    def _plan(self, claim: Claim, audit: Audit, margins: np.ndarray, n_outside: int) -> _Plan:
        """The quicker way to go on: with the guesses outside the pool answered, or counted as wrong."""
        chances = self.guesser.chances_wrong(margins)
        # Each wrong draw stands for as many labels as one over its chance.
        estimates = [bet.wrong * bet.stake / bet.rate for bet in claim.bets]
        plans = []
        for n_outright in sorted({0, n_outside}):
            too_many = self._too_many(claim.progress) - (n_outside - n_outright)
            if too_many >= 1:
                lacking = self._evidence_needed(audit.number) - log_wealth(claim.bets, too_many)[-1]
                plans.append(_Plan(Outlook.of(chances, estimates, too_many), max(lacking, 0), n_outright))
        return min(plans, key=lambda plan: plan.n_answers)

    def _answers_after_restart(self, step: Step, plan: _Plan | None) -> float:
        """``plan`` is the present audit's, if it covers all the guesses. Its draws know more than margins."""
        progress = step.progress
        restart = self._new_plan(progress, step.margins)
        outlook = restart.outlook if plan is None else plan.outlook
        # New guesses would correct about half of the labels that the model has come to doubt.
        n_corrected = np.sum(step.margins[progress.status == GUESSED] < 0) / 2
        return outlook.after_correcting(n_corrected).answers_to_finish(restart.evidence)

    def _with_draw(self, step: Step, pool: np.ndarray, outlook: Outlook, answers_left: float) -> Step:
        """Bet for the aim, or for the lowest limit that the budget can reach; and then draw."""
        audit = step.progress.audit
        assert audit is not None
        limit: float = outlook.too_many
        if answers_left < step.n_to_go:
            n_draws = answers_left + len(audit.draws)
            limit = max(outlook.forecast.limit_after(n_draws, self._evidence_needed(audit.number)), limit)
        chances = outlook.weights / outlook.weights.sum()
        rate = outlook.forecast.bet(limit) * float(chances.min())

        rng = np.random.default_rng([*self._entropy, audit.number, len(audit.draws)])
        chosen = rng.choice(len(chances), p=chances)
        draw = Draw(item=int(pool[chosen]), stake=rate / float(chances[chosen]), rate=rate)
        progress = replace(step.progress, audit=audit.with_draw(draw, pool))
        return replace(step, progress=progress, question=draw.item, kind="audit")


def _least_sure_first(is_chosen: np.ndarray, margins: np.ndarray) -> np.ndarray:
    items = np.flatnonzero(is_chosen)
    return items[np.argsort(margins[items], kind="stable")]
