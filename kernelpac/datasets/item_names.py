"""Make an estimator's notice about near-duplicates speak of the user's items."""

from collections.abc import Iterator
from contextlib import contextmanager

from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.near_copies import NearCopiesWarning
from kernelpac.notices import KernelpacWarning, caught, warn

_BY_FOLDER = (
    "In that case put each set of copies in a sub-folder and give {group_by_folder=True}, or name the sets "
    "in a table of labels with {groups}."
)


@contextmanager
def naming_items(data: Dataset) -> Iterator[None]:
    """Within the block, positions among the rows of ``data`` become its items. Rows may have been skipped."""
    notices: list[KernelpacWarning] = []
    try:
        with caught(notices.append):
            yield
    finally:
        for notice in notices:
            warn(_about_items(notice, data) if isinstance(notice, NearCopiesWarning) else notice)


def _about_items(notice: NearCopiesWarning, data: Dataset) -> KernelpacWarning:
    first, second = (data.items[at] for at in notice.rows)
    from_folder = data.images is not None and isinstance(first, str)
    return notice.naming(first, second, _BY_FOLDER if from_folder else notice.remedy)
