import json
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.covariance import EmpiricalCovariance

from kernelpac import RobustCovariance, load, save


def gaussian(n, d, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d))


def student(n, d, seed, df=4.5):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, d)) * np.sqrt((df - 2) / rng.chisquare(df, (n, 1)))


def test_it_stands_in_for_the_empirical_covariance():
    X = gaussian(2000, 4) @ gaussian(4, 4, 1) + 5
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model, plain = RobustCovariance(kurtosis_bound=3, random_state=0).fit(X), EmpiricalCovariance().fit(X)
    assert_allclose(model.covariance_, plain.covariance_, atol=0.02)
    assert_allclose(model.precision_ @ model.covariance_, np.eye(4), atol=1e-9)
    assert_allclose(model.mahalanobis(X), plain.mahalanobis(X), rtol=0.02, atol=0.02)
    assert model.score(X) == pytest.approx(plain.score(X), abs=0.01)
    assert_allclose(model.transform(X).var(axis=0), model.eigenvalues_, rtol=0.01)


@pytest.mark.filterwarnings("ignore:The rows do not look")
@pytest.mark.parametrize(("n", "d", "runs"), [(300, 10, 60), (1500, 50, 15)])
def test_heavy_tails_cost_less_than_with_the_sample_covariance(n, d, runs):
    errors = np.zeros(2)
    for seed in range(runs):
        X = student(n, d, seed)
        errors += [
            np.sum((m.fit(X).covariance_ - np.eye(d)) ** 2)
            for m in (RobustCovariance(), EmpiricalCovariance())
        ]
    assert errors[0] < 0.8 * errors[1]


@pytest.mark.parametrize("d", [3, 60])
def test_a_wild_row_is_down_weighted_and_moves_little(d):
    X = gaussian(2000, d)
    X[7] = 1e6
    model = RobustCovariance().fit(X)
    assert model.weights_[7] < 1e-6 < 0.9 < np.median(model.weights_)
    assert np.abs(model.location_).max() < 0.1
    assert model.eigenvalues_[0] < 2.5


def test_units_of_columns_do_not_matter():
    X, units = student(500, 3, 0) @ gaussian(3, 3), np.array([1e-6, 1, 1e6])
    plain, scaled = (RobustCovariance(random_state=0).fit(rows) for rows in (X, X * units))
    assert_allclose(scaled.covariance_ / np.outer(units, units), plain.covariance_, rtol=1e-6)
    assert_allclose(scaled.mahalanobis(X * units), plain.mahalanobis(X), rtol=1e-6)


@pytest.mark.parametrize(
    ("X", "rank"),
    [
        (np.array([[1.0]] * 8 + [[2.0], [5.0]]), 1),
        (np.zeros((50, 3)), 0),
        (gaussian(10, 20), 9),
        (np.ones((1, 2)), 0),
    ],
    ids=["ties", "zeros", "wide", "one row"],
)
def test_degenerate_samples_get_their_rank_and_an_honest_certificate(X, rank):
    model = RobustCovariance(random_state=0).fit(X)
    assert np.linalg.eigvalsh(model.covariance_)[0] >= -1e-12
    assert model.rank_ == rank
    assert model.certificate_.vacuous
    assert json.loads(json.dumps(model.certificate_.to_dict(), allow_nan=False))["lower"][0] == 0


def test_a_vacuous_certificate_forecasts_enough_rows():
    small = RobustCovariance(kurtosis_bound=9, random_state=0).fit(student(60, 10, 0, df=5)).certificate_
    assert f"roughly {small.n_needed:,} rows" in str(small)
    assert small.n_needed < 2000
    enough = student(small.n_needed, 10, 1, df=5)
    assert not RobustCovariance(kurtosis_bound=9, random_state=0).fit(enough).certificate_.vacuous


