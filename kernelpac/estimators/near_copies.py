"""Say so, in the certificate too, when rows that count as independent look like copies of one another."""

from typing import Any

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.kernels.near_duplicates import near_duplicates
from kernelpac.notices import DependenceWarning, warn


def doubting_copies(certificate: Any, rows: Rows, groups: np.ndarray | None, y: Any = None) -> Any:
    """The certificate, with a doubt and a warning if many rows have a near copy outside their group.

    ``y`` holds the rows' class codes, or floats for a numeric target.
    """
    if certificate is None or not certificate.n:
        return certificate
    # One row stands for each group, whose other rows would crowd a neighbourhood as copies do.
    chosen = np.arange(len(rows)) if groups is None else np.sort(np.unique(groups, return_index=True)[1])
    found = near_duplicates(rows if groups is None else rows[chosen], None if y is None else y[chosen])
    if found is None:
        return certificate
    first, second = sorted(chosen[[found.row, found.original]].tolist())
    warn(
        DependenceWarning(
            f"About {found.share:.0%} of the rows have near-duplicates, which straddle the split, such as "
            f"rows {first} and {second} (counting from 0). If the source itself repeats items, the "
            "certificate stands. If they are copies of one item, edited or not, it is too optimistic.",
            "In that case pass groups: keep copies together with {groups}.",
        )
    )
    return certificate.qualified(doubts=[f"about {found.share:.0%} of the rows look like copies of others"])
