"""What one independent draw is. It is planned before the split, and handed to `fit` as ``groups``."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias, TypeVar, cast

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kernelpac.aliases import ColumnLike
from kernelpac.certificates.base import Certificate
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import (
    Budget,
    Split,
    budget_after_choices,
    count_draws,
    split_by_rank,
    split_rows,
)
from kernelpac.core.digests import name_digests, scrambled
from kernelpac.core.repeats import repeat_numbers
from kernelpac.notices import KernelpacWarning

# What the user calls some rows: paths, identifiers, dates or numbers.
Items: TypeAlias = Sequence[str] | Sequence[int] | np.ndarray

# A certificate of any kind, or None.
_Certificate = TypeVar("_Certificate", bound=Certificate | None)

_GROUPS_IN_WORDS = {"row": "a row with its copies", "run": "a run of neighbouring rows"}


class Timeline(NamedTuple):
    """An order in time: each row's step from 0, or −1 without a date, and its date as it is written."""

    steps: np.ndarray
    dates: Items
    finding: str
    remedy: str
    column: str = ""
    # False for a number that may be a duration.
    is_certain: bool = True

    @classmethod
    def of_file(cls, n_rows: int, items: Items | None = None) -> "Timeline":
        """The order in which the rows were given."""
        remedy = "If they are independent and were only sorted, use {assume_independent=True}."
        items = range(n_rows) if items is None else items
        return cls(np.arange(n_rows), items, "Rows resemble their neighbours in the order given", remedy)

    def take(self, rows: np.ndarray) -> "Timeline":
        """The order among some of the rows."""
        return self._replace(steps=self.steps[rows], dates=np.asarray(self.dates, object)[rows])

    def ends(self, rows: np.ndarray) -> list[str]:
        """The first and the last of these rows, in words."""
        first = self.dates[rows[self.steps[rows].argmin()]]
        last = self.dates[rows[self.steps[rows].argmax()]]
        return [end if isinstance(end, str) else f"row {end}" for end in (first, last)]

    def period(self, rows: np.ndarray) -> str:
        """The time that these rows span, in words."""
        return "from {} to {}".format(*self.ends(rows)) if len(rows) else "after the last"


class FixedSplit(NamedTuple):
    """The positions of the pilot and of the counted rows, where time decides them and chance does not."""

    pilot: np.ndarray
    counted: np.ndarray

    def take(self, rows: np.ndarray) -> "FixedSplit":
        """The same sides, as positions among some of the rows."""
        return FixedSplit(_positions_among(rows, self.pilot), _positions_among(rows, self.counted))


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    """What a check found against the independence of the rows, and what would repair it.

    Attributes
    ----------
    notice : KernelpacWarning or None
        What to tell the user.
    groups : ndarray or None
        Codes of the rows that belong together.
    rows_are_equal : bool
        Whether the rows of each such group are exactly equal.
    names : ndarray or None
        The same, by names that later data will share.
    unit, subject : str
        What such a group is, as in `RiskCertificate`.
    timeline : Timeline or None
        The order in which rows depend on each other.
    fixed_split : FixedSplit or None
        The pilot and the counted rows, if time decides them.
    doubt : str
        A clause for the certificate, if nothing repairs it. No limit is then given.
    remedy : str
        What would settle that doubt, if there is no notice to say so.
    assumption, scope : str
        Sentences for the certificate.
    settled_by : ndarray or None
        Rows that decide how one of ``n_columns`` columns is read. Unless one is in the pilot, that costs δ.
    n_options : int
        Counted rows helped to pick one of so many options, which were fixed beforehand. δ is divided by it.
    """

    notice: KernelpacWarning | None = None
    groups: np.ndarray | None = None
    rows_are_equal: bool = False
    names: np.ndarray | None = None
    unit: str = ""
    subject: str = ""
    timeline: Timeline | None = None
    fixed_split: FixedSplit | None = None
    doubt: str = ""
    remedy: str = ""
    assumption: str = ""
    scope: str = ""
    settled_by: np.ndarray | None = None
    n_columns: int = 1
    n_options: int = 1

    @property
    def advice(self) -> str:
        """What would settle the doubt."""
        return self.remedy if self.notice is None else self.notice.remedy

    def is_settled_outside(self, pilot: np.ndarray) -> bool:
        """Whether some rows decide how a column is read, and none of them is in the ``pilot``."""
        return self.settled_by is not None and not np.isin(self.settled_by, pilot).any()

    def take(self, rows: np.ndarray) -> Self:
        """The evidence for a plan of only these rows."""
        if self.settled_by is None:
            return self
        return replace(self, settled_by=_positions_among(rows, self.settled_by))


