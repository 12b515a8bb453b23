"""The reports on a saved model's answers for new data. Each opens with the items that need a person."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kernelpac.certificates.base import Certificate
from kernelpac.reports.batch import Answer, Batch
from kernelpac.reports.items import Tile
from kernelpac.reports.page import Run, render
from kernelpac.reports.prediction_account import for_a_person, typical_width, value_format

# Examples of each class: two rows of tiles.
_PER_GROUP = 12
# Examples of all classes together, so that the page stays small.
_IN_ALL = 600
# Items that need a person. The table has the others.
_FOR_A_PERSON = 60
# The lowest and the highest predicted values: a row of tiles each.
_AT_EACH_END = 6


class Group(NamedTuple):
    """The items that were given one class or cluster. ``n_refused`` of them need a person."""

    name: str
    size: int
    n_refused: int
    estimate: float
    surest: Sequence[Tile]


def predictions_report(
    certificate: Certificate | None, noun: str, batch: Batch, sureness: np.ndarray, run: Run
) -> str:
    """The HTML page: the items for a person, then what went into each class or cluster (``noun``)."""
    columns = batch.columns
    unfamiliar = batch.unfamiliar
    refused = for_a_person(columns)
    least_sure_first = np.lexsort((sureness, ~refused, ~unfamiliar))
    n_doubtful = int(refused.sum())
    if not n_doubtful and len(batch) > 1:
        # With nothing refused, the least sure tenth is still worth a look.
        n_doubtful = min(2 * _PER_GROUP, math.ceil(len(batch) / 10))
    labels = _labels(batch)

    def said(at: int) -> dict[str, str]:
        words = {noun: labels[at]}
        if "runner_up" in columns and columns["runner_up"][at] is not None:
            words["or else"] = str(columns["runner_up"][at])
        if "set" in columns:
            words["set"] = columns["set"][at].replace("|", ", ") or "empty"
        if refused[at]:
            words["why"] = "unfamiliar" if unfamiliar[at] else "not sure enough"
        return words

    shown = least_sure_first[: min(n_doubtful, _FOR_A_PERSON)]
    return render(
        "predictions.html",
        run,
        certificate,
        noun=noun,
        batch=batch,
        n_refused=refused.sum(),
        n_unfamiliar=unfamiliar.sum(),
        doubtful=batch.listed(shown, [said(at) for at in shown]),
        groups=_groups(batch, labels, refused, least_sure_first[n_doubtful:][::-1]),
    )


def _labels(batch: Batch) -> np.ndarray:
    """Each item's class, or its cluster's name or number, as text."""
    labels = np.array(list(map(str, batch.columns["prediction"])), object)
    names = batch.columns.get("name")
    return labels if names is None else np.where(names == "", labels, names)


def _groups(batch: Batch, labels: np.ndarray, refused: np.ndarray, surest_first: np.ndarray) -> list[Group]:
    """Every class of the model; or the clusters that have an item."""
    if batch.counts is None:
        in_order = labels[np.argsort(batch.columns["prediction"], kind="stable")]
        estimates = dict.fromkeys(in_order, math.nan)
    else:
        names = map(str, batch.counts["class"].to_numpy())
        estimates = dict(zip(names, batch.counts["estimate"], strict=True))
    most = min(_PER_GROUP, _IN_ALL // len(set(labels)))
    groups = []
    for name, estimate in estimates.items():
        inside = labels == name
        tiles = batch.items.tiles(surest_first[inside[surest_first]][:most])
        groups.append(Group(name, int(inside.sum()), int(refused[inside].sum()), estimate, tiles))
    return groups


def values_report(certificate: Certificate | None, batch: Batch, run: Run) -> str:
    """The HTML page on predicted values, their intervals and the unfamiliar rows."""
    # Only this report has a plot, and matplotlib is slow to import.
    from kernelpac.reports.figures import histogram_plot

    columns = batch.columns
    unfamiliar = batch.unfamiliar
    values = columns["prediction"]
    amount = value_format(columns)

    def said(at: int) -> dict[str, str]:
        words = {"prediction": amount(values[at])}
        if "lower" in columns:
            words["interval"] = f"{amount(columns['lower'][at])} to {amount(columns['upper'][at])}"
        return words

    def listed(positions: np.ndarray) -> list[Answer]:
        return batch.listed(positions, [said(at) for at in positions])

    order = np.argsort(values, kind="stable")
    order = order[~unfamiliar[order]]
    few = min(_AT_EACH_END, math.ceil(len(order) / 2))
    return render(
        "regression_values.html",
        run,
        certificate,
        batch=batch,
        histogram=histogram_plot(values),
        width=typical_width(columns),
        amount=amount,
        n_unfamiliar=unfamiliar.sum(),
        unfamiliar=listed(np.flatnonzero(unfamiliar)[:_FOR_A_PERSON]),
        ends={"lowest": listed(order[:few]), "highest": listed(order[few:][::-1][:few])},
    )
