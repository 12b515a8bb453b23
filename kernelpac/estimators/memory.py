"""What a classifier or regressor remembers of its training: the rows that it saw, and what is familiar."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan, Evidence
from kernelpac.certificates.overlap import Overlap
from kernelpac.certificates.split import Budget, Split, split_rows
from kernelpac.checks.near_copies import copies_of_known_pictures, copies_of_training_rows
from kernelpac.checks.overlap import SeenRows
from kernelpac.checks.planning import ROW_CHECKS
from kernelpac.checks.sample import Sample
from kernelpac.core.binomial import binomial_lower, binomial_upper
from kernelpac.core.kernels.familiarity import Familiarity
from kernelpac.estimators import inputs

_MOST_COUNTED = 4000


class RemembersTraining:
    """An estimator that knows its training rows again, and rows that are unlike them."""

    confidence: float
    random_state: Any
    seen_: SeenRows
    familiarity_: Familiarity | None
    unfamiliar_share_: float

    def unfamiliar(self, X: Any) -> np.ndarray:
        """Which rows lie far from those of training. A row without this flag may still be from elsewhere.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.

        Returns
        -------
        ndarray of bool, shape (n_samples,)
            None is flagged if ``familiarity_`` is None, as in a file of format 1.
        """
        check_is_fitted(self, "seen_")
        rows = self._given_and_encoded(X)[1]
        return np.zeros(len(rows), bool) if self.familiarity_ is None else self.familiarity_.flags(rows)

    def _given_and_encoded(self, X: Any) -> tuple[Rows, Rows]:
        """New rows, validated, before and after the preprocessor."""
        raise NotImplementedError

    def _learn_what_is_familiar(self, rows: Rows, plan: DrawPlan, counted: np.ndarray) -> None:
        """Learn it from the encoded ``rows`` that are not ``counted``, and limit false alarms on those."""
        rng, draws = inputs.generator(self.random_state), plan.draws
        if not len(counted):
            counted = split_rows(len(rows), (plan.n_draws + 1) // 2, rng, draws).counted
        pilot = np.delete(np.arange(len(rows)), counted)
        self.familiarity_ = Familiarity.of(rows[pilot], None if draws is None else draws[pilot], rng)
        split = Split(pilot, counted, None if draws is None else draws[counted])
        sample = np.sort(counted[rng.permutation(split.random_row_of_each_draw())[:_MOST_COUNTED]])
        flags = self.familiarity_.flags(rows[sample])
        self.unfamiliar_share_ = binomial_upper(int(flags.sum()), len(flags), Budget(self.confidence).spend())


def has_drifted(model: RemembersTraining, unfamiliar: np.ndarray) -> bool:
    """Whether more of a batch is unfamiliar than the model's source can explain. False proves nothing."""
    return (
        binomial_lower(int(unfamiliar.sum()), len(unfamiliar), 1 - model.confidence) > model.unfamiliar_share_
    )


def overlap_with_training(
    model: RemembersTraining, X: Any, groups: Any = None, *, y: Any = None, source: str = "X"
) -> Overlap:
    """Compare ``X`` with all that a fitted model knows of its training data, and give the notices.

    The rows that are left are checked for dependence. ``y`` holds their labels, or floats for a target.
    """
    given, encoded = model._given_and_encoded(X)
    if encoded is not given:
        encoded = encoded.cached(2 * 8 * encoded.width)
    found = model.seen_.overlap(given, encoded, groups)
    found.warn(source)
    plan, new = found.plan, found.new
    if new.n:
        sample = Sample.of(encoded, plan, y).take(new.counted)
        sample = sample.take(sample.plan.first_rows)
        plan = plan.given(
            next(filter(None, (check(sample) for check in ROW_CHECKS)), None),
            copies_of_training_rows(sample, model.seen_.outline),
            copies_of_known_pictures(sample, getattr(model, "training_data_", {}).get("pictures")),
        )
    if y is not None and hasattr(model, "classes_"):
        present, known = len(set(np.ravel(y)[found.measured.counted].tolist())), len(model.classes_)
        scope = f"It is about data like these rows, which hold {present:,} of the model's {known:,} classes."
        plan = plan.given(Evidence(scope=scope) if present < known else None)
    return replace(found, plan=plan)
