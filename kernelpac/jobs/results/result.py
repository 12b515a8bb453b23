"""What a job found, and the files and text that it becomes."""

from __future__ import annotations

import html
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from kernelpac import __version__
from kernelpac.aliases import Estimator, FilePath, JsonDict
from kernelpac.blocks import stage
from kernelpac.certificates.base import Certificate
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.datasets import labels_csv
from kernelpac.datasets.dataset import Dataset
from kernelpac.io.atomic import atomic_write
from kernelpac.io.csv_output import write_csv, write_table
from kernelpac.io.file_names import as_text
from kernelpac.io.model_file import save
from kernelpac.io.model_private import shareable_metadata
from kernelpac.jobs.results.export import Export
from kernelpac.jobs.results.listing import MODEL_FILE, REPORT_FILE, RESULT_FILE
from kernelpac.jobs.results.output_folder import OutputFolder
from kernelpac.jobs.transform_output import transforms_give_arrays
from kernelpac.notices import KernelpacWarning, Spelling, as_keyword
from kernelpac.reports.page import Run, refusal_report, sentence_of

# Each job has a class of certificate of its own, or none, and its callers use that class's fields.
JobCertificate: TypeAlias = Any

# The entries of result.json that tell an error as it was observed.
_OBSERVED_ERRORS = {
    "evaluation",
    "majority_error",
    "companion_certificate",
    "held_out",
    "by_prediction",
    "noise_std",
}


@dataclass(kw_only=True, eq=False, repr=False)
class Result:
    """A finished job. It prints as a summary, and a notebook shows its report. Only `save` writes files.

    Attributes
    ----------
    command : str
        The job's name.
    certificate : Certificate or None
    model : estimator or None
        The model that was fitted or used. It takes data in its original form, such as images or a table.
    notices : list of KernelpacWarning
        What was guessed, left out or doubted on the way.
    tables : mapping of str to DataFrame
        The job's CSV files by name, the main one first.
    parts : dict of Result
        Further jobs, each saved to a sub-folder of its name.
    """

    command: str
    data: Dataset
    certificate: JobCertificate
    model: Estimator
    # False for a job that was given its model, or has none.
    saves_model: bool = True
    # What to make of the certificate. It follows it in the summary and in the report.
    conclusion: str = ""
    # Printed below the certificate.
    lines: list[str]
    # Added to result.json.
    details: JsonDict
    report: Callable[[Run], str]
    # Printed before all else.
    alarm: str | None = None
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    # The result in the user's words, printed above the certificate.
    finding: str = ""
    # The certificate in the user's words, printed in its place if its own sentence is technical.
    guarantee: str = ""
    # The number of draws, if rows were grouped.
    n_groups: int | None = None
    export: Callable[[Path], None] | None = None
    # Where the job has kept its work so far. `save` completes that folder, unless it is given another.
    folder: Path | None = None
    # The paths that the job was given, which saving must spare.
    inputs: Sequence[str] = ()
    parts: dict[str, Result] = field(default_factory=dict)
    notices: list[KernelpacWarning] = field(default_factory=list)

    def __post_init__(self) -> None:
        measures_error = self.command != "predict" and isinstance(self.certificate, RiskCertificate)
        if measures_error and self.certificate.doubts:
            # The error that such rows show is as flattering as their bound would be.
            self.finding = ""
            self.lines = []
            self.report = partial(refusal_report, self.certificate)
            self.details |= dict.fromkeys(_OBSERVED_ERRORS & self.details.keys())

    @property
    def table(self) -> pd.DataFrame | None:
        """The job's main CSV file, if it has one."""
        return next(iter(self.tables.values()), None)

    @property
    def _layout(self) -> str | None:
        """How the data was taken to be laid out, in sentences."""
        sentences = list(self.data.guesses)
        if self.data.folder is not None:
            sentences.insert(0, self.data.folder.sentence)
        return " ".join(dict.fromkeys(sentences)) if sentences else None

    def to_dict(self) -> JsonDict:
        """The result as strict JSON values.

        Returns
        -------
        dict
            The content of ``result.json``.
        """
        data = self.data
        return {
            "command": self.command,
            "version": __version__,
            "data": data.source,
            "layout": self._layout,
            "n_samples": len(data),
            "n_skipped": len(data.skipped),
            "n_groups": self.n_groups,
            "n_copies": len(data) - len(data.originals),
            "features": self.data.features_name,
            "certificate": as_json(self.certificate),
            **self.details,
            **{name: part.to_dict() for name, part in self.parts.items()},
            "notices": [str(notice) for notice in self.notices],
        }

    def to_html(self, spelling: Spelling = as_keyword) -> str:
        """The report, as one offline page.

        Parameters
        ----------
        spelling : callable
            How the page writes an option. By default, as a keyword argument.

        Returns
        -------
        str
        """
        data = self.data
        run = Run(
            data.source,
            data.n_read,
            data.description,
            data.skipped,
            [notice.text(spelling) for notice in self.notices],
            list(self.parts),
            spelling,
            alarm=self.alarm,
            conclusion=self.conclusion,
            layout=self._layout,
            lines=data.lines,
        )
        with transforms_give_arrays():
            return self.report(run)

    def save(
        self,
        output: FilePath | None = None,
        *,
        force: bool = False,
        excel: bool = False,
        spelling: Spelling = as_keyword,
    ) -> Path:
        """Write the files that the command writes. They appear together or not at all.

        Parameters
        ----------
        output : path-like, optional
            The folder. By default a new one, ``kernelpac-<job>``.
        force : bool
            Replace earlier results in that folder. An input, a file of your own, or a table,
            model or export that you changed is never replaced.
        excel : bool
            Begin CSV files with a byte-order mark, without which Excel garbles accents.
        spelling : callable
            As for `to_html`.

        Returns
        -------
        Path
            The folder.
        """
        resumes = self.folder is not None and (output is None or Path(output) == self.folder)
        names = [*self.tables, *notes_on(self.data)]
        if self.saves_model:
            names.append(MODEL_FILE)
        folder = OutputFolder.checked(
            self.folder if resumes else output,
            self.command,
            inputs=_files_read(self),
            force=force,
            resumes=resumes,
            names=names,
            export=self.export.how if isinstance(self.export, Export) else None,
        )
        return save_in(folder, self, spelling, excel=excel or resumes)

    def summary(self, folder: Path | None = None) -> str:
        """The findings as plain text.

        Parameters
        ----------
        folder : Path, optional
            Where the result was saved, so that the text can point to its files.

        Returns
        -------
        str
        """
        paragraphs = [self.alarm, self._what_was_read(folder), _findings(self, folder)]
        for name, part in self.parts.items():
            paragraphs.append(_findings(part, None if folder is None else folder / name))
        return "\n\n".join(filter(None, paragraphs))

    def _what_was_read(self, folder: Path | None) -> str:
        n_skipped = len(self.data.skipped)
        text = f"{self.data.source}: read {self.data.n_read:,}, skipped {n_skipped:,}"
        if n_skipped and folder is not None:
            text += f" (reasons in {folder / 'skipped.csv'})"
        if self._layout is not None:
            text += f"\nLayout: {self._layout}"
        return text

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *(f"Notice: {notice}" for notice in self.notices)])

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and the notebook's apart.
        page = html.escape(as_text(self.to_html()))
        return f'<div><iframe srcdoc="{page}" style="width: 100%; height: 40rem; border: 0"></iframe></div>'


