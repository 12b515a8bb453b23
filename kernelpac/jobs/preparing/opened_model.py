"""New data, read as a fitted model takes it."""

import os
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from kernelpac.aliases import Estimator, FilePath, JsonDict, RowsLike, Transformer
from kernelpac.blocks.spill import rows_at
from kernelpac.datasets.dataset import Dataset, Labels, Parts, TableLayout
from kernelpac.datasets.images.rows import with_rows
from kernelpac.datasets.request import Request
from kernelpac.datasets.sources import read_dataset, source_kind
from kernelpac.datasets.suitable_options import refuse_image_options
from kernelpac.estimators.classification.certified_classifier import CertifiedClassifier
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.clustering.eigen_clustering import EigenClustering
from kernelpac.estimators.spectra.kernel_spectrum import KernelSpectrum
from kernelpac.estimators.spectra.robust_covariance import RobustCovariance
from kernelpac.images.download_consent import allow_download
from kernelpac.images.features import ImageFeatures
from kernelpac.io.model_file import load, load_metadata
from kernelpac.io.table.names import names_in_words
from kernelpac.jobs.preparing.image_bytes import holds_image_bytes, read_image_bytes
from kernelpac.jobs.preparing.records import check_form, holds_records, records_as_table
from kernelpac.jobs.preparing.table_for_model import columns_needed, read_table_for
from kernelpac.jobs.results.result import Result
from kernelpac.notices import InputError, ReadingWarning, blamed_on, warn

_KINDS = {
    MarginSVC: "a classifier",
    CertifiedClassifier: "a classifier",
    EigenClustering: "clusters",
    KernelSpectrum: "a kernel spectrum",
    RobustCovariance: "a covariance",
}


# A fitted model, a job's result, a model file, or the folder of results that holds one.
GivenModel: TypeAlias = Estimator | Result | FilePath


