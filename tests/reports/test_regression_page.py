"""What `regress` tells its reader, in the terminal and on the page's first screen."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac.certificates.regression import RegressionCertificate
from kernelpac.reports.page import Run
from kernelpac.reports.regression import (
    Band,
    HeldOutErrors,
    RegressionFindings,
    regression_lines,
    regression_report,
)

CERTIFICATE = RegressionCertificate(
    confidence=0.95,
    method="holdout",
    n=300,
    assumptions=(),
    bound=900,
    clip=10_000,
    interval_coverage=0.9,
    observed=600,
    observed_unclipped=600,
    clipped_share=0,
)
# The intervals miss most where the errors are smallest.
FINDINGS = RegressionFindings(
    certificate=CERTIFICATE,
    target="price",
    log_target=False,
    errors=HeldOutErrors(n=300, model=600, linear=700, mean=5000),
    bands=[Band(0, 10, 100, 2, 0.8, 5), Band(10, 20, 100, 40, 0.99, 150), Band(20, 30, 100, 9, 0.95, 30)],
    noise_std=1,
    additive=None,
    gamma=1,
)


def page_of(findings):
    return regression_report(findings, Run("houses.csv", 600, "a table"))


def without_intervals(n):
    bands = [band._replace(coverage=None, width=None, typical_error=band.high**2) for band in FINDINGS.bands]
    return replace(FINDINGS, bands=bands, certificate=replace(CERTIFICATE, n=n, interval_coverage=None))


def test_the_weakest_point_has_the_largest_error_wherever_the_intervals_miss():
    page = page_of(FINDINGS)
    assert "Weakest point.</b> Where the prediction is from 10 to 20, it is typically off by 40." in page
    assert "from 0 to 10, intervals held least: 80% of 100" in page


def test_intervals_that_hold_everywhere_are_no_weak_point():
    assert "held least" not in page_of(replace(FINDINGS, bands=FINDINGS.bands[1:]))


def test_intervals_are_advised_only_where_they_can_be_certified_and_a_log_target_never():
    assert "--coverage (coverage= in Python), such as 0.9" in regression_lines(without_intervals(36))[-1]
    assert "coverage" not in regression_lines(without_intervals(35))[-1]
    assert "log_target" not in page_of(without_intervals(300))


def test_a_guarantee_that_is_worse_than_guessing_asks_for_more_rows():
    loose = replace(FINDINGS, certificate=replace(CERTIFICATE, bound=6000))
    assert regression_lines(loose)[-1].startswith("Next: Collect more rows.")


def test_the_summary_has_the_result_the_guarantee_and_the_next_step_and_explains_the_cap():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(200, 2))
    y = X[:, 0] + rng.uniform(size=200)
    plain = kernelpac.regress(X, labels=y, regressor="kernel")
    finding, guarantee, step = plain.summary().splitlines()[2:]
    assert "typically off by" in finding
    assert guarantee.startswith("With 95% confidence")
    assert step.startswith("Next: ")
    y[plain.model.counted_rows_[0]] += 100
    with_outlier = kernelpac.regress(X, labels=y, regressor="kernel")
    for text in (with_outlier.summary(), with_outlier.to_html()):
        assert "is above that limit because it counts every error in full" in text


@pytest.mark.parametrize("is_product", [True, False])
def test_only_the_chosen_regressor_has_notices(monkeypatch, is_product):
    monkeypatch.setattr("kernelpac.learners.regression.additive._WORST_R_HAT", 0)
    monkeypatch.setattr("kernelpac.jobs.regress._additive_model", short_chains)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    table["y"] = table.a * table.b if is_product else table.a + table.b
    result = kernelpac.regress(table, target="y")
    assert result.details["regressor"] == ("kernel" if is_product else "additive")
    assert any("chains" in notice.fact for notice in result.notices) != is_product


def short_chains(data, settings, draws):
    return kernelpac.SparseAdditiveRegressor(n_draws=20, **settings)
