"""Series, tables saved several times and edited training rows are counted as fewer draws, or get no bound."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import kernelpac
from kernelpac.blocks import Rows
from kernelpac.checks.repeats import times_repeated
from kernelpac.checks.sequence import follow_one_another
from kernelpac.notices import DependenceWarning, OverlapWarning

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def series(n, seed=0):
    return lfilter([1], [1, -0.8], np.random.default_rng(seed).standard_normal((n, 5)), axis=0)


def classifier():
    return kernelpac.MarginSVC(random_state=0, n_basis=20, C=1)


@pytest.mark.parametrize("name", ["MarginSVC", "GibbsRegressor", "KernelSpectrum"])
def test_a_series_is_counted_in_blocks(name):
    X = series(200)
    with pytest.warns(DependenceWarning, match="resemble their neighbours"):
        model = getattr(kernelpac, name)(random_state=0).fit(X, (X[:, 0] > 0).astype(int))
    found = model.certificate_
    assert not found.doubts
    # The latest 80 rows are counted, and no row is a block by itself.
    assert found.n <= 80 / 2
    assert found.vacuous if name == "KernelSpectrum" else found.unit == "stretch"


def test_stretches_as_groups_are_kept_and_certify_notices_a_series_too():
    X, later = series(2000), series(200, seed=1)
    model = classifier().fit(X, X[:, 0] > 0, np.arange(2000) // 20)
    assert (model.certificate_.n, model.certificate_.doubts) == (50, ())
    assert model.certify(later, later[:, 0] > 0).vacuous
    rows = np.random.default_rng(0).standard_normal((200, 5))
    found = classifier().fit(rows, rows[:, 0] > 0).certify(later, later[:, 0] > 0)
    assert found.unit == "stretch"
    assert found.n <= 200 / 2


def test_long_clips_and_a_series_beside_its_time_are_noticed():
    rng = np.random.default_rng(0)
    frames = np.repeat(rng.standard_normal((40, 10)), 100, axis=0) + rng.standard_normal((4000, 10)) / 2
    assert follow_one_another(Rows(frames), np.repeat(rng.integers(2, size=40), 100))
    assert follow_one_another(Rows(np.column_stack([np.arange(600), series(600)])))


@pytest.mark.parametrize("n", [100, 600, 5000])
def test_sorting_is_no_series(n):
    rng = np.random.default_rng(n)
    key, classes = rng.standard_normal(n), rng.integers(10, size=n)
    X = np.column_stack([key, np.sin(2 * key), key + rng.standard_normal(n) / 20, classes + rng.random(n)])
    target = key + rng.standard_normal(n) / 10
    for y, by in [(target, [target]), (target, [key]), (classes, [classes]), (classes, [key, classes])]:
        order = np.lexsort(by)
        assert not follow_one_another(Rows(X[order]), y[order])


def test_a_coarse_table_saved_three_times_counts_once():
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(60, 6)), rng.integers(2, size=60)
    found = classifier().fit(np.tile(X, (3, 1)), np.tile(y, 3)).certificate_
    assert found.n == classifier().fit(X, y).certificate_.n
    assert "a new distinct row" in str(found)


def test_a_source_that_repeats_rows_was_not_saved_twice():
    rng = np.random.default_rng(0)
    assert {times_repeated(rng.integers(m, size=2000)) for m in range(5, 3000, 25)} == {1}


def test_certify_doubts_jittered_training_rows_and_counts_its_own_repeats_once(tmp_path):
    rng = np.random.default_rng(0)
    X, fresh, y = *rng.standard_normal((2, 200, 50)), rng.integers(2, size=200)
    fitted = classifier().fit(X, y)
    kernelpac.save(fitted, tmp_path / "model.kpac")
    for model in (pickle.loads(pickle.dumps(fitted)), kernelpac.load(tmp_path / "model.kpac")):
        with pytest.warns(OverlapWarning, match="edited copies"):
            assert model.certify(X + 0.2 * fresh, y).vacuous
        once, thrice = model.certify(fresh, y), model.certify(np.tile(fresh, (3, 1)), np.tile(y, 3))
        assert not once.vacuous
        assert (thrice.n, thrice.bound) == (200, pytest.approx(once.bound))


def test_training_rows_are_known_in_a_polars_frame():
    polars = pytest.importorskip("polars")
    X = np.random.default_rng(0).standard_normal((100, 2))
    frame, y = polars.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": ["x", "y"] * 50}), X[:, 0] > 0
    model = classifier().set_params(preprocessor=kernelpac.TableFeatures()).fit(frame[:60], y[:60])
    assert model.certify(frame.select("c", "b", "a"), y).n_overlap == 60


@pytest.mark.parametrize("kind", [str, int])
def test_a_column_of_patients_that_was_not_named_as_groups_gives_them(kind):
    rng = np.random.default_rng(0)
    patient = rng.integers(30, size=200)
    names = [f"p{i}" for i in patient] if kind is str else patient
    table = pd.DataFrame(
        {"patient": names, "x": rng.standard_normal(200), "y": rng.integers(2, size=30)[patient]}
    )
    quick = {"target": "y", "no_margin_bound": True}
    found = kernelpac.train(table, **quick).certificate
    named = kernelpac.train(table, groups="patient", **quick).certificate
    assert "new groups (values of 'patient')" in str(found)
    assert (found.n, found.bound, found.doubts) == (15, pytest.approx(named.bound), ())
    assert not kernelpac.train(table.assign(y=table.x > 0), **quick).certificate.may_not_hold


def test_certify_says_when_its_rows_lack_a_class():
    X, fresh = np.random.default_rng(0).standard_normal((2, 100, 3))
    model, y = classifier().fit(X, X[:, 0] > 0), fresh[:, 0] > 0
    assert "1 of the model's 2 classes" in str(model.certify(fresh[y], y[y]))
    assert not model.certify(fresh, y).scope