@dataclass(frozen=True)
class OpenedModel:
    """A model taken apart, so that unreadable images can be skipped between its steps."""

    name: str
    whole: Estimator
    features: ImageFeatures | None
    transformers: list[Transformer]
    estimator: Estimator
    metadata: JsonDict

    @classmethod
    def of(cls, given: GivenModel, pretrained: str | None = None) -> Self:
        """Take a model apart. ``pretrained`` names a network that the user lets it download."""
        name, model, metadata = _named_model(given)
        if not isinstance(model, BaseEstimator):
            raise ValueError(f"Give a model, its file or a result first, and not a {type(model).__name__}.")
        check_is_fitted(model)
        if pretrained is not None:
            allow_download(model, pretrained)
        steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
        estimator = steps.pop()
        transformers = [step for step in steps if step not in (None, "passthrough")]
        features = None
        if transformers and isinstance(transformers[0], ImageFeatures):
            features = transformers.pop(0)
        metadata = getattr(estimator, "training_data_", metadata)
        return cls(name, model, features, transformers, estimator, metadata)

    @property
    def kind(self) -> str:
        """What the model is, in words."""
        return _KINDS.get(type(self.estimator), f"a {type(self.estimator).__name__}")

    @property
    def is_spectrum(self) -> bool:
        """Whether the model gives scores, and no labels."""
        return isinstance(self.estimator, KernelSpectrum | RobustCovariance)

    @property
    def describes_images(self) -> bool:
        """Whether the model takes images, and makes its own rows of them."""
        return (self.features or self._inner_features) is not None

    def read(self, request: Request, *, labels: Labels, parts: Parts = "together") -> Dataset:
        """The data, with its rows as ``estimator`` takes them."""
        features = self.features or self._inner_features
        if request.features is not None and features is not None:
            raise InputError(f"{self.name} describes images itself, as in training.", "Leave {features} out.")
        of_images = features is not None or request.features is not None
        takes_gaps = not of_images and (self.is_spectrum or _takes_gaps(self.first_step))
        request = replace(request, takes_gaps=takes_gaps)
        if holds_image_bytes(request.data):
            return self._read_image_bytes(request, labels)
        if not of_images and holds_records(request.data):
            request = replace(request, data=records_as_table(request.data, columns_needed(self.first_step)))
        check_form(request.data, of_images=of_images)
        if features is not None:
            return self._read_images(request, features, labels, parts)
        return self._read_rows(request, labels, parts)

    @property
    def _inner_features(self) -> ImageFeatures | None:
        """The estimator's own preprocessor, if that describes images. It then takes them as they are."""
        preprocessor = getattr(self.estimator, "preprocessor_", None)
        return preprocessor if isinstance(preprocessor, ImageFeatures) else None

    def _read_image_bytes(self, request: Request, labels: Labels) -> Dataset:
        if not self.describes_images or labels != "ignored":
            raise ValueError(
                "Bytes and open files are read as images, by predict, for a model that describes images. "
                "Give a path, a DataFrame or an array."
            )
        data = read_image_bytes(request.data, self.features)
        return data if self.features is None else self._through_transformers(data)

    def _read_images(
        self, request: Request, features: ImageFeatures, labels: Labels, parts: Parts
    ) -> Dataset:
        """The data for a model that describes images itself."""
        if source_kind(request) == "table":
            raise ValueError(
                f"{request.source} is a table, but {self.name} was fitted on images. Give a folder or an "
                "array of images."
            )
        data = read_dataset(request, labels=labels, parts=parts, flat_images=True)
        if data.images is not None:
            data = with_rows(data, features, find_copies=request.find_copies)
        if self.features is None:
            return replace(data, rows=data.images)
        return self._through_transformers(data)

    def _read_rows(self, request: Request, labels: Labels, parts: Parts) -> Dataset:
        """The data for a model of rows: a table, an array, or images with the user's own features."""
        if source_kind(request) == "table":
            data = read_table_for(request, self.first_step, self.layout, labels)
        else:
            data = read_dataset(request, labels=labels, parts=parts, flat_images=False)
            if data.images is not None and request.features is not None:
                data = with_rows(data, request.features, find_copies=request.find_copies)
            data = self._as_fitted(data)
        if data.images is None:
            refuse_image_options(request)
        return self._through_transformers(data)

    def _through_transformers(self, data: Dataset) -> Dataset:
        with blamed_on(data.source):
            for step in self.transformers:
                data = replace(data, rows=_transformed(step, data.rows))
        return data

    @property
    def first_step(self) -> Transformer:
        """The fitted step that first sees a table or rows."""
        step = [*self.transformers, self.estimator][0]
        inner = getattr(step, "preprocessor_", None) or getattr(step, "table_features_", None)
        return step if inner is None else inner

    @property
    def layout(self) -> TableLayout | None:
        """The table that the model learned from, if it remembers one."""
        try:
            return TableLayout(**self.metadata["table"])
        except (KeyError, TypeError):
            # A model saved from Python has any metadata, or none.
            return None

    def _as_fitted(self, data: Dataset) -> Dataset:
        """An array of the model's width, under the model's column names if it has any."""
        width = self.first_step.n_features_in_
        names = getattr(self.first_step, "feature_names_in_", None)
        bare_images = data.images is not None and data.embeddings is None
        if bare_images and self.metadata.get("embeddings"):
            raise InputError(
                f"{self.name} was fitted on your own embeddings. Give those of {data.source}",
                "with {features:FILE.npy}.",
            )
        if bare_images or data.rows.shape[1] != width:
            given = "images" if bare_images else f"rows of {data.rows.shape[1]:,} numbers"
            if names is None:
                fitted = f"rows of {width:,} numbers"
                remedy = f"an array of shape (n, {width})"
            else:
                fitted = "a table"
                remedy = f"a table with the columns {names_in_words(list(names))}"
            raise ValueError(
                f"{data.embeddings or data.source} holds {given}, but {self.name} was fitted on {fitted}. "
                f"Give {remedy}."
            )
        if names is None:
            return data
        listed = names_in_words(list(names))
        warn(ReadingWarning(f"The columns of {data.source} are taken to be {listed}, in that order."))
        return replace(data, rows=pd.DataFrame(data.rows, columns=names, copy=False))


def _named_model(given: GivenModel) -> tuple[str, Estimator, JsonDict]:
    """What messages call the model, the model itself, and the metadata of its file."""
    if isinstance(given, Result):
        return "the model", given.model, {}
    if not isinstance(given, str | os.PathLike):
        return "the model", given, {}
    path = os.path.join(given, "model.kpac")
    if not os.path.isfile(path):
        path = os.fspath(given)
    if not os.path.isfile(path):
        fault = "is not a model file" if os.path.exists(path) else "does not exist"
        raise ValueError(
            f"{path} {fault}. Give the model.kpac that train, regress or cluster wrote, then the data."
        )
    return path, load(path), load_metadata(path)


def _takes_gaps(step: Transformer) -> bool:
    """Whether the innermost first step takes NaN. A later one that does not will say so itself."""
    if isinstance(step, CertifiedClassifier):
        return _takes_gaps(step.estimator_)
    if isinstance(step, Pipeline):
        return _takes_gaps(next(inner for _, inner in step.steps if inner not in (None, "passthrough")))
    if hasattr(step, "best_estimator_"):
        return _takes_gaps(step.best_estimator_)
    return isinstance(step, ColumnTransformer) or (
        isinstance(step, BaseEstimator) and get_tags(step).input_tags.allow_nan
    )


def _transformed(step: Transformer, rows: RowsLike) -> RowsLike:
    if isinstance(rows, np.memmap):
        return rows_at(rows, np.arange(len(rows)), lambda block: np.asarray(step.transform(block)))
    return step.transform(rows)
