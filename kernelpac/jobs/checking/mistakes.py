"""Look for wrong labels among all the rows that a classifier was given."""

from typing import Any

import numpy as np
import pandas as pd

from kernelpac.core.classification.label_review import disputed_labels
from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators import inputs
from kernelpac.estimators.classification.labels import codes_among
from kernelpac.jobs.checking.evaluation import items_of
from kernelpac.reports.classifier import LabelReview

_FEWEST_TO_CALIBRATE = 200


def review_labels(model: Any, data: Dataset, seed: int) -> LabelReview:
    """The disputed labels in the data of a fitted `MarginSVC`, or of a `CertifiedClassifier` around one.

    Neither the model nor its certificate is changed.
    """
    assert data.labels is not None
    svc = getattr(model, "estimator_", model)
    rows = inputs.preprocessed(inputs.rows_of(svc, data.X, reset=False), svc.preprocessor_, keep=True)
    rows = svc._in_kernel_space(rows)
    # Class weights tilt the model's scores on purpose, which would cast doubt on good labels.
    can_judge = (
        model.certificate_ is not None
        and model.certificate_.method == "holdout"
        and len(model.counted_rows_) >= _FEWEST_TO_CALIBRATE
        and len(svc.known_) == len(model.classes_)
        and svc.get_params().get("class_weight") is None
    )
    disputed = disputed_labels(
        rows,
        codes_among(model.classes_, data.labels),
        inputs.group_codes(data.draws, len(data)),
        svc.scores_.basis.kernel,
        np.random.default_rng(seed),
        (model.counted_rows_, svc.scores_) if can_judge else None,
    )
    return LabelReview(items_of(data), model.classes_, disputed)


def mistakes_table(review: LabelReview) -> pd.DataFrame:
    """The content of mistakes.csv."""
    disputed = review.disputed
    return pd.DataFrame(
        {
            "item": [review.items.names[i] for i in disputed.positions.tolist()],
            "label": review.classes[disputed.labelled],
            "suggested": review.classes[disputed.suggested],
            "probability": disputed.probability.round(4),
            "label_probability": disputed.label_probability.round(4),
            "likely_wrong": disputed.likely_wrong,
        }
    )
