"""The default limits on a covariance. Each source is a finite table, so the truth for any cap is exact."""

import numpy as np
import pytest
from coverage_check import assert_covers_with_power
from sklearn.covariance import LedoitWolf
from sklearn.datasets import load_breast_cancer, load_wine

import kernelpac
from kernelpac import RobustCovariance
from kernelpac.core.covariance import capped

RNG = np.random.default_rng(0)


def student(n, d, freedom, rng=RNG):
    return rng.normal(size=(n, d)) / np.sqrt(rng.chisquare(freedom, (n, 1)) * np.arange(1, d + 1)) + 7


SOURCES = {
    "tumours": load_breast_cancer().data[:, [0, 3, 10, 13]],
    "wines": load_wine().data[:, :5],
    "crashes": np.vstack([RNG.normal(size=(999, 3)) * [2, 1, 1], [[100, 100, 0]]]),
    "cauchy": student(3000, 3, 1),
    "a rare column": np.column_stack([RNG.normal(size=1000), np.arange(1000) < 3]),
    "wide": RNG.normal(size=(600, 80)) * np.r_[9, 5, np.ones(78)],
}


def fitted(source, n, seed, **settings):
    X = np.random.default_rng(seed).choice(source, n)
    return RobustCovariance(assume_independent=True, confidence=0.9, random_state=seed, **settings).fit(X)


def misses(model, source):
    found, rows = model.certificate_, model.capped(source)
    covariance, uncapped = np.cov(rows.T, ddof=0), np.cov(source.T, ddof=0)
    values, axes = np.linalg.eigh(np.corrcoef(rows.T) if found.standardized else covariance)
    count, values, axes = len(found.lower), values[::-1], axes[:, ::-1]
    shares = np.cumsum(values)[:count] / values.sum()
    sines = [np.linalg.norm(model.components_[:k] @ axes[:, k:], 2) for k in range(1, min(count, 3))]
    return bool(
        # Limits that cross are dropped, and one of them was false.
        found.upper_matrix is None
        or np.any((values[:count] < found.lower) | (values[:count] > found.upper_capped))
        or np.any((shares < found.explained_lower - 1e-12) | (shares > found.explained_upper + 1e-12))
        or np.any(sines > found.sin_angles[: len(sines)])
        or np.linalg.eigvalsh(found.upper_matrix - covariance)[0] < 0
        or min(np.linalg.eigvalsh(matrix - found.lower_matrix)[0] for matrix in (covariance, uncapped)) < 0
        or (not found.standardized and np.any(np.linalg.eigvalsh(uncapped)[::-1][:count] < found.lower))
        or (rows != source).any(axis=1).mean() > found.capped_share
    )


@pytest.mark.parametrize("name", [*list(SOURCES)[:-1], pytest.param("wide", marks=pytest.mark.slow)])
def test_the_limits_cover_whatever_the_tails(name):
    source, (n, count) = SOURCES[name], (100, 2) if name == "wide" else (1000, None)
    assert_covers_with_power(
        lambda seed: misses(fitted(source, n, seed, n_components=count), source), 15, 0.1
    )


@pytest.mark.parametrize("name", ["tumours", "wines", "crashes"])
def test_the_limits_cover_the_correlation_matrix(name):
    source = SOURCES[name]
    assert_covers_with_power(
        lambda seed: misses(fitted(source, 3000, seed, standardize=True), source), 15, 0.1
    )


def test_each_upper_limit_alone_has_its_confidence_term():
    # Rows of one length leave the inequality little slack.
    source = np.repeat([[-1.0], [0.0], [1.0]], [1, 8, 1], axis=0)

    def missed(seed):
        model = fitted(source, 2000, seed, assume_centered=True)
        return model.certificate_.upper_capped[0] < np.mean(model.capped(source) ** 2)

    assert_covers_with_power(missed, 60, 0.1)


def test_sharing_one_pass_only_raises_the_limits(monkeypatch):
    apart = fitted(SOURCES["wines"], 3000, 0).certificate_.upper_capped
    monkeypatch.setattr(capped, "_MOST_WORK", 0)
    shared = fitted(SOURCES["wines"], 3000, 0).certificate_.upper_capped
    assert np.all((apart <= shared) & (shared < 1.2 * apart))


@pytest.mark.parametrize(
    ("freedom", "n", "d", "most"), [(1e6, 10_000, 10, 1.16), (5, 10_000, 10, 1.27), (5, 2500, 100, 1.6)]
)
def test_the_limits_are_tight_and_the_cap_takes_little(freedom, n, d, most):
    rng, count = np.random.default_rng(1), 10 if d == 10 else 3
    model, source = (
        RobustCovariance(count, random_state=0).fit(student(n, d, freedom, rng)),
        student(60_000, d, freedom, rng),
    )
    target, truth = (
        np.linalg.eigvalsh(np.cov(rows.T))[::-1][:count] for rows in (model.capped(source), source)
    )
    assert np.max(model.certificate_.upper_capped / target) < most
    assert np.min(target / truth) > 0.9
    assert model.certificate_.capped_share < 0.03


def test_correlation_limits_are_tight():
    X = np.random.default_rng(0).normal(size=(20_000, 3)) @ [[1, 1, 0], [0, 1, 0], [0, 0, 1]] * [1, 100, 1e-3]
    found = RobustCovariance(standardize=True, random_state=0).fit(X).certificate_
    assert 0.85 < found.lower[0] / (1 + 0.5**0.5) < found.upper[0] / (1 + 0.5**0.5) < 1.2
    assert found.sin_angles[0] < 0.5


def test_shrinkage_is_near_ledoit_and_wolfs_and_leaves_the_certificate():
    X = np.random.default_rng(0).normal(size=(60, 20)) * np.linspace(1, 2, 20)
    plain, shrunk = (RobustCovariance(shrinkage=how, random_state=0).fit(X) for how in (None, "auto"))
    truth = np.diag(np.linspace(1, 2, 20) ** 2)
    errors = [np.linalg.norm(model.covariance_ - truth) for model in (plain, shrunk, LedoitWolf().fit(X))]
    assert errors[1] < min(0.75 * errors[0], 1.1 * errors[2])
    assert shrunk.eigenvalues_ == pytest.approx(np.linalg.eigvalsh(shrunk.covariance_)[::-1])
    assert shrunk.certificate_ == plain.certificate_


@pytest.mark.parametrize("standardize", [False, True])
def test_a_saved_model_caps_and_rebuilds_rows(standardize, tmp_path):
    X = SOURCES["cauchy"]
    kernelpac.save(RobustCovariance(standardize=standardize, random_state=0).fit(X), tmp_path / "m.kpac")
    model = kernelpac.load(tmp_path / "m.kpac")
    assert model.inverse_transform(model.transform(X)) == pytest.approx(X)
    assert 0 < (model.capped(X) != X).any(axis=1).mean() < 0.03
