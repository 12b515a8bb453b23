"""The columns of labels.csv, and what their cells may say. A line's origin is where its label came from."""

import json
import re
import zlib
from contextlib import suppress

import pandas as pd

from kernelpac.aliases import JsonDict
from kernelpac.datasets import item_digests
from kernelpac.io.formula_guard import guarded

FILE_NAME = "labels.csv"

# Only `label` writes these.
COLUMNS_OF_LABEL = ("turn", "checks", "digest", "draw", "audit", "memo")
# None of these is ever taken for the labels.
BOOKKEEPING_COLUMNS = ("group", "features", "model", "class_number", *COLUMNS_OF_LABEL)

# Reading adds two columns, which are never written: whether the label was typed over,
TYPED = "(typed)"
# and what the class that the line was saved in is called now.
CLASS_NOW = "(class now)"

# A cell of the column digest: the item's content, then the label's mark and its class's number, as saved.
DIGEST_CELL = r"[a-z][0-9a-f]{11}([0-9a-f]{4}(/-?\d{1,9})?)?"

# A person gave the label: by moving the item in a cluster report, or by answering `label`.
PERSON_ORIGINS = ("moved", "answer")
# kernelpac guessed it.
GUESS_ORIGINS = ("cluster", "model")
# The item was drawn at random for a review, as in "review 3 of 150". An ending says that it was junk.
JUNK_IN_REVIEW = ", left out"
REVIEW_ORIGIN = rf"^review (?P<place>\d{{1,9}}) of (?P<size>\d{{1,9}})(?:{JUNK_IN_REVIEW})?$"
# "withheld" is a copy of a review's item, or in its group.
ANY_ORIGIN = "|".join([*PERSON_ORIGINS, *GUESS_ORIGINS, "withheld", "skipped", REVIEW_ORIGIN])

# What a person may type as the label of junk, which is otherwise empty.
JUNK_LABEL = "left out"


def review_origins(size: int) -> list[str]:
    """The origin of each item of a review, in its order."""
    return [f"review {place} of {size}" for place in range(1, size + 1)]


def review_places(lines: pd.DataFrame) -> pd.DataFrame:
    """The ``place`` in the review and the review's ``size``, for the lines that belong to it."""
    return lines["origin"].str.extract(REVIEW_ORIGIN).dropna().astype(int)


def is_review(lines: pd.DataFrame) -> pd.Series:
    """Which lines were drawn for a review."""
    return lines["origin"].str.startswith("review")


def is_guess(lines: pd.DataFrame) -> pd.Series:
    """Which lines have a label of kernelpac's own."""
    return lines["origin"].isin(GUESS_ORIGINS)


def is_by_person(lines: pd.DataFrame) -> pd.Series:
    """Which lines hold a person's word, in a review or outside it. Junk is one."""
    origins = lines["origin"]
    is_aside = is_review(lines) | (origins == "withheld")
    return (
        origins.isin(PERSON_ORIGINS)
        | origins.str.endswith(JUNK_IN_REVIEW)
        | (is_aside & (lines["label"] != ""))
    )


def count_answers(lines: pd.DataFrame) -> int:
    """The labels that a person gave outside a review."""
    return int(lines["origin"].isin(PERSON_ORIGINS).sum())


def class_sizes(lines: pd.DataFrame) -> pd.Series:
    """How many lines have each label, the largest class first."""
    labels = lines["label"]
    return labels[labels != ""].value_counts()


def label_mark(label: object) -> str:
    """What ends a line's digest, to tell later whether its label was changed."""
    checksum = zlib.crc32(str(label).encode(errors="replace"))
    return f"{checksum:08x}"[:4]


def is_signed_number(label: object) -> bool:
    """Whether the label is text such as +1 or -5."""
    return isinstance(label, str) and bool(re.fullmatch(r"[+-][\d.]+", label)) and guarded(label) == label


def saved_classes(lines: pd.DataFrame) -> pd.Series:
    """The end of each digest: the same for all lines that were saved in one class, and empty if unknown."""
    return lines["digest"].str[item_digests.LENGTH :]


def contents(lines: pd.DataFrame) -> pd.Series:
    """The start of each digest, which stands for the item's content."""
    return lines["digest"].str[: item_digests.LENGTH]


def users_columns(lines: pd.DataFrame) -> list[str]:
    """The columns that a person added."""
    ours = ("item", "label", "origin", *BOOKKEEPING_COLUMNS, TYPED, CLASS_NOW)
    return [name for name in lines if name not in ours]


def memo_of(table: pd.DataFrame) -> JsonDict:
    """What the file says of the work as a whole. Empty if no line still holds it."""
    for cell in table["memo"].unique():
        with suppress(ValueError):
            memo = json.loads(cell)
            if isinstance(memo, dict):
                return memo
    return {}
