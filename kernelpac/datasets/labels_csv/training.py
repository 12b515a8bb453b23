"""The labels of a labels.csv, for a job that learns from them. Lines of absent items are passed over."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kernelpac.certificates.classification import UNANSWERED
from kernelpac.certificates.draws import Evidence
from kernelpac.datasets.classes import with_one_spelling
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.labels_csv import form
from kernelpac.datasets.labels_csv.joining import groups_of, joined
from kernelpac.datasets.labels_csv.reading import file_name
from kernelpac.datasets.request import Request
from kernelpac.notices import InputError, ReadingWarning, warn

_GUESSED_LABELS = (
    "The labels began as kernelpac's own, so this measures agreement with those guesses, as far "
    "as they were corrected, and not with a person."
)


def with_guesses(data: Dataset, request: Request, table: pd.DataFrame) -> Dataset:
    """The images that have a label, for a job that treats all labels alike."""
    data, _ = _with_labels(data, request, table)
    return _labelled_only(data, request)


def with_review(data: Dataset, request: Request, table: pd.DataFrame) -> tuple[Dataset, np.ndarray | None]:
    """The labelled images, and a mask of those that a person reviewed, if any were.

    A review image without an answer has the label `UNANSWERED`. Those that were drawn and are gone from the
    table or the data are counted in ``n_lost_reviews``.
    """
    data, lines = _with_labels(data, request, table)
    places = form.review_places(lines)["place"]
    claims_review = lines.index.isin(places.index)
    # Of lines that share a place, nothing tells which was drawn.
    in_review = lines.index.isin(places.drop_duplicates(keep=False).index)
    is_blank = (lines["label"] == "").to_numpy()
    is_junk = in_review & is_blank & lines["origin"].str.endswith(form.JUNK_IN_REVIEW).to_numpy()
    in_review &= ~is_junk
    if not (in_review & ~is_blank).any():
        if in_review.any():
            fact = f"No review image has a label in {file_name(request)}."
            warn(ReadingWarning(fact, "Label them in the report, and save again."))
        return _labelled_only(data, request), None

    if is_junk.any():
        scope = f"It is not about junk, of which the review left out {is_junk.sum():,}."
        data = data.noting(Evidence(scope=scope))
    n_drawn = int(form.review_places(table).max(axis=None))
    n_lost = max(n_drawn - int(is_junk.sum() + in_review.sum()), 0)
    labels = np.where(is_blank, UNANSWERED, lines["label"].to_numpy(str))
    data = replace(data, labels=labels, n_lost_reviews=n_lost)
    for_training = ~is_blank & ~claims_review & (lines["origin"] != "withheld").to_numpy()
    is_used = in_review | for_training
    return data.take(np.flatnonzero(is_used)), in_review[is_used]


def _with_labels(data: Dataset, request: Request, table: pd.DataFrame) -> tuple[Dataset, pd.DataFrame]:
    """The data with the table's labels and groups, and the table's lines in the order of the data."""
    file = file_name(request)
    work = joined(data, request, table)
    work.tell_of_absent(data.source, "are not used")
    lines = work.lines
    n_new = int(np.sum(lines["origin"] == ""))
    if n_new:
        warn(ReadingWarning(f"Images of {data.source} that {file} does not name are not used: {n_new:,}."))
    labels = lines["label"].to_numpy(str)
    data = replace(data, labels=labels, groups=groups_of(data, request, lines), files=request.files)
    data = with_one_spelling(data)
    return data, lines.assign(label=data.labels)


def _labelled_only(data: Dataset, request: Request) -> Dataset:
    file = file_name(request)
    is_blank = np.asarray(data.labels == "")
    if is_blank.all():
        raise InputError(f"{file} labels no image of {data.source}.", "Save it again from the report.")
    data = data.without(is_blank, f"no label in {file}")
    return data.noting(Evidence(scope=_GUESSED_LABELS))
