"""Notice a column, such as a patient's name, that holds groups although nobody said so."""

import re

import numpy as np
import pandas as pd

from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.checks.sample import Sample
from kernelpac.notices import DependenceWarning

# A column of numbers is taken for a measurement unless it has such a name.
_GROUP_NAME = re.compile(
    r"(^|[^a-z])(id|patient|subject|participant|user|customer|session|video)([^a-z]|$)", re.IGNORECASE
)
_NAMES_AN_ITEM = re.compile(r"(?i:(.*[_ .-])?id|(file|image)?[_ ]?(path|name)|file|image|item)|.*[a-z]I[dD]")
# Fewer values are ordinary categories, which new rows will have too.
_FEWEST_GROUPS = 15
_FEWEST_PAIRS = 30
# Of how much any two rows differ in their target, the most that two rows of one group may.
_ALIKE = 0.25


def unnamed_groups(sample: Sample) -> Evidence | None:
    """Rows that share a name in some column all but share their target."""
    if sample.plan.names is not None or sample.y is None or sample.table is None:
        return None
    for at, (name, dtype) in enumerate(sample.table.dtypes.items()):
        may_name = dtype.kind not in "biuf" or _GROUP_NAME.search(str(name))
        if may_name and _share_their_target(pd.factorize(sample.table.iloc[:, at].astype(str))[0], sample.y):
            notice = DependenceWarning(
                f"Rows with the same {name!r} have much the same target, and lie on both sides of the "
                "split. The certificate stands if new rows will have these same values. For new ones, "
                "such as new patients, it is too optimistic.",
                "In that case, name the column with {groups}.",
            )
            return Evidence(
                notice=notice, doubt=f"column {name!r} seems to name groups, which were not kept together"
            )
    return None


def repeated_items(
    table: pd.DataFrame, plan: DrawPlan, id_column: str | None, n_classes: int
) -> Evidence | None:
    """In a table of answers, rows with one id are one draw. Where that is not certain, it is a doubt."""
    if id_column is not None and (repeats := _n_repeats(table[id_column])):
        fact = f"Rows that repeat an earlier value of {id_column!r}: {repeats:,} of {len(table):,}."
        codes = pd.factorize(table[id_column])[0]
        if plan.draws is None:
            notice = DependenceWarning(f"{fact} The rows of each value count as one draw.")
            return Evidence(notice=notice, groups=np.where(codes < 0, -1 - np.arange(len(codes)), codes))
        if (pd.Series(plan.draws[codes >= 0]).groupby(codes[codes >= 0]).nunique() > 1).any():
            notice = DependenceWarning(
                f"{fact} Some lie in different groups; if they are one item, join those groups."
            )
            return Evidence(notice=notice, doubt="some items appear in several groups")
    for name in table if plan.draws is None else ():
        # A column with no more values than there are classes is a code, such as class_id.
        if (
            _NAMES_AN_ITEM.fullmatch(name)
            and table[name].nunique() > n_classes
            and (repeats := _n_repeats(table[name]))
        ):
            notice = DependenceWarning(
                f"Rows that repeat an earlier value of {name!r}: {repeats:,} of {len(table):,}, all "
                f"counted as independent.",
                "If they belong together, name that column with {groups}; if not, with {ignore}.",
            )
            return Evidence(notice=notice, doubt=f"rows share values of {name!r}")
    return None


def _n_repeats(column: pd.Series) -> int:
    return int(column.dropna().duplicated().sum())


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
