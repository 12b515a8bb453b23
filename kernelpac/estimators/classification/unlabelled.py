"""Rows without labels: check them, keep the labelled rows out of them, and let them teach the kernel."""

from dataclasses import replace

import numpy as np

from kernelpac.aliases import Estimator, RowsLike
from kernelpac.blocks import Rows
from kernelpac.blocks.rows import MEBIBYTE
from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.certificates.split import Split, early_pilot_size, with_larger_pilot
from kernelpac.checks.near_copies import copies_among_unlabelled
from kernelpac.checks.overlap import SeenRows
from kernelpac.checks.sample import Sample
from kernelpac.core.classification.learned_features import LearnedFeatures, graph_features, most_helpful
from kernelpac.core.classification.tuning import tuning_sample
from kernelpac.estimators import inputs
from kernelpac.estimators.certified_fit import CertifiedFit
from kernelpac.estimators.compared_rows import with_texts_told_apart
from kernelpac.learners.rows import n_columns
from kernelpac.learners.svm import KernelSpace
from kernelpac.notices import ScarceDataWarning, announce, warn

INDEPENDENT_UNLABELLED = (
    "The unlabelled rows are independent of the labelled ones: they share no group and hold no edited copy. "
    "Any that equal a labelled row were left out, as copies and not as chance repeats."
)
# A larger neighbour graph takes longer to decompose than its features repay.
_MAX_GRAPH_ROWS = 30_000
# Building the graph holds about four float64 copies of each value.
_GRAPH_BYTES_PER_VALUE = 32
# Below this error, more labels in the pilot would help less than they tighten the bound by being counted.
_MAX_ERROR_TO_STOP_EARLY = 0.04
# A pilot that barely holds some class may well have missed another, or a part of one.
_MIN_CLASS_SIZE_TO_STOP_EARLY = 3
# Its error is too noisy to trust unless the classes have about this many rows each.
_MIN_MEAN_CLASS_SIZE_TO_STOP_EARLY = 8


def early_split(plan: DrawPlan, rng: np.random.Generator) -> Split:
    """A split with a small pilot, which `learn_embedding` enlarges unless the classes prove easy."""
    return plan.split(early_pilot_size(plan.n_draws), rng)


def new_unlabelled_rows(
    model: Estimator, unlabelled: RowsLike, seen: SeenRows
) -> tuple[Rows | None, SeenRows]:
    """The encoded unlabelled rows that are not among those ``seen``, and the memory with all of them."""
    try:
        given = inputs.rows_of(model, unlabelled, reset=False)
        encoded = inputs.preprocessed(given, model.preprocessor_, keep=True)
    except ValueError as error:
        raise ValueError(f"The unlabelled rows must have the form of the labelled ones. {error}") from error
    compared = with_texts_told_apart(given, encoded, model.preprocessor_)
    new = np.flatnonzero(~seen.knows(given, compared))
    seen = seen.including(given, compared)
    if not len(new):
        warn(ScarceDataWarning("Every unlabelled row is also a labelled one, so they add nothing."))
        return None, seen
    return encoded[new], seen


def assuming_independence(fit: CertifiedFit, space: KernelSpace, unlabelled: Rows) -> CertifiedFit:
    """The fit with its assumption on the ``unlabelled`` rows in ``space``, and any evidence against that."""
    copies = None
    if not fit.plan.assume_independent:
        copies = copies_among_unlabelled(Sample.of(space.cached(fit.encoded), fit.plan), unlabelled)
    if copies is not None:
        announce([copies.notice])
    return replace(fit, plan=fit.plan.with_evidence(Evidence(assumption=INDEPENDENT_UNLABELLED), copies))


def learn_embedding(
    fit: CertifiedFit, space: KernelSpace, unlabelled: Rows | None, full_pilot_size: int
) -> tuple[CertifiedFit, KernelSpace]:
    """The space with features from the ``unlabelled`` rows, if pilot labels show that they help.

    The pilot grows to ``full_pilot_size`` draws, unless it already makes so few errors that more would not
    help. So this also returns the fit to go on with.
    """
    n_more = full_pilot_size - (fit.plan.n_draws - fit.split.n)
    full_fit = fit.with_larger_pilot(with_larger_pilot(fit.split, n_more))
    if unlabelled is None:
        return full_fit, space
    graph = graph_features(joined_rows(space.on(fit.pilot.rows), unlabelled, fit.rng), fit.rng)

    def judged_on_pilot_of(candidate: CertifiedFit) -> tuple[LearnedFeatures | None, float]:
        pilot = candidate.pilot
        order = tuning_sample(len(pilot.y), pilot.groups, fit.rng)
        codes = np.unique(pilot.y, return_inverse=True)[1]
        return most_helpful(graph, space.on(pilot.rows), codes, order)

    if n_more and _shows_every_class_well(fit.pilot.y):
        features, error = judged_on_pilot_of(fit)
        if features is not None and error <= _MAX_ERROR_TO_STOP_EARLY:
            return fit, replace(space, embedding=features)
    features, _ = judged_on_pilot_of(full_fit)
    return full_fit, replace(space, embedding=features)


def joined_rows(pilot: Rows, unlabelled: Rows | None, rng: np.random.Generator) -> Rows:
    """The rows that features may be learned from: the pilot, with any unlabelled ones, as many as fit."""
    if unlabelled is None:
        return pilot
    n_in_memory = int(pilot.working_memory * MEBIBYTE / (_GRAPH_BYTES_PER_VALUE * n_columns(pilot)))
    share = min(1.0, min(_MAX_GRAPH_ROWS, n_in_memory) / (len(pilot) + len(unlabelled)))
    parts = [rows.sample(max(1, round(share * len(rows))), rng).collect() for rows in (pilot, unlabelled)]
    return Rows(np.concatenate(parts), pilot.working_memory)


def _shows_every_class_well(labels: np.ndarray) -> bool:
    sizes = np.unique(labels, return_counts=True)[1]
    return bool(
        sizes.min() >= _MIN_CLASS_SIZE_TO_STOP_EARLY and sizes.mean() >= _MIN_MEAN_CLASS_SIZE_TO_STOP_EARLY
    )
