"""What it means for a certificate to cover the truth, and for a test of that to have power.

Without its confidence term a one-sided bound misses in about half of the runs, and an interval in nearly
all. A small δ is the cheap way to tell that from a miss rate of δ. These designs overlook a bound that
misses half the time with a chance below 0.001, so that no test depends on its seeds:

    δ      0.01   0.05   0.1   0.2
    runs     19     40    60   120
"""

import math
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from scipy.stats import binom

from kernelpac.certificates import collection
from kernelpac.certificates.clusters import bounds as cluster_bounds
from kernelpac.certificates.spectra import covariance_bounds
from kernelpac.core import binomial, order_statistics
from kernelpac.core.classification import abstention, margin_bounds
from kernelpac.core.covariance import directional, period
from kernelpac.core.regression import oracle_inequalities
from kernelpac.core.spectra import eigenvalue_limits

SIGNIFICANCE = 0.001
# Plans divide by the confidence terms, so those shrink by this factor and do not quite vanish.
NEGLIGIBLE = 1e-8


def too_many(misses, runs, delta):
    """Whether ``misses`` in ``runs`` independent runs are significantly more than a rate of ``delta``."""
    return binom.sf(int(misses) - 1, runs, delta) < SIGNIFICANCE


def assert_covers(misses, runs, delta):
    assert too_many(runs, runs, delta), f"{runs} runs could never reject a miss rate of {delta}"
    assert not too_many(misses, runs, delta), f"{misses} misses in {runs} runs at δ = {delta:g}"


def assert_has_power(missed, runs, delta):
    """Fail unless `assert_covers` rejects the runs ``missed(seed)`` once the confidence terms are removed."""
    with without_confidence_terms():
        # Further runs could only add misses, so the first rejection settles it.
        counts = accumulate(bool(missed(seed)) for seed in range(runs))
        rejected = any(too_many(count, runs, delta) for count in counts)
    assert rejected, f"{runs} runs at δ = {delta:g} would pass a bound that has no confidence term"


def assert_covers_with_power(missed, runs, delta):
    """The runs ``missed(seed)`` pass as the bound is, and fail without its confidence term."""
    assert_covers(sum(bool(missed(seed)) for seed in range(runs)), runs, delta)
    assert_has_power(missed, runs, delta)


def _refuted_by_the_estimate(draws, n_wrong, _):
    found = [draw.wrong * draw.stake / draw.rate for draw in draws if draw.wrong is not None]
    return bool(found) and n_wrong > np.mean(found)


@contextmanager
def without_confidence_terms():
    """Make every bound take its sample for the truth. A new kind of bound needs an entry here."""
    divergence, inverse_phi = binomial.bernoulli_kl, margin_bounds._inverse_phi_bound
    # A count that always equals its mean.
    certain_count = SimpleNamespace(
        cdf=lambda k, n, p: 1.0 * (k >= n * p), ppf=lambda _, n, p: np.ceil(n * p)
    )
    # The modules that get this take no logarithm from math but log(1/δ).
    free_confidence = SimpleNamespace(**{**vars(math), "log": lambda x: NEGLIGIBLE * math.log(x)})
    # Each name is replaced where the bound looks it up, so it does not matter who has imported the bound.
    replacements = [
        (binomial, "bernoulli_kl", lambda q, p: divergence(q, p) / NEGLIGIBLE),
        (binomial, "betainccinv", lambda a, b, _: (a - 1) / (a + b - 1)),
        (
            margin_bounds,
            "_inverse_phi_bound",
            lambda risk, n, *rest: inverse_phi(risk, n / NEGLIGIBLE, *rest),
        ),
        (order_statistics, "binom", certain_count),
        (abstention, "binom", certain_count),
        (cluster_bounds, "math", free_confidence),
        (covariance_bounds, "math", free_confidence),
        (directional, "math", free_confidence),
        (eigenvalue_limits, "math", free_confidence),
        (period, "math", free_confidence),
        (collection, "is_refuted", _refuted_by_the_estimate),
        (oracle_inequalities, "_surprise", lambda _: 0.0),
    ]
    with ExitStack() as stack:
        for replacement in replacements:
            stack.enter_context(patch.object(*replacement))
        yield
