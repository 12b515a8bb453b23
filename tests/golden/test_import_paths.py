"""Every import path that a released manual names still imports."""

from pkgutil import resolve_name

import pytest

NAMES = [
    "ClusterCertificate",
    "CovarianceCertificate",
    "Effect",
    "EigenClustering",
    "FiniteGibbs",
    "GibbsCertificate",
    "GibbsRegressor",
    "ImageFeatures",
    "KernelSpectrum",
    "MarginSVC",
    "Nystrom",
    "OracleConstants",
    "RandomFourier",
    "RegressionCertificate",
    "RiskCertificate",
    "RobustCovariance",
    "SparseAdditiveRegressor",
    "SpectrumCertificate",
    "StabilityCertificate",
    "TableFeatures",
    "additive_oracle_inequality",
    "catoni_bound",
    "catoni_energy_bound",
    "catoni_energy_interval",
    "catoni_hinge_bound",
    "catoni_kl_bound",
    "empirical_risk_lemma",
    "gibbs_certificate",
    "gibbs_posterior",
    "load",
    "load_images",
    "load_table",
    "oracle_inequality",
    "posterior_risk_lemma",
    "psi",
    "randomised_risk_lemma",
    "robust_energy",
    "robust_gram",
    "save",
    "blocks.progress_to",
    "images.copies.find_copies",
    "io.arrays.load_array",
    "io.model_file.load_metadata",
    "io.table.find_column",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_released_name_imports(name):
    assert callable(resolve_name(f"kernelpac.{name}"))
