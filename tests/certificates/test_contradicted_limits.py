"""No upper limit on a covariance stands below what the rows in hand show."""

import json

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac import RobustCovariance
from kernelpac.learners import covariance


def with_heavy_column(n, spreads, seed=0):
    """Gaussian columns, and last a Pareto one whose true variance is infinite."""
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.normal(size=(n, len(spreads))) * spreads, rng.pareto(1.1, n)])


def sample_eigenvalues(X):
    return np.linalg.eigvalsh(np.cov(X.T, ddof=0))[::-1]


@pytest.mark.parametrize(
    ("n", "spreads", "settings"),
    [
        (3000, [3, 2, 1], {}),
        (1500, [1] * 30, {"n_components": 3}),
        (2000, [2, 1], {"ordered": True}),
        (2000, [2, 1], {"assume_centered": True}),
    ],
)
def test_an_infinite_variance_gets_no_finite_limit(n, spreads, settings):
    X = with_heavy_column(n, spreads)
    model = RobustCovariance(random_state=0, **settings).fit(X)
    found = model.certificate_
    assert found.upper[0] == np.inf
    assert sample_eigenvalues(model.capped(X))[0] < found.upper_capped[0] < sample_eigenvalues(X)[0]
    assert np.all(found.upper >= model.eigenvalues_)
    assert np.array_equal(found.upper[1:], found.upper_capped[1:])
    assert "has no upper limit" in str(found)
    assert not found.vacuous

    light, heavy = np.eye(X.shape[1])[[0, -1]]
    assert found.energy_interval(heavy)[1] == np.inf
    assert found.energy_interval(heavy, capped=True)[1] < np.inf
    assert spreads[0] ** 2 < found.energy_interval(light)[1] < np.inf
    shares = np.cumsum(model.eigenvalues_) / model.variances_.sum()
    assert np.all((found.explained_lower - 1e-9 <= shares) & (shares <= found.explained_upper + 1e-9))


def test_one_far_row_that_the_estimate_plays_down_still_counts():
    X = np.random.default_rng(0).normal(size=(4000, 2)) * [10, 1]
    X[7, 1] = 40
    model = RobustCovariance(random_state=0).fit(X)
    found = model.certificate_
    assert model.eigenvalues_[1] < found.upper_capped[1] < sample_eigenvalues(X)[1]
    assert found.contradicted.tolist() == [False, True]
    assert found.energy_interval([0, 1])[1] == np.inf
    assert found.sin_angles[0] == 1
    assert "Eigenvalue 2 has no upper limit" in str(found)


def test_groups_and_rows_too_wide_for_a_matrix_are_checked_too(monkeypatch):
    X = with_heavy_column(1500, [1] * 11)
    grouped = RobustCovariance(2, random_state=0).fit(np.repeat(X, 2, axis=0), groups=np.arange(3000) // 2)
    monkeypatch.setattr(covariance, "MOST_COLUMNS", 10)
    wide = RobustCovariance(2, random_state=0).fit(X)
    assert wide.covariance_ is None
    for model in (grouped, wide):
        assert model.certificate_.contradicted.tolist() == [True, False]
        assert model.certificate_.energy_interval(np.eye(12)[-1])[1] == np.inf


def test_a_correlation_made_by_far_rows_lies_within_its_limits():
    X = np.random.default_rng(0).normal(size=(6000, 2))
    X[::300] = 40 * X[::300, :1]
    model = RobustCovariance(standardize=True, random_state=0).fit(X)
    found = model.certificate_
    assert found.contradicted[0]
    assert np.all((found.lower <= model.eigenvalues_) & (model.eigenvalues_ <= found.upper))


@pytest.mark.parametrize(("n", "width"), [(200, 4), (5000, 4), (150, 60)])
@pytest.mark.parametrize("settings", [{}, {"standardize": True}, {"shrinkage": "auto"}])
def test_light_tails_keep_every_limit(n, width, settings):
    X = np.random.default_rng(n).standard_t(10, (n, width)) * np.linspace(3, 1, width) + 100
    found = RobustCovariance(4, random_state=0, **settings).fit(X).certificate_
    assert np.isfinite(found.upper).all()
    assert np.array_equal(found.upper, found.upper_capped)


def test_every_file_of_the_job_agrees_and_the_page_names_the_moved_rows(tmp_path):
    table = pd.DataFrame(with_heavy_column(2000, [2, 1]), columns=["age", "size", "claim"])
    table.to_csv(tmp_path / "claims.csv", index=False)
    weights = pd.DataFrame({"all": [1, 1, 1], "calm": [1, 1, 0]}, index=table.columns)
    result = kernelpac.spectrum(tmp_path / "claims.csv", weights=weights)
    out = tmp_path / "out"
    result.save(out)

    for name in ("spectrum.csv", "combinations.csv"):
        limits = pd.read_csv(out / name)
        assert [column for column in limits if column != "combination"][:4] == [
            "lower",
            "estimate",
            "upper",
            "upper_capped",
        ]
        assert np.isinf(limits["upper"]).tolist() == [True] + [False] * (len(limits) - 1)
        assert np.isfinite(limits["upper_capped"]).all()
    recorded = json.loads((out / "result.json").read_text(encoding="utf-8"))
    assert recorded["certificate"]["upper"][0] is None
    assert recorded["certificate"]["upper_capped"][0] == result.table["upper_capped"][0]
    assert recorded["combinations"][0]["upper"] is None
    top_of_page = (out / "report.html").read_text(encoding="utf-8").split("<h2")[0]
    assert f"line {table['claim'].argmax() + 2} (in " in top_of_page
    loaded = kernelpac.load(out / "model.kpac").certificate_
    assert loaded == result.certificate
    assert loaded.energy_interval({"claim": 1})[1] == np.inf
