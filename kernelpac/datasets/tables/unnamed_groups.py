"""Notice a column, such as a patient's name, that holds groups although nobody said so."""

import re

import numpy as np
import pandas as pd

from kernelpac.datasets.dataset import Dataset
from kernelpac.notices import DependenceWarning, warn

# A column of numbers is taken for a measurement unless it has such a name.
_GROUP_NAME = re.compile(
    r"(^|[^a-z])(id|patient|subject|participant|user|customer|session|video)([^a-z]|$)", re.IGNORECASE
)
# Fewer values are ordinary categories, which new rows will have too.
_FEWEST_GROUPS = 15
_FEWEST_PAIRS = 30
# Of how much any two rows differ in their target, the most that two rows of one group may.
_ALIKE = 0.25


def unnamed_group_doubts(data: Dataset) -> list[str]:
    """A doubt, with its notice, if rows that share a name in some column all but share their target."""
    if data.groups is not None or data.labels is None:
        return []
    for name, dtype in data.rows.dtypes.items():
        may_name = dtype.kind not in "biuf" or _GROUP_NAME.search(str(name))
        if may_name and _share_their_target(pd.factorize(data.rows[name])[0], data.labels):
            warn(
                DependenceWarning(
                    f"Rows with the same {name!r} have much the same target, and lie on both sides of the "
                    "split. The certificate stands if new rows will have these same values. For new ones, "
                    "such as new patients, it is too optimistic.",
                    "In that case, name the column with {groups}.",
                )
            )
            return [f"column {name!r} seems to name groups, which were not kept together"]
    return []


def _share_their_target(codes: np.ndarray, y: np.ndarray) -> bool:
    order = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
    grouped = order[np.argsort(codes[order], kind="stable")]
    paired = codes[grouped[1:]] == codes[grouped[:-1]]
    first, second = grouped[1:][paired], grouped[:-1][paired]
    if len(first) < max(_FEWEST_PAIRS, len(y) / 10) or len(np.unique(codes[first])) < _FEWEST_GROUPS:
        return False
    return _difference(y[first], y[second]) < _ALIKE * _difference(y[order[1:]], y[order[:-1]])


def _difference(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.mean(np.square(a - b) if a.dtype.kind == "f" else a != b))
