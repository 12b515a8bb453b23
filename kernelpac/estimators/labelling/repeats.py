"""Which answer to ask for again, since it may be a slip or be older than a class.

A draw counts as wrong until its answers bear the guess out, so no choice here bears on validity.
"""

import math

import numpy as np

from kernelpac.estimators.labelling.audit import ABSENT, Audit
from kernelpac.estimators.labelling.guessing import Guesser
from kernelpac.estimators.labelling.progress import ANSWERED, CHANGED, CONFIRMED, CORRECTED, Progress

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
    leads = _leads_of_doubted(progress, guesser)
    is_old_enough = progress.turns <= progress.turns.max() - _MIN_TURNS_BETWEEN
    # A slip in a draw costs many questions, so these come first and need no allowance.
    for item in doubted_draws(progress, guesser, audit) if audit else ():
        if is_old_enough[item]:
            return item

    n_vain_allowed = _VAIN_REPEATS_PER_ROOT * math.sqrt(progress.count(ANSWERED))
    n_vain_allowed += _VAIN_REPEATS_PER_SLIP * _n_slips(progress)
    candidates = np.flatnonzero(is_old_enough & (leads > 0))
    if not len(candidates) or np.sum(progress.checks == CONFIRMED) >= n_vain_allowed:
        return None
    return int(candidates[leads[candidates].argmax()])


def doubted_draws(progress: Progress, guesser: Guesser, audit: Audit) -> list[int]:
    """The drawn items that count as wrong for now, and are to be asked about again."""
    is_open = (progress.status == ANSWERED) & ~progress.is_settled
    draws = [draw for draw in audit.draws if draw.item != ABSENT and draw.is_undecided and is_open[draw.item]]
    if not draws or _n_slips(progress):
        return [draw.item for draw in draws]
    leads = _leads_of_doubted(progress, guesser)
    return [draw.item for draw in draws if draw.n_answers > 1 or leads[draw.item] > 0]


def _n_slips(progress: Progress) -> int:
    return int(np.isin(progress.checks, (CHANGED, CORRECTED)).sum())


def _leads_of_doubted(progress: Progress, guesser: Guesser) -> np.ndarray:
    """For each answer that is doubted and not settled, by how much another class leads it; else 0."""
    if progress.count(ANSWERED) < _MIN_ANSWERS_TO_JUDGE:
        return np.zeros(progress.n_items)
    leads = -guesser.answer_margins(progress)
    threshold = _LEAD_TO_DOUBT_AFTER_SLIP if _n_slips(progress) else _LEAD_TO_DOUBT
    return np.where((leads > threshold) & ~progress.is_settled, leads, 0)
