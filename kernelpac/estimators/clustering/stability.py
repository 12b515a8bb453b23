"""How much a clustering depends on the sample that it was fitted on."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone

from kernelpac.certificates.split import Budget, pilot_size, split_rows
from kernelpac.certificates.stability import StabilityCertificate, stability_certificate
from kernelpac.estimators import inputs

_FEWEST_ROWS = 10


def stability_of(estimator: Any, X: Any) -> StabilityCertificate:
    """Fit two clones on disjoint pilot rows, match their labels there, and count disagreements elsewhere."""
    inputs.check_confidence(estimator.confidence)
    rows, rng = inputs.rows_of(clone(estimator), X, reset=True), inputs.generator(estimator.random_state)
    if len(rows) < _FEWEST_ROWS:
        raise ValueError(f"Stability needs at least {_FEWEST_ROWS} rows to split in three, not {len(rows)}.")
    split = split_rows(len(rows), pilot_size("stability", len(rows)), rng)
    halves = split_rows(len(split.pilot), len(split.pilot) // 2, rng)
    fits = [
        clone(estimator).set_params(random_state=int(rng.integers(2**31))).fit(rows[split.pilot[half]].raw())
        for half in (halves.pilot, halves.counted)
    ]

    def labels(positions: np.ndarray) -> list[np.ndarray]:
        return [rows[positions].through(fit.predict).collect().astype(np.intp) for fit in fits]

    together = np.zeros((max(fit.n_clusters_ for fit in fits),) * 2)
    np.add.at(together, tuple(labels(split.pilot)), 1)
    partner = linear_sum_assignment(together, maximize=True)[1]
    first, second = labels(split.counted)
    return stability_certificate(partner[first] != second, Budget(estimator.confidence))
