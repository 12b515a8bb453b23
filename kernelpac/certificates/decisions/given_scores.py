"""The abstention threshold for a model that is known only by its mistakes and its scores."""

import numpy as np

from kernelpac.certificates.classification import FRESH, GIVEN_LABELS, error_limit, independence
from kernelpac.certificates.decisions.bounds import Targets, nothing_accepted
from kernelpac.certificates.decisions.statement import DecisionCertificate
from kernelpac.certificates.split import Budget, Split, decision_pilot_size, split_rows
from kernelpac.core.binomial import binomial_lower
from kernelpac.core.classification import abstention


def certified_threshold(
    wrong: np.ndarray,
    scores: np.ndarray,
    groups: np.ndarray | None,
    max_error: float,
    budget: Budget,
    rng: np.random.Generator,
) -> tuple[float | None, DecisionCertificate]:
    """The least score at which to accept an answer, or None if none can be, and the certificate of that rule.

    A score of NaN is never accepted. The plain error owes nothing to the pilot, so its bound counts all rows.
    """
    weights = {claim: Targets(max_error).weights[claim] for claim in ("max_error", "share", "bound")}
    delta = {claim: budget.spend(weight / sum(weights.values())) for claim, weight in weights.items()}
    whole = Split.counting_all(len(wrong), groups)
    draws = whole.random_row_of_each_draw()
    split = split_rows(whole.n, decision_pilot_size(whole.n, max_error, recall=False, prefit=True), rng)
    scored = ~np.isnan(scores)
    pilot, tested = (rows[scored[rows]] for rows in (draws[split.pilot], draws[split.counted]))

    threshold, share, level = np.inf, 0.0, delta["max_error"]
    if len(pilot) and split.n:
        expected = round(split.n * len(pilot) / len(split.pilot))
        plan = abstention.plan_tests(scores[pilot], wrong[pilot], expected, max_error, level)
        # The most lenient threshold becomes the pilot's lowest score, so that it too is a number to apply.
        plan = plan._replace(thresholds=np.maximum(plan.thresholds, scores[pilot].min()))
        threshold = abstention.most_lenient_passing(plan, scores[tested], wrong[tested], max_error, level)
        # An infinite threshold accepts nothing, not even an infinite score.
        n_accepted = int(np.sum(scores[tested] >= threshold)) if threshold < np.inf else 0
        share = binomial_lower(n_accepted, split.n, delta["share"] / len(plan.thresholds))
    shortfalls = []
    if threshold == np.inf:
        needed = abstention.counted_rows_needed(scores[tested], wrong[tested], max_error, level / 2)
        shortfalls.append(nothing_accepted(max_error, needed, len(tested), whole.n))
    return None if shortfalls else threshold, DecisionCertificate(
        confidence=budget.confidence,
        method="holdout",
        n=whole.n,
        assumptions=(independence(whole), *FRESH, GIVEN_LABELS),
        bound=error_limit(wrong, whole, delta["bound"]),
        observed=float(whole.weights @ wrong),
        grouped=groups is not None,
        accepted_bound=max_error,
        accepted_share=share,
        shortfalls=tuple(shortfalls),
    )
