"""Sample weights shape a fit and never its certificate, which counts every held-out row alike.

Only the pilot's weights are read, and only their ratios. So a factor that was computed from all the rows, as
in ``w / w.sum()``, carries nothing of the counted rows into the model. Any other dependence on those rows
cannot be seen in the numbers, and the certificate states its absence as an assumption.
"""

import numpy as np
from sklearn.utils import check_array

from kernelpac.aliases import ColumnLike
from kernelpac.certificates.draws import Evidence
from kernelpac.notices import KernelpacWarning, ReadingWarning

WEIGHTED_FIT = Evidence(
    assumption=(
        "Each sample weight was set without the other rows, but for a common factor. Weights that come from "
        "a model of these rows, as in boosting, or from their class counts, void this. In that case, use "
        "certify on fresh rows."
    ),
    scope=(
        "The sample weights only shaped the fit: every row counts alike here. It is void if they were "
        "computed from other rows, as in boosting."
    ),
)


def checked_weights(sample_weight: ColumnLike, n_rows: int) -> np.ndarray | None:
    """A weight for each row, or None if they are all alike."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},), one for each row, not {weights.shape}.")
    if weights.min() < 0:
        raise ValueError("Negative values in sample_weight are not allowed.")
    if not weights.any():
        raise ValueError("Every sample weight is zero, so there is nothing to learn from.")
    return None if weights.min() == weights.max() else np.asarray(weights)


def weights_given_as_groups(groups: ColumnLike) -> KernelpacWarning | None:
    """A finding if ``groups`` holds fractions, as it does when a call written for ``SVC`` passes weights."""
    values = np.asarray(groups)
    if values.dtype.kind != "f" or not np.any(np.modf(values)[0] > 0):
        return None
    return ReadingWarning(
        "The third argument of fit is groups, and these groups are fractions.",
        "If they are weights, pass them by name, as sample_weight.",
    )
