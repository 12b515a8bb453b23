"""Certificates on eigenvalues."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelpac.certificates.base import Certificate, Limit, rounded_down, rounded_up


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SpectrumCertificate(Certificate):
    """Intervals that hold together for the leading eigenvalues of a population operator.

    Attributes
    ----------
    lower, upper : ndarray
        The limits, largest eigenvalue first.
    kernel : str
        The kernel whose operator is meant, in words.
    grouped : bool
        Whether it counts groups, and is about a random row of a new one.
    """

    lower: np.ndarray
    upper: np.ndarray
    kernel: str
    grouped: bool = False

    @property
    def informative(self) -> np.ndarray:
        """For each eigenvalue, whether its interval says more than is known without any rows."""
        return np.asarray(np.isfinite(self.upper))

    @property
    def vacuous(self) -> bool:
        return not self._is_bracketed.any()

    @property
    def _is_bracketed(self) -> np.ndarray:
        return np.asarray(self.informative & (self.lower > 0))

    @property
    def n_separated(self) -> int:
        """How many leading eigenvalues are each certainly larger than the next."""
        apart = self.lower[:-1] > self.upper[1:]
        return len(apart) if apart.all() else int(apart.argmin())

    @property
    def _draws(self) -> str:
        """What there must be more of for closer limits."""
        return "groups" if self.grouped else "rows"

    def _withdrawn(self) -> dict[str, Any]:
        return {"lower": np.zeros(len(self.lower)), "upper": np.full(len(self.upper), np.inf)}

    def _limits(self) -> list[Limit]:
        return [(f"eigenvalue {i + 1}", self.lower[i], self.upper[i]) for i in range(len(self.lower))]

    def _sentence(self) -> str:
        return f"{self._claim(self.kernel)}."

    def _claim(self, subject: str) -> str:
        if self.vacuous:
            return f"{self._opening}, {self.n:,} draws are too few to bracket any eigenvalue of {subject}"
        k = int(self._is_bracketed.argmax())
        which = f"eigenvalue {k + 1}" if k else "the largest eigenvalue"
        claim = (
            f"{self._opening}, {which} of {subject} lies between "
            f"{rounded_down(self.lower[k])} and {rounded_up(self.upper[k])}"
        )
        if len(self.lower) > 1:
            claim += f", and all {len(self.lower)} leading eigenvalues lie in their intervals"
        return claim
