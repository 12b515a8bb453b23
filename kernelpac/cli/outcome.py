"""What a command found, and the files and text that it becomes."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelpac import __version__
from kernelpac.blocks import stage
from kernelpac.certificates.base import Certificate
from kernelpac.cli.dataset import Dataset
from kernelpac.io.atomic import atomic_write
from kernelpac.io.csv_output import write_csv
from kernelpac.io.model_file import save
from kernelpac.reports.page import Run, sentence_of

Table = tuple[Sequence[str], Iterable[Iterable[object]]]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A finished job. Commands compute one and write nothing themselves."""

    command: str
    data: Dataset
    certificate: Certificate | None
    # Printed below the certificate.
    lines: list[str]
    # Added to result.json.
    details: dict[str, Any]
    report: Callable[[Run], str]
    model: Any = None
    # Kept in the model file, beside what the data asks to have remembered.
    model_metadata: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    export: Callable[[Path], None] | None = None
    # Further jobs, each written to a sub-folder of its name.
    parts: dict[str, Outcome] = field(default_factory=dict)

    def write(self, folder: Path, notices: list[str]) -> dict[str, Any]:
        """Write every file into ``folder``, and return the content of result.json."""
        stage("Writing results")
        data, parts = self.data, {}
        for name, part in self.parts.items():
            (folder / name).mkdir()
            parts[name] = part.write(folder / name, notices)
        if self.model is not None:
            save(self.model, folder / "model.kpac", data.remembered | self.model_metadata)
        for name, (header, rows) in self.tables.items():
            write_csv(folder / name, header, rows)
        if data.skipped:
            write_csv(folder / "skipped.csv", ("item", "reason"), data.skipped)
        if copies := [*_copies(data), *_copies(data.test)]:
            write_csv(folder / "copies.csv", ("item", "copy_of"), copies)
        if self.export is not None:
            self.export(folder)

        run = Run(data.source, data.n_read, data.described, data.skipped, notices, list(self.parts))
        _write_text(folder / "report.html", self.report(run))
        result = {
            "command": self.command,
            "version": __version__,
            "data": data.source,
            "n_samples": len(data),
            "n_skipped": len(data.skipped),
            "n_groups": None if data.draws is None else len(set(data.draws.tolist())),
            "n_copies": len(data) - len(data.originals),
            "features": data.embeddings if data.features is None else data.features.kind,
            "certificate": as_json(self.certificate),
            **self.details,
            **parts,
            "notices": notices,
        }
        _write_text(folder / "result.json", json_text(result) + "\n")
        return result

    def summary(self, folder: Path) -> str:
        """The text for standard output."""
        skipped = len(self.data.skipped)
        reading = f"{self.data.source}: read {self.data.n_read:,}, skipped {skipped:,}"
        if skipped:
            reading += f" (reasons in {folder / 'skipped.csv'})"
        jobs = [(folder, self), *((folder / name, part) for name, part in self.parts.items())]
        paragraphs = [
            "\n".join([sentence_of(job.certificate), *job.lines, f"Report: {where / 'report.html'}"])
            for where, job in jobs
        ]
        return "\n\n".join([reading, *paragraphs])


def as_json(certificate: Certificate | None) -> dict[str, Any] | None:
    """A certificate, or its absence, for result.json."""
    return None if certificate is None else certificate.to_dict()


def json_text(result: dict[str, Any]) -> str:
    """Strict JSON: no NaN and no Infinity."""
    return json.dumps(result, indent=2, allow_nan=False)


def _copies(data: Dataset | None) -> list[tuple[object, object]]:
    if data is None or data.copies is None:
        return []
    firsts = data.originals[data.copies].tolist()
    return [(data.items[at], data.items[first]) for at, first in enumerate(firsts) if at != first]


def _write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text)
