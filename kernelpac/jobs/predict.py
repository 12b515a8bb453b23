"""Label new data with a saved classifier, regressor or clustering."""

from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from kernelpac.datasets.for_model import OpenedModel
from kernelpac.datasets.request import ReadingOptions, Request
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.clustering.eigen_clustering import EigenClustering
from kernelpac.estimators.regression.certified_regressor import CertifiedRegressor
from kernelpac.jobs.result import Result
from kernelpac.jobs.running import job
from kernelpac.notices import blamed_on
from kernelpac.reports.items import Items
from kernelpac.reports.predictions import predictions_report
from kernelpac.reports.regression import values_report


@job
def predict(model: Any, data: Any, *, features: Any = None, **reading: Unpack[ReadingOptions]) -> Result:
    """Label new data with a classifier, a regressor or a clustering.

    Parameters
    ----------
    model : Result, estimator or path
        A job's result, its model, a model file, or the folder that holds one.
    data : path, DataFrame or array
        A folder of images, a table or an array file; a pandas or polars frame; rows, images or their paths.
    features : array or path, optional
        For a model fitted on your own embeddings, a row for each image.
    **reading
        How to read the data: see `ReadingOptions`.

    Returns
    -------
    Result
        Its ``table`` has each ``item`` and its ``prediction``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> trained = kernelpac.train(X, labels=y, no_margin_bound=True)
    >>> kernelpac.predict(trained, X[:3]).table["prediction"].tolist()
    [0, 0, 0]
    """
    opened = OpenedModel.of(model.model if isinstance(model, Result) else model)
    model = opened.estimator
    if not isinstance(model, MarginSVC | EigenClustering | CertifiedRegressor):
        raise ValueError(
            f"{opened.name} holds {opened.kind}, which has no labels to predict. Give a model that train, "
            "regress or cluster wrote; in Python, kernelpac.load(MODEL).transform(X) gives this one's scores."
        )
    data = opened.read(Request(data, features=features, **reading), labels="ignored")
    items, columns = Items(data.items, data.images), {"item": data.items}
    with blamed_on(data.source):
        if isinstance(model, CertifiedRegressor):
            columns["prediction"] = values = model.predict(data.rows_for(model))
            details: dict[str, Any] = {"lowest": float(values.min()), "highest": float(values.max())}
            report = partial(values_report, model.certificate_, items, values)
        else:
            classifies = isinstance(model, MarginSVC)
            scores = model.predict_proba(data.X) if classifies else np.abs(model.cluster_scores(data.X))
            best, sureness = scores.argmax(axis=1), scores.max(axis=1)
            columns["prediction"] = answers = model.classes_[best] if classifies else best
            if classifies:
                columns["probability"] = sureness.round(6)
            names, counts = np.unique(answers, return_counts=True)
            details = {"counts": dict(zip(map(str, names), counts.tolist(), strict=True))}
            noun = "class" if classifies else "cluster"
            report = partial(predictions_report, model.certificate_, noun, items, answers, sureness)
    return Result(
        command="predict",
        data=data,
        certificate=model.certificate_,
        model=opened.whole,
        lines=["Each item's prediction is in predictions.csv."],
        details={"model": opened.name, **details},
        report=report,
        tables={"predictions.csv": pd.DataFrame(columns)},
    )
