"""A model file, opened for use on new DATA."""

import os
from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from kernelpac.cli.console import notice
from kernelpac.cli.dataset import Dataset, Labels, Parts, TableLayout
from kernelpac.cli.errors import blamed_on
from kernelpac.cli.image_rows import described
from kernelpac.cli.large_rows import rows_at
from kernelpac.cli.sources import read_dataset, source_kind
from kernelpac.cli.table_file import names_in_words
from kernelpac.cli.table_for_model import read_table_for
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.clustering.eigen_clustering import EigenClustering
from kernelpac.estimators.spectra.kernel_spectrum import KernelSpectrum
from kernelpac.estimators.spectra.robust_covariance import RobustCovariance
from kernelpac.images.features import ImageFeatures
from kernelpac.io.model_file import load, load_metadata

_KINDS = {
    MarginSVC: "a classifier",
    EigenClustering: "clusters",
    KernelSpectrum: "a kernel spectrum",
    RobustCovariance: "a covariance",
}


@dataclass(frozen=True)
class SavedModel:
    """A model taken apart, so that unreadable images can be skipped between its steps."""

    path: str
    features: ImageFeatures | None
    transformers: list[Any]
    estimator: Any
    metadata: dict[str, Any]

    @classmethod
    def opened(cls, path: str) -> Self:
        """Load MODEL: a file, or the folder of results that holds one."""
        if os.path.isfile(inside := os.path.join(path, "model.kpac")):
            path = inside
        if not os.path.isfile(path):
            fault = "is not a model file" if os.path.exists(path) else "does not exist"
            raise ValueError(
                f"{path} {fault}. Give the model.kpac that train, regress or cluster wrote, then the data."
            )
        model = load(path)
        steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
        *before, estimator = steps
        before = [step for step in before if step not in (None, "passthrough")]
        features = before.pop(0) if before and isinstance(before[0], ImageFeatures) else None
        return cls(path, features, before, estimator, load_metadata(path))

    @property
    def kind(self) -> str:
        """What the file holds, in words."""
        return _KINDS.get(type(self.estimator), f"a {type(self.estimator).__name__}")

    def read(self, args: Namespace, *, labels: Labels, parts: Parts = "together") -> Dataset:
        """DATA, with its rows as ``estimator`` takes them."""
        inner = getattr(self.estimator, "preprocessor_", None)
        features = self.features or (inner if isinstance(inner, ImageFeatures) else None)
        if args.features is not None and features is not None:
            raise ValueError(f"{self.path} describes images itself, as in training. Leave --features out.")
        if source_kind(args) == "table":
            if features is not None:
                raise ValueError(
                    f"{args.data} is a table, but {self.path} was fitted on images. Give a folder or an "
                    "array of images."
                )
            data = read_table_for(args, self.first_step, self._layout, labels)
        else:
            data = read_dataset(args, labels=labels, parts=parts, flat_images=features is not None)
            if data.images is not None and (how := features or args.features) is not None:
                data = described(data, how, find_copies=args.find_copies)
            if features is None:
                data = self._fitting_rows(data)
            elif features is inner:
                return replace(data, rows=data.images)
        if args.features is not None and data.images is None:
            notice(f"{args.data} holds rows, not images, so --features is ignored.")
        with blamed_on(data.source):
            for step in self.transformers:
                data = replace(data, rows=_transformed(step, data.rows))
        return data

    @property
    def first_step(self) -> Any:
        """The fitted step that first sees a table or rows."""
        step = [*self.transformers, self.estimator][0]
        inner = getattr(step, "preprocessor_", None) or getattr(step, "table_features_", None)
        return step if inner is None else inner

    @property
    def _layout(self) -> TableLayout | None:
        try:
            return TableLayout(**self.metadata["table"])
        except (KeyError, TypeError):
            # A model saved from Python has any metadata, or none.
            return None

    def _fitting_rows(self, data: Dataset) -> Dataset:
        """An array of the model's width, under the model's column names if it has any."""
        width, names = self.first_step.n_features_in_, getattr(self.first_step, "feature_names_in_", None)
        bare_images = data.images is not None and data.embeddings is None
        if bare_images and self.metadata.get("embeddings"):
            raise ValueError(
                f"{self.path} was fitted on your own embeddings. Give those of {data.source} with "
                "--features FILE.npy."
            )
        if bare_images or data.rows.shape[1] != width:
            found = "images" if bare_images else f"rows of {data.rows.shape[1]:,} numbers"
            fitted, remedy = f"rows of {width:,} numbers", f"an array of shape (n, {width})"
            if names is not None:
                fitted, remedy = "a table", f"a table with the columns {names_in_words(list(names))}"
            raise ValueError(
                f"{data.embeddings or data.source} holds {found}, but {self.path} was fitted on {fitted}. "
                f"Give {remedy}."
            )
        if names is None:
            return data
        notice(f"The columns of {data.source} are taken to be {names_in_words(list(names))}, in that order.")
        return replace(data, rows=pd.DataFrame(data.rows, columns=names, copy=False))


def _transformed(step: Any, rows: Any) -> Any:
    if isinstance(rows, np.memmap):
        return rows_at(rows, np.arange(len(rows)), lambda block: np.asarray(step.transform(block)))
    return step.transform(rows)
