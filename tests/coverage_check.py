"""What it means for a certificate to cover the truth."""

from scipy.stats import binom

SIGNIFICANCE = 0.001


def assert_covers(misses, runs, delta):
    """Fail if ``misses`` in ``runs`` independent runs are significantly more than a rate of ``delta``."""
    assert delta**runs < SIGNIFICANCE, f"{runs} runs could never reject a miss rate of {delta}"
    chance = binom.sf(int(misses) - 1, runs, delta)
    assert chance >= SIGNIFICANCE, f"{misses} misses in {runs} runs at δ = {delta:g} (p = {chance:.2g})"
