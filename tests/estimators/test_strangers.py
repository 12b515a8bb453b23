"""What a deployed model has never seen is unfamiliar."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from kernelpac import CertifiedClassifier, GibbsRegressor, MarginSVC, TableFeatures, load, save
from kernelpac.estimators.memory import has_drifted


def test_a_class_that_differs_only_where_the_known_ones_hardly_vary_is_noticed(tmp_path):
    rng = np.random.default_rng(0)
    y, spreads = rng.integers(4, size=1400), np.r_[np.full(8, 3.0), np.full(40, 0.1)]
    X = spreads * rng.normal(size=(1400, 48)) + np.eye(48)[8 + y] * 2
    known, new = X[y < 3], X[y == 3]
    save(MarginSVC(random_state=0).fit(known[:700], y[y < 3][:700]), tmp_path / "model.kpac")
    model = load(tmp_path / "model.kpac")
    assert model.unfamiliar(new).mean() > 0.9
    assert model.unfamiliar(known[700:]).mean() < 0.04
    assert has_drifted(model, model.unfamiliar(np.vstack([new[:30], known[700:970]])))
    assert not has_drifted(model, model.unfamiliar(new[:3]))


def trees():
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["plan"]),
        ("passthrough", list("abcdef")),
    )
    return CertifiedClassifier(
        make_pipeline(encoder, HistGradientBoostingClassifier(max_iter=5)), random_state=0
    )


@pytest.mark.parametrize(
    "model",
    [
        MarginSVC(preprocessor=TableFeatures(), random_state=0),
        GibbsRegressor(preprocessor=TableFeatures(), random_state=0),
        trees(),
    ],
    ids=["classifier", "regressor", "wrapped"],
)
def test_new_levels_and_gaps_are_unfamiliar_and_their_columns_are_named(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 6)), columns=list("abcdef"))
    X = X.assign(plan=rng.choice(["gold", "iron"], 500), surname=[f"s{at}" for at in rng.zipf(1.4, 500)])
    model.fit(X, (X["a"] > 0) * 1)
    changed = X[:40].assign(plan=["GOLD"] * 10 + ["iron"] * 30, b=[0.0] * 35 + [np.nan] * 5, surname="new")
    assert model.moved_columns(changed) == {"plan": 10, "b": 5}
    assert model.unfamiliar(changed)[np.r_[:10, 35:40]].all()
    assert model.unfamiliar_share_ < 0.08
