import numpy as np
import pytest
from coverage_check import assert_covers, assert_covers_with_power, assert_has_power, too_many

from kernelpac import RobustCovariance, catoni_energy_bound, catoni_energy_interval
from kernelpac.core.covariance.directional import sure_share

pytestmark = pytest.mark.filterwarnings("ignore:The (sample's kurtosis|rows do not look)")
E = np.e
SPIKE = 0.02
# Each law has mean zero and identity covariance, with its true kurtosis over all directions.
LAWS = {
    "gaussian": (3, lambda rng, shape: rng.standard_normal(shape)),
    "student": (
        9,
        lambda rng, shape: rng.standard_normal(shape) * np.sqrt(3 / rng.chisquare(5, (shape[0], 1))),
    ),
    "log-normal": (
        E**4 + 2 * E**3 + 3 * E**2 - 3,
        lambda rng, shape: (rng.lognormal(size=shape) - E**0.5) / np.sqrt(E * (E - 1)),
    ),
    "spikes": (
        (1 - 3 * SPIKE * (1 - SPIKE)) / (SPIKE * (1 - SPIKE)),
        lambda rng, shape: ((rng.random(shape) < SPIKE) - SPIKE) / np.sqrt(SPIKE * (1 - SPIKE)),
    ),
}


def run(law, n, values, mean, seed, **settings):
    kurtosis, draw = LAWS[law]
    X = draw(np.random.default_rng(seed), (n, len(values))) * np.sqrt(values) + (mean or 0)
    model = RobustCovariance(kurtosis_bound=kurtosis, assume_centered=mean is None, random_state=seed)
    return model.set_params(**settings).fit(X)


def misses(model, values):
    found, truth = model.certificate_, np.diag(values)
    # Limits that cross leave the certificate empty, and one of them was false.
    if found.vacuous:
        return True
    sines = [np.linalg.norm(model.components_[:k, k:], 2) for k in range(1, min(3, len(values)))]
    return bool(
        np.linalg.eigvalsh(truth - found.lower_matrix)[0] < 0
        or np.linalg.eigvalsh(found.upper_matrix - truth)[0] < 0
        or np.any((values < found.lower) | (values > found.upper))
        or np.any(sines > found.sin_angles[: len(sines)] + 1e-12)
    )


@pytest.mark.parametrize("mean", [None, 1000.0])
@pytest.mark.parametrize("law", LAWS)
def test_the_sandwich_covers(law, mean):
    values = np.array([9.0, 1.0, 1.0])
    assert_covers_with_power(
        lambda seed: misses(run(law, 4000, values, mean, seed, confidence=0.9), values), 15, 0.1
    )


@pytest.mark.parametrize("mean", [None, 5.0])
@pytest.mark.slow
def test_one_column_covers_where_the_bound_has_least_slack(mean):
    values = np.ones(1)
    assert_covers_with_power(
        lambda seed: misses(run("gaussian", 300, values, mean, seed, confidence=0.7), values), 100, 0.3
    )


def test_the_leading_eigenvalue_is_covered_with_more_columns_than_rows():
    values = np.r_[200.0, np.full(259, 0.2)]
    assert_covers_with_power(
        lambda seed: misses(run("gaussian", 250, values, 3.0, seed, confidence=0.95), values), 8, 0.05
    )


@pytest.mark.parametrize(("law", "width"), [("gaussian", 0.23), ("student", 0.42)])
def test_intervals_are_tight_and_an_unknown_mean_costs_under_half(law, width):
    values = 1 / np.arange(1, 11)
    known, unknown = (run(law, 10_000, values, mean, 0).certificate_ for mean in (None, 7.0))
    known, unknown = (np.max((c.upper - c.lower) / 2 / values) for c in (known, unknown))
    assert known < width
    assert known < unknown < 1.5 * known


def test_a_clear_gap_gets_a_small_angle_and_a_tie_gets_none():
    sines = run("gaussian", 10_000, np.array([9.0, 1.0, 1.0]), None, 0).certificate_.sin_angles
    assert sines[0] < 0.06
    assert list(sines[1:]) == [1, 0]