def _findings(result: Result, folder: Path | None) -> str:
    """One job's paragraph of the summary."""
    guarantee = result.guarantee or sentence_of(result.certificate)
    lines = [result.finding, guarantee, result.conclusion, *result.lines]
    if folder is not None:
        lines.append(f"Report: {folder / REPORT_FILE}")
    return "\n".join(filter(None, lines))


def _final_step(model: Estimator) -> Estimator:
    """The estimator itself, if the model is a pipeline that describes its input first."""
    return model[-1] if hasattr(model, "steps") else model


def _write_files(result: Result, folder: Path, spelling: Spelling, *, excel: bool) -> None:
    stage("Writing results")
    for name, part in result.parts.items():
        (folder / name).mkdir()
        _write_files(part, folder / name, spelling, excel=excel)
    if result.saves_model:
        metadata = shareable_metadata(_final_step(result.model).training_data_)
        save(result.model, folder / MODEL_FILE, metadata)
    for name, table in result.tables.items():
        write = labels_csv.write_labels_csv if name == labels_csv.FILE_NAME else write_table
        write(folder / name, table, excel=excel)
    for name, (header, *rows) in notes_on(result.data).items():
        write_csv(folder / name, map(str, header), rows, excel=excel)
    if result.export is not None:
        result.export(folder)
    texts = {REPORT_FILE: result.to_html(spelling), RESULT_FILE: json_text(result) + "\n"}
    for name, text in texts.items():
        with atomic_write(folder / name) as file:
            file.write(text)


def save_in(folder: OutputFolder, result: Result, spelling: Spelling, *, excel: bool) -> Path:
    """`Result.save`, for a folder that may have been checked before the work."""
    folder.inputs = _files_read(result)
    with folder.staged() as staging:
        _write_files(result, staging, spelling, excel=excel)
    return folder.path


def notes_on(data: Dataset) -> dict[str, list[Sequence[object]]]:
    """The CSV files that say what reading left out or merged, each as its header and rows."""
    notes: dict[str, list[Sequence[object]]] = {}
    if data.skipped:
        notes["skipped.csv"] = [("item", "reason"), *data.skipped]
    copies = [*_copies(data), *_copies(data.test)]
    if copies:
        notes["copies.csv"] = [("item", "copy_of"), *copies]
    return notes


def _files_read(result: Result) -> list[str]:
    """The paths that were given, and each image, since a link or a list may lead anywhere."""
    files = [*result.inputs, *result.data.files]
    for part in (result.data, result.data.test):
        if part is not None:
            files += map(str, part.image_paths)
    return files


def as_json(certificate: Certificate | None) -> JsonDict | None:
    """A certificate, or its absence, for result.json."""
    return None if certificate is None else certificate.to_dict()


def json_text(result: Result) -> str:
    """Strict JSON: no NaN, no Infinity and no lone surrogate."""
    return json.dumps(_with_names_as_text(result.to_dict()), indent=2, allow_nan=False)


def _with_names_as_text(value: object) -> object:
    """Nested values, with the bytes of file names that are not UTF-8 made printable."""
    if isinstance(value, dict):
        return {_with_names_as_text(key): _with_names_as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_names_as_text(item) for item in value]
    return as_text(value) if isinstance(value, str) else value


def _copies(data: Dataset | None) -> Sequence[tuple[object, object]]:
    if data is None or data.copies is None:
        return []
    originals = data.originals[data.copies].tolist()
    return [
        (data.items[item], data.items[original])
        for item, original in enumerate(originals)
        if item != original
    ]
