"""What one independent draw is. It is planned before the split, and handed to `fit` as ``groups``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import Split, count_draws
from kernelpac.notices import KernelpacWarning, warn


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    """What a check found against the independence of the rows, and what would repair it.

    Attributes
    ----------
    notice : KernelpacWarning or None
        What to tell the user.
    groups : ndarray or None
        Codes of the rows that belong together.
    unit : str
        What such a group is, as in `RiskCertificate`.
    doubt : str
        A clause for the certificate, if nothing repairs it.
    assumption, scope : str
        Sentences for the certificate.
    settled_by : ndarray or None
        Rows of which any one, in the pilot, removes the doubt.
    """

    notice: KernelpacWarning | None = None
    groups: np.ndarray | None = None
    unit: str = ""
    doubt: str = ""
    assumption: str = ""
    scope: str = ""
    settled_by: np.ndarray | None = None

    def among(self, rows: np.ndarray) -> Self:
        """The same evidence, for a plan of some of the rows."""
        settled_by = self.settled_by
        return (
            self
            if settled_by is None
            else replace(self, settled_by=np.flatnonzero(np.isin(rows, settled_by)))
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class DrawPlan:
    """The draws among some rows, with all that a certificate from them must say.

    Attributes
    ----------
    names : ndarray or None
        The user's group of each row. Unlike ``draws``, names mean the same in later data.
    draws : ndarray or None
        Each row's draw, from 0 in order of appearance. None if every row is one.
    evidence : tuple of Evidence
    examined : bool
        Whether the rows need no further check.
    items, columns : sequence or None
        What the user calls the rows and the columns.
    pictures : structured ndarray or None
        A few bytes of each row's image, by which its copies are known.
    group_options : str
        The user's ways to name groups, for a remedy.
    reading : dict or None
        How the data was read. A model keeps it as ``training_data_``, to read later data alike.
    """

    n_rows: int
    names: np.ndarray | None = None
    draws: np.ndarray | None = None
    unit: str = ""
    evidence: tuple[Evidence, ...] = ()
    examined: bool = False
    items: Sequence[Any] | None = None
    columns: tuple[str, ...] = ()
    pictures: np.ndarray | None = None
    group_options: str = "{groups}"
    reading: dict[str, Any] | None = None

    @classmethod
    def of(cls, groups: Any, n_rows: int) -> "DrawPlan":
        """The plan that a ``groups`` argument stands for: none, a name for each row, or a plan."""
        if isinstance(groups, DrawPlan):
            return groups
        names = None if groups is None else np.asarray(groups)
        return cls(n_rows=n_rows, names=names, draws=group_codes(names, n_rows))

    @property
    def n_draws(self) -> int:
        """How many independent draws there are."""
        return count_draws(self.n_rows, self.draws)

    @property
    def n_groups(self) -> int | None:
        """The same, if rows are grouped."""
        return None if self.draws is None else self.n_draws

    @property
    def first_rows(self) -> np.ndarray:
        """The first row of each draw."""
        return np.arange(self.n_rows) if self.draws is None else np.sort(np.unique(self.draws, True)[1])

    def name(self, row: int) -> str:
        """A row in words."""
        item = row if self.items is None else self.items[row]
        return item if isinstance(item, str) else f"row {item}"

    def examples(self, *rows: int) -> str:
        """One or two rows, for a notice."""
        items = [row if self.items is None else self.items[row] for row in rows]
        if isinstance(items[0], str):
            return " and ".join(map(repr, items))
        return f"row{'s' * (len(rows) > 1)} {' and '.join(map(str, items))} (counting from 0)"

    def given(self, *evidence: Evidence | None) -> Self:
        """The plan after these findings, whose notices the user now gets."""
        plan = self
        for found in filter(None, evidence):
            if found.notice is not None:
                warn(found.notice)
            if found.groups is not None:
                unit = found.unit if plan.draws is None else plan.unit
                plan = replace(plan, draws=joined_groups(plan.draws, found.groups), unit=unit)
            plan = replace(plan, evidence=(*plan.evidence, found))
        return plan

    def take(self, rows: np.ndarray) -> Self:
        """The plan for some of the rows."""
        return replace(
            self,
            n_rows=len(rows),
            names=None if self.names is None else self.names[rows],
            draws=None if self.draws is None else group_codes(self.draws[rows], len(rows)),
            pictures=None if self.pictures is None else self.pictures[rows],
            evidence=tuple(found.among(rows) for found in self.evidence),
            items=rows.tolist() if self.items is None else [self.items[at] for at in rows.tolist()],
        )

    def for_inner_fit(self, rows: np.ndarray) -> "DrawPlan":
        """The bare draws among some rows, for a model whose own certificate nobody reads."""
        return DrawPlan(n_rows=len(rows), draws=self.take(rows).draws, examined=True)

    def counting(self, rows: np.ndarray, *, one_row_each: bool = False) -> Split:
        """The draws among some rows, with no pilot."""
        draws = None if self.draws is None else group_codes(self.draws[rows], len(rows))
        return Split(np.arange(0), rows, draws, one_row_each)

    def stated_in(self, certificate: Any, pilot: np.ndarray | None = None) -> Any:
        """The certificate, if any, with all that the plan has to say."""
        if certificate is None:
            return None
        if isinstance(certificate, RiskCertificate):
            certificate = replace(certificate, unit=self.unit)
        open_findings = [
            found
            for found in self.evidence
            if found.settled_by is None or pilot is None or not np.isin(found.settled_by, pilot).any()
        ]
        return certificate.qualified(
            assumptions=[found.assumption for found in self.evidence if found.assumption],
            doubts=[found.doubt for found in open_findings if found.doubt and certificate.n],
            scope=[found.scope for found in self.evidence if found.scope],
        )


def group_codes(groups: Any, n_rows: int) -> np.ndarray | None:
    """Groups as 0, 1, … in order of appearance."""
    if groups is None:
        return None
    import pandas as pd

    values = np.asarray(groups)
    if values.shape != (n_rows,):
        raise ValueError(f"groups must hold one value for each of the {n_rows} rows, not {values.shape}.")
    codes = pd.factorize(values)[0]
    if (codes < 0).any():
        raise ValueError("groups has missing values; give each such row a group, its own if it stands alone.")
    return np.asarray(codes)


def joined_groups(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    """Codes that keep together whatever either grouping does."""
    n = len(second)
    codes: Any = group_codes(second, n)
    if first is not None:
        links = coo_array((np.ones(n), (first, n + codes)), shape=(2 * n, 2 * n))
        codes = group_codes(connected_components(links, directed=False)[1][first], n)
    return np.asarray(codes)
