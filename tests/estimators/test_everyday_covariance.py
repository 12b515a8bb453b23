"""What an analyst needs of `RobustCovariance`: the number of factors, tables with gaps, and wide tables."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kernelpac import RobustCovariance, load, save
from kernelpac.core.covariance import low_rank
from kernelpac.core.covariance.moments import whitener


def fitted(X, n_components=None, groups=None, **options):
    model = RobustCovariance(n_components, assume_independent=True, random_state=0, **options)
    return model.fit(X, groups=groups)


def planted(n, d, variances, seed=0):
    rng = np.random.default_rng(seed)
    directions = np.linalg.qr(rng.normal(size=(d, len(variances))))[0].T
    return rng.normal(size=(n, d)) + rng.normal(size=(n, len(variances))) * np.sqrt(variances) @ directions


def with_gaps(X, share, seed=0):
    return np.where(np.random.default_rng(seed + 100).random(X.shape) < share, np.nan, X)


def survey(n):
    """Thirty answers from 1 to 5, which measure three things."""
    rng = np.random.default_rng(0)
    opinions = 0.75 * np.repeat(rng.normal(size=(n, 3)), 10, axis=1) + 0.66 * rng.normal(size=(n, 30))
    return np.digitize(opinions, [-1.3, -0.5, 0.5, 1.3]) + 1.0


@pytest.mark.parametrize("variances", [[19, 11, 7, 4, 3], [30], []])
def test_the_rank_is_the_number_planted(variances):
    ranks = [fitted(planted(200, 50, variances, seed), 1).estimated_rank_ for seed in range(5)]
    assert ranks.count(len(variances)) >= 4


def test_returns_have_their_factors_and_none_once_each_column_is_shuffled():
    rng = np.random.default_rng(0)
    market = rng.standard_t(4, (1000, 1))
    sectors = np.repeat(rng.standard_t(4, (1000, 3)), [7, 7, 6], axis=1)
    returns = (market + sectors + rng.standard_t(4, (1000, 20))) * np.geomspace(0.01, 0.05, 20)
    assert fitted(returns).estimated_rank_ == 3
    assert fitted(rng.permuted(returns, axis=0)).estimated_rank_ == 0


def test_one_strong_factor_in_ten_standardised_columns_counts_once():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 1)) * np.linspace(1, 4, 10) + rng.normal(size=(500, 10))
    assert fitted(X, standardize=True).estimated_rank_ == 1
    assert fitted(np.column_stack([X, np.ones(500)])).estimated_rank_ == 1


def test_repeated_rows_of_a_group_and_shared_gaps_are_no_factors():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 10)
    X = rng.normal(size=(40, 12))[groups] + 0.1 * rng.normal(size=(400, 12))
    assert fitted(X, groups=groups).estimated_rank_ == 0
    X = rng.integers(1, 6, (400, 12)).astype(float)
    X[:320, :8] = np.nan
    assert fitted(X).estimated_rank_ == 0


@pytest.mark.parametrize(("n", "d"), [(300, 4), (500, 40), (100, 400)])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_tenth_of_empty_cells_hardly_moves_the_leading_eigenvalues(n, d, standardize):
    X = planted(n, d, [d, d / 2, d / 4]) * np.linspace(1, 3, d) + 50
    full, gapped = (fitted(rows, 3, standardize=standardize) for rows in (X, with_gaps(X, 0.1)))
    assert_allclose(gapped.eigenvalues_, full.eigenvalues_, rtol=0.1)
    scores = gapped.transform(with_gaps(X, 0.1))
    assert abs(np.corrcoef(scores[:, 0], full.transform(X)[:, 0])[0, 1]) > 0.95


def test_filling_gaps_does_not_turn_noise_into_factors():
    X = planted(100, 400, [])
    assert_allclose(fitted(with_gaps(X, 0.1), 3).eigenvalues_, fitted(X, 3).eigenvalues_, rtol=0.05)


def test_a_survey_with_hardly_a_complete_row_gives_its_three_factors():
    answers = survey(600)
    gapped = pd.DataFrame(with_gaps(answers, 0.12)).add_prefix("q").astype("Int64")
    model = RobustCovariance(5, random_state=0).fit(gapped)
    assert model.estimated_rank_ == 3
    assert_allclose(model.eigenvalues_[:3], fitted(answers, 3).eigenvalues_, rtol=0.05)
    assert model.certificate_.vacuous
    assert f"too few rows are complete, {len(gapped.dropna())} of 600" in str(model.certificate_)


@pytest.mark.parametrize("ordered", [False, True])
def test_with_no_complete_row_there_are_estimates_and_no_limits(ordered):
    X = planted(300, 6, [20])
    X[np.arange(300), np.arange(300) % 6] = np.nan
    model = RobustCovariance(ordered=ordered, random_state=0).fit(X)
    assert model.eigenvalues_[0] == pytest.approx(21, rel=0.2)
    assert not model.certificate_.lower.any()
    assert "0 of 300" in str(model.certificate_)


@pytest.mark.parametrize("ordered", [False, True])
def test_limits_are_those_of_the_complete_rows_and_say_so(ordered):
    X = with_gaps(planted(2000, 3, [9]), 0.05)
    complete = X[~np.isnan(X).any(axis=1)]
    found, alone = (fitted(rows, ordered=ordered).certificate_ for rows in (X, complete))
    assert not found.vacuous
    assert_allclose([found.lower, found.upper], [alone.lower, alone.upper], rtol=0.02)
    assert f"about complete rows, {len(complete):,} of 2,000" in " ".join(found.scope)


def test_no_lower_limit_stands_above_an_estimate_when_the_complete_rows_differ():
    X = planted(3000, 3, [9])
    X[:1200] *= 0.1
    X[np.arange(1200), np.arange(1200) % 3] = np.nan
    model = fitted(X)
    assert (model.certificate_.lower <= model.eigenvalues_).all()
    assert "complete rows seem to differ" in " ".join(model.certificate_.scope)


def test_a_wild_cell_does_not_spread_through_the_gaps():
    X = planted(1000, 5, [9])
    gapped = with_gaps(X, 0.1)
    X[7, 0] = gapped[7, 0] = 1e6
    assert_allclose(fitted(gapped).eigenvalues_, fitted(X).eigenvalues_, rtol=0.1)


def test_a_gap_is_filled_by_its_regression_and_an_empty_column_is_named():
    X = planted(300, 3, [9]) * [1e-4, 1, 1e4]
    model = fitted(X)
    G, center = model.covariance_, model.location_
    expected = center[0] + G[0, 1:] @ np.linalg.solve(G[1:, 1:], X[0, 1:] - center[1:])
    assert_allclose(model.filled([[np.nan, *X[0, 1:]], [np.nan] * 3]), [[expected, *X[0, 1:]], center])
    with pytest.raises(ValueError, match="'b' of X holds only NaN"):
        fitted(pd.DataFrame({"a": X[:, 0], "b": np.nan}))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shrinkage", [None, "auto"])
def test_a_wide_table_keeps_its_matrices_but_does_not_store_them(standardize, shrinkage, tmp_path):
    X = planted(20, 320, [300]) * np.linspace(1, 3, 320)
    X[:, 5] = 0.1
    model = fitted(X, standardize=standardize, shrinkage=shrinkage)
    save(model, tmp_path / "wide.kpac")
    assert (tmp_path / "wide.kpac").stat().st_size < 8 * 320**2 / 3
    model = load(tmp_path / "wide.kpac")
    matrix = model.covariance_
    values = np.linalg.eigvalsh(matrix / np.outer(model.scale_, model.scale_))[::-1]
    assert_allclose(model.eigenvalues_, values[:20], atol=1e-9)
    whitening = whitener(matrix)
    assert model.rank_ == whitening.shape[1] == (320 if shrinkage else 19)
    assert_allclose(model.precision_, whitening @ whitening.T, atol=1e-9)
    assert_allclose(model.mahalanobis(X), np.sum(((X - model.location_) @ whitening) ** 2, axis=1))
    if shrinkage is None:
        assert_allclose(matrix, np.cov(X.T, bias=True), atol=0.1 * np.abs(matrix).max())


@pytest.mark.parametrize(
    "options", [{}, {"standardize": True, "shrinkage": "auto"}, {"kurtosis_bound": 4}, {"ordered": True}]
)
def test_a_wide_table_never_needs_the_memory_of_a_whole_matrix(options):
    X = planted(60, 3000, [3000, 1500])
    tracemalloc.start()
    model = fitted(X, 5, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000**2 / 2
    assert model.estimated_rank_ == 2


@pytest.mark.parametrize(
    "options", [{}, {"standardize": True}, {"kurtosis_bound": 3}, {"assume_centered": True}]
)
def test_a_wide_period_has_the_limits_of_its_whole_matrices(options, monkeypatch):
    X = planted(150, 310, [30_000])
    in_span = fitted(X, 3, ordered=True, **options).certificate_
    monkeypatch.setattr(low_rank, "_MOST_COLUMNS_IN_FULL", 1000)
    whole = fitted(X, 3, ordered=True, **options).certificate_
    assert in_span.lower_matrix is None
    assert whole.lower_matrix is not None
    assert in_span.lower[0] > 1
    assert_allclose([in_span.lower, in_span.upper], [whole.lower, whole.upper], rtol=1e-6)
