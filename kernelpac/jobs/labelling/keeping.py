"""Keep a sitting's work in its output folder: labels.csv, and how far the audits have come."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from kernelpac.datasets import labels_csv
from kernelpac.datasets.labels_csv import AuditMark, EarlierLabels
from kernelpac.datasets.request import Request
from kernelpac.io.atomic import atomic_write
from kernelpac.jobs.labelling.session import Session

# An earlier copy of labels.csv knows nothing of the audits that came after it. This file does.
_AUDITS_FILE = ".kernelpac-audits"

# What changes whenever a file is saved. None if there is no file.
Stamp: TypeAlias = tuple[int, int, int] | None


class _Correction(NamedTuple):
    """A line's label, and the cells that tell which save of the line it was typed into."""

    label: str
    save: tuple[str, str]


class Keeper:
    """Saves a session to ``file``, which had this ``stamp`` before the session read it."""

    def __init__(self, session: Session, file: Path, stamp: Stamp) -> None:
        self._session = session
        self._file = file
        self._stamp = stamp
        self._latest_audit: AuditMark | None = None
        # A spreadsheet that stays open saves its corrections again, and they must not undo later answers.
        self._corrections_taken: dict[int, _Correction] = {}

    def save(self) -> str:
        """Write the work, with any edits of the file since the last time. Returns a sentence on those."""
        corrections: dict[int, _Correction] = {}
        was_edited = stamp_of(self._file) not in (self._stamp, None)
        if was_edited:
            corrections = self._take_in_edits()
        labels_csv.write_labels_csv(self._file, self._session.table())
        self._stamp = stamp_of(self._file)
        self._corrections_taken |= corrections
        self._remember_audit()
        if not was_edited:
            return ""
        return f"Your edits of {self._file.name} are taken in. Corrected lines: {len(corrections):,}."

    def _take_in_edits(self) -> dict[int, _Correction]:
        """Merge the file into the session. Returns each newly corrected item, with its label."""
        try:
            edited = self._joined(str(self._file))
        except ValueError as error:
            raise ValueError(
                f"{self._file} was changed meanwhile, and cannot be read: {error} "
                "Mend it, or move it away to go on without those changes."
            ) from error
        corrections = self._new_corrections(edited)
        is_taken = pd.Series(False, edited.lines.index)
        is_taken[list(corrections)] = True
        work = self._joined(self._session.table())
        self._session.resume(labels_csv.with_lines_of(work, edited, is_taken))
        return corrections

    def _new_corrections(self, edited: EarlierLabels) -> dict[int, _Correction]:
        """The lines that were typed over, or typed back, since each was last taken in."""
        typed = edited.corrections
        corrections = {}
        for item in typed.keys() | self._corrections_taken.keys():
            line = edited.lines.iloc[item]
            correction = _Correction(line["label"], (line["digest"], line["turn"]))
            taken = self._corrections_taken.get(item)
            is_same_save = taken is not None and taken.save == correction.save
            if correction != taken and (item in typed or is_same_save):
                corrections[item] = correction
        return corrections

    def _joined(self, labels: str | pd.DataFrame) -> EarlierLabels:
        request = Request(self._session.data.source, labels)
        table = labels_csv.read_labels_csv(request)
        if table is None:
            raise ValueError("It lacks the columns item, label and origin.")
        return labels_csv.joined(self._session.data, request, table, self._session.ledger.digests)

    def _remember_audit(self) -> None:
        latest = AuditMark.of(self._session.progress)
        if latest != self._latest_audit:
            with atomic_write(self._file.with_name(_AUDITS_FILE)) as file:
                json.dump(latest, file)
            self._latest_audit = latest


def stamp_of(file: Path) -> Stamp:
    """To tell later whether somebody else has saved the file."""
    with suppress(FileNotFoundError):
        status = file.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return None


def latest_audit(folder: Path) -> AuditMark:
    """How far the audits had come when the work was last saved in this folder."""
    with suppress(OSError, ValueError, TypeError):
        return AuditMark(*map(int, json.loads((folder / _AUDITS_FILE).read_bytes())))
    return AuditMark()
