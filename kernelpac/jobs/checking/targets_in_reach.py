"""The targets that are worth advising: those that the rows in hand can meet, at a fair price.

All of this is estimated, and spends no δ. A run with the target certifies it in the usual way.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import betabinom, binom

from kernelpac.certificates.decisions.bounds import Targets
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.split import Split, decision_pilot_size
from kernelpac.core.classification.rules import Rules
from kernelpac.core.order_statistics import fewest_scores, reached_threshold
from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.classification.any_model import leads_of_probabilities
from kernelpac.estimators.classification.certified_classifier import CertifiedClassifier
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.reports.classifier_findings import ClassifierFindings, ErrorTarget, Evaluation, RecallTarget
from kernelpac.reports.weak_classes import weakest_class

# Few and round, so that the choice among them owes little to the luck of these rows.
_MAX_ERRORS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2)
_MIN_RECALLS = (0.6, 0.7, 0.8, 0.9, 0.95)
# A target is worth the answers that it gives up only if it is at most this part of the present error.
_CLEARLY_FEWER = 0.8
# A model that answers less than half by itself saves too little work to be advised.
_USEFUL_SHARES = np.linspace(0.5, 1, 11)
# A target is advised only if its test would pass with this chance, on other rows of the same source.
_LEAST_CHANCE = 0.8
# The search for a threshold splits its δ among several starts, so one test has about this part.
_PART_OF_DELTA = 0.5
# The class must gain this much more recall than all the others lose, so that noise does not decide.
_LEAST_GAIN = 0.1
# With more false alarms than this, the flagged rows are too many to look through.
_MOST_FALSE_ALARMS = 0.3
# The run's threshold rests on other rows too, so its price is foreseen with a δ this many times smaller.
_CAUTION = 5
# A class that is found more often than this has no such gain left, so it needs no scores.
_GOOD_RECALL = 1 - _LEAST_GAIN


def with_targets_in_reach(
    findings: ClassifierFindings, model: MarginSVC | CertifiedClassifier, data: Dataset, plan: DrawPlan
) -> ClassifierFindings:
    """The findings with the targets to advise, for a model that was trained on ``data``."""
    certificate = model.certificate_
    evaluation = findings.evaluation
    # Targets need held-out rows, and a series may lose any of them to a trend.
    if certificate is None or certificate.method != "holdout" or certificate.unit == "stretch":
        return findings
    if certificate.vacuous or evaluation.part == "training" or data.unlabelled is not None:
        return findings
    error = error_target(evaluation, plan.n_draws, prefit=False)
    if isinstance(model, CertifiedClassifier):
        # Several targets share δ and rows, which is not foreseen here.
        if model.min_recall or model.coverage or model.by is not None or model.max_error is None:
            return findings
        if error is not None and model.certificate_.shortfalls and error.max_error > model.max_error:
            return replace(findings, error_target=error)
        return findings
    return replace(findings, error_target=error, recall_target=_recall_target(evaluation, model, data, plan))


def error_target(evaluation: Evaluation, n_draws: int, *, prefit: bool) -> ErrorTarget | None:
    """The strictest target below the present error at which a run on ``n_draws`` would accept most rows."""
    # A model that hardly beats a guess would meet its target by accepting the commonest class alone.
    if evaluation.probability is None or evaluation.error > _CLEARLY_FEWER * evaluation.majority_error:
        return None
    rows = _row_of_each_draw(evaluation)
    scores = evaluation.probability[rows]
    wrong = (evaluation.truth != evaluation.predicted)[rows]
    # Tied scores are accepted together, and a missing one never is.
    thresholds = np.quantile(scores, 1 - _USEFUL_SHARES, method="lower")
    accepted = (scores >= thresholds[:, None]) & (scores > -np.inf)
    n_accepted = accepted.sum(axis=1)
    n_wrong = (accepted & wrong).sum(axis=1)
    shares = n_accepted / len(rows)
    for max_error in _MAX_ERRORS:
        if max_error > _CLEARLY_FEWER * evaluation.error:
            break
        n_counted = n_draws - decision_pilot_size(n_draws, max_error, recall=False, prefit=prefit)
        n_tested = (shares * n_counted).astype(int)
        delta = _PART_OF_DELTA * _delta(evaluation, Targets(max_error), "max_error")
        n_allowed = binom.ppf(delta, n_tested, max_error) - 1
        # The predictive law of the errors among the tested rows, under Jeffreys' prior.
        chances = betabinom.cdf(n_allowed, n_tested, n_wrong + 0.5, n_accepted - n_wrong + 0.5)
        is_useful = shares >= _USEFUL_SHARES[0]
        if (is_useful & (chances >= _LEAST_CHANCE)).any():
            return ErrorTarget(max_error, float(shares[chances >= 0.5].max()))
    return None


def _recall_target(
    evaluation: Evaluation, model: MarginSVC, data: Dataset, plan: DrawPlan
) -> RecallTarget | None:
    """For the weakest class, the target at which it gains most beyond what the other classes lose."""
    weakest = weakest_class(evaluation)
    if weakest is None or weakest.n_found > _GOOD_RECALL * weakest.n:
        return None
    code = evaluation.classes.index(weakest.name)
    if code >= len(model.classes_):
        return None
    rows = _row_of_each_draw(evaluation)
    truth = evaluation.truth[rows]
    assert evaluation.probabilities is not None
    leads = leads_of_probabilities(model, model.classes_, evaluation.probabilities[rows])

    # The class's share is taken from the rows that the run will split, since a test part may have another.
    n_counted = plan.n_draws - decision_pilot_size(plan.n_draws, None, recall=True, prefit=False)
    n_expected = n_counted * np.mean(np.asarray(data.labels) == model.classes_[code])
    own_leads = leads[truth == code, code][: round(n_expected)]
    n_at_least = min(len(own_leads), n_expected - 2 * np.sqrt(n_expected))
    delta = _delta(evaluation, Targets(min_recall={code: 1}), "min_recall")
    present = _summed_recall(truth, evaluation.predicted[rows])
    gains = {}
    for min_recall in _MIN_RECALLS:
        if min_recall * weakest.n <= weakest.n_found or fewest_scores(min_recall, delta) > n_at_least:
            continue
        threshold, _ = reached_threshold(own_leads, min_recall, delta / _CAUTION)
        answers, _ = Rules({code: threshold}).answers(leads)
        false_alarms = float(np.mean(answers[truth != code] == code))
        gain = _summed_recall(truth, answers) - present
        if gain >= _LEAST_GAIN and false_alarms <= _MOST_FALSE_ALARMS:
            gains[RecallTarget(weakest.name, min_recall, false_alarms)] = gain
    return max(gains, key=gains.__getitem__, default=None)


def _row_of_each_draw(evaluation: Evaluation) -> np.ndarray:
    return Split.counting_all(len(evaluation.truth), evaluation.groups).random_row_of_each_draw(None)


def _delta(evaluation: Evaluation, targets: Targets, claim: str) -> float:
    return (1 - evaluation.confidence) * targets.delta_shares()[claim]


def _summed_recall(truth: np.ndarray, answers: np.ndarray) -> float:
    sizes = np.bincount(truth)
    return float(np.sum(np.bincount(truth, truth == answers) / np.maximum(sizes, 1)))
