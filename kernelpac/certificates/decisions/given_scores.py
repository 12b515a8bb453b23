"""The abstention threshold for a model that is known only by its mistakes and its scores."""

import numpy as np

from kernelpac.certificates.classification import FRESH, GIVEN_LABELS, error_limit, independence
from kernelpac.certificates.decisions.bounds import Targets, certified_acceptance
from kernelpac.certificates.decisions.statement import DecisionCertificate
from kernelpac.certificates.split import Budget, Split, decision_pilot_size, split_rows


def certified_threshold(
    wrong: np.ndarray,
    scores: np.ndarray,
    whole: Split,
    max_error: float,
    budget: Budget,
    rng: np.random.Generator,
) -> tuple[float | None, DecisionCertificate]:
    """The least score at which to accept an answer, or None if none can be, and the certificate of that rule.

    A score of NaN is never accepted. The plain error owes nothing to the pilot, so its bound counts all rows.
    """
    delta = Targets(max_error).deltas(budget, ("max_error", "share", "bound"))
    draws = whole.random_row_of_each_draw()
    split = split_rows(whole.n, decision_pilot_size(whole.n, max_error, recall=False, prefit=True), rng)
    pilot, tested = draws[split.pilot][~np.isnan(scores[draws[split.pilot]])], draws[split.counted]
    found = certified_acceptance(
        (scores[pilot], wrong[pilot]),
        (scores[tested], wrong[tested]),
        round(split.n * len(pilot) / len(split.pilot)),
        max_error,
        delta,
        whole.n,
        # The most lenient threshold too must be a number to apply.
        lowest=scores[pilot].min(initial=np.inf),
    )
    return None if found.shortfalls else found.threshold, DecisionCertificate(
        confidence=budget.confidence,
        method="holdout",
        n=whole.n,
        assumptions=(independence(whole), *FRESH, GIVEN_LABELS),
        bound=error_limit(wrong, whole, delta["bound"]),
        observed=float(whole.weights @ wrong),
        grouped=whole.draws is not None,
        accepted_bound=max_error,
        accepted_share=found.share,
        shortfalls=found.shortfalls,
    )
