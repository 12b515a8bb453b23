"""A preprocessor that sees labels must not give a training row's own label away."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from kernelpac import MarginSVC, TableFeatures
from kernelpac.blocks import Rows
from kernelpac.certificates.draws import DrawPlan
from kernelpac.certificates.split import with_larger_pilot
from kernelpac.estimators.certified_fit import CertifiedFit
from kernelpac.estimators.cross_fitting import sees_labels


class MeanLabel(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.means_ = pd.Series(y).groupby(X["tag"].to_numpy()).mean()
        return self

    def transform(self, X):
        return X["tag"].map(self.means_).fillna(0.5).to_numpy()[:, None]


def started(table, y, preprocessor, groups=None):
    plan = DrawPlan.of(groups, len(y))
    rng = np.random.default_rng(0)
    return CertifiedFit.start(Rows(table), y, plan, rng, confidence=0.95, preprocessor=preprocessor)


def tagged_groups():
    """Each group has a tag and a label of its own, so the tag says nothing of a new group."""
    groups = np.arange(1200) // 3
    y = np.random.default_rng(0).integers(2, size=400)[groups]
    return pd.DataFrame({"tag": [f"t{group}" for group in groups], "other": "a"}), y, groups


ENCODERS = {
    "bare": TargetEncoder(),
    "a user's own": MeanLabel(),
    "in a pipeline": make_pipeline(TargetEncoder(), PCA(1)),
    "in a union": make_union(TargetEncoder(), OneHotEncoder(handle_unknown="ignore")),
    "by columns": make_pipeline(
        make_column_transformer((TargetEncoder(), ["tag"]), (TargetEncoder(), [])), StandardScaler()
    ).set_output(transform="pandas"),
}


@pytest.mark.parametrize("name", ENCODERS)
def test_a_training_row_is_encoded_without_the_labels_of_its_group(name):
    table, y, groups = tagged_groups()
    fit = started(table, y, ENCODERS[name], groups)

    def leak(rows):
        values = rows.collect()[:, 0]
        return abs(np.corrcoef(values, fit.pilot.y)[0, 1]) if np.ptp(values) else 0

    assert leak(fit.encoded[fit.split.pilot]) > 0.9
    assert leak(fit.pilot.rows) < 0.25


def test_a_class_of_one_row_does_not_undo_the_cross_fitting():
    table, y, _ = tagged_groups()
    table["tag"] = np.arange(len(y))
    y[started(table, y, None).split.pilot[0]] = 2
    pilot = started(table, y, TargetEncoder()).pilot
    assert abs(np.corrcoef(pilot.rows.collect()[:, 0], pilot.y)[0, 1]) < 0.25


def test_counted_labels_reach_no_encoding_even_if_the_pilot_grows():
    table, y, _ = tagged_groups()
    fit = started(table, y, TargetEncoder())
    changed = y.copy()
    changed[fit.split.counted] ^= 1
    other = started(table, changed, TargetEncoder())
    larger = with_larger_pilot(fit.split, 50)
    first, second = fit.with_larger_pilot(larger), other.with_larger_pilot(larger)
    np.testing.assert_array_equal(first.pilot.rows.collect(), second.pilot.rows.collect())
    plain = fit.preprocessor.transform(table.iloc[larger.counted])
    np.testing.assert_array_equal(second.counted().rows.collect(), plain)


def test_steps_that_encode_no_label_are_not_refitted():
    X = np.random.default_rng(0).normal(size=(40, 3))
    assert not sees_labels(make_pipeline(StandardScaler(), SelectKBest(k=2), PCA()).fit(X, X[:, 0] > 0))


def test_a_target_encoded_column_of_noise_costs_no_accuracy():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=2000), "noise": rng.integers(500, size=2000)})
    y = table["x"] + 0.6 * rng.normal(size=2000) > 0
    encoder = make_column_transformer((TargetEncoder(), ["noise"]), remainder="passthrough")
    model = MarginSVC(preprocessor=encoder, assume_independent=True, random_state=0).fit(table[:600], y[:600])
    # The best rule is wrong in 17%.
    assert model.score(table[600:], y[600:]) > 0.8


@pytest.mark.parametrize(("column", "renamed"), [("who", False), ("patient", True)])
def test_a_column_that_was_given_as_groups_is_no_feature(column, renamed):
    _, y, groups = tagged_groups()
    table = pd.DataFrame({"x": np.arange(len(y)) % 7, column: 7 * groups % 401})
    fit = started(table, y, TableFeatures(), groups if renamed else table[column])
    assert fit.preprocessor.set_aside_ == {column: "groups"}
