"""A sorted file gets the bound of the shuffled one, and a series stays a series though it is sorted too."""

import numpy as np
import pandas as pd
import pytest
from coverage_check import assert_covers_with_power
from dependent_tables import days, frame, slow
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

import kernelpac
from kernelpac.estimators.planning import plan_draws

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def is_series(X, y=None, purpose=None):
    plan = plan_draws(X, y, None, purpose=purpose)
    return plan.timeline is not None or plan.unit == "run"


def shuffled(table):
    return table.sample(frac=1, random_state=1)


def by_class(y):
    order = np.random.default_rng(1).permutation(len(y))
    return order[np.argsort(y[order], kind="stable")]


def regions(seed, n, n_regions, visits=1):
    """Sorted by region. The sign of x0 errs from 5% in the first region to 45% in the last, 25% in all."""
    rng = np.random.default_rng(seed)
    region = np.sort(rng.integers(n_regions, size=n)).repeat(visits)
    X = rng.normal(size=(len(region), 2))
    wrong = rng.random(len(region)) < np.linspace(0.05, 0.45, n_regions)[region]
    return frame(X, region=[f"r{at}" for at in region], y=((X[:, 0] > 0) ^ wrong).astype(int))


def audit(table, **options):
    answers = table.assign(guess=(table["x0"] > 0).astype(int)).drop(columns=["x0", "x1"])
    return kernelpac.audit(answers, target="y", prediction="guess", **options).certificate


@pytest.mark.parametrize("n_regions", [3, 40])
def test_audit_by_the_column_that_sorts_the_file(n_regions):
    table = regions(0, 600, n_regions)
    found = audit(table, by="region")
    assert found.n == 600
    assert found.bound == audit(shuffled(table), by="region").bound


@pytest.mark.slow
def test_sorted_files_are_covered_with_power():
    assert_covers_with_power(lambda seed: audit(regions(seed, 300, 4)).bound < 0.25, 40, 0.05)


