"""Rows that depend on each other get a true bound or none, and independent rows keep theirs."""

import re

import numpy as np
import pandas as pd
import pytest
from coverage_check import assert_covers, assert_covers_with_power
from dependent_tables import KINDS, days, frame, independent, patients, series, slow

import kernelpac
from kernelpac import CertifiedClassifier, GibbsRegressor, KernelSpectrum, MarginSVC, TableFeatures
from kernelpac.certificates.split import Split
from kernelpac.certificates.stretches import mean_limit
from kernelpac.core.binomial import binomial_upper
from kernelpac.estimators.planning import plan_draws

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def train(table, **options):
    return kernelpac.train(table, target="y", no_margin_bound=True, **options)


def error(result, table):
    return np.mean(kernelpac.predict(result, table).table["prediction"].to_numpy() != table["y"])


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table,
        lambda table: table.sample(frac=1, random_state=0),
        lambda table: table.assign(date=pd.to_datetime(table["date"]).dt.strftime("%d/%m/%Y")).sample(
            frac=1, random_state=0
        ),
        lambda table: (
            table.set_index(pd.DatetimeIndex(table["date"]).rename(None))
            .drop(columns="date")
            .sample(frac=1, random_state=0)
        ),
        lambda table: table.drop(columns="date").assign(day=range(len(table))).sample(frac=1, random_state=0),
        lambda table: table.drop(columns="date"),
    ],
    ids=["in order", "shuffled", "day first", "index", "day number", "undated"],
)
def test_slow_series_with_an_unrelated_label_certify_no_skill(form):
    found = [train(form(series(seed, 300))).certificate for seed in range(3)]
    assert all(each.bound >= 0.5 and not each.doubts for each in found)
    assert train(form(series(0, 300)), assume_independent=True).certificate.bound < 0.4


def test_the_sentence_names_the_stretch_and_says_when_it_was_told():
    table = series(0, 300)
    assert re.search(
        r"on a later stretch like the one from 2015-\S+ to 2015-10-27", str(train(table).certificate)
    )
    assert train(table, ignore="date").certificate.subject == train(table).certificate.subject
    assert "declared independent" in str(train(table, assume_independent=True).certificate)
    assert "declared not to be a series" in str(train(table, ordered=False).certificate)
    assert train(independent(0, "plain"), ordered=True).certificate.unit == "stretch"


@pytest.mark.slow
def test_long_series_are_covered_and_stay_useful():
    bounds = [train(series(seed, 3000)).certificate.bound for seed in range(12)]
    assert_covers(np.sum(np.array(bounds) < 0.5), 12, 0.05)
    assert max(train(series(seed, 3000, explained=0.95)).certificate.bound for seed in range(3)) <= 0.25


