"""Whether fresh rows confirm or contradict what a model's certificate promised.

The argument is in docs/mathematics.md.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from kernelpac.certificates.base import rounded_down, rounded_up
from kernelpac.certificates.classification import error_limit
from kernelpac.certificates.decisions.statement import DecisionCertificate
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.regression import RegressionCertificate
from kernelpac.certificates.split import Budget, Split
from kernelpac.core.betting import betting_upper
from kernelpac.core.binomial import binomial_upper

Outcome = Literal["confirmed", "contradicted", "undecided"]
_MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class Promise:
    """One claim of a certificate, about the mean of a value that each fresh row has.

    Attributes
    ----------
    values : ndarray
        Flags; or, if ``largest`` is given, squared errors clipped at it.
    at_least : bool
        Whether ``limit`` is a lower limit.
    among : ndarray or None
        A mask of the rows that a claim on flags is about, if not all.
    """

    name: str
    limit: float
    values: np.ndarray
    at_least: bool = False
    among: np.ndarray | None = None
    largest: float | None = None

    @property
    def vacuous(self) -> bool:
        """Whether no data could contradict it."""
        return self.limit <= 0 if self.at_least else self.limit >= (self.largest or 1)

    def fresh_limits(self, split: Split, delta: float) -> tuple[float, float]:
        """A lower and an upper limit on the mean, from the counted rows. Each fails with chance ``delta``."""
        values = self.values[split.counted]
        if self.largest is not None:
            means = split.draw_means(values / self.largest)
            return self.largest * (1 - betting_upper(1 - means, delta)), self.largest * betting_upper(
                means, delta
            )
        if self.among is None:
            return 1 - error_limit(~values, split, delta), error_limit(values, split, delta)
        rows = split.counted[split.random_row_of_each_draw()]
        flags = self.values[rows[self.among[rows]]]
        count, n = int(flags.sum()), len(flags)
        return 1 - binomial_upper(n - count, n, delta), binomial_upper(count, n, delta)


@dataclass(frozen=True)
class Check:
    """A promise beside the limits that the fresh rows put on the same quantity."""

    promise: Promise
    lower: float
    upper: float

    @property
    def outcome(self) -> Outcome:
        """Undecided while the promised limit lies between the fresh ones."""
        limit, at_least = self.promise.limit, self.promise.at_least
        if self.upper < limit if at_least else self.lower > limit:
            return "contradicted"
        return "confirmed" if (self.lower >= limit if at_least else self.upper <= limit) else "undecided"

    def to_dict(self) -> dict[str, Any]:
        """The check for result.json."""
        return {
            "claim": self.promise.name,
            "at_least" if self.promise.at_least else "at_most": float(self.promise.limit),
            "lower": float(self.lower),
            "upper": float(self.upper),
            "verdict": self.outcome,
        }

    def __str__(self) -> str:
        promise = self.promise
        squares = promise.largest is not None
        # The certificate's sentence gives the root of a mean square, in the target's units.
        name = "the typical error" if squares else promise.name

        def shown(value: float, rounded: Callable[[float], str]) -> str:
            return rounded(value**0.5) if squares else f"{rounded(round(100 * value, 12))}%"

        side, rounded = ("at least", rounded_down) if promise.at_least else ("at most", rounded_up)
        return (
            f"{name} is between {shown(self.lower, rounded_down)} and "
            f"{shown(self.upper, rounded_up)}, where {side} {shown(promise.limit, rounded)} was promised"
        )


@dataclass(frozen=True)
class Verdict:
    """The checks of all the promises of one certificate. ``obstacle`` says why there are none."""

    checks: tuple[Check, ...] = ()
    obstacle: str = ""

    @property
    def outcome(self) -> Outcome:
        """One broken promise contradicts the certificate, and it takes all to confirm it."""
        outcomes = {check.outcome for check in self.checks}
        if "contradicted" in outcomes:
            return "contradicted"
        return "confirmed" if outcomes == {"confirmed"} else "undecided"

    def __str__(self) -> str:
        if not self.checks:
            return f"Verdict: undecided, since {self.obstacle}."
        deciding = [str(check) for check in self.checks if check.outcome == self.outcome]
        if len(deciding) > _MOST_NAMED:
            deciding[_MOST_NAMED:] = [f"and so on for {len(deciding) - _MOST_NAMED:,} more claims"]
        advice = {
            "confirmed": "",
            "contradicted": " The source or its labelling has probably changed: train again on recent data.",
            "undecided": " More fresh labels may settle it.",
        }[self.outcome]
        return f"Verdict: {self.outcome}. On the source of these data, {'; '.join(deciding)}.{advice}"


def verdict_on(promises: Sequence[Promise], overlap: Overlap, confidence: float) -> Verdict:
    """Check the promises together, on the rows of ``overlap``."""
    promises = [promise for promise in promises if not promise.vacuous]
    if not promises:
        return Verdict(obstacle="the model has no certified promise to check")
    if overlap.dropped.all():
        return Verdict(obstacle="no row is new to the model")
    delta = Budget(confidence).spend(among=len(promises))
    # Rows seen in training may be a leak, or true draws from a source that repeats itself, which the promise
    # covers. A verdict must hold in both cases.
    splits = [overlap.new, overlap.offered] if overlap.dropped.any() else [overlap.new]
    checks = []
    for promise in promises:
        lowers, uppers = zip(*(promise.fresh_limits(split, delta) for split in splits), strict=True)
        checks.append(Check(promise, min(lowers), max(uppers)))
    return Verdict(tuple(checks))


def regression_promises(
    certificate: RegressionCertificate, y: np.ndarray, predicted: np.ndarray, intervals: np.ndarray | None
) -> list[Promise]:
    """The clipped error, and the coverage of ``intervals`` if there are any."""
    with np.errstate(over="ignore", invalid="ignore"):
        # fmin, since a prediction of NaN must cost the whole clip.
        squares = np.fmin((y - predicted) ** 2, certificate.clip)
    promises = [
        Promise("the clipped mean squared error", certificate.bound, squares, largest=certificate.clip)
    ]
    if intervals is not None and (coverage := certificate.interval_coverage):
        held = (intervals[:, 0] <= y) & (y <= intervals[:, 1])
        promises.append(Promise("the coverage of the intervals", coverage, held, at_least=True))
    return promises


def decision_promises(
    certificate: DecisionCertificate,
    classes: Sequence[Any],
    truth: np.ndarray,
    predicted: np.ndarray,
    accepted: np.ndarray | None,
    sets: np.ndarray | None,
) -> list[Promise]:
    """What is promised beside the plain error. Rows give their classes by position, or −1."""
    promises, wrong = [], truth != predicted
    if accepted is not None and certificate.accepted_share and certificate.accepted_bound is not None:
        promises += [
            Promise("the error among accepted answers", certificate.accepted_bound, wrong, among=accepted),
            Promise("the accepted share", certificate.accepted_share, accepted, at_least=True),
        ]
    codes = {name: code for code, name in enumerate(classes)}
    for name, share in (certificate.recall or {}).items():
        if name in codes:
            promises.append(
                Promise(f"the recall of class {name!r}", share, ~wrong, True, truth == codes[name])
            )
    for name, share in (certificate.false_alarms or {}).items():
        if name in codes:
            alarms, others = predicted == codes[name], truth != codes[name]
            promises.append(
                Promise(f"the rate of false alarms for class {name!r}", share, alarms, among=others)
            )
    if sets is not None and (coverage := certificate.set_coverage):
        held = (truth >= 0) & sets[np.arange(len(truth)), truth]
        if not isinstance(coverage, Mapping):
            return [*promises, Promise("the coverage of the sets", coverage, held, at_least=True)]
        promises += [
            Promise(f"the coverage of the sets in class {name!r}", share, held, True, truth == codes[name])
            for name, share in coverage.items()
            if name in codes
        ]
    return promises
