"""A model knows what it has seen, and its certificates say what they are about."""

import io
from hashlib import blake2b

import numpy as np
import pandas as pd
import pytest
from coverage_check import assert_covers
from sklearn.preprocessing import StandardScaler

import kernelpac
from kernelpac import GibbsRegressor, MarginSVC, OverlapWarning, ScarceDataWarning, TableFeatures
from kernelpac.blocks import Rows
from kernelpac.certificates.classification import GIVEN_LABELS, new_rows_certificate
from kernelpac.checks.overlap import SeenRows
from kernelpac.core.digests import name_digests, row_digests
from kernelpac.io.model_archive import write_archive
from kernelpac.io.model_state import Encoder

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(2, 120, 3))
Y, NEW_Y = RNG.integers(2, size=(2, 120))
GROUPS = np.arange(120) // 3


def fit(X=X, y=Y, groups=None, **settings):
    return MarginSVC(C=100, gamma=5, random_state=0, **settings).fit(X, y, groups)


def overlap(training, offered):
    training, offered = Rows(training), Rows(offered)
    return SeenRows.of(training, training).overlap(offered, offered)


@pytest.mark.parametrize("model", [MarginSVC(random_state=0), GibbsRegressor(random_state=0)], ids=type)
def test_training_rows_are_dropped_even_from_a_saved_model_and_with_other_labels(model, tmp_path):
    kernelpac.save(model.fit(X, Y), tmp_path / "m.kpac")
    model = kernelpac.load(tmp_path / "m.kpac")
    with pytest.warns(OverlapWarning, match="About 100%"):
        nothing = model.certify(X, 1 - Y)
    assert (nothing.vacuous, nothing.n, nothing.n_overlap) == (True, 0, 120)
    assert "120 rows seen in training" in str(nothing)
    mixed, clean = model.certify(np.vstack([X, NEW]), np.append(Y, NEW_Y)), model.certify(NEW, NEW_Y)
    assert (mixed.n, mixed.n_overlap, mixed.bound) == (120, 120, pytest.approx(clean.bound))
    assert "not seen in training" in str(mixed)
    assert "held-out" not in str(mixed)
    assert clean.n_overlap == 0


def test_class_bounds_drop_training_rows():
    model = fit()
    assert model.class_bounds(X, Y).tolist() == [1, 1]
    mixed = model.class_bounds(np.vstack([X, NEW]), np.append(Y, NEW_Y))
    assert mixed == pytest.approx(model.class_bounds(NEW, NEW_Y))


def test_a_few_rows_of_a_large_training_set_are_always_noticed():
    rows = np.random.default_rng(1).normal(size=(201_000, 5))
    assert overlap(rows[:200_000], rows[199_900:]).dropped.tolist() == [True] * 100 + [False] * 1000


def test_a_source_that_repeats_rows_is_covered_on_its_unseen_rows():
    # Of 100 possible rows the model has seen 50. It errs on 15 of the others, and on no seen one.
    rng, values = np.random.default_rng(0), np.arange(100.0)[:, None]
    drawn = rng.integers(100, size=(200, 200))
    bounds = [new_rows_certificate(i >= 85, overlap(values[:50], values[i]), 0.8).bound for i in drawn]
    assert_covers(np.sum(np.array(bounds) < 0.3), 200, 0.2)
    assert np.mean(bounds) < 0.36


def test_digests_ignore_how_numbers_and_names_are_stored():
    assert (row_digests(X) == row_digests(X.astype(np.float32))).all()
    assert row_digests(np.array([[0, 7]])) == row_digests(np.array([[-0.0, 7.0]]))
    assert row_digests(np.array([[np.nan]])) == row_digests(-np.array([[np.nan]], np.float32))
    assert len(set(row_digests(np.vstack([X * 1e-60, X * 1e60, X, X[:, ::-1], -X])))) == 600
    assert len(set(name_digests(np.array([7, "7", 7.0, "007", " 7.0"], object)))) == 1
    assert len(set(name_digests([str(2**60), str(2**60 + 1), "a"]))) == 3


def test_digests_stay_as_saved_models_have_them():
    assert (row_digests(np.array([[1.5, -2]]))[0], name_digests(["a"])[0]) == (
        11121826921344643948,
        3405396810240292928,
    )


