"""What a model remembers of its training data, so that it never takes that data for new."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.certificates.overlap import Overlap
from kernelpac.checks.row_outline import RowOutline
from kernelpac.checks.row_sketch import RowSketch
from kernelpac.core.digests import name_digests, row_digests
from kernelpac.notices import DependenceWarning

_WITHHELD = "Without the model's private file, edited copies of its training rows could not be checked."


@dataclass(frozen=True, eq=False)
class SeenRows:
    """Digests of every row and group given to ``fit``. Labels play no part.

    Attributes
    ----------
    rows : ndarray of uint64
        Of the rows as the model takes them and, behind a preprocessor, also as they were given.
    sketch : RowSketch or None
        For rows whose last digits may change.
    groups : ndarray of uint64, or None
        Of the groups' names.
    mostly_single : bool
        Whether nearly all the pilot's groups were single rows.
    outline : RowOutline or None
        For rows that come back edited.
    withheld : bool
        Whether the sketch and the outline stayed in a private file that was not at hand on loading.
    """

    rows: np.ndarray
    sketch: RowSketch | None = None
    groups: np.ndarray | None = None
    mostly_single: bool = False
    outline: RowOutline | None = None
    withheld: bool = False

    @classmethod
    def of(cls, given: Rows, encoded: Rows, groups: Any = None, mostly_single: bool = False) -> Self:
        """Remember rows, before and after any preprocessor. With none, pass the same rows twice."""
        digests = np.unique(np.concatenate(_digests(given, encoded)))
        names = None if groups is None else np.unique(name_digests(groups))
        return cls(digests, RowSketch.of(encoded), names, mostly_single, RowOutline.of(encoded))

    def including(self, given: Rows, encoded: Rows) -> Self:
        """The same memory with more rows, which have no groups."""
        digests = np.unique(np.concatenate([self.rows, *_digests(given, encoded)]))
        return replace(self, rows=digests, sketch=self.sketch and self.sketch.including(encoded))

    def knows(self, given: Rows, encoded: Rows) -> np.ndarray:
        """A mask of the rows that are remembered."""
        seen = np.any([np.isin(digests, self.rows) for digests in _digests(given, encoded)], axis=0)
        return np.asarray(seen if self.sketch is None else seen | self.sketch.matches(encoded))

    def overlap(self, given: Rows, encoded: Rows, groups: Any = None) -> Overlap:
        """Compare rows, and the names of their groups, with those remembered."""
        plan, known = DrawPlan.of(groups, len(given)), np.zeros(len(given), bool)
        if self.groups is not None and plan.names is not None:
            known = np.isin(name_digests(plan.names), self.groups)
        plan = plan.given(None if self.groups is None else groups_left_out(plan))
        plan = plan.given(Evidence(scope=_WITHHELD) if self.withheld else None)
        return Overlap(plan, self.knows(given, encoded), known, self.mostly_single)


def groups_left_out(plan: DrawPlan) -> Evidence | None:
    """A model that was trained on groups is offered rows without any."""
    if plan.names is not None:
        return None
    notice = DependenceWarning(
        "The model was trained on groups, but these items are counted as independent. If they come in "
        "groups too, the bound is too low.",
        f"In that case, give {plan.group_options}.",
    )
    return Evidence(notice=notice, doubt="the model was trained on groups and these rows were given none")


def _digests(given: Rows, encoded: Rows) -> list[np.ndarray]:
    """Encoded rows ignore how a table is written; given rows escape the preprocessor's rounding."""
    source = given.source
    is_matrix = isinstance(source, np.ndarray) and source.ndim == 2 and source.dtype.kind in "biuf"
    is_table = is_matrix or (hasattr(source, "iloc") and source.ndim == 2)
    forms = [encoded, given] if is_table and given is not encoded else [encoded]
    return [rows.through(row_digests).collect() for rows in forms]
