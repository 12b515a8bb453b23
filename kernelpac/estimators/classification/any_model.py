"""Fit any scikit-learn classifier, read its scores, and find the space in which its rows lie."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.random_projection import SparseRandomProjection

from kernelpac.blocks import Rows
from kernelpac.blocks.spill import rows_at
from kernelpac.core.classification.rules import class_leads
from kernelpac.estimators.classification.labels import codes_among
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.tables.features import TableFeatures

_LEAST_PROBABILITY = 1e-300
_SKETCH_COLUMNS = 512
_ENCODER_ROWS = 5000


def taken(X: Any, positions: np.ndarray) -> Any:
    """Some rows of ``X``, in its own type. Large ones stay out of memory."""
    if isinstance(X, np.ndarray) and X.dtype != object:
        return rows_at(X, positions)
    return getattr(X, "iloc", X)[positions]


def final_step(model: Any) -> Any:
    """The classifier at the end of a pipeline, or the model itself."""
    return model[-1] if isinstance(model, Pipeline) else model


def fitted_clone(model: Any, X: Any, y: np.ndarray, groups: np.ndarray | None, seed: int) -> Any:
    """A clone fitted on all these rows. Random states that were left open take ``seed``."""
    model = clone(model)
    unseeded = [name for name, value in model.get_params().items() if name.endswith("random_state") and value is None]
    model.set_params(**dict.fromkeys(unseeded, seed))
    if isinstance(last := final_step(model), MarginSVC):
        # Rows are held out once, by the caller.
        last.certificate = None
        if groups is not None:
            return model.fit(X, y, **{"groups" if last is model else f"{model.steps[-1][0]}__groups": groups})
    return model.fit(X, y)


def leads_of(model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """The lead of each of ``classes`` for each row. A class that the model does not know trails all others."""
    if probabilistic := hasattr(model, "predict_proba"):
        scores = np.log(np.maximum(np.asarray(model.predict_proba(X), np.float64), _LEAST_PROBABILITY))
    elif hasattr(model, "decision_function"):
        scores = np.asarray(model.decision_function(X), np.float64)
        scores = np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores
    else:
        scores = (np.asarray(model.predict(X))[:, None] == model.classes_).astype(np.float64)
    one_for_each_pair = getattr(final_step(model), "decision_function_shape", None) == "ovo" and not probabilistic
    if scores.shape[1:] != (len(model.classes_),) or not np.isfinite(scores).all() or (one_for_each_pair and scores.shape[1] > 2):
        raise ValueError("The estimator must give one finite score for each class, as with decision_function_shape='ovr'.")
    leads = np.full((len(scores), len(classes)), -np.inf)
    leads[:, codes_among(classes, model.classes_)] = class_leads(scores, are_log_probabilities=probabilistic)
    return leads


def row_encoders(model: Any, pilot: Rows, rng: np.random.Generator) -> list[Any] | None:
    """Fitted steps that turn rows into numbers between which distances mean something; None if none can.

    They are the model's own steps, completed on the pilot where the model takes gaps, text or mixed scales.
    """
    model = getattr(model, "best_estimator_", model)
    steps = [model[:-1]] if isinstance(model, Pipeline) and len(model) > 1 else []
    if isinstance(last := final_step(model), MarginSVC):
        return steps + ([] if last.preprocessor_ is None else [last.preprocessor_])
    sample = pilot.sample(_ENCODER_ROWS, rng).raw()
    sample = steps[0].transform(sample) if steps else sample
    if sparse.issparse(sample):
        sketch = SparseRandomProjection(_SKETCH_COLUMNS, density=0.1, random_state=int(rng.integers(2**31)))
        return [make_pipeline(*steps, sketch.fit(sample))] if sample.shape[1] > _SKETCH_COLUMNS else steps or None
    return [*steps, TableFeatures().fit(sample)] if len(getattr(sample, "shape", ())) == 2 else None
