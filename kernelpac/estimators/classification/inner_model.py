"""Train the model inside a `CertifiedClassifier`, and the rehearsals that show which thresholds to try."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from kernelpac.aliases import ColumnLike, Estimator, RowsLike
from kernelpac.blocks import stage
from kernelpac.certificates.draws import DrawPlan
from kernelpac.estimators.certified_fit import with_mean_one
from kernelpac.estimators.classification.any_model import final_step
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.classification.subsets import plan_for_learning, taken
from kernelpac.notices import KernelpacWarning, caught

# Each rehearsal learns from three quarters of the pilot, so that its scores resemble the real model's.
_N_FOLDS = 4
# Folds are rehearsed until they hold about this many rows, which is enough to place the thresholds.
_REHEARSAL_ROWS = 3000


@dataclass(frozen=True, kw_only=True, eq=False)
class InnerTraining:
    """An unfitted model with the pilot rows, which are all that it may learn from.

    Random states that the model leaves open take ``seed``.
    """

    model: Estimator
    X: RowsLike
    labels: np.ndarray
    plan: DrawPlan
    seed: int
    weights: np.ndarray | None = None

    @classmethod
    def on_pilot(
        cls,
        model: Estimator,
        X: RowsLike,
        labels: np.ndarray,
        plan: DrawPlan,
        pilot: np.ndarray,
        seed: int,
        weights: np.ndarray | None = None,
    ) -> Self:
        """Keep only the rows at the ``pilot`` positions."""
        pilot_plan = plan_for_learning(plan, pilot)
        pilot_weights = None if weights is None else with_mean_one(weights[pilot])
        return cls(
            model=model,
            X=taken(X, pilot),
            labels=labels[pilot],
            plan=pilot_plan,
            seed=seed,
            weights=pilot_weights,
        )

    def train(self) -> tuple[Estimator, list[KernelpacWarning]]:
        """A clone that has learned from all these rows, and its findings."""
        if len(np.unique(self.labels)) == 1:
            raise ValueError(
                f"The random split left only one class to learn from, {self.labels[:1].tolist()[0]!r}. "
                "Add rows of the others."
            )
        model = uncertified_clone(self.model, self.seed)
        if learns_without_fit(model):
            return model, model.learn(self.X, self.labels, self.plan, sample_weight=self.weights)
        # Any other model has only `fit`, whose way to report findings is to warn of them.
        findings: list[KernelpacWarning] = []
        with caught(findings.append):
            model.fit(self.X, self.labels, **_fit_arguments(model, self.plan, self.weights))
        return model, findings

    def rehearsals(self, rng: np.random.Generator) -> list[tuple[Estimator, np.ndarray]]:
        """Models, each with the positions of some of these rows that it has not seen."""
        draws = np.arange(self.plan.n_rows) if self.plan.draws is None else self.plan.draws
        folds = (rng.permutation(self.plan.n_draws) % _N_FOLDS)[draws]
        n_rehearsed = min(_N_FOLDS, math.ceil(_N_FOLDS * _REHEARSAL_ROWS / self.plan.n_rows))
        rehearsals = []
        for fold in range(n_rehearsed):
            stage("Trying thresholds")
            others = np.flatnonzero(folds != fold)
            # A fold of a tiny pilot may lack a class. Without it the thresholds are less apt, and as valid.
            with suppress(ValueError):
                training = self.on_pilot(
                    self.model, self.X, self.labels, self.plan, others, self.seed, self.weights
                )
                model, _ = training.train()
                rehearsals.append((model, np.flatnonzero(folds == fold)))
        return rehearsals


def learns_without_fit(model: Estimator) -> bool:
    """Whether `MarginSVC.learn` trains this model. A subclass may have a ``fit`` of its own."""
    return type(model) is MarginSVC


def uncertified_clone(model: Estimator, seed: int | None = None) -> Estimator:
    """An unfitted copy that holds out no rows, since its caller does. Open random states take ``seed``."""
    model = clone(model)
    parameters = model.get_params()
    unseeded = [name for name, value in parameters.items() if name.endswith("random_state") and value is None]
    model.set_params(**dict.fromkeys(unseeded, seed))
    if isinstance(final_step(model), MarginSVC):
        final_step(model).set_params(certificate=None)
    return model


def _fit_arguments(model: Estimator, plan: DrawPlan, weights: np.ndarray | None) -> dict[str, ColumnLike]:
    """How ``fit`` hands any weights to the model's last step, and the draws if that is a `MarginSVC`."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return {f"{name}__{key}": value for key, value in _fit_arguments(last, plan, weights).items()}
    arguments: dict[str, ColumnLike] = {} if weights is None else {"sample_weight": weights}
    if isinstance(model, MarginSVC):
        arguments["groups"] = plan
    return arguments
