"""The second model that `train` fits and discards, to show Catoni's bound."""

from dataclasses import replace

import numpy as np

from kernelpac.aliases import Transformer
from kernelpac.blocks import Rows, stage
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import split_by_rank
from kernelpac.core.streams import stream
from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators import inputs
from kernelpac.estimators.certified_fit import CertifiedFit
from kernelpac.estimators.classification import catoni
from kernelpac.estimators.classification.svm_fit import split_for
from kernelpac.estimators.planning import checked_draws
from kernelpac.images.descriptors import PRETRAINED_KINDS
from kernelpac.learners.svm import DEFAULT_SETTINGS
from kernelpac.notices import ScarceDataWarning, warn

# More rows than this would slow the job, and barely tighten the bound.
_MOST_ROWS = 60_000
# A row costs the companion several times what it costs the saved model, so it gets this share of them.
_SHARE = 0.2
# It gets more while rows times classes stay below this, which takes only a moment.
_QUICK_SCORES = 20_000
# Up to this many rows are all taken, whatever their classes.
_ALWAYS_QUICK_ROWS = 2000
# Embedding a photo costs far more than its part in the companion, so photos get this many at least.
_LEAST_EMBEDDED_PHOTOS = 10_000
# This many draws show roughly how many classes there are.
_MOST_SCOUTS = 200
# Scouts are lost to the sample, so they take at most this share of all draws.
_SCOUTS_SHARE = 0.05
# The bound keeps a table's classifier so smooth that more landmarks than this only cost time.
_TABLE_LANDMARKS = 200


def companion_certificate(
    data: Dataset, plan: DrawPlan, preprocessors: list[Transformer | None], seed: int, confidence: float
) -> RiskCertificate | None:
    """Catoni's bound is tight only for a model trained on it, so a second model is fitted to show it.

    Of several ``preprocessors`` the one with the lowest bound is taken, and ``plan`` must pay for that.
    """
    stage("Fitting the companion model for Catoni's bound")
    assert data.labels is not None
    is_embedded = data.features is not None and data.features.kind in PRETRAINED_KINDS
    chosen = companion_rows(data.labels, plan, seed, _LEAST_EMBEDDED_PHOTOS if is_embedded else 0)
    if len(chosen) < len(data):
        data = data.take(chosen)
        plan = plan.take(chosen)
    assert data.labels is not None
    if (data.labels == data.labels[0]).all():
        warn(ScarceDataWarning("Catoni's bound is left out: the random sample for it holds a single class."))
        return None
    try:
        certificates = [margin_certificate(data, plan, each, seed, confidence) for each in preprocessors]
    except ValueError as error:
        # Its smaller pilot may leave no usable column, which must not cost the saved model.
        warn(ScarceDataWarning(f"Catoni's bound is left out: {error}"))
        return None
    return min(certificates, key=lambda certificate: certificate.bound)


def margin_certificate(
    data: Dataset, plan: DrawPlan, preprocessor: Transformer | None, seed: int, confidence: float
) -> RiskCertificate:
    """Take Catoni's route. Its findings would be taken to be about the saved model, so none is passed on."""
    rows = Rows(data.X)
    codes = np.unique(np.asarray(data.labels), return_inverse=True)[1]
    plan = checked_draws(data.X, codes, plan, rows=rows, steps=preprocessor)
    fit = CertifiedFit.start(
        rows,
        data.labels,
        plan,
        inputs.generator(seed),
        confidence=confidence,
        split_rule=split_for("margin"),
        preprocessor=preprocessor,
    )
    settings = replace(DEFAULT_SETTINGS, n_basis=_TABLE_LANDMARKS) if data.is_table else DEFAULT_SETTINGS
    space = catoni.learn_margin_space(fit, settings)
    certificate = catoni.train_on_margin_bound(fit, settings, space).certificate
    assert certificate is not None
    return certificate


def companion_rows(labels: np.ndarray, plan: DrawPlan, seed: int, least_rows: int = 0) -> np.ndarray:
    """The rows of a random sample of whole draws, with about ``least_rows`` or more.

    The more classes, the smaller it is. They are counted on a few other draws, the scouts, so that the
    sample's size depends on none of its own labels.
    """
    n_rows = len(labels)
    if n_rows <= max(_ALWAYS_QUICK_ROWS, least_rows):
        return np.arange(n_rows)
    ranks = stream("companion's sample", seed).permutation(plan.n_draws)
    n_scouts = min(_MOST_SCOUTS, int(_SCOUTS_SHARE * plan.n_draws))
    scouts = split_by_rank(ranks, n_scouts, plan.draws).pilot
    n_classes = max(2, len(np.unique(labels[scouts])))
    n_wanted = min(_MOST_ROWS, max(_QUICK_SCORES // n_classes, int(_SHARE * n_rows), least_rows))
    n_draws = max(1, plan.n_draws * n_wanted // n_rows)
    return np.setdiff1d(split_by_rank(ranks, n_scouts + n_draws, plan.draws).pilot, scouts)
