"""Kernel classification, clustering and spectra that say how far their answers can be trusted."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `kernelpac --help` does not wait for scikit-learn.
_PUBLIC = {
    "estimators.feature_maps": ["Nystrom", "RandomFourier"],
    "estimators.classification.margin_svc": ["MarginSVC"],
    "estimators.spectra.kernel_spectrum": ["KernelSpectrum"],
    "estimators.clustering.eigen_clustering": ["EigenClustering"],
    "estimators.tables.features": ["TableFeatures"],
    "estimators.spectra.robust_covariance": ["RobustCovariance"],
    "estimators.regression.gibbs_regressor": ["GibbsRegressor"],
    "estimators.regression.sparse_additive": ["SparseAdditiveRegressor"],
    "estimators.regression.effects": ["Effect"],
    "certificates.regression": ["RegressionCertificate"],
    "core.regression.finite_gibbs": ["gibbs_posterior", "FiniteGibbs"],
    "certificates.gibbs": ["gibbs_certificate", "GibbsCertificate"],
    "core.regression.oracle_inequalities": [
        "OracleConstants",
        "randomised_risk_lemma",
        "empirical_risk_lemma",
        "posterior_risk_lemma",
        "oracle_inequality",
        "additive_oracle_inequality",
    ],
    "core.covariance.energy_bound": ["catoni_energy_bound", "catoni_energy_interval"],
    "certificates.covariance": ["CovarianceCertificate"],
    "certificates.stability": ["StabilityCertificate"],
    "images.features": ["ImageFeatures"],
    "io.image_folder": ["load_images"],
    "io.model_file": ["save", "load"],
    "io.table": ["load_table"],
    "core.covariance.robust": ["psi", "robust_energy", "robust_gram"],
    "core.classification.margin_bounds": ["catoni_bound", "catoni_hinge_bound", "catoni_kl_bound"],
    "certificates.risk": ["RiskCertificate"],
    "certificates.spectrum_statement": ["SpectrumCertificate"],
    "certificates.cluster_statement": ["ClusterCertificate"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'kernelpac' has no attribute {name!r}")
    return getattr(import_module(f"kernelpac.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
