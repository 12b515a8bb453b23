"""Label a collection with the fewest answers, and certify how many of its labels are wrong."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
from filelock import FileLock, Timeout

from kernelpac.aliases import ColumnLike, FilePath, RowsLike
from kernelpac.datasets import labels_csv
from kernelpac.datasets.request import Column, ReadingOptions, Request
from kernelpac.jobs.labelling.asking import Ask, ask_all
from kernelpac.jobs.labelling.earlier_model import suggestions_of
from kernelpac.jobs.labelling.keeping import Keeper, stamp_of
from kernelpac.jobs.labelling.opening import open_session
from kernelpac.jobs.labelling.session import Session, Settings
from kernelpac.jobs.preparing.class_names import checked_names
from kernelpac.jobs.preparing.opened_model import GivenModel
from kernelpac.jobs.results.inputs import inputs_of
from kernelpac.jobs.results.output_folder import OutputFolder
from kernelpac.jobs.results.result import Result, notes_on
from kernelpac.jobs.running import job
from kernelpac.notices import InputError
from kernelpac.reports.items import Items
from kernelpac.reports.labelling import labelling_finding, labelling_report

_COUNTS_FILE = "counts.csv"


@job
def label(
    data: FilePath | RowsLike,
    ask: Ask | None = None,
    max_error: float = 0.05,
    budget: int | None = None,
    labels: FilePath | Result | RowsLike = None,
    *,
    classes: Sequence[str] | None = None,
    start_from: GivenModel | None = None,
    review: int = 0,
    target: Column | None = None,
    groups: Column | ColumnLike = None,
    group_by_folder: bool = False,
    parts: bool | None = None,
    features: FilePath | np.ndarray = "auto",
    model: FilePath | None = None,
    pretrained: str | None = None,
    output: FilePath | None = None,
    port: int = 0,
    no_browser: bool = False,
    seed: int = 0,
    confidence: float = 0.95,
    **reading: Unpack[ReadingOptions],
) -> Result:
    """Ask about the most useful items, until at most ``max_error`` of all the labels can be wrong.

    Returns
    -------
    Result
        With a `CollectionCertificate`. Its ``table`` has each ``item``, its ``label`` and that label's
        ``origin``: "answer", "model" or "skipped". Give it as ``labels`` to resume.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> result = kernelpac.label(X, lambda items: y[items])
    >>> result.certificate.bound <= 0.05, result.certificate.n_answered < 300
    (True, True)
    """
    request = Request.of(locals())
    settings = Settings(max_error, confidence, seed, budget, n_review=review, classes=checked_names(classes))
    settings = replace(settings, suggestions=suggestions_of(start_from, pretrained, request))
    if ask is not None and output is None:
        session = open_session(request, settings)
        ask_all(session, ask)
        return _result(session, folder=None)

    folder = _checked_folder(request, start_from, output)
    with _locked(folder) as file:
        stamp = stamp_of(file)
        session = open_session(request, settings, file)
        folder.check([labels_csv.FILE_NAME, _COUNTS_FILE, *notes_on(session.data)])
        folder.remove_findings()
        save = Keeper(session, file, stamp).save
        save()
        if ask is None:
            _ask_on_page(session, save, file, port, browser=not no_browser)
        else:
            ask_all(session, ask, save)
        # The file may have been edited since the last answer.
        save()
    return _result(session, folder.path)


def _checked_folder(request: Request, start_from: GivenModel | None, output: FilePath | None) -> OutputFolder:
    """The folder in which the work is kept as it goes."""
    inputs = [
        *inputs_of("label", vars(request) | {"start_from": start_from}),
        *replace(request, labels=None).files,
    ]
    return OutputFolder.checked(
        output or "kernelpac-label", "label", inputs=inputs, resumes=True, names=[labels_csv.FILE_NAME]
    )


@contextmanager
def _locked(folder: OutputFolder) -> Iterator[Path]:
    """The work's labels.csv, which no other process may write meanwhile."""
    folder.create()
    try:
        lock = FileLock(folder.path / ".kernelpac-lock", timeout=0).acquire()
    except Timeout:
        raise InputError(
            f"Another run is labelling into {folder.path}.", "Use its page, or another {output}."
        ) from None
    except (OSError, NotImplementedError) as error:
        raise InputError(
            f"{folder.path} cannot be locked ({error}), so two runs could overwrite each other's answers.",
            "Choose an {output} on a local disk.",
        ) from error
    with lock:
        yield folder.path / labels_csv.FILE_NAME


def _ask_on_page(session: Session, save: Callable[[], str], file: Path, port: int, *, browser: bool) -> None:
    # Imported here, so that a caller with a function does not wait for Flask.
    from kernelpac.jobs.labelling.server import serve

    told = ""

    def tell_of_claim() -> None:
        nonlocal told
        if session.claim_change not in ("", told):
            told = session.claim_change
            print(told, file=sys.stderr, flush=True)

    def save_and_tell() -> str:
        news = save()
        tell_of_claim()
        return news

    tell_of_claim()
    serve(session, save_and_tell, partial(_print_address, file), port=port, browser=browser)


def _print_address(file: Path, address: str) -> None:
    # The library prints only while it serves a page, which nobody could otherwise find.
    print(f"Label at {address}\nEvery answer goes into {file}. Ctrl+C stops.", file=sys.stderr, flush=True)


def _result(session: Session, folder: Path | None) -> Result:
    data = session.data
    certificate = session.certificate
    saved = session.table().infer_objects()
    # The lines of absent items come last.
    table = saved[: len(data)]
    sizes = labels_csv.class_sizes(table)
    max_error = session.settings.max_error
    n_review = len(session.aside.review)
    items = Items(data.items, data.images, lines=data.lines)
    return Result(
        command="label",
        data=data,
        certificate=certificate,
        model=None,
        saves_model=False,
        finding=labelling_finding(certificate, len(sizes), items.noun),
        lines=session.status_lines(),
        details={
            "seed": session.settings.seed,
            "max_error": max_error,
            "n_answers": labels_csv.count_answers(table),
            "n_review": n_review,
            "sizes": {str(name): int(size) for name, size in sizes.items()},
        },
        report=partial(
            labelling_report,
            certificate,
            max_error,
            items,
            table["label"],
            labels_csv.is_guess(table),
            n_review,
            n_open_review=int(np.sum(labels_csv.is_review(table) & ~labels_csv.is_by_person(table))),
        ),
        tables={labels_csv.FILE_NAME: saved, _COUNTS_FILE: session.counts()},
        folder=folder,
    )
