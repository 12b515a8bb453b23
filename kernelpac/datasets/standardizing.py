"""Scales for columns, learned on a pilot that the certified fit never sees."""

import numpy as np
from sklearn.preprocessing import StandardScaler

from kernelpac.certificates.split import fewest_to_split, pilot_size, split_rows
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.tables.opening import names_in_words
from kernelpac.estimators.inputs import generator
from kernelpac.notices import InputError, ReadingWarning, warn


def pilot_scaler(data: Dataset, seed: int) -> tuple[StandardScaler, Dataset]:
    """A scaler fitted on random rows, and the other rows, scaled and in the order of the file.

    The order matters because it is what shows serial dependence.
    """
    n = len(data)
    split = split_rows(n, pilot_size("covariance", n), generator(seed))
    if not split.n:
        raise InputError(
            f"{data.source} has {n:,} rows, too few to spare some for learning scales.",
            f"Give at least {fewest_to_split('covariance')}, or leave {{standardize}} out.",
        )
    scaler = StandardScaler().fit(data.take(split.pilot).rows)
    flat = np.flatnonzero((scaler.scale_ == 1) & ~np.isclose(scaler.var_, 1))
    if len(flat) and data.images is None:
        names = [data.column_names[at] for at in flat]
        warn(
            ReadingWarning(
                f"Columns that are constant in the pilot rows keep their units: {names_in_words(names)}."
            )
        )
    return scaler, data.take(split.counted, scaler.transform)
