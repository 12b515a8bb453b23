"""Compare new rows with what a fitted model remembers of its training."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from kernelpac.aliases import ColumnLike, Estimator, RowsLike
from kernelpac.blocks import Rows
from kernelpac.certificates.base import Certificate
from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.split import Budget, Split
from kernelpac.checks.context import NO_CONTEXT, RowContext
from kernelpac.checks.dates import as_times
from kernelpac.checks.interleaving import between_training_rows
from kernelpac.checks.near_copies import copied_pictures, copies_of_training_rows
from kernelpac.checks.overlap import SeenRows
from kernelpac.checks.planning import checked_plan
from kernelpac.checks.sample import Sample
from kernelpac.checks.unnamed_groups import groups_in
from kernelpac.core.binomial import binomial_lower
from kernelpac.estimators import inputs
from kernelpac.estimators.compared_rows import with_texts_told_apart
from kernelpac.estimators.frozen import unfrozen
from kernelpac.estimators.measurement_arrays import as_frame_if_narrow
from kernelpac.estimators.remembering import RemembersTraining
from kernelpac.notices import announce

_Certificate = TypeVar("_Certificate", bound=Certificate)

# Fewer rows than this are no batch, and say nothing of a source.
MIN_ROWS_IN_BATCH = 20


class ComparedRows(NamedTuple):
    """What one estimator saw in training, and new rows before and after its preprocessor."""

    seen: SeenRows
    given: Rows
    encoded: Rows


def has_drifted(model: RemembersTraining, unfamiliar: np.ndarray) -> bool:
    """Whether more of a batch is unfamiliar than the model's source can explain. False proves nothing.

    A classifier's `class_mix` also allows for the batch's mix of classes.
    """
    if len(unfamiliar) < MIN_ROWS_IN_BATCH:
        return False
    lower_limit = binomial_lower(int(unfamiliar.sum()), len(unfamiliar), Budget(model.confidence).spend())
    return lower_limit > model.unfamiliar_share_


def for_another_source(certificate: _Certificate) -> _Certificate:
    """A model's certificate, withdrawn for a batch that has drifted."""
    return certificate.qualified(
        doubts=["this batch comes from another source"], remedy="Label some of it, and certify."
    )


def overlap_with_training(
    model: RemembersTraining,
    X: RowsLike,
    groups: ColumnLike = None,
    *,
    y: ColumnLike = None,
    losses: np.ndarray | None = None,
    source: str = "X",
    context: RowContext = NO_CONTEXT,
) -> Overlap:
    """Compare ``X`` with all that a fitted model knows of its training data, and give the notices.

    The rows that are left are checked for dependence. ``y`` holds their labels, or floats for a target,
    and ``losses`` the model's.
    """
    comparisons = list(_comparisons(model, X))
    plan = DrawPlan.of(groups, len(comparisons[0].encoded))
    # A plan that was handed in already holds what its maker knows of these rows.
    if model.assume_independent and not isinstance(groups, DrawPlan):
        plan = replace(plan, assume_independent=True)
    return overlap_with_seen(
        comparisons,
        X,
        plan,
        y=y,
        losses=losses,
        source=source,
        context=context,
        training_pictures=getattr(model, "training_data_", {}).get("pictures"),
        n_classes=len(getattr(model, "classes_", ())),
    )


def overlap_with_seen(
    comparisons: Sequence[ComparedRows],
    X: RowsLike,
    plan: DrawPlan,
    *,
    y: ColumnLike = None,
    losses: np.ndarray | None = None,
    source: str = "X",
    context: RowContext = NO_CONTEXT,
    training_pictures: str | None = None,
    n_classes: int = 0,
) -> Overlap:
    """As `overlap_with_training`, for a caller who has the records of training at hand."""
    # Training may have found the groups or the dates in a column of this array.
    column = comparisons[0].seen.column
    if column and column in getattr(as_frame_if_narrow(X), "columns", ()):
        X = as_frame_if_narrow(X)
    sample = replace(Sample.of(comparisons[0].encoded, plan, y, X, context), losses=losses)
    overlap = _known_to(comparisons[0], sample)
    for comparison in comparisons[1:]:
        overlap = overlap.joined(_known_to(comparison, replace(sample, plan=overlap.plan)))
    copied_rows, too_many_copies = copied_pictures(sample, training_pictures)
    overlap = replace(overlap, copied_rows=copied_rows, plan=overlap.plan.with_evidence(too_many_copies))
    plan = _checked_for_dependence(comparisons, sample, overlap)
    if y is not None and n_classes:
        n_present = len(set(np.ravel(y)[overlap.measured.counted].tolist()))
        if n_present < n_classes:
            share = f"{n_present:,} of the model's {n_classes:,} classes"
            scope = f"It is about data like these rows, which hold {share}."
            plan = plan.with_evidence(Evidence(scope=scope))
    announce([overlap.notice(source, context.examples), *plan.notices])
    return replace(overlap, plan=plan, unrepaired_plan=overlap.plan)


