"""The classifier's certificates against known risks, with all tuning switched on."""

import numpy as np
import pytest
from coverage_check import assert_covers, assert_covers_with_power, assert_has_power
from known_truths import GaussianClasses, naive_gaussian
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr
from scipy.stats import beta
from sklearn.preprocessing import StandardScaler

from kernelpac import MarginSVC
from kernelpac.blocks import Rows
from kernelpac.certificates import classification
from kernelpac.checks.overlap import SeenRows
from kernelpac.core.binomial import kl_upper, mean_upper
from kernelpac.core.classification import bound_training
from kernelpac.core.classification.bound_training import MARGINS, PRIOR_SCALES
from kernelpac.core.classification.learned_features import COUNTS
from kernelpac.core.classification.margin_bounds import PRIOR_VARIANCES
from kernelpac.estimators.classification import margin_search

TWO, FIVE = GaussianClasses(2), GaussianClasses(5, radius=3)
# What a fit has left of δ = 0.05 after paying for its checks.
FIT_DELTA = 0.049


@pytest.fixture
def stated(monkeypatch):
    """The posterior and counted rows of each margin certificate; they define the randomised classifier."""
    calls, original = [], classification.margin_certificate

    def spy(method, posterior, counted, *others):
        calls.append((posterior, counted))
        return original(method, posterior, counted, *others)

    monkeypatch.setattr(classification, "margin_certificate", spy)
    return calls


def fit(X, y, method, seed=0, groups=None, **settings):
    return MarginSVC(certificate=method, random_state=seed, **{"n_basis": 30, **settings}).fit(X, y, groups)


@pytest.mark.parametrize("source", [TWO, FIVE], ids=["two", "five"])
@pytest.mark.slow
def test_the_default_covers_gaussian_classes(source):
    def missed(seed):
        model = fit(*source.draw(160, np.random.default_rng(seed)), "auto", seed)
        return model.certificate_.bound < source.error(model)

    assert_covers_with_power(missed, 40, 0.05)


@pytest.mark.parametrize("method", ["margin", "prior"])
@pytest.mark.parametrize("source", [TWO, FIVE], ids=["two", "five"])
@pytest.mark.slow
def test_margin_bounds_cover_both_classifiers(method, source, stated):
    def missed(seed):
        rng = np.random.default_rng(seed)
        model = fit(*source.draw(400, rng), method, seed, confidence=0.99)
        posterior, certificate = stated[-1][0], model.certificate_
        grid = model.classifier_.space.on(Rows(source.grid)).collect()
        randomised = source.randomised_error(posterior.gibbs_scale * posterior.scores(grid), rng)
        assert certificate.gibbs_bound < 1 - 1 / source.n_classes
        return certificate.bound < source.error(model) or certificate.gibbs_bound < randomised

    assert_covers_with_power(missed, 19, 0.01)


@pytest.mark.parametrize(
    ("method", "feature_map", "n_classes", "runs", "delta"),
    [
        ("auto", "nystrom", 2, 50, 0.05),
        ("margin", "nystrom", 2, 12, 0.01),
        ("margin", "fourier", 3, 12, 0.01),
        ("prior", "nystrom", 3, 30, 0.01),
    ],
)
@pytest.mark.slow
def test_random_labels_in_many_dimensions_are_not_certified_below_chance(
    method, feature_map, n_classes, runs, delta
):
    def missed(seed):
        rng = np.random.default_rng(seed)
        X, y = rng.standard_normal((100, 60)), rng.integers(n_classes, size=100)
        found = fit(
            X, y, method, seed, confidence=1 - delta, feature_map=feature_map, n_basis=100
        ).certificate_
        return min(found.bound, found.gibbs_bound or 1) < 1 - 1 / n_classes

    assert_covers_with_power(missed, runs, delta)


