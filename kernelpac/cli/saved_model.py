"""A model file, opened for use on new DATA."""

import os
from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any, Self

from sklearn.pipeline import Pipeline

from kernelpac.cli.dataset import Dataset, Labels, Parts, read_dataset
from kernelpac.cli.errors import blamed_on
from kernelpac.estimators.eigen_clustering import EigenClustering
from kernelpac.estimators.kernel_spectrum import KernelSpectrum
from kernelpac.estimators.margin_svc import MarginSVC
from kernelpac.images.features import ImageFeatures
from kernelpac.io.model_file import load

_KINDS = {MarginSVC: "a classifier", EigenClustering: "clusters", KernelSpectrum: "a kernel spectrum"}


@dataclass(frozen=True)
class SavedModel:
    """A model taken apart, so that unreadable images can be skipped between its steps."""

    path: str
    features: ImageFeatures | None
    transformers: list[Any]
    estimator: Any

    @classmethod
    def opened(cls, path: str) -> Self:
        """Load MODEL: a file, or the folder of results that holds one."""
        if os.path.isfile(inside := os.path.join(path, "model.kpac")):
            path = inside
        if not os.path.isfile(path):
            fault = "is not a model file" if os.path.exists(path) else "does not exist"
            raise ValueError(
                f"{path} {fault}. Give the model.kpac that train or cluster wrote, then the data."
            )
        model = load(path)
        steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
        *before, estimator = steps
        before = [step for step in before if step not in (None, "passthrough")]
        features = before.pop(0) if before and isinstance(before[0], ImageFeatures) else None
        return cls(path, features, before, estimator)

    @property
    def kind(self) -> str:
        """What the file holds, in words."""
        return _KINDS.get(type(self.estimator), f"a {type(self.estimator).__name__}")

    def read(self, args: Namespace, *, labels: Labels, parts: Parts = "together") -> Dataset:
        """DATA, with its rows as ``estimator`` takes them."""
        inner = getattr(self.estimator, "preprocessor_", None)
        features = self.features or (inner if isinstance(inner, ImageFeatures) else None)
        data = read_dataset(
            args, features or ImageFeatures(), labels=labels, parts=parts, flat_images=features is not None
        )
        if features is None:
            self._check_rows(data)
        elif features is inner:
            return replace(data, rows=data.images)
        with blamed_on(data.source):
            for step in self.transformers:
                data = replace(data, rows=step.transform(data.rows))
        return data

    def _check_rows(self, data: Dataset) -> None:
        width = [*self.transformers, self.estimator][0].n_features_in_
        if data.images is not None or data.rows.shape[1] != width:
            found = "images" if data.images is not None else data.described
            raise ValueError(
                f"{data.source} holds {found}, but {self.path} was fitted on rows of {width:,} numbers. "
                f"Give an array of shape (n, {width})."
            )
