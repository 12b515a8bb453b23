"""A covariance's certificate on a few hundred rows: when it says nothing, and how much it says."""

from dataclasses import replace

import numpy as np
import pytest

from kernelpac import RobustCovariance


def one_factor(n, d, seed=0, loading=0.75):
    rng = np.random.default_rng(seed)
    return loading * rng.normal(size=(n, 1)) + (1 - loading**2) ** 0.5 * rng.normal(size=(n, d))


@pytest.mark.parametrize(
    ("lower", "upper", "informative", "words"),
    [
        ([1, 0, 0, 0], [4, 2, 4 / 3, 1], [0, 0, 0, 0], "too few"),
        ([1, 0, 0, 0], [3.9, 2, 4 / 3, 0.5], [0, 0, 0, 1], "too few"),
        ([2, 0, 0, 0], [4, 2, 1, 0.7], [1, 0, 1, 1], "the largest eigenvalue"),
        ([1, 0.25, 0, 0], [3.75, 2, 4 / 3, 1], [0, 1, 0, 0], "eigenvalue 2 of"),
    ],
)
def test_limits_that_hold_for_any_columns_are_vacuous(lower, upper, informative, words):
    found = RobustCovariance(standardize=True, random_state=0).fit(one_factor(60, 4)).certificate_
    found = replace(found, lower=np.array(lower), upper=np.array(upper), upper_capped=None, n_needed=500)
    assert list(found.informative) == informative
    assert found.vacuous == (words == "too few")
    assert words in str(found)


def test_a_vacuous_correlation_asks_for_more_rows():
    found = RobustCovariance(standardize=True, random_state=0).fit(one_factor(30, 4)).certificate_
    assert found.vacuous
    assert f"roughly {found.n_needed:,} rows" in str(found)
