"""Begin a sitting: read the collection, and the answers that there are already."""

import os
from dataclasses import replace
from functools import reduce
from pathlib import Path

import pandas as pd

from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.labels_csv import EarlierLabels, is_review, read_answers, request_for_items, with_copy
from kernelpac.datasets.request import Request
from kernelpac.datasets.sources import read_for_fitting
from kernelpac.jobs.labelling.keeping import latest_audit
from kernelpac.jobs.labelling.session import Session, Settings
from kernelpac.jobs.preparing.review import set_aside_for_review
from kernelpac.jobs.results.result import Result
from kernelpac.notices import blamed_on

# Each answer takes a pass over the collection, and rewrites its file, while the person waits.
_MAX_ITEMS = 100_000


def open_session(request: Request, settings: Settings, own_file: Path | None = None) -> Session:
    """Start from the answers in the work's ``own_file``, and then from those in the request's labels."""
    saved_file = own_file if own_file is not None and own_file.exists() else None
    request = _with_other_labels_only(request, saved_file)
    sources = _sources_of_answers(request, saved_file)
    tables = [read_answers(source) for source in sources]
    data = _read_items(request, tables, settings.n_review)
    joined = [EarlierLabels.of(data, source, table) for source, table in zip(sources, tables, strict=True)]
    earlier = reduce(with_copy, joined) if joined else None
    if earlier is not None and own_file is not None:
        earlier = replace(earlier, other_audits=[*earlier.other_audits, latest_audit(own_file.parent)])
    data = replace(
        data,
        labels=None,
        groups=data.groups if earlier is None else earlier.groups,
        files=replace(request, labels=None).files,
    )
    with blamed_on(data.source):
        aside = set_aside_for_review(data, settings.n_review, settings.seed, earlier)
        return Session(data, aside, earlier, settings)


def _with_other_labels_only(request: Request, saved_file: Path | None) -> Request:
    """The request with its labels as a table or a path, and without them if they are the saved file."""
    labels = request.labels
    if isinstance(labels, Result):
        return replace(request, labels=labels.table)
    if saved_file and isinstance(labels, str) and os.path.realpath(labels) == os.path.realpath(saved_file):
        return replace(request, labels=None)
    return request


def _sources_of_answers(request: Request, saved_file: Path | None) -> list[Request]:
    """A request for each table of earlier answers. The second is merged into the first."""
    # These two name columns of the data, not of its labels.
    request = replace(request, target=None, id=None)
    sources = []
    if saved_file is not None:
        sources.append(replace(request, labels=str(saved_file)))
    if request.labels is not None:
        sources.append(request)
    return sources


def _read_items(request: Request, tables: list[pd.DataFrame], n_review: int) -> Dataset:
    # Copies matter only to a review, whose items must be new to the labeller.
    has_review = n_review > 0 or any(is_review(table).any() for table in tables)
    for_items = request_for_items(request, tables[0]) if tables else request
    for_items = replace(for_items, target=request.target, find_copies=has_review)
    if request.target is None:
        return read_for_fitting(for_items, labels="ignored", most=_MAX_ITEMS)
    return read_for_fitting(for_items, labels="optional", most=_MAX_ITEMS)
