"""What `predict` tells the user, in the terminal and on the page: the result, the guarantee, the next step.

It reads plain arrays, since it is also made for each single row that a service predicts.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kernelpac.certificates.base import Certificate
from kernelpac.certificates.clusters.statement import ClusterCertificate
from kernelpac.reports.page import sentence_of

# How a batch differs from the training data.
DriftKind = Literal["strangers", "mix"]
Columns = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Account:
    """The result, the one guarantee, and what to do next."""

    finding: str
    guarantee: str
    next_step: str


def for_a_person(columns: Columns) -> np.ndarray:
    """Which items are not accepted; for a model without a target, which are unfamiliar."""
    if "accepted" in columns:
        return ~np.asarray(columns["accepted"], bool)
    return np.asarray(columns.get("unfamiliar", np.zeros(len(columns["prediction"]))), bool)


def classes_account(
    certificate: Certificate | None, columns: Columns, noun: str, drift: DriftKind | None
) -> Account:
    """The account of a classifier's answers. ``noun`` names several items."""
    refused = for_a_person(columns)
    n = len(refused)
    n_refused = int(refused.sum())
    items = _counted(n, noun)
    is_promised = drift is None and getattr(certificate, "accepted_bound", None) is not None
    if n_refused:
        finding = f"A person should look at {n_refused:,} of {items}"
        if n_refused < n and is_promised:
            finding += ". The model can label the rest by itself"
        elif n_refused < n and drift:
            finding += ", and at a sample of the rest"
    elif is_promised:
        finding = f"The model can label {'all ' if n > 1 else ''}{items} by itself"
    else:
        finding = f"{items} {'are each' if n > 1 else 'is'} given a class"
    return Account(f"{finding}.", sentence_of(certificate), _next_step(columns, noun, drift))


def values_account(
    certificate: Certificate | None, columns: Columns, noun: str, drift: DriftKind | None
) -> Account:
    """The account of a regressor's answers."""
    values = columns["prediction"]
    amount = value_format(columns)
    finding = _counted(len(values), "predictions")
    if target := getattr(certificate, "target", None):
        finding += f" of {target}"
    if len(values) > 1:
        finding += f", from {amount(values.min())} to {amount(values.max())}."
    else:
        finding += f": {amount(values[0])}."
    return Account(finding, sentence_of(certificate), _next_step(columns, noun, drift))


def clusters_account(certificate: ClusterCertificate, columns: Columns, noun: str) -> Account:
    """The account of a clustering's answers. The certificate's own sentence is for specialists."""
    n = len(columns["prediction"])
    n_certified = int(columns["certified"].sum())
    finding = f"{_counted(n, noun)} {'are each' if n > 1 else 'is'} given a cluster."
    if certificate.doubts:
        guarantee = str(certificate)
    elif n_certified:
        claim = (
            f"With {100 * certificate.confidence:.10g}% confidence, {n_certified:,} of the {n:,} labels are "
            f"certified: given the likeness between {noun} that the model learned, unlimited data from its "
            "source would sort them in the same way."
        )
        guarantee = " ".join([claim, *certificate.scope])
    elif certificate.withholds_all:
        guarantee = certificate.why_withheld
    else:
        guarantee = f"No label is certified: the model learned from too few {noun} to be sure of these."
    if n_certified == n:
        next_step = "take each item's cluster from predictions.csv."
    elif n_certified:
        next_step = "rely on the clusters in predictions.csv where 'certified' is true. The rest are guesses."
    else:
        next_step = "take the clusters in predictions.csv as guesses, and check a few items of each."
    return Account(finding, guarantee, next_step)


def typical_width(columns: Columns) -> float | None:
    """The median width of the intervals, if there are any."""
    if "lower" not in columns:
        return None
    widths = columns["upper"] - columns["lower"]
    return float(widths[0] if len(widths) == 1 else np.median(widths))


def value_format(columns: Columns) -> Callable[[float], str]:
    """How to write these predicted values and the ends of their intervals."""
    values = columns["prediction"]
    spreads = (typical_width(columns), values.max() - values.min(), abs(values[0]) / 100, 1.0)
    # Three digits of the spread, so that values near 1,013 that differ by 0.6 can be told apart.
    decimals = max(0, 2 - math.floor(math.log10(next(s for s in spreads if s and math.isfinite(s)))))
    return lambda value: f"{value:,.{decimals}f}" if math.isfinite(value) else "no limit"


def _next_step(columns: Columns, noun: str, drift: DriftKind | None) -> str:
    refused = for_a_person(columns)
    n_others = len(refused) - int(refused.sum())
    has_rule = "accepted" in columns
    if not n_others:
        return "have a person check every answer in predictions.csv."
    check = f"a random sample of all these {noun}, and measure the model on it with certify."
    if drift == "strangers":
        others = _counted(n_others, "accepted answers" if has_rule else "other answers")
        return (
            f"do not act on the {others} in predictions.csv yet, since some of those may be of a new kind "
            f"too. Label {check}"
        )
    if drift == "mix":
        return (
            "take the classes' sizes from counts.csv. Before you act on the "
            f"{'accepted ' if has_rule else ''}answers in predictions.csv, label {check}"
        )
    if n_others == len(refused):
        return "take the answers from predictions.csv."
    where = "'accepted' is true" if has_rule else "'unfamiliar' is false"
    return f"take the answers in predictions.csv where {where}, and give the others to a person."


def _counted(n: int, plural: str) -> str:
    return f"{n:,} {plural if n > 1 else plural[:-1]}"
