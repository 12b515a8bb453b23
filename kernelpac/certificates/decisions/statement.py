"""The certificate of a classifier that abstains, favours some classes, or answers with sets."""

from dataclasses import dataclass

import numpy as np

from kernelpac.certificates.base import FieldValues, Limit, percent_down, percent_up
from kernelpac.certificates.claims import Claim, ClassName, Outcomes
from kernelpac.certificates.risk import RiskCertificate

# A sentence lists at most this many classes by name, to stay readable.
_MAX_CLASSES_NAMED = 5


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
    recall: dict[ClassName, float] | None = None
    false_alarms: dict[ClassName, float] | None = None
    set_coverage: float | dict[ClassName, float] | None = None
    unfamiliar_share: float = 1.0
    shortfalls: tuple[str, ...] = ()

    @property
    def claims(self) -> list[Claim]:
        claims = super().claims
        if self.accepted_share is not None and self.accepted_bound is not None:
            claims += _acceptance_claims(self.accepted_share, self.accepted_bound)
        alarms = self.false_alarms or {}
        claims += [recall_claim(name, share, alarms[name]) for name, share in (self.recall or {}).items()]
        claims += [_alarm_claim(name, share) for name, share in alarms.items()]
        if isinstance(self.set_coverage, dict):
            claims += [coverage_in_class(name, self.set_coverage) for name in self.set_coverage]
        elif self.set_coverage is not None:
            claims.append(_coverage_claim(self.set_coverage))
        if self.unfamiliar_share < 1:
            heading = "ROWS from this source flagged as unfamiliar"
            claims.append(Claim("the unfamiliar share", heading, self.unfamiliar_share))
        return claims

    def _withdrawn(self) -> FieldValues:
        return super()._withdrawn() | {
            "accepted_bound": None,
            "accepted_share": None,
            "recall": None,
            "false_alarms": None,
            "set_coverage": None,
            "unfamiliar_share": 1.0,
            "shortfalls": (),
        }

    def __str__(self) -> str:
        return " ".join([super().__str__(), *self.shortfalls])

    def _sentence(self) -> str:
        phrases = phrases_of(self.claims)
        if not phrases:
            return super()._sentence()
        if self.bound < 1:
            phrases.append(f"over all its answers, the error is at most {percent_up(self.bound)}")
        return f"{self._opening}, {self._population}, {'; '.join(phrases)} ({self._measurement})."

    def _limits(self) -> list[Limit]:
        return [
            (claim.name, claim.limit, 1) if claim.at_least else (claim.name, 0, claim.limit)
            for claim in self.claims
        ]


def phrases_of(claims: list[Claim]) -> list[str]:
    """The distinct parts of a sentence that these claims give. A vacuous claim gives none."""
    return list(dict.fromkeys(claim.phrase for claim in claims if claim.phrase and not claim.vacuous))


def _acceptance_claims(share: float, error: float) -> list[Claim]:
    share_claim = Claim(
        "the accepted share",
        "Answers accepted",
        share,
        _accepted,
        at_least=True,
        phrase=f"the model accepts at least {percent_down(share)} of its answers, and at most "
        f"{percent_up(error)} of those are wrong",
    )
    if not share:
        return [share_claim]
    error_claim = Claim(
        "the error among accepted answers",
        "Error among accepted answers",
        error,
        lambda rows: rows.wrong,
        _accepted,
    )
    return [error_claim, share_claim]


def _coverage_claim(share: float) -> Claim:
    return Claim(
        "the coverage of the sets",
        "Sets that hold the true class",
        share,
        _in_set,
        at_least=True,
        phrase=f"at least {percent_down(share)} of the sets hold the true class",
    )


def recall_claim(name: ClassName, share: float, alarms: float | None = None) -> Claim:
    """The recall of one class. Its phrase also gives the limit on false ``alarms``, if there is one."""
    price = "" if alarms is None else f", with false alarms on at most {percent_up(alarms)} of the rest"
    return Claim(
        f"the recall of class {name!r}",
        f"“{name}” found",
        share,
        lambda rows: ~rows.wrong,
        lambda rows: rows.truth == rows.code(name),
        at_least=True,
        phrase=f"at least {percent_down(share)} of class {name!r} is found{price}",
    )


def _alarm_claim(name: ClassName, share: float) -> Claim:
    return Claim(
        f"the rate of false alarms for class {name!r}",
        f"Other ROWS taken for “{name}”",
        share,
        lambda rows: rows.predicted == rows.code(name),
        lambda rows: rows.truth != rows.code(name),
    )


def coverage_in_class(name: ClassName, shares: dict[ClassName, float]) -> Claim:
    """All the classes share one phrase."""
    met = {other: share for other, share in shares.items() if share}
    names = ", ".join(map(repr, met)) if len(met) <= _MAX_CLASSES_NAMED else f"{len(met)} classes"
    least = percent_down(min(met.values(), default=0))
    return Claim(
        f"the coverage of the sets in class {name!r}",
        f"Sets that hold a true “{name}”",
        shares[name],
        _in_set,
        lambda rows: rows.truth == rows.code(name),
        at_least=True,
        phrase=f"in each of {names}, at least {least} of the sets hold the true class",
    )


def _accepted(rows: Outcomes) -> np.ndarray:
    return np.asarray(rows.accepted)


def _in_set(rows: Outcomes) -> np.ndarray:
    return np.asarray((rows.truth >= 0) & rows.sets[np.arange(len(rows.truth)), rows.truth])
