"""Read every array of a model file as rows, undoing any scaling or projection, and find no training row."""

import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons
from sklearn.preprocessing import StandardScaler

import kernelpac as kp
from kernelpac.blocks import Rows
from kernelpac.checks.row_outline import RowOutline
from kernelpac.core.classification.landmarks import boundary_landmarks
from kernelpac.core.kernels.familiarity import Familiarity
from kernelpac.core.kernels.mixtures import Mixing
from kernelpac.core.kernels.projection import Projection
from kernelpac.core.regression import error_scale

pytestmark = pytest.mark.filterwarnings("ignore::kernelpac.notices.KernelpacWarning")
SEED = {"random_state": 0}


def parts_of(value):
    yield value
    if isinstance(value, dict):
        children = value.values()
    else:
        children = value if isinstance(value, list | tuple) else getattr(value, "__dict__", {}).values()
    for child in children:
        yield from parts_of(child)


def forms_of(X, parts):
    """The rows in every space that the model's own maps lead to."""
    forms = [np.asarray(X, float)]
    steps = [part for part in parts if isinstance(part, StandardScaler | kp.TableFeatures)]
    forms += [step.transform(X) for step in steps if hasattr(step, "n_features_in_")]
    for part in parts:
        for form in list(forms):
            if isinstance(part, Projection) and len(part.center) == form.shape[1]:
                forms.append(part(form))
            elif isinstance(part, Familiarity) and len(part.center) == form.shape[1]:
                forms.append((form - part.center) / part.scale)
            elif isinstance(part, RowOutline) and part.columns.max() < form.shape[1]:
                forms.append((form[:, part.columns] - part.centre) @ part.axes)
    return forms


def shown(rows, points):
    """Which rows have a point far nearer than their nearest other row."""
    return cdist(rows, points).min(axis=1) < 0.1 * np.sort(cdist(rows, rows), axis=1)[:, 1]


def share_read_back(model, X):
    parts, found = list(parts_of(model)), np.zeros(len(X), bool)
    for form in forms_of(X, parts):
        for part in parts:
            if isinstance(part, np.ndarray) and part.dtype.kind == "f" and part.shape[1:] == form.shape[1:]:
                found |= shown(form, part)
    return found.mean()


def shared(model, folder):
    """The model as someone has it who was sent the model file alone."""
    kp.save(model, folder / "model.kpac")
    return kp.load(shutil.copyfile(folder / "model.kpac", folder / "sent.kpac"))


def patients(n, width=8):
    rng = np.random.default_rng(n)
    y = np.arange(n) % 2
    return 50 + 3 * (rng.standard_normal((n, width)) + 2 * y[:, None]), y


MODELS = {
    "holdout": kp.MarginSVC(certificate="holdout", preprocessor=StandardScaler(), **SEED),
    "margin": kp.MarginSVC(certificate="margin", **SEED),
    "margin, given kernel": kp.MarginSVC(certificate="margin", gamma=0.01, **SEED),
    "prior": kp.MarginSVC(certificate="prior", **SEED),
    "cosine": kp.MarginSVC(certificate=None, kernel="cosine", **SEED),
    "rules": kp.CertifiedClassifier(kp.MarginSVC(**SEED), coverage=0.8, **SEED),
    "gibbs": kp.GibbsRegressor(**SEED),
    "additive": kp.SparseAdditiveRegressor(**SEED),
    "graph": kp.EigenClustering(2, **SEED),
    "kernel clusters": kp.EigenClustering(2, affinity="kernel", **SEED),
    "spectrum": kp.KernelSpectrum(3, **SEED),
    "covariance": kp.RobustCovariance(**SEED),
}


@pytest.mark.parametrize(("n", "width", "copies"), [(40, 8, 1), (200, 12, 1), (60, 20, 4)])
@pytest.mark.parametrize("name", MODELS)
def test_no_row_can_be_read_back(name, n, width, copies, tmp_path):
    X, y = patients(n, width)
    model = MODELS[name].fit(np.tile(X, (copies, 1)), np.tile(y, copies))
    assert share_read_back(shared(model, tmp_path), X) == 0


def test_the_reader_finds_rows_where_there_are_some(tmp_path):
    X, y = patients(100)
    assert share_read_back(shared(kp.Nystrom(**SEED).fit(X), tmp_path), X) == 1
    kp.save(MODELS["holdout"].fit(X, y), tmp_path / "whole.kpac")
    assert share_read_back(kp.load(tmp_path / "whole.kpac"), X) == 1


