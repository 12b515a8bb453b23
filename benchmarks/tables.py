"""Reading tables, beside pandas' read_csv."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from harness import print_table, run_parts

from kernelpac import load_table

REPEATS = 3


def _texts() -> Iterator[tuple[str, str, str]]:
    """The name, the header and the rows of each file. Long files repeat their numbers, to be made quickly."""
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(10_000, 20)).round(6)).add_prefix("x")
    rows = numbers.to_csv(index=False, header=False)
    yield "numbers", ",".join(numbers), rows * round(1e8 / len(rows))

    mixed = numbers.iloc[:, :5].assign(
        count=rng.integers(0, 5000, 10_000),
        gaps=numbers["x6"].mask(numbers["x7"] > 1),
        town=rng.choice(["Zürich", "Paris, Texas", "Oslo"], 10_000),
        remark=rng.choice(['said "no"', "called, no answer", ""], 10_000),
    )
    lines = mixed.to_csv(index=False, header=False).splitlines()
    rows = "".join(f"P{at:07},{lines[at % 10_000]}\n" for at in range(1_100_000))
    yield "numbers, quoted text and an identifier", ",".join(["id", *mixed]), rows

    wide = pd.DataFrame(rng.normal(size=(10, 20_000)).round(4)).add_prefix("gene").assign(label="ill")
    yield "200 rows of 20,000 numbers", ",".join(wide), wide.to_csv(index=False, header=False) * 20


def _processor_seconds(read: Callable[[Path], Any], path: Path) -> float:
    start = time.process_time()
    read(path)
    return time.process_time() - start


def csv(_: Path) -> None:
    """Processor seconds to read a CSV file, the best of three"""

    def rows() -> Any:
        for name, header, body in _texts():
            with TemporaryDirectory() as folder:
                path = Path(folder, "table.csv")
                path.write_text(f"{header}\n{body}", encoding="utf-8")
                runs = [
                    [_processor_seconds(read, path) for read in (load_table, pd.read_csv)]
                    for _ in range(REPEATS)
                ]
                ours, theirs = np.min(runs, axis=0)
                yield name, round(path.stat().st_size / 1e6), ours, theirs, ours / theirs

    print_table(("file", "MB", "load_table", "read_csv", "ratio"), rows())


if __name__ == "__main__":
    run_parts(__doc__, (csv,))
