"""Label new data with a saved classifier, regressor or clustering, or score it with a spectrum."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Unpack

import pandas as pd

from kernelpac.aliases import Estimator, RowsLike
from kernelpac.checks.dates import with_index_as_column
from kernelpac.datasets.dataset import Dataset
from kernelpac.datasets.request import ReadingOptions, Request
from kernelpac.estimators.classification.classifier import Classifier
from kernelpac.estimators.clustering.eigen_clustering import EigenClustering
from kernelpac.estimators.regression.certified_regressor import CertifiedRegressor
from kernelpac.jobs.predicting.class_counts import counts_in_words, counts_table, why_no_estimates
from kernelpac.jobs.predicting.columns import Predictions, predictions_of
from kernelpac.jobs.predicting.drift import Drift, drift_of
from kernelpac.jobs.predicting.scores import scored
from kernelpac.jobs.preparing.opened_model import GivenModel, OpenedModel
from kernelpac.jobs.preparing.plans import rows_for
from kernelpac.jobs.results.result import Result
from kernelpac.jobs.results.tables import LazyTables
from kernelpac.jobs.running import job
from kernelpac.notices import blamed_on
from kernelpac.reports.batch import Batch
from kernelpac.reports.items import Items
from kernelpac.reports.page import Run
from kernelpac.reports.prediction_account import Account, classes_account, clusters_account, values_account
from kernelpac.reports.predictions import predictions_report, values_report


@job
def predict(
    model: GivenModel,
    data: RowsLike,
    *,
    features: RowsLike = None,
    pretrained: str | None = None,
    **reading: Unpack[ReadingOptions],
) -> Result:
    """Label new data with a classifier, a regressor or a clustering, or score it with a spectrum.

    ``data`` may also be one record (a dict or a Series), an image's bytes or open file, or a list of
    either. Many threads may call this at once.

    Returns
    -------
    Result
        Its ``table`` has each ``item`` and its ``prediction``; with the rules that the model has, also
        ``accepted``, ``set``, ``lower`` and ``upper``; and ``unfamiliar``. A classifier adds the
        ``runner_up``, and ``tables["counts.csv"]`` has the size of each class. Clusters add ``certified``,
        and their ``name`` if they follow names. A spectrum gives the columns of its own ``scores.csv``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> trained = kernelpac.train(X, labels=y, no_margin_bound=True)
    >>> kernelpac.predict(trained, X[:3]).table["prediction"].tolist()
    [0, 0, 0]
    """
    opened = OpenedModel.of(model, pretrained)
    estimator = opened.estimator
    if opened.is_spectrum:
        request = Request(with_index_as_column(data), features=features, **reading)
        return scored(opened, opened.read(request, labels="ignored"))
    if not isinstance(estimator, Classifier | EigenClustering | CertifiedRegressor):
        raise ValueError(
            f"{opened.name} holds {opened.kind}, which has no labels to predict. Give a model that train, "
            "regress, cluster or spectrum wrote."
        )
    dataset = opened.read(Request(data, features=features, **reading), labels="ignored")
    rows = rows_for(estimator, dataset)
    with blamed_on(dataset.source):
        predictions = predictions_of(estimator, rows)
    drift = drift_of(estimator, rows, predictions)
    noun = Items.of(dataset).noun
    account = _account(estimator, predictions, drift, noun)
    tables: dict[str, pd.DataFrame | Callable[[], pd.DataFrame]] = {
        "predictions.csv": pd.DataFrame({"item": dataset.items, **predictions.columns}, copy=False)
    }
    if drift.mix is not None:
        tables["counts.csv"] = partial(counts_table, estimator.classes_, drift.mix)
    return Result(
        command="predict",
        data=dataset,
        certificate=drift.certificate,
        model=opened.whole,
        saves_model=False,
        alarm=drift.alarm(estimator, noun, len(dataset)),
        finding=account.finding,
        guarantee=account.guarantee,
        lines=_lines(estimator, drift, account, len(dataset)),
        details={"model": opened.name, **predictions.details, **drift.details},
        report=partial(_report, opened, dataset, predictions, drift, account),
        tables=LazyTables(tables),
    )


def _account(model: Estimator, predictions: Predictions, drift: Drift, noun: str) -> Account:
    if isinstance(model, EigenClustering):
        return clusters_account(model.certificate_, predictions.columns, noun)
    account = values_account if isinstance(model, CertifiedRegressor) else classes_account
    return account(drift.certificate, predictions.columns, noun, drift.kind)


def _lines(model: Estimator, drift: Drift, account: Account, n_items: int) -> list[str]:
    lines = [] if drift.mix is None else counts_in_words(model.classes_, drift.mix)
    if drift.n_unfamiliar and drift.kind != "strangers":
        lines.append(
            f"Unlike the training data, and marked unfamiliar: {drift.n_unfamiliar:,} of {n_items:,}."
            f"{drift.moved_in_words}"
        )
    return [*lines, f"Next: {account.next_step}"]


def _report(
    opened: OpenedModel, dataset: Dataset, predictions: Predictions, drift: Drift, account: Account, run: Run
) -> str:
    batch = Batch(
        items=Items.of(dataset),
        columns=predictions.columns,
        account=account,
        moved=drift.moved_in_words,
        target=getattr(opened.layout, "target", None),
        path=_path_of(dataset),
        model_file=_if_a_file(opened.name),
        embeddings=_if_a_file(dataset.embeddings),
    )
    if predictions.sureness is None:
        return values_report(drift.certificate, batch, run)
    if drift.mix is None:
        return predictions_report(drift.certificate, "cluster", batch, predictions.sureness, run)
    counts = counts_table(opened.estimator.classes_, drift.mix)
    batch = replace(batch, counts=counts, no_estimates=why_no_estimates(drift.mix))
    return predictions_report(drift.certificate, "class", batch, predictions.sureness, run)


def _if_a_file(name: str | None) -> str | None:
    return name if name is not None and os.path.isfile(name) else None


def _path_of(data: Dataset) -> str | None:
    """The folder or file that further commands can be given, if the data is one."""
    is_one_image = data.has_images and len(data) == 1
    if data.files and os.path.exists(data.source) and not is_one_image:
        return data.source
    return None
