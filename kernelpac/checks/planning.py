"""Run the checks, and plan the draws from what they find. See docs/mathematics.md, "What one draw is"."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from kernelpac.certificates.draws import DrawPlan, Evidence, Timeline, group_codes
from kernelpac.checks.dates import certain_timeline, timelines
from kernelpac.checks.near_copies import near_copies
from kernelpac.checks.persistence import persistence, persistence_by_round
from kernelpac.checks.repeats import equal_rows
from kernelpac.checks.sample import Sample
from kernelpac.checks.sequence import is_sorted_by_target, rows_in_sequence, shows_series, sources_in_sequence
from kernelpac.checks.stretches import blocks_in_time, losses_span_runs, runs_as_groups
from kernelpac.checks.time_patterns import declared_timeline, dependence_on_dates
from kernelpac.checks.unnamed_groups import (
    FEWEST_GROUPS,
    names_people,
    same_values,
    source_columns,
    unnamed_groups,
)
from kernelpac.notices import InputError

# What the rows are for:
#   "fit"       to fit a predictor and count its errors;
#   "count"     to count the errors of a predictor that is given;
#   "describe"  to describe their source;
#   "period"    the same, in a way that needs no independence if they prove to be a series.
Purpose = Literal["fit", "count", "describe", "period"]

TOLD_INDEPENDENT = "The rows were declared independent, and that was not checked."
_TOLD_UNORDERED = "The rows were declared not to be a series."

# A few runs give a loose bound, so with fewer than this the latest stretch is counted in their place.
_MIN_RUNS = 40
# A group spans the period if between these shares of its rows lie in the later half.
_MIN_LATE_SHARE = 0.2
_MAX_LATE_SHARE = 0.8
# Groups that are seen less often than this, on average, are too short to follow through time.
_MIN_ROWS_PER_PANEL_GROUP = 8


def checked_plan(sample: Sample, purpose: Purpose) -> DrawPlan:
    """The sample's plan, with every dependence that the checks find repaired, or else named as a doubt.

    Each step sees the draws that the earlier ones left. The first to find an order in time is the last.
    """
    _refuse_contradictory_options(sample.plan)
    plan = replace(sample.plan, is_checked=True, keys=sample.keys())
    if plan.assume_independent:
        return plan.with_evidence(Evidence(scope=TOLD_INDEPENDENT))
    sample = replace(sample, plan=replace(plan, is_chosen_by_checks=True))
    if plan.ordered:
        return _plan_in_time(sample, declared_timeline(sample), purpose)

    groups = unnamed_groups(sample) if plan.names is None else None
    dates = _dates_to_follow(sample, groups)
    if dates is not None:
        return _plan_in_time(sample.with_evidence(_same_groups_scope(groups)), dates, purpose)

    sample = sample.with_evidence(groups)
    sample = sample.with_evidence(_same_period_scope(sample))
    sample = sample.with_evidence(_declared_unordered_scope(sample))
    sample = sample.with_evidence(_exact_copies(sample))

    file_order = _dependence_on_file_order(sample, purpose)
    if file_order is not None and file_order.timeline is not None:
        return _plan_in_file_order(sample, file_order.timeline, purpose)
    sample = sample.with_evidence(file_order)

    rounds = _rounds_of_interleaved_sources(sample)
    if rounds is not None:
        return _plan_in_time(sample, rounds, purpose)
    return _plan_with_near_copies(sample)


def _refuse_contradictory_options(plan: DrawPlan) -> None:
    if plan.ordered and (plan.names is not None or plan.assume_independent):
        raise InputError(
            "Rows in time order are counted in blocks,", "so leave {groups} and {assume_independent} out."
        )


def _dates_to_follow(sample: Sample, groups: Evidence | None) -> Timeline | None:
    """The dates on which the rows depend, if any. ``groups`` is what the search for a group column found."""
    if sample.plan.ordered is not None or sample.plan.names is not None:
        return None
    if groups is None or groups.names is None:
        return dependence_on_dates(sample)
    codes = group_codes(groups.names, len(sample))
    assert codes is not None
    # A model of people is meant for new people, and enough of them make good draws.
    if names_people(groups.subject) and codes.max() + 1 >= FEWEST_GROUPS:
        return None
    if not _is_panel(sample, codes):
        return None
    return dependence_on_dates(sample, codes)


def _is_panel(sample: Sample, groups: np.ndarray) -> bool:
    """Whether most rows belong to groups that are followed through the whole period, as shops are by week."""
    candidates = timelines(sample.table)
    if not candidates:
        return False
    steps = candidates[0].steps
    late_share = np.bincount(groups, steps > np.median(steps)) / np.bincount(groups)
    spans_period = (late_share > _MIN_LATE_SHARE) & (late_share < _MAX_LATE_SHARE)
    has_long_groups = len(groups) >= _MIN_ROWS_PER_PANEL_GROUP * len(late_share)
    return bool(has_long_groups and np.mean(spans_period[groups]) >= 0.5)


def _same_groups_scope(groups: Evidence | None) -> Evidence | None:
    """Groups that are followed through time are no draws, so the claim is about those same groups."""
    if groups is None:
        return None
    return Evidence(scope=same_values([groups.subject]) if groups.subject else groups.scope)


def _same_period_scope(sample: Sample) -> Evidence | None:
    """Dated groups are split at random, so the claim is about their own period."""
    if sample.plan.names is None:
        return None
    dates = certain_timeline(sample.table)
    if dates is None:
        return None
    period = dates.period(np.flatnonzero(dates.steps >= 0))
    return Evidence(scope=f"It is about groups of the same period, {period}, and is no forecast.")


def _declared_unordered_scope(sample: Sample) -> Evidence | None:
    return Evidence(scope=_TOLD_UNORDERED) if sample.plan.ordered is False else None


def _exact_copies(sample: Sample) -> Evidence | None:
    """Copies among the rows or, if these have named groups, across the groups."""
    if sample.plan.names is None:
        return equal_rows(sample)
    return _on_one_row_per_draw(sample, equal_rows)


def _dependence_on_file_order(sample: Sample, purpose: Purpose) -> Evidence | None:
    """The evidence that draws resemble their neighbours in the file, with a timeline if they are a series."""
    plan = sample.plan
    if plan.ordered is not None:
        return None
    by_first_rows = _serial_dependence(sample.take(plan.first_rows), purpose)
    if not shows_series(by_first_rows) or plan.draws is None:
        return by_first_rows
    # In a shuffled file large groups begin earlier than small ones, but a random row may lie anywhere.
    random_rows = np.sort(plan.counting(np.arange(len(sample))).random_row_of_each_draw())
    by_random_rows = _serial_dependence(sample.take(random_rows), purpose)
    return by_first_rows if shows_series(by_random_rows) else by_random_rows


def _serial_dependence(sample: Sample, purpose: Purpose) -> Evidence | None:
    evidence = rows_in_sequence(sample)
    if shows_series(evidence) or purpose not in ("period", "count"):
        return evidence
    return persistence(sample) or evidence


def _rounds_of_interleaved_sources(sample: Sample) -> Timeline | None:
    """The order in time of several series that take turns in the file."""
    if sample.plan.ordered is not None or sample.plan.draws is not None:
        return None
    named_sources = list(source_columns(sample))
    return sources_in_sequence(sample, named_sources) or persistence_by_round(sample, named_sources)


def _plan_in_time(sample: Sample, timeline: Timeline, purpose: Purpose) -> DrawPlan:
    """The plan for one series."""
    if purpose == "period":
        repair = Evidence(timeline=timeline)
    elif purpose == "describe":
        repair = runs_as_groups(sample, timeline)
    else:
        repair = blocks_in_time(sample, timeline, needs_pilot=purpose == "fit")
    return sample.plan.with_evidence(repair)


def _plan_in_file_order(sample: Sample, order_of_draws: Timeline, purpose: Purpose) -> DrawPlan:
    """The plan for undated rows that resemble their neighbours: as many runs, or else as one series."""
    if purpose == "period" and sample.plan.draws is None:
        return _plan_in_time(sample, sample.file_order, purpose)
    runs = _on_one_row_per_draw(sample, partial(runs_as_groups, timeline=order_of_draws))
    assert runs is not None
    if _is_better_as_one_series(sample, np.asarray(runs.groups), purpose):
        return _plan_in_time(sample, sample.file_order, purpose)
    return _plan_with_near_copies(sample.with_evidence(runs))


def _is_better_as_one_series(sample: Sample, run_of_row: np.ndarray, purpose: Purpose) -> bool:
    if sample.plan.names is not None:
        return False
    has_few_runs = len(np.unique(run_of_row)) < _MIN_RUNS
    # The latest stretch of a file that is sorted by its target would hold only some of the targets.
    if has_few_runs and purpose in ("fit", "count") and not is_sorted_by_target(sample):
        return True
    return losses_span_runs(sample, run_of_row)


def _plan_with_near_copies(sample: Sample) -> DrawPlan:
    return sample.plan.with_evidence(_on_one_row_per_draw(sample, near_copies))


def _on_one_row_per_draw(sample: Sample, check: Callable[[Sample], Evidence | None]) -> Evidence | None:
    """Run a check on one row of each draw, whose other rows would crowd a neighbourhood as copies do."""
    plan = sample.plan
    rows = plan.first_rows
    evidence = check(sample.take(rows))
    if evidence is None or evidence.groups is None or plan.draws is None:
        return evidence
    group_of_draw = np.empty(plan.n_draws, np.intp)
    group_of_draw[plan.draws[rows]] = evidence.groups
    return replace(evidence, groups=group_of_draw[plan.draws])
