"""What the page of `label` shows of a session. templates/sorting_served.js draws it."""

import numpy as np

from kernelpac.aliases import JsonDict
from kernelpac.certificates.base import percent_up
from kernelpac.certificates.collection import CollectionCertificate
from kernelpac.estimators.labelling.progress import ANSWERED, NO_LABEL, SKIPPED
from kernelpac.jobs.labelling.session import Session

# The page lists skipped items as a class of this number.
_SKIPPED_CLASS = -3
# A guess that leads by less is marked as doubtful.
_CLEAR_MARGIN = 0.25
# As many as fit side by side on a phone.
_N_LIKELIEST = 3


def page_state(session: Session) -> JsonDict:
    """Unless a question shows its guess, its item is listed in no class, and no class's size changes."""
    kind = _kind_of_question(session)
    margins = np.zeros(len(session.data))
    margins[session.aside.fitted] = session.now.step.margins
    answers = answers_of(session)
    is_answered = answers != NO_LABEL
    labels = _labels_of(session)
    classes, sizes = np.unique(labels[labels != NO_LABEL], return_counts=True)
    if kind not in ("learning", "done"):
        labels[session.question] = NO_LABEL
    # A class's answers come before its guesses.
    surest_first = np.lexsort((-margins, ~is_answered))
    certificate = session.certificate
    return {
        "names": class_names(session),
        "classOf": labels.tolist(),
        "sizes": np.column_stack([classes, sizes]).tolist(),
        "typicalFirst": surest_first[labels[surest_first] != NO_LABEL].tolist(),
        "moved": np.flatnonzero(is_answered).tolist(),
        "doubtful": np.flatnonzero((margins < _CLEAR_MARGIN) & (labels != _SKIPPED_CLASS)).tolist(),
        "question": session.question,
        "kind": kind,
        "likeliest": _likeliest(session, labels) if kind == "learning" else [],
        "nAnswers": int(is_answered.sum()),
        "nSkipped": int(np.sum(labels == _SKIPPED_CLASS)),
        "nToGo": session.now.step.n_to_go + len(session.open_review),
        "claim": _claim_in_short(certificate, session.settings.max_error),
        "sentence": str(certificate),
        "unfinished": _unfinished(session, certificate),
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


def _labels_of(session: Session) -> np.ndarray:
    """The class under which each item is listed. A review item has none until it is asked."""
    progress = session.progress
    labels = np.full(len(session.data), NO_LABEL)
    labels[session.aside.fitted] = np.where(progress.status == SKIPPED, _SKIPPED_CLASS, progress.labels)
    for item, label in session.now.review_answers.items():
        labels[item] = _SKIPPED_CLASS if label == NO_LABEL else label
    return labels


def _kind_of_question(session: Session) -> str:
    if session.question is None:
        return "done"
    if session.now.step.question is None:
        return "review"
    return "learning" if session.progress.drawn is None else "audit"


def _likeliest(session: Session, labels: np.ndarray) -> list[int]:
    """The guess for the question, and then its rivals."""
    guess = int(labels[session.question])
    if guess in (NO_LABEL, _SKIPPED_CLASS):
        return []
    return [guess][:_N_LIKELIEST]


def _claim_in_short(certificate: CollectionCertificate, max_error: float) -> str:
    if certificate.bound <= max_error:
        return f"Certified: at most {percent_up(certificate.bound)} wrong."
    return f"Not yet certified at {percent_up(max_error)}."


def _unfinished(session: Session, certificate: CollectionCertificate) -> list[str]:
    """What finishing now would leave undone. Nothing, if the aim is certified and the review answered."""
    max_error = session.settings.max_error
    lines = []
    if certificate.bound > max_error:
        lines.append(f"Your aim of at most {percent_up(max_error)} wrong labels is not certified.")
        if certificate.n_skipped:
            lines.append(f"Skipped items count as wrong until you answer them: {certificate.n_skipped:,}.")
    review = session.aside.review
    n_open = int(np.sum(answers_of(session)[review] == NO_LABEL))
    if n_open:
        lines.append(
            f"The review lacks {n_open:,} of its {len(review):,} answers. Each counts as an error of a "
            "model that you train on these labels, so it will look worse than it is."
        )
    return lines
