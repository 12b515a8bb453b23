import numpy as np
import pytest
from coverage_check import assert_covers
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.optimize import approx_fprime, brentq
from scipy.special import ndtr

from kernelpac import catoni_bound, catoni_hinge_bound, catoni_kl_bound
from kernelpac.core.classification.bound_training import noisy_margin_loss
from kernelpac.core.classification.margin_bounds import deployed_bound, leads, miss_probability

BOUNDS = [catoni_bound, catoni_hinge_bound, catoni_kl_bound]
# Half the margins are 1.5 and half are 2, with β = 4, ‖θ‖² = 9 and n = 1,000.
MARGINS = np.repeat([1.5, 2.0], 500)
TAIL_1, TAIL_2 = 0.15865525393, 0.02275013195


@pytest.mark.parametrize(
    ("bound", "risk"), [(catoni_bound, (TAIL_1 + TAIL_2) / 2), (catoni_hinge_bound, 0.25 + TAIL_2)]
)
def test_the_literal_forms_by_hand(bound, risk):
    def inverse_phi(lam):
        return (1 - np.exp(-lam * (risk + (18 + np.log(2 / 0.05)) / (1000 * lam)))) / (1 - np.exp(-lam))

    expected = min(inverse_phi(0.5), inverse_phi(2)) / (1 - TAIL_2)
    assert bound(MARGINS, 9, beta=4, lambdas=[0.5, 2]) == pytest.approx(expected)


def test_the_kl_form_by_hand():
    q, budget = (TAIL_1 + TAIL_2) / 2, (18 + np.log(2 * np.sqrt(1000) / 0.05)) / 1000
    root = brentq(lambda p: q * np.log(q / p) + (1 - q) * np.log((1 - q) / (1 - p)) - budget, q, 0.99)
    assert catoni_kl_bound(MARGINS, 9, beta=4) == pytest.approx(root / (1 - TAIL_2))


@pytest.mark.parametrize("beta", [0.5, 4, 30])
def test_the_hinge_form_is_never_tighter(beta):
    for centre in (1, 2, 3, 5):
        margins = np.random.default_rng(0).normal(centre, 0.5, 50_000)
        assert catoni_bound(margins, 64, beta=beta) < catoni_hinge_bound(margins, 64, beta=beta) + 1e-12


@pytest.mark.parametrize("bound", BOUNDS)
def test_less_evidence_gives_a_larger_bound(bound):
    base = bound(MARGINS, 9, beta=4)
    assert base < bound(MARGINS[::2], 9, beta=4)
    assert base < bound(MARGINS - 0.2, 9, beta=4)
    assert base < bound(MARGINS, 16, beta=4)
    assert base < bound(MARGINS, 9, beta=4, confidence=0.999)
    assert bound(-MARGINS, 9, beta=4) == bound(MARGINS, np.inf, beta=4) == 1


@pytest.mark.parametrize("bound", BOUNDS)
@pytest.mark.parametrize(("n", "dimension", "shift", "most"), [(2000, 5, 2.5, 0.45), (100, 400, 0, 1)])
def test_they_cover_a_trained_direction(bound, n, dimension, shift, most):
    # With no shift the direction separates its own rows, and errs on half of all others.
    misses, found = 0, []
    for seed in range(30):
        signed = np.random.default_rng(seed).standard_normal((n, dimension)) + shift * np.eye(dimension)[0]
        unit = signed / np.linalg.norm(signed, axis=1, keepdims=True)
        direction = unit.mean(axis=0) / np.linalg.norm(unit.mean(axis=0))
        norms = np.geomspace(1, 100, 12)
        found.append(min(bound(size * unit @ direction, size**2, beta=2, confidence=0.7) for size in norms))
        misses += found[-1] < ndtr(-shift * direction[0])
    assert_covers(misses, 30, 0.3)
    assert max(found) <= most


@pytest.mark.parametrize("bound", BOUNDS)
@pytest.mark.parametrize(
    ("margins", "norm", "options"),
    [
        ([], 1, {}),
        ([np.nan], 1, {}),
        ([[0.5]], 1, {}),
        ([3], 4, {}),
        ([0.5], np.nan, {}),
        ([0.5], 1, {"beta": 0}),
        ([0.5], 1, {"confidence": 95}),
    ],
)
def test_impossible_arguments_are_refused(bound, margins, norm, options):
    with pytest.raises(ValueError, match=r"margin|squared_norm"):
        bound(margins, norm, **{"beta": 1, **options})


def test_leads_skip_the_own_class():
    assert_array_equal(leads(np.array([[3.0, 1, 0], [3, 1, 0]]), np.array([0, 1])), [[2, 3], [-2, 1]])


@pytest.mark.parametrize("n_classes", [2, 3, 10, 200])
def test_the_quadrature_is_accurate_and_never_too_small(n_classes):
    rng = np.random.default_rng(0)
    lead = rng.normal(size=(6, n_classes - 1)) + np.array([-8, 0, 2, 4, 6, 12])[:, None]
    lead = np.vstack([lead, np.zeros(n_classes - 1)])

    def wins(z, row):
        return np.exp(-z * z / 2) / np.sqrt(2 * np.pi) * ndtr(z + row).prod()

    exact = np.array([1 - quad(wins, -12, 12, args=(row,), epsabs=1e-13, epsrel=1e-13)[0] for row in lead])
    excess = miss_probability(lead) - exact
    assert exact[-1] == pytest.approx(1 - 1 / n_classes)
    assert np.all((excess > -1e-12) & (excess < 2e-8))


def test_the_miss_probability_is_that_of_noisy_scores():
    scores = np.array([2.0, 1.5, 0.0, -1.0])
    noisy = scores + np.random.default_rng(0).standard_normal((400_000, 4))
    observed = np.mean(noisy[:, 0] - noisy[:, 1:].max(axis=1) < 0.5)
    assert miss_probability(leads(scores[None], np.array([0])) - 0.5)[0] == pytest.approx(observed, abs=0.004)


@pytest.mark.parametrize("margin", [0, 1, 3])
def test_the_step_to_the_deployed_model_is_exact_for_a_tie(margin):
    missed = miss_probability(np.array([[-margin]]))[0]
    assert deployed_bound(0.3 * missed, margin) == pytest.approx(0.3)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_training_loss_follows_the_bound_and_has_the_right_gradient(n_classes):
    rng = np.random.default_rng(0)
    scores, codes, weights = rng.normal(size=(6, n_classes)), rng.integers(n_classes, size=6), rng.random(6)
    loss, gradient = noisy_margin_loss(0.5, scores, codes, weights)
    numeric = approx_fprime(
        scores.ravel(), lambda flat: noisy_margin_loss(0.5, flat.reshape(6, -1), codes, weights)[0], 1e-3
    )
    assert loss == pytest.approx(weights @ miss_probability(leads(scores, codes) - 0.5), rel=0.01)
    # The loss is in single precision, so its differences have three digits.
    assert_allclose(gradient.ravel(), numeric, atol=5e-4)
