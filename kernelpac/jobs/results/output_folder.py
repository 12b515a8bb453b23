"""Where results go: checked before the work, and filled only once every file is ready."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Self

from kernelpac.io.folder_walk import OUTPUT_MARKER, is_junk, is_output
from kernelpac.jobs.results.export import check_export_untouched, check_links
from kernelpac.notices import InputError

# What a run wrote, so that a forced save removes those files and never the user's.
_LISTING = ".kernelpac-files"
_MODEL_FILES = ("model.kpac", "model.kpac.private")
_RESULTS = (
    "report.html",
    "result.json",
    *_MODEL_FILES,
    "predictions.csv",
    "mistakes.csv",
    "clusters.csv",
    "segments.png",
    "certified.png",
    "spectrum.csv",
    "loadings.csv",
    "combinations.csv",
    "skipped.csv",
    "copies.csv",
    "clusters",
    "cluster/report.html",
    "even-digits/report.html",
    "spectrum/report.html",
)


@dataclass
class OutputFolder:
    """The folder for one run's results. ``stem`` is set if the name is ours to number."""

    path: Path
    stem: str | None = None

    @classmethod
    def checked(
        cls,
        named: str | os.PathLike[str] | None,
        command: str,
        *,
        force: bool,
        inputs: Sequence[str],
        export: str | None = None,
    ) -> Self:
        """The folder ``named``, or a new one, if writing there spares ``inputs`` and the user's corrections.

        ``export`` is how the run will export images, if it does. Nothing is left on the disk.
        """
        stem = f"kernelpac-{command}"
        folder = cls(_first_free(stem), stem) if named is None else cls(Path(named))
        path = folder.path
        nearest = next(p for p in (path, *path.absolute().parents) if os.path.lexists(p))
        if not nearest.is_dir():
            raise InputError(
                f"{nearest} is not a folder, so results cannot go there.", "Name one with {output}."
            )
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"{nearest} is not writable.", "Choose another folder with {output}.")
        taken = [name for name in _RESULTS if os.path.lexists(path / name)]
        for given in inputs:
            if _holds_other_files(path) and path.resolve().is_relative_to(Path(given).resolve()):
                raise InputError(
                    f"{path} holds the data, which is never changed.", "Name a new folder with {output}."
                )
            if any(Path(given).resolve().is_relative_to((path / name).resolve()) for name in taken):
                raise InputError(
                    f"{given} is an input, which results in {path} could replace.", "Choose another {output}."
                )
        taken += ["labels.csv"] * (command == "label" and (path / "labels.csv").exists())
        # First, so that nobody is advised to force what would then be refused.
        check_export_untouched(path, _listed(path), inputs, exports_again=export is not None)
        if taken and not force:
            raise InputError(
                f"{path} already holds results ({taken[0]}).",
                "Replace them with {force=True}, or choose another {output}.",
            )
        if export == "link":
            check_links(nearest)
        return folder

    def create(self) -> None:
        """Make the folder now, for a job that keeps a file current as it goes."""
        self.path.mkdir(parents=True, exist_ok=True)
        if not _holds_other_files(self.path):
            (self.path / OUTPUT_MARKER).touch()

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield a hidden folder whose files move into place if the block ends without error."""
        existing = self.stem is None and self.path.is_dir()
        # On the same file system as the target, so that moving is renaming.
        home = self.path if existing else self.path.parent
        home.mkdir(parents=True, exist_ok=True)
        staging = home / f".kernelpac-{secrets.token_hex(8)}.tmp"
        staging.mkdir()
        try:
            yield staging
            names = [p.relative_to(staging).as_posix() for p in staging.rglob("*") if not p.is_dir()]
            (staging / _LISTING).write_text(json.dumps(sorted(names)), encoding="ascii")
            # The marker hides a folder from the image reader, which must not befall the user's own files.
            if not _holds_other_files(self.path):
                (staging / OUTPUT_MARKER).touch()
            if existing:
                self._merge(staging, names)
            else:
                # Another run may have taken the name while this one worked.
                self.path = self.path if self.stem is None else _first_free(self.stem)
                staging.rename(self.path)
        except OSError as error:
            if error.errno and (error.filename is None or staging.name in str(error.filename)):
                raise OSError(error.errno, error.strerror, str(self.path)) from error
            raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _merge(self, staging: Path, names: list[str]) -> None:
        # A model is costly, and may be this run's input, so only a new one displaces it.
        # A person's answers are costlier still.
        kept = ("labels.csv", *(() if "model.kpac" in names else _MODEL_FILES))
        stale = _listed(self.path) - {*names, *kept}
        # A private file that stays is still ours, to be removed when its model is replaced.
        listing = sorted({*names, *_listed(self.path).intersection(kept)})
        (staging / _LISTING).write_text(json.dumps(listing), encoding="ascii")
        for name in (OUTPUT_MARKER, *names, _LISTING):
            if os.path.lexists(staging / name):
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                os.replace(staging / name, self.path / name)
        for name in stale:
            with suppress(OSError):
                (self.path / name).unlink()
                # This stops at the first folder that is not empty, at the latest the output folder.
                os.removedirs((self.path / name).parent)


def _first_free(stem: str) -> Path:
    names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def _holds_other_files(path: Path) -> bool:
    return path.is_dir() and not is_output(path) and not all(map(is_junk, os.listdir(path)))


def _listed(path: Path) -> set[str]:
    """The files of an earlier run that still lie inside ``path``."""
    try:
        names = json.loads((path / _LISTING).read_text(encoding="ascii"))
        return {name for name in names if (path / name).parent.resolve().is_relative_to(path.resolve())}
    except (OSError, ValueError, TypeError):
        return set()