@dataclass(frozen=True, kw_only=True, eq=False)
class DrawPlan:
    """The draws among some rows, with all that a certificate from them must say.

    Attributes
    ----------
    names : ndarray or None
        The user's group of each row. Unlike ``draws``, names mean the same in later data.
    draws : ndarray or None
        Each row's draw, from 0. None if every row is one.
        Blocks of a series are numbered in time order.
    unit, subject, timeline, fixed_split
        As in `Evidence`.
    evidence : tuple of Evidence
    assume_independent, ordered : bool or None
        What the user knows of the rows.
    is_checked : bool
        Whether the rows need no further check.
    is_chosen_by_checks : bool
        Whether tests on the rows chose this plan, which costs a little of δ.
    keys : ndarray or None
        A digest of each item, by which it keeps its side of the split.
    """

    n_rows: int
    names: np.ndarray | None = None
    draws: np.ndarray | None = None
    unit: str = ""
    subject: str = ""
    timeline: Timeline | None = None
    fixed_split: FixedSplit | None = None
    evidence: tuple[Evidence, ...] = ()
    assume_independent: bool = False
    ordered: bool | None = None
    is_checked: bool = False
    is_chosen_by_checks: bool = False
    keys: np.ndarray | None = None

    @classmethod
    def of(cls, groups: ColumnLike, n_rows: int) -> "DrawPlan":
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

    @property
    def group_column(self) -> str:
        """The column that was found to name the groups, if one was."""
        return self.subject if self.unit == "" else ""

    @property
    def joins_only_equal_rows(self) -> bool:
        """Whether rows are grouped, and for no other reason than that they are equal."""
        groupings = [finding for finding in self.evidence if finding.groups is not None]
        return self.unit == "row" and self.names is None and all(each.rows_are_equal for each in groupings)

    @property
    def is_doubted(self) -> bool:
        """Whether some evidence has no repair."""
        return any(finding.doubt for finding in self.evidence)

    @property
    def notices(self) -> list[KernelpacWarning]:
        """What the user should be told of the evidence."""
        return [finding.notice for finding in self.evidence if finding.notice is not None]

    def with_evidence(self, *evidence: Evidence | None) -> Self:
        """The plan after these findings, with the draws repaired as each of them says."""
        plan = self
        for finding in filter(None, evidence):
            plan = replace(
                plan._repaired(finding),
                evidence=(*plan.evidence, finding),
                timeline=finding.timeline or plan.timeline,
            )
        return plan

    def _repaired(self, finding: Evidence) -> Self:
        if finding.names is not None:
            draws = joined_groups(self.draws, finding.names)
            return replace(self, names=finding.names, draws=draws, unit="", subject=finding.subject)
        if finding.fixed_split is not None:
            return replace(
                self,
                draws=_renumbered(finding.groups),
                unit=finding.unit,
                subject=finding.subject,
                fixed_split=finding.fixed_split,
            )
        if finding.groups is None:
            return self
        # Runs swallow the sets of copies inside them. Otherwise the first grouping keeps its name.
        takes_new_unit = self.draws is None or (finding.unit == "run" and self.names is None)
        draws = joined_groups(self.draws, finding.groups)
        return replace(self, draws=draws, unit=finding.unit if takes_new_unit else self.unit)

    def take(self, rows: np.ndarray) -> Self:
        """The plan for some of the rows."""
        return replace(
            self,
            n_rows=len(rows),
            names=None if self.names is None else self.names[rows],
            draws=self.draws_among(rows),
            timeline=None if self.timeline is None else self.timeline.take(rows),
            fixed_split=None if self.fixed_split is None else self.fixed_split.take(rows),
            keys=None if self.keys is None else self.keys[rows],
            evidence=tuple(finding.take(rows) for finding in self.evidence),
        )

    def draws_among(self, rows: np.ndarray) -> np.ndarray | None:
        """The draw of each of these rows, numbered from 0. None if every row is one."""
        return None if self.draws is None else _renumbered(self.draws[rows])

    def split(self, n_pilot: int, rng: np.random.Generator) -> Split:
        """Put ``n_pilot`` random draws in the pilot, unless time decides the sides.

        Draws are ranked by a seeded hash of their items, so each keeps its side when others are edited.
        """
        if self.fixed_split is not None and len(self.fixed_split.pilot):
            # Rules are set on doubted rows all the same, and `stated_in` withdraws their limits.
            return replace(
                self.counting(self.fixed_split.counted), pilot=self.fixed_split.pilot, is_doubted=False
            )
        split = self._random_split(n_pilot, rng)
        if self.fixed_split is None:
            return split
        # The model is given, so any blocks may be its pilot. The others are still a series.
        return replace(
            split.among(np.isin(split.counted, self.fixed_split.counted)), one_row_each=False, in_time=True
        )

    def random_half(self, rng: np.random.Generator) -> np.ndarray:
        """The rows of a random half of the draws, whatever their order in time."""
        return split_rows(self.n_rows, (self.n_draws + 1) // 2, rng, self.draws).counted

    def _random_split(self, n_pilot: int, rng: np.random.Generator) -> Split:
        if self.keys is None:
            return split_rows(self.n_rows, n_pilot, rng, self.draws)
        row_keys = self.keys if self.names is None else name_digests(self.names)
        keys = row_keys
        if self.draws is not None:
            # A draw goes by the least key among its rows.
            keys = np.full(self.n_draws, np.iinfo(np.uint64).max, np.uint64)
            np.minimum.at(keys, self.draws, row_keys)
        seeded = scrambled(keys ^ rng.integers(2**64, dtype=np.uint64))
        # Equal items are separate draws here, so each repeat gets a place of its own.
        places = scrambled(seeded + repeat_numbers(keys).astype(np.uint64))
        return split_by_rank(np.argsort(np.argsort(places)), n_pilot, self.draws)

    def counting(self, rows: np.ndarray, *, one_row_each: bool = False) -> Split:
        """The draws among some rows, with no pilot."""
        in_time = self.fixed_split is not None
        draws = self.draws_among(rows)
        return Split(
            np.arange(0), rows, draws, one_row_each and not in_time, in_time, is_doubted=self.is_doubted
        )

    @property
    def n_options(self) -> int:
        """Among how many fixed options the counted rows helped to pick."""
        return math.prod(finding.n_options for finding in self.evidence)

    def budget(self, confidence: float, pilot: np.ndarray | None = None) -> Budget:
        """δ, less what the choices that saw all the rows have cost."""
        readings = []
        if pilot is not None:
            readings = [finding.n_columns for finding in self.evidence if finding.is_settled_outside(pilot)]
        return budget_after_choices(
            confidence, by_checks=self.is_chosen_by_checks, readings=readings, n_options=self.n_options
        )

    def stated_in(self, certificate: _Certificate) -> _Certificate:
        """The certificate, if any, with all that the plan has to say. A doubt leaves no limit in it."""
        if certificate is None:
            return certificate
        stated: Certificate = certificate
        scope = [finding.scope for finding in self.evidence if finding.scope]
        if isinstance(stated, RiskCertificate):
            stated = replace(stated, unit=self.unit, subject=self.subject)
        elif self.draws is not None and (self.subject or self.unit in _GROUPS_IN_WORDS):
            group = _GROUPS_IN_WORDS.get(self.unit, f"a value of {self.subject!r}")
            scope.insert(0, f"A group is {group}.")
        doubted = [finding for finding in self.evidence if finding.doubt and stated.n]
        stated = stated.qualified(
            assumptions=[finding.assumption for finding in self.evidence if finding.assumption],
            doubts=[finding.doubt for finding in doubted],
            scope=scope,
            remedy=" ".join(dict.fromkeys(finding.advice for finding in doubted if finding.advice)),
        )
        return cast(_Certificate, stated)


def _positions_among(rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.isin(rows, wanted))


def _renumbered(codes: np.ndarray | None) -> np.ndarray | None:
    return None if codes is None else np.unique(codes, return_inverse=True)[1]


def group_codes(groups: ColumnLike, n_rows: int) -> np.ndarray | None:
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
    second_codes = np.asarray(group_codes(second, n))
    if first is None:
        return second_codes
    # Each row links its group of the first kind to its group of the second.
    links = coo_array((np.ones(n), (first, n + second_codes)), shape=(2 * n, 2 * n))
    _, components = connected_components(links, directed=False)
    return np.asarray(group_codes(components[first], n))
