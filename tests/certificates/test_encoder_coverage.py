"""The certificates hold behind each encoder that sees labels, and say which levels they are about."""

import numpy as np
import pandas as pd
import pytest
from coverage_check import assert_covers
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import TargetEncoder

import kernelpac
from kernelpac import CertifiedClassifier, GibbsRegressor, MarginSVC, TableFeatures

N_LEVELS = 40
WORDS = np.array([first + second for first in "abcde" for second in "abcdefgh"])
# Whether each level favours the second class.
SIDES = np.random.default_rng(0).permutation(N_LEVELS) % 2
# The designs of coverage_check.py.
RUNS = 19
DELTA = 0.01


def draw(n, rng, flipped):
    """A column of each kind, which all tell the label, until a share ``flipped`` of the labels is flipped."""
    side = rng.integers(2, size=n)
    by_side = np.argsort(SIDES).reshape(2, -1)
    town, code, word = by_side[side, rng.integers(N_LEVELS // 2, size=(3, n))]
    days = 7 * rng.integers(50, size=n) + 3 * side + rng.integers(3, size=n)
    table = pd.DataFrame(
        {
            "town": WORDS[town],
            "zip": 1000 + 17 * code,
            "note": [f"paid to {name} ref {rng.integers(10**6)}" for name in WORDS[word]],
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D"),
            "amount": np.exp(2 * rng.normal(size=n) + side),
            "weight": [f"{value:.1f} kg" for value in 5 + side + rng.random(n)],
        }
    )
    return table, side ^ (rng.random(n) < flipped)


def settings(seed):
    encoder = TableFeatures()
    if seed % 4 == 3:
        encoder = make_column_transformer((TargetEncoder(target_type="continuous"), ["town", "zip", "note"]))
    return {
        "preprocessor": encoder,
        "assume_independent": True,
        "confidence": 1 - DELTA,
        "random_state": seed,
    }


def test_the_table_of_these_tests_reaches_every_encoder():
    encoder = TableFeatures().fit(*draw(400, np.random.default_rng(0), 0.1))
    assert {"town", "zip", "note"} <= set(encoder.shaped_by_labels_)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "flipped"), [("holdout", 0.1), ("margin", 0.5), ("prior", 0.5)])
def test_a_classifier_is_covered(method, flipped):
    fresh, side = draw(1500, np.random.default_rng(1000), 0)
    misses = 0
    for seed in range(RUNS):
        model = MarginSVC(certificate=method, kernel="linear", C=1, **settings(seed))
        model.fit(*draw(500, np.random.default_rng(seed), flipped))
        error = flipped + (1 - 2 * flipped) * np.mean(model.predict(fresh) != side)
        certificate = model.certificate_
        misses += min(certificate.bound, certificate.gibbs_bound or 1) < error
        assert flipped == 0.5 or certificate.bound < 0.35
    assert_covers(misses, RUNS, DELTA)


@pytest.mark.slow
def test_a_regressor_is_covered():
    misses = 0
    for seed in range(RUNS):
        flipped = (0.1, 0.5)[seed % 2]
        model = GibbsRegressor(kernel="linear", clip=1, **settings(seed))
        table, y = draw(400, np.random.default_rng(seed), flipped)
        model.fit(table, y.astype(float))
        fresh, y = draw(1500, np.random.default_rng(1000), flipped)
        misses += model.certificate_.bound < np.minimum(np.square(model.predict(fresh) - y), 1).mean()
    assert_covers(misses, RUNS, DELTA)


def test_a_town_stays_a_feature_and_limits_the_claim():
    table, y = draw(600, np.random.default_rng(0), 0.05)
    table = table[["town"]].assign(x=np.random.default_rng(1).normal(size=600))
    certificate = kernelpac.train(table, labels=y, no_margin_bound=True).certificate
    assert certificate.bound < 0.2
    assert str(certificate).count("same values of 'town'") == 1


@pytest.mark.parametrize("rules", [False, True])
def test_codes_that_no_check_saw_limit_the_claim_too(rules):
    rng = np.random.default_rng(0)
    codes = rng.integers(N_LEVELS, size=600)
    model = MarginSVC(kernel="linear", preprocessor=TableFeatures(), random_state=0)
    if rules:
        model = CertifiedClassifier(model, random_state=0)
    model.fit(np.column_stack([codes, rng.normal(size=600)]), SIDES[codes])
    assert "same values of 'x0'" in " ".join(model.certificate_.scope)


def test_groups_in_an_array_are_found_and_are_no_feature():
    def patients(first):
        rng = np.random.default_rng(first)
        who = rng.permutation(np.arange(400) // 8)
        X = rng.normal(size=(50, 3))[who] + 0.5 * rng.normal(size=(400, 3))
        return np.column_stack([first + who, X]), rng.integers(2, size=50)[who]

    X, y = patients(100)
    model = kernelpac.train(X, labels=y, no_margin_bound=True).model
    assert model.preprocessor_.set_aside_ == {"x0": "groups"}
    X, y = patients(200)
    assert kernelpac.certify(model, X, labels=y).certificate.n == 50


def test_a_date_orders_the_rows_and_gives_its_weekday():
    dates = pd.date_range("2022-01-03", periods=600)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"date": dates, "x": rng.normal(size=600)})
    y = (dates.day_of_week > 4) ^ (rng.random(600) < 0.03)
    model = kernelpac.train(table[:500], labels=y[:500], ordered=True, no_margin_bound=True).model
    assert model.counted_rows_.min() > 250
    assert model.score(table[500:], y[500:]) > 0.9
    assert model.unfamiliar(table[500:]).mean() < 0.1