def test_rows_are_known_behind_a_preprocessor():
    assert fit(preprocessor=StandardScaler()).certify(X.astype(np.float32), Y).n_overlap == 120
    table = pd.DataFrame(X, columns=list("abc")).assign(kind=np.where(NEW_Y, "u", "v"))
    table.loc[::7, "a"] = np.nan
    model = fit(table, preprocessor=TableFeatures())
    written = table.astype({"a": "float32", "b": "float32"}).to_csv(index=False)
    assert model.certify(pd.read_csv(io.StringIO(written)), Y).n_overlap == 120


def test_embeddings_are_known_when_their_last_digits_change():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 64))
    again = rows[200:] + 1e-5 * rng.normal(size=(400, 64))
    assert overlap(rows[:400], again).dropped.tolist() == [True] * 200 + [False] * 200


def test_new_visits_of_training_groups_and_groups_with_a_seen_row_are_dropped():
    model = fit(groups=GROUPS)
    with pytest.warns(OverlapWarning, match="give them new names"):
        found = model.certify(NEW, NEW_Y, [f"{group:03}" for group in GROUPS + 30])
    assert (found.n, found.n_overlap) == (30, 30)
    found = model.certify(np.vstack([X[:1], NEW[1:]]), NEW_Y, GROUPS + 100)
    assert (found.n, found.n_overlap, found.may_not_hold) == (39, 3, False)
    ungrouped = model.certify(NEW, NEW_Y)
    assert ungrouped.vacuous
    assert "trained on groups" in str(ungrouped)


def test_the_jobs_compare_groups_by_name_and_never_the_numbers_of_copies():
    trained = kernelpac.train(X, labels=Y, groups=GROUPS, no_margin_bound=True)
    result = kernelpac.certify(trained, NEW, labels=NEW_Y, groups=GROUPS + 30).to_dict()
    assert (result["n_overlap"], result["evaluation"]["n"], result["certificate"]["n"]) == (30, 90, 30)

    old, new = np.random.default_rng(0).integers(256, size=(2, 30, 16, 16), dtype=np.uint8)
    old[1], new[1], labels = old[0], new[0], np.arange(30) // 15
    trained = kernelpac.train(old, labels=labels, features="pixels", no_margin_bound=True)
    found = kernelpac.certify(trained, new, labels=labels).certificate
    assert (found.n, found.n_overlap, found.may_not_hold) == (29, 0, False)
    assert "a new distinct picture" in str(found)
    assert kernelpac.certify(trained, old, labels=labels).certificate.n == 0


@pytest.mark.parametrize("n_training", [0, 300, 5000])
def test_an_older_file_uses_what_it_has_and_says_what_it_lacks(n_training, tmp_path):
    rows, model = np.random.default_rng(0).normal(size=(n_training + 300, 3)), fit()
    del model.seen_
    digests = sorted(blake2b(row.tobytes(), digest_size=8).hexdigest() for row in rows[:n_training])
    record = {"table": None, "grouped": False, "embeddings": False, "fingerprint": digests[:1000]}
    encoder = Encoder()
    content = {"metadata": record if n_training else {}, "model": encoder.encode(model, "model")}
    write_archive(tmp_path / "m.kpac", content, encoder.arrays)
    found = kernelpac.load(tmp_path / "m.kpac").certify(rows[-600:], np.arange(len(rows[-600:])) % 2)
    assert ("could not be checked" in str(found)) == (n_training == 0)
    assert ("only some of those could be dropped" in str(found)) == found.vacuous == (n_training == 5000)
    assert found.n_overlap == pytest.approx({0: 0, 300: 300, 5000: 60}[n_training], rel=0.3)


@pytest.mark.parametrize("method", ["holdout", "margin", "prior"])
def test_an_error_is_a_disagreement_with_the_given_labels(method):
    assert GIVEN_LABELS in fit(certificate=method).certificate_.assumptions


def test_a_rare_class_that_is_never_found_is_noticed_and_compared_on_the_same_rows():
    rng = np.random.default_rng(0)
    result = kernelpac.train(rng.normal(size=(1000, 3)), labels=rng.random(1000) < 0.03, no_margin_bound=True)
    assert any(isinstance(n, ScarceDataWarning) and "never finds" in n.fact for n in result.notices)
    assert result.to_dict()["majority_error"] == pytest.approx(result.certificate.observed)
