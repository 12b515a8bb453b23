"""The choice of C on few rows."""

import numpy as np

from kernelpac import MarginSVC
from kernelpac.core.classification import tuning


def easy_classes(rng, n_rows, n_wrong):
    """Uneven classes that lie well apart: training rows with some wrong labels, then 300 clean rows."""
    n_classes = rng.integers(2, 5)
    y = rng.choice(n_classes, n_rows + 300, p=rng.dirichlet(np.full(n_classes, 20.0)))
    y[n_wrong : n_wrong + 3 * n_classes] = np.arange(3 * n_classes) % n_classes
    X = rng.normal(size=(n_classes, 40))[y] + 0.7 * rng.normal(size=(len(y), 40))
    y[:n_wrong] = (y[:n_wrong] + 1) % n_classes
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def test_few_rows_with_wrong_labels_do_not_collapse():
    for seed in range(12):
        X, y, new, truth = easy_classes(np.random.default_rng(seed), 24, 1 + seed % 2)
        model = MarginSVC(certificate=None, random_state=0).fit(X, y)
        assert 0.15 < model.C_ < 70
        assert model.score(new, truth) > 0.85


def test_enough_rows_choose_by_cross_validation_alone(monkeypatch):
    X, y, *_ = easy_classes(np.random.default_rng(0), 200, 6)
    model = MarginSVC(certificate=None, random_state=0)
    chosen = model.fit(X, y).C_
    monkeypatch.setattr(tuning, "_ENOUGH_ROWS", 1)
    assert chosen == model.fit(X, y).C_
