"""What a report shows of a classifier's decisions: its certified limits, and the gain from abstaining."""

from dataclasses import dataclass

import numpy as np

from kernelpac.aliases import JsonDict
from kernelpac.certificates.decisions.statement import DecisionCertificate
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.reports.spectrum_plots import Axis

_SHARES_SHOWN = (0.25, 0.5, 0.75, 0.9, 1.0)
# The first few answers give a wild error rate, which would set the scale.
_MIN_ACCEPTED_SHARE = 0.05
# About one for each pixel of the plot's width.
_MOST_CURVE_POINTS = 400
# More dots on one curve would run together.
_MOST_DOTS = 30
# Room above the highest error.
_HEADROOM = 1.1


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

    def plot(self, certified: tuple[float, float] | None) -> JsonDict:
        """Where the curve and any ``certified`` pair go. `classifier.html` draws them as SVG."""
        shares = np.linspace(_MIN_ACCEPTED_SHARE, 1, _MOST_CURVE_POINTS)
        shown = np.unique(np.searchsorted(self.shares, shares))
        observed = np.column_stack([self.shares[shown], self.errors[shown]])
        percents = 100 * (observed if certified is None else np.vstack([observed, certified]))
        x = Axis(0, 100)
        y = Axis(0, max(1, _HEADROOM * percents[:, 1].max()))
        places = np.column_stack([x.place(percents[:, 0]), y.place(percents[:, 1])]).tolist()
        return {
            "curve": places[: len(shown)],
            "has_dots": len(shown) <= _MOST_DOTS,
            "certified": None if certified is None else places[-1],
            "x_ticks": [(place, f"{label}%") for place, label in x.ticks()],
            "y_ticks": [(place, f"{label}%") for place, label in y.ticks()],
        }


def certified_point(certificate: object) -> tuple[float, float] | None:
    """The least share accepted and the most error within it, if the certificate promises them."""
    if not isinstance(certificate, DecisionCertificate):
        return None
    share = certificate.accepted_share
    error = certificate.accepted_bound
    return (share, error) if share and error is not None else None


def limit_rows(certificate: RiskCertificate, noun: str) -> list[tuple[str, str]]:
    """Each limit of the certificate in words, with its value."""
    named = ((claim.heading.replace("ROWS", noun, 1), claim) for claim in certificate.claims)
    return [(heading[0].upper() + heading[1:], claim.share_in_words) for heading, claim in named]
