"""Label new data with a saved classifier, regressor or clustering."""

from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from kernelpac.certificates.base import percent_up
from kernelpac.datasets.request import ReadingOptions, Request
from kernelpac.estimators.classification.classifier import Classifier
from kernelpac.estimators.clustering.eigen_clustering import EigenClustering
from kernelpac.estimators.memory import has_drifted
from kernelpac.estimators.regression.certified_regressor import CertifiedRegressor
from kernelpac.jobs.preparing.opened_model import OpenedModel
from kernelpac.jobs.preparing.plans import rows_for
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.running import job
from kernelpac.notices import blamed_on
from kernelpac.reports.items import Items
from kernelpac.reports.predictions import predictions_report


@job
def predict(model: Any, data: Any, *, features: Any = None, **reading: Unpack[ReadingOptions]) -> Result:
    """Label new data with a classifier, a regressor or a clustering.

    Returns
    -------
    Result
        Its ``table`` has each ``item`` and its ``prediction``; with the rules that the model has, also
        ``accepted``, ``set``, ``lower`` and ``upper``; and ``unfamiliar``.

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
    if not isinstance(model, Classifier | EigenClustering | CertifiedRegressor):
        raise ValueError(
            f"{opened.name} holds {opened.kind}, which has no labels to predict. Give a model that train, "
            "regress or cluster wrote; in Python, kernelpac.load(MODEL).transform(X) gives this one's scores."
        )
    data = opened.read(Request(data, features=features, **reading), labels="ignored")
    rows, items = rows_for(model, data), Items(data.items, data.images, lines=data.lines)
    with blamed_on(data.source):
        if isinstance(model, CertifiedRegressor):
            # Only this report has a plot, and matplotlib is slow to import.
            from kernelpac.reports.regression import values_report

            table = _values(model, rows)
            values = table["prediction"].to_numpy()
            details: dict[str, Any] = {"lowest": float(values.min()), "highest": float(values.max())}
            page = partial(values_report, items=items, values=values)
        else:
            table, sureness = (
                _clusters(model, rows) if isinstance(model, EigenClustering) else _classes(model, rows)
            )
            names, counts = np.unique(table["prediction"], return_counts=True)
            details = {"counts": dict(zip(map(str, names), counts.tolist(), strict=True))}
            noun = "cluster" if isinstance(model, EigenClustering) else "class"
            page = partial(predictions_report, noun=noun, items=items, table=table, sureness=sureness)

    certificate: Any = model.certificate_
    alarm, lines = None, ["Each item's prediction is in predictions.csv."]
    if "accepted" in table:
        details["n_accepted"] = n_accepted = int(table["accepted"].sum())
        lines.append(f"Accepted: {n_accepted:,} of {len(data):,}. A person should look at the others.")
    details |= {"n_unfamiliar": None, "drift": None}
    if getattr(model, "familiarity_", None) is None:
        table = table.drop(columns="unfamiliar", errors="ignore")
    else:
        unfamiliar = table["unfamiliar"].to_numpy()
        drift = has_drifted(model, unfamiliar)
        details |= {"n_unfamiliar": int(unfamiliar.sum()), "drift": drift}
        counted = f"{unfamiliar.sum():,} of {len(data):,}"
        lines += [f"Unlike the training data, and marked unfamiliar: {counted}."] * int(
            unfamiliar.any() and not drift
        )
        if drift:
            alarm = (
                f"These {items.noun} are not from the source that the model was trained on: {counted} are "
                f"unfamiliar, against at most {percent_up(model.unfamiliar_share_)} there. Its guarantee "
                f"does not cover them. Label some, and certify or train again."
            )
            certificate = certificate and certificate.qualified(
                doubts=["this batch comes from another source"], remedy="Label some of it, and certify."
            )
    table.insert(0, "item", data.items)
    return Result(
        command="predict",
        data=data,
        certificate=certificate,
        model=opened.whole,
        saves_model=False,
        alarm=alarm,
        lines=lines,
        details={"model": opened.name, **details},
        report=lambda run: page(certificate=certificate, run=run),
        tables={"predictions.csv": table},
    )


def _values(model: CertifiedRegressor, rows: Any) -> pd.DataFrame:
    table = pd.DataFrame({"prediction": model.predict(rows)})
    if getattr(model.certificate_, "interval_coverage", None) is not None:
        table[["lower", "upper"]] = model.predict_interval(rows)
    return table.assign(unfamiliar=model.unfamiliar(rows))


def _clusters(model: EigenClustering, rows: Any) -> tuple[pd.DataFrame, np.ndarray]:
    scores = np.abs(model.cluster_scores(rows))
    return pd.DataFrame({"prediction": scores.argmax(axis=1)}), scores.max(axis=1)


def _classes(model: Any, rows: Any) -> tuple[pd.DataFrame, np.ndarray]:
    answers = model.answers(rows)
    probability = answers.score.round(6) if hasattr(model, "predict_proba") else np.nan
    table = pd.DataFrame({"prediction": answers.label, "probability": probability})
    if answers.accepted is not None:
        table["accepted"] = answers.accepted
    if answers.set is not None:
        table["set"] = ["|".join(map(str, model.classes_[members])) for members in answers.set]
    return table.assign(unfamiliar=answers.unfamiliar), answers.score
