import numpy as np
import pytest
from coverage_check import assert_covers
from scipy.stats import binom

from kernelpac.core.binomial import bernoulli_kl, binomial_lower, binomial_upper, kl_upper, mean_upper


@pytest.mark.parametrize("q", [0, 1e-9, 0.01, 0.5, 0.9])
@pytest.mark.parametrize("budget", [1e-8, 1e-3, 0.5])
def test_kl_upper_is_the_safe_end_of_its_root(q, budget):
    limit = kl_upper(q, budget)
    assert bernoulli_kl(q, limit - 1e-10) < budget < bernoulli_kl(q, limit)


@pytest.mark.parametrize(("q", "budget"), [(np.nan, 0.1), (0.1, np.nan), (0.1, np.inf), (1, 0), (0.5, 1e9)])
def test_kl_upper_says_nothing_when_it_knows_nothing(q, budget):
    assert kl_upper(q, budget) == 1


def test_no_errors_give_the_textbook_limit():
    assert binomial_upper(0, 100, 0.05) == pytest.approx(1 - 0.05**0.01)
    assert mean_upper(0, 100, 0.05) == pytest.approx(1 - 0.05**0.01)
    assert binomial_upper(0, 0, 0.05) == mean_upper(0, 0, 0.05) == 1


@pytest.mark.parametrize("n", [1, 7, 200])
@pytest.mark.parametrize("delta", [1e-6, 0.05, 0.5])
def test_binomial_limits_miss_with_chance_delta_at_worst(n, delta):
    counts = np.arange(n + 1)
    upper = np.array([binomial_upper(count, n, delta) for count in counts])
    lower = np.array([binomial_lower(count, n, delta) for count in counts])
    for chance in (binom.cdf(counts[:-1], n, upper[:-1]), binom.sf(counts[1:] - 1, n, lower[1:])):
        assert np.all((0.99 * delta < chance) & (chance <= delta))
    assert (lower[0], upper[-1]) == (0, 1)
    assert all(mean_upper(count / n, n, delta) >= upper[count] - 1e-11 for count in counts)


def test_the_coverage_check_rejects_what_it_should():
    assert_covers(10, 100, 0.05)
    with pytest.raises(AssertionError, match="15 misses"):
        assert_covers(15, 100, 0.05)
    with pytest.raises(AssertionError, match="never reject"):
        assert_covers(0, 5, 0.5)
