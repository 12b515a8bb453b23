"""Say so, in the certificate too, when rows that count as independent look like copies or like a series."""

from typing import Any, Self

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.core.digests import row_digests
from kernelpac.core.exact_repeats import times_repeated
from kernelpac.core.kernels.near_duplicates import near_duplicates
from kernelpac.core.row_order import follow_one_another
from kernelpac.notices import DependenceWarning, warn

_KEEP_TOGETHER = "In that case pass groups: keep copies together with {groups}."


class NearCopiesWarning(DependenceWarning):
    """The ``share`` of rows that look like copies, and the positions of two such ``rows``."""

    share: float
    rows: tuple[int, int]

    @classmethod
    def of(cls, share: float, first: int, second: int) -> Self:
        """The notice for a caller who knows rows by their positions."""
        notice = cls(_near_copies_fact(share, first, second), _KEEP_TOGETHER)
        notice.share, notice.rows = share, (first, second)
        return notice

    def naming(self, first: str | int, second: str | int, remedy: str) -> DependenceWarning:
        """The notice for a caller who knows the two rows by other names or numbers."""
        return DependenceWarning(_near_copies_fact(self.share, first, second), remedy)


def _near_copies_fact(share: float, first: str | int, second: str | int) -> str:
    pair = (
        f"{first!r} and {second!r}"
        if isinstance(first, str)
        else f"rows {first} and {second} (counting from 0)"
    )
    return (
        f"About {share:.0%} of the rows have near-duplicates, which count as independent, such as {pair}. "
        "If the source itself repeats items, the certificate stands. If they are copies of one item, "
        "edited or not, it is too optimistic."
    )


def doubting_copies(certificate: Any, rows: Rows, groups: np.ndarray | None, y: Any = None) -> Any:
    """The certificate, with a doubt and a warning if rows of different groups do not look independent.

    ``y`` holds the rows' class codes, or floats for a numeric target.
    """
    if certificate is None or not certificate.n:
        return certificate
    # One row stands for each group, whose other rows would crowd a neighbourhood as copies do.
    chosen = np.arange(len(rows)) if groups is None else np.sort(np.unique(groups, return_index=True)[1])
    found = signs_of_dependence(rows, chosen, y)
    for notice in found.values():
        warn(notice)
    return certificate.qualified(doubts=list(found))


def signs_of_dependence(rows: Rows, chosen: np.ndarray, y: Any = None) -> dict[str, DependenceWarning]:
    """Each doubt about the independence of the ``chosen`` rows, with its notice."""
    if len(chosen) < len(rows):
        rows, y = rows[chosen], None if y is None else y[chosen]
    return _copies(rows, chosen, y) or _series(rows, y) or _repeats(rows, y)


def _copies(rows: Rows, numbers: np.ndarray, y: Any) -> dict[str, DependenceWarning]:
    found = near_duplicates(rows, y)
    if found is None:
        return {}
    first, second = sorted(numbers[[found.row, found.original]].tolist())
    notice = NearCopiesWarning.of(found.share, first, second)
    return {f"about {found.share:.0%} of the rows look like copies of others": notice}


def _series(rows: Rows, y: Any) -> dict[str, DependenceWarning]:
    if not follow_one_another(rows, y):
        return {}
    notice = DependenceWarning(
        "Rows resemble their neighbours in the order given, as in a time series or the frames of a video. "
        "If they were only sorted, the certificate stands. If not, it is too optimistic.",
        "In that case pass groups: keep each recording, or each long stretch, together with {groups}.",
    )
    return {"the rows look serially dependent": notice}


def _repeats(rows: Rows, y: Any) -> dict[str, DependenceWarning]:
    digests = rows.through(row_digests).collect()
    if y is not None:
        # Replicates of an experiment repeat their settings, and not their outcomes.
        digests = digests ^ row_digests(y[:, None])
    times = times_repeated(digests)
    if times == 1:
        return {}
    notice = DependenceWarning(
        f"Far more rows occur {times} times, or a multiple of that, than chance allows. If each was saved "
        f"{times} times, the certificate is too optimistic.",
        _KEEP_TOGETHER,
    )
    return {f"rows look as if they were saved {times} times": notice}