def test_the_sentence_says_what_the_upper_limits_are_about():
    X = gaussian(2000, 3)
    assert "3 (as given)" in str(RobustCovariance(kurtosis_bound=3).fit(X).certificate_)
    assert "pulled in to a cap" in str(RobustCovariance().fit(X).certificate_)


def test_the_kurtosis_search_finds_a_hidden_direction():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((8000, 12))
    X[:, 0] = rng.choice([-1, 0, 1], 8000, p=[0.025, 0.95, 0.025]) * np.sqrt(20)
    X = X @ np.linalg.qr(gaussian(12, 12))[0]
    with pytest.warns(UserWarning, match="kurtosis"):
        RobustCovariance(kurtosis_bound=5, random_state=0).fit(X)


def test_garch_returns_are_certified_for_their_period():
    returns, variance = gaussian(2500, 3), 1.0
    for row in returns:
        row *= np.sqrt(variance)
        variance = 0.05 + 0.1 * row[0] ** 2 + 0.85 * variance
    with pytest.warns(UserWarning, match="the limits are about their period"):
        found = RobustCovariance().fit(returns).certificate_
    assert found.serially_dependent
    assert "This describes that period, and is no forecast" in str(found)


def test_a_saved_model_keeps_its_certificate(tmp_path):
    model = RobustCovariance(2, random_state=0).fit(gaussian(1000, 4))
    save(model, tmp_path / "model.kpac")
    loaded = load(tmp_path / "model.kpac").certificate_
    assert loaded == model.certificate_
    assert loaded.energy_interval(np.ones(4)) == model.certificate_.energy_interval(np.ones(4))


@pytest.mark.parametrize(
    ("settings", "cause"), [({"kurtosis_bound": 0.5}, "excess"), ({"n_components": 9}, "exceeds")]
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        RobustCovariance(**settings).fit(gaussian(30, 2))


def test_one_wild_cell_leaves_the_estimate_whole():
    X = gaussian(300, 10)
    X[5, 0] = 1e9
    model = RobustCovariance().fit(X)
    assert model.rank_ == 10
    assert model.eigenvalues_[0] < 3


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (gaussian(30, 2) * 1e140, "square"),
        (gaussian(30, 2) * 1e-160, "square"),
        (2**60 + np.eye(30, 2, dtype=int), "offset"),
    ],
)
def test_values_that_float64_would_get_wrong_are_refused(X, cause):
    with pytest.raises(ValueError, match=cause):
        RobustCovariance().fit(X)


def test_limits_survive_extreme_scales():
    X = gaussian(3000, 2) * [2, 1]
    plain, tiny = (
        RobustCovariance(kurtosis_bound=3, random_state=0).fit(X * s).certificate_ for s in (1, 1e-90)
    )
    assert_allclose(tiny.sin_angles, plain.sin_angles, rtol=1e-6)
    assert plain.energy_interval([1e160, -2e160])[1] == np.inf


def test_the_kurtosis_condition_is_never_rounded_up():
    assert "exceeds 3 (as given)" in str(
        RobustCovariance(kurtosis_bound=3.001).fit(gaussian(2000, 2)).certificate_
    )


def test_a_contradicted_kurtosis_bound_gives_no_upper_limit():
    X = (np.random.default_rng(0).random((20_000, 1)) < 0.002).astype(float)
    with pytest.warns(UserWarning, match="kurtosis"):
        found = RobustCovariance(kurtosis_bound=1, assume_centered=True, random_state=0).fit(X).certificate_
    assert found.upper[0] == np.inf
    assert found.vacuous
    assert "kurtosis clearly exceeds the bound" in str(found)


def test_the_forecast_allows_for_many_columns():
    needed = (
        RobustCovariance(1, kurtosis_bound=3, random_state=0).fit(gaussian(60, 150)).certificate_.n_needed
    )
    assert (
        not RobustCovariance(1, kurtosis_bound=3, random_state=0)
        .fit(gaussian(needed, 150))
        .certificate_.vacuous
    )
