"""Number the classes of a labels.csv. Each keeps the number that it was saved with, and so its key."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from kernelpac.datasets.labels_csv import form
from kernelpac.estimators.labelling.progress import JUNK, NO_LABEL


@dataclass(frozen=True)
class Classes:
    """Each number's name, or None for one that ``merged_into`` another class or the junk."""

    names: list[str | None]
    merged_into: dict[int, int]

    @classmethod
    def of(cls, lines: pd.DataFrame, saved: list[str | None], merged_into: dict[int, int]) -> Self:
        """The ``saved`` classes as the lines call them now, and then the new ones."""
        now = dict(enumerate(saved))
        numbers = saved_numbers(lines)
        is_named = (numbers >= 0) & (lines[form.CLASS_NOW] != "")
        now |= dict(zip(numbers[is_named].tolist(), lines[form.CLASS_NOW][is_named], strict=True))

        names: list[str | None] = [None] * (max(now, default=-1) + 1)
        merged_into = dict(merged_into)
        # Of two classes with one name, the one that had it before stays.
        for number in sorted(now, key=lambda number: now[number] not in saved[number : number + 1]):
            name = now[number]
            if name == form.JUNK_LABEL:
                merged_into[number] = JUNK
            elif name is not None and name in names:
                merged_into[number] = names.index(name)
            else:
                names[number] = name
        names += [name for name in _by_first_answer(lines) if name not in names]
        return cls(names, merged_into)

    def labels(self, lines: pd.DataFrame) -> np.ndarray:
        """Each line's class, `JUNK` or `NO_LABEL`."""
        numbers = {name: number for number, name in enumerate(self.names)}
        labels = np.array([numbers.get(name, NO_LABEL) for name in lines["label"]], int)
        was_labelled = (lines["origin"] == "cluster") | (saved_numbers(lines) != NO_LABEL)
        is_guessed = (form.is_guess(lines) | (lines["origin"] == "skipped")) & ~lines[form.TYPED]
        # Earlier releases saved no numbers. There, a guess without a name was junk once the audit had begun.
        was_labelled |= lines["audit"].str.contains(r"^(?:passed|begun) [1-9]\d* \w{12}$")
        labels[(lines["label"] == "") & (form.is_by_person(lines) | (is_guessed & was_labelled))] = JUNK
        return labels


def saved_numbers(lines: pd.DataFrame) -> pd.Series:
    """The number of the class that each line was saved in, or `NO_LABEL`."""
    return pd.to_numeric(lines["digest"].str.extract(r"/(-?\d{1,6})$")[0]).fillna(NO_LABEL).astype(int)


def after_merges(labels: np.ndarray, merged_into: Mapping[int, int]) -> np.ndarray:
    """The classes that these have become."""
    # A class that was merged into may have been merged itself.
    for _ in merged_into:
        for number, into in merged_into.items():
            labels = np.where(labels == number, into, labels)
        if not np.isin(labels, list(merged_into)).any():
            break
    return labels


def _by_first_answer(lines: pd.DataFrame) -> list[str]:
    # A cluster that nobody named or filled is no class.
    is_unnamed = lines["label"].str.fullmatch(r"cluster \d+") & (lines["origin"] == "cluster")
    named = lines[~is_unnamed]
    by_turn = pd.to_numeric(named["turn"], errors="coerce").sort_values(kind="stable").index
    return [name for name in named["label"][by_turn].unique() if name]
