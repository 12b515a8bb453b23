"""Rows that may have gaps: a covariance's estimates use every cell, and its limits the complete rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.spectra.covariance import CovarianceCertificate
from kernelpac.core.covariance.gaps import completed
from kernelpac.notices import InputError

_REMEDY = "Leave out the columns with the most gaps."
_SCOPE = (
    "The limits are about complete rows, {count}. The estimates use every cell, and are about the same "
    "source only if cells are empty by chance."
)
_DISAGREEMENT = (
    "A lower limit that the estimates fall short of is left out: the complete rows seem to differ."
)


@dataclass(frozen=True, eq=False)
class GappedRows:
    """The rows as ``given``, the same rows ``completed`` for estimates, and a mask of those without a gap."""

    given: Rows
    completed: Rows
    is_complete: np.ndarray

    @classmethod
    def of(cls, rows: Rows, names: tuple[str, ...]) -> Self:
        """Look for gaps. A table that has some is read into memory."""
        is_complete = rows.through(_has_no_gap).collect()
        if is_complete.all():
            return cls(rows, rows, is_complete)
        table = rows.collect().astype(np.float64)
        empty = np.flatnonzero(np.isnan(table).all(axis=0))
        if len(empty):
            name = repr(names[empty[0]]) if names else empty[0]
            raise InputError(f"Column {name} of X holds only NaN.", "Leave it out.")
        return cls(rows, replace(rows, source=completed(table)), is_complete)

    def in_blocks_for(self, width: int) -> Self:
        """The same rows, read in the blocks that rows of this ``width`` would get."""
        return replace(
            self, given=replace(self.given, width=width), completed=replace(self.completed, width=width)
        )

    def for_limits(self, plan: DrawPlan) -> tuple[Rows, DrawPlan]:
        """The complete rows and their plan. With none, one row stands in, from which no limit can come."""
        if self.is_complete.all():
            return self.given, plan
        positions = np.flatnonzero(self.is_complete) if self.is_complete.any() else np.arange(1)
        return self.completed[positions], plan.take(positions)

    def stated_in(self, certificate: CovarianceCertificate, estimates: np.ndarray) -> CovarianceCertificate:
        """The certificate of the complete rows, which says so, beside ``estimates`` from every cell."""
        if self.is_complete.all():
            return certificate
        count = f"{self.is_complete.sum():,} of {len(self.is_complete):,}"
        if not self.is_complete.any() or (certificate.vacuous and self.is_complete.mean() < 0.5):
            return certificate.qualified(doubts=[f"too few rows are complete, {count}"], remedy=_REMEDY)
        certificate = certificate.qualified(scope=[_SCOPE.format(count=count)])
        is_above = certificate.lower > estimates[: len(certificate.lower)]
        if not is_above.any():
            return certificate
        certificate = replace(
            certificate, lower=np.where(is_above, 0.0, certificate.lower), lower_matrix=None
        )
        return certificate.qualified(scope=[_DISAGREEMENT])


def _has_no_gap(block: np.ndarray) -> np.ndarray:
    return np.asarray(~np.isnan(block).any(axis=1))