@pytest.mark.parametrize(
    ("method", "source", "room", "gibbs_room"),
    [
        ("auto", TWO, 0.05, None),
        ("auto", FIVE, 0.05, None),
        ("margin", TWO, 0.28, 0.12),
        ("margin", FIVE, 0.4, 0.2),
        ("prior", TWO, 0.1, 0.1),
        ("prior", FIVE, 0.1, 0.1),
    ],
)
def test_bounds_come_close_to_the_best_possible_error(method, source, room, gibbs_room):
    model = fit(*source.draw(4000, np.random.default_rng(0)), method, n_basis=60)
    assert source.error(model) < source.bayes_error + 0.02
    assert model.certificate_.bound < source.bayes_error + room
    assert gibbs_room is None or model.certificate_.gibbs_bound < source.bayes_error + gibbs_room


def uneven_groups(n_groups, rng):
    """Half the groups are one row with a random label, half are six close rows with their true label."""
    centres, labels = TWO.draw(n_groups, rng)
    lone = rng.random(n_groups) < 0.5
    labels[lone] = rng.integers(2, size=lone.sum())
    groups = rng.permutation(np.repeat(np.arange(n_groups), np.where(lone, 1, 6)))
    return centres[groups] + 1e-4 * rng.standard_normal((len(groups), 2)), labels[groups], groups


@pytest.mark.parametrize(("method", "most"), [("holdout", 0.42), ("margin", 0.95), ("prior", 0.56)])
@pytest.mark.slow
def test_with_groups_the_bound_is_tight(method, most):
    samples = (uneven_groups(400, np.random.default_rng(seed)) for seed in range(10))
    models = [fit(X, y, method, 0, groups, confidence=0.8) for X, y, groups in samples]
    assert np.mean([model.certificate_.bound for model in models]) < most


@pytest.mark.parametrize("method", ["holdout", "margin", "prior"])
@pytest.mark.slow
def test_with_groups_the_error_of_a_new_group_is_covered(method):
    # Averaging over rows would see an error near 0.17, where a new group's is near 0.31.
    def missed(seed):
        X, y, groups = uneven_groups(400, np.random.default_rng(seed))
        model = fit(X, y, method, seed, groups, confidence=0.99)
        assert model.certificate_.n == len(set(groups[model.counted_rows_]))
        return model.certificate_.bound < 0.25 + TWO.error(model) / 2

    assert_covers_with_power(missed, 30, 0.01)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.slow
def test_certify_and_class_bounds_cover_and_are_tight(grouped):
    model = fit(*FIVE.draw(300, np.random.default_rng(1000)), None, confidence=0.8)
    errors = FIVE.class_errors(model.predict(FIVE.grid))

    def fresh(seed):
        X, y = FIVE.draw(500, np.random.default_rng(seed))
        return (np.tile(X, (3, 1)), np.tile(y, 3), np.tile(np.arange(500), 3)) if grouped else (X, y)

    bounds = [model.certify(*fresh(seed)).bound for seed in range(150)]
    by_class = [model.class_bounds(*fresh(seed)) for seed in range(150)]
    assert_covers(np.sum(np.array(bounds) < errors.mean()), 150, 0.2)
    assert_has_power(lambda seed: model.certify(*fresh(seed)).bound < errors.mean(), 150, 0.2)
    assert_covers(np.any(by_class < errors, axis=1).sum(), 150, 0.2)
    assert_has_power(lambda seed: np.any(model.class_bounds(*fresh(seed)) < errors), 150, 0.2)
    assert np.mean(bounds) < errors.mean() + 0.03
    assert np.all(np.mean(by_class, axis=0) < errors + 0.11)


