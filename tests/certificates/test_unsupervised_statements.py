"""What the sentences of spectra and clusters own up to."""

import numpy as np
import pytest
from known_truths import blobs

import kernelpac as kp
from kernelpac.io.migrations import upgraded_state

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def covariance(X):
    return kp.RobustCovariance(kurtosis_bound=3, random_state=0).fit(X).certificate_


def test_evidence_against_an_assumption_is_a_doubt_or_is_repaired():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    assert not covariance(X).may_not_hold
    heavy = covariance(X * (rng.random(X.shape) < 0.1))
    assert heavy.vacuous
    assert "because the sample's kurtosis clearly exceeds the bound" in str(heavy)
    serial = covariance(X + 0.7 * np.roll(X, 1, axis=0))
    assert serial.serially_dependent
    assert (serial.ordered, serial.doubts) == (True, ())
    assert str(serial).endswith("This describes that period, and is no forecast.")
    older = upgraded_state("CovarianceCertificate", {"serially_dependent": True})
    assert older["doubts"] == ("the rows look serially dependent",)


def test_one_cluster_that_was_asked_for_is_no_finding():
    X, _ = blobs(240, np.random.default_rng(0))
    sentence = str(kp.EigenClustering(1, n_basis=20, random_state=0).fit(X).certificate_)
    assert sentence.startswith("One cluster was asked for")
    assert "no clear clusters" not in sentence
