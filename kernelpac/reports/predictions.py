"""The report on a saved model's answers for new data."""

import numpy as np
import pandas as pd

from kernelpac.certificates.base import Certificate
from kernelpac.reports.items import Items
from kernelpac.reports.page import Run, render

_PER_GROUP = 12
_IN_ALL = 600


def predictions_report(
    certificate: Certificate | None,
    noun: str,
    items: Items,
    table: pd.DataFrame,
    sureness: np.ndarray,
    run: Run,
) -> str:
    """The HTML page: what went into each class or cluster (``noun``), and the least sure answers."""
    predictions = table["prediction"].to_numpy()
    strangers = np.flatnonzero(table.get("unfamiliar", []))
    names, codes, counts = np.unique(predictions, return_inverse=True, return_counts=True)
    order, most = np.argsort(-sureness, kind="stable"), min(_PER_GROUP, _IN_ALL // len(names))
    doubtful = order[::-1][: min(2 * _PER_GROUP, len(order) // 10)]
    return render(
        "predictions.html",
        run,
        certificate,
        noun=noun,
        plural=items.noun,
        groups=[
            (name, counts[code], items.tiles(order[codes[order] == code][:most]))
            for code, name in enumerate(names)
        ],
        n_accepted=table["accepted"].sum() if "accepted" in table else None,
        n_unfamiliar=len(strangers),
        unfamiliar=items.tiles(strangers[: 2 * _PER_GROUP]),
        doubtful=list(zip(items.tiles(doubtful), predictions[doubtful], strict=True)),
    )
