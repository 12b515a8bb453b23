"""Data in any of its forms, as the one object that every job works on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.pipeline import Pipeline

from kernelpac.blocks.scheduler import is_connected, on_cluster
from kernelpac.blocks.spill import rows_at
from kernelpac.certificates.base import DETECTED_COPIES, GUESSED_FEATURES
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.estimators.regression.sparse_additive import SparseAdditiveRegressor
from kernelpac.estimators.tables.features import TableFeatures
from kernelpac.images.copies.memory import as_text
from kernelpac.images.features import ImageFeatures
from kernelpac.images.pretrained import DEFAULT_MODEL
from kernelpac.notices import InputError, SetupWarning, warn

# What a job needs beside the rows: classes ("required" or "optional"), a number for each, or nothing.
Labels = Literal["required", "optional", "numeric", "ignored"]
# Of data in a train part and a test part: everything as one set, the two kept apart, or the second alone.
Parts = Literal["together", "apart", "test"]

# A skipped file of another name, such as notes.txt, was never one of the source's pictures.
_IMAGE_SUFFIXES = tuple(
    f".{end}"
    for end in [
        "jpg",
        "jpeg",
        "png",
        "tif",
        "tiff",
        "webp",
        "bmp",
        "gif",
        "avif",
        "heic",
        "heif",
        "jp2",
        "ppm",
        "pgm",
    ]
)


@dataclass(frozen=True)
class TableLayout:
    """How wide a table's file is, its columns' roles and their decimal marks. A saved model remembers it."""

    n_columns: int
    target: str | None = None
    groups: str | None = None
    categorical: Sequence[str] = ()
    # The decimal mark with which each column of numbers was read.
    decimals: dict[str, str] | None = None
    # The values that stood for a gap in each column.
    missing: dict[str, list[str]] | None = None


@dataclass(frozen=True)
class FolderReading:
    """How a folder was understood, in one sentence, and which of its images the dataset leaves out."""

    sentence: str
    unlabelled_parts: Sequence[str] = ()
    # Images that no model may learn from, such as those of a validation part.
    withheld: Sequence[Path] = ()


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Rows, and where each came from.

    Attributes
    ----------
    source : str
        The path as the user gave it, or words for data in memory.
    rows : ndarray of shape (n, d), or DataFrame
        What the estimator sees. A table's columns are neither scaled nor filled in. Images stand
        for their own rows until they are described.
    items : sequence of str or int
        Each row's path relative to the data, its identifier, or its number.
    labels : ndarray or None
        Classes, or floats for a numeric target.
    groups : ndarray or None
        Rows that share a value are one draw.
    copies : ndarray or None
        Images that share a value are copies of one picture. None if there are none.
    pictures : structured ndarray or None
        What a model remembers of each image, if copies were looked for.
    doubts, scope : sequence of str
        What the reading of the data adds to a certificate from it.
    images : ndarray, LazyImages or None
        The picture behind each row.
    features : ImageFeatures or None
        What made the rows from the images.
    features_guessed : bool
        Whether a look at the images chose between two kinds of features.
    embeddings : str or None
        The user's file that the rows came from, in place of ``features``.
    layout : TableLayout or None
        Set for a table.
    folder : FolderReading or None
        Set for a folder.
    skipped : sequence of (item, reason)
        Files or rows that are not used, those of ``test`` included.
    test : Dataset or None
        A part to report on and never to fit.
    unlabelled : ndarray, DataFrame or None
        Further rows, without labels, for a classifier to learn its kernel from.
    dates : ndarray or None
        Each row's date as it is written, if the rows are in time order.
    files : sequence of str
        The paths that were read.
    """

    source: str
    rows: Any
    items: Sequence[str] | Sequence[int]
    labels: np.ndarray | None = None
    groups: np.ndarray | None = None
    copies: np.ndarray | None = None
    pictures: np.ndarray | None = None
    doubts: Sequence[str] = ()
    scope: Sequence[str] = ()
    images: Any = None
    features: ImageFeatures | None = None
    features_guessed: bool = False
    embeddings: str | None = None
    layout: TableLayout | None = None
    folder: FolderReading | None = None
    skipped: Sequence[tuple[str | int, str]] = ()
    test: Dataset | None = None
    unlabelled: Any = None
    files: Sequence[str] = ()
    dates: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.items)

    @property
    def n_read(self) -> int:
        """The rows here and in ``test``."""
        return len(self) + (0 if self.test is None else len(self.test))

    def rows_for(self, estimator: Any) -> Any:
        """`X`, unless the estimator would only fetch a Dask array back whole."""
        if not isinstance(estimator, SparseAdditiveRegressor):
            return self.X
        if is_connected() and self.layout is None:
            warn(SetupWarning("The additive model runs here, not on the cluster."))
        return self.rows

    @cached_property
    def X(self) -> Any:
        """The rows for an estimator: a Dask array if there is a cluster and they are no table."""
        return on_cluster(self.rows)

    @property
    def fit_arguments(self) -> dict[str, Any]:
        """What an unsupervised ``fit`` takes beside the rows."""
        return {} if self.groups is None else {"groups": self.groups}

    @cached_property
    def draws(self) -> np.ndarray | None:
        """What a certificate counts: the user's groups and the sets of copies, joined where they overlap."""
        if self.groups is None or self.copies is None:
            return self.copies if self.groups is None else self.groups
        groups, n = pd.factorize(self.groups)[0], len(self)
        links = coo_array((np.ones(n), (groups, n + self.copies)), shape=(2 * n, 2 * n))
        return np.asarray(connected_components(links, directed=False)[1][groups])

    @cached_property
    def originals(self) -> np.ndarray:
        """The position of the first image in each set of copies."""
        return np.arange(len(self)) if self.copies is None else np.unique(self.copies, return_index=True)[1]

    @property
    def repeats(self) -> np.ndarray:
        """A mask of the images that copy an earlier one."""
        return ~np.isin(np.arange(len(self)), self.originals)

    @property
    def description(self) -> str:
        """What the rows are, in words."""
        if self.layout is not None:
            return f"a table of {self.layout.n_columns:,} column{'s' * (self.layout.n_columns > 1)}"
        if self.embeddings is not None:
            return f"images, described by the rows of {self.embeddings}"
        if self.features is None:
            return f"rows of {self.rows.shape[1]:,} numbers"
        if self.features.kind == "pretrained":
            return f"images, described by the pretrained model {self.features.model or DEFAULT_MODEL}"
        return f"images, described by their {self.features.kind}"

    @property
    def column_names(self) -> list[str]:
        """What a report calls the columns of ``rows``."""
        names = getattr(self.rows, "columns", range(self.rows.shape[1]))
        return [
            f"column {name}" if str(name).isdecimal() and len(str(name)) < 4 else str(name) for name in names
        ]

    def preprocessor(self) -> TableFeatures | None:
        """The estimator's ``preprocessor=``, which it fits on pilot rows, inside the guarantee."""
        if self.layout is None:
            return None
        return TableFeatures(categorical=list(self.layout.categorical) or None)

    def take(self, positions: np.ndarray, step: Callable[[Any], Any] | None = None) -> Dataset:
        """The rows at ``positions``, after a row-wise ``step`` if any, with all that belongs to them."""
        items: list[Any] = [self.items[i] for i in positions.tolist()]
        return replace(
            self,
            rows=_taken(self.rows, positions, step),
            items=items,
            labels=None if self.labels is None else self.labels[positions],
            groups=None if self.groups is None else self.groups[positions],
            dates=None if self.dates is None else self.dates[positions],
            copies=None if self.copies is None else pd.factorize(self.copies[positions])[0],
            pictures=None if self.pictures is None else self.pictures[positions],
            images=None if self.images is None else _taken(self.images, positions),
        )

    def distinct(self) -> Dataset:
        """One image of each set of copies. Groups that shared a picture become one."""
        if self.copies is None:
            return self
        return replace(self, groups=None if self.groups is None else self.draws).take(self.originals)

    def without(self, unusable: np.ndarray, reason: str) -> Dataset:
        """The data with the rows that the mask ``unusable`` marks moved to ``skipped``."""
        if not unusable.any():
            return self
        skipped = [*self.skipped, *((self.items[i], reason) for i in np.flatnonzero(unusable).tolist())]
        return replace(self.take(np.flatnonzero(~unusable)), skipped=skipped)

    def deployable(self, **steps: Any) -> Any:
        """A model that takes data in its original form, given the steps fitted on ``rows``.

        Its last step keeps, in ``training_data_``, what is needed to read later data as this was read.
        """
        [*steps.values()][-1].training_data_ = {
            "table": None if self.layout is None else asdict(self.layout),
            "grouped": self.groups is not None,
            "embeddings": self.embeddings is not None,
        }
        if self.pictures is not None and hasattr(last := [*steps.values()][-1], "certify"):
            last.training_data_["pictures"] = as_text(self.pictures)
        named = [
            (name, step) for name, step in {"features": self.features, **steps}.items() if step is not None
        ]
        return Pipeline(named) if len(named) > 1 else named[0][1]


