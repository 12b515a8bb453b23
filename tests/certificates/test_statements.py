import json
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest

from kernelpac import ClusterCertificate, RiskCertificate, SpectrumCertificate
from kernelpac.certificates.base import rounded_down, rounded_up
from kernelpac.certificates.classification import rows_to_halve_gap
from kernelpac.core.binomial import binomial_upper

COMMON = {"confidence": 0.95, "n": 1000, "assumptions": ("Independent rows.",)}
LIMITS = {"lower": np.array([0.41239, 0.2, 0]), "upper": np.array([0.50001, 0.3, np.inf]), "kernel": "k"}
RISK = RiskCertificate(method="holdout", bound=0.012301, observed=0.007, **COMMON)
SPECTRUM = SpectrumCertificate(method="m", **LIMITS, **COMMON)
CLUSTER = ClusterCertificate(
    method="m", sin_angle=0.6, share_lower=np.zeros(2), share_upper=np.ones(2), **LIMITS, **COMMON
)


def test_printed_limits_are_rounded_outward():
    assert "at most 1.24%" in str(RISK)
    assert "between 0.412 and 0.501" in str(SPECTRUM)
    assert "within 36.9°" in str(CLUSTER)
    for value in 10 ** np.random.default_rng(0).uniform(-9, 3, 200):
        assert 0.99 * value <= float(rounded_down(value)) <= value <= float(rounded_up(value)) <= 1.01 * value


def test_a_high_confidence_is_not_printed_as_certainty():
    assert str(replace(RISK, confidence=0.99999)).startswith("With 99.999% confidence")


@pytest.mark.parametrize("certificate", [RISK, SPECTRUM, CLUSTER])
def test_certificates_are_frozen_values_in_strict_json(certificate):
    stored = json.loads(json.dumps(certificate.to_dict(), allow_nan=False))
    assert (stored["sentence"], stored["vacuous"], stored["n"]) == (str(certificate), False, 1000)
    assert certificate == replace(certificate) != replace(certificate, n=5)
    with pytest.raises(FrozenInstanceError):
        certificate.n = 5


@pytest.mark.parametrize(
    ("certificate", "words"),
    [
        (replace(RISK, bound=1.0), "no error rate below 100%"),
        (replace(RISK, bound=1.0, n=0), "too few rows"),
        (replace(SPECTRUM, lower=np.zeros(3)), "too few"),
        (replace(CLUSTER, sin_angle=1.0, n_needed=12_000), "12,000 rows"),
        (replace(CLUSTER, sin_angle=1.0, n=0), "too few rows"),
    ],
)
def test_vacuous_certificates_say_so(certificate, words):
    assert certificate.vacuous
    assert words in str(certificate)


def test_the_required_lead_and_the_separated_eigenvalues():
    assert CLUSTER.required_lead == pytest.approx(np.sqrt(2) * np.hypot(0.6, 1 - 0.8))
    assert replace(CLUSTER, sin_angle=1.0).required_lead == np.inf
    assert SPECTRUM.n_separated == 1


def test_the_forecast_of_rows_does_halve_the_gap():
    certificate = replace(RISK, observed=0.1, bound=binomial_upper(100, 1000, 0.05))
    n = 1000 + rows_to_halve_gap(certificate)
    assert binomial_upper(0.1 * n, n, 0.05) - 0.1 == pytest.approx((certificate.bound - 0.1) / 2, rel=0.05)
    assert rows_to_halve_gap(replace(certificate, method="margin")) is None