def test_a_rare_column_that_the_pilot_missed_is_not_certified_as_zero():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.standard_normal(30_000), rng.random(30_000) < 5e-4])
        found = (
            RobustCovariance(kurtosis_bound=2000, assume_centered=True, random_state=seed).fit(X).certificate_
        )
        low, high = found.energy_interval([0, 1])
        assert low <= 5e-4 <= high


def test_the_talks_bound_has_its_known_values():
    assert catoni_energy_bound(10_000, 10, 3) == pytest.approx(1.30, abs=0.005)
    assert catoni_energy_bound(10_000, 10, 9) == pytest.approx(2.29, abs=0.005)
    assert catoni_energy_interval(np.ones((100, 2)), [1, 0], 3) == (0, np.inf)


def test_the_talks_interval_covers_once_it_exists():
    samples = [np.random.default_rng(seed).standard_normal((30_000, 2)) for seed in range(20)]
    lower, upper = np.transpose([catoni_energy_interval(X, [3, 4], 3) for X in samples])
    assert_covers(np.sum((lower > 25) | (upper < 25)), 20, 0.05)
    assert np.all(upper - lower < 25)
    # The whole width is the confidence term.
    assert too_many(np.sum(~np.isclose((lower + upper) / 2, 25)), 20, 0.05)


@pytest.mark.parametrize("mean", [None, 7.0])
@pytest.mark.parametrize("law", ["gaussian", "student"])
def test_limits_without_the_dimension_cover_the_eigenvalues_and_their_shares(law, mean):
    values = 1 / np.arange(1, 13)
    shares = np.cumsum(values)[:3] / values.sum()

    def missed(seed):
        found = run(law, 600, values, mean, seed, n_components=3, confidence=0.9).certificate_
        return found.vacuous or np.any(
            (values[:3] < found.lower)
            | (values[:3] > found.upper)
            | (shares < found.explained_lower)
            | (shares > found.explained_upper)
        )

    assert_covers_with_power(missed, 15, 0.1)


def test_many_columns_do_not_widen_the_leading_limits():
    values = 1 / np.arange(1, 101)
    found = run("student", 2500, values, None, 0, n_components=3).certificate_
    assert np.max((found.upper - found.lower) / 2 / values[:3]) < 0.35


@pytest.mark.parametrize("centered", [True, False])
def test_the_worst_law_uses_up_the_upper_limits_slack(centered):
    # A coin with the whole kurtosis in one rare value is the law for which the inequality is sharp.
    coins = np.random.default_rng(0).choice([-3.0, 0.0, 3.0], (4000, 400), p=[1 / 18, 8 / 9, 1 / 18])
    variances = np.mean(coins**2, axis=1) if centered else coins.var(axis=1, ddof=1)
    share = sure_share(9, 400, 0.1, centered=centered)
    assert_covers(np.sum(variances < share), 4000, 0.1)
    assert_has_power(lambda seed: variances[seed] < sure_share(9, 400, 0.1, centered=centered), 4000, 0.1)
    assert np.mean(variances < share + 0.2) > 0.1


def test_past_the_limit_on_columns_no_square_matrix_is_formed():
    values = np.r_[400.0, 100.0, np.full(10_001, 0.01)]
    model = run("gaussian", 300, values, 3.0, 0, n_components=2)
    found = model.certificate_
    assert (model.covariance_, found.lower_matrix, model.components_.shape) == (None, None, (2, 10_003))
    assert np.all(
        (values[:2] / 3 < found.lower)
        & (found.lower < values[:2])
        & (values[:2] < found.upper)
        & (found.upper < 2 * values[:2])
    )
    assert found.energy_interval(np.eye(1, 10_003)[0]) == (0, found.upper[0])
    with pytest.raises(ValueError, match="n_components"):
        RobustCovariance().fit(np.zeros((3, 10_001)))
