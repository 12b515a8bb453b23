"""What a model remembers of its training data, so that it never takes that data for new."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.split import Split
from kernelpac.core.digests import exact_digests, name_digests, row_digests
from kernelpac.core.row_outline import RowOutline
from kernelpac.core.row_sketch import RowSketch
from kernelpac.estimators.inputs import group_codes
from kernelpac.estimators.near_copies import signs_of_dependence
from kernelpac.notices import OverlapWarning

_FINGERPRINT_SIZE = 1000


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
    """

    rows: np.ndarray
    sketch: RowSketch | None = None
    groups: np.ndarray | None = None
    mostly_single: bool = False
    outline: RowOutline | None = None

    @classmethod
    def of(cls, given: Rows, encoded: Rows, groups: Any = None, mostly_single: bool = False) -> Self:
        """Remember rows, before and after any preprocessor. With none, pass the same rows twice."""
        digests = np.unique(np.concatenate(_digests(given, encoded)))
        seen = cls(digests, RowSketch.of(encoded), None, mostly_single, RowOutline.of(encoded))
        return seen.with_groups(groups)

    def including(self, given: Rows, encoded: Rows) -> Self:
        """The same memory with more rows, which have no groups."""
        digests = np.unique(np.concatenate([self.rows, *_digests(given, encoded)]))
        return replace(self, rows=digests, sketch=self.sketch and self.sketch.including(encoded))

    def with_groups(self, names: Any) -> Self:
        """The same rows with these names of groups, or with none."""
        return replace(self, groups=None if names is None else np.unique(name_digests(names)))

    def overlap(self, given: Rows, encoded: Rows, groups: Any = None, draws: Any = None) -> Overlap:
        """Compare rows with those remembered.

        ``groups`` are the user's names. ``draws``, if they differ, are numbers that also join the copies
        of a picture. They mean nothing outside this data, and are never compared.
        """
        seen = np.any([np.isin(digests, self.rows) for digests in _digests(given, encoded)], axis=0)
        if self.sketch is not None:
            seen |= self.sketch.matches(encoded)
        found = _overlap(seen, groups, draws, self.groups is not None, self.mostly_single)
        if groups is None or self.groups is None:
            return found
        known = np.isin(name_digests(groups), self.groups)
        names = tuple(dict.fromkeys(np.asarray(groups)[known].tolist()))
        return replace(found, in_seen_group=known, shared_groups=names)


class RemembersTraining:
    """An estimator whose ``fit`` sets ``seen_``. Older model files lack it."""

    seen_: SeenRows

    def _given_and_encoded(self, X: Any) -> tuple[Rows, Rows]:
        """New rows, validated, before and after the preprocessor."""
        raise NotImplementedError


def overlap_with_training(
    model: RemembersTraining, X: Any, groups: Any = None, draws: Any = None, *, y: Any = None
) -> Overlap:
    """Compare ``X`` with all that a fitted model knows of its training data; see `SeenRows.overlap`.

    The rows that are left are checked for dependence. ``y`` holds their labels, or floats for a target.
    """
    given, encoded = model._given_and_encoded(X)
    if encoded is not given:
        encoded = encoded.cached(2 * 8 * encoded.width)
    if hasattr(model, "seen_"):
        found, outline = model.seen_.overlap(given, encoded, groups, draws), model.seen_.outline
    else:
        record = getattr(model, "training_data_", {})
        found, outline = _overlap_with_older_file(record, encoded, groups, draws), None
    found = _with_doubts(found, encoded, outline, y)
    if y is None or not hasattr(model, "classes_"):
        return found
    present, known = len(set(np.ravel(y)[found.measured.counted].tolist())), len(model.classes_)
    lacking = f"It is about data like these rows, which hold {present:,} of the model's {known:,} classes."
    return replace(found, unchecked=found.unchecked + (lacking,) * (present < known))


def _with_doubts(found: Overlap, rows: Rows, outline: RowOutline | None, y: Any) -> Overlap:
    new = found.new
    if not new.n:
        return found
    chosen = new.counted if new.draws is None else new.counted[np.sort(np.unique(new.draws, True)[1])]
    if y is not None and (y := np.ravel(y)).dtype.kind != "f":
        y = np.unique(y.astype(str), return_inverse=True)[1]
    doubts: dict[str, Any] = signs_of_dependence(rows, chosen, y)
    if outline is not None and (copies := outline.copies_among(rows[chosen])) is not None:
        doubt = f"about {copies.share:.0%} of the rows look like edited copies of training rows"
        doubts[doubt] = OverlapWarning(
            f"{doubt.capitalize()}, such as row {chosen[copies.row]} (counting from 0). If they are, they "
            "flatter the error and its bounds.",
            "Use data that played no part in training.",
        )
    return replace(found, doubts=doubts)


def _overlap_with_older_file(record: dict[str, Any], encoded: Rows, groups: Any, draws: Any) -> Overlap:
    """Such a file has the smallest 1,000 digests of its rows if a command wrote it, and else none."""
    kept = np.array([int(digest, 16) for digest in record.get("fingerprint", ())], dtype=np.uint64)
    seen, share, lacking = np.zeros(len(encoded), bool), None, "its training rows or groups"
    if len(kept):
        digests = encoded.through(exact_digests).collect()
        seen, lacking = np.isin(digests, kept), "its training groups" if record.get("grouped") else ""
    if len(kept) >= _FINGERPRINT_SIZE:
        share = float(seen.sum() / max(np.count_nonzero(digests <= kept.max()), 1))
        lacking = f"its training rows beyond a sample of {len(kept):,}" + (lacking and f", or of {lacking}")
    unchecked = f"The model's file has no record of {lacking}, so overlap with those could not be checked."
    found = _overlap(seen, groups, draws, bool(record.get("grouped")), mostly_single=False)
    return replace(found, estimated_share=share, unchecked=(unchecked,) if lacking else ())


def _overlap(seen: np.ndarray, groups: Any, draws: Any, had_groups: bool, mostly_single: bool) -> Overlap:
    only_copies = groups is None and draws is not None
    offered = Split.counting_all(len(seen), group_codes(groups if draws is None else draws, len(seen)))
    return Overlap(
        offered=replace(offered, one_row_each=only_copies or mostly_single),
        seen_rows=seen,
        in_seen_group=np.zeros(len(seen), bool),
        lacks_groups=had_groups and groups is None,
        unit="picture" if only_copies else "",
    )


def _digests(given: Rows, encoded: Rows) -> list[np.ndarray]:
    """Encoded rows ignore how a table is written; given rows escape the preprocessor's rounding."""
    source = given.source
    is_matrix = isinstance(source, np.ndarray) and source.ndim == 2 and source.dtype.kind in "biuf"
    is_table = is_matrix or (hasattr(source, "iloc") and source.ndim == 2)
    forms = [encoded, given] if is_table and given is not encoded else [encoded]
    return [rows.through(row_digests).collect() for rows in forms]
