"""Carry out what a tab of `label`'s page sends, even if another tab has gone on since it last looked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from kernelpac.aliases import JsonDict
from kernelpac.estimators.labelling.progress import JUNK, NO_LABEL
from kernelpac.jobs.labelling.edits import Edit, Merge, Move, Name, Reopen
from kernelpac.jobs.labelling.page_state import answers_of, class_names
from kernelpac.jobs.labelling.session import Session

# A longer name is more likely a paste gone wrong than a class.
_MAX_NAME_LENGTH = 100
# By the page's name for each.
_EDITS: dict[str, Callable[..., Edit]] = {"name": Name, "merge": Merge, "move": Move, "reopen": Reopen}
_ANOTHER_TAB = "Another tab had gone on, so that was not done. This is the latest."


@dataclass(frozen=True)
class Outcome:
    """Why an action was not done in full, and the steps that the person may still insist on."""

    refusal: str = ""
    held_back: list[list[object]] = field(default_factory=list)


class PageActions:
    """The actions of all tabs on one session. ``version`` goes up whenever a tab's view may be outdated."""

    def __init__(self, session: Session) -> None:
        self.version = 0
        self._session = session
        # For each name that was renamed or merged away, the name that took its place.
        self._successors: dict[str, str] = {}

    def carry_out(self, verb: str, sent: JsonDict) -> Outcome:
        """Act, undo or redo. ``sent`` has the tab's ``steps``, and the ``names`` and ``version`` it saw."""
        is_stale = sent.get("version", self.version) != self.version
        if verb != "act":
            # An undo means the action that the tab last saw.
            if is_stale:
                return Outcome(_ANOTHER_TAB)
            {"undo": self._session.undo, "redo": self._session.redo}[verb]()
            return Outcome()
        edits = [_edit_of(*step) for step in sent["steps"]]
        if not all(_is_good_name(edit.name) for edit in edits if isinstance(edit, Name)):
            return Outcome(f"A class needs a name of up to {_MAX_NAME_LENGTH} letters.")
        has_other_classes = sent["names"] != class_names(self._session)
        if (is_stale or has_other_classes) and isinstance(edits[-1], Move):
            return self._answer_late(edits[-1], _names_after(sent["names"], edits))
        if has_other_classes:
            return Outcome(_ANOTHER_TAB)
        self._act(edits)
        return Outcome()

    def _act(self, edits: Sequence[Edit]) -> None:
        before = class_names(self._session)
        self._session.act(edits)
        after = class_names(self._session)
        for edit in edits:
            if isinstance(edit, Move | Reopen) or edit.label >= len(before):
                continue
            heir = edit.into if isinstance(edit, Merge) else edit.label
            if heir >= 0:
                self._successors[str(before[edit.label])] = str(after[heir])

    def _answer_late(self, move: Move, tabs_names: dict[int, str]) -> Outcome:
        """Take a stale tab's answer, but for items that have another answer, which the tab may not know."""
        naming: list[Edit] = []
        label = move.label
        if label not in (NO_LABEL, JUNK):
            label, naming = self._present_class(tabs_names[label])
        answers = answers_of(self._session)
        disputed = {item for item in move.items if answers[item] not in (NO_LABEL, label)}
        free = [item for item in move.items if item not in disputed]
        if free:
            self._act([*naming, Move(free, label)])
            naming = []
        if not disputed or label == NO_LABEL:
            return Outcome()
        steps: list[list[object]] = [["name", *edit] for edit in naming]
        steps.append(["move", sorted(disputed), label])
        first = self._session.data.items[min(disputed)]
        others = f" and {len(disputed) - 1:,} more" if len(disputed) > 1 else ""
        refusal = f"Another tab had gone on, and there is a different answer for {first}{others}. It is kept."
        return Outcome(refusal, steps)

    def _present_class(self, name: str) -> tuple[int, list[Edit]]:
        """The number of the class that once had this name, and the edit that makes it if there is none."""
        present = [None if known is None else known.lower() for known in class_names(self._session)]
        successors = dict(self._successors)
        while name.lower() not in present and name in successors:
            name = successors.pop(name)
        if name.lower() in present:
            return present.index(name.lower()), []
        return len(present), [Name(len(present), name)]


def _names_after(names: Sequence[str | None], edits: Sequence[Edit]) -> dict[int, str]:
    """A tab's classes by their numbers, with those that its edits name."""
    known = {label: name for label, name in enumerate(names) if name is not None}
    return known | {edit.label: str(edit.name) for edit in edits if isinstance(edit, Name)}


def _edit_of(kind: str, *values: object) -> Edit:
    """One of the page's steps. The session checks the classes and items that it names."""
    if kind not in _EDITS:
        raise ValueError(f"There is no step {kind!r}.")
    return _EDITS[kind](*values)


def _is_good_name(name: object) -> bool:
    return isinstance(name, str) and 0 < len(name) <= _MAX_NAME_LENGTH
