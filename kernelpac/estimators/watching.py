"""Let a fitted model tell rows, and whole batches, that are not like its training data."""

from typing import Any

import numpy as np

from kernelpac.certificates.drift import usual_unfamiliar_share
from kernelpac.certificates.split import Budget, Split, count_draws, split_rows
from kernelpac.core.kernels.familiarity import Familiarity
from kernelpac.estimators import inputs

_MOST_COUNTED = 4000


def learn_what_is_familiar(model: Any, X: Any, groups: Any) -> None:
    """Give a classifier or regressor that was just fitted on ``X`` what `unfamiliar_rows` needs."""
    rows, rng = model._given_and_encoded(X)[1], inputs.generator(model.random_state)
    draws, counted = inputs.group_codes(groups, len(rows)), model.counted_rows_
    if hasattr(model, "first_pilot_rows_"):
        # Labels may have picked among several pilots, and this limit has not paid for that choice.
        counted = np.delete(np.arange(len(rows)), model.first_pilot_rows_)
    if not len(counted):
        counted = split_rows(len(rows), (count_draws(len(rows), draws) + 1) // 2, rng, draws).counted
    pilot = np.delete(np.arange(len(rows)), counted)
    model.familiarity_ = Familiarity.of(rows[pilot], None if draws is None else draws[pilot], rng)
    split = Split(pilot, counted, None if draws is None else draws[counted])
    sample = np.sort(counted[rng.permutation(split.random_row_of_each_draw())[:_MOST_COUNTED]])
    model.unfamiliar_share_ = usual_unfamiliar_share(
        model.familiarity_.flags(rows[sample]), Budget(model.confidence)
    )


def unfamiliar_rows(model: Any, X: Any) -> np.ndarray | None:
    """Which rows lie far from the training data; None for a model that has not learned what is familiar."""
    if not hasattr(model, "familiarity_"):
        return None
    return np.asarray(model.familiarity_.flags(model._given_and_encoded(X)[1]))