@pytest.mark.parametrize("sorted_by", ["region", "the groups"])
def test_certify_with_groups_on_a_sorted_file(sorted_by):
    model = kernelpac.train(regions(1, 300, 2).drop(columns="region"), target="y", no_margin_bound=True)
    table = regions(0, 500, 30, visits=3).assign(who=np.arange(1500) // 3)
    if sorted_by == "region":
        table["who"] = np.random.default_rng(0).permutation(500)[table["who"]]
    else:
        table = table.drop(columns="region")
    found, mixed = (
        kernelpac.certify(model, rows, target="y", groups="who").certificate
        for rows in (table, shuffled(table))
    )
    assert found.n == 500
    assert 0.25 <= found.bound == pytest.approx(mixed.bound, abs=0.01)


def test_the_spectrum_of_sorted_kinds_is_about_their_mix():
    rng = np.random.default_rng(0)
    kind = np.sort(rng.integers(2, size=3000))
    X = rng.normal(size=(3000, 2)) + np.outer(kind, [4, 0])
    found = kernelpac.spectrum(X).certificate
    assert "2 blocks, as if sorted by kind" in str(found)
    assert (found.lower <= [5, 1]).all()
    assert (found.upper >= [5, 1]).all()
    assert found.upper == pytest.approx(kernelpac.spectrum(rng.permutation(X)).certificate.upper, rel=0.1)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_scikit_learns_tables_sorted_by_their_target_are_no_series(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    order = by_class(y)
    assert not is_series(X[order], y[order])
    assert not is_series(X[order], purpose="period")
    assert not is_series(X, y)


@pytest.mark.slow
def test_each_job_gives_a_sorted_table_the_result_of_the_shuffled_one():
    table = datasets.load_iris(as_frame=True).frame

    def results(rows):
        X = rows.drop(columns="target")
        answers = rows[["target"]].assign(guess=rows["target"].clip(upper=1))
        bounds = [
            kernelpac.train(rows, target="target", no_margin_bound=True).certificate,
            kernelpac.regress(X, target=X.columns[0]).certificate,
            kernelpac.audit(answers, target="target", prediction="guess").certificate,
        ]
        spectrum = kernelpac.spectrum(X, k=2, standardize=True)
        clusters = pd.Series(kernelpac.cluster(X, k=3).table["cluster"].to_numpy(), rows.index)
        return bounds, spectrum, clusters.sort_index()

    bounds, spectrum, clusters = results(table)
    mixed_bounds, mixed_spectrum, mixed_clusters = results(shuffled(table))
    assert [each.n for each in bounds] == [each.n for each in mixed_bounds]
    assert [each.bound for each in bounds] == pytest.approx([each.bound for each in mixed_bounds], rel=0.2)
    assert type(spectrum.certificate) is type(mixed_spectrum.certificate)
    assert spectrum.model.eigenvalues_ == pytest.approx(mixed_spectrum.model.eigenvalues_, rel=0.1)
    assert adjusted_rand_score(clusters, mixed_clusters) > 0.9


@pytest.mark.slow
def test_the_digits_sorted_by_class_get_the_clusters_of_the_shuffled_ones():
    X, y = datasets.load_digits(return_X_y=True)
    order = np.argsort(y, kind="stable")
    labels = kernelpac.EigenClustering(10, random_state=0).fit(X[order]).labels_
    assert adjusted_rand_score(y[order], labels) > 0.8


@pytest.mark.parametrize("shape", [datasets.make_circles, datasets.make_moons])
@pytest.mark.parametrize(("n", "noise"), [(100, None), (200, 0.05), (1000, 0.1)])
def test_classes_that_are_sorted_by_an_angle_are_no_series(shape, n, noise):
    assert not is_series(*shape(n, noise=noise, shuffle=False, random_state=0))


def batches(seed, level):
    """Twenty batches, each sorted by size. ``level`` is how much the batches differ in the other columns."""
    rng = np.random.default_rng(seed)
    size = np.sort(rng.normal(size=(20, 35)), axis=1).reshape(-1, 1)
    others = size + 0.2 * rng.normal(size=(700, 4)) + level * rng.normal(size=(20, 4)).repeat(35, axis=0)
    return np.hstack([size, others]), size[:, 0] + rng.normal(size=700) > 1


def test_batches_sorted_one_by_one_are_no_series_unless_they_differ():
    assert not any(is_series(*batches(seed, 0)) for seed in range(5))
    assert all(is_series(*batches(seed, 0.2)) for seed in range(5))


@pytest.mark.parametrize("n", [80, 2000])
def test_a_table_sorted_by_a_column_is_no_period(n):
    X = np.random.default_rng(n).normal(size=(n, 3))
    X[:, 1] += 2 * X[:, 0]
    assert not is_series(X[np.argsort(X[:, 0])], purpose="period")


@pytest.mark.parametrize(("n", "width", "memory"), [(200, 3, 0.9), (300, 2, 0.995), (1000, 3, 0.999)])
def test_a_slow_series_is_not_taken_for_a_sorting(n, width, memory):
    drawn = [slow(np.random.default_rng(seed), n, width, memory) for seed in range(10)]
    assert all(is_series(X, purpose="period") for X in drawn)
    # One recording of each class looks sorted by class.
    assert all(is_series(X, np.arange(n) < n / 2) for X in drawn)


def test_one_series_among_many_columns_is_not_cleared_by_sorting():
    rng = np.random.default_rng(0)
    assert is_series(np.hstack([rng.normal(size=(600, 300)), slow(rng, 600)]), np.arange(600) < 300)


def test_a_few_labelled_clips_are_not_taken_for_sorted_kinds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 6)).repeat(20, axis=0) + 0.3 * rng.normal(size=(240, 6))
    assert is_series(X, np.arange(240) < 120)


def test_returns_beside_a_rising_column_are_a_period():
    rng = np.random.default_rng(0)
    returns = rng.normal(size=(1000, 3)) * np.exp(slow(rng, 1000, memory=0.95) / 2)
    assert is_series(np.column_stack([np.linspace(0, 1, 1000), returns]), purpose="period")


@pytest.mark.parametrize("sorted_by", ["y", "region"])
def test_mistakes_that_linger_are_a_series_in_a_sorted_file_too(sorted_by):
    table = regions(0, 600, 3).sort_values(sorted_by)
    for seed in range(3):
        wrong = slow(np.random.default_rng(seed), 600, memory=0.9)[:, 0] > 0
        found = audit(table.assign(x0=np.where(wrong, 0.5 - table["y"], table["y"] - 0.5)))
        assert found.unit == "stretch"
        assert found.bound >= 0.5


def test_dated_rows_whose_last_labels_are_coins_are_a_series():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y = np.where(np.arange(3000) < 2850, X[:, 0] > 0, rng.integers(2, size=3000))
    assert is_series(frame(X, date=days(3000)), y)
