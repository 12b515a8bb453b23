"""Every job, report included, through Python and the shell, beside the script that a user would write."""

import io
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import job_inputs
import user_scripts
from harness import print_table, run_parts, timed

import kernelpac

HEADER = ("job", "input", "Python", "the script", "ratio", "shell", "the script", "ratio")
# A shorter run is repeated, and the better time counts: the first pays for imports and cold caches.
REPEAT_UNDER_SECONDS = 5


@dataclass(frozen=True)
class Case:
    """A job with its arguments and options, and a function of `user_scripts` with its arguments."""

    title: str
    job: list[str]
    script: list[str]
    options: dict[str, Any] = field(default_factory=dict)

    def in_python(self) -> None:
        name, *arguments = self.job
        getattr(kernelpac, name)(*arguments, **self.options).save(mkdtemp(dir="."))

    def in_shell(self) -> None:
        flags = [word for name, value in self.options.items() for word in _flag(name, value)]
        _python("-m", "kernelpac", *self.job, *flags, "-o", mkdtemp(dir="."))

    def script_in_python(self) -> None:
        name, *arguments = self.script
        with redirect_stdout(io.StringIO()):
            getattr(user_scripts, name)(*arguments)

    def script_in_shell(self) -> None:
        _python(user_scripts.__file__, *self.script)


def train(data: Path) -> None:
    """`train` on tables, beside boosted trees"""

    def cases() -> Iterator[Case]:
        yield _on_table("train", "500 × 12", job_inputs.customers(500, "leaves"), "leaves")
        yield _on_table("train", "telco", str(data / "tables" / "telco.csv"), "Churn")
        yield _on_table("train", "diamonds' cut", str(data / "tables" / "diamonds.csv.gz"), "cut")
        yield _on_table("train", "200,000 × 12", job_inputs.customers(200_000, "leaves"), "leaves")
        yield _on_table("train", "200 × 20,000", job_inputs.genes(), "state")

    _compare(cases())


def train_images(data: Path) -> None:
    """`train` on a folder of Fashion-MNIST, beside scikit-image's gradients and SVC"""
    folders = (job_inputs.fashion_folder(n_images, data) for n_images in (500, 10_000))
    _compare(Case(folder, ["train", folder], ["train_images", folder]) for folder in folders)


def regress(data: Path) -> None:
    """`regress`, beside boosted trees"""

    def cases() -> Iterator[Case]:
        yield _on_table("regress", "500 × 12", job_inputs.customers(500, "spend"), "spend")
        yield _on_table("regress", "diamonds' price", str(data / "tables" / "diamonds.csv.gz"), "price")

    _compare(cases())


def deployed(_: Path) -> None:
    """`predict` and `certify` with a model of 5,000 rows, beside pickled trees"""

    def cases() -> Iterator[Case]:
        training = job_inputs.customers(5000, "leaves")
        kernelpac.train(training, target="leaves").save("model")
        _on_table("train", "", training, "leaves").script_in_python()
        for n_rows in (500, 200_000):
            file = job_inputs.customers(n_rows, "leaves")
            title = f"{n_rows:,} × 12"
            yield Case(title, ["predict", "model", file], ["predict", file, "leaves"])
            yield Case(title, ["certify", "model", file], ["certify", file, "leaves"], {"target": "leaves"})

    _compare(cases())


def audit(_: Path) -> None:
    """`audit`, beside SciPy's binomial limit"""

    def cases() -> Iterator[Case]:
        for n_rows in (2000, 1_000_000):
            file = job_inputs.answers(n_rows)
            options = {"target": "label", "prediction": "guess"}
            yield Case(f"{n_rows:,} rows", ["audit", file], ["audit", file], options)

    _compare(cases())


def cluster(_: Path) -> None:
    """`cluster` on eight blobs, beside SpectralClustering on neighbours"""

    def cases() -> Iterator[Case]:
        for n_rows in (500, 5000, 50_000):
            file = job_inputs.blobs(n_rows, 8)
            yield Case(f"{n_rows:,} × 20", ["cluster", file], ["cluster", file, "8"], {"k": 8})

    _compare(cases())


def spectrum(_: Path) -> None:
    """`spectrum` with ten components, beside PCA or KernelPCA"""

    def cases() -> Iterator[Case]:
        for n_rows, n_columns in ((500, 10), (100_000, 100)):
            file = job_inputs.factors(n_rows, n_columns)
            yield Case(f"{n_rows:,} × {n_columns}", ["spectrum", file], ["spectrum", file], {"k": 10})
        file = job_inputs.genes()
        yield Case("200 × 20,000", ["spectrum", file], ["spectrum", file], {"k": 10})
        for n_rows in (1000, 20_000):
            file = job_inputs.factors(n_rows, 20)
            options = {"k": 10, "kernel": "gaussian", "center": True}
            yield Case(f"{n_rows:,} × 20, kernel", ["spectrum", file], ["kernel_spectrum", file], options)

    _compare(cases())


def segment(_: Path) -> None:
    """`segment` into four regions, beside k-means on the colours"""

    def cases() -> Iterator[Case]:
        for side in (512, 3464):
            file = job_inputs.photo(side)
            yield Case(f"{side:,} × {side:,}", ["segment", file], ["segment", file, "4"], {"k": 4})

    _compare(cases())


def _on_table(job: str, title: str, file: str, target: str) -> Case:
    return Case(title, [job, file], [job, file, target], {"target": target})


def _compare(cases: Iterable[Case]) -> None:
    """Cases are made as they are asked for, so their files land in the scratch folder."""
    with TemporaryDirectory() as scratch, chdir(scratch):
        print_table(HEADER, map(_row, cases))


def _row(case: Case) -> list[Any]:
    cells: list[Any] = [case.job[0], case.title]
    for job, script in ((case.in_python, case.script_in_python), (case.in_shell, case.script_in_shell)):
        ours = _seconds(job)
        theirs = _seconds(script)
        cells += [ours, theirs, ours / theirs]
    return cells


def _seconds(run: Callable[[], None]) -> float:
    first = timed(run)[1]
    return min(first, timed(run)[1]) if first < REPEAT_UNDER_SECONDS else first


def _flag(name: str, value: Any) -> list[str]:
    flag = f"-{name}" if len(name) == 1 else f"--{name}"
    return [flag] if value is True else [flag, str(value)]


def _python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(__doc__, (train, train_images, regress, deployed, audit, cluster, spectrum, segment))
