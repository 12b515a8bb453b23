"""Open a table as the flags say."""

from argparse import Namespace
from collections.abc import Sequence

import numpy as np
import pandas as pd

from kernelpac.blocks import stage
from kernelpac.cli.console import notice
from kernelpac.io.table import load_table

_MOST_NAMED = 20


def open_table(path: str, args: Namespace, as_text: Sequence[str | int]) -> pd.DataFrame:
    """The table, with the reader's guesses passed on as notices."""
    table = load_quietly(path, args, as_text)
    pass_on_notes(table)
    return table


def load_quietly(path: str, args: Namespace, as_text: Sequence[str | int]) -> pd.DataFrame:
    """The table, with the columns ``as_text``, ``--text`` and ``--ignore`` left as they are written."""
    stage("Reading the table")
    return load_table(
        path,
        sheet=args.sheet,
        header="auto" if args.header is None else args.header,
        decimal=args.decimal or "auto",
        delimiter=args.delimiter,
        encoding=args.encoding,
        text_columns=[*as_text, *args.text, *args.ignore],
    )


def pass_on_notes(table: pd.DataFrame) -> None:
    """Tell the user what the reader guessed."""
    for note in table.attrs["notes"]:
        notice(f"{table.attrs['source']}: {note}")


def is_headerless(table: pd.DataFrame) -> bool:
    """Whether the columns have only their numbers for names."""
    return list(table) == [str(at) for at in range(table.shape[1])]


def group_values(column: pd.Series, source: str) -> np.ndarray:
    """Each row's group. A gap is refused, since nothing says whether such rows belong together."""
    if (gaps := column.isna()).any():
        raise ValueError(
            f"{source} has no group in column {column.name!r} for {gaps.sum():,} of its rows, first in row "
            f"{gaps.idxmax()}. Fill them in, with a value of its own for a row that stands alone."
        )
    return np.array(column.astype(str).tolist())


def names_in_words(names: Sequence[str]) -> str:
    """Names for a message: all, or the first and the last of many."""
    return in_words([repr(name) for name in names])


def in_words(phrases: Sequence[str]) -> str:
    """Phrases for a message: all, or the first and the last of many."""
    if len(phrases) <= _MOST_NAMED:
        return ", ".join(phrases)
    return f"{', '.join([*phrases[: _MOST_NAMED - 3], '...', *phrases[-3:]])} ({len(phrases):,} in all)"
