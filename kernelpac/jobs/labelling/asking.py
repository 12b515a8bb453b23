"""Put a sitting's questions to the caller's own function, in place of a page."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from kernelpac.io.file_names import as_on_disk
from kernelpac.jobs.labelling.session import Session
from kernelpac.jobs.transform_output import as_the_caller_set

# Items in, an answer for each out. An item is a path, a row's number or its id, as the data has it.
Ask: TypeAlias = Callable[[list[Any]], Sequence[object]]


def ask_all(session: Session, ask: Ask, save: Callable[[], object] = lambda: None) -> None:
    """Ask until no question is left, and ``save`` after each answer. An error carries the answers so far."""
    try:
        while session.question is not None:
            item = session.data.items[session.question]
            if isinstance(item, str) and not session.data.is_table:
                item = as_on_disk(item)
            with as_the_caller_set():
                answers = ask([item])
            session.answer(_only_answer(answers))
            save()
    except BaseException as error:
        error.labels = session.table()  # type: ignore[attr-defined]
        error.add_note("The answers so far are this error's `labels`. Give them as labels= to resume.")
        raise


def _only_answer(answers: object) -> object:
    if isinstance(answers, Iterable) and not isinstance(answers, str | dict):
        answers = list(answers)
        if len(answers) == 1:
            return answers[0]
    raise ValueError(f"ask must return a list with an answer for each item, not {answers!r}.")