def test_blocks_that_are_too_short_are_joined_until_they_cover():
    def missed(seed):
        wrong = slow(np.random.default_rng(seed), 1200, memory=0.95)[:, 0] > 0
        return (
            mean_limit(wrong, Split(np.arange(0), np.arange(1200), np.arange(1200) // 4, in_time=True), 0.05)
            < 0.5
        )

    assert_covers(sum(map(missed, range(200))), 200, 0.05)


def test_blocks_of_independent_rows_are_covered_with_power():
    def missed(seed):
        wrong = np.random.default_rng(seed).random(600) < 0.3
        return (
            mean_limit(wrong, Split(np.arange(0), np.arange(600), np.arange(600) // 5, in_time=True), 0.05)
            < 0.3
        )

    assert_covers_with_power(missed, 40, 0.05)


@pytest.mark.parametrize(("n", "late"), [(1000, 0.1), (4000, 0.25)])
def test_a_jump_near_the_end_is_counted(n, late):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(2 * n, 3))
    y = (X[:, 0] + 0.7 * rng.normal(size=2 * n) > 0.45) | (
        (np.arange(2 * n) > (1 - late) * n) & (rng.random(2 * n) < 0.98)
    )
    table = frame(X, date=days(2 * n), y=y.astype(int))
    result = train(table[:n])
    assert result.certificate.bound >= error(result, table[n:]) - 0.02


def test_a_panel_is_followed_through_time():
    rng = np.random.default_rng(0)
    weather, mood = slow(rng, 200, 4).repeat(25, axis=0), slow(rng, 200).repeat(25)
    table = frame(
        weather + 0.1 * rng.normal(size=(5000, 4)),
        date=days(200).repeat(25),
        store_id=np.tile(range(25), 200),
    )
    certificate = train(table.assign(y=mood > np.median(mood))).certificate
    assert certificate.bound >= 0.5
    assert "same values of 'store_id'" in str(certificate)


@pytest.mark.parametrize(
    ("name", "flips"), [("patient_id", 0), ("PatientID", 0.08), ("subject", 0), ("rat", 0.08)]
)
def test_repeated_patients_are_groups_and_no_feature(name, flips):
    result = train(patients(1, name=name, flips=flips))
    assert 0.5 <= result.certificate.bound < 0.8
    assert f"averaged over new groups (values of {name!r})" in str(result.certificate)
    assert result.to_dict()["set_aside"] == {name: "groups"}
    fresh = kernelpac.certify(result, pd.concat([patients(1, 20, name=name), patients(2, name=name)]))
    assert (fresh.certificate.n, fresh.certificate.n_overlap) == (80, 300)


@pytest.mark.parametrize("option", ["id", "ignore"])
def test_a_column_that_is_no_feature_still_names_groups(option):
    assert train(patients(0), **{option: "patient_id"}).certificate.n == 40


@pytest.mark.parametrize(
    "model",
    [
        MarginSVC(preprocessor=TableFeatures()),
        CertifiedClassifier(MarginSVC(preprocessor=TableFeatures())),
        GibbsRegressor(preprocessor=TableFeatures()),
        kernelpac.SparseAdditiveRegressor(n_draws=10),
    ],
    ids=type,
)
def test_estimators_repair_as_jobs_do(model):
    table = patients(0)
    y = table.pop("y")
    assert model.set_params(random_state=0).fit(table, y).certificate_.n == 40
    assert model.set_params(assume_independent=True).fit(table, y).certificate_.n > 400


@pytest.mark.parametrize(
    ("n", "visits", "spread"), [(80, 15, 0.1), (80, 15, 0.4), (300, 3, 0.1), (300, 3, 0.5), (200, 5, 0.3)]
)
def test_patients_without_a_column_are_linked_or_refused(n, visits, spread):
    assert train(patients(0, n, visits, name=None, spread=spread)).certificate.bound >= 0.5


def test_visits_in_a_row_are_runs():
    certificate = train(
        patients(0, spread=0.2).sort_values("patient_id").drop(columns="patient_id")
    ).certificate
    assert certificate.bound >= 0.5
    assert "runs of rows" in str(certificate)


def test_towns_stay_a_feature_and_the_sentence_keeps_to_them():
    rng = np.random.default_rng(0)
    town = rng.integers(40, size=1200)
    certificate = train(
        frame(rng.normal(size=(1200, 2)), town=[f"T{at}" for at in town], y=town % 2)
    ).certificate
    assert certificate.bound < 0.1
    assert "same values of 'town'" in str(certificate)


@pytest.mark.slow
def test_audit_counts_patients():
    def missed(seed):
        rng = np.random.default_rng(seed)
        wrong = rng.random(900) < rng.beta(0.5, 2, 30).repeat(30)
        table = pd.DataFrame({"patient": np.arange(900) // 30, "y": np.arange(900) % 2}).sample(
            frac=1, random_state=0
        )
        table["guess"] = table["y"] ^ wrong[table.index]
        return kernelpac.audit(table, target="y", prediction="guess").certificate.bound < 0.2

    assert_covers_with_power(missed, 40, 0.05)


@pytest.mark.parametrize("coarse", [False, True])
def test_an_oversampled_rare_class_counts_once(coarse):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(21_500, 11)) if coarse else rng.normal(size=(21_500, 8)).round(2)
    table = frame(X, y=(rng.random(21_500) < 0.035).astype(int))
    own, fresh = table[:1500], table[1500:]
    result = train(pd.concat([own, own[own["y"] == 1].sample(700, replace=True, random_state=0)]))
    assert result.to_dict()["evaluation"]["class_bounds"]["1"] >= error(result, fresh[fresh["y"] == 1])


def test_customers_without_activity_are_counted_though_training_had_them():
    def customers(seed, n):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n, 4)) * (rng.random((n, 1)) < 0.5)
        return frame(X, y=np.where(X[:, 0] == 0, rng.integers(2, size=n), X[:, 0] > 0))

    result = train(customers(0, 1000))
    assert 0.25 <= result.certificate.bound < 0.33
    fresh = customers(1, 2000)
    found = kernelpac.certify(result, fresh).certificate
    assert found.n == 2000
    assert (
        0.25 <= found.bound == pytest.approx(binomial_upper(round(2000 * error(result, fresh)), 2000, 0.05))
    )


def test_rows_between_those_of_a_training_series_are_not_counted():
    table = series(0, 900)
    result = train(table[:600:2])
    assert kernelpac.certify(result, table[1:590:2]).certificate.vacuous
    later = kernelpac.certify(result, table[600:]).certificate
    assert (later.unit, later.n_overlap) == ("stretch", 0)


@pytest.mark.parametrize("follow", ["accept", "drop"])
def test_following_the_suggestions_leaves_the_counted_rows_alone(follow):
    table = independent(0, "plain", 2000)
    table["y"] = (table["x0"] > 0) ^ (np.random.default_rng(0).random(2000) < 0.19)
    first = train(table)
    listed = first.table.query("likely_wrong")["item"].to_numpy()
    assert len(listed) > 50
    assert not np.isin(first.table["item"], first.model.counted_rows_).any()
    table = (
        table.drop(index=listed)
        if follow == "drop"
        else table.assign(y=table["y"] ^ table.index.isin(listed))
    )
    table = table.sample(frac=1, random_state=1)
    again = train(table)
    assert np.isin(table.index[again.model.counted_rows_], first.model.counted_rows_).all()
    assert again.certificate.bound >= 0.19


def test_no_number_stands_beside_a_doubt(tmp_path):
    table = patients(0, name="ward")
    trained = train(table, groups="ward")
    result = kernelpac.certify(trained, patients(1, name=None))
    found = result.to_dict()
    assert (found["certificate"]["bound"], found["certificate"]["observed"], found["evaluation"]) == (
        1,
        None,
        None,
    )
    assert (found["verdict"], found["checks"]) == ("undecided", [])
    assert "groups" in str(result.certificate)
    assert "%" not in result.summary() + re.sub("<style>.*</style>", "", result.to_html(), flags=re.S)
    assert not kernelpac.certify(trained, patients(1, name=None), assume_independent=True).certificate.doubts


def test_spectra_count_copies_once():
    X = np.random.default_rng(0).normal(size=(300, 4))
    once, thrice = (
        KernelSpectrum(2, n_basis=20, random_state=0).fit(rows).certificate_
        for rows in (X, np.tile(X, (3, 1)))
    )
    assert thrice.n == once.n


@pytest.mark.parametrize("runs", [4, pytest.param(36, marks=pytest.mark.slow)])
def test_independent_rows_are_left_alone(runs):
    alarms = 0
    for seed in range(runs):
        for kind in KINDS:
            table = independent(seed, kind, (150, 600, 2000)[seed % 3])
            plan = plan_draws(table, table.pop("y"), None)
            alarms += plan.draws is not None or plan.is_doubted
    assert alarms <= 0.01 * runs * len(KINDS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "target"),
    [
        ("titanic.csv", "survived"),
        ("penguins.csv", "species"),
        ("telco.csv", "Churn"),
        ("diamonds.csv.gz", "price"),
    ],
)
def test_ordinary_tables_keep_their_rows(shared_data, file, target):
    table = pd.read_csv(shared_data / "tables" / file)
    y = table.pop(target)
    plan = plan_draws(table, y.astype(float) if target == "price" else y, None)
    assert (plan.n_draws, plan.is_doubted) == (len(table), False)
