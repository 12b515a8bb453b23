"""Choose between the additive and the kernel regressor, by a quick trial of each on the same pilot rows."""

from dataclasses import replace

import numpy as np

from kernelpac.aliases import Transformer
from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan
from kernelpac.core.streams import stream
from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.certified_fit import CertifiedFit, count_nothing
from kernelpac.estimators.inputs import generator
from kernelpac.estimators.planning import without_group_column
from kernelpac.estimators.regression.certified_regressor import checked_target
from kernelpac.estimators.table_features import TableFeatures
from kernelpac.jobs.preparing.plans import preprocessor_for
from kernelpac.learners.regression.additive import learn_additive_regressor
from kernelpac.learners.regression.gibbs import learn_gibbs_regressor
from kernelpac.learners.regression.target_scale import logarithms

# The kernel regressor is tried unless the additive one leaves less than this share of the target's variance.
_LITTLE_UNEXPLAINED = 0.02
# It is used if it leaves less than this share of that, since a small gain is not worth losing the curves.
_CLEARLY_LESS = 0.75
# On fewer rows than this, the comparison would be mostly chance.
_FEWEST_TRIAL_ROWS = 30
# A clear gain shows on this many rows, and the trial's cost stays small beside the fit's.
_MOST_TRIAL_ROWS = 2000
# The trial needs only the noise, on which one short chain settles long before it agrees on the columns.
_TRIAL_DRAWS = 80
# The trial certifies nothing, so any level will do.
_UNUSED_CONFIDENCE = 0.95


def kernel_does_better(
    data: Dataset, plan: DrawPlan, pilot: np.ndarray, seed: int, *, log_target: bool
) -> bool:
    """Judged on ``pilot`` rows alone, so that the counted rows can certify whichever regressor is chosen."""
    if len(pilot) < _FEWEST_TRIAL_ROWS:
        return False
    y = checked_target(data.labels, len(data))
    modelled = logarithms(y) if log_target else y
    chosen = np.sort(stream("trial of the kernel regressor", seed).permutation(pilot)[:_MOST_TRIAL_ROWS])

    def encoded_by(preprocessor: Transformer | None) -> CertifiedFit:
        fit = CertifiedFit.start(
            Rows(data.take(chosen).rows),
            modelled[chosen],
            DrawPlan(n_rows=len(chosen), draws=plan.draws_among(chosen)),
            generator(seed),
            confidence=_UNUSED_CONFIDENCE,
            split_rule=count_nothing,
            preprocessor=without_group_column(preprocessor, plan),
        )
        # Encoders learn from the target as it is modelled. The learners take y itself.
        return replace(fit, y=y[chosen])

    trial = encoded_by(preprocessor_for(data))
    # The additive learner must know which numbers encode which column, even in an array.
    by_column = trial if data.is_table else encoded_by(TableFeatures())
    unexplained = _left_by_additive(by_column, seed, log_target)
    if unexplained <= _LITTLE_UNEXPLAINED:
        return False
    return _left_by_kernel(trial, log_target) < _CLEARLY_LESS * unexplained


def _left_by_additive(trial: CertifiedFit, seed: int, log_target: bool) -> float:
    assert isinstance(trial.preprocessor, TableFeatures)
    pilot = trial.pilot
    additive = learn_additive_regressor(
        pilot.rows,
        pilot.y,
        stream("trial of the additive regressor", seed),
        columns=trial.preprocessor.columns_,
        n_chains=1,
        n_draws=_TRIAL_DRAWS,
        log_target=log_target,
    )
    return additive.unexplained_share


def _left_by_kernel(trial: CertifiedFit, log_target: bool) -> float:
    pilot = trial.pilot
    kernel = learn_gibbs_regressor(pilot.rows, pilot.y, trial.rng, groups=pilot.groups, log_target=log_target)
    return kernel.unexplained_share