def test_features_learned_from_unlabelled_rows_keep_none(tmp_path):
    flat, y = make_moons(700, noise=0.05, **SEED)
    X = np.hstack([flat, 0.03 * np.random.default_rng(0).standard_normal((700, 6))])
    model = kp.MarginSVC(**SEED).fit(X[:16], y[:16], unlabelled=X[16:])
    assert model.embedding_ is not None
    assert share_read_back(shared(model, tmp_path), X) == 0


@pytest.mark.parametrize("copies", [3, pytest.param(12, marks=pytest.mark.slow)])
def test_near_copies_are_not_mixed_with_each_other(copies, tmp_path):
    X, y = patients(50)
    edited = np.tile(X, (copies, 1)) + 0.02 * np.random.default_rng(1).standard_normal((50 * copies, 8))
    model = kp.MarginSVC(certificate=None, **SEED).fit(edited, np.tile(y, copies))
    assert share_read_back(shared(model, tmp_path), X) == 0
    # A learned metric can be undone.
    metric = model.classifier_.space.projection
    landmarks = model.classifier_.scores.basis.landmarks
    assert not shown(X, landmarks @ np.linalg.inv(metric.axes) + metric.center).any()


@pytest.mark.parametrize("average", [True, False])
@pytest.mark.parametrize("copies", [1, 15])
def test_a_boundary_landmark_is_never_one_row(average, copies):
    X, y = patients(900 // copies)
    rng = np.random.default_rng(0)
    need = rng.exponential(size=900) ** 4
    landmarks = boundary_landmarks(Rows(np.tile(X, (copies, 1))), np.tile(y, copies), need, 400, average, rng)
    assert not shown(X, landmarks).any()


def test_an_error_scale_keeps_no_row():
    rng = np.random.default_rng(0)
    table = rng.standard_normal((200, 6))
    features = error_scale.scale_features(table, np.ones(6), np.arange(200))
    assert not shown(features.normal_scores(table), features.landmarks).any()
    assert max(map(len, features.knots)) <= 40


def test_weights_are_far_from_one_and_cannot_be_had_from_a_seed():
    X, other = patients(300)[0], patients(301)[0][:300]
    weights = Mixing.of(X, X).weights
    assert weights.min() > 0.1
    assert weights.max() <= 0.55
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert abs(np.corrcoef(weights[:, 0], Mixing.of(other, other).weights[:, 0])[0, 1]) < 0.2


@pytest.mark.parametrize("width", [2, 10, 100])
def test_mixed_references_keep_false_alarms_rare(width):
    rng = np.random.default_rng(width)
    familiarity = Familiarity.of(Rows(rng.standard_normal((1000, width))), None, rng)
    assert 0.005 < familiarity.flags(Rows(rng.standard_normal((5000, width)))).mean() < 0.03


def test_a_level_that_one_row_has_is_not_kept(tmp_path):
    table = pd.DataFrame({"job": ["clerk", "nurse"] * 20 + ["astronaut"], "age": np.arange(41.0) ** 0.5})
    kp.save(kp.TableFeatures().fit(table), tmp_path / "model.kpac")
    manifest = zipfile.ZipFile(tmp_path / "model.kpac").read("manifest.json")
    assert b"nurse" in manifest
    assert b"astronaut" not in manifest


def test_a_column_whose_levels_are_all_single_still_fits():
    X, y = patients(60, 2)
    table = pd.DataFrame({"a": X[:, 0], "name": [f"p{i}" for i in range(60)]})
    features = kp.TableFeatures(categorical=["name"]).fit(table)
    assert not features.transform(table)[:, 1:].any()
    model = kp.SparseAdditiveRegressor(categorical=["name"], **SEED).fit(table, X[:, 0] + y)
    assert np.isfinite(model.predict(table)).all()


def test_small_far_classes_keep_landmarks_of_their_own():
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(4), [600, 600, 8, 8])
    centres = np.array([[0, 0, 0], [3, 0, 0], [60, 0, 0], [0, 60, 0]])
    X, new = centres[y] + rng.standard_normal((2, len(y), 3))
    model = kp.MarginSVC(certificate=None, gamma=0.1, **SEED).fit(X, y)
    assert (model.predict(new[-16:]) == y[-16:]).all()