def test_the_holdout_bound_is_clopper_pearson_on_what_predict_does():
    X, y = FIVE.draw(500, np.random.default_rng(0))
    model = fit(X, y, "holdout")
    X, y = X[model.counted_rows_], y[model.counted_rows_]
    wrong = model.predict(X) != y
    assert (model.certificate_.n, model.certificate_.observed) == (len(y), pytest.approx(wrong.mean()))
    assert model.certificate_.bound == pytest.approx(beta.ppf(1 - FIT_DELTA, wrong.sum() + 1, (~wrong).sum()))
    model.seen_ = SeenRows(np.arange(0))  # It would drop these rows, which were given to fit.
    assert model.certify(X, y).bound == pytest.approx(beta.ppf(0.95, wrong.sum() + 1, (~wrong).sum()))
    expected = [beta.ppf(0.99, wrong[y == c].sum() + 1, (~wrong[y == c]).sum()) for c in range(5)]
    assert_allclose(model.class_bounds(X, y), expected)
    assert model.class_bounds(X[y > 0], y[y > 0])[0] == 1


def test_a_grouped_holdout_averages_within_groups_and_uses_the_kl_limit():
    X, y, groups = uneven_groups(200, np.random.default_rng(0))
    model = fit(X, y, "holdout", groups=groups)
    wrong = model.predict(X) != y
    means = [wrong[groups == group].mean() for group in set(groups[model.counted_rows_])]
    assert model.certificate_.bound == pytest.approx(mean_upper(np.mean(means), len(means), FIT_DELTA))
    assert "new group" in str(model.certificate_)


@pytest.mark.filterwarnings("ignore:.*[Rr]are classes")
@pytest.mark.parametrize(("method", "choices"), [("margin", 3), ("prior", len(PRIOR_SCALES))])
def test_margin_bounds_recomputed_from_the_deployed_model(method, choices, stated):
    X, y = TWO.draw(1000, np.random.default_rng(0))
    counted = fit(X, y, method).counted_rows_
    # A class that the pilot never shows must count as an error.
    y[counted[:20]] = 2
    model = fit(X, y, method, gamma=[0.1, 0.3, 1.0])
    posterior, n = stated[-1][0], len(counted)
    assert_array_equal(model.counted_rows_, counted)
    assert posterior.margin in MARGINS

    basis = model.classifier_.scores.basis
    matrix = naive_gaussian(basis.landmarks, basis.landmarks, model.gamma_)
    matrix = (matrix + basis.intercept) / (1 + basis.intercept)
    shift = model.classifier_.scores.coefficients if method == "margin" else posterior.shift
    scores = model.decision_function(X[counted])
    lead = np.where(y[counted] == 1, 1, -1) * (scores[:, 1] - scores[:, 0])

    def perturbed(scale, margin):
        risk = np.where(y[counted] == 2, 1, ndtr((margin - scale * lead) / np.sqrt(2))).mean()
        divergence = scale**2 * np.trace(shift.T @ matrix @ shift) / 2
        return kl_upper(risk, (divergence + np.log(2 * np.sqrt(n) * choices * len(MARGINS) / FIT_DELTA)) / n)

    certificate = model.certificate_
    assert certificate.bound == pytest.approx(
        perturbed(1, posterior.margin) / ndtr(posterior.margin / 2**0.5)
    )
    assert certificate.gibbs_bound == pytest.approx(perturbed(posterior.gibbs_scale, 0))
    assert certificate.observed == pytest.approx(np.mean(model.predict(X[counted]) != y[counted]))
    # Scaling θ would move a learned prior's centre off its grid.
    assert method == "margin" or posterior.gibbs_scale == 1


def with_other_counted_rows(X, y, counted):
    rng = np.random.default_rng(99)
    X, y = X.copy(), y.copy()
    X[counted] = 1 + 3 * X[rng.permutation(counted)]
    y[counted] = rng.permutation(y[counted])
    # A new class that sorts first would renumber all the others.
    y[counted[:5]] = -1
    return X, y


