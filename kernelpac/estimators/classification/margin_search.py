"""Try the kernels that Catoni's bound has paid for, and train on the one with the least bound."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kernelpac.blocks import Rows, stage
from kernelpac.certificates.split import Budget, Split, graph_pilot_growth, with_larger_pilot
from kernelpac.core.classification import bound_training
from kernelpac.core.classification.bound_training import MARGINS, Counted, Posterior
from kernelpac.core.classification.learned_features import (
    COUNTS,
    LearnedFeatures,
    graph_features,
    principal_features,
)
from kernelpac.core.classification.margin_bounds import PRIOR_VARIANCES
from kernelpac.core.kernels.normalised import Kernel
from kernelpac.estimators.classification.unlabelled import joined_rows

# Multiples of the median heuristic's γ. Each costs only a logarithm in the bound, so the steps are fine.
GAMMA_MULTIPLES = np.array([1 / 8, 1 / 4, 1 / 2, 1.0, 2.0, 4.0, 8.0])
# Positions in that grid of the kernels whose principal components are tried.
_PRINCIPAL_KERNELS = (0, 3)
# Among the first features the bound may rise and then fall again, so the search goes on beyond this many.
_ALWAYS_PASSED_COUNT = 16
# An SVM's bound ranks the features nearly as training on the bound does, so only this many are trained.
_N_FINALISTS = 3
# Neither kind of kernel is favoured beforehand: learned ones get half of δ, and given ones the rest.
_LEARNED_SHARE = 0.5


@dataclass(frozen=True)
class MarginFit:
    """A trained posterior, the features that it takes (None for the rows), and the rows that it counts."""

    posterior: Posterior
    features: LearnedFeatures | None
    counted: Counted
    split: Split


class _Trial(NamedTuple):
    """An SVM on some learned features, and those features of the sample of counted rows that it learned."""

    fit: MarginFit
    sample: Counted


def counted_rows(rows: Rows, codes: np.ndarray, split: Split, delta: float) -> Counted:
    """The counted rows of known classes, for a grid whose every point may use ``delta``."""
    known = codes[split.counted] >= 0
    chosen = split.counted[known]
    return Counted(rows[chosen], codes[chosen], split.weights[known], split.n, delta)


def fit_given_kernels(
    kernels: Sequence[Kernel],
    rows: Rows,
    codes: np.ndarray,
    split: Split,
    budget: Budget,
    n_basis: int,
    rng: np.random.Generator,
    to_beat: float = np.inf,
) -> MarginFit:
    """The best of ``kernels``, which share the ``budget``. Far from ``to_beat``, training is cut short."""
    counted = counted_rows(rows, codes, split, budget.spend(among=len(kernels) * len(MARGINS)))
    n_classes = int(codes.max()) + 1
    posterior = bound_training.train_over_kernels(kernels, counted, n_classes, n_basis, rng, to_beat)
    return MarginFit(posterior, None, counted, split)


def fit_given_or_learned_kernels(
    kernels: Sequence[Kernel],
    rows: Rows,
    codes: np.ndarray,
    unlabelled: Rows | None,
    split: Split,
    budget: Budget,
    n_basis: int,
    rng: np.random.Generator,
) -> MarginFit:
    """The best of ``kernels``, one for each of `GAMMA_MULTIPLES`, and of kernels learned without labels."""
    stage("Learning features")
    feature_rows = joined_rows(rows[split.pilot], unlabelled, rng)
    families = [(principal_features(feature_rows, kernels[at], rng), split) for at in _PRINCIPAL_KERNELS]
    n_more = graph_pilot_growth(split.n, 0 if unlabelled is None else len(unlabelled))
    if n_more is not None:
        graph_split = with_larger_pilot(split, n_more)
        families.append(
            (graph_features(joined_rows(rows[graph_split.pilot], unlabelled, rng), rng), graph_split)
        )
    delta = budget.spend(
        _LEARNED_SHARE, among=len(families) * len(COUNTS) * len(PRIOR_VARIANCES) * len(MARGINS)
    )

    n_classes = int(codes.max()) + 1
    trials = [
        trial
        for features, family_split in families
        if (codes[family_split.counted] >= 0).any()
        for trial in _trials_of_counts(
            features, counted_rows(rows, codes, family_split, delta), family_split, n_classes, rng
        )
    ]
    finalists = sorted(trials, key=lambda trial: _bound(trial.fit))[:_N_FINALISTS]
    best = min(
        finalists,
        key=lambda trial: bound_training.train_linear(trial.sample, n_classes, rng, rounds=1).estimated_bound,
    ).fit
    assert best.features is not None
    embedded = best.features.on(best.counted.rows).cached(8 * best.features.count, "Embedding rows")
    counted = replace(best.counted, rows=embedded)
    learned = replace(best, counted=counted, posterior=bound_training.train_linear(counted, n_classes, rng))
    on_columns = fit_given_kernels(
        kernels, rows, codes, split, budget.portion(1 - _LEARNED_SHARE), n_basis, rng, _bound(learned)
    )
    # A vacuous bound is no guide, and all the columns make the better classifier.
    return learned if _bound(learned) < min(_bound(on_columns), 1) else on_columns


def _trials_of_counts(
    features: LearnedFeatures, counted: Counted, split: Split, n_classes: int, rng: np.random.Generator
) -> list[_Trial]:
    """SVMs on ever more of the features, until more only raise the bound."""
    sample = counted.weighted_sample(bound_training.TRIAL_ROWS, rng)
    values = features.on(sample.rows).collect()
    trials: list[_Trial] = []
    for count in sorted({min(count, features.count) for count in COUNTS}):
        dimension = count * (n_classes - 1)
        trial_rows = replace(sample, rows=Rows(values[:, :count]), dimension=dimension)
        posterior = bound_training.train_linear(trial_rows, n_classes, rng, rounds=0)
        fit = MarginFit(
            posterior, replace(features, count=count), replace(counted, dimension=dimension), split
        )
        trials.append(_Trial(fit, trial_rows))
        if count > _ALWAYS_PASSED_COUNT and _bound(fit) >= _bound(trials[-2].fit):
            break
    return trials


def _bound(fit: MarginFit) -> float:
    return fit.posterior.estimated_bound
