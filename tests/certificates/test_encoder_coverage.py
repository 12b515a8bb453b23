"""The certificates hold behind each encoder that sees labels, and say which levels they are about."""

import numpy as np
import pandas as pd
import pytest
from coverage_check import assert_covers
from sklearn.preprocessing import TargetEncoder

import kernelpac
from kernelpac import CertifiedClassifier, GibbsRegressor, MarginSVC, TableFeatures
from kernelpac.notices import OverlapWarning

N_LEVELS = 40
WORDS = np.array([first + second for first in "abcde" for second in "abcdefgh"])
# Whether each level favours the second class.
SIDES = np.random.default_rng(0).permutation(N_LEVELS) % 2
KINDS = ["town", "zip", "note", "date", "amount", "weight"]
# Every other run has labels that are pure noise.
FLIPPED = (0.1, 0.5)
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
            "noise": rng.normal(size=n).round(2),
        }
    )
    return table, side ^ (rng.random(n) < flipped)


def of_one_kind(table, seed):
    """The runs take the kinds in turn, and then a user's own encoder. A column of noise is beside each."""
    kind = [*KINDS, None][seed % (len(KINDS) + 1)]
    columns = ["town", "note"] if kind is None else [kind]
    encoder = TableFeatures() if kind else TargetEncoder(target_type="continuous")
    settings = {"assume_independent": True, "confidence": 1 - DELTA, "n_basis": 30, "random_state": seed}
    return table[[*columns, "noise"]], {"preprocessor": encoder, **settings}


@pytest.mark.parametrize("kind", ["town", "zip", "note", "date"])
def test_the_table_of_these_tests_reaches_the_encoders_that_see_labels(kind):
    table, y = draw(300, np.random.default_rng(0), 0.1)
    assert TableFeatures().fit(table[[kind, "noise"]], y).shaped_by_labels_ == [kind]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["holdout", "margin", "prior"])
def test_a_classifier_is_covered(method):
    fresh, side = draw(1500, np.random.default_rng(1000), 0)
    misses = 0
    for seed in range(RUNS):
        flipped = FLIPPED[seed % 2]
        table, y = draw(500, np.random.default_rng(seed), flipped)
        table, settings = of_one_kind(table, seed)
        model = MarginSVC(certificate=method, gamma=0.5, C=1, **settings).fit(table, y)
        error = flipped + (1 - 2 * flipped) * np.mean(model.predict(fresh[table.columns]) != side)
        misses += model.certificate_.bound < error
        # Under pure noise, every classifier that the posterior draws is wrong half the time too.
        assert flipped < 0.5 or (model.certificate_.gibbs_bound or 1) > 0.5
        assert flipped == 0.5 or method != "holdout" or model.certificate_.bound < error + 0.2
    assert_covers(misses, RUNS, DELTA)


@pytest.mark.slow
def test_a_regressor_is_covered():
    fresh, side = draw(1500, np.random.default_rng(1000), 0)
    misses = 0
    for seed in range(RUNS):
        flipped = FLIPPED[seed % 2]
        table, y = draw(400, np.random.default_rng(seed), flipped)
        table, settings = of_one_kind(table, seed)
        model = GibbsRegressor(gamma=0.5, clip=1, **settings).fit(table, y.astype(float))
        losses = np.square(model.predict(fresh[table.columns]) - [side, 1 - side]).clip(max=1).mean(axis=1)
        misses += model.certificate_.bound < losses @ [1 - flipped, flipped]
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
    model = MarginSVC(gamma=0.5, preprocessor=TableFeatures(), random_state=0)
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


@pytest.mark.parametrize("rules", [False, True])
def test_new_texts_with_known_words_are_new_rows_and_old_ones_are_not(rules):
    table, y = draw(600, np.random.default_rng(0), 0.1)
    table = table[["note"]]
    model = MarginSVC(gamma=0.5, preprocessor=TableFeatures(), random_state=0)
    if rules:
        model = CertifiedClassifier(model, random_state=0)
    model.fit(table[:400], y[:400])
    assert model.certify(table[400:], y[400:]).n == 200
    with pytest.warns(OverlapWarning):
        assert model.certify(table[350:], y[350:]).n == 200
