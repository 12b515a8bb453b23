"""Whether a batch comes from the source that a model was trained on."""

import numpy as np

from kernelpac.certificates.split import Budget
from kernelpac.core.binomial import binomial_lower, binomial_upper


def usual_unfamiliar_share(flags: np.ndarray, budget: Budget) -> float:
    """An upper limit on the share of the source's own rows that are flagged, from counted ones."""
    return binomial_upper(int(flags.sum()), len(flags), budget.spend())


def has_drifted(unfamiliar: np.ndarray, usual_share: float, confidence: float) -> bool:
    """Whether more of a batch is unfamiliar than its source's upper limit, ``usual_share``, can explain.

    No drift found does not mean that there is none.
    """
    return binomial_lower(int(unfamiliar.sum()), len(unfamiliar), 1 - confidence) > usual_share
