"""What a classifier still promises at another mix of its classes. See docs/decision-mathematics.md."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernelpac.certificates.base import INDEPENDENT_GROUPS, INDEPENDENT_ROWS, FieldValues, percent_up
from kernelpac.certificates.claims import Claim, ClassName
from kernelpac.certificates.decisions.statement import (
    DecisionCertificate,
    coverage_in_class,
    phrases_of,
    recall_claim,
)
from kernelpac.certificates.decisions.subgroups import SubgroupCertificate
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import Split
from kernelpac.certificates.stretches import mean_limit, with_further_views

_ONLY_THE_MIX = "Only the classes' shares have changed: each class looks as it did, and none is new."
_OF_THE_COUNTED_ROWS = {
    INDEPENDENT_ROWS: "The rows of training are independent draws from one source.",
    INDEPENDENT_GROUPS: "The groups of training are independent draws from one source.",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MixCertificate(RiskCertificate):
    """Limits that hold together at every mix of the known classes.

    Attributes
    ----------
    bound : float
        An upper limit on the error of ``predict`` within the weakest class, and so at any mix.
    weakest_class : str, int or None
        The class with the highest limit. None if no class has one below 1.
    recall, set_coverage : dict
        The model's own lower limits within single classes, which no mix can change.
    lapsed : tuple of str
        The model's other promises, which were made for the old mix alone.
    """

    weakest_class: ClassName | None
    recall: dict[ClassName, float]
    set_coverage: dict[ClassName, float]
    lapsed: tuple[str, ...]

    def _withdrawn(self) -> FieldValues:
        return super()._withdrawn() | {"recall": {}, "set_coverage": {}}

    @property
    def claims(self) -> list[Claim]:
        recalls = [recall_claim(name, share) for name, share in self.recall.items()]
        return [
            *super().claims,
            *recalls,
            *(coverage_in_class(name, self.set_coverage) for name in self.set_coverage),
        ]

    def _sentence(self) -> str:
        weakest = f"class {self.weakest_class!r}"
        phrases = []
        if self.bound < 1:
            phrases.append(
                f"the model's error {self._population.removesuffix(' from the same source')} is at most "
                f"{percent_up(self.bound)} at any mix, which is the limit for its weakest, {weakest}"
            )
        phrases += phrases_of(self.claims)
        sentences = ["The classes come in another mix than in training."]
        if phrases:
            sentences.append(f"{self._opening}, if nothing else has changed, {'; '.join(phrases)}.")
        if self.bound >= 1:
            cause = "" if self.weakest_class is None else f", because of {weakest}"
            sentences.append(f"No error below 100% can be certified at this mix{cause}.")
        if self.lapsed:
            sentences.append(f"What was promised of {' and of '.join(self.lapsed)} is for the old mix only.")
        return " ".join(sentences)


def limits_for_weakest_class(
    wrong: np.ndarray, codes: np.ndarray, n_classes: int, split: Split, delta: float, n_chosen: int = 0
) -> np.ndarray:
    """A limit on each class's error. The largest holds for all, but the others do not hold together.

    It fails only if the limit of the truly weakest class does, so δ is not divided. A row of no known class
    is an error in each.
    """
    split = with_further_views(split, wrong)
    class_masks = ((codes == code) | (codes < 0) for code in range(n_classes))
    return np.array([mean_limit(wrong, split, delta, among=mask, n_chosen=n_chosen) for mask in class_masks])


def at_any_mix(own: RiskCertificate, classes: Sequence[ClassName], limits: np.ndarray) -> RiskCertificate:
    """What is left of a model's ``own`` certificate, given its `limits_for_weakest_class`."""
    if own.doubts:
        return own
    recall, set_coverage = _limits_within_classes(own)
    return MixCertificate(
        confidence=own.confidence,
        method=own.method,
        n=own.n,
        assumptions=(_ONLY_THE_MIX, *(_OF_THE_COUNTED_ROWS.get(text, text) for text in own.assumptions)),
        scope=own.scope,
        # Never below the model's own, so that a false alarm cannot make a true statement false.
        bound=max(float(limits.max()), own.bound),
        grouped=own.grouped,
        unit=own.unit,
        subject=own.subject,
        n_overlap=own.n_overlap,
        weakest_class=classes[int(limits.argmax())] if limits.min() < 1 else None,
        recall=recall,
        set_coverage=set_coverage,
        lapsed=_lapsed(own),
    )


def _limits_within_classes(own: RiskCertificate) -> tuple[dict[ClassName, float], dict[ClassName, float]]:
    if not isinstance(own, DecisionCertificate) or isinstance(own, SubgroupCertificate):
        return {}, {}
    coverage = own.set_coverage if isinstance(own.set_coverage, dict) else {}
    return (
        {name: share for name, share in (own.recall or {}).items() if share},
        {name: share for name, share in coverage.items() if share},
    )


def _lapsed(own: RiskCertificate) -> tuple[str, ...]:
    if not isinstance(own, DecisionCertificate):
        return ()
    if isinstance(own, SubgroupCertificate):
        return ("each subgroup",)
    was_promised = {
        "the accepted answers": bool(own.accepted_share),
        "the false alarms": bool(own.false_alarms),
        "the sets": bool(own.set_coverage) and not isinstance(own.set_coverage, dict),
    }
    return tuple(name for name, promised in was_promised.items() if promised)
