"""Run the parts of a benchmark, measure them in fresh processes, and print Markdown tables."""

import argparse
import multiprocessing
import re
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


def run_parts(description: str | None, parts: Sequence[Callable[[Path], None]]) -> None:
    """Run the parts named on the command line, or all, on the data folder given there."""
    names = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, nargs="?", default=Path(), help="folder of data sets")
    parser.add_argument("--only", nargs="+", choices=list(names), default=list(names))
    arguments = parser.parse_args()
    for name in arguments.only:
        print(f"\n### {names[name].__doc__}\n", flush=True)
        names[name](arguments.data.resolve())


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print each row as soon as it is ready."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)


def timed(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result of a call and its seconds."""
    start = time.perf_counter()
    return job(*arguments), time.perf_counter() - start


def isolated(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result of a call in a fresh process, and that process's peak memory in GB (Linux)."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, job, arguments).result()


def memory_gb(field: str) -> float:
    """One figure of this process's /proc status."""
    found = re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e9


def _with_peak(job: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, float]:
    return job(*arguments), memory_gb("VmHWM")
