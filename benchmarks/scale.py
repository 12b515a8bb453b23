"""Time and peak memory at 100,000 and 1,000,000 rows of 128 float32: from disk, and on Dask."""

import os
import re
import threading
import warnings
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from harness import isolated, print_table, run_parts, timed

from kernelpac import EigenClustering, KernelSpectrum, MarginSVC, RobustCovariance

SIZES = (100_000, 1_000_000)
COLUMNS, CHUNK = 128, 50_000
ESTIMATORS = (MarginSVC(), KernelSpectrum(), EigenClustering(10), RobustCovariance())


def _write_rows(file: Path, n: int) -> None:
    """Ten overlapping Gaussian classes near a 16-dimensional subspace; row i has class i mod 10."""
    rng = np.random.default_rng(0)
    centres, mixing = rng.standard_normal((10, 16)), rng.standard_normal((16, COLUMNS)) / 4
    rows = np.lib.format.open_memmap(file, "w+", np.float32, (n, COLUMNS))
    for start in range(0, n, CHUNK):
        latent = centres[np.arange(CHUNK) % 10] + rng.standard_normal((CHUNK, 16))
        rows[start : start + CHUNK] = latent @ mixing + 0.1 * rng.standard_normal((CHUNK, COLUMNS))
    rows.flush()


def _read_chunk(file: Path, start: int) -> np.ndarray:
    return np.array(np.load(file, mmap_mode="r")[start : start + CHUNK])


def _own_memory_gb(process: int | str) -> float:
    """Resident memory without mapped file pages (Linux)."""
    found = re.search(r"RssAnon:\s+(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 / 1e9 if found else 0.0


def _fit(estimator: Any, file: Path, mode: str) -> tuple[float, float]:
    """Seconds, and the peak of the processes' own memory, workers included."""
    X, processes = np.load(file, mmap_mode="r"), ["self"]
    with ExitStack() as stack:
        if mode == "dask":
            import dask.array as da
            from dask import delayed
            from distributed import Client

            settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
            client = stack.enter_context(Client(dashboard_address="127.0.0.1:0", **settings))
            processes += client.run(os.getpid).values()
            chunks = (delayed(_read_chunk)(file, start) for start in range(0, len(X), CHUNK))
            X = da.concatenate([da.from_delayed(chunk, (CHUNK, COLUMNS), np.float32) for chunk in chunks])

        peaks, done = [0.0], threading.Event()

        def watch() -> None:
            while not done.wait(0.05):
                peaks.append(sum(map(_own_memory_gb, processes)))

        watcher = threading.Thread(target=watch)
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(done.set)
        warnings.simplefilter("ignore")
        seconds = timed(estimator.set_params(random_state=0).fit, X, np.arange(X.shape[0]) % 10)[1]
    return seconds, max(peaks)


def _measure(mode: str) -> None:
    with TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{n}.npy") for n in SIZES]
        for file, n in zip(files, SIZES, strict=True):
            _write_rows(file, n)

        def rows() -> Any:
            for estimator in ESTIMATORS:
                small, large = (isolated(_fit, estimator, file, mode)[0] for file in files)
                yield type(estimator).__name__, *small, *large, large[0] / small[0]

        print_table(("", "100,000: seconds", "GB", "1,000,000: seconds", "GB", "time ratio"), rows())


def disk(_: Path) -> None:
    """From a memory map"""
    _measure("disk")


def dask(_: Path) -> None:
    """On a local Dask cluster of two workers, memory summed over client and workers"""
    _measure("dask")


if __name__ == "__main__":
    run_parts(__doc__, (disk, dask))
