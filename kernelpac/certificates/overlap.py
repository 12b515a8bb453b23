"""Which of the rows offered for a certificate are new to the model, and what to say of the others."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import Split
from kernelpac.notices import DependenceWarning, OverlapWarning, warn

_Risk = TypeVar("_Risk", bound=RiskCertificate)


@dataclass(frozen=True, kw_only=True, eq=False)
class Overlap:
    """Rows compared with a model's training data.

    Attributes
    ----------
    offered : Split
        All the rows, and their draws.
    seen_rows, in_seen_group : ndarray
        Masks of the rows that equal a training row, and of those whose group has a training group's name.
    shared_groups : tuple
        Those names.
    estimated_share : float or None
        For a model that keeps only a sample of its rows, the share of these that it seems to have seen.
    unchecked : tuple of str
        Sentences on what could not be compared, and on classes that could not be tried.
    lacks_groups : bool
        Whether the model was trained on groups and these rows have none.
    unit : str
        As in `RiskCertificate`.
    doubts : dict
        Each sign that the new rows depend on each other or on training rows, with its notice.
    """

    offered: Split
    seen_rows: np.ndarray
    in_seen_group: np.ndarray
    shared_groups: tuple[object, ...] = ()
    estimated_share: float | None = None
    unchecked: tuple[str, ...] = ()
    lacks_groups: bool = False
    unit: str = ""
    doubts: dict[str, Any] = field(default_factory=dict)

    @property
    def dropped(self) -> np.ndarray:
        """A mask of the rows not to count. A draw goes whole: a part of one is not a draw from the source."""
        seen, draws = self.seen_rows | self.in_seen_group, self.offered.draws
        return seen if draws is None else np.isin(draws, draws[seen])

    @property
    def new(self) -> Split:
        """The rows to count."""
        return self.offered.among(~self.dropped)

    @property
    def measured(self) -> Split:
        """The rows to report an observed error on: the new ones, or all if none is new."""
        return self.offered if self.dropped.all() else self.new

    def stated_in(self, certificate: _Risk) -> _Risk:
        """A certificate computed on `measured`, with all that is known of the overlap."""
        doubts = list(self.doubts)
        if self.lacks_groups:
            doubts.append("the model was trained on groups and these rows were given none")
        if self.estimated_share:
            doubts.append(
                f"about {_percent(self.estimated_share)} of these rows were seen in training and only some "
                "of those could be dropped"
            )
        certificate = replace(certificate, n_overlap=int(self.dropped.sum()), unit=self.unit)
        if self.dropped.all():
            return certificate.emptied()
        return certificate.qualified(doubts=doubts, scope=self.unchecked)

    def warn(self, source: str = "X", group_options: str = "{groups}") -> None:
        """Give the notices. ``group_options`` are the caller's ways to name groups."""
        for notice in self.doubts.values():
            warn(notice)
        if self.lacks_groups:
            warn(
                DependenceWarning(
                    f"The model was trained on groups, but the items of {source} are counted as "
                    "independent. If they come in groups too, the bound is too low.",
                    f"In that case, give {group_options}.",
                )
            )
        if not self.dropped.any():
            return
        facts, remedy = [], "Use data that played no part in training."
        if self.seen_rows.any():
            share = _percent(self.estimated_share or self.seen_rows.mean())
            facts.append(f"About {share} of {source} is identical to data that the model was trained on.")
            remedy += " If the source itself repeats rows, the certificate from training covers those too."
        if self.shared_groups:
            facts.append(
                f"Groups of {source} that are also in training: {len(self.shared_groups):,}, such as "
                f"{self.shared_groups[0]!r}."
            )
        if (self.in_seen_group & ~self.seen_rows).any():
            remedy += " If these are other groups whose numbering starts again, give them new names."
        facts.append(f"Rows dropped from the bounds: {self.dropped.sum():,} of {len(self.dropped):,}.")
        warn(OverlapWarning(" ".join(facts), remedy))


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else f"{100 * share:.1g}%"
