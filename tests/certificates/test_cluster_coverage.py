"""EigenClustering's certificate against finite populations, whose eigenspaces are known exactly."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from coverage_check import assert_covers, assert_has_power
from known_truths import Population, blobs, brackets, naive_gaussian
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import ortho_group
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from kernelpac import EigenClustering
from kernelpac.blocks import Rows
from kernelpac.certificates.clusters.bounds import cluster_certificate
from kernelpac.certificates.split import Budget, cluster_pilot_size, pilot_size, split_rows
from kernelpac.core.clustering.partition import labels_and_leads, unit_rows
from kernelpac.core.kernels.bases import Basis, Expansion
from kernelpac.core.kernels.normalised import CosineKernel
from kernelpac.estimators.inputs import generator

# A population repeats its rows, which would pass for copies. Fits to them are told that they are independent.
TIGHT = Population.of(blobs(200, np.random.default_rng(0), spread=0.5)[0])
LOOSE = Population.of(blobs(200, np.random.default_rng(0), spread=1.0)[0])
TOUCHING = Population.of(blobs(200, np.random.default_rng(0), spread=1.4)[0])


@dataclass
class Truth:
    sin_angle: float
    holds: bool
    certified_share: float


def truth_of(model, population):
    """Check every claim of the certificate against the population."""
    atoms, certificate, k = population.atoms, model.certificate_, model.n_clusters_
    points = atoms if model.preprocessor_ is None else model.preprocessor_.transform(atoms)
    points = points if model.embedding_ is None else model.embedding_(points)
    basis = model.scores_.basis
    fourier = basis.landmarks is None
    matrix = basis.kernel(points, points) if fourier else naive_gaussian(points, points, model.gamma_)
    assert_allclose(basis.inner(model.scores_.coefficients), np.eye(k), atol=1e-7)

    labels, certified = model.predict(atoms), model.is_certified(atoms)
    strong = np.setdiff1d(np.arange(k), certificate.left_out)
    m = len(strong)
    conditional = Population.of(atoms, population.chances * np.isin(labels, strong))
    values, functions = conditional.eigenpairs(matrix, m + 1)
    left, cosines, right = np.linalg.svd(functions[:, :m].T @ model.cluster_scores(atoms)[:, strong])
    sin_angle = np.sqrt(max(0, 1 - cosines[-1] ** 2))
    # The basis of the true eigenspace that is nearest to the model's directions.
    true_labels = strong[np.abs(matrix @ functions[:, :m] @ left @ right).argmax(axis=1)]
    shares = np.bincount(labels, population.chances, k)
    holds = (
        brackets(certificate, values)
        and sin_angle <= certificate.sin_angle
        and np.array_equal(labels[certified], true_labels[certified])
        and np.all((certificate.share_lower <= shares) & (shares <= certificate.share_upper + 1e-12))
    )
    return Truth(sin_angle, bool(holds), population.chances @ certified)


@pytest.mark.parametrize(
    ("population", "n", "settings", "certified"),
    [
        (TIGHT, 1000, {"affinity": "kernel"}, 0.9),
        (TIGHT, 1000, {"affinity": "kernel", "rotate": False}, 0),
        (TIGHT, 1000, {"affinity": "kernel", "n_basis": 8}, 0),
        (TIGHT, 1000, {"affinity": "kernel", "feature_map": "fourier"}, 0.5),
        (LOOSE, 2500, {"gamma": [0.03, 0.1, 0.3]}, 0.5),
        (LOOSE, 2600, {"affinity": "neighbors"}, 0.9),
    ],
    ids=["kernel", "literal", "few landmarks", "fourier", "gamma list", "neighbors"],
)
@pytest.mark.slow
def test_all_claims_hold_together(population, n, settings, certified):
    def fit(seed):
        model = EigenClustering(3, confidence=0.9, random_state=seed, working_memory=4, n_basis=40)
        return model.set_params(assume_independent=True, **settings).fit(
            population.draw(n, np.random.default_rng(seed))
        )

    models = [fit(seed) for seed in range(12)]
    truths = [truth_of(model, population) for model in models]
    assert_covers(sum(not truth.holds for truth in truths), 12, 0.1)
    assert_has_power(lambda seed: not truth_of(fit(seed), population).holds, 12, 0.1)
    assert sum(not model.certificate_.vacuous for model in models) >= 6
    assert np.mean([truth.certified_share for truth in truths]) >= certified


@pytest.mark.slow
def test_all_claims_hold_on_small_sets_whichever_fit_is_kept():
    def fit(seed):
        X = TOUCHING.draw(240, np.random.default_rng(seed))
        model = EigenClustering(3, n_basis=40, confidence=0.7, random_state=seed, working_memory=4)
        return model.set_params(assume_independent=True).fit(X)

    models = [fit(seed) for seed in range(30)]
    assert_covers(sum(not truth_of(model, TOUCHING).holds for model in models), 30, 0.3)
    assert_has_power(lambda seed: not truth_of(fit(seed), TOUCHING).holds, 30, 0.3)
    assert all(model.certificate_.vacuous == (model.certificate_.n == 0) for model in models)
    assert {model.certificate_.n > 0 for model in models} == {True, False}


def sharpened(scores):
    return unit_rows(softmax(15 * scores, axis=1))


def corners(shares):
    """Scores near 1 for an atom's cluster and near 0 for the others, some of them doubtful."""
    labels = np.repeat(np.arange(len(shares)), 40)
    noise = 0.22 * np.random.default_rng(0).normal(size=(len(labels), len(shares)))
    return Population.of(np.eye(len(shares))[labels] + noise, np.asarray(shares)[labels])


