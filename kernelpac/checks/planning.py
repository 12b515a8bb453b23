"""Run the checks, and plan the draws from what they find."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.checks.near_copies import near_copies
from kernelpac.checks.repeats import saved_several_times
from kernelpac.checks.sample import Sample
from kernelpac.checks.sequence import rows_in_sequence
from kernelpac.checks.unnamed_groups import unnamed_groups

Check = Callable[[Sample], Evidence | None]
ROW_CHECKS: tuple[Check, ...] = (near_copies, rows_in_sequence, saved_several_times)


def examined(sample: Sample, checks: Sequence[Check] = ROW_CHECKS) -> DrawPlan:
    """The sample's plan after the checks. The first finding among ``checks`` spares the others."""
    # One row stands for each group, whose other rows would crowd a neighbourhood as copies do.
    draws = sample.take(sample.plan.first_rows)
    found = next(filter(None, (check(draws) for check in checks)), None)
    return replace(sample.plan.given(found, unnamed_groups(sample)), examined=True)
