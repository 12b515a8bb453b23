"""Column names: making them from a header, and finding the one a user means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches

import pandas as pd

from kernelpac.io.formula_guard import unguarded
from kernelpac.notices import InputError, ReadingWarning

# A message lists no more names than fit on a few lines.
_MAX_LISTED = 20
# The label is usually last, so a shortened list still shows its end.
_LISTED_FROM_END = 3
_REMARKS = re.compile(r"(note|remark|comment)s?", re.IGNORECASE)


def find_column(frame: pd.DataFrame, wanted: str | int) -> str:
    """The name of the column that ``wanted`` means.

    Parameters
    ----------
    frame : DataFrame
    wanted : str or int
        Tried as the exact name, then ignoring case, padding and a unit in brackets, then as a column
        number: from 0, negative from the end, or ``"last"``.

    Returns
    -------
    str
        An element of ``frame.columns``.

    Raises
    ------
    ValueError
        If no column fits, or several do. The message lists the names and suggests a close one.
    """
    if isinstance(wanted, str) and frame.columns.is_unique and wanted in frame.columns:
        # Asking for each of thousands of columns must not go through them all each time.
        return wanted
    names = list(frame.columns)
    return names[column_position(names, wanted, frame.attrs.get("source", "The table"))]


def column_position(names: Sequence[object], wanted: str | int, source: str) -> int:
    """Where `find_column` finds ``wanted`` among ``names``; ``source`` begins its messages."""
    if wanted in names:
        return names.index(wanted)
    key = _folded(wanted)
    keys = [_folded(name) for name in names]
    matches = [at for at, name in enumerate(keys) if name == key]
    if not matches and not key.lstrip("-").isdecimal() and key != "last":
        matches = [at for at, name in enumerate(keys) if name.startswith(f"{key} (") and name.endswith(")")]
    if len(matches) == 1:
        return matches[0]
    if matches:
        alike = names_in_words([names[at] for at in matches])
        raise InputError(f"{source} has several columns like {wanted!r}: {alike}. Give one of them exactly.")
    number = "-1" if key == "last" else key
    if re.fullmatch(r"-?[0-9]+", number):
        if -len(names) <= int(number) < len(names):
            return int(number) % len(names)
        hint = f" Column numbers run from 0 to {len(names) - 1}."
    else:
        close = get_close_matches(key, keys, n=1)
        hint = f" Did you mean {names[keys.index(close[0])]!r}?" if close else ""
    raise InputError(f"{source} has no column {wanted!r}.{hint} Its columns are {names_in_words(names)}.")


def distinct_names(header: Sequence[str], notices: list[ReadingWarning]) -> list[str]:
    """A name for each cell of the header, with blanks and repeats named as pandas names them."""
    names = [" ".join(unguarded(cell).split()) or f"Unnamed: {at}" for at, cell in enumerate(header)]
    taken = set(names)
    seen = Counter[str]()
    renamed = []
    for at, name in enumerate(names):
        if seen[name]:
            while f"{name}.{seen[name]}" in taken:
                seen[name] += 1
            names[at] = f"{name}.{seen[name]}"
            taken.add(names[at])
            renamed.append(names[at])
        seen[name] += 1
    if renamed:
        fact = f"The header repeats names, so the later columns are called {names_in_words(renamed)}."
        notices.append(ReadingWarning(fact))
    return names


def heads_remarks(name: str) -> bool:
    """Whether a column of this name is for people to read, as "Notes" is."""
    return bool(_REMARKS.fullmatch(name))


def _folded(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).casefold().split())


def names_in_words(names: Sequence[object]) -> str:
    """Names for a message: all, or the first and the last of many."""
    return in_words([repr(name) for name in names])


def in_words(phrases: Sequence[str]) -> str:
    """Phrases for a message: all, or the first and the last of many."""
    if len(phrases) <= _MAX_LISTED:
        return ", ".join(phrases)
    shortened = [*phrases[: _MAX_LISTED - _LISTED_FROM_END], "...", *phrases[-_LISTED_FROM_END:]]
    return f"{', '.join(shortened)} ({len(phrases):,} in all)"
