"""What one request costs a service: python benchmarks/serving.py"""

import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import print_table, run_parts

import kernelpac


def one_row(_: Path) -> None:
    """One row through a loaded model, in milliseconds"""
    print_table(["model", "given as", "model.predict", "kernelpac.predict", "ratio"], _timings())


def _timings() -> Iterator[list[Any]]:
    rng = np.random.default_rng(0)
    array = rng.normal(size=(600, 12))
    amount = array[:, :3].sum(axis=1)
    table = pd.DataFrame(array).add_prefix("measure ")
    for name in ("plan", "region", "channel", "payment"):
        table[name] = rng.choice(list("abcd"), len(table))
    fits = {
        "classifier": partial(kernelpac.train, labels=amount > 0, no_margin_bound=True),
        "with max_error": partial(kernelpac.train, labels=amount > 0, no_margin_bound=True, max_error=0.2),
    }
    for name, fit in fits.items():
        for data, forms in (
            (table, {"table": table[:1], "dict": table.iloc[0].to_dict()}),
            (array, {"array": array[:1]}),
        ):
            model = fit(data).model
            for form, row in forms.items():
                bare, whole = _least_ms(
                    partial(model.predict, data[:1]), partial(kernelpac.predict, model, row)
                )
                yield [name, form, bare, whole, f"{whole / bare:.1f}"]


def _least_ms(*calls: Callable[[], Any]) -> list[float]:
    """The calls take turns, so that a busy machine slows them alike."""
    seconds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(30)]
    return list(1000 * np.min(seconds, axis=0))


if __name__ == "__main__":
    run_parts(__doc__, [one_row])
