"""Where results go: checked before the work, and filled only once every file is ready."""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Self

from filelock import FileLock

from kernelpac.io.atomic import replace_together
from kernelpac.io.folder_walk import OUTPUT_MARKER, is_junk, is_output
from kernelpac.jobs.results.export import check_export_untouched, check_links
from kernelpac.notices import InputError

# What a run wrote, so that a forced save removes those files and never the user's.
_LISTING = ".kernelpac-files"
_LOCK = ".kernelpac-saving"
_ANSWERS = "labels.csv"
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
    """The folder for one run's results. It is ``numbered`` if the name is ours to choose."""

    path: Path
    numbered: bool
    command: str
    force: bool
    inputs: Sequence[str]
    export: str | None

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
        path = _first_free(f"kernelpac-{command}") if named is None else Path(named)
        folder = cls(path, named is None, command, force, inputs, export)
        nearest = next(p for p in (path, *path.absolute().parents) if os.path.lexists(p))
        if not nearest.is_dir():
            raise InputError(
                f"{nearest} is not a folder, so results cannot go there.", "Name one with {output}."
            )
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"{nearest} is not writable.", "Choose another folder with {output}.")
        folder._check_content()
        if export == "link":
            check_links(nearest)
        return folder

    def _check_content(self) -> None:
        path, inputs = self.path, self.inputs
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
        taken += ["labels.csv"] * (self.command == "label" and (path / "labels.csv").exists())
        # First, so that nobody is advised to force what would then be refused.
        check_export_untouched(path, _listed(path), inputs, exports_again=self.export is not None)
        if taken and not self.force:
            raise InputError(
                f"{path} already holds results ({taken[0]}).",
                "Replace them with {force=True}, or choose another {output}.",
            )

    def create(self) -> None:
        """Make the folder now, for a job that keeps a file current as it goes."""
        self.path.mkdir(parents=True, exist_ok=True)
        if not _holds_other_files(self.path):
            (self.path / OUTPUT_MARKER).touch()

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield a hidden folder whose files move into place if the block ends without error.

        If they cannot, the folder stays as it was, and the error names another that holds them.
        """
        existing = not self.numbered and self.path.is_dir()
        # On the same file system as the target, so that moving is renaming.
        home = self.path if existing else self.path.parent
        home.mkdir(parents=True, exist_ok=True)
        staging = home / f".kernelpac-{secrets.token_hex(8)}.tmp"
        staging.mkdir()
        try:
            yield staging
            names = [p.relative_to(staging).as_posix() for p in staging.rglob("*") if not p.is_dir()]
            _mark(staging, names)
            try:
                if self.numbered:
                    self.path = _moved_to_first_free(staging, f"kernelpac-{self.command}")
                elif existing or not _moved(staging, self.path):
                    with _one_at_a_time(self.path):
                        # Another run may have finished since the first check.
                        self._check_content()
                        self._merge(staging, names)
            except (OSError, InputError) as error:
                raise self._kept_elsewhere(staging, names, error) from error
        except OSError as error:
            if error.errno and (error.filename is None or staging.name in str(error.filename)):
                raise OSError(error.errno, error.strerror, str(self.path)) from error
            raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _merge(self, staging: Path, names: list[str]) -> None:
        # A model is costly, and may be this run's input, so only a new one displaces it.
        # A person's answers are costlier still.
        kept = (_ANSWERS, *(() if "model.kpac" in names else _MODEL_FILES))
        stale = _listed(self.path) - {*names, *kept}
        # A private file that stays is still ours, to be removed when its model is replaced.
        _mark(staging, {*names, *_listed(self.path).intersection(kept)})
        # The marker hides a folder from the image reader, which must not befall the user's own files.
        new = [*([] if _holds_other_files(self.path) else [OUTPUT_MARKER]), *names, _LISTING]
        if _ANSWERS in names and (self.path / _ANSWERS).is_file():
            if (self.path / _ANSWERS).read_bytes() == (staging / _ANSWERS).read_bytes():
                new.remove(_ANSWERS)
            else:
                new.insert(0, name_for_earlier_answers(self.path))
                shutil.copy(self.path / _ANSWERS, staging / new[0])
        replace_together(staging, self.path, new, stale)

    def _kept_elsewhere(self, staging: Path, names: list[str], error: OSError | InputError) -> InputError:
        """Give the finished files a folder of their own, and return the error that says so."""
        _mark(staging, names)
        place = None
        if is_output(self.path) and not Path.cwd().is_relative_to(self.path.resolve()):
            with suppress(OSError):
                place = _moved_to_first_free(staging, os.path.abspath(self.path))
        place = place or _moved_to_first_free(staging, str(staging.parent / f"kernelpac-{self.command}"))
        if isinstance(error, OSError):
            cause = f"{error.filename or self.path} cannot be replaced ({error.strerror or error})"
        else:
            cause = f"Another run, or a person, changed {self.path} during this run"
        return InputError(f"{cause}, so this run's results are in {place} instead.", "Use them from there.")


def name_for_earlier_answers(folder: Path) -> str:
    """A free name for a copy of the labels.csv that is about to be replaced."""
    names = (f"labels-before-{n}.csv" for n in count(1))
    return next(name for name in names if not os.path.lexists(folder / name))


def _mark(staging: Path, names: Iterable[str]) -> None:
    (staging / _LISTING).write_text(json.dumps(sorted(names)), encoding="ascii")
    (staging / OUTPUT_MARKER).touch()


@contextmanager
def _one_at_a_time(folder: Path) -> Iterator[None]:
    with ExitStack() as held:
        # Some network disks have no locks, which is no reason to withhold results.
        with suppress(OSError, NotImplementedError):
            held.enter_context(FileLock(folder / _LOCK))
        yield


def _moved(staging: Path, target: Path) -> bool:
    """Rename a folder, unless another run has taken the name."""
    try:
        staging.rename(target)
    except OSError:
        if not os.path.lexists(target):
            raise
        return False
    return True


def _moved_to_first_free(staging: Path, stem: str) -> Path:
    while not _moved(staging, target := _first_free(stem)):
        continue
    return target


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
