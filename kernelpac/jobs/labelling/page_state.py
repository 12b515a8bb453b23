"""What the page of `label` shows of a session. templates/sorting_served.js draws it."""

import numpy as np

from kernelpac.aliases import JsonDict
from kernelpac.certificates.base import percent_up
from kernelpac.certificates.collection import CollectionCertificate
from kernelpac.estimators.labelling.progress import ANSWERED, NO_LABEL
from kernelpac.jobs.labelling.session import Session

# A guess that leads by less is marked as doubtful.
_CLEAR_MARGIN = 0.25
# As many as fit side by side on a phone.
_N_LIKELIEST = 3


def page_state(session: Session) -> JsonDict:
    """Unless a question shows its guess, its item is listed in no class, and no class's size changes."""
    labels = session.shown_labels()
    margins = np.zeros(len(session.data))
    margins[session.aside.fitted] = session.now.step.margins
    answers = answers_of(session)
    is_answered = answers != NO_LABEL
    # A class's answers come before its guesses.
    surest_first = np.lexsort((-margins, ~is_answered))
    certificate = session.certificate
    is_review_complete = bool(is_answered[session.aside.review].all())
    return {
        "names": class_names(session),
        "classOf": labels.tolist(),
        "sizes": list(session.class_counts().items()),
        "typicalFirst": surest_first[labels[surest_first] != NO_LABEL].tolist(),
        "moved": np.flatnonzero(is_answered).tolist(),
        "doubtful": np.flatnonzero(margins < _CLEAR_MARGIN).tolist(),
        "skipped": session.skipped,
        "question": session.question,
        "kind": session.kind,
        "likeliest": _likeliest(session, labels),
        "nAnswers": int(is_answered.sum()),
        "nToGo": session.now.step.n_to_go + len(session.open_review),
        "claim": _claim_in_short(certificate, session.settings.max_error),
        "isComplete": session.is_certified and is_review_complete,
        "lines": [str(certificate), *session.status_lines()],
        "canUndo": bool(session.past),
        "canRedo": bool(session.undone),
    }


def class_names(session: Session) -> list[str | None]:
    """By each class's number, or None for one that was merged away."""
    return [None if name is None else str(name) for name in session.progress.names]


def answers_of(session: Session) -> np.ndarray:
    """The person's answer about each item, or `NO_LABEL`."""
    progress = session.progress
    answers = np.full(len(session.data), NO_LABEL)
    answers[session.aside.fitted] = np.where(progress.status == ANSWERED, progress.labels, NO_LABEL)
    for item, label in session.now.review_answers.items():
        answers[item] = label
    return answers


def _likeliest(session: Session, labels: np.ndarray) -> list[int]:
    """The guess for the question and then its rivals, or none where they could sway the answer."""
    item = session.question
    if item is None or session.kind != "learning" or labels[item] == NO_LABEL:
        return []
    ranked = dict.fromkeys([int(labels[item]), *session.likeliest_classes(item)])
    return list(ranked)[:_N_LIKELIEST]


def _claim_in_short(certificate: CollectionCertificate, max_error: float) -> str:
    if certificate.bound <= max_error:
        return f"Certified: at most {percent_up(certificate.bound)} wrong."
    return f"Not yet certified at {percent_up(max_error)}."