@pytest.mark.slow
@pytest.mark.parametrize(("shares", "n_left_out"), [([1, 1, 1, 1], 0), ([40, 30, 24, 3, 2], 2)])
def test_a_sharpened_embedding_is_certified_but_for_its_tiny_clusters(shares, n_left_out):
    population = corners(shares)
    settings = {"gamma": 2.0, "n_basis": 100, "confidence": 0.9, "assume_independent": True}

    def fit(seed):
        model = EigenClustering(len(shares), preprocessor=FunctionTransformer(sharpened), **settings)
        return model.set_params(random_state=seed).fit(population.draw(600, np.random.default_rng(seed)))

    models = [fit(seed) for seed in range(12)]
    truths = [truth_of(model, population) for model in models]
    assert_covers(sum(not truth.holds for truth in truths), 12, 0.1)
    assert_has_power(lambda seed: not truth_of(fit(seed), population).holds, 12, 0.1)
    assert np.median([len(model.certificate_.left_out) for model in models]) == n_left_out
    assert np.mean([truth.certified_share for truth in truths]) > 0.9
    for model in models:
        assert set(model.certificate_.left_out) <= set(model.certificate_.withheld)
        assert np.all(model.certificate_.share_upper < 0.6)
        assert ("strongest of the 5 clusters" in str(model.certificate_)) == bool(n_left_out)


@pytest.mark.parametrize("angle", [0.2, 0.5])
def test_the_angle_of_a_part_is_sharp_for_directions_that_are_wrong_on_purpose(angle):
    # Axes 0 and 1 are strong clusters, and axis 2 a tiny one. The first direction is turned towards axis 3.
    axes = np.eye(4)
    axes[np.ix_([0, 3], [0, 3])] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    directions = Expansion(Basis(CosineKernel(), np.eye(4)), axes)
    atoms = np.array([[9.0, 0, 0, 1], [9, 0, 0, -1], [0, 1, 0, 0], [0, 0, 1, 0]])
    population = Population.of(atoms, [200, 200, 600, 1])

    def certificate(seed):
        rng = np.random.default_rng(seed)
        pilot, counted = (Rows(population.draw(n, rng), 1) for n in (1000, 3000))
        return cluster_certificate(directions, np.eye(3), pilot, counted, "k", 0, Budget(0.95), rng)

    found = [certificate(seed) for seed in range(40)]
    sines = np.array([one.sin_angle for one in found])
    assert {one.left_out for one in found} == {(2,)}
    assert_covers(np.sum(sines < np.sin(angle)), 40, 0.05)
    assert sines.mean() < np.sin(angle) + 0.12


