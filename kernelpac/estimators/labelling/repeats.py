"""Which answer to ask for again, since it may be a slip or be older than a class.

A draw counts as wrong until its answers bear the guess out, so no choice here bears on validity.
"""

import math

import numpy as np

from kernelpac.estimators.labelling.audit import ABSENT, Audit
from kernelpac.estimators.labelling.guessing import Guesser
from kernelpac.estimators.labelling.progress import ANSWERED, CHANGED, CONFIRMED, CORRECTED, ONCE, Progress

# So many other answers come between, so that a slip is not simply repeated.
_MIN_TURNS_BETWEEN = 2
# Fewer answers than this contradict each other for being few.
_MIN_ANSWERS_TO_JUDGE = 30
# An answer is doubted if the others put another class ahead of it by this much,
_LEAD_TO_DOUBT = 0.3
# or by this much once the person has been seen to slip.
_LEAD_TO_DOUBT_AFTER_SLIP = 0.1
# Repeats that change nothing may number this times the root of the answers, which is all that a faultless
# person pays,
_VAIN_REPEATS_PER_ROOT = 0.3
# and so many more for each slip that was found.
_VAIN_REPEATS_PER_SLIP = 2
# Around each item of a new class. Those that join it have their own neighbours asked in turn.
_N_NEAR_NEW_CLASS = 5


def answer_near_new_class(progress: Progress, guesser: Guesser) -> int | None:
    """An answer that was given before a class that voided the audit, and lies near that class."""
    is_answered = progress.status == ANSWERED
    for label in progress.new_classes:
        members = np.flatnonzero(is_answered & (progress.labels == label))
        others = np.flatnonzero(is_answered & (progress.labels != label))
        distances = guesser.squared_distances(members, others)
        nearest = others[np.argsort(distances, axis=1)[:, :_N_NEAR_NEW_CLASS]].T.ravel()
        older = nearest[progress.turns[nearest] < progress.turns[members].min()]
        if len(older):
            return int(older[0])
    return None


def doubted_answer(progress: Progress, guesser: Guesser, audit: Audit | None) -> int | None:
    """The answer most likely to be a slip, if asking is worth a question. ``audit`` is one that stands."""
    n_answered = progress.count(ANSWERED)
    if n_answered < _MIN_ANSWERS_TO_JUDGE:
        return None
    n_slips = int(np.isin(progress.checks, (CHANGED, CORRECTED)).sum())
    n_vain_allowed = _VAIN_REPEATS_PER_ROOT * math.sqrt(n_answered) + _VAIN_REPEATS_PER_SLIP * n_slips
    has_allowance = np.sum(progress.checks == CONFIRMED) < n_vain_allowed
    is_old_enough = progress.turns <= progress.turns.max() - _MIN_TURNS_BETWEEN
    is_due = (progress.status == ANSWERED) & np.isin(progress.checks, (ONCE, CHANGED)) & is_old_enough

    leads = -guesser.answer_margins(progress)
    is_doubted = leads > (_LEAD_TO_DOUBT_AFTER_SLIP if n_slips else _LEAD_TO_DOUBT)
    for draw in audit.draws if audit else ():
        # A slip in a draw costs many questions, so these come first and need no allowance.
        may_help = draw.item != ABSENT and draw.is_undecided and is_due[draw.item]
        if may_help and (n_slips or draw.n_answers > 1 or is_doubted[draw.item]):
            return draw.item
    candidates = np.flatnonzero(is_due & is_doubted)
    if not has_allowance or not len(candidates):
        return None
    return int(candidates[leads[candidates].argmax()])
