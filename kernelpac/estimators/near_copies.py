"""Say so when rows that count as independent look like copies of one another."""

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.kernels.near_duplicates import near_duplicate_share
from kernelpac.notices import DependenceWarning, warn


def warn_of_near_duplicates(rows: Rows, groups: np.ndarray | None, rng: np.random.Generator) -> None:
    """Warn if many rows have a near copy outside their group."""
    share = near_duplicate_share(rows, groups, rng)
    if share >= 0.03 and share * len(rows) >= 6:
        warn(
            DependenceWarning(
                f"About {share:.0%} of the rows have near-duplicates, which straddle the split. If the "
                "source itself repeats items, the certificate stands. If they are copies of one item, it is "
                "too optimistic.",
                "In that case pass groups: keep copies together with {groups}.",
            )
        )
