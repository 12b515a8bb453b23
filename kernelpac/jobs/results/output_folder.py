"""Where results go: checked before the work, and filled only once every file is ready."""

import json
import os
import secrets
import shutil
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Self

from filelock import FileLock

from kernelpac.aliases import FilePath
from kernelpac.datasets.labels_csv import FILE_NAME as LABELS_FILE
from kernelpac.datasets.labels_csv import is_written_by_label
from kernelpac.io.atomic import atomic_write, replace_together
from kernelpac.io.folder_walk import OUTPUT_MARKER, is_junk, is_output
from kernelpac.io.model_private import SUFFIX as PRIVATE_SUFFIX
from kernelpac.jobs.results.export import check_export_untouched, check_links
from kernelpac.jobs.results.inputs import first_input_among
from kernelpac.jobs.results.listing import (
    MODEL_FILE,
    REPORT_FILE,
    RESULT_FILE,
    Fingerprints,
    Listing,
    fingerprint,
    name_for_earlier_answers,
    relisted,
    write_listing,
)
from kernelpac.notices import InputError

_LOCK = ".kernelpac-saving"


@dataclass
class OutputFolder:
    """The folder for one run's results. It is ``numbered`` if the name is ours to choose.

    With ``force`` any earlier results are replaced. With ``resumes``, only those of the same command.
    """

    path: Path
    numbered: bool
    command: str
    force: bool
    resumes: bool
    inputs: Sequence[str]
    export: str | None

    @classmethod
    def checked(
        cls,
        named: FilePath | None,
        command: str,
        *,
        inputs: Sequence[str],
        force: bool = False,
        resumes: bool = False,
        names: Collection[str] = (),
        export: str | None = None,
    ) -> Self:
        """The folder ``named``, or a new one, if writing there spares ``inputs`` and the user's own files.

        ``names`` are the files that the run is known to write so far, and ``export`` is how it will export
        images, if it does. Nothing is left on the disk.
        """
        path = _first_free(f"kernelpac-{command}") if named is None else Path(named)
        folder = cls(path, named is None, command, force, resumes, inputs, export)
        nearest = next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))
        if not nearest.is_dir():
            raise InputError(
                f"{nearest} is not a folder, so results cannot go there.", "Name one with {output}."
            )
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"{nearest} is not writable.", "Choose another folder with {output}.")
        folder.check(names)
        if export == "link":
            check_links(nearest)
        return folder

    def check(self, names: Collection[str]) -> Listing:
        """Refuse unless the files ``names`` can be written, and the earlier run's removed. Returns those."""
        earlier = Listing.of(self.path)
        touched = {REPORT_FILE, RESULT_FILE, *names} | (earlier.names - _kept(names))
        # These come first, so that nobody is advised to force what would then be refused.
        self._check_inputs(touched)
        check_export_untouched(self.path, earlier.names, self.inputs, exports_again=self.export is not None)
        self._check_users_files(touched, earlier)
        if self.resumes:
            self._check_same_command(earlier)
        elif not self.force:
            self._check_no_results(names, earlier)
        return earlier

    def _check_no_results(self, names: Collection[str], earlier: Listing) -> None:
        result = self._first_result(names, earlier)
        if result is not None:
            raise InputError(
                f"{self.path} already holds results ({result}).",
                "Replace them with {force=True}, or choose another {output}.",
            )

    def _check_inputs(self, touched: Collection[str]) -> None:
        if _holds_other_files(self.path):
            input_folders = (os.path.realpath(path) for path in self.inputs if os.path.isdir(path))
            if any(map(self.path.resolve().is_relative_to, input_folders)):
                raise InputError(
                    f"{self.path} holds the data, which is never changed.", "Name a new folder with {output}."
                )
        touched_input = first_input_among(self.path, touched, self.inputs)
        if touched_input is not None:
            raise InputError(
                f"{touched_input} is an input, which results in {self.path} would replace or remove.",
                "Choose another {output}.",
            )

    def _check_users_files(self, touched: Collection[str], earlier: Listing) -> None:
        for name in sorted(touched):
            file = self.path / name
            if name in earlier.unchanged or not os.path.lexists(file):
                continue
            if name == LABELS_FILE:
                # People edit it, and a copy keeps what it held.
                if is_written_by_label(file):
                    continue
                raise InputError(
                    f"{file} was not written by label, and is never changed.",
                    "Give it as {labels}, with another {output}.",
                )
            fault = "was changed since it was written" if name in earlier.names else "is no earlier result"
            raise InputError(
                f"{file} {fault}, and your own files are never replaced or removed.",
                "Choose another {output}, or first move it away.",
            )

    def _check_same_command(self, earlier: Listing) -> None:
        if RESULT_FILE not in earlier.unchanged:
            return
        command = None
        with suppress(ValueError, TypeError, KeyError):
            command = json.loads((self.path / RESULT_FILE).read_bytes())["command"]
        if command != self.command:
            to_resume = ", and give its labels.csv as {labels}" if (self.path / LABELS_FILE).is_file() else ""
            raise InputError(
                f"{self.path} holds the results of {command or 'another run'}, which would be replaced.",
                f"Choose another {{output}}{to_resume}.",
            )

    def _first_result(self, names: Collection[str], earlier: Listing) -> str | None:
        """A file that makes this a folder of results. A labels.csv does so only for who would replace it."""
        if LABELS_FILE in names and (self.path / LABELS_FILE).exists():
            return LABELS_FILE
        if REPORT_FILE in earlier.unchanged:
            return REPORT_FILE
        return min(earlier.unchanged.keys() - {LABELS_FILE}, default=None)

    def create(self) -> None:
        """Make the folder now, for a job that keeps a file current as it goes."""
        self.path.mkdir(parents=True, exist_ok=True)
        # The marker hides a folder from the image reader, which must not befall the user's own files.
        if not _holds_other_files(self.path):
            (self.path / OUTPUT_MARKER).touch()

    def remove_findings(self) -> None:
        """Remove the report and all else that speaks of the labels as they were, before those change."""
        earlier = Listing.of(self.path).unchanged
        kept = {name: earlier[name] for name in _kept(()) & earlier.keys()}
        for name in earlier.keys() - kept.keys():
            (self.path / name).unlink()
        if earlier.keys() != kept.keys():
            write_listing(self.path, kept)

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield a hidden folder whose files move into place if the block ends without error.

        If they cannot, the folder stays as it was, and the error names another that holds them.
        """
        existed = not self.numbered and self.path.is_dir()
        # On the same file system as the target, so that moving is renaming.
        home = self.path if existed else self.path.parent
        home.mkdir(parents=True, exist_ok=True)
        staging = home / f".kernelpac-{secrets.token_hex(8)}.tmp"
        staging.mkdir()
        try:
            yield staging
            files = _list_files(staging)
            try:
                self._move_in(staging, files, existed=existed)
            except (OSError, InputError) as error:
                raise self._kept_elsewhere(staging, error) from error
        except OSError as error:
            # The user knows nothing of the hidden folder, so the error names theirs.
            if error.errno and (error.filename is None or staging.name in str(error.filename)):
                raise OSError(error.errno, error.strerror, str(self.path)) from error
            raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _move_in(self, staging: Path, files: Fingerprints, *, existed: bool) -> None:
        """Rename the whole folder if its name is free, and else merge its files with those there."""
        if self.numbered:
            self.path = _move_to_first_free(staging, f"kernelpac-{self.command}")
            return
        if not existed and _try_move(staging, self.path):
            return
        if not (self.path / _LOCK).exists():
            # A refusal must not leave even the lock among the user's files.
            self.check(files)
        with _one_at_a_time(self.path):
            # Only now are all the names known, and another run may have finished meanwhile.
            earlier = self.check(files)
            self._merge(staging, files, earlier)

    def _merge(self, staging: Path, files: Fingerprints, earlier: Listing) -> None:
        kept = {name: earlier.unchanged[name] for name in _kept(files) & earlier.unchanged.keys()}
        removed = earlier.unchanged.keys() - kept.keys() - files.keys()
        self.create()
        if LABELS_FILE in files:
            self._copy_earlier_answers(staging / LABELS_FILE)
        # The costliest file is never absent. result.json comes last, so it vouches for all the others.
        names = sorted(files, key=lambda name: (name not in (LABELS_FILE, MODEL_FILE), name == RESULT_FILE))
        with relisted(self.path, earlier.unchanged, kept | files):
            replace_together(staging, self.path, names, removed)

    def _copy_earlier_answers(self, new: Path) -> None:
        old = self.path / LABELS_FILE
        if not old.is_file():
            return
        content = old.read_bytes()
        if content != new.read_bytes():
            copy = self.path / name_for_earlier_answers(self.path)
            with atomic_write(copy, "wb", stat.S_IMODE(old.stat().st_mode)) as file:
                file.write(content)

    def _kept_elsewhere(self, staging: Path, error: OSError | InputError) -> InputError:
        """Give the finished files a folder of their own, and return the error that says so."""
        place = None
        if is_output(self.path) and not Path.cwd().is_relative_to(self.path.resolve()):
            with suppress(OSError):
                place = _move_to_first_free(staging, os.path.abspath(self.path))
        if place is None:
            place = _move_to_first_free(staging, str(staging.parent / f"kernelpac-{self.command}"))
        if isinstance(error, OSError):
            cause = f"{error.filename or self.path} cannot be replaced ({error.strerror or error})."
        else:
            cause = error.fact
        return InputError(f"{cause} This run's results are in {place} instead.", "Use them from there.")


def _list_files(staging: Path) -> Fingerprints:
    """Mark a finished folder as one of results, and list its files there."""
    files: Fingerprints = {
        path.relative_to(staging).as_posix(): fingerprint(path)
        for path in staging.rglob("*")
        if not path.is_dir()
    }
    write_listing(staging, files)
    (staging / OUTPUT_MARKER).touch()
    return files


def _kept(names: Collection[str]) -> set[str]:
    """The earlier results that a run which writes the files ``names`` does not remove."""
    # A model is costly, and may be this run's input, so only a new one displaces it.
    # A person's answers are costlier still.
    return {LABELS_FILE} if MODEL_FILE in names else {LABELS_FILE, MODEL_FILE, MODEL_FILE + PRIVATE_SUFFIX}


@contextmanager
def _one_at_a_time(folder: Path) -> Iterator[None]:
    with ExitStack() as held:
        # Some network disks have no locks, which is no reason to withhold results.
        with suppress(OSError, NotImplementedError):
            held.enter_context(FileLock(folder / _LOCK))
        yield


def _try_move(staging: Path, target: Path) -> bool:
    """Rename a folder. Returns False if another run has taken the name."""
    try:
        staging.rename(target)
    except OSError:
        if not os.path.lexists(target):
            raise
        return False
    return True


def _move_to_first_free(staging: Path, stem: str) -> Path:
    while True:
        target = _first_free(stem)
        if _try_move(staging, target):
            return target


def _first_free(stem: str) -> Path:
    names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def _holds_other_files(path: Path) -> bool:
    return path.is_dir() and not is_output(path) and not all(map(is_junk, os.listdir(path)))
