"""The sizes of a batch's classes, for counts.csv and for the terminal."""

import numpy as np
import pandas as pd

from kernelpac.estimators.classification.class_mix import ClassMix
from kernelpac.estimators.memory import MIN_ROWS_IN_BATCH

# Classes that fit on a terminal's line or two.
_CLASSES_LISTED = 10


def counts_table(classes: np.ndarray, mix: ClassMix) -> pd.DataFrame:
    """counts.csv. Its estimates are empty if the model can make none."""
    estimates = np.nan if mix.estimated is None else mix.estimated
    return pd.DataFrame({"class": classes, "predicted": mix.predicted, "estimate": estimates})


def why_no_estimates(mix: ClassMix) -> str:
    """Why nothing better than the raw counts is known; empty if something is."""
    if not mix.lacking and mix.predicted.sum() < MIN_ROWS_IN_BATCH:
        return f"An estimate of the classes' true sizes takes a batch of {MIN_ROWS_IN_BATCH} or more."
    return mix.lacking


def counts_in_words(classes: np.ndarray, mix: ClassMix) -> list[str]:
    """Lines on the largest classes. There are none for a few items, or with strangers among them."""
    if mix.drifted or mix.predicted.sum() < MIN_ROWS_IN_BATCH:
        return []
    counts = mix.predicted if mix.estimated is None else mix.estimated
    largest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    listed = ", ".join(f"{counts[code]:,} {str(classes[code])!r}" for code in largest[:_CLASSES_LISTED])
    if len(largest) > _CLASSES_LISTED:
        listed += ", and the rest in counts.csv"
    if mix.estimated is None:
        return [f"Given each class: {listed}.", mix.lacking]
    return [f"Estimated to belong to each class: {listed}."]
