# The public names. Editors and type checkers read this file, and so does lazy_loader at run time.
from .certificates.clusters.statement import ClusterCertificate as ClusterCertificate
from .certificates.spectra.covariance import CovarianceCertificate as CovarianceCertificate
from .certificates.gibbs import GibbsCertificate as GibbsCertificate, gibbs_certificate as gibbs_certificate
from .certificates.regression import RegressionCertificate as RegressionCertificate
from .certificates.risk import RiskCertificate as RiskCertificate
from .certificates.spectra.statement import SpectrumCertificate as SpectrumCertificate
from .certificates.clusters.stability import StabilityCertificate as StabilityCertificate
from .core.classification.margin_bounds import (
    catoni_bound as catoni_bound,
    catoni_hinge_bound as catoni_hinge_bound,
    catoni_kl_bound as catoni_kl_bound,
)
from .core.covariance.energy_bound import (
    catoni_energy_bound as catoni_energy_bound,
    catoni_energy_interval as catoni_energy_interval,
)
from .core.covariance.robust import psi as psi, robust_energy as robust_energy, robust_gram as robust_gram
from .core.regression.finite_gibbs import FiniteGibbs as FiniteGibbs, gibbs_posterior as gibbs_posterior
from .core.regression.oracle_inequalities import (
    OracleConstants as OracleConstants,
    additive_oracle_inequality as additive_oracle_inequality,
    empirical_risk_lemma as empirical_risk_lemma,
    oracle_inequality as oracle_inequality,
    posterior_risk_lemma as posterior_risk_lemma,
    randomised_risk_lemma as randomised_risk_lemma,
)
from .estimators.classification.margin_svc import MarginSVC as MarginSVC
from .estimators.clustering.eigen_clustering import EigenClustering as EigenClustering
from .estimators.feature_maps import Nystrom as Nystrom, RandomFourier as RandomFourier
from .estimators.regression.effects import Effect as Effect
from .estimators.regression.gibbs_regressor import GibbsRegressor as GibbsRegressor
from .estimators.regression.sparse_additive import SparseAdditiveRegressor as SparseAdditiveRegressor
from .estimators.spectra.kernel_spectrum import KernelSpectrum as KernelSpectrum
from .estimators.spectra.robust_covariance import RobustCovariance as RobustCovariance
from .estimators.table_features import TableFeatures as TableFeatures
from .images.copies import find_copies as find_copies
from .images.features import ImageFeatures as ImageFeatures
from .io.image_folder import load_images as load_images
from .io.model_file import load as load, save as save
from .io.table import load_table as load_table
from .datasets.request import ReadingOptions as ReadingOptions
from .jobs.results.result import Result as Result
from .jobs.audit import audit as audit
from .jobs.certify import certify as certify
from .jobs.certify_predictions import certify_predictions as certify_predictions
from .jobs.cluster import cluster as cluster
from .jobs.label import label as label
from .certificates.collection import CollectionCertificate as CollectionCertificate
from .jobs.predict import predict as predict
from .jobs.regress import regress as regress
from .jobs.segment import segment as segment
from .jobs.spectrum import spectrum as spectrum
from .jobs.train import train as train
from .certificates.class_mix import MixCertificate as MixCertificate
from .estimators.classification.class_mix import ClassMix as ClassMix
from .certificates.decisions.statement import DecisionCertificate as DecisionCertificate
from .certificates.decisions.subgroups import SubgroupCertificate as SubgroupCertificate
from .estimators.classification.certified_classifier import CertifiedClassifier as CertifiedClassifier
from .notices import (
    AssumptionWarning as AssumptionWarning,
    DependenceWarning as DependenceWarning,
    InputError as InputError,
    KernelpacWarning as KernelpacWarning,
    NotConvergedWarning as NotConvergedWarning,
    OverlapWarning as OverlapWarning,
    ReadingWarning as ReadingWarning,
    ScarceDataWarning as ScarceDataWarning,
    SetupWarning as SetupWarning,
)
from .reports.displays import (
    ClusterDisplay as ClusterDisplay,
    EffectDisplay as EffectDisplay,
    SpectrumDisplay as SpectrumDisplay,
)

__version__: str