def _checked_for_dependence(
    comparisons: Sequence[ComparedRows], sample: Sample, overlap: Overlap
) -> DrawPlan:
    """The overlap's plan, after a check that its new rows depend neither on each other nor on training."""
    # One doubt already withholds the bound, and further causes would bury its remedy.
    if not overlap.new.n or overlap.plan.is_checked or overlap.plan.is_doubted:
        return overlap.plan
    losses = _without_training_losses(sample.losses, overlap.dropped)
    sample = replace(sample, plan=overlap.plan, losses=losses)
    plan = checked_plan(sample, "count")
    if plan.assume_independent:
        return plan
    for comparison in comparisons:
        doubt = _closeness_to(comparison, replace(sample, plan=plan), overlap.new)
        if doubt is not None:
            return plan.with_evidence(doubt)
    return plan


def _without_training_losses(losses: np.ndarray | None, dropped: np.ndarray) -> np.ndarray | None:
    """The losses, with the new rows' own repeated in place of those of the dropped rows.

    A model does better on its training rows, and that step would make independent rows look like a series.
    """
    if losses is None:
        return None
    filled = losses.copy()
    filled[dropped] = np.resize(losses[~dropped], dropped.sum())
    return filled


def remembering_step(model: Estimator, X: RowsLike) -> tuple[RemembersTraining, RowsLike] | None:
    """The step of a fitted model that remembers its training, if one does, and ``X`` as that step gets it."""
    earlier_steps = []
    model = _answering_model(model)
    while isinstance(model, Pipeline):
        if len(model) > 1:
            earlier_steps.append(model[:-1])
        model = _answering_model(model[-1])
    if not isinstance(model, RemembersTraining):
        return None
    for steps in earlier_steps:
        X = steps.transform(X)
    return model, X


def _answering_model(model: Estimator) -> Estimator:
    """A search answers with its best model, and a frozen model with the one inside."""
    return unfrozen(getattr(model, "best_estimator_", model))


def _comparisons(model: Estimator, X: RowsLike) -> Iterator[ComparedRows]:
    """The model's own, then that of any model inside it which came already fitted, on other rows."""
    given, encoded = model.given_and_encoded(X)
    if encoded is not given:
        encoded = inputs.kept(encoded)
    first_step = getattr(model, "preprocessor_", None) or getattr(model, "table_features_", None)
    yield ComparedRows(model.seen_, given, with_texts_told_apart(given, encoded, first_step))
    if getattr(model, "prefit", False):
        inner = remembering_step(model.estimator_, X)
        if inner is not None:
            yield from _comparisons(*inner)


def _known_to(comparison: ComparedRows, sample: Sample) -> Overlap:
    """The rows that equal a training row, or lie in a group or the period of training."""
    seen = comparison.seen
    plan = sample.plan
    column = _column_of_draws(seen, sample)
    if column is not None and seen.last_time is None and plan.names is None and not plan.assume_independent:
        plan = plan.with_evidence(groups_in(sample, seen.column))
    overlap = seen.overlap(comparison.given, comparison.encoded, plan, sample.context)
    if column is None or seen.last_time is None or plan.assume_independent:
        return overlap
    # A row between those of training is no test of a series.
    is_later = (as_times(column) > seen.last_time).to_numpy()
    return replace(overlap, in_seen_group=overlap.in_seen_group | ~is_later)


def _closeness_to(comparison: ComparedRows, sample: Sample, split: Split) -> Evidence | None:
    """A doubt if the counted rows lie closer to the training rows than new ones would."""
    seen = comparison.seen
    new = Sample(comparison.encoded, comparison.encoded, sample.plan, context=sample.context).take(
        split.counted
    )
    dates_show_them_later = seen.last_time is not None and _column_of_draws(seen, sample) is not None
    if not dates_show_them_later:
        between = between_training_rows(new, seen)
        if between is not None:
            return between
    return copies_of_training_rows(new.take(new.plan.first_rows), seen.outline)


def _column_of_draws(seen: SeenRows, sample: Sample) -> pd.Series | None:
    """The column that held the groups or the dates of training, if these rows have it too."""
    if sample.table is None or seen.column not in sample.table:
        return None
    return sample.table[seen.column]
