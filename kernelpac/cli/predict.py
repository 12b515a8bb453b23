"""``kernelpac predict``: label new data with a saved classifier, regressor or clustering."""

from argparse import Namespace
from functools import partial

import numpy as np

from kernelpac.cli.dataset import Dataset
from kernelpac.cli.errors import blamed_on
from kernelpac.cli.outcome import Outcome
from kernelpac.cli.saved_model import SavedModel
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.clustering.eigen_clustering import EigenClustering
from kernelpac.estimators.regression.certified_regressor import CertifiedRegressor
from kernelpac.reports.predictions import predictions_report
from kernelpac.reports.regression import values_report


def run(args: Namespace) -> Outcome:
    """Apply MODEL to DATA."""
    saved = SavedModel.opened(args.model)
    model = saved.estimator
    if not isinstance(model, MarginSVC | EigenClustering | CertifiedRegressor):
        raise ValueError(
            f"{saved.path} holds {saved.kind}, which has no labels to predict. Give a model that train, "
            "regress or cluster wrote; in Python, kernelpac.load(MODEL).transform(X) gives this one's scores."
        )
    data = saved.read(args, labels="ignored")
    if isinstance(model, CertifiedRegressor):
        return _values(model, saved.path, data)
    if isinstance(model, MarginSVC):
        with blamed_on(data.source):
            probabilities = model.predict_proba(data.X)
        predictions, sureness = model.classes_[probabilities.argmax(axis=1)], probabilities.max(axis=1)
        columns = {"prediction": predictions.tolist(), "probability": [f"{p:.6g}" for p in sureness]}
    else:
        with blamed_on(data.source):
            scores = np.abs(model.cluster_scores(data.X))
        predictions, sureness = scores.argmax(axis=1), scores.max(axis=1)
        columns = {"prediction": predictions.tolist()}
    names, counts = np.unique(predictions, return_counts=True)
    noun = "class" if isinstance(model, MarginSVC) else "cluster"
    return Outcome(
        command="predict",
        data=data,
        certificate=model.certificate_,
        lines=["Each item's prediction is in predictions.csv."],
        details={"model": saved.path, "counts": dict(zip(map(str, names), counts.tolist(), strict=True))},
        report=partial(predictions_report, model.certificate_, noun, data.shown, predictions, sureness),
        tables={"predictions.csv": (("item", *columns), zip(data.items, *columns.values(), strict=True))},
    )


def _values(model: CertifiedRegressor, path: str, data: Dataset) -> Outcome:
    with blamed_on(data.source):
        values = model.predict(data.rows_for(model))
    return Outcome(
        command="predict",
        data=data,
        certificate=model.certificate_,
        lines=["Each item's prediction is in predictions.csv."],
        details={"model": path, "lowest": float(values.min()), "highest": float(values.max())},
        report=partial(values_report, model.certificate_, data.shown, values),
        tables={"predictions.csv": (("item", "prediction"), zip(data.items, values.tolist(), strict=True))},
    )
