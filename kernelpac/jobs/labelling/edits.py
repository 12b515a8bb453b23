"""What a person can do to the labels. Classes and items are given by their numbers."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias, cast

import numpy as np
import pandas as pd

from kernelpac.datasets.labels_csv import JUNK_LABEL
from kernelpac.estimators.labelling.progress import JUNK, NO_LABEL, ClassName


class Name(NamedTuple):
    """Rename a class, or add one with the next free number."""

    label: int
    name: ClassName


class Merge(NamedTuple):
    """Join a class to another, or to the junk."""

    label: int
    into: int


class Move(NamedTuple):
    """Put items into a class or the junk, or skip them with `NO_LABEL`."""

    items: list[int]
    label: int


class Reopen(NamedTuple):
    """Have skipped items asked about again."""

    items: list[int]


Edit: TypeAlias = Name | Merge | Move | Reopen


def edits_for_answer(answer: object, item: int, names: Sequence[ClassName | None]) -> list[Edit]:
    """The edits for a class's name as the answer about ``item``, or "" for junk, or None to skip."""
    if pd.isna(answer) is True:
        return [Move([item], NO_LABEL)]
    name = _class_name(answer)
    if str(name).lower() in ("", JUNK_LABEL):
        return [Move([item], JUNK)]
    known = {label: known_name for label, known_name in enumerate(names) if known_name is not None}
    edits: list[Edit] = []
    if isinstance(name, int | float):
        # A file has only text, and its classes must not stand beside the same numbers.
        edits += [Name(label, _as_number(known_name, type(name))) for label, known_name in known.items()]
    matches = [label for label, other in known.items() if other == name or str(other) == str(name)]
    label = matches[0] if matches else len(names)
    return [*edits, Name(label, name), Move([item], label)]


def _class_name(answer: object) -> ClassName:
    if not np.isscalar(answer):
        raise ValueError(f"An answer is a class's name or number, or None to skip; not {answer!r}.")
    name = answer.item() if isinstance(answer, np.generic) else answer
    return name.strip() if isinstance(name, str) else cast(ClassName, name)


def _as_number(name: ClassName, number_type: type[int | float]) -> ClassName:
    """The number that the name spells exactly, or else the name."""
    with suppress(ValueError, TypeError):
        number = number_type(name)
        if str(number) == name:
            return number
    return name
