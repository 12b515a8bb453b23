"""Rows with tied scores get one answer, whatever their type and batch."""

from itertools import product

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from kernelpac import CertifiedClassifier

CELLS = np.array(list(product([0.1, 0.7, 1.3], repeat=2)))


@pytest.mark.parametrize("slope", [3, 40])
@pytest.mark.parametrize("seed", range(4))
def test_a_model_fitted_in_float32_keeps_its_answers_and_its_recall(seed, slope):
    rng, chance = np.random.default_rng(seed), expit(slope * (CELLS @ [1, 0.6] - 1))
    cells = rng.integers(len(CELLS), size=1500)
    model = CertifiedClassifier(
        LogisticRegression(C=1e6), min_recall={1: 0.8}, max_error=0.3, coverage=0.9, random_state=seed
    ).fit(CELLS[cells].astype(np.float32), (rng.random(1500) < chance[cells]) * 1)
    for method in (model.predict, model.predict_set, model.accepts):
        expected = method(CELLS.astype(np.float32))
        assert np.array_equal(method(CELLS), expected)
        assert np.array_equal(np.concatenate([method(row[None]) for row in CELLS]), expected)
    assert chance @ model.predict(CELLS) / chance.sum() >= 0.8
