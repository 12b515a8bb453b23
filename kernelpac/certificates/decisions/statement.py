"""The certificate of a classifier that abstains, favours some classes, or answers with sets."""

from dataclasses import dataclass
from typing import Any

from kernelpac.certificates.base import Limit, rounded_down, rounded_up
from kernelpac.certificates.risk import RiskCertificate


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DecisionCertificate(RiskCertificate):
    """Limits on each decision of a `CertifiedClassifier`. They all hold together.

    A limit that was not asked for is None. With groups, each is about a random row of a new group.

    Attributes
    ----------
    bound : float
        An upper limit on the error of ``predict`` over all rows, accepted or not.
    accepted_bound, accepted_share : float or None
        An upper limit on the error among accepted rows, and a lower limit on their share.
    recall, false_alarms : dict or None
        For each named class, a lower limit on the share of its rows that are found, and an upper limit
        on the share of all other rows that are taken for it.
    set_coverage : float, dict or None
        A lower limit on how often a set holds the true class: overall, or within each named class.
    unfamiliar_share : float
        An upper limit on the share of the source's own rows that are flagged as unfamiliar.
    shortfalls : tuple of str
        A sentence for each target that is not met, with the labels that it would take.
    """

    accepted_bound: float | None = None
    accepted_share: float | None = None
    recall: dict[Any, float] | None = None
    false_alarms: dict[Any, float] | None = None
    set_coverage: float | dict[Any, float] | None = None
    unfamiliar_share: float = 1.0
    shortfalls: tuple[str, ...] = ()

    @property
    def vacuous(self) -> bool:
        return super().vacuous and not self._promises()

    def __str__(self) -> str:
        return " ".join([super().__str__(), *self.shortfalls])

    def _sentence(self) -> str:
        if not (promises := self._promises()):
            return super()._sentence()
        if not super().vacuous:
            promises.append(f"over all its answers, the error is at most {_up(self.bound)}")
        return (
            f"{self._opening}, on {self._population} from the same source, {'; '.join(promises)} "
            f"({self._measurement})."
        )

    def _promises(self) -> list[str]:
        promises = []
        if self.accepted_share and self.accepted_bound is not None:
            promises.append(
                f"the model accepts at least {_down(self.accepted_share)} of its answers, and at most "
                f"{_up(self.accepted_bound)} of those are wrong"
            )
        alarms = self.false_alarms or {}
        promises += [
            f"at least {_down(share)} of class {name!r} is found, with false alarms on at most "
            f"{_up(alarms[name])} of the rest"
            for name, share in (self.recall or {}).items()
            if share
        ]
        if isinstance(self.set_coverage, dict):
            if met := {name: share for name, share in self.set_coverage.items() if share}:
                least = _down(min(met.values()))
                names = ", ".join(map(repr, met)) if len(met) <= 5 else f"{len(met)} classes"
                promises.append(f"in each of {names}, at least {least} of the sets hold the true class")
        elif self.set_coverage:
            promises.append(f"at least {_down(self.set_coverage)} of the sets hold the true class")
        return promises

    def _limits(self) -> list[Limit]:
        limits: list[Limit] = [("error", 0, self.bound), ("share unfamiliar", 0, self.unfamiliar_share)]
        if self.accepted_bound is not None and self.accepted_share is not None:
            limits += [
                ("error if accepted", 0, self.accepted_bound),
                ("share accepted", self.accepted_share, 1),
            ]
        limits += [(f"recall of {name}", share, 1) for name, share in (self.recall or {}).items()]
        limits += [(f"false alarms of {name}", 0, share) for name, share in (self.false_alarms or {}).items()]
        if isinstance(self.set_coverage, dict):
            return limits + [
                (f"set coverage of {name}", share, 1) for name, share in self.set_coverage.items()
            ]
        return limits + ([] if self.set_coverage is None else [("set coverage", self.set_coverage, 1)])


def _up(share: float) -> str:
    return f"{rounded_up(round(100 * share, 12))}%"


def _down(share: float) -> str:
    return f"{rounded_down(round(100 * share, 12))}%"
