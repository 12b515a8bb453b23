"""The regression certificate against a risk that is known exactly."""

import json

import numpy as np
import pandas as pd
import pytest
from coverage_check import assert_covers, assert_covers_with_power, assert_has_power
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

from kernelpac import GibbsRegressor, RiskCertificate, SparseAdditiveRegressor
from kernelpac.certificates.classification import FRESH
from kernelpac.certificates.regression import clipped_error_certificate
from kernelpac.certificates.split import Budget, Split

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# Rows are drawn from this finite population, so a model's true risk is a plain mean over it.
_rng = np.random.default_rng(0)
X = _rng.uniform(-1, 1, (3000, 3))
Y = np.sin(3 * X[:, 0]) + 0.3 * _rng.standard_t(2, 3000)
LINEAR = GibbsRegressor(kernel="linear")
KERNEL = GibbsRegressor(n_basis=30, gamma=2.0)
ADDITIVE = SparseAdditiveRegressor(n_chains=1, n_draws=8)


def true_risk(model):
    return np.minimum((Y - model.predict(X)) ** 2, model.certificate_.clip).mean()


@pytest.mark.parametrize(
    ("template", "copies"),
    [(LINEAR, 1), (clone(LINEAR).set_params(clip=0.05), 1), (KERNEL, 8), (ADDITIVE, 1)],
    ids=["linear", "a low clip", "groups of copies", "additive"],
)
def test_the_bound_covers_the_true_clipped_error(template, copies):
    groups = np.repeat(np.arange(80), copies)

    def missed(seed):
        chosen = np.random.default_rng([1, seed]).integers(3000, size=80)[groups]
        # The source repeats its rows, which would pass for copies.
        model = clone(template).set_params(assume_independent=True, random_state=seed)
        found = model.fit(X[chosen], Y[chosen], groups if copies > 1 else None).certificate_
        assert (found.n, found.grouped) == (40, copies > 1)
        assert found.bound < found.clip
        return true_risk(model) > found.bound

    assert_covers_with_power(missed, 40, 0.05)


def test_coverage_in_the_worst_case_of_rare_huge_errors():
    rng, split = np.random.default_rng(0), Split.counting_all(50, None)
    targets = 1e6 * (rng.random((1000, 50)) < 0.05)

    def missed(run):
        found = clipped_error_certificate(np.zeros(50), targets[run], 4.0, split, Budget(0.9), FRESH)
        return found.bound < 4 * 0.05

    misses = sum(map(missed, range(1000)))
    assert_covers(misses, 1000, 0.1)
    assert_has_power(missed, 1000, 0.1)
    assert misses > 30  # 7.7% of samples show no error at all, so here the bound has little to spare.


@pytest.mark.parametrize("template", [KERNEL, ADDITIVE], ids=["kernel", "additive"])
def test_the_bound_is_tight_with_many_rows(template):
    chosen = np.random.default_rng(2).integers(3000, size=20_000)
    model = clone(template).set_params(random_state=0).fit(X[chosen], Y[chosen])
    assert model.certificate_.bound < 1.4 * true_risk(model)


@pytest.mark.parametrize(
    "template",
    [
        LINEAR,
        GibbsRegressor(preprocessor=StandardScaler()),
        GibbsRegressor(feature_map="fourier", n_basis=20),
        ADDITIVE,
    ],
    ids=["linear", "nystrom", "fourier", "additive"],
)
@pytest.mark.parametrize("groups", [None, np.arange(120) // 3], ids=["rows", "groups"])
@pytest.mark.usefixtures("sides_by_position")
def test_nothing_leaks_from_the_counted_rows(template, groups):
    table, y = pd.DataFrame(X[:120], columns=list("abc")), Y[:120].copy()
    if template is ADDITIVE:
        table["kind"] = np.where(y > 0, "up", "down")
    first = clone(template).set_params(random_state=0).fit(table, y, groups)
    counted, changed = first.counted_rows_, table.copy()
    changed.loc[counted, list("abc")] *= -50
    y[counted] += 1000
    if template is ADDITIVE:
        changed.loc[counted, "kind"], changed.loc[counted[::2], "a"] = "new", np.nan
    second = clone(first).fit(changed, y, groups)
    assert_array_equal(second.counted_rows_, counted)
    assert_allclose(second.predict(table), first.predict(table), rtol=0, atol=1e-11)
    assert second.clip_ == first.clip_
    assert second.certificate_.vacuous
    assert not first.certificate_.vacuous


@pytest.mark.parametrize("template", [KERNEL, ADDITIVE], ids=["kernel", "additive"])
def test_the_certificate_is_about_predict_and_states_its_clip(template):
    model = clone(template).set_params(clip=2.5, random_state=0).fit(X[:200], Y[:200])
    found, counted = model.certificate_, model.counted_rows_
    squared = (Y[counted] - model.predict(X[counted])) ** 2
    assert isinstance(found, RiskCertificate)
    assert found.observed == pytest.approx(np.minimum(squared, 2.5).mean())
    assert (found.observed_unclipped, found.clipped_share) == pytest.approx(
        (squared.mean(), np.mean(squared > 2.5))
    )
    assert "clipped at 2.5" in json.loads(json.dumps(found.to_dict(), allow_nan=False))["sentence"]
    fresh = model.certify(X[200:], Y[200:], groups=np.arange(2800) // 2)
    assert (fresh.n, fresh.clip, fresh.grouped) == (1400, 2.5, True)
    assert model.certificate_ is found


def test_a_large_group_counts_once_and_a_nan_costs_the_whole_clip():
    split = Split.counting_all(10, np.array([0] * 9 + [1]))
    found = clipped_error_certificate(
        np.array([0] * 9 + [np.nan]), np.zeros(10), 4.0, split, Budget(0.9), FRESH
    )
    assert (found.n, found.observed) == (2, 2.0)


@pytest.mark.parametrize("template", [LINEAR, KERNEL, ADDITIVE], ids=["linear", "kernel", "additive"])
@pytest.mark.parametrize("n", [1, 2, 19])
def test_too_few_rows_give_a_vacuous_certificate(template, n):
    model = clone(template).set_params(random_state=0).fit(X[:n], Y[:n])
    assert model.certificate_.vacuous
    assert "too few rows" in str(model.certificate_)
    assert np.isfinite([model.predict(X[:30]), model.predict_std(X[:30])]).all()
