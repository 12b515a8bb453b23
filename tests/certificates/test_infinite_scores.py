"""An audited model may give infinite scores."""

import numpy as np

from kernelpac.certificates.decisions.given_scores import certified_threshold
from kernelpac.certificates.split import Budget, Split


def test_infinite_scores_do_not_pass_for_accepted():
    wrong, scores = np.arange(400) % 2 == 0, np.where(np.arange(400) < 300, np.inf, 0.0)
    threshold, certificate = certified_threshold(
        wrong, scores, Split.counting_all(400, None), 0.05, Budget(0.95), np.random.default_rng(0)
    )
    assert (threshold, certificate.accepted_share) == (None, 0)