def with_assumptions(certificate: Any, data: Dataset) -> Any:
    """The certificate, if any, with the assumptions, doubts and scope that the reading of ``data`` adds."""
    if certificate is None:
        return None
    added = [DETECTED_COPIES] * (data.copies is not None) + [GUESSED_FEATURES] * data.features_guessed
    scope = list(data.scope)
    if data.images is not None and (lost := sum(_is_named_as_image(item) for item, _ in data.skipped)):
        scope.append(f"It is about images like those that could be read and used: {lost:,} were skipped.")
    if data.copies is not None and (repeats := int(data.repeats.sum())):
        scope.append(
            f"Each distinct picture counts once, however often it occurs: {repeats:,} of the {len(data):,} "
            f"images ({100 * repeats / len(data):.2g}%) are copies."
        )
    if data.copies is not None and data.groups is None and isinstance(certificate, RiskCertificate):
        certificate = replace(certificate, unit="picture")
    return certificate.qualified(assumptions=added, doubts=data.doubts, scope=scope)


def _is_named_as_image(item: object) -> bool:
    return str(item).lower().endswith(_IMAGE_SUFFIXES)


def _taken(values: Any, positions: np.ndarray, step: Callable[[Any], Any] | None = None) -> Any:
    if isinstance(values, np.ndarray):
        return rows_at(values, positions, step)
    chosen = values.iloc[positions] if isinstance(values, pd.DataFrame) else values[positions]
    return chosen if step is None else step(chosen)


def train_and_test(parts: list[Dataset]) -> Dataset:
    """The first part, with the second, if any, as its test part."""
    if len(parts) == 1:
        return parts[0]
    train, test = parts
    if (train.images is None or test.images is None) and train.rows.shape[1:] != test.rows.shape[1:]:
        raise InputError(
            f"{train.source} has {train.rows.shape[1]} columns for training and {test.rows.shape[1]} for "
            f"testing.",
            "Make them agree, or pick one array with {key}.",
        )
    return replace(train, test=test, skipped=[*train.skipped, *test.skipped])