def test_the_scores_of_clusters_that_are_left_out_count_as_residual():
    fitted = EigenClustering(3, random_state=0).fit(np.random.default_rng(0).normal(size=(20, 2)))
    part = replace(fitted.certificate_, sin_angle=0.3, left_out=(2,))
    scores = np.array([[0.8, 0.1, 0.5], [0.8, 0.1, 0], [0, 0, 1]])
    with_weak_score, without, in_weak_cluster = part.required_leads(scores)
    assert with_weak_score == without < in_weak_cluster == np.inf


@pytest.mark.parametrize("angle", [0.05, 0.3, 0.7])
def test_no_turn_by_the_angle_overturns_a_rows_lead_and_one_comes_close(angle):
    rng = np.random.default_rng(0)
    fitted = EigenClustering(2, random_state=0).fit(rng.normal(size=(20, 2))).certificate_
    certificate = replace(fitted, sin_angle=np.sin(angle))
    points = unit_rows(rng.normal(size=(4000, 4)) * [1, 1, 0.3, 0.3])
    scores, overturned = points[:, :2], np.zeros(len(points), dtype=bool)
    labels, leads = labels_and_leads(scores)
    for _ in range(300):
        # The directions are the first two axes; each of two random ones in their plane is turned out of it.
        inner, outer = ortho_group.rvs(2, size=2, random_state=rng)
        turns = angle * np.array([1, rng.integers(2)])
        turned = points @ np.vstack([inner * np.cos(turns), outer * np.sin(turns)]) @ inner.T
        overturned |= labels_and_leads(turned)[0] != labels
    used = (leads / certificate.required_leads(scores))[overturned]
    assert 0.9 < used.max() <= 1
    assert np.median(certificate.required_leads(scores)) < 0.75 * certificate.required_lead


@pytest.mark.parametrize("affinity", ["kernel", "neighbors"])
def test_clear_clusters_get_a_small_angle_and_narrow_shares(affinity):
    X = TIGHT.draw(20_000, np.random.default_rng(0))
    model = EigenClustering(3, affinity=affinity, n_basis=60, random_state=0, working_memory=8)
    certificate = model.set_params(assume_independent=True).fit(X).certificate_
    assert certificate.sin_angle < 0.08
    assert model.certified_.mean() > 0.99
    assert np.all(certificate.share_upper - certificate.share_lower < 0.035)


@pytest.mark.parametrize("angle", [0.0, 0.2, 0.5, 1.0])
@pytest.mark.parametrize("width", [1, 2])
def test_the_angle_is_sharp_for_directions_that_are_wrong_on_purpose(angle, width):
    # In a plane the tan 2Θ theorem is an equality, so nothing but sampling error hides a fault.
    axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])[:, :width]
    directions = Expansion(Basis(CosineKernel(), np.eye(2)), axes)
    # The operator is diag(0.9, 0.1). Atoms on its axes would give every sample the true eigenvectors.
    population = Population.of(np.array([[3.0, 1], [3, -1]]))

    def sine(seed):
        rng = np.random.default_rng(seed)
        pilot, counted = (Rows(population.draw(n, rng), 1) for n in (300, 3000))
        return cluster_certificate(directions, np.eye(1), pilot, counted, "k", 0, Budget(0.95), rng).sin_angle

    found = [sine(seed) for seed in range(40)]
    assert_covers(np.sum(np.array(found) < np.sin(angle)), 40, 0.05)
    # With one direction, the residual's coarse limit hides the sampling error.
    if width == 2 and 0 < angle < np.pi / 4:
        assert_has_power(lambda seed: sine(seed) < np.sin(angle), 40, 0.05)
    if angle > np.pi / 4:
        assert min(found) == 1
    # With one direction the rest is all residual, whose limit is coarser.
    elif width == 2 or angle < 0.3:
        assert np.mean(found) < np.sin(angle) + 0.12


