"""What a report shows of a classifier's decisions: its certified limits, and the gain from abstaining."""

from dataclasses import dataclass

import numpy as np

from kernelpac.certificates.decisions.statement import DecisionCertificate
from kernelpac.reports.page import percent_down, percent_up

_SHARES_SHOWN = (0.25, 0.5, 0.75, 0.9, 1.0)


@dataclass(frozen=True)
class Trade:
    """For each threshold on the score, from the strictest: the share accepted, and the error within it."""

    shares: np.ndarray
    errors: np.ndarray

    @classmethod
    def observed(cls, scores: np.ndarray, wrong: np.ndarray, weights: np.ndarray) -> "Trade":
        """No threshold can part equal scores, so those are accepted together."""
        ranks = np.unique(-scores, return_inverse=True)[1]
        accepted = np.cumsum(np.bincount(ranks, weights))
        return cls(accepted / accepted[-1], np.cumsum(np.bincount(ranks, weights * wrong)) / accepted)

    def samples(self) -> list[tuple[float, float]]:
        """A few shares with their errors, for a table."""
        places = np.unique(np.searchsorted(self.shares, np.array(_SHARES_SHOWN) - 1e-9))
        return list(zip(self.shares[places].tolist(), self.errors[places].tolist(), strict=True))


def certified_point(certificate: object) -> tuple[float, float] | None:
    """The least share accepted and the most error within it, if the certificate promises them."""
    if not isinstance(certificate, DecisionCertificate):
        return None
    share, error = certificate.accepted_share, certificate.accepted_bound
    return (share, error) if share and error is not None else None


def limit_rows(certificate: DecisionCertificate, noun: str) -> list[tuple[str, str]]:
    """Each limit of the certificate in words, with its value."""
    rows = []
    if certificate.accepted_share is not None and certificate.accepted_bound is not None:
        rows.append(("Answers accepted", _at_least(certificate.accepted_share)))
        if certificate.accepted_share:
            rows.append(("Error among accepted answers", _at_most(certificate.accepted_bound)))
    for name, share in (certificate.recall or {}).items():
        rows.append((f"“{name}” found", _at_least(share)))
        if certificate.false_alarms:
            rows.append((f"Other {noun} taken for “{name}”", _at_most(certificate.false_alarms[name])))
    if isinstance(coverage := certificate.set_coverage, dict):
        rows += [(f"Sets that hold a true “{name}”", _at_least(share)) for name, share in coverage.items()]
    elif coverage is not None:
        rows.append(("Sets that hold the true class", _at_least(coverage)))
    rows.append(("Error over all answers", _at_most(certificate.bound)))
    if (share := certificate.unfamiliar_share) < 1:
        rows.append((f"{noun.capitalize()} from this source flagged as unfamiliar", _at_most(share)))
    return rows


def _at_least(share: float) -> str:
    return f"at least {percent_down(share)}" if share > 0 else "not certified"


def _at_most(share: float) -> str:
    return f"at most {percent_up(share)}" if share < 1 else "not certified"
