"""The only classes that a model file may name.

A file holds bare names. So when a class moves, change its module here; never rename it or take it off.
"""

from functools import lru_cache
from importlib import import_module

FROM_SCIKIT_LEARN = "Pipeline, StandardScaler, MinMaxScaler, RobustScaler, Normalizer, PCA"
NAMES_BY_MODULE = {
    "kernelpac.certificates.base": "Certificate",
    "kernelpac.certificates.clusters.statement": "ClusterCertificate",
    "kernelpac.certificates.spectra.covariance": "CovarianceCertificate",
    "kernelpac.certificates.decisions.statement": "DecisionCertificate",
    "kernelpac.certificates.decisions.subgroups": "SubgroupCertificate",
    "kernelpac.certificates.gibbs": "GibbsCertificate",
    "kernelpac.certificates.clusters.pixels": "PixelCertificate",
    "kernelpac.certificates.regression": "RegressionCertificate",
    "kernelpac.certificates.risk": "RiskCertificate",
    "kernelpac.certificates.spectra.statement": "SpectrumCertificate",
    "kernelpac.certificates.split": "Split",
    "kernelpac.certificates.clusters.stability": "StabilityCertificate",
    "kernelpac.core.classification.bound_training": "Counted Posterior",
    "kernelpac.core.classification.learned_features": "LearnedFeatures",
    "kernelpac.core.classification.mix_estimate": "MixCalibration",
    "kernelpac.core.classification.rules": "Rules",
    "kernelpac.core.classification.solver": "Solution",
    "kernelpac.core.classification.svm": "SvmFit _Problem",
    "kernelpac.core.clustering.cluster_count": "_Candidate",
    "kernelpac.core.clustering.graph_embedding": "GraphEmbedding NeighborGraph GraphSpectrum",
    "kernelpac.core.clustering.linear_embedding": "LinearEmbedding",
    "kernelpac.core.covariance.cap": "Cap",
    "kernelpac.core.covariance.diagnostics": "Kurtosis",
    "kernelpac.core.covariance.low_rank": "LowRankCovariance",
    "kernelpac.core.covariance.moments": "Moments",
    "kernelpac.core.covariance.sandwich": "Costs Plan",
    "kernelpac.core.kernels.bases": "Basis Expansion",
    "kernelpac.core.kernels.familiarity": "Familiarity",
    "kernelpac.core.kernels.strangers": "ClassReach",
    "kernelpac.estimators.novelty": "Novelty",
    "kernelpac.core.kernels.neighbors": "NeighborIndex",
    "kernelpac.core.kernels.normalised": (
        "GaussianKernel LaplaceKernel CosineKernel CallableKernel FourierKernel"
    ),
    "kernelpac.core.kernels.projection": "Projection",
    "kernelpac.core.regression.additive_basis": "Curve Levels Term",
    "kernelpac.core.regression.additive_model": "AdditiveModel",
    "kernelpac.core.regression.additive_sampler": "AdditivePrior AdditiveDraws",
    "kernelpac.core.regression.error_scale": "ErrorScale ScaleFeatures",
    "kernelpac.core.regression.finite_gibbs": "FiniteGibbs",
    "kernelpac.core.regression.gaussian_gibbs": "LinearFeatures KernelFeatures GaussianGibbs",
    "kernelpac.core.regression.oracle_inequalities": "OracleConstants",
    "kernelpac.checks.row_outline": "RowOutline",
    "kernelpac.checks.row_sketch": "RowSketch",
    "kernelpac.core.spectra.eigenvalue_limits": "_Bet EnergyLimits",
    "kernelpac.core.spectra.pre_image": "PreImage",
    "kernelpac.core.spectra.residuals": "Residuals",
    "kernelpac.estimators.classification.certified_classifier": "CertifiedClassifier",
    "kernelpac.estimators.classification.class_mix": "CountedMix",
    "kernelpac.estimators.classification.margin_svc": "MarginSVC",
    "kernelpac.estimators.clustering.eigen_clustering": "EigenClustering",
    "kernelpac.estimators.feature_blend": "FeatureBlend",
    "kernelpac.estimators.name_scores": "NameScores",
    "kernelpac.estimators.name_sorter": "NameSorter",
    "kernelpac.learners.named_classes": "NamedClasses",
    "kernelpac.estimators.feature_maps": "KernelTransformer Nystrom RandomFourier",
    "kernelpac.estimators.regression.effects": "Effect",
    "kernelpac.estimators.regression.gibbs_regressor": "GibbsRegressor",
    "kernelpac.estimators.regression.sparse_additive": "SparseAdditiveRegressor",
    "kernelpac.checks.overlap": "SeenRows",
    "kernelpac.estimators.spectra.kernel_spectrum": "KernelSpectrum",
    "kernelpac.estimators.spectra.robust_covariance": "RobustCovariance",
    "kernelpac.columns.date_cycles": "DateColumn",
    "kernelpac.columns.free_text": "TextColumn",
    "kernelpac.columns.many_levels": "TargetColumn",
    "kernelpac.columns.kinds": "NumberColumn CategoryColumn",
    "kernelpac.estimators.table_features": "TableFeatures",
    "kernelpac.estimators.weighted_table_features": "WeightedTableFeatures",
    "kernelpac.images.features": "ImageFeatures",
    "kernelpac.io.migrations": "Fingerprint",
    "sklearn.decomposition": "PCA",
    "sklearn.pipeline": "Pipeline",
    "sklearn.preprocessing": "StandardScaler MinMaxScaler RobustScaler Normalizer",
}


@lru_cache
def storable_class(name: str) -> type | None:
    """The class that files know by this name, or None. Only its own module is imported."""
    modules = (module for module, names in NAMES_BY_MODULE.items() if name in names.split())
    return next((getattr(import_module(module), name) for module in modules), None)