def test_a_tie_at_the_cut_is_never_certified():
    population = Population.of(10 * np.eye(4))

    def fit(seed):
        model = EigenClustering(3, gamma=1.0, n_basis=30, confidence=0.9, random_state=seed)
        return model.fit(population.draw(400, np.random.default_rng(seed)))

    models = [fit(seed) for seed in range(20)]
    assert_covers(sum(model.certified_.any() for model in models), 20, 0.1)
    # The fourth atom's scores are all rounding noise, yet it must be counted where predict puts it.
    assert_covers(sum(not truth_of(model, population).holds for model in models), 20, 0.1)
    assert_has_power(lambda seed: not truth_of(fit(seed), population).holds, 20, 0.1)


@pytest.mark.parametrize("kernel", ["gaussian", "cosine"])
@pytest.mark.parametrize("rotate", [True, False])
def test_shares_count_what_predict_does_even_where_scores_tie(kernel, rotate):
    population, n = Population.of(np.eye(5), [5, 4, 3, 2, 2]), 400
    for seed in range(6):
        X = population.draw(n, np.random.default_rng(seed))
        model = EigenClustering(
            3, affinity="kernel", kernel=kernel, rotate=rotate, n_basis=40, confidence=0.01, random_state=seed
        ).fit(X)
        counted = split_rows(n, pilot_size("kernel clusters", n), generator(seed)).counted
        shares = np.bincount(model.predict(X[counted]), minlength=3) / len(counted)
        assert np.all((model.certificate_.share_lower <= shares) & (shares <= model.certificate_.share_upper))


@pytest.mark.parametrize(
    ("n_pilot", "settings"),
    [
        (
            pilot_size("kernel clusters", 2600),
            {"n_clusters": 3, "affinity": "kernel", "preprocessor": StandardScaler()},
        ),
        (
            pilot_size("kernel clusters", 2600),
            {"n_clusters": 3, "gamma": [0.03, 0.3], "feature_map": "fourier"},
        ),
        (cluster_pilot_size(2600, 3), {"n_clusters": 3, "affinity": "neighbors"}),
    ],
)
def test_counted_rows_do_not_reach_the_partition(n_pilot, settings):
    X = blobs(2600, np.random.default_rng(0), spread=1.0)[0]
    counted = split_rows(len(X), n_pilot, generator(0)).counted
    changed = X.copy()
    changed[counted] = 3 * X[counted] + 1
    first, second = (
        EigenClustering(n_basis=30, random_state=0, **settings).fit(rows) for rows in (X, changed)
    )
    assert first.certificate_.n == len(counted)
    assert first.certificate_ != second.certificate_
    assert_array_equal(first.cluster_scores(X), second.cluster_scores(X))


def test_the_claims_about_all_the_sets_that_are_tried_share_one_delta(monkeypatch):
    spent = []
    spend = Budget.spend

    def recorded(budget, share=1.0, *, among=1):
        delta = spend(budget, share, among=among)
        spent.append((budget, delta * among))
        return delta

    monkeypatch.setattr(Budget, "spend", recorded)
    rows = sharpened(corners([40, 25, 12, 8, 5]).draw(600, np.random.default_rng(0)))
    EigenClustering(5, gamma=2.0, confidence=0.9, assume_independent=True, random_state=0).fit(rows)
    whole = spent[0][0]
    for_sizes, for_sets = (delta for budget, delta in spent if budget is whole)
    assert len({id(budget) for budget, _ in spent}) > 2
    assert for_sizes + for_sets <= 0.1 + 1e-12
    assert sum(delta for budget, delta in spent if budget is not whole) == pytest.approx(for_sets)
