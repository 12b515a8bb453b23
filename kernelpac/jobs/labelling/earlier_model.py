"""What ``start_from`` gives a sitting: an earlier classifier's classes, and its scores for the items."""

from dataclasses import replace

import numpy as np
from sklearn.base import is_classifier

from kernelpac.aliases import Estimator, RowsLike
from kernelpac.blocks import stage
from kernelpac.datasets.labels_csv import JUNK_LABEL
from kernelpac.datasets.request import Request
from kernelpac.jobs.labelling.outset import Suggestions
from kernelpac.jobs.preparing.opened_model import GivenModel, OpenedModel
from kernelpac.jobs.results.result import Result
from kernelpac.notices import InputError, blamed_on
from kernelpac.options import FEATURE_KINDS

_REMEDY = "Give {start_from} a model that train made from earlier labels."


def suggestions_of(given: GivenModel | None, pretrained: str | None, request: Request) -> Suggestions | None:
    """What the model says of the request's items. ``pretrained`` names a network that it may download."""
    if given is None:
        if pretrained is not None:
            raise InputError("No earlier model needs a network.", "Give {pretrained} only with {start_from}.")
        return None
    opened = _opened_classifier(given, pretrained)
    stage("Asking the earlier model")
    data = opened.read(_request_for(opened, request), labels="ignored")
    with blamed_on(data.source):
        scores = _scores(opened.estimator, data.rows)
    classes = np.asarray(opened.estimator.classes_).tolist()
    # That name would be taken for junk when labels.csv is read again.
    names = ["" if str(name).lower() == JUNK_LABEL else name for name in classes]
    return Suggestions(names, data.items, scores)


def _opened_classifier(given: GivenModel, pretrained: str | None) -> OpenedModel:
    if isinstance(given, Result) and given.model is None:
        raise InputError(f"The result of {given.command} holds no model.", _REMEDY)
    opened = OpenedModel.of(given, pretrained)
    if not is_classifier(opened.estimator):
        raise InputError(f"There are no classes to start from: {opened.name} holds {opened.kind}.", _REMEDY)
    return opened


def _request_for(opened: OpenedModel, request: Request) -> Request:
    """The items alone. Of the options that describe images, only the user's embeddings can be the model's."""
    is_kind = isinstance(request.features, str) and request.features in FEATURE_KINDS
    features = None if is_kind or opened.describes_images else request.features
    return replace(request, labels=None, groups=None, group_by_folder=False, features=features, model=None)


def _scores(classifier: Estimator, rows: RowsLike) -> np.ndarray:
    if hasattr(classifier, "predict_proba"):
        return np.asarray(classifier.predict_proba(rows))
    return np.asarray(np.asarray(classifier.predict(rows))[:, None] == classifier.classes_, float)