@pytest.mark.filterwarnings("ignore:.*[Rr]are classes")
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"n_basis": "auto"},
        {"feature_map": "fourier"},
        {"preprocessor": StandardScaler()},
        {"gamma": [0.1, 1.0], "C": [0.1, 10.0]},
        {"groups": np.arange(300) % 100},
    ],
    ids=lambda settings: "-".join(settings),
)
@pytest.mark.usefixtures("sides_by_position")
def test_counted_rows_do_not_reach_a_holdout_model(settings):
    X, y = FIVE.draw(300, np.random.default_rng(0))
    first = fit(X, y, "auto", **settings)
    second = fit(*with_other_counted_rows(X, y, first.counted_rows_), "auto", **settings)
    assert_array_equal(first.counted_rows_, second.counted_rows_)
    assert_array_equal(first.decision_function(X), second.decision_function(X)[:, 1:])
    assert_array_equal(first.predict(FIVE.grid), second.predict(FIVE.grid))
    assert second.certificate_.bound > 0.7


@pytest.mark.filterwarnings("ignore:.*[Rr]are classes")
@pytest.mark.usefixtures("sides_by_position")
def test_counted_rows_do_not_reach_the_principal_axes():
    rng = np.random.default_rng(0)
    X, y = FIVE.draw(6500, rng)
    X = X @ rng.standard_normal((2, 400))
    first = fit(X, y, "holdout", C=1.0)
    second = fit(*with_other_counted_rows(X, y, first.counted_rows_), "holdout", C=1.0)
    assert first.classifier_.space.projection is not None
    assert_array_equal(first.decision_function(X[:50]), second.decision_function(X[:50])[:, 1:])


@pytest.mark.filterwarnings("ignore:.*[Rr]are classes")
@pytest.mark.parametrize("feature_map", ["nystrom", "fourier"])
@pytest.mark.usefixtures("sides_by_position")
def test_counted_rows_only_pick_a_margin_kernel_from_a_grid_that_is_paid_for(
    feature_map, stated, monkeypatch
):
    grids, original = [], bound_training.train_over_kernels
    monkeypatch.setattr(
        bound_training,
        "train_over_kernels",
        lambda kernels, *rest: grids.append(kernels) or original(kernels, *rest),
    )
    families, learn = [], margin_search.principal_features
    monkeypatch.setattr(
        margin_search, "principal_features", lambda *given: families.append(learn(*given)) or families[-1]
    )
    X, y = TWO.draw(300, np.random.default_rng(0))
    settings = {"feature_map": feature_map, "preprocessor": StandardScaler()}
    first = fit(X, y, "margin", **settings)
    second = fit(*with_other_counted_rows(X, y, first.counted_rows_), "margin", **settings)
    assert_array_equal(first.preprocessor_.transform(X), second.preprocessor_.transform(X))
    for one, other in zip(*grids, strict=True):
        assert_array_equal(one(X[:20], X[:20]), other(X[:20], X[:20]))
    # With landmarks, half of δ goes to learned kernels: two families of them, for so few rows.
    if second.embedding_ is None:
        assert second.classifier_.scores.basis.kernel in grids[1]
        choices = len(grids[1]) * (2 if feature_map == "nystrom" else 1)
    else:
        choices = 2 * 2 * len(COUNTS) * len(PRIOR_VARIANCES)
    assert stated[-1][1].delta == pytest.approx(FIT_DELTA / choices / len(MARGINS))
    for one, other in zip(families[:2], families[2:], strict=True):
        assert_array_equal(one(X), other(X))
    assert -1 not in second.predict(X)


@pytest.mark.filterwarnings("ignore:.*[Rr]are classes")
@pytest.mark.usefixtures("sides_by_position")
def test_counted_rows_do_not_reach_a_learned_prior(stated):
    X, y = TWO.draw(300, np.random.default_rng(0))
    counted = fit(X, y, "prior").counted_rows_
    fit(*with_other_counted_rows(X, y, counted), "prior")
    one, other = ((p.scores(X) - p.scores.basis.design(X) @ p.shift) for p, _ in stated)
    ratio = np.linalg.norm(one) / np.linalg.norm(other)
    assert any(ratio == pytest.approx(a / b) for a in PRIOR_SCALES for b in PRIOR_SCALES)
    assert_allclose(one, ratio * other, atol=1e-6)
