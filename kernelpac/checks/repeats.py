"""Notice a table that was saved several times over, however coarse its columns are."""

import numpy as np
from scipy.special import bdtrc

from kernelpac.certificates.draws import Evidence
from kernelpac.checks.sample import Sample
from kernelpac.core.digests import row_digests
from kernelpac.notices import DependenceWarning

_MOST_TIMES = 12
_SIGNIFICANCE = 1e-5


def saved_several_times(sample: Sample) -> Evidence | None:
    """Too many rows occur twice, or three times, or a multiple of that."""
    digests = sample.digests()
    if sample.y is not None:
        # Replicates of an experiment repeat their settings, and not their outcomes.
        digests = digests ^ row_digests(sample.y[:, None])
    if (times := times_repeated(digests)) == 1:
        return None
    notice = DependenceWarning(
        f"Far more rows occur {times} times, or a multiple of that, than chance allows. If each was saved "
        f"{times} times, the certificate is too optimistic.",
        "In that case pass groups: keep copies together with {groups}.",
    )
    return Evidence(notice=notice, doubt=f"rows look as if they were saved {times} times")


def times_repeated(digests: np.ndarray) -> int:
    """The largest k such that too many distinct rows occur a multiple of k times, or else 1.

    Among independent rows each count is nearly Poisson, whatever the source. Given that such a count
    is at least k − 1, it is a multiple of k with a chance of at most a half.
    """
    counts = np.unique(digests, return_counts=True)[1]
    for times in range(_MOST_TIMES, 1, -1):
        large = counts[counts >= times - 1]
        multiples = np.count_nonzero(large % times == 0)
        if multiples and bdtrc(multiples - 1, len(large), 0.5) < _SIGNIFICANCE:
            return times
    return 1
